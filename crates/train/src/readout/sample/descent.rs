//! Reaches another loss than the squared one by steps which all use one factorization.
//! With R the residuals, ψ their clipping to ±δ, κ the share of them within that, and Λ the ridges:
//!
//! ```text
//! W ← W + (XᵀX + Λ)⁻¹ (Xᵀψ(R) − κ Λ W) / κ
//! ```
//!
//! Under the margin loss, ψ is zero for an output past a target on its bound, and the steps have momentum.

use faer::linalg::matmul::matmul;
use faer::linalg::solvers::{Llt, Solve};
use faer::{Accum, Mat, MatMut, MatRef, Par, Side};
use rayon::prelude::*;

use super::{BLOCK, Sample, TASK, add};

/// Some buckets, of which the `edge` is used only up to its reaches.
pub(super) struct Subset<'a> {
    pub sample: &'a Sample,
    pub buckets: Vec<usize>,
    pub edge: Option<usize>,
}

/// A ridge regression on some rows, on its way to its loss.
pub(super) struct Fit<'a> {
    pub rows: Subset<'a>,
    pub gram: Mat<f64>,
    pub weights: Mat<f64>,
    /// Each output's mean absolute residual, as last seen.
    pub sizes: Vec<f32>,
    /// The steps that have led to the weights.
    pub steps: usize,
}

/// What one pass over some rows finds of their residuals.
pub(super) struct Pull {
    /// Xᵀψ(R).
    pub gradient: Mat<f64>,
    /// For each output: the sum of |R|, the residuals within ±δ, and all that are known.
    pub sums: Vec<[f32; 3]>,
}

pub(super) fn narrow(weights: &Mat<f64>) -> Mat<f32> {
    Mat::from_fn(weights.nrows(), weights.ncols(), |j, k| weights[(j, k)] as f32)
}

/// Turns row-major `targets` into the residuals of `weights` on `features`.
pub(super) fn subtract_outputs(targets: &mut [f32], features: &[f32], weights: &Mat<f32>) {
    let rows = features.len() / weights.nrows();
    let features = MatRef::from_row_major_slice(features, rows, weights.nrows());
    matmul(
        MatMut::from_row_major_slice_mut(targets, rows, weights.ncols()),
        Accum::Add,
        features,
        weights,
        -1.0,
        Par::Seq,
    );
}

/// Sets the residuals of outputs that are past a target on its bound to zero.
pub(super) fn forgive(residuals: &mut [f32], sides: &[f32]) {
    residuals.iter_mut().zip(sides).for_each(|(residual, side)| {
        *residual = if *residual * side < 0.0 { 0.0 } else { *residual }
    });
}

impl Subset<'_> {
    pub fn count(&self) -> usize {
        self.buckets.iter().map(|&bucket| self.sample.buckets[bucket].reaches.len()).sum()
    }
}

impl<'a> Fit<'a> {
    pub fn new(rows: Subset<'a>) -> Self {
        let (width, outputs) = (rows.sample.width(), rows.sample.outputs);
        let gram = rows
            .buckets
            .iter()
            .fold(Mat::zeros(width, width), |sum, &bucket| sum + &rows.sample.grams[bucket]);
        Self {
            rows,
            gram,
            weights: Mat::zeros(width, outputs),
            sizes: vec![1.0; outputs],
            steps: 0,
        }
    }

    /// What is added to each feature's diagonal: the `given` ridge, or else its group's.
    pub fn ridges(&self, given: Option<f64>, decades: &[f64]) -> Vec<f64> {
        let (rows, mut ridges) = (self.rows.count().max(1) as f64, Vec::new());
        for ((features, variance), decade) in self.rows.sample.groups.iter().zip(decades) {
            ridges.resize(features.end, given.unwrap_or(10f64.powf(*decade) * rows * variance));
        }
        // Even the bias has a little, or a few rows would pass their drift on as a law.
        ridges.push(10.0);
        ridges
    }

    pub fn factor(&self, ridges: &[f64]) -> Option<Llt<f64>> {
        let mut system = self.gram.clone();
        ridges.iter().enumerate().for_each(|(j, ridge)| system[(j, j)] += ridge);
        system.llt(Side::Lower).ok()
    }

