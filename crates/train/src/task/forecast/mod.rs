//! The next values of some inputs, with intervals.

mod candidates;
mod dynamics;
mod intervals;
mod seasons;
mod spreads;

use std::sync::Arc;

use arrow_array::Int64Array;
use ndarray::{Array2, ArrayView2, Axis};
use serde::{Deserialize, Serialize};
use sor_eval::{ForecastScorer, Metric, Outcome, Scorer, Scores};
use sor_series::{Columns, Dataset, Reading, Targets, Wild};

pub(crate) use self::dynamics::is_lawful;
pub use self::intervals::Intervals;
pub(crate) use self::spreads::Spreads;
use super::{Candidate, Head, Judged, Rules, WeightedErrors};
use crate::encoding::Encoding;
use crate::held_out::{Actual, Futures, HeldOut};
use crate::spec::{Loss, ReadoutSpec};
use crate::survey::forecast_inputs;
use crate::{Baseline, Error, Predictions, Problem, Result, Spec, Split, Survey, limits};

/// From this many values on, one held-out stretch of time shows enough.
const ONE_FOLD: usize = 20_000;

/// What a forecast is to give.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Forecasting {
    /// How many steps ahead.
    pub horizon: usize,
    /// The period in steps, in place of those that the times or the data show. 1 means none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub season: Option<usize>,
    /// The levels of the quantiles to give, between 0 and 1.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub quantiles: Vec<f64>,
}

impl Forecasting {
    /// So many steps ahead, with the seasons found and no quantiles.
    pub fn new(horizon: usize) -> Self {
        Self { horizon, season: None, quantiles: Vec::new() }
    }

    fn fault(&self) -> Option<String> {
        let faults = [
            (self.horizon == 0, "the horizon must be at least 1".into()),
            (
                self.season.is_some_and(|s| !(1..=limits::SEASON).contains(&s)),
                format!("a season must be from 1 to {} steps", limits::SEASON),
            ),
        ];
        let of_levels = || self.quantiles.iter().find_map(|&level| Error::check_level(level).err());
        let cause = faults.into_iter().find(|(holds, _)| *holds).map(|(_, cause)| cause);
        cause.or_else(|| of_levels().map(|error| error.cause()))
    }
}

fn futures(held: &HeldOut) -> &Futures {
    match &held.actual {
        Actual::Future(futures) => futures,
        Actual::Values(_) | Actual::Classes(_) => unreachable!("held out by this task's encoding"),
    }
}

/// The figures of held-out `forecasts`, and the loss: the MASE, unless no series has ever moved.
fn score(futures: &Futures, forecasts: ArrayView2<f64>) -> (Scores, f64) {
    let targets = futures.gauged.ncols();
    let mut scorer = ForecastScorer::new(targets);
    for (row, &sequence) in futures.sequences.iter().enumerate() {
        if row == 0 || sequence != futures.sequences[row - 1] {
            scorer.enter(&sequence.to_string());
        }
        let mut each = forecasts.row(row).into_iter().zip(futures.values.row(row));
        for horizon in 1..=forecasts.ncols() / targets {
            for (target, (gauged, (&forecast, &truth))) in
                futures.gauged.row(row).iter().zip(&mut each).enumerate()
            {
                // Before a series' first value nothing can be known of it.
                let truth = if gauged.count > 0 { truth } else { f64::NAN };
                scorer.add(
                    target,
                    horizon,
                    Outcome {
                        forecast,
                        truth,
                        scale: gauged.scale,
                        interval: [f64::NAN; 2],
                        quantiles: &[],
                    },
                );
            }
        }
    }
    let scores = scorer.overall();
    let loss = [Metric::Mase, Metric::Mae]
        .map(|metric| scores.get(metric))
        .into_iter()
        .find(|loss| !loss.is_nan());
    (scores, loss.unwrap_or(f64::NAN))
}

impl Futures {
    fn last_values(&self) -> Array2<f64> {
        let (rows, targets) = self.gauged.dim();
        let (last, shape) = (
            self.gauged.mapv(|own| own.last).insert_axis(Axis(1)),
            (rows, self.values.ncols() / targets, targets),
        );
        last.broadcast(shape)
            .expect("one for each horizon")
            .to_shape(self.values.dim())
            .expect("whole rows")
            .into_owned()
    }
}

