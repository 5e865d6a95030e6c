//! Fits linear readouts, and says how good they are.

pub(crate) mod apply;
mod folds;
mod gather;
mod leave_one_out;
mod per_sequence;
mod per_step;
pub(crate) mod pooling;
mod ridge;
mod sums;
mod validation;

use std::sync::Arc;

use faer::Mat;
use sor_reservoir::{Network, NodeId, POOLED, Real};

use crate::encoding::Encoding;
use crate::model::Readout;
use crate::spec::{Fields, Layers, Precision, ReadoutSpec};
use crate::{Context, Error, Model, Problem, Reservoir, Result, Scores, Spec, Task, limits};

/// One of several readouts of the same states.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Variant {
    /// The last layer that it reads.
    pub top: usize,
    /// Whether it also reads the layers below that.
    pub below: bool,
    /// Whether it also reads the input.
    pub input: bool,
    /// Its ridge, or `None` to have it chosen.
    pub ridge: Option<f64>,
}

impl Variant {
    /// The readouts that `spec` asks for: one, or one per layer.
    pub fn all_of(spec: &Fields) -> Vec<Self> {
        let ReadoutSpec { layers, input, ridge, .. } = spec.readout;
        let lowest = if layers == Layers::Each { 1 } else { spec.depth() };
        (lowest..=spec.depth())
            .map(|top| Self { top, below: layers == Layers::All, input, ridge })
            .collect()
    }

    /// The layers that it reads, in the order of its weights. 0 is the input.
    pub(crate) fn layers(&self) -> Vec<usize> {
        let lowest = if self.below { 1 } else { self.top.max(1) };
        (lowest..=self.top).chain(self.input.then_some(0)).collect()
    }

    pub(crate) fn nodes<T: Real>(&self, network: &Network<T>) -> Vec<NodeId> {
        self.layers().into_iter().flat_map(|layer| network.parts(layer)).copied().collect()
    }
}

/// A model, and how it did on its training data.
#[derive(Clone, Debug)]
pub struct Trained {
    /// The model.
    pub model: Model,
    /// On the rows that it was fitted to.
    pub train: Scores,
    /// On held-out folds or sequences. Empty for a regression whose spec gives the ridge.
    pub validation: Scores,
    /// What a naive model scores on those.
    pub baseline: Scores,
    /// One figure to compare models by, on held-out data; lower is better. NaN with no validation.
    pub loss: f64,
}

/// A readout with its figures, before it joins a reservoir.
struct Fitted {
    readout: Readout,
    train: Scores,
    validation: Scores,
    baseline: Scores,
    loss: f64,
}

/// What the fits of one reservoir share.
struct Job<'a> {
    problem: &'a Problem<'a>,
    reservoir: &'a Reservoir,
    encoding: &'a Encoding,
    spec: ReadoutSpec,
    washout: usize,
    always_validate: bool,
    context: &'a Context,
}

impl Job<'_> {
    /// How many decades below the features' scale a ridge can still matter.
    fn decades(&self) -> i32 {
        if self.reservoir.spec.precision == Precision::F32 { 12 } else { 16 }
    }

    fn overflow(&self) -> Error {
        let cause = "the states or their sums overflowed; standardize the inputs, or lower a linear reservoir's spectral radius";
        Error::data(self.problem.dataset, cause)
    }
}

/// Fits the readout that the reservoir's spec describes.
pub fn fit(problem: &Problem, reservoir: Reservoir, context: &Context) -> Result<Trained> {
    fit_one(problem, reservoir, false, context)
}

pub(crate) fn fit_one(
    problem: &Problem,
    reservoir: Reservoir,
    always_validate: bool,
    context: &Context,
) -> Result<Trained> {
    if reservoir.spec.readout.layers == Layers::Each {
        return Err(Error::Spec(
            "`readout.layers = \"each\"` makes several models, so it is for sweeps alone".into(),
        ));
    }
    let variants = Variant::all_of(&reservoir.spec);
    fit_variants(problem, &Arc::new(reservoir), &variants, always_validate, context)?.remove(0)
}

