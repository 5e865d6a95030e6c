//! Which columns are inputs, targets, the sequence and the time.

mod guess;
mod keys;
mod names;
mod useless;

use sor_series::{Error, Reading, Result, Roles, Setting, Targets, listed, quoted};
use wildmatch::WildMatch;

use self::guess::Preview;
pub(crate) use self::keys::separate_files;
pub(crate) use self::names::{could_place_rows, date_parts, is_hour, is_time_of_day};
pub(crate) use self::useless::useless_inputs;
use crate::source::Columns;
use crate::{ColumnType, Kind, Table};

/// The columns that a user names. Whatever is left empty is worked out from the file.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default)]
pub struct Selection {
    /// Names or globs.
    pub inputs: Vec<String>,
    /// Names or globs.
    pub targets: Vec<String>,
    /// Names or globs of inputs that are known ahead.
    pub known: Vec<String>,
    /// The columns that together tell sequences apart, or `none`.
    pub sequence: Vec<String>,
    /// The column that is the same for sequences which must be held out together.
    pub group: Option<String>,
    /// The column of dates or times, or `none`.
    pub time: Option<String>,
}

impl Selection {
    /// Fills what is left open from the `roles` of a reservoir that `table` is to be used with.
    pub fn inherit(&mut self, roles: &Roles, table: &Table) {
        let there = |name: &String| table.find(name).is_some();
        let is_foreign = table.provenance().is_none() && !table.has_cases();
        for (own, theirs, applies) in [
            (&mut self.inputs, &roles.inputs, true),
            (&mut self.targets, &roles.targets, is_foreign),
            (&mut self.known, &roles.known, true),
            (&mut self.sequence, &roles.sequence, true),
        ] {
            if own.is_empty() && applies && (theirs.iter().all(there) || *theirs == roles.inputs) {
                own.clone_from(theirs);
            }
        }
        self.time = self.time.take().or(roles.time.clone().filter(there));
    }
}

/// The roles in `table`, and the columns that were left without one, each with the reason.
pub(crate) fn resolve(
    table: &Table,
    selection: &Selection,
    reading: Reading,
) -> Result<(Roles, Vec<String>)> {
    let (stored, forecasts) = (stored(table, reading.targets)?, reading.targets == Targets::Future);
    let mut roles = stored.clone().unwrap_or_default();
    for (role, named) in [
        (&mut roles.targets, &selection.targets),
        (&mut roles.known, &selection.known),
        (&mut roles.inputs, &selection.inputs),
    ] {
        if !named.is_empty() {
            *role = expand(table, named)?;
        }
    }
    let group = selection.group.as_ref().map(|name| table.require(name)).transpose()?;
    roles.group = group.map(|column| table.columns()[column].name.clone());
    let sample = find_places(table, selection, &mut roles, true)?;
    let mut ignored = Vec::new();
    if selection.inputs.is_empty() && stored.is_none() {
        ignored = sample
            .map_or_else(|| Preview::new(table, &roles), Ok)?
            .inputs(&mut roles, reading.targets);
    }
    let Roles { inputs, targets, known, sequence, time, group, .. } = &mut roles;
    inputs.retain(|input| {
        let has_place = sequence.iter().chain(&*time).chain(&*group).any(|other| other == input);
        (selection.inputs.contains(input) || !has_place) && (forecasts || !targets.contains(input))
    });
    if let Some(name) = known.iter().find(|name| selection.targets.contains(name) || !forecasts) {
        let cause = format_args!(
            "{} can be known ahead only if it is an input of a forecast; leave it out of those named",
            quoted(name)
        );
        return Err(Error::new(table.path(), cause).settled_by(Setting::Known));
    }
    if forecasts {
        inputs.extend(Vec::from_iter(
            targets.iter().chain(&*known).filter(|name| !inputs.contains(name)).cloned(),
        ));
        if targets.is_empty() {
            targets.clone_from(inputs);
        }
        targets.retain(|target| !known.contains(target));
    }
    if roles.inputs.is_empty() {
        let names = listed(table.columns().iter().map(|column| &column.name));
        let cause = format_args!("has no numeric column left as an input among {names}; name one");
        return Err(Error::new(table.path(), cause).settled_by(Setting::Input));
    }
    Ok((roles, ignored))
}

