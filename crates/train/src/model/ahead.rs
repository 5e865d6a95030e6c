//! Forecasts of any length, from chosen rows. Beyond its horizon, a model is fed its own outputs.

use ndarray::{Array2, s};
use rayon::prelude::*;
use sor_eval::{Errors, mean};
use sor_series::{Chunk, Dataset, Setting, Times, listed, runs_of};

use super::predictions::Beside;
use super::session::Answers;
use super::{Model, Predictions, Session};
use crate::encoding::{Encoding, is_in_sequence};
use crate::gauge::Gauged;
use crate::rollout::LEEWAY;
use crate::survey::Summary;
use crate::transform::Inputs;
use crate::windows::{Window, Windows};
use crate::{Context, Error, Result, limits};

/// The values that one forecast may have.
const MOST_VALUES: usize = 50_000_000;
/// About so many values of forecasts are held at once.
const HELD_VALUES: usize = 1 << 20;
/// The sessions that run free at once, and the rows before a forecast that are watched for drift.
const FORKS: usize = 64;
const RECENT_ROWS: usize = 64;

impl Model {
    /// Shows `visit` a forecast of `steps` steps from the last row of each sequence that has a target.
    /// The rows after that give the inputs that are known ahead.
    pub fn forecast(
        &self,
        dataset: &Dataset,
        steps: usize,
        context: &Context,
        mut visit: impl FnMut(Predictions) -> Result<()>,
    ) -> Result<()> {
        let inputs = self.check_ahead(dataset, steps)?;
        context.begin("forecasting", dataset.known_rows());
        let mut session = Session::new(self, context)?;
        let size = session.window_rows(1);
        let mut windows = Windows::new(
            dataset,
            size,
            self.encoding.lookahead().max(if self.reads_ahead() { steps } else { 0 }),
        )
        .holding_per_sequence(8 * 8 * steps * inputs.len());
        // A sequence that is still going on at a window's end may yet have a later row with a target.
        let mut pending = None::<(String, Option<Predictions>)>;
        let (mut is_any, mut unplanned) = (false, Vec::new());
        let mut show = |ids: Vec<String>, made: Option<Predictions>| {
            unplanned.extend(ids);
            is_any |= made.is_some();
            made.map_or(Ok(()), &mut visit)
        };
        let lacking = |(id, made): (String, Option<Predictions>)| {
            (Vec::from_iter(made.is_none().then_some(id)), made)
        };
        while let Some(window) = windows.next()? {
            context.check()?;
            let (chunk, runs) = (&window.chunk, runs_of(&window.chunk.sequence));
            let has_target =
                |row: &usize| inputs.iter().any(|&input| !chunk.inputs[[*row, input]].is_nan());
            let own = runs.iter().filter_map(|(id, run)| {
                Some((id, (run.start..run.end.min(window.rows)).rfind(has_target)?))
            });
            let (ids, origins): (Vec<&String>, Vec<usize>) = own.unzip();
            if let Some((ids, made)) = pending
                .take_if(|(id, _)| ids.first().is_some_and(|first| *first != id))
                .map(lacking)
            {
                show(ids, made)?;
            }
            let answers = session.run_from(&window, &origins, steps, dataset);
            let Some(last) = origins.len().checked_sub(1) else { continue };
            let is_planned = |slot: &usize| self.is_planned(chunk, origins[*slot], steps);
            let made = |slots: Vec<usize>| {
                let rows = Vec::from_iter(slots.iter().map(|&slot| origins[slot]));
                (!rows.is_empty())
                    .then(|| self.past_the_end(dataset, (chunk, &rows), answers.pick(&slots)))
                    .transpose()
            };
            let (planned, others): (Vec<usize>, Vec<usize>) = (0..last).partition(is_planned);
            show(others.iter().map(|&slot| ids[slot].clone()).collect(), made(planned)?)?;
            pending =
                Some((ids[last].clone(), made(Vec::from_iter(Some(last).filter(is_planned)))?));
            context.advance(window.rows);
        }
        let (ids, made) = pending
            .map(lacking)
            .ok_or_else(|| Error::data(dataset, "has no value of any target to forecast from"))?;
        show(ids, made)?;
        if unplanned.is_empty() {
            return Ok(());
        }
        let (sequences, names) = (listed(&unplanned), listed(&self.roles.known));
        let cause = format!(
            "no forecast of sequence {sequences}: each needs {steps} rows after its last target, with that target blank and values of {names}"
        );
        if !is_any {
            return Err(Error::data(dataset, cause));
        }
        dataset.notes.add(cause);
        Ok(())
    }

