//! Judges the ridges of a forecaster that feeds itself, by letting it run from held-out rows.

use faer::Mat;
use ndarray::{ArrayView1, ArrayView2};
use rayon::prelude::*;
use sor_eval::{Contender, best, mean};
use sor_reservoir::Real;
use sor_series::Chunk;

use super::Job;
use super::ridge::Solution;
use crate::Result;
use crate::encoding::is_in_sequence;
use crate::held_out::HeldOut;
use crate::running::Running;
use crate::survey::Summary;
use crate::task::Spreads;
use crate::transform::Inputs;
use crate::windows::Windows;

/// The runs that judge a model. A field's many targets say as much in fewer.
const STARTS: usize = 8;
const MANY_TARGETS: usize = 100;
/// The steps of a run that judges a ridge, and of one that shows where the model ends up.
const SHORT: usize = 100;
const LONG: usize = 1200;
/// The long runs of so many of the best ridges are looked at.
const FINALISTS: usize = 4;
/// How far the quantiles of a long run may lie from the data's, in deviations.
const ASTRAY: f64 = 0.3;

/// What the long runs of a model have shown.
pub(super) struct Course {
    pub spreads: Spreads,
    /// Whether it dies down, or leaves the distribution of the data.
    pub is_astray: bool,
}

pub(super) struct FreeRuns<'a, T: Real> {
    job: &'a Job<'a>,
    /// The states at some rows of the last fold, each with its row and those that follow.
    starts: Vec<(Running<T>, Chunk)>,
    fold: usize,
    fed: &'a [usize],
}

impl<'a, T: Real> FreeRuns<'a, T> {
    /// `None` if no rows are held out.
    pub fn new(
        job: &'a Job<'a>,
        mut running: Running<T>,
        held: &HeldOut,
        fed: &'a [usize],
    ) -> Result<Option<Self>> {
        let (survey, Some(&fold)) = (&job.problem.survey, held.folds.iter().max()) else {
            return Ok(None);
        };
        let rows = Vec::from_iter(
            held.rows.iter().zip(&held.folds).filter(|(_, own)| **own == fold).map(|(row, _)| *row),
        );
        let left = |row: usize| survey.starts[survey.sequence_of(row) + 1] - row;
        let enough = rows.iter().map(|&row| left(row)).max().unwrap_or(0).div_ceil(2).min(SHORT);
        let rows = Vec::from_iter(rows.into_iter().filter(|&row| left(row) >= enough));
        let count = if fed.len() < MANY_TARGETS { STARTS } else { STARTS / 2 };
        let (rows, mut starts) =
            (Vec::from_iter(rows.iter().step_by(rows.len().div_ceil(count))), Vec::new());
        let mut windows = Windows::new(survey.dataset, running.window_rows(), LONG)
            .until(rows[rows.len() - 1] + 1);
        while let Some(window) = windows.next()? {
            let own = Vec::from_iter(
                rows.iter()
                    .filter_map(|row| row.checked_sub(window.first_row))
                    .filter(|&row| row < window.rows),
            );
            let after = |row: usize| {
                Vec::from_iter(
                    (0..=LONG)
                        .take_while(|&ahead| is_in_sequence(window.chunk.steps(), row, ahead))
                        .map(|ahead| row + ahead),
                )
            };
            starts.extend(
                running.fork_at(&window, &own, |slot, fork| {
                    (fork, window.chunk.pick(&after(own[slot])))
                }),
            );
        }
        Ok(Some(Self { job, starts, fold: fold.into(), fed }))
    }

    fn seen(&self, target: usize) -> &Summary {
        &self.job.reservoir.transform.inputs[self.fed[target]]
    }

    fn run(
        &self,
        (state, rows): &(Running<T>, Chunk),
        weights: &Mat<f64>,
        steps: usize,
    ) -> Vec<f64> {
        let mut outputs = vec![0.0; steps * self.fed.len()];
        state.clone().roll(&Inputs::of(rows, &[]), weights, &mut outputs);
        outputs
    }

