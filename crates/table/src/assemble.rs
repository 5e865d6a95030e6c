//! From a table's batches to chunks: sequences and steps, missing values, labels.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{Array, ArrayRef, Int64Array, StringArray};
use ndarray::ArcArray2;
use rayon::prelude::*;

use crate::error::quoted;
use crate::read::canonical_label;
use crate::time::TimeCheck;
use crate::{Batch, Chunk, ColumnType, Result, Roles, Table, Targets};

/// States are `f32`, and readouts sum squares.
const LARGEST_VALUE: f64 = 1e30;
const RECENT_SEQUENCES: usize = 10_000;
const STRETCH_VALUES: usize = 1 << 12;

/// What a pass over a dataset came across.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// Rows in all.
    pub rows: usize,
    /// Sequences in all.
    pub sequences: usize,
    /// Input cells with no value.
    pub missing_inputs: usize,
    /// Rows that lack a target.
    pub missing_targets: usize,
    /// Places where time runs backwards or jumps.
    pub warnings: Vec<String>,
}

/// Where a table has the columns of some roles.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub inputs: Vec<usize>,
    /// `None` for a target that this table lacks.
    pub targets: Vec<Option<usize>>,
    pub labels: bool,
    pub sequence: Option<(usize, ColumnType)>,
    pub time: Option<usize>,
    /// A second column of times, in case the date and the time of day are apart.
    clock: Option<usize>,
    /// Whether a missing input takes the value before it.
    fills: bool,
}

impl Plan {
    pub fn new(table: &Table, roles: &Roles, reading: Targets) -> Result<Self> {
        let holds = |index: usize| table.columns()[index].holds;
        let targets = roles.targets.iter().filter(|_| reading != Targets::Unread);
        let targets: Vec<_> = targets.map(|name| table.find(name)).collect();
        let is_text = matches!(targets[..], [Some(only)] if holds(only) == ColumnType::Text);
        let labels = reading == Targets::Labels || reading == Targets::AsStored && is_text;
        let sequence =
            roles.sequence.as_ref().and_then(|name| table.find(name)).or(table.find("sequence"));
        // Our own numbering is exact as a float. Other identifiers may be too long for one.
        let own = table.is_ts() || table.provenance().is_some();
        let as_read = |c| {
            if own && holds(c) == ColumnType::Number {
                ColumnType::Number
            } else {
                ColumnType::Text
            }
        };
        let time = roles.time.as_ref().and_then(|name| table.find(name));
        let is_time = |column: &usize| holds(*column) == ColumnType::Time;
        let beside =
            time.filter(is_time).into_iter().flat_map(|time| [time + 1, time.wrapping_sub(1)]);
        Ok(Self {
            clock: beside.filter(|&column| column < table.columns().len()).find(is_time),
            inputs: roles.inputs.iter().map(|name| table.require(name)).collect::<Result<_>>()?,
            labels: labels && !targets.is_empty() && targets.iter().all(Option::is_some),
            targets: if labels && targets.contains(&None) { Vec::new() } else { targets },
            sequence: sequence.map(|column| (column, as_read(column))),
            time,
            fills: true,
        })
    }

    pub fn without_filling(&self) -> Self {
        Self { fills: false, ..self.clone() }
    }

    /// The inputs, the targets that are there, the sequence and the time.
    pub fn wanted(&self, table: &Table) -> Vec<(usize, ColumnType)> {
        let one_label = self.labels && self.targets.len() == 1;
        let target = if one_label { ColumnType::Text } else { ColumnType::Number };
        let mut wanted: Vec<_> = self.inputs.iter().map(|&c| (c, ColumnType::Number)).collect();
        wanted.extend(self.targets.iter().flatten().map(|&c| (c, target)));
        wanted.extend(self.sequence);
        wanted
            .extend(self.clock.into_iter().chain(self.time).map(|c| (c, table.columns()[c].holds)));
        wanted
    }
}

/// One pass over a table.
pub(crate) struct Assembler<'a> {
    table: &'a Table,
    plan: &'a Plan,
    findings: Findings,
    time: TimeCheck,
    next_step: usize,
    last_inputs: Vec<f64>,
    last_sequence: Option<String>,
    /// Sequences that have ended. A stream keeps only recent ones, so that its memory stays constant.
    ended: HashSet<String>,
    /// Whether identifiers are whole numbers, as the first one decides.
    numbered: Option<bool>,
}

