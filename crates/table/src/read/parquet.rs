//! Parquet files, and folders of them.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, Float64Array, RecordBatch, StringArray};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use rayon::prelude::*;

use super::{Batch, Batches, Column, ColumnType, Places, Table, number};
use crate::error::{InFile, quoted};
use crate::{Error, Provenance, Result};

/// Each reader holds its file open.
const MOST_READERS: usize = 16;

#[derive(Debug)]
pub(crate) struct ParquetFiles {
    parts: Vec<(Arc<Path>, ArrowReaderMetadata)>,
    pub provenance: Option<Provenance>,
    pub rows: usize,
}

/// `path` itself, or the parts in and below a folder, with `part-2` before `part-10`.
pub(crate) fn parts(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut found = Vec::new();
    for entry in std::fs::read_dir(path).in_file(path)? {
        let entry = entry.in_file(path)?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let is_part = [".parquet", ".parq", ".pq"].iter().any(|ending| name.ends_with(ending));
        if !name.starts_with(['.', '_']) && (is_part || entry.file_type().in_file(path)?.is_dir()) {
            found.extend(parts(&entry.path())?);
        }
    }
    found.sort_by_cached_key(|part| {
        let name = part.as_os_str().as_encoded_bytes();
        let runs = name.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        let digits = |run: &[u8]| if run[0].is_ascii_digit() { run.len() } else { 0 };
        runs.map(|run| (digits(run), run.to_vec())).collect::<Vec<_>>()
    });
    Ok(found)
}

/// The columns that a part's folders stand for, as in `store=A/part-0.parquet`.
fn partitions(part: &Path) -> impl Iterator<Item = (&str, &str)> {
    part.parent().into_iter().flatten().filter_map(|folder| folder.to_str()?.split_once('='))
}

/// The Parquet decoder panics on some damage, and returns an error on the rest.
fn guarded<T, E: ToString>(
    path: &Path,
    read: impl FnOnce() -> std::result::Result<T, E>,
) -> Result<T> {
    let cause = match catch_unwind(AssertUnwindSafe(read)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "its pages contradict its metadata".into(),
    };
    Err(Error::new(path, format_args!("is truncated, damaged or not Parquet ({cause})")))
}

impl ParquetFiles {
    pub fn open(path: &Path) -> Result<(Self, Vec<Column>)> {
        let mut files = Self { parts: Vec::new(), provenance: None, rows: 0 };
        for part in parts(path)? {
            let file = File::open(&part).in_file(&part)?;
            let metadata = guarded(&part, || ArrowReaderMetadata::load(&file, Default::default()))?;
            let about = metadata.metadata().file_metadata();
            let pairs = about.key_value_metadata().map_or(&[][..], Vec::as_slice);
            files.provenance = files.provenance.or(Provenance::from_pairs(pairs, &part)?);
            files.rows = files.rows.saturating_add(about.num_rows().max(0) as usize);
            files.parts.push((part.into(), metadata));
        }
        let Some((_, first)) = files.parts.first() else {
            return Err(Error::new(path, "is a folder with no .parquet parts in it"));
        };
        let fields = first.schema().fields().iter();
        let columns =
            fields.map(|f| Column { name: f.name().clone(), holds: holds(f.data_type()) });
        let mut columns: Vec<_> = columns.collect();
        for (name, _) in partitions(files.parts[0].0.strip_prefix(path).unwrap_or(path)) {
            if columns.iter().all(|column| column.name != name) {
                columns.push(Column { name: name.into(), holds: ColumnType::Text });
            }
        }
        Ok((files, columns))
    }

    /// Every row of a small file, in Arrow's own types.
    pub fn read_whole(&self) -> Result<Vec<RecordBatch>> {
        let mut batches = Vec::new();
        for (path, metadata) in &self.parts {
            let all: Vec<_> = (0..metadata.schema().fields().len()).collect();
            let reader = reader(path, metadata, &all, 1024)?;
            batches.extend(guarded(path, || reader.collect::<std::result::Result<Vec<_>, _>>())?);
        }
        Ok(batches)
    }

    pub(super) fn read<'a>(
        &'a self,
        table: &'a Table,
        wanted: Vec<(usize, ColumnType)>,
        rows: usize,
    ) -> Batches<'a> {
        let wanted: Vec<_> = wanted.iter().map(|&(i, to)| (&*table.columns[i].name, to)).collect();
        Box::new(self.parts.iter().flat_map(move |(path, metadata)| {
            read_part(path, metadata, &wanted, rows)
                .unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
        }))
    }
}

fn reader(
    path: &Path,
    metadata: &ArrowReaderMetadata,
    columns: &[usize],
    rows: usize,
) -> Result<ParquetRecordBatchReader> {
    let file = File::open(path).in_file(path)?;
    let mask = ProjectionMask::roots(metadata.parquet_schema(), columns.iter().copied());
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata.clone());
    guarded(path, || builder.with_projection(mask).with_batch_size(rows).build())
}