impl Rules for Forecasting {
    fn name(&self) -> &'static str {
        "forecast"
    }

    fn reading(&self) -> Reading {
        Reading { targets: Targets::Future, per_sequence: false, wild: Wild::Missing }
    }

    fn metrics(&self) -> &'static [Metric] {
        &[Metric::Mase, Metric::Nrmse, Metric::Rmse]
    }

    fn test_metrics(&self) -> &'static [Metric] {
        &[Metric::Nrmse, Metric::Nmse, Metric::Mse, Metric::Rmse, Metric::Mase]
    }

    fn encoding(&self, survey: &Survey) -> Result<Encoding> {
        self.fault().map_or(Ok(()), |cause| Err(Error::Unable(cause)))?;
        let (inputs, roles) = (forecast_inputs(survey.dataset), survey.dataset.roles());
        if inputs.is_empty() || inputs.len() < roles.targets.len() {
            return Err(Error::data(
                survey.dataset,
                "must have the targets of a forecast among its inputs",
            ));
        }
        let encoding = Encoding::Future {
            seasons: seasons::find(survey, &inputs, self.season),
            inputs,
            horizon: self.horizon,
        };
        encoding.check_size(true).map_err(|cause| Error::data(survey.dataset, cause))?;
        Ok(encoding)
    }

    fn split(&self, survey: &Survey) -> Split {
        let values = survey.labelled_rows() * forecast_inputs(survey.dataset).len();
        match survey.groups {
            Some(_) => Split::by_examples(survey),
            None => Split::ByTime { folds: if values < ONE_FOLD { 2 } else { 1 } },
        }
    }

    fn check(&self, spec: &Spec) -> Result<()> {
        if spec.readout.loss == Loss::Margin || spec.readout.opening {
            return Err(Error::Spec(
                "a forecast takes no margin loss and no `readout.opening`".into(),
            ));
        }
        match spec.feedback && spec.readout.forgetting.is_some() {
            true => Err(Error::Spec(
                "a forecaster with `feedback` takes no `readout.forgetting`".into(),
            )),
            false => Ok(()),
        }
    }

    fn candidates(&self, problem: &Problem) -> Result<Vec<Candidate>> {
        let free = if problem.is_lawful() {
            dynamics::candidates(problem, problem.encoding.targets())
        } else {
            Vec::new()
        };
        Ok([Candidate::all(candidates::all(problem))?, Candidate::all(free)?].concat())
    }

    fn draws(&self, problem: &Problem) -> f64 {
        (problem.survey.labelled_rows() * problem.encoding.targets() / (3 * self.horizon)) as f64
    }

    fn fixed_head(&self) -> Option<Head> {
        None
    }

    fn judge(
        &self,
        problem: &Problem,
        spec: &ReadoutSpec,
        held: &HeldOut,
        outputs: ArrayView2<f64>,
    ) -> Judged {
        let futures = futures(held);
        let (intervals, forecasts) = Intervals::fit(problem, spec.interval, futures, outputs);
        let (scores, loss) = score(futures, forecasts.view());
        Judged { head: Head::Intervals(intervals), scores, loss }
    }

    fn baselines(&self, problem: &Problem, held: Option<&HeldOut>) -> Vec<Baseline> {
        let (Some(futures), Encoding::Future { seasons, .. }) =
            (held.map(futures), &problem.encoding)
        else {
            return Vec::new();
        };
        let baseline = |name: String, forecasts: &Array2<f64>| {
            let (scores, loss) = score(futures, forecasts.view());
            Baseline { name, scores, loss }
        };
        let (last, seasonal) = rayon::join(
            || baseline("naive (last value)".into(), &futures.last_values()),
            || {
                seasons.first().map(|season| {
                    baseline(format!("seasonal naive ({season} steps)"), &futures.seasonal)
                })
            },
        );
        [last].into_iter().chain(seasonal).collect()
    }

    fn weighted_errors(
        &self,
        _: &Head,
        held: &HeldOut,
        outputs: ArrayView2<f64>,
    ) -> Option<WeightedErrors> {
        let (futures, mut errors) = (futures(held), Vec::with_capacity(outputs.len()));
        let (mut first, targets) = (0, futures.gauged.ncols());
        for own in futures.sequences.chunk_by(|a, b| a == b) {
            for row in first..first + own.len() {
                let gains = futures
                    .gauged
                    .row(row)
                    .mapv(|gauged| (gauged.scale * own.len() as f64).recip());
                let each = outputs.row(row).into_iter().zip(futures.values.row(row)).enumerate();
                let weighted = each.map(|(output, (forecast, truth))| {
                    ((forecast - truth) * gains[output % targets]) as f32
                });
                errors.extend(weighted.map(|error| if error.is_finite() { error } else { 0.0 }));
            }
            first += own.len();
        }
        Some(WeightedErrors { errors, are_squared: false })
    }

    fn accepts(&self, encoding: &Encoding, head: &Head) -> bool {
        let (Encoding::Future { inputs, horizon, seasons }, Head::Intervals(intervals)) =
            (encoding, head)
        else {
            return false;
        };
        let are_seasons = seasons.iter().all(|season| (1..=limits::SEASON).contains(season));
        self.fault().is_none()
            && *horizon == self.horizon
            && are_seasons
            && intervals.fits(inputs.len(), *horizon)
    }

    fn columns(&self, predictions: &Predictions, dataset: &Dataset) -> Result<Columns> {
        let (targets, origins) =
            (predictions.model().encoding.targets(), predictions.outputs().nrows());
        let steps = predictions.outputs().ncols() / targets;
        let long = |prefix: &str, values: ArrayView2<f64>| {
            predictions.named(
                prefix,
                values.into_shape_with_order((origins * steps, targets)).expect("row-major"),
            )
        };
        let mut columns = predictions.places(dataset, steps);
        let horizons = (0..origins * steps).map(|row| (row % steps + 1) as i64);
        columns.push(("horizon".into(), Arc::new(Int64Array::from_iter_values(horizons))));
        columns.extend(long("pred_", predictions.outputs()));
        let outcomes = predictions.targets();
        columns.extend(outcomes.iter().flat_map(|outcomes| long("", outcomes.view())));
        for (prefix, bound) in ["lower_", "upper_"].into_iter().zip(predictions.interval()?) {
            columns.extend(long(prefix, bound.view()));
        }
        columns.push(predictions.scored(steps));
        for &level in &self.quantiles {
            columns.extend(long(&format!("q{level}_"), predictions.quantile(level)?.view()));
        }
        if outcomes.is_some() {
            let scales = predictions.scales();
            let scale = |(row, target): (usize, usize)| scales[[row / steps, target]];
            columns.extend(
                predictions.named(
                    "scale_",
                    Array2::from_shape_fn((origins * steps, targets), scale).view(),
                ),
            );
        }
        Ok(columns)
    }
}
