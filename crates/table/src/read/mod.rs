//! The named, typed columns of one or more files, whatever their format.

mod bytes;
mod cases;
mod date;
mod folder;
mod frame;
mod number;
mod parquet;
mod part;
mod text;

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, RecordBatch, StringArray};
use arrow_schema::SchemaRef;
use rayon::prelude::*;
use sor_series::{Cell, Error, Notes, Origin, Records, Result, Setting, listed, quoted};

pub use self::bytes::read_text;
use self::date::DateForm;
pub(crate) use self::folder::{files, is_parquet};
pub(crate) use self::number::canonical_label;
pub(crate) use self::parquet::read_whole;
use self::part::{Format, Part};
use crate::{InFile, Kind, Provenance, Spelling};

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
    /// Read as identifiers: `Int64`, or `Utf8` in which only an empty cell is null.
    Key,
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
    /// Where the rows stand in their file.
    pub origin: Origin,
    /// The number of that file among the table's.
    pub(crate) part: usize,
}

impl Batch {
    fn new(columns: Vec<ArrayRef>, origin: Origin) -> Self {
        Self { columns, origin, part: 0 }
    }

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
}

type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send>;

fn or_failing(batches: Result<Batches>) -> Batches {
    batches.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
}

/// A column that is to be read.
#[derive(Clone, Debug)]
struct Wanted {
    /// Its place in the file.
    column: usize,
    to: ColumnType,
    dates: DateForm,
}

/// How many rows a batch is to have.
#[derive(Clone, Copy, Debug)]
enum Size {
    /// Very roughly so many, read on all cores.
    About(usize),
    /// No more than so many, with little read beyond them.
    Within(usize),
}

/// One or more open files with the same columns. Clones share them.
#[derive(Clone, Debug)]
pub struct Table {
    path: PathBuf,
    columns: Arc<[Column]>,
    parts: Arc<[Arc<Part>]>,
    spelling: Arc<Spelling>,
    dates: Arc<Mutex<HashMap<usize, DateForm>>>,
    pub(crate) notes: Notes,
}

