//! Ridge regression from sums: equation 7, with the ridge chosen on held-out folds.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt;
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::{Mat, MatRef, Par, Side};
use rayon::prelude::*;
use sor_eval::mean;

use super::folds::FOLDS;
use super::sums::{Centred, Sums};

/// A larger ridge is preferred while its validation error is within this share of the least.
const NEAR_TIE: f64 = 0.002;

/// The rows of one regression, as sums.
pub(super) struct Design {
    total: Sums,
    folds: Vec<Sums>,
    /// The rows between the folds, which only the final fit sees.
    gaps: Option<Sums>,
    /// With fewer rows than features, the sums are in this orthonormal basis of the rows' span.
    basis: Option<Mat<f64>>,
}

/// A fitted regression. Weights are (features + 1) x outputs, bias last.
pub(super) struct Solution {
    pub ridge: f64,
    pub weights: Mat<f64>,
    /// The weights fitted without each fold, if it was validated.
    pub fold_weights: Vec<Mat<f64>>,
    /// For each output, the error on the rows that were fitted, and on held-out ones.
    pub train_nmse: Vec<f64>,
    pub validation_nmse: Vec<f64>,
}

impl Design {
    /// From the sums of each bucket of [`Folds`](super::folds::Folds).
    pub fn new(mut buckets: Vec<Sums>) -> Self {
        let mut total = buckets.pop().expect("at least one bucket");
        let gaps = (!buckets.is_empty() && total.rows() > 0.0).then(|| total.clone());
        buckets.iter().for_each(|fold| total.merge(fold));
        Self { total, folds: buckets, gaps, basis: None }
    }

    /// From a few rows of many features, each in one of `count` buckets. Ridge weights lie in the
    /// span of the rows, so the problem shrinks to that span with no loss.
    pub fn dual(
        features: MatRef<f64>,
        targets: MatRef<f64>,
        buckets: &[u8],
        count: usize,
        isa: sor_reservoir::Isa,
    ) -> Self {
        let qr = features.transpose().qr();
        let reduced = qr.thin_R().transpose();
        let sums = |bucket: usize| {
            let rows: Vec<_> =
                (0..buckets.len()).filter(|&row| usize::from(buckets[row]) == bucket).collect();
            let mut sums = Sums::new(reduced.ncols(), targets.ncols());
            sums.add_rows(reduced, targets, &rows, isa);
            sums
        };
        Self {
            basis: Some(qr.compute_thin_Q()),
            ..Self::new((0..count).into_par_iter().map(sums).collect())
        }
    }

    /// Whether at least two folds have rows, so that each can be predicted from another.
    pub fn can_validate(&self) -> bool {
        self.folds.iter().filter(|fold| fold.rows() > 0.0).count() >= 2
    }

    /// Fits with `ridge`, or with the best one if none is given. `decades` is how far below the
    /// features' own scale the search goes. `None` if the sums are not finite.
    pub fn solve(&self, ridge: Option<f64>, validate: bool, decades: i32) -> Option<Solution> {
        let all = self.total.centred([None, None]);
        let width = all.gram.nrows();
        let scale = (0..width).map(|j| all.gram[(j, j)]).sum::<f64>() / width as f64;
        if !scale.is_finite() {
            return None;
        }
        let scale = if scale > 1e-200 { scale } else { 1.0 };
        let folds = if (validate || ridge.is_none()) && self.can_validate() { FOLDS } else { 0 };
        let without: Vec<_> = self.folds[..folds]
            .par_iter()
            .map(|fold| self.total.centred([Some(fold), self.gaps.as_ref()]))
            .collect();
        let variations = self.total.variations();
        let ridge = match ridge {
            Some(ridge) => ridge,
            None if folds == 0 => scale * 1e-3,
            None => choose(scale, decades, |ridge| {
                let errors = self.held_out(&without, |equations| equations.by_cholesky(ridge));
                errors.map_or(f64::NAN, |(errors, _)| mean(nmse(&errors, &variations, 1.0)))
            }),
        };
        let solve = |equations: &Centred| {
            equations.by_cholesky(ridge).or_else(|| equations.by_eigenvalues(ridge))
        };
        let (weights, held_out) = rayon::join(|| solve(&all), || self.held_out(&without, solve));
        let (weights, (errors, fold_weights)) = (weights?, held_out?);
        let validated = self.folds.iter().map(Sums::rows).sum::<f64>() / all.rows;
        Some(Solution {
            ridge,
            train_nmse: nmse(&self.total.squared_errors(weights.as_ref()), &variations, 1.0),
            validation_nmse: if folds > 0 {
                nmse(&errors, &variations, validated)
            } else {
                Vec::new()
            },
            weights: self.expand(weights),
            fold_weights: fold_weights.into_iter().map(|weights| self.expand(weights)).collect(),
        })
    }

    /// Each output's squared error summed over the folds, and each fold's weights.
    fn held_out(
        &self,
        without: &[Centred],
        solve: impl Fn(&Centred) -> Option<Mat<f64>> + Sync,
    ) -> Option<(Vec<f64>, Vec<Mat<f64>>)> {
        let each = without.par_iter().zip(&self.folds).map(|(equations, fold)| {
            let weights = solve(equations)?;
            Some((fold.squared_errors(weights.as_ref()), weights))
        });
        let (errors, weights): (Vec<_>, Vec<_>) =
            each.collect::<Option<Vec<_>>>()?.into_iter().unzip();
        let outputs = errors.first().map_or(0, Vec::len);
        Some(((0..outputs).map(|k| errors.iter().map(|fold| fold[k]).sum()).collect(), weights))
    }

