//! A label for each whole sequence.

use ndarray::ArrayView2;
use sor_eval::{LabelScorer, Metric};
use sor_series::{Columns, Dataset, Reading, Setting, Targets, Wild};

use super::sizes::{Sizes, stack};
use super::{Candidate, Head, Judged, Rules, check_no_forecast, labels};
use crate::encoding::Encoding;
use crate::held_out::HeldOut;
use crate::spec::{
    EsnSpec, Fields, LayerKind, LayerSpec, Loss, ReadoutSpec, Topology, ViewSpec, Wiring,
};
use crate::split::FOLDS;
use crate::{Baseline, Error, Predictions, Problem, Result, Spec, Split, Survey};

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
        if survey.sequences() < 2 {
            return Err(Error::needs(
                Setting::Sequence,
                survey.dataset,
                "is one sequence; name the column that tells them apart",
            ));
        }
        Ok(encoding)
    }

    fn split(&self, survey: &Survey) -> Split {
        if survey.groups.is_some() {
            Split::ByGroup { folds: FOLDS }
        } else {
            Split::Stratified { folds: FOLDS }
        }
    }

    fn check(&self, spec: &Spec) -> Result<()> {
        let ReadoutSpec { washout, average, forgetting, loss, rows, .. } = spec.readout;
        if washout > Some(0)
            || average
            || forgetting.is_some()
            || loss != Loss::Squared
            || rows.is_some()
        {
            let cause = "a classifier pools whole sequences, so it takes no `readout.washout`, `average`, `forgetting`, `loss` or `rows`";
            return Err(Error::Spec(cause.into()));
        }
        check_no_forecast(spec)
    }

    fn candidates(&self, problem: &Problem) -> Result<Vec<Candidate>> {
        Candidate::all([("linear", 0, stack(Vec::new())), ("esn bank", 1, bank(problem))])
    }

    fn tuning_start(&self, problem: &Problem) -> Result<toml::Table> {
        Ok(Spec::new(bank(problem))?.to_toml().parse().expect("a spec is TOML"))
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
        let scores = labels::score(LabelScorer::default(), &Head::Plain, held, outputs);
        Judged { head: Head::Plain, loss: scores.get(Metric::Nmse).sqrt(), scores }
    }

    fn baselines(&self, problem: &Problem, held: Option<&HeldOut>) -> Vec<Baseline> {
        let baseline = |held: &HeldOut| {
            let count = |class: &usize| {
                labels::classes(held).iter().filter(|(own, _)| own == class).count()
            };
            let commonest = (0..problem.encoding.targets()).max_by_key(count).unwrap_or(0);
            let scores = labels::score_constant(LabelScorer::default(), commonest, held);
            Baseline { name: "naive (commonest class)".into(), scores, loss: 1.0 }
        };
        held.map(baseline).into_iter().collect()
    }

    fn accepts(&self, encoding: &Encoding, head: &Head) -> bool {
        matches!((encoding, head), (Encoding::Classes { .. }, Head::Plain))
    }

    fn columns(&self, predictions: &Predictions, dataset: &Dataset) -> Result<Columns> {
        labels::columns(predictions, dataset)
    }
}

/// Many small reservoirs over all time scales. Most see a compressed input, which brings out its
/// shape; the rest see it as it is, which keeps its level.
fn bank(problem: &Problem) -> Fields {
    let sizes = Sizes::of(problem);
    // With many sequences the readout's own cost sets the size.
    let quarter = if problem.survey.sequences() <= 3000 { 32 } else { 8 };
    let octaves = ((sizes.length / 8).max(1).ilog2() as usize + 1).min(quarter).min(9);
    let small = EsnSpec {
        units: 16,
        leak: 1.0,
        spectral_radius: 0.95,
        topology: Topology::Orthogonal,
        ..EsnSpec::default()
    };
    let bank = |esn, copies, view, squash| LayerSpec {
        kind: LayerKind::Esn(esn),
        wiring: Wiring { source: Some(0), copies, octaves, view, squash, ..Wiring::default() },
    };
    let shape = EsnSpec {
        input_scaling: sizes.scaling(5.0),
        input_spread: 30.0,
        bias_scaling: Some(0.4),
        ..small
    };
    let level = EsnSpec {
        input_scaling: sizes.scaling(2.0),
        input_spread: 10.0,
        bias_scaling: Some(0.5),
        leak_spread: 5.0,
        ..small
    };
    let banks = vec![
        bank(shape, 3 * quarter, ViewSpec::Mixed, true),
        bank(level, quarter, ViewSpec::Both, false),
    ];
    Fields { readout: ReadoutSpec { input: false, ..ReadoutSpec::default() }, ..stack(banks) }
}
