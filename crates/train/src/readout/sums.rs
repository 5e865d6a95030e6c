//! The mergeable sums from which a linear readout is fitted and validated.

use faer::{Mat, MatRef};
use rayon::prelude::*;
use sor_reservoir::Products;

use super::factor::strips;

const STRIP: usize = 64;

/// Sums of products over rows of [features, 1, targets].
#[derive(Clone, Debug)]
pub(super) struct Sums(pub Products);

/// The normal equations of some rows, around their means.
pub(super) struct Centred {
    pub rows: f64,
    /// Features x features, on and below the diagonal.
    pub gram: Mat<f64>,
    /// Features x targets.
    pub cross: Mat<f64>,
    pub feature_means: Vec<f64>,
    pub target_means: Vec<f64>,
}

impl Sums {
    pub fn new(features: usize, targets: usize) -> Self {
        Self(Products::new(features, targets))
    }

    pub fn features(&self) -> usize {
        self.0.sums.ncols() - 1
    }

    pub fn rows(&self) -> f64 {
        self.0.sums[[self.features(); 2]]
    }

    /// The equations of these rows without those of `held_out`, which are among them.
    pub fn centred(&self, held_out: &[&Self]) -> Centred {
        let width = self.features();
        let sum = |i: usize, j: usize| {
            held_out.iter().fold(self.0.sums[[i, j]], |sum, out| sum - out.0.sums[[i, j]])
        };
        let rows = sum(width, width);
        let feature_means: Vec<f64> = (0..width).map(|j| sum(width, j) / rows).collect();
        let target_means: Vec<f64> =
            (width + 1..self.0.sums.nrows()).map(|i| sum(i, width) / rows).collect();
        let mut gram = Mat::zeros(width, width);
        // In narrow strips, since the sums are stored by row and the result by column.
        strips(gram.as_mut(), STRIP).for_each(|(first, mut strip)| {
            for i in first..width {
                for j in first..(first + strip.ncols()).min(i + 1) {
                    strip[(i, j - first)] = sum(i, j) - rows * feature_means[i] * feature_means[j];
                }
            }
        });
        let cross = Mat::from_fn(width, target_means.len(), |j, k| {
            sum(width + 1 + k, j) - rows * feature_means[j] * target_means[k]
        });
        Centred { rows, gram, cross, feature_means, target_means }
    }

    /// Each target's summed squared error under `weights`: (features + 1) x targets, bias last.
    pub fn squared_errors(&self, weights: MatRef<f64>) -> Vec<f64> {
        use faer::linalg::matmul::triangular::{BlockStructure, matmul};
        let size = self.0.sums.ncols();
        let gram = MatRef::from_row_major_slice(
            &self.0.sums.as_slice().expect("row-major")[..size * size],
            size,
            size,
        );
        let mut below = Mat::<f64>::zeros(size, weights.ncols());
        let (whole, strict) = (BlockStructure::Rectangular, BlockStructure::StrictTriangularLower);
        matmul(
            &mut below,
            whole,
            faer::Accum::Replace,
            gram,
            strict,
            weights,
            whole,
            1.0,
            faer::Par::Seq,
        );
        let error = |(k, squares): (usize, &f64)| {
            let term = |j: usize| {
                let w = weights[(j, k)];
                w * (2.0 * (below[(j, k)] - self.0.sums[[size + k, j]]) + gram[(j, j)] * w)
            };
            // An error below the rounding of these sums cannot be told from that rounding.
            let rounding = f64::EPSILON
                * (0..size).map(|j| gram[(j, j)] * weights[(j, k)].powi(2)).sum::<f64>();
            (squares + (0..size).map(term).sum::<f64>()).max(rounding)
        };
        self.0.squared_targets.iter().enumerate().map(error).collect()
    }

    /// Each target's summed squared distance from its mean.
    pub fn variations(&self) -> Vec<f64> {
        let width = self.features();
        let variation = |(k, squares): (usize, &f64)| {
            squares - self.0.sums[[width + 1 + k, width]].powi(2) / self.rows()
        };
        self.0.squared_targets.iter().enumerate().map(variation).collect()
    }
}
