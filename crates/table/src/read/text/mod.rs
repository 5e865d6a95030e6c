//! Delimited text, from a file or a stream.

mod cells;
mod dialect;
mod header;
mod marks;
mod rows;
mod stretches;

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;
use std::sync::{Arc, Mutex};

use arrow_select::concat::concat;
use csv::ByteRecord;
use rayon::prelude::*;
use sor_series::{Error, Notes, Origin, Result, Setting};

use self::cells::Parsed;
use self::dialect::{Dialect, cell_type};
use self::marks::Marks;
use self::rows::{Fault, RowReader, text};
use self::stretches::Stretches;
use super::bytes::{self, Bytes, too_long};
use super::{Batch, Batches, Column, ColumnType, MAX_LINE_BYTES, Size, Wanted};
use crate::{Decimal, InFile, Spelling};

const SAMPLED_BYTES: usize = 1 << 15;
const LEAST_SAMPLED_LINES: usize = 8;
/// The rows that are searched for what the sample leaves open.
const SEARCHED_ROWS: usize = 1 << 20;
/// Lines that a stream may send before its first row of data.
const MOST_TITLE_LINES: usize = 100;
/// The text that one thread parses at a time, unless the rows are long, and the most for one go.
const STRETCH_BYTES: usize = 1 << 17;
const BATCH_BYTES: usize = 1 << 22;
/// A batch of long rows is read in several goes, up to this many rows.
const LEAST_ROWS: usize = 1024;

pub(super) struct TextFile {
    path: Arc<Path>,
    dialect: Dialect,
    notes: Notes,
    /// For a stream: its lines before the first row of data, and its bytes from there on.
    stream: Option<(u64, Mutex<Option<Bytes>>)>,
}

impl std::fmt::Debug for TextFile {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.dialect.fmt(f)
    }
}

/// Appends a line, and says whether there was one.
fn read_line(reader: &mut impl BufRead, text: &mut Vec<u8>, path: &Path) -> Result<bool> {
    let before = text.len();
    let count = reader.take(MAX_LINE_BYTES as u64).read_until(b'\n', text).in_file(path)?;
    if count == MAX_LINE_BYTES && !text[before..].contains(&b'\r') {
        let line = text[..before].iter().filter(|&&byte| byte == b'\n').count() + 1;
        return Err(Error::new(path, format_args!("line {line}: {}", too_long())));
    }
    Ok(count > 0)
}

fn no_data(path: &Path) -> Error {
    Error::new(path, "has no rows with numbers in them")
}

impl TextFile {
    pub fn open(path: &Path, spelling: &Arc<Spelling>, notes: &Notes) -> Result<Self> {
        let (mut reader, mut sample, mut lines) =
            (BufReader::new(bytes::open(path, spelling)?), Vec::new(), 0);
        let least = LEAST_SAMPLED_LINES.saturating_add(spelling.header_line.unwrap_or(0));
        while (sample.len() < SAMPLED_BYTES || lines < least)
            && read_line(&mut reader, &mut sample, path)?
        {
            lines += 1;
        }
        let dialect = Dialect::infer(&sample, path, spelling)?.ok_or_else(|| no_data(path))?;
        let mut file = Self::new(path, dialect, notes);
        file.search().map(|()| file)
    }

