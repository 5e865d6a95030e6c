//! A readout with an output for each whole sequence.

use std::ops::Range;
use std::sync::Arc;

use faer::{Mat, MatRef};
use ndarray::{Array2, Axis, s};
use rayon::prelude::*;
use sor_reservoir::{POOLED, Real};
use sor_series::Spool;

use super::leave_one_out::{self, Rows};
use super::one_fold::NarrowSums;
use super::pooling::{Pooler, Pooling};
use super::ridge::Design;
use super::sums::Sums;
use super::{Evidence, FittedReadout, Job, Variant};
use crate::encoding::{Encoding, Scaling};
use crate::held_out::{Actual, HeldOut};
use crate::model::Readout;
use crate::split::{Fold, Folds, stratified};
use crate::task::highest;
use crate::{Error, Result, Split};

/// Above this many sequences, leaving each out costs more than folds do.
const MOST_LEFT_OUT: usize = 3000;
/// From this many on, one held-out fold shows enough.
const ONE_FOLD: usize = 6000;
const ROWS_AT_ONCE: usize = 2048;

/// The labelled training sequences.
struct Examples<'a> {
    job: &'a Job<'a>,
    pooling: Pooling,
    /// What the outputs should be, and whether holding each one out says anything of a model.
    targets: Mat<f64>,
    are_judged: Vec<bool>,
    folds: Vec<u8>,
    /// Each one's outputs from the fit to all.
    fitted: Array2<f64>,
    /// Each one's outputs from the weights that never saw it.
    held_out: Array2<f64>,
}

pub(super) fn fit<T: Real>(job: &Job, variant: &Variant) -> Result<FittedReadout> {
    let (survey, split) = (&job.problem.survey, &job.problem.split);
    let mut pooler = Pooler::<T>::new(job.reservoir, variant, job.context);
    pooler.thresholds = pooler.draw_thresholds(survey, job.context)?;
    let (width, is_stratified) =
        (pooler.thresholds.len() * POOLED, matches!(split, Split::Stratified { .. }));
    let are_few = is_stratified && survey.sequences() <= MOST_LEFT_OUT.min(width);
    let (mut few, mut many, mut wanted, mut sequences) =
        (Vec::new(), Spool::new(width), Vec::new(), Vec::new());
    let (mut spread, mut numbers) = (Spread::default(), 0..);
    job.context.begin("pooling", Some(survey.rows()));
    let windows = pooler.windows(survey.dataset);
    windows.run_then(
        job.context,
        |window| pooler.pool(window, &job.problem.encoding, survey.dataset),
        |_, ended| {
            for (one, number) in ended
                .into_iter()
                .zip(&mut numbers)
                .filter(|(one, _)| !one.targets.iter().any(|target| target.is_nan()))
            {
                spread.add(&one.features);
                wanted.extend(one.targets);
                sequences.push(number);
                if are_few { few.push(one.features) } else { many.push(&one.features)? }
            }
            Ok(())
        },
    )?;
    let wanted = Array2::from_shape_vec((sequences.len(), job.problem.encoding.targets()), wanted)
        .expect("whole rows");
    let (codes, scalings): (Vec<usize>, _) = match &job.problem.encoding {
        Encoding::Values(all) => (vec![0; sequences.len()], all.clone()),
        _ => (
            wanted
                .rows()
                .into_iter()
                .map(|own| highest(own.to_slice().expect("row-major")))
                .collect(),
            vec![Scaling::new(0.0, 1.0); wanted.ncols()],
        ),
    };
    if codes.len() < if are_few { 2 } else { 3 } {
        return Err(Error::data(
            survey.dataset,
            "has too few sequences with a target to learn from",
        ));
    }
    let folds = if is_stratified {
        stratified(&codes, split.folds())
    } else {
        let folds = Folds::new(survey, Some(split), 0, 0);
        sequences.iter().map(|&sequence| folds.of_sequence(survey, sequence)).collect()
    };
    let pooling = Pooling::new(std::mem::take(&mut pooler.thresholds), spread.finish(codes.len()));
    drop(pooler);
    // A class with one example cannot be found once that is held out.
    let mut counts = vec![0; wanted.ncols()];
    codes.iter().for_each(|&code| counts[code] += 1);
    let are_judged = codes.iter().map(|&code| counts[code] > 1).collect();
    let targets = Mat::from_fn(codes.len(), scalings.len(), |row, k| {
        (wanted[[row, k]] - scalings[k].mean) / scalings[k].scale
    });
    let (fitted, held_out) = (Array2::zeros(wanted.dim()), Array2::zeros(wanted.dim()));
    let mut examples = Examples { job, pooling, folds, targets, are_judged, fitted, held_out };
    let (ridge, weights) = if are_few {
        examples.leave_one_out(&few, variant.ridge)?
    } else if variant.ridge.is_none() && codes.len() >= ONE_FOLD.max(width) && width >= ONE_FOLD / 8
    {
        examples.by_one_fold(&many)?
    } else {
        examples.by_folds(&many, variant.ridge)?
    };
    let Examples { pooling, are_judged, folds, mut fitted, mut held_out, .. } = examples;
    let outputs = fitted.indexed_iter_mut().chain(held_out.indexed_iter_mut());
    outputs.for_each(|((_, k), output)| *output = scalings[k].mean + scalings[k].scale * *output);
    let held = |slots: &[usize]| HeldOut {
        rows: slots.iter().map(|&slot| survey.starts[sequences[slot]]).collect(),
        folds: slots.iter().map(|&slot| folds[slot]).collect(),
        actual: match job.problem.encoding {
            Encoding::Values(_) => Actual::Values(wanted.select(Axis(0), slots)),
            _ => Actual::Classes(slots.iter().map(|&slot| (codes[slot], 1)).collect()),
        },
    };
    let (all, readout) = (
        Vec::from_iter(0..codes.len()),
        Readout { pooling: Some(pooling), ..job.readout(variant, ridge, weights) },
    );
    let train =
        job.problem.task.rules().judge(job.problem, &job.spec, &held(&all), fitted.view()).scores;
    let judged = Vec::from_iter(all.into_iter().filter(|&slot| are_judged[slot]));
    let outputs = held_out.select(Axis(0), &judged).as_standard_layout().into_owned();
    Ok(FittedReadout {
        readout,
        train,
        evidence: Evidence::Outputs(Arc::new(held(&judged)), outputs),
    })
}

