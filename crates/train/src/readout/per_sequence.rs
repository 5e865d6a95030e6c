//! The readout of a classifier, with an output for each whole sequence.

use std::ops::Range;

use faer::{Mat, MatRef};
use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;
use sor_reservoir::{Network, POOLED, Real};

use super::folds::FOLDS;
use super::pooling::Pooling;
use super::ridge::Design;
use super::sums::{Sums, borrow};
use super::{Fitted, Job, Variant, leave_one_out};
use crate::encoding::UNLABELLED;
use crate::score::Tally;
use crate::spool::Spool;
use crate::{Error, Result};

/// Above this many sequences, leaving each out costs more than folds do.
const MOST_LEFT_OUT: usize = 3000;
const ROWS_AT_ONCE: usize = 2048;

/// The labelled training sequences.
struct Examples {
    pooling: Pooling,
    features: Spool<f32>,
    codes: Vec<usize>,
    classes: usize,
}

pub(super) fn fit<T: Real>(job: &Job, variant: &Variant) -> Result<Fitted> {
    let network = Network::<T>::new(&job.reservoir.stack, job.context.isa);
    let nodes = variant.nodes(&network);
    let pooling = Pooling::new(job.problem, job.reservoir, (&network, &nodes), job.context)?;
    let (mut features, mut codes) = (Spool::new(pooling.thresholds.len() * POOLED), Vec::new());
    job.context.begin("pooling", Some(job.problem.rows()));
    pooling.run(
        (job.reservoir, job.encoding),
        (&network, &nodes),
        job.problem.dataset,
        job.context,
        |sequences, _| {
            for sequence in sequences.iter().filter(|sequence| sequence.code != UNLABELLED) {
                features.push(&sequence.features)?;
                codes.push(sequence.code);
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
    let mut examples = Examples { pooling, features, codes, classes: job.encoding.classes.len() };
    examples.standardize()?;

    let (mut train, mut held_out) = (Tally::new(job.encoding), Tally::new(job.encoding));
    let count = examples.codes.len();
    let (ridge, weights) = if count <= MOST_LEFT_OUT.min(examples.features.width) {
        let (features, targets) = examples.rows(0..count)?;
        let solution =
            leave_one_out::solve(borrow(&features.view()), targets.as_ref(), variant.ridge)
                .ok_or_else(|| job.overflow())?;
        examples.tally(&mut train, solution.fitted.as_ref(), 0..count, |_| true);
        examples.tally(&mut held_out, solution.held_out.as_ref(), 0..count, |_| true);
        (solution.ridge, solution.weights)
    } else {
        let solution =
            examples.design(job)?.solve(variant.ridge, true, 6).ok_or_else(|| job.overflow())?;
        for rows in examples.features.stretches(ROWS_AT_ONCE) {
            let features = examples.rows(rows.clone())?.0;
            examples.tally(
                &mut train,
                apply(features.view(), &solution.weights).as_ref(),
                rows.clone(),
                |_| true,
            );
            for (fold, weights) in solution.fold_weights.iter().enumerate() {
                examples.tally(
                    &mut held_out,
                    apply(features.view(), weights).as_ref(),
                    rows.clone(),
                    |row| row % FOLDS == fold,
                );
            }
        }
        (solution.ridge, solution.weights)
    };
    let mut readout = super::readout(job, variant, ridge, weights);
    readout.pooling = Some(examples.pooling);
    Ok(Fitted {
        readout,
        train: train.scores(),
        validation: held_out.scores(),
        baseline: held_out.baseline(),
        loss: held_out.nmse().sqrt(),
    })
}

/// The outputs for rows of standardized features.
fn apply(features: ArrayView2<f64>, weights: &Mat<f64>) -> Mat<f64> {
    let (weights, bias) = weights.split_at_row(features.ncols());
    let products = borrow(&features) * weights;
    Mat::from_fn(products.nrows(), products.ncols(), |row, k| products[(row, k)] + bias[(0, k)])
}

impl Examples {
    fn standardize(&mut self) -> Result<()> {
        let (width, count) = (self.features.width, self.codes.len() as f64);
        let origin: Vec<f32> = self.features.read(0..1)?.into();
        let (mut sums, mut squares) = (vec![0.0; width], vec![0.0; width]);
        for rows in self.features.stretches(64) {
            for row in self.features.read(rows)?.chunks_exact(width) {
                for (((sum, square), value), origin) in
                    sums.iter_mut().zip(&mut squares).zip(row).zip(&origin)
                {
                    let offset = f64::from(value - origin);
                    (*sum, *square) = (*sum + offset, *square + offset * offset);
                }
            }
        }
        self.pooling.mean = sums
            .iter()
            .zip(&origin)
            .map(|(sum, &origin)| f64::from(origin) + sum / count)
            .collect();
        let deviations = sums
            .iter()
            .zip(&squares)
            .map(|(sum, square)| (square / count - (sum / count).powi(2)).max(0.0).sqrt());
        // A feature that varies by no more than its rounding is not scaled up.
        let scale = |(deviation, mean): (f64, &f64)| {
            if deviation > 1e-5 * mean.abs() + 1e-12 { deviation } else { 1.0 + mean.abs() }
        };
        self.pooling.scale = deviations.zip(&self.pooling.mean).map(scale).collect();
        Ok(())
    }

    /// The standardized features and the targets of some sequences.
    fn rows(&self, rows: Range<usize>) -> Result<(Array2<f64>, Mat<f64>)> {
        let width = self.features.width;
        let mut values = vec![0.0; rows.len() * width];
        values
            .par_chunks_mut(width)
            .zip(self.features.read(rows.clone())?.par_chunks(width))
            .for_each(|(values, raw)| {
                values
                    .iter_mut()
                    .zip(self.pooling.standardized(raw))
                    .for_each(|(value, own)| *value = own);
            });
        let targets = Mat::from_fn(rows.len(), self.classes, |row, class| {
            f64::from(self.codes[rows.start + row] == class)
        });
        Ok((
            Array2::from_shape_vec((rows.len(), width), values).expect("rows times width"),
            targets,
        ))
    }

    /// Sequences are independent, and files are often sorted by class, so the folds interleave.
    fn design(&self, job: &Job) -> Result<Design> {
        let (count, width, isa) = (self.codes.len(), self.features.width, job.context.isa);
        if count < width {
            let (features, targets) = self.rows(0..count)?;
            let buckets: Vec<_> = (0..count).map(|row| (row % FOLDS) as u8).collect();
            return Ok(Design::dual(
                borrow(&features.view()),
                targets.as_ref(),
                &buckets,
                FOLDS + 1,
                isa,
            ));
        }
        let mut buckets: Vec<_> = (0..=FOLDS).map(|_| Sums::new(width, self.classes)).collect();
        for rows in self.features.stretches(ROWS_AT_ONCE) {
            let (features, targets) = self.rows(rows.clone())?;
            buckets[..FOLDS].par_iter_mut().enumerate().for_each(|(fold, sums)| {
                let own: Vec<_> =
                    (0..rows.len()).filter(|row| (rows.start + row) % FOLDS == fold).collect();
                sums.add_rows(borrow(&features.view()), targets.as_ref(), &own, isa);
            });
        }
        Ok(Design::new(buckets))
    }

    fn tally(
        &self,
        tally: &mut Tally,
        outputs: MatRef<f64>,
        rows: Range<usize>,
        wanted: impl Fn(usize) -> bool,
    ) {
        for (row, outputs) in rows.zip(outputs.row_iter()).filter(|(row, _)| wanted(*row)) {
            tally.add_label(&outputs.iter().copied().collect::<Vec<_>>(), self.codes[row], &[]);
        }
    }
}
