//! The settings of one `[[layer]]` table.

use serde::{Deserialize, Serialize};
use sor_reservoir::{Activation, Delay, Statistics, View};

use super::{Given, parse};

/// A `[[layer]]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "toml::Table")]
pub struct LayerSpec {
    /// The keys of its kind.
    #[serde(flatten)]
    pub kind: LayerKind,
    /// The keys that every kind has.
    #[serde(flatten)]
    pub wiring: Wiring,
    /// An ESN's own weights, in place of drawn ones.
    #[serde(skip)]
    pub given: Given,
}

/// A kind of layer, with its own keys.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum LayerKind {
    /// An echo state network.
    Esn(EsnSpec),
    /// A self-organized reservoir.
    Sor(SorSpec),
    /// A delay line.
    Delay(DelaySpec),
    /// Running statistics.
    Pool(PoolSpec),
}

/// How a layer is placed in the stack.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Wiring {
    /// This many such layers, each with its own draw.
    pub repeat: usize,
    /// The layer that it reads, with 0 for the input. By default, the one below.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<usize>,
    /// This many independent copies side by side.
    pub copies: usize,
    /// Step n follows step n − `dilation`.
    pub dilation: usize,
    /// The copies take turns among this many dilations, each twice the one before.
    pub octaves: usize,
    /// What it sees of its source.
    pub view: ViewSpec,
    /// Whether each channel that it sees is centred on its median, compressed and standardized.
    pub squash: bool,
}

const WIRING_KEYS: [&str; 7] =
    ["repeat", "source", "copies", "dilation", "octaves", "view", "squash"];

impl Default for Wiring {
    fn default() -> Self {
        Self {
            repeat: 1,
            source: None,
            copies: 1,
            dilation: 1,
            octaves: 1,
            view: ViewSpec::Value,
            squash: false,
        }
    }
}

impl Wiring {
    /// What the copy numbered `copy` sees of its source.
    pub fn dilation_of(&self, copy: usize) -> usize {
        self.dilation << (copy % self.octaves)
    }

    /// The steps between the states that the copy numbered `copy` connects.
    pub fn view_of(&self, copy: usize) -> View {
        match self.view {
            ViewSpec::Value => View::Value,
            ViewSpec::Difference => View::Difference,
            ViewSpec::Both => View::Both,
            ViewSpec::Mean => View::Mean,
            ViewSpec::Mixed => [View::Both, View::Difference, View::Value][copy / self.octaves % 3],
        }
    }
}

/// What a layer sees of a source u, at dilation d.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ViewSpec {
    /// u(n).
    Value,
    /// u(n) − u(n − d).
    Difference,
    /// Both of those.
    Both,
    /// The mean of the last d steps.
    Mean,
    /// The copies take turns among the first three.
    Mixed,
}

/// An echo state network.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EsnSpec {
    /// Units in each copy.
    pub units: usize,
    /// γ.
    pub leak: f64,
    /// Each copy draws its leak log-uniformly, down to `leak` over this.
    pub leak_spread: f64,
    /// Input weights are uniform in ± this.
    pub input_scaling: f64,
    /// Each copy draws its input scaling log-uniformly, down to `input_scaling` over this.
    pub input_spread: f64,
    /// Biases are uniform in ± this, by default the input scaling.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bias_scaling: Option<f64>,
    /// The largest modulus of an eigenvalue of W.
    pub spectral_radius: f64,
    /// The structure of W.
    pub topology: Topology,
    /// The share of a sparse W that is not zero.
    pub connectivity: f64,
    /// The share of the units that each input reaches.
    pub input_connectivity: f64,
    /// The units' function.
    pub activation: Activation,
    /// What it learns without labels.
    pub learn: EsnLearning,
    /// Passes of intrinsic plasticity over the data.
    pub epochs: usize,
    /// Its first rate.
    pub rate_start: f64,
    /// Its last rate.
    pub rate_end: f64,
    /// The deviation that it gives each unit's output.
    pub sigma: f64,
}

impl Default for EsnSpec {
    fn default() -> Self {
        Self {
            units: 100,
            leak: 0.5,
            leak_spread: 1.0,
            input_scaling: 0.5,
            input_spread: 1.0,
            bias_scaling: None,
            spectral_radius: 0.9,
            topology: Topology::Sparse,
            connectivity: 0.2,
            input_connectivity: 1.0,
            activation: Activation::Tanh,
            learn: EsnLearning::None,
            epochs: 1,
            rate_start: 5e-4,
            rate_end: 5e-5,
            sigma: 0.2,
        }
    }
}

/// The structure of an ESN's recurrent weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Topology {
    /// Random, with most entries zero.
    Sparse,
    /// Random, dense and orthogonal.
    Orthogonal,
    /// One cycle.
    Ring,
}

/// What an ESN learns without labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EsnLearning {
    /// Nothing.
    None,
    /// Gains and biases, by intrinsic plasticity.
    Ip,
}

/// A self-organized reservoir.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SorSpec {
    /// Units in each copy.
    pub units: usize,
    /// γ.
    pub leak: f64,
    /// α. By default, `sharpness` over the summed variance of the layer's inputs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alpha: Option<f64>,
    /// α in units that suit any scale of input, by default 3.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sharpness: Option<f64>,
    /// β.
    pub beta: f64,
    /// How it learns.
    pub learn: SorLearning,
    /// Its weights before learning.
    pub init: Init,
    /// Passes over the data.
    pub epochs: usize,
    /// Units in each row of a SOM's lattice. By default the lattice is twice as wide as high.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lattice_columns: Option<usize>,
    /// η at the first step.
    pub rate_start: f64,
    /// η at the last step.
    pub rate_end: f64,
    /// b_h at the first step: by default 0.4 lattice widths, or a quarter of the units for neural gas.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub width_start: Option<f64>,
    /// b_h at the last step.
    pub width_end: f64,
}

