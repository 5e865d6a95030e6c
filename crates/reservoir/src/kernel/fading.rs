//! Running pools: statistics of each channel that fade at the rate g = max(1 / span, 1 / (n + 1)).
//!
//! ```text
//! mean     ← (1 − g) mean     + g x(n)
//! movement ← (1 − g) movement + g |x(n) − x(n−1)|
//! share    ← (1 − g) share    + g [x(n) > threshold]
//! peak     ← max(x(n), (1 − g) peak + g x(n))
//! ```
//!
//! Until a sequence is as long as the span these are plain means, so its first rows need no washout.

use pulp::Simd;

use crate::simd::{Vector, vectors, vectors_mut};
use crate::{Pool, Real, Statistics};

/// Added at each step, so that a statistic fades to this and not into denormals.
const RESTING: f64 = 1e-20;
/// Below any peak.
const LOWEST: f64 = -1e30;
/// Added to a variance, so that a signal at rest does not have its noise blown up.
const LEAST_VARIANCE: f64 = 0.003;
const MEAN: usize = 0;
const PEAK: usize = 3;

/// A [`Pool`], ready to step. Its memory is the last row, and then the statistics by span and channel.
#[derive(Debug)]
pub(crate) struct Fading<T> {
    pub inputs: usize,
    statistics: Statistics,
    rates: Vec<f64>,
    thresholds: Vec<T>,
}

impl<T: Real> Fading<T> {
    pub fn new(pool: &Pool) -> Self {
        let whole = (pool.statistics == Statistics::Trend).then_some(0.0);
        Self {
            inputs: pool.inputs,
            statistics: pool.statistics,
            rates: pool.spans.iter().map(|span| span.recip()).chain(whole).collect(),
            thresholds: pool.thresholds.iter().map(|&level| T::of(level)).collect(),
        }
    }

    /// The statistics of one channel at one span.
    fn each(&self) -> usize {
        match self.statistics {
            Statistics::All => 4,
            Statistics::Scaled => 2,
            Statistics::Mean | Statistics::Trend => 1,
        }
    }

    pub fn spans(&self) -> usize {
        self.rates.len()
    }

    /// The values that it remembers.
    pub fn memory(&self) -> usize {
        self.inputs * (1 + self.spans() * self.each())
    }

    /// The memory of a stretch that follows the row `last`, and knows nothing else of what came before.
    pub fn blank(&self, last: &[T]) -> Vec<T> {
        let blank = |place: usize| T::of(if place % self.each() == PEAK { LOWEST } else { 0.0 });
        last.iter().copied().chain((0..self.memory() - self.inputs).map(blank)).collect()
    }

    /// Takes `memory` through a stretch, given what a [blank](Self::blank) memory came to in it and the
    /// share of the past that each span has `kept`.
    pub fn pass(&self, memory: &mut [T], from_blank: &[T], kept: &[T]) {
        let (each, (last, memory)) = (self.each(), memory.split_at_mut(self.inputs));
        last.copy_from_slice(&from_blank[..self.inputs]);
        let channels =
            memory.chunks_exact_mut(each).zip(from_blank[self.inputs..].chunks_exact(each));
        for (channel, (memory, own)) in channels.enumerate() {
            let kept = kept[channel / self.inputs];
            for (statistic, value) in memory.iter_mut().enumerate() {
                *value = match statistic {
                    PEAK => own[PEAK].max(kept * *value + own[MEAN]),
                    _ => kept * *value + own[statistic],
                };
            }
        }
    }

    /// g for the span numbered `span`, at `step` of a sequence.
    #[inline(always)]
    pub fn rate<S: Simd>(&self, span: usize, step: Vector<S, T>) -> Vector<S, T> {
        (step.like(1.0) / (step + step.like(1.0))).max(step.like(self.rates[span]))
    }

    /// One step per lane.
    #[inline(always)]
    pub fn step<S: Simd>(&self, s: S, (row, step): (&[T], Vector<S, T>), memory: &mut [T]) {
        let (row, (last, memory)) =
            (vectors(s, row), vectors_mut(s, memory).split_at_mut(self.inputs));
        let (zero, one, resting) = (step.like(0.0), step.like(1.0), step.like(RESTING));
        let has_last = step.gt(zero);
        for (span, memory) in memory.chunks_exact_mut(self.inputs * self.each()).enumerate() {
            let rate = self.rate(span, step);
            let kept = one - rate;
            if self.statistics != Statistics::All {
                for (means, &x) in memory.chunks_exact_mut(self.each()).zip(row) {
                    let x = Vector::new(s, x);
                    for (mean, power) in means.iter_mut().zip([x, x * x]) {
                        *mean =
                            kept.mul_add(Vector::new(s, *mean), rate.mul_add(power, resting)).raw();
                    }
                }
                continue;
            }
            let channels = row.iter().zip(&*last).zip(&self.thresholds);
            for (memory, ((&x, &last), &threshold)) in
                memory.as_chunks_mut::<4>().0.iter_mut().zip(channels)
            {
                let x = Vector::new(s, x);
                let moved = (x - Vector::new(s, last)).abs().only(has_last);
                let above = one.only(x.gt(Vector::splat(s, threshold)));
                for (memory, value) in memory.iter_mut().zip([x, moved, above, x]) {
                    *memory =
                        kept.mul_add(Vector::new(s, *memory), rate.mul_add(value, resting)).raw();
                }
                memory[PEAK] = Vector::new(s, memory[PEAK]).max(x).raw();
            }
        }
        last.copy_from_slice(row);
    }

    /// Writes what it gives after a step.
    #[inline(always)]
    pub fn read<S: Simd>(&self, s: S, (memory, step): (&[T], Vector<S, T>), out: &mut [T]) {
        let ((row, memory), out) = (vectors(s, memory).split_at(self.inputs), vectors_mut(s, out));
        if self.statistics == Statistics::Scaled {
            for ((out, &[mean, square]), &x) in
                out.iter_mut().zip(memory.as_chunks::<2>().0).zip(row.iter().cycle())
            {
                let (mean, square) = (Vector::<S, T>::new(s, mean), Vector::new(s, square));
                let variance =
                    (square - mean * mean).max(step.like(0.0)) + step.like(LEAST_VARIANCE);
                *out = ((Vector::new(s, x) - mean) / variance.sqrt()).raw();
            }
            return;
        }
        out[..memory.len()].copy_from_slice(memory);
        if self.statistics == Statistics::Trend {
            for slower in out[self.inputs..memory.len()].chunks_exact_mut(self.inputs) {
                for (slower, &fast) in slower.iter_mut().zip(memory) {
                    *slower = (Vector::<S, T>::new(s, fast) - Vector::new(s, *slower)).raw();
                }
            }
            out[memory.len()] = step.raw();
        }
    }
}
