//! From a table's columns to rows with roles.

use std::cell::LazyCell;
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_array::{Array, ArrayRef, StringArray};
use ndarray::ArcArray2;
use rayon::prelude::*;
use sor_series::{Batches, DAY, Result, Roles, Rows, Source, Targets, Times, runs_of};

use crate::read::canonical_label;
use crate::roles::{date_parts, is_hour, is_time_of_day};
use crate::{Batch, ColumnType, Table};

const STRETCH_VALUES: usize = 1 << 12;
/// A Parquet file of up to this many values is read in one batch, which saves joining several.
const VALUES_AT_ONCE: usize = 1 << 22;

/// A table, and where it has the columns of some roles.
#[derive(Clone, Debug)]
pub(crate) struct Columns {
    table: Table,
    inputs: Vec<usize>,
    /// `None` for a target that this table lacks.
    pub targets: Vec<Option<usize>>,
    labels: bool,
    pub keys: Vec<usize>,
    /// A name for each file, if each is a sequence of its own.
    pub files: Option<Arc<[String]>>,
    pub time: Option<(usize, ColumnType)>,
    /// A second column of times, in case the date and the time of day are apart.
    clock: Option<(usize, ColumnType)>,
    /// Where the time is a year: the month, the day and so on.
    parts: Vec<usize>,
    /// A stream's times as it writes them.
    written_time: Option<usize>,
    /// Numbers that the user says stand for no value.
    codes: Vec<f64>,
}

impl Columns {
    pub fn new(table: &Table, roles: &Roles, targets: Targets) -> Result<Self> {
        let holds = |index: usize| table.columns()[index].holds;
        let named =
            roles.targets.iter().filter(|_| !matches!(targets, Targets::Unread | Targets::Future));
        let found: Vec<_> = named.map(|name| table.find(name)).collect();
        let is_text = matches!(found[..], [Some(only)] if holds(only) == ColumnType::Text);
        let labels = targets == Targets::Labels || targets == Targets::AsStored && is_text;
        let keys: Option<Vec<usize>> = roles.sequence.iter().map(|name| table.find(name)).collect();
        let keys =
            keys.filter(|keys| !keys.is_empty()).unwrap_or(Vec::from_iter(table.find("sequence")));
        let time = roles.time.as_ref().and_then(|name| table.find(name));
        let is_number = |column: usize| {
            holds(column) == ColumnType::Number && table.spelling().time_format.is_none()
        };
        let typed =
            |c: usize| (c, if is_number(c) { ColumnType::Number } else { ColumnType::Time });
        let beside = time.filter(|&time| !is_number(time)).into_iter().flat_map(|time| {
            let is_named = move |&c: &usize| c != time && is_time_of_day(&table.columns()[c].name);
            let neighbours =
                (0..table.columns().len()).filter(is_named).chain([time + 1, time.wrapping_sub(1)]);
            let clocks =
                neighbours.filter(|&c| c < table.columns().len() && holds(c) == ColumnType::Time);
            let is_hours =
                |c: &usize| holds(*c) == ColumnType::Number && is_hour(&table.columns()[*c].name);
            clocks.chain((0..table.columns().len()).filter(is_hours)).map(|c| (c, holds(c)))
        });
        Ok(Self {
            parts: time.map_or(Vec::new(), |time| date_parts(table, time)),
            clock: beside.into_iter().next(),
            inputs: roles.inputs.iter().map(|name| table.require(name)).collect::<Result<_>>()?,
            labels: labels && !found.is_empty() && found.iter().all(Option::is_some),
            targets: if labels && found.contains(&None) { Vec::new() } else { found },
            keys,
            files: None,
            time: time.map(typed),
            written_time: time.filter(|&time| table.is_stream() && !is_number(time)),
            codes: table.spelling().missing.iter().filter_map(|code| code.parse().ok()).collect(),
            table: table.clone(),
        })
    }

    /// A stream whose dates cannot be told from one row, or are not needed, only passes them on.
    pub fn pass_times_on(&mut self) {
        if self.written_time.is_some() {
            (self.time, self.clock) = (None, None);
        }
    }

    /// The sequence's columns, the times, and then the inputs and the targets that are there.
    fn wanted(&self, values: bool) -> Vec<(usize, ColumnType)> {
        let mut wanted: Vec<_> = self.keys.iter().map(|&key| (key, ColumnType::Key)).collect();
        wanted.extend(self.time.into_iter().chain(self.clock));
        wanted.extend(self.parts.iter().map(|&part| (part, ColumnType::Number)));
        wanted.extend(self.written_time.map(|column| (column, ColumnType::Text)));
        if values || wanted.is_empty() {
            let target = if self.has_one_label() { ColumnType::Text } else { ColumnType::Number };
            wanted.extend(self.inputs.iter().map(|&input| (input, ColumnType::Number)));
            wanted.extend(self.targets.iter().flatten().map(|&column| (column, target)));
        }
        wanted
    }

    fn has_one_label(&self) -> bool {
        self.labels && self.targets.len() == 1
    }

