//! How well a slow target can be fitted by chance.
//!
//! A series with the autocorrelation ρ holds about n / Σ ρ(k)² independent values (Bartlett's
//! formula), and by chance correlates with another such series as that few values do.

use rayon::prelude::*;

use crate::Survey;

/// The rows and the targets that are looked at.
const ROWS: usize = 2048;
const TARGETS: usize = 8;
/// The luck that the best of several models on several inputs has, in standard errors.
const LUCK: f64 = 3.0;

/// The independent values that each of the first targets has.
pub(super) fn independent_values(survey: &Survey) -> Vec<f64> {
    let Some(head) = survey.dataset.head() else {
        return Vec::new();
    };
    let of = |target: usize| {
        let known =
            Vec::from_iter((0..head.rows()).filter(|&row| !head.targets[[row, target]].is_nan()));
        let rows = Vec::from_iter(known.iter().copied().step_by(known.len().div_ceil(ROWS).max(1)));
        let values = Vec::from_iter(rows.iter().map(|&row| {
            (
                head.targets[[row, target]] - survey.targets[target].mean,
                row - head.step[row].min(row),
            )
        }));
        let covariance = |lag: usize| {
            values
                .iter()
                .zip(&values[lag..])
                .filter(|(a, b)| a.1 == b.1)
                .map(|(a, b)| a.0 * b.0)
                .sum::<f64>()
        };
        let variance = covariance(0);
        let correlations =
            (1..values.len()).map(|lag| covariance(lag) / variance).take_while(|own| *own > 0.05);
        let span = 1.0 + 2.0 * correlations.map(|own| own * own).sum::<f64>();
        values.len().max(1) as f64 / span * survey.coverage[1][target] as f64
            / known.len().max(1) as f64
    };
    (0..survey.targets.len().min(TARGETS)).into_par_iter().map(of).collect()
}

/// The NRMSE that a lucky model reaches from series that have nothing to do with the targets, if
/// those are slow enough for it to matter.
pub(super) fn nrmse(survey: &Survey) -> Option<f64> {
    Some(sor_eval::mean(
        independent_values(survey).into_iter().map(|count| (LUCK / count.sqrt()).cosh().recip()),
    ))
    .filter(|nrmse| *nrmse < 0.97)
}
