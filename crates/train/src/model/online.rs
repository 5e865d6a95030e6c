//! Recursive least squares with forgetting. With λ the factor and x the features and a 1:
//!
//! ```text
//! k = P x / (λ + xᵀ P x)      W ← W + k (y − Wᵀ x)ᵀ      P ← (P − k xᵀ P) / λ
//! ```

use std::collections::VecDeque;

use faer::{ColRef, Mat};

use super::Model;
use crate::encoding::Place;

#[derive(Clone, Debug)]
pub(super) struct Online {
    pub weights: Mat<f64>,
    /// P.
    pub inverse: Mat<f64>,
    forgetting: f64,
    /// Forgetting inflates P along directions that the data leaves still. It pauses once P is as
    /// large as with no data at all and a small ridge.
    largest_trace: f64,
    horizon: usize,
    /// A forecast's features and targets of the last steps, until their future has arrived.
    waiting: VecDeque<(Option<Vec<f64>>, Vec<f64>)>,
}

impl Online {
    pub fn new(model: &Model) -> Option<Self> {
        let inverse = model.readout.inverse.clone()?;
        Some(Self {
            weights: model.readout.weights.clone(),
            largest_trace: inverse.nrows() as f64 / model.ridge().unwrap_or(0.0).clamp(1e-9, 1e-2),
            inverse,
            forgetting: model.readout.spec.forgetting?,
            horizon: model.task().horizon(),
            waiting: VecDeque::new(),
        })
    }

    pub fn restart(&mut self) {
        self.waiting.clear();
    }

    /// Takes one step's targets, and its features unless it lies in the washout.
    pub fn observe(&mut self, features: Option<&Vec<f64>>, targets: &[f64], places: &[Place]) {
        self.waiting.push_back((features.cloned(), targets.to_vec()));
        if self.waiting.len() <= self.horizon {
            return;
        }
        let answers =
            self.waiting.iter().skip(self.horizon.min(1)).flat_map(|(_, targets)| targets);
        let wanted: Vec<f64> =
            answers.zip(places).map(|(target, (_, mean, scale))| (target - mean) / scale).collect();
        if let Some((Some(features), _)) = self.waiting.pop_front()
            && wanted.len() == places.len()
            && wanted.iter().all(|value| value.is_finite())
        {
            self.update(ColRef::from_slice(&features), &wanted);
        }
    }

    fn update(&mut self, x: ColRef<f64>, wanted: &[f64]) {
        let direction: Vec<f64> = (&self.inverse * x).iter().copied().collect();
        let spread: f64 = direction.iter().zip(x.iter()).map(|(d, x)| d * x).sum();
        if spread.is_nan() || spread <= 0.0 {
            return;
        }
        let trace = self.inverse.diagonal().column_vector().sum();
        let forgetting = if trace < self.largest_trace { self.forgetting } else { 1.0 };
        let gain = (forgetting + spread).recip();
        let outputs = self.weights.transpose() * x;
        for (k, wanted) in wanted.iter().enumerate() {
            let step = gain * (wanted - outputs[k]);
            self.weights
                .col_as_slice_mut(k)
                .iter_mut()
                .zip(&direction)
                .for_each(|(w, d)| *w += step * d);
        }
        // The same product on both sides of the diagonal keeps P exactly symmetric.
        let growth = forgetting.recip();
        for (j, &b) in direction.iter().enumerate() {
            let column = self.inverse.col_as_slice_mut(j).iter_mut().zip(&direction);
            column.for_each(|(p, &a)| *p = (*p - a * b * gain) * growth);
        }
    }
}
