//! Trials as a data frame: filtering them, grouping them, and finding the best setting.

use std::collections::BTreeMap;

use polars::prelude::*;
use serde::Deserialize;
use sor_series::{Cell, Records};

/// Conditions on columns, all of which must hold.
pub(crate) type Filter = BTreeMap<String, Condition>;

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub(crate) enum Condition {
    Is(Cell),
    OneOf(Vec<Cell>),
    Within(Bounds),
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Bounds {
    min: Option<f64>,
    max: Option<f64>,
}

impl Condition {
    fn holds(&self, cell: &Cell) -> bool {
        let equal = |other: &Cell| {
            other == cell || other.number().is_some() && other.number() == cell.number()
        };
        match self {
            Self::Is(value) => equal(value),
            Self::OneOf(values) => values.iter().any(equal),
            Self::Within(Bounds { min, max }) => cell
                .number()
                .is_some_and(|v| min.is_none_or(|min| v >= min) && max.is_none_or(|max| v <= max)),
        }
    }
}

/// Some trials.
#[derive(Clone, Debug)]
pub(crate) struct Trials {
    frame: DataFrame,
    /// The columns that make up a setting: `layer`, and those that a sweep varied.
    pub settings: Vec<String>,
}

/// What is wrong with a layout, given the trials.
pub(crate) type Outcome<T> = Result<T, String>;

fn column(name: &str, cells: Vec<&Cell>) -> Column {
    let all = |test: fn(&Cell) -> bool| cells.iter().all(|cell| **cell == Cell::Null || test(cell));
    let name = PlSmallStr::from_str(name);
    if all(|cell| matches!(cell, Cell::Int(_))) {
        Column::new(
            name,
            cells
                .iter()
                .map(|cell| if let Cell::Int(value) = cell { Some(*value) } else { None })
                .collect::<Vec<_>>(),
        )
    } else if all(|cell| cell.number().is_some()) {
        Column::new(name, cells.iter().map(|cell| cell.number()).collect::<Vec<_>>())
    } else if all(|cell| matches!(cell, Cell::Bool(_))) {
        Column::new(
            name,
            cells
                .iter()
                .map(|cell| (**cell != Cell::Null).then_some(**cell == Cell::Bool(true)))
                .collect::<Vec<_>>(),
        )
    } else {
        Column::new(
            name,
            cells
                .iter()
                .map(|cell| (**cell != Cell::Null).then(|| cell.to_string()))
                .collect::<Vec<_>>(),
        )
    }
}

impl Trials {
    /// The rows of all of `files`, in which the columns `varied` are settings.
    pub fn new(files: &[Records], varied: Vec<String>) -> Outcome<Self> {
        let mut names: Vec<&String> = Vec::new();
        for name in files.iter().flat_map(Records::names) {
            names.extend((!names.contains(&name)).then_some(name));
        }
        let cells = |name: &str| files.iter().flat_map(|file| file.cells(name)).collect();
        let frame = DataFrame::new_infer_height(
            names.iter().map(|name| column(name, cells(name))).collect(),
        );
        let mut settings = vec!["layer".to_owned()];
        varied
            .into_iter()
            .for_each(|name| settings.extend((!settings.contains(&name)).then_some(name)));
        settings.retain(|name| names.contains(&name));
        Ok(Self { frame: frame.map_err(|cause| cause.to_string())?, settings })
    }

    pub fn len(&self) -> usize {
        self.frame.height()
    }

    pub fn has(&self, name: &str) -> bool {
        self.frame.column(name).is_ok_and(|column| column.null_count() < column.len())
    }

    fn column(&self, name: &str) -> Outcome<&Column> {
        self.frame.column(name).map_err(|_| {
            format!(
                "the trials have no column `{name}`; they have {:?}",
                self.frame.get_column_names()
            )
        })
    }

    pub fn cell(&self, name: &str, row: usize) -> Outcome<Cell> {
        Ok(match self.column(name)?.get(row).unwrap_or(AnyValue::Null) {
            AnyValue::Boolean(value) => value.into(),
            AnyValue::Int64(value) => Cell::Int(value),
            AnyValue::Float64(value) => value.into(),
            other => other.get_str().into(),
        })
    }

    /// The column `name`, with NaN for what is not a number.
    pub fn numbers(&self, name: &str) -> Outcome<Vec<f64>> {
        (0..self.len()).map(|row| Ok(self.cell(name, row)?.number().unwrap_or(f64::NAN))).collect()
    }

    fn with(&self, frame: PolarsResult<DataFrame>) -> Outcome<Self> {
        Ok(Self {
            frame: frame.map_err(|cause| cause.to_string())?,
            settings: self.settings.clone(),
        })
    }

    /// The trials that pass `filter`, which must be some.
    pub fn filter(&self, filter: &Filter) -> Outcome<Self> {
        let mut kept = self.clone();
        for (name, condition) in filter {
            let mask = (0..kept.len())
                .map(|row| Ok(condition.holds(&kept.cell(name, row)?)))
                .collect::<Outcome<Vec<bool>>>()?;
            kept =
                self.with(kept.frame.filter(&BooleanChunked::from_slice("kept".into(), &mask)))?;
            if kept.len() == 0 {
                return Err(format!("no trial has the `{name}` that it asks for"));
            }
        }
        Ok(kept)
    }

    /// The rows of each combination of values of `keys`, in the order that they first appear.
    fn group_rows(&self, keys: &[&str]) -> Outcome<Vec<Vec<IdxSize>>> {
        let mut keys = keys.to_vec();
        keys.iter().try_for_each(|key| self.column(key).map(drop))?;
        keys.sort_unstable();
        keys.dedup();
        if keys.is_empty() {
            return Ok(vec![(0..self.len() as IdxSize).collect()]);
        }
        let grouped = self.frame.group_by_stable(keys).map_err(|cause| cause.to_string())?;
        let rows = grouped.get_groups().iter().map(|group| match group {
            GroupsIndicator::Idx((_, rows)) => rows.to_vec(),
            GroupsIndicator::Slice([first, length]) => (first..first + length).collect(),
        });
        Ok(rows.collect())
    }

    fn take(&self, rows: Vec<IdxSize>) -> Outcome<Self> {
        self.with(self.frame.take(&IdxCa::from_vec("rows".into(), rows)))
    }

    pub fn groups(&self, keys: &[&str]) -> Outcome<Vec<Self>> {
        self.group_rows(keys)?.into_iter().map(|rows| self.take(rows)).collect()
    }

    /// The column by which settings are chosen: held-out error where there is some, and never test error.
    pub fn criterion(&self) -> &'static str {
        let filled = |name: &str| {
            self.frame.column(name).map_or(0, |column| column.len() - column.null_count())
        };
        sor_eval::criterion(self.len() - filled("error"), filled)
    }

    /// For each model and dataset, and each value of `apart`, the trials of the setting with the
    /// least mean of `criterion`. A setting with a failed trial comes last.
    pub fn best(&self, apart: &[&str], criterion: Option<&str>) -> Outcome<Self> {
        let keys: Vec<&str> = ["model", "dataset"]
            .into_iter()
            .filter(|key| self.has(key))
            .chain(apart.iter().copied())
            .collect();
        let mut kept = Vec::new();
        for rows in self.group_rows(&keys)? {
            let group = self.take(rows.clone())?;
            let errors = group.numbers(criterion.unwrap_or(group.criterion()))?;
            let settings =
                group.group_rows(&self.settings.iter().map(String::as_str).collect::<Vec<_>>())?;
            let best = sor_eval::best_setting(
                settings.iter().map(|rows| rows.iter().map(|&row| errors[row as usize])),
            );
            kept.extend(
                settings
                    .get(best.unwrap_or(0))
                    .into_iter()
                    .flatten()
                    .map(|&row| rows[row as usize]),
            );
        }
        self.take(kept)
    }

    /// The mean of `name` for each seed.
    pub fn by_seed(&self, name: &str) -> Outcome<BTreeMap<i64, f64>> {
        let (seeds, values) = (self.numbers("seed")?, self.numbers(name)?);
        let mean = |rows: Vec<IdxSize>| {
            (
                seeds[rows[0] as usize] as i64,
                sor_eval::mean(rows.iter().map(|&row| values[row as usize])),
            )
        };
        Ok(self.group_rows(&["seed"])?.into_iter().map(mean).collect())
    }

    /// The different values of `name`, numbers in order and text as it first appears.
    pub fn levels(&self, name: &str) -> Outcome<Vec<Cell>> {
        let levels =
            self.group_rows(&[name])?.into_iter().map(|rows| self.cell(name, rows[0] as usize));
        let mut levels: Vec<Cell> = levels.collect::<Outcome<_>>()?;
        levels.retain(|level| *level != Cell::Null);
        levels.sort_by(|a, b| a.number().unwrap_or(0.0).total_cmp(&b.number().unwrap_or(0.0)));
        Ok(levels)
    }
}
