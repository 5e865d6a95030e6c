//! The rows of delimited text, without blank ones and within the limit on a line's length.

use std::io::{self, Chain, Read};

use csv::{ByteRecord, ReaderBuilder};

use crate::read::{MAX_LINE_BYTES, too_long};

/// A line, counted from where the text starts, and what is wrong with it.
pub(super) type Fault = (u64, String);

/// Stands for any run of spaces and tabs.
pub(super) const WHITESPACE: u8 = b' ';

struct Source<R> {
    bytes: R,
    delimiter: u8,
    /// Bytes read since the last whole row.
    pending: usize,
    after_return: bool,
}

impl<R: Read> Read for Source<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.pending > MAX_LINE_BYTES {
            return Err(io::Error::other(too_long()));
        }
        let count = self.bytes.read(buffer)?;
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

pub(super) struct Rows<R> {
    reader: csv::Reader<Source<Chain<R, &'static [u8]>>>,
    padded: ByteRecord,
}

impl<R: Read> Rows<R> {
    pub fn new(bytes: R, delimiter: u8) -> Self {
        // With a line end after the last row, every row's line is the one before the parser's.
        // A `\n` would merge with a `\r` before it.
        let bytes = bytes.chain(&b"\r"[..]);
        let ending = Source { bytes, delimiter, pending: 0, after_return: false };
        let mut builder = ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true).buffer_capacity(1 << 16);
        Self { reader: builder.from_reader(ending), padded: ByteRecord::new() }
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
            let spaced = self.reader.get_ref().delimiter == WHITESPACE;
            let more = self.reader.read_byte_record(if spaced { &mut self.padded } else { row });
            let line = self.reader.position().line();
            if !more.map_err(|cause| (line, cause.to_string()))? {
                return Ok(None);
            }
            self.reader.get_mut().pending = 0;
            if spaced {
                row.clear();
                row.extend(self.padded.iter().filter(|field| !field.is_empty()));
            }
            if !row.as_slice().trim_ascii().is_empty() {
                return Ok(Some(line - 1));
            }
        }
    }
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
