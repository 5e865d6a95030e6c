//! Recursive least squares with forgetting. With λ the factor and x the features and a 1:
//!
//! ```text
//! k = P x / (λ + xᵀ P x)      W ← W + k (y − Wᵀ x)ᵀ      P ← (P − k xᵀ P) / λ
//! ```

use std::collections::VecDeque;

use faer::{ColRef, Mat};

use super::Readout;
use crate::encoding::Encoding;
use crate::transform::Frame;

#[derive(Clone, Debug)]
pub(super) struct Online {
    pub weights: Mat<f64>,
    /// P.
    pub inverse: Mat<f64>,
    forgetting: f64,
    /// Forgetting inflates P along directions that the data leaves still. It pauses once P is as
    /// large as with no data at all and a small ridge.
    largest_trace: f64,
}

/// One step, until all the targets of its outputs have arrived.
#[derive(Clone, Debug)]
pub(super) struct Lesson {
    /// `None` in the washout.
    features: Option<Vec<f64>>,
    /// The targets that outputs of 0 stand for, and what outputs of 1 add to those.
    zeros: Vec<f64>,
    scales: Vec<f64>,
    /// The step's own targets.
    targets: Vec<f64>,
}

impl Lesson {
    pub fn new(features: Option<&[f64]>, frame: &Frame, targets: &[f64]) -> Self {
        let mut zeros = vec![0.0; frame.channel.outputs.len()];
        frame.decode(0, &mut zeros);
        let scales = (0..zeros.len()).map(|output| frame.scaling(output).1).collect();
        Self { features: features.map(Vec::from), zeros, scales, targets: targets.into() }
    }
}

impl Online {
    pub fn new(readout: &Readout) -> Option<Self> {
        let inverse = readout.inverse.clone()?;
        Some(Self {
            weights: readout.weights.clone(),
            largest_trace: inverse.nrows() as f64
                / readout.spec.ridge.unwrap_or(0.0).clamp(1e-9, 1e-2),
            inverse,
            forgetting: readout.spec.forgetting?,
        })
    }

    /// Takes a series' next step, and learns from the oldest of those `waiting` if that is complete.
    pub fn observe(&mut self, waiting: &mut VecDeque<Lesson>, lesson: Lesson, encoding: &Encoding) {
        waiting.push_back(lesson);
        if waiting.len() <= encoding.lookahead() {
            return;
        }
        let (oldest, answers) =
            (&waiting[0], waiting.range(encoding.aheads()).flat_map(|lesson| &lesson.targets));
        let each = answers.zip(&oldest.zeros).zip(&oldest.scales);
        let wanted: Vec<f64> =
            each.map(|((target, zero), scale)| (target - zero) / scale).collect();
        if let Some(features) = waiting.pop_front().and_then(|oldest| oldest.features)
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
