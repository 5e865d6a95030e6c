//! The mergeable sums from which a linear readout is fitted and validated.

use faer::{Mat, MatRef};
use ndarray::{Array2, aview1};
use sor_reservoir::Panel;

/// Sums of products over rows of [features, 1, targets].
#[derive(Clone, Debug)]
pub(super) struct Sums {
    /// Every column times the features and the 1, on and below the diagonal.
    products: Array2<f64>,
    squared_targets: Vec<f64>,
}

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
        let products = Array2::zeros((features + 1 + targets, features + 1));
        Self { products, squared_targets: vec![0.0; targets] }
    }

    pub fn features(&self) -> usize {
        self.products.ncols() - 1
    }

    pub fn rows(&self) -> f64 {
        self.products[[self.features(); 2]]
    }

    /// Adds a panel that holds the features, with spare columns for a 1 and the targets. `fill`
    /// writes one target for some rows.
    pub fn add_panel(&mut self, panel: &mut Panel, fill: impl Fn(usize, &[usize], &mut [f64])) {
        let (features, mut values) = (self.features(), vec![1.0; panel.rows().len()]);
        panel.set_column(features, &values);
        for (target, sum) in self.squared_targets.iter_mut().enumerate() {
            fill(target, panel.rows(), &mut values);
            *sum += aview1(&values).dot(&aview1(&values));
            panel.set_column(features + 1 + target, &values);
        }
        panel.add_products(&mut self.products);
    }

    /// Adds the given `rows` of `features` and `targets`.
    pub fn add_rows(
        &mut self,
        features: MatRef<f64>,
        targets: MatRef<f64>,
        rows: &[usize],
        isa: sor_reservoir::Isa,
    ) {
        let copy = |from: MatRef<f64>, column: usize, rows: &[usize], values: &mut [f64]| {
            values.iter_mut().zip(rows).for_each(|(value, &row)| *value = from[(row, column)]);
        };
        Panel::of_rows(features.ncols() + 1 + targets.ncols(), rows, isa, |panel| {
            let mut values = vec![0.0; panel.rows().len()];
            for column in 0..features.ncols() {
                copy(features, column, panel.rows(), &mut values);
                panel.set_column(column, &values);
            }
            self.add_panel(panel, |target, rows, values| copy(targets, target, rows, values));
        });
    }

    pub fn merge(&mut self, other: &Self) {
        self.products += &other.products;
        self.squared_targets.iter_mut().zip(&other.squared_targets).for_each(|(a, b)| *a += b);
    }

    /// The equations of these rows without those of `held_out`, which are among them.
    pub fn centred(&self, held_out: [Option<&Self>; 2]) -> Centred {
        let width = self.features();
        let sum = |i: usize, j: usize| {
            held_out
                .iter()
                .flatten()
                .fold(self.products[[i, j]], |sum, out| sum - out.products[[i, j]])
        };
        let rows = sum(width, width);
        let feature_means: Vec<f64> = (0..width).map(|j| sum(width, j) / rows).collect();
        let target_means: Vec<f64> =
            (width + 1..self.products.nrows()).map(|i| sum(i, width) / rows).collect();
        let mut gram = Mat::zeros(width, width);
        // In squares, since the sums are stored by row and the result by column.
        for corner in (0..width).step_by(32) {
            for j in 0..width.min(corner + 32) {
                for i in corner.max(j)..width.min(corner + 32) {
                    gram[(i, j)] = sum(i, j) - rows * feature_means[i] * feature_means[j];
                }
            }
        }
        let cross = Mat::from_fn(width, target_means.len(), |j, k| {
            sum(width + 1 + k, j) - rows * feature_means[j] * target_means[k]
        });
        Centred { rows, gram, cross, feature_means, target_means }
    }

    /// Each target's summed squared error under `weights`: (features + 1) x targets, bias last.
    pub fn squared_errors(&self, weights: MatRef<f64>) -> Vec<f64> {
        use faer::linalg::matmul::triangular::{BlockStructure, matmul};
        let size = self.products.ncols();
        let gram = MatRef::from_row_major_slice(
            &self.products.as_slice().expect("row-major")[..size * size],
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
                w * (2.0 * (below[(j, k)] - self.products[[size + k, j]]) + gram[(j, j)] * w)
            };
            // An error below the rounding of these sums cannot be told from that rounding.
            let rounding = f64::EPSILON
                * (0..size).map(|j| gram[(j, j)] * weights[(j, k)].powi(2)).sum::<f64>();
            (squares + (0..size).map(term).sum::<f64>()).max(rounding)
        };
        self.squared_targets.iter().enumerate().map(error).collect()
    }

    /// Each target's summed squared distance from its mean.
    pub fn variations(&self) -> Vec<f64> {
        let width = self.features();
        let variation = |(k, squares): (usize, &f64)| {
            squares - self.products[[width + 1 + k, width]].powi(2) / self.rows()
        };
        self.squared_targets.iter().enumerate().map(variation).collect()
    }
}
