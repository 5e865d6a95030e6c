//! How unusual each step is, learned without labels.

use ndarray::{Array1, ArrayView2};
use sor_train::{Alarm, Result, Task, Watching};

use crate::estimator::sequence;
use crate::{Estimator, Fitted, Kind};

/// The task of an [`AnomalyDetector`].
#[derive(Clone, Copy, Debug)]
pub struct AnomalyDetection;

impl Kind for AnomalyDetection {
    fn is(task: &Task) -> bool {
        matches!(task, Task::Anomaly(_))
    }
}

/// Learns what is usual in arrays of steps x channels.
pub type AnomalyDetector = Estimator<AnomalyDetection>;

impl Default for AnomalyDetector {
    fn default() -> Self {
        Self::new()
    }
}

impl AnomalyDetector {
    /// With the default windows.
    pub fn new() -> Self {
        Self::of(Task::anomaly())
    }

    /// Raises alarms as `alarm` says, and not for one false one in 100,000 rows.
    pub fn alarm(mut self, alarm: Alarm) -> Self {
        self.task = Task::Anomaly(Watching { alarm: Some(alarm) });
        self
    }

    /// Learns from one sequence, which may hold a few anomalies.
    pub fn fit(&self, inputs: ArrayView2<f64>) -> Result<Fitted<AnomalyDetection>> {
        self.fit_chunks(&[sequence(0, inputs, None)?])
    }
}

impl Fitted<AnomalyDetection> {
    /// How unusual each step is.
    pub fn scores(&self, inputs: ArrayView2<f64>) -> Result<Array1<f64>> {
        Ok(self.model.outputs(&self.dataset(&[inputs])?, &self.context)?.into_flat())
    }

    /// Whether each step is an alarm.
    pub fn predict(&self, inputs: ArrayView2<f64>) -> Result<Vec<bool>> {
        let mut alarms = Vec::new();
        self.model.predict(&self.dataset(&[inputs])?, &self.context, |predictions| {
            alarms.extend(predictions.decisions().iter().map(|&alarm| alarm > 0));
            Ok(())
        })?;
        Ok(alarms)
    }
}
