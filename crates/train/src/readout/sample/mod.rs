//! A readout from a sample of rows that is held in memory.
//!
//! Holding the rows allows what sums do not: targets that are known only in part, a ridge for each
//! group of features, the absolute error and the margin loss.
mod descent;

use std::ops::Range;
use std::slice::from_mut;

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, Mat, MatRef, Par};
use rayon::prelude::*;

use self::descent::{Fit, Pull, Subset, descend, forgive, narrow, pulls, subtract_outputs};
use super::factor::Factor;
use super::ridge::Solution;
use crate::spec::Loss;
use crate::split::Fold;
use crate::survey::{Moments, Summary};

/// Rows that one thread multiplies in `f32`, before their sums go on in `f64`.
const TASK: usize = 2048;
/// A row whose features are over this many times the usual size is weighted down to that.
const LEVERAGE: f32 = 2.0;
/// The same for the targets of a series on its own scale.
const OUTBURST: f32 = 30.0;
/// The ridges that are tried: powers of ten, times the rows and the features' variance.
const DECADES: Range<f64> = -5.0..3.0;
/// The held-out rows of each bucket that the ridges are chosen on.
const JUDGED_ROWS: usize = 3000;

/// δ over the mean absolute residual step by step, and how many steps the margin loss takes in their place.
type Stage = (&'static [f32], usize);
/// Far from the fit; near it, for a fold; and near it, for all rows.
const APPROACH: Stage = (&[f32::INFINITY, 2.0], 4);
const REFINEMENT: Stage = (&[1.0, 0.5], 6);
const FINISH: Stage = (&[1.0, 0.5, 0.3], 12);

/// Rows of one bucket of the folds.
#[derive(Clone, Default)]
pub(super) struct Bucket {
    /// Row by row, each with a 1 after its features.
    pub features: Vec<f32>,
    /// Row by row, with NaN where one is missing.
    pub targets: Vec<f32>,
    /// Under the margin loss, for each target: 1 on its upper bound, −1 on its lower, and otherwise 0.
    pub sides: Vec<f32>,
    /// For each row, the outputs whose targets lie before the next fold.
    pub reaches: Vec<usize>,
}

impl Bucket {
    pub fn append(&mut self, next: &Self) {
        self.features.extend(&next.features);
        self.targets.extend(&next.targets);
        self.sides.extend(&next.sides);
        self.reaches.extend(&next.reaches);
    }

    fn matrix(&self) -> MatRef<'_, f32> {
        MatRef::from_row_major_slice(
            &self.features,
            self.reaches.len(),
            self.features.len() / self.reaches.len(),
        )
    }
}

pub(super) struct Sample {
    buckets: Vec<Bucket>,
    /// Each bucket's XᵀX, on and below the diagonal.
    grams: Vec<Mat<f64>>,
    /// What each feature was multiplied by, and what was then taken from it.
    gains: Vec<f32>,
    means: Vec<f32>,
    /// The features of each group, and their mean variance.
    groups: Vec<(Range<usize>, f64)>,
    outputs: usize,
}