    fn rows(&self, batch: Batch, values: bool) -> Result<Rows> {
        let (keys, rest) = batch.columns.split_at(self.keys.len());
        let mut rest = rest.iter().cloned();
        let mut take = |is_there: bool| if is_there { rest.next() } else { None };
        let (time, clock) = (take(self.time.is_some()), take(self.clock.is_some()));
        let time = self
            .parts
            .iter()
            .fold(time, |time, _| time.zip(take(true)).map(|(time, part)| spelled(&time, &part)));
        let written_time = take(self.written_time.is_some());
        let (first, none) = (batch.columns.len() - rest.len(), ArcArray2::zeros((batch.rows(), 0)));
        let mut rows = Rows {
            sequence: self.sequence(&batch, keys)?,
            time: time.map(|time| clock.map_or(time.clone(), |clock| joined(&time, &clock))),
            written_time,
            inputs: none.clone(),
            targets: none,
            labels: None,
            origin: batch.origin.clone(),
        };
        if !values {
            return Ok(rows);
        }
        rows.inputs = self.numbers(&batch, first, self.inputs.iter().map(|_| true));
        let first = first + self.inputs.len();
        if self.has_one_label() {
            rows.labels = Some(canonical(batch.texts(first)));
            return Ok(rows);
        }
        let targets = self.numbers(&batch, first, self.targets.iter().map(Option::is_some));
        if self.labels {
            rows.labels = Some(self.indicated(&targets));
        } else {
            rows.targets = targets;
        }
        Ok(rows)
    }

    /// One name for each row, from its file and its `keys`.
    pub fn sequence(&self, batch: &Batch, keys: &[ArrayRef]) -> Result<Option<ArrayRef>> {
        if let Some(row) =
            keys.iter().find_map(|key| key.nulls()?.iter().position(|is_valid| !is_valid))
        {
            return Err(batch.origin.error(row, "the row names no sequence"));
        }
        let file = self.files.as_ref().map(|names| &names[batch.part]);
        if let (None, [] | [_]) = (file, keys) {
            return Ok(keys.first().cloned());
        }
        let mut names = vec![file.cloned().unwrap_or_default(); batch.rows()];
        for (index, key) in keys.iter().enumerate() {
            for (id, run) in runs_of(key) {
                let id = id.replace('\\', "\\\\").replace('/', "\\/");
                let separator = if index > 0 || file.is_some() { "/" } else { "" };
                names[run].iter_mut().for_each(|name| name.extend([separator, &id]));
            }
        }
        Ok(Some(Arc::new(StringArray::from(names))))
    }

    /// The name of the indicator that exceeds ½, or `none`.
    fn indicated(&self, indicators: &ArcArray2<f64>) -> StringArray {
        let names = self.targets.iter().flatten().map(|&c| &*self.table.columns()[c].name);
        let label = |row: ndarray::ArrayView1<f64>| {
            let on = names.clone().zip(row).filter(|(_, value)| **value > 0.5);
            let strongest = on.max_by(|a, b| a.1.total_cmp(b.1)).map_or("none", |(name, _)| name);
            row.iter().all(|value| !value.is_nan()).then_some(strongest)
        };
        indicators.rows().into_iter().map(label).collect()
    }

    /// The batch's columns from `first` on as one array, with NaN for each that is not `there`.
    fn numbers(
        &self,
        batch: &Batch,
        first: usize,
        there: impl Iterator<Item = bool>,
    ) -> ArcArray2<f64> {
        let rows = batch.rows();
        let (missing, mut found) =
            (LazyCell::new(|| vec![f64::NAN; rows]), (first..).map(|next| batch.numbers(next)));
        let columns: Vec<&[f64]> = there
            .map(|is_there| is_there.then(|| found.next()).flatten().unwrap_or_else(|| &missing))
            .collect();
        let (width, mut values) = (columns.len(), vec![0.0; rows * columns.len()]);
        // In stretches that stay in the cache while each column in turn is written to them.
        let size = (STRETCH_VALUES / width.max(1)).max(64);
        values.par_chunks_mut(size * width.max(1)).enumerate().for_each(|(stretch, values)| {
            for (place, numbers) in columns.iter().enumerate() {
                let rows = values.chunks_exact_mut(width).zip(&numbers[stretch * size..]);
                rows.for_each(|(row, &value)| row[place] = value);
            }
            for code in &self.codes {
                values
                    .iter_mut()
                    .filter(|value| **value == *code)
                    .for_each(|value| *value = f64::NAN);
            }
        });
        ArcArray2::from_shape_vec((rows, width), values).expect("rows times width")
    }
}

impl Source for Columns {
    fn read(&self, values: bool) -> Batches {
        let (wanted, columns) = (self.wanted(values), self.clone());
        // Text has no bound on its size, so only numbers are read many rows at once.
        let is_bounded =
            wanted.iter().all(|&(c, _)| self.table.columns()[c].holds != ColumnType::Text);
        let batches = match self
            .stated_rows()
            .filter(|&rows| is_bounded && rows <= VALUES_AT_ONCE / (wanted.len() + 2))
        {
            Some(rows) => self.table.read_rows(&wanted, rows.max(1)),
            None => self.table.read(&wanted),
        };
        Box::new(batches.map(move |batch| columns.rows(batch?, values)))
    }

    fn stated_rows(&self) -> Option<usize> {
        self.table.stated_rows()
    }
}

/// `time` plus `clock` wherever one is a day and the other a time of day, or a number of hours.
fn joined(time: &ArrayRef, clock: &ArrayRef) -> ArrayRef {
    let (times, clocks) = (Times::of(time), Times::of(clock));
    let unit = if clocks.are_dated { 1.0 } else { DAY / 24.0 };
    let join = |(&a, &b): (&f64, &f64)| {
        let fit = |day: f64, clock: f64| day % DAY == 0.0 && (0.0..=DAY).contains(&clock);
        if fit(a, b * unit) || clocks.are_dated && fit(b, a) { a + b * unit } else { a }
    };
    let kind = time.as_primitive::<TimestampMicrosecondType>().data_type();
    Times::to_array(times.values.iter().zip(&clocks.values).map(join), kind)
}

/// The digits of `time`, followed by two for `part`: 2024 and 3 give 202403.
fn spelled(time: &ArrayRef, part: &ArrayRef) -> ArrayRef {
    let each = Times::of(time).values.into_iter().zip(Times::of(part).values);
    Times::to_array(each.map(|(time, part)| 100.0 * time + part), time.data_type())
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
