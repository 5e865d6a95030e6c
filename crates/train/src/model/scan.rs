//! Anomaly scores for data that has no clean part.

use sor_series::Dataset;

use super::{Model, Predictions};
use crate::{Alarm, Context, Error, Problem, Result, Spec, Task, Watching, readout};

impl<'a> Problem<'a> {
    /// Anomalies in `dataset`, with a threshold that about so many `stretches` of it pass.
    pub fn for_scan(dataset: &'a Dataset, stretches: usize) -> Result<Self> {
        let mut problem = Self::new(dataset, Task::anomaly())?;
        let rate = (1e4 * stretches as f64 / problem.survey.rows() as f64).min(1e4);
        problem.task = Task::Anomaly(Watching { alarm: Some(Alarm::FalseAlarms(rate)) });
        Ok(problem)
    }

    /// Shows `visit` the anomaly scores of its own rows, each from a model of `spec` that was fitted to
    /// other parts of the data. Returns one of those models.
    pub fn scan(
        &self,
        spec: &Spec,
        context: &Context,
        mut visit: impl FnMut(Predictions) -> Result<()> + Send,
    ) -> Result<Model> {
        if !matches!(self.task, Task::Anomaly(_)) {
            return Err(Error::Unable("only anomalies can be scanned for".into()));
        }
        self.check(spec)?;
        let all = readout::fit_apart(self, &self.pretrain(spec, None, context)?, context)?;
        let rows =
            self.survey.rows() - self.dataset().findings().map_or(0, |found| found.absent_rows);
        for (fold, trained) in all.iter().enumerate() {
            let (held, mut first) = (fold * rows / all.len()..(fold + 1) * rows / all.len(), 0);
            trained.model.predict(self.dataset(), context, |predictions| {
                let count = predictions.rows().rows();
                let own = Vec::from_iter(
                    held.start.saturating_sub(first)..held.end.saturating_sub(first).min(count),
                );
                first += count;
                if own.is_empty() { Ok(()) } else { visit(predictions.pick(&own, self.dataset())?) }
            })?;
        }
        Ok(all[0].model.clone())
    }
}
