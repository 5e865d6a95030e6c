//! Rows as they were recorded, and where they come from.

use std::fmt::Display;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, StringArray};
use ndarray::ArcArray2;

use crate::{Chunk, Error, Result};

/// One pass over a [`Source`].
pub type Batches = Box<dyn Iterator<Item = Result<Rows>> + Send>;

/// Whatever holds rows: a file, some arrays or a stream.
pub trait Source: Send + Sync {
    /// A pass over the rows. Without `values`, only their sequences and times are needed.
    fn read(&self, values: bool) -> Batches;

    /// The number of rows, if the source states it. Its columns can then be read apart cheaply.
    fn stated_rows(&self) -> Option<usize>;
}

/// Some rows in the order that they were recorded, before any cleaning.
#[derive(Clone, Debug)]
pub struct Rows {
    /// Each row's sequence, as `Int64` or `Utf8` with no nulls. `None` if all are of one.
    pub sequence: Option<ArrayRef>,
    /// Each row's time: a `Timestamp` in microseconds, or a `Float64`.
    pub time: Option<ArrayRef>,
    /// The times as a stream wrote them, to be shown in place of ours.
    pub written_time: Option<ArrayRef>,
    /// Rows x inputs, with NaN where one is missing.
    pub inputs: ArcArray2<f64>,
    /// Rows x numeric targets.
    pub targets: ArcArray2<f64>,
    /// Each row's label, if the targets are labels.
    pub labels: Option<StringArray>,
    /// Where the rows stand in their source.
    pub origin: Origin,
}

/// Where some rows stand in their source, for messages.
#[derive(Clone, Debug)]
pub enum Origin {
    /// On these lines of a text.
    Lines(Arc<Path>, Arc<[u64]>),
    /// After so many other rows.
    After(Arc<Path>, usize),
}

impl Origin {
    /// What the source is called.
    pub fn name(&self) -> &Arc<Path> {
        let (Self::Lines(name, _) | Self::After(name, _)) = self;
        name
    }

    /// An error that names the place of `row`.
    pub fn error(&self, row: usize, cause: impl Display) -> Error {
        match self {
            Self::Lines(name, lines) => Error::at_line(name, lines[row], cause),
            Self::After(name, before) => {
                Error::of_row(format!("{}, row {}", name.display(), before + row + 1), cause)
            }
        }
    }
}

impl Rows {
    /// The number of rows.
    pub fn count(&self) -> usize {
        self.inputs.nrows()
    }

    pub(crate) fn bytes(&self) -> usize {
        8 * (self.inputs.len() + self.targets.len() + 3 * self.count())
    }

    /// Each stretch of rows of one sequence, with that sequence's name.
    pub(crate) fn runs(&self) -> Vec<(String, Range<usize>)> {
        match &self.sequence {
            Some(ids) => runs_of(ids),
            None => vec![("0".into(), 0..self.count())],
        }
    }
}

/// Each stretch of equal values in a column of sequences, with that value as text.
pub fn runs_of(ids: &dyn Array) -> Vec<(String, Range<usize>)> {
    fn runs<T: PartialEq + ToString>(
        rows: usize,
        id: impl Fn(usize) -> T,
    ) -> Vec<(String, Range<usize>)> {
        let mut start = 0;
        let ends = (1..=rows).filter(|&row| row == rows || id(row) != id(row - 1));
        ends.map(|end| (id(start).to_string(), std::mem::replace(&mut start, end)..end)).collect()
    }
    match ids.as_primitive_opt::<Int64Type>().map(|numbers| &numbers.values()[..]) {
        Some(numbers) => runs(ids.len(), |row| numbers[row]),
        None => {
            let names = ids.as_string::<i32>();
            runs(ids.len(), |row| names.value(row))
        }
    }
}

/// Arrays that a caller holds.
pub(crate) struct InMemory(pub Chunk);

impl Source for InMemory {
    fn read(&self, _: bool) -> Batches {
        let Chunk { sequence, time, inputs, targets, labels, .. } = self.0.clone();
        let (sequence, origin) = (Some(sequence), Origin::After(Path::new("data").into(), 0));
        let rows = Rows { sequence, time, written_time: None, inputs, targets, labels, origin };
        Box::new(std::iter::once(rows).filter(|rows| rows.count() > 0).map(Ok))
    }

    fn stated_rows(&self) -> Option<usize> {
        None
    }
}
