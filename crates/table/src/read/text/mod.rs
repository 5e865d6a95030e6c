//! Delimited text, from a file or a stream.

mod cells;
mod dialect;
mod rows;
mod stretches;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;
use std::sync::Mutex;

use arrow_select::concat::concat;
use csv::ByteRecord;
use rayon::prelude::*;

use self::cells::{Parsed, Wanted};
use self::dialect::Dialect;
use self::rows::{Fault, Rows, text};
use self::stretches::Stretches;
use super::{Batch, Batches, Column, ColumnType, DateOrder, MAX_LINE_BYTES, Places};
use super::{at_line, date, decoded, too_long};
use crate::error::{InFile, quoted};
use crate::{Error, Result};

const SAMPLED_BYTES: usize = 1 << 15;
const LEAST_SAMPLED_LINES: usize = 8;
/// Lines that a stream may send before its first row of data.
const MOST_TITLE_LINES: usize = 100;
/// The text that one thread parses at a time, unless the rows are long, and the most for one go.
const STRETCH_BYTES: usize = 1 << 17;
const BATCH_BYTES: usize = 1 << 22;
/// A batch of long rows is read in several goes, up to this many rows.
const LEAST_ROWS: usize = 1024;

type Bytes = Box<dyn Read + Send>;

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
        let mut rows = Rows::new(bytes, self.dialect.delimiter);
        for _ in 0..self.dialect.preamble {
            rows.next(&mut ByteRecord::new()).map_err(in_file(path, 0))?;
        }
        Ok(rows)
    }

    fn date_order(&self, path: &Path, column: usize) -> Result<DateOrder> {
        if let Some(order) = self.dates {
            return Ok(order);
        }
        let (mut rows, mut row) = (self.body(path)?, ByteRecord::new());
        let cells = std::iter::from_fn(|| {
            rows.next(&mut row).ok()??;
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

    fn with_orders(&self, path: &Path, wanted: Vec<(usize, ColumnType)>) -> Result<Vec<Wanted>> {
        let with_order = |(column, to)| match to {
            ColumnType::Time => Ok((column, to, self.date_order(path, column)?)),
            _ => Ok((column, to, DateOrder::DayFirst)),
        };
        wanted.into_iter().map(with_order).collect()
    }

    /// Batches of just `rows` rows, or of one from a stream, with nothing read beyond them.
    pub fn read_in_turn<'a>(
        &'a self,
        path: &'a Path,
        wanted: Vec<(usize, ColumnType)>,
        rows: usize,
    ) -> Result<Batches<'a>> {
        let (wanted, mut body) = (self.with_orders(path, wanted)?, self.body(path)?);
        let rows = if self.is_stream() { 1 } else { rows };
        let mut next = move || {
            let parsed = self.dialect.parse(&mut body, rows, &wanted).map_err(in_file(path, 0))?;
            Ok(batch(path, vec![parsed]))
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())))
    }

    /// Batches of very roughly `rows` rows, each parsed on all cores.
    pub fn read<'a>(
        &'a self,
        path: &'a Path,
        wanted: Vec<(usize, ColumnType)>,
        rows: usize,
    ) -> Result<Batches<'a>> {
        if self.is_stream() {
            return self.read_in_turn(path, wanted, rows);
        }
        let (wanted, (start, line)) =
            (self.with_orders(path, wanted)?, self.body(path)?.position());
        // The header's line end is read again, since it may be the first half of a `\r\n`.
        let (start, mut before) = (start.saturating_sub(1), line.saturating_sub(2));
        let mut bytes = decoded(File::open(path).in_file(path)?);
        io::copy(&mut bytes.by_ref().take(start), &mut io::sink()).in_file(path)?;
        let mut stretches = Stretches::new(bytes, self.dialect.delimiter);
        let columns = self.dialect.columns.len();
        let size = (256 * columns).clamp(STRETCH_BYTES, BATCH_BYTES);
        let count = (8 * rows * columns).min(BATCH_BYTES).div_ceil(size);

        let mut next = move || {
            let (mut parts, mut found, mut ended) = (Vec::new(), 0, false);
            while !ended && found < rows.min(LEAST_ROWS) {
                let mut texts = Vec::new();
                while !ended && texts.len() < count {
                    let text = stretches.next(size);
                    ended = !text.as_ref().is_ok_and(|text| !text.is_empty());
                    texts.push(text);
                }
                let parse = |text| self.parse_stretch(text, &wanted);
                for part in texts.into_par_iter().with_max_len(1).map(parse).collect::<Vec<_>>() {
                    let (mut parsed, lines) = part.map_err(in_file(path, before))?;
                    parsed.lines.iter_mut().for_each(|line| *line += before);
                    (before, found) = (before + lines, found + parsed.lines.len());
                    parts.extend((!parsed.lines.is_empty()).then_some(parsed));
                }
            }
            Ok(batch(path, parts))
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())))
    }

    /// The rows of one stretch, with lines counted from its start, and how many lines it has.
    fn parse_stretch(
        &self,
        text: io::Result<Vec<u8>>,
        wanted: &[Wanted],
    ) -> std::result::Result<(Parsed, u64), Fault> {
        let text = text.map_err(|cause| (1, cause.to_string()))?;
        let mut rows = Rows::new(&text[..], self.dialect.delimiter);
        Ok((self.dialect.parse(&mut rows, usize::MAX, wanted)?, rows.lines_read()))
    }
}

/// Names the file of a fault in text that follows `before` of its lines.
fn in_file(path: &Path, before: u64) -> impl Fn(Fault) -> Error {
    move |(line, cause)| at_line(path, before + line, cause)
}

/// The rows of `parts`, if they have any.
fn batch(path: &Path, parts: Vec<Parsed>) -> Option<Batch> {
    let lines = parts.iter().map(|part| &part.lines[..]).collect::<Vec<_>>().concat();
    let column = |index: usize| {
        let arrays: Vec<_> = parts.iter().map(|part| &*part.columns[index]).collect();
        concat(&arrays).expect("parts of one type")
    };
    (!lines.is_empty()).then(|| Batch {
        columns: (0..parts[0].columns.len()).map(column).collect(),
        path: path.into(),
        places: Places::Lines(lines),
    })
}
