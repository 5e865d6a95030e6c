//! Works out a text file's separator, header and column types from its first rows.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use csv::ByteRecord;
use sor_series::{Error, Result, Setting};

use super::header;
use super::marks::Marks;
use super::rows::{self, RowReader, WHITESPACE};
use crate::read::{Column, ColumnType, check_width, date, number};
use crate::roles::could_place_rows;
use crate::{Decimal, Spelling};

const DELIMITERS: [u8; 5] = [b',', b';', b'\t', b'|', WHITESPACE];
const SAMPLED_ROWS: usize = 200;

#[derive(Debug)]
pub(super) struct Dialect {
    pub delimiter: u8,
    /// `None` while no cell has shown it.
    pub decimal: Option<Decimal>,
    /// Whether, failing that, any comma is taken for one.
    pub takes_commas: bool,
    /// Whether some sampled number could have a thousands separator.
    pub has_doubts: bool,
    /// Rows above the data, the header among them.
    pub preamble: usize,
    /// The header's cells, if there is one.
    pub header: Option<Vec<String>>,
    pub columns: Vec<Column>,
    /// The named columns that have no value in the sample.
    pub unseen: Vec<usize>,
    pub first_row: Row,
    /// Whether a row of empty cells is one of missing values. Where rows say where they belong, by
    /// a time or a name, it is not.
    pub blank_is_row: bool,
    /// Whether the first column says where a row belongs.
    pub leads_with_place: bool,
    pub spelling: Arc<Spelling>,
    /// The share of cells that are numbers or dates.
    values: f64,
}

pub(super) type Row = Vec<String>;

impl Dialect {
    /// The reading of `sample` under which it has a header, and the most numbers and dates.
    /// `None` if no reading finds a row of data.
    pub fn infer(sample: &[u8], path: &Path, spelling: &Arc<Spelling>) -> Result<Option<Self>> {
        if sample.contains(&0) {
            let cause = "is neither text nor Parquet; unpack it, or save it as CSV";
            return Err(Error::new(path, cause));
        }
        let mut best: Option<Self> = None;
        for delimiter in DELIMITERS {
            // Every separator that is absent gives the same single column. `;` stands for them.
            if delimiter != b';' && !sample.contains(&delimiter) {
                continue;
            }
            let (mut reader, mut row, mut rows) =
                (RowReader::new(sample, delimiter), ByteRecord::new(), Vec::new());
            // The sample may end within quotes. A fault gets its error when the file is read.
            while rows.len() < SAMPLED_ROWS
                && let Ok(Some(_)) = reader.next(&mut row)
            {
                check_width(path, row.len())?;
                let cell = |cell| match rows::text(cell) {
                    cell if spelling.calls_missing(&cell) => "NA".into(),
                    cell => cell.into_owned(),
                };
                rows.push(row.iter().map(cell).collect());
            }
            let merit = |dialect: &Self| {
                let has_header = dialect.header.is_some();
                (
                    has_header && dialect.columns.len() > 1,
                    has_header,
                    dialect.values,
                    Reverse(dialect.preamble),
                )
            };
            best = match (best, Self::read(&rows, delimiter, spelling)) {
                (Some(best), Some(next)) if merit(&next) > merit(&best) => Some(next),
                (best, next) => best.or(next),
            };
        }
        let is_garbled =
            |best: &Self| best.columns.iter().any(|c| c.name.contains(char::REPLACEMENT_CHARACTER));
        if best.as_ref().is_some_and(is_garbled) && std::str::from_utf8(sample).is_err() {
            let cause = "has a header that is not UTF-8; name its encoding, such as windows-1252,";
            return Err(Error::new(path, cause).settled_by(Setting::Encoding));
        }
        Ok(best)
    }

