//! From the rows of delimited text to typed columns.

use std::io::Read;
use std::sync::Arc;

use arrow_array::builder::{StringBuilder, TimestampMicrosecondBuilder};
use arrow_array::{ArrayRef, Float64Array};
use csv::ByteRecord;

use super::dialect::{Dialect, is_comment};
use super::rows::{Fault, Rows, text};
use crate::error::quoted;
use crate::read::number::{self, Decimal};
use crate::read::{ColumnType, DateOrder, date};

/// A column, what to read it as, and how its dates are written.
pub(super) type Wanted = (usize, ColumnType, DateOrder);

/// Some rows of the wanted columns, and the line of each.
pub(super) struct Parsed {
    pub columns: Vec<ArrayRef>,
    pub lines: Vec<u64>,
}

enum Builder {
    Numbers(Vec<f64>),
    Times(TimestampMicrosecondBuilder, DateOrder),
    Texts(StringBuilder),
}

impl Dialect {
    /// Reads up to `most` rows of data.
    pub(super) fn parse(
        &self,
        rows: &mut Rows<impl Read>,
        most: usize,
        wanted: &[Wanted],
    ) -> Result<Parsed, Fault> {
        let builder = |&(_, to, order): &Wanted| match to {
            ColumnType::Number => Builder::Numbers(Vec::new()),
            ColumnType::Time => {
                Builder::Times(TimestampMicrosecondBuilder::with_capacity(0), order)
            }
            _ => Builder::Texts(StringBuilder::with_capacity(0, 0)),
        };
        let mut builders: Vec<_> = wanted.iter().map(builder).collect();
        let (mut row, mut lines) = (ByteRecord::new(), Vec::new());
        while lines.len() < most
            && let Some(line) = rows.next(&mut row)?
        {
            if !self.is_data(&row).map_err(|cause| (line, cause))? {
                continue;
            }
            lines.push(line);
            for (builder, &(column, ..)) in builders.iter_mut().zip(wanted) {
                self.push(builder, &row[column]).map_err(|fault| {
                    let (name, cell) = (&self.columns[column].name, text(&row[column]));
                    (
                        line,
                        format!("column {} holds {}, which {fault}", quoted(name), quoted(&cell)),
                    )
                })?;
            }
        }
        let finish = |builder| -> ArrayRef {
            match builder {
                Builder::Numbers(values) => Arc::new(Float64Array::from(values)),
                Builder::Times(mut times, _) => Arc::new(times.finish()),
                Builder::Texts(mut texts) => Arc::new(texts.finish()),
            }
        };
        Ok(Parsed { columns: builders.into_iter().map(finish).collect(), lines })
    }

    /// Comments and repeats of the header are not data, and a row of another width is an error.
    fn is_data(&self, row: &ByteRecord) -> Result<bool, String> {
        let first = text(&row[0]);
        let repeats = |header: &Vec<String>| {
            header[0] == first && row.iter().map(text).eq(header.iter().map(|h| &**h))
        };
        if is_comment(&first) || self.header.as_ref().is_some_and(repeats) {
            return Ok(false);
        }
        let width = self.columns.len();
        let spare = || row.iter().skip(width).all(|cell| cell.trim_ascii().is_empty());
        if row.len() == width || row.len() > width && spare() {
            return Ok(true);
        }
        Err(format!("has {} fields, where the other rows have {width}", row.len()))
    }

    #[inline]
    fn push(&self, builder: &mut Builder, cell: &[u8]) -> Result<(), &'static str> {
        match builder {
            Builder::Numbers(values) => values.push(self.number(cell)?),
            Builder::Times(times, order) => {
                let cell = text(cell);
                match date::parse(&cell, *order) {
                    None if !number::is_missing(&cell) => {
                        return Err("is not a date like the others");
                    }
                    time => times.append_option(time),
                }
            }
            Builder::Texts(texts) => {
                texts.append_option(Some(text(cell)).filter(|cell| !number::is_missing(cell)))
            }
        }
        Ok(())
    }

    #[inline]
    fn number(&self, cell: &[u8]) -> Result<f64, &'static str> {
        if let Some(value) = number::plain(cell, self.decimal) {
            return Ok(value);
        }
        let cell = text(cell);
        let decimal = match (self.decimal, self.delimiter) {
            (Decimal::Unknown, b';') if cell.contains(',') => Decimal::Comma,
            (Decimal::Unknown, b';') => Decimal::Point,
            (decimal, _) => decimal,
        };
        number::parse(&cell, decimal).ok_or_else(|| why_not(&cell))
    }
}

fn why_not(cell: &str) -> &'static str {
    match [Decimal::Point, Decimal::Comma].map(|decimal| number::parse(cell, decimal).is_some()) {
        [false, false] => "is not a number",
        [true, true] => "could have a decimal comma or a thousands separator; save it with neither",
        _ => "has another decimal mark than the rest of the file",
    }
}