    /// Takes a step for each of `widths`, which are δ over the mean absolute residual.
    pub fn descend(&mut self, ridges: &[f64], widths: impl Iterator<Item = f32>) -> Option<()> {
        let (factor, rows) = (self.factor(ridges)?, self.rows.count().max(1) as f32);
        let has_margins = self.rows.sample.buckets.iter().any(|bucket| !bucket.sides.is_empty());
        let mut last = self.weights.clone();
        for width in widths {
            if has_margins && self.steps > 1 {
                let onward = &self.weights
                    + (self.steps - 1) as f64 / (self.steps + 2) as f64 * (&self.weights - &last);
                last = std::mem::replace(&mut self.weights, onward);
            } else if has_margins {
                last = self.weights.clone();
            }
            let Pull { mut gradient, sums } = self.pull(width);
            for (output, [size, within, known]) in sums.into_iter().enumerate() {
                // Past twice the plain step, the directions in which all residuals are small would swing.
                let share = f64::from(within / rows).max(0.05);
                let step = share.recip().min(1.9);
                let each = gradient
                    .col_as_slice_mut(output)
                    .iter_mut()
                    .zip(self.weights.col_as_slice(output))
                    .zip(ridges);
                each.for_each(|((pull, weight), ridge)| {
                    *pull = step * (*pull - share * ridge * weight)
                });
                self.sizes[output] = size / known.max(1.0);
            }
            self.weights += factor.solve(gradient);
            self.steps += 1;
        }
        Some(())
    }

    pub fn pull(&self, width: f32) -> Pull {
        let (sample, weights) = (self.rows.sample, narrow(&self.weights));
        let (features, outputs) = weights.shape();
        let limits: Vec<f32> = self
            .sizes
            .iter()
            .map(|size| if width.is_finite() { width * size } else { f32::MAX })
            .collect();
        let of_task = |&(index, first): &(usize, usize)| {
            let (bucket, mut sums) = (&sample.buckets[index], [(); 3].map(|()| vec![0.0; outputs]));
            let (end, mut gradient) =
                (bucket.reaches.len().min(first + TASK), Mat::<f32>::zeros(features, outputs));
            for rows in (first..end).step_by(BLOCK).map(|first| first..end.min(first + BLOCK)) {
                let own = &bucket.features[rows.start * features..rows.end * features];
                let mut residuals =
                    bucket.targets[rows.start * outputs..rows.end * outputs].to_vec();
                if self.steps > 0 {
                    subtract_outputs(&mut residuals, own, &weights);
                    forgive(
                        &mut residuals,
                        bucket
                            .sides
                            .get(rows.start * outputs..rows.end * outputs)
                            .unwrap_or_default(),
                    );
                }
                for (row, &reach) in
                    residuals.chunks_exact_mut(outputs).zip(&bucket.reaches[rows.clone()])
                {
                    if self.rows.edge == Some(index) {
                        row[reach..].fill(f32::NAN);
                    }
                    let [sizes, within, known] = &mut sums;
                    for ((((residual, &limit), size), within), known) in
                        row.iter_mut().zip(&limits).zip(sizes).zip(within).zip(known)
                    {
                        let (is_known, value) =
                            (!residual.is_nan(), if residual.is_nan() { 0.0 } else { *residual });
                        (*size, *known) = (*size + value.abs(), *known + f32::from(is_known));
                        *within += f32::from(is_known & (value.abs() <= limit));
                        *residual = if value > limit {
                            limit
                        } else if value < -limit {
                            -limit
                        } else {
                            value
                        };
                    }
                }
                let [own, residuals] = [(own, features), (&residuals, outputs)]
                    .map(|(v, width)| MatRef::from_row_major_slice(v, rows.len(), width));
                matmul(&mut gradient, Accum::Add, own.transpose(), residuals, 1.0, Par::Seq);
            }
            (gradient, sums)
        };
        let tasks = self.rows.buckets.iter().flat_map(|&b| {
            (0..sample.buckets[b].reaches.len()).step_by(TASK).map(move |first| (b, first))
        });
        let mut pull =
            Pull { gradient: Mat::zeros(features, outputs), sums: vec![[0.0; 3]; outputs] };
        for (gradient, sums) in
            tasks.collect::<Vec<_>>().par_iter().map(of_task).collect::<Vec<_>>()
        {
            add(&mut pull.gradient, &gradient);
            pull.sums
                .iter_mut()
                .enumerate()
                .for_each(|(k, all)| *all = [0, 1, 2].map(|term| all[term] + sums[term][k]));
        }
        pull
    }
}
