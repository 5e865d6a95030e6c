//! Ridge regression from the triangular factor R of the rows [1, features, targets].
//!
//! Sums of products square the condition of the problem, and so lose half the digits of nearly exact
//! data. R keeps them, and the factors of two sets of rows merge as their sums would.

use faer::{Col, Mat, MatRef};
use rayon::prelude::*;
use sor_eval::{Errors, mean};

use super::ladder::Ladder;
use super::ridge::Solution;
use crate::split::Fold;

/// The factor of the rows so far, and those that have yet to join it.
#[derive(Clone)]
pub(super) struct Triangle {
    factor: Mat<f64>,
    waiting: Vec<f64>,
    rows: usize,
}

fn merged<'a>(parts: impl IntoIterator<Item = MatRef<'a, f64>>, width: usize) -> Mat<f64> {
    let parts = Vec::from_iter(parts.into_iter().filter(|part| part.nrows() > 0));
    let (mut stacked, mut first) =
        (Mat::zeros(parts.iter().map(MatRef::nrows).sum::<usize>().max(width), width), 0);
    for part in &parts {
        stacked.subrows_mut(first, part.nrows()).copy_from(part);
        first += part.nrows();
    }
    stacked.qr().thin_R().to_owned()
}

impl Triangle {
    /// Of no rows, each of which will have `width` values.
    pub fn new(width: usize) -> Self {
        Self { factor: Mat::zeros(0, width), waiting: Vec::new(), rows: 0 }
    }

    /// Takes a row's `features` and `targets`.
    pub fn push(&mut self, features: &[f64], targets: &[f64]) {
        self.waiting.extend([1.0].iter().chain(features).chain(targets));
        self.rows += 1;
        if self.waiting.len() >= self.factor.ncols() * (6 * self.factor.ncols()).max(2048) {
            self.settle();
        }
    }

    fn settle(&mut self) {
        let width = self.factor.ncols();
        if !self.waiting.is_empty() {
            self.factor = merged(
                [
                    self.factor.as_ref(),
                    MatRef::from_row_major_slice(&self.waiting, self.waiting.len() / width, width),
                ],
                width,
            );
            self.waiting.clear();
        }
    }

    /// Each target's summed squared error under `weights`, which have their bias last.
    fn squared_errors(&self, weights: &Mat<f64>) -> Vec<f64> {
        let (features, factor) = (weights.nrows() - 1, &self.factor);
        let outputs = factor.subcols(1, features) * weights.subrows(0, features)
            + factor.subcols(0, 1) * weights.subrows(features, 1);
        (outputs - factor.subcols(1 + features, weights.ncols()))
            .col_iter()
            .map(|own| own.squared_norm_l2())
            .collect()
    }
}

/// The regression on some rows, for any ridge: with U S Vᵀ their centred features, W = V S (S² + ridge)⁻¹ Uᵀ Y.
struct Decomposed {
    directions: Mat<f64>,
    sizes: Col<f64>,
    projected: Mat<f64>,
    /// Of the features, and then of the targets.
    means: Vec<f64>,
}

impl Decomposed {
    fn of(factor: &Mat<f64>, features: usize) -> Option<Self> {
        let centred = factor.subrows(1, features);
        let svd = (factor.is_all_finite() && factor[(0, 0)] != 0.0)
            .then(|| centred.subcols(1, features).thin_svd().ok())??;
        let projected =
            svd.U().transpose() * centred.subcols(1 + features, factor.ncols() - 1 - features);
        let means = factor.row(0).iter().skip(1).map(|sum| sum / factor[(0, 0)]).collect();
        Some(Self {
            directions: svd.V().to_owned(),
            sizes: svd.S().column_vector().to_owned(),
            projected,
            means,
        })
    }

    fn weights(&self, ridge: f64) -> Mat<f64> {
        let features = self.sizes.nrows();
        let gains = Col::from_fn(features, |j| self.sizes[j] / (self.sizes[j].powi(2) + ridge));
        let weights = &self.directions * (gains.as_diagonal() * &self.projected);
        let (of_features, of_targets) = self.means.split_at(features);
        let bias = faer::RowRef::from_slice(of_targets).as_mat()
            - faer::RowRef::from_slice(of_features).as_mat() * &weights;
        faer::concat![[weights], [bias]]
    }
}

