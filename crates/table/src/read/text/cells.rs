//! From the rows of delimited text to typed columns.

use std::io::Read;
use std::sync::Arc;

use arrow_array::builder::{StringBuilder, TimestampMicrosecondBuilder};
use arrow_array::{ArrayRef, Float64Array};
use csv::ByteRecord;
use sor_series::{Setting, quoted};

use super::dialect::{Dialect, is_value};
use super::rows::{Fault, RowReader, is_blank, text};
use crate::read::{ColumnType, Wanted, date, number};

/// Some rows of the wanted columns.
pub(super) struct Parsed {
    pub columns: Vec<ArrayRef>,
    /// The line of each row.
    pub lines: Vec<u64>,
    /// The rows up to the last that is neither blank nor without its time, as a row of totals is.
    pub solid: usize,
    /// The first of the lines at the end that are no data. They are a footer if no data follows.
    pub footer: Option<Fault>,
}

enum Builder {
    Numbers(Vec<f64>),
    Times(TimestampMicrosecondBuilder),
    Texts(StringBuilder),
}

type Complaint = (&'static str, Setting);

impl Dialect {
    /// Reads up to `most` rows of data.
    pub(super) fn parse(
        &self,
        rows: &mut RowReader<impl Read>,
        most: usize,
        wanted: &[Wanted],
    ) -> Result<Parsed, Fault> {
        let builder = |wanted: &Wanted| match wanted.to {
            ColumnType::Number => Builder::Numbers(Vec::new()),
            ColumnType::Time => Builder::Times(
                TimestampMicrosecondBuilder::with_capacity(0)
                    .with_data_type(wanted.dates.data_type()),
            ),
            _ => Builder::Texts(StringBuilder::with_capacity(0, 0)),
        };
        let mut builders: Vec<_> = wanted.iter().map(builder).collect();
        let (mut row, mut lines, mut solid, mut footer) = (ByteRecord::new(), Vec::new(), 0, None);
        while lines.len() < most
            && let Some(line) = rows.next_or_blank(&mut row)?
        {
            let is_blank = is_blank(&row);
            // Spaces alone are an empty line, but `""` is how a lone column says that it has no value.
            let is_row = self.blank_is_row
                && row.len() == self.columns.len()
                && (row.len() > 1 || row[0].is_empty());
            if is_blank && (!is_row || footer.is_some()) || !is_blank && self.is_skipped(&row) {
                continue;
            }
            let before = lines.len();
            match self.push_row(&mut builders, &row, wanted, line) {
                Ok(()) if is_blank || self.lacks_its_time(&row) && footer.is_none() => {
                    lines.push(line)
                }
                Ok(()) => {
                    footer.map_or(Ok(()), Err)?;
                    lines.push(line);
                    (solid, footer) = (lines.len(), None);
                }
                Err(fault) if self.could_be_footer(&row) => {
                    footer = footer.or(Some(fault));
                    builders.iter_mut().for_each(|builder| builder.truncate(before));
                }
                Err(fault) => return Err(footer.unwrap_or(fault)),
            }
        }
        Ok(Parsed {
            columns: builders.iter_mut().map(Builder::finish).collect(),
            lines,
            solid,
            footer,
        })
    }

    fn lacks_its_time(&self, row: &ByteRecord) -> bool {
        row[0].is_empty() && self.columns[0].holds == ColumnType::Time
    }

    /// Comments and repeats of the header are not data.
    fn is_skipped(&self, row: &ByteRecord) -> bool {
        let lead = self.header.as_ref().and_then(|header| header[0].as_bytes().first());
        if row[0].first().is_some_and(|byte| byte.is_ascii_digit() && Some(byte) != lead) {
            return false;
        }
        let first = text(&row[0]);
        let repeats = |header: &Vec<String>| {
            header[0] == first && row.iter().map(text).eq(header.iter().map(|h| &**h))
        };
        self.is_comment(&first) || self.header.as_ref().is_some_and(repeats)
    }

    /// Whether a faulty row starts with a word where the data does not, as legends and totals do.
    fn could_be_footer(&self, row: &ByteRecord) -> bool {
        let first = row.iter().map(text).enumerate().find(|(_, cell)| !cell.is_empty());
        first.is_some_and(|(column, cell)| {
            let holds = self.columns.get(column).map(|column| column.holds);
            !is_value(&cell)
                && (holds != Some(ColumnType::Text)
                    || !row.iter().any(|cell| is_value(&text(cell))))
        })
    }

    fn push_row(
        &self,
        builders: &mut [Builder],
        row: &ByteRecord,
        wanted: &[Wanted],
        line: u64,
    ) -> Result<(), Fault> {
        let width = self.columns.len();
        if row.len() < width || !row.iter().skip(width).all(|cell| cell.trim_ascii().is_empty()) {
            return Err(Fault::new(
                line,
                format!("has {} fields, where the other rows have {width}", row.len()),
            ));
        }
        // A total below the data is no row, whichever of its columns are wanted.
        let leading = self.columns[0].holds;
        let is_word =
            || row[0].first().is_some_and(u8::is_ascii_alphabetic) && self.is_word(&text(&row[0]));
        let complaint = match leading {
            ColumnType::Time if is_word() => Some((0, (date::UNREADABLE, Setting::TimeFormat))),
            ColumnType::Number if is_word() && width > 1 && self.leads_with_place => {
                Some((0, number::why_not("")))
            }
            _ => builders.iter_mut().zip(wanted).find_map(|(builder, wanted)| {
                self.push(builder, &row[wanted.column], wanted)
                    .err()
                    .map(|why| (wanted.column, why))
            }),
        };
        let Some((column, (fault, setting))) = complaint else { return Ok(()) };
        let (name, cell) = (quoted(&self.columns[column].name), quoted(&text(&row[column])));
        Err(Fault {
            line,
            cause: format!("column {name} holds {cell}, which {fault}"),
            setting: Some(setting),
        })
    }

    fn is_missing(&self, cell: &str) -> bool {
        number::is_missing(cell) || self.spelling.calls_missing(cell)
    }

    fn is_word(&self, cell: &str) -> bool {
        !is_value(cell)
            && !self.is_missing(cell)
            && number::parse(cell, None).is_none()
            && self.spelling.time_format.is_none()
    }

    #[inline]
    fn push(&self, builder: &mut Builder, cell: &[u8], wanted: &Wanted) -> Result<(), Complaint> {
        match builder {
            Builder::Numbers(values) => values.push(self.number(cell)?),
            Builder::Times(times) => {
                let cell = text(cell);
                match wanted.dates.parse(&cell) {
                    None if !self.is_missing(&cell) => {
                        return Err((date::UNREADABLE, Setting::TimeFormat));
                    }
                    time => times.append_option(time),
                }
            }
            Builder::Texts(_) if !cell.is_ascii() && std::str::from_utf8(cell).is_err() => {
                return Err(("is not UTF-8; name the file's encoding", Setting::Encoding));
            }
            Builder::Texts(ids) if wanted.to == ColumnType::Key => {
                ids.append_option(number::key(&text(cell)))
            }
            Builder::Texts(texts) => {
                texts.append_option(Some(text(cell)).filter(|cell| !self.is_missing(cell)))
            }
        }
        Ok(())
    }

    #[inline]
    fn number(&self, cell: &[u8]) -> Result<f64, Complaint> {
        if let Some(value) = number::plain(cell, self.decimal) {
            return Ok(value);
        }
        let cell = text(cell);
        let missing = || self.spelling.calls_missing(&cell).then_some(f64::NAN);
        let decimal = self
            .decimal
            .or((self.takes_commas && cell.contains(',')).then_some(crate::Decimal::Comma));
        number::parse(&cell, decimal).or_else(missing).ok_or_else(|| number::why_not(&cell))
    }
}

impl Builder {
    fn finish(&mut self) -> ArrayRef {
        match self {
            Self::Numbers(values) => Arc::new(Float64Array::from(std::mem::take(values))),
            Self::Times(times) => Arc::new(times.finish()),
            Self::Texts(texts) => Arc::new(texts.finish()),
        }
    }

    /// Takes back the cell of a row that turned out to be none.
    fn truncate(&mut self, rows: usize) {
        use arrow_array::builder::ArrayBuilder;
        match self {
            Self::Numbers(values) => values.truncate(rows),
            Self::Times(times) if times.len() > rows => {
                let all = times.finish();
                times.append_array(&all.slice(0, rows));
            }
            Self::Texts(texts) if texts.len() > rows => {
                let all = texts.finish();
                texts.extend(all.iter().take(rows));
            }
            Self::Times(_) | Self::Texts(_) => {}
        }
    }
}
