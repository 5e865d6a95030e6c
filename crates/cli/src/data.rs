//! The arguments that several commands share, and the files that they open.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use clap::{Args, ValueEnum};
use rayon::prelude::*;
use sor_table::{Dataset, DateOrder, Output, Roles, Selection, Table, Targets, hash_file};
use sor_train::{Spec, Task};

use crate::console::Console;
use crate::usage;

#[derive(Clone, Copy, ValueEnum)]
enum Dates {
    /// 01/02/2024 is 1 February
    Dmy,
    /// 01/02/2024 is 2 January
    Mdy,
}

/// The columns that say where a row is.
#[derive(Args)]
#[command(next_help_heading = "Columns")]
pub struct Places {
    /// The column whose value changes where a new sequence starts
    #[arg(long, value_name = "NAME")]
    sequence: Option<String>,
    /// The column of dates or times [default: the first that looks like one]
    #[arg(long, value_name = "NAME")]
    time: Option<String>,
    /// The order of day and month, where the file does not show it
    #[arg(long, value_name = "ORDER")]
    dates: Option<Dates>,
}

impl Places {
    pub fn selection(&self) -> Selection {
        let dates = self.dates.map(|dates| {
            if let Dates::Dmy = dates { DateOrder::DayFirst } else { DateOrder::MonthFirst }
        });
        Selection {
            sequence: self.sequence.clone(),
            time: self.time.clone(),
            dates,
            ..Selection::default()
        }
    }

    /// Opens `path`, or standard input for `-`.
    pub fn table(&self, path: &Path) -> Result<Table> {
        if path == Path::new("-") {
            return Ok(Table::open_stream(
                Path::new("standard input"),
                Box::new(std::io::stdin()),
            )?);
        }
        Ok(Table::open(path, self.selection().dates)?)
    }

    /// Opens `path` and finds in it the columns that a model remembers.
    pub fn open(
        &self,
        path: &Path,
        roles: &Roles,
        reading: Targets,
        console: &Console,
    ) -> Result<Dataset> {
        let table = self.table(path)?;
        self.sequence
            .iter()
            .chain(&self.time)
            .try_for_each(|name| table.require(name).map(drop))?;
        let (sequence, time) = (
            self.sequence.clone().or(roles.sequence.clone()),
            self.time.clone().or(roles.time.clone()),
        );
        let dataset =
            Dataset::with_roles(table, Roles { sequence, time, ..roles.clone() }, reading)?;
        console.add_notes(&dataset);
        Ok(dataset)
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
    #[command(flatten)]
    pub places: Places,
}

impl Columns {
    /// Opens `table` for learning, and says which columns were taken as what. `known` holds the
    /// roles of a reservoir that the data must fit.
    pub fn open(
        &self,
        table: Table,
        reading: Targets,
        known: Option<&Roles>,
        console: &Console,
    ) -> Result<Dataset> {
        let mut selection = Selection {
            inputs: self.input.clone(),
            targets: self.target.clone(),
            ..self.places.selection()
        };
        if let Some(known) = known {
            selection.inherit(known, &table);
        }
        let dataset = Dataset::of_table(table, &selection, reading)?;
        console.introduce(&dataset);
        Ok(dataset)
    }

    /// Opens a file that is read more than once.
    pub fn table(&self, path: &Path) -> Result<Table> {
        if path == Path::new("-") {
            return Err(usage("only `predict` reads standard input; save the data to a file"));
        }
        self.places.table(path)
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum TaskName {
    /// Numbers per step
    Regress,
    /// A label per step
    Detect,
    /// A label per sequence
    Classify,
    /// The next values of every input, unless --target narrows them
    Forecast,
}

#[derive(Args)]
#[command(next_help_heading = "Task")]
pub struct TaskArguments {
    /// What to learn [default: classify for .ts data, forecast with --horizon, otherwise regress]
    #[arg(long)]
    task: Option<TaskName>,
    /// How many steps ahead to forecast [default: 1]
    #[arg(long, value_name = "H", value_parser = clap::value_parser!(u32).range(1..))]
    horizon: Option<u32>,
}

impl TaskArguments {
    pub fn resolve(&self, table: &Table) -> Result<Task> {
        Ok(match (self.task, self.horizon) {
            (Some(TaskName::Forecast), horizon) | (None, horizon @ Some(_)) => {
                Task::Forecast { horizon: horizon.unwrap_or(1) as usize }
            }
            (Some(_), Some(_)) => return Err(usage("--horizon is for --task forecast")),
            (Some(TaskName::Detect), _) => Task::Detect,
            (Some(TaskName::Classify), _) => Task::Classify,
            (None, _) if table.labels_sequences() => Task::Classify,
            (Some(TaskName::Regress) | None, _) => Task::Regress,
        })
    }
}

#[derive(Args)]
pub struct Seed {
    /// Selects the random draws, in place of the spec's seed [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(0..))]
    seed: Option<i64>,
}

impl Seed {
    pub fn value(&self) -> u64 {
        self.seed.unwrap_or(1) as u64
    }

    pub fn is_given(&self) -> bool {
        self.seed.is_some()
    }

    /// The TOML document at `path`, with this seed if one was given.
    pub fn document(&self, path: &Path) -> Result<toml::Table> {
        let mut document = sor_train::spec::read_table(path)?;
        document.extend(self.seed.map(|seed| ("seed".into(), seed.into())));
        Ok(document)
    }

    pub fn spec(&self, path: &Path) -> Result<Spec> {
        Spec::try_from(self.document(path)?).blame(path)
    }
}

/// Names the file that holds a faulty spec.
pub trait Blame<T> {
    fn blame(self, path: &Path) -> Result<T>;
}

impl<T> Blame<T> for sor_train::Result<T> {
    fn blame(self, path: &Path) -> Result<T> {
        self.map_err(|error| match error {
            sor_train::Error::Spec(cause) => anyhow!("{}: {cause}", path.display()),
            other => other.into(),
        })
    }
}

/// Claims a command's outputs before the work starts. None may be an input, or another output.
pub struct Outputs<'a> {
    inputs: Vec<&'a Path>,
    claimed: Vec<PathBuf>,
}

impl<'a> Outputs<'a> {
    pub fn apart_from(inputs: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        Self { inputs: inputs.into_iter().map(PathBuf::as_path).collect(), claimed: Vec::new() }
    }

    pub fn claim(&mut self, path: &Path) -> Result<Output> {
        let place = Output::destination(path);
        if self.claimed.contains(&place) {
            return Err(usage(format_args!("{} is named for two outputs", path.display())));
        }
        self.claimed.push(place);
        Ok(Output::create_apart_from(path, &self.inputs)?)
    }

    /// Claims a file for weights, which only Parquet can hold.
    pub fn claim_weights(&mut self, path: &Path) -> Result<Output> {
        let output = self.claim(path)?;
        if output.takes_csv() {
            return Err(usage("weights cannot be written as CSV; name a .parquet file"));
        }
        Ok(output)
    }
}

/// The SHA-256 of each file but standard input.
pub fn hashes<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<Vec<String>> {
    let files: Vec<_> = paths.into_iter().filter(|path| *path != Path::new("-")).collect();
    Ok(files.into_par_iter().map(|path| hash_file(path)).collect::<sor_table::Result<_>>()?)
}

/// Does `work` while `paths` are hashed, and returns its result with their [`hashes`].
pub fn hashing<'a, T: Send>(
    paths: impl IntoIterator<Item = &'a PathBuf> + Send,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<(T, Vec<String>)> {
    let (hashes, done) = rayon::join(|| hashes(paths), work);
    Ok((done?, hashes?))
}
