//! A few hundred rows in `f64`, packed for the products of their columns.

use ndarray::Array2;
use pulp::Simd;

use crate::buffer::Buffer;
use crate::kernel::gram::{self, Packing};
use crate::kernel::linear::widened;
use crate::simd::Vector;
use crate::{Isa, Real};

/// A few hundred rows in `f64`, packed for the products of their columns.
#[derive(Debug)]
pub struct Panel {
    isa: Isa,
    width: usize,
    values: Buffer<f64>,
    rows: Vec<usize>,
}

impl Panel {
    pub(super) fn new(width: usize, isa: Isa) -> Self {
        let values = Buffer::zeros(dispatch!(isa, |s| Packing::of(s).length(width)));
        Self { isa, width, values, rows: Vec::with_capacity(gram::ROWS) }
    }

    /// Shows `visit` panels of `width` columns for it to fill, which together stand for `rows`.
    pub fn of_rows(width: usize, rows: &[usize], isa: Isa, mut visit: impl FnMut(&mut Self)) {
        let mut panel = Self::new(width, isa);
        for rows in rows.chunks(gram::ROWS) {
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
        if !self.rows.is_empty() && self.rows.len() + more > gram::ROWS {
            visit(self);
            self.rows.clear();
        }
    }

    /// Appends `rows`, which are in the lanes from `first` on of each vector of `units`. They are
    /// one row or, after others that are, whole `f64` vectors.
    #[inline(always)]
    pub(super) fn push<'a, S: Simd, T: Real>(
        &mut self,
        s: S,
        units: impl Iterator<Item = &'a [T]>,
        first: usize,
        rows: impl Iterator<Item = usize>,
    ) {
        let (packing, start) = (Packing::of(s), self.rows.len());
        self.rows.extend(rows);
        let (count, values) = (self.rows.len() - start, &mut self.values[packing.row(start)..]);
        let (lanes, mut places) = (Vector::<S, T>::LANES, packing.columns());
        for units in units {
            let each = units.chunks_exact(lanes).zip(&mut places);
            if count == lanes {
                for (unit, place) in each {
                    let wide = widened::<S, T>(unit);
                    for half in 0..lanes / S::F64_LANES {
                        let place = place + packing.row(half * S::F64_LANES);
                        Vector::load(s, &wide, half).store(&mut values[place..], 0);
                    }
                }
            } else if count == S::F64_LANES {
                for (unit, place) in each {
                    let pairs = values[place..][..S::F64_LANES]
                        .iter_mut()
                        .zip(&unit[first..][..S::F64_LANES]);
                    pairs.for_each(|(wide, value)| *wide = value.wide());
                }
            } else {
                each.for_each(|(unit, place)| values[place] = unit[first].wide());
            }
        }
    }

    /// Sets a column to `values`.
    ///
    /// # Panics
    /// If there is not one value for each row.
    pub fn set_column(&mut self, column: usize, values: &[f64]) {
        assert!(column < self.width && values.len() == self.rows.len());
        dispatch!(self.isa, |s| {
            let packing = Packing::of(s);
            let own = &mut self.values[packing.column(column)..];
            let whole = values.chunks_exact(packing.lanes);
            for (row, &value) in (whole.len() * packing.lanes..).zip(whole.remainder()) {
                own[packing.row(row)] = value;
            }
            for (own, values) in own.chunks_mut(packing.row(packing.lanes)).zip(whole) {
                Vector::load(s, values, 0).store(own, 0);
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
        dispatch!(self.isa, |s| {
            let packing = Packing::of(s);
            for row in rows..rows.next_multiple_of(packing.lanes) {
                let values = &mut self.values[packing.row(row)..];
                packing.columns().take(self.width).for_each(|place| values[place] = 0.0);
            }
            gram::add(s, &self.values, rows, sums, width)
        });
    }
}