/// Fits several readouts in one pass over the data. They take their other settings from the
/// reservoir's spec. With `always_validate`, even a regression with a given ridge is validated.
pub fn fit_variants(
    problem: &Problem,
    reservoir: &Arc<Reservoir>,
    variants: &[Variant],
    always_validate: bool,
    context: &Context,
) -> Result<Vec<Result<Trained>>> {
    if problem.dataset.roles().inputs != reservoir.roles.inputs {
        return Err(Error::data(
            problem.dataset,
            format_args!("the reservoir needs the inputs {:?}", reservoir.roles.inputs),
        ));
    }
    let encoding = Encoding::new(problem, reservoir)?;
    let washout = problem.washout(&reservoir.spec)?;
    variants.iter().try_for_each(|variant| check_variant(problem, &reservoir.spec, variant))?;
    let spec = ReadoutSpec { washout: Some(washout), ..reservoir.spec.readout };
    let job =
        Job { problem, reservoir, encoding: &encoding, spec, washout, always_validate, context };
    let fitted = if problem.task == Task::Classify {
        use per_sequence::fit;
        variants.iter().map(|variant| with_precision!(reservoir.spec, fit(&job, variant))).collect()
    } else {
        use per_step::fit;
        with_precision!(reservoir.spec, fit(&job, variants))?
    };
    let roles =
        sor_table::Roles { targets: encoding.targets.clone(), ..problem.dataset.roles().clone() };
    let trained = |Fitted { readout, train, validation, baseline, loss }| {
        let model = Model {
            reservoir: reservoir.clone(),
            roles: roles.clone(),
            encoding: encoding.clone(),
            readout,
        };
        Trained { model, train, validation, baseline, loss }
    };
    Ok(fitted.into_iter().map(|fitted: Result<Fitted>| fitted.map(trained)).collect())
}

/// Refuses a readout that is too large, before any layer has been drawn.
pub fn check_size(problem: &Problem, spec: &Spec) -> Result<()> {
    problem.washout(spec)?;
    Variant::all_of(spec).iter().try_for_each(|variant| check_variant(problem, spec, variant))
}

fn check_variant(problem: &Problem, spec: &Spec, variant: &Variant) -> Result<()> {
    let channels = if spec.per_column { problem.inputs.len() } else { 1 };
    let widths = limits::check_stack(spec, problem.inputs.len() / channels).map_err(Error::Spec)?;
    let copies = spec
        .layers()
        .take(variant.top)
        .last()
        .filter(|_| spec.readout.average)
        .map_or(1, |top| top.wiring.copies);
    let read = |layer: usize| widths[layer] / if layer == variant.top { copies } else { 1 };
    let features: usize = variant.layers().into_iter().map(read).sum();
    let (features, rows) = match problem.task {
        Task::Classify => (features * POOLED, problem.sequences()),
        _ if spec.readout.forgetting.is_some() => (features, usize::MAX),
        _ => (features, problem.labelled_rows() * channels),
    };
    let held = features as f64 * features.min(rows) as f64;
    if features.min(rows) <= limits::UNKNOWNS && held <= 2.0 * (limits::UNKNOWNS as f64).powi(2) {
        return Ok(());
    }
    Err(Error::Spec(format!(
        "the readout has {features} features, and the limit is {} unless the rows are few; {}",
        limits::UNKNOWNS,
        limits::would_need(held * 8.0 * 25.0)
    )))
}

fn nrmse(nmse: &[f64]) -> f64 {
    sor_eval::mean(nmse.iter().map(|nmse| nmse.sqrt()))
}

fn readout(job: &Job, variant: &Variant, ridge: f64, weights: Mat<f64>) -> Readout {
    let layers = if variant.below { Layers::All } else { Layers::Top };
    let spec = ReadoutSpec { layers, input: variant.input, ridge: Some(ridge), ..job.spec };
    let (thresholds, intervals, pooling, inverse) = Default::default();
    Readout { spec, top: variant.top, weights, thresholds, intervals, pooling, inverse }
}