/// Sums for each feature's mean and deviation, around the first row.
#[derive(Default)]
struct Spread {
    origin: Vec<f32>,
    sums: Vec<f64>,
    squares: Vec<f64>,
}

impl Spread {
    fn add(&mut self, row: &[f32]) {
        if self.origin.is_empty() {
            *self = Self {
                origin: row.into(),
                sums: vec![0.0; row.len()],
                squares: vec![0.0; row.len()],
            };
        }
        for (((sum, square), value), origin) in
            self.sums.iter_mut().zip(&mut self.squares).zip(row).zip(&self.origin)
        {
            let offset = f64::from(value - origin);
            (*sum, *square) = (*sum + offset, *square + offset * offset);
        }
    }

    /// The means and the scales. A feature that varies by no more than its rounding is not scaled up.
    fn finish(self, rows: usize) -> (Vec<f64>, Vec<f64>) {
        let of = |((sum, square), origin): ((f64, f64), f32)| {
            let (offset, square) = (sum / rows as f64, square / rows as f64);
            let (mean, deviation) =
                (f64::from(origin) + offset, (square - offset * offset).max(0.0).sqrt());
            (mean, if deviation > 1e-5 * mean.abs() + 1e-12 { deviation } else { 1.0 + mean.abs() })
        };
        self.sums.into_iter().zip(self.squares).zip(self.origin).map(of).unzip()
    }
}

/// Writes the `outputs` of some `rows` among `all`.
fn keep(all: &mut Array2<f64>, rows: &[usize], outputs: Mat<f32>) {
    rows.iter().zip(outputs.row_iter()).for_each(|(&row, own)| {
        all.row_mut(row)
            .iter_mut()
            .zip(own.iter())
            .for_each(|(kept, &output)| *kept = output.into())
    });
}

