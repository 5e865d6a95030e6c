//! Finds out whether rows come sequence by sequence and oldest first.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use arrow_array::Int64Array;

use crate::{Batches, Error, Result, Rows, Setting, Times};

/// Sequences in which a step back in time is looked into.
const MOST_STRETCHES: usize = 100_000;
/// Rows that can be told to be the pieces of one series.
const MOST_TIMES: usize = 1 << 18;

/// What the sequences and times of some rows show.
#[derive(Default)]
pub(crate) struct Order {
    seen: HashSet<String>,
    current: Option<String>,
    resumes: bool,
    has_words: bool,
    forward: usize,
    backward: usize,
    /// The first and last time of each stretch that runs one way, rising and falling, and whether
    /// it is the first of its sequence.
    stretches: [Vec<(f64, f64, bool)>; 2],
    last_time: Option<f64>,
    /// The first [`MOST_TIMES`] times.
    times: Vec<f64>,
}

/// What must be done to the rows before they are a dataset.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Remedy {
    /// Time starts again now and then, and each such run is to be a sequence. It holds the sign of
    /// the steps within a run.
    pub split: Option<f64>,
    pub sort: bool,
}

impl Order {
    pub fn see(&mut self, rows: &Rows) {
        let times = rows.time.as_deref().map(Times::of);
        for (id, run) in rows.runs() {
            if self.current.as_ref() != Some(&id) {
                self.has_words |= id.parse::<i64>().ok().is_none_or(|n| n.to_string() != id);
                self.resumes |= !self.seen.insert(id.clone());
                (self.current, self.last_time) = (Some(id), None);
            }
            for time in times.iter().flat_map(|times| &times.values[run.clone()]) {
                self.see_time(*time);
            }
        }
    }

    fn see_time(&mut self, time: f64) {
        if time.is_nan() {
            return;
        }
        if self.times.len() < MOST_TIMES {
            self.times.push(time);
        }
        let gap = self.last_time.replace(time).map(|last| time - last);
        self.forward += usize::from(gap > Some(0.0));
        self.backward += usize::from(gap.is_some_and(|gap| gap < 0.0));
        for (stretches, sign) in self.stretches.iter_mut().zip([1.0, -1.0]) {
            if stretches.len() >= MOST_STRETCHES {
                continue;
            }
            match (gap, stretches.last_mut()) {
                (Some(gap), Some((_, last, _))) if sign * gap >= 0.0 => *last = time,
                _ => stretches.push((time, time, gap.is_none())),
            }
        }
    }

    pub fn sequences(&self) -> usize {
        self.seen.len()
    }

    /// Whether every sequence is named by a whole number, written in the usual way.
    pub fn is_numbered(&self) -> bool {
        !self.has_words
    }

    pub fn is_newest_first(&self) -> bool {
        self.backward > self.forward
    }

    pub fn resumes(&self) -> bool {
        self.resumes
    }

    /// Whether long stretches of one sequence cover the same times, as stacked series do.
    fn is_stacked(&self) -> bool {
        let (most, fewest) = (self.forward.max(self.backward), self.forward.min(self.backward));
        let (mut covered, mut spanned) = (0.0, 0.0);
        for own in self.stretches[usize::from(self.is_newest_first())].chunk_by(|_, next| !next.2) {
            let ends = || own.iter().flat_map(|&(first, last, _)| [first, last]);
            covered += own.iter().map(|(first, last, _)| (last - first).abs()).sum::<f64>();
            spanned += ends().fold(f64::MIN, f64::max) - ends().fold(f64::MAX, f64::min);
        }
        most >= 2 * fewest && covered > 1.3 * spanned
    }

    /// Whether the times of one sequence, once sorted, are all different and evenly spaced.
    fn interlocks(&self) -> bool {
        let mut times = self.times.clone();
        times.sort_unstable_by(f64::total_cmp);
        let mut gaps = Vec::from_iter(times.array_windows().map(|[from, to]| to - from));
        gaps.sort_unstable_by(f64::total_cmp);
        let is_even = |least: &f64| *least > 0.0 && gaps[gaps.len() * 3 / 4] <= 1.2 * least;
        self.sequences() == 1 && times.len() < MOST_TIMES && gaps.first().is_some_and(is_even)
    }

    pub fn remedy(&self, name: &Path) -> Result<Remedy> {
        if self.backward == 0 || !self.is_stacked() || self.interlocks() {
            return Ok(Remedy { split: None, sort: self.resumes || self.backward > 0 });
        }
        if self.sequences() > 1 {
            let cause = "has sequences in which the same times come round again; \
                         name all the columns that tell its series apart";
            return Err(Error::new(name, cause).settled_by(Setting::Sequence));
        }
        let sort = self.is_newest_first();
        Ok(Remedy { split: Some(if sort { -1.0 } else { 1.0 }), sort })
    }
}

/// `batches` with a new sequence wherever time steps against `sign`.
pub(crate) fn split(batches: Batches, sign: f64) -> Batches {
    let (mut last, mut run) = (f64::NAN, 0);
    Box::new(batches.map(move |rows| {
        let rows = rows?;
        let times = Times::of(rows.time.as_deref().expect("split by time")).values;
        let number = |time: f64| {
            run += i64::from(sign * (time - last) < 0.0);
            last = if time.is_nan() { last } else { time };
            run
        };
        let ids = Int64Array::from_iter_values(times.into_iter().map(number));
        Ok(Rows { sequence: Some(Arc::new(ids)), ..rows })
    }))
}
