//! Small tables that are built row by row: trials, metrics, events and diagnostics.

use std::fmt;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, BooleanArray, Float64Array, Int64Array, StringArray};
use arrow_schema::DataType;
use serde::{Deserialize, Serialize};

use crate::{Columns, written_times};

/// One value of a small table.
#[derive(Clone, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Cell {
    /// No value.
    #[default]
    Null,
    /// True or false.
    Bool(bool),
    /// A whole number.
    Int(i64),
    /// Any other number.
    Number(f64),
    /// Text.
    Text(String),
}

impl Cell {
    /// The value, if it is a number.
    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Int(value) => Some(value as f64),
            Self::Number(value) => Some(value),
            _ => None,
        }
    }

    /// The value at `row` of an Arrow array.
    pub fn of(column: &dyn Array, row: usize) -> Self {
        match column.data_type() {
            _ if column.is_null(row) => Self::Null,
            DataType::Boolean => Self::Bool(column.as_boolean().value(row)),
            DataType::Int64 => Self::Int(column.as_primitive::<Int64Type>().value(row)),
            DataType::Float64 => column.as_primitive::<Float64Type>().value(row).into(),
            DataType::Float32 => f64::from(column.as_primitive::<Float32Type>().value(row)).into(),
            DataType::Timestamp(_, Some(_)) => Self::of(&written_times(&column.slice(row, 1)), 0),
            _ => arrow_cast::display::array_value_to_string(column, row).ok().into(),
        }
    }
}

macro_rules! cells_from {
    ($($type:ty: $value:ident => $cell:expr;)*) => {$(
        impl From<$type> for Cell {
            fn from($value: $type) -> Self {
                $cell
            }
        }
    )*};
}
cells_from! {
    bool: value => Self::Bool(value);
    usize: value => Self::Int(value as i64);
    f64: value => if value.is_nan() { Self::Null } else { Self::Number(value) };
    &str: value => Self::Text(value.into());
    String: value => Self::Text(value);
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// Numbers show about four significant digits.
impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Text(value) => value.fmt(f),
            Self::Number(value) if value.fract() == 0.0 && value.abs() < 1e12 => value.fmt(f),
            Self::Number(value) if !(1e-4..1e6).contains(&value.abs()) => write!(f, "{value:.2e}"),
            Self::Number(value) => {
                let digits = (3.0 - value.abs().log10().floor()).max(1.0) as usize;
                f.write_str(format!("{value:.digits$}").trim_end_matches('0').trim_end_matches('.'))
            }
        }
    }
}

/// A small table. Its columns are those of all its rows, in the order that they first appear.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "(Vec<String>, Vec<Vec<Cell>>)", into = "(Vec<String>, Vec<Vec<Cell>>)")]
pub struct Records {
    names: Vec<String>,
    rows: Vec<Vec<Cell>>,
}

impl Records {
    /// A table with these columns and no rows.
    pub fn with_columns(names: &[&str]) -> Self {
        Self { names: names.iter().map(|&name| name.into()).collect(), rows: Vec::new() }
    }