    pub fn open_stream(
        name: &Path,
        stream: Bytes,
        spelling: &Arc<Spelling>,
        notes: &Notes,
    ) -> Result<Self> {
        let (mut reader, mut sample) =
            (BufReader::new(bytes::decoded(name, stream, spelling)?), Vec::new());
        for _ in 0..MOST_TITLE_LINES.saturating_add(spelling.header_line.unwrap_or(0)) {
            if !read_line(&mut reader, &mut sample, name)? {
                break;
            }
            let Some(mut dialect) = Dialect::infer(&sample, name, spelling)? else { continue };
            // A title such as `Room 12` holds a number too, but a row without a header has no words.
            let has_words = dialect.columns.iter().any(|column| column.holds == ColumnType::Text);
            if dialect.header.is_none() && has_words {
                continue;
            }
            // Spreadsheets turn to `;` just where the comma is the decimal mark.
            dialect.takes_commas = dialect.delimiter == b';';
            dialect.decimal = dialect.decimal.or(spelling
                .usual_decimal
                .filter(|mark| *mark == Decimal::Comma || !dialect.takes_commas));
            let mut above = RowReader::new(&sample[..], dialect.delimiter);
            let line = (0..dialect.preamble)
                .map_while(|_| above.next(&mut ByteRecord::new()).ok()?)
                .last();
            let line = line.unwrap_or(0);
            let start = sample
                .split_inclusive(|&byte| byte == b'\n')
                .take(line as usize)
                .map(<[u8]>::len)
                .sum();
            let bytes: Bytes = Box::new(Cursor::new(sample.split_off(start)).chain(reader));
            return Ok(Self {
                stream: Some((line, Mutex::new(Some(bytes)))),
                ..Self::new(name, dialect, notes)
            });
        }
        Err(no_data(name))
    }

    fn new(path: &Path, dialect: Dialect, notes: &Notes) -> Self {
        if let titles @ 1.. = dialect.preamble - usize::from(dialect.header.is_some()) {
            notes.add(format!("skipped {titles} line(s) above the data"));
        }
        Self { path: path.into(), dialect, notes: notes.clone(), stream: None }
    }

    pub fn columns(&self) -> Vec<Column> {
        self.dialect.columns.clone()
    }

    pub fn is_stream(&self) -> bool {
        self.stream.is_some()
    }

    /// The decimal mark, if some numbers could have been read under the other.
    pub fn settled_decimal(&self) -> Option<Decimal> {
        self.dialect.decimal.filter(|_| self.dialect.has_doubts)
    }

    pub fn first_cell(&self, column: usize) -> Option<String> {
        self.dialect.first_row.get(column).cloned()
    }

    /// Reads on past the sample, for the type of each column that was empty and the decimal mark.
    fn search(&mut self) -> Result<()> {
        let (mut rows, mut row, dialect) = (self.body()?, ByteRecord::new(), &mut self.dialect);
        let wants_mark =
            dialect.decimal.is_none() && (dialect.has_doubts || dialect.delimiter != b',');
        let numeric =
            (0..dialect.columns.len()).filter(|&c| dialect.columns[c].holds == ColumnType::Number);
        let (numeric, mut marks): (Vec<usize>, _) =
            (numeric.collect(), Marks::new(dialect.columns.len()));
        for _ in 0..SEARCHED_ROWS {
            let is_open = wants_mark && marks.proven().is_none();
            if !is_open && dialect.unseen.is_empty() || !matches!(rows.next(&mut row), Ok(Some(_)))
            {
                break;
            }
            if row.len() < dialect.columns.len() {
                continue;
            }
            numeric
                .iter()
                .filter(|_| is_open)
                .for_each(|&column| marks.see(column, &text(&row[column])));
            dialect.unseen.retain(|&column| {
                let cell = text(&row[column]);
                let found = cell_type(&cell).filter(|_| !dialect.spelling.calls_missing(&cell));
                found.map(|holds| dialect.columns[column].holds = holds).is_none()
            });
        }
        if !wants_mark {
            return Ok(());
        }
        if let (None, Some(mark)) = (marks.proven(), marks.by_thousands()) {
            let other = if mark == Decimal::Point { "1,088" } else { "1.088" };
            self.notes.add(format!(
                "numbers such as {other} are read as thousands, since others have three digits"
            ));
        }
        // Spreadsheets turn to `;` just where the comma is the decimal mark.
        let by_habit =
            (dialect.delimiter == b';' && marks.doubts(Decimal::Comma)).then_some(Decimal::Comma);
        dialect.decimal =
            marks.proven().or(marks.by_thousands()).or(by_habit).or(dialect.spelling.usual_decimal);
        let has_dotted_dates = dialect.first_row.iter().any(|cell| cell.matches('.').count() == 2);
        if dialect.decimal.is_none()
            && dialect.delimiter == b';'
            && has_dotted_dates
            && marks.doubts(Decimal::Point)
        {
            let cause = "has numbers such as 1.088, which could be about one or about a thousand; give its decimal mark";
            return Err(Error::new(&self.path, cause).settled_by(Setting::Decimal));
        }
        Ok(())
    }

