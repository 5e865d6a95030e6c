//! Learns what is usual from a sample of the data, and how far held-out parts of it stray.

use std::ops::Range;
use std::sync::Arc;

use faer::Mat;
use rayon::prelude::*;
use sor_reservoir::{Block, Real};
use sor_series::Dataset;

use super::terms::Terms;
use super::{USUAL_UNITS, Usual, distances, rulers, running, yardstick};
use crate::model::{Member, Readout};
use crate::readout::{Job, Variant};
use crate::running::Running;
use crate::task::{Head, Scale};
use crate::windows::Windows;
use crate::{Error, Result, Task, Trained};

/// Of more rows or values than these, evenly spread stretches stand for all.
const MOST_ROWS: usize = 1 << 18;
const MOST_VALUES: usize = 1 << 23;
const STRETCHES: usize = 12;
/// The rows that yardsticks are fitted to.
const FITTED_ROWS: usize = 4096;
const USUAL_EPOCHS: usize = 2;

/// Some of the training data, and the values that the layers have at some of its rows.
struct Sample<'a, T: Real> {
    job: &'a Job<'a>,
    data: Dataset,
    fresh: Running<T>,
    unfitted: Vec<Usual>,
    /// For each layer: those rows, and their values one after the other.
    values: Vec<(Vec<usize>, Vec<f32>)>,
}

fn stretches(job: &Job) -> Result<Dataset> {
    let survey = &job.problem.survey;
    let (stride, most) = (
        survey.rows().div_ceil(STRETCHES),
        MOST_ROWS.min(MOST_VALUES / survey.inputs.len()).max(FITTED_ROWS),
    );
    let all = 0..survey.rows();
    let stretch = |first: usize| first..first + most / STRETCHES;
    let some = Vec::from_iter((0..survey.rows()).step_by(stride).map(stretch));
    Ok(survey.dataset.part(if most / STRETCHES < stride {
        &some
    } else {
        std::slice::from_ref(&all)
    })?)
}

impl<'a, T: Real> Sample<'a, T> {
    fn new(job: &'a Job<'a>, variant: &Variant) -> Result<Self> {
        let (data, unfitted) = (stretches(job)?, Usual::all(job.reservoir, variant, job.washout));
        let mut sample = Self {
            job,
            fresh: running(job.reservoir, &unfitted, job.context),
            data,
            unfitted,
            values: Vec::new(),
        };
        let share = FITTED_ROWS as f64 / sample.rows() as f64;
        let mut each =
            Vec::from_iter(sample.unfitted.iter().map(|own| (own.washout, Vec::new(), Vec::new())));
        sample.run(&mut each, |(washout, rows, values), block, first_row, steps| {
            let mut own = vec![T::zero(); block.width()];
            for row in block.rows().filter(|&row| {
                steps[row] >= *washout && crate::held_out::is_sampled(first_row + row, share)
            }) {
                block.read_row(row, &mut own);
                rows.push(first_row + row);
                values.extend(own.iter().map(|value| value.wide() as f32));
            }
        })?;
        sample.values = each.into_iter().map(|(_, rows, values)| (rows, values)).collect();
        Ok(sample)
    }

    fn rows(&self) -> usize {
        self.data.known_rows().expect("rows in memory")
    }

    /// Shows `visit` each block of each layer, with its window's first row and steps.
    fn run<G: Send>(
        &self,
        layers: &mut [G],
        visit: impl Fn(&mut G, &Block<T>, usize, &[usize]) + Sync,
    ) -> Result<()> {
        let mut running = self.fresh.clone();
        Windows::new(&self.data, running.window_rows(), 0).run(
            &self.job.context.silent(),
            |window| {
                let visit = |own: &mut G, blocks: &[Block<T>]| {
                    blocks
                        .iter()
                        .for_each(|block| visit(own, block, window.first_row, window.chunk.steps()))
                };
                running.run(window, |_| Vec::new(), layers, |own, _, _, blocks| visit(own, blocks));
                Ok(())
            },
        )
    }

    /// What is usual among the rows that pass `is_kept`, which is also given their layer's span.
    fn fit(&self, is_kept: impl Fn(usize, usize) -> bool + Sync) -> Result<Vec<Usual>> {
        let of = |(own, (rows, values)): (&Usual, &(Vec<usize>, Vec<f32>))| {
            let each = rows.iter().zip(values.chunks(self.job.reservoir.stack.width(own.layer)));
            let rows = Vec::from_iter(
                each.filter(|(row, _)| is_kept(**row, own.span)).map(|(_, values)| values),
            );
            if rows.len() < 2 {
                return Err(Error::data(
                    self.job.problem.dataset(),
                    format_args!(
                        "has too few rows past the first {} of each sequence to learn what is usual",
                        own.washout
                    ),
                ));
            }
            let fit = |shape| {
                yardstick::fit(
                    shape,
                    &rows,
                    (
                        self.job.spec.units.unwrap_or(USUAL_UNITS),
                        self.job.spec.epochs.unwrap_or(USUAL_EPOCHS),
                    ),
                )
                .ok_or_else(|| self.job.overflow())
            };
            Ok(Usual {
                yardsticks: own.yardsticks.par_iter().map(fit).collect::<Result<_>>()?,
                ..own.clone()
            })
        };
        self.unfitted.par_iter().zip(&self.values).map(of).collect()
    }

