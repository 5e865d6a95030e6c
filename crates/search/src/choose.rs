//! Compares candidates on held-out data, and keeps the best or a blend.

use rayon::prelude::*;
use sor_eval::{Contender, Scores, best};
use sor_series::{Cell, Records};
use sor_train::spec::Loss;
use sor_train::{Candidate, Context, Error, Problem, Result, Trained};

use crate::Budget;
use crate::blend::weights;
use crate::screen::Screening;

const COMPARING: &str = "comparing models";

/// From this many values on, one candidate fills the cores, and running several would only add memory.
const ONE_AT_A_TIME: usize = 100_000;

/// A model with this many times the best loss would add more time to a blend than accuracy.
const FAR_WORSE: f64 = 1.5;

/// The model that won.
#[derive(Debug)]
pub struct Choice {
    /// The winner, fitted to all the data.
    pub trained: Trained,
    /// A row for each naive baseline and each candidate, with its held-out scores.
    pub comparison: Records,
    /// The held-out loss of each candidate, or NaN if it has none.
    pub losses: Vec<f64>,
}

impl Choice {
    /// A model that had no rivals, beside the naive ones.
    pub fn only(problem: &Problem, name: &str, trained: Trained) -> Self {
        Self {
            comparison: comparison(problem, vec![(name, Ok(&trained), None)]),
            losses: vec![trained.loss()],
            trained,
        }
    }

    /// The same choice, with one more model that lost in its comparison.
    pub(crate) fn beside(
        mut self,
        problem: &Problem,
        name: &str,
        other: &Trained,
        note: &str,
    ) -> Self {
        let own = comparison(problem, vec![(name, Ok(other), Some(note.into()))]);
        own.rows()
            .len()
            .checked_sub(1)
            .into_iter()
            .for_each(|last| self.comparison.push(own.named(last)));
        self
    }
}

/// The steps past which all of `candidates` have settled.
pub(crate) fn common_washout(problem: &Problem, candidates: &[Candidate]) -> Option<usize> {
    candidates.iter().map(|candidate| problem.washout(&candidate.spec)).max()
}

/// Validates each of `candidates` on the same rows. Where the task allows it they are blended, and
/// otherwise the [`best`] is taken.
pub fn choose(problem: &Problem, candidates: &[Candidate], context: &Context) -> Result<Choice> {
    let common = common_washout(problem, candidates);
    let results = validate_each(problem, (candidates, common), None, (COMPARING, context))?;
    decide(problem, candidates, results, None, context)
}

/// As [`choose`], among the problem's own candidates. On large data, those that are far behind on a
/// small part of it are left out. With a `budget` each candidate is made small enough, and a blend
/// that is not gives way to the best of them.
pub fn choose_default(
    problem: &Problem,
    seed: u64,
    budget: Option<Budget>,
    context: &Context,
) -> Result<Choice> {
    let all = problem.candidates(seed)?;
    let (screening, common) =
        (Screening::new(problem, (&all, seed), budget, context)?, common_washout(problem, &all));
    let left_out = |_| Err(Error::Unable("far behind on a part of the data".into()));
    let (mut results, mut are_fitted, mut bar) =
        (Vec::from_iter(all.iter().map(left_out)), vec![false; all.len()], screening.least());
    loop {
        let is_near = |model: usize| !screening.is_behind(&all[model], bar);
        let washout = |model: usize| problem.washout(&all[model].spec);
        let stands_in = !all[0].spec.readout.opening
            && (0..all.len()).any(|own| is_near(own) && washout(own) > washout(0));
        let due = Vec::from_iter(
            (0..all.len())
                .filter(|&own| !are_fitted[own] && (is_near(own) || own == 0 && stands_in)),
        );
        if due.is_empty() {
            return decide(problem, &all, results, budget, context);
        }
        let round = Vec::from_iter(due.iter().map(|&own| all[own].clone()));
        for (own, result) in due.into_iter().zip(validate_each(
            problem,
            (&round, common),
            budget,
            (COMPARING, context),
        )?) {
            (results[own], are_fitted[own]) = (result, true);
        }
        // If the best does worse than the part had promised, the part was not like the whole, and others get their turn.
        bar = bar.max(results.iter().flatten().map(Trained::loss).fold(f64::INFINITY, f64::min));
    }
}

/// Validates `candidates` on the same rows past a `common` washout, as the `stage` of the work that it names.
pub(crate) fn validate_each(
    problem: &Problem,
    (candidates, common): (&[Candidate], Option<usize>),
    budget: Option<Budget>,
    (stage, context): (&str, &Context),
) -> Result<Vec<Result<Trained>>> {
    problem.prepare(
        common.ok_or_else(|| Error::Unable("there are no candidates to choose from".into()))?,
    )?;
    context.begin(stage, Some(candidates.len()));
    let run = |candidate: &Candidate| {
        let trained = match budget {
            Some(budget) => budget.validate(problem, &candidate.spec, common, &context.silent()),
            None => problem.validate(&candidate.spec, common, &context.silent()),
        };
        context.advance(1);
        trained
    };
    let values = problem.survey.rows() * problem.dataset().roles().inputs.len().div_ceil(8);
    // A series' own past is followed step by step, and only a bounded sample of it is kept.
    let are_light =
        values < ONE_AT_A_TIME || candidates.iter().all(|own| own.spec.history.is_some());
    let together = if are_light { 1 } else { candidates.len() };
    let results =
        candidates.par_iter().with_min_len(together).with_max_len(together).map(run).collect();
    context.check().map(|()| results)
}