    /// For each start: the errors of up to `steps` steps, target by target and in their deviations.
    fn errors(&self, solution: &Solution, steps: usize) -> Vec<Vec<f64>> {
        let of = |start: &(Running<T>, Chunk)| {
            let (outputs, width) = (
                self.run(start, &solution.fold_weights[self.fold], steps.min(start.1.rows() - 1)),
                self.fed.len(),
            );
            let error = |(k, output): (usize, f64)| {
                (output - start.1.inputs[[1 + k / width, self.fed[k % width]]])
                    / self.seen(k % width).scale()
            };
            outputs.into_iter().enumerate().map(error).collect()
        };
        self.starts.par_iter().map(of).collect()
    }

    /// Errors grow by a factor at each step, so the starts are averaged by their logarithms.
    fn loss(&self, solution: &Solution) -> f64 {
        let size = |step: &[f64]| mean(step.iter().map(|error| error * error)).sqrt();
        mean(
            self.errors(solution, SHORT)
                .iter()
                .map(|own| (mean(own.chunks(self.fed.len()).map(size)) + 1e-16).ln()),
        )
    }

    fn is_astray(&self, solution: &Solution) -> bool {
        // With controls, where a run ends up is their doing.
        let Some(head) = self
            .job
            .problem
            .dataset()
            .head()
            .filter(|_| self.job.reservoir.transform.leads.is_empty())
        else {
            return false;
        };
        let outputs = self.run(&self.starts[self.starts.len() - 1], &solution.weights, LONG);
        let late = ArrayView2::from_shape((LONG, self.fed.len()), &outputs)
            .expect("whole rows")
            .split_at(ndarray::Axis(0), LONG / 3)
            .1;
        let sorted = |values: ArrayView1<f64>| {
            let mut known = Vec::from_iter(
                values
                    .iter()
                    .step_by(values.len().div_ceil(4096))
                    .copied()
                    .filter(|value| !value.is_nan()),
            );
            known.sort_unstable_by(f64::total_cmp);
            move |percent: usize| {
                known.get(percent * known.len() / 100).copied().unwrap_or(f64::NAN)
            }
        };
        let of = |target: usize| {
            let (data, own, scale) = (
                head.inputs.column(self.fed[target]),
                late.column(target),
                self.seen(target).scale(),
            );
            // A clock, or any target whose halves do not overlap, has no distribution to keep.
            let (early, later) = data.split_at(ndarray::Axis(0), data.len() / 2);
            let is_steady = (sorted(early)(50) - sorted(later)(50)).abs() < 1.5 * scale
                && self.seen(target).deviation > 0.0;
            let (data, run) = (sorted(data), sorted(own));
            is_steady.then(|| {
                (
                    mean((1..100).map(|percent| (data(percent) - run(percent)).abs() / scale)),
                    own.split_at(ndarray::Axis(0), LONG / 3).1.std(0.0) / scale,
                )
            })
        };
        let (gaps, spreads): (Vec<f64>, Vec<f64>) = (0..self.fed.len()).filter_map(of).unzip();
        mean(gaps) > ASTRAY || mean(spreads) < 0.1
    }

    /// Of `solutions`, the one whose runs err least, unless its long run goes astray and another's does not.
    pub fn choose(&self, mut solutions: Vec<Solution>) -> Option<(Solution, Course)> {
        let mut losses: Vec<f64> = solutions
            .par_iter()
            .map(|own| if solutions.len() > 1 { self.loss(own) } else { 0.0 })
            .collect();
        let mut next = || {
            best(losses.iter().map(|&loss| Contender { loss, rank: 0 }), |_| 0.0)
                .inspect(|&own| losses[own] = f64::NAN)
        };
        let finalists = Vec::from_iter(std::iter::from_fn(&mut next).take(FINALISTS));
        let steady = finalists.iter().find(|&&own| !self.is_astray(&solutions[own]));
        let solution = solutions
            .swap_remove(*steady.or(finalists.first()).unwrap_or(&solutions.len().checked_sub(1)?));
        let scales = Vec::from_iter((0..self.fed.len()).map(|target| self.seen(target).scale()));
        let course = Course {
            spreads: Spreads::of(&self.errors(&solution, LONG), scales),
            is_astray: steady.is_none(),
        };
        Some((solution, course))
    }
}