/// Fills in the time, if it `wants_time`, and the sequence. Returns any sample that it took.
pub(crate) fn find_places<'a>(
    table: &'a Table,
    selection: &Selection,
    roles: &mut Roles,
    wants_time: bool,
) -> Result<Option<Preview<'a>>> {
    let name = |index: usize| table.columns()[index].name.clone();
    let is_none = |name: &String| name == "none" && table.find(name).is_none();
    let (no_time, no_keys) =
        (selection.time.iter().any(is_none), selection.sequence.iter().any(is_none));
    if let Some(time) = &selection.time {
        roles.time = (!no_time).then(|| table.require(time).map(name)).transpose()?;
    }
    if no_keys {
        roles.sequence.clear();
    } else if !selection.sequence.is_empty() {
        let named = split(table, &selection.sequence).map(|key| table.require(&key).map(name));
        roles.sequence = named.collect::<Result<_>>()?;
    } else if roles.sequence.is_empty() {
        roles.sequence.extend(table.find("sequence").map(name));
    }
    let wants_time = wants_time && roles.time.is_none() && !no_time;
    let wants_keys = roles.sequence.is_empty() && !no_keys;
    if table.is_stream()
        || table.has_cases()
        || table.provenance().is_some()
        || !wants_time && !wants_keys
    {
        let dated = table.columns().iter().position(|column| column.holds == ColumnType::Time);
        roles.time = roles.time.take().or(dated.filter(|_| wants_time).map(name));
        return Ok(None);
    }
    let sample = Preview::new(table, roles)?;
    let is_free = |roles: &Roles, column: usize| {
        let taken = [&roles.inputs, &roles.targets, &roles.known, &roles.sequence];
        !taken
            .into_iter()
            .flatten()
            .chain(&roles.time)
            .any(|other| *other == table.columns()[column].name)
    };
    if wants_time {
        roles.time = sample.time(|column| is_free(roles, column))?.map(name);
    }
    if wants_keys {
        let counter = || sample.counter(|column| !roles.targets.contains(&name(column))).map(name);
        let clock = Roles { time: roles.time.clone().or_else(counter), ..Roles::default() };
        let clock = clock
            .time
            .is_some()
            .then(|| Columns::new(table, &clock, Targets::Unread))
            .transpose()?;
        let mut keys = keys::find(&sample, clock.as_ref(), |column| is_free(roles, column))?;
        if keys.is_empty() && roles.time.is_none() {
            keys.extend(table.partitions().filter(|&column| {
                is_free(roles, column)
                    && sample.holds(column) == ColumnType::Text
                    && !sample.name(column).counts()
            }));
        }
        roles.sequence = keys.into_iter().map(name).collect();
        if roles.sequence.is_empty() && table.files().len() == 1 {
            roles.sequence.extend(roles.group.clone());
        }
    }
    Ok(Some(sample))
}

/// The roles that the file itself carries.
fn stored(table: &Table, targets: Targets) -> Result<Option<Roles>> {
    if table.has_cases() {
        let channels =
            table.columns().iter().filter(|c| c.holds == ColumnType::Number && c.name != "label");
        let label = table.find("label").filter(|_| targets != Targets::Future);
        return Ok(Some(Roles {
            inputs: channels.map(|column| column.name.clone()).collect(),
            targets: label.map(|_| "label".into()).into_iter().collect(),
            labels_sequences: table.sequence_targets().is_some(),
            ..Roles::default()
        }));
    }
    if table.provenance().is_none_or(|provenance| provenance.kind == Kind::States) {
        return Ok(None);
    }
    let provenance = table.expect(&[Kind::Dataset])?;
    let mut roles: Roles = provenance.setting("roles", table.path())?;
    if targets == Targets::Future && !provenance.settings["generator"].is_null() {
        roles.targets.clear();
    }
    // Other tools keep the metadata when they add or drop columns.
    roles.targets.retain(|target| table.find(target).is_some());
    Ok(Some(roles))
}

/// The names in `lists`. Each is first tried as one name, commas and all.
fn split(table: &Table, lists: &[String]) -> impl Iterator<Item = String> {
    lists.iter().flat_map(|list| match table.find(list) {
        Some(_) => vec![list.clone()],
        None => list.split(',').map(|part| part.trim().to_owned()).collect(),
    })
}

/// The columns that `patterns` name.
fn expand(table: &Table, patterns: &[String]) -> Result<Vec<String>> {
    let mut names: Vec<String> = Vec::new();
    for pattern in split(table, patterns) {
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
