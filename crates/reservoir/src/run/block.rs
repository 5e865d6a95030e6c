//! What a run shows its visitor: the outputs of some nodes over a stretch of rows.

use std::ops::Range;

use faer::MatRef;
use ndarray::Array2;
use rayon::prelude::*;

use super::{Layout, Tile};
use crate::buffer::Buffer;
use crate::kernel::{gram, linear, pool};
use crate::{Isa, Piece, Real, THRESHOLDS};

/// Rows per panel: a tile's columns fit in the first-level cache.
const PANEL_ROWS: usize = 640;
/// The extra rows keep columns from falling on the same cache sets.
const PANEL_STRIDE: usize = PANEL_ROWS + 24;

/// The outputs of a group of nodes, side by side, over consecutive rows of a window.
#[derive(Debug)]
pub struct Block<'a, T> {
    pub(super) isa: Isa,
    pub(super) layout: &'a Layout<T>,
    pub(super) tiles: Vec<&'a Tile<T>>,
}

impl<T: Real> Block<'_, T> {
    /// The window's rows that this block covers.
    pub fn rows(&self) -> Range<usize> {
        let segments = &self.layout.segments;
        segments[0].start..segments[segments.len() - 1].end
    }

    /// Values per row.
    pub fn width(&self) -> usize {
        self.tiles.iter().map(|tile| tile.width).sum()
    }

    /// Copies the values of the window's row `row` to `out`.
    pub fn read_row(&self, row: usize, mut out: &mut [T]) {
        let lane = self.layout.segments.partition_point(|segment| segment.end <= row);
        for tile in &self.tiles {
            let own;
            (own, out) = out.split_at_mut(tile.width);
            tile.read(lane, tile.history + row - self.layout.segments[lane].start, own);
        }
    }

    /// The values, one row per row.
    pub fn to_array(&self) -> Array2<T> {
        let (first, width) = (self.rows().start, self.width());
        let mut values = vec![T::zero(); self.rows().len() * width];
        for t in 0..self.layout.length {
            for segment in self.layout.segments.iter().filter(|segment| t < segment.len()) {
                let row = segment.start + t;
                self.read_row(row, &mut values[(row - first) * width..][..width]);
            }
        }
        Array2::from_shape_vec((self.rows().len(), width), values).expect("rows times width")
    }

    /// The values, one column per unit.
    pub fn columns(&self) -> Vec<Vec<T>> {
        let units =
            self.tiles.iter().flat_map(|tile| (0..tile.width).map(move |unit| (*tile, unit)));
        let first = self.rows().start;
        let column = |(tile, unit): (&Tile<T>, usize)| {
            let mut column = vec![T::zero(); self.rows().len()];
            for (t, values) in
                tile.body()[unit * self.layout.lanes..].chunks(tile.stride()).enumerate()
            {
                for (segment, &value) in
                    self.layout.segments.iter().zip(values).filter(|(s, _)| t < s.len())
                {
                    column[segment.start + t - first] = value;
                }
            }
            column
        };
        units.collect::<Vec<_>>().into_par_iter().map(column).collect()
    }

    /// Multiplies each row that `wanted` picks, and a 1, by `weights`: (width + 1) x outputs.
    /// `give` gets a row, an output's index and its value, in no particular order.
    pub fn map(
        &self,
        weights: MatRef<f64>,
        wanted: impl Fn(usize) -> bool,
        mut give: impl FnMut(usize, usize, f64),
    ) {
        assert_eq!(weights.nrows(), self.width() + 1);
        let outputs = weights.ncols();
        let share = |first: usize| -> (usize, Vec<[f64; linear::OUTPUTS]>) {
            let padded = |j: usize| {
                std::array::from_fn(
                    |k| if first + k < outputs { weights[(j, first + k)] } else { 0.0 },
                )
            };
            (first, (0..weights.nrows()).map(padded).collect())
        };
        let shares: Vec<_> = (0..outputs).step_by(linear::OUTPUTS).map(share).collect();
        let segments = &self.layout.segments;
        dispatch!(self.isa, |s| {
            for t in 0..self.layout.length {
                let is_wanted = |rows: &Range<usize>| t < rows.len() && wanted(rows.start + t);
                for (first, weights) in shares.iter().filter(|_| segments.iter().any(is_wanted)) {
                    let sums = linear::apply(s, self.tiles.iter().map(|tile| tile.row(t)), weights);
                    for (lane, rows) in
                        segments.iter().enumerate().filter(|(_, rows)| is_wanted(rows))
                    {
                        (*first..outputs)
                            .zip(&sums)
                            .for_each(|(k, sums)| give(rows.start + t, k, sums[lane]));
                    }
                }
            }
        });
    }

    /// Shows `visit` the rows that `wanted` picks, in no particular order, as `f64` panels with
    /// `spare` more columns for it to fill.
    pub fn panels(
        &self,
        spare: usize,
        wanted: impl Fn(usize) -> bool,
        mut visit: impl FnMut(&mut Panel),
    ) {
        let mut panel = Panel::new(self.width() + spare, self.isa);
        let mut lanes = Vec::new();
        for t in 0..self.layout.length {
            let start = panel.rows.len();
            lanes.clear();
            for (lane, segment) in self.layout.segments.iter().enumerate() {
                if t < segment.len() && wanted(segment.start + t) {
                    lanes.push(lane);
                    panel.rows.push(segment.start + t);
                }
            }
            if !lanes.is_empty() {
                dispatch!(self.isa, |s| self.widen(s, t, &lanes, &mut panel.values[start..]));
            }
            let last = t + 1 == self.layout.length && !panel.rows.is_empty();
            if last || panel.rows.len() + self.layout.lanes > PANEL_ROWS {
                visit(&mut panel);
                panel.rows.clear();
            }
        }
    }

    /// Appends `lanes` of time `t` to each column of a panel.
    #[inline(always)]
    fn widen<S: pulp::Simd>(&self, _: S, t: usize, lanes: &[usize], columns: &mut [f64]) {
        let all = crate::simd::Vector::<S, T>::LANES;
        let mut columns = columns.chunks_mut(PANEL_STRIDE);
        for tile in &self.tiles {
            let row = tile.row(t).chunks_exact(all);
            if lanes.len() == all {
                for (values, column) in row.zip(&mut columns) {
                    column[..all].copy_from_slice(&linear::widened::<S, T>(values)[..all]);
                }
            } else {
                for (values, column) in row.zip(&mut columns) {
                    for (wide, &lane) in column.iter_mut().zip(lanes) {
                        *wide = values[lane].wide();
                    }
                }
            }
        }
    }

    /// The statistics of each stretch of a sequence, in row order, for a group of one node.
    pub fn pool(&self, thresholds: &[[f64; THRESHOLDS]]) -> Vec<Piece> {
        assert!(self.tiles.len() == 1 && thresholds.len() == self.width());
        dispatch!(self.isa, |s| pool::pool(s, self.layout, self.tiles[0], thresholds))
    }
}

