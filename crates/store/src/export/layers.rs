//! A member's layers as calls in C. They read and write the array `x`, and remember in `past`.

use sor_reservoir::{Activation, Body, Part, Stack, Statistics, View};

use super::source::{Item, Routine, Source};

/// The statements of one run of the layers, and the room that they need.
#[derive(Default)]
pub(super) struct Steps {
    pub lines: Vec<String>,
    /// The values in `past`, and in `seen`, which is what a part sees of its source.
    pub past: usize,
    pub seen: usize,
}

impl Steps {
    /// Sets `count` values of `past` aside, and returns a pointer to them.
    pub fn keep(&mut self, count: usize) -> String {
        self.past += count;
        format!("past + {}", self.past - count)
    }

    /// Runs the first `top` layers of `stack`. `starts` are the places of the input and of each layer in `x`.
    pub fn run(&mut self, c: &mut Source, name: &str, stack: &Stack, starts: &[usize]) {
        for (number, layer) in (1..starts.len()).zip(&stack.layers) {
            self.lines.push(format!("/* Layer {number} */"));
            let mut place = starts[number];
            for (copy, part) in layer.parts.iter().enumerate() {
                let name = format!(
                    "{name}_layer{number}{}",
                    if layer.parts.len() > 1 { format!("_{copy}") } else { String::new() }
                );
                let u =
                    self.filter(c, &name, part, (starts[layer.source], stack.width(layer.source)));
                let (kind, settings, remembered) = body(c, &name, part);
                let past = self.keep(remembered);
                self.lines
                    .push(format!("net_run_{kind}({settings}, {u}, {past}, n, x + {place});"));
                place += part.body.width();
            }
        }
    }

    /// Returns a pointer to what `part` sees of the `width` values from `start` on.
    fn filter(
        &mut self,
        c: &mut Source,
        name: &str,
        part: &Part,
        (start, width): (usize, usize),
    ) -> String {
        let (mut u, seen, d) =
            (format!("x + {start}"), part.filter.view.width(width), part.dilation);
        let view = match part.filter.view {
            View::Value => None,
            View::Difference => Some("DIFFERENCE"),
            View::Both => Some("BOTH"),
            View::Mean => Some("MEAN"),
        };
        if let Some(view) = view {
            let past = self.keep(d * width);
            c.routines.insert(Routine::View);
            c.cost.multiply_adds += width * if part.filter.view == View::Mean { d } else { 1 };
            self.lines
                .push(format!("net_view(NET_{view}, {d}, {u}, {width}, {past}, n, state->seen);"));
            (u, self.seen) = ("state->seen".into(), self.seen.max(seen));
        }
        if let Some(squash) = &part.filter.squash {
            let rows = c.array(Item::Real, &format!("{name}_squash"), squash.iter().copied());
            c.routines.insert(Routine::Squash);
            c.cost.functions += seen;
            self.lines.push(format!("net_squash({rows}, {u}, {seen}, state->seen);"));
            (u, self.seen) = ("state->seen".into(), self.seen.max(seen));
        }
        u
    }
}

/// Adds the constants of `part`. Returns its kind, a pointer to its settings, and the values that it remembers.
fn body(c: &mut Source, name: &str, part: &Part) -> (&'static str, String, usize) {
    let (width, dilation) = (part.body.width(), ("dilation", part.dilation.to_string()));
    let array = |c: &mut Source, item, field: &'static str, values: Vec<f64>| {
        (field, c.array(item, &format!("{name}_{field}"), values))
    };
    let (routine, kind, fields, remembered, work) = match &part.body {
        Body::Esn(esn) => {
            let mut fields = vec![
                ("inputs", (esn.w_in.ncols() - 1).to_string()),
                ("units", width.to_string()),
                dilation,
                ("is_linear", u8::from(esn.activation == Activation::Identity).to_string()),
                ("leak", c.real(esn.leak)),
                array(c, Item::Real, "w_in", esn.w_in.iter().copied().collect()),
                array(c, Item::Real, "start", esn.start.clone().unwrap_or_default()),
            ];
            let row = |row: usize| esn.w.row(row).filter(|(_, weight)| *weight != 0.0);
            let entries = Vec::from_iter((0..width).flat_map(row));
            let is_dense = 3 * entries.len() >= 2 * width * width;
            if is_dense {
                fields.push(array(c, Item::Real, "w", esn.w.to_dense().into_iter().collect()));
            } else {
                fields.extend([
                    array(c, Item::Real, "w", entries.iter().map(|entry| entry.1).collect()),
                    array(
                        c,
                        Item::Index,
                        "counts",
                        (0..width).map(|unit| row(unit).count() as f64).collect(),
                    ),
                    array(
                        c,
                        Item::Index,
                        "columns",
                        entries.iter().map(|entry| entry.0 as f64).collect(),
                    ),
                ]);
            }
            c.cost.functions += if esn.activation == Activation::Tanh { width } else { 0 };
            (
                Routine::Esn,
                "esn",
                fields,
                part.dilation * width,
                esn.w_in.len() + if is_dense { width * width } else { entries.len() },
            )
        }
        Body::Sor(sor) => {
            let fields = vec![
                ("inputs", sor.v_in.ncols().to_string()),
                ("units", width.to_string()),
                dilation,
                ("leak", c.real(sor.leak)),
                ("alpha", c.real(sor.alpha)),
                ("beta", c.real(sor.beta)),
                array(c, Item::Real, "v_in", sor.v_in.iter().copied().collect()),
                array(c, Item::Real, "v", sor.v.iter().copied().collect()),
            ];
            c.cost.functions += width;
            (Routine::Sor, "sor", fields, part.dilation * width, sor.v_in.len() + sor.v.len())
        }
        Body::Delay(delay) => {
            let products = delay.products();
            let fields = vec![
                ("inputs", delay.inputs.to_string()),
                ("lags", delay.lags.to_string()),
                dilation,
                ("products", products.len().to_string()),
                array(
                    c,
                    Item::Index,
                    "factors",
                    products.iter().flat_map(|&(a, b)| [a.into(), b.into()]).collect(),
                ),
            ];
            (
                Routine::Delay,
                "delay",
                fields,
                ((delay.lags - 1) * part.dilation + 1) * delay.inputs,
                products.len(),
            )
        }
        Body::Pool(pool) => {
            let (statistics, each) = match pool.statistics {
                Statistics::All => ("NET_ALL", 4),
                Statistics::Mean => ("NET_MEANS", 1),
                Statistics::Scaled => ("NET_SCALED", 2),
                Statistics::Trend => ("NET_TREND", 1),
            };
            let rates = Vec::from_iter(
                pool.spans
                    .iter()
                    .map(|span| span.recip())
                    .chain((pool.statistics == Statistics::Trend).then_some(0.0)),
            );
            let kept = pool.inputs * rates.len() * each;
            let fields = vec![
                ("inputs", pool.inputs.to_string()),
                ("spans", rates.len().to_string()),
                ("statistics", statistics.into()),
                array(c, Item::Real, "rates", rates),
                array(c, Item::Real, "thresholds", pool.thresholds.clone()),
            ];
            (Routine::Pool, "pool", fields, pool.inputs + kept, 2 * kept)
        }
    };
    c.routines.insert(routine);
    c.cost.multiply_adds += work;
    (kind, c.settings(kind, name, &fields), remembered)
}
