//! A detector's decisions as a list of events.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Float64Array, Int64Array, StringArray};
use sor_eval::{Event, EventTracker};
use sor_series::{Cell, Chunk, Columns, Dataset, runs_of};

use super::{Model, Predictions};
use crate::{Error, Result, Task};

/// Follows the runs of steps at which a detector reports one class.
#[derive(Debug)]
pub struct Events {
    model: Model,
    /// The sequences that are in an event. A stream's may take turns, and stay so for long.
    open: BTreeMap<String, Open>,
    take_turns: bool,
    ended: Vec<(Event, [Chunk; 2])>,
    /// No rows, with the columns of those that have been seen.
    shape: Option<Chunk>,
}

#[derive(Debug, Default)]
struct Open {
    tracker: EventTracker,
    /// The places of the event's first and last row.
    ends: Option<[Chunk; 2]>,
}

impl Events {
    /// Starts with no events in `dataset`. Only a model for `detect` has any.
    pub fn new(model: &Model, dataset: &Dataset) -> Result<Self> {
        if !matches!(model.task, Task::Detect(_)) {
            return Err(Error::Unable(format!(
                "this is a model for `{}`, and only one for `detect` lists events",
                model.task
            )));
        }
        Ok(Self {
            model: model.clone(),
            open: BTreeMap::new(),
            take_turns: dataset.head().is_none(),
            ended: Vec::new(),
            shape: None,
        })
    }

    /// Takes the next rows.
    pub fn see(&mut self, predictions: &Predictions) {
        let (rows, decisions, washout) =
            (predictions.rows(), predictions.decisions(), self.model.unanswered());
        // The tracker takes class 0 for a background.
        let shift = usize::from(!self.model.head.has_background());
        self.shape.get_or_insert_with(|| rows.places_of(&[]));
        for (id, run) in runs_of(&rows.sequence) {
            let mut own = self.open.remove(&id).unwrap_or_default();
            if !self.take_turns {
                self.close();
            }
            let class_at =
                |row: usize| if rows.step[row] < washout { 0 } else { decisions[row] + shift };
            for row in run.clone() {
                let (class, starts) = (class_at(row), rows.step[row] == 0);
                self.ended.extend(
                    own.tracker
                        .push(starts, class, predictions.outputs()[[row, decisions[row]]])
                        .zip(own.ends.clone()),
                );
                let Some(event) = own.tracker.open() else { continue };
                if event.start == event.end
                    || row + 1 == run.end
                    || class_at(row + 1) != class
                    || rows.step[row + 1] == 0
                {
                    let here = rows.places_of(&[row]);
                    let first = own
                        .ends
                        .take()
                        .filter(|_| event.start < event.end)
                        .map_or(here.clone(), |[first, _]| first);
                    own.ends = Some([first, here]);
                }
            }
            self.open.extend(own.tracker.open().map(|_| (id, own)));
        }
    }

    /// Ends the events that are still going on.
    pub fn close(&mut self) {
        self.ended.extend(
            std::mem::take(&mut self.open)
                .into_values()
                .filter_map(|own| own.tracker.open().zip(own.ends)),
        );
    }

    /// The events that have ended since the last call.
    pub fn count(&self) -> usize {
        self.ended.len()
    }

    /// A row for each of those: its sequence, first and last step, class, highest score and times.
    pub fn take(&mut self) -> Columns {
        let (ended, none) = (
            std::mem::take(&mut self.ended),
            Chunk::new(0, 0, Default::default(), Default::default()),
        );
        let shape = [self.shape.clone().unwrap_or(none)];
        let [first, last] = [0, 1].map(|end| {
            Chunk::concat(&Vec::from_iter(
                shape.iter().chain(ended.iter().map(|(_, own)| &own[end])).cloned(),
            ))
        });
        let steps = |rows: &Chunk| {
            Arc::new(Int64Array::from_iter_values(rows.steps().iter().map(|&step| step as i64)))
                as ArrayRef
        };
        let classes = self.model.classes().expect("a detector has classes");
        let mut columns: Columns = vec![
            ("sequence".into(), first.sequence.clone()),
            ("start".into(), steps(&first)),
            ("end".into(), steps(&last)),
            (
                "class".into(),
                Arc::new(StringArray::from_iter_values(ended.iter().map(|(event, _)| {
                    &classes[event.class - usize::from(!self.model.head.has_background())]
                }))),
            ),
            (
                "score".into(),
                Arc::new(Float64Array::from_iter_values(
                    ended.iter().map(|(event, _)| event.score),
                )),
            ),
        ];
        for (name, rows) in [("start_time", first), ("end_time", last)] {
            let Some((_, times)) = rows.places(Some(name)).into_iter().nth(2) else { continue };
            let text = |row: usize| {
                Some(Cell::of(&times, row))
                    .filter(|cell| *cell != Cell::Null)
                    .map(|cell| cell.to_string())
            };
            let is_dated = times.data_type().is_temporal();
            columns.push((
                name.into(),
                if is_dated {
                    Arc::new((0..times.len()).map(text).collect::<StringArray>())
                } else {
                    times
                },
            ));
        }
        columns
    }
}
