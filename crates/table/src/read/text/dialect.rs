//! Works out a text file's separator, decimal mark, header and column types from its first rows.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;

use csv::ByteRecord;

use super::in_file;
use super::rows::{self, Rows, WHITESPACE};
use crate::read::number::{self, Decimal};
use crate::read::{Column, ColumnType, check_width, date};
use crate::{Error, Result};

const DELIMITERS: [u8; 5] = [b',', b';', b'\t', b'|', WHITESPACE];
const SAMPLED_ROWS: usize = 200;

#[derive(Debug)]
pub(super) struct Dialect {
    pub delimiter: u8,
    pub decimal: Decimal,
    /// Rows above the data, the header among them.
    pub preamble: usize,
    /// The header's cells, if there is one.
    pub header: Option<Vec<String>>,
    pub columns: Vec<Column>,
    /// The share of cells that are numbers or dates.
    values: f64,
}

type Row = Vec<String>;

impl Dialect {
    /// The reading of `sample` under which it has a header, and the most numbers and dates.
    /// `None` if no reading finds a row of data.
    pub fn infer(sample: &[u8], path: &Path) -> Result<Option<Self>> {
        if sample.contains(&0) {
            let cause = "is not text, Parquet or `.ts`; unpack it, or save it as CSV";
            return Err(Error::new(path, cause));
        }
        let mut best: Option<Self> = None;
        for delimiter in DELIMITERS {
            // Every separator that is absent gives the same single column. `;` stands for them.
            if delimiter != b';' && !sample.contains(&delimiter) {
                continue;
            }
            let (mut reader, mut row) = (Rows::new(sample, delimiter), ByteRecord::new());
            let mut rows = Vec::new();
            while rows.len() < SAMPLED_ROWS
                && reader.next(&mut row).map_err(in_file(path, 0))?.is_some()
            {
                check_width(path, row.len())?;
                rows.push(row.iter().map(|cell| rows::text(cell).into_owned()).collect());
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
            best = match (best, Self::read(&rows, delimiter)) {
                (Some(best), Some(next)) if merit(&next) > merit(&best) => Some(next),
                (best, next) => best.or(next),
            };
        }
        Ok(best)
    }

    fn read(rows: &[Row], delimiter: u8) -> Option<Self> {
        let width = usual_width(rows)?;
        let full = || rows.iter().filter(|row| row.len() == width && !is_comment(&row[0]));
        let decimal = decimal_mark(full().flatten(), delimiter);
        // The first row is left out of the vote where it can be, since it may be a header.
        let voters: Vec<&Row> = full().skip(usize::from(full().count() > 1)).collect();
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
            let blank = row.len() == width && typed().all(|(cell, _)| cell_type(cell).is_none());
            row.len() >= width.min(2)
                && !is_comment(&row[0])
                && (values > words || blank && width == 1)
        };
        let mut preamble = rows.iter().position(|row| row.len() == width && is_data(row))?;
        if rows.len() > preamble + 1 && counts_columns(&rows[preamble]) {
            preamble += 1;
        }
        let header = find_header(&rows[..preamble], &rows[preamble..], width);
        if let Some((at, _)) = header {
            // A first row with a bad cell or too few is data, so that it gets its error.
            let is_faulty =
                |row: &Row| row.iter().any(|cell| is_value(cell)) && !is_comment(&row[0]);
            preamble = (at + 1..preamble).find(|&row| is_faulty(&rows[row])).unwrap_or(preamble);
        }
        let column = |c: usize| {
            let name = header.as_ref().map(|(_, names)| names[c].clone());
            let name = match name {
                Some(name) if !name.is_empty() => name,
                Some(_) if c == 0 => "(row names)".into(),
                _ => format!("c{}", c + 1),
            };
            let unnamed = header.as_ref().is_none_or(|(_, names)| names[c].is_empty());
            let empty = if unnamed { ColumnType::Other } else { ColumnType::Number };
            Column { name, holds: types[c].unwrap_or(empty) }
        };
        let cells = || rows[preamble..].iter().flatten().filter(|cell| cell_type(cell).is_some());
        Some(Self {
            delimiter,
            decimal,
            preamble,
            header: header.as_ref().map(|&(at, _)| rows[at].clone()),
            columns: (0..width).map(column).collect(),
            values: cells().filter(|cell| is_value(cell)).count() as f64
                / cells().count().max(1) as f64,
        })
    }
}

