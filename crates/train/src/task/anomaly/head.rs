//! From distances to an anomaly score, and from that to alarms.
//!
//! A row's term for one distance r is the mean of r³ over the windows that hold the row. It is measured
//! from the held-out median, in units that put the held-out 99.9th percentile at about 1. The score is
//! the mean of the terms, each softened above 10 so that no one of them rules.

use serde::{Deserialize, Serialize};

use crate::{Alarm, Result};

const SOFT: f64 = 10.0;
/// The false alarms per 10,000 rows that a threshold aims for, unless it is told otherwise.
pub(super) const USUAL_RATE: f64 = 0.1;
/// Past the highest held-out score, alarms are taken to grow e times rarer with each such step.
const TAIL: f64 = 0.45;
/// Peaks of the score are this many rows apart, and so many of them are kept.
const APART: usize = 64;
const MOST_PEAKS: usize = 400;
/// The first few peaks are anomalies themselves if they stand this many times above all the others.
const GAP: f64 = 6.0;
/// The others are taken to reach at least this many quartiles above the median.
const LEAST_PEAK: f64 = 2.0;

/// The head of an anomaly detector.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scale {
    /// For each term: its usual value, and its unit.
    pub terms: Vec<[f64; 2]>,
    /// The score above which a row is an alarm.
    pub threshold: f64,
    /// The score down to which an alarm then holds.
    pub release: f64,
    /// The highest held-out peaks of the score, and the rows that they were among.
    peaks: Vec<f64>,
    rows: usize,
}

/// The places of the highest `scores`, each at least `apart` from any higher one.
fn peaks(scores: &[f64], apart: usize) -> Vec<usize> {
    let tops = scores
        .chunks(apart)
        .enumerate()
        .map(|(index, own)| index * apart + crate::task::highest(own));
    let mut tops = Vec::from_iter(tops.filter(|&top| {
        scores[top.saturating_sub(apart)..scores.len().min(top + apart)]
            .iter()
            .all(|other| *other <= scores[top])
    }));
    tops.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    tops
}

/// The median of each of the `width` terms of `rows`, and its distance to the quantile of `level`.
fn units<'a>(
    rows: impl Iterator<Item = &'a [f64]> + Clone,
    width: usize,
    level: f64,
) -> Vec<[f64; 2]> {
    let of = |term: usize| {
        let mut values =
            Vec::from_iter(rows.clone().map(|row| row[term]).filter(|value| !value.is_nan()));
        let Some(last) = values.len().checked_sub(1) else { return [0.0, f64::MAX] };
        let [median, high] = [0.5, level].map(|level| {
            *values.select_nth_unstable_by((level * last as f64) as usize, f64::total_cmp).1
        });
        [median, high - median + 0.05 * median + 1e-9]
    };
    (0..width).map(of).collect()
}

impl Scale {
    /// The head for the held-out `terms`, which come row by row, and the rows that it takes for
    /// anomalies and leaves out. `span` is that of the longest window.
    pub(crate) fn fit(terms: &[f64], width: usize, span: usize) -> (Self, Vec<bool>) {
        let rows = || terms.chunks_exact(width);
        let rough = units(rows(), width, 0.75);
        let excess = |row: &[f64]| {
            sor_eval::mean(
                row.iter().zip(&rough).map(|(term, [median, unit])| (term - median) / unit),
            )
            .max(0.0)
        };
        let excesses = Vec::from_iter(rows().map(excess));
        let tops = peaks(&excesses, span.max(APART));
        let most = (tops.len() / 2).min(3 + tops.len() / 20);
        let stands_out = |&count: &usize| {
            excesses[tops[count - 1]] > GAP * excesses[tops[count]].max(LEAST_PEAK)
        };

        let mut are_odd = vec![false; excesses.len()];
        if let Some(count) = (1..=most).rfind(stands_out) {
            let level = 2.0 * excesses[tops[count]].max(LEAST_PEAK);
            are_odd
                .iter_mut()
                .zip(&excesses)
                .for_each(|(is_odd, excess)| *is_odd = *excess > level);
        }
        // An anomaly reaches every row that shares a window with it.
        let near = Vec::from_iter(are_odd.chunks(APART).map(|own| own.contains(&true)));
        let reach = span.div_ceil(2 * APART);
        let is_near = |row: usize| {
            near[(row / APART).saturating_sub(reach)..near.len().min(row / APART + reach + 1)]
                .contains(&true)
        };
        let widened = Vec::from_iter((0..are_odd.len()).map(is_near));
        let are_odd = if 2 * widened.iter().filter(|is_odd| **is_odd).count() < widened.len() {
            widened
        } else {
            are_odd
        };

        let usual = || rows().zip(&are_odd).filter(|(_, is_odd)| !**is_odd).map(|(row, _)| row);
        let mut own = Self {
            terms: units(usual(), width, 0.999),
            threshold: 0.0,
            release: 0.0,
            peaks: Vec::new(),
            rows: usual().count(),
        };
        let scores = Vec::from_iter(usual().map(|row| own.score(row)));
        own.peaks =
            peaks(&scores, APART).into_iter().take(MOST_PEAKS).map(|top| scores[top]).collect();
        (own.with_rate(USUAL_RATE), are_odd)
    }

    /// A `value` of the term numbered `term`, in that term's units.
    #[inline]
    pub(crate) fn excess(&self, term: usize, value: f64) -> f64 {
        (value - self.terms[term][0]) / self.terms[term][1]
    }

    /// The score of a row's `terms`, of which those with no whole window are NaN.
    #[inline]
    pub(crate) fn score(&self, terms: &[f64]) -> f64 {
        let softened = |(term, &value): (usize, &f64)| {
            let size = self.excess(term, value) / SOFT;
            SOFT * (size.abs() + (size * size + 1.0).sqrt()).ln().copysign(size)
        };
        Some(sor_eval::mean(terms.iter().enumerate().map(softened)))
            .filter(|score| !score.is_nan())
            .unwrap_or(0.0)
    }

    /// Whether a row with this `score` is an alarm, given whether the row before it was.
    #[inline]
    pub(crate) fn is_alarm(&self, score: f64, was_alarm: bool) -> bool {
        score > if was_alarm { self.release } else { self.threshold }
    }

    /// Few held-out rows cannot show a rare peak, and the threshold then lies further above theirs.
    fn with_rate(self, rate: f64) -> Self {
        let allowed = (rate * self.rows as f64 / 1e4).max(1e-9);
        let peak = |rank: usize| self.peaks.get(rank).or(self.peaks.last()).copied().unwrap_or(1.0);
        let threshold = match allowed - 1.0 {
            more if more >= 0.0 => {
                peak(more as usize) + more.fract() * (peak(more as usize + 1) - peak(more as usize))
            }
            _ => peak(0) - TAIL * allowed.ln(),
        };
        // An alarm that holds on is one alarm, and not one for each time that the score crosses.
        Self { threshold, release: threshold.min(threshold / 2.0), ..self }
    }

    pub(crate) fn with_alarm(self, alarm: Alarm) -> Result<Self> {
        alarm.check()?;
        Ok(match alarm {
            Alarm::Threshold(threshold) => Self { threshold, release: threshold, ..self },
            Alarm::FalseAlarms(rate) => self.with_rate(rate),
        })
    }
}
