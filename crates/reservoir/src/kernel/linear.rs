//! A linear map of states, in `f64`: the product in equation 7.

use pulp::Simd;

use crate::Real;
use crate::simd::{Vector, is_paired, prefetch_after};

/// Outputs that are summed together.
pub(crate) const OUTPUTS: usize = 5;
/// The most lanes of any float type and instruction set.
pub(crate) const MOST_LANES: usize = 16;

/// At most a vector's worth of `values`, as another float type.
#[inline(always)]
pub(crate) fn converted<T: Real, A: Real>(values: &[T]) -> [A; MOST_LANES] {
    let mut all = [A::zero(); MOST_LANES];
    for (own, value) in all.iter_mut().zip(values) {
        *own = A::of(value.wide());
    }
    all
}

/// The lanes whose sums the registers hold at once.
#[inline(always)]
pub(crate) fn together<S: Simd, T: Real>(s: S) -> usize {
    if is_paired(s) { S::F64_LANES } else { Vector::<S, T>::LANES }
}

/// For each output, the last of `weights` plus the others times the units of `rows`: in the lanes
/// that go [`together`] from `first` on.
#[inline(always)]
pub(crate) fn apply<'a, S: Simd, T: Real>(
    s: S,
    (rows, first): (impl Iterator<Item = &'a [T]>, usize),
    weights: &[[f64; OUTPUTS]],
) -> [[f64; MOST_LANES]; OUTPUTS] {
    let (lanes, halves) = (together::<S, T>(s), together::<S, T>(s) / S::F64_LANES);
    let mut sums = [[Vector::<S, f64>::constant(s, 0.0); 2]; OUTPUTS];
    for (sums, &bias) in sums.iter_mut().zip(&weights[weights.len() - 1]) {
        *sums = [Vector::splat(s, bias); 2];
    }
    let mut weights = weights;
    for row in rows {
        let units = row.chunks_exact(Vector::<S, T>::LANES);
        let own = weights.split_off(..units.len()).expect("weights for each unit");
        for (unit, weights) in units.zip(own) {
            prefetch_after(unit);
            let wide = converted(&unit[first..][..lanes]);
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