/// Keeps the best of the candidates' `results`, or a blend of them.
fn decide(
    problem: &Problem,
    candidates: &[Candidate],
    mut results: Vec<Result<Trained>>,
    budget: Option<Budget>,
    context: &Context,
) -> Result<Choice> {
    let loss = |model: usize| results[model].as_ref().map_or(f64::NAN, Trained::loss);
    let contender = |model: usize| Contender { loss: loss(model), rank: candidates[model].rank };
    let winner = best((0..candidates.len()).map(contender), |least| problem.margin(least));
    let winner = winner.or(results.iter().position(Result::is_ok)).unwrap_or(0);
    // What could not clearly beat a simpler model has no part in a blend either. Outputs that may
    // overshoot for free are on another scale than those that may not.
    let has_margins = |model: usize| candidates[model].spec.readout.loss == Loss::Margin;
    let is_admitted = |model: usize| {
        candidates[model].rank <= candidates[winner].rank
            && loss(model) <= FAR_WORSE * loss(winner)
            && has_margins(model) == has_margins(winner)
    };
    let mut shares = weights(problem, &results, winner, is_admitted);
    let mut blend = blend(problem, &results, &shares)?;
    if blend.take_if(|own| budget.is_some_and(|budget| budget.check(&own.model).is_err())).is_some()
    {
        shares = (0..shares.len()).map(|model| f64::from(model == winner)).collect();
    }

    let note = |share: f64| match share {
        0.0 => None,
        1.0 => Some("chosen".into()),
        share => Some(format!("{:.0}% of the blend", 100.0 * share)),
    };
    let rows = candidates
        .iter()
        .zip(&results)
        .zip(&shares)
        .map(|((own, result), &share)| (&*own.name, result.as_ref(), note(share)));
    let blended = blend
        .iter()
        .filter(|_| !shares.contains(&1.0))
        .map(|blend| ("blend", Ok(blend), note(1.0)));
    let comparison = comparison(problem, rows.chain(blended).collect());
    let winner = shares.iter().position(|share| *share == 1.0).unwrap_or(winner);
    let losses = (0..candidates.len()).map(loss).collect();
    Ok(Choice {
        trained: blend
            .map_or_else(|| results.swap_remove(winner), Ok)?
            .with_openings(problem, context)?,
        comparison,
        losses,
    })
}

/// The blend with these `shares`, unless that is just one of the `results`. If the simplest
/// candidate settles sooner than all the others and has no opening, it stands in for them until they have.
fn blend(
    problem: &Problem,
    results: &[Result<Trained>],
    shares: &[f64],
) -> Result<Option<Trained>> {
    let mut parts = Vec::from_iter(
        shares
            .iter()
            .zip(results)
            .filter_map(|(&share, own)| Some((share, own.as_ref().ok().filter(|_| share > 0.0)?))),
    );
    let is_sooner = |first: &&Trained| {
        parts.iter().all(|(_, part)| {
            first.model.washout() < part.model.washout() && !part.model.feeds_itself()
        })
    };
    let stand_in = results[0]
        .as_ref()
        .ok()
        .filter(is_sooner)
        .filter(|first| !first.model.members[0].readout.spec.opening);
    parts.extend(stand_in.map(|first| (0.0, first)));
    (parts.len() > 1).then(|| Trained::blend(problem, &parts)).transpose()
}

type Entry<'a> = (&'a str, std::result::Result<&'a Trained, &'a Error>, Option<String>);

/// The held-out scores of some models, each with a note, below those of the naive ones.
fn comparison(problem: &Problem, models: Vec<Entry>) -> Records {
    let mut table = Records::default();
    let Some(first) = models
        .iter()
        .filter_map(|(_, result, _)| result.ok())
        .find(|trained| !trained.loss().is_nan())
    else {
        return table;
    };
    let mut add = |name: &str, scores: &Scores, note: Option<String>| {
        let figures = problem
            .task()
            .metrics()
            .iter()
            .map(|&metric| (metric.name(), Cell::from(scores.get(metric))));
        table.push(
            [("model", name.into())].into_iter().chain(figures).chain([("note", note.into())]),
        );
    };
    first.baselines(problem).iter().for_each(|naive| add(&naive.name, &naive.scores, None));
    for (name, result, note) in models {
        match result.map(|trained| &trained.validation) {
            Ok(Some(validation)) => add(name, &validation.scores, note),
            other => add(name, &Scores::default(), other.err().map(Error::cause)),
        }
    }
    table
}
