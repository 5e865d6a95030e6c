//! A model as one C99 file, which allocates nothing and needs only `math.h`.
//!
//! The routines in `c/` are written by hand. A file has those that its model needs, the model's
//! constants, and functions that call the routines in order.

mod head;
mod layers;
mod member;
mod source;

use sor_series::CODES;
use sor_train::parts::{Encoding, History};
use sor_train::spec::Precision;
use sor_train::{Error, Model, Result};

pub use self::source::Footprint;
use self::source::{Item, Routine, Source, literal, string};

impl Footprint {
    /// What `model` would take once exported.
    pub fn of(model: &Model) -> Self {
        write(model, false).1
    }

    /// The flash and the RAM of `model` together.
    pub fn bytes_of(model: &Model) -> usize {
        let own = Self::of(model);
        own.flash + own.ram
    }
}

impl std::fmt::Display for Footprint {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { flash, ram, multiply_adds, functions } = self;
        write!(
            f,
            "flash: about {flash} bytes\nRAM: {ram} bytes\noperations per step: about {multiply_adds} multiply-adds and {functions} calls of tanh, exp or asinh\n"
        )
    }
}

/// The C source of `model`, in which every name starts with `prefix`.
pub fn to_c(model: &Model, prefix: &str) -> Result<String> {
    if model.learns() {
        return Err(Error::Unable("a model that goes on learning cannot be exported; train it without `readout.forgetting`".into()));
    }
    if !prefix.starts_with(|first: char| first.is_ascii_lowercase())
        || !prefix.chars().all(|own| own.is_ascii_alphanumeric() || own == '_')
    {
        return Err(Error::Unable(
            "a prefix must start with a small letter, and have only letters, digits and `_`".into(),
        ));
    }
    let shouted = prefix.to_ascii_uppercase();
    let code = Vec::from_iter(
        write(model, true).0.split("NET_").map(|part| part.replace("net_", &format!("{prefix}_"))),
    )
    .join(&format!("{shouted}_"));
    // The users' names go in last, so that nothing in them is replaced.
    let list = |(kind, names): (&str, &[String])| {
        format!(
            "#define {shouted}_{kind}_NAMES {{{}}}\n",
            Vec::from_iter(names.iter().map(|name| string(name))).join(", ")
        )
    };
    let named =
        model.classes().map_or(("TARGET", &model.roles.targets[..]), |classes| ("CLASS", classes));
    let lists = [("INPUT", &model.roles.inputs[..])]
        .into_iter()
        .chain(model.task.learns_from_targets().then_some(named));
    Ok(code.replacen("@names\n", &lists.map(list).collect::<String>(), 1))
}

fn write(model: &Model, writes_values: bool) -> (String, Footprint) {
    let is_double = model.members.iter().any(|own| own.reservoir.spec.precision == Precision::F64);
    let (mut c, inputs) =
        (Source { is_double, writes_values, ..Source::default() }, model.roles.inputs.len());
    c.define("INPUTS", inputs);
    c.define("TARGETS", model.encoding.targets());
    c.define("OUTPUTS", model.encoding.columns());
    c.routines.extend([Routine::Base, Routine::Clean]);
    c.field("long long steps", 8);
    c.field("double time", 8);
    c.room(Item::Double, "row", inputs);
    c.room(Item::Double, "were_far", inputs);
    c.array(Item::Double, "codes", CODES);
    let usual = |input: usize| model.profile.inputs.get(input).copied().unwrap_or_default();
    c.array(
        Item::Double,
        "ranges",
        (0..inputs).flat_map(|input| usual(input).ranges(model.task.reading().wild).concat()),
    );

    let mut step = Vec::from([
        "const long long n = state->steps++;",
        "for (int k = 0; k < NET_INPUTS; k++) state->row[k] = net_clean(inputs[k], net_ranges + 6 * k, state->were_far + k, n == 0);",
    ].map(String::from));
    step.extend(gauges(&mut c, model));
    step.extend(blend(&mut c, model));
    let (ending, outputs) = head::write(&mut c, model);
    step.extend(ending);
    let reset = [
        "for (unsigned long k = 0; k < sizeof *state; k++) ((unsigned char *)state)[k] = 0;",
        "state->time = NAN;",
    ];
    c.function("void net_reset(net_state *state)", &reset.map(String::from));
    c.function("int net_step(net_state *state, const float *inputs, float *outputs)", &step);

    let (notes, routines) = (notes(&mut c, model), c.link());
    let Source { cost, macros, types, fields, declarations, arrays, functions, .. } = c;
    let stated: String = cost.to_string().lines().map(|line| format!(" * {line}\n")).collect();
    let (real, math) = if is_double { ("double", "name") } else { ("float", "name##f") };
    let text = format!(
        r#"/* A model for the task `{task}`, exported by sor {version}. Include it in one source file.
 *
 *     static net_state state;
 *     net_reset(&state);                   before each sequence
 *     net_step(&state, inputs, outputs);   for each of its rows
 *
 * `inputs` is a row in the data's own units, with NAN for a missing value. A row that is absent is a
 * row of NANs. The names of the columns are in the macros below.
{outputs}{notes} *
{stated} *
 * Do not compile it with -ffast-math, under which a NAN is not seen. */
#ifndef NET_MODEL_H
#define NET_MODEL_H

#include <math.h>

@names
{macros}#define NET_MATH(name) {math}

typedef {real} net_real;
{types}
typedef struct {{
{fields}}} net_state;

void net_reset(net_state *state);
int net_step(net_state *state, const float *inputs, float *outputs);
{declarations}
{arrays}
{routines}
{functions}#endif
"#,
        task = model.task,
        version = env!("CARGO_PKG_VERSION"),
    );
    (text, cost)
}

