//! Numbers for each whole sequence.

use ndarray::ArrayView2;
use sor_eval::Metric;
use sor_series::{Columns, Dataset, Reading, Targets, Wild};

use super::regress::{Regress, naive};
use super::sizes::{Sizes, on_input, stack};
use super::{Candidate, Head, Judged, Rules, WeightedErrors, whole};
use crate::encoding::Encoding;
use crate::held_out::HeldOut;
use crate::spec::{EsnSpec, LayerKind, ReadoutSpec, Topology};
use crate::{Baseline, Predictions, Problem, Result, Spec, Split, Survey};

pub(super) struct RegressSequences;

impl Rules for RegressSequences {
    fn name(&self) -> &'static str {
        "regress per sequence"
    }

    fn reading(&self) -> Reading {
        Reading { targets: Targets::Numbers, per_sequence: true, wild: Wild::Kept }
    }

    fn metrics(&self) -> &'static [Metric] {
        &[Metric::Nrmse, Metric::Rmse]
    }

    fn test_metrics(&self) -> &'static [Metric] {
        &[Metric::Nrmse, Metric::Nmse, Metric::Rmse]
    }

    fn encoding(&self, survey: &Survey) -> Result<Encoding> {
        Regress.encoding(survey).and_then(|encoding| whole::check_data(survey).map(|()| encoding))
    }

    fn split(&self, survey: &Survey) -> Split {
        whole::split(survey)
    }

    fn check(&self, spec: &Spec) -> Result<()> {
        whole::check(spec)
    }

    fn candidates(&self, problem: &Problem) -> Result<Vec<Candidate>> {
        // An amount is often a sum over some time, which slow and nearly linear units keep.
        let input_scaling = Sizes::of(problem).scaling(0.3);
        let slow = EsnSpec {
            units: 16,
            leak: 1.0,
            leak_spread: 50.0,
            input_scaling,
            input_spread: 10.0,
            bias_scaling: Some(0.5),
            topology: Topology::Orthogonal,
            ..EsnSpec::default()
        };
        Candidate::all([
            ("slow esn bank", 0, stack(vec![on_input(LayerKind::Esn(slow), 32)])),
            ("esn bank", 0, whole::bank(problem)),
        ])
    }

    fn draws(&self, problem: &Problem) -> f64 {
        problem.survey.sequences() as f64
    }

    fn fixed_head(&self) -> Option<Head> {
        Some(Head::Plain)
    }

    fn judge(
        &self,
        problem: &Problem,
        spec: &ReadoutSpec,
        held: &HeldOut,
        outputs: ArrayView2<f64>,
    ) -> Judged {
        Regress.judge(problem, spec, held, outputs)
    }

    fn baselines(&self, _: &Problem, _: Option<&HeldOut>) -> Vec<Baseline> {
        vec![naive("naive (the mean)", 1.0)]
    }

    fn weighted_errors(
        &self,
        head: &Head,
        held: &HeldOut,
        outputs: ArrayView2<f64>,
    ) -> Option<WeightedErrors> {
        Regress.weighted_errors(head, held, outputs)
    }

    fn accepts(&self, encoding: &Encoding, head: &Head) -> bool {
        Regress.accepts(encoding, head)
    }

    fn columns(&self, predictions: &Predictions, dataset: &Dataset) -> Result<Columns> {
        Regress.columns(predictions, dataset)
    }
}
