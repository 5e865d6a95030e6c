//! Statistics of each unit over a sequence.

use std::ops::Range;

use pulp::Simd;

use crate::Real;
use crate::buffer::Buffer;
use crate::run::{Layout, Tile};
use crate::simd::{Vector, vectors};

/// Thresholds per unit.
pub const THRESHOLDS: usize = 4;

/// Statistics per unit: the steps above each threshold, the maximum, the minimum and the summed
/// absolute step.
pub const POOLED: usize = THRESHOLDS + 3;
const MAXIMUM: usize = THRESHOLDS;
const MINIMUM: usize = THRESHOLDS + 1;
const MOVEMENT: usize = THRESHOLDS + 2;

/// Vectors that stay in the first-level cache while each unit in turn passes over its own.
const STRETCH: usize = 512;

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
    let thresholds: Vec<_> = thresholds.iter().map(|levels| levels.map(T::of)).collect();
    let mut pieces = Vec::new();
    let mut done = 0;
    for (lane, steps) in layout.pieces_by_end().iter().cloned() {
        while done < steps.end {
            let stretch = done..steps.end.min(done + (STRETCH / tile.width).max(8));
            done = stretch.end;
            accumulate(s, layout, tile, stretch, &thresholds, &mut totals);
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
    thresholds: &[[T; THRESHOLDS]],
    totals: &mut [T],
) {
    let one = Vector::<S, T>::constant(s, 1.0);
    let lag = one.like(tile.history as f64);
    let (values, steps) = (vectors(s, &tile.values), &vectors(s, &layout.steps)[stretch.clone()]);
    let rows = |first: usize| values[first * tile.width..].chunks_exact(tile.width);
    let (now, earlier) = (rows(stretch.start + tile.history), rows(stretch.start));
    let units = totals.chunks_exact_mut(POOLED * Vector::<S, T>::LANES).zip(thresholds);
    for (unit, (totals, thresholds)) in units.enumerate() {
        let (mut held, mut levels) = ([one; POOLED], [one; THRESHOLDS]);
        for (k, held) in held.iter_mut().enumerate() {
            *held = Vector::load(s, totals, k);
        }
        for (level, &threshold) in levels.iter_mut().zip(thresholds) {
            *level = Vector::splat(s, threshold);
        }
        for ((now, earlier), &step) in now.clone().zip(earlier.clone()).zip(steps) {
            let (x, before) = (Vector::new(s, now[unit]), Vector::new(s, earlier[unit]));
            for (count, &level) in held.iter_mut().zip(&levels) {
                *count = (*count + one).when(x.gt(level), *count);
            }
            held[MAXIMUM] = held[MAXIMUM].max(x);
            held[MINIMUM] = held[MINIMUM].min(x);
            let moved = held[MOVEMENT] + (x - before).abs();
            held[MOVEMENT] = moved.when(Vector::new(s, step).ge(lag), held[MOVEMENT]);
        }
        for (k, held) in held.iter().enumerate() {
            held.store(totals, k);
        }
    }
}
