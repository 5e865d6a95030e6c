//! Reads a predictions file. Its columns alone say what task it is for, so CSV serves too.

use sor_table::{Batch, ColumnType, Error, Kind, Result, Table};

/// The columns of a predictions file.
pub(crate) struct Predictions<'a> {
    table: &'a Table,
    pub targets: Vec<String>,
    /// The classes that have scores, with a detector's background first. Empty for numbers.
    pub classes: Vec<String>,
    /// The columns that are read, by name.
    read: Vec<(String, ColumnType)>,
}

impl<'a> Predictions<'a> {
    pub fn new(table: &'a Table) -> Result<Self> {
        if table.provenance().is_some() {
            table.expect(&[Kind::Predictions])?;
        }
        let names: Vec<&str> = table.columns().iter().map(|column| column.name.as_str()).collect();
        // A target's own column may start like one of ours.
        let after = |prefix: &str| -> Vec<String> {
            let ours = names.iter().filter(|name| !names.contains(&&*format!("pred_{name}")));
            ours.filter_map(|name| name.strip_prefix(prefix)).map(String::from).collect()
        };
        let (targets, classes) = (after("pred_"), after("score_"));
        if targets.is_empty() {
            return Err(Error::new(
                table.path(),
                "has no `pred_` column, so it is not a predictions file",
            ));
        }
        let values = if classes.is_empty() { ColumnType::Number } else { ColumnType::Text };
        let mut read: Vec<_> =
            ["step", "horizon", "scored"].map(|name| (name.to_owned(), ColumnType::Number)).into();
        for target in &targets {
            read.extend(
                ["pred_", "", "lower_", "upper_"]
                    .map(|prefix| (format!("{prefix}{target}"), values)),
            );
        }
        read.extend(classes.iter().map(|class| (format!("score_{class}"), ColumnType::Number)));
        let mut seen = std::collections::HashSet::new();
        read.retain(|(name, _)| stored_name(table, name).is_some() && seen.insert(name.clone()));
        Ok(Self { table, targets, classes, read })
    }

    /// The task that the file's metadata names, if it has any.
    pub fn stated_task(&self) -> Option<&'a str> {
        self.table.provenance()?.settings["task"]["name"].as_str()
    }

    /// Whether there is a row per horizon. A target may have that column's name too.
    pub fn is_forecast(&self) -> bool {
        self.place("horizon").is_some() && !self.targets.iter().any(|target| target == "horizon")
    }

    /// The place of the column `name` in each batch.
    pub fn place(&self, name: &str) -> Option<usize> {
        self.read.iter().position(|(other, _)| other == name)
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

    pub fn batches(&self) -> impl Iterator<Item = Result<Batch>> + Send + 'a {
        let wanted =
            self.read.iter().filter_map(|(name, to)| Some((stored_name(self.table, name)?, *to)));
        self.table.read(wanted.collect())
    }
}

fn stored_name(table: &Table, name: &str) -> Option<usize> {
    table.columns().iter().position(|column| sor_table::unguarded(&column.name) == name)
}