impl Default for SorSpec {
    fn default() -> Self {
        Self {
            units: 50,
            leak: 0.5,
            alpha: None,
            sharpness: None,
            beta: 0.2,
            learn: SorLearning::Som,
            init: Init::Data,
            epochs: 2,
            lattice_columns: None,
            rate_start: 0.1,
            rate_end: 0.003,
            width_start: None,
            width_end: 0.1,
        }
    }
}

impl SorSpec {
    pub(crate) fn sharpness(&self) -> f64 {
        self.sharpness.unwrap_or(3.0)
    }

    pub(crate) fn lattice_columns(&self) -> usize {
        self.lattice_columns.unwrap_or((2.0 * self.units as f64).sqrt().round() as usize)
    }

    pub(crate) fn width_start(&self) -> f64 {
        self.width_start.unwrap_or(match self.learn {
            SorLearning::Ng => self.units as f64 / 4.0,
            _ => 0.4 * self.lattice_columns() as f64,
        })
    }
}

/// How an SOR learns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SorLearning {
    /// As a self-organizing map.
    Som,
    /// As a neural gas.
    Ng,
    /// Not at all.
    None,
}

/// An SOR's weights before learning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Init {
    /// All uniform in [0, 1].
    Uniform,
    /// Input weights are rows of the layer's input, and recurrent weights are small.
    Data,
}

/// A delay line.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DelaySpec {
    /// Steps that it keeps, the current one included.
    pub lags: usize,
    /// It also gives every product of up to this many of those values.
    pub degree: usize,
}

impl Default for DelaySpec {
    fn default() -> Self {
        Self { lags: 10, degree: 1 }
    }
}

/// Running statistics of each channel.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PoolSpec {
    /// The steps over which the quickest fade.
    pub span: f64,
    /// How many spans there are.
    pub spans: usize,
    /// Each span over the one before.
    pub ratio: f64,
    /// Which are kept.
    pub statistics: Statistics,
}

impl Default for PoolSpec {
    fn default() -> Self {
        Self { span: 16.0, spans: 3, ratio: 4.0, statistics: Statistics::All }
    }
}

impl PoolSpec {
    /// The pool of so many `inputs`, with these `thresholds` if it has any.
    pub fn pool(&self, inputs: usize, thresholds: Vec<f64>) -> sor_reservoir::Pool {
        let spans = std::iter::successors(Some(self.span), |span| Some(span * self.ratio))
            .take(self.spans)
            .collect();
        sor_reservoir::Pool { inputs, spans, statistics: self.statistics, thresholds }
    }
}

impl LayerSpec {
    /// A layer of `kind` with the default wiring.
    pub fn new(kind: LayerKind) -> Self {
        Self { kind, wiring: Wiring::default(), given: Given::default() }
    }

    /// A layer of `kind` with this `wiring`.
    pub fn wired(kind: LayerKind, wiring: Wiring) -> Self {
        Self { wiring, ..Self::new(kind) }
    }

    /// The values per step that `copy` gives, over a source of `source` channels.
    pub(crate) fn width_of(&self, copy: usize, source: usize) -> usize {
        match self.kind {
            LayerKind::Esn(EsnSpec { units, .. }) | LayerKind::Sor(SorSpec { units, .. }) => units,
            LayerKind::Pool(pool) => {
                pool.statistics.width(self.wiring.view_of(copy).width(source), pool.spans)
            }
            LayerKind::Delay(DelaySpec { lags, degree }) => {
                Delay { inputs: self.wiring.view_of(copy).width(source), lags, degree }.width()
            }
        }
    }

    pub(super) fn resolve(&mut self) {
        match &mut self.kind {
            LayerKind::Esn(esn) => esn.bias_scaling = esn.bias_scaling.or(Some(esn.input_scaling)),
            LayerKind::Sor(sor) => {
                sor.sharpness = sor.alpha.is_none().then(|| sor.sharpness());
                sor.lattice_columns = Some(sor.lattice_columns());
                sor.width_start = Some(sor.width_start());
            }
            LayerKind::Delay(_) | LayerKind::Pool(_) => {}
        }
    }
}

impl TryFrom<toml::Table> for LayerSpec {
    type Error = String;

    fn try_from(mut own: toml::Table) -> Result<Self, String> {
        let kind = own.remove("kind");
        let wiring = WIRING_KEYS.iter().filter_map(|&key| Some((key.to_owned(), own.remove(key)?)));
        let wiring = parse(wiring.collect::<toml::Table>().into())?;
        let given =
            if kind == Some("esn".into()) { Given::take(&mut own)? } else { Given::default() };
        let kind = match kind.as_ref().and_then(toml::Value::as_str) {
            Some("esn") => LayerKind::Esn(parse(own.into())?),
            Some("sor") => LayerKind::Sor(parse(own.into())?),
            Some("delay") => LayerKind::Delay(parse(own.into())?),
            Some("pool") => LayerKind::Pool(parse(own.into())?),
            _ => {
                let found = kind.map_or("missing".into(), |kind| kind.to_string());
                return Err(format!(
                    "`kind` is {found}, and must be \"esn\", \"sor\", \"delay\" or \"pool\""
                ));
            }
        };
        Ok(Self { kind, wiring, given })
    }
}
