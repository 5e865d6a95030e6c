//! What lets the products of a reservoir's states be taken in `f32`.
//!
//! Rounding is in proportion to the values, and a few units explain nearly all of the others. So
//! the products are taken of X′ = X − Xₚ C, what is left of each column after a regression on
//! some pivots Xₚ, and their sums are turned back into those of X in `f64`. C need not be exact.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::solvers::Solve;
use faer::linalg::triangular_solve::solve_unit_upper_triangular_in_place;
use faer::{Accum, Mat, MatMut, MatRef, Par, Side};

use super::{Block, Products};
use crate::kernel::gram::Packing;
use crate::{Isa, Real};

/// The pivots that are spread over the states, for sums that are narrow and [wide](Products::WIDE).
const SPREAD: [usize; 2] = [48, 64];
/// The rows that C is fitted to, for each of those.
const ROWS: usize = 8;
/// The share that is added to the pivots' sums of squares, since they may be constant or alike.
const JITTER: f64 = 1e-7;
/// A ridge of so many times the norm of the rounding gives the model that exact sums would.
const SAFETY: f64 = 6.0;
/// A sum of products in `f32` is hardly ever nearer than this share.
const LEAST_ROUNDING: f64 = 2e-9;

/// Some columns of [features, 1], and every column's regression on them.
#[derive(Debug)]
pub struct Pivots {
    pub(super) columns: Vec<usize>,
    /// C: pivots x columns. A pivot is regressed on those before it.
    weights: Mat<f32>,
    /// The same by group of a panel, then by pivot, then by column.
    pub(super) packed: Vec<f32>,
    /// The [`size`] of what is left of one row.
    size: f64,
}

/// The norm of the rounding of some sums over its share of each, given their `diagonal`.
fn size(diagonal: impl Iterator<Item = f64>) -> f64 {
    let (largest, trace) =
        diagonal.fold((0f64, 0.0), |(largest, sum), own| (largest.max(own), sum + own));
    2.0 * (largest * trace).sqrt()
}

/// `count` of some `rows` of `block`, evenly spread: each as a column, with a 1.
fn sample<T: Real>(block: &Block<T>, rows: &[usize], count: usize) -> Mat<f64> {
    let (mut sample, mut values) =
        (Mat::ones(block.width() + 1, count), vec![T::zero(); block.width()]);
    for k in 0..count {
        block.read_row(rows[k * rows.len() / count], &mut values);
        sample
            .col_as_slice_mut(k)
            .iter_mut()
            .zip(&values)
            .for_each(|(wide, value)| *wide = value.wide());
    }
    sample
}

/// See [`Pivots::packed`].
fn packed(weights: &Mat<f32>, isa: Isa) -> Vec<f32> {
    let (tile, (pivots, columns)) =
        (dispatch!(unpaired isa, |s| Packing::of::<_, f32>(s).tile), weights.shape());
    let of_pivot = |first: usize, p: usize| {
        (first..first + tile).map(move |j| if j < columns { weights[(p, j)] } else { 0.0 })
    };
    (0..columns)
        .step_by(tile)
        .flat_map(|first| (0..pivots).flat_map(move |p| of_pivot(first, p)))
        .collect()
}

impl Pivots {
    /// The most inputs that the states may be followed by. Each is a pivot, so that nothing is lost of their differences.
    pub const MOST_INPUTS: usize = 16;

