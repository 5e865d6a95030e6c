//! From rows in order to chunks: steps on the time axis, absent rows, codes and wild values.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, Int64Array, StringArray};
use arrow_schema::DataType;
use serde::{Deserialize, Serialize};

use crate::findings::Oddity;
use crate::usual::Sieve;
use crate::{Axis, Chunk, Error, Findings, Reading, Result, Roles, Rows, Times, Usual, quoted};

/// After more absent rows than this, a sequence's state starts again.
pub const LONGEST_GAP: usize = 256;
/// The sequences that may take turns on a stream.
pub const MOST_DEVICES: usize = 4096;
/// A stream is refused once this many of its steps in a row are alike, and unlike the axis's.
const OTHER_STEPS: usize = 12;

/// What cleaning learned of some data. A model keeps it, to clean later data in the same way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// The grid that the times lie on, if they do on one.
    pub axis: Option<Axis>,
    /// The usual range of each input.
    pub inputs: Vec<Usual>,
    /// The same of each numeric target.
    pub targets: Vec<Usual>,
}

/// How far one sequence has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    /// The step of its next row.
    pub step: usize,
    /// The time of its last row.
    pub time: Option<f64>,
    /// The inputs and the targets whose last value was wild, once there has been a row.
    #[serde(skip)]
    were_far: [Option<Vec<usize>>; 2],
    #[serde(skip)]
    heard: usize,
}

impl Cursor {
    /// A sequence whose next row is at `step`, and follows `time`.
    pub fn at(step: usize, time: Option<f64>) -> Self {
        Self { step, time, ..Self::default() }
    }
}

/// One pass over some rows.
#[derive(Clone)]
pub(crate) struct Cleaner {
    sieves: [Sieve; 2],
    /// The axis on which gaps are filled.
    grid: Option<Axis>,
    /// Whether sequences are written as whole numbers.
    pub numbered: bool,
    /// Whether sequences may take turns. Otherwise each must come whole.
    pub is_stream: bool,
    pub cursors: HashMap<String, Cursor>,
    /// The last gap in time that was not one step, and how many in a row were like it.
    other_step: (f64, usize),
    pub findings: Findings,
}

/// Where the rows of a batch go on the axis.
#[derive(Default)]
struct Placing {
    steps: Vec<usize>,
    /// The rows that are left out.
    repeats: Vec<usize>,
    /// Each row that has absent ones before it, with their times.
    gaps: Vec<(usize, Vec<f64>)>,
}

impl Cleaner {
    pub fn new(roles: &Roles, profile: &Profile, reading: Reading) -> Self {
        Self {
            sieves: [(&roles.inputs, &profile.inputs), (&roles.targets, &profile.targets)]
                .map(|(names, usual)| Sieve::new(names, usual, reading.wild)),
            grid: profile.axis.clone().filter(|_| !reading.per_sequence),
            numbered: false,
            is_stream: false,
            cursors: HashMap::new(),
            other_step: (0.0, 0),
            findings: Findings::default(),
        }
    }