/// Decodes shares of the columns at the same time, each with a reader of its own.
fn read_part<'a>(
    path: &'a Arc<Path>,
    metadata: &ArrowReaderMetadata,
    wanted: &[(&'a str, ColumnType)],
    rows: usize,
) -> Result<Batches<'a>> {
    let mut stored = Vec::new();
    let mut constants = Vec::new();
    for (place, &(name, to)) in wanted.iter().enumerate() {
        match (
            metadata.schema().index_of(name),
            partitions(path).filter(|(key, _)| *key == name).last(),
        ) {
            (Ok(column), _) => stored.push((column, name, to)),
            (_, Some((_, value))) => constants.push((place, name, value, to)),
            _ => {
                return Err(Error::new(
                    path,
                    format_args!("lacks the first part's column {}", quoted(name)),
                ));
            }
        }
    }
    let mut shares = Vec::new();
    for share in stored.chunks(stored.len().div_ceil(MOST_READERS).max(1)) {
        let columns: Vec<_> = share.iter().map(|(column, ..)| *column).collect();
        shares.push((reader(path, metadata, &columns, rows)?, share.to_vec()));
    }
    let mut before = 0;
    let mut next = move || {
        let decoded = shares.par_iter_mut().with_max_len(1).map(|(reader, share)| {
            let Some(batch) = guarded(path, || reader.next().transpose())? else { return Ok(None) };
            let column = |&(_, name, to): &(usize, &str, ColumnType)| {
                let column = batch.column_by_name(name).expect("a projected column");
                convert(column, to)
                    .map_err(|cause| unconvertible(path, before, name, column, cause))
            };
            share.iter().map(column).collect::<Result<Vec<_>>>().map(Some)
        });
        let decoded: Vec<Result<_>> = decoded.collect();
        let decoded = decoded.into_iter().collect::<Result<Option<Vec<_>>>>()?;
        let Some(mut columns) = decoded.map(|shares| shares.concat()) else { return Ok(None) };
        for &(place, name, value, to) in &constants {
            let same: ArrayRef =
                Arc::new(StringArray::from(vec![value; columns.first().map_or(0, |c| c.len())]));
            columns.insert(
                place,
                convert(&same, to).map_err(|why| unconvertible(path, before, name, &same, why))?,
            );
        }
        let batch = Batch { columns, path: path.clone(), places: Places::RowsAfter(before) };
        if batch.columns.iter().any(|column| column.len() != batch.rows()) {
            return Err(Error::new(path, "is damaged: its columns differ in length"));
        }
        before += batch.rows();
        Ok(Some(batch).filter(|batch| batch.rows() > 0))
    };
    Ok(Box::new(std::iter::from_fn(move || next().transpose())))
}

fn holds(data_type: &DataType) -> ColumnType {
    use DataType::*;
    match data_type {
        Dictionary(_, values) => holds(values),
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView => ColumnType::Text,
        Timestamp(..) | Date32 | Date64 => ColumnType::Time,
        other if other.is_numeric() || *other == Boolean => ColumnType::Number,
        _ => ColumnType::Other,
    }
}

enum Unconvertible {
    Cell(usize, String),
    Type(ArrowError),
}

fn unconvertible(
    path: &Arc<Path>,
    before: usize,
    name: &str,
    column: &ArrayRef,
    why: Unconvertible,
) -> Error {
    let name = quoted(name);
    match why {
        Unconvertible::Cell(row, cell) => {
            let place =
                Batch { columns: vec![], path: path.clone(), places: Places::RowsAfter(before) };
            place.error(
                row,
                format_args!("column {name} holds {}, which is not a number", quoted(&cell)),
            )
        }
        Unconvertible::Type(cause) => Error::new(
            path,
            format_args!("column {name} is of type {}: {cause}", column.data_type()),
        ),
    }
}

fn convert(column: &ArrayRef, to: ColumnType) -> std::result::Result<ArrayRef, Unconvertible> {
    let strict = CastOptions { safe: false, ..Default::default() };
    let cast = |column: &dyn Array, to| {
        cast_with_options(column, &to, &strict).map_err(Unconvertible::Type)
    };
    match (holds(column.data_type()), to) {
        (ColumnType::Text, ColumnType::Number) => {
            let texts = cast(column, DataType::Utf8)?;
            let values = texts.as_string::<i32>().iter().enumerate().map(|(row, cell)| {
                let cell = cell.unwrap_or_default().trim();
                number::parse(cell, number::Decimal::Unknown)
                    .ok_or_else(|| Unconvertible::Cell(row, cell.into()))
            });
            Ok(Arc::new(Float64Array::from(values.collect::<std::result::Result<Vec<_>, _>>()?)))
        }
        (_, ColumnType::Number) => {
            let values = cast(column, DataType::Float64)?;
            if values.null_count() == 0 {
                return Ok(values);
            }
            let filled = values.as_primitive::<Float64Type>().iter().map(|v| v.unwrap_or(f64::NAN));
            Ok(Arc::new(Float64Array::from_iter_values(filled)))
        }
        // An instant is kept as UTC, which needs no database of zones.
        (ColumnType::Time, _) => {
            let zoneless = match column.data_type() {
                DataType::Timestamp(unit, Some(_)) => {
                    cast(&cast(column, DataType::Int64)?, DataType::Timestamp(*unit, None))?
                }
                _ => column.clone(),
            };
            let times = cast(&zoneless, DataType::Timestamp(TimeUnit::Microsecond, None))?;
            match (to, column.data_type()) {
                (ColumnType::Time, DataType::Timestamp(_, Some(_))) => {
                    cast(&times, DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())))
                }
                (ColumnType::Time, _) => Ok(times),
                _ => cast(&times, DataType::Utf8),
            }
        }
        (_, ColumnType::Time) => cast(column, DataType::Timestamp(TimeUnit::Microsecond, None)),
        _ => {
            let texts = cast(column, DataType::Utf8)?;
            let known =
                texts.as_string::<i32>().iter().map(|t| t.filter(|t| !number::is_missing(t)));
            Ok(Arc::new(known.collect::<StringArray>()))
        }
    }
}
