//! A trained model, and the ways to use it.

mod batch;
mod drift;
mod events;
mod free_run;
mod live;
mod online;
mod predictions;

use std::sync::Arc;

use faer::Mat;
use ndarray::Array2;
use sor_table::Roles;

pub use self::batch::score_together;
pub use self::drift::Drift;
pub use self::events::Events;
pub use self::live::Live;
pub use self::predictions::Predictions;
use crate::encoding::Encoding;
use crate::readout::pooling::Pooling;
use crate::spec::{Layers, ReadoutSpec};
use crate::{Reservoir, Spec, Task, Variant};

/// Scaling, layers, pooling for a classifier, and a linear readout.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub(crate) reservoir: Arc<Reservoir>,
    pub(crate) roles: Roles,
    pub(crate) encoding: Encoding,
    pub(crate) readout: Readout,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Readout {
    /// With the washout and the ridge as they turned out.
    pub spec: ReadoutSpec,
    pub top: usize,
    /// (features + 1) x outputs, bias last.
    pub weights: Mat<f64>,
    /// For `detect`: the score above which each class is reported.
    pub thresholds: Vec<f64>,
    /// For a forecast: what to add to each output for the ends of its interval.
    pub intervals: Vec<[f64; 2]>,
    pub pooling: Option<Pooling>,
    /// For a readout that goes on learning: the inverse of its regularized sums.
    pub inverse: Option<Mat<f64>>,
}

impl Model {
    /// The scaling and the layers.
    pub fn reservoir(&self) -> &Reservoir {
        &self.reservoir
    }

    /// What the outputs mean.
    pub fn task(&self) -> Task {
        self.encoding.task
    }

    /// The columns that it reads and gives.
    pub fn roles(&self) -> &Roles {
        &self.roles
    }

    /// The classes, in the order of their scores. For `detect`, the first is the background.
    pub fn classes(&self) -> &[String] {
        &self.encoding.classes
    }

    /// The ridge that was given or chosen. Averaged readouts may each have chosen their own.
    pub fn ridge(&self) -> Option<f64> {
        self.readout.spec.ridge
    }

    /// The steps at the start of each sequence that are not scored.
    pub fn washout(&self) -> usize {
        self.readout.spec.washout.unwrap_or(0)
    }

    /// The settings that make this model again, with the washout and the ridge filled in.
    pub fn spec(&self) -> Spec {
        let cut = |fields: &mut crate::spec::Fields| {
            fields.readout = self.readout.spec;
            let mut room = self.readout.top;
            fields.tables.retain_mut(|table| {
                table.wiring.repeat = table.wiring.repeat.min(room);
                room -= table.wiring.repeat;
                table.wiring.repeat > 0
            });
        };
        self.reservoir.spec.with(cut).expect("the lower layers of a valid spec are valid")
    }

    /// W_out: outputs x (1 + features), bias first. Its outputs are in standard deviations.
    pub fn w_out(&self) -> Array2<f64> {
        let (rows, outputs) = self.readout.weights.shape();
        Array2::from_shape_fn((outputs, rows), |(k, j)| {
            self.readout.weights[((j + rows - 1) % rows, k)]
        })
    }

    pub(crate) fn variant(&self) -> Variant {
        let ReadoutSpec { layers, input, ridge, .. } = self.readout.spec;
        Variant { top: self.readout.top, below: layers == Layers::All, input, ridge }
    }
}