/// The rows of one regression, as the factors of the buckets of its folds.
pub(super) struct Triangles {
    buckets: Vec<Triangle>,
    total: Triangle,
    /// Of all rows, and of those that each fold is fitted to, as far as there are any.
    whole: Option<Decomposed>,
    folds: Vec<Option<Decomposed>>,
    features: usize,
}

impl Triangles {
    pub fn new(mut buckets: Vec<Triangle>, features: usize, folds: &[Fold]) -> Self {
        buckets.par_iter_mut().for_each(Triangle::settle);
        let width = buckets[0].factor.ncols();
        let without = |left_out: &[usize]| {
            merged(
                buckets
                    .iter()
                    .enumerate()
                    .filter(|(k, _)| !left_out.contains(k))
                    .map(|(_, own)| own.factor.as_ref()),
                width,
            )
        };
        let ((factor, whole), folds) = rayon::join(
            || {
                Some(without(&[]))
                    .map(|factor| (factor.clone(), Decomposed::of(&factor, features)))
                    .expect("just made")
            },
            || {
                folds
                    .par_iter()
                    .map(|fold| Decomposed::of(&without(&fold.left_out), features))
                    .collect()
            },
        );
        let total = Triangle {
            factor,
            waiting: Vec::new(),
            rows: buckets.iter().map(|own| own.rows).sum(),
        };
        Self { buckets, total, whole, folds, features }
    }

    pub fn rows(&self) -> usize {
        self.total.rows
    }

    /// The mean of the diagonal of the centred sums, or 1 if the features do not vary.
    pub fn scale(&self) -> f64 {
        self.whole
            .as_ref()
            .map(|own| own.sizes.squared_norm_l2() / self.features as f64)
            .filter(|scale| *scale > 1e-200)
            .unwrap_or(1.0)
    }

    /// As [`Design::solve`](super::ridge::Design::solve). `folds` are all that it was made with, or none.
    pub fn solve(&self, ridge: Option<f64>, folds: &[Fold], decades: i32) -> Option<Solution> {
        let (whole, outputs) =
            (self.whole.as_ref()?, self.total.factor.ncols() - 1 - self.features);
        let variation = |k: usize| {
            self.total
                .factor
                .col(1 + self.features + k)
                .subrows(1, self.features + outputs)
                .squared_norm_l2()
        };
        let errors = |squares: &[f64], rows: usize| {
            let of = |(k, squares): (usize, &f64)| {
                Errors::of_moments(
                    rows as f64,
                    squares / rows as f64,
                    variation(k) / self.rows() as f64,
                )
            };
            Vec::from_iter(squares.iter().enumerate().map(of))
        };
        let held_out = |ridge: f64| {
            let (mut squares, mut rows, mut each) = (vec![0.0; outputs], 0, Vec::new());
            for (fold, own) in folds.iter().zip(&self.folds) {
                each.push(own.as_ref().map_or_else(
                    || Mat::zeros(self.features + 1, outputs),
                    |own| own.weights(ridge),
                ));
                for held in fold
                    .held
                    .iter()
                    .map(|&bucket| &self.buckets[bucket])
                    .filter(|held| held.rows > 0 && own.is_some())
                {
                    squares
                        .iter_mut()
                        .zip(held.squared_errors(&each[each.len() - 1]))
                        .for_each(|(sum, own)| *sum += own);
                    rows += held.rows;
                }
            }
            (errors(&squares, rows), each)
        };
        let ridge = ridge.unwrap_or_else(|| {
            Ladder::new(self.scale(), decades)
                .choose(|ridge| mean(held_out(ridge).0.iter().map(Errors::nmse)))
        });
        // A direction smaller than this is rounding.
        let ridge = ridge.max((f64::EPSILON * whole.sizes[0]).powi(2)).max(1e-300);
        let (weights, (validation, fold_weights)) = (whole.weights(ridge), held_out(ridge));
        let train = errors(&self.total.squared_errors(&weights), self.rows());
        weights.is_all_finite().then_some(Solution {
            ridge: Some(ridge),
            weights,
            fold_weights,
            train,
            validation,
        })
    }
}
