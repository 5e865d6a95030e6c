//! What is to be learned: a dataset, a task, and a way to validate.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use sor_series::{Dataset, Roles};

use crate::encoding::Encoding;
use crate::held_out::HeldOut;
use crate::spec::{LayerKind, LayerSpec};
use crate::split::Folds;
use crate::{
    Candidate, Context, Error, Reservoir, Result, Spec, Split, Survey, Task, Trained, readout,
};

/// A dataset and a task, surveyed once for any number of models.
#[derive(Debug)]
pub struct Problem<'a> {
    /// What the data is like.
    pub survey: Survey<'a>,
    pub(crate) task: Task,
    pub(crate) encoding: Encoding,
    pub(crate) split: Split,
    noise: OnceLock<f64>,
    is_lawful: OnceLock<bool>,
    pub(crate) shares_a_level: OnceLock<bool>,
    /// The held-out rows, by the washout that they lie past and whether they are few.
    held_out: Mutex<HashMap<(usize, bool), Arc<HeldOut>>>,
}

/// When models are validated, and from which step of each sequence on.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Validate {
    /// If the ridge or the head needs it.
    IfNeeded,
    /// Past the model's own washout.
    Always,
    /// Past a washout that several models have in common.
    Past(usize),
}

impl<'a> Problem<'a> {
    /// Surveys `dataset`, which must have been opened with the task's [reading](Task::reading).
    pub fn new(dataset: &'a Dataset, task: Task) -> Result<Self> {
        let survey = if task.learns_from_targets() {
            Survey::of(dataset, task.reading().targets)
        } else {
            Survey::new(dataset)
        }?;
        let encoding = task.rules().encoding(&survey)?;
        if survey.labelled_rows() == 0 && task.learns_from_targets() {
            return Err(Error::data(dataset, "has no row in which a target has a value"));
        }
        let split = task.rules().split(&survey);
        Self {
            survey,
            task,
            encoding,
            split: split.clone(),
            noise: OnceLock::new(),
            is_lawful: OnceLock::new(),
            shares_a_level: OnceLock::new(),
            held_out: Mutex::default(),
        }
        .with_split(split)
    }

    /// The same problem, validated in another way than its task would be.
    pub fn with_split(self, split: Split) -> Result<Self> {
        split.check(&self.survey, self.task.reading().per_sequence)?;
        Ok(Self { split, held_out: Mutex::default(), ..self })
    }

