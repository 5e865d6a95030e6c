//! A spec with some of its values left open.

use sor_series::Cell;
use sor_train::{Result, Spec};
use toml::{Table, Value};

/// The table that a key lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Home {
    Top,
    History,
    Local,
    Layer(usize),
    Readout,
}

/// A key whose value is open.
#[derive(Clone, Debug)]
pub(crate) struct Slot {
    pub place: Home,
    pub key: String,
    /// Its column among the trials: the key, after `layer2_` or the like if there are several tables.
    pub name: String,
    /// What the document has there.
    pub options: Value,
}

#[derive(Clone, Debug)]
pub(crate) struct Template {
    pub document: Table,
    /// Top-level keys first, then the history, then layers from the bottom, then the readout.
    pub slots: Vec<Slot>,
}

pub(crate) fn layers(document: &mut Table) -> impl Iterator<Item = &mut Table> {
    document
        .get_mut("layer")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
        .filter_map(Value::as_table_mut)
}

fn table_at(document: &mut Table, place: Home) -> Option<&mut Table> {
    match place {
        Home::Top => Some(document),
        Home::Layer(index) => document.get_mut("layer")?.get_mut(index)?.as_table_mut(),
        Home::Local => document.get_mut("local")?.as_table_mut(),
        Home::History => document.get_mut("history")?.as_table_mut(),
        Home::Readout => document.get_mut("readout")?.as_table_mut(),
    }
}

impl Template {
    /// Opens every value of `document` that passes `is_open`.
    pub fn new(mut document: Table, is_open: impl Fn(&Value) -> bool) -> Self {
        let tables = layers(&mut document).count();
        let mut slots = Vec::new();
        for place in [Home::Top, Home::History, Home::Local]
            .into_iter()
            .chain((0..tables).map(Home::Layer))
            .chain([Home::Readout])
        {
            for (key, value) in
                table_at(&mut document, place).into_iter().flat_map(|table| table.iter())
            {
                let name = match place {
                    Home::Top
                        if ["layer", "history", "local", "readout"].contains(&key.as_str()) =>
                    {
                        continue;
                    }
                    Home::Local => format!("local_{key}"),
                    Home::History => format!("history_{key}"),
                    Home::Layer(index) if tables > 1 => format!("layer{}_{key}", index + 1),
                    _ => key.clone(),
                };
                slots.extend(is_open(value).then(|| Slot {
                    place,
                    key: key.clone(),
                    name,
                    options: value.clone(),
                }));
            }
        }
        Self { document, slots }
    }

    /// The spec with a value in each slot.
    pub fn fill(&self, values: &[Value]) -> Result<Spec> {
        let mut document = self.document.clone();
        for (slot, value) in self.slots.iter().zip(values) {
            table_at(&mut document, slot.place)
                .expect("the slot's table")
                .insert(slot.key.clone(), value.clone());
        }
        Spec::try_from(document)
    }

    /// The names of the slots, but for `seed`, which every trial has a column for.
    pub fn varied(&self) -> Vec<&str> {
        self.slots.iter().map(|slot| slot.name.as_str()).filter(|name| *name != "seed").collect()
    }

    /// `values` as the cells of a trial.
    pub fn cells(&self, values: &[Value]) -> Vec<(String, Cell)> {
        self.slots.iter().map(|slot| slot.name.clone()).zip(values.iter().map(cell)).collect()
    }
}

pub(crate) fn cell(value: &Value) -> Cell {
    match value {
        Value::Boolean(value) => Cell::Bool(*value),
        Value::Integer(value) => Cell::Int(*value),
        Value::Float(value) => (*value).into(),
        Value::String(value) => value.as_str().into(),
        other => other.to_string().into(),
    }
}
