//! One member as a function in C: its transform, its layers and its readout.

use sor_reservoir::{Body, POOLED};
use sor_train::Model;
use sor_train::parts::{Channel, Encoding, History, Member, Pooling};
use sor_train::spec::Start;

use super::layers::Steps;
use super::source::{Item, Routine, Source, literal};

/// The values of the state's working arrays that a member uses.
#[derive(Clone, Copy, Default)]
pub(super) struct Room {
    pub x: usize,
    pub seen: usize,
    pub y: usize,
}

struct Writer<'a> {
    c: &'a mut Source,
    model: &'a Model,
    member: &'a Member,
    name: String,
    channels: Vec<Channel>,
    /// Where the input and each layer start in `x`, and where the transform's own features do.
    starts: Vec<usize>,
    end: usize,
    steps: Steps,
}

/// Adds `net_<name>(state, row, inputs, out)`, which takes a clean row and writes the member's outputs.
pub(super) fn write(c: &mut Source, model: &Model, member: &Member, name: String) -> Room {
    let (stack, top) = (&member.reservoir.stack, member.readout.top);
    // What the readout reads lies together, in the order of its weights.
    let mut order = Vec::from_iter(0..=top);
    order.rotate_left(usize::from(member.layers_read().contains(&0)));
    let (mut starts, mut end) = (vec![0; top + 1], 0);
    order.into_iter().for_each(|layer| (starts[layer], end) = (end, end + stack.width(layer)));
    Writer {
        c,
        model,
        member,
        name,
        channels: member.channels(&model.encoding),
        starts,
        end,
        steps: Steps::default(),
    }
    .write()
}