impl Sample {
    /// `groups` are the sizes of the groups of features: the states, and then the transform's.
    pub fn new(
        mut buckets: Vec<Bucket>,
        groups: &[usize],
        outputs: usize,
        standardize: bool,
    ) -> Self {
        let width = groups.iter().sum::<usize>() + 1;
        let (gains, offsets) = if standardize {
            standardized(&mut buckets, width)
        } else {
            (vec![1.0; width], vec![0.0; width])
        };
        let rows = || buckets.iter().flat_map(|bucket| bucket.features.chunks_exact(width));
        let measured =
            if groups.len() > 1 { groups[0]..groups[0] + groups[1] } else { 0..width - 1 };
        let size = |row: &[f32]| {
            ndarray::aview1(&row[measured.clone()])
                .dot(&ndarray::aview1(&row[measured.clone()]))
                .sqrt()
        };
        let (mut weights, mut sums) =
            (tamed(rows().map(size).collect(), LEVERAGE), vec![0.0; width]);
        if groups.len() > 1 {
            // On its own scale, a series that wakes after a long rest has targets of any size.
            let size =
                |row: &[f32]| row.iter().fold(0.0, |most: f32, target| most.max(target.abs()));
            let sizes = buckets
                .iter()
                .flat_map(|bucket| bucket.targets.chunks_exact(outputs))
                .map(size)
                .collect();
            weights
                .iter_mut()
                .zip(tamed(sizes, OUTBURST))
                .for_each(|(weight, own)| *weight = weight.min(own));
        }
        for (row, weight) in rows().zip(&weights) {
            sums.iter_mut()
                .zip(row)
                .for_each(|(sum, value)| *sum += f64::from(value * weight * weight));
        }
        let mut means: Vec<f32> =
            sums.iter().map(|sum| (sum / sums[width - 1].max(1e-30)) as f32).collect();
        means[width - 1] = 0.0;
        let mut weights = &weights[..];
        for Bucket { features, targets, reaches, .. } in &mut buckets {
            let own = weights.split_off(..reaches.len()).expect("a weight for each row");
            let rows =
                features.par_chunks_exact_mut(width).zip(targets.par_chunks_exact_mut(outputs));
            rows.zip(own).with_min_len(TASK / 8).for_each(|((row, targets), weight)| {
                row.iter_mut()
                    .zip(&means)
                    .for_each(|(value, mean)| *value = (*value - mean) * weight);
                targets.iter_mut().for_each(|target| *target *= weight);
            });
        }
        let grams: Vec<Mat<f64>> =
            buckets.par_iter().map(|bucket| gram(&bucket.features, width)).collect();
        let (count, mut first) =
            (buckets.iter().map(|bucket| bucket.reaches.len()).sum::<usize>(), 0);
        let group = |&size: &usize| {
            let own = first..first + size;
            let total: f64 =
                grams.iter().flat_map(|gram| own.clone().map(move |j| gram[(j, j)])).sum();
            first += size;
            (own, (total / (size * count) as f64).max(1e-12))
        };
        let groups = groups.iter().filter(|&&size| size > 0).map(group).collect();
        means.iter_mut().zip(offsets).for_each(|(mean, offset)| *mean += offset);
        Self { buckets, grams, gains, means, groups, outputs }
    }

    pub fn rows(&self) -> usize {
        self.buckets.iter().map(|bucket| bucket.reaches.len()).sum()
    }

    fn width(&self) -> usize {
        self.means.len()
    }

    /// Fits with `ridge`, or with the best one for each group. `None` if the rows are not finite.
    pub fn solve(&self, ridge: Option<f64>, folds: &[Fold], loss: Loss) -> Option<Solution> {
        let Some(given) = ridge else { return self.fit(None, folds, loss) };
        // Sums in `f32` hold no more than this. Their rounding adds up over the features, and the more so if those are alike.
        let rounding = |(features, variance): &(Range<usize>, f64)| {
            1e-6 * self.rows() as f64 * variance * (features.len() as f64 / 250.0).max(1.0)
        };
        let least = self.groups.iter().map(rounding).fold(0.0, f64::max);
        [1.0, 10.0, 100.0]
            .iter()
            .find_map(|times| self.fit(Some(given.max(times * least)), folds, loss))
    }

    fn fit(&self, ridge: Option<f64>, folds: &[Fold], loss: Loss) -> Option<Solution> {
        let all = 0..self.buckets.len();
        let fitted = |fold: &Fold| {
            all.clone().filter(|b| !fold.left_out.contains(b) || fold.edge == Some(*b)).collect()
        };
        let schedule = |(widths, steps): Stage| match loss {
            Loss::Absolute => widths.to_vec(),
            Loss::Squared => vec![f32::INFINITY; widths.len()],
            Loss::Margin => vec![f32::INFINITY; steps],
        };
        // A handful of rows cannot show that a small ridge is safe.
        let mut decades = vec![if self.rows() < 40 { 0.5 } else { -1.5 }; self.groups.len()];
        let start =
            |fold: &Fold| Fit::new(Subset { sample: self, buckets: fitted(fold), edge: fold.edge });
        let mut fits: Vec<Fit> = folds.par_iter().map(start).collect();
        descend(&mut fits, (ridge, &decades), schedule(APPROACH))?;
        if ridge.is_none() {
            decades = self.choose(&fits, folds, decades, loss);
        }
        descend(&mut fits, (ridge, &decades), schedule(REFINEMENT))?;
        let mut whole = Fit::new(Subset { sample: self, buckets: all.collect(), edge: None });
        match fits.last().filter(|fit| fit.rows.count() >= 2) {
            Some(last) => {
                (whole.weights, whole.sizes, whole.steps) =
                    (last.weights.clone(), last.sizes.clone(), last.steps)
            }
            None => descend(from_mut(&mut whole), (ridge, &decades), schedule(APPROACH))?,
        }
        descend(from_mut(&mut whole), (ridge, &decades), schedule(FINISH))?;
        let (weights, fold_weights) = (
            self.uncentred(whole.weights),
            fits.into_iter().map(|fit| self.uncentred(fit.weights)).collect(),
        );
        weights.is_all_finite().then_some(Solution {
            ridge,
            weights,
            fold_weights,
            train: Vec::new(),
            validation: Vec::new(),
        })
    }

