//! Writes tables, as Parquet or as CSV.

mod csv;
mod output;
mod parquet;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::ArrayRef;
use sor_series::{
    Chunk, Dataset, Error, Records, Result, Roles, float_columns, overlapped, quoted,
};

use self::csv::CsvWriter;
pub use self::csv::unguarded;
pub use self::output::Output;
pub(crate) use self::parquet::ParquetWriter;
use crate::{InFile, Kind, Provenance};

/// The fewest values in a row group, but for the last.
const LEAST_GROUP: usize = 1 << 14;

type Columns = [(String, ArrayRef)];

/// A table on its way to an [`Output`]. The first rows fix its columns.
pub struct Writer {
    path: PathBuf,
    provenance: Provenance,
    state: Option<State>,
    /// Rows that are too few for a row group.
    held: Vec<Vec<(String, ArrayRef)>>,
    held_values: usize,
}

/// Each format writes the last rows to the file while it encodes the next.
enum State {
    Unstarted(Output),
    Csv(CsvWriter),
    Parquet(Box<ParquetWriter<Output>>),
}

impl Writer {
    /// A table with no columns yet. CSV has no place for the provenance.
    pub fn new(output: Output, provenance: Provenance) -> Self {
        Self {
            path: output.path().into(),
            provenance,
            state: Some(State::Unstarted(output)),
            held: Vec::new(),
            held_values: 0,
        }
    }

    /// Replaces the hashes in the provenance, so that they can be found while the rows are written.
    pub fn made_from(self, inputs: Vec<String>) -> Self {
        Self { provenance: Provenance { inputs, ..self.provenance }, ..self }
    }

    /// Appends rows: a pipe's reader sees those of CSV at once.
    pub fn write(&mut self, columns: &Columns) -> Result<()> {
        let mut state =
            self.state.take().ok_or_else(|| Error::new(&self.path, "an earlier write failed"))?;
        if let State::Unstarted(output) = state {
            state = self.start(output, columns)?;
        }
        match &mut state {
            State::Csv(csv) => csv.write(columns)?,
            State::Parquet(parquet) => {
                self.held.push(columns.to_vec());
                self.held_values += columns.iter().map(|(_, column)| column.len()).sum::<usize>();
                if self.held_values >= LEAST_GROUP {
                    self.write_held(parquet)?;
                }
            }
            State::Unstarted(_) => unreachable!("started above"),
        }
        self.state = Some(state);
        Ok(())
    }

    fn write_held(&mut self, parquet: &mut ParquetWriter<Output>) -> Result<()> {
        let (held, _) = (std::mem::take(&mut self.held), std::mem::take(&mut self.held_values));
        let Some(first) = held.first() else { return Ok(()) };
        let joined = |(at, (name, _)): (usize, &(String, ArrayRef))| {
            Ok((
                name.clone(),
                arrow_select::concat::concat(&Vec::from_iter(held.iter().map(|own| &*own[at].1)))
                    .in_file(&self.path)?,
            ))
        };
        parquet.write(&first.iter().enumerate().map(joined).collect::<Result<Vec<_>>>()?)
    }

    /// Puts a CSV file in place now, for the rest of its rows to be appended where all can see them.
    pub fn reveal(&mut self) -> Result<()> {
        match &mut self.state {
            Some(State::Csv(csv)) => csv.reveal(),
            _ => Ok(()),
        }
    }

    /// Writes `records` as the whole file.
    pub fn finish_with(mut self, records: &Records) -> Result<()> {
        self.write(&records.columns())?;
        self.finish()
    }

    /// Puts the file in place.
    pub fn finish(mut self) -> Result<()> {
        match self.state.take() {
            Some(State::Csv(csv)) => csv.finish(),
            Some(State::Parquet(mut parquet)) => {
                self.write_held(&mut parquet)?;
                parquet.finish(&self.provenance)?.commit()
            }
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
            false => State::Parquet(Box::new(ParquetWriter::new(&self.path, output, columns)?)),
        })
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

    /// Writes the rows that `dataset` has recorded. `advance` is told the size of each chunk.
    pub fn write_all(&mut self, dataset: &Dataset, advance: impl Fn(usize) + Sync) -> Result<()> {
        overlapped(dataset.chunks(), |chunk| {
            self.write(&chunk.inspect(|c| advance(c.rows()))?.recorded())
        })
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
