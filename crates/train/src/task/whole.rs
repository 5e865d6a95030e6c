//! What the tasks with an answer for each whole sequence have in common.

use sor_series::Setting;

use super::sizes::{Sizes, stack};
use super::{check_no_feedback, check_no_forecast};
use crate::spec::{EsnSpec, Fields, LayerKind, LayerSpec, ReadoutSpec, Topology, ViewSpec, Wiring};
use crate::split::FOLDS;
use crate::{Error, Problem, Result, Spec, Split, Survey};

pub(super) fn check_data(survey: &Survey) -> Result<()> {
    match survey.sequences() {
        2.. => Ok(()),
        _ => Err(Error::needs(
            Setting::Sequence,
            survey.dataset,
            "is one sequence; name the column that tells them apart",
        )),
    }
}

pub(super) fn split(survey: &Survey) -> Split {
    if survey.groups.is_some() {
        Split::ByGroup { folds: FOLDS }
    } else {
        Split::Stratified { folds: FOLDS }
    }
}

pub(super) fn check(spec: &Spec) -> Result<()> {
    let ReadoutSpec { layers, input, ridge, washout, interval, .. } = spec.readout;
    let usable = ReadoutSpec {
        layers,
        input,
        ridge,
        interval,
        washout: washout.filter(|&steps| steps == 0),
        ..ReadoutSpec::default()
    };
    if spec.readout != usable || spec.noise > 0.0 {
        let cause = "the model pools whole sequences, so it takes no `noise`, and its readout only `layers`, `input` and `ridge`";
        return Err(Error::Spec(cause.into()));
    }
    check_no_forecast(spec).and(check_no_feedback(spec))
}

/// Many small reservoirs over all time scales. Most see a compressed input, which brings out its
/// shape; the rest see it as it is, which keeps its level.
pub(super) fn bank(problem: &Problem) -> Fields {
    let sizes = Sizes::of(problem);
    // With many sequences the readout's own cost sets the size.
    let quarter = if problem.survey.sequences() <= 3000 { 20 } else { 6 };
    let octaves = ((sizes.length / 8).max(1).ilog2() as usize + 1).min(quarter).min(9);
    let small = EsnSpec {
        units: 20,
        leak: 1.0,
        spectral_radius: 1.05,
        topology: Topology::Ring,
        ..EsnSpec::default()
    };
    let bank = |esn, copies, view, squash| {
        LayerSpec::wired(
            LayerKind::Esn(esn),
            Wiring { source: Some(0), copies, octaves, view, squash, ..Wiring::default() },
        )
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