    /// The data.
    pub fn dataset(&self) -> &'a Dataset {
        self.survey.dataset
    }

    /// The task.
    pub fn task(&self) -> &Task {
        &self.task
    }

    /// The few fixed models that are compared when a user gives no spec, the simplest first.
    pub fn candidates(&self, seed: u64) -> Result<Vec<Candidate>> {
        let seeded = |candidate: Candidate| {
            Ok(Candidate { spec: candidate.spec.with(|f| f.seed = seed)?, ..candidate })
        };
        self.task.rules().candidates(self)?.into_iter().map(seeded).collect()
    }

    /// The share by which a held-out loss may be off through the luck of the data.
    pub fn noise(&self) -> f64 {
        *self.noise.get_or_init(|| self.task.rules().draws(self).max(1.0).sqrt().recip())
    }

    /// By how much a more complex model must beat one whose loss is `least`.
    pub fn margin(&self, least: f64) -> f64 {
        self.task.rules().margin(self, least)
    }

    /// Draws the layers of `spec`, and lets those that learn do so. If `earlier` was made from the
    /// same problem, the bottom layers that it has in common with `spec` are taken from it.
    pub fn pretrain(
        &self,
        spec: &Spec,
        earlier: Option<&Reservoir>,
        context: &Context,
    ) -> Result<Reservoir> {
        crate::pretrain::pretrain(&self.survey, Some(&self.encoding), spec, earlier, context)
    }

    /// Learns the layers of `spec` from the inputs, and then its readout from the targets.
    pub fn train(&self, spec: &Spec, context: &Context) -> Result<Trained> {
        self.learn(spec, Validate::IfNeeded, context)?.with_openings(self, context)
    }

    /// As [`Problem::train`], with held-out scores even for a regression whose spec gives the ridge.
    /// Models that are given the same `washout` are scored on the same rows. It leaves out the
    /// [openings](Trained::with_openings), which no score depends on.
    pub fn validate(
        &self,
        spec: &Spec,
        washout: Option<usize>,
        context: &Context,
    ) -> Result<Trained> {
        self.learn(spec, washout.map_or(Validate::Always, Validate::Past), context)
    }

    fn learn(&self, spec: &Spec, validate: Validate, context: &Context) -> Result<Trained> {
        self.check(spec)?;
        readout::fit_one(self, &self.pretrain(spec, None, context)?, validate, context)
    }

    /// Fits the readout that the reservoir's spec describes.
    pub fn fit(&self, reservoir: &Reservoir, context: &Context) -> Result<Trained> {
        readout::fit_one(self, reservoir, Validate::IfNeeded, context)?.with_openings(self, context)
    }

    /// Fits the readouts of `specs` in one pass over the data: one for each, or with
    /// `layers = "each"` one for each layer. They may differ from the reservoir's own spec in the
    /// readout's `layers`, `input` and `ridge`. One that fails leaves the others be.
    pub fn fit_together(
        &self,
        reservoir: &Reservoir,
        specs: &[&Spec],
        context: &Context,
    ) -> Result<Vec<Result<Trained>>> {
        readout::fit(self, reservoir, specs, Validate::IfNeeded, context)
    }

    /// Refuses a spec that does not suit the task or is too large, before any layer has been drawn.
    pub fn check(&self, spec: &Spec) -> Result<()> {
        readout::check(self, spec)
    }

    /// The washout of `spec`: its own, or 100 steps or the span of its delay lines, but less where
    /// the sequences are short.
    pub fn washout(&self, spec: &Spec) -> usize {
        let span = |layer: &LayerSpec| match layer.kind {
            LayerKind::Delay(delay) => {
                (delay.lags - 1) * layer.wiring.dilation_of(layer.wiring.octaves - 1)
            }
            LayerKind::Esn(_) | LayerKind::Sor(_) | LayerKind::Pool(_) => 0,
        };
        let remembers = spec.feedback
            || spec.expanded().any(|layer| !matches!(layer.kind, LayerKind::Delay(_)));
        if self.encoding == Encoding::Novelty && !remembers {
            return spec.readout.washout.unwrap_or(0);
        }
        let usable = self.survey.median_length().saturating_sub(self.encoding.lookahead());
        let usual = if self.task.reading().per_sequence {
            0
        } else if spec.history.is_some() {
            // Short series are forecast too, so their first rows are learned from.
            (self.survey.median_length() / 4).clamp(1, 3)
        } else {
            let settling = if remembers { (usable / 5).min(100) } else { 0 };
            settling.max(spec.expanded().map(span).sum::<usize>().min(usable / 2))
        };
        spec.readout.washout.unwrap_or(usual)
    }

    /// The columns of a model of this problem.
    pub(crate) fn roles(&self) -> Roles {
        let mut roles = self.dataset().roles().clone();
        if let Encoding::Future { inputs, .. } = &self.encoding {
            roles.targets = inputs.iter().map(|&input| roles.inputs[input].clone()).collect();
        }
        roles
    }

    /// Whether it is a forecast of data that follows a law, for which models feed themselves.
    pub(crate) fn is_lawful(&self) -> bool {
        *self.is_lawful.get_or_init(|| matches!(&self.encoding, Encoding::Future { inputs, .. } if crate::task::is_lawful(self, inputs)))
    }

    pub(crate) fn held_out(&self, folds: &Folds, are_few: bool) -> Result<Arc<HeldOut>> {
        let kept = || self.held_out.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(held) = kept().get(&(folds.washout, are_few)) {
            return Ok(held.clone());
        }
        // Not under the lock: a thread that waits for it could be asked to do this work too.
        let held = Arc::new(HeldOut::new(self, folds, are_few)?);
        Ok(kept().entry((folds.washout, are_few)).or_insert(held).clone())
    }

    /// Does now what the models that are validated past `washout` would each start with.
    pub fn prepare(&self, washout: usize) -> Result<()> {
        if self.task.reading().per_sequence || !self.task.learns_from_targets() {
            return Ok(());
        }
        self.held_out(
            &Folds::new(&self.survey, Some(&self.split), washout, self.encoding.lookahead()),
            self.is_lawful(),
        )
        .map(drop)
    }
}
