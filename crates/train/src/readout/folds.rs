//! Contiguous folds. Neighbouring steps are alike, so shuffled folds would leak.

use crate::Problem;
use crate::encoding::Truth;

pub(super) const FOLDS: usize = 5;

/// The bucket of a row that is not fitted.
pub(super) const SKIPPED: u8 = u8::MAX;

/// Sorts rows into buckets: one per fold, then one for the gaps between folds. With no
/// validation there is only that last one.
pub(super) struct Folds {
    washout: usize,
    /// The rows that each fold ends before, and the next starts at.
    gaps: Vec<(usize, usize)>,
    /// About how many rows there are to fit.
    pub rows: usize,
}

impl Folds {
    pub fn new(problem: &Problem, washout: usize, validate: bool) -> Self {
        let horizon = problem.task.horizon();
        let sequence = |row: usize| problem.starts.partition_point(|&start| start <= row) - 1;
        let (sample, stride) = problem.labelled.sample();
        let usable = |&&row: &&usize| {
            row >= problem.starts[sequence(row)] + washout
                && row + horizon < problem.starts[sequence(row) + 1]
        };
        let usable: Vec<usize> = sample.iter().filter(usable).copied().collect();
        let rows = usable.len() * stride;
        let gap = |fold: usize| {
            let cut = usable.get(fold * usable.len() / FOLDS).copied().unwrap_or(0);
            let start = problem.starts[sequence(cut)];
            let previous =
                usable.get((2 * fold - 1) * usable.len() / (2 * FOLDS)).copied().unwrap_or(0);
            if problem.sequences() >= FOLDS && start > previous {
                return (start, start);
            }
            let half = horizon.max(50).min(rows / (4 * FOLDS)).div_ceil(2);
            (cut.saturating_sub(half), cut + half)
        };
        Self {
            washout,
            gaps: if validate { (1..FOLDS).map(gap).collect() } else { Vec::new() },
            rows,
        }
    }

    pub fn buckets(&self) -> usize {
        if self.gaps.is_empty() { 1 } else { FOLDS + 1 }
    }

    /// The bucket of each of a window's rows.
    pub fn assign(&self, window: &crate::pass::Window, truth: &Truth, channel: usize) -> Vec<u8> {
        let mut buckets = vec![0; window.rows];
        let place = |row: usize| row.saturating_sub(window.first_row).min(window.rows);
        for (fold, &(end, next)) in (1..).zip(&self.gaps) {
            buckets[place(end)..place(next)].fill(FOLDS as u8);
            buckets[place(next)..].fill(fold);
        }
        let all_known = truth.is_all_known();
        for (row, (bucket, &step)) in buckets.iter_mut().zip(truth.steps).enumerate() {
            if step < self.washout || !(all_known || truth.is_known(row, channel)) {
                *bucket = SKIPPED;
            }
        }
        buckets
    }
}
