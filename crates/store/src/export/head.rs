//! The end of `net_step`: from the blended outputs in `state->sum` to the answer.

use sor_train::parts::{Head, Intervals};
use sor_train::{Model, Task};

use super::source::{Item, Routine, Source, literal};

const GIVE: &str = "for (int k = 0; k < NET_OUTPUTS; k++) outputs[k] = (float)state->sum[k];";

/// Returns the last statements of the step, and what the file's opening comment says of the outputs.
pub(super) fn write(c: &mut Source, model: &Model) -> (Vec<String>, String) {
    let of_classes = " * `outputs` is a score for each class, and net_step returns the number of the class that is decided on.\n";
    let ending = |last: &str| vec![GIVE.to_owned(), last.into()];
    match &model.head {
        Head::Plain if model.classes().is_none() => {
            (ending("return 0;"), " * `outputs` is the targets.\n".into())
        }
        Head::Plain => {
            c.routines.insert(Routine::Highest);
            (ending("return net_highest(state->sum);"), of_classes.into())
        }
        Head::Thresholds(thresholds) => {
            c.routines.insert(Routine::Highest);
            c.array(Item::Double, "thresholds", thresholds.clone());
            let margins = "for (int k = 0; k < NET_OUTPUTS; k++) state->sum[k] = k ? state->sum[k] - net_thresholds[k] : 0;";
            (
                [GIVE, margins, "return net_highest(state->sum);"].map(String::from).into(),
                of_classes.into(),
            )
        }
        Head::Labels(decider) => {
            c.routines.extend([Routine::Highest, Routine::Probabilities]);
            c.array(Item::Double, "gains", decider.calibration.gains.clone());
            c.array(Item::Double, "biases", decider.calibration.biases.clone());
            c.declarations += "/* Writes the probability of each class, given the `outputs` of a step. */\nvoid net_probabilities(const float *outputs, float *probabilities);\n";
            if model.task == Task::Classify {
                return (ending("return net_highest(state->sum);"), of_classes.into());
            }
            c.routines.insert(Routine::Decide);
            c.field("long long decision", 8);
            c.room(Item::Double, "leads", model.encoding.columns());
            let thresholds =
                c.array(Item::Double, "thresholds", decider.thresholds.clone().unwrap_or_default());
            (
                ending(&format!(
                    "return net_decide(state, state->sum, {thresholds}, {});",
                    literal(decider.patience)
                )),
                of_classes.into(),
            )
        }
        Head::Intervals(intervals) => {
            let (mut lines, head) = (
                ending("return 0;"),
                "void net_interval(const net_state *state, const float *outputs, float *lower, float *upper)",
            );
            c.declarations += &format!(
                "/* Writes the ends of the intervals around the `outputs` of the last step. */\n{head};\n"
            );
            match intervals {
                Intervals::Fixed(ends) => {
                    c.array(Item::Double, "ends", ends.concat());
                    let each = [
                        "(void)state;",
                        "for (int k = 0; k < NET_OUTPUTS; k++) {",
                        "lower[k] = (float)(outputs[k] + net_ends[2 * k]);",
                        "upper[k] = (float)(outputs[k] + net_ends[2 * k + 1]);",
                        "}",
                    ];
                    c.function(head, &each.map(String::from));
                }
                Intervals::Scaled(own) => {
                    c.routines.insert(Routine::Quantile);
                    c.declarations += "/* Writes their quantiles of `level`, which lies between 0 and 1. */\nvoid net_quantile(const net_state *state, const float *outputs, double level, float *quantiles);\n";
                    c.array(Item::Double, "shape", own.shape.clone());
                    c.array(Item::Real, "sizes", own.sizes.concat());
                    c.array(
                        Item::Double,
                        "habits",
                        own.targets.iter().flat_map(|own| {
                            [own.spread[0], own.spread[1], own.sparse, own.patience as f64]
                        }),
                    );
                    c.function(
                        head,
                        &[(-0.5, "lower"), (0.5, "upper")].map(|(side, end)| {
                            format!(
                                "net_quantile(state, outputs, {}, {end});",
                                literal(0.5 + side * own.coverage)
                            )
                        }),
                    );
                    lines.insert(0, "for (int k = 0; k < NET_OUTPUTS; k++) state->sum[k] = fmax(state->sum[k], net_floor(state, k % NET_TARGETS));".into());
                }
            }
            (lines, " * `outputs` is all the targets one step ahead, then all of them two steps ahead, up to NET_HORIZON.\n".into())
        }
        Head::Anomalies(scale) => {
            let (usual, late) = (&model.members[0].readout.usual, model.lookahead().unwrap_or(0));
            c.routines.insert(Routine::Alarm);
            c.define("LATE", late);
            c.define("TERMS", scale.terms.len());
            c.define("THRESHOLD", literal(scale.threshold));
            c.define("RELEASE", literal(scale.release));
            c.array(
                Item::Double,
                "terms",
                scale.terms.iter().zip(0..).flat_map(|(own, k)| {
                    [usual[k / 2].span as f64, usual[k / 2].washout as f64, own[0], own[1]]
                }),
            );
            c.field("long long decision, scored", 16);
            c.room(Item::Real, "cubes", (late + 1) * scale.terms.len());
            c.declarations += "/* At the end of a sequence: answers the next row that still waits, or returns -1 if none does. */\nint net_finish(net_state *state, float *outputs);\n";
            let lines = [
                "for (int k = 0; k < NET_TERMS; k++) state->cubes[n % (NET_LATE + 1) * NET_TERMS + k] = (net_real)state->sum[k];",
                "outputs[0] = NAN;",
                "return n >= NET_LATE ? net_score(state, outputs) : 0;",
            ];
            (lines.map(String::from).into(), " * `outputs[0]` is the anomaly score of the row NET_LATE steps back, and NAN until there is one.\n * net_step returns 1 if that row is an alarm.\n".into())
        }
    }
}