    fn expand(&self, weights: Mat<f64>) -> Mat<f64> {
        let Some(basis) = &self.basis else { return weights };
        let (reduced, bias) = weights.split_at_row(basis.ncols());
        faer::concat![[basis * reduced], [bias]]
    }

    /// The inverse of the regularized sums of [features, 1], where recursive least squares starts.
    pub fn inverse(&self, ridge: f64) -> Option<Mat<f64>> {
        let mut equations = self.total.centred([None, None]);
        let width = equations.gram.nrows();
        equations.cross = Mat::identity(width, width);
        equations.target_means = vec![0.0; width];
        let upper = equations.by_cholesky(ridge).or_else(|| equations.by_eigenvalues(ridge))?;
        let corner = equations.rows.recip()
            - (0..width).map(|j| upper[(width, j)] * equations.feature_means[j]).sum::<f64>();
        Some(Mat::from_fn(width + 1, width + 1, |i, j| {
            if i.min(j) == width { corner } else { upper[(i.max(j), i.min(j))] }
        }))
    }
}

/// Errors over a `share` of the rows, against the variation of all of them. NaN for a constant.
fn nmse(errors: &[f64], variations: &[f64], share: f64) -> Vec<f64> {
    let ratio = |(error, variation): (&f64, &f64)| {
        if *variation > 1e-9 { error / (variation * share) } else { f64::NAN }
    };
    errors.iter().zip(variations).map(ratio).collect()
}

/// The ridge with the least `error`: by steps of two decades around `scale`, then of one and a half.
pub(super) fn choose(scale: f64, decades: i32, error: impl Fn(f64) -> f64 + Sync) -> f64 {
    let centre = scale.log10().round() as i32;
    let ridge = |halves: i32| 10f64.powf(f64::from(halves) / 2.0);
    let mut wanted: Vec<i32> =
        (centre - decades..=centre + 2).step_by(2).map(|decade| 2 * decade).collect();
    let mut tried: Vec<(i32, f64)> = Vec::new();
    for step in [2, 1, 0] {
        tried.par_extend(wanted.into_par_iter().map(|halves| (halves, error(ridge(halves)))));
        let best =
            tried.iter().filter(|(_, error)| error.is_finite()).min_by(|a, b| a.1.total_cmp(&b.1));
        wanted = best
            .filter(|_| step > 0)
            .map_or(Vec::new(), |(best, _)| vec![best - step, best + step]);
    }
    let least = tried.iter().map(|(_, error)| *error).fold(f64::INFINITY, f64::min);
    let near = tried.iter().filter(|(_, error)| *error <= least * (1.0 + NEAR_TIE));
    ridge(near.map(|(halves, _)| *halves).max().unwrap_or(2 * centre))
}

impl Centred {
    /// `None` if the ridge is too small for the rounding in the sums.
    fn by_cholesky(&self, ridge: f64) -> Option<Mat<f64>> {
        let mut factor = self.gram.clone();
        let size = factor.nrows();
        (0..size).for_each(|j| factor[(j, j)] += ridge);
        let mut scratch = MemBuffer::new(llt::factor::cholesky_in_place_scratch::<f64>(
            size,
            Par::Seq,
            Default::default(),
        ));
        let stack = MemStack::new(&mut scratch);
        llt::factor::cholesky_in_place(
            factor.as_mut(),
            Default::default(),
            Par::Seq,
            stack,
            Default::default(),
        )
        .ok()?;
        let mut weights = self.cross.clone();
        solve_lower_triangular_in_place(factor.as_ref(), weights.as_mut(), Par::Seq);
        solve_upper_triangular_in_place(factor.transpose(), weights.as_mut(), Par::Seq);
        self.with_bias(weights)
    }

    /// Leaves out the directions in which the features do not vary, so it works with no ridge.
    fn by_eigenvalues(&self, ridge: f64) -> Option<Mat<f64>> {
        let eigen = self.gram.self_adjoint_eigen(Side::Lower).ok()?;
        let (vectors, values) = (eigen.U(), eigen.S().column_vector());
        let floor = values.iter().fold(0.0, |a: f64, b| a.max(*b)) * f64::EPSILON * 8.0;
        let mut projected = vectors.transpose() * &self.cross;
        for (row, &value) in projected.row_iter_mut().zip(values.iter()) {
            row.iter_mut().for_each(|entry| {
                *entry = if value > floor { *entry / (value + ridge) } else { 0.0 }
            });
        }
        self.with_bias(vectors * projected)
    }

    fn with_bias(&self, weights: Mat<f64>) -> Option<Mat<f64>> {
        let explained = |k: usize| {
            weights.col(k).iter().zip(&self.feature_means).map(|(w, mean)| w * mean).sum::<f64>()
        };
        let bias = Mat::from_fn(1, weights.ncols(), |_, k| self.target_means[k] - explained(k));
        Some(faer::concat![[weights], [bias]]).filter(|weights| weights.is_all_finite())
    }
}
