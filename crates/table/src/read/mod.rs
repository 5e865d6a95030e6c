//! The named, typed columns of a file, whatever its format.

mod date;
mod number;
mod parquet;
mod text;
mod ts;

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{ArrayRef, RecordBatch, StringArray};

pub use self::date::DateOrder;
pub(crate) use self::number::canonical_label;
use self::parquet::ParquetFiles;
pub(crate) use self::parquet::parts;
use crate::error::{InFile, listed, quoted};
use crate::{Error, Kind, Provenance, Result};

/// The most columns that a file may have.
pub const MAX_COLUMNS: usize = 100_000;
/// The longest line that a text file may have.
pub const MAX_LINE_BYTES: usize = 64 << 20;

/// What a column holds, or what it is to be read as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnType {
    /// Read as `Float64`, with NaN where a value is missing.
    Number,
    /// Read as `Utf8`, with null where a value is missing.
    Text,
    /// Read as `Timestamp` in microseconds.
    Time,
    /// Lists, structs and the like, which cannot be read.
    Other,
}

/// A column of a [`Table`].
#[derive(Clone, Debug)]
pub struct Column {
    /// Its name, which no other column of the table has.
    pub name: String,
    /// What it holds.
    pub holds: ColumnType,
}

/// Some rows of some columns.
#[derive(Debug)]
pub struct Batch {
    /// The columns, in the order and of the types asked for.
    pub columns: Vec<ArrayRef>,
    path: Arc<Path>,
    places: Places,
}

#[derive(Debug)]
enum Places {
    Lines(Vec<u64>),
    RowsAfter(usize),
}

impl Batch {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |column| column.len())
    }

    /// A column that was read as [`ColumnType::Number`].
    pub fn numbers(&self, column: usize) -> &[f64] {
        self.columns[column].as_primitive::<Float64Type>().values()
    }

    /// A cell of a column that was read as [`ColumnType::Text`].
    pub fn text(&self, column: usize, row: usize) -> Option<&str> {
        self.columns[column].is_valid(row).then(|| self.texts(column).value(row))
    }

    pub(crate) fn texts(&self, column: usize) -> &StringArray {
        self.columns[column].as_string()
    }

    /// An error that names the file and line, or row, of `row`.
    pub fn error(&self, row: usize, cause: impl std::fmt::Display) -> Error {
        match &self.places {
            Places::Lines(lines) => at_line(&self.path, lines[row], cause),
            Places::RowsAfter(before) => {
                Error::at(format_args!("{}, row {}", self.path.display(), before + row + 1), cause)
            }
        }
    }
}

fn at_line(path: &Path, line: u64, cause: impl std::fmt::Display) -> Error {
    Error::at(format_args!("{}, line {line}", path.display()), cause)
}

type Batches<'a> = Box<dyn Iterator<Item = Result<Batch>> + Send + 'a>;

#[derive(Debug)]
enum Format {
    Parquet(ParquetFiles),
    Text(text::TextFile),
    Ts(ts::TsFile),
}

/// An open file, or folder of Parquet parts.
#[derive(Debug)]
pub struct Table {
    path: PathBuf,
    columns: Vec<Column>,
    format: Format,
}

impl Table {
    /// Opens `path`. `dates` settles what 01/02/2024 means where the file does not.
    pub fn open(path: &Path, dates: Option<DateOrder>) -> Result<Self> {
        let kind = std::fs::metadata(path).in_file(path)?.file_type();
        if !kind.is_file() && !kind.is_dir() {
            return Err(Error::new(path, "is a pipe or device, which cannot be read twice"));
        }
        let mut magic = Vec::new();
        if kind.is_file() {
            File::open(path).and_then(|file| file.take(4).read_to_end(&mut magic)).in_file(path)?;
        }
        let named = |ending: &str| path.extension().is_some_and(|e| e.eq_ignore_ascii_case(ending));
        let (format, columns) = if kind.is_dir() || magic == b"PAR1" || named("parquet") {
            ParquetFiles::open(path).map(|(files, columns)| (Format::Parquet(files), columns))?
        } else if named("ts") {
            ts::TsFile::open(path).map(|(file, columns)| (Format::Ts(file), columns))?
        } else {
            text::TextFile::open(path, dates)
                .map(|(file, columns)| (Format::Text(file), columns))?
        };
        Self::new(path, columns, format)
    }

    /// Opens delimited text that arrives over time. It can be read once, and each of its batches
    /// is one row, given as soon as its line is complete. `name` stands for it in messages.
    pub fn open_stream(name: &Path, stream: Box<dyn Read + Send>) -> Result<Self> {
        let (file, columns) = text::TextFile::open_stream(name, stream)?;
        Self::new(name, columns, Format::Text(file))
    }

    fn new(path: &Path, columns: Vec<Column>, format: Format) -> Result<Self> {
        check_width(path, columns.len())?;
        let mut names = HashSet::new();
        if let Some(column) = columns.iter().find(|column| !names.insert(&column.name)) {
            let cause = format_args!("has two columns named {}; rename one", quoted(&column.name));
            return Err(Error::new(path, cause));
        }
        Ok(Self { path: path.into(), columns, format })
    }

    /// The path that the table was opened with.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The columns, in the file's order.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// What the file says about itself, if this program wrote it as Parquet.
    pub fn provenance(&self) -> Option<&Provenance> {
        match &self.format {
            Format::Parquet(files) => files.provenance.as_ref(),
            _ => None,
        }
    }

