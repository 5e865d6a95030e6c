//! One file of a table.

use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};
use arrow_schema::DataType;
use sor_series::{Error, Notes, Result, quoted};

use super::bytes::Bytes;
use super::cases::CaseFile;
use super::frame::Frame;
use super::parquet::{ParquetFile, convert};
use super::text::TextFile;
use super::{Batch, Batches, Column, ColumnType, Size, Wanted, date, find, folder};
use crate::Spelling;

#[derive(Debug)]
pub(super) enum Format {
    Parquet(ParquetFile),
    Text(Arc<TextFile>),
    Cases(Arc<CaseFile>),
    Frame(Frame),
}

#[derive(Debug)]
pub(super) struct Part {
    pub path: Arc<Path>,
    pub format: Format,
    columns: Vec<Column>,
    /// The columns that its folders stand for, with their values.
    pub constants: Vec<(String, Option<String>)>,
    spelling: Arc<Spelling>,
}

impl Part {
    pub fn open(
        path: &Path,
        constants: Vec<(String, Option<String>)>,
        spelling: &Arc<Spelling>,
        notes: &Notes,
    ) -> Result<Self> {
        let (format, columns) = if folder::is_parquet(path) {
            let (file, columns) = ParquetFile::open(path, spelling)?;
            (Format::Parquet(file), columns)
        } else if let Some(file) = CaseFile::open(path, spelling)? {
            let columns = file.columns();
            (Format::Cases(Arc::new(file)), columns)
        } else {
            let file = TextFile::open(path, spelling, notes)?;
            let columns = file.columns();
            (Format::Text(Arc::new(file)), columns)
        };
        Ok(Self { path: path.into(), format, columns, constants, spelling: spelling.clone() })
    }

    pub fn of_stream(
        name: &Path,
        bytes: Bytes,
        spelling: &Arc<Spelling>,
        notes: &Notes,
    ) -> Result<Self> {
        let file = TextFile::open_stream(name, bytes, spelling, notes)?;
        let (columns, format) = (file.columns(), Format::Text(Arc::new(file)));
        Ok(Self {
            path: name.into(),
            format,
            columns,
            constants: Vec::new(),
            spelling: spelling.clone(),
        })
    }

    pub fn of_frame(frame: Frame) -> Result<Self> {
        Ok(Self {
            path: frame.name.clone(),
            columns: frame.columns()?,
            constants: Vec::new(),
            spelling: frame.spelling.clone(),
            format: Format::Frame(frame),
        })
    }

    /// The file's own columns, and then those of its folders.
    pub fn all_columns(&self) -> Vec<Column> {
        let added = self.constants.iter().filter(|(name, _)| find(&self.columns, name).is_none());
        let column = |(name, value): &(String, Option<String>)| {
            let is_date =
                value.as_deref().is_some_and(|v| v.parse::<f64>().is_err() && date::is_date(v));
            Column {
                name: name.clone(),
                holds: if is_date { ColumnType::Time } else { ColumnType::Text },
            }
        };
        self.columns.iter().cloned().chain(added.map(column)).collect()
    }

    /// Reads columns that `wanted` gives by their places among the table's `columns`.
    pub fn read(&self, columns: &[Column], wanted: &[Wanted], size: Size) -> Result<Batches> {
        let (mut stored, mut constants) = (Vec::new(), Vec::new());
        for (place, wanted) in wanted.iter().enumerate() {
            let name = &columns[wanted.column].name;
            let same = self.columns.get(wanted.column).filter(|own| own.name == *name);
            let own = same.map(|_| wanted.column).or_else(|| find(&self.columns, name));
            match (own, self.constants.iter().rfind(|(key, _)| key == name)) {
                (Some(column), _) => stored.push(Wanted { column, ..wanted.clone() }),
                (_, Some((_, value))) => {
                    constants.push((place, name.clone(), value.clone(), wanted.clone()))
                }
                _ => {
                    let cause = format_args!("lacks the first file's column {}", quoted(name));
                    return Err(Error::new(&self.path, cause));
                }
            }
        }
        // Only a stored column shows how many rows there are.
        let is_spare = stored.is_empty();
        let readable = self.columns.iter().position(|column| column.holds != ColumnType::Other);
        stored.extend(readable.filter(|_| is_spare).map(|column| Wanted {
            column,
            to: ColumnType::Text,
            dates: Default::default(),
        }));
        let batches = match &self.format {
            Format::Parquet(file) => file.read(stored, size)?,
            Format::Text(file) => file.read(stored, size)?,
            Format::Cases(file) => file.read(stored)?,
            Format::Frame(frame) => frame.read(stored, size),
        };
        let spelling = self.spelling.clone();
        Ok(Box::new(batches.map(move |batch| {
            let mut batch = batch?;
            let rows = batch.rows();
            batch.columns.truncate(if is_spare { 0 } else { usize::MAX });
            for (place, name, value, wanted) in &constants {
                let same: ArrayRef = Arc::new(StringArray::from(vec![value.as_deref(); rows]));
                batch
                    .columns
                    .insert(*place, convert(&same, name, wanted, &spelling, &batch.origin)?);
            }
            Ok(batch)
        })))
    }
}

/// `batch` with its times in the zones of the first batch, whose `types` are kept.
pub(super) fn in_one_zone(
    mut batch: Batch,
    names: &[String],
    types: &mut Vec<DataType>,
) -> Result<Batch> {
    if types.is_empty() {
        types.extend(batch.columns.iter().map(|column| column.data_type().clone()));
    }
    for ((column, first), name) in batch.columns.iter_mut().zip(types.iter()).zip(names) {
        let (DataType::Timestamp(_, own), DataType::Timestamp(_, wanted)) =
            (column.data_type(), first)
        else {
            continue;
        };
        if own.is_some() != wanted.is_some() {
            let cause = format_args!(
                "column {} has a time zone in some files, and none in others",
                quoted(name)
            );
            return Err(batch.origin.error(0, cause));
        }
        let data = column.to_data().into_builder().data_type(first.clone());
        *column = arrow_array::make_array(data.build().expect("the same values in another zone"));
    }
    Ok(batch)
}