impl<'a> Assembler<'a> {
    pub fn new(table: &'a Table, plan: &'a Plan) -> Self {
        Self {
            table,
            plan,
            findings: Findings::default(),
            time: TimeCheck::default(),
            next_step: 0,
            last_inputs: vec![f64::NAN; plan.inputs.len()],
            last_sequence: None,
            ended: HashSet::new(),
            numbered: None,
        }
    }

    pub fn chunk(&mut self, batch: &Batch) -> Result<Chunk> {
        let plan = self.plan;
        let first_target = plan.inputs.len();
        let after_targets = first_target + plan.targets.iter().flatten().count();
        let one_label = plan.labels && plan.targets.len() == 1;
        let table = self.table;
        let places = || {
            let (sequence, steps) = self.sequences(batch, after_targets)?;
            let clock = plan.clock.map(|_| &*batch.columns[batch.columns.len() - 2]);
            let time = plan
                .time
                .and(batch.columns.last())
                .map(|times| self.time.read(batch, times, clock, &steps));
            Ok((sequence, steps, time))
        };
        let values = || {
            let inputs = numbers(table, batch, 0, plan.inputs.iter().copied().map(Some));
            let numeric = if one_label { &[] } else { &plan.targets[..] };
            Ok((inputs?, numbers(table, batch, first_target, numeric.iter().copied())?))
        };
        // A stream's single row is not worth waking another thread for.
        let (places, values): (Result<_>, Result<_>) = match batch.rows() {
            1 => ({ places }(), values()),
            _ => rayon::join(places, values),
        };
        let (sequence, steps, time) = places?;
        let ((mut inputs, all_inputs), (mut targets, all_targets)) = values?;

        self.carry_forward(&mut inputs, &steps, all_inputs);
        let mut labels = None;
        if one_label {
            labels = Some(canonical(batch.texts(first_target)));
        } else if plan.labels {
            labels = Some(self.indicated(&targets));
            targets = ArcArray2::zeros((batch.rows(), 0));
        } else if !all_targets && after_targets > first_target {
            let lacking = targets.rows().into_iter().filter(|row| row.iter().any(|v| v.is_nan()));
            self.findings.missing_targets += lacking.count();
        }
        self.findings.missing_targets += labels.as_ref().map_or(0, Array::null_count);
        self.findings.rows += batch.rows();
        Ok(Chunk { sequence, step: steps.into(), time, inputs, targets, labels })
    }

    pub fn finish(&self) -> Result<Findings> {
        Ok(Findings { warnings: self.time.finish()?, ..self.findings.clone() })
    }

    fn carry_forward(&mut self, inputs: &mut ArcArray2<f64>, steps: &[usize], complete: bool) {
        let first = if complete { steps.len() - 1 } else { 0 };
        let values = inputs.as_slice_mut().expect("row-major");
        for (row, &step) in values.chunks_exact_mut(self.last_inputs.len()).zip(steps).skip(first) {
            for (value, last) in row.iter_mut().zip(&mut self.last_inputs) {
                if value.is_nan() {
                    self.findings.missing_inputs += 1;
                    *value = if step > 0 && self.plan.fills { *last } else { f64::NAN };
                }
                *last = *value;
            }
        }
    }

    /// The name of the indicator that exceeds ½, or `none`.
    fn indicated(&self, indicators: &ArcArray2<f64>) -> StringArray {
        let names = self.plan.targets.iter().flatten().map(|&c| &*self.table.columns()[c].name);
        let label = |row: ndarray::ArrayView1<f64>| {
            let on = names.clone().zip(row).filter(|(_, value)| **value > 0.5);
            let strongest = on.max_by(|a, b| a.1.total_cmp(b.1)).map_or("none", |(name, _)| name);
            row.iter().all(|value| !value.is_nan()).then_some(strongest)
        };
        indicators.rows().into_iter().map(label).collect()
    }

