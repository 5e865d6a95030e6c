//! Delimited text, from a file or a stream.

mod dialect;
mod rows;

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::Path;
use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, Float64Array, StringArray, TimestampMicrosecondArray};
use csv::ByteRecord;
use rayon::prelude::*;

use self::dialect::{Dialect, is_comment};
use self::rows::{Rows, text};
use super::number::{self, Decimal};
use super::{Batch, Batches, Column, ColumnType, DateOrder, MAX_LINE_BYTES, Places, Table};
use super::{at_line, date, decoded, too_long};
use crate::error::{InFile, quoted};
use crate::{Error, Result};

const SAMPLED_BYTES: usize = 1 << 15;
const LEAST_SAMPLED_LINES: usize = 8;
/// Lines that a stream may send before its first row of data.
const MOST_TITLE_LINES: usize = 100;
/// The fewest cells that are worth a task, and the most rows that stay in the cache.
const TASK_CELLS: usize = 512;
const BATCH_ROWS: usize = 8192;

type Bytes = Box<dyn Read + Send>;

/// Rows that are split into cells, and their lines. Rows past the last line are spare.
#[derive(Default)]
struct Split {
    rows: Vec<ByteRecord>,
    lines: Vec<u64>,
}

pub(super) struct TextFile {
    dialect: Dialect,
    dates: Option<DateOrder>,
    /// For a stream: its bytes from the start, until they are read.
    stream: Option<Mutex<Option<Bytes>>>,
}

impl std::fmt::Debug for TextFile {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.dialect.fmt(f)
    }
}

/// Appends a line, and says whether there was one.
fn sample_line(reader: &mut impl BufRead, sample: &mut Vec<u8>, path: &Path) -> Result<bool> {
    let before = sample.len();
    let count = reader.take(MAX_LINE_BYTES as u64).read_until(b'\n', sample).in_file(path)?;
    if count == MAX_LINE_BYTES && !sample[before..].contains(&b'\r') {
        let line = sample[..before].iter().filter(|&&byte| byte == b'\n').count() + 1;
        return Err(at_line(path, line as u64, too_long()));
    }
    Ok(count > 0)
}

fn no_data(path: &Path) -> Error {
    Error::new(path, "has no rows with numbers in them")
}

impl TextFile {
    pub fn open(path: &Path, dates: Option<DateOrder>) -> Result<(Self, Vec<Column>)> {
        let mut reader = BufReader::new(decoded(File::open(path).in_file(path)?));
        let (mut sample, mut lines) = (Vec::new(), 0);
        while (sample.len() < SAMPLED_BYTES || lines < LEAST_SAMPLED_LINES)
            && sample_line(&mut reader, &mut sample, path)?
        {
            lines += 1;
        }
        let dialect = Dialect::infer(&sample, path)?.ok_or_else(|| no_data(path))?;
        let columns = dialect.columns.clone();
        Ok((Self { dialect, dates, stream: None }, columns))
    }

    pub fn open_stream(name: &Path, stream: Bytes) -> Result<(Self, Vec<Column>)> {
        let (mut reader, mut sample) = (BufReader::new(stream), Vec::new());
        for _ in 0..MOST_TITLE_LINES {
            if !sample_line(&mut reader, &mut sample, name)? {
                break;
            }
            let Some(mut dialect) = Dialect::infer(&sample, name)? else { continue };
            // A title such as `Room 12` holds a number too, but a row without a header has no words.
            let has_words = dialect.columns.iter().any(|column| column.holds == ColumnType::Text);
            if dialect.header.is_none() && has_words {
                continue;
            }
            // One row cannot settle the order of day and month, so dates pass through as text.
            for column in dialect.columns.iter_mut().filter(|c| c.holds == ColumnType::Time) {
                column.holds = ColumnType::Text;
            }
            let columns = dialect.columns.clone();
            let stream =
                Some(Mutex::new(Some(Box::new(Cursor::new(sample).chain(reader)) as Bytes)));
            return Ok((Self { dialect, dates: None, stream }, columns));
        }
        Err(no_data(name))
    }

