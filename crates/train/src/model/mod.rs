//! A trained model, and the ways to use it.

mod ahead;
mod batch;
mod drift;
mod engine;
mod events;
mod live;
mod lyapunov;
mod online;
mod predictions;
mod scan;
mod score;
mod sequences;
mod session;
mod watch;

use std::ops::Deref;
use std::sync::Arc;

use faer::Mat;
use ndarray::Array2;
use rayon::prelude::*;
use sor_reservoir::POOLED;
use sor_series::{Profile, Roles};

pub use self::drift::Drift;
pub use self::events::Events;
pub use self::live::{Live, Paused};
pub use self::predictions::Predictions;
pub use self::score::score_together;
pub use self::session::Session;
use crate::encoding::Encoding;
use crate::gauge::Gauged;
use crate::readout::Variant;
use crate::readout::novelty::Usual;
use crate::readout::pooling::Pooling;
use crate::reservoir::Layers;
use crate::spec::{self, Fields, ReadoutSpec};
use crate::task::{Head, Intervals};
use crate::transform::Channel;
use crate::{Alarm, Detecting, Error, Forecasting, Reservoir, Result, Spec, Task, Watching};

/// One or more weighted members, and a head. Clones share them.
#[derive(Clone, Debug, PartialEq)]
pub struct Model(Arc<Parts>);

/// What a [`Model`] is made of.
#[derive(Clone, Debug, PartialEq)]
pub struct Parts {
    /// The columns that it reads and gives.
    pub roles: Roles,
    /// What its training data was like, so that later data is cleaned alike.
    pub profile: Profile,
    /// What its outputs mean.
    pub task: Task,
    /// How they relate to the targets.
    pub encoding: Encoding,
    /// The weightiest first. Their outputs are blended, leaving out those that are still
    /// settling or are far from their training range.
    pub members: Vec<Member>,
    /// What turns the blended outputs into answers.
    pub head: Head,
}

/// A transform, layers and a linear readout.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// Its share of the blend. With none, it only stands in until another has settled.
    pub weight: f64,
    /// The transform and the layers.
    pub reservoir: Reservoir,
    /// The linear map.
    pub readout: Arc<Readout>,
}

/// A linear map of a reservoir's states.
#[derive(Clone, Debug, PartialEq)]
pub struct Readout {
    /// Its settings, with the washout and the ridge as they turned out.
    pub spec: ReadoutSpec,
    /// The last layer that it reads.
    pub top: usize,
    /// (features + 1) x outputs, bias last.
    pub weights: Mat<f64>,
    /// The weights for the washout, if it has any of its own.
    pub opening: Option<Mat<f64>>,
    /// If it has no targets, and so no weights: what is usual for each layer that it reads.
    pub usual: Vec<Usual>,
    /// If it reads whole sequences: how their states become features.
    pub pooling: Option<Pooling>,
    /// If it goes on learning: the inverse of its regularized sums.
    pub inverse: Option<Mat<f64>>,
}

impl Deref for Model {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

fn bias_first(weights: &Mat<f64>) -> Array2<f64> {
    let (rows, outputs) = weights.shape();
    Array2::from_shape_fn((outputs, rows), |(k, j)| weights[((j + rows - 1) % rows, k)])
}

impl Member {
    /// The steps at the start of each sequence in which it settles.
    pub fn washout(&self) -> usize {
        self.readout.spec.washout.unwrap_or(0)
    }

    /// The settings that make it again, with the washout and the ridge filled in.
    pub fn spec(&self) -> Spec {
        let cut = |fields: &mut Fields| {
            fields.readout = self.readout.spec;
            let mut room = self.readout.top;
            fields.layers.retain_mut(|table| {
                table.wiring.repeat = table.wiring.repeat.min(room);
                room -= table.wiring.repeat;
                table.wiring.repeat > 0
            });
        };
        self.reservoir.spec.with(cut).expect("the lower layers of a valid spec are valid")
    }

    /// W_out: outputs x (1 + features), bias first. Its outputs are on the transform's scale.
    pub fn w_out(&self) -> Array2<f64> {
        bias_first(&self.readout.weights)
    }

    /// The same for the washout, if that has weights of its own.
    pub fn w_opening(&self) -> Option<Array2<f64>> {
        self.readout.opening.as_ref().map(bias_first)
    }

    /// Its transform and layers, to fit a new readout on. The ridge and washout are left open again.
    pub fn without_readout(&self) -> Result<Reservoir> {
        let spec = self
            .spec()
            .with(|fields| (fields.readout.ridge, fields.readout.washout) = (None, None))?;
        let mut layers = Layers { spec, ..Layers::clone(&self.reservoir) };
        layers.stack.layers.truncate(self.readout.top);
        Ok(layers.into())
    }

    #[inline]
    fn serves(&self, step: usize, is_in_range: bool) -> bool {
        step >= self.unanswered() && (is_in_range || self.reservoir.transform.history.is_some())
    }

