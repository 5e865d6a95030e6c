//! A detector's decisions as a list of events.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Float64Array, Int64Array, StringArray};
use sor_eval::{Event, EventTracker};
use sor_series::{Cell, Chunk, Columns, Dataset, Records, runs_of};

use super::watch::Blame;
use super::{Model, Predictions};
use crate::survey::Summary;
use crate::{Error, Result, Task};

/// Follows the runs of steps at which a detector reports one class.
#[derive(Debug)]
pub struct Events {
    model: Model,
    /// The sequences that are in an event. A stream's may take turns, and stay so for long.
    open: BTreeMap<String, Open>,
    take_turns: bool,
    ended: Vec<(Event, Extent)>,
    /// No rows, with the columns of those that have been seen.
    shape: Option<Chunk>,
}

#[derive(Debug, Default)]
struct Open {
    tracker: EventTracker,
    extent: Option<Extent>,
}

/// What is known of an event beside its steps.
#[derive(Clone, Debug)]
struct Extent {
    /// The places of its first and last row.
    ends: [Chunk; 2],
    /// For anomalies: how far each input is to blame.
    blame: Blame,
}

/// The inputs that bear most of the `blame`, the greatest first.
fn culprits(blame: &[f64], names: &[String]) -> String {
    let mut order = Vec::from_iter(0..blame.len());
    order.sort_by(|&a, &b| blame[b].total_cmp(&blame[a]));
    let named = order.iter().take_while(|&&input| blame[input] >= 0.5 * blame[order[0]]).take(5);
    Vec::from_iter(named.map(|&input| names[input].as_str())).join(", ")
}

impl Events {
    /// Starts with no events in `dataset`. Only a detector has any.
    pub fn new(model: &Model, dataset: &Dataset) -> Result<Self> {
        if !matches!(model.task, Task::Detect(_) | Task::Anomaly(_)) {
            return Err(Error::Unable(format!(
                "this is a model for `{}`, and only one for `detect` or `anomaly` lists events",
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
        let (rows, decisions, washout) = (
            predictions.rows(),
            predictions.decisions(),
            self.model.threshold().map_or(self.model.unanswered(), |_| 0),
        );
        let inputs = if self.model.threshold().is_some() {
            &predictions.model().members[0].reservoir.transform.inputs[..]
        } else {
            &[]
        };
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
                        .push(
                            starts,
                            class,
                            predictions.outputs()
                                [[row, decisions[row].min(predictions.outputs().ncols() - 1)]],
                        )
                        .zip(own.extent.as_ref())
                        .map(|(event, extent)| (event, extent.clone())),
                );
                let Some(event) = own.tracker.open() else { continue };
                let here = || rows.places_of(&[row]);
                let extent = match &mut own.extent {
                    Some(extent) if event.start < event.end => extent,
                    none => none
                        .insert(Extent { ends: [here(), here()], blame: vec![0.0; inputs.len()] }),
                };
                if row + 1 == run.end || class_at(row + 1) != class || rows.step[row + 1] == 0 {
                    extent.ends[1] = here();
                }
                // Layers that mix their inputs blame none, and then those that lie farthest from their means are named.
                let far = |(value, seen): (&f64, &Summary)| {
                    1e-9 * ((value - seen.mean) / seen.scale()).abs().max(0.0)
                };
                extent
                    .blame
                    .iter_mut()
                    .zip(rows.inputs_at(row).iter().zip(inputs).map(far))
                    .for_each(|(sum, own)| *sum += own);
                let blames =
                    &predictions.blames[predictions.blames.partition_point(|(at, _)| *at < row)..];
                for (_, blame) in blames.iter().take_while(|(at, _)| *at == row) {
                    extent.blame.iter_mut().zip(blame).for_each(|(sum, own)| *sum += own);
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
                .filter_map(|own| own.tracker.open().zip(own.extent)),
        );
    }

    /// The `count` events with the highest scores.
    pub fn highest(mut self, count: usize) -> Records {
        self.close();
        let (all, mut columns) = (self.count(), self.take());
        columns.retain(|(name, _)| name != "class");
        let mut rows = Vec::from_iter((0..all).map(|row| {
            Vec::from_iter(columns.iter().map(|(name, own)| (name, Cell::of(own, row))))
        }));
        let score = |row: &Vec<(&String, Cell)>| {
            row.iter()
                .find(|(name, _)| *name == "score")
                .and_then(|(_, cell)| cell.number())
                .unwrap_or(0.0)
        };
        rows.sort_by(|a, b| score(b).total_cmp(&score(a)));
        let mut records =
            Records::with_columns(&Vec::from_iter(columns.iter().map(|(name, _)| &**name)));
        rows.into_iter().take(count).for_each(|row| records.push(row));
        records
    }

    /// The events that have ended since the last call.
    pub fn count(&self) -> usize {
        self.ended.len()
    }

    /// A row for each of those: its sequence, first and last step, class, highest score, the inputs
    /// behind an anomaly, and times.
    pub fn take(&mut self) -> Columns {
        let (ended, none) = (
            std::mem::take(&mut self.ended),
            Chunk::new(0, 0, Default::default(), Default::default()),
        );
        let shape = [self.shape.clone().unwrap_or(none)];
        let [first, last] = [0, 1].map(|end| {
            Chunk::concat(&Vec::from_iter(
                shape.iter().chain(ended.iter().map(|(_, own)| &own.ends[end])).cloned(),
            ))
        });
        let steps = |rows: &Chunk| {
            Arc::new(Int64Array::from_iter_values(rows.steps().iter().map(|&step| step as i64)))
                as ArrayRef
        };
        let anomalies = ["normal", "anomaly"].map(String::from);
        let classes = self.model.classes().unwrap_or(&anomalies);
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
        if self.model.threshold().is_some() {
            let named = ended.iter().map(|(_, own)| culprits(&own.blame, &self.model.roles.inputs));
            columns.push(("columns".into(), Arc::new(StringArray::from_iter_values(named))));
        }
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
