//! Statistics of each unit over a sequence.

use std::ops::Range;

use pulp::Simd;

use crate::Real;
use crate::buffer::Buffer;
use crate::run::{Layout, Tile};
use crate::simd::Vector;

/// Thresholds per unit.
pub const THRESHOLDS: usize = 4;

/// Statistics per unit: the steps above each threshold, the maximum, the minimum and the summed
/// absolute step.
pub const POOLED: usize = THRESHOLDS + 3;
const MAXIMUM: usize = THRESHOLDS;
const MINIMUM: usize = THRESHOLDS + 1;
const MOVEMENT: usize = THRESHOLDS + 2;

/// Steps that stay in the first-level cache while each unit in turn passes over them.
const STRETCH: usize = 16;

/// The statistics of a stretch of one sequence.
#[derive(Clone, Debug)]
pub struct Piece {
    /// The stretch's first row in the window.
    pub first_row: usize,
    /// Its length.
    pub rows: usize,
    /// [`POOLED`] statistics per unit.
    pub totals: Vec<[f32; POOLED]>,
}

impl Piece {
    /// Extends this stretch by the one that follows it.
    pub fn merge(&mut self, next: &Piece) {
        self.rows += next.rows;
        for (totals, next) in self.totals.iter_mut().zip(&next.totals) {
            for (k, (total, &next)) in totals.iter_mut().zip(next).enumerate() {
                *total = match k {
                    MAXIMUM => total.max(next),
                    MINIMUM => total.min(next),
                    _ => *total + next,
                };
            }
        }
    }

    /// Writes the statistics, unit by unit, with counts and sums divided by the length.
    pub fn write_features(&self, features: &mut [f32]) {
        let per_step = (self.rows as f32).recip();
        for (features, totals) in features.as_chunks_mut().0.iter_mut().zip(&self.totals) {
            *features = totals.map(|total| total * per_step);
            (features[MAXIMUM], features[MINIMUM]) = (totals[MAXIMUM], totals[MINIMUM]);
        }
    }
}

fn initial<T: Real>(statistic: usize) -> T {
    match statistic {
        MAXIMUM => T::neg_infinity(),
        MINIMUM => T::infinity(),
        _ => T::zero(),
    }
}

/// The pieces of every sequence in a tile, in row order.
#[inline(always)]
pub(crate) fn pool<S: Simd, T: Real>(
    s: S,
    layout: &Layout<T>,
    tile: &Tile<T>,
    thresholds: &[[f64; THRESHOLDS]],
) -> Vec<Piece> {
    let lanes = layout.lanes;
    let mut totals = Buffer::<T>::zeros(tile.width * POOLED * lanes);
    for (index, totals) in totals.chunks_mut(lanes).enumerate() {
        totals.fill(initial(index % POOLED));
    }
    let mut pieces = Vec::new();
    let mut done = 0;
    for (lane, steps) in layout.pieces_by_end().iter().cloned() {
        while done < steps.end {
            let stretch = done..steps.end.min(done + STRETCH);
            done = stretch.end;
            accumulate(s, layout, tile, stretch, thresholds, &mut totals);
        }
        let take = |totals: &mut [T]| {
            std::array::from_fn(|k| {
                std::mem::replace(&mut totals[k * lanes + lane], initial(k)).wide() as f32
            })
        };
        pieces.push(Piece {
            first_row: layout.segments[lane].start + steps.start,
            rows: steps.len(),
            totals: totals.chunks_mut(POOLED * lanes).map(take).collect(),
        });
    }
    pieces.sort_by_key(|piece| piece.first_row);
    pieces
}

#[inline(always)]
fn accumulate<S: Simd, T: Real>(
    s: S,
    layout: &Layout<T>,
    tile: &Tile<T>,
    stretch: Range<usize>,
    thresholds: &[[f64; THRESHOLDS]],
    totals: &mut [T],
) {
    let one = Vector::<S, T>::constant(s, 1.0);
    let lag = one.like(tile.history as f64);
    let (values, steps): (&[T], &[T]) = (&tile.values, &layout.steps);
    let units = totals.chunks_exact_mut(POOLED * Vector::<S, T>::LANES).zip(thresholds);
    for (unit, (totals, thresholds)) in units.enumerate() {
        let (mut held, mut levels) = ([one; POOLED], [one; THRESHOLDS]);
        for (k, held) in held.iter_mut().enumerate() {
            *held = Vector::load(s, totals, k);
        }
        for (level, &threshold) in levels.iter_mut().zip(thresholds) {
            *level = one.like(threshold);
        }
        for t in stretch.clone() {
            let x = Vector::load(s, values, (t + tile.history) * tile.width + unit);
            let before = Vector::load(s, values, t * tile.width + unit);
            for (count, &level) in held.iter_mut().zip(&levels) {
                *count = (*count + one).when(x.gt(level), *count);
            }
            held[MAXIMUM] = held[MAXIMUM].max(x);
            held[MINIMUM] = held[MINIMUM].min(x);
            let moved = held[MOVEMENT] + (x - before).abs();
            held[MOVEMENT] = moved.when(Vector::load(s, steps, t).ge(lag), held[MOVEMENT]);
        }
        for (k, held) in held.iter().enumerate() {
            held.store(totals, k);
        }
    }
}
