//! Chosen stretches of a predictions file, beside the inputs that they were made from.

use std::collections::HashMap;
use std::ops::Range;

use sor_series::{Dataset, Profile, Reading, Result, Roles, runs_of};
use sor_table::{Needs, Selection, Table};

use crate::figure::{Axis, Color, GREY, Mark, Panel, Point};
use crate::predictions::Predictions;

/// A longer line is drawn by the extremes of this many parts.
const MOST_POINTS: usize = 800;

/// Some steps of one sequence.
#[derive(Debug, Default)]
pub(super) struct Excerpt {
    pub title: String,
    pub sequence: String,
    pub steps: Range<usize>,
    /// By name, the columns of numbers, and those of labels as their classes. NaN is missing.
    columns: HashMap<String, Vec<f64>>,
    pub inputs: Vec<(String, Vec<f64>)>,
}

impl Excerpt {
    /// The `steps` of `sequence`, with as many as `margin` before and after them.
    pub fn around(title: String, sequence: &str, steps: Range<usize>, margin: usize) -> Self {
        Self {
            title,
            sequence: sequence.into(),
            steps: steps.start.saturating_sub(margin)..steps.end + margin,
            ..Self::default()
        }
    }

    pub fn column(&self, name: &str) -> &[f64] {
        self.columns.get(name).map_or(&[], Vec::as_slice)
    }

    /// `values` over the steps, each as `place` has it.
    pub fn line(&self, values: &[f64], place: impl Fn(f64) -> f64, color: Color) -> Mark {
        let points = Vec::from_iter(
            values.iter().zip(self.steps.clone()).map(|(&value, step)| (step as f64, place(value))),
        );
        let extremes = |part: &[Point]| {
            let known = || part.iter().copied().filter(|point| !point.1.is_nan());
            let mut ends = [
                known().min_by(|a, b| a.1.total_cmp(&b.1)),
                known().max_by(|a, b| a.1.total_cmp(&b.1)),
            ]
            .map(|end| end.unwrap_or(part[0]));
            ends.sort_by(|a, b| a.0.total_cmp(&b.0));
            ends
        };
        Mark::Line(
            if points.len() > 2 * MOST_POINTS {
                points.chunks(points.len() / MOST_POINTS).flat_map(extremes).collect()
            } else {
                points
            },
            color,
        )
    }
}

/// A panel in which each thing has a lane of its own, from the bottom up.
pub(super) struct Lanes<'a> {
    excerpt: &'a Excerpt,
    panel: Panel,
}

impl<'a> Lanes<'a> {
    pub fn new(excerpt: &'a Excerpt) -> Self {
        Self { excerpt, panel: Panel { title: excerpt.title.clone(), ..Panel::default() } }
    }

    fn open(&mut self, name: &str) -> f64 {
        self.panel.y.categories.push(name.into());
        self.panel.y.categories.len() as f64 - 1.0
    }

    /// A bar for each run of a class that has a colour.
    pub fn bars(&mut self, name: &str, classes: &[f64], color: impl Fn(usize) -> Option<Color>) {
        let (y, mut start) = (self.open(name), self.excerpt.steps.start as f64);
        // No run is too short to be seen.
        let least = self.excerpt.steps.len() as f64 / 500.0;
        for run in classes.chunk_by(|a, b| a == b) {
            let shade = Some(run[0])
                .filter(|class| !class.is_nan())
                .and_then(|class| color(class as usize));
            self.panel.marks.extend(shade.map(|shade| {
                Mark::Tile(
                    (start, y - 0.25),
                    (start + least.max(run.len() as f64), y + 0.25),
                    shade,
                    String::new(),
                )
            }));
            start += run.len() as f64;
        }
    }

    /// Some `curves`, on a scale that spans them and `ends`.
    pub fn curves(&mut self, name: &str, curves: &[(&[f64], Color)], ends: &[f64]) {
        let all = || curves.iter().flat_map(|(values, _)| *values).chain(ends).copied();
        let (y, low, high) =
            (self.open(name), all().fold(f64::NAN, f64::min), all().fold(f64::NAN, f64::max));
        let place = |value: f64| y - 0.45 + 0.9 * (value - low) / (high - low).max(1e-300);
        self.panel
            .marks
            .extend(curves.iter().map(|(values, color)| self.excerpt.line(values, place, *color)));
    }