    /// The decade of each group's ridge, found one group at a time. The residuals of the `fits` are
    /// clipped once, and every ridge is tried on the targets that this leaves.
    fn choose(&self, fits: &[Fit], folds: &[Fold], mut decades: Vec<f64>, loss: Loss) -> Vec<f64> {
        let width = if loss == Loss::Absolute { 2.0 } else { f32::INFINITY };
        let cross = |fit: &Fit, Pull { mut gradient, .. }| {
            let whole = BlockStructure::Rectangular;
            for (half, shape) in [
                (fit.gram.as_ref(), BlockStructure::TriangularLower),
                (fit.gram.transpose(), BlockStructure::StrictTriangularUpper),
            ] {
                triangular::matmul(
                    &mut gradient,
                    whole,
                    Accum::Add,
                    half,
                    shape,
                    &fit.weights,
                    whole,
                    1.0,
                    Par::Seq,
                );
            }
            gradient
        };
        let usable = (fits, folds, pulls(fits, width))
            .into_par_iter()
            .filter(|(fit, ..)| fit.rows.count() >= 2);
        let usable: Vec<_> = usable
            .map(|(fit, fold, pull)| (fit, cross(fit, pull), self.judged(&fold.held)))
            .collect();
        let error = |decades: &[f64]| {
            let of_fold = |(fit, cross, held): &(&Fit, Mat<f64>, Vec<Judged>)| {
                let Some(factor) = Factor::new(&fit.gram, fit.ridges(None, decades)) else {
                    return f64::INFINITY;
                };
                let weights = narrow(&[&factor.solve(cross.clone())]);
                held.par_iter()
                    .map(|own| own.error(&weights, loss))
                    .collect::<Vec<f64>>()
                    .iter()
                    .sum()
            };
            usable.par_iter().map(of_fold).collect::<Vec<f64>>().iter().sum::<f64>()
        };
        let judged: usize =
            usable.iter().flat_map(|(.., held)| held).map(|own| own.features.nrows()).sum();
        let mut least = error(&decades);
        // The series' own features come first, since the others only add to those.
        let order = (1..decades.len())
            .chain([0])
            .map(|group| (group, 1.0))
            .chain([(decades.len().min(2) - 1, 0.5)]);
        for (group, stride) in order {
            for step in [stride, -stride] {
                let first = decades[group];
                while DECADES.contains(&(decades[group] + step)) {
                    let mut tried = decades.clone();
                    tried[group] += step;
                    // A smaller ridge must earn its keep.
                    let (error, needed) =
                        (error(&tried), if step < 0.0 { 1e-3 + 1.0 / judged as f64 } else { 1e-5 });
                    if error.is_nan() || error >= least * (1.0 - needed) {
                        break;
                    }
                    (least, decades) = (error, tried);
                }
                if decades[group] != first {
                    break;
                }
            }
        }
        decades
    }

    /// About [`JUDGED_ROWS`] rows of some buckets, in parts for the threads.
    fn judged(&self, buckets: &[usize]) -> Vec<Judged<'_>> {
        let own = || buckets.iter().map(|&bucket| &self.buckets[bucket]);
        let stride = (own().map(|bucket| bucket.reaches.len()).sum::<usize>() / JUDGED_ROWS).max(1);
        let (width, step) = (self.width(), stride * TASK / 4);
        let parts = own().flat_map(|bucket| {
            (0..bucket.reaches.len()).step_by(step).map(move |first| (bucket, first))
        });
        parts
            .map(|(bucket, first)| {
                let rows = step.min(bucket.reaches.len() - first).div_ceil(stride);
                let every = |values: &[f32]| {
                    values
                        .chunks_exact(self.outputs)
                        .skip(first)
                        .step_by(stride)
                        .take(rows)
                        .flatten()
                        .copied()
                        .collect()
                };
                Judged {
                    features: MatRef::from_row_major_slice_with_stride(
                        &bucket.features[first * width..],
                        rows,
                        width,
                        stride * width,
                    ),
                    targets: every(&bucket.targets),
                    sides: every(&bucket.sides),
                }
            })
            .collect()
    }

    /// `weights` for the features as they were before scaling and centring.
    fn uncentred(&self, mut weights: Mat<f64>) -> Mat<f64> {
        for output in 0..self.outputs {
            let shift: f64 = weights
                .col_as_slice(output)
                .iter()
                .zip(&self.means)
                .map(|(w, &mean)| w * f64::from(mean))
                .sum();
            weights[(self.width() - 1, output)] -= shift;
            weights
                .col_as_slice_mut(output)
                .iter_mut()
                .zip(&self.gains)
                .for_each(|(weight, &gain)| *weight *= f64::from(gain));
        }
        weights
    }
}

