//! A weight matrix applied to z = [1; u; x], with either series or units in the lanes.

use pulp::Simd;

use super::slices::Slices;
use crate::Real;
use crate::buffer::Buffer;
use crate::simd::{Vector, vectors, vectors_mut};

/// Vectors of units that a kernel with units in the lanes sums together.
pub(super) const GROUP: usize = 4;

/// A matrix in the two forms that the two kinds of step want.
#[derive(Debug)]
pub(super) struct Matrix<T> {
    across_series: AcrossSeries<T>,
    /// Dense, by group of units and then by column. Absent where the sparse form is quicker.
    across_units: Option<Buffer<T>>,
    /// Whether rows give ‖w − z‖² and not w · z.
    distance: bool,
    /// The length that an output needs: the rows, and room for the padding of either form.
    pub padded_rows: usize,
}

#[derive(Debug)]
enum AcrossSeries<T> {
    /// Dense in slices of eight or ten rows, whichever pads less.
    Eights(Buffer<T>),
    Tens(Buffer<T>),
    Sparse(Slices<T>),
}

impl<T: Real> Matrix<T> {
    /// Packs `rows` of `(column, weight)` entries in column order, for vectors of `lanes`.
    pub fn new(rows: &[Vec<(usize, f64)>], columns: usize, distance: bool, lanes: usize) -> Self {
        let size = rows.len() * columns;
        let entries: usize = rows.iter().map(Vec::len).sum();
        let dense = distance || 2 * entries > size || columns > Slices::<T>::MAX_COLUMNS;
        let across_series = if !dense {
            AcrossSeries::Sparse(Slices::new(rows, columns))
        } else if rows.len().next_multiple_of(10) < rows.len().next_multiple_of(8) {
            AcrossSeries::Tens(interleave(rows, columns, 10))
        } else {
            AcrossSeries::Eights(interleave(rows, columns, 8))
        };
        let cached = size <= 1 << 20;
        let worth_filling = dense || entries * if cached { lanes } else { lanes / 4 } > size;
        let across_units = worth_filling.then(|| interleave(rows, columns, GROUP * lanes));
        let padded_rows = (rows.len() + 10).next_multiple_of(GROUP * lanes);
        Self { across_series, across_units, distance, padded_rows }
    }

    /// One product per lane: `z` has a vector per column, and `out` gets a vector per row.
    #[inline(always)]
    pub fn across_series<S: Simd>(&self, s: S, z: &[T], out: &mut [T]) {
        let (z, out) = (vectors(s, z), vectors_mut(s, out));
        match (&self.across_series, self.distance) {
            (AcrossSeries::Sparse(slices), _) => slices.apply(s, z, out),
            (AcrossSeries::Eights(w), false) => by_rows::<S, T, 8, false>(s, w, z, out),
            (AcrossSeries::Eights(w), true) => by_rows::<S, T, 8, true>(s, w, z, out),
            (AcrossSeries::Tens(w), false) => by_rows::<S, T, 10, false>(s, w, z, out),
            (AcrossSeries::Tens(w), true) => by_rows::<S, T, 10, true>(s, w, z, out),
        }
    }

    /// A single product: `z` has a value per column, and `out` gets a value per row.
    #[inline(always)]
    pub fn across_units<S: Simd>(&self, s: S, z: &[T], out: &mut [T]) {
        match (&self.across_units, self.distance) {
            (None, _) => self.across_series(pulp::Scalar, z, out),
            (Some(w), false) => by_groups::<S, T, false>(s, w, z, out),
            (Some(w), true) => by_groups::<S, T, true>(s, w, z, out),
        }
    }
}

/// The matrix in slices of `height` rows, each stored column by column.
pub(super) fn interleave<T: Real>(
    rows: &[Vec<(usize, f64)>],
    columns: usize,
    height: usize,
) -> Buffer<T> {
    let mut packed = Buffer::zeros(rows.len().next_multiple_of(height) * columns);
    for (slice, rows) in packed.chunks_mut(height * columns).zip(rows.chunks(height)) {
        for (r, row) in rows.iter().enumerate() {
            row.iter().for_each(|&(column, weight)| slice[column * height + r] = T::of(weight));
        }
    }
    packed
}

#[inline(always)]
fn accumulate<S: Simd, T: Real, const DISTANCE: bool>(
    sum: &mut Vector<S, T>,
    w: Vector<S, T>,
    z: Vector<S, T>,
) {
    let (a, b) = if DISTANCE { (z - w, z - w) } else { (w, z) };
    *sum = a.mul_add(b, *sum);
}

#[inline(always)]
fn by_rows<S: Simd, T: Real, const ROWS: usize, const DISTANCE: bool>(
    s: S,
    weights: &[T],
    z: &[T::Raw<S>],
    out: &mut [T::Raw<S>],
) {
    let slices = weights.as_chunks::<ROWS>().0.chunks_exact(z.len());
    for (slice, out) in slices.zip(out.as_chunks_mut::<ROWS>().0) {
        let mut sums = [Vector::<S, T>::constant(s, 0.0); ROWS];
        for (column, &z) in slice.iter().zip(z) {
            for (sum, &w) in sums.iter_mut().zip(column) {
                accumulate::<S, T, DISTANCE>(sum, Vector::splat(s, w), Vector::new(s, z));
            }
        }
        for (out, sum) in out.iter_mut().zip(sums) {
            *out = sum.raw();
        }
    }
}

#[inline(always)]
fn by_groups<S: Simd, T: Real, const DISTANCE: bool>(s: S, weights: &[T], z: &[T], out: &mut [T]) {
    let groups = vectors(s, weights).as_chunks::<GROUP>().0.chunks_exact(z.len());
    for (group, out) in groups.zip(vectors_mut(s, out).as_chunks_mut::<GROUP>().0) {
        let mut sums = [Vector::<S, T>::constant(s, 0.0); GROUP];
        for (column, &z) in group.iter().zip(z) {
            for (sum, &w) in sums.iter_mut().zip(column) {
                accumulate::<S, T, DISTANCE>(sum, Vector::new(s, w), Vector::splat(s, z));
            }
        }
        for (out, sum) in out.iter_mut().zip(sums) {
            *out = sum.raw();
        }
    }
}