    /// Whether the rows after `origin` give the known inputs, if it reads any.
    fn is_planned(&self, chunk: &Chunk, origin: usize, steps: usize) -> bool {
        let has = |input: usize| {
            (origin + 1..=origin + steps).any(|row| !chunk.inputs[[row, input]].is_nan())
        };
        !self.reads_ahead()
            || is_in_sequence(chunk.steps(), origin, steps)
                && self.roles.among_inputs(&self.roles.known).into_iter().all(has)
    }

    /// The `answers` from the `origins` of `chunk`, with the times that they are for.
    fn past_the_end(
        &self,
        dataset: &Dataset,
        (chunk, origins): (&Chunk, &[usize]),
        answers: Answers,
    ) -> Result<Predictions> {
        let steps = answers.outputs.ncols() / self.encoding.targets();
        let mut predictions = Predictions::new(self, dataset, (chunk, origins), answers)?;
        let times = chunk.time.as_ref().map(|column| {
            let times = Times::of(column);
            Times::to_array(
                origins.iter().flat_map(|&origin| later_times(dataset, &times, origin, steps)),
                column.data_type(),
            )
        });
        let recent = origins.iter().flat_map(|&origin| {
            origin - chunk.step[origin].min(origin).min(RECENT_ROWS - 1)..=origin
        });
        (predictions.beside, predictions.seen) =
            (Beside::Times(times), Some(chunk.pick(&recent.collect::<Vec<_>>())));
        Ok(predictions)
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
        let inputs = self.check_ahead(dataset, steps)?;
        if every == 0 {
            return Err(Error::Unable(
                "a backtest's forecasts must lie at least 1 step apart".into(),
            ));
        }
        context.begin("forecasting", dataset.known_rows());
        let (mut session, washout) = (Session::new(self, context)?, self.washout());
        let size = (HELD_VALUES / (steps * inputs.len()))
            .max(1)
            .saturating_mul(every)
            .clamp(2, session.window_rows(1));
        let mut windows = Windows::new(dataset, size, steps.max(self.encoding.lookahead()));
        while let Some(window) = windows.next()? {
            context.check()?;
            let mut origins = window.recorded_rows();
            origins.retain(|&row| {
                window.chunk.step[row].checked_sub(washout).is_some_and(|n| n % every == 0)
            });
            let answers = session.run_from(&window, &origins, steps, dataset);
            if !origins.is_empty() {
                visit(Predictions::new(self, dataset, (&window.chunk, &origins), answers)?)?;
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
        let mut errors = vec![Errors::default(); self.encoding.targets()];
        self.backtest(dataset, (steps, every), context, |predictions| {
            let (outputs, outcomes) =
                (predictions.outputs(), predictions.targets().expect("a backtest has outcomes"));
            let first = (steps - 1) * errors.len();
            for (errors, column) in errors.iter_mut().zip(first..) {
                errors.extend(
                    outputs
                        .column(column)
                        .iter()
                        .copied()
                        .zip(outcomes.column(column).iter().copied()),
                );
            }
            Ok(())
        })?;
        Ok(mean(errors.iter().map(Errors::nrmse)))
    }

    /// The inputs that it forecasts, if it can do so for `steps` steps.
    fn check_ahead(&self, dataset: &Dataset, steps: usize) -> Result<&[usize]> {
        let Encoding::Future { inputs, horizon, .. } = &self.encoding else {
            return Err(Error::Unable(format!(
                "this is a model for `{}`, and cannot forecast",
                self.task
            )));
        };
        self.check_inputs(dataset)?;
        let values = steps.saturating_mul(inputs.len());
        if steps > *horizon && self.reads_ahead() && !self.feeds_itself() {
            let cause = format_args!(
                "the model reads inputs that are known ahead, and so forecasts no more than its {horizon} steps; train it for more"
            );
            return Err(Error::needs(Setting::Horizon, dataset, cause));
        }
        if !(1..=MOST_VALUES).contains(&values) {
            let need = limits::would_need(values as f64 * 80.0);
            return Err(Error::Unable(format!(
                "a forecast may have from 1 to {MOST_VALUES} values, not {values}; {need}"
            )));
        }
        Ok(inputs)
    }
}

/// The `count` times after that of `row`, which are NaN if the data keeps no step.
fn later_times(dataset: &Dataset, times: &Times, row: usize, count: usize) -> Vec<f64> {
    let later =
        dataset.profile().axis.iter().flat_map(|axis| axis.after(times.values[row], &times.zone));
    later.chain(std::iter::repeat(f64::NAN)).take(count).collect()
}

impl Session {
    /// Takes all of `window`, and forecasts `steps` steps from each of `origins`.
    fn run_from(
        &mut self,
        window: &Window,
        origins: &[usize],
        steps: usize,
        dataset: &Dataset,
    ) -> Answers {
        let (width, lookahead) =
            (steps * self.model.encoding.targets(), self.model.encoding.lookahead());
        if self.model.feeds_itself() {
            self.look_ahead(steps);
            return self.advance(window, origins);
        } else if steps <= lookahead {
            let all = self.advance(window, origins);
            return Answers {
                outputs: all.outputs.slice(s![.., ..width]).as_standard_layout().into_owned(),
                ..all
            };
        }
        let times = window.chunk.time.as_deref().map(Times::of).filter(|times| times.are_dated);
        let (mut values, mut gauged, mut first) = (Vec::new(), Vec::new(), 0);
        for origins in origins.chunks(FORKS) {
            let mut forks = Vec::new();
            for &origin in origins {
                let part =
                    window.part(std::mem::replace(&mut first, origin + 1)..origin + 1, lookahead);
                let answers = self.advance(&part, &[part.rows - 1]);
                gauged.extend(answers.gauged);
                let walls = times.iter().flat_map(|own| {
                    later_times(dataset, own, origin, steps).into_iter().map(|t| own.zone.wall(t))
                });
                forks.push((
                    self.clone(),
                    answers.outputs.into_raw_vec_and_offset().0,
                    walls.collect::<Vec<f64>>(),
                ));
            }
            values.par_extend(
                forks
                    .into_par_iter()
                    .flat_map_iter(|(fork, first, walls)| fork.run_free(first, &walls, steps)),
            );
        }
        if first < window.rows {
            self.advance(&window.part(first..window.rows, lookahead), &[]);
        }
        Answers {
            outputs: Array2::from_shape_vec((origins.len(), width), values).expect("whole rows"),
            gauged,
            ..Answers::default()
        }
    }

    /// What each target is held to in a run of `steps` steps that starts with `first`: the training range
    /// and that start, widened. A series that is scaled by its own past may also go on drifting as it has.
    fn bounds(&self, first: &[f64], steps: usize) -> Vec<[f64; 2]> {
        let (model, gauged) = (&self.model, self.track.gauged());
        let drifts = model
            .members
            .iter()
            .any(|own| own.weight > 0.0 && own.reservoir.transform.history.is_some())
            || !model.is_in_range(&gauged);
        let of = |((target, gauged), input): ((usize, &Gauged), usize)| {
            let (seen, own) = (
                model.members[0].reservoir.transform.inputs[input],
                first[target..].iter().step_by(model.encoding.targets()),
            );
            let [low, high] = own
                .fold(seen, |all, &value| Summary {
                    least: all.least.min(value),
                    greatest: all.greatest.max(value),
                    ..all
                })
                .widened(LEEWAY);
            let offset = gauged.level - seen.mean;
            let drift = if drifts && offset.abs() > 0.5 * seen.deviation {
                6.0 * offset * steps as f64 / gauged.count.max(1) as f64
            } else {
                0.0
            };
            [low + drift.min(0.0), high + drift.max(0.0)]
        };
        gauged
            .iter()
            .enumerate()
            .zip(model.roles.among_inputs(&model.roles.targets))
            .map(of)
            .collect()
    }

    /// Extends the `values` of a first horizon to `steps` steps. Inputs that are not forecast are
    /// missing, and so keep their last values.
    fn run_free(mut self, mut values: Vec<f64>, walls: &[f64], steps: usize) -> Vec<f64> {
        let model = self.model.clone();
        let Encoding::Future { inputs: fed, horizon, .. } = &model.encoding else {
            unreachable!("a checked forecaster")
        };
        let (mut row, bounds) =
            (vec![f64::NAN; model.roles.inputs.len()], self.bounds(&values, steps));
        for step in 0..(steps - 1) / horizon * horizon {
            fed.iter()
                .zip(&values[step * fed.len()..])
                .for_each(|(&input, &value)| row[input] = value);
            let place = self.track.step;
            let inputs = Inputs::row_of(&row, &place, walls.get(step..).unwrap_or_default());
            self.take(&inputs);
            if (step + 1) % horizon == 0 {
                values.extend(
                    self.read(&inputs)
                        .iter()
                        .zip(bounds.iter().cycle())
                        .map(|(value, [low, high])| value.max(*low).min(*high)),
                );
            }
        }
        values.truncate(steps * fed.len());
        values
    }
}