impl Writer<'_> {
    fn array(&mut self, item: Item, name: &str, values: impl IntoIterator<Item = f64>) -> String {
        self.c.array(item, &format!("{}_{name}", self.name), values)
    }

    fn line(&mut self, line: impl Into<String>) {
        self.steps.lines.push(line.into());
    }

    fn write(mut self) -> Room {
        let (member, name, runs, before) =
            (self.member, self.name.clone(), self.channels.len(), self.c.cost);
        let (transform, outputs) = (&member.reservoir.transform, self.channels[0].outputs.len());
        let history = transform.history.as_ref().map(|history| self.remember(history));
        let lasts = if history.is_none() { self.scale() } else { 0 };
        self.steps.run(self.c, &name, &member.reservoir.stack, &self.starts);
        let mut width = self.end + transform.features(outputs).iter().sum::<usize>();
        let first = self.starts[member.layers_read()[0]];
        match (&member.readout.pooling, &history) {
            _ if self.model.encoding == Encoding::Novelty => self.measure(),
            (Some(pooling), _) => {
                width += self.pool(pooling);
                self.read(self.end..width);
                self.decode();
            }
            (_, Some(history)) => {
                self.line(format!("const double level = net_history_level({history}, series, net_warp(own[1], own[2]));"));
                self.line(format!(
                    "net_history_read({history}, series, level, inputs, state->time, x + {});",
                    self.end
                ));
                self.read(first..width);
                self.line(format!(
                    "net_history_decode({history}, series, level, own[2], state->y, out + run);"
                ));
            }
            _ => {
                self.read(first..width);
                self.decode();
            }
        }

        let (Self { c, steps, model, .. }, feeds_itself) =
            (self, member.reservoir.spec.feedback && transform.feedback.is_empty());
        let times = runs * model.horizon().filter(|_| feeds_itself).unwrap_or(1);
        c.cost.multiply_adds += (times - 1) * (c.cost.multiply_adds - before.multiply_adds);
        c.cost.functions += (times - 1) * (c.cost.functions - before.functions);
        let copies = 1 + usize::from(feeds_itself);
        c.room(Item::Real, &format!("{name}_past"), copies * runs * steps.past);
        c.room(Item::Double, &format!("{name}_last"), copies * runs * lasts);
        let mut lines = vec![
            format!("for (int run = 0; run < {runs}; run++) {{"),
            format!(
                "net_real *const x = state->x, *const past = state->{name}_past + (copy * {runs} + run) * {};",
                steps.past
            ),
            format!("double *const last = state->{name}_last + (copy * {runs} + run) * {lasts};"),
            "(void)inputs, (void)n, (void)past, (void)last;".into(),
        ];
        lines.extend(steps.lines.into_iter().chain(["}".into()]));
        c.function(&format!("static void net_{name}(net_state *state, const double *row, const float *inputs, double *out, long long n, int copy)"), &lines);
        if feeds_itself {
            roll(c, model, member, &name, [runs * steps.past, runs * lasts]);
        }
        let widest = member
            .readout
            .usual
            .iter()
            .flat_map(|own| &own.yardsticks)
            .map(|own| own.features.len());
        Room { x: width, seen: widest.fold(steps.seen, usize::max), y: outputs }
    }

    /// Scales the inputs of a run, what is fed back and what is seen ahead. Returns how many those are.
    fn scale(&mut self) -> usize {
        let (transform, start) = (&self.member.reservoir.transform, self.starts[0]);
        let (count, own) = (transform.inputs.len(), self.channels[0].columns.len());
        let of_inputs = (0..count).flat_map(|input| {
            [transform.inputs[input].mean].into_iter().chain(transform.scaling(input))
        });
        let scales = self.array(
            Item::Double,
            "scales",
            of_inputs.chain(
                transform.feedback.iter().flat_map(|own| [own.mean, own.mean, own.scale().recip()]),
            ),
        );
        let firsts =
            Vec::from_iter(self.channels.iter().map(|own| (own.columns.start % count) as f64));
        let firsts = self.array(Item::Double, "first_inputs", firsts);
        self.c.routines.insert(Routine::Scale);
        self.line(format!("for (int k = 0, input = (int){firsts}[run]; k < {own}; k++, input = (input + 1) % NET_INPUTS) {{"));
        self.line(format!(
            "x[{start} + k] = net_scale({scales} + 3 * input, row[input], last + k, n);"
        ));
        self.line("}");
        for (k, place) in (0..transform.feedback.len()).zip(own..) {
            self.line(format!(
                "x[{}] = net_scale({scales} + {}, NAN, last + {place}, n);",
                start + place,
                3 * (count + k)
            ));
        }
        for (input, place) in transform.leads.iter().zip(own..) {
            let later = format!("inputs[NET_INPUTS + {input}]");
            self.line(format!("x[{}] = net_scale({scales} + {}, isnan({later}) ? row[{input}] : {later}, last + {place}, n);", start + place, 3 * input));
        }
        transform.width()
    }

    /// Takes a run's series into its history. Returns a pointer to the history's settings.
    fn remember(&mut self, history: &History) -> String {
        let (transform, horizon, [short, long]) =
            (&self.member.reservoir.transform, self.channels[0].outputs.len(), history.periods());

        let others = history.others.iter().flat_map(|own| {
            [own.input as f64, own.is_known.into(), history.past_of(own) as f64, own.scale]
        });
        let start = match history.start {
            Start::Level => "NET_LEVEL",
            Start::Smooth => "NET_SMOOTH",
            Start::Season => "NET_LAST_SEASON",
        };
        let fields = [
            ("lags", history.lags.to_string()),
            ("seasons", history.seasons.len().to_string()),
            ("periods", format!("{{{short}, {long}}}")),
            ("adjusts", u8::from(history.adjust).to_string()),
            ("start", start.into()),
            ("seasonal_span", history.seasonal_span(horizon).to_string()),
            ("cycles", history.cycles.len().to_string()),
            ("others", history.others.len().to_string()),
            (
                "cycle",
                self.array(
                    Item::Double,
                    "cycles",
                    history
                        .cycles
                        .iter()
                        .flat_map(|&(micros, harmonics)| [micros / 1e6, harmonics as f64]),
                ),
            ),
            ("other", self.array(Item::Double, "others", others)),
        ];
        let settings = self.c.settings("history", &format!("{}_history", self.name), &fields);
        let inputs = Vec::from_iter(self.channels.iter().map(|own| own.columns.start));
        let columns = self.array(
            Item::Double,
            "columns",
            inputs.into_iter().flat_map(|input| {
                [input as f64, transform.inputs[input].mean, history.knee(input).unwrap_or(0.0)]
            }),
        );
        self.c.routines.insert(Routine::History);
        self.line("/* This run's input, its training mean, and the knee of its logarithm */");
        self.line(format!("const double *own = {columns} + 3 * run;"));
        self.line(format!("net_series *series = &state->{}_series[run];", self.name));
        self.line(format!(
            "net_history_push({settings}, series, net_warp(row[(int)own[0]], own[2]), row);"
        ));
        self.line(format!(
            "net_history_drive({settings}, series, inputs, x + {});",
            self.starts[0]
        ));
        settings
    }

    /// Applies the readout to the `features` of `x`.
    fn read(&mut self, features: std::ops::Range<usize>) {
        let (outputs, washout) = (self.channels[0].outputs.len(), self.member.washout());
        let mut weights = self.array(Item::Real, "w_out", self.member.w_out());
        if let Some(opening) = self.member.w_opening() {
            weights = format!(
                "n < {washout} ? {} : {weights}",
                self.array(Item::Real, "w_opening", opening)
            );
        } else if self.channels.iter().any(|own| own.first_weight > 0) {
            weights = format!("{weights} + run * {}", outputs * (1 + features.len()));
        }
        self.c.cost.multiply_adds += outputs * features.len();
        self.line("/* The readout */");
        self.line(format!(
            "net_linear({weights}, {outputs}, x + {}, {}, state->y);",
            features.start,
            features.len()
        ));
    }

    /// Brings the readout's outputs to the targets' units, and feeds them back if the layers see them.
    fn decode(&mut self) {
        let (transform, first) = (&self.member.reservoir.transform, self.channels[0].clone());
        let each = first.targets.len();
        let anchored = |own: &Channel| {
            Vec::from_iter(
                own.anchors.iter().flat_map(|all| &all[..each]).map(|&anchor| anchor as f64),
            )
        };
        let scalings = Vec::from_iter(
            self.channels
                .iter()
                .flat_map(|own| &own.scalings[..each])
                .flat_map(|own| [own.mean, own.scale, own.bounds[0], own.bounds[1]]),
        );
        let targets = self.array(Item::Double, "targets", scalings);
        let mut value = "own[0] + own[1] * state->y[k]".to_owned();
        if first.clips {
            value = format!("fmin(fmax({value}, own[2]), own[3])");
        } else if first.anchors.is_some() {
            let anchors = Vec::from_iter(self.channels.iter().flat_map(anchored));
            value += &format!(" + last[{}[target]]", self.array(Item::Index, "anchors", anchors));
        }
        self.line(format!("for (int k = 0; k < {}; k++) {{", first.outputs.len()));
        self.line(format!("const int target = run * {each} + k % {each};"));
        self.line(format!("const double *own = {targets} + 4 * target;"));
        self.line(format!("out[k / {each} * NET_TARGETS + target] = {value};"));
        self.line("}");
        for (k, [low, high]) in transform.fed_ranges().enumerate() {
            self.line(format!(
                "last[{}] = fmin(fmax(out[{k}], {}), {});",
                transform.inputs.len() + k,
                literal(low),
                literal(high)
            ));
        }
    }

    /// Totals each unit that is read over the sequence, and writes the features. Returns how many there are.
    fn pool(&mut self, pooling: &Pooling) -> usize {
        let thresholds = self.array(Item::Real, "thresholds", pooling.thresholds.concat());
        let scaling = self.array(
            Item::Real,
            "scaling",
            pooling
                .mean
                .iter()
                .zip(&pooling.scale)
                .flat_map(|(mean, scale)| [*mean, scale.recip()]),
        );
        let (stack, mut done, mut readings) = (&self.member.reservoir.stack, 0, Vec::new());
        for layer in self.member.layers_read() {
            let of_part = |part: &sor_reservoir::Part| {
                (
                    part.body.width(),
                    if let Body::Esn(_) | Body::Sor(_) = part.body { part.dilation } else { 0 },
                )
            };
            let parts = layer.checked_sub(1).map_or(vec![(stack.inputs, 0)], |index| {
                stack.layers[index].parts.iter().map(of_part).collect()
            });
            let mut place = self.starts[layer];
            for (units, lag) in parts {
                let past = self.steps.keep((POOLED + lag) * units);
                self.line(format!(
                    "net_total(x + {place}, {units}, {thresholds} + {}, {lag}, {past}, n);",
                    4 * done
                ));
                readings.push(format!(
                    "net_read_totals({past}, {}, {scaling} + {}, n, x + {});",
                    POOLED * units,
                    2 * POOLED * done,
                    self.end + POOLED * done
                ));
                (place, done) = (place + units, done + units);
            }
        }
        self.c.routines.insert(Routine::Whole);
        self.c.cost.multiply_adds += 2 * POOLED * done;
        self.line("if (!out) return;");
        self.steps.lines.extend(readings);
        POOLED * done
    }

    /// Writes the two cubed distances of each layer that is read.
    fn measure(&mut self) {
        self.c.routines.insert(Routine::Novelty);
        self.line("/* The distances from what is usual */");
        self.line("net_real squares[NET_TERMS] = {0};");
        for (index, usual) in self.member.readout.usual.iter().enumerate() {
            for (group, own) in usual.yardsticks.iter().enumerate() {
                let name = format!("usual{}_{group}", usual.layer);
                let triangle = own
                    .whitening
                    .indexed_iter()
                    .filter(|((row, column), _)| *column <= row + 1)
                    .map(|(_, weight)| *weight);
                let fields = [
                    ("width", own.features.len().to_string()),
                    ("channels", own.channels.unwrap_or(0).to_string()),
                    ("units", own.units.nrows().to_string()),
                    (
                        "features",
                        self.array(
                            Item::Index,
                            &format!("{name}_features"),
                            own.features.iter().map(|&place| place as f64),
                        ),
                    ),
                    ("whitening", self.array(Item::Real, &format!("{name}_whitening"), triangle)),
                    (
                        "centres",
                        self.array(
                            Item::Real,
                            &format!("{name}_centres"),
                            own.units.iter().copied(),
                        ),
                    ),
                ];
                let settings = self.c.settings("yardstick", &name, &fields);
                self.c.cost.multiply_adds += own.whitening.len() / 2 + own.units.len();
                self.line(format!(
                    "net_measure({settings}, x + {}, state->seen, squares + {});",
                    self.starts[usual.layer],
                    2 * index
                ));
            }
            self.c.cost.multiply_adds += 2 * usual.span;
        }
        self.line("for (int k = 0; k < NET_TERMS; k++) out[k] = squares[k] * sqrt(squares[k]);");
    }
}

