//! A label for each whole sequence.

use ndarray::ArrayView2;
use sor_eval::{LabelScorer, Metric};
use sor_series::{Columns, Dataset, Reading, Targets, Wild};

use super::labels::{self, Decider};
use super::{Candidate, Head, Judged, Rules, whole};
use crate::encoding::Encoding;
use crate::held_out::HeldOut;
use crate::spec::ReadoutSpec;
use crate::{Baseline, Predictions, Problem, Result, Spec, Split, Survey};

pub(super) struct Classify;

impl Rules for Classify {
    fn name(&self) -> &'static str {
        "classify"
    }

    fn reading(&self) -> Reading {
        Reading { targets: Targets::Labels, per_sequence: true, wild: Wild::Clipped }
    }

    fn metrics(&self) -> &'static [Metric] {
        &[Metric::Nrmse, Metric::Accuracy]
    }

    fn test_metrics(&self) -> &'static [Metric] {
        self.metrics()
    }

    fn encoding(&self, survey: &Survey) -> Result<Encoding> {
        let encoding = labels::encoding(survey, survey.labels.in_order())?;
        whole::check_data(survey).map(|()| encoding)
    }

    fn split(&self, survey: &Survey) -> Split {
        whole::split(survey)
    }

    fn check(&self, spec: &Spec) -> Result<()> {
        whole::check(spec)
    }

    fn candidates(&self, problem: &Problem) -> Result<Vec<Candidate>> {
        Candidate::all([("esn bank", 0, whole::bank(problem))])
    }

    fn draws(&self, problem: &Problem) -> f64 {
        problem.survey.sequences() as f64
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
        let scores = labels::score(LabelScorer::default(), &Head::Plain, held, outputs);
        Judged {
            head: Head::Labels(Decider::of_sequences(outputs, labels::classes(held))),
            loss: scores.get(Metric::Nmse).sqrt(),
            scores,
        }
    }

    fn baselines(&self, problem: &Problem, held: Option<&HeldOut>) -> Vec<Baseline> {
        let baseline = |held: &HeldOut| {
            let scores = labels::score_constant(
                LabelScorer::default(),
                labels::commonest(held, 0..problem.encoding.targets()),
                held,
            );
            Baseline { name: "naive (commonest class)".into(), scores, loss: 1.0 }
        };
        held.map(baseline).into_iter().collect()
    }

    fn accepts(&self, encoding: &Encoding, head: &Head) -> bool {
        match (encoding, head) {
            (Encoding::Classes { .. }, Head::Plain) => true,
            (Encoding::Classes { names, .. }, Head::Labels(own)) => {
                own.fits(names.len()) && own.thresholds.is_none()
            }
            _ => false,
        }
    }

    fn columns(&self, predictions: &Predictions, dataset: &Dataset) -> Result<Columns> {
        labels::columns(predictions, dataset)
    }
}
