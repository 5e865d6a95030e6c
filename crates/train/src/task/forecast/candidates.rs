//! The forecasters that are compared and blended when a user gives no spec.

use crate::Problem;
use crate::encoding::Encoding;
use crate::spec::{EsnSpec, Fields, HistorySpec, LayerKind, LayerSpec, Loss, ReadoutSpec, Start};
use crate::task::sizes::{Sizes, on_input, stack};
use crate::transform::deviation_within;

/// The rows that a model on one shared scale is fitted to, and the most columns that it reads at once.
const MOST_ROWS: usize = 100_000;
const MOST_JOINED: usize = 64;

/// Whether the sequences of each of `inputs`, those that are forecast, lie at one level, so that one scale suits them all.
pub(super) fn share_a_level(problem: &Problem, inputs: &[usize]) -> bool {
    let is_shared = |&input: &usize| {
        let within =
            |head: &sor_series::Chunk| deviation_within(head.inputs.column(input), head.steps());
        problem
            .dataset()
            .head()
            .is_some_and(|head| within(head) >= 0.8 * problem.survey.inputs[input].deviation)
    };
    *problem
        .shares_a_level
        .get_or_init(|| problem.survey.sequences() == 1 || inputs.iter().all(is_shared))
}

pub(super) fn all(problem: &Problem) -> Vec<(&'static str, usize, Fields)> {
    let Encoding::Future { inputs, horizon, seasons } = &problem.encoding else {
        unreachable!("this task's encoding")
    };
    let (sizes, roles) = (Sizes::of(problem), problem.dataset().roles());
    let slowest = (*horizon).max(seasons.first().map_or(1, |season| *season)).max(4) as f64;
    let units = (sizes.labelled * inputs.len() / 40).clamp(8, 32);
    let esn = EsnSpec {
        leak: 1.0,
        leak_spread: slowest,
        input_scaling: 0.6,
        bias_scaling: Some(1.0),
        spectral_radius: 0.85,
        connectivity: 0.1,
        units,
        ..EsnSpec::default()
    };
    let on_history = |layers: Vec<LayerSpec>, start: Start| Fields {
        history: Some(HistorySpec {
            log: start == Start::Smooth,
            adjust: start == Start::Smooth,
            start,
            ..HistorySpec::default()
        }),
        readout: ReadoutSpec { loss: Loss::Absolute, input: false, ..ReadoutSpec::default() },
        ..stack(layers)
    };
    let bank = || vec![on_input(LayerKind::Esn(esn), 8)];
    let mut all = vec![
        ("linear on history", 0, on_history(Vec::new(), Start::Level)),
        ("esn on history", 0, on_history(bank(), Start::Level)),
        ("esn on adjusted logs", 0, on_history(bank(), Start::Smooth)),
    ];
    // A few cycles are too few to learn that a season repeats.
    if seasons.first().is_some_and(|season| sizes.labelled * inputs.len() < 6 * season) {
        all.push(("linear on last season", 0, on_history(Vec::new(), Start::Season)));
    }
    // A system whose behaviour depends on where it is must be seen as it is.
    if roles.known.is_empty()
        && sizes.length >= 100.max(8 * horizon)
        && share_a_level(problem, inputs)
    {
        all.extend(on_levels(problem, sizes, *horizon, inputs.len()));
    }
    all
}

fn on_levels(
    problem: &Problem,
    sizes: Sizes,
    horizon: usize,
    targets: usize,
) -> Vec<(&'static str, usize, Fields)> {
    let (short, small) = ((2 * horizon).max(24), (sizes.labelled / 20).clamp(20, 60));
    let readout = ReadoutSpec { rows: Some(MOST_ROWS), ..ReadoutSpec::default() };
    let long = (3 * horizon).max(336).min(sizes.length / 8).max(short);
    let lags = vec![Sizes { inputs: 1, ..sizes }.delay(long)];
    let mut all =
        vec![("linear on levels", 1, Fields { per_column: true, readout, ..stack(lags) })];
    // A column that is there for only a part of the time would hold back all that are read with it.
    let are_whole = problem.survey.coverage[0].iter().all(|&count| 2 * count >= sizes.rows);
    if !are_whole || sizes.inputs > MOST_JOINED || problem.encoding.check_size(false).is_err() {
        return all;
    }
    if sizes.inputs > 1 {
        all.push((
            "linear, all columns",
            1,
            Fields { readout, ..stack(vec![sizes.delay(short.min(256 / sizes.inputs))]) },
        ));
    }
    // One reservoir's error varies much with its draw, so several are averaged. Each solves for
    // every output, and many outputs or rows leave time for fewer of them.
    let copies = (600 / (horizon * targets)).min(400_000 / sizes.rows).clamp(1, 8);
    let averaged = |esn| Fields {
        readout: ReadoutSpec { average: true, ..readout },
        ..stack(vec![on_input(LayerKind::Esn(esn), copies)])
    };
    let slow = EsnSpec { leak: 0.15, spectral_radius: 0.8, ..sizes.sparse(small, 1.5, 1.0) };
    let fast = EsnSpec {
        leak: 0.8,
        spectral_radius: 1.1,
        ..sizes.sparse((sizes.labelled / 10).clamp(20, 500), 0.3, 0.6)
    };
    all.extend([("slow esn", 1, averaged(slow)), ("esn", 1, averaged(fast))]);
    if let Some(mut layers) = sizes.self_organized() {
        layers.push(sizes.delay(short.min(48 / sizes.inputs).max(1)));
        all.push(("sor", 1, Fields { readout, ..stack(layers) }));
    }
    all
}
