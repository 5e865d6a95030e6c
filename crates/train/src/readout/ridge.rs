//! Ridge regression from sums: equation 7, with the ridge chosen on held-out folds.

use std::sync::{Mutex, PoisonError};

use faer::{Mat, MatRef, Side};
use rayon::prelude::*;
use sor_eval::{Errors, mean};

use super::factor::Factor;
use super::ladder::Ladder;
use super::sums::{Centred, Sums};
use crate::split::Fold;

/// Products in `f32` cannot measure a smaller NMSE to three digits.
const LEAST_ROUNDED_ERROR: f64 = 1e-5;
/// From so many features on, one fold finds the ridge roughly; and from so many, wholly.
const ROUGHLY_BY_ONE: usize = 400;
const WHOLLY_BY_ONE: usize = 1024;

/// The rows of one regression, as sums.
pub(super) struct Design {
    total: Sums,
    /// Those of each bucket of the folds, unless there is only one.
    buckets: Vec<Sums>,
    /// With fewer rows than features, the sums are in this orthonormal basis of the rows' span.
    basis: Option<Mat<f64>>,
    /// If the products were taken in `f32`: the ridge up to which their rounding would show.
    least_ridge: Option<f64>,
}

/// A fitted regression. Weights are (features + 1) x outputs, bias last.
pub(super) struct Solution {
    /// If one ridge holds for all of it.
    pub ridge: Option<f64>,
    pub weights: Mat<f64>,
    /// The weights fitted without each fold.
    pub fold_weights: Vec<Mat<f64>>,
    /// As far as sums show them, each output's errors on the fitted rows and on held-out ones.
    pub train: Vec<Errors>,
    pub validation: Vec<Errors>,
}

impl Design {
    /// From the sums of each bucket of [`Folds`](crate::split::Folds).
    pub fn new(mut buckets: Vec<Sums>) -> Self {
        let (last, others) = buckets.split_last().expect("at least one bucket");
        if others.is_empty() {
            return Self { total: buckets.remove(0), buckets, basis: None, least_ridge: None };
        }
        let mut total = last.clone();
        others.iter().for_each(|bucket| total.0.merge(&bucket.0));
        Self { total, buckets, basis: None, least_ridge: None }
    }

    /// Of sums that are fit only for ridges above `least`.
    pub fn rounded(self, least: f64) -> Self {
        Self { least_ridge: Some(least), ..self }
    }

