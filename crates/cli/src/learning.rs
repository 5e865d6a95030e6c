//! The arguments that say what is to be learned.

use std::path::Path;

use anyhow::{Result, anyhow};
use clap::{Args, ValueEnum};
use sor_table::{ColumnType, Table};
use sor_train::{Alarm, Detecting, Forecasting, Model, Spec, Task, Watching};

use sor_train::spec::MATRIX_KEYS;
use toml::Value;

use crate::errors::Blame;
use crate::usage;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum TaskName {
    /// Numbers per step, or with --per-sequence per sequence
    Regress,
    /// A label per step
    Detect,
    /// A label per sequence
    Classify,
    /// The next values of every input, unless --target narrows them
    Forecast,
    /// How unusual each step is. It needs no target, and uses any only to evaluate
    Anomaly,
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
    /// For a forecast: the period in steps, or 1 for none [default: from the times, or else the data]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    season: Option<u32>,
    #[command(flatten)]
    quantiles: Quantiles,
    /// For a regression: learn numbers that belong to whole sequences [default: if a .ts file says so]
    #[arg(long)]
    per_sequence: bool,
    /// For a detector: the label that is no event, or `none` [default: one with most of the rows]
    #[arg(long, value_name = "LABEL", allow_hyphen_values = true)]
    background: Option<String>,
    #[command(flatten)]
    alarms: Alarms,
}

#[derive(Args)]
pub struct Alarms {
    /// For a detector: report events above this probability [default: that with the best F1]. For
    /// anomalies: above this score
    #[arg(long, value_name = "P", conflicts_with = "false_alarms", allow_negative_numbers = true)]
    threshold: Option<f64>,
    /// Set that threshold for this many false alarms in 10,000 rows [for anomalies, default: 0.1]
    #[arg(long, value_name = "N")]
    false_alarms: Option<f64>,
}

impl Alarms {
    fn alarm(&self) -> Option<Alarm> {
        self.threshold.map(Alarm::Threshold).or(self.false_alarms.map(Alarm::FalseAlarms))
    }

    /// `model`, raising its alarms as these options say.
    pub fn set(&self, model: &Model) -> sor_train::Result<Model> {
        self.alarm().map_or_else(|| Ok(model.clone()), |alarm| model.with_alarm(alarm))
    }
}

#[derive(Args)]
pub struct Quantiles {
    /// For a forecast: also give these quantiles, such as 0.1,0.5,0.9
    #[arg(long = "quantiles", value_name = "LEVELS", value_delimiter = ',', value_parser = level)]
    levels: Vec<f64>,
}

fn level(text: &str) -> Result<f64, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|level| 0.0 < *level && *level < 1.0)
        .ok_or("a level lies between 0 and 1")
}

impl Quantiles {
    /// Each level once, the lowest first.
    pub fn levels(&self) -> Vec<f64> {
        let mut levels = self.levels.clone();
        levels.sort_by(f64::total_cmp);
        levels.dedup();
        levels
    }
}

impl TaskArguments {
    pub fn resolve(&self, table: &Table) -> Result<Task> {
        let (season, quantiles) =
            (self.season.map(|season| season as usize), self.quantiles.levels());
        let forecasts = self.horizon.is_some() || season.is_some() || !quantiles.is_empty();
        let detecting =
            Detecting { background: self.background.clone(), alarm: self.alarms.alarm() };
        let of_sequences = table.sequence_targets();
        let task = match (self.task, forecasts) {
            (Some(TaskName::Forecast), _) | (None, true) => Task::Forecast(Forecasting {
                horizon: self.horizon.unwrap_or(1) as usize,
                season,
                quantiles,
            }),
            (Some(_), true) => {
                return Err(usage("--horizon, --season and --quantiles are for --task forecast"));
            }
            (Some(TaskName::Detect), _) => return self.refuse_others(Task::Detect(detecting)),
            (Some(TaskName::Anomaly), _) if self.background.is_none() => {
                return self.refuse_others(Task::Anomaly(Watching { alarm: detecting.alarm }));
            }
            (Some(TaskName::Anomaly), _) => Task::anomaly(),
            (Some(TaskName::Classify), _) => Task::Classify,
            (None, _) if of_sequences == Some(ColumnType::Text) && !self.per_sequence => {
                Task::Classify
            }
            (Some(TaskName::Regress) | None, _)
                if self.per_sequence || of_sequences == Some(ColumnType::Number) =>
            {
                Task::RegressSequences
            }
            (Some(TaskName::Regress) | None, _) => Task::Regress,
        };
        if detecting != Detecting::default() {
            return Err(usage(
                "--background is for --task detect, and --threshold and --false-alarms for that or --task anomaly",
            ));
        }
        self.refuse_others(task)
    }

    fn refuse_others(&self, task: Task) -> Result<Task> {
        if self.per_sequence && task != Task::RegressSequences {
            Err(usage("--per-sequence is for --task regress"))
        } else {
            Ok(task)
        }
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

    /// The TOML document at `path`, with the matrices that it names, and this seed if one was given.
    pub fn document(&self, path: &Path) -> Result<toml::Table> {
        let mut document = sor_table::read_text(path)?
            .parse::<toml::Table>()
            .map_err(|cause| anyhow!("{}: {cause}", path.display()))?;
        let layers = document
            .get_mut("layer")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
            .filter_map(Value::as_table_mut);
        for (_, value) in layers
            .flat_map(|layer| layer.iter_mut())
            .filter(|(key, _)| MATRIX_KEYS.contains(&key.as_str()))
        {
            // A matrix that is written out has a line for each row.
            if let Some(name) = value.as_str().filter(|text| !text.contains('\n')) {
                *value = sor_table::read_text(&path.with_file_name(name))?.into();
            }
        }
        document.extend(self.seed.map(|seed| ("seed".into(), seed.into())));
        Ok(document)
    }

    pub fn spec(&self, path: &Path) -> Result<Spec> {
        Spec::try_from(self.document(path)?).blame(path)
    }
}
