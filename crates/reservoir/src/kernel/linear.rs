//! A linear map of states, in `f64`: the product in equation 7.

use pulp::Simd;

use crate::Real;
use crate::simd::{Vector, is_paired, prefetch_after};

/// Outputs that are summed together.
pub(crate) const OUTPUTS: usize = 5;
/// The most lanes of any float type and instruction set.
pub(crate) const MOST_LANES: usize = 16;

/// At most a vector's worth of `values`, as `f64`.
#[inline(always)]
pub(crate) fn widened<T: Real>(values: &[T]) -> [f64; MOST_LANES] {
    let mut wide = [0.0; MOST_LANES];
    for (wide, value) in wide.iter_mut().zip(values) {
        *wide = value.wide();
    }
    wide
}

/// For each output and lane, the last of `weights` plus the others times the units of `rows`.
#[inline(always)]
pub(crate) fn apply<'a, S: Simd, T: Real>(
    s: S,
    rows: impl Iterator<Item = &'a [T]> + Clone,
    weights: &[[f64; OUTPUTS]],
) -> [[f64; MOST_LANES]; OUTPUTS] {
    let (lanes, mut outputs) = (Vector::<S, T>::LANES, [[0.0; MOST_LANES]; OUTPUTS]);
    // The vectors of `f64` that are summed at once, for which there are registers.
    let together = if is_paired(s) { 1 } else { lanes / S::F64_LANES };
    for first in (0..lanes / S::F64_LANES).step_by(together) {
        let mut sums = [[Vector::<S, f64>::constant(s, 0.0); 2]; OUTPUTS];
        for (sums, &bias) in sums.iter_mut().zip(&weights[weights.len() - 1]) {
            *sums = [Vector::splat(s, bias); 2];
        }
        let mut weights = weights.iter();
        for row in rows.clone() {
            for (unit, weights) in row.chunks_exact(lanes).zip(&mut weights) {
                prefetch_after(unit);
                let wide = widened(&unit[first * S::F64_LANES..][..together * S::F64_LANES]);
                for (sums, &weight) in sums.iter_mut().zip(weights) {
                    for (k, sum) in sums[..together].iter_mut().enumerate() {
                        *sum = Vector::load(s, &wide, k).mul_add(Vector::splat(s, weight), *sum);
                    }
                }
            }
        }
        for (lanes, sums) in outputs.iter_mut().zip(&sums) {
            for (k, sum) in sums[..together].iter().enumerate() {
                sum.store(lanes, first + k);
            }
        }
    }
    outputs
}
