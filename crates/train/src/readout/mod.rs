//! Fits linear readouts, and keeps what they give on held-out rows.

pub(crate) mod apply;
mod factor;
mod free_runs;
mod gather;
mod kept;
mod ladder;
mod leave_one_out;
pub(crate) mod novelty;
mod one_fold;
mod per_sequence;
mod per_step;
pub(crate) mod pooling;
mod ridge;
mod sample;
mod shares;
mod summing;
mod sums;
mod triangles;

use std::sync::Arc;

use faer::Mat;
use ndarray::Array2;
use sor_eval::{Metric, Scores};
use sor_reservoir::POOLED;

use self::free_runs::Course;
pub(crate) use self::gather::SAMPLED_ROWS;
use crate::encoding::Encoding;
use crate::held_out::HeldOut;
use crate::model::{Member, Readout};
use crate::problem::Validate;
use crate::spec::{Fields, Layers, Precision, ReadoutSpec};
use crate::transform::Transform;
use crate::{Context, Error, Problem, Reservoir, Result, Spec, Trained, Validation, limits};

/// So many sequences show how sequences start, and so many rows are fitted for a washout.
const LEAST_STARTS: usize = 20;
const OPENING_ROWS: usize = 20_000;

/// One of several readouts of the same states.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Variant {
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
    pub fn new(spec: &ReadoutSpec, top: usize) -> Self {
        Self { top, below: spec.layers == Layers::All, input: spec.input, ridge: spec.ridge }
    }

    /// The readouts that `spec` asks for: one, or one per layer.
    fn all_of(spec: &Fields) -> impl Iterator<Item = Self> {
        spec.tops().map(|top| Self::new(&spec.readout, top))
    }

    /// The layers that it reads, in the order of its weights. 0 is the input.
    pub fn layers(&self) -> Vec<usize> {
        let lowest = if self.below { 1 } else { self.top.max(1) };
        // A readout of the transform's own features alone still needs a node to run with.
        (lowest..=self.top).chain((self.input || self.top == 0).then_some(0)).collect()
    }
}

/// A readout with its figures, before it joins a reservoir.
struct FittedReadout {
    readout: Readout,
    train: Scores,
    evidence: Evidence,
}

/// What validation has shown of a readout.
enum Evidence {
    None,
    /// The figures that its sums give, where no head needs more.
    Scores(Scores),
    Outputs(Arc<HeldOut>, Array2<f64>),
    /// Those of a forecaster that feeds itself, and what its long runs have shown.
    Runs(Arc<HeldOut>, Array2<f64>, Course),
}

/// The rows that a readout is fitted to.
#[derive(Clone, Copy, PartialEq)]
enum Fitted {
    /// Those past the washout.
    Settled,
    /// So many at the start of each sequence.
    Starts(usize),
    /// All, with the layers started again after every so many.
    Restarts(usize),
}

/// What the fits of one reservoir share.
struct Job<'a> {
    problem: &'a Problem<'a>,
    reservoir: &'a Reservoir,
    /// What the readout itself is fitted to.
    encoding: Encoding,
    spec: ReadoutSpec,
    washout: usize,
    fitted: Fitted,
    validate: Validate,
    context: &'a Context,
}

impl<'a> Job<'a> {
    fn new(
        problem: &'a Problem<'a>,
        reservoir: &'a Reservoir,
        validate: Validate,
        context: &'a Context,
    ) -> Self {
        let washout = problem.washout(&reservoir.spec);
        Self {
            problem,
            reservoir,
            encoding: problem.encoding.fitted_by(&reservoir.spec),
            spec: ReadoutSpec { washout: Some(washout), ..reservoir.spec.readout },
            washout,
            fitted: Fitted::Settled,
            validate,
            context,
        }
    }

    /// How many decades below the features' scale a ridge can still matter.
    fn decades(&self) -> i32 {
        match self.reservoir.spec.precision {
            _ if self.reservoir.spec.is_exact() => 28,
            Precision::F32 => 12,
            Precision::F64 => 16,
        }
    }

