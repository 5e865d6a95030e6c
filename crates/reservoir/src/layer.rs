//! What a stack of layers is: weights and settings, as plain values.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::Sparse;

/// Layers over an input, bottom first. Layers count from 1, and 0 names the input.
#[derive(Clone, Debug, PartialEq)]
pub struct Stack {
    /// The number of input channels.
    pub inputs: usize,
    /// The layers. Each reads the input or an earlier layer.
    pub layers: Vec<Layer>,
}

impl Stack {
    /// How many values `layer` gives per step.
    pub fn width(&self, layer: usize) -> usize {
        layer.checked_sub(1).map_or(self.inputs, |index| self.layers[index].width())
    }
}

/// One or more independent parts that read the same source, with their outputs side by side.
#[derive(Clone, Debug, PartialEq)]
pub struct Layer {
    /// The layer that this one reads.
    pub source: usize,
    /// The copies of a bank, or just one part.
    pub parts: Vec<Part>,
}

impl Layer {
    /// A layer of one undilated part.
    pub fn single(source: usize, body: Body) -> Self {
        Self { source, parts: vec![Part { filter: Filter::default(), dilation: 1, body }] }
    }

    /// For ESNs: the largest modulus of an eigenvalue of any part's W.
    pub fn spectral_radius(&self) -> Option<f64> {
        self.parts
            .iter()
            .filter_map(|part| {
                if let Body::Esn(esn) = &part.body { Some(esn.w.spectral_radius()) } else { None }
            })
            .reduce(f64::max)
    }

    /// How many values the layer gives per step.
    pub fn width(&self) -> usize {
        self.parts.iter().map(|part| part.body.width()).sum()
    }
}

/// A reservoir, a delay line or a pool, and how it sees its source.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    /// Applied to the source before the body reads it.
    pub filter: Filter,
    /// Step n follows step n − `dilation`, in the body and in the filter's differences.
    pub dilation: usize,
    /// What computes the part's output.
    pub body: Body,
}

/// The kinds of part.
#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    /// An echo state network.
    Esn(Esn),
    /// A self-organized reservoir.
    Sor(Sor),
    /// A delay line.
    Delay(Delay),
    /// Running statistics.
    Pool(Pool),
}

impl Body {
    /// How many values the part gives per step.
    pub fn width(&self) -> usize {
        match self {
            Self::Esn(esn) => esn.w.units(),
            Self::Sor(sor) => sor.v.nrows(),
            Self::Delay(delay) => delay.width(),
            Self::Pool(pool) => pool.statistics.width(pool.inputs, pool.spans.len()),
        }
    }
}

/// An echo state network, with γ the `leak` and f the `activation`:
///
/// ```text
/// x̃(n) = f(W_in [1; u(n)] + W x(n−1))      (1)
/// x(n) = (1 − γ) x(n−1) + γ x̃(n)           (2)
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Esn {
    /// W_in: units x (1 + inputs), bias first.
    pub w_in: Array2<f64>,
    /// W: units x units.
    pub w: Sparse,
    /// γ, in (0, 1].
    pub leak: f64,
    /// f.
    pub activation: Activation,
    /// x before a sequence starts, if that is not zero.
    pub start: Option<Vec<f64>>,
}

/// The function that an ESN unit applies to its weighted sum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Activation {
    /// The hyperbolic tangent.
    #[default]
    Tanh,
    /// None: a linear reservoir.
    Identity,
}

/// A self-organized reservoir of radial-basis units, with γ the `leak`:
///
/// ```text
/// x̃ᵢ(n) = exp(−α ‖v_inᵢ − u(n)‖² − β ‖vᵢ − x(n−1)‖²)      (3)
/// x(n)  = (1 − γ) x(n−1) + γ x̃(n)                          (2)
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Sor {
    /// The input that each unit prefers: units x inputs.
    pub v_in: Array2<f64>,
    /// The previous state that each unit prefers: units x units.
    pub v: Array2<f64>,
    /// α, the weight of the input distance.
    pub alpha: f64,
    /// β, the weight of the recurrent distance.
    pub beta: f64,
    /// γ, in (0, 1].
    pub leak: f64,
}

/// The last `lags` inputs, newest first and zero before a sequence starts, then every product of
/// up to `degree` of those values. Degree 2 or more makes a nonlinear vector autoregression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delay {
    /// Channels per step.
    pub inputs: usize,
    /// Steps that are kept, the current one included.
    pub lags: usize,
    /// The most factors in one term.
    pub degree: usize,
}

impl Delay {
    /// The two factors of each product, which are earlier terms.
    pub fn products(&self) -> Vec<(u32, u32)> {
        let taps = (self.inputs * self.lags) as u32;
        let mut products = Vec::new();
        // The terms of the last degree with their last factors, which never decrease in a term.
        let mut terms: Vec<(u32, u32)> = (0..taps).map(|tap| (tap, tap)).collect();
        for _ in 1..self.degree {
            for (term, last) in std::mem::take(&mut terms) {
                for tap in last..taps {
                    terms.push((taps + products.len() as u32, tap));
                    products.push((term, tap));
                }
            }
        }
        products
    }

    /// The number of terms, or `usize::MAX` if that overflows.
    pub fn width(&self) -> usize {
        let taps = self.inputs.saturating_mul(self.lags);
        let with_constant = (1..=self.degree)
            .try_fold(1usize, |terms, k| Some(terms.checked_mul(taps.checked_add(k)?)? / k));
        with_constant.map_or(usize::MAX, |terms| terms - 1)
    }
}

/// Statistics of each channel over its recent past, which fade and never drop out.
#[derive(Clone, Debug, PartialEq)]
pub struct Pool {
    /// Channels per step.
    pub inputs: usize,
    /// The steps over which they fade, shortest first.
    pub spans: Vec<f64>,
    /// Which are kept.
    pub statistics: Statistics,
    /// For [`Statistics::All`], each channel's threshold.
    pub thresholds: Vec<f64>,
}

/// What a [`Pool`] gives, span by span and then channel by channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Statistics {
    /// The mean, the mean absolute step, the share of steps above a threshold, and the peak.
    All,
    /// The mean.
    Mean,
    /// The last value less the mean, over the deviation.
    Scaled,
    /// The first span's mean, its excess over each other's and over the sequence's so far, and the step.
    Trend,
}

impl Statistics {
    /// The values per step, of so many `inputs` and `spans`.
    pub fn width(self, inputs: usize, spans: usize) -> usize {
        match self {
            Self::All => 4 * spans * inputs,
            Self::Mean | Self::Scaled => spans * inputs,
            Self::Trend => (spans + 1) * inputs + 1,
        }
    }
}

/// A part's view of its source.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    /// Values, differences or both.
    pub view: View,
    /// One row `[a, b, c, d]` per viewed channel, which maps v to (asinh((v − a) / b) − c) / d.
    pub squash: Option<Array2<f64>>,
}

/// What a part sees of a source u, at dilation d.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum View {
    /// u(n).
    #[default]
    Value,
    /// u(n) − u(n − d), which is zero for a sequence's first d steps.
    Difference,
    /// The values, then the differences.
    Both,
    /// The mean of the last d steps, or of those that the sequence has had.
    Mean,
}

impl View {
    /// The channels that this view makes of `source` channels.
    pub fn width(self, source: usize) -> usize {
        if self == Self::Both { 2 * source } else { source }
    }
}