/// What the model needs beyond a row of numbers.
fn notes(c: &mut Source, model: &Model) -> String {
    let transforms = || model.members.iter().map(|own| &own.reservoir.transform);
    let mut notes = String::new();
    if model.task.reading().per_sequence {
        notes += " * Those are of the sequence so far. Until its last row, pass a null `outputs` to save the readout.\n";
    }
    if transforms().any(|own| own.reads_dates()) {
        notes += " * It reads the calendar: before each step, set `state.time` to the row's time on the wall clock, in\n * seconds since 1970.\n";
    }
    if transforms().any(|own| own.lookahead() > 0) {
        c.define(
            "KNOWN_INPUTS",
            format_args!(
                "{{{}}}",
                Vec::from_iter(
                    model.roles.among_inputs(&model.roles.known).iter().map(usize::to_string)
                )
                .join(", ")
            ),
        );
        notes += " * It reads inputs that are known ahead: `inputs` must go on for NET_HORIZON more rows, of which only\n * the NET_KNOWN_INPUTS are read.\n";
    }
    notes
}

/// For a forecast: the state that follows each series, and the statement that feeds it.
fn gauges(c: &mut Source, model: &Model) -> Option<String> {
    let Encoding::Future { inputs, horizon, seasons } = &model.encoding else { return None };
    let season = seasons.first().copied().unwrap_or(1);
    c.define("HORIZON", horizon);
    c.define("SEASON", season);
    c.define("SEASONS_AHEAD", horizon.next_multiple_of(season));
    c.routines.insert(Routine::Gauge);
    c.types += concat!("\n", include_str!("c/gauge.h"));
    c.field(
        "net_gauge gauges[NET_TARGETS]",
        8 * inputs.len() * (15 + horizon.next_multiple_of(season)),
    );
    c.array(Item::Double, "forecast_inputs", inputs.iter().map(|&input| input as f64));

    let histories =
        Vec::from_iter(
            model.members.iter().zip(0..).filter_map(|(own, index)| {
                Some((own.reservoir.transform.history.as_ref()?, index))
            }),
        );
    let most = |size: &dyn Fn(&History) -> usize| {
        histories.iter().map(|(own, _)| size(own)).fold(1, usize::max)
    };
    if !histories.is_empty() {
        let sizes = [
            ("REACH", 1 + most(&|own| own.lags.max(own.periods()[1]).max(2))),
            ("PHASES", most(&|own| own.seasons.iter().sum())),
            ("OTHERS", most(&|own| own.others.len())),
            (
                "OTHER_REACH",
                most(&|own| {
                    own.others
                        .iter()
                        .map(|other| 1 + own.past_of(other).max(own.periods()[1]))
                        .max()
                        .unwrap_or(1)
                }),
            ),
        ];
        sizes.iter().for_each(|(name, size)| c.define(name, size));
        let [reach, phases, others, other_reach] = sizes.map(|(_, size)| size);
        c.types += concat!("\n", include_str!("c/history.h"));
        let bytes = 8 * (21 + 2 * reach + 6 * phases + others * (2 + other_reach));
        histories.iter().for_each(|(_, index)| {
            c.field(&format!("net_series member{index}_series[NET_TARGETS]"), inputs.len() * bytes)
        });
    }
    Some("for (int k = 0; k < NET_TARGETS; k++) net_gauge_push(&state->gauges[k], state->row[(int)net_forecast_inputs[k]]);".into())
}

