//! Numbers, at every step or for whole sequences.

use ndarray::{Array2, ArrayView2};
use sor_train::{Error, Result, Task};

use crate::estimator::sequence;
use crate::{Estimator, Fitted, Kind};

/// The task of a [`Regressor`].
#[derive(Clone, Copy, Debug)]
pub struct Regression;

impl Kind for Regression {
    fn is(task: &Task) -> bool {
        *task == Task::Regress
    }
}

/// Learns targets from the inputs up to their step. Both are arrays of steps x channels.
pub type Regressor = Estimator<Regression>;

impl Default for Regressor {
    fn default() -> Self {
        Self::new()
    }
}

impl Regressor {
    /// With the default candidates.
    pub fn new() -> Self {
        Self::of(Task::Regress)
    }

    /// Learns from one sequence. A step whose target is NaN is not fitted.
    pub fn fit(
        &self,
        inputs: ArrayView2<f64>,
        targets: ArrayView2<f64>,
    ) -> Result<Fitted<Regression>> {
        self.fit_many(&[inputs], &[targets])
    }

    /// Learns from several sequences.
    pub fn fit_many(
        &self,
        inputs: &[ArrayView2<f64>],
        targets: &[ArrayView2<f64>],
    ) -> Result<Fitted<Regression>> {
        Error::check_size("arrays of targets", inputs.len(), targets.len())?;
        let each = inputs
            .iter()
            .zip(targets)
            .enumerate()
            .map(|(index, (u, y))| sequence(index, u.view(), Some(y.view())));
        self.fit_chunks(&each.collect::<Result<Vec<_>>>()?)
    }
}

impl Fitted<Regression> {
    /// The targets at each step of one sequence.
    pub fn predict(&self, inputs: ArrayView2<f64>) -> Result<Array2<f64>> {
        self.model.outputs(&self.dataset(&[inputs])?, &self.context)
    }
}

/// The task of a [`SequenceRegressor`].
#[derive(Clone, Copy, Debug)]
pub struct SequenceRegression;

impl Kind for SequenceRegression {
    fn is(task: &Task) -> bool {
        *task == Task::RegressSequences
    }
}

/// Learns some numbers for each of some arrays of steps x channels.
pub type SequenceRegressor = Estimator<SequenceRegression>;

impl Default for SequenceRegressor {
    fn default() -> Self {
        Self::new()
    }
}

impl SequenceRegressor {
    /// With the default candidates.
    pub fn new() -> Self {
        Self::of(Task::RegressSequences)
    }

    /// Learns from `cases`, which may differ in length, and a row of `targets` for each.
    pub fn fit(
        &self,
        cases: &[ArrayView2<f64>],
        targets: ArrayView2<f64>,
    ) -> Result<Fitted<SequenceRegression>> {
        Error::check_size("rows of targets", cases.len(), targets.nrows())?;
        let case = |index: usize| {
            sequence(
                index,
                cases[index].view(),
                targets.row(index).broadcast((cases[index].nrows(), targets.ncols())),
            )
        };
        self.fit_chunks(&(0..cases.len()).map(case).collect::<Result<Vec<_>>>()?)
    }
}

impl Fitted<SequenceRegression> {
    /// Cases x targets.
    pub fn predict(&self, cases: &[ArrayView2<f64>]) -> Result<Array2<f64>> {
        self.model.outputs(&self.dataset(cases)?, &self.context)
    }
}
