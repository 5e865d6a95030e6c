//! A detector's decisions as a list of events.

use sor_eval::{Event, EventTracker};
use sor_table::{Cell, Records};

use super::{Model, Predictions};
use crate::{Error, Result, Task};

/// A row's sequence, step and time.
type Place = [Cell; 3];

/// Gathers the runs of steps, past the washout, at which a detector reports one class.
#[derive(Debug)]
pub struct Events<'a> {
    model: &'a Model,
    tracker: EventTracker,
    /// The first and the last row of the open event.
    open: [Place; 2],
    records: Records,
}

impl<'a> Events<'a> {
    /// Starts with no events. Only a model for `detect` has any.
    pub fn new(model: &'a Model) -> Result<Self> {
        if model.task() != Task::Detect {
            return Err(Error::Spec(format!(
                "this is a model for `{}`, and only one for `detect` lists events",
                model.task()
            )));
        }
        let records = Records::with_columns(&["sequence", "start", "end", "class", "score"]);
        Ok(Self { model, tracker: EventTracker::default(), open: Default::default(), records })
    }

    /// Takes the next rows.
    pub fn see(&mut self, predictions: &Predictions) {
        let rows = predictions.rows();
        for (row, (class, &step)) in
            predictions.decisions().into_iter().zip(rows.steps()).enumerate()
        {
            let class = if step < self.model.washout() { 0 } else { class };
            if let Some(ended) =
                self.tracker.push(step == 0, class, predictions.outputs()[[row, class]])
            {
                self.record(ended);
            }
            if let Some(open) = self.tracker.open() {
                let time = rows.time.as_ref().map_or(Cell::Null, |time| Cell::of(time, row));
                self.open[1] = [Cell::of(&rows.sequence, row), step.into(), time];
                if open.start == open.end {
                    self.open[0] = self.open[1].clone();
                }
            }
        }
    }

    fn record(&mut self, event: Event) {
        let [[sequence, start, start_time], [_, end, end_time]] = std::mem::take(&mut self.open);
        let class = self.model.classes()[event.class].as_str().into();
        let times = [("start_time", start_time), ("end_time", end_time)]
            .into_iter()
            .filter(|(_, time)| *time != Cell::Null);
        let cells = [
            ("sequence", sequence),
            ("start", start),
            ("end", end),
            ("class", class),
            ("score", event.score.into()),
        ];
        self.records.push(cells.into_iter().chain(times));
    }

    /// A row per event: its sequence, first and last step, class and highest score, and its times.
    pub fn finish(mut self) -> Records {
        if let Some(open) = self.tracker.open() {
            self.record(open);
        }
        self.records
    }
}
