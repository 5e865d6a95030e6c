//! A linear map of states, in `f64`: the product in equation 7.

use pulp::Simd;

use crate::Real;
use crate::simd::{Vector, prefetch_after};

/// Outputs that are summed together.
pub(crate) const OUTPUTS: usize = 5;
/// The most lanes of any float type and instruction set.
pub(crate) const MOST_LANES: usize = 16;

/// A vector's worth of `values`, as `f64`.
#[inline(always)]
pub(crate) fn widened<S: Simd, T: Real>(values: &[T]) -> [f64; MOST_LANES] {
    let mut wide = [0.0; MOST_LANES];
    for (wide, value) in wide.iter_mut().zip(&values[..Vector::<S, T>::LANES]) {
        *wide = value.wide();
    }
    wide
}

/// For each output and lane, the last of `weights` plus the others times the units of `rows`.
#[inline(always)]
pub(crate) fn apply<'a, S: Simd, T: Real>(
    s: S,
    rows: impl Iterator<Item = &'a [T]>,
    weights: &[[f64; OUTPUTS]],
) -> [[f64; MOST_LANES]; OUTPUTS] {
    let halves = Vector::<S, T>::LANES / Vector::<S, f64>::LANES;
    let mut sums = [[Vector::<S, f64>::constant(s, 0.0); 2]; OUTPUTS];
    for (sums, &bias) in sums.iter_mut().zip(&weights[weights.len() - 1]) {
        *sums = [Vector::splat(s, bias); 2];
    }
    let mut weights = weights.iter();
    for row in rows {
        for (unit, weights) in row.chunks_exact(Vector::<S, T>::LANES).zip(&mut weights) {
            prefetch_after(unit);
            let wide = widened::<S, T>(unit);
            for (sums, &weight) in sums.iter_mut().zip(weights) {
                for (half, sum) in sums[..halves].iter_mut().enumerate() {
                    *sum = Vector::load(s, &wide, half).mul_add(Vector::splat(s, weight), *sum);
                }
            }
        }
    }
    let mut outputs = [[0.0; MOST_LANES]; OUTPUTS];
    for (lanes, sums) in outputs.iter_mut().zip(&sums) {
        for (half, sum) in sums[..halves].iter().enumerate() {
            sum.store(lanes, half);
        }
    }
    outputs
}