    /// Whether each held-out row costs a whole run. Models that are compared go by the data, and so have the same rows.
    fn runs_free(&self) -> bool {
        self.problem.is_lawful()
            || !matches!(self.validate, Validate::Past(_))
                && self.problem.encoding.fed_by(&self.reservoir.spec).is_some()
    }

    fn overflow(&self) -> Error {
        let cause = "the states or their sums overflowed; standardize the inputs, or lower a linear reservoir's spectral radius";
        Error::data(self.problem.dataset(), cause)
    }

    fn readout(&self, variant: &Variant, ridge: Option<f64>, weights: Mat<f64>) -> Readout {
        let layers = if variant.below { Layers::All } else { Layers::Top };
        let spec = ReadoutSpec { layers, input: variant.input, ridge, ..self.spec };
        Readout {
            spec,
            top: variant.top,
            weights,
            opening: None,
            usual: Vec::new(),
            pooling: None,
            inverse: None,
        }
    }

    fn finish(&self, FittedReadout { readout, train, evidence }: FittedReadout) -> Trained {
        let members = vec![Member {
            weight: 1.0,
            reservoir: self.reservoir.clone(),
            readout: Arc::new(readout),
        }];
        let validation = match evidence {
            Evidence::Outputs(held, outputs) => {
                return Trained::judged(self.problem, members, train, held, outputs);
            }
            Evidence::Runs(held, outputs, Course { spreads, is_astray }) => {
                return Trained::judged(self.problem, members, train, held, outputs)
                    .running_free(spreads, is_astray);
            }
            Evidence::Scores(scores) => Some(Validation {
                loss: scores.get(Metric::Nrmse),
                scores,
                handicap: 1.0,
                kept: None,
            }),
            Evidence::None => None,
        };
        let head = self
            .problem
            .task
            .rules()
            .fixed_head()
            .expect("any other head is fitted to held-out outputs");
        Trained::new(self.problem, members, head, train, validation)
    }
}

/// Fits the one readout that the reservoir's spec describes.
pub(crate) fn fit_one(
    problem: &Problem,
    reservoir: &Reservoir,
    validate: Validate,
    context: &Context,
) -> Result<Trained> {
    if reservoir.spec.readout.layers == Layers::Each {
        return Err(Error::Spec(
            "`readout.layers = \"each\"` makes several models, so it is for sweeps alone".into(),
        ));
    }
    fit(problem, reservoir, &[&reservoir.spec], validate, context)?.remove(0)
}

/// Fits the readouts of `specs` in one pass. They take all but their [`Variant`] from the reservoir's spec.
pub(crate) fn fit(
    problem: &Problem,
    reservoir: &Reservoir,
    specs: &[&Spec],
    validate: Validate,
    context: &Context,
) -> Result<Vec<Result<Trained>>> {
    reservoir.check_inputs(problem.dataset())?;
    problem.task.rules().check(&reservoir.spec)?;
    specs
        .iter()
        .try_for_each(|spec| Error::check_size("layers", reservoir.spec.depth(), spec.depth()))?;
    let job = Job::new(problem, reservoir, validate, context);
    let check = |variant: Variant| {
        check_size(problem, &reservoir.spec, &reservoir.transform, &variant).map(|()| variant)
    };
    let checked: Vec<Result<Variant>> =
        specs.iter().flat_map(|spec| Variant::all_of(spec)).map(check).collect();
    if problem.encoding == Encoding::Novelty {
        use novelty::fit;
        return Ok(checked
            .into_iter()
            .map(|variant| with_precision!(reservoir.spec, fit(&job, &variant?)))
            .collect());
    }
    let variants: Vec<Variant> = checked.iter().flatten().copied().collect();
    let fitted = if problem.task.reading().per_sequence || variants.is_empty() {
        use per_sequence::fit;
        variants.iter().map(|variant| with_precision!(reservoir.spec, fit(&job, variant))).collect()
    } else {
        use per_step::fit;
        with_precision!(reservoir.spec, fit(&job, &variants))?
    };
    let mut fitted = fitted.into_iter();
    let finish = |checked: Result<Variant>| {
        checked.and_then(|_| fitted.next().expect("one for each variant"))
    };
    Ok(checked.into_iter().map(finish).map(|fitted| Ok(job.finish(fitted?))).collect())
}