    pub fn clean(&mut self, mut rows: Rows) -> Result<Chunk> {
        let times = self.grid.as_ref().and(rows.time.as_deref()).map(Times::of);
        let passes = [(0, &rows.inputs), (1, &rows.targets)]
            .map(|(side, values)| self.sieves[side].passes(values.as_slice().expect("row-major")));
        let mut placing = Placing { steps: Vec::with_capacity(rows.count()), ..Placing::default() };
        let runs = rows.runs();
        for (id, run) in &runs {
            let mut cursor = self.enter(id, &rows, run.start);
            let mut advance = || {
                let columns = [&mut rows.inputs, &mut rows.targets].into_iter().enumerate();
                for (side, values) in columns {
                    let (sieve, were_far) = (&self.sieves[side], &mut cursor.were_far[side]);
                    if passes[side] {
                        *were_far = Some(Vec::new());
                    } else {
                        let place = (run.clone(), &rows.origin);
                        sieve.sift(
                            values.as_slice_mut().expect("row-major"),
                            place,
                            were_far,
                            &mut self.findings,
                        )?;
                    }
                }
                match &times {
                    Some(times) => self.place(&rows, run.clone(), times, &mut cursor, &mut placing),
                    None => {
                        placing.steps.extend(cursor.step..cursor.step + run.len());
                        cursor.step += run.len();
                        Ok(())
                    }
                }
            };
            let advanced = advance();
            self.cursors.insert(id.clone(), cursor);
            advanced?;
        }
        self.count_missing(&rows, passes);
        self.findings.rows += rows.count() - placing.repeats.len();
        let sequence = self.identifiers(&rows, &runs)?;
        let Rows { time, written_time, inputs, targets, labels, .. } = rows;
        let step = std::mem::take(&mut placing.steps).into();
        let absent = None;
        let chunk = Chunk { sequence, step, time, written_time, inputs, targets, labels, absent };
        Ok(match times {
            Some(times) if !placing.repeats.is_empty() || !placing.gaps.is_empty() => {
                placing.apply(&chunk, &times)
            }
            _ => chunk,
        })
    }

    /// Takes out the cursor of the sequence `id`, whose next row is `row`.
    fn enter(&mut self, id: &str, rows: &Rows, row: usize) -> Cursor {
        let known = self.cursors.remove(id);
        self.findings.sequences += usize::from(known.is_none());
        if !self.is_stream {
            self.cursors.clear();
        } else if self.cursors.len() >= MOST_DEVICES {
            let silent = self.cursors.iter().min_by_key(|(id, cursor)| (cursor.heard, *id));
            self.cursors.remove(&silent.expect("there are cursors").0.clone());
            let cause = format_args!("there are more than {MOST_DEVICES} sequences");
            self.findings.note(Oddity::Forgotten, || rows.origin.error(row, cause));
        }
        Cursor { heard: self.findings.rows + 1, ..known.unwrap_or_default() }
    }

    /// Finds the step of each row in `run`.
    fn place(
        &mut self,
        rows: &Rows,
        run: Range<usize>,
        times: &Times,
        cursor: &mut Cursor,
        placing: &mut Placing,
    ) -> Result<()> {
        let axis = self.grid.as_ref().expect("times are read for a grid");
        for row in run {
            let time = times.values[row];
            let mut note = |oddity, cause: &str| {
                self.findings.note(oddity, || rows.origin.error(row, cause));
            };
            match cursor.time {
                _ if time.is_nan() => note(Oddity::NoTime, "the row has no time"),
                Some(last) if time == last => {
                    note(Oddity::RepeatedTime, "the row repeats the time of the row before");
                    placing.repeats.push(row);
                    placing.steps.push(cursor.step);
                    continue;
                }
                Some(last) if time < last => {
                    note(Oddity::EarlierTime, "time runs backwards");
                    cursor.step = 0;
                }
                Some(last) => {
                    let gap = axis.steps_between(last, time, &times.zone);
                    let absent = (gap.round() as usize).saturating_sub(1);
                    if absent > LONGEST_GAP {
                        note(Oddity::LongGap, &format!("time has a gap of {gap:.0} steps"));
                        cursor.step = 0;
                    } else if absent > 0 {
                        note(Oddity::Gap, &format!("time has a gap of {gap:.0} steps"));
                        let times = axis.after(last, &times.zone).take(absent).collect();
                        placing.gaps.push((row, times));
                        cursor.step += absent;
                        self.findings.absent_rows += absent;
                    } else if gap < 0.5 && !axis.has_calendar() {
                        note(Oddity::OffGrid, "the row comes less than half a step after the last");
                    }
                    let (other, count) = self.other_step;
                    self.other_step = match gap {
                        0.75..1.25 => (0.0, 0),
                        _ if (gap - other).abs() < 0.1 * gap => (other, count + 1),
                        _ => (gap, 1),
                    };
                    if self.is_stream && self.other_step.1 >= OTHER_STEPS {
                        let found = axis.with_step(time - last);
                        return Err(axis.refusal(rows.origin.name(), &found));
                    }
                }
                None => {}
            }
            cursor.time = match time.is_nan() {
                true => cursor.time.and_then(|last| axis.after(last, &times.zone).next()),
                false => Some(time),
            };
            placing.steps.push(cursor.step);
            cursor.step += 1;
        }
        Ok(())
    }