/// Some held-out rows of a [`Bucket`].
struct Judged<'a> {
    features: MatRef<'a, f32>,
    targets: Vec<f32>,
    sides: Vec<f32>,
}

impl Judged<'_> {
    fn error(&self, weights: &Mat<f32>, loss: Loss) -> f64 {
        let mut residuals = self.targets.clone();
        subtract_outputs(&mut residuals, self.features, weights);
        forgive(&mut residuals, &self.sides);
        let term = |r: &f32| f64::from(if loss == Loss::Absolute { r.abs() } else { r * r });
        residuals.iter().filter(|r| !r.is_nan()).map(term).sum()
    }
}

/// The weight that brings each of `sizes` down to at most so many `times` their median.
fn tamed(sizes: Vec<f32>, times: f32) -> Vec<f32> {
    let middle = sizes.len() / 2;
    let most = if sizes.is_empty() {
        0.0
    } else {
        times * *sizes.clone().select_nth_unstable_by(middle, f32::total_cmp).1
    };
    sizes
        .into_iter()
        .map(|size| if size > most && most > 0.0 { most / size } else { 1.0 })
        .collect()
}

/// Brings each feature but the last near a mean of 0 and a deviation of 1, as `gain · value − offset`.
/// One that hardly varies is not blown up.
fn standardized(buckets: &mut [Bucket], width: usize) -> (Vec<f32>, Vec<f32>) {
    let mut moments = Moments::new(width - 1);
    let rows = buckets.iter().flat_map(|bucket| bucket.features.chunks_exact(width));
    let stride = rows.clone().count().div_ceil(JUDGED_ROWS).max(1);
    rows.step_by(stride).for_each(|row| {
        moments.add_row(&Vec::from_iter(row.iter().map(|&value| f64::from(value))))
    });
    let summaries = moments.summaries();
    let floor = 0.02 * sor_eval::mean(summaries.iter().map(|own| own.deviation)) + 1e-12;
    let of = |own: &Summary| {
        ((own.deviation + floor).recip() as f32, (own.mean / (own.deviation + floor)) as f32)
    };
    let (gains, offsets): (Vec<f32>, Vec<f32>) =
        summaries.iter().map(of).chain([(1.0, 0.0)]).unzip();
    buckets
        .par_iter_mut()
        .flat_map_iter(|bucket| bucket.features.chunks_exact_mut(width))
        .for_each(|row| {
            row.iter_mut()
                .zip(&gains)
                .zip(&offsets)
                .for_each(|((value, gain), offset)| *value = *value * gain - offset);
        });
    (gains, offsets)
}

fn gram(features: &[f32], width: usize) -> Mat<f64> {
    let of_task = |features: &[f32]| {
        let (rows, mut gram) = (
            MatRef::from_row_major_slice(features, features.len() / width, width),
            Mat::<f32>::zeros(width, width),
        );
        let (lower, whole) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
        triangular::matmul(
            &mut gram,
            lower,
            Accum::Replace,
            rows.transpose(),
            whole,
            rows,
            whole,
            1.0,
            Par::Seq,
        );
        gram
    };
    let mut total = Mat::zeros(width, width);
    for wave in features.chunks(4 * TASK * width) {
        wave.par_chunks(TASK * width).map(of_task).collect::<Vec<_>>().iter().for_each(|part| {
            (0..width)
                .for_each(|j| add(&mut total.col_as_slice_mut(j)[j..], &part.col_as_slice(j)[j..]))
        });
    }
    total
}

fn add(total: &mut [f64], part: &[f32]) {
    total.iter_mut().zip(part).for_each(|(sum, &term)| *sum += f64::from(term));
}
