//! A few hundred rows, packed for the products of their columns.

use ndarray::Array2;
use pulp::Simd;
use rayon::prelude::*;

use super::{Pivots, Products, Tile};
use crate::buffer::Buffer;
use crate::kernel::gram::{self, Packing};
use crate::kernel::linear::{MOST_LANES, converted};
use crate::simd::{Vector, prefetch_after};
use crate::{Isa, Real};

/// A few hundred rows, packed for the products of their columns.
pub(super) struct Panel<A> {
    isa: Isa,
    packing: Packing,
    width: usize,
    values: Buffer<A>,
    rows: Vec<usize>,
}

impl<A: Real> Panel<A> {
    pub(super) fn new(width: usize, isa: Isa) -> Self {
        let packing = dispatch!(unpaired isa, |s| Packing::of::<_, A>(s));
        let values = Buffer::zeros(width.div_ceil(packing.tile) * packing.group);
        Self { isa, packing, width, values, rows: Vec::with_capacity(gram::most_rows::<A>()) }
    }

    /// Shows `visit` panels of `width` columns for it to fill, which together stand for `rows`.
    pub fn of_rows(width: usize, rows: &[usize], isa: Isa, mut visit: impl FnMut(&mut Self)) {
        let mut panel = Self::new(width, isa);
        for rows in rows.chunks(gram::most_rows::<A>()) {
            rows.clone_into(&mut panel.rows);
            visit(&mut panel);
        }
    }

    /// The rows that it stands for.
    pub fn rows(&self) -> &[usize] {
        &self.rows
    }

    /// Shows `visit` the panel and empties it, if it has rows but no room for `more`.
    pub(super) fn make_room(&mut self, more: usize, visit: &mut impl FnMut(&mut Self)) {
        if !self.rows.is_empty() && self.rows.len() + more > gram::most_rows::<A>() {
            visit(self);
            self.rows.clear();
        }
    }

    /// Appends every lane of time `t` in `tiles`, as `rows`.
    #[inline(always)]
    pub(super) fn push_time<S: Simd, T: Real>(
        &mut self,
        s: S,
        tiles: &[&Tile<T>],
        t: usize,
        rows: impl Iterator<Item = usize>,
    ) {
        let (packing, lanes) = (Packing::of::<_, A>(s), Vector::<S, T>::LANES);
        let (values, mut places) =
            (&mut self.values[packing.row(self.rows.len())..], packing.columns());
        for tile in tiles {
            for (unit, place) in tile.row(t).chunks_exact(lanes).zip(&mut places) {
                prefetch_after(unit);
                for (part, unit) in unit.chunks_exact(packing.lanes).enumerate() {
                    let values =
                        &mut values[place + packing.row(part * packing.lanes)..][..packing.lanes];
                    values.copy_from_slice(&converted(unit)[..packing.lanes]);
                }
            }
        }
        self.rows.extend(rows);
    }

    /// Appends a vector's worth of rows, each given with its time and lane in `tiles`. Only the
    /// last rows of a panel may be fewer.
    #[inline(always)]
    pub(super) fn push_rows<S: Simd, T: Real>(
        &mut self,
        s: S,
        tiles: &[&Tile<T>],
        rows: &[(usize, usize, usize)],
    ) {
        let (packing, lanes) = (Packing::of::<_, A>(s), Vector::<S, T>::LANES);
        let (values, mut places) =
            (&mut self.values[packing.row(self.rows.len())..], packing.columns());
        for tile in tiles {
            let length = (tile.width - 1) * lanes + 1;
            let mut sources: [&[T]; MOST_LANES] = [&[]; _];
            for (k, source) in sources[..packing.lanes].iter_mut().enumerate() {
                let (_, t, lane) = rows[k.min(rows.len() - 1)];
                *source = &tile.row(t)[lane..][..length];
            }
            for (unit, place) in (0..length).step_by(lanes).zip(&mut places) {
                let values = &mut values[place..][..packing.lanes];
                values
                    .iter_mut()
                    .zip(&sources)
                    .for_each(|(value, source)| *value = A::of(source[unit].wide()));
            }
        }
        self.rows.extend(rows.iter().map(|(row, ..)| row));
    }