    /// Each row's sequence and step.
    fn sequences(&mut self, batch: &Batch, column: usize) -> Result<(ArrayRef, Vec<usize>)> {
        let rows = batch.rows();
        let starts: Vec<(usize, Option<String>)> = match self.plan.sequence {
            None => vec![(0, Some("0".into()))],
            Some((_, ColumnType::Number)) => {
                let ids = batch.numbers(column);
                let changes = (0..rows).filter(|&row| row == 0 || ids[row] != ids[row - 1]);
                changes
                    .map(|row| (row, (!ids[row].is_nan()).then(|| ids[row].to_string())))
                    .collect()
            }
            Some(_) => {
                let ids = batch.texts(column);
                let changes =
                    (0..rows).filter(|&row| row == 0 || ids.value(row) != ids.value(row - 1));
                changes
                    .map(|row| {
                        (row, ids.is_valid(row).then(|| canonical_label(ids.value(row)).into()))
                    })
                    .collect()
            }
        };
        let (mut steps, mut numbers, mut names) =
            (Vec::with_capacity(rows), Vec::new(), StringBuilder::new());
        let ends = starts.iter().skip(1).map(|(row, _)| *row).chain([rows]);
        for ((start, id), end) in starts.iter().zip(ends) {
            let id = id.as_ref().ok_or_else(|| batch.error(*start, "the row names no sequence"))?;
            self.enter(id).map_err(|cause| batch.error(*start, cause))?;
            steps.extend(self.next_step..self.next_step + end - start);
            self.next_step += end - start;
            let number = id.parse::<i64>().ok().filter(|number| number.to_string() == *id);
            match (*self.numbered.get_or_insert(number.is_some()), number) {
                (true, Some(number)) => numbers.resize(end, number),
                (false, _) => names.append_value_n(id, end - start),
                (true, None) => {
                    let cause = format_args!(
                        "sequence {} is not a whole number, as the first is",
                        quoted(id)
                    );
                    return Err(batch.error(*start, cause));
                }
            }
        }
        let ids: ArrayRef = if numbers.is_empty() {
            Arc::new(names.finish())
        } else {
            Arc::new(Int64Array::from(numbers))
        };
        Ok((ids, steps))
    }

    fn enter(&mut self, id: &str) -> std::result::Result<(), String> {
        if self.last_sequence.as_deref() == Some(id) {
            return Ok(());
        }
        let last = self.last_sequence.replace(id.into());
        (self.next_step, self.findings.sequences) = (0, self.findings.sequences + 1);
        if self.table.is_stream() && self.ended.len() >= RECENT_SEQUENCES {
            self.ended.clear();
        }
        self.ended.extend(last);
        match self.ended.contains(id) {
            true => Err(format!(
                "sequence {} resumes after another; sort the rows by sequence, then by time",
                quoted(id)
            )),
            false => Ok(()),
        }
    }
}

/// The batch's columns from `first` on as one array, and whether no value is missing. `columns` are
/// their places in `table`, with `None` for one that it lacks.
fn numbers(
    table: &Table,
    batch: &Batch,
    first: usize,
    columns: impl ExactSizeIterator<Item = Option<usize>>,
) -> Result<(ArcArray2<f64>, bool)> {
    let (rows, width) = (batch.rows(), columns.len());
    let (missing, mut found) =
        (LazyCell::new(|| vec![f64::NAN; rows]), (first..).map(|next| batch.numbers(next)));
    let columns: Vec<_> = columns
        .map(|column| (column, column.and_then(|_| found.next()).unwrap_or_else(|| &missing)))
        .collect();
    let mut values = vec![0.0; rows * width];
    // In stretches that stay in the cache while each column in turn is written to them.
    let size = (STRETCH_VALUES / width.max(1)).max(64);
    let fill = |(stretch, values): (usize, &mut [f64])| {
        let mut fine = true;
        for (place, (_, numbers)) in columns.iter().enumerate() {
            let numbers = &numbers[stretch * size..][..values.len() / width];
            fine &= numbers.iter().fold(true, |fine, value| fine & (value.abs() <= LARGEST_VALUE));
            values
                .chunks_exact_mut(width)
                .zip(numbers)
                .for_each(|(row, &value)| row[place] = value);
        }
        fine
    };
    let complete = values
        .par_chunks_mut(size * width.max(1))
        .enumerate()
        .map(fill)
        .reduce(|| true, |a, b| a & b);
    for (column, numbers) in columns.iter().filter(|_| !complete) {
        if let Some((column, row)) =
            column.zip(numbers.iter().position(|value| value.abs() > LARGEST_VALUE))
        {
            let (name, value) = (quoted(&table.columns()[column].name), numbers[row]);
            let fault = if value.is_finite() { "beyond ±1e30" } else { "infinite" };
            let cause = format_args!(
                "column {name} holds {value:e}, which is {fault}; correct the cell or leave it empty"
            );
            return Err(batch.error(row, cause));
        }
    }
    Ok((ArcArray2::from_shape_vec((rows, width), values).expect("rows times width"), complete))
}

fn canonical(labels: &StringArray) -> StringArray {
    let mut builder = StringBuilder::with_capacity(labels.len(), labels.value_data().len());
    let mut last = (None, None);
    for label in labels {
        if label != last.0 {
            last = (label, label.map(canonical_label));
        }
        builder.append_option(last.1.as_ref());
    }
    builder.finish()
}