    /// The panel, with a lane on top for each of the first `most` inputs.
    pub fn under_inputs(mut self, most: usize) -> Panel {
        self.excerpt
            .inputs
            .iter()
            .take(most)
            .rev()
            .for_each(|(name, values)| self.curves(name, &[(values, GREY)], &[]));
        Panel { x: Axis::new("step"), ..self.panel }
    }
}

/// Reads the columns of `numbers`, and those of `labels` as places among `classes`, into each of `excerpts`.
pub(super) fn read(
    file: &Predictions,
    excerpts: &mut [Excerpt],
    numbers: &[String],
    (labels, classes): (&[String], &mut Vec<String>),
) -> Result<()> {
    let mut before = 0;
    for batch in file.batches() {
        let batch = batch?;
        for (sequence, rows) in file.sequences(&batch) {
            for excerpt in excerpts.iter_mut().filter(|own| own.sequence == sequence) {
                let steps = file.numbers(&batch, "step");
                let step = |row: usize| steps.map_or(before + row, |steps| steps[row] as usize);
                let wanted =
                    Vec::from_iter(rows.clone().filter(|&row| excerpt.steps.contains(&step(row))));
                for (name, place) in
                    numbers.iter().chain(labels).filter_map(|name| Some((name, file.place(name)?)))
                {
                    let column = excerpt.columns.entry(name.clone()).or_default();
                    for &row in &wanted {
                        let value = match labels.contains(name) {
                            true => file
                                .class(&batch, (place, row), classes)
                                .map_or(f64::NAN, |class| class as f64),
                            false => batch.numbers(place)[row],
                        };
                        set(column, step(row) - excerpt.steps.start, value);
                    }
                }
            }
        }
        before += batch.rows();
    }
    Ok(())
}

fn set(column: &mut Vec<f64>, place: usize, value: f64) {
    column.resize(column.len().max(place + 1), f64::NAN);
    column[place] = value;
}

/// `table` with the roles that the model of `file` read, as far as that file says.
pub(super) fn data_of(file: &Predictions, table: &Table, reading: Reading) -> Result<Dataset> {
    match file.table.provenance().and_then(|own| own.setting::<Roles>("roles", table.path()).ok()) {
        Some(roles) => table.dataset_for(
            Needs { roles: &roles, reading, profile: &Profile::default() },
            &Selection::default(),
        ),
        None => {
            let targets =
                file.targets.iter().filter(|name| table.find(name).is_some()).cloned().collect();
            table.dataset(&Selection { targets, ..Selection::default() }, reading)
        }
    }
}

/// Gives `excerpts` their inputs from the first of `datasets` that has them, and returns that.
pub(super) fn read_inputs<'a>(
    file: &Predictions,
    excerpts: &mut [Excerpt],
    datasets: &'a [(String, Table)],
) -> Option<&'a Table> {
    let mut read = |table: &Table| -> Result<bool> {
        let (dataset, mut is_any) = (data_of(file, table, Reading::AS_STORED)?, false);
        for chunk in dataset.chunks() {
            let chunk = chunk?;
            for (sequence, rows) in runs_of(&chunk.sequence) {
                for excerpt in excerpts
                    .iter_mut()
                    .filter(|own| own.sequence == sequence || file.place("sequence").is_none())
                {
                    if excerpt.inputs.is_empty() {
                        excerpt.inputs = dataset
                            .roles()
                            .inputs
                            .iter()
                            .map(|name| (name.clone(), Vec::new()))
                            .collect();
                    }
                    for row in rows.clone().filter(|&row| excerpt.steps.contains(&chunk.step[row]))
                    {
                        let each = excerpt.inputs.iter_mut().zip(chunk.inputs_at(row));
                        each.for_each(|((_, column), &value)| {
                            set(column, chunk.step[row] - excerpt.steps.start, value)
                        });
                        is_any = true;
                    }
                }
            }
        }
        Ok(is_any)
    };
    // A file that lacks the inputs is some other data.
    datasets.iter().map(|(_, table)| table).find(|table| read(table).unwrap_or(false))
}
