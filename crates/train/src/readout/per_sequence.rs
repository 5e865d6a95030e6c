//! The readout of a classifier, with an output for each whole sequence.

use std::ops::Range;

use faer::{Mat, MatRef};
use rayon::prelude::*;
use sor_reservoir::{Network, POOLED, Real};

use super::folds::FOLDS;
use super::leave_one_out::{self, Rows};
use super::pooling::Pooling;
use super::ridge::Design;
use super::sums::Sums;
use super::{Fitted, Job, Variant};
use crate::encoding::UNLABELLED;
use crate::score::Tally;
use crate::spool::Spool;
use crate::{Error, Result};

/// Above this many sequences, leaving each out costs more than folds do.
const MOST_LEFT_OUT: usize = 3000;
const ROWS_AT_ONCE: usize = 2048;

/// The labelled training sequences.
struct Examples<'a> {
    job: &'a Job<'a>,
    pooling: Pooling,
    codes: Vec<usize>,
    folds: Vec<u8>,
    train: Tally,
    held_out: Tally,
}

pub(super) fn fit<T: Real>(job: &Job, variant: &Variant) -> Result<Fitted> {
    let network = Network::<T>::new(&job.reservoir.stack, job.context.isa);
    let nodes = variant.nodes(&network);
    let pooling = Pooling::new(job.problem, job.reservoir, (&network, &nodes), job.context)?;
    let width = pooling.thresholds.len() * POOLED;
    let are_few = job.problem.sequences() <= MOST_LEFT_OUT.min(width);
    let (mut few, mut many, mut codes) = (Vec::new(), Spool::new(width), Vec::new());
    let mut spread = Spread::default();
    job.context.begin("pooling", Some(job.problem.rows()));
    pooling.run(
        (job.reservoir, job.encoding),
        (&network, &nodes),
        job.problem.dataset,
        job.context,
        |sequences, _| {
            for sequence in sequences.into_iter().filter(|sequence| sequence.code != UNLABELLED) {
                spread.add(&sequence.features);
                codes.push(sequence.code);
                if are_few { few.push(sequence.features) } else { many.push(&sequence.features)? }
            }
            Ok(())
        },
    )?;
    if codes.len() < 3 {
        return Err(Error::data(
            job.problem.dataset,
            "has fewer than three labelled sequences, which is too few to learn from",
        ));
    }
    let pooling = Pooling::with_spread(pooling.thresholds, spread.finish(codes.len()));

    let mut examples = Examples {
        job,
        pooling,
        folds: stratified(&codes),
        codes,
        train: Tally::new(job.encoding),
        held_out: Tally::new(job.encoding),
    };
    let (ridge, weights) = if are_few {
        examples.leave_one_out(&few, variant.ridge)?
    } else {
        examples.by_folds(&many, variant.ridge)?
    };
    let Examples { pooling, train, held_out, .. } = examples;
    let mut readout = super::readout(job, variant, ridge, weights);
    readout.pooling = Some(pooling);
    Ok(Fitted {
        readout,
        train: train.scores(),
        validation: held_out.scores(),
        baseline: held_out.baseline(),
        loss: held_out.nmse().sqrt(),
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

/// Each sequence's fold. Each class takes the folds in turn, however the file orders its classes.
fn stratified(codes: &[usize]) -> Vec<u8> {
    let mut next: Vec<usize> = (0..=codes.iter().copied().max().unwrap_or(0)).collect();
    let fold = |&code: &usize| {
        next[code] += 1;
        (next[code] % FOLDS) as u8
    };
    codes.iter().map(fold).collect()
}

fn tally(tally: &mut Tally, outputs: MatRef<f64>, codes: &[usize], wanted: impl Fn(usize) -> bool) {
    for (row, outputs) in outputs.row_iter().enumerate().filter(|(row, _)| wanted(*row)) {
        tally.add_label(&outputs.iter().copied().collect::<Vec<_>>(), codes[row], &[]);
    }
}

impl Examples<'_> {
    fn targets(&self, rows: Range<usize>) -> Mat<f64> {
        Mat::from_fn(rows.len(), self.job.encoding.classes.len(), |row, class| {
            f64::from(self.codes[rows.start + row] == class)
        })
    }

    fn leave_one_out(
        &mut self,
        features: &[Vec<f32>],
        ridge: Option<f64>,
    ) -> Result<(f64, Mat<f64>)> {
        let read = |row: usize, first: usize, out: &mut [f64]| {
            self.pooling.standardize(&features[row][first..], first, out)
        };
        let rows = Rows { count: features.len(), width: features[0].len(), read: &read };
        let solution = leave_one_out::solve(&rows, self.targets(0..rows.count).as_ref(), ridge)
            .ok_or_else(|| self.job.overflow())?;
        tally(&mut self.train, solution.fitted.as_ref(), &self.codes, |_| true);
        tally(&mut self.held_out, solution.held_out.as_ref(), &self.codes, |_| true);
        Ok((solution.ridge, solution.weights))
    }

    /// The standardized features of some sequences and a 1, with a column per sequence.
    fn columns(&self, spool: &Spool<f32>, rows: Range<usize>) -> Result<Mat<f64>> {
        let mut columns = Mat::ones(spool.width + 1, rows.len());
        for (row, features) in spool.read(rows)?.chunks(spool.width).enumerate() {
            self.pooling.standardize(features, 0, columns.col_as_slice_mut(row));
        }
        Ok(columns)
    }

    fn by_folds(&mut self, spool: &Spool<f32>, ridge: Option<f64>) -> Result<(f64, Mat<f64>)> {
        let solution =
            self.design(spool)?.solve(ridge, true, 6).ok_or_else(|| self.job.overflow())?;
        for rows in spool.stretches(ROWS_AT_ONCE) {
            let (columns, codes) = (self.columns(spool, rows.clone())?, &self.codes[rows.clone()]);
            tally(
                &mut self.train,
                (columns.transpose() * &solution.weights).as_ref(),
                codes,
                |_| true,
            );
            for (fold, weights) in solution.fold_weights.iter().enumerate() {
                tally(&mut self.held_out, (columns.transpose() * weights).as_ref(), codes, |row| {
                    usize::from(self.folds[rows.start + row]) == fold
                });
            }
        }
        Ok((solution.ridge, solution.weights))
    }

    fn design(&self, spool: &Spool<f32>) -> Result<Design> {
        let (count, width, isa) = (spool.rows, spool.width, self.job.context.isa);
        if count < width {
            let columns = self.columns(spool, 0..count)?;
            return Ok(Design::dual(
                columns.subrows(0, width).transpose(),
                self.targets(0..count).as_ref(),
                &self.folds,
                FOLDS + 1,
                isa,
            ));
        }
        let mut buckets: Vec<_> =
            (0..=FOLDS).map(|_| Sums::new(width, self.job.encoding.classes.len())).collect();
        for rows in spool.stretches(ROWS_AT_ONCE) {
            let (columns, targets) =
                (self.columns(spool, rows.clone())?, self.targets(rows.clone()));
            buckets[..FOLDS].par_iter_mut().enumerate().for_each(|(fold, sums)| {
                let own: Vec<_> = (0..rows.len())
                    .filter(|row| usize::from(self.folds[rows.start + row]) == fold)
                    .collect();
                sums.add_rows(columns.subrows(0, width).transpose(), targets.as_ref(), &own, isa);
            });
        }
        Ok(Design::new(buckets))
    }
}