    /// The first steps of each sequence that none of its weights were fitted to.
    #[inline]
    pub fn unanswered(&self) -> usize {
        if self.readout.opening.is_some() { 0 } else { self.washout() }
    }

    #[inline]
    fn weights_at(&self, step: usize) -> &Mat<f64> {
        self.readout
            .opening
            .as_ref()
            .filter(|_| step < self.washout())
            .unwrap_or(&self.readout.weights)
    }

    #[inline]
    fn feeds_back(&self) -> bool {
        !self.reservoir.transform.feedback.is_empty()
    }

    /// The layers that its readout reads, in the order of its weights. 0 is the input.
    pub fn layers_read(&self) -> Vec<usize> {
        self.variant().layers()
    }

    /// The runs of its layers that give the outputs of `encoding`, or of its first step if it feeds itself.
    pub fn channels(&self, encoding: &Encoding) -> Vec<Channel> {
        let reservoir = &self.reservoir;
        reservoir
            .transform
            .channels(Some((&encoding.fitted_by(&reservoir.spec), &reservoir.spec.readout)))
    }

    pub(crate) fn variant(&self) -> Variant {
        Variant::new(&self.readout.spec, self.readout.top)
    }
}

impl Reservoir {
    /// The units that the readout of its spec reads, and that readout's features and outputs.
    pub fn readout_shape(&self, task: &Task, encoding: &Encoding) -> [usize; 3] {
        let layers = Variant::new(&self.spec.readout, self.spec.depth()).layers();
        let units: usize = layers.into_iter().map(|layer| self.stack.width(layer)).sum();
        let is_apart = self.transform.local.is_some_and(|own| !own.shared);
        let outputs = encoding.fitted_by(&self.spec).aheads().len()
            * if is_apart {
                encoding.targets()
            } else {
                self.transform.targets_of_run(encoding.targets())
            };
        let features = units * if task.reading().per_sequence { POOLED } else { 1 };
        [units, features + self.transform.features(outputs).into_iter().sum::<usize>(), outputs]
    }
}

impl Model {
    pub(crate) fn of(parts: Parts) -> Self {
        Self(Arc::new(parts))
    }

    /// A model of `parts`, if they fit each other. Each readout must have its [shape](Reservoir::readout_shape).
    pub fn new(parts: Parts) -> Result<Self> {
        let Parts { roles, task, encoding, members, head, .. } = &parts;
        let has_targets = match encoding {
            Encoding::Novelty => {
                matches!((&members[..], head), ([only], Head::Anomalies(own)) if own.terms.len() == 2 * only.readout.usual.len())
            }
            Encoding::Values(targets) => targets.len() == roles.targets.len(),
            Encoding::Classes { names, .. } => names.len() >= 2,
            Encoding::Future { inputs, .. } => {
                inputs.len() == roles.targets.len() && *inputs == roles.among_inputs(&roles.targets)
            }
        };
        let is_sound = |member: &Member| {
            let spec = &member.reservoir.spec;
            member.weight >= 0.0
                && member.feeds_back() == (spec.feedback && matches!(encoding, Encoding::Values(_)))
                && member.readout.spec.layers != spec::Layers::Each
                && (members.len() == 1 || member.readout.inverse.is_none())
                && task.rules().check(spec).is_ok()
                && encoding.check_size(spec.per_column || spec.feedback).is_ok()
        };
        let fits = has_targets
            && !(roles.targets.is_empty() && task.learns_from_targets())
            && task.rules().accepts(encoding, head);
        if !(fits
            && members.first().is_some_and(|first| first.weight > 0.0)
            && members.iter().all(is_sound))
        {
            return Err(Error::Unable(
                "its task does not fit its targets, its members or its head".into(),
            ));
        }
        Ok(Self::of(parts))
    }

    /// The same forecaster, giving the quantiles of these `levels`.
    pub fn with_quantiles(&self, levels: &[f64]) -> Result<Self> {
        let (Task::Forecast(own), Head::Intervals(Intervals::Scaled(_))) = (&self.task, &self.head)
        else {
            return Err(Error::Unable(
                "only a forecaster that sor 0.2 or later has trained gives quantiles".into(),
            ));
        };
        let task = Task::Forecast(Forecasting { quantiles: levels.into(), ..own.clone() });
        levels.iter().copied().try_for_each(Error::check_level)?;
        Self::new(Parts { task, ..Parts::clone(self) })
    }

    /// The same detector, raising its alarms as `alarm` says.
    pub fn with_alarm(&self, alarm: Alarm) -> Result<Self> {
        if let Head::Anomalies(scale) = &self.head {
            return Self::new(Parts {
                task: Task::Anomaly(Watching { alarm: Some(alarm) }),
                head: Head::Anomalies(scale.clone().with_alarm(alarm)?),
                ..Parts::clone(self)
            });
        }
        let (Task::Detect(own), Head::Labels(decider)) = (&self.task, &self.head) else {
            return Err(Error::Unable(
                "only a detector that sor 0.3 or later has trained has a threshold to set".into(),
            ));
        };
        let task = Task::Detect(Detecting { alarm: Some(alarm), ..own.clone() });
        Self::new(Parts {
            task,
            head: Head::Labels(decider.with_alarm(alarm)?),
            ..Parts::clone(self)
        })
    }