    /// The rows below the header.
    fn body(&self) -> Result<RowReader<Bytes>> {
        let mut rows = RowReader::new(
            bytes::open(&self.path, &self.dialect.spelling)?,
            self.dialect.delimiter,
        );
        for _ in 0..self.dialect.preamble {
            rows.next(&mut ByteRecord::new()).map_err(|fault| fault.in_file(&self.path, 0))?;
        }
        Ok(rows)
    }

    pub fn read(self: &Arc<Self>, wanted: Vec<Wanted>, size: Size) -> Result<Batches> {
        match (&self.stream, size) {
            (Some((line, bytes)), _) => {
                let unread = bytes.lock().ok().and_then(|mut bytes| bytes.take());
                let bytes =
                    unread.ok_or_else(|| Error::new(&self.path, "can be read only once"))?;
                Ok(self.clone().read_lines(wanted, bytes, *line))
            }
            (None, Size::Within(rows)) => {
                let (file, mut body) = (self.clone(), self.body()?);
                let mut next = move || {
                    let parsed = file.dialect.parse(&mut body, rows, &wanted);
                    Ok(file.batch(vec![parsed.map_err(|fault| fault.in_file(&file.path, 0))?]))
                };
                Ok(Box::new(std::iter::from_fn(move || next().transpose())))
            }
            (None, Size::About(rows)) => self.clone().read_stretches(wanted, rows),
        }
    }

    /// A batch or an error for each line, so that no fault reaches past its own.
    fn read_lines(self: Arc<Self>, wanted: Vec<Wanted>, bytes: Bytes, mut line: u64) -> Batches {
        let (mut reader, mut rows) = (
            BufReader::new(bytes),
            RowReader::new(Cursor::new(Vec::new()), self.dialect.delimiter),
        );
        let mut next = move || loop {
            let mut text = Vec::new();
            if !read_line(&mut reader, &mut text, &self.path)? {
                return Ok(None);
            }
            line += 1;
            rows.restart(Cursor::new(text));
            let at_line = |fault| Fault { line, ..fault }.in_file(&self.path, 0);
            let mut parsed = self.dialect.parse(&mut rows, usize::MAX, &wanted).map_err(at_line)?;
            parsed.footer.take().map_or(Ok(()), |fault| Err(at_line(fault)))?;
            parsed.lines.fill(line);
            if let Some(batch) = self.batch(vec![parsed]) {
                return Ok(Some(batch));
            }
        };
        Box::new(std::iter::from_fn(move || next().transpose()))
    }

