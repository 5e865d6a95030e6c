//! Forecasts of any length: beyond its horizon, a model is fed its own outputs.

use ndarray::Array2;
use rayon::prelude::*;
use sor_eval::{Errors, mean};
use sor_table::{Chunk, Dataset, continue_times};

use super::{Live, Model, Predictions};
use crate::pass::Windows;
use crate::{Context, Error, Result, limits};

/// The values that one forecast may have.
const MOST_VALUES: usize = 50_000_000;
/// The rows from which the time column's usual step is taken.
const RECENT_ROWS: usize = 64;

impl Model {
    /// Shows `visit` a forecast of `steps` steps past the end of each sequence of `dataset`.
    pub fn forecast(
        &self,
        dataset: &Dataset,
        steps: usize,
        context: &Context,
        mut visit: impl FnMut(Predictions) -> Result<()>,
    ) -> Result<()> {
        self.check_free_run(dataset, steps)?;
        context.begin("forecasting", dataset.known_rows());
        let mut live = Live::new(self, context)?;
        let mut recent: Vec<Chunk> = Vec::new();
        let mut windows = Windows::new(dataset, 1 << 16, 1);
        while let Some(window) = windows.next()? {
            let ends_sequence =
                |end: usize| window.chunk.steps().get(end).is_none_or(|&step| step == 0);
            let mut first = 0;
            for end in (1..=window.rows).filter(|&end| ends_sequence(end) || end == window.rows) {
                let rows = window.chunk.slice(std::mem::replace(&mut first, end)..end);
                live.catch_up(&rows);
                recent.push(rows.slice(rows.rows().saturating_sub(RECENT_ROWS)..rows.rows()));
                recent.drain(..recent.len().saturating_sub(2));
                if ends_sequence(end) {
                    let recent = Chunk::concat(&std::mem::take(&mut recent));
                    let times = recent.time.as_ref().map(|times| continue_times(times, steps));
                    let outputs = Array2::from_shape_vec(
                        (1, steps * self.encoding.targets.len()),
                        live.clone().run_free(steps),
                    );
                    let last = recent.slice(recent.rows() - 1..recent.rows());
                    visit(
                        Predictions::new(
                            self,
                            dataset,
                            last,
                            outputs.expect("steps times targets"),
                        )?
                        .without_future()
                        .with_times(times)
                        .after(recent),
                    )?;
                }
            }
            context.advance(window.rows);
        }
        Ok(())
    }

    /// Shows `visit` a forecast of `steps` steps from every `every`th row past the washout, beside
    /// what the dataset goes on to hold.
    pub fn backtest(
        &self,
        dataset: &Dataset,
        (steps, every): (usize, usize),
        context: &Context,
        mut visit: impl FnMut(Predictions) -> Result<()>,
    ) -> Result<()> {
        self.check_free_run(dataset, steps)?;
        context.begin("forecasting", dataset.known_rows());
        let width = steps * self.encoding.targets.len();
        let mut live = Live::new(self, context)?;
        let mut windows = Windows::new(
            dataset,
            ((1 << 18) / width).clamp(1, 256).saturating_mul(every).clamp(2, 1 << 16),
            steps,
        );
        while let Some(window) = windows.next()? {
            let is_origin = |&row: &usize| {
                window.chunk.step[row].checked_sub(self.washout()).is_some_and(|n| n % every == 0)
            };
            let origins: Vec<usize> = (0..window.rows).filter(is_origin).collect();
            let (mut forks, mut first) = (Vec::new(), 0);
            for &origin in &origins {
                live.run(
                    &window.chunk.slice(std::mem::replace(&mut first, origin + 1)..origin + 1),
                );
                forks.push(live.clone());
            }
            live.run(&window.chunk.slice(first..window.rows));
            let outputs =
                forks.into_par_iter().flat_map_iter(|fork| fork.run_free(steps)).collect();
            let outputs = Array2::from_shape_vec((origins.len(), width), outputs)
                .expect("origins times width");
            if !origins.is_empty() {
                visit(
                    Predictions::new(self, dataset, window.chunk, outputs)?.with_origins(origins),
                )?;
            }
            context.advance(window.rows);
        }
        Ok(())
    }

    /// The NRMSE of a [`Model::backtest`] at its last step, as a mean over the targets.
    pub fn free_run_error(
        &self,
        dataset: &Dataset,
        (steps, every): (usize, usize),
        context: &Context,
    ) -> Result<f64> {
        let mut errors = vec![Errors::default(); self.encoding.targets.len()];
        self.backtest(dataset, (steps, every), context, |predictions| {
            let (truth, width) = (predictions.outcomes(steps), errors.len());
            for (row, outputs) in predictions.outputs().rows().into_iter().enumerate() {
                for (k, errors) in errors.iter_mut().enumerate() {
                    errors.add(outputs[(steps - 1) * width + k], truth[[(row + 1) * steps - 1, k]]);
                }
            }
            Ok(())
        })?;
        Ok(mean(errors.iter().map(Errors::nrmse)))
    }

    fn check_free_run(&self, dataset: &Dataset, steps: usize) -> Result<()> {
        self.check_inputs(dataset)?;
        let (horizon, encoding) = (self.task().horizon(), &self.encoding);
        let unfed: Vec<_> =
            self.roles.inputs.iter().filter(|input| !encoding.targets.contains(input)).collect();
        let values = steps.saturating_mul(encoding.targets.len());
        Err(Error::Spec(if horizon == 0 {
            format!(
                "this is a model for `{}`, and cannot forecast; train one with --task forecast",
                self.task()
            )
        } else if steps > horizon && !encoding.per_column && !unfed.is_empty() {
            format!(
                "the model forecasts {horizon} steps, and cannot feed itself further because it does not forecast {unfed:?}; train it with a longer --horizon, or without --target"
            )
        } else if !(1..=MOST_VALUES).contains(&values) {
            format!(
                "a forecast may have from 1 to {MOST_VALUES} values, not {values}; {}",
                limits::would_need(values as f64 * 80.0)
            )
        } else {
            return Ok(());
        }))
    }
}

impl Live<'_> {
    /// The targets for `steps` steps after the last one.
    fn run_free(mut self, steps: usize) -> Vec<f64> {
        let encoding = &self.model.encoding;
        let (width, mut fed) = (encoding.targets.len(), 0);
        let mut values = self.outputs().to_vec();
        let mut inputs = vec![f64::NAN; self.model.roles.inputs.len()];
        while values.len() < steps * width {
            for row in values[fed..].chunks_exact(width) {
                encoding
                    .fed_back
                    .iter()
                    .zip(row)
                    .for_each(|(&input, &value)| inputs[input] = value);
                self.step(&inputs);
            }
            fed = values.len();
            values.extend_from_slice(self.outputs());
        }
        values.truncate(steps * width);
        values
    }
}