    /// The rows of each fold, and what is usual without them.
    fn folds(&self) -> Result<Vec<(Range<usize>, Vec<Usual>)>> {
        let (rows, count) = (self.rows(), self.job.problem.split.folds());
        let fold = |fold: usize| {
            let held = fold * rows / count..(fold + 1) * rows / count;
            Ok((
                held.clone(),
                self.fit(|row, span| row < held.start || row >= held.end + span / 2)?,
            ))
        };
        (0..count).into_par_iter().map(fold).collect()
    }

    /// The head that the held-out terms call for, and the rows that it takes for anomalies.
    fn head(&self, folds: &[(Range<usize>, Vec<Usual>)]) -> Result<(Head, Vec<bool>)> {
        let packed = Vec::from_iter(folds.iter().map(|(held, usual)| (held, rulers::<T>(usual))));
        let mut each = Vec::from_iter((0..self.unfitted.len()).map(|layer| (layer, Vec::new())));
        self.run(&mut each, |(layer, found), block, first_row, _| {
            let rows = first_row + block.rows().start..first_row + block.rows().end;
            let overlaps = packed.par_iter().map(|(held, rulers)| {
                (held.start.max(rows.start)..held.end.min(rows.end), &rulers[*layer])
            });
            found.par_extend(overlaps.filter(|(own, _)| !own.is_empty()).flat_map_iter(
                |(own, rulers)| {
                    distances(block, rulers)
                        .into_iter()
                        .skip(own.start - rows.start)
                        .take(own.len())
                },
            ));
        })?;
        let (mut terms, mut all) = (Terms::new(&self.unfitted), Vec::new());
        let (mut own, mut row) = (vec![0.0; terms.width()], 0);
        for chunk in self.data.chunks() {
            for steps in chunk?.steps().chunk_by(|_, next| *next != 0) {
                terms.restart();
                for step in 1..=steps.len() {
                    terms.push(each.iter().flat_map(|(_, found)| found[row]));
                    while terms.pop(step == steps.len(), &mut own) {
                        all.extend(&own);
                    }
                    row += 1;
                }
            }
        }
        let (scale, are_odd) = Scale::fit(&all, terms.width(), terms.lookahead() + 1);
        let Task::Anomaly(task) = &self.job.problem.task else {
            unreachable!("this readout's task")
        };
        Ok((Head::Anomalies(task.alarm.into_iter().try_fold(scale, Scale::with_alarm)?), are_odd))
    }

    fn trained(&self, variant: &Variant, usual: Vec<Usual>, head: Head) -> Trained {
        let readout = Arc::new(Readout { usual, ..self.job.readout(variant, None, Mat::new()) });
        Trained::new(
            self.job.problem,
            vec![Member { weight: 1.0, reservoir: self.job.reservoir.clone(), readout }],
            head,
            Default::default(),
            None,
        )
    }
}

/// The model of all rows but those that the held-out scores show to be anomalies themselves.
pub(in crate::readout) fn fit<T: Real>(job: &Job, variant: &Variant) -> Result<Trained> {
    let sample = Sample::<T>::new(job, variant)?;
    let (head, are_odd) = sample.head(&sample.folds()?)?;
    Ok(sample.trained(variant, sample.fit(|row, _| !are_odd[row])?, head))
}

/// For each fold in the order of the rows, a model that has not seen it. They share one head.
pub(in crate::readout) fn fit_apart<T: Real>(job: &Job, variant: &Variant) -> Result<Vec<Trained>> {
    let sample = Sample::<T>::new(job, variant)?;
    let folds = sample.folds()?;
    let (head, are_odd) = sample.head(&folds)?;
    let without = |(held, _): &(Range<usize>, _)| {
        sample.fit(|row, span| !are_odd[row] && (row < held.start || row >= held.end + span / 2))
    };
    let refitted = |fold: (Range<usize>, Vec<Usual>)| {
        if are_odd.contains(&true) { without(&fold).unwrap_or(fold.1) } else { fold.1 }
    };
    Ok(folds
        .into_iter()
        .map(|fold| sample.trained(variant, refitted(fold), head.clone()))
        .collect())
}
