//! One Parquet file.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, TimestampMicrosecondType};
use arrow_array::{
    Array, ArrayRef, Float64Array, RecordBatch, StringArray, TimestampMicrosecondArray,
};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, Schema, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::file::reader::ChunkReader;
use rayon::prelude::*;
use sor_series::{Error, Origin, Result, Setting, Zone, quoted};

use super::{Batch, Batches, Column, ColumnType, Size, Wanted, date, number};
use crate::{InFile, Provenance, Spelling};

/// Each reader holds its file open.
const MOST_READERS: usize = 16;
/// The cells that show whether a column of text holds dates.
const SAMPLED_ROWS: usize = 32;

#[derive(Debug)]
pub(super) struct ParquetFile {
    path: Arc<Path>,
    metadata: ArrowReaderMetadata,
    spelling: Arc<Spelling>,
    pub provenance: Option<Provenance>,
    pub rows: usize,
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

fn load(
    path: &Path,
    bytes: &impl ChunkReader,
) -> Result<(ArrowReaderMetadata, Option<Provenance>)> {
    let metadata = guarded(path, || ArrowReaderMetadata::load(bytes, Default::default()))?;
    let pairs = metadata.metadata().file_metadata().key_value_metadata();
    let provenance = Provenance::from_pairs(pairs.map_or(&[][..], Vec::as_slice), path)?;
    Ok((metadata, provenance))
}

/// What a small file says of itself, and every row of it in Arrow's own types.
pub(crate) fn read_whole(
    name: &Path,
    bytes: impl ChunkReader + 'static,
) -> Result<(Option<Provenance>, Vec<RecordBatch>)> {
    let (metadata, provenance) = load(name, &bytes)?;
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, metadata);
    let reader = guarded(name, || builder.build())?;
    Ok((provenance, guarded(name, || reader.collect())?))
}

impl ParquetFile {
    pub fn open(path: &Path, spelling: &Arc<Spelling>) -> Result<(Self, Vec<Column>)> {
        let (metadata, provenance) = load(path, &File::open(path).in_file(path)?)?;
        let rows = metadata.metadata().file_metadata().num_rows().max(0) as usize;
        let file =
            Self { path: path.into(), metadata, spelling: spelling.clone(), provenance, rows };
        // Our own files store times as times.
        let sample = |wanted: Vec<Wanted>, size| {
            file.read(if file.provenance.is_none() { wanted } else { Vec::new() }, size)
        };
        let columns = columns_of(file.metadata.schema(), sample)?;
        Ok((file, columns))
    }

    pub fn schema(&self) -> &Schema {
        self.metadata.schema()
    }

    fn reader(&self, share: &[Wanted], rows: usize) -> Result<ParquetRecordBatchReader> {
        let file = File::open(&self.path).in_file(&self.path)?;
        let mask =
            ProjectionMask::roots(self.metadata.parquet_schema(), share.iter().map(|w| w.column));
        let builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.metadata.clone());
        guarded(&self.path, || builder.with_projection(mask).with_batch_size(rows).build())
    }

    /// Decodes shares of the columns at the same time, each with a reader of its own.
    pub fn read(&self, wanted: Vec<Wanted>, size: Size) -> Result<Batches> {
        let (Size::About(rows) | Size::Within(rows)) = size;
        let share = |share: &[Wanted]| Ok((self.reader(share, rows)?, share.to_vec()));
        let shares = wanted.chunks(wanted.len().div_ceil(MOST_READERS).max(1)).map(share);
        let mut shares: Vec<_> = shares.collect::<Result<_>>()?;
        let (path, schema, spelling) =
            (self.path.clone(), self.metadata.schema().clone(), self.spelling.clone());
        let mut before = 0;
        let mut next = move || {
            let origin = Origin::After(path.clone(), before);
            let decoded = shares.par_iter_mut().with_max_len(1).map(|(reader, share)| {
                let Some(batch) = guarded(&path, || reader.next().transpose())? else {
                    return Ok(None);
                };
                let column = |wanted: &Wanted| {
                    let name = schema.field(wanted.column).name();
                    let column = batch.column_by_name(name).expect("a projected column");
                    convert(column, name, wanted, &spelling, &origin)
                };
                share.iter().map(column).collect::<Result<Vec<_>>>().map(Some)
            });
            let decoded: Vec<Result<_>> = decoded.collect();
            let decoded = decoded.into_iter().collect::<Result<Option<Vec<_>>>>()?;
            let Some(shares) = decoded else { return Ok(None) };
            let batch = Batch::new(shares.concat(), origin);
            if batch.columns.iter().any(|column| column.len() != batch.rows()) {
                return Err(Error::new(&path, "is damaged: its columns differ in length"));
            }
            before += batch.rows();
            Ok(Some(batch).filter(|batch| batch.rows() > 0))
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())))
    }
}

/// The columns of `schema`. The first cells of those with text are `read`, to see if they are dates.
pub(super) fn columns_of(
    schema: &Schema,
    read: impl FnOnce(Vec<Wanted>, Size) -> Result<Batches>,
) -> Result<Vec<Column>> {
    let mut columns = Vec::from_iter(
        schema
            .fields()
            .iter()
            .map(|f| Column { name: f.name().clone(), holds: holds(f.data_type()) }),
    );
    let texts =
        Vec::from_iter((0..columns.len()).filter(|&c| columns[c].holds == ColumnType::Text));
    let as_text =
        |&column: &usize| Wanted { column, to: ColumnType::Text, dates: Default::default() };
    if let Some(Ok(sample)) =
        read(texts.iter().map(as_text).collect(), Size::Within(SAMPLED_ROWS))?.next()
    {
        for (place, &column) in texts.iter().enumerate() {
            let cells = || sample.texts(place).iter().flatten();
            let is_date = |cell: &str| cell.parse::<f64>().is_err() && date::is_date(cell);
            if cells().next().is_some() && cells().all(is_date) {
                columns[column].holds = ColumnType::Time;
            }
        }
    }
    Ok(columns)
}

