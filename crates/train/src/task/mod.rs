//! What a model's outputs mean. Each task is one module, and [`Task::rules`] is the list of them.

mod anomaly;
mod classify;
mod detect;
mod forecast;
mod labels;
mod regress;
mod regress_sequences;
mod sizes;
mod unrelated;
mod whole;

use std::fmt;

use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};
use sor_eval::{Metric, Scores};
use sor_series::{Columns, Dataset, Reading};

pub(crate) use self::anomaly::marks;
pub use self::anomaly::{Scale, Watching};
pub use self::detect::Detecting;
pub use self::forecast::{Forecasting, Intervals};
pub(crate) use self::forecast::{Spreads, is_lawful};
pub(crate) use self::labels::Verdict;
pub use self::labels::{Alarm, Calibration, Decider};
use crate::encoding::Encoding;
use crate::held_out::HeldOut;
use crate::spec::{Fields, ReadoutSpec};
use crate::{Baseline, Error, Predictions, Problem, Result, Spec, Split, Survey};

/// What is to be learned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Task {
    /// Numbers per step.
    Regress,
    /// A label per step.
    Detect(Detecting),
    /// Numbers per sequence.
    #[serde(rename = "regress per sequence")]
    RegressSequences,
    /// A label per sequence.
    Classify,
    /// The targets' next values.
    Forecast(Forecasting),
    /// How unusual each step is.
    Anomaly(Watching),
}

impl Task {
    pub(crate) fn rules(&self) -> &dyn Rules {
        match self {
            Self::Regress => &regress::Regress,
            Self::Detect(detecting) => detecting,
            Self::RegressSequences => &regress_sequences::RegressSequences,
            Self::Classify => &classify::Classify,
            Self::Forecast(forecasting) => forecasting,
            Self::Anomaly(watching) => watching,
        }
    }

    /// A detector, with its background and its thresholds left to the data.
    pub fn detect() -> Self {
        Self::Detect(Detecting::default())
    }

    /// A detector of anomalies, with its usual threshold.
    pub fn anomaly() -> Self {
        Self::Anomaly(Watching::default())
    }

    /// Whether its models are fitted to targets, and so have a held-out loss.
    pub fn learns_from_targets(&self) -> bool {
        self.rules().learns_from_targets()
    }

    /// A forecast of `horizon` steps.
    pub fn forecast(horizon: usize) -> Self {
        Self::Forecast(Forecasting::new(horizon))
    }

    /// How data for this task is to be read.
    pub fn reading(&self) -> Reading {
        self.rules().reading()
    }

    /// The figures that say most about its models.
    pub fn metrics(&self) -> &'static [Metric] {
        self.rules().metrics()
    }

    /// The figures that a sweep records of its models on test data.
    pub fn test_metrics(&self) -> &'static [Metric] {
        self.rules().test_metrics()
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.rules().name())
    }
}

/// Everything in which one task differs from another.
pub(crate) trait Rules: Sync {
    fn name(&self) -> &'static str;
    fn reading(&self) -> Reading;
    fn learns_from_targets(&self) -> bool {
        true
    }
    fn metrics(&self) -> &'static [Metric];
    fn test_metrics(&self) -> &'static [Metric];

    /// How targets are made of the surveyed data, if it suits the task.
    fn encoding(&self, survey: &Survey) -> Result<Encoding>;

    /// The split that imitates how its models are used.
    fn split(&self, survey: &Survey) -> Split;

    /// Refuses the keys that it has no use for.
    fn check(&self, spec: &Spec) -> Result<()>;

    fn candidates(&self, problem: &Problem) -> Result<Vec<Candidate>>;

    /// About how many independent examples the held-out loss rests on.
    fn draws(&self, problem: &Problem) -> f64;
    /// See [`Problem::margin`].
    fn margin(&self, _: &Problem, least: f64) -> f64 {
        0.015 * least
    }

    /// Its head, if that learns nothing from held-out outputs. The loss is then the NRMSE.
    fn fixed_head(&self) -> Option<Head>;

    /// The head that the held-out `outputs` call for, and how well they do under it.
    fn judge(
        &self,
        problem: &Problem,
        spec: &ReadoutSpec,
        held: &HeldOut,
        outputs: ArrayView2<f64>,
    ) -> Judged;

    /// Naive models on the `held` rows, which a task with a fixed head may lack.
    fn baselines(&self, problem: &Problem, held: Option<&HeldOut>) -> Vec<Baseline>;

    /// See [`Trained::weighted_errors`](crate::Trained::weighted_errors).
    fn weighted_errors(&self, _: &Head, _: &HeldOut, _: ArrayView2<f64>) -> Option<WeightedErrors> {
        None
    }

