//! A model with its figures, and blends of such models.

use std::sync::Arc;

use ndarray::Array2;
use sor_eval::{Metric, Scores};

use crate::held_out::HeldOut;
use crate::model::{Member, Parts};
use crate::task::{Head, Judged, Spreads, WeightedErrors};
use crate::{Context, Error, Model, Problem, Result, readout};

/// The handicap of a model whose long run goes astray.
const ASTRAY: f64 = 2.0;

/// A model, and how it did on its training data.
#[derive(Clone, Debug)]
pub struct Trained {
    /// The model.
    pub model: Model,
    /// On the rows that it was fitted to, as far as fitting shows that.
    pub train: Scores,
    /// On held-out rows. A regression whose spec gives the ridge has none, unless it was asked for.
    pub validation: Option<Validation>,
}

/// How a model did on held-out rows.
#[derive(Clone, Debug)]
pub struct Validation {
    /// Its figures.
    pub scores: Scores,
    /// The one that models are compared by. Lower is better.
    pub loss: f64,
    /// What that counts for in a comparison.
    pub(crate) handicap: f64,
    /// The rows and the outputs for them, if they were kept.
    pub(crate) kept: Option<(Arc<HeldOut>, Arc<Array2<f64>>)>,
}

/// A naive model, on the same held-out rows.
#[derive(Clone, Debug)]
pub struct Baseline {
    /// What it does.
    pub name: String,
    /// Its figures.
    pub scores: Scores,
    /// See [`Validation::loss`].
    pub loss: f64,
}

impl Trained {
    pub(crate) fn new(
        problem: &Problem,
        members: Vec<Member>,
        head: Head,
        train: Scores,
        validation: Option<Validation>,
    ) -> Self {
        let (task, encoding, profile) =
            (problem.task.clone(), problem.encoding.clone(), problem.dataset().profile().clone());
        let model =
            Model::of(Parts { roles: problem.roles(), profile, task, encoding, members, head });
        Self { model, train, validation }
    }

    /// The model of `members`, with the head and the figures that their held-out `outputs` give.
    pub(crate) fn judged(
        problem: &Problem,
        members: Vec<Member>,
        train: Scores,
        held: Arc<HeldOut>,
        outputs: Array2<f64>,
    ) -> Self {
        let Judged { head, scores, loss } =
            problem.task.rules().judge(problem, &members[0].readout.spec, &held, outputs.view());
        let validation =
            Validation { scores, loss, handicap: 1.0, kept: Some((held, Arc::new(outputs))) };
        Self::new(problem, members, head, train, Some(validation))
    }

    /// With intervals beyond its horizon, from the `spreads` of its free runs. One whose long run `is_astray`
    /// is passed over, unless it is far better than the others.
    pub(crate) fn running_free(mut self, spreads: Spreads, is_astray: bool) -> Self {
        let mut parts = Parts::clone(&self.model);
        if let Head::Intervals(intervals) = &mut parts.head {
            intervals.extend(spreads);
        }
        self.validation
            .iter_mut()
            .for_each(|own| own.handicap = if is_astray { ASTRAY } else { 1.0 });
        Self { model: Model::of(parts), ..self }
    }

    /// The held-out loss, or NaN if it has none.
    pub fn loss(&self) -> f64 {
        self.validation
            .as_ref()
            .map_or(f64::NAN, |validation| validation.loss * validation.handicap)
    }

    /// A held-out figure, or NaN.
    pub fn score(&self, metric: Metric) -> f64 {
        self.validation.as_ref().map_or(f64::NAN, |validation| validation.scores.get(metric))
    }

    /// What naive models score on its held-out rows.
    pub fn baselines(&self, problem: &Problem) -> Vec<Baseline> {
        let held = |validation: &Validation| validation.kept.as_ref().map(|(held, _)| held.clone());
        self.validation
            .as_ref()
            .map_or(Vec::new(), |own| problem.task.rules().baselines(problem, held(own).as_deref()))
    }

