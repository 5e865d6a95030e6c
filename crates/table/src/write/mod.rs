//! Writes tables, as Parquet or as CSV.

mod csv;
mod output;

use std::collections::HashSet;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array};
use arrow_schema::{DataType, Field, Schema};
use ndarray::ArrayView2;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{
    ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves,
};
use parquet::basic::{Compression, Encoding};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;

pub use self::csv::unguarded;
pub use self::output::Output;
use crate::error::{InFile, quoted};
use crate::{Chunk, Error, Kind, Provenance, Result, Roles};

type Columns = [(String, ArrayRef)];

/// A table on its way to an [`Output`]. The first rows fix its columns.
pub struct Writer {
    path: PathBuf,
    state: Option<State>,
}

enum State {
    Unstarted(Output, Provenance),
    Csv(Output),
    Parquet(Box<(SerializedFileWriter<Output>, ArrowRowGroupWriterFactory)>),
}

impl Writer {
    /// A table with no columns yet. CSV has no place for the provenance.
    pub fn new(output: Output, provenance: Provenance) -> Self {
        Self { path: output.path().into(), state: Some(State::Unstarted(output, provenance)) }
    }

    /// Appends rows: one row group of Parquet, or lines of CSV that a reader sees at once.
    pub fn write(&mut self, columns: &Columns) -> Result<()> {
        let mut state =
            self.state.take().ok_or_else(|| Error::new(&self.path, "an earlier write failed"))?;
        if let State::Unstarted(output, provenance) = state {
            state = self.start(output, &provenance, columns)?;
        }
        match &mut state {
            State::Csv(output) => write_csv(output, columns)?,
            State::Parquet(parquet) => {
                write_row_group(parquet, columns).map_err(|e| self.failed(e))?
            }
            State::Unstarted(..) => unreachable!("started above"),
        }
        self.state = Some(state);
        Ok(())
    }

    /// Puts the file in place.
    pub fn finish(mut self) -> Result<()> {
        match self.state.take() {
            Some(State::Csv(output)) => output.commit(),
            Some(State::Parquet(parquet)) => {
                parquet.0.into_inner().map_err(|e| self.failed(e))?.commit()
            }
            _ => Err(Error::new(&self.path, "there are no rows to write")),
        }
    }

    fn start(
        &self,
        mut output: Output,
        provenance: &Provenance,
        columns: &Columns,
    ) -> Result<State> {
        let mut names = HashSet::new();
        if let Some((name, _)) = columns.iter().find(|(name, _)| !names.insert(name)) {
            let cause = format_args!("would have two columns named {}; rename yours", quoted(name));
            return Err(Error::new(&self.path, cause));
        }
        if output.takes_csv() {
            let header = csv::header(columns.iter().map(|(name, _)| name.as_str()));
            output
                .write_all(header.as_bytes())
                .map_err(|cause| Error::writing(&self.path, &cause))?;
            return Ok(State::Csv(output));
        }
        let mut properties = WriterProperties::builder()
            .set_key_value_metadata(Some(provenance.to_pairs()))
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_offset_index_disabled(true)
            .set_dictionary_enabled(false);
        for (name, column) in columns {
            properties = match column.data_type() {
                DataType::Int64 => properties
                    .set_column_encoding(name.as_str().into(), Encoding::DELTA_BINARY_PACKED),
                DataType::Utf8 => {
                    properties.set_column_dictionary_enabled(name.as_str().into(), true)
                }
                _ => properties,
            };
        }
        let schema = Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()));
        let options = ArrowWriterOptions::new()
            .with_properties(properties.build())
            .with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(output, schema, options);
        let parts =
            writer.and_then(ArrowWriter::into_serialized_writer).map_err(|e| self.failed(e))?;
        Ok(State::Parquet(Box::new(parts)))
    }

    fn failed(&self, error: ParquetError) -> Error {
        match &error {
            ParquetError::External(cause) if let Some(cause) = cause.downcast_ref() => {
                Error::writing(&self.path, cause)
            }
            _ => Error::new(&self.path, format_args!("cannot be written: {error}")),
        }
    }
}

fn field((name, column): &(String, ArrayRef)) -> Field {
    Field::new(name, column.data_type().clone(), true)
}

fn write_row_group(
    (file, factory): &mut (SerializedFileWriter<Output>, ArrowRowGroupWriterFactory),
    columns: &Columns,
) -> parquet::errors::Result<()> {
    let writers = factory.create_column_writers(file.flushed_row_groups().len())?;
    let encoded = writers.into_par_iter().zip(columns).map(|(mut writer, column)| {
        compute_leaves(&field(column), &column.1)?
            .iter()
            .try_for_each(|leaf| writer.write(leaf))?;
        writer.close()
    });
    let encoded = encoded.collect::<parquet::errors::Result<Vec<_>>>()?;
    let mut group = file.next_row_group()?;
    encoded.into_iter().try_for_each(|column| column.append_to_row_group(&mut group))?;
    group.close().map(drop)
}

fn write_csv(output: &mut Output, columns: &Columns) -> Result<()> {
    const TASK_ROWS: usize = 2048;
    let columns: Vec<_> = columns.iter().map(|(_, column)| column).collect();
    let rows = columns.first().map_or(0, |column| column.len());
    let format =
        |task: usize| csv::rows(&columns, task * TASK_ROWS..rows.min((task + 1) * TASK_ROWS));
    let tasks: Vec<_> = (0..rows.div_ceil(TASK_ROWS)).into_par_iter().map(format).collect();
    for lines in tasks {
        let lines = lines.in_file(output.path())?;
        output
            .write_all(lines.as_bytes())
            .map_err(|cause| Error::writing(output.path(), &cause))?;
    }
    Ok(())
}

/// Each column of `values` as an Arrow array, with null for NaN.
pub fn float_columns(values: ArrayView2<f64>) -> Vec<ArrayRef> {
    let column = |index: usize| -> ArrayRef {
        let values = values.column(index).to_vec();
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
