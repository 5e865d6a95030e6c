//! A readout with no targets: how far the values of each layer lie from those of the training data.

mod fit;
pub(crate) mod terms;
pub(crate) mod yardstick;

use std::sync::Arc;

use ndarray::Array2;
use rayon::prelude::*;
use sor_reservoir::{Block, Real, Ruler, Yardstick};

pub(super) use self::fit::{fit, fit_apart};
use super::Variant;
use crate::running::{Running, nodes_of};
use crate::spec::{DelaySpec, LayerKind, ViewSpec};
use crate::{Context, Reservoir};

/// The most features of one yardstick, whose cost grows with their square.
const MOST_FEATURES: usize = 256;
/// The steps over which the distances of a layer that is no window are averaged, and the fewest for one that is.
const USUAL_SPAN: usize = 32;
const LEAST_SPAN: usize = 8;
pub(crate) const USUAL_UNITS: usize = 256;

/// What is usual for one layer.
#[derive(Clone, Debug, PartialEq)]
pub struct Usual {
    /// The layer, or 0 for the input.
    pub layer: usize,
    /// The steps that a distance speaks of.
    pub span: usize,
    /// The steps at the start of a sequence that have no distance.
    pub washout: usize,
    /// If its values are the inputs at some steps: how many inputs there are.
    pub inputs: Option<usize>,
    /// One for each group of its values. The farthest counts.
    pub yardsticks: Vec<Yardstick>,
}

impl Usual {
    /// One for each layer that `variant` reads, with yardsticks that have yet to be fitted.
    pub(crate) fn all(reservoir: &Reservoir, variant: &Variant, washout: usize) -> Vec<Self> {
        let of = |layer: usize| {
            let (width, spec) = (
                reservoir.stack.width(layer),
                layer.checked_sub(1).and_then(|index| reservoir.spec.expanded().nth(index)),
            );
            let source = spec.map_or(0, |own| own.wiring.source.unwrap_or(layer - 1));
            let window = spec.map_or(Some((1, 1)), |own| {
                match (own.kind, own.wiring.view, own.wiring.copies, source) {
                    (
                        LayerKind::Delay(DelaySpec { lags, degree: 1 }),
                        ViewSpec::Value | ViewSpec::Mean,
                        1,
                        0,
                    ) => Some((lags, lags * own.wiring.dilation)),
                    _ => None,
                }
            });
            let (lags, span) = window.unwrap_or((1, USUAL_SPAN));
            let (channels, most) = (width / lags, (MOST_FEATURES / lags).max(1));
            let group = |own: &[usize]| Yardstick {
                features: (0..lags)
                    .flat_map(|lag| own.iter().map(move |channel| lag * channels + channel))
                    .collect(),
                channels: (lags > 1).then_some(own.len()),
                whitening: Array2::zeros((0, 0)),
                units: Array2::zeros((0, 0)),
            };
            let yardsticks = Vec::from_iter(0..channels)
                .chunks(channels.div_ceil(channels.div_ceil(most)))
                .map(group)
                .collect();
            Self {
                layer,
                span: span.max(LEAST_SPAN),
                washout: window.map_or(washout, |_| span - 1),
                inputs: window.map(|_| channels),
                yardsticks,
            }
        };
        variant.layers().into_iter().map(of).collect()
    }

    /// The same for the readout of a stored `reservoir`.
    pub fn unfitted(reservoir: &Reservoir) -> Vec<Self> {
        Self::all(
            reservoir,
            &Variant::new(&reservoir.spec.readout, reservoir.spec.depth()),
            reservoir.spec.readout.washout.unwrap_or(0),
        )
    }
}

/// `reservoir` before any row, showing each of the layers of `all` apart.
pub(crate) fn running<T: Real>(
    reservoir: &Reservoir,
    all: &[Usual],
    context: &Context,
) -> Running<T> {
    Running::new(reservoir, None, context, |network| {
        all.iter().map(|own| nodes_of(network, [own.layer])).collect()
    })
}

/// The packed yardsticks of each of `all`.
pub(crate) fn rulers<T: Real>(all: &[Usual]) -> Arc<[Vec<Ruler<T>>]> {
    all.par_iter()
        .map(|own| own.yardsticks.iter().map(Ruler::new).collect())
        .collect::<Vec<_>>()
        .into()
}

/// The greatest of each distance over the groups of a layer.
pub(crate) fn farthest(each: impl Iterator<Item = [f64; 2]>) -> [f64; 2] {
    each.fold([0.0; 2], |most, own| [most[0].max(own[0]), most[1].max(own[1])])
}

/// The distances of each row of `block`.
pub(crate) fn distances<T: Real>(block: &Block<T>, rulers: &[Ruler<T>]) -> Vec<[f64; 2]> {
    let each: Vec<_> = rulers.par_iter().map(|ruler| block.distances(ruler)).collect();
    (0..block.rows().len()).map(|row| farthest(each.iter().map(|own| own[row]))).collect()
}
