//! A weight matrix applied to z = [1; u; x], with either series or units in the lanes.

use pulp::{Scalar, Simd};

use super::slices::Slices;
use crate::buffer::Buffer;
use crate::simd::{Vector, is_paired, vectors, vectors_mut};
use crate::{Isa, Real};

/// Vectors of units that a kernel with units in the lanes sums together.
pub(super) const GROUP: usize = 4;

/// The two parts of z, [1; u] and x, which need not lie together.
pub(super) type Parts<'a, V> = (&'a [V], &'a [V]);

/// Takes the rows of a product as they are finished. A product waits for its loads, so arithmetic
/// that is done here costs much less than in a pass of its own.
pub(super) trait Sink<S: Simd, T: Real> {
    /// Whether rows give ‖w − z‖² and not w · z.
    const DISTANCE: bool;
    /// Room for a vector per padded row, for sums that are not finished.
    fn unfinished(&mut self) -> &mut [T::Raw<S>];
    /// Takes a row, which may be one of the padding.
    fn take(&mut self, row: usize, sum: Vector<S, T>);
}

impl<T: Real> Sink<Scalar, T> for [T::Raw<Scalar>] {
    const DISTANCE: bool = false;
    #[inline(always)]
    fn unfinished(&mut self) -> &mut Self {
        self
    }
    #[inline(always)]
    fn take(&mut self, row: usize, sum: Vector<Scalar, T>) {
        self[row] = sum.raw();
    }
}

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
    /// In slices of so many rows as fill eight or ten registers, whichever pads less.
    Dense(Buffer<T>, usize),
    Sparse(Slices<T>),
}

impl<T: Real> Matrix<T> {
    /// Packs `rows` of `(column, weight)` entries in column order. There are
    /// `driven` columns for [1; u], and then one for each row.
    pub fn new(rows: &[Vec<(usize, f64)>], driven: usize, distance: bool, isa: Isa) -> Self {
        let lanes = isa.unpaired_lanes::<T>();
        let columns = driven + rows.len();
        let size = rows.len() * columns;
        let entries: usize = rows.iter().map(Vec::len).sum();
        let dense = distance || 2 * entries > size;
        let across_series = if !dense {
            AcrossSeries::Sparse(Slices::new(rows, driven))
        } else {
            let [low, high] = [8, 10].map(|registers| registers * lanes / isa.lanes::<T>());
            let height = if rows.len().next_multiple_of(high) < rows.len().next_multiple_of(low) {
                high
            } else {
                low
            };
            AcrossSeries::Dense(interleave(rows, columns, height), height)
        };
        let cached = size <= 1 << 20;
        let worth_filling = dense || entries * if cached { lanes } else { lanes / 4 } > size;
        let across_units = worth_filling.then(|| interleave(rows, columns, GROUP * lanes));
        let padded_rows = (rows.len() + 10).next_multiple_of(GROUP * lanes);
        Self { across_series, across_units, distance, padded_rows }
    }

    /// Whether it has no form for units in the lanes.
    pub fn is_sparse(&self) -> bool {
        self.across_units.is_none()
    }

    /// One product per lane: `z` has a vector per column, and `out` gets a vector per row.
    #[inline(always)]
    pub fn across_series<S: Simd, O: Sink<S, T> + ?Sized>(
        &self,
        s: S,
        z: Parts<T::Raw<S>>,
        out: &mut O,
    ) {
        match &self.across_series {
            AcrossSeries::Sparse(_) if O::DISTANCE => unreachable!("distances are dense"),
            AcrossSeries::Sparse(slices) => slices.apply(s, z, out),
            AcrossSeries::Dense(w, height) => match (is_paired(s), height) {
                (true, 4) => by_rows::<S, T, O, 4>(s, w, z, out),
                (true, _) => by_rows::<S, T, O, 5>(s, w, z, out),
                (false, 8) => by_rows::<S, T, O, 8>(s, w, z, out),
                (false, _) => by_rows::<S, T, O, 10>(s, w, z, out),
            },
        }
    }

    /// A single product: `z` has a value per column, the first `driven` of them for [1; u], and
    /// `out` gets a value per row.
    #[inline(always)]
    pub fn across_units<S: Simd>(&self, s: S, (z, driven): (&[T], usize), out: &mut [T]) {
        match (&self.across_units, self.distance) {
            (None, _) => self.across_series(
                Scalar,
                vectors(Scalar, z).split_at(driven),
                vectors_mut(Scalar, out),
            ),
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
fn accumulate<S: Simd, T: Real>(
    sum: &mut Vector<S, T>,
    (w, z): (Vector<S, T>, Vector<S, T>),
    distance: bool,
) {
    let (a, b) = if distance { (z - w, z - w) } else { (w, z) };
    *sum = a.mul_add(b, *sum);
}

/// The sums of some rows over their first `columns`, which are dense.
#[inline(always)]
pub(super) fn sum_columns<S: Simd, T: Real, const ROWS: usize>(
    s: S,
    columns: &[[T; ROWS]],
    z: &[T::Raw<S>],
    distance: bool,
) -> [Vector<S, T>; ROWS] {
    let mut sums = [Vector::constant(s, 0.0); ROWS];
    // The first column meets the 1 of z: it is a bias, or at no distance.
    for (sum, &bias) in sums.iter_mut().zip(&columns[0]).filter(|_| !distance) {
        *sum = Vector::splat(s, bias);
    }
    add_columns(s, &columns[1..], &z[1..], distance, &mut sums);
    sums
}

#[inline(always)]
fn add_columns<S: Simd, T: Real, const ROWS: usize>(
    s: S,
    columns: &[[T; ROWS]],
    z: &[T::Raw<S>],
    distance: bool,
    sums: &mut [Vector<S, T>; ROWS],
) {
    for (column, &z) in columns.iter().zip(z) {
        for (sum, &w) in sums.iter_mut().zip(column) {
            accumulate(sum, (Vector::splat(s, w), Vector::new(s, z)), distance);
        }
    }
}

#[inline(always)]
fn by_rows<S: Simd, T: Real, O: Sink<S, T> + ?Sized, const ROWS: usize>(
    s: S,
    weights: &[T],
    (u, x): Parts<T::Raw<S>>,
    out: &mut O,
) {
    let slices = weights.as_chunks::<ROWS>().0.chunks_exact(u.len() + x.len());
    for (index, slice) in slices.enumerate() {
        let (of_u, of_x) = slice.split_at(u.len());
        let mut sums = sum_columns(s, of_u, u, O::DISTANCE);
        add_columns(s, of_x, x, O::DISTANCE, &mut sums);
        for (r, &sum) in sums.iter().enumerate() {
            out.take(index * ROWS + r, sum);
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
                accumulate(sum, (Vector::new(s, w), Vector::splat(s, z)), DISTANCE);
            }
        }
        for (out, sum) in out.iter_mut().zip(sums) {
            *out = sum.raw();
        }
    }
}
