//! The rows of delimited text, within the limit on a line's length.

use std::io::{self, Read};
use std::path::Path;

use csv::{ByteRecord, ReaderBuilder};
use sor_series::{Error, Setting};

use crate::read::MAX_LINE_BYTES;
use crate::read::bytes::too_long;

/// Stands for any run of spaces and tabs.
pub(super) const WHITESPACE: u8 = b' ';

/// What is wrong with a line, which is counted from where the text starts.
#[derive(Debug, PartialEq)]
pub(super) struct Fault {
    pub line: u64,
    pub cause: String,
    pub setting: Option<Setting>,
}

impl Fault {
    pub fn new(line: u64, cause: String) -> Self {
        Self { line, cause, setting: None }
    }

    /// The error in a file where the text follows `before` lines.
    pub fn in_file(self, path: &Path, before: u64) -> Error {
        Error::at_line(path, before + self.line, self.cause).settled_by(self.setting)
    }
}

struct Source<R> {
    bytes: R,
    delimiter: u8,
    /// Bytes read since the last whole row.
    pending: usize,
    after_return: bool,
    /// How often `bytes` has been found at its end.
    ends: usize,
}

impl<R: Read> Read for Source<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.pending > MAX_LINE_BYTES {
            return Err(io::Error::other(too_long()));
        }
        let mut count = if self.ends == 0 { self.bytes.read(buffer)? } else { 0 };
        self.ends += usize::from(count == 0);
        // With a line end after the last row, every row's line is the one before the parser's.
        // A `\n` would merge with a `\r` before it.
        if count == 0 && self.ends == 1 {
            (buffer[0], count) = (b'\r', 1);
        }
        self.pending += count;
        // Every line ends in `\n`, which is what the parser counts. The second byte of a `\r\n`
        // becomes a `\r`, which it skips as a blank row.
        if self.delimiter == WHITESPACE || self.after_return || buffer[..count].contains(&b'\r') {
            for byte in &mut buffer[..count] {
                *byte = match (*byte, std::mem::replace(&mut self.after_return, *byte == b'\r')) {
                    (b'\r', _) => b'\n',
                    (b'\n', true) => b'\r',
                    (b'\t', _) if self.delimiter == WHITESPACE => WHITESPACE,
                    (other, _) => other,
                };
            }
        }
        Ok(count)
    }
}

/// Seeking only makes the parser start afresh, on whatever text it has been given.
impl<R> io::Seek for Source<R> {
    fn seek(&mut self, _: io::SeekFrom) -> io::Result<u64> {
        (self.pending, self.after_return, self.ends) = (0, false, 0);
        Ok(0)
    }
}

pub(super) struct RowReader<R> {
    reader: csv::Reader<Source<R>>,
    padded: ByteRecord,
}

impl<R: Read> RowReader<R> {
    pub fn new(bytes: R, delimiter: u8) -> Self {
        let source = Source { bytes, delimiter, pending: 0, after_return: false, ends: 0 };
        let mut builder = ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true).buffer_capacity(1 << 16);
        Self { reader: builder.from_reader(source), padded: ByteRecord::new() }
    }

    /// Goes on with other text. A new parser for each line of a stream would cost far more.
    pub fn restart(&mut self, bytes: R) {
        let _ = self.reader.seek_raw(io::SeekFrom::Start(0), csv::Position::new());
        let source = self.reader.get_mut();
        (source.bytes, source.ends) = (bytes, 0);
    }

    /// The bytes up to the end of the last row, and the line that follows them.
    pub fn position(&self) -> (u64, u64) {
        (self.reader.position().byte(), self.reader.position().line())
    }

    /// The line ends of the text, once it has been read to its end.
    pub fn lines_read(&self) -> u64 {
        self.position().1.saturating_sub(2)
    }

    /// Reads the next row that holds anything into `row`, and returns its line.
    pub fn next(&mut self, row: &mut ByteRecord) -> Result<Option<u64>, Fault> {
        loop {
            match self.next_or_blank(row)? {
                Some(_) if is_blank(row) => {}
                line => return Ok(line),
            }
        }
    }

    /// As [`RowReader::next`], but only empty lines are passed over.
    pub fn next_or_blank(&mut self, row: &mut ByteRecord) -> Result<Option<u64>, Fault> {
        let (spaced, before) = (self.reader.get_ref().delimiter == WHITESPACE, self.position().1);
        let more = self.reader.read_byte_record(if spaced { &mut self.padded } else { row });
        let line = self.position().1;
        if !more.map_err(|cause| Fault::new(line, cause.to_string()))? {
            return Ok(None);
        }
        self.reader.get_mut().pending = 0;
        if spaced {
            row.clear();
            row.extend(self.padded.iter().filter(|field| !field.is_empty()));
        }
        // Every row but one that is still within quotes ends before the text does.
        let is_cut_off = self.reader.get_ref().ends > 1;
        if is_cut_off || line > before + 1 && self.swallows_rows(row) {
            let lines = row.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
            let cause = "a quote is opened here and not closed before the next row";
            return Err(Fault::new(line - lines - u64::from(!is_cut_off), cause.into()));
        }
        Ok(Some(line - 1))
    }

    /// Whether a quoted cell holds what look like whole rows, up to some other stray quote.
    fn swallows_rows(&self, row: &ByteRecord) -> bool {
        let delimiter = self.reader.get_ref().delimiter;
        let is_row = |line: &[u8]| {
            let fields = || line.split(|&byte| byte == delimiter);
            let is_number = |field: &[u8]| fast_float2::parse::<f64, _>(field.trim_ascii()).is_ok();
            row.len() > 1 && fields().count() == row.len() && fields().any(is_number)
        };
        row.iter().any(|cell| cell.split(|&byte| byte == b'\n').skip(1).any(is_row))
    }
}

pub(super) fn is_blank(row: &ByteRecord) -> bool {
    row.as_slice().trim_ascii().is_empty()
}

/// A cell's text, trimmed. The quotes of a cell that follows `, ` reach us, and are dropped here.
pub(super) fn text(cell: &[u8]) -> std::borrow::Cow<'_, str> {
    let cell = match cell.trim_ascii() {
        [b'"', inner @ .., b'"'] if cell[0] == b' ' => inner,
        cell => cell,
    };
    match std::str::from_utf8(cell) {
        Ok(text) => text.trim().into(),
        Err(_) => String::from_utf8_lossy(cell),
    }
}