    /// Sets a column to `values`.
    ///
    /// # Panics
    /// If there is not one value for each row.
    pub fn set_column(&mut self, column: usize, values: &[f64]) {
        assert!(column < self.width && values.len() == self.rows.len());
        dispatch!(unpaired self.isa, |s| {
            let packing = Packing::of::<_, A>(s);
            let own = &mut self.values[packing.column(column)..];
            let whole = values.chunks_exact(packing.lanes);
            for (row, &value) in (whole.len() * packing.lanes..).zip(whole.remainder()) {
                own[packing.row(row)] = A::of(value);
            }
            for (own, values) in own.chunks_mut(packing.row(packing.lanes)).zip(whole) {
                own[..packing.lanes].copy_from_slice(&converted(values)[..packing.lanes]);
            }
        });
    }

    /// Adds the dot product of columns i and j to `sums[[i, j]]`, on and below the diagonal.
    /// Entries above the diagonal are left meaningless.
    ///
    /// # Panics
    /// If `sums` is not row-major, with a row per column of the panel.
    pub fn add_products(&mut self, sums: &mut Array2<f64>) {
        assert!(sums.nrows() == self.width && sums.ncols() <= self.width);
        let (rows, width) = (self.rows.len(), sums.ncols());
        let sums = sums.as_slice_mut().expect("row-major sums");
        for row in rows..rows.next_multiple_of(self.packing.lanes) {
            let values = &mut self.values[self.packing.row(row)..];
            self.packing.columns().take(self.width).for_each(|place| values[place] = A::zero());
        }
        let height = if width > Products::WIDE { gram::STRIP } else { self.width };
        // The longest strips come first, so that the threads end together.
        let strips = sums.chunks_mut(height * width).enumerate().rev();
        let add = |(strip, sums): (usize, &mut [f64])| dispatch!(unpaired self.isa, |s| gram::add(s, (&self.values, rows), strip * height, sums, width));
        if strips.len() > 1 { strips.par_bridge().for_each(add) } else { strips.for_each(add) }
    }
}

impl Panel<f32> {
    /// The vectors of `column`, some of whose last values stand for no row.
    fn vectors(&self, column: usize) -> impl Iterator<Item = &[f32]> {
        let all =
            self.values[self.packing.column(column)..].chunks(self.packing.row(self.packing.lanes));
        all.map(|own| &own[..self.packing.lanes])
    }

    /// Leaves of each column what the `pivots` do not explain.
    pub fn subtract(&mut self, pivots: &Pivots) {
        let (Packing { tile, lanes, group }, count) = (self.packing, pivots.columns.len());
        let vectors = self.rows.len().div_ceil(lanes).next_multiple_of(gram::TOGETHER);
        let mut copies = Buffer::zeros(count * vectors * lanes);
        for (p, &column) in pivots.columns.iter().enumerate() {
            for (k, values) in self.vectors(column).take(vectors).enumerate() {
                let place = (k / gram::TOGETHER * count + p) * gram::TOGETHER + k % gram::TOGETHER;
                copies[place * lanes..][..lanes].copy_from_slice(values);
            }
        }
        let groups = self.values.par_chunks_mut(group).zip(pivots.packed.par_chunks(count * tile));
        groups.with_min_len(Products::WIDE / 4 / tile).for_each(|(group, weights)| {
            dispatch!(unpaired self.isa, |s| gram::subtract(s, group, weights, &copies))
        });
    }

    /// The sum of the squares of `column`, in `f64`.
    pub fn squares(&self, column: usize) -> f64 {
        let vectors = self.vectors(column).zip(self.rows.chunks(self.packing.lanes));
        vectors
            .map(|(values, rows)| {
                values[..rows.len()].iter().map(|&value| f64::from(value).powi(2)).sum::<f64>()
            })
            .sum()
    }
}
