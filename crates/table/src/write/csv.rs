//! Columns as CSV that a spreadsheet will not run.

use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{ArrowError, DataType};
use rayon::prelude::*;

use super::{Columns, Output};
use crate::{Error, InFile, Result};

const TASK_CELLS: usize = 1 << 13;

pub(super) struct CsvWriter {
    output: Output,
    /// The last lines, which are yet to be written.
    encoded: Vec<String>,
}

impl CsvWriter {
    pub fn new(output: Output, columns: &Columns) -> Self {
        Self { output, encoded: vec![header(columns.iter().map(|(name, _)| name.as_str()))] }
    }

    pub fn write(&mut self, columns: &Columns) -> Result<()> {
        let written = |(_, column): &(String, ArrayRef)| match column.data_type() {
            DataType::Timestamp(_, Some(_)) => {
                std::sync::Arc::new(sor_series::written_times(column))
            }
            _ => column.clone(),
        };
        let columns: Vec<ArrayRef> = columns.iter().map(written).collect();
        let count = columns.first().map_or(0, |column| column.len());
        let size = (TASK_CELLS / columns.len().max(1)).max(64);
        let encode = || {
            let tasks = (0..count).into_par_iter().step_by(size).with_max_len(1);
            tasks.map(|first| rows(&columns, first..count.min(first + size))).collect()
        };
        let (written, encoded): (_, std::result::Result<_, _>) = match self.encoded.is_empty() {
            true => (Ok(()), encode()),
            false => rayon::join(|| self.write_encoded(), encode),
        };
        written?;
        self.encoded = encoded.in_file(self.output.path())?;
        if self.output.is_hidden() { Ok(()) } else { self.write_encoded() }
    }

    /// From now on, each row can be seen at the output's path as soon as it is written.
    pub fn reveal(&mut self) -> Result<()> {
        self.write_encoded()?;
        self.output.reveal()
    }

    fn write_encoded(&mut self) -> Result<()> {
        let written =
            self.encoded.drain(..).try_for_each(|lines| self.output.write_all(lines.as_bytes()));
        written
            .and_then(|()| self.output.flush())
            .map_err(|cause| Error::writing(self.output.path(), &cause))
    }

    pub fn finish(mut self) -> Result<()> {
        self.write_encoded()?;
        self.output.commit()
    }
}

/// Appends `text`, behind a `'` if it would start a formula, and quoted if it needs to be.
fn push_text(line: &mut String, text: &str) {
    let guard = if is_formula(text) { "'" } else { "" };
    if text.contains([',', ';', '"', '\n', '\r', '\t']) {
        line.extend(["\"", guard, &text.replace('"', "\"\""), "\""]);
    } else {
        line.extend([guard, text]);
    }
}

/// `text` without the `'` that keeps it from being a formula in a CSV file of ours.
pub fn unguarded(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(text)
}

fn is_formula(text: &str) -> bool {
    text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r'])
        && text.parse::<f64>().is_err()
}

fn header<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let mut line = String::new();
    for name in names {
        push_text(&mut line, name);
        line.push(',');
    }
    line.pop();
    line + "\n"
}

fn rows(
    columns: &[ArrayRef],
    rows: std::ops::Range<usize>,
) -> std::result::Result<String, ArrowError> {
    let options = FormatOptions::default();
    let formatters = columns.iter().map(|column| ArrayFormatter::try_new(column, &options));
    let formatters = formatters.collect::<std::result::Result<Vec<_>, _>>()?;
    let mut lines = String::new();
    for row in rows {
        for (column, formatter) in columns.iter().zip(&formatters) {
            match column.as_string_opt::<i32>() {
                Some(texts) if texts.is_valid(row) => push_text(&mut lines, texts.value(row)),
                _ => formatter.value(row).write(&mut lines)?,
            }
            lines.push(',');
        }
        lines.pop();
        lines.push('\n');
    }
    Ok(lines)
}