    /// Whether a stored `encoding` and `head` are this task's, and fit each other.
    fn accepts(&self, encoding: &Encoding, head: &Head) -> bool;

    /// The columns of a predictions file.
    fn columns(&self, predictions: &Predictions, dataset: &Dataset) -> Result<Columns>;
}

/// Held-out errors, each times its weight in the loss.
#[derive(Debug)]
pub struct WeightedErrors {
    /// The errors.
    pub errors: Vec<f32>,
    /// Whether the loss sums their squares, and not their sizes.
    pub are_squared: bool,
}

/// A named spec.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// What to call it.
    pub name: String,
    /// How complex it is. One of a higher rank must win by a margin.
    pub rank: usize,
    /// Its settings.
    pub spec: Spec,
}

impl Candidate {
    fn all(
        each: impl IntoIterator<Item = (impl Into<String>, usize, Fields)>,
    ) -> Result<Vec<Self>> {
        each.into_iter()
            .map(|(name, rank, fields)| {
                Ok(Self { name: name.into(), rank, spec: Spec::new(fields)? })
            })
            .collect()
    }
}

/// What a model has learned from its held-out outputs, to turn outputs into answers.
#[derive(Clone, Debug, PartialEq)]
pub enum Head {
    /// Numbers stand as they are, and of classes the one with the highest score is taken.
    Plain,
    /// Classes get probabilities, and are decided by those.
    Labels(Decider),
    /// Class 0 is taken, unless another's score passes its own threshold. Version 0.2 fitted these.
    Thresholds(Vec<f64>),
    /// Forecasts get intervals and quantiles.
    Intervals(Intervals),
    /// Distances become an anomaly score, which has a threshold.
    Anomalies(Scale),
}

pub(crate) struct Judged {
    pub head: Head,
    pub scores: Scores,
    pub loss: f64,
}

/// The place of the highest of `scores`, and of equal ones the first.
pub(crate) fn highest(scores: &[f64]) -> usize {
    (0..scores.len()).rev().max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap_or(0)
}

impl Head {
    /// Whether class 0 is a background, whose runs are no events.
    pub fn has_background(&self) -> bool {
        matches!(
            self,
            Self::Anomalies(_)
                | Self::Thresholds(_)
                | Self::Labels(Decider { thresholds: Some(_), .. })
        )
    }

    pub(crate) fn calibration(&self) -> Option<&Calibration> {
        if let Self::Labels(own) = self { Some(&own.calibration) } else { None }
    }

    /// What it knows of a series before any row.
    pub(crate) fn verdict(&self) -> Verdict {
        Verdict::new(self.calibration().map_or(0, |own| own.gains.len()))
    }

    /// Takes the `scores` of a series' next row, and gives its class.
    #[inline]
    pub(crate) fn decide(&self, scores: &[f64], is_first: bool, verdict: &mut Verdict) -> usize {
        match self {
            Self::Labels(own) => own.decide(scores, is_first, verdict),
            Self::Plain | Self::Intervals(_) => highest(scores),
            Self::Anomalies(own) => {
                usize::from(own.is_alarm(scores[0], verdict.class > 0 && !is_first))
            }
            Self::Thresholds(thresholds) => {
                let margin =
                    |class: usize| if class == 0 { 0.0 } else { scores[class] - thresholds[class] };
                (0..scores.len())
                    .rev()
                    .max_by(|&a, &b| margin(a).total_cmp(&margin(b)))
                    .unwrap_or(0)
            }
        }
    }
}

/// Refuses the keys of a forecast.
fn check_no_forecast(spec: &Spec) -> Result<()> {
    let keys = [
        (spec.history.is_some(), "[history]"),
        (spec.per_column, "per_column"),
        (spec.local.is_some(), "[local]"),
        (spec.readout.relative, "readout.relative"),
        (spec.readout.interval != ReadoutSpec::default().interval, "readout.interval"),
    ];
    keys.iter()
        .find(|(is_set, _)| *is_set)
        .map_or(Ok(()), |(_, key)| Err(Error::Spec(format!("`{key}` is for forecasts alone"))))
}

fn check_no_feedback(spec: &Spec) -> Result<()> {
    if spec.feedback {
        Err(Error::Spec("`feedback` is for models that give numbers at every step".into()))
    } else {
        Ok(())
    }
}

/// Refuses data that names no target.
fn check_target(survey: &Survey) -> Result<()> {
    match survey.dataset.roles().targets[..] {
        [] => Err(Error::needs(
            sor_series::Setting::Target,
            survey.dataset,
            "has no target; name the column to learn",
        )),
        _ => Ok(()),
    }
}
