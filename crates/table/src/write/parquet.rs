//! Columns as Parquet, a row group at a time.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field, Schema};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves,
};
use parquet::basic::{Compression, Encoding};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;

use super::Columns;
use crate::{Error, Provenance, Result};

pub(crate) struct ParquetWriter<W: Write + Send> {
    path: PathBuf,
    file: SerializedFileWriter<W>,
    factory: ArrowRowGroupWriterFactory,
    groups: usize,
    /// The last row group, which is yet to be written.
    encoded: Vec<ArrowColumnChunk>,
}

impl<W: Write + Send> ParquetWriter<W> {
    pub fn new(path: &Path, output: W, columns: &Columns) -> Result<Self> {
        let mut properties = WriterProperties::builder()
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
        // Parquet itself has no place for the name of a zone.
        let has_zone =
            columns.iter().any(|(_, c)| matches!(c.data_type(), DataType::Timestamp(_, Some(_))));
        let options = ArrowWriterOptions::new()
            .with_properties(properties.build())
            .with_skip_arrow_metadata(!has_zone);
        let path = path.to_owned();
        let (file, factory) = ArrowWriter::try_new_with_options(output, schema, options)
            .and_then(ArrowWriter::into_serialized_writer)
            .map_err(|error| failed(&path, error))?;
        Ok(Self { path, file, factory, groups: 0, encoded: Vec::new() })
    }

    pub fn write(&mut self, columns: &Columns) -> Result<()> {
        let encode = || {
            let writers = self.factory.create_column_writers(self.groups)?;
            let encoded = writers.into_par_iter().zip(columns).map(|(mut writer, column)| {
                let leaves = compute_leaves(&field(column), &column.1)?;
                leaves.iter().try_for_each(|leaf| writer.write(leaf))?;
                writer.close()
            });
            encoded.collect::<parquet::errors::Result<Vec<_>>>()
        };
        let last = std::mem::take(&mut self.encoded);
        let (appended, encoded) = rayon::join(|| append(&mut self.file, last), encode);
        self.encoded = appended.and(encoded).map_err(|error| failed(&self.path, error))?;
        self.groups += 1;
        Ok(())
    }

    pub fn finish(mut self, provenance: &Provenance) -> Result<W> {
        provenance
            .to_pairs()
            .into_iter()
            .for_each(|pair| self.file.append_key_value_metadata(pair));
        let output = append(&mut self.file, self.encoded).and_then(|()| self.file.into_inner());
        output.map_err(|error| failed(&self.path, error))
    }
}

fn field((name, column): &(String, ArrayRef)) -> Field {
    Field::new(name, column.data_type().clone(), true)
}

fn append<W: Write + Send>(
    file: &mut SerializedFileWriter<W>,
    columns: Vec<ArrowColumnChunk>,
) -> parquet::errors::Result<()> {
    if columns.is_empty() {
        return Ok(());
    }
    let mut group = file.next_row_group()?;
    columns.into_iter().try_for_each(|column| column.append_to_row_group(&mut group))?;
    group.close().map(drop)
}

fn failed(path: &Path, error: ParquetError) -> Error {
    match &error {
        ParquetError::External(cause) if let Some(cause) = cause.downcast_ref() => {
            Error::writing(path, cause)
        }
        _ => Error::new(path, format_args!("cannot be written: {error}")),
    }
}