    /// Opens a file that this program wrote as one of `kinds`.
    pub fn open_own(path: &Path, kinds: &[Kind]) -> Result<(Self, Provenance)> {
        let table = Self::open(path, None)?;
        let provenance = table.expect(kinds)?.clone();
        Ok((table, provenance))
    }

    /// The provenance, if it names one of `kinds`.
    pub fn expect(&self, kinds: &[Kind]) -> Result<&Provenance> {
        let wanted = kinds.iter().map(Kind::to_string).collect::<Vec<_>>().join(" or ");
        let cause = match self.provenance() {
            Some(provenance) if kinds.contains(&provenance.kind) => return Ok(provenance),
            Some(other) => format!("is a {} file, where a {wanted} file is needed", other.kind),
            None => format!("is not a {wanted} file that sor wrote"),
        };
        Err(Error::new(&self.path, cause))
    }

    /// The number of rows, if the file states it.
    pub fn stated_rows(&self) -> Option<usize> {
        match &self.format {
            Format::Parquet(files) => Some(files.rows),
            _ => None,
        }
    }

    /// Whether the file says that its labels belong to whole sequences, as a `.ts` file does.
    pub fn labels_sequences(&self) -> bool {
        self.is_ts()
            || self
                .provenance()
                .is_some_and(|own| own.settings["roles"]["labels_sequences"] == true)
    }

    pub(crate) fn is_stream(&self) -> bool {
        matches!(&self.format, Format::Text(file) if file.is_stream())
    }

    /// Every row of a small Parquet file, in Arrow's own types.
    pub(crate) fn read_whole(&self) -> Result<Vec<RecordBatch>> {
        match &self.format {
            Format::Parquet(files) => files.read_whole(),
            _ => Err(Error::new(&self.path, "is not Parquet")),
        }
    }

    pub(crate) fn is_ts(&self) -> bool {
        matches!(self.format, Format::Ts(_))
    }

    /// Lines of a text file that are neither the header nor data.
    pub(crate) fn title_lines(&self) -> usize {
        match &self.format {
            Format::Text(file) => file.title_lines(),
            _ => 0,
        }
    }

    /// The column called `name`, or the only one that differs from it in letter case alone.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name == name).or_else(|| {
            let name = name.trim().to_lowercase();
            let mut alike = (0..self.columns.len())
                .filter(|&index| self.columns[index].name.trim().to_lowercase() == name);
            alike.next().filter(|_| alike.next().is_none())
        })
    }

    /// As [`Table::find`], with an error that lists the columns that there are.
    pub fn require(&self, name: &str) -> Result<usize> {
        self.find(name).ok_or_else(|| {
            let names = listed(self.columns.iter().map(|column| &column.name));
            let cause = format_args!("has no column {}; its columns are {names}", quoted(name));
            Error::new(&self.path, cause)
        })
    }

    /// Reads the `wanted` columns, each given by its index and the type to read it as.
    pub fn read(&self, wanted: Vec<(usize, ColumnType)>) -> Batches<'_> {
        // A batch holds some 400,000 values, however wide it is.
        let rows = (400_000 / wanted.len().max(1)).clamp(16, 1 << 16);
        self.read_rows(wanted, rows)
    }

    /// As [`Table::read`], in batches of about `rows` rows where the format allows.
    pub(crate) fn read_rows(&self, wanted: Vec<(usize, ColumnType)>, rows: usize) -> Batches<'_> {
        let batches = match &self.format {
            Format::Parquet(files) => Ok(files.read(self, wanted, rows)),
            Format::Text(file) => file.read(&self.path, wanted, rows),
            Format::Ts(file) => file.read(self, wanted),
        };
        batches.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
    }

    /// The first `rows` rows of the `wanted` columns, or the first sequences of a `.ts` file.
    pub(crate) fn sample(
        &self,
        wanted: Vec<(usize, ColumnType)>,
        rows: usize,
    ) -> Result<Option<Batch>> {
        let mut batches = match &self.format {
            Format::Parquet(files) => files.read(self, wanted, rows),
            Format::Text(file) => file.read_in_turn(&self.path, wanted, rows)?,
            Format::Ts(file) => file.read(self, wanted)?,
        };
        batches.next().transpose()
    }
}

fn check_width(path: &Path, columns: usize) -> Result<()> {
    if columns <= MAX_COLUMNS {
        return Ok(());
    }
    let gigabytes = (columns * columns * 8) as f64 / 1e9;
    let cause = format_args!(
        "has {columns} columns, and the limit is {MAX_COLUMNS}; \
         a readout of them would need {gigabytes:.0} GB of memory"
    );
    Err(Error::new(path, cause))
}

/// Text from bytes: UTF-8, or UTF-16 where a byte-order mark says so.
fn decoded(bytes: impl Read + Send + 'static) -> Box<dyn Read + Send> {
    let mut builder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    Box::new(builder.utf8_passthru(true).strip_bom(true).build(bytes))
}

/// The whole of a small text file, such as a spec.
pub fn read_text(path: &Path) -> Result<String> {
    let mut text = String::new();
    let file = File::open(path).in_file(path)?;
    match decoded(file).take(MAX_LINE_BYTES as u64).read_to_string(&mut text).in_file(path)? {
        MAX_LINE_BYTES => Err(Error::new(path, "is far too large to be a spec")),
        _ => Ok(text),
    }
}

fn too_long() -> String {
    let megabytes = MAX_LINE_BYTES >> 20;
    format!(
        "the line would need more than the limit of {megabytes} MB of memory; \
         look for a quote that is never closed, or for missing line ends"
    )
}
