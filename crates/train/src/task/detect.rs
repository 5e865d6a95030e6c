//! A label at every step. Class 0 is the background, and a run of any other is an event.

use ndarray::ArrayView2;
use sor_eval::{LabelScorer, Metric, ScoreHistogram};
use sor_series::{Columns, Dataset, Reading, Targets, Wild};

use super::sizes::{Sizes, stack};
use super::{Candidate, Head, Judged, Rules, check_no_forecast, labels};
use crate::encoding::Encoding;
use crate::held_out::HeldOut;
use crate::spec::ReadoutSpec;
use crate::{Baseline, Error, Predictions, Problem, Result, Spec, Split, Survey};

/// Labels that mean that nothing is happening.
const BACKGROUNDS: [&str; 7] = ["0", "false", "none", "no", "normal", "ok", "background"];

pub(super) struct Detect;

fn says_nothing_happens(label: &str) -> bool {
    BACKGROUNDS.contains(&&*label.to_lowercase())
}

impl Rules for Detect {
    fn name(&self) -> &'static str {
        "detect"
    }

    fn reading(&self) -> Reading {
        Reading { targets: Targets::Labels, per_sequence: false, wild: Wild::Clipped }
    }

    fn metrics(&self) -> &'static [Metric] {
        &[Metric::Nrmse, Metric::F1, Metric::Precision, Metric::Recall]
    }

    fn test_metrics(&self) -> &'static [Metric] {
        &[Metric::Nrmse, Metric::F1, Metric::Accuracy]
    }

    /// The background is a label that says that it is one, or else the commonest.
    fn encoding(&self, survey: &Survey) -> Result<Encoding> {
        let mut classes = survey.labels.in_order();
        let is_patchy = !survey.labels.meet && (1..survey.rows()).contains(&survey.labelled_rows());
        if is_patchy && !classes.iter().any(|class| says_nothing_happens(class)) {
            let cause = "has labels only in stretches between blanks; if a blank means no event, fill the blanks with `none`";
            return Err(Error::data(survey.dataset, cause));
        }
        let merit = |&index: &usize| {
            (says_nothing_happens(&classes[index]), survey.labels.counts[&classes[index]].rows)
        };
        if let Some(background) = (0..classes.len()).rev().max_by_key(merit) {
            classes[..=background].rotate_right(1);
        }
        labels::encoding(survey, classes)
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
            ("linear", 0, stack(Vec::new())),
            ("gentle esn", 1, stack(vec![sizes.gentle()])),
            ("esn", 2, stack(vec![sizes.bank()])),
            ("sor", 3, stack(sizes.self_organized())),
        ])
    }

    /// The loss is 1 − F1. It moves by whole events, so a few of them prove little.
    fn margin(&self, problem: &Problem, least: f64) -> f64 {
        let Encoding::Classes { names, .. } = &problem.encoding else {
            unreachable!("this task's encoding")
        };
        let events: usize =
            names[1..].iter().map(|class| problem.survey.labels.counts[class].runs).sum();
        (0.3 / (events as f64).sqrt()).min(least / 1.5)
    }

    fn fixed_head(&self) -> Option<Head> {
        None
    }

    fn judge(
        &self,
        _: &Problem,
        _: &ReadoutSpec,
        held: &HeldOut,
        outputs: ArrayView2<f64>,
    ) -> Judged {
        let threshold = |(class, scores): (usize, ndarray::ArrayView1<f64>)| {
            let mut histogram = ScoreHistogram::default();
            let each = scores.iter().zip(labels::classes(held));
            each.for_each(|(&score, &(own, times))| histogram.add(score, own == class, times));
            histogram.best().0
        };
        let head =
            Head::Thresholds(outputs.columns().into_iter().enumerate().map(threshold).collect());
        let scores = labels::score(LabelScorer::of_steps(), &head, held, outputs);
        Judged { head, loss: 1.0 - scores.get(Metric::F1), scores }
    }

    fn baselines(&self, _: &Problem, held: Option<&HeldOut>) -> Vec<Baseline> {
        let never = |held| labels::score_constant(LabelScorer::of_steps(), 0, held);
        held.map(|held| Baseline {
            name: "naive (no event)".into(),
            scores: never(held),
            loss: 1.0,
        })
        .into_iter()
        .collect()
    }

    fn accepts(&self, encoding: &Encoding, head: &Head) -> bool {
        matches!((encoding, head), (Encoding::Classes { names, .. }, Head::Thresholds(own)) if own.len() == names.len())
    }

    fn columns(&self, predictions: &Predictions, dataset: &Dataset) -> Result<Columns> {
        labels::columns(predictions, dataset)
    }
}
