//! Reads a predictions file. Its metadata says what task it is for, and in CSV its layout does.

use std::collections::HashMap;

use sor_series::{Error, Result};
use sor_table::{Batch, ColumnType, Kind, Table};

/// What the rows of a predictions file hold.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Form {
    Values,
    /// An anomaly score, and alarms.
    Anomalies,
    /// A row per horizon, with the quantiles of these levels, each as its columns' prefix has it.
    Forecasts(Vec<(f64, String)>),
    /// Decisions among the classes that have scores, with any background first.
    Labels(Vec<String>),
}

/// The columns of a predictions file.
pub(crate) struct Predictions<'a> {
    pub table: &'a Table,
    pub targets: Vec<String>,
    pub form: Form,
    /// The column of times, if there is one.
    pub time: Option<usize>,
    /// The columns that are read, and the place of each among those by its name.
    read: Vec<(usize, ColumnType)>,
    places: HashMap<&'a str, usize>,
}

impl<'a> Predictions<'a> {
    pub fn new(table: &'a Table) -> Result<Self> {
        let settings = table
            .provenance()
            .map(|_| table.expect(&[Kind::Predictions]))
            .transpose()?
            .map(|own| &own.settings);
        let names: Vec<&str> =
            table.columns().iter().map(|column| sor_table::unguarded(&column.name)).collect();
        let stored: HashMap<&str, usize> = names.iter().copied().zip(0..).collect();
        // The time follows `step`, and like a target's own column it may start as one of ours does.
        let first = (0..names.len())
            .find(|&at| {
                names[at].starts_with("pred_") && table.columns()[at].holds != ColumnType::Time
            })
            .unwrap_or(names.len());
        let ours =
            || names[first..].iter().filter(|name| !stored.contains_key(&*format!("pred_{name}")));
        let after = |prefix: &str| {
            Vec::from_iter(ours().filter_map(|name| name.strip_prefix(prefix)).map(String::from))
        };
        let stated = settings.and_then(|own| {
            serde_json::from_value::<Vec<String>>(own["roles"]["targets"].clone()).ok()
        });
        let targets = stated
            .filter(|all| {
                !all.is_empty()
                    && all.iter().all(|own| stored.contains_key(&*format!("pred_{own}")))
            })
            .unwrap_or_else(|| after("pred_"));
        let Some(target) = targets.first() else {
            return Err(Error::new(
                table.path(),
                "has no `pred_` column, so it is not a predictions file",
            ));
        };
        let level = |name: &&str| {
            Some((
                name.strip_prefix('q')?.strip_suffix(&**target)?.strip_suffix('_')?.parse().ok()?,
                name.strip_suffix(&**target)?.into(),
            ))
        };
        let (classes, forecasts) =
            (after("score_"), || Form::Forecasts(ours().filter_map(level).collect()));
        let form = match settings.and_then(|own| own["task"]["name"].as_str()) {
            Some("regress" | "regress per sequence") => Form::Values,
            Some("forecast") => forecasts(),
            _ if targets == ["anomaly"] && classes == ["anomaly"] => Form::Anomalies,
            _ if !classes.is_empty() => Form::Labels(classes),
            _ if stored.contains_key("horizon") && !targets.iter().any(|own| own == "horizon") => {
                forecasts()
            }
            _ => Form::Values,
        };

        let mut wanted = Vec::from(
            ["step", "horizon", "scored"].map(|name| (name.to_owned(), ColumnType::Number)),
        );
        wanted.push(("sequence".into(), ColumnType::Key));
        let (mut prefixes, mut values) = (vec!["pred_", ""], ColumnType::Number);
        match &form {
            Form::Values => {}
            Form::Anomalies => {
                values = ColumnType::Text;
                wanted.extend(
                    ["score_anomaly", "threshold"].map(|name| (name.into(), ColumnType::Number)),
                );
            }
            Form::Forecasts(levels) => prefixes.extend(
                ["lower_", "upper_", "scale_"]
                    .into_iter()
                    .chain(levels.iter().map(|(_, prefix)| &**prefix)),
            ),
            Form::Labels(classes) => {
                values = ColumnType::Text;
                wanted.extend(classes.iter().flat_map(|class| {
                    ["score", "prob"]
                        .map(|prefix| (format!("{prefix}_{class}"), ColumnType::Number))
                }));
            }
        }
        wanted.splice(
            0..0,
            targets.iter().flat_map(|target| {
                prefixes.iter().map(move |prefix| (format!("{prefix}{target}"), values))
            }),
        );
        let (mut read, mut places) = (Vec::new(), HashMap::new());
        for (column, to) in
            wanted.iter().filter_map(|(name, to)| Some((*stored.get(&**name)?, *to)))
        {
            places.entry(names[column]).or_insert_with(|| {
                read.push((column, to));
                read.len() - 1
            });
        }
        let time = (0..first).find(|&at| !["sequence", "step", "horizon"].contains(&names[at]));
        Ok(Self { table, targets, form, time, read, places })
    }