impl Table {
    /// Opens a file or a folder.
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_all(&[path.into()], &Spelling::default())
    }

    /// Opens files and folders as one table, of which the first stands for all in messages.
    pub fn open_all(paths: &[PathBuf], spelling: &Spelling) -> Result<Self> {
        let first = paths.first().ok_or_else(|| Error::new(Path::new("data"), "names no file"))?;
        let (spelling, notes, mut found) =
            (Arc::new(spelling.clone()), Notes::default(), Vec::new());
        for path in paths {
            let files = folder::files(path)?;
            if path.is_dir()
                && let others @ [_, ..] = &folder::left_out(path, &files)?[..]
            {
                notes.add(format!("not read: {}", listed(others)));
            }
            let within =
                |file: &PathBuf| folder::partitions(file.strip_prefix(path).unwrap_or(file));
            found.extend(files.into_iter().map(|file| (within(&file), file)));
        }
        let open =
            |(constants, file): (_, PathBuf)| Part::open(&file, constants, &spelling, &notes);
        let parts: Vec<Result<Part>> = found.into_par_iter().map(open).collect();
        Self::new(first, parts.into_iter().collect::<Result<_>>()?, spelling, notes)
    }

    /// Opens delimited text that arrives over time. It can be read once, and each of its batches
    /// is one row, given as soon as its line is complete. `name` stands for it in messages.
    pub fn open_stream(
        name: &Path,
        stream: Box<dyn Read + Send>,
        spelling: &Spelling,
    ) -> Result<Self> {
        let (spelling, notes) = (Arc::new(spelling.clone()), Notes::default());
        let part = Part::of_stream(name, stream, &spelling, &notes)?;
        Self::new(name, vec![part], spelling, notes)
    }

    /// Arrow `batches` of one `schema` as a table, which is read just as a Parquet file is.
    pub fn of_batches(
        name: &Path,
        schema: SchemaRef,
        batches: Vec<RecordBatch>,
        spelling: &Spelling,
    ) -> Result<Self> {
        let spelling = Arc::new(spelling.clone());
        let part = Part::of_frame(frame::Frame {
            name: name.into(),
            schema,
            batches,
            spelling: spelling.clone(),
        })?;
        Self::new(name, vec![part], spelling, Notes::default())
    }

    fn new(path: &Path, parts: Vec<Part>, spelling: Arc<Spelling>, notes: Notes) -> Result<Self> {
        let columns = parts[0].all_columns();
        check_width(path, columns.len())?;
        let mut names = HashSet::new();
        if let Some(column) = columns.iter().find(|column| !names.insert(&column.name)) {
            let cause = format_args!("has two columns named {}; rename one", quoted(&column.name));
            return Err(Error::new(path, cause));
        }
        let parts = parts.into_iter().map(Arc::new).collect();
        Ok(Self {
            path: path.into(),
            columns: columns.into(),
            parts,
            spelling,
            dates: Arc::default(),
            notes,
        })
    }

    /// The path that the table was opened with.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The columns, in the file's order.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// What the user said of the file, and what was found of its dates and its decimal mark.
    pub fn spelling(&self) -> Spelling {
        let dates = self.dates.lock().unwrap_or_else(PoisonError::into_inner);
        let found =
            dates.iter().filter(|(_, form)| form.has_order()).min_by_key(|(column, _)| **column);
        Spelling {
            usual_dates: found.map(|(_, form)| form.order),
            usual_decimal: match &self.parts[0].format {
                Format::Text(file) => file.settled_decimal(),
                Format::Parquet(_) | Format::Cases(_) | Format::Frame(_) => None,
            },
            ..Spelling::clone(&self.spelling)
        }
    }

    /// What the file says about itself, if this program wrote it as Parquet.
    pub fn provenance(&self) -> Option<&Provenance> {
        match &self.parts[0].format {
            Format::Parquet(file) => file.provenance.as_ref(),
            Format::Text(_) | Format::Cases(_) | Format::Frame(_) => None,
        }
    }

    /// Opens a file that this program wrote as one of `kinds`.
    pub fn open_own(path: &Path, kinds: &[Kind]) -> Result<(Self, Provenance)> {
        let table = Self::open(path)?;
        let provenance = table.expect(kinds)?.clone();
        Ok((table, provenance))
    }

    /// The provenance, if it names one of `kinds`.
    pub fn expect(&self, kinds: &[Kind]) -> Result<&Provenance> {
        Provenance::expect(self.provenance(), kinds, &self.path)
    }

    /// The number of rows, if the files state it.
    pub fn stated_rows(&self) -> Option<usize> {
        self.parts.iter().try_fold(0usize, |sum, part| match &part.format {
            Format::Parquet(file) => Some(sum.saturating_add(file.rows)),
            Format::Frame(frame) => Some(sum + frame.rows()),
            Format::Text(_) | Format::Cases(_) => None,
        })
    }

    /// If the file says that its targets belong to whole sequences, what those targets are.
    pub fn sequence_targets(&self) -> Option<ColumnType> {
        let says_so = |own: &Provenance| own.settings["roles"]["labels_sequences"] == true;
        let label = self.find("label").map_or(ColumnType::Text, |label| self.columns[label].holds);
        match &self.parts[0].format {
            Format::Cases(file) => (!file.is_for_forecasts()).then_some(label),
            Format::Parquet(_) | Format::Text(_) | Format::Frame(_) => {
                self.provenance().filter(|own| says_so(own)).map(|_| label)
            }
        }
    }

    /// Whether it has a sequence on each line, as the archives' forms do.
    pub(crate) fn has_cases(&self) -> bool {
        matches!(self.parts[0].format, Format::Cases(_))
    }

    pub(crate) fn is_stream(&self) -> bool {
        matches!(&self.parts[0].format, Format::Text(file) if file.is_stream())
    }

    /// The path of each file.
    pub(crate) fn files(&self) -> impl ExactSizeIterator<Item = &Path> + Clone {
        self.parts.iter().map(|part| &*part.path)
    }

    /// Whether the files' names or folders say that they are parts of one table.
    pub(crate) fn is_in_parts(&self) -> bool {
        self.parts
            .iter()
            .all(|part| !part.constants.is_empty() || folder::is_named_as_part(&part.path))
    }

    /// The columns that the files' folders stand for.
    pub(crate) fn partitions(&self) -> impl Iterator<Item = usize> {
        self.parts[0].constants.iter().filter_map(|(name, _)| self.find(name))
    }

    /// Every row of a small Parquet file.
    pub fn records(&self) -> Result<Records> {
        let mut records =
            Records::with_columns(&Vec::from_iter(self.columns.iter().map(|c| &*c.name)));
        for path in self.files() {
            let file = std::fs::File::open(path).in_file(path)?;
            for batch in read_whole(path, file)?.1 {
                let names = || batch.schema_ref().fields().iter().map(|field| field.name());
                let cells = |row| batch.columns().iter().map(move |column| Cell::of(column, row));
                (0..batch.num_rows()).for_each(|row| records.push(names().zip(cells(row))));
            }
        }
        Ok(records)
    }

    /// The column called `name`, or the only one that differs from it in letter case alone.
    pub fn find(&self, name: &str) -> Option<usize> {
        find(&self.columns, name)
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
    pub fn read(&self, wanted: &[(usize, ColumnType)]) -> Batches {
        // A batch holds some 400,000 values, however wide it is.
        self.read_rows(wanted, (400_000 / wanted.len().max(1)).clamp(16, 1 << 16))
    }

    /// As [`Table::read`], in batches of about `rows` rows where the format allows.
    pub(crate) fn read_rows(&self, wanted: &[(usize, ColumnType)], rows: usize) -> Batches {
        or_failing(self.batches(wanted, Size::About(rows)))
    }

    /// As [`Table::read`], in batches of at most `rows` rows, for a caller that may soon stop.
    pub(crate) fn peek(&self, wanted: &[(usize, ColumnType)], rows: usize) -> Batches {
        or_failing(self.batches(wanted, Size::Within(rows)))
    }

    fn batches(&self, wanted: &[(usize, ColumnType)], size: Size) -> Result<Batches> {
        let with_dates = |&(column, to): &(usize, ColumnType)| {
            let dates =
                if to == ColumnType::Time { self.date_form(column)? } else { DateForm::default() };
            Ok(Wanted { column, to, dates })
        };
        let wanted: Vec<Wanted> = wanted.iter().map(with_dates).collect::<Result<_>>()?;
        let (columns, parts, mut types) = (self.columns.clone(), self.parts.clone(), Vec::new());
        let batches = (0..parts.len()).flat_map(move |index| {
            let batches = or_failing(parts[index].read(&columns, &wanted, size));
            let names: Vec<String> = match parts.len() {
                1 => Vec::new(),
                _ => wanted.iter().map(|wanted| columns[wanted.column].name.clone()).collect(),
            };
            batches.map(move |batch| Ok((Batch { part: index, ..batch? }, names.clone())))
        });
        Ok(Box::new(batches.map(move |batch: Result<(Batch, Vec<String>)>| {
            let (batch, names) = batch?;
            part::in_one_zone(batch, &names, &mut types)
        })))
    }

    /// Fails if the column at `index` leaves the order of its dates open.
    pub(crate) fn check_dates(&self, index: usize) -> Result<()> {
        self.date_form(index).map(drop)
    }

    /// How the column at `index` writes its times.
    fn date_form(&self, index: usize) -> Result<DateForm> {
        let known = || self.dates.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(form) = known().get(&index) {
            return Ok(form.clone());
        }
        let cells =
            |batch: Batch| Vec::from_iter(batch.texts(0).iter().flatten().map(String::from));
        let form = match &self.parts[0].format {
            Format::Frame(frame) if !parquet::is_text(&frame.schema, &self.columns[index].name) => {
                Ok(DateForm::default())
            }
            Format::Parquet(file)
                if !parquet::is_text(file.schema(), &self.columns[index].name) =>
            {
                Ok(DateForm::default())
            }
            Format::Text(file) if file.is_stream() => {
                date::infer(file.first_cell(index).into_iter(), &self.spelling)
            }
            _ => {
                let batches = self.peek(&[(index, ColumnType::Text)], 256).map_while(Result::ok);
                date::infer(batches.flat_map(cells), &self.spelling)
            }
        };
        let form = form.map_err(|cell| {
            let (name, cell) = (quoted(&self.columns[index].name), quoted(&cell));
            let cause = format_args!(
                "column {name} holds dates such as {cell}, which could have the day, the month or \
                 the year first; say which"
            );
            Error::new(&self.path, cause).settled_by(Setting::Dates)
        })?;
        known().insert(index, form.clone());
        Ok(form)
    }
}

fn find(columns: &[Column], name: &str) -> Option<usize> {
    columns.iter().position(|column| column.name == name).or_else(|| {
        let name = name.trim().to_lowercase();
        let mut alike =
            (0..columns.len()).filter(|&c| columns[c].name.trim().to_lowercase() == name);
        alike.next().filter(|_| alike.next().is_none())
    })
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