    fn count_missing(&mut self, rows: &Rows, [all_inputs, all_targets]: [bool; 2]) {
        if !all_inputs {
            self.findings.missing_inputs += rows.inputs.iter().filter(|v| v.is_nan()).count();
        }
        if !all_targets {
            let lacking = rows.targets.rows().into_iter().filter(|row| row.sum().is_nan());
            self.findings.missing_targets += lacking.count();
        }
        self.findings.missing_targets += rows.labels.as_ref().map_or(0, Array::null_count);
    }

    /// The sequence of each row, in the one type that all of the dataset's chunks have.
    fn identifiers(&self, rows: &Rows, runs: &[(String, Range<usize>)]) -> Result<ArrayRef> {
        let wanted = if self.numbered { DataType::Int64 } else { DataType::Utf8 };
        if let Some(ids) = rows.sequence.as_ref().filter(|ids| *ids.data_type() == wanted) {
            return Ok(ids.clone());
        }
        if !self.numbered {
            let each = runs.iter().flat_map(|(id, run)| std::iter::repeat_n(id, run.len()));
            return Ok(Arc::new(StringArray::from_iter_values(each.collect::<Vec<_>>())));
        }
        let mut numbers = Vec::with_capacity(rows.count());
        for (id, run) in runs {
            let number = id.parse::<i64>().ok().filter(|number| number.to_string() == *id);
            numbers.resize(run.end, number.ok_or_else(|| late_word(rows, run.start, id))?);
        }
        Ok(Arc::new(Int64Array::from(numbers)))
    }
}

/// Only a text file whose first sequence is too long to hold is not searched for such names ahead.
fn late_word(rows: &Rows, row: usize, id: &str) -> Error {
    let cause = format_args!("sequence {} is not a whole number, as the first is", quoted(id));
    rows.origin.error(row, cause)
}

impl Placing {
    /// `chunk` without its repeats, and with a row of missing values for each absent one.
    fn apply(self, chunk: &Chunk, times: &Times) -> Chunk {
        let (mut repeats, mut gaps) = (self.repeats.iter().peekable(), self.gaps.iter().peekable());
        let (mut rows, mut steps, mut absent, mut at) = (vec![], vec![], vec![], vec![]);
        for (row, &step) in chunk.steps().iter().enumerate() {
            if repeats.next_if_eq(&&row).is_some() {
                continue;
            }
            let before = gaps.next_if(|(after, _)| *after == row).map_or(&[][..], |gap| &gap.1);
            rows.extend(std::iter::repeat_n(row, before.len() + 1));
            steps.extend(step - before.len()..=step);
            absent.extend(before.iter().map(|_| true).chain([false]));
            at.extend(before.iter().chain([&times.values[row]]));
        }
        let mut placed = chunk.pick(&rows);
        for row in (0..rows.len()).filter(|&row| absent[row]) {
            placed.inputs.row_mut(row).fill(f64::NAN);
            placed.targets.row_mut(row).fill(f64::NAN);
        }
        let absent = BooleanArray::from(absent);
        let blanked = |labels: StringArray| {
            let blanked = arrow_select::nullif::nullif(&labels, &absent).expect("equal lengths");
            blanked.as_string().clone()
        };
        Chunk {
            step: steps.into(),
            time: chunk.time.as_ref().map(|time| Times::to_array(at, time.data_type())),
            labels: placed.labels.take().map(blanked),
            absent: Some(absent),
            ..placed
        }
    }
}
