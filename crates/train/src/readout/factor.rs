//! The Cholesky factor of sums of products with a ridge on their diagonal.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::traits::RealField;
use faer::{Mat, Par};

pub(super) struct Factor<T>(Mat<T>);

impl<T: RealField + Copy> Factor<T> {
    /// Of `gram`, on and below its diagonal, with `ridges` added to the start of that. `None` if
    /// they are lost in the rounding.
    pub fn new(gram: &Mat<T>, ridges: impl IntoIterator<Item = T>) -> Option<Self> {
        let (mut lower, size) = (gram.clone(), gram.nrows());
        (0..size).zip(ridges).for_each(|(j, ridge)| lower[(j, j)] = lower[(j, j)] + ridge);
        let mut scratch =
            MemBuffer::new(cholesky_in_place_scratch::<T>(size, Par::Seq, Default::default()));
        let stack = MemStack::new(&mut scratch);
        cholesky_in_place(lower.as_mut(), Default::default(), Par::Seq, stack, Default::default())
            .ok()?;
        Some(Self(lower))
    }

    /// The weights whose products with the sums are `cross`.
    pub fn solve(&self, mut cross: Mat<T>) -> Mat<T> {
        solve_lower_triangular_in_place(self.0.as_ref(), cross.as_mut(), Par::Seq);
        solve_upper_triangular_in_place(self.0.transpose(), cross.as_mut(), Par::Seq);
        cross
    }
}
