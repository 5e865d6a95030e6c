//! Numbers at every step.

use ndarray::ArrayView2;
use sor_eval::{Metric, Scorer, Scores, ValueScorer};
use sor_series::{Columns, Dataset, Reading, Targets, Wild};

use super::sizes::{Sizes, stack};
use super::{Candidate, Head, Judged, Rules, check_no_forecast, check_target};
use crate::encoding::{Encoding, Scaling};
use crate::held_out::{Actual, HeldOut};
use crate::spec::ReadoutSpec;
use crate::{Baseline, Predictions, Problem, Result, Spec, Split, Survey};

pub(super) struct Regress;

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
            survey.targets.iter().map(|t| Scaling { mean: t.mean, scale: t.scale() }).collect(),
        ))
    }

    fn split(&self, survey: &Survey) -> Split {
        Split::by_examples(survey)
    }

    fn check(&self, spec: &Spec) -> Result<()> {
        check_no_forecast(spec)
    }

    fn candidates(&self, problem: &Problem) -> Result<Vec<Candidate>> {
        let sizes = Sizes::of(problem);
        Candidate::all([
            ("linear", 0, stack(vec![sizes.delay(20)])),
            ("faint esn", 1, stack(vec![sizes.faint()])),
            ("esn", 1, stack(vec![sizes.delay(10), sizes.bank()])),
            ("sor", 1, stack(sizes.self_organized())),
        ])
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
        let Actual::Values(targets) = &held.actual else {
            unreachable!("held out by this task's encoding")
        };
        let mut scorer = ValueScorer::new(targets.ncols());
        for ((errors, outputs), targets) in
            scorer.0.iter_mut().zip(outputs.columns()).zip(targets.columns())
        {
            errors.extend(outputs.iter().copied().zip(targets.iter().copied()));
        }
        let scores = scorer.overall();
        Judged { head: Head::Plain, loss: scores.get(Metric::Nrmse), scores }
    }

    fn baselines(&self, _: &Problem, _: Option<&HeldOut>) -> Vec<Baseline> {
        let scores = Scores(vec![(Metric::Nrmse, 1.0), (Metric::Nmse, 1.0)]);
        vec![Baseline { name: "naive (the mean)".into(), scores, loss: 1.0 }]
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
