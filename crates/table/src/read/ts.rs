//! The `.ts` form of the UCR and UEA archives: a header of `@` lines, then a sequence per line,
//! with `,` between steps, `:` between channels, and the label last.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, StringArray};
use arrow_schema::DataType;
use rayon::prelude::*;

use super::number::{self, Decimal};
use super::{Batch, Batches, Column, ColumnType, MAX_LINE_BYTES, Places, Table, at_line};
use crate::error::{InFile, quoted};
use crate::{Error, Result};

const BATCH_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub(super) struct TsFile {
    channels: usize,
    labelled: bool,
    /// The labels that the header allows, if it lists them.
    classes: Vec<String>,
    data_line: u64,
}

struct Case {
    line: u64,
    channels: Vec<Vec<f64>>,
    label: Option<String>,
}

/// The lines that are neither blank nor comments, with their numbers.
fn lines(path: &Path) -> Result<impl Iterator<Item = Result<(u64, String)>> + Send + '_> {
    let mut reader = BufReader::new(super::decoded(File::open(path).in_file(path)?));
    let mut count = 0;
    let next = move || {
        let mut bytes = Vec::new();
        match reader.by_ref().take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut bytes) {
            Ok(0) => None,
            Ok(MAX_LINE_BYTES) => Some(vec![Err(at_line(path, count + 1, super::too_long()))]),
            // A `\r` on its own ends a line too.
            Ok(_) => Some(
                String::from_utf8_lossy(&bytes)
                    .trim_end_matches(['\r', '\n'])
                    .split('\r')
                    .map(|line| {
                        count += 1;
                        Ok((count, line.trim().to_owned()))
                    })
                    .collect(),
            ),
            Err(cause) => Some(vec![Err(Error::new(path, cause))]),
        }
    };
    let all = std::iter::from_fn(next).flatten();
    Ok(all.filter(|line| !matches!(line, Ok((_, t)) if t.is_empty() || t.starts_with(['#', '%']))))
}

impl TsFile {
    pub fn open(path: &Path) -> Result<(Self, Vec<Column>)> {
        let mut file = Self { channels: 0, labelled: true, classes: Vec::new(), data_line: 0 };
        for line in lines(path)? {
            let (number, text) = line?;
            if file.data_line > 0 {
                file.channels = text.split(':').count() - usize::from(file.labelled);
                if file.channels == 0 {
                    return Err(at_line(path, number, "has no `:` before a label"));
                }
                super::check_width(path, file.channels)?;
                let columns = file.columns();
                return Ok((file, columns));
            }
            let mut words = text.split_whitespace();
            let key = words.next().unwrap_or_default().to_lowercase();
            let on = words.next().is_some_and(|value| value.eq_ignore_ascii_case("true"));
            match key.as_str() {
                "@data" => file.data_line = number,
                "@classlabel" => (file.labelled, file.classes) = (on, words.map(class).collect()),
                "@targetlabel" | "@timestamps" if on => {
                    let cause = format_args!("`{key} true` is not supported; use a long table");
                    return Err(at_line(path, number, cause));
                }
                _ => {}
            }
        }
        Err(Error::new(path, "has no `@data` line with sequences below it"))
    }

    fn columns(&self) -> Vec<Column> {
        let column = |name: String, holds| Column { name, holds };
        let mut columns = vec![column("sequence".into(), ColumnType::Number)];
        columns.extend((1..=self.channels).map(|c| column(format!("c{c}"), ColumnType::Number)));
        columns.extend(self.labelled.then(|| column("label".into(), ColumnType::Text)));
        columns
    }

