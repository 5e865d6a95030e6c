//! Reaches another loss than the squared one by steps which all use one factorization.
//! With R the residuals, ψ their clipping to ±δ, κ the share of them within that, and Λ the ridges:
//!
//! ```text
//! W ← W + (XᵀX + Λ)⁻¹ (Xᵀψ(R) − κ Λ W) / κ
//! ```
//!
//! Under the margin loss, ψ is zero for an output past a target on its bound, and the steps have momentum.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use rayon::prelude::*;

use super::{Bucket, Sample, TASK};
use crate::readout::factor::Factor;

/// Rows that stay in the cache between their outputs and their share of the gradient.
const BLOCK: usize = 64;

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

/// Some weights side by side, in `f32`.
pub(super) fn narrow(each: &[&Mat<f64>]) -> Mat<f32> {
    let columns =
        Vec::from_iter(each.iter().flat_map(|own| (0..own.ncols()).map(|k| own.col_as_slice(k))));
    Mat::from_fn(each[0].nrows(), columns.len(), |j, k| columns[k][j] as f32)
}

/// Turns row-major `targets` into the residuals of `weights` on `features`.
pub(super) fn subtract_outputs(targets: &mut [f32], features: MatRef<f32>, weights: &Mat<f32>) {
    let rows = features.nrows();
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
        let mut gram = Mat::zeros(width, width);
        rows.buckets.iter().for_each(|&bucket| gram += &rows.sample.grams[bucket]);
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

    /// Moves on along the last step, which came from the weights `last`.
    fn coast(&mut self, last: &mut Mat<f64>) {
        let momentum = self.steps.saturating_sub(1) as f64 / (self.steps + 2) as f64;
        let onward = &self.weights + momentum * (&self.weights - &*last);
        *last = std::mem::replace(&mut self.weights, onward);
    }

    fn step(&mut self, Pull { mut gradient, sums }: Pull, ridges: &[f64], factor: &Factor<f64>) {
        let rows = self.rows.count().max(1) as f32;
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
}

/// Has `fits` take a step for each of `widths`, which are δ over the mean absolute residual.
/// Their ridge is the `given` one, or else goes by `decades`.
pub(super) fn descend(
    fits: &mut [Fit],
    (given, decades): (Option<f64>, &[f64]),
    widths: Vec<f32>,
) -> Option<()> {
    let prepare = |fit: &Fit| {
        let ridges = fit.ridges(given, decades);
        Some((Factor::new(&fit.gram, ridges.iter().copied())?, ridges, fit.weights.clone()))
    };
    let mut prepared: Vec<_> = fits.par_iter().map(prepare).collect::<Option<_>>()?;
    for width in widths {
        for (fit, (.., last)) in fits.iter_mut().zip(&mut prepared) {
            if fit.rows.sample.buckets.iter().any(|bucket| !bucket.sides.is_empty()) {
                fit.coast(last);
            }
        }
        let each = (pulls(fits, width), &mut *fits, &prepared).into_par_iter();
        each.for_each(|(pull, fit, (factor, ridges, _))| fit.step(pull, ridges, factor));
    }
    Some(())
}

/// The pull on each of `fits`. A pass waits for memory, so each row is read once for all that have it.
pub(super) fn pulls(fits: &[Fit], width: f32) -> Vec<Pull> {
    let Some(sample) = fits.first().map(|fit| fit.rows.sample) else { return Vec::new() };
    let buckets = sample.buckets.iter().enumerate();
    let passes =
        Vec::from_iter(buckets.filter_map(|(index, bucket)| Pass::new(fits, index, bucket, width)));
    let tasks = passes.iter().flat_map(|pass| {
        (0..pass.bucket.reaches.len()).step_by(TASK / 2).map(move |first| (pass, first))
    });
    let found: Vec<_> = Vec::from_iter(tasks)
        .into_par_iter()
        .map(|(pass, first)| (pass, pass.over(first..first + TASK / 2)))
        .collect();
    let blank = |_| Pull {
        gradient: Mat::zeros(sample.width(), sample.outputs),
        sums: vec![[0.0; 3]; sample.outputs],
    };
    let mut pulls = Vec::from_iter(fits.iter().map(blank));
    for (pass, (gradient, sums)) in found {
        let places = pass
            .fits
            .iter()
            .flat_map(|&(fit, _)| (0..sample.outputs).map(move |output| (fit, output)));
        for (column, (fit, output)) in places.enumerate() {
            super::add(pulls[fit].gradient.col_as_slice_mut(output), gradient.col_as_slice(column));
            pulls[fit].sums[output]
                .iter_mut()
                .zip(&sums)
                .for_each(|(all, own)| *all += own[column]);
        }
    }
    pulls
}

/// A bucket, and the outputs of the fits that have it side by side.
struct Pass<'a> {
    bucket: &'a Bucket,
    /// The place of each, and whether this is its edge.
    fits: Vec<(usize, bool)>,
    /// Before the first step they are all zero.
    weights: Option<Mat<f32>>,
    limits: Vec<f32>,
}