    fn read(rows: &[Row], delimiter: u8, spelling: &Arc<Spelling>) -> Option<Self> {
        // A `#` starts a remark, unless the rows of data start so too.
        let tagged = rows.iter().filter(|row| row[0].starts_with('#')).count();
        let is_aside =
            |row: &Row| is_comment(&row[0]) || is_remark(&row[0]) && 2 * tagged < rows.len().max(8);
        let width = usual_width(rows.iter().filter(|row| !is_aside(row)))?;
        let full = || rows.iter().filter(|row| row.len() == width && !is_aside(row));
        // The first row is left out of the vote where it can be, since it may be a header.
        let voters = full().skip(usize::from(full().count() > 1));
        let voters: Vec<&Row> =
            voters.filter(|row| width == 1 || row.iter().any(|cell| is_value(cell))).collect();
        let types: Vec<_> =
            (0..width).map(|c| column_type(voters.iter().map(|row| &*row[c]))).collect();
        let is_data = |row: &Row| {
            let typed = || {
                row.iter()
                    .zip(&types)
                    .filter(|(_, t)| matches!(t, Some(ColumnType::Number | ColumnType::Time)))
            };
            let values = typed().filter(|(cell, _)| is_value(cell)).count();
            let words =
                typed().filter(|(cell, _)| cell_type(cell) == Some(ColumnType::Text)).count();
            row.len() == width
                && !is_aside(row)
                && (values > words || values + words == 0 && width == 1)
        };
        let mut preamble = match spelling.header_line {
            Some(0) => 0,
            Some(_) => 1 + rows.get(1..)?.iter().position(is_data)?,
            None => first_data(rows, width, is_data)?,
        };
        let above = &rows[..spelling.header_line.map_or(preamble, |line| line.min(1))];
        let header = header::find(above, &rows[preamble..], width);
        if let Some((at, _)) = header {
            // A first row with a bad cell, too few or only missing ones is data too.
            let is_faulty = |row: &Row| {
                !is_aside(row)
                    && (row.iter().any(|cell| is_value(cell))
                        || row.iter().all(|cell| cell_type(cell).is_none()))
            };
            preamble = (at + 1..preamble).find(|&row| is_faulty(&rows[row])).unwrap_or(preamble);
        }
        let name = |c: usize| header.as_ref().map(|(_, names)| &*names[c]);
        let is_named = |c: usize| name(c).is_some_and(|name| !name.is_empty());
        let column = |c: usize| Column {
            name: match name(c) {
                Some(name) if is_named(c) => name.into(),
                Some(_) if c == 0 => "(row names)".into(),
                _ => format!("c{}", c + 1),
            },
            holds: types[c].unwrap_or(if is_named(c) {
                ColumnType::Number
            } else {
                ColumnType::Other
            }),
        };
        let columns: Vec<Column> = (0..width).map(column).collect();
        let places = |column: &Column| {
            matches!(column.holds, ColumnType::Text | ColumnType::Time)
                || could_place_rows(&column.name)
        };
        let mut marks = Marks::new(width);
        full().for_each(|row| {
            row.iter().enumerate().for_each(|(column, cell)| marks.see(column, cell))
        });
        let cells = || rows[preamble..].iter().flatten().filter(|cell| cell_type(cell).is_some());
        Some(Self {
            delimiter,
            decimal: spelling.decimal.or(marks.proven()),
            takes_commas: false,
            has_doubts: marks.doubts(Decimal::Point) || marks.doubts(Decimal::Comma),
            preamble,
            header: header.as_ref().map(|&(at, _)| rows[at].clone()),
            unseen: (0..width).filter(|&c| types[c].is_none() && is_named(c)).collect(),
            first_row: rows[preamble].clone(),
            blank_is_row: !columns.iter().any(places),
            leads_with_place: places(&columns[0]),
            columns,
            spelling: spelling.clone(),
            values: cells().filter(|cell| is_value(cell)).count() as f64
                / cells().count().max(1) as f64,
        })
    }

    /// Whether a row below the header that starts with `first_cell` is a comment.
    pub fn is_comment(&self, first_cell: &str) -> bool {
        is_comment(first_cell) || is_remark(first_cell) && self.columns[0].holds != ColumnType::Text
    }
}

/// The first row of data. A few rows of metadata may look like data, but a header follows them.
fn first_data(rows: &[Row], width: usize, is_data: impl Fn(&Row) -> bool) -> Option<usize> {
    let first = rows.iter().position(&is_data)?;
    if rows.len() > first + 1 && header::counts_columns(&rows[first]) {
        return Some(first + 1);
    }
    let is_header = |row: &Row| {
        let words = row.iter().filter(|cell| cell_type(cell) == Some(ColumnType::Text));
        width > 1 && words.collect::<HashSet<_>>().len() == width && !rows[..first].contains(row)
    };
    let later = (first..rows.len().min(first + 4)).find(|&row| is_header(&rows[row]));
    let resumed = later.and_then(|at| Some(at + rows[at..].iter().position(&is_data)?));
    Some(resumed.unwrap_or(first))
}

fn is_comment(first_cell: &str) -> bool {
    first_cell.starts_with('#') && !first_cell[1..].starts_with(|c: char| c.is_alphanumeric())
}

/// A comment, or a tag such as `#datatype`.
pub(super) fn is_remark(first_cell: &str) -> bool {
    is_comment(first_cell)
        || first_cell.starts_with('#') && first_cell[1..].starts_with(char::is_lowercase)
}

/// `None` for a missing value.
pub(super) fn cell_type(cell: &str) -> Option<ColumnType> {
    match number::parse(cell, Some(Decimal::Point))
        .or_else(|| number::parse(cell, Some(Decimal::Comma)))
    {
        Some(value) => (!value.is_nan()).then_some(ColumnType::Number),
        None if date::is_date(cell) => Some(ColumnType::Time),
        None => Some(ColumnType::Text),
    }
}

pub(super) fn is_value(cell: &str) -> bool {
    matches!(cell_type(cell), Some(ColumnType::Number | ColumnType::Time))
}

/// A column with a fair share of numbers is one of numbers, and its other cells are errors.
fn column_type<'a>(cells: impl Iterator<Item = &'a str>) -> Option<ColumnType> {
    let types: Vec<_> = cells.filter_map(cell_type).collect();
    let count = |wanted| types.iter().filter(|&&found| found == wanted).count();
    let value = [ColumnType::Time, ColumnType::Number].into_iter().max_by_key(|&t| count(t))?;
    (!types.is_empty()).then_some(if 4 * count(value) >= types.len() {
        value
    } else {
        ColumnType::Text
    })
}

/// The commonest width of the rows that hold a value, and of equally common ones the first.
fn usual_width<'a>(rows: impl Iterator<Item = &'a Row>) -> Option<usize> {
    let mut counts: HashMap<usize, (usize, Reverse<usize>)> = HashMap::new();
    for (index, row) in rows.enumerate().filter(|(_, row)| row.iter().any(|cell| is_value(cell))) {
        counts.entry(row.len()).or_insert((0, Reverse(index))).0 += 1;
    }
    counts.into_iter().max_by_key(|&(_, merit)| merit).map(|(width, _)| width)
}
