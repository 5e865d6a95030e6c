//! Which columns are inputs, targets, the sequence and the time.

use std::fmt;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::error::listed;
use crate::{ColumnType, DateOrder, Error, Kind, Result, Table};

/// The columns that a user names. Whatever is left empty is worked out from the file.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Names or globs.
    pub inputs: Vec<String>,
    /// Names or globs.
    pub targets: Vec<String>,
    /// The column whose value changes where a new sequence starts.
    pub sequence: Option<String>,
    /// The column of dates or times.
    pub time: Option<String>,
    /// What 01/02/2024 means, where the file does not show it.
    pub dates: Option<DateOrder>,
}

impl Selection {
    /// Fills what is left open from the `roles` of a reservoir that `table` is to be used with.
    pub fn inherit(&mut self, roles: &Roles, table: &Table) {
        let there = |name: &String| table.find(name).is_some();
        if self.inputs.is_empty() {
            self.inputs.clone_from(&roles.inputs);
        }
        if self.targets.is_empty()
            && table.provenance().is_none()
            && !table.is_ts()
            && roles.targets.iter().all(there)
        {
            self.targets.clone_from(&roles.targets);
        }
        self.sequence = self.sequence.take().or(roles.sequence.clone().filter(there));
        self.time = self.time.take().or(roles.time.clone().filter(there));
    }
}

/// How the targets are to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Targets {
    /// As numbers.
    Numbers,
    /// As one label per row: from one column, or as the name of the column that exceeds ½.
    Labels,
    /// As numbers that are inputs too. With none named, every input is a target.
    Future,
    /// As numbers or as labels, whichever the file holds.
    AsStored,
    /// Not at all. They are only kept from being inputs.
    Unread,
}

/// The columns' roles, by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Roles {
    /// What a model reads.
    pub inputs: Vec<String>,
    /// What it should give.
    pub targets: Vec<String>,
    /// The column that tells sequences apart.
    pub sequence: Option<String>,
    /// The column of dates or times.
    pub time: Option<String>,
    /// Whether the labels belong to whole sequences, as in a `.ts` file.
    #[serde(default)]
    pub labels_sequences: bool,
}

impl Roles {
    /// Inputs named `u0…` and targets named `y0…`.
    pub fn numbered(inputs: usize, targets: usize) -> Self {
        let names = |letter: char, count| (0..count).map(|n| format!("{letter}{n}")).collect();
        Self { inputs: names('u', inputs), targets: names('y', targets), ..Self::default() }
    }
}

impl fmt::Display for Roles {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "inputs: {}", listed(&self.inputs))?;
        let (sequence, time) = (self.sequence.as_slice(), self.time.as_slice());
        for (role, names) in
            [("targets", &self.targets[..]), ("sequence", sequence), ("time", time)]
        {
            if !names.is_empty() {
                write!(f, "; {role}: {}", listed(names))?;
            }
        }
        Ok(())
    }
}

/// The roles in `table`, and the columns that were left without one, each with the reason.
pub(crate) fn resolve(
    table: &Table,
    selection: &Selection,
    reading: Targets,
) -> Result<(Roles, Vec<String>)> {
    let stored = stored(table, reading)?;
    let name = |index: usize| table.columns()[index].name.clone();
    let named =
        |wanted: &Option<String>| wanted.as_ref().map(|n| table.require(n).map(name)).transpose();
    let mut roles = stored.clone().unwrap_or_default();
    roles.sequence =
        named(&selection.sequence)?.or(roles.sequence).or(table.find("sequence").map(name));
    roles.time = named(&selection.time)?.or(roles.time);
    if !selection.targets.is_empty() {
        roles.targets = expand(table, &selection.targets)?;
    }
    let mut ignored = Vec::new();
    if !selection.inputs.is_empty() {
        roles.inputs = expand(table, &selection.inputs)?;
    } else if stored.is_none() {
        ignored = crate::guess::inputs_and_time(table, &mut roles)?;
    }
    if roles.time.is_none() {
        roles.time = table.columns().iter().position(|c| c.holds == ColumnType::Time).map(name);
    }
    let Roles { inputs, targets, sequence, time, .. } = &mut roles;
    inputs.retain(|input| {
        let asked_for = selection.inputs.contains(input);
        let has_place = [&*sequence, &*time].into_iter().flatten().any(|other| other == input);
        (asked_for || !has_place) && (reading == Targets::Future || !targets.contains(input))
    });
    if reading == Targets::Future {
        inputs.extend(targets.iter().filter(|t| !inputs.contains(t)).cloned().collect::<Vec<_>>());
        if targets.is_empty() {
            targets.clone_from(inputs);
        }
    }
    if roles.inputs.is_empty() {
        let names = listed(table.columns().iter().map(|column| &column.name));
        let cause = format_args!(
            "has no numeric column left as an input among {names}; name one with --input"
        );
        return Err(Error::new(table.path(), cause));
    }
    Ok((roles, ignored))
}

/// The roles that the file itself carries.
fn stored(table: &Table, reading: Targets) -> Result<Option<Roles>> {
    if table.is_ts() {
        let of = |holds| {
            table.columns()[1..].iter().filter(move |c| c.holds == holds).map(|c| c.name.clone())
        };
        let targets =
            if reading == Targets::Future { Vec::new() } else { of(ColumnType::Text).collect() };
        let inputs = of(ColumnType::Number).collect();
        return Ok(Some(Roles { inputs, targets, labels_sequences: true, ..Roles::default() }));
    }
    if table.provenance().is_none_or(|provenance| provenance.kind == Kind::States) {
        return Ok(None);
    }
    let provenance = table.expect(&[Kind::Dataset])?;
    let mut roles: Roles = provenance.setting("roles", table.path())?;
    if reading == Targets::Future && !provenance.settings["generator"].is_null() {
        roles.targets.clear();
    }
    // Other tools keep the metadata when they add or drop columns.
    roles.targets.retain(|target| table.find(target).is_some());
    Ok(Some(roles))
}

/// The columns that `patterns` name. A pattern is first tried as a name, commas and all.
fn expand(table: &Table, patterns: &[String]) -> Result<Vec<String>> {
    let mut names: Vec<String> = Vec::new();
    let split = |pattern: &String| match table.find(pattern) {
        Some(_) => vec![pattern.clone()],
        None => pattern.split(',').map(|part| part.trim().to_owned()).collect(),
    };
    for pattern in patterns.iter().flat_map(split) {
        let matching = |glob: &dyn Fn(&str) -> bool| -> Vec<usize> {
            let is_place = |c: usize| ["sequence", "step"].contains(&&*table.columns()[c].name);
            (0..table.columns().len())
                .filter(|&c| !is_place(c) && glob(&table.columns()[c].name))
                .collect()
        };
        let mut found = Vec::from_iter(table.find(&pattern));
        for (glob, fold) in
            [(WildMatch::new(&pattern), false), (WildMatch::new(&pattern.to_lowercase()), true)]
        {
            if found.is_empty() {
                found = matching(&|name| {
                    if fold { glob.matches(&name.to_lowercase()) } else { glob.matches(name) }
                });
            }
        }
        if found.is_empty() {
            table.require(&pattern)?;
        }
        for name in found.into_iter().map(|index| &table.columns()[index].name) {
            if !names.contains(name) {
                names.push(name.clone());
            }
        }
    }
    Ok(names)
}