    pub fn is_stream(&self) -> bool {
        self.stream.is_some()
    }

    pub fn title_lines(&self) -> usize {
        self.dialect.preamble - usize::from(self.dialect.header.is_some())
    }

    /// The rows below the header.
    fn body(&self, path: &Path) -> Result<Rows<Bytes>> {
        let bytes = match &self.stream {
            None => decoded(File::open(path).in_file(path)?),
            Some(stream) => {
                let unread = stream.lock().ok().and_then(|mut stream| stream.take());
                unread.ok_or_else(|| Error::new(path, "can be read only once"))?
            }
        };
        // With a line end after the last row, every row's line is the one before the parser's.
        let mut rows =
            Rows::new(Box::new(bytes.chain(&b"\n"[..])) as Bytes, self.dialect.delimiter);
        for _ in 0..self.dialect.preamble {
            rows.next(&mut ByteRecord::new(), path)?;
        }
        Ok(rows)
    }

    fn date_order(&self, path: &Path, column: usize) -> Result<DateOrder> {
        if let Some(order) = self.dates {
            return Ok(order);
        }
        let (mut rows, mut row) = (self.body(path)?, ByteRecord::new());
        let cells = std::iter::from_fn(|| {
            rows.next(&mut row, path).ok()??;
            Some(text(row.get(column).unwrap_or_default()).into_owned())
        });
        date::infer_order(cells).map_err(|cell| {
            let (name, cell) = (quoted(&self.dialect.columns[column].name), quoted(&cell));
            let cause = format_args!(
                "column {name} holds dates such as {cell}, which could have the day or the month \
                 first; say which with `--dates dmy` or `--dates mdy`"
            );
            Error::new(path, cause)
        })
    }