    /// Batches of very roughly `rows` rows, each parsed on all cores.
    fn read_stretches(self: Arc<Self>, wanted: Vec<Wanted>, rows: usize) -> Result<Batches> {
        let (start, line) = self.body()?.position();
        // The header's line end is read again, since it may be the first half of a `\r\n`.
        let (start, mut before) = (start.saturating_sub(1), line.saturating_sub(2));
        let mut bytes = bytes::open(&self.path, &self.dialect.spelling)?;
        io::copy(&mut bytes.by_ref().take(start), &mut io::sink()).in_file(&self.path)?;
        let (mut stretches, columns) =
            (Stretches::new(bytes, self.dialect.delimiter), self.dialect.columns.len());
        let size = (256 * columns).clamp(STRETCH_BYTES, BATCH_BYTES);
        let (count, mut tail) =
            ((8 * rows * columns).min(BATCH_BYTES).div_ceil(size), Tail::default());
        let mut next = move || {
            let (mut parts, mut ended): (Vec<Parsed>, _) = (Vec::new(), false);
            while !ended
                && parts.iter().map(|part| part.lines.len()).sum::<usize>() < rows.min(LEAST_ROWS)
            {
                let mut texts = Vec::new();
                while !ended && texts.len() < count {
                    let text = stretches.next(size);
                    ended = !text.as_ref().is_ok_and(|text| !text.is_empty());
                    texts.push(text);
                }
                let parse = |text| self.parse_stretch(text, &wanted);
                for part in texts.into_par_iter().with_max_len(1).map(parse).collect::<Vec<_>>() {
                    let (mut parsed, lines) =
                        part.map_err(|fault| fault.in_file(&self.path, before))?;
                    parsed.lines.iter_mut().for_each(|line| *line += before);
                    parsed.footer.iter_mut().for_each(|fault| fault.line += before);
                    tail.pass(parsed, &mut parts).map_err(|fault| fault.in_file(&self.path, 0))?;
                    before += lines;
                }
            }
            if let Some(footer) = tail.footer.as_ref().filter(|_| ended) {
                self.notes
                    .add(format!("skipped the text below the data, from line {}", footer.line));
            }
            if let Some(first) = tail.blank.first().filter(|_| ended && !self.dialect.blank_is_row)
            {
                self.notes.add(format!(
                    "skipped the last rows, which have no time, from line {}",
                    first.lines[0]
                ));
            }
            Ok(self.batch(parts))
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())))
    }

    /// The rows of one stretch, with lines counted from its start, and how many lines it has.
    fn parse_stretch(
        &self,
        text: io::Result<Vec<u8>>,
        wanted: &[Wanted],
    ) -> std::result::Result<(Parsed, u64), Fault> {
        let text = text.map_err(|cause| Fault::new(1, cause.to_string()))?;
        let mut rows = RowReader::new(&text[..], self.dialect.delimiter);
        Ok((self.dialect.parse(&mut rows, usize::MAX, wanted)?, rows.lines_read()))
    }

    /// The rows of `parts`, if they have any.
    fn batch(&self, parts: Vec<Parsed>) -> Option<Batch> {
        let lines: Vec<u64> = parts.iter().map(|part| &part.lines[..]).collect::<Vec<_>>().concat();
        let column = |index: usize| {
            let arrays: Vec<_> = parts.iter().map(|part| &*part.columns[index]).collect();
            concat(&arrays).expect("parts of one type")
        };
        let columns = || (0..parts[0].columns.len()).map(column).collect();
        (!lines.is_empty())
            .then(|| Batch::new(columns(), Origin::Lines(self.path.clone(), lines.into())))
    }
}

/// What follows the last row of data so far. At the end of the file it is no data, but if more
/// data follows then blank rows are rows and text is a fault.
#[derive(Default)]
struct Tail {
    blank: Vec<Parsed>,
    footer: Option<Fault>,
}

impl Tail {
    fn pass(
        &mut self,
        mut parsed: Parsed,
        parts: &mut Vec<Parsed>,
    ) -> std::result::Result<(), Fault> {
        let (solid, footer) = (parsed.solid, parsed.footer.take());
        let lines = parsed.lines.split_off(solid);
        let columns =
            parsed.columns.iter().map(|column| column.slice(solid, lines.len())).collect();
        if solid > 0 {
            self.footer.take().map_or(Ok(()), Err)?;
            parsed.columns.iter_mut().for_each(|column| *column = column.slice(0, solid));
            parts.extend(self.blank.drain(..).chain([parsed]));
        }
        self.blank.extend((!lines.is_empty()).then_some(Parsed {
            columns,
            lines,
            solid: 0,
            footer: None,
        }));
        self.footer = self.footer.take().or(footer);
        Ok(())
    }
}
