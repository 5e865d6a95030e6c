//! Predicts whole datasets.

use arrow_array::ArrayRef;
use ndarray::Array2;
use sor_series::{Chunk, Dataset};

use super::engine::compile;
use super::sequences::Judge;
use super::{Model, Predictions, Session};
use crate::windows::{Window, Windows};
use crate::{Context, Error, Result};

impl Model {
    /// Shows `visit` the predictions for each row or sequence of `dataset`, a stretch at a time.
    /// Returns the model as it is afterwards, which differs only if it goes on learning.
    pub fn predict(
        &self,
        dataset: &Dataset,
        context: &Context,
        mut visit: impl FnMut(Predictions) -> Result<()> + Send,
    ) -> Result<Model> {
        self.check_inputs(dataset)?;
        context.begin("predicting", dataset.known_rows());
        if self.task.reading().per_sequence {
            let mut judge = Judge::new(self, context);
            let windows = judge.windows(dataset);
            windows.run_then(
                context,
                |window| judge.see(window, dataset),
                |_, ended| ended.map_or(Ok(()), &mut visit),
            )?;
            return Ok(self.clone());
        }
        let mut session = Session::new(self, context)?;
        // A forecast's row becomes a row for each step, with its outcome and its bounds.
        let held = self.encoding.columns() * if self.encoding.lookahead() > 0 { 6 } else { 1 };
        let windows = Windows::new(dataset, session.window_rows(held), self.encoding.lookahead())
            .at_once(session.windows_at_once());
        let answer = |window: &Window| {
            let rows = window.recorded_rows();
            let answers = session.advance(window, &rows);
            Ok((rows, answers))
        };
        let mut show = |rows: (&Chunk, &[usize]), answers| {
            Predictions::of(self, dataset, rows, answers)?.map_or(Ok(()), &mut visit)
        };
        windows.run_then(context, answer, |window, (rows, answers)| {
            if window.cuts.is_empty() {
                return show((&window.chunk, &rows), answers);
            }
            // Where one stretch ends decides how a file's rows are grouped.
            let part = |slot: &usize| window.cuts.partition_point(|cut| *cut <= rows[*slot]);
            Vec::from_iter(0..rows.len()).chunk_by(|a, b| part(a) == part(b)).try_for_each(
                |slots| {
                    show((&window.chunk, &rows[slots[0]..][..slots.len()]), answers.pick(slots))
                },
            )
        })?;
        if let Some(answers) = session.track.watch.as_mut().map(|watch| watch.finish(self))
            && let Some(late) = answers.late.clone()
        {
            show((&late, &[]), answers)?;
        }
        Ok(session.model())
    }

    /// The outputs for all of `dataset`, in memory. See [`Predictions::outputs`].
    pub fn outputs(&self, dataset: &Dataset, context: &Context) -> Result<Array2<f64>> {
        let columns = self.encoding.columns();
        let mut values = Vec::with_capacity(
            dataset.known_rows().unwrap_or(0).saturating_mul(columns).min(1 << 23),
        );
        self.predict(dataset, context, |predictions| {
            values.extend_from_slice(predictions.outputs().as_slice().expect("row-major"));
            Ok(())
        })?;
        Ok(Array2::from_shape_vec((values.len() / columns, columns), values).expect("whole rows"))
    }

    /// The [states](crate::Reservoir::states) of its [main member](Model::main_member).
    pub fn states(
        &self,
        dataset: &Dataset,
        context: &Context,
        visit: impl FnMut(&Chunk, Vec<ArrayRef>) -> Result<()> + Send,
    ) -> Result<()> {
        let member = self.main_member();
        let mut engine = member.feeds_back().then(|| compile(member, &self.encoding, context));
        let teach = |window: &Window| {
            Some(member.run(
                engine.as_deref_mut()?,
                window,
                &Vec::from_iter(0..window.rows),
                self.encoding.columns(),
            ))
        };
        member.reservoir.states_taught(dataset, context, teach, visit)
    }

    pub(super) fn check_inputs(&self, dataset: &Dataset) -> Result<()> {
        self.members.iter().try_for_each(|member| member.reservoir.check_inputs(dataset))?;
        let roles = dataset.roles();
        if roles.targets.is_empty() || roles.targets == self.roles.targets {
            return Ok(());
        }
        Err(Error::data(
            dataset,
            format_args!("has the columns {roles}, where the model has {}", self.roles),
        ))
    }
}