impl<'a> Pass<'a> {
    fn new(all: &[Fit], index: usize, bucket: &'a Bucket, width: f32) -> Option<Self> {
        let (places, fits): (Vec<_>, Vec<_>) = all
            .iter()
            .enumerate()
            .filter(|(_, fit)| fit.rows.buckets.contains(&index))
            .map(|(place, fit)| ((place, fit.rows.edge == Some(index)), fit))
            .unzip();
        let weights = (fits.first()?.steps > 0)
            .then(|| narrow(&Vec::from_iter(fits.iter().map(|fit| &fit.weights))));
        let limit = |size: &f32| if width.is_finite() { width * size } else { f32::MAX };
        Some(Self {
            bucket,
            fits: places,
            weights,
            limits: fits.iter().flat_map(|fit| &fit.sizes).map(limit).collect(),
        })
    }

    /// Xᵀψ(R) over some of the bucket's `rows`, and each of the [sums](Pull::sums).
    fn over(&self, rows: Range<usize>) -> (Mat<f32>, [Vec<f32>; 3]) {
        let (bucket, columns, end) =
            (self.bucket, self.limits.len(), rows.end.min(self.bucket.reaches.len()));
        let (outputs, mut sums) = (columns / self.fits.len(), [(); 3].map(|()| vec![0.0; columns]));
        let (mut gradient, mut residuals) =
            (Mat::zeros(bucket.matrix().ncols(), columns), Vec::new());
        for rows in (rows.start..end).step_by(BLOCK).map(|first| first..end.min(first + BLOCK)) {
            let features = bucket.matrix().subrows(rows.start, rows.len());
            residuals.clear();
            for targets in
                bucket.targets[rows.start * outputs..rows.end * outputs].chunks_exact(outputs)
            {
                self.fits.iter().for_each(|_| residuals.extend_from_slice(targets));
            }
            self.weights
                .iter()
                .for_each(|weights| subtract_outputs(&mut residuals, features, weights));
            for (row, all) in rows.clone().zip(residuals.chunks_exact_mut(columns)) {
                for (own, &(_, is_edge)) in all.chunks_exact_mut(outputs).zip(&self.fits) {
                    if self.weights.is_some() {
                        forgive(own, bucket.sides.get(row * outputs..).unwrap_or_default());
                    }
                    if is_edge {
                        own[bucket.reaches[row]..].fill(f32::NAN);
                    }
                }
                clip(all, &self.limits, &mut sums);
            }
            let residuals = MatRef::from_row_major_slice(&residuals, rows.len(), columns);
            matmul(&mut gradient, Accum::Add, features.transpose(), residuals, 1.0, Par::Seq);
        }
        (gradient, sums)
    }
}

/// Applies ψ to one row's `residuals`, of which a NaN counts for nothing, and adds them to the [sums](Pull::sums).
fn clip(residuals: &mut [f32], limits: &[f32], [sizes, within, known]: &mut [Vec<f32>; 3]) {
    for ((((residual, &limit), size), within), known) in
        residuals.iter_mut().zip(limits).zip(sizes).zip(within).zip(known)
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
