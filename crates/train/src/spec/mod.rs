//! A model's settings. A [`Spec`] is checked when it is made, so holding one proves it valid.

mod check;
mod given;
mod layer;

use std::ops::Deref;
use std::str::FromStr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::given::{Given, MATRIX_KEYS};
pub use self::layer::{
    DelaySpec, EsnLearning, EsnSpec, Init, LayerKind, LayerSpec, PoolSpec, SorLearning, SorSpec,
    Topology, ViewSpec, Wiring,
};
use crate::{Error, Result};
pub use sor_reservoir::{Activation, Statistics};

/// Valid settings. It is read from TOML, and gives its fields through [`Fields`].
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "toml::Table")]
pub struct Spec {
    /// As they were given, so that a default follows the setting that it depends on when that changes.
    given: Fields,
    resolved: Fields,
}

impl PartialEq for Spec {
    fn eq(&self, other: &Self) -> bool {
        self.resolved == other.resolved
    }
}

impl Serialize for Spec {
    fn serialize<S: serde::Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        self.resolved.serialize(to)
    }
}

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
    /// Whether the layers also read the model's last outputs, for which the targets stand in while it
    /// is fitted. A forecaster so learns one step, and makes the others by feeding itself.
    pub feedback: bool,
    /// The deviation of the noise that is added to the scaled inputs while the readout is fitted.
    pub noise: f64,
    /// For forecasts: the `[history]` table, which has each series scaled by its own past.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history: Option<HistorySpec>,
    /// For a forecast with feedback: the `[local]` table, which runs the layers on each part of a ring of columns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local: Option<LocalSpec>,
    /// The `[[layer]]` tables, bottom first.
    #[serde(rename = "layer")]
    pub layers: Vec<LayerSpec>,
    /// The `[readout]` table.
    pub readout: ReadoutSpec,
}

impl Default for Fields {
    fn default() -> Self {
        let (precision, layers, readout) = Default::default();
        Self {
            seed: 1,
            standardize: true,
            precision,
            per_column: false,
            feedback: false,
            noise: 0.0,
            history: None,
            local: None,
            layers,
            readout,
        }
    }
}

/// A transform that scales each series by its own past, and shows the readout that past.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HistorySpec {
    /// The recent values that are read. By default they cover the seasons and twice the horizon.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lags: Option<usize>,
    /// Whether to work on logarithms, under which growth and seasons that multiply only add.
    pub log: bool,
    /// Whether to take each series' seasonal pattern out, and add it to the forecast.
    pub adjust: bool,
    /// What the readout gives the change from, and toward which a large ridge draws it.
    pub start: Start,
    /// Whether to read the time of day, of the week and of the year.
    pub calendar: bool,
}

/// Local reservoirs: the columns are a ring, and each run of the layers forecasts a few from their neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LocalSpec {
    /// The columns that each run forecasts.
    pub width: usize,
    /// The columns on each side of those that it also reads.
    pub overlap: usize,
    /// Whether all runs have one readout and one scale, as suits a system that is alike everywhere.
    pub shared: bool,
}

impl LocalSpec {
    /// Whether it suits a ring of so many `columns`.
    pub fn fits(self, columns: usize) -> bool {
        columns.is_multiple_of(self.width) && self.width + 2 * self.overlap <= columns
    }
}

impl Default for LocalSpec {
    fn default() -> Self {
        Self { width: 8, overlap: 6, shared: true }
    }
}

/// What a forecast on a series' own past starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Start {
    /// The last value, or with a season still in the series its running mean.
    Level,
    /// A level that is smoothed as far as suits each series. The readout also reads the slope.
    Smooth,
    /// The value one season earlier.
    Season,
}

impl Default for HistorySpec {
    fn default() -> Self {
        Self { lags: None, log: false, adjust: false, start: Start::Level, calendar: true }
    }
}

/// What a readout's fit makes small.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Loss {
    /// The squared error, so that it gives the mean outcome.
    #[default]
    Squared,
    /// The absolute error, so that it gives the median one and minds no outliers.
    Absolute,
    /// The squared error, but an output that is past a target on its bound has none. Labels lie on
    /// their bounds, and so do numbers that are capped.
    Margin,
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
    /// What the fit makes small.
    pub loss: Loss,
    /// Whether its features are standardized, so that the ridge treats large and small ones alike.
    pub standardize: bool,
    /// Whether the washout is answered by a second readout, which is fitted to the first steps of runs.
    pub opening: bool,
    /// The most rows that are fitted. They are drawn evenly from the sequences.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<usize>,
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
    /// For anomalies: the passes in which its units learn, by default 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epochs: Option<usize>,
    /// For anomalies: the most units of each layer, by default 256.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub units: Option<usize>,
}

impl Default for ReadoutSpec {
    fn default() -> Self {
        let (washout, ridge, loss, rows, forgetting) = Default::default();
        Self {
            layers: Layers::All,
            input: true,
            washout,
            ridge,
            loss,
            rows,
            standardize: false,
            opening: false,
            average: false,
            relative: false,
            interval: 0.9,
            epochs: None,
            units: None,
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
    pub fn new(given: Fields) -> Result<Self> {
        check::fields(&given).map_err(Error::Spec)?;
        let mut resolved =
            Fields { per_column: given.per_column || given.history.is_some(), ..given.clone() };
        resolved.layers.iter_mut().for_each(LayerSpec::resolve);
        Ok(Self { given, resolved })
    }

    /// A changed copy. Defaults that depend on other settings are worked out again.
    pub fn with(&self, change: impl FnOnce(&mut Fields)) -> Result<Self> {
        let mut fields = self.given.clone();
        change(&mut fields);
        Self::new(fields)
    }

    /// The spec as a TOML document, with every default written out.
    pub fn to_toml(&self) -> String {
        toml::to_string(&self.resolved).expect("checked settings fit in TOML")
    }
}

impl Fields {
    /// The settings of each layer, with every table repeated as often as it says.
    pub fn expanded(&self) -> impl Iterator<Item = &LayerSpec> {
        self.layers.iter().flat_map(|table| std::iter::repeat_n(table, table.wiring.repeat))
    }

    /// Whether the readout is fitted on a sample of the rows that is held in memory, and not on sums.
    pub(crate) fn holds_rows(&self) -> bool {
        self.history.is_some() || self.readout.loss != Loss::Squared || self.readout.standardize
    }

    /// Whether the readout is fitted by QR, which pays only where the states are exact and the ridge may be tiny.
    pub(crate) fn is_exact(&self) -> bool {
        self.precision == Precision::F64
            && !self.holds_rows()
            && self.readout.forgetting.is_none()
            && self.readout.ridge.is_none_or(|ridge| ridge < 1e-7)
    }

    /// The top layer of each readout that it asks for: one, or with `layers = "each"` every layer.
    pub fn tops(&self) -> std::ops::RangeInclusive<usize> {
        let lowest = if self.readout.layers == Layers::Each { 1 } else { self.depth() };
        lowest..=self.depth()
    }

    /// The number of layers.
    pub fn depth(&self) -> usize {
        self.layers.iter().map(|table| table.wiring.repeat).sum()
    }
}

impl Deref for Spec {
    type Target = Fields;

    fn deref(&self) -> &Fields {
        &self.resolved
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
        let layers = layers.into_iter().enumerate().map(layer).collect::<Result<_>>()?;
        Self::new(Fields { layers, ..parse(table.into()).map_err(Error::Spec)? })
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
