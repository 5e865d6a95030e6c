//! Reservoirs and models as files of named arrays.

mod load;
mod save;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use sor_table::{Kind, Table, read_arrays};

use self::load::Arrays;
use crate::{Model, Reservoir, Result};

/// The content of a reservoir or model file.
#[derive(Clone, Debug)]
pub enum Stored {
    /// Layers alone.
    Reservoir(Box<Reservoir>),
    /// Layers and a readout.
    Model(Box<Model>),
}

impl Stored {
    /// Reads `path`, which must be of one of `kinds`, and checks its arrays against its spec.
    pub fn load(path: &Path, kinds: &[Kind]) -> Result<Self> {
        let (table, provenance) = Table::open_own(path, kinds)?;
        let mut arrays = Arrays { path, by_name: HashMap::new() };
        for array in read_arrays(&table)? {
            if let Some(twin) = arrays.by_name.insert((array.layer, array.name.clone()), array) {
                return Err(arrays.fault(format_args!(
                    "it has the array `{}` of layer {} twice",
                    twin.name, twin.layer
                )));
            }
        }
        let reservoir = arrays
            .reservoir(provenance.setting("spec", path)?, provenance.setting("roles", path)?)?;
        let stored = match provenance.kind {
            Kind::Model => Self::Model(Box::new(arrays.model(reservoir, &provenance)?)),
            _ => Self::Reservoir(Box::new(reservoir)),
        };
        match arrays.by_name.keys().min() {
            Some((layer, name)) => Err(arrays.fault(format_args!(
                "the spec has no place for the array `{name}` of layer {layer}"
            ))),
            None => Ok(stored),
        }
    }

    /// The layers, to fit a new readout on. A model's chosen ridge and washout are not carried over.
    pub fn into_reservoir(self) -> Result<Reservoir> {
        let model = match self {
            Self::Reservoir(reservoir) => return Ok(*reservoir),
            Self::Model(model) => model,
        };
        let spec = model
            .spec()
            .with(|fields| (fields.readout.ridge, fields.readout.washout) = (None, None))?;
        Ok(Reservoir { spec, ..Arc::unwrap_or_clone(model.reservoir) })
    }

    /// The layers.
    pub fn reservoir(&self) -> &Reservoir {
        match self {
            Self::Reservoir(reservoir) => reservoir,
            Self::Model(model) => model.reservoir(),
        }
    }
}

impl Model {
    /// Reads a model file.
    pub fn load(path: &Path) -> Result<Self> {
        match Stored::load(path, &[Kind::Model])? {
            Stored::Model(model) => Ok(*model),
            Stored::Reservoir(_) => unreachable!("only models were asked for"),
        }
    }
}

fn part_name(name: &str, copy: usize, copies: usize) -> String {
    if copies == 1 { name.into() } else { format!("{name}.{copy}") }
}
