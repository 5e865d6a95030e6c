//! Labels, at every step or for whole sequences.

use ndarray::{Array2, ArrayView2};
use sor_train::{Alarm, Detecting, Error, Result, Task};

use crate::estimator::sequence;
use crate::{Estimator, Fitted, Kind};

/// The task of a [`Detector`].
#[derive(Clone, Copy, Debug)]
pub struct Detection;

/// The task of a [`Classifier`].
#[derive(Clone, Copy, Debug)]
pub struct Classification;

impl Kind for Detection {
    fn is(task: &Task) -> bool {
        matches!(task, Task::Detect(_))
    }
}

impl Kind for Classification {
    fn is(task: &Task) -> bool {
        *task == Task::Classify
    }
}

/// Learns a label for each step of an array of steps x channels.
pub type Detector = Estimator<Detection>;

/// Learns a label for each of some arrays of steps x channels.
pub type Classifier = Estimator<Classification>;

impl Default for Detector {
    fn default() -> Self {
        Self::new()
    }
}

impl Default for Classifier {
    fn default() -> Self {
        Self::new()
    }
}

impl Detector {
    /// With the default candidates.
    pub fn new() -> Self {
        Self::of(Task::detect())
    }

    /// Takes `label` as the one that is no event. With `none`, unless that is a label, all are events.
    pub fn background(self, label: &str) -> Self {
        self.with(|own| own.background = Some(label.into()))
    }

    /// Raises alarms as `alarm` says, and not at the threshold with the best F1.
    pub fn alarm(self, alarm: Alarm) -> Self {
        self.with(|own| own.alarm = Some(alarm))
    }

    fn with(mut self, change: impl FnOnce(&mut Detecting)) -> Self {
        if let Task::Detect(own) = &mut self.task {
            change(own);
        }
        self
    }

    /// Learns from one sequence, with a label for each step.
    pub fn fit(
        &self,
        inputs: ArrayView2<f64>,
        labels: &[impl AsRef<str>],
    ) -> Result<Fitted<Detection>> {
        Error::check_size("labels", inputs.nrows(), labels.len())?;
        self.fit_chunks(&[sequence(0, inputs, None)?.with_labels(labels.iter().map(AsRef::as_ref))])
    }
}

impl Classifier {
    /// With the default candidates.
    pub fn new() -> Self {
        Self::of(Task::Classify)
    }

    /// Learns from `cases`, which may differ in length, with a label for each.
    pub fn fit(
        &self,
        cases: &[ArrayView2<f64>],
        labels: &[impl AsRef<str>],
    ) -> Result<Fitted<Classification>> {
        Error::check_size("labels", cases.len(), labels.len())?;
        let labelled = |index: usize| {
            Ok(sequence(index, cases[index].view(), None)?
                .with_labels(vec![labels[index].as_ref(); cases[index].nrows()]))
        };
        self.fit_chunks(&(0..cases.len()).map(labelled).collect::<Result<Vec<_>>>()?)
    }
}

impl Fitted<Detection> {
    /// The same model, raising its alarms as `alarm` says.
    pub fn with_alarm(mut self, alarm: Alarm) -> Result<Self> {
        self.model = self.model.with_alarm(alarm)?;
        Ok(self)
    }

    /// The probability of each class, laid out as the [scores](Self::scores) are.
    pub fn probabilities(&self, inputs: ArrayView2<f64>) -> Result<Array2<f64>> {
        self.model.probabilities(self.scores(inputs)?)
    }

    /// The label of each step.
    pub fn predict(&self, inputs: ArrayView2<f64>) -> Result<Vec<&str>> {
        labels(self, &[inputs])
    }

    /// Steps x classes, in the order of [`Model::classes`](crate::Model::classes).
    pub fn scores(&self, inputs: ArrayView2<f64>) -> Result<Array2<f64>> {
        self.model.outputs(&self.dataset(&[inputs])?, &self.context)
    }
}

impl Fitted<Classification> {
    /// The probability of each class, laid out as the [scores](Self::scores) are.
    pub fn probabilities(&self, cases: &[ArrayView2<f64>]) -> Result<Array2<f64>> {
        self.model.probabilities(self.scores(cases)?)
    }

    /// The label of each case.
    pub fn predict(&self, cases: &[ArrayView2<f64>]) -> Result<Vec<&str>> {
        labels(self, cases)
    }

    /// Cases x classes, in the order of [`Model::classes`](crate::Model::classes).
    pub fn scores(&self, cases: &[ArrayView2<f64>]) -> Result<Array2<f64>> {
        self.model.outputs(&self.dataset(cases)?, &self.context)
    }
}

fn labels<'a>(
    fitted: &'a Fitted<impl Kind>,
    sequences: &[ArrayView2<f64>],
) -> Result<Vec<&'a str>> {
    let (classes, mut labels) =
        (fitted.model.classes().expect("these tasks have classes"), Vec::new());
    fitted.model.predict(&fitted.dataset(sequences)?, &fitted.context, |predictions| {
        labels.extend(predictions.decisions().iter().map(|&class| classes[class].as_str()));
        Ok(())
    })?;
    Ok(labels)
}