/// Adds `net_<name>_roll`, in which a copy of the member's memory, of `sizes`, goes on from its own outputs.
fn roll(c: &mut Source, model: &Model, member: &Member, name: &str, [past, lasts]: [usize; 2]) {
    let transform = &member.reservoir.transform;
    let bounds = model
        .roles
        .among_inputs(&model.roles.targets)
        .into_iter()
        .flat_map(|input| transform.free_range(input));
    let bounds = c.array(Item::Double, &format!("{name}_bounds"), bounds);
    c.room(Item::Double, &format!("{name}_row"), transform.inputs.len());
    let mut lines = vec![
        format!("double *const fed = state->{name}_row;"),
        format!("net_{name}(state, row, inputs, out, n, copy);"),
        format!("net_copy(state->{name}_past, {past}, state->{name}_past + {past});"),
        format!(
            "for (int k = 0; k < {lasts}; k++) state->{name}_last[{lasts} + k] = state->{name}_last[k];"
        ),
        "for (int k = 0; k < NET_INPUTS; k++) fed[k] = NAN;".into(),
        "for (int ahead = 1; ahead <= NET_HORIZON; ahead++, out += NET_TARGETS) {".into(),
        "for (int k = 0; k < NET_TARGETS; k++) {".into(),
        format!(
            "fed[(int)net_forecast_inputs[k]] = out[k] = fmin(fmax(out[k], {bounds}[2 * k]), {bounds}[2 * k + 1]);"
        ),
        "}".into(),
    ];
    lines.extend(
        transform
            .leads
            .iter()
            .map(|input| format!("fed[{input}] = inputs[ahead * NET_INPUTS + {input}];")),
    );
    let later = if transform.leads.is_empty() { "inputs" } else { "inputs + ahead * NET_INPUTS" };
    lines.extend([format!("if (ahead < NET_HORIZON) net_{name}(state, fed, {later}, out + NET_TARGETS, n + ahead, 1);"), "}".into()]);
    c.function(&format!("static void net_{name}_roll(net_state *state, const double *row, const float *inputs, double *out, long long n, int copy)"), &lines);
}
