//! Writes tables, as Parquet or as CSV.

mod csv;
mod output;
mod parquet;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array};
use ndarray::ArrayView2;
use rayon::prelude::*;

use self::csv::CsvWriter;
pub use self::csv::unguarded;
pub use self::output::Output;
use self::parquet::ParquetWriter;
use crate::error::quoted;
use crate::{Chunk, Error, Kind, Provenance, Result, Roles};

type Columns = [(String, ArrayRef)];

/// A table on its way to an [`Output`]. The first rows fix its columns.
pub struct Writer {
    path: PathBuf,
    provenance: Provenance,
    state: Option<State>,
}

/// Each format writes the last rows to the file while it encodes the next.
enum State {
    Unstarted(Output),
    Csv(CsvWriter),
    Parquet(Box<ParquetWriter>),
}

impl Writer {
    /// A table with no columns yet. CSV has no place for the provenance.
    pub fn new(output: Output, provenance: Provenance) -> Self {
        Self { path: output.path().into(), provenance, state: Some(State::Unstarted(output)) }
    }

    /// Replaces the hashes in the provenance, so that they can be found while the rows are written.
    pub fn made_from(self, inputs: Vec<String>) -> Self {
        Self { provenance: Provenance { inputs, ..self.provenance }, ..self }
    }

    /// Appends rows: one row group of Parquet, or lines of CSV that a pipe's reader sees at once.
    pub fn write(&mut self, columns: &Columns) -> Result<()> {
        let mut state =
            self.state.take().ok_or_else(|| Error::new(&self.path, "an earlier write failed"))?;
        if let State::Unstarted(output) = state {
            state = self.start(output, columns)?;
        }
        match &mut state {
            State::Csv(csv) => csv.write(columns)?,
            State::Parquet(parquet) => parquet.write(columns)?,
            State::Unstarted(_) => unreachable!("started above"),
        }
        self.state = Some(state);
        Ok(())
    }

    /// Puts the file in place.
    pub fn finish(self) -> Result<()> {
        match self.state {
            Some(State::Csv(csv)) => csv.finish(),
            Some(State::Parquet(parquet)) => parquet.finish(&self.provenance),
            _ => Err(Error::new(&self.path, "there are no rows to write")),
        }
    }

    fn start(&self, output: Output, columns: &Columns) -> Result<State> {
        let mut names = HashSet::new();
        if let Some((name, _)) = columns.iter().find(|(name, _)| !names.insert(name)) {
            let cause = format_args!("would have two columns named {}; rename yours", quoted(name));
            return Err(Error::new(&self.path, cause));
        }
        Ok(match output.takes_csv() {
            true => State::Csv(CsvWriter::new(output, columns)),
            false => State::Parquet(Box::new(ParquetWriter::new(output, columns)?)),
        })
    }
}

/// Each column of `values` as an Arrow array, with null for NaN.
pub fn float_columns(values: ArrayView2<f64>) -> Vec<ArrayRef> {
    let column = |index: usize| -> ArrayRef {
        let values: Vec<f64> = match values.as_slice() {
            Some(all) => all.chunks_exact(values.ncols()).map(|row| row[index]).collect(),
            None => values.column(index).to_vec(),
        };
        match values.iter().fold(false, |missing, value| missing | value.is_nan()) {
            false => Arc::new(Float64Array::from(values)),
            true => Arc::new(
                values.iter().map(|v| (!v.is_nan()).then_some(*v)).collect::<Float64Array>(),
            ),
        }
    };
    let columns_per_task = (1usize << 14).div_ceil(values.nrows().max(1));
    (0..values.ncols()).into_par_iter().with_min_len(columns_per_task).map(column).collect()
}

impl Chunk {
    /// The columns that say where each row is: `sequence`, `step`, and the time as `time_name`.
    pub fn places(&self, time_name: Option<&str>) -> Vec<(String, ArrayRef)> {
        let steps = Int64Array::from_iter_values(self.steps().iter().map(|&step| step as i64));
        let mut columns =
            vec![("sequence".into(), self.sequence.clone()), ("step".into(), Arc::new(steps) as _)];
        let time_name = time_name.map(|name| if name == "step" { "time" } else { name });
        columns.extend(time_name.map(String::from).zip(self.time.clone()));
        columns
    }
}

/// Writes chunks as a dataset that carries its roles.
pub struct DatasetWriter {
    writer: Writer,
    roles: Roles,
}

impl DatasetWriter {
    /// `generator` holds the settings of a generated dataset, and `inputs` the hashes of its sources.
    pub fn new(
        output: Output,
        roles: Roles,
        generator: Option<serde_json::Value>,
        inputs: Vec<String>,
    ) -> Self {
        let settings = serde_json::json!({ "roles": roles, "generator": generator });
        Self {
            writer: Writer::new(output, Provenance::new(Kind::Dataset, settings, inputs)),
            roles,
        }
    }

    /// See [`Writer::made_from`].
    pub fn made_from(self, inputs: Vec<String>) -> Self {
        Self { writer: self.writer.made_from(inputs), ..self }
    }

    /// Appends the rows of `chunk`.
    pub fn write(&mut self, chunk: &Chunk) -> Result<()> {
        let mut columns = chunk.places(self.roles.time.as_deref());
        columns.extend(self.roles.inputs.iter().cloned().zip(float_columns(chunk.inputs.view())));
        let mut targets = float_columns(chunk.targets.view());
        targets.extend(chunk.labels.clone().map(|labels| Arc::new(labels) as ArrayRef));
        columns.extend(self.roles.targets.iter().cloned().zip(targets));
        self.writer.write(&columns)
    }

    /// Puts the file in place.
    pub fn finish(self) -> Result<()> {
        self.writer.finish()
    }
}