pub(super) fn is_comment(first_cell: &str) -> bool {
    first_cell.starts_with('#') && !first_cell[1..].starts_with(|c: char| c.is_alphanumeric())
}

/// `None` for a missing value.
fn cell_type(cell: &str) -> Option<ColumnType> {
    match number::parse(cell, Decimal::Point).or_else(|| number::parse(cell, Decimal::Comma)) {
        Some(value) => (!value.is_nan()).then_some(ColumnType::Number),
        None if date::is_date(cell) => Some(ColumnType::Time),
        None => Some(ColumnType::Text),
    }
}

fn is_value(cell: &str) -> bool {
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
fn usual_width(rows: &[Row]) -> Option<usize> {
    let mut counts: HashMap<usize, (usize, usize)> = HashMap::new();
    for (index, row) in rows.iter().enumerate() {
        if !is_comment(&row[0]) && row.iter().any(|cell| is_value(cell)) {
            counts.entry(row.len()).or_insert((0, rows.len() - index)).0 += 1;
        }
    }
    counts.into_iter().max_by_key(|&(_, merit)| merit).map(|(width, _)| width)
}

fn decimal_mark<'a>(cells: impl Iterator<Item = &'a String>, delimiter: u8) -> Decimal {
    let (mut points, mut commas, mut doubtful_commas) = (0, 0, 0);
    for cell in cells.filter(|cell| cell.contains([',', '.'])) {
        match number::evidence(cell) {
            Some(Decimal::Point) => points += 1,
            Some(Decimal::Comma) => commas += 1,
            _ => doubtful_commas += usize::from(cell.contains(',') && is_value(cell)),
        }
    }
    match (points, commas) {
        // Spreadsheets turn to `;` just where the comma is the decimal mark.
        (0, 0) if delimiter == b';' && doubtful_commas > 0 => Decimal::Comma,
        (0, 0) => Decimal::Unknown,
        _ if points >= commas => Decimal::Point,
        _ => Decimal::Comma,
    }
}

/// Whether `row` is 0, 1, 2, …, perhaps after a blank: the header of unnamed columns from pandas.
fn counts_columns(row: &Row) -> bool {
    let names = row.strip_prefix(&[String::new()]).unwrap_or(row);
    row.len() >= 3 && names.iter().enumerate().all(|(index, name)| *name == index.to_string())
}

/// The index and the `width` names of the header among the rows `above` the data.
fn find_header(above: &[Row], data: &[Row], width: usize) -> Option<(usize, Row)> {
    // R writes a name for each row, and none for that column.
    let first_cells = || data.iter().map(|row| row[0].parse::<u64>().ok());
    let has_row_names = first_cells().all(|number| number.is_some())
        && first_cells().is_sorted_by(|a, b| a < b)
        || data.iter().all(|row| !is_value(&row[0]));
    let unused_last = data.iter().all(|row| row.len() != width || row[width - 1].is_empty());
    let names = |row: &Row| {
        let mut names = row.clone();
        if is_comment(&names[0]) && names.len() > width {
            names.remove(0);
        } else if is_comment(&names[0]) && names[0].len() > 1 {
            names[0] = names[0][1..].trim().into();
        }
        while names.len() > width && names.last().is_some_and(String::is_empty) {
            names.pop();
        }
        if names.len() + 1 == width && unused_last {
            names.push(String::new());
        } else if names.len() + 1 == width && has_row_names {
            names.insert(0, String::new());
        }
        let filled = names.iter().filter(|name| !name.is_empty());
        let words = filled.clone().filter(|name| !is_value(name)).count();
        let is_units = filled.clone().all(|name| name.starts_with(['(', '[']))
            || filled.clone().any(|name| name.starts_with(['°', '%']) && name.chars().count() <= 2);
        let merit = (!is_units, !is_comment(&row[0]), words, filled.count());
        (names.len() == width).then_some((merit, names))
    };
    let candidates = above.iter().enumerate().filter_map(|(at, row)| Some((at, names(row)?)));
    candidates.max_by_key(|(_, (merit, _))| *merit).map(|(at, (_, names))| (at, names))
}