    /// The weightiest member that has layers, or else the weightiest.
    pub fn main_member(&self) -> &Member {
        self.members.iter().find(|member| member.readout.top > 0).unwrap_or(&self.members[0])
    }

    /// The classes, in the order of their scores. A detector's background, if it has one, is the first.
    pub fn classes(&self) -> Option<&[String]> {
        match &self.encoding {
            Encoding::Classes { names, .. } => Some(names),
            Encoding::Novelty | Encoding::Values(_) | Encoding::Future { .. } => None,
        }
    }

    /// The probabilities that rows of `scores` stand for.
    pub fn probabilities(&self, mut scores: Array2<f64>) -> Result<Array2<f64>> {
        let calibration = self.head.calibration().ok_or_else(|| Error::Unable("only a detector or a classifier that sor 0.3 or later has trained gives probabilities".into()))?;
        Error::check_size("scores", calibration.gains.len(), scores.ncols())?;
        scores = if scores.is_standard_layout() {
            scores
        } else {
            scores.as_standard_layout().into_owned()
        };
        let rows =
            scores.as_slice_mut().expect("row-major").par_chunks_mut(calibration.gains.len());
        rows.with_min_len(1024).for_each(|row| calibration.apply(row));
        Ok(scores)
    }

    /// For anomalies: the score above which a row is an alarm.
    pub fn threshold(&self) -> Option<f64> {
        if let Head::Anomalies(scale) = &self.head { Some(scale.threshold) } else { None }
    }

    /// For anomalies: the rows after a row that its score waits for.
    pub fn lookahead(&self) -> Option<usize> {
        self.members[0].readout.usual.iter().map(|own| own.span - 1).max()
    }

    /// A forecaster's steps ahead.
    pub fn horizon(&self) -> Option<usize> {
        match &self.encoding {
            Encoding::Future { horizon, .. } => Some(*horizon),
            Encoding::Novelty | Encoding::Values(_) | Encoding::Classes { .. } => None,
        }
    }

    /// The steps at the start of each sequence that are not scored, since a member is still settling.
    pub fn washout(&self) -> usize {
        self.members.iter().map(Member::washout).max().unwrap_or(0)
    }

    /// The steps at the start of each sequence whose answers are not to be acted on.
    pub(crate) fn unanswered(&self) -> usize {
        self.members.iter().map(Member::unanswered).min().unwrap_or(0)
    }

    /// Whether it goes on learning from the targets that it sees.
    pub fn learns(&self) -> bool {
        self.members[0].readout.inverse.is_some()
    }

    /// The inputs that are no targets, and whether any member reads each of them.
    pub fn other_inputs(&self) -> Vec<(&String, bool)> {
        let is_read = |input: usize| {
            let reads = |member: &Member| {
                let transform = &member.reservoir.transform;
                !transform.per_column
                    || transform.leads.contains(&input)
                    || transform.history.as_ref().is_some_and(|history| history.reads(input))
            };
            self.members.iter().filter(|member| member.weight > 0.0).any(reads)
        };
        let others = self
            .roles
            .inputs
            .iter()
            .zip(0..)
            .filter(|(name, _)| !self.roles.targets.contains(name));
        others.map(|(name, input)| (name, is_read(input))).collect()
    }

    /// Whether the series that `gauged` are of lie where the training data did. Elsewhere a member
    /// that works on the values themselves knows nothing.
    #[inline]
    fn is_in_range(&self, gauged: &[Gauged]) -> bool {
        let Encoding::Future { inputs, .. } = &self.encoding else { return true };
        let seen = inputs.iter().map(|&input| &self.members[0].reservoir.transform.inputs[input]);
        gauged.iter().zip(seen).all(|(own, seen)| {
            own.count == 0
                || seen.deviation == 0.0
                || (seen.least..=seen.greatest).contains(&own.level)
        })
    }

    /// Whether the outputs at `step` come from the members that its held-out errors did.
    fn is_settled(&self, step: usize, gauged: &[Gauged]) -> bool {
        let is_in_range = self.is_in_range(gauged);
        self.members.iter().all(|member| member.weight == 0.0 || member.serves(step, is_in_range))
    }

    /// Writes each member's share of the outputs at `step` of a sequence.
    #[inline]
    fn shares_at(&self, step: usize, gauged: &[Gauged], shares: &mut Vec<f64>) {
        let is_in_range = self.is_in_range(gauged);
        shares.clear();
        shares.extend(
            self.members
                .iter()
                .map(|member| if member.serves(step, is_in_range) { member.weight } else { 0.0 }),
        );
        let total: f64 = shares.iter().sum();
        if total > 0.0 {
            return shares.iter_mut().for_each(|share| *share /= total);
        }
        let quickest = (0..shares.len()).min_by_key(|&member| self.members[member].washout());
        shares[quickest.expect("a model has members")] = 1.0;
    }
}
