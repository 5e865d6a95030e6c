//! Numbers at every step.

use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;
use sor_eval::{Metric, Scorer, Scores, ValueScorer};
use sor_series::{Columns, Dataset, Reading, Targets, Wild};

use super::sizes::{Sizes, stack};
use super::{
    Candidate, Head, Judged, Rules, WeightedErrors, check_no_forecast, check_target, unrelated,
};
use crate::encoding::{Encoding, Scaling};
use crate::held_out::{Actual, HeldOut};
use crate::spec::ReadoutSpec;
use crate::{Baseline, Predictions, Problem, Result, Spec, Split, Survey};

/// A target rests on a bound if this share of its values lie there.
const RESTING: f64 = 0.02;

pub(super) struct Regress;

fn scaling(survey: &Survey, target: usize) -> Scaling {
    let (seen, mut counts) = (survey.targets[target], [0; 3]);
    let head =
        survey.dataset.head().map_or(&[][..], |head| head.targets.as_slice().expect("row-major"));
    for row in head.chunks_exact(survey.targets.len()) {
        let holds =
            [!row[target].is_nan(), row[target] == seen.least, row[target] == seen.greatest];
        counts = [0, 1, 2].map(|k| counts[k] + u64::from(holds[k]));
    }
    let [known, at_least, at_greatest] = counts.map(|count| count as f64);
    let bound = |count: f64, end: f64, none: f64| {
        if count >= (RESTING * known).max(5.0) { end } else { none }
    };
    Scaling {
        mean: seen.mean,
        scale: seen.scale(),
        bounds: [
            bound(at_least, seen.least, f64::NEG_INFINITY),
            bound(at_greatest, seen.greatest, f64::INFINITY),
        ],
    }
}

pub(super) fn naive(name: &str, nrmse: f64) -> Baseline {
    Baseline {
        name: name.into(),
        scores: Scores(vec![(Metric::Nrmse, nrmse), (Metric::Nmse, nrmse * nrmse)]),
        loss: nrmse,
    }
}

fn targets(held: &HeldOut) -> &Array2<f64> {
    match &held.actual {
        Actual::Values(targets) => targets,
        Actual::Classes(_) | Actual::Future(_) => unreachable!("held out by this task's encoding"),
    }
}

impl Rules for Regress {
    fn name(&self) -> &'static str {
        "regress"
    }

    fn reading(&self) -> Reading {
        Reading { targets: Targets::Numbers, per_sequence: false, wild: Wild::Missing }
    }

    fn metrics(&self) -> &'static [Metric] {
        &[Metric::Nrmse, Metric::Nmse]
    }

    fn test_metrics(&self) -> &'static [Metric] {
        &[Metric::Nrmse, Metric::Nmse, Metric::Capacity, Metric::Rmse]
    }

    fn encoding(&self, survey: &Survey) -> Result<Encoding> {
        check_target(survey)?;
        Ok(Encoding::Values(
            (0..survey.targets.len())
                .into_par_iter()
                .map(|target| scaling(survey, target))
                .collect(),
        ))
    }

    /// A slow target can be guessed between stretches that were fitted, so it is validated on later times.
    fn split(&self, survey: &Survey) -> Split {
        match Split::by_examples(survey) {
            Split::Blocked { .. }
                if survey.sequences() == 1 && unrelated::nrmse(survey).is_some() =>
            {
                Split::ByTime { folds: 2 }
            }
            other => other,
        }
    }

    fn check(&self, spec: &Spec) -> Result<()> {
        check_no_forecast(spec)
    }

    fn candidates(&self, problem: &Problem) -> Result<Vec<Candidate>> {
        let sizes = Sizes::of(problem);
        let mut all = vec![
            ("linear", 0, stack(vec![sizes.delay(40)])),
            ("faint esn", 1, stack(vec![sizes.faint()])),
            ("esn", 1, stack(vec![sizes.delay(10), sizes.bank()])),
            ("slow esn", 1, sizes.slow()),
        ];
        all.extend(sizes.self_organized().map(|layers| ("sor", 1, stack(layers))));
        let (survey, outputs) = (&problem.survey, problem.encoding.targets());
        // Only many sequences can show what a sequence's age means.
        all.extend(
            (survey.sequences() >= 10 && sizes.inputs <= 200)
                .then(|| ("slow averages", 1, sizes.wear())),
        );
        let is_whole = survey.coverage[1].iter().all(|&count| 10 * count >= 9 * sizes.rows);
        all.extend(
            (is_whole && outputs <= 8 && sizes.inputs <= 50)
                .then(|| ("feedback", 1, sizes.narx(outputs))),
        );
        all.iter_mut().for_each(|(.., fields)| sizes.finish(fields));
        Candidate::all(all)
    }

    fn draws(&self, problem: &Problem) -> f64 {
        unrelated::independent_values(&problem.survey).into_iter().sum()
    }

    fn fixed_head(&self) -> Option<Head> {
        Some(Head::Plain)
    }

    fn judge(
        &self,
        _: &Problem,
        _: &ReadoutSpec,
        held: &HeldOut,
        outputs: ArrayView2<f64>,
    ) -> Judged {
        let scores = ValueScorer::of(outputs, targets(held).view()).overall();
        Judged { head: Head::Plain, loss: scores.get(Metric::Nrmse), scores }
    }

    fn baselines(&self, problem: &Problem, _: Option<&HeldOut>) -> Vec<Baseline> {
        let lucky = unrelated::nrmse(&problem.survey)
            .map(|nrmse| naive("an unrelated series, with luck", nrmse));
        [naive("naive (the mean)", 1.0)].into_iter().chain(lucky).collect()
    }

    fn weighted_errors(
        &self,
        _: &Head,
        held: &HeldOut,
        outputs: ArrayView2<f64>,
    ) -> Option<WeightedErrors> {
        let mut errors = Vec::with_capacity(outputs.len());
        for (outputs, targets) in outputs.columns().into_iter().zip(targets(held).columns()) {
            let mut spread = sor_eval::Errors::default();
            spread.extend(targets.iter().map(|&target| (target, target)));
            let gain = (spread.variance() * spread.count() as f64).sqrt().recip();
            errors.extend(
                outputs
                    .iter()
                    .zip(targets)
                    .map(|(output, target)| ((output - target) * gain) as f32)
                    .map(|error| if error.is_finite() { error } else { 0.0 }),
            );
        }
        Some(WeightedErrors { errors, are_squared: true })
    }

    fn accepts(&self, encoding: &Encoding, head: &Head) -> bool {
        matches!((encoding, head), (Encoding::Values(_), Head::Plain))
    }

    fn columns(&self, predictions: &Predictions, dataset: &Dataset) -> Result<Columns> {
        let mut columns = predictions.places(dataset, 1);
        columns.extend(predictions.named("pred_", predictions.outputs()));
        if let Some(targets) = predictions.targets().filter(|_| dataset.has_target.contains(&true))
        {
            let known = predictions.named("", targets.view()).into_iter().zip(&dataset.has_target);
            columns.extend(known.filter(|(_, is_there)| **is_there).map(|(column, _)| column));
        }
        columns.push(predictions.scored(1));
        Ok(columns)
    }
}
