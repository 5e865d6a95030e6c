//! Cuts delimited text between rows, so that the stretches can be parsed at the same time.

use std::io::{self, Read};

use memchr::{memchr, memrchr2};

use super::rows::WHITESPACE;
use crate::read::MAX_LINE_BYTES;
use crate::read::bytes::too_long;

pub(super) struct Stretches<R> {
    bytes: R,
    delimiter: u8,
    /// What has been read of the row after the last stretch.
    begun: Vec<u8>,
}

impl<R: Read> Stretches<R> {
    /// `bytes` must start where a row does.
    pub fn new(bytes: R, delimiter: u8) -> Self {
        Self { bytes, delimiter, begun: Vec::new() }
    }

    /// Whole rows of about `size` bytes in all, or nothing at the end.
    pub fn next(&mut self, size: usize) -> io::Result<Vec<u8>> {
        let mut stretch = std::mem::take(&mut self.begun);
        loop {
            if stretch.len() > MAX_LINE_BYTES {
                return Err(io::Error::other(too_long()));
            }
            let wanted = size.max(stretch.len().min(MAX_LINE_BYTES - stretch.len()));
            stretch.reserve_exact(wanted);
            if self.bytes.by_ref().take(wanted as u64).read_to_end(&mut stretch)? < wanted {
                return Ok(stretch);
            }
            if let Some(end) = self.last_row_end(&stretch) {
                self.begun = stretch.split_off(end);
                return Ok(stretch);
            }
        }
    }

    /// The place after the last line end that is not between quotes.
    fn last_row_end(&self, text: &[u8]) -> Option<usize> {
        // A `\r` at the very end may be half of a line end.
        let text = text.strip_suffix(b"\r").unwrap_or(text);
        let (mut end, mut from) = (None, 0);
        loop {
            let quote = memchr(b'"', &text[from..]).map_or(text.len(), |at| from + at);
            end = memrchr2(b'\n', b'\r', &text[from..quote]).map(|at| from + at + 1).or(end);
            let starts_cell = text[..quote].last().is_none_or(|&before| {
                [self.delimiter, b'\n', b'\r'].contains(&before)
                    || (self.delimiter, before) == (WHITESPACE, b'\t')
            });
            let past = match starts_cell {
                _ if quote == text.len() => None,
                true => past_closing_quote(text, quote + 1),
                false => Some(quote + 1),
            };
            let Some(past) = past else { return end };
            from = past;
        }
    }
}

/// Within quotes, two in a row stand for one.
fn past_closing_quote(text: &[u8], mut from: usize) -> Option<usize> {
    loop {
        from += memchr(b'"', &text[from..])? + 1;
        if text.get(from) != Some(&b'"') {
            return Some(from);
        }
        from += 1;
    }
}

#[cfg(test)]
mod tests {
    use csv::ByteRecord;
    use proptest::prelude::*;

    use super::super::rows::RowReader;
    use super::*;

    /// Appends the rows of `text`, which follows `before` lines, and returns the lines so far.
    fn split(text: &[u8], delimiter: u8, before: u64, found: &mut Vec<(u64, ByteRecord)>) -> u64 {
        let (mut rows, mut row) = (RowReader::new(text, delimiter), ByteRecord::new());
        loop {
            match rows.next(&mut row) {
                Ok(Some(line)) => found.push((before + line, row.clone())),
                Ok(None) => break,
                Err(fault) => found.push((before + fault.line, ByteRecord::new())),
            }
        }
        before + rows.lines_read()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn stretches_hold_the_rows_and_lines_of_the_whole(
            text in prop::collection::vec(prop::sample::select(&b"\"\"\n\r, \tab"[..]), 0..60),
            delimiter in prop::sample::select(&b", \t"[..]),
            size in 1usize..12,
        ) {
            let (mut whole, mut cut, mut lines) = (Vec::new(), Vec::new(), 0);
            split(&text, delimiter, 0, &mut whole);
            let mut stretches = Stretches::new(&text[..], delimiter);
            while let stretch @ [_, ..] = &stretches.next(size).unwrap()[..] {
                lines = split(stretch, delimiter, lines, &mut cut);
            }
            prop_assert_eq!(cut, whole);
        }
    }
}