/// Whether the column `name` is anything but times in Arrow's own types.
pub(super) fn is_text(schema: &Schema, name: &str) -> bool {
    !schema.field_with_name(name).is_ok_and(|field| holds(field.data_type()) == ColumnType::Time)
}

fn holds(data_type: &DataType) -> ColumnType {
    use DataType::*;
    match data_type {
        Dictionary(_, values) => holds(values),
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView | FixedSizeBinary(16) => {
            ColumnType::Text
        }
        Timestamp(..) | Date32 | Date64 | Time32(_) | Time64(_) => ColumnType::Time,
        other if other.is_numeric() || *other == Boolean => ColumnType::Number,
        _ => ColumnType::Other,
    }
}

/// The column called `name`, as it is `wanted`.
pub(super) fn convert(
    column: &ArrayRef,
    name: &str,
    wanted: &Wanted,
    spelling: &Spelling,
    origin: &Origin,
) -> Result<ArrayRef> {
    let (kind, strict) = (column.data_type(), CastOptions { safe: false, ..Default::default() });
    let unfit = |cause: &dyn std::fmt::Display| {
        origin.error(0, format_args!("column {} is of type {kind}: {cause}", quoted(name)))
    };
    let cast =
        |column: &dyn Array, to| cast_with_options(column, &to, &strict).map_err(|e| unfit(&e));
    let texts = || match kind {
        // UUIDs.
        DataType::FixedSizeBinary(_) => {
            let cell =
                |row| column.is_valid(row).then(|| sor_series::Cell::of(column, row).to_string());
            Ok((0..column.len()).map(cell).collect())
        }
        _ => cast(column, DataType::Utf8).map(|texts| texts.as_string::<i32>().clone()),
    };
    let is_missing = |cell: &str| number::is_missing(cell) || spelling.calls_missing(cell);
    let bad = |row: usize, cell: &str, fault: &str, setting| {
        let cause = format_args!("column {} holds {}, which {fault}", quoted(name), quoted(cell));
        origin.error(row, cause).settled_by(setting)
    };
    let micros = DataType::Timestamp(TimeUnit::Microsecond, None);
    match (holds(kind), wanted.to) {
        (ColumnType::Text, ColumnType::Number) => {
            let value = |(row, cell): (usize, Option<&str>)| match cell.unwrap_or_default().trim() {
                cell if is_missing(cell) => Ok(f64::NAN),
                cell => number::parse(cell, spelling.decimal).ok_or_else(|| {
                    let (fault, setting) = number::why_not(cell);
                    bad(row, cell, fault, setting)
                }),
            };
            let values: Result<Vec<f64>> = texts()?.iter().enumerate().map(value).collect();
            Ok(Arc::new(Float64Array::from(values?)))
        }
        (_, ColumnType::Number) => {
            let values = cast(column, DataType::Float64)?;
            if values.null_count() == 0 {
                return Ok(values);
            }
            let filled = values.as_primitive::<Float64Type>().iter().map(|v| v.unwrap_or(f64::NAN));
            Ok(Arc::new(Float64Array::from_iter_values(filled)))
        }
        (ColumnType::Time, to) => {
            // Through whole numbers, since Arrow's own casts would ask for its database of zones.
            let (times, zone) = match kind {
                DataType::Timestamp(unit, zone) => (
                    cast(&cast(column, DataType::Int64)?, DataType::Timestamp(*unit, None))?,
                    zone.clone(),
                ),
                DataType::Time32(_) | DataType::Time64(_) => (
                    cast(&cast(column, DataType::Time64(TimeUnit::Microsecond))?, DataType::Int64)?,
                    None,
                ),
                _ => (column.clone(), None),
            };
            if let Some(zone) = zone.as_ref().filter(|zone| Zone::named(zone).is_none()) {
                return Err(unfit(&format_args!("there is no zone {}", quoted(zone))));
            }
            let times = cast(&times, micros)?;
            let zoned =
                times.as_primitive::<TimestampMicrosecondType>().clone().with_timezone_opt(zone);
            if to == ColumnType::Time { Ok(Arc::new(zoned)) } else { cast(&times, DataType::Utf8) }
        }
        (_, ColumnType::Time) => {
            let time = |(row, cell): (usize, Option<&str>)| match cell.unwrap_or_default().trim() {
                cell if is_missing(cell) => Ok(None),
                cell => (wanted.dates.parse(cell).map(Some))
                    .ok_or_else(|| bad(row, cell, date::UNREADABLE, Setting::TimeFormat)),
            };
            let times: Result<TimestampMicrosecondArray> =
                texts()?.iter().enumerate().map(time).collect();
            Ok(Arc::new(times?.with_data_type(wanted.dates.data_type())))
        }
        (_, ColumnType::Key) if kind.is_integer() && *kind != DataType::UInt64 => {
            cast(column, DataType::Int64)
        }
        (_, ColumnType::Key) => {
            Ok(Arc::new(texts()?.iter().map(|id| number::key(id?)).collect::<StringArray>()))
        }
        _ => Ok(Arc::new(
            texts()?.iter().map(|t| t.filter(|t| !is_missing(t))).collect::<StringArray>(),
        )),
    }
}
