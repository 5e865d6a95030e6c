//! A model's settings. A [`Spec`] is checked when it is made, so holding one proves it valid.

mod check;
mod layer;

use std::ops::Deref;
use std::path::Path;
use std::str::FromStr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::layer::{
    DelaySpec, EsnLearning, EsnSpec, Init, LayerKind, LayerSpec, SorLearning, SorSpec, Topology,
    ViewSpec, Wiring,
};
use crate::{Error, Result};

/// Valid settings. It is read from TOML, and gives its fields through [`Fields`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "toml::Table")]
pub struct Spec(Fields);

/// Settings that have not been checked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Fields {
    /// Selects every random draw.
    pub seed: u64,
    /// Whether inputs are centred and scaled by the training data.
    pub standardize: bool,
    /// The float type of the states.
    pub precision: Precision,
    /// For forecasts: one model of a single channel, which learns from each column and runs on each.
    pub per_column: bool,
    /// The `[[layer]]` tables, bottom first.
    #[serde(rename = "layer")]
    pub tables: Vec<LayerSpec>,
    /// The `[readout]` table.
    pub readout: ReadoutSpec,
}

impl Default for Fields {
    fn default() -> Self {
        let (precision, tables, readout) = Default::default();
        Self { seed: 1, standardize: true, precision, per_column: false, tables, readout }
    }
}

/// The float type of the states. Sums and solves are always `f64`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// Single precision.
    #[default]
    F32,
    /// Double precision.
    F64,
}

/// The linear readout, y(n) = W_out [1; x(n); u(n)].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReadoutSpec {
    /// The layers that it reads.
    pub layers: Layers,
    /// Whether it also reads the input.
    pub input: bool,
    /// Steps at the start of each sequence that are neither fitted nor scored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub washout: Option<usize>,
    /// Added to the diagonal of the centred sums. With none given, validation chooses it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ridge: Option<f64>,
    /// Whether each copy of the top layer gets a readout of its own, and their outputs are averaged.
    pub average: bool,
    /// Whether a forecast is fitted as the change from the last value, so that a large ridge draws
    /// it toward that value and not toward the mean.
    pub relative: bool,
    /// The share of outcomes that a forecast's interval should hold.
    pub interval: f64,
    /// Makes the readout go on learning from the targets that it sees while it predicts, by
    /// recursive least squares. Each step multiplies the weight of older rows by this factor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forgetting: Option<f64>,
}

impl Default for ReadoutSpec {
    fn default() -> Self {
        let (washout, ridge, forgetting) = Default::default();
        Self {
            layers: Layers::All,
            input: true,
            washout,
            ridge,
            average: false,
            relative: false,
            interval: 0.9,
            forgetting,
        }
    }
}

/// The layers that a readout reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layers {
    /// The last one.
    Top,
    /// Every one.
    All,
    /// In a sweep: one trial per layer, with that layer as the top.
    Each,
}

impl Spec {
    /// Checks `fields`, and fills in the defaults that depend on other settings.
    pub fn new(mut fields: Fields) -> Result<Self> {
        check::fields(&fields).map_err(Error::Spec)?;
        fields.tables.iter_mut().for_each(LayerSpec::resolve);
        Ok(Self(fields))
    }

    /// A changed copy.
    pub fn with(&self, change: impl FnOnce(&mut Fields)) -> Result<Self> {
        let mut fields = self.0.clone();
        change(&mut fields);
        Self::new(fields)
    }

    /// The spec as a TOML document, with every default written out.
    pub fn to_toml(&self) -> String {
        toml::to_string(&self.0).expect("checked settings fit in TOML")
    }
}

impl Fields {
    /// The settings of each layer, with every table repeated as often as it says.
    pub fn layers(&self) -> impl Iterator<Item = &LayerSpec> {
        self.tables.iter().flat_map(|table| std::iter::repeat_n(table, table.wiring.repeat))
    }

    /// The number of layers.
    pub fn depth(&self) -> usize {
        self.tables.iter().map(|table| table.wiring.repeat).sum()
    }
}

impl Deref for Spec {
    type Target = Fields;

    fn deref(&self) -> &Fields {
        &self.0
    }
}

impl TryFrom<toml::Table> for Spec {
    type Error = Error;

    fn try_from(mut table: toml::Table) -> Result<Self> {
        let layers = match table.remove("layer") {
            None => Vec::new(),
            Some(toml::Value::Array(layers)) => layers,
            Some(_) => {
                return Err(Error::Spec(
                    "write each layer as `[[layer]]`, with double brackets".into(),
                ));
            }
        };
        let layer = |(index, layer): (usize, toml::Value)| {
            parse(layer).map_err(|cause| Error::Spec(format!("layer {}: {cause}", index + 1)))
        };
        let tables = layers.into_iter().enumerate().map(layer).collect::<Result<_>>()?;
        Self::new(Fields { tables, ..parse(table.into()).map_err(Error::Spec)? })
    }
}

impl FromStr for Spec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.parse::<toml::Table>()
            .map_err(|cause| Error::Spec(cause.to_string()))
            .and_then(Self::try_from)
    }
}

/// The TOML document at `path`.
pub fn read_table(path: &Path) -> Result<toml::Table> {
    let text = sor_table::read_text(path)?;
    Ok(text.parse().map_err(|cause: toml::de::Error| {
        sor_table::Error::new(path, cause.to_string().trim_end())
    })?)
}

/// Deserializes `value`, with an error on one line that names the key.
pub fn parse<T: DeserializeOwned>(value: toml::Value) -> std::result::Result<T, String> {
    value.try_into().map_err(|cause| {
        let cause =
            cause.to_string().trim_end().replace('\n', " ").replace("unknown field", "unknown key");
        cause.replace(
            "invalid type: sequence,",
            "found a list, which only a sweep or a search takes;",
        )
    })
}
