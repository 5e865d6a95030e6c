//! Ridge regression on a few independent rows, each validated by the fit to all the others.
//!
//! With K the centred rows' kernel and H = (K + λI)⁻¹ on the space orthogonal to a constant, the
//! dual weights are a = H y, and the residual of row i when left out is aᵢ / Hᵢᵢ. One
//! eigendecomposition of K serves every λ.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, Mat, MatRef, Par, Side};
use rayon::prelude::*;

use super::ladder::Ladder;

/// The kernel is summed in this many shares of the features, in order, a strip at a time.
const SHARES: usize = 4;
const STRIP: usize = 256;

/// Rows of features, of which only a strip of columns is ever held in `f64`.
pub(super) struct Rows<'a> {
    pub count: usize,
    pub width: usize,
    /// Writes a row's features from a given one on.
    pub read: &'a (dyn Fn(usize, usize, &mut [f64]) + Sync),
}

impl Rows<'_> {
    /// Shows `visit` each strip of `share` as features x rows.
    fn strips(&self, share: usize, mut visit: impl FnMut(MatRef<f64>)) {
        let end = (share + 1) * self.width / SHARES;
        let mut strip = Mat::zeros(STRIP, self.count);
        for first in (share * self.width / SHARES..end).step_by(STRIP) {
            let height = STRIP.min(end - first);
            (0..self.count).for_each(|row| {
                (self.read)(row, first, &mut strip.col_as_slice_mut(row)[..height])
            });
            visit(strip.subrows(0, height));
        }
    }
}

pub(super) struct Solution {
    pub ridge: f64,
    /// (features + 1) x outputs, bias last.
    pub weights: Mat<f64>,
    /// Each row's outputs, from the fit to all rows and from the fit to the others.
    pub fitted: Mat<f64>,
    pub held_out: Mat<f64>,
}

/// The ridge is chosen on the rows that `are_judged`, and with none of those it is a small one.
pub(super) fn solve(
    features: &Rows,
    targets: MatRef<f64>,
    are_judged: &[bool],
    ridge: Option<f64>,
) -> Option<Solution> {
    let n = features.count;
    let (kernel, means) = centred_kernel(features);
    let trace: f64 = (0..n).map(|i| kernel[(i, i)]).sum();
    let trace = if trace > 0.0 { trace } else { 1.0 };
    // Lifting the constant direction above all others makes it the last eigenvector, to be dropped.
    let lifted = Mat::from_fn(n, n, |i, j| kernel[(i, j)] + 2.0 * trace / n as f64);
    let eigen = lifted.is_all_finite().then(|| lifted.self_adjoint_eigen(Side::Lower).ok())??;
    let (vectors, values) = (eigen.U().subcols(0, n - 1), eigen.S().column_vector());
    let projected = vectors.transpose() * targets;
    let squared = Mat::from_fn(n, n - 1, |i, j| vectors[(i, j)].powi(2));

    let duals_and_residuals = |ridge: f64| {
        let gains = faer::Col::from_fn(n - 1, |j| (values[j].max(trace * 1e-14) + ridge).recip());
        let duals = vectors * (gains.as_diagonal() * &projected);
        let leverage = &squared * &gains;
        let residuals = Mat::from_fn(n, targets.ncols(), |i, k| duals[(i, k)] / leverage[i]);
        (duals, residuals)
    };
    let ridge = ridge.unwrap_or_else(|| {
        let error = |ridge| {
            duals_and_residuals(ridge)
                .1
                .row_iter()
                .zip(are_judged)
                .filter(|(_, is_judged)| **is_judged)
                .map(|(row, _)| row.squared_norm_l2())
                .sum()
        };
        if are_judged.contains(&true) {
            Ladder::new(trace / n as f64, 6).choose(error)
        } else {
            0.01 * trace / n as f64
        }
    });
    let (duals, residuals) = duals_and_residuals(ridge);
    let share = |share: usize| {
        let mut weights = Vec::new();
        features.strips(share, |strip| weights.push(strip * &duals));
        weights
    };
    let strips: Vec<Mat<f64>> = (0..SHARES).into_par_iter().flat_map_iter(share).collect();
    let target_means = Mat::from_fn(1, targets.ncols(), |_, k| targets.col(k).sum() / n as f64);
    let bias = &target_means - faer::RowRef::from_slice(&means).as_mat() * &duals;
    let rows: Vec<_> = strips.iter().chain([&bias]).flat_map(Mat::row_iter).collect();
    let weights = Mat::from_fn(rows.len(), targets.ncols(), |j, k| rows[j][k]);
    let fitted = &kernel * &duals + Mat::<f64>::ones(n, 1) * target_means;
    Some(Solution { ridge, weights, fitted, held_out: targets - residuals })
}

/// The kernel of the centred rows, and each row's product with the mean row.
fn centred_kernel(features: &Rows) -> (Mat<f64>, Vec<f64>) {
    let n = features.count;
    let share = |share: usize| {
        let mut kernel = Mat::<f64>::zeros(n, n);
        let (lower, whole) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
        features.strips(share, |strip| {
            matmul(
                &mut kernel,
                lower,
                Accum::Add,
                strip.transpose(),
                whole,
                strip,
                whole,
                1.0,
                Par::Seq,
            )
        });
        kernel
    };
    let shares: Vec<_> = (0..SHARES).into_par_iter().map(share).collect();
    let kernel = Mat::from_fn(n, n, |i, j| {
        shares.iter().map(|share| share[(i.max(j), i.min(j))]).sum::<f64>()
    });
    let means: Vec<f64> = kernel.col_iter().map(|column| column.sum() / n as f64).collect();
    let mean = means.iter().sum::<f64>() / n as f64;
    (Mat::from_fn(n, n, |i, j| kernel[(i, j)] - means[i] - means[j] + mean), means)
}