    /// From some of the rows of `block` that are `wanted`, whose last columns are so many `inputs`.
    /// `None` if those rows are too few or not finite, or the states not `f32`.
    pub fn new<T: Real>(
        block: &Block<T>,
        inputs: usize,
        wanted: impl Fn(usize) -> bool,
    ) -> Option<Self> {
        let (rows, features) =
            (Vec::from_iter(block.rows().filter(|&row| wanted(row))), block.width());
        let spread = SPREAD[usize::from(features >= Products::WIDE)];
        let count = ROWS * spread;
        let states = features.checked_sub(inputs).filter(|&states| {
            states >= spread && rows.len() >= count && size_of::<T>() == size_of::<f32>()
        })?;
        let sample = sample(block, &rows, count);
        let columns = Vec::from_iter(
            (states..=features).rev().chain((0..spread).map(|k| k * states / spread)),
        );
        let cross =
            Mat::from_fn(columns.len(), count, |p, k| sample[(columns[p], k)]) * sample.transpose();
        let own = |p: usize, q: usize| {
            cross[(p, columns[q])] * if p == q { 1.0 + JITTER } else { 1.0 }
                + f64::from(p == q) * 1e-30
        };
        let factor = Mat::from_fn(columns.len(), columns.len(), own).ldlt(Side::Lower).ok()?;
        let (mut weights, mut whitening) =
            (factor.solve(&cross), Mat::identity(columns.len(), columns.len()));
        let left = |j: usize| {
            (sample.row(j).squared_norm_l2() - cross.col(j).transpose() * weights.col(j)).max(0.0)
                / count as f64
        };
        let size = size((0..states).filter(|j| !columns.contains(j)).map(left));
        // With L D Lᵀ the pivots' sums, Xₚ L⁻ᵀ leaves of each what those before it do not explain.
        solve_unit_upper_triangular_in_place(factor.L().transpose(), whitening.as_mut(), Par::Seq);
        for (q, &column) in columns.iter().enumerate() {
            (0..columns.len())
                .for_each(|p| weights[(p, column)] = if p < q { -whitening[(p, q)] } else { 0.0 });
        }
        let weights = Mat::from_fn(columns.len(), features + 1, |p, j| weights[(p, j)] as f32);
        let packed = packed(&weights, block.isa);
        weights.is_all_finite().then_some(Self { columns, weights, packed, size })
    }

    /// The ridge below which the sums of so many `rows` will be of no use.
    pub fn hopeless_below(&self, rows: usize) -> f64 {
        SAFETY * LEAST_ROUNDING * self.size * rows as f64
    }

    /// The least ridge that the sums of `all` are fit for, before they are restored. It goes by the
    /// rounding that they have really had, which is far greater where rows repeat.
    pub fn least_ridge(&self, all: &[&Products]) -> f64 {
        let total = |of: &dyn Fn(&Products) -> f64| all.iter().map(|own| of(own)).sum::<f64>();
        let rest = (0..self.weights.ncols()).filter(|j| !self.columns.contains(j));
        let size = size(rest.map(|j| total(&|own| own.sums[[j, j]])));
        let off = |(k, j): (usize, usize)| {
            (total(&|own| own.sums[[j, j]]) / total(&|own| own.checks[k]) - 1.0).powi(2)
        };
        let off = Vec::from_iter(all[0].checked().enumerate().map(off).filter(|off| !off.is_nan()));
        SAFETY * size * (off.iter().sum::<f64>() / off.len().max(1) as f64).sqrt()
    }

    /// Turns the sums of X′ into those of X = X′ + X′ₚ G, with G = (I − Cₚ)⁻¹ C.
    pub fn restore(&self, Products { sums, .. }: &mut Products) {
        let ((height, width), count) = (sums.dim(), self.columns.len());
        let mut g =
            Mat::from_fn(
                count,
                height,
                |p, j| if j < width { self.weights[(p, j)].into() } else { 0.0 },
            );
        let own = Mat::from_fn(count, count, |p, q| -g[(p, self.columns[q])]);
        solve_unit_upper_triangular_in_place(own.as_ref(), g.as_mut(), Par::Seq);
        // The sums grow by GᵀH + HᵀG, with H = X′ₚᵀX′ + X′ₚᵀX′ₚ G / 2.
        let across = Mat::from_fn(count, height, |p, j| {
            sums[[j.max(self.columns[p]), j.min(self.columns[p])]]
        });
        let h = Mat::from_fn(count, count, |p, q| 0.5 * across[(p, self.columns[q])]) * &g + across;
        let (left, right) = (faer::concat![[g], [h]], faer::concat![[h], [g]]);
        let sums = MatMut::from_row_major_slice_mut(
            sums.as_slice_mut().expect("row-major sums"),
            height,
            width,
        );
        let ((square, targets), whole) =
            (sums.split_at_row_mut(width), BlockStructure::Rectangular);
        let (of_square, of_targets): (MatRef<f64>, _) = left.transpose().split_at_row(width);
        for (sums, shape, left) in
            [(square, BlockStructure::TriangularLower, of_square), (targets, whole, of_targets)]
        {
            matmul(
                sums,
                shape,
                Accum::Add,
                left,
                whole,
                right.subcols(0, width),
                whole,
                1.0,
                Par::Seq,
            );
        }
    }
}
