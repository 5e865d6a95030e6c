//! The arguments that say how a file is written and what its columns are, and the datasets that they open.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, ValueEnum};
use sor_series::{Dataset, Reading, Roles};
use sor_store::Stored;
use sor_table::{DateOrder, Decimal, Needs, Selection, Spelling, Table};

use crate::console::Console;
use crate::stdin::Stdin;
use crate::usage;

#[derive(Clone, Copy, ValueEnum)]
enum Dates {
    /// 01/02/03 is 1 February 2003
    Dmy,
    /// 01/02/03 is 2 January 2003
    Mdy,
    /// 01/02/03 is 3 February 2001
    Ymd,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mark {
    /// 1,234.5
    #[value(alias = ".")]
    Point,
    /// 1.234,5
    #[value(alias = ",")]
    Comma,
}

/// How a file is written, and the columns that say where a row is.
#[derive(Args)]
#[command(next_help_heading = "Columns")]
pub struct Places {
    /// The columns that tell series apart, with commas between them, or `none`
    #[arg(long, value_name = "NAMES")]
    sequence: Vec<String>,
    /// The column of dates or times, or `none` [default: the first that looks like one]
    #[arg(long, value_name = "NAME")]
    time: Option<String>,
    /// The order of day, month and year, where the file does not show it
    #[arg(long, value_name = "ORDER", help_heading = SPELLING)]
    dates: Option<Dates>,
    /// The pattern of the times, such as '%d %b %Y %H.%M'
    #[arg(long, value_name = "PATTERN", help_heading = SPELLING)]
    time_format: Option<String>,
    /// The encoding of text that is not UTF-8, such as windows-1252
    #[arg(long, value_name = "NAME", help_heading = SPELLING)]
    encoding: Option<String>,
    /// The line that names the columns, from 1, or 0 if there is none
    #[arg(long, value_name = "N", help_heading = SPELLING)]
    header_line: Option<usize>,
    /// More words or numbers that stand for no value, with commas between them
    #[arg(long, value_name = "WORDS", value_delimiter = ',', allow_hyphen_values = true, help_heading = SPELLING)]
    missing: Vec<String>,
    /// The decimal mark
    #[arg(long, value_name = "MARK", help_heading = SPELLING)]
    decimal: Option<Mark>,
}

const SPELLING: &str = "Spelling (a model remembers these)";

pub fn is_stdin(paths: &[PathBuf]) -> bool {
    paths.iter().any(|path| path == Path::new("-"))
}

impl Places {
    pub fn selection(&self) -> Selection {
        Selection {
            sequence: self.sequence.clone(),
            time: self.time.clone(),
            ..Selection::default()
        }
    }

    /// What the options say, and otherwise what `earlier` does.
    fn spelling(&self, earlier: Option<&Spelling>) -> Spelling {
        let order = |dates| match dates {
            Dates::Dmy => DateOrder::DayFirst,
            Dates::Mdy => DateOrder::MonthFirst,
            Dates::Ymd => DateOrder::YearFirst,
        };
        let own = Spelling {
            dates: self.dates.map(order),
            usual_dates: None,
            usual_decimal: None,
            time_format: self.time_format.clone(),
            encoding: self.encoding.clone(),
            header_line: self.header_line,
            missing: self.missing.clone(),
            decimal: self
                .decimal
                .map(|mark| if let Mark::Point = mark { Decimal::Point } else { Decimal::Comma }),
        };
        own.or(earlier.cloned().unwrap_or_default())
    }

    /// Opens files, which can be read more than once.
    pub fn table(&self, paths: &[PathBuf], earlier: Option<&Spelling>) -> Result<Table> {
        if is_stdin(paths) {
            return Err(usage(
                "standard input can only be the whole of the data that a model runs on; save it to a file",
            ));
        }
        Ok(Table::open_all(paths, &self.spelling(earlier))?)
    }

    /// Opens `paths`, or standard input for `-`, and finds there the columns that `stored` remembers.
    pub fn open(
        &self,
        paths: &[PathBuf],
        stored: &Stored,
        reading: Reading,
        console: &Console,
    ) -> Result<Dataset> {
        let (roles, profile) = stored.columns();
        let table = match paths {
            [_] if is_stdin(paths) => self.stream(Box::new(std::io::stdin()), stored)?,
            _ => self.table(paths, Some(&stored.spelling))?,
        };
        let dataset = table.dataset_for(Needs { roles, reading, profile }, &self.selection())?;
        console.add_notes(&dataset);
        Ok(dataset)
    }

    /// Opens standard input to be answered row by row. Its series go on from where `stored` left them.
    pub fn open_live(&self, stored: &Stored, reading: Reading) -> Result<Dataset> {
        let (roles, profile) = stored.columns();
        let cursors = HashMap::from_iter(
            stored.paused.iter().map(|own| (own.sequence.clone(), own.cursor.clone())),
        );
        let table = self.stream(Box::new(Stdin::until_signal()?), stored)?;
        Ok(table.stream_for(Needs { roles, reading, profile }, &self.selection(), cursors)?)
    }

    fn stream(&self, bytes: Box<dyn std::io::Read + Send>, stored: &Stored) -> Result<Table> {
        Ok(Table::open_stream(
            Path::new("standard input"),
            bytes,
            &self.spelling(Some(&stored.spelling)),
        )?)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Columns")]
pub struct Columns {
    /// The columns to learn: names or globs, with commas between them
    #[arg(long, value_name = "NAMES")]
    target: Vec<String>,
    /// The columns to read [default: the numeric columns that have no other role]
    #[arg(long, value_name = "NAMES")]
    input: Vec<String>,
    /// For a forecast: the inputs that are known ahead, such as prices and holidays
    #[arg(long, value_name = "NAMES")]
    known: Vec<String>,
    /// The column that is the same for sequences which must be held out together
    #[arg(long, value_name = "NAME")]
    group: Option<String>,
    #[command(flatten)]
    pub places: Places,
}

impl Columns {
    pub fn selection(&self) -> Selection {
        let (inputs, targets, known) =
            (self.input.clone(), self.target.clone(), self.known.clone());
        Selection { inputs, targets, known, group: self.group.clone(), ..self.places.selection() }
    }

    /// Opens `table` for learning, and says which columns were taken as what. `earlier` holds the
    /// roles of a reservoir that the data must fit.
    pub fn open(
        &self,
        table: &Table,
        reading: Reading,
        earlier: Option<&Roles>,
        console: &Console,
    ) -> Result<Dataset> {
        let mut selection = self.selection();
        earlier.iter().for_each(|roles| selection.inherit(roles, table));
        let dataset = table.dataset(&selection, reading)?;
        console.introduce(&dataset);
        Ok(dataset)
    }
}
