//! Statistics of each unit over a sequence.

use std::ops::Range;

use pulp::Simd;

use crate::Real;
use crate::buffer::Buffer;
use crate::run::{Layout, Tile};
use crate::simd::{Vector, vectors, vectors_mut};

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
        let mut gains = [(self.rows as f32).recip(); POOLED];
        (gains[MAXIMUM], gains[MINIMUM]) = (1.0, 1.0);
        for (features, totals) in features.as_chunks_mut().0.iter_mut().zip(&self.totals) {
            *features = std::array::from_fn::<_, POOLED, _>(|k| totals[k] * gains[k]);
        }
    }
}

/// Resets the totals of the lanes in which `ended` is set, and clears that.
#[inline(always)]
fn restart<S: Simd, T: Real>(s: S, totals: &mut [T], ended: &mut [T]) {
    let zero = Vector::<S, T>::constant(s, 0.0);
    let mut initial = [zero; POOLED];
    (initial[MAXIMUM], initial[MINIMUM]) = (zero.like(f64::NEG_INFINITY), zero.like(f64::INFINITY));
    let is_ended = Vector::load(s, ended, 0).gt(zero);
    for totals in vectors_mut(s, totals).as_chunks_mut::<POOLED>().0 {
        for (total, initial) in totals.iter_mut().zip(initial) {
            *total = initial.when(is_ended, Vector::new(s, *total)).raw();
        }
    }
    zero.store(ended, 0);
}

/// The pieces of every sequence in a tile, in row order.
#[inline(always)]
pub(crate) fn pool<S: Simd, T: Real>(
    s: S,
    layout: &Layout<T>,
    tile: &Tile<T>,
    thresholds: &[[f64; THRESHOLDS]],
) -> Vec<Piece> {
    let lanes = Vector::<S, T>::LANES;
    let mut totals = Buffer::<T>::zeros(tile.width * POOLED * lanes);
    let mut ended = Buffer::<T>::zeros(lanes);
    ended.fill(T::one());
    let thresholds: Vec<_> = thresholds.iter().map(|levels| levels.map(T::of)).collect();
    let mut pieces = Vec::with_capacity(layout.pieces_by_end().len());
    let mut done = 0;
    for together in layout.pieces_by_end().chunk_by(|a, b| a.1.end == b.1.end) {
        restart(s, &mut totals, &mut ended);
        let end = together[0].1.end;
        while done < end {
            let stretch = done..end.min(done + (STRETCH / tile.width).max(8));
            done = stretch.end;
            accumulate(s, layout, tile, stretch, &thresholds, &mut totals);
        }
        for (lane, steps) in together {
            ended[*lane] = T::one();
            let mut own = vec![[0.0; POOLED]; tile.width];
            for (own, totals) in own.as_flattened_mut().iter_mut().zip(totals.chunks_exact(lanes)) {
                *own = totals[*lane].wide() as f32;
            }
            let first_row = layout.segments[*lane].start + steps.start;
            pieces.push(Piece { first_row, rows: steps.len(), totals: own });
        }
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
    let origin = Vector::<S, T>::origin(s);
    let lag = origin.like(tile.history as f64);
    let (values, steps) = (vectors(s, &tile.values), &vectors(s, &layout.steps)[stretch.clone()]);
    let rows = |first: usize| values[first * tile.width..].chunks_exact(tile.width);
    let (now, earlier) = (rows(stretch.start + tile.history), rows(stretch.start));
    let units = totals.chunks_exact_mut(POOLED * Vector::<S, T>::LANES).zip(thresholds);
    for (unit, (totals, thresholds)) in units.enumerate() {
        let totals = vectors_mut(s, totals);
        let (mut counts, mut levels) = ([origin; THRESHOLDS], [origin; THRESHOLDS]);
        for (level, &threshold) in levels.iter_mut().zip(thresholds) {
            *level = Vector::splat(s, threshold);
        }
        // Two loops, since the registers do not hold all the statistics at once.
        for now in now.clone().take(steps.len()) {
            for (count, &level) in counts.iter_mut().zip(&levels) {
                *count = count.counting(Vector::new(s, now[unit]).gt(level));
            }
        }
        for (total, count) in totals.iter_mut().zip(counts) {
            *total = (Vector::new(s, *total) + (count - origin)).raw();
        }
        let mut maximum = Vector::<S, T>::new(s, totals[MAXIMUM]);
        let mut minimum = Vector::<S, T>::new(s, totals[MINIMUM]);
        let mut movement = Vector::<S, T>::new(s, totals[MOVEMENT]);
        for ((now, earlier), &step) in now.clone().zip(earlier.clone()).zip(steps) {
            let (x, before) = (Vector::new(s, now[unit]), Vector::new(s, earlier[unit]));
            (maximum, minimum) = (maximum.max(x), minimum.min(x));
            movement = movement + (x - before).abs().only(Vector::new(s, step).ge(lag));
        }
        (totals[MAXIMUM], totals[MINIMUM], totals[MOVEMENT]) =
            (maximum.raw(), minimum.raw(), movement.raw());
    }
}