    pub fn read<'a>(
        &'a self,
        table: &'a Table,
        wanted: Vec<(usize, ColumnType)>,
        batch_rows: usize,
    ) -> Result<Batches<'a>> {
        let path: Arc<Path> = table.path().into();
        let mut readers = Vec::new();
        for (column, to) in wanted {
            let order = match to {
                ColumnType::Time => self.date_order(&path, column)?,
                _ => DateOrder::DayFirst,
            };
            readers.push((column, to, order));
        }
        let batch_rows = if self.is_stream() { 1 } else { batch_rows.min(BATCH_ROWS) };
        let mut body = self.body(&path)?;
        // A file's next rows are split while the last are parsed. A stream's have not come yet.
        let (mut current, mut ahead) = (Split::default(), Split::default());
        let mut split_ahead = None;
        let mut next = move || {
            let mut split = |into: &mut Split| self.split(&mut body, into, batch_rows, &path);
            match split_ahead.take() {
                Some(outcome) => {
                    std::mem::swap(&mut current, &mut ahead);
                    outcome?
                }
                None => split(&mut current)?,
            }
            let parse = || self.parse(&current, &readers, &path);
            if self.is_stream() || current.lines.is_empty() {
                return parse();
            }
            let (outcome, batch) = rayon::join(|| split(&mut ahead), parse);
            split_ahead = Some(outcome);
            batch
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())))
    }

    /// Reads up to `count` rows of data.
    fn split(
        &self,
        body: &mut Rows<Bytes>,
        into: &mut Split,
        count: usize,
        path: &Path,
    ) -> Result<()> {
        into.lines.clear();
        while into.lines.len() < count {
            if into.rows.len() == into.lines.len() {
                into.rows.push(ByteRecord::new());
            }
            let row = &mut into.rows[into.lines.len()];
            let Some(line) = body.next(row, path)? else { break };
            if self.is_data(row).map_err(|cause| at_line(path, line, cause))? {
                into.lines.push(line);
            }
        }
        Ok(())
    }

    fn parse(
        &self,
        split: &Split,
        wanted: &[(usize, ColumnType, DateOrder)],
        path: &Arc<Path>,
    ) -> Result<Option<Batch>> {
        let rows = &split.rows[..split.lines.len()];
        let parse = |&(column, to, order): &(_, _, _)| self.column(rows, column, to, order);
        let columns: Vec<_> = wanted
            .par_iter()
            .with_min_len(TASK_CELLS.div_ceil(rows.len().max(1)))
            .map(parse)
            .collect();
        let mut batch = Batch {
            columns: Vec::new(),
            path: path.clone(),
            places: Places::Lines(split.lines.clone()),
        };
        if let Some((row, cause)) = columns.iter().filter_map(|column| column.as_ref().err()).min()
        {
            return Err(batch.error(*row, cause));
        }
        batch.columns = columns.into_iter().flatten().collect();
        Ok((!rows.is_empty()).then_some(batch))
    }

    /// Comments and repeats of the header are not data, and a row of another width is an error.
    fn is_data(&self, row: &ByteRecord) -> std::result::Result<bool, String> {
        let first = text(&row[0]);
        let repeats = |header: &Vec<String>| {
            header[0] == first && row.iter().map(text).eq(header.iter().map(|h| &**h))
        };
        if is_comment(&first) || self.dialect.header.as_ref().is_some_and(repeats) {
            return Ok(false);
        }
        let width = self.dialect.columns.len();
        let spare = || row.iter().skip(width).all(|cell| cell.trim_ascii().is_empty());
        if row.len() == width || row.len() > width && spare() {
            return Ok(true);
        }
        Err(format!("has {} fields, where the other rows have {width}", row.len()))
    }

    /// One column of `rows`, or the first row at fault and the cause.
    fn column(
        &self,
        rows: &[ByteRecord],
        column: usize,
        to: ColumnType,
        order: DateOrder,
    ) -> std::result::Result<ArrayRef, (usize, String)> {
        let fault = |row: usize, what: &str| {
            let (name, cell) = (&self.dialect.columns[column].name, text(&rows[row][column]));
            (row, format!("column {} holds {}, which {what}", quoted(name), quoted(&cell)))
        };
        let cells = rows.iter().map(|row| text(&row[column]));
        Ok(match to {
            ColumnType::Number => {
                let decimal = match (self.dialect.decimal, self.dialect.delimiter) {
                    (Decimal::Unknown, b';') => |cell: &str| {
                        if cell.contains(',') { Decimal::Comma } else { Decimal::Point }
                    },
                    (Decimal::Unknown, _) => |_: &str| Decimal::Unknown,
                    (Decimal::Point, _) => |_: &str| Decimal::Point,
                    (Decimal::Comma, _) => |_: &str| Decimal::Comma,
                };
                let mut values = Vec::with_capacity(rows.len());
                for (row, cell) in cells.enumerate() {
                    values.push(
                        number::parse(&cell, decimal(&cell))
                            .ok_or_else(|| fault(row, why_not(&cell)))?,
                    );
                }
                Arc::new(Float64Array::from(values))
            }
            ColumnType::Time => {
                let times = cells.enumerate().map(|(row, cell)| match date::parse(&cell, order) {
                    None if !number::is_missing(&cell) => {
                        Err(fault(row, "is not a date like the others"))
                    }
                    time => Ok(time),
                });
                Arc::new(times.collect::<std::result::Result<TimestampMicrosecondArray, _>>()?)
            }
            _ => Arc::new(
                cells
                    .map(|cell| Some(cell).filter(|c| !number::is_missing(c)))
                    .collect::<StringArray>(),
            ),
        })
    }
}

fn why_not(cell: &str) -> &'static str {
    match [Decimal::Point, Decimal::Comma].map(|decimal| number::parse(cell, decimal).is_some()) {
        [false, false] => "is not a number",
        [true, true] => "could have a decimal comma or a thousands separator; save it with neither",
        _ => "has another decimal mark than the rest of the file",
    }
}
