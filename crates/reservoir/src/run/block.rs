//! What a run shows its visitor: the outputs of some nodes over a stretch of rows.

use std::ops::Range;

use faer::MatRef;
use ndarray::{Array2, ArrayViewMut2};
use rayon::prelude::*;

use super::layout::Lanes;
use super::{Layout, Panel, Tile};
use crate::buffer::Buffer;
use crate::kernel::{gram, linear, pool};
use crate::{Isa, Piece, Real, Ruler, THRESHOLDS};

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

    /// Multiplies each row that `wanted` picks, and a 1, by `weights`: (width + 1) x outputs. `out`
    /// has a row for each of the block's, and those of the rest are left as they are.
    ///
    /// # Panics
    /// If `weights` or `out` has another shape, or `out` is not row-major.
    pub fn map(
        &self,
        weights: MatRef<f64>,
        wanted: impl Fn(usize) -> bool,
        mut out: ArrayViewMut2<f64>,
    ) {
        assert_eq!(weights.nrows(), self.width() + 1);
        assert_eq!(out.dim(), (self.rows().len(), weights.ncols()));
        let out = out.as_slice_mut().expect("row-major outputs");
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
        let place = |rows: &Range<usize>| (rows.start - self.rows().start) * outputs;
        let places: Vec<_> = self.layout.segments.iter().map(place).collect();
        let wanted = self.layout.lanes_where(wanted);
        dispatch!(self.isa, |s| {
            let together = linear::together::<_, T>(s);
            for (t, &lanes) in wanted.iter().enumerate() {
                for (lane, places) in (0..).step_by(together).zip(places.chunks(together)) {
                    let lanes = lanes.within(lane, together);
                    for (first, weights) in shares.iter().filter(|_| lanes.count() > 0) {
                        let sums = linear::apply(
                            s,
                            (self.tiles.iter().map(|tile| tile.row(t)), lane),
                            weights,
                        );
                        let out = &mut out[t * outputs + first..];
                        match outputs - first {
                            linear::OUTPUTS.. => scatter(&sums, lanes, places, out),
                            left => scatter(&sums[..left], lanes, places, out),
                        }
                    }
                }
            }
        });
    }

    /// Shows `visit` the rows that `wanted` picks, in no particular order, as panels with
    /// `spare` more columns for it to fill.
    pub(super) fn panels<A: Real>(
        &self,
        spare: usize,
        wanted: impl Fn(usize) -> bool,
        mut visit: impl FnMut(&mut Panel<A>),
    ) {
        let mut panel = Panel::new(self.width() + spare, self.isa);
        let (segments, mut scattered) = (&self.layout.segments, Vec::new());
        for (t, lanes) in self.layout.lanes_where(wanted).into_iter().enumerate() {
            if lanes.count() == self.layout.lanes {
                panel.make_room(lanes.count(), &mut visit);
                let rows = segments.iter().map(|rows| rows.start + t);
                dispatch!(self.isa, |s| panel.push_time(s, &self.tiles, t, rows));
            } else {
                scattered.extend(lanes.iter().map(|lane| (segments[lane].start + t, t, lane)));
            }
        }
        for rows in scattered.chunks(self.isa.unpaired_lanes::<A>()) {
            panel.make_room(rows.len(), &mut visit);
            dispatch!(self.isa, |s| panel.push_rows(s, &self.tiles, rows));
        }
        panel.make_room(gram::most_rows::<A>(), &mut visit);
    }

    /// The two distances that `ruler` gives each row.
    pub fn distances(&self, ruler: &Ruler<T>) -> Vec<[f64; 2]> {
        let (first, lanes, mut joined) =
            (self.rows().start, self.layout.lanes, Buffer::zeros(self.width() * self.layout.lanes));
        let (mut all, mut scratch, mut own) = (
            vec![[0.0; 2]; self.rows().len()],
            ruler.scratch(lanes),
            Buffer::<T>::zeros(2 * lanes),
        );
        dispatch!(self.isa, |s| for t in 0..self.layout.length {
            if self.tiles.len() > 1 {
                joined
                    .iter_mut()
                    .zip(self.tiles.iter().flat_map(|tile| tile.row(t)))
                    .for_each(|(joined, value)| *joined = *value);
            }
            let [whitened, nearest] = ruler.measure(
                s,
                if let [only] = self.tiles[..] { only.row(t) } else { &joined },
                &mut scratch,
            );
            whitened.store(&mut own, 0);
            nearest.store(&mut own, 1);
            for (lane, rows) in
                self.layout.segments.iter().enumerate().filter(|(_, rows)| t < rows.len())
            {
                all[rows.start + t - first] = [own[lane].wide(), own[lanes + lane].wide()];
            }
        });
        all
    }

    /// The statistics of each stretch of a sequence, in row order, for a group of one node.
    pub fn pool(&self, thresholds: &[[f64; THRESHOLDS]]) -> Vec<Piece> {
        assert!(self.tiles.len() == 1 && thresholds.len() == self.width());
        dispatch!(self.isa, |s| pool::pool(s, self.layout, self.tiles[0], thresholds))
    }
}

/// Writes the `sums` of each of `lanes` side by side, at the lane's place in `out`.
#[inline(always)]
fn scatter(sums: &[[f64; linear::MOST_LANES]], lanes: Lanes, places: &[usize], out: &mut [f64]) {
    for lane in lanes.iter() {
        for (out, sums) in out[places[lane]..][..sums.len()].iter_mut().zip(sums) {
            *out = sums[lane];
        }
    }
}
