//! Tests claims against trials, pairing them by seed.

use std::collections::BTreeMap;

use sor_eval::{Interval, Relation};
use sor_series::{Cell, Records};

use crate::layout::Claim;
use crate::trials::{Filter, Outcome, Trials};

/// A row per claim, with its estimate, interval and verdict.
pub(crate) fn table(
    claims: &[Claim],
    trials: &Trials,
    criterion: Option<&str>,
) -> Outcome<Records> {
    let row = |claim: &Claim| {
        let interval = Interval::of(
            &quantities(claim, trials, criterion)
                .map_err(|cause| format!("claim {:?}: {cause}", claim.text))?,
        );
        let needs = match (claim.above.map(Cell::from), claim.below.map(Cell::from)) {
            (Some(above), Some(below)) => format!("{above} to {below}"),
            (Some(above), None) => format!("above {above}"),
            (None, Some(below)) => format!("below {below}"),
            (None, None) => {
                return Err(format!("claim {:?} needs `above`, `below` or both", claim.text));
            }
        };
        let relation = Relation {
            above: claim.above.unwrap_or(f64::NEG_INFINITY),
            below: claim.below.unwrap_or(f64::INFINITY),
        };
        Ok(vec![
            ("claim", claim.text.as_str().into()),
            ("quantity", claim.quantity.as_str().into()),
            ("needs", needs.into()),
            ("found", rounded(interval.mean, &interval)),
            ("95% interval", span(&interval)),
            ("verdict", interval.verdict(relation).to_string().into()),
        ])
    };
    claims.iter().map(row).collect()
}

/// `value` with no more digits than the width of `interval` warrants.
pub(crate) fn rounded(value: f64, interval: &Interval) -> Cell {
    let unit = 10f64.powf((interval.high - interval.low).log10().floor() - 1.0);
    if unit.is_normal() { ((value / unit).round() * unit + 0.0).into() } else { value.into() }
}

/// The ends of an interval, or nothing if there was only one value.
pub(crate) fn span(interval: &Interval) -> Cell {
    let [low, high] = [interval.low, interval.high].map(|end| rounded(end, interval));
    (low != Cell::Null).then(|| format!("{low} to {high}")).into()
}

fn quantities(claim: &Claim, trials: &Trials, criterion: Option<&str>) -> Outcome<Vec<f64>> {
    let trials = trials.filter(&claim.filter)?;
    let apart: &[&str] = if claim.choose_per_seed { &["seed"] } else { &[] };
    let terms = |filters: &[Filter]| -> Outcome<Vec<BTreeMap<i64, f64>>> {
        filters
            .iter()
            .map(|filter| trials.filter(filter)?.best(apart, criterion)?.by_seed(&claim.measure))
            .collect()
    };
    let (of, minus, over) = (terms(&claim.of)?, terms(&claim.minus)?, terms(&claim.over)?);
    let quantity = |seed: &i64| {
        let sum = |terms: &[BTreeMap<i64, f64>]| {
            terms.iter().map(|term| term.get(seed).copied()).sum::<Option<f64>>()
        };
        let divisor = if over.is_empty() { 1.0 } else { sum(&over)? };
        Some((sum(&of)? - sum(&minus)?) / divisor)
    };
    let quantities: Vec<f64> =
        of.first().into_iter().flat_map(BTreeMap::keys).filter_map(quantity).collect();
    if quantities.is_empty() {
        Err("its terms have no seed in common".into())
    } else {
        Ok(quantities)
    }
}