/// Adds the members, and returns the statements that leave their blended outputs in `state->sum`.
fn blend(c: &mut Source, model: &Model) -> Vec<String> {
    let rooms = Vec::from_iter(
        model
            .members
            .iter()
            .zip(0..)
            .map(|(own, index)| member::write(c, model, own, format!("member{index}"))),
    );
    let most = |size: fn(&member::Room) -> usize| rooms.iter().map(size).max().unwrap_or(0);
    [("x", most(|own| own.x)), ("seen", most(|own| own.seen)), ("y", most(|own| own.y))]
        .into_iter()
        .for_each(|(name, count)| c.room(Item::Real, name, count));
    c.room(
        Item::Double,
        "sum",
        model.encoding.columns().max(2 * model.members[0].readout.usual.len()),
    );
    let (is_whole, mut lines) = (model.task.reading().per_sequence, Vec::new());
    let call = |index: usize, out: &str| {
        let (roll, out) = (
            if model.feeds_itself() { "_roll" } else { "" },
            if is_whole { format!("outputs ? {out} : 0") } else { out.into() },
        );
        format!("net_member{index}{roll}(state, state->row, inputs, {out}, n, 0);")
    };
    let mut serves =
        Vec::from_iter(model.members.iter().map(|own| format!("n >= {}", own.unanswered())));
    if let Encoding::Future { inputs, .. } = &model.encoding {
        if model.members.iter().any(|own| own.reservoir.transform.history.is_none()) {
            let range = |&input: &usize| {
                let seen = model.members[0].reservoir.transform.inputs[input];
                if seen.deviation == 0.0 {
                    [f64::NEG_INFINITY, f64::INFINITY]
                } else {
                    [seen.least, seen.greatest]
                }
            };
            c.array(Item::Double, "levels", inputs.iter().flat_map(range));
            lines.extend([
                "/* A member that works on the values themselves knows nothing outside their training range. */",
                "int is_in_range = 1;",
                "for (int k = 0; k < NET_TARGETS; k++) {",
                "const net_gauge *gauge = &state->gauges[k];",
                "is_in_range &= gauge->count == 0 || (gauge->level >= net_levels[2 * k] && gauge->level <= net_levels[2 * k + 1]);",
                "}",
            ].map(String::from));
        }
        serves
            .iter_mut()
            .zip(&model.members)
            .filter(|(_, own)| own.reservoir.transform.history.is_none())
            .for_each(|(serves, _)| *serves += " && is_in_range");
        let needed = Vec::from_iter(
            serves
                .iter()
                .zip(&model.members)
                .filter(|(_, own)| own.weight > 0.0)
                .map(|(serves, _)| serves.as_str()),
        );
        c.field("long long is_settled", 8);
        lines.push(format!("state->is_settled = {};", needed.join(" && ")));
    }
    if model.members.len() == 1 {
        lines.push(call(0, "state->sum"));
    } else {
        let (count, quickest) = (
            model.members.len(),
            (0..model.members.len())
                .min_by_key(|&index| model.members[index].washout())
                .unwrap_or(0),
        );
        c.room(Item::Double, "part", model.encoding.columns());
        lines.push(format!("double shares[{count}], total = 0;"));
        lines.extend(serves.iter().zip(&model.members).zip(0..).map(|((serves, own), index)| {
            format!("total += shares[{index}] = {serves} ? {} : 0;", literal(own.weight))
        }));
        lines.push(format!("if (total == 0) total = shares[{quickest}] = 1;"));
        lines.push("for (int k = 0; k < NET_OUTPUTS; k++) state->sum[k] = 0;".into());
        for index in 0..count {
            lines.extend([call(index, "state->part"), format!("for (int k = 0; k < NET_OUTPUTS && shares[{index}] > 0; k++) state->sum[k] += shares[{index}] / total * state->part[k];")]);
        }
    }
    lines.extend(is_whole.then(|| "if (!outputs) return 0;".into()));
    lines
}