/// For anomalies: a model for each fold of the rows, which has not seen that fold.
pub(crate) fn fit_apart(
    problem: &Problem,
    reservoir: &Reservoir,
    context: &Context,
) -> Result<Vec<Trained>> {
    use novelty::fit_apart;
    let (job, variant) = (
        Job::new(problem, reservoir, Validate::Always, context),
        Variant::new(&reservoir.spec.readout, reservoir.spec.depth()),
    );
    with_precision!(reservoir.spec, fit_apart(&job, &variant))
}

/// The weights for the washout of `member`, unless too few rows can show them.
pub(crate) fn fit_opening(
    problem: &Problem,
    member: &Member,
    context: &Context,
) -> Result<Option<Mat<f64>>> {
    let (reservoir, steps, own) = (&member.reservoir, member.washout(), member.readout.spec);
    // A machine starts as new, but a recording may start in the middle of any event.
    let has_starts = problem.survey.sequences() >= LEAST_STARTS
        && matches!(problem.encoding, Encoding::Values(_));
    let most = if reservoir.spec.holds_rows() { OPENING_ROWS / 2 } else { OPENING_ROWS };
    let rows = Some(own.rows.map_or(most, |rows| rows.min(most)));
    let variant = Variant { ridge: None, ..member.variant() };
    let mut job = Job {
        spec: ReadoutSpec { rows, ..own },
        washout: 0,
        ..Job::new(problem, reservoir, Validate::IfNeeded, context)
    };
    for fitted in
        has_starts.then_some(Fitted::Starts(steps)).into_iter().chain([Fitted::Restarts(steps)])
    {
        job.fitted = fitted;
        use per_step::fit;
        if let Ok(own) =
            with_precision!(reservoir.spec, fit(&job, &[variant])).and_then(|mut all| all.remove(0))
        {
            return Ok(Some(own.readout.weights));
        }
    }
    context.check().map(|()| None)
}

/// Refuses a spec that does not suit the task, or none of whose readouts is within the limits.
pub(crate) fn check(problem: &Problem, spec: &Spec) -> Result<()> {
    problem.task.rules().check(spec)?;
    if spec.readout.epochs.or(spec.readout.units).is_some() && problem.task.learns_from_targets() {
        return Err(Error::Spec("`readout.units` and `epochs` are for anomalies alone".into()));
    }
    let transform = crate::pretrain::transform(&problem.survey, Some(&problem.encoding), spec)?;
    let smallest = Variant::all_of(spec)
        .map(|variant| check_size(problem, spec, &transform, &variant))
        .reduce(Result::or);
    smallest.unwrap_or(Ok(()))
}

fn check_size(
    problem: &Problem,
    spec: &Spec,
    transform: &Transform,
    variant: &Variant,
) -> Result<()> {
    problem
        .encoding
        .check_size(spec.per_column || spec.feedback)
        .map_err(|cause| Error::data(problem.dataset(), cause))?;
    let widths = transform.widths(spec)?;
    if problem.encoding == Encoding::Novelty {
        return Ok(());
    }
    let copies = spec
        .expanded()
        .take(variant.top)
        .last()
        .filter(|_| spec.readout.average)
        .map_or(1, |top| top.wiring.copies);
    let read = |layer: usize| widths[layer] / if layer == variant.top { copies } else { 1 };
    let own: usize = transform.features(problem.encoding.aheads().len()).into_iter().sum();
    let features = own + variant.layers().into_iter().map(read).sum::<usize>();
    let channels =
        problem.encoding.targets() / transform.targets_of_run(problem.encoding.targets());
    let (features, rows) = if problem.task.reading().per_sequence {
        (features * POOLED, problem.survey.sequences())
    } else if spec.readout.forgetting.is_some() || spec.holds_rows() {
        (features, usize::MAX)
    } else {
        (features, problem.survey.labelled_rows() * channels)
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