impl Examples<'_> {
    /// Keeps the `outputs` of the whole fit for the examples from `first` on.
    fn add_fitted(&mut self, first: usize, outputs: MatRef<f64>) {
        self.fitted
            .slice_mut(s![first..first + outputs.nrows(), ..])
            .indexed_iter_mut()
            .for_each(|(at, own)| *own = outputs[at]);
    }

    fn leave_one_out(
        &mut self,
        features: &[Vec<f32>],
        ridge: Option<f64>,
    ) -> Result<(Option<f64>, Mat<f64>)> {
        let read = |row: usize, first: usize, out: &mut [f64]| {
            self.pooling.standardize(&features[row][first..], first, out)
        };
        let rows = Rows { count: features.len(), width: features[0].len(), read: &read };
        let solution = leave_one_out::solve(&rows, self.targets.as_ref(), &self.are_judged, ridge)
            .ok_or_else(|| self.job.overflow())?;
        self.add_fitted(0, solution.fitted.as_ref());
        self.held_out.indexed_iter_mut().for_each(|(at, output)| *output = solution.held_out[at]);
        Ok((Some(solution.ridge), solution.weights))
    }

    /// The standardized features of some sequences and a 1, with a column per sequence.
    fn columns(&self, spool: &Spool<f32>, rows: Range<usize>) -> Result<Mat<f64>> {
        let mut columns = Mat::ones(spool.width + 1, rows.len());
        for (row, features) in spool.read(rows)?.chunks(spool.width).enumerate() {
            self.pooling.standardize(features, 0, columns.col_as_slice_mut(row));
        }
        Ok(columns)
    }

    fn by_folds(
        &mut self,
        spool: &Spool<f32>,
        ridge: Option<f64>,
    ) -> Result<(Option<f64>, Mat<f64>)> {
        let folds = Fold::each_of(self.job.problem.split.folds());
        let solution = self
            .design(spool, folds.len())?
            .solve(ridge, &folds, 6)
            .ok_or_else(|| self.job.overflow())?;
        for rows in spool.stretches(ROWS_AT_ONCE) {
            let columns = self.columns(spool, rows.clone())?;
            self.add_fitted(rows.start, (columns.transpose() * &solution.weights).as_ref());
            for (fold, weights) in solution.fold_weights.iter().enumerate() {
                let outputs = columns.transpose() * weights;
                for (row, outputs) in rows
                    .clone()
                    .zip(outputs.row_iter())
                    .filter(|(row, _)| usize::from(self.folds[*row]) == fold)
                {
                    self.held_out
                        .row_mut(row)
                        .iter_mut()
                        .zip(outputs.iter())
                        .for_each(|(held, output)| *held = *output);
                }
            }
        }
        Ok((solution.ridge, solution.weights))
    }

    /// Only the first fold is held out, and so judged.
    fn by_one_fold(&mut self, spool: &Spool<f32>) -> Result<(Option<f64>, Mat<f64>)> {
        let (pooling, folds, all) = (&self.pooling, &self.folds, self.targets.as_ref());
        /// It takes some rows, their features as columns, and their targets.
        type Visit<'a> = &'a mut dyn FnMut(&[usize], MatRef<f32>, MatRef<f32>);
        // Shows `visit` the rows that are `held`, those that are not, or all.
        let pass = |held: Option<bool>, visit: Visit| {
            let mut columns = Vec::new();
            spool.stretches(ROWS_AT_ONCE).into_iter().try_for_each(|rows| {
                let (features, own) = (
                    spool.read(rows.clone())?,
                    Vec::from_iter(
                        rows.clone()
                            .filter(|&row| held.is_none_or(|held| held == (folds[row] == 0))),
                    ),
                );
                columns.resize(own.len() * (spool.width + 1), 1.0);
                columns.par_chunks_mut(spool.width + 1).zip(&own).for_each(|(column, row)| {
                    pooling.standardize(
                        &features[(row - rows.start) * spool.width..][..spool.width],
                        0,
                        column,
                    )
                });
                let targets =
                    Mat::from_fn(own.len(), all.ncols(), |slot, k| all[(own[slot], k)] as f32);
                visit(
                    &own,
                    MatRef::from_column_major_slice(&columns, spool.width + 1, own.len()),
                    targets.as_ref(),
                );
                Ok::<(), Error>(())
            })
        };
        let mut sums = NarrowSums::new(spool.width, all.ncols());
        pass(Some(false), &mut |_, columns, targets| sums.add(columns, targets))?;
        let mut tried = Vec::from_iter(
            sums.ladder()
                .into_iter()
                .map(|(ridge, weights)| (ridge, weights, 0.0, self.held_out.clone())),
        );
        pass(Some(true), &mut |rows, columns, targets| {
            for (_, weights, error, kept) in &mut tried {
                let outputs = columns.transpose() * &*weights;
                *error += (&outputs - targets).squared_norm_l2();
                keep(kept, rows, outputs);
            }
            sums.add(columns, targets);
        })?;
        let (ridge, _, _, held_out) = tried
            .into_iter()
            .min_by(|a, b| a.2.total_cmp(&b.2))
            .ok_or_else(|| self.job.overflow())?;
        let weights = sums.solve(ridge).ok_or_else(|| self.job.overflow())?;
        pass(None, &mut |rows, columns, _| {
            keep(&mut self.fitted, rows, columns.transpose() * &weights)
        })?;
        self.held_out = held_out;
        self.are_judged
            .iter_mut()
            .zip(folds)
            .for_each(|(is_judged, fold)| *is_judged &= *fold == 0);
        Ok((
            Some(ridge.into()),
            Mat::from_fn(weights.nrows(), weights.ncols(), |j, k| weights[(j, k)].into()),
        ))
    }

    fn design(&self, spool: &Spool<f32>, folds: usize) -> Result<Design> {
        let (count, width, isa) = (spool.rows, spool.width, self.job.context.isa);
        if count < width {
            let columns = self.columns(spool, 0..count)?;
            return Ok(Design::dual(
                columns.subrows(0, width).transpose(),
                self.targets.as_ref(),
                &self.folds,
                folds + 1,
                isa,
            ));
        }
        let mut buckets: Vec<_> =
            (0..=folds).map(|_| Sums::new(width, self.held_out.ncols())).collect();
        for rows in spool.stretches(ROWS_AT_ONCE) {
            let (columns, targets) =
                (self.columns(spool, rows.clone())?, self.targets.subrows(rows.start, rows.len()));
            buckets[..folds].par_iter_mut().enumerate().for_each(|(fold, sums)| {
                let own: Vec<_> = (0..rows.len())
                    .filter(|row| usize::from(self.folds[rows.start + row]) == fold)
                    .collect();
                sums.0.add_rows(columns.subrows(0, width).transpose(), targets, &own, isa);
            });
        }
        Ok(Design::new(buckets))
    }
}