    /// Whether there is a label for every step, and not for each sequence.
    pub fn is_per_step(&self) -> Result<bool> {
        let stated = self.table.provenance().and_then(|own| own.settings["task"]["name"].as_str());
        stated.map_or_else(|| crate::scoring::has_every_step(self), |task| Ok(task != "classify"))
    }

    /// Whether the first class is a background. Before there were probabilities, it always was.
    pub fn has_background(&self) -> bool {
        self.form == Form::Anomalies
            || self.table.find("in_event").is_some()
            || self
                .classes()
                .first()
                .is_some_and(|class| self.place(&format!("prob_{class}")).is_none())
    }

    /// The classes that have scores.
    pub fn classes(&self) -> &[String] {
        match &self.form {
            Form::Labels(classes) => classes,
            Form::Values | Form::Anomalies | Form::Forecasts(_) => &[],
        }
    }

    /// The stretches of `batch` that each lie in one sequence, with its name.
    pub fn sequences(&self, batch: &Batch) -> Vec<(String, std::ops::Range<usize>)> {
        self.place("sequence").map_or(vec![(String::new(), 0..batch.rows())], |place| {
            sor_series::runs_of(&batch.columns[place])
        })
    }

    /// The place of the column `name` in each batch.
    pub fn place(&self, name: &str) -> Option<usize> {
        self.places.get(name).copied()
    }

    /// The column `name` of `batch`, if the file has it.
    pub fn numbers<'b>(&self, batch: &'b Batch, name: &str) -> Option<&'b [f64]> {
        self.place(name).map(|place| batch.numbers(place))
    }

    /// The class named at `row` of the column `name`. One with no scores is added to `classes`.
    pub fn class(
        &self,
        batch: &Batch,
        (name, row): (usize, usize),
        classes: &mut Vec<String>,
    ) -> Option<usize> {
        let label = sor_table::unguarded(batch.text(name, row)?);
        Some(classes.iter().position(|class| class == label).unwrap_or_else(|| {
            classes.push(label.into());
            classes.len() - 1
        }))
    }

    pub fn batches(&self) -> impl Iterator<Item = Result<Batch>> + Send + use<> {
        self.table.read(&self.read)
    }

    /// How many columns those have.
    pub fn columns_read(&self) -> usize {
        self.read.len()
    }

    /// As [`Predictions::batches`], with any column of times last.
    pub fn batches_with_times(&self) -> impl Iterator<Item = Result<Batch>> + use<> {
        let holds = |time: usize| {
            Some((time, self.table.columns()[time].holds))
                .filter(|(_, own)| *own != ColumnType::Text)
        };
        self.table.read(&Vec::from_iter(self.read.iter().copied().chain(self.time.and_then(holds))))
    }
}
