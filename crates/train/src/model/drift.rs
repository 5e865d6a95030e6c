//! Notices inputs that have left the range that a model was trained on.

use sor_series::{Cell, Chunk};

use super::Model;
use crate::Reservoir;

/// A value is far out if it lies this many deviations beyond the training range.
const MARGIN: f64 = 0.5;
/// An input has drifted if this share of its values are far out.
const SHARE: f64 = 0.05;

/// Counts, for each input, the values far outside its training range.
#[derive(Debug)]
pub struct Drift {
    reservoir: Reservoir,
    rows: usize,
    /// For each input: the values far out, and whether it has been reported.
    outside: Vec<(usize, bool)>,
}

impl Drift {
    /// Starts with no rows seen. A model that can scale each series by its own past has no range to
    /// leave, and one for anomalies says so itself.
    pub fn new(model: &Model) -> Self {
        let is_bound = model.task.learns_from_targets()
            && model.members.iter().all(|own| own.reservoir.transform.history.is_none());
        let outside = vec![(0, false); if is_bound { model.roles.inputs.len() } else { 0 }];
        Self { reservoir: model.members[0].reservoir.clone(), rows: 0, outside }
    }

    /// Counts the rows of `chunk`.
    pub fn see(&mut self, chunk: &Chunk) {
        self.rows += chunk.rows();
        for ((values, input), (outside, _)) in chunk
            .inputs
            .columns()
            .into_iter()
            .zip(&self.reservoir.transform.inputs)
            .zip(&mut self.outside)
        {
            let (low, high) =
                (input.least - MARGIN * input.deviation, input.greatest + MARGIN * input.deviation);
            *outside +=
                values.fold(0, |count, &value| count + usize::from((value < low) | (value > high)));
        }
    }

    /// The rows seen so far.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// A warning for each input that has drifted and has had none yet.
    pub fn warnings(&mut self) -> Vec<String> {
        let inputs = self
            .reservoir
            .roles
            .inputs
            .iter()
            .zip(&self.reservoir.transform.inputs)
            .zip(&mut self.outside);
        let drifted = inputs.filter(|(_, (outside, reported))| {
            !reported && *outside as f64 > SHARE * self.rows as f64
        });
        let warning = |((name, input), (outside, reported)): (
            (&String, &crate::survey::Summary),
            &mut (usize, bool),
        )| {
            *reported = true;
            let (share, least, greatest) =
                (100 * *outside / self.rows, Cell::from(input.least), Cell::from(input.greatest));
            format!(
                "input {name:?} has drifted: {share}% of its values lie far outside its training range, {least} to {greatest}, so the predictions may be poor"
            )
        };
        drifted.map(warning).collect()
    }
}