    pub fn is_rounded(&self) -> bool {
        self.least_ridge.is_some()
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
            sums.0.add_rows(reduced, targets, &rows, isa);
            sums
        };
        Self {
            basis: Some(qr.compute_thin_Q()),
            ..Self::new((0..count).into_par_iter().map(sums).collect())
        }
    }

    pub fn rows(&self) -> usize {
        self.total.rows() as usize
    }

    /// The mean of the diagonal of the centred sums, or 1 if the features do not vary.
    pub fn scale(&self) -> f64 {
        let (sums, width) = (&self.total.0.sums, self.total.features());
        let scale = (0..width)
            .map(|j| sums[[j, j]] - sums[[width, j]].powi(2) / self.total.rows())
            .sum::<f64>()
            / width as f64;
        if scale <= 1e-200 { 1.0 } else { scale }
    }

    /// The sums of those of `buckets` that have rows.
    fn filled(&self, buckets: &[usize]) -> Vec<&Sums> {
        buckets
            .iter()
            .map(|&bucket| &self.buckets[bucket])
            .filter(|sums| sums.rows() > 0.0)
            .collect()
    }

    /// Fits with `ridge`, or with the best one on `folds` if none is given. `decades` is how far below
    /// the features' own scale the search goes. `None` if the sums are not finite, or too rounded.
    pub fn solve(&self, ridge: Option<f64>, folds: &[Fold], decades: i32) -> Option<Solution> {
        // With nothing to learn from, a readout gives the mean.
        let blank = || {
            self.expand(Mat::zeros(self.total.features() + 1, self.total.0.squared_targets.len()))
        };
        if self.rows() < 2 {
            let (train, validation) = Default::default();
            return Some(Solution {
                ridge,
                weights: blank(),
                fold_weights: vec![blank(); folds.len()],
                train,
                validation,
            });
        }
        let (all, scale) =
            (self.total.centred(&[]), Some(self.scale()).filter(|scale| scale.is_finite())?);
        let trial = |fold: &Fold| {
            let left_out = self.filled(&fold.left_out);
            let has_rows = left_out.iter().map(|sums| sums.rows()).sum::<f64>() < all.rows;
            has_rows.then(|| (self.total.centred(&left_out), self.filled(&fold.held)))
        };
        let trials: Vec<Trial> = folds.par_iter().map(trial).collect();
        let held_rows: f64 =
            trials.iter().flatten().flat_map(|(_, held)| held).map(|sums| sums.rows()).sum();
        // The variance of all the rows is the measure for any of them, and that of a constant is rounding.
        let variances: Vec<f64> = self
            .total
            .variations()
            .iter()
            .map(|&v| if v > 1e-9 { v / all.rows } else { 0.0 })
            .collect();
        let errors = |squares: &[f64], rows: f64| -> Vec<Errors> {
            squares
                .iter()
                .zip(&variances)
                .map(|(squares, &variance)| Errors::of_moments(rows, squares / rows, variance))
                .collect()
        };
        // An output that varies in one fold alone, as a rare class may, would always call for the largest ridge.
        let is_learned = |k: usize| {
            trials
                .iter()
                .flatten()
                .all(|(own, _)| own.cross.col(k).norm_max() > 1e-7 * all.cross.col(k).norm_max())
        };
        let judged = Vec::from_iter((0..variances.len()).filter(|&k| is_learned(k)));
        // The ridge that is chosen has been tried, and need not be solved for again.
        let solved = Mutex::new(Vec::new());
        let ridge = match ridge {
            Some(ridge) => ridge,
            None if held_rows == 0.0 || judged.is_empty() => scale * 1e-3,
            None => {
                let error = |trials: &[Trial], ridge: f64| {
                    let held = held_out(trials, |equations| equations.by_cholesky(ridge));
                    held.map_or(f64::NAN, |held| {
                        let all = errors(&held.0, held_rows);
                        let whole = (trials.len() == folds.len()).then_some((ridge, held));
                        solved.lock().unwrap_or_else(PoisonError::into_inner).extend(whole);
                        mean(judged.iter().map(|&k| all.get(k).map_or(f64::NAN, Errors::nmse)))
                    })
                };
                // Each ridge costs a factorization for each fold, so one fold finds the decade where those are large.
                let one = trials
                    .iter()
                    .rposition(|own| own.as_ref().is_some_and(|(_, held)| !held.is_empty()))
                    .map_or(&trials[..], |last| &trials[last..=last]);
                let (ladder, of_one, of_all) = (
                    Ladder::new(scale, decades),
                    |ridge| error(one, ridge),
                    |ridge| error(&trials, ridge),
                );
                match self.total.features() {
                    WHOLLY_BY_ONE.. if trials.len() >= 3 => ladder.sparse().choose(of_one),
                    ROUGHLY_BY_ONE.. if trials.len() >= 3 => {
                        ladder.sparse().choose_after(of_one, of_all)
                    }
                    _ => ladder.choose(of_all),
                }
            }
        };
        // A ridge that is lost in the rounding of the sums is raised to where it is not.
        let least = all
            .gram
            .diagonal()
            .column_vector()
            .iter()
            .filter(|own| **own > 0.0)
            .fold(scale, |least, own| least.min(*own));
        let ridge = ridge.max(f64::EPSILON * least);
        let is_sound = |weights: &Mat<f64>| {
            self.total
                .squared_errors(weights.as_ref())
                .iter()
                .zip(self.total.variations())
                .all(|(error, all)| *error <= 1.001 * all + 1e-6)
        };
        let raised =
            std::iter::successors(Some(ridge), |own| Some((10.0 * own).max(f64::EPSILON * scale)))
                .take(if self.is_rounded() { 1 } else { 30 });
        let (ridge, weights) = raised
            .into_iter()
            .find_map(|ridge| Some((ridge, all.by_cholesky(ridge).filter(is_sound)?)))?;
        let train = errors(&self.total.squared_errors(weights.as_ref()), all.rows);
        let is_too_fine = |least: f64| {
            least.is_nan()
                || ridge <= least
                || train.iter().any(|own| own.nmse() < LEAST_ROUNDED_ERROR)
        };
        if self.least_ridge.is_some_and(is_too_fine) {
            return None;
        }
        let solve = |equations: &Centred| {
            equations.by_cholesky(ridge).or_else(|| equations.by_eigenvalues(ridge))
        };
        let solved = solved
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
            .into_iter()
            .find(|(own, _)| *own == ridge);
        let (squares, fold_weights) =
            solved.map(|(_, held)| held).or_else(|| held_out(&trials, solve))?;
        Some(Solution {
            ridge: Some(ridge),
            train,
            validation: errors(&squares, held_rows),
            weights: self.expand(weights),
            fold_weights: fold_weights
                .into_iter()
                .map(|own| own.map_or_else(blank, |own| self.expand(own)))
                .collect(),
        })
    }

    fn expand(&self, weights: Mat<f64>) -> Mat<f64> {
        let Some(basis) = &self.basis else { return weights };
        let (reduced, bias) = weights.split_at_row(basis.ncols());
        faer::concat![[basis * reduced], [bias]]
    }

    /// The inverse of the regularized sums of [features, 1], where recursive least squares starts.
    pub fn inverse(&self, ridge: f64) -> Option<Mat<f64>> {
        let mut equations = self.total.centred(&[]);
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

/// The equations that a fold is fitted to, if it has any, and the sums that it holds out.
type Trial<'a> = Option<(Centred, Vec<&'a Sums>)>;
type FoldWeights = Vec<Option<Mat<f64>>>;

/// Each output's squared error summed over the folds, and each fold's weights.
fn held_out(
    trials: &[Trial],
    solve: impl Fn(&Centred) -> Option<Mat<f64>> + Sync,
) -> Option<(Vec<f64>, FoldWeights)> {
    let each = trials.par_iter().map(|trial| {
        let Some((equations, held)) = trial else { return Some((Vec::new(), None)) };
        let weights = solve(equations)?;
        Some((
            held.iter().map(|sums| sums.squared_errors(weights.as_ref())).collect(),
            Some(weights),
        ))
    });
    let (errors, weights): (Vec<Vec<Vec<f64>>>, _) =
        each.collect::<Option<Vec<_>>>()?.into_iter().unzip();
    let errors = errors.concat();
    let outputs = errors.first().map_or(0, Vec::len);
    Some(((0..outputs).map(|k| errors.iter().map(|held| held[k]).sum()).collect(), weights))
}

impl Centred {
    /// `None` if the ridge is too small for the rounding in the sums.
    fn by_cholesky(&self, ridge: f64) -> Option<Mat<f64>> {
        self.with_bias(Factor::new(&self.gram, std::iter::repeat(ridge))?.solve(self.cross.clone()))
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