    pub fn read<'a>(
        &'a self,
        table: &'a Table,
        wanted: Vec<(usize, ColumnType)>,
    ) -> Result<Batches<'a>> {
        let path = table.path();
        let mut lines =
            lines(path)?.skip_while(|line| matches!(line, Ok((n, _)) if *n <= self.data_line));
        let mut sequences = 0;
        let mut next = move || {
            let (mut texts, mut bytes) = (Vec::new(), 0);
            while bytes < BATCH_BYTES
                && let Some(line) = lines.next().transpose()?
            {
                bytes += line.1.len();
                texts.push(line);
            }
            let parse = |(line, text): &(u64, String)| {
                self.parse(*line, text).map_err(|cause| at_line(path, *line, cause))
            };
            let cases: Vec<Result<Case>> = texts.par_iter().map(parse).collect();
            let cases = cases.into_iter().collect::<Result<Vec<_>>>()?;
            let column = |&(index, to)| self.column(&cases, sequences, index, to).in_file(path);
            let columns = wanted.iter().map(column).collect::<Result<_>>()?;
            sequences += cases.len();
            let places = Places::Lines(per_step(&cases, |_, case| case.line).collect());
            Ok((!cases.is_empty()).then(|| Batch { columns, path: path.into(), places }))
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())))
    }

    fn parse(&self, line: u64, text: &str) -> std::result::Result<Case, String> {
        let mut fields: Vec<&str> = text.split(':').collect();
        let expected = self.channels + usize::from(self.labelled);
        if fields.len() != expected {
            return Err(format!(
                "has {} `:`-separated parts, and the first sequence has {expected}",
                fields.len()
            ));
        }
        let label = if self.labelled { fields.pop().map(str::trim) } else { None };
        let label = label.filter(|label| !number::is_missing(label));
        if let Some(label) =
            label.filter(|label| !self.classes.is_empty() && !self.classes.contains(&class(label)))
        {
            return Err(format!(
                "has the label {}, which `@classLabel` does not list",
                quoted(label)
            ));
        }
        let mut channels = Vec::new();
        for (channel, field) in (1..).zip(fields) {
            let value = |cell: &str| {
                number::parse(cell.trim(), Decimal::Point).ok_or_else(|| {
                    format!("column \"c{channel}\" holds {}, which is not a number", quoted(cell))
                })
            };
            channels.push(field.split(',').map(value).collect::<std::result::Result<Vec<_>, _>>()?);
        }
        if channels.iter().any(|channel| channel.len() != channels[0].len()) {
            return Err("has channels of different lengths".into());
        }
        // The archives pad short sequences with missing values.
        let known = |channel: &Vec<f64>| channel.iter().rposition(|value| !value.is_nan());
        let length = channels.iter().filter_map(known).max().ok_or("has no values")? + 1;
        channels.iter_mut().for_each(|channel| channel.truncate(length));
        Ok(Case { line, channels, label: label.map(String::from) })
    }

    fn column(
        &self,
        cases: &[Case],
        before: usize,
        index: usize,
        to: ColumnType,
    ) -> std::result::Result<ArrayRef, arrow_schema::ArrowError> {
        let values: ArrayRef = if index == 0 {
            Arc::new(Float64Array::from_iter_values(per_step(cases, |n, _| (before + n) as f64)))
        } else if index <= self.channels {
            let values = cases.iter().flat_map(|case| &case.channels[index - 1]);
            Arc::new(Float64Array::from(values.copied().collect::<Vec<_>>()))
        } else {
            Arc::new(per_step(cases, |_, case| case.label.as_deref()).collect::<StringArray>())
        };
        let to = if to == ColumnType::Text { DataType::Utf8 } else { DataType::Float64 };
        let strict = arrow_cast::CastOptions { safe: false, ..Default::default() };
        arrow_cast::cast_with_options(&values, &to, &strict)
    }
}

fn class(label: &str) -> String {
    number::canonical_label(label).to_lowercase()
}

/// A value of each case, once for each of its steps.
fn per_step<'a, T: Clone>(
    cases: &'a [Case],
    value: impl Fn(usize, &'a Case) -> T,
) -> impl Iterator<Item = T> {
    let repeated = move |(n, case): (usize, &'a Case)| {
        std::iter::repeat_n(value(n, case), case.channels[0].len())
    };
    cases.iter().enumerate().flat_map(repeated)
}
