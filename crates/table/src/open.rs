//! From a table to a dataset: to learn from, or for a model that has learned.

use std::collections::HashMap;

use sor_series::{
    Cursor, Dataset, Error, Profile, Reading, Result, Roles, Targets, listed, quoted, runs_of,
};

use crate::roles::{self, Selection, separate_files};
use crate::source::Columns;
use crate::{ColumnType, Kind, Table};

/// What a model needs of the data that it runs on.
#[derive(Clone, Copy, Debug)]
pub struct Needs<'a> {
    /// Its columns. Only the inputs have to be there.
    pub roles: &'a Roles,
    /// How it reads them.
    pub reading: Reading,
    /// What its training data was like.
    pub profile: &'a Profile,
}

impl Table {
    /// The table as a dataset to learn from, with the roles that `selection` leaves open worked out.
    pub fn dataset(&self, selection: &Selection, reading: Reading) -> Result<Dataset> {
        let (mut roles, mut ignored) = roles::resolve(self, selection, reading)?;
        let mut dataset = self.with_roles(roles.clone(), reading, None)?;
        let is_guessed =
            selection.inputs.is_empty() && (self.provenance().is_none() && !self.has_cases());
        let useless = roles::useless_inputs(&dataset, reading, is_guessed);
        if !useless.is_empty() && useless.len() < roles.inputs.len() {
            let is_useless = |name: &String| useless.iter().any(|(other, _)| other == name);
            roles.inputs.retain(|input| !is_useless(input));
            roles.known.retain(|input| !is_useless(input));
            if reading.targets == Targets::Future && selection.targets.is_empty() {
                roles.targets.retain(|target| !is_useless(target));
            }
            ignored.extend(
                useless.iter().map(|(name, reason)| format!("{} ({reason})", quoted(name))),
            );
            drop(dataset);
            dataset = self.with_roles(roles, reading, None)?;
        }
        if !ignored.is_empty() {
            dataset.notes.add(format!("not used: {}", ignored.join(", ")));
        }
        Ok(dataset)
    }

    /// The table as a dataset for a model. `selection` may name another sequence or time.
    pub fn dataset_for(&self, needs: Needs, selection: &Selection) -> Result<Dataset> {
        self.with_roles(self.roles_for(needs, selection)?, needs.reading, Some(needs.profile))
    }

    /// As [`Table::dataset_for`], of a stream. The sequences in `cursors` go on from there.
    pub fn stream_for(
        &self,
        needs: Needs,
        selection: &Selection,
        cursors: HashMap<String, Cursor>,
    ) -> Result<Dataset> {
        let roles = self.roles_for(needs, selection)?;
        let mut columns = Columns::new(self, &roles, needs.reading.targets)?;
        let is_unreadable = |&(time, to): &(usize, ColumnType)| {
            to == ColumnType::Time
                && (self.columns()[time].holds != to && self.spelling().time_format.is_none()
                    || self.check_dates(time).is_err())
        };
        if !needs.profile.axis.as_ref().is_some_and(|axis| axis.is_dated()) {
            columns.pass_times_on();
        } else if columns.time.as_ref().is_some_and(is_unreadable) {
            self.notes
                .add("one row does not show how the times are written, so gaps in them go unseen");
            columns.pass_times_on();
        }
        let source = Box::new(columns.clone());
        let mut dataset =
            Dataset::stream(self.path(), source, roles, needs.reading, (needs.profile, cursors));
        self.describe(&mut dataset, &columns, needs.reading);
        Ok(dataset)
    }

    fn roles_for(&self, needs: Needs, selection: &Selection) -> Result<Roles> {
        let mut roles = needs.roles.clone();
        let channels =
            self.columns().iter().filter(|c| c.holds == ColumnType::Number && c.name != "label");
        let is_numbered = roles.inputs.iter().zip(1..).all(|(name, n)| *name == format!("c{n}"));
        if self.has_cases() && is_numbered && channels.clone().count() > roles.inputs.len() {
            let (found, needed) = (channels.count(), roles.inputs.len());
            return Err(Error::new(
                self.path(),
                format_args!("has {found} channels, and the model reads {needed}"),
            ));
        }
        let absent: Vec<String> =
            roles.sequence.iter().filter(|name| self.find(name).is_none()).cloned().collect();
        roles.sequence.retain(|name| !absent.contains(name));
        (roles.time, roles.group) = (roles.time.filter(|name| self.find(name).is_some()), None);
        roles::find_places(self, selection, &mut roles, needs.roles.time.is_some())?;
        if roles.sequence.is_empty()
            && !absent.is_empty()
            && absent != ["sequence"]
            && self.files().len() == 1
        {
            self.notes.add(format!(
                "there is no column {}, so all rows are one sequence",
                listed(&absent)
            ));
        }
        Ok(roles)
    }

    fn with_roles(
        &self,
        roles: Roles,
        reading: Reading,
        earlier: Option<&Profile>,
    ) -> Result<Dataset> {
        if self.provenance().is_some_and(|provenance| provenance.kind != Kind::States) {
            self.expect(&[Kind::Dataset])?;
        }
        let mut columns = Columns::new(self, &roles, reading.targets)?;
        columns.files = separate_files(self, &columns, reading)?;
        let groups = roles.group.as_ref().map(|name| self.groups(&columns, name)).transpose()?;
        let roles = Roles { time: columns.time.and(roles.time), ..roles };
        let mut dataset =
            Dataset::new(self.path(), Box::new(columns.clone()), roles, reading, earlier)?;
        dataset.groups = groups.unwrap_or_default();
        self.describe(&mut dataset, &columns, reading);
        Ok(dataset)
    }

    fn describe(&self, dataset: &mut Dataset, columns: &Columns, reading: Reading) {
        let is_number = |column: &usize| self.columns()[*column].holds == ColumnType::Number;
        dataset.has_numeric_labels =
            matches!(&columns.targets[..], [Some(only)] if is_number(only));
        for (target, has) in dataset.has_target.iter_mut().enumerate() {
            *has = reading.targets == Targets::Future
                || columns.targets.get(target).is_some_and(Option::is_some);
        }
        dataset.notes.take().into_iter().for_each(|note| self.notes.add(note));
        dataset.notes = self.notes.clone();
    }

    /// The value of the column `name` in each sequence.
    fn groups(&self, columns: &Columns, name: &str) -> Result<HashMap<String, String>> {
        let wanted = columns.keys.iter().copied().chain([self.require(name)?]);
        let mut groups = HashMap::new();
        for batch in self.read(&wanted.map(|column| (column, ColumnType::Key)).collect::<Vec<_>>())
        {
            let batch = batch?;
            let (group, keys) = batch.columns.split_last().expect("the group is wanted");
            let sequences = columns.sequence(&batch, keys)?;
            for (group, run) in runs_of(group) {
                let own = sequences.as_ref().map(|ids| runs_of(&ids.slice(run.start, run.len())));
                for (id, rows) in own.unwrap_or(vec![("0".into(), 0..1)]) {
                    if *groups.entry(id.clone()).or_insert_with(|| group.clone()) != group {
                        let cause = format_args!(
                            "sequence {} is in more than one {}",
                            quoted(&id),
                            quoted(name)
                        );
                        return Err(batch.origin.error(run.start + rows.start, cause));
                    }
                }
            }
        }
        Ok(groups)
    }
}