    /// Appends a row of named cells.
    pub fn push<N: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = (N, Cell)>) {
        let mut row = vec![Cell::Null; self.names.len()];
        for (name, cell) in cells {
            match self.column(name.as_ref()) {
                Some(column) => row[column] = cell,
                None => {
                    self.names.push(name.as_ref().into());
                    self.rows.iter_mut().for_each(|row| row.push(Cell::Null));
                    row.push(cell);
                }
            }
        }
        self.rows.push(row);
    }

    /// The columns' names.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The rows, each with a cell per column.
    pub fn rows(&self) -> &[Vec<Cell>] {
        &self.rows
    }

    /// The index of the column `name`.
    pub fn column(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|other| other == name)
    }

    /// The cell of `row` in the column `name`, which is null if there is no such column.
    pub fn get(&self, row: usize, name: &str) -> &Cell {
        self.column(name).map_or(&Cell::Null, |column| &self.rows[row][column])
    }

    /// The cells of the column `name`, which are null if there is no such column.
    pub fn cells(&self, name: &str) -> impl Iterator<Item = &Cell> + use<'_> {
        let column = self.column(name);
        self.rows.iter().map(move |row| column.map_or(&Cell::Null, |column| &row[column]))
    }

    /// The names and then each row as text on one line, without the columns that are empty.
    pub fn texts(&self) -> Vec<Vec<String>> {
        let used: Vec<_> = (0..self.names.len())
            .filter(|&c| self.rows.iter().any(|row| row[c] != Cell::Null))
            .collect();
        let line = |text: &dyn Fn(usize) -> String| {
            used.iter().map(|&c| text(c).replace(char::is_control, " ")).collect()
        };
        let rows = self.rows.iter().map(|row| line(&|c| row[c].to_string()));
        std::iter::once(line(&|c| self.names[c].clone())).chain(rows).collect()
    }

    /// The named cells of `row`.
    pub fn named(&self, row: usize) -> impl Iterator<Item = (&String, Cell)> {
        self.names.iter().zip(self.rows[row].iter().cloned())
    }

    /// Each row as a map from the columns' names, which serializes to a list of objects.
    pub fn objects(&self) -> Vec<std::collections::BTreeMap<&String, Cell>> {
        (0..self.rows.len()).map(|row| self.named(row).collect()).collect()
    }

    /// The table as Arrow columns.
    pub fn columns(&self) -> Columns {
        self.names.iter().cloned().zip((0..).map(|column| self.array(column))).collect()
    }

    /// A column in the narrowest type that holds all of its cells.
    fn array(&self, column: usize) -> ArrayRef {
        let cells =
            || self.rows.iter().map(|row| Some(&row[column]).filter(|cell| **cell != Cell::Null));
        let all = |test: fn(&Cell) -> bool| {
            cells().flatten().next().is_some() && cells().flatten().all(test)
        };
        if all(|cell| matches!(cell, Cell::Bool(_))) {
            Arc::new(cells().map(|cell| Some(*cell? == Cell::Bool(true))).collect::<BooleanArray>())
        } else if all(|cell| matches!(cell, Cell::Int(_))) {
            let whole = |cell: Option<&Cell>| {
                if let Cell::Int(value) = cell? { Some(*value) } else { None }
            };
            Arc::new(cells().map(whole).collect::<Int64Array>())
        } else if all(|cell| cell.number().is_some()) {
            Arc::new(cells().map(|cell| cell?.number()).collect::<Float64Array>())
        } else if cells().flatten().next().is_some() || TEXT_COLUMNS.contains(&&*self.names[column])
        {
            Arc::new(cells().map(|cell| cell.map(Cell::to_string)).collect::<StringArray>())
        } else if WHOLE_COLUMNS.contains(&&*self.names[column]) {
            Arc::new(Int64Array::new_null(self.rows.len()))
        } else {
            Arc::new(Float64Array::new_null(self.rows.len()))
        }
    }
}

/// These keep their type when they are empty, so that files of one kind can be read together.
const TEXT_COLUMNS: [&str; 3] = ["error", "target", "class"];
const WHOLE_COLUMNS: [&str; 5] = ["horizon", "layer", "sequence", "start", "end"];

impl<N: AsRef<str>> FromIterator<Vec<(N, Cell)>> for Records {
    fn from_iter<I: IntoIterator<Item = Vec<(N, Cell)>>>(rows: I) -> Self {
        let mut records = Self::default();
        rows.into_iter().for_each(|row| records.push(row));
        records
    }
}

impl From<(Vec<String>, Vec<Vec<Cell>>)> for Records {
    fn from((names, rows): (Vec<String>, Vec<Vec<Cell>>)) -> Self {
        rows.into_iter().map(|row| names.iter().zip(row).collect()).collect()
    }
}

impl From<Records> for (Vec<String>, Vec<Vec<Cell>>) {
    fn from(records: Records) -> Self {
        (records.names, records.rows)
    }
}

/// [`Records::texts`], aligned.
impl fmt::Display for Records {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let lines = self.texts();
        let width = |column: usize| {
            lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0)
        };
        let widths: Vec<usize> = (0..lines[0].len()).map(|column| width(column).min(200)).collect();
        for line in &lines {
            let padded: String =
                line.iter().zip(&widths).map(|(text, &width)| format!("{text:width$}  ")).collect();
            writeln!(f, "{}", padded.trim_end())?;
        }
        Ok(())
    }
}
