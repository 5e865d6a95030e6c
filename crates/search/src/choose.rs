//! Compares candidates on held-out data, and keeps the best.

use rayon::prelude::*;
use sor_table::{Cell, Records};
use sor_train::{Context, Problem, Result, Scores, Task, Trained, train, validate};

use crate::Candidate;

/// From this many rows on, one candidate fills the cores, and running several would only add memory.
const ONE_AT_A_TIME: usize = 100_000;

/// The candidate that won.
#[derive(Debug)]
pub struct Choice {
    /// The winner, fitted to all the data.
    pub trained: Trained,
    /// A row for the naive baseline and for each candidate, with its held-out scores.
    pub comparison: Records,
}

/// Whether a later candidate gains enough over an earlier one to pay for being more complex.
fn is_better(
    problem: &Problem,
    (next, loss): (&Candidate, f64),
    (best, least): (&Candidate, f64),
) -> bool {
    match problem.task() {
        // The loss is 1 − F1. It moves by whole events, so a few of them prove little.
        Task::Detect => loss < least - (0.3 / (problem.events() as f64).sqrt()).min(least / 1.5),
        _ if next.is_linear == best.is_linear => loss < least,
        _ => loss < 0.985 * least,
    }
}

/// Validates each of `candidates` on the same rows. A reservoir must beat a linear model clearly, and a
/// detector any earlier one.
///
/// # Panics
/// If there are no candidates.
pub fn choose(problem: &Problem, candidates: &[Candidate], context: &Context) -> Result<Choice> {
    let washouts: Vec<usize> = candidates
        .iter()
        .map(|candidate| problem.washout(&candidate.spec))
        .collect::<Result<_>>()?;
    let common = washouts.iter().copied().max();
    context.begin("comparing models", Some(candidates.len()));
    let run = |candidate: &Candidate| {
        let trained = validate(
            problem,
            &candidate.spec.with(|fields| fields.readout.washout = common)?,
            &context.silent(),
        );
        context.advance(1);
        trained
    };
    let together = if problem.rows() < ONE_AT_A_TIME { 1 } else { candidates.len() };
    let mut results: Vec<Result<Trained>> =
        candidates.par_iter().with_min_len(together).map(run).collect();

    let valid = results
        .iter()
        .enumerate()
        .filter_map(|(index, result)| Some((index, result.as_ref().ok()?.loss)));
    let of = |(index, loss): (usize, f64)| (&candidates[index], loss);
    let winner = valid
        .reduce(|best, next| if is_better(problem, of(next), of(best)) { next } else { best })
        .map_or(0, |(index, _)| index);
    let named: Vec<_> = candidates
        .iter()
        .map(|candidate| candidate.name)
        .zip(results.iter().map(Result::as_ref))
        .collect();
    let comparison = comparison(&named, Some(winner));
    let mut trained = results.swap_remove(winner)?;
    if Some(washouts[winner]) != common {
        trained = train(problem, &candidates[winner].spec, context)?;
    }
    Ok(Choice { trained, comparison })
}

/// The held-out scores of some models below those of a naive one, with the `chosen` one marked.
pub fn comparison(
    models: &[(&str, std::result::Result<&Trained, &sor_train::Error>)],
    chosen: Option<usize>,
) -> Records {
    let mut validated = models
        .iter()
        .filter_map(|(_, result)| result.ok())
        .filter(|trained| !trained.loss.is_nan());
    let Some(first) = validated.next() else { return Records::default() };
    let shown: Vec<&str> = first
        .validation
        .0
        .iter()
        .map(|(name, _)| *name)
        .filter(|name| *name != "capacity")
        .collect();
    let mut table = Records::default();
    let mut add = |name: &str, scores: &Scores, note: Option<String>| {
        let figures = shown.iter().map(|&name| (name, Cell::from(scores.get(name))));
        table.push(
            [("model", name.into())].into_iter().chain(figures).chain([("note", note.into())]),
        );
    };
    let naive = match first.model.task() {
        Task::Regress => "naive (the mean)",
        Task::Detect => "naive (no event)",
        Task::Classify => "naive (commonest class)",
        Task::Forecast { .. } => "naive (last value)",
    };
    add(naive, &first.baseline, None);
    for (index, (name, result)) in models.iter().enumerate() {
        match result {
            Ok(trained) => {
                add(name, &trained.validation, (Some(index) == chosen).then(|| "chosen".into()))
            }
            Err(error) => add(name, &Scores::default(), Some(error.cause())),
        }
    }
    table
}