/// A few hundred rows in `f64`, stored by column, ready for matrix products.
#[derive(Debug)]
pub struct Panel {
    isa: Isa,
    width: usize,
    values: Buffer<f64>,
    rows: Vec<usize>,
}

impl Panel {
    fn new(width: usize, isa: Isa) -> Self {
        let values = Buffer::zeros(width.next_multiple_of(gram::COLUMN_MULTIPLE) * PANEL_STRIDE);
        Self { isa, width, values, rows: Vec::with_capacity(PANEL_ROWS) }
    }

    /// Shows `visit` panels of `width` columns for it to fill, which together stand for `rows`.
    pub fn of_rows(width: usize, rows: &[usize], isa: Isa, mut visit: impl FnMut(&mut Self)) {
        let mut panel = Self::new(width, isa);
        for rows in rows.chunks(PANEL_ROWS) {
            rows.clone_into(&mut panel.rows);
            visit(&mut panel);
        }
    }

    /// The values of one column.
    pub fn column(&self, column: usize) -> &[f64] {
        &self.values[column * PANEL_STRIDE..][..self.rows.len()]
    }

    /// The rows, and the values of one column to write to.
    pub fn column_mut(&mut self, column: usize) -> (&[usize], &mut [f64]) {
        (&self.rows, &mut self.values[column * PANEL_STRIDE..][..self.rows.len()])
    }

    /// Adds the dot product of columns i and j to `sums[[i, j]]`, on and below the diagonal.
    /// Entries above the diagonal are left meaningless.
    ///
    /// # Panics
    /// If `sums` is not row-major, with a row per column of the panel.
    pub fn add_products(&mut self, sums: &mut Array2<f64>) {
        assert!(sums.nrows() == self.width && sums.ncols() <= self.width);
        let rows = self.rows.len().next_multiple_of(self.isa.lanes::<f64>());
        for column in self.values.chunks_mut(PANEL_STRIDE) {
            column[self.rows.len()..rows].fill(0.0);
        }
        let columns = gram::Columns { values: &self.values, stride: PANEL_STRIDE, rows };
        let width = sums.ncols();
        let sums = sums.as_slice_mut().expect("row-major sums");
        dispatch!(self.isa, |s| gram::add(s, columns, sums, width));
    }
}