    /// The best naive model, if this one does not clearly beat it on held-out data.
    pub fn no_better_than(&self, problem: &Problem) -> Option<Baseline> {
        let best = self
            .baselines(problem)
            .into_iter()
            .filter(|naive| !naive.loss.is_nan())
            .min_by(|a, b| a.loss.total_cmp(&b.loss));
        best.filter(|naive| {
            self.validation.as_ref().map(|own| own.loss)
                > Some(naive.loss - problem.margin(naive.loss))
        })
    }

    /// What is amiss with the model, in words for its user.
    pub fn warnings(&self, problem: &Problem) -> Vec<String> {
        let naive = self.no_better_than(problem).map(|naive| {
            format!(
                "on held-out data the model does no better than the naive one, {:?}",
                naive.name
            )
        });
        let unused = Vec::from_iter(
            self.model
                .other_inputs()
                .into_iter()
                .filter(|(_, is_read)| !is_read)
                .map(|(name, _)| name),
        );
        let is_blind = !self.model.roles.known.is_empty()
            && self.model.members.iter().all(|own| own.reservoir.transform.lookahead() == 0);
        let blind = is_blind.then(|| "the model does not read the known inputs ahead, which takes `[history]` or `feedback` in its spec".into());
        naive
            .into_iter()
            .chain(blind)
            .chain((!unused.is_empty()).then(|| {
                format!("the model does not use the input(s) {}", sor_series::listed(unused))
            }))
            .collect()
    }

    /// Fits the readout for the washout of each member whose spec asks for one.
    pub fn with_openings(self, problem: &Problem, context: &Context) -> Result<Self> {
        let mut parts = Parts::clone(&self.model);
        for member in parts.members.iter_mut().filter(|own| {
            own.readout.spec.opening && own.readout.opening.is_none() && own.washout() > 0
        }) {
            Arc::make_mut(&mut member.readout).opening =
                readout::fit_opening(problem, member, context)?;
        }
        Ok(Self { model: Model::of(parts), ..self })
    }

    /// For a task whose models can be blended: its held-out errors. Those of a blend are the
    /// same blend of these.
    pub fn weighted_errors(&self, problem: &Problem) -> Option<WeightedErrors> {
        // The mean of two free runs lies on the attractor of neither.
        let (held, outputs) =
            self.validation.as_ref().filter(|_| !self.model.feeds_itself())?.kept.as_ref()?;
        problem.task.rules().weighted_errors(&self.model.head, held, outputs.view())
    }

    /// One model whose outputs are a weighted mean of those of `parts`, which must have been
    /// validated on the same rows. A part with no weight stands in while the others settle.
    pub fn blend(problem: &Problem, parts: &[(f64, &Self)]) -> Result<Self> {
        let unfit = || {
            Error::Unable("only models that were validated on the same rows can be blended".into())
        };
        let kept = parts.iter().map(|(_, part)| part.validation.as_ref()?.kept.clone());
        let kept: Vec<_> = kept.collect::<Option<_>>().ok_or_else(unfit)?;
        let total: f64 = parts.iter().map(|(weight, _)| weight).sum();
        if !(total > 0.0 && parts.iter().all(|(weight, _)| *weight >= 0.0))
            || kept.iter().any(|(held, _)| held.rows != kept[0].0.rows)
        {
            return Err(unfit());
        }
        let (mut outputs, mut members) = (Array2::zeros(kept[0].1.dim()), Vec::new());
        for ((weight, part), (_, own)) in parts.iter().zip(&kept) {
            outputs.scaled_add(weight / total, &**own);
            members.extend(
                part.model
                    .members
                    .iter()
                    .map(|m| Member { weight: m.weight * weight / total, ..m.clone() }),
            );
        }
        members.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        let blend = Self::judged(problem, members, Scores::default(), kept[0].0.clone(), outputs);
        Model::new(Parts::clone(&blend.model)).map(|_| blend)
    }
}
