//! The Cholesky factor of sums of products with a ridge on their diagonal.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::traits::RealField;
use faer::traits::math_utils::one;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use rayon::prelude::*;

/// The columns that one thread takes. They do not depend on the threads, and so neither do the results.
const STRIP: usize = 256;
/// From this size on, threads share a factorization.
const SHARED: usize = 1024;

/// The columns of `matrix`, so many at a time and each with the place of its first.
pub(super) fn strips<T: Send>(
    mut matrix: MatMut<'_, T>,
    width: usize,
) -> impl ParallelIterator<Item = (usize, MatMut<'_, T>)> {
    let mut all = Vec::new();
    while matrix.ncols() > 0 {
        let (strip, own);
        own = width.min(matrix.ncols());
        (strip, matrix) = matrix.split_at_col_mut(own);
        all.push((all.len() * width, strip));
    }
    all.into_par_iter().with_max_len(1)
}

/// Adds `gain` times the products of the rows of `rows` to `sums`, on and below the diagonal.
pub(super) fn add_products<T: RealField + Copy>(sums: MatMut<T>, rows: MatRef<T>, gain: T) {
    strips(sums, STRIP).for_each(|(first, strip)| {
        let (height, whole) = (rows.nrows() - first, BlockStructure::Rectangular);
        let (own, below) = rows.subrows(first, height).split_at_row(strip.ncols());
        let (corner, rest) = strip.subrows_mut(first, height).split_at_row_mut(own.nrows());
        for (sums, shape, left) in
            [(corner, BlockStructure::TriangularLower, own), (rest, whole, below)]
        {
            matmul(sums, shape, Accum::Add, left, whole, own.transpose(), whole, gain, Par::Seq);
        }
    });
}

pub(super) struct Factor<T>(Mat<T>);

impl<T: RealField + Copy> Factor<T> {
    /// Of `gram`, on and below its diagonal, with `ridges` added to the start of that. `None` if
    /// they are lost in the rounding.
    pub fn new(gram: &Mat<T>, ridges: impl IntoIterator<Item = T>) -> Option<Self> {
        let (mut lower, size) = (gram.clone(), gram.nrows());
        (0..size).zip(ridges).for_each(|(j, ridge)| lower[(j, j)] += ridge);
        let (mut rest, step) = (lower.as_mut(), if size < SHARED { size } else { STRIP });
        while rest.nrows() > 0 {
            let width = step.min(rest.nrows());
            let (mut corner, _, mut below, mut later) = rest.split_at_mut(width, width);
            let mut scratch =
                MemBuffer::new(cholesky_in_place_scratch::<T>(width, Par::Seq, Default::default()));
            let stack = MemStack::new(&mut scratch);
            cholesky_in_place(
                corner.as_mut(),
                Default::default(),
                Par::Seq,
                stack,
                Default::default(),
            )
            .ok()?;
            strips(below.as_mut().transpose_mut(), STRIP).for_each(|(_, own)| {
                solve_lower_triangular_in_place(corner.as_ref(), own, Par::Seq)
            });
            add_products(later.as_mut(), below.as_ref(), -one::<T>());
            rest = later;
        }
        Some(Self(lower))
    }

    /// The weights whose products with the sums are `cross`.
    pub fn solve(&self, mut cross: Mat<T>) -> Mat<T> {
        solve_lower_triangular_in_place(self.0.as_ref(), cross.as_mut(), Par::Seq);
        solve_upper_triangular_in_place(self.0.transpose(), cross.as_mut(), Par::Seq);
        cross
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_factor_that_threads_share_solves_its_equations() {
        let size = SHARED + 77;
        let gram = Mat::from_fn(size, size, |i, j| 0.9f64.powi(i.abs_diff(j) as i32) + 1.0);
        let weights = Mat::from_fn(size, 2, |j, k| ((j + 7 * k) as f64).sin());
        let factor = Factor::new(&gram, std::iter::repeat(0.5)).unwrap();
        assert!((factor.solve(&gram * &weights + 0.5 * &weights) - weights).norm_max() < 1e-9);
    }
}
