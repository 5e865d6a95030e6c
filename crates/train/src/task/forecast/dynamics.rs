//! Data that follows a law, and the models that learn one step of it and then feed themselves.

use faer::linalg::solvers::Solve;
use faer::{Mat, Side};
use rand::RngExt;
use sor_reservoir::{Delay, random};

use crate::Problem;
use crate::spec::{
    DelaySpec, EsnSpec, Fields, LayerKind, LayerSpec, LocalSpec, Precision, ReadoutSpec,
};
use crate::task::sizes::{Sizes, stack};

/// The probe reads this many past values of a few columns, and has this many random units beside them.
const PAST_VALUES: usize = 12;
const UNITS: usize = 48;
const PROBED_ROWS: usize = 1000;
/// Data follows a law if the probe leaves less than this share of a usual step's change.
const LAWFUL: f64 = 0.2;
const MOST_TERMS: usize = 400;
/// From this many columns on, they may well be a field.
const FIELD: usize = 16;

/// Whether a quick fit explains nearly all of each step of `targets`. Sales and loads fail this at once.
pub(crate) fn is_lawful(problem: &Problem, targets: &[usize]) -> bool {
    let (survey, Some(head)) = (&problem.survey, problem.dataset().head()) else { return false };
    let (known, seen) =
        (problem.dataset().roles().among_inputs(&problem.dataset().roles().known), &survey.inputs);
    // Of a field, a few points and their longer past show more than many points do.
    let mut columns = Vec::from_iter(
        targets
            .iter()
            .copied()
            .take(if targets.len() >= FIELD { 3 } else { 6 })
            .chain((0..seen.len()).filter(|input| !targets.contains(input)).take(3)),
    );
    columns.retain(|&input| seen[input].deviation > 0.0);
    let lags = (PAST_VALUES / columns.len().max(1)).clamp(2, 6);
    let value = |row: usize, input: usize| {
        (head.inputs[[row + usize::from(known.contains(&input)), input]] - seen[input].mean)
            / seen[input].scale()
    };
    let past = |row: usize| {
        Vec::from_iter(
            (1..=lags).flat_map(|lag| columns.iter().map(move |&input| value(row - lag, input))),
        )
    };
    let outputs = Vec::from_iter(columns.iter().copied().filter(|input| targets.contains(input)));
    let is_whole = |&row: &usize| {
        head.step[row] >= lags
            && past(row)
                .into_iter()
                .chain(outputs.iter().map(|&input| value(row, input)))
                .all(f64::is_finite)
    };
    let rows = Vec::from_iter(
        (lags..head.rows()).step_by(head.rows().div_ceil(PROBED_ROWS)).filter(is_whole),
    );
    if survey.median_length() < 100 || rows.len() < 3 * UNITS || outputs.is_empty() {
        return false;
    }
    let (pasts, mut stream) =
        (Vec::from_iter(rows.iter().map(|&row| past(row))), random::stream(0, "probe"));
    let linear = Mat::from_fn(rows.len(), 1 + pasts[0].len(), |row, k| {
        pasts[row].get(k).copied().unwrap_or(1.0)
    });
    // Half of the units see only the last row.
    let drive = &linear
        * Mat::from_fn(linear.ncols(), UNITS, |k, unit| {
            stream.random_range(-0.7..0.7)
                * f64::from(unit % 2 == 0 || k < columns.len() || k == pasts[0].len())
        });
    let features = faer::concat![[
        linear,
        Mat::from_fn(rows.len(), UNITS, |row, unit| drive[(row, unit)].tanh())
    ]];
    let changes = Mat::from_fn(rows.len(), outputs.len(), |row, k| {
        value(rows[row], outputs[k]) - value(rows[row] - 1, outputs[k])
    });
    let Ok(factor) = (features.transpose() * &features
        + 1e-7 * Mat::<f64>::identity(features.ncols(), features.ncols()))
    .llt(Side::Lower) else {
        return false;
    };
    let left = &changes - &features * factor.solve(features.transpose() * &changes);
    let share = sor_eval::mean(
        left.col_iter()
            .zip(changes.col_iter())
            .map(|(left, change)| left.norm_l1() / change.norm_l1()),
    );
    share * rows.len() as f64 / ((rows.len() - features.ncols()) as f64) < LAWFUL
}

pub(super) fn candidates(problem: &Problem, targets: usize) -> Vec<(String, usize, Fields)> {
    let (sizes, known) = (Sizes::of(problem), problem.dataset().roles().known.len());
    let sizes = Sizes { inputs: sizes.inputs + known, ..sizes };
    let free = |name: &str, kind: LayerKind, washout: usize| {
        let readout = ReadoutSpec {
            relative: true,
            washout: Some(washout),
            rows: Some(20_000),
            ..ReadoutSpec::default()
        };
        (
            format!("{name}, running free"),
            1,
            Fields {
                feedback: true,
                precision: Precision::F64,
                readout,
                ..stack(vec![LayerSpec::new(kind)])
            },
        )
    };
    let (settling, mut all) = ((sizes.length / 5).min(40), Vec::new());
    for (lags, degree) in [(1, 3), (2, 2), (1, 5), (1, 8)] {
        if (Delay { inputs: sizes.inputs, lags, degree }).width()
            <= MOST_TERMS.min(sizes.labelled / 3)
        {
            all.push(free(
                &format!("degree {degree} on {lags} lag{}", if lags > 1 { "s" } else { "" }),
                LayerKind::Delay(DelaySpec { lags, degree }),
                lags - 1,
            ));
        }
    }
    let esn = |sizes: Sizes, units: usize, (spectral_radius, drive, leak): (f64, f64, f64)| {
        LayerKind::Esn(EsnSpec {
            spectral_radius,
            leak,
            connectivity: 3.0 / units as f64,
            ..sizes.sparse(units, drive, 1.0)
        })
    };
    if sizes.inputs <= 4 * FIELD {
        let units = (sizes.labelled * 3 / 10).clamp(30, 300);
        all.push(free("fast esn", esn(sizes, units, (0.3, 0.17, 1.0)), settling));
        all.push(free("slow esn", esn(sizes, units, (0.9, 0.52, 0.3)), settling));
    }
    if targets >= FIELD && targets == sizes.inputs {
        let local = LocalSpec {
            width: (1..=4).rfind(|&width| targets.is_multiple_of(width)).unwrap_or(1),
            overlap: 6,
            shared: true,
        };
        // Each unit reads a point or two. The noise teaches the readout to damp what the field never does,
        // which a readout of changes would pass on.
        let units = EsnSpec {
            units: 1000,
            leak: 1.0,
            spectral_radius: 0.1,
            connectivity: 0.003,
            input_scaling: 0.2,
            input_connectivity: 0.1,
            bias_scaling: Some(1.0),
            ..EsnSpec::default()
        };
        let (name, rank, fields) = free("local esn", LayerKind::Esn(units), 10);
        let readout = ReadoutSpec { rows: Some(40_000), relative: false, ..fields.readout };
        all.push((
            name,
            rank,
            Fields {
                local: Some(local),
                noise: 5e-4,
                precision: Precision::F32,
                readout,
                ..fields
            },
        ));
    }
    all
}
