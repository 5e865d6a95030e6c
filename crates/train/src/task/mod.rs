//! What a model's outputs mean. Each task is one module, and [`Task::rules`] is the list of them.

mod classify;
mod detect;
mod forecast;
mod labels;
mod regress;
mod sizes;

use std::fmt;

use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};
use sor_eval::{Metric, Scores};
use sor_series::{Columns, Dataset, Reading};

pub use self::forecast::{Forecasting, Intervals};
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
    Detect,
    /// A label per sequence.
    Classify,
    /// The targets' next values.
    Forecast(Forecasting),
}

impl Task {
    pub(crate) fn rules(&self) -> &dyn Rules {
        match self {
            Self::Regress => &regress::Regress,
            Self::Detect => &detect::Detect,
            Self::Classify => &classify::Classify,
            Self::Forecast(forecasting) => forecasting,
        }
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
    fn metrics(&self) -> &'static [Metric];
    fn test_metrics(&self) -> &'static [Metric];

    /// How targets are made of the surveyed data, if it suits the task.
    fn encoding(&self, survey: &Survey) -> Result<Encoding>;

    /// The split that imitates how its models are used.
    fn split(&self, survey: &Survey) -> Split;

    /// Refuses the keys that it has no use for.
    fn check(&self, spec: &Spec) -> Result<()>;

    fn candidates(&self, problem: &Problem) -> Result<Vec<Candidate>>;

    /// See [`Problem::tuning_start`].
    fn tuning_start(&self, problem: &Problem) -> Result<toml::Table> {
        Ok(sizes::Sizes::of(problem).one_esn())
    }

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
    fn weighted_errors(&self, _: &HeldOut, _: ArrayView2<f64>) -> Option<Vec<f32>> {
        None
    }

    /// Whether a stored `encoding` and `head` are this task's, and fit each other.
    fn accepts(&self, encoding: &Encoding, head: &Head) -> bool;

    /// The columns of a predictions file.
    fn columns(&self, predictions: &Predictions, dataset: &Dataset) -> Result<Columns>;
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
    fn all<'a>(each: impl IntoIterator<Item = (&'a str, usize, Fields)>) -> Result<Vec<Self>> {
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
    /// Class 0 is taken, unless another's score passes its own threshold.
    Thresholds(Vec<f64>),
    /// Forecasts get intervals and quantiles.
    Intervals(Intervals),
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
    /// The class that `scores` point to.
    pub(crate) fn decide(&self, scores: &[f64]) -> usize {
        match self {
            Self::Plain | Self::Intervals(_) => highest(scores),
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
        (spec.readout.relative, "readout.relative"),
        (spec.readout.interval != ReadoutSpec::default().interval, "readout.interval"),
    ];
    keys.iter()
        .find(|(is_set, _)| *is_set)
        .map_or(Ok(()), |(_, key)| Err(Error::Spec(format!("`{key}` is for forecasts alone"))))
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
