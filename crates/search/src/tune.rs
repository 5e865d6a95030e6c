//! Searches a space with CMA-ES, on validation error alone.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use cmaes::{CMAESOptions, DVector};
use rayon::prelude::*;
use serde_json::json;
use sor_eval::best_setting;
use sor_series::{Cell, Records};
use sor_table::{Kind, Output, Provenance, Table, Writer};
use sor_train::spec::Fields;
use sor_train::{Candidate, Context, Error, Problem, Result, Spec};

use crate::choose::common_washout;
use crate::sweep::named;
use crate::{Choice, Shard, Space, choose};

const FINALISTS: usize = 4;
const RECHECKS: u64 = 3;
/// What CMA-ES is told of a trial that failed.
const FAILED: f64 = 1e3;

/// Where a search notes its trials as it goes, so that it can resume.
#[derive(Debug)]
pub struct Journal {
    /// The file. It is left for the caller to remove once the results are safe.
    pub path: PathBuf,
    /// The hashes of the data. Trials on other data, or of another space, are not reused.
    pub inputs: Vec<String>,
}

/// What a search found.
#[derive(Debug)]
pub struct Tuned {
    /// The model, and how it compares.
    pub choice: Choice,
    /// The least mean loss of a finalist on fresh seeds.
    pub loss: f64,
    /// The settings of its main member, with the ridge and the washout left open unless the space gave them.
    pub spec: Spec,
    /// Every trial, and then the finalists' rechecks.
    pub trials: Records,
    /// What a file of the trials says about itself.
    pub provenance: Provenance,
    /// How many trials came from the journal.
    pub resumed: usize,
}

struct Trial {
    point: Vec<f64>,
    seed: u64,
    loss: std::result::Result<f64, String>,
}

impl Trial {
    fn loss(&self) -> f64 {
        self.loss.as_ref().map_or(f64::INFINITY, |loss| *loss)
    }
}

struct Search<'a> {
    problem: &'a Problem<'a>,
    space: &'a Space,
    context: &'a Context,
    /// The steps that no trial is scored on, if they are to be compared with other models.
    washout: Option<usize>,
    /// Losses from the journal, by [`Search::key`].
    known: HashMap<String, f64>,
}

/// Runs `budget` trials and rechecks the best. Each generation of trials has a seed of its own, so
/// that the search favours settings, and not one lucky draw. The finalist with the least mean loss on
/// fresh seeds is kept, at the best of those seeds.
pub fn tune(
    problem: &Problem,
    space: &Space,
    budget: usize,
    journal: Option<&Journal>,
    context: &Context,
) -> Result<Tuned> {
    let mut tuned = search(problem, (space, None), budget, journal, context)?;
    tuned.choice.trained = tuned.choice.trained.with_openings(problem, context)?;
    Ok(tuned)
}

/// Searches around the best of the task's candidates that has settings. What it finds joins them only if it beats them all
/// by more than the luck of the data could explain.
pub fn tune_defaults(
    problem: &Problem,
    seed: u64,
    budget: usize,
    journal: Option<&Journal>,
    context: &Context,
) -> Result<Tuned> {
    let mut candidates = problem.candidates(seed)?;
    let untuned = choose(problem, &candidates, context)?;
    let has_settings = |own: &Candidate| Space::around(&own.spec).is_ok();
    let losses = candidates
        .iter()
        .zip(&untuned.losses)
        .map(|(own, &loss)| [if has_settings(own) { loss } else { f64::NAN }]);
    let start = best_setting(losses)
        .or(candidates.iter().position(has_settings))
        .map_or(&candidates[0], |best| &candidates[best]);
    let found = search(
        problem,
        (&Space::around(&start.spec)?, common_washout(problem, &candidates)),
        budget,
        journal,
        context,
    )?;
    let (name, least) =
        (format!("{}, tuned", start.name), untuned.losses.iter().copied().fold(f64::NAN, f64::min));
    let choice = if found.loss < least - problem.margin(least).max(problem.noise() * least) {
        candidates.push(Candidate { name, rank: 0, spec: found.spec.clone() });
        choose(problem, &candidates, context)?
    } else {
        untuned.beside(problem, &name, &found.choice.trained, "no gain beyond noise")
    };
    let open = |fields: &mut Fields| (fields.readout.ridge, fields.readout.washout) = (None, None);
    Ok(Tuned { spec: choice.trained.model.main_member().spec().with(open)?, choice, ..found })
}

fn search(
    problem: &Problem,
    (space, washout): (&Space, Option<usize>),
    budget: usize,
    journal: Option<&Journal>,
    context: &Context,
) -> Result<Tuned> {
    if !problem.task().learns_from_targets() {
        return Err(Error::Unable(
            "with no labels to learn from, nothing can say which settings are best".into(),
        ));
    }
    let (size, centre) = (space.size(), vec![0.5; space.size()]);
    let first = space.spec(&centre)?;
    problem.check(&first)?;
    let settings = json!({
        "space": space.template.document,
        "spec": first,
        "task": problem.task(),
        "roles": problem.dataset().roles(),
        "varied": space.template.varied(),
        "shard": Shard::ALL,
    });
    let provenance = Provenance::new(
        Kind::Trials,
        settings,
        journal.map(|journal| journal.inputs.clone()).unwrap_or_default(),
    );
    let mut search = Search { problem, space, context, washout, known: HashMap::new() };
    search.known =
        journal.and_then(|journal| search.read(journal, &provenance)).unwrap_or_default();
    context.begin("tuning", Some(budget + FINALISTS.min(budget) * RECHECKS as usize));

    // The trials that do not fill a generation come first: the centre, then evenly spread points.
    let population = 4 + (3.0 * (size as f64).ln()) as usize;
    let generations = (budget.max(1) - 1) / population;
    let spread = |k: usize| {
        (0..size)
            .map(|d| (0.5 + k as f64 * (d as f64 + 2.0).sqrt().sqrt()).fract())
            .collect::<Vec<_>>()
    };
    let mut trials: Vec<Trial> = (0..budget.max(1) - generations * population)
        .into_par_iter()
        .map(|k| search.trial(spread(k), first.seed))
        .collect();

    let generation = Mutex::new((first.seed, Vec::new()));
    let current = || generation.lock().unwrap_or_else(PoisonError::into_inner);
    let objective = |point: &DVector<f64>| {
        let seed = current().0;
        let trial = search.trial(point.as_slice().to_vec(), seed);
        // A point outside the ranges runs at their edge, and the penalty draws the search back.
        let outside: f64 = point.iter().map(|at| (at - at.clamp(0.0, 1.0)).powi(2)).sum();
        let value = (trial.loss() + 1e-300).ln().min(FAILED) + 0.1 * outside;
        current().1.push(trial);
        value
    };
    let options = CMAESOptions::new(centre, 0.25).population_size(population).seed(first.seed);
    let mut optimizer = options
        .build(objective)
        .map_err(|cause| Error::Spec(format!("the search cannot start: {cause:?}")))?;
    let seed = |offset: u64| (first.seed + offset) % (1 << 63);
    for offset in 1..=generations as u64 {
        current().0 = seed(offset);
        // The budget ends the search, whatever the optimizer makes of its progress.
        let _ = optimizer.next_parallel();
        context.check()?;
        let mut new = std::mem::take(&mut current().1);
        new.sort_by(|a: &Trial, b: &Trial| a.point[0].total_cmp(&b.point[0]));
        trials.extend(new);
        if let Some(journal) = journal.filter(|_| trials.len() > search.known.len()) {
            Writer::new(Output::create(&journal.path)?, provenance.clone())
                .finish_with(&search.records(&trials, &[]))?;
        }
    }

    let mut order: Vec<&Trial> = trials.iter().collect();
    order.sort_by(|a, b| a.loss().total_cmp(&b.loss()));
    let centre = (generations > 0).then(|| optimizer.mean().as_slice().to_vec());
    let finalists: Vec<_> = centre
        .into_iter()
        .chain(order.iter().map(|trial| trial.point.clone()))
        .take(FINALISTS)
        .collect();
    let fresh: Vec<_> = finalists
        .iter()
        .flat_map(|point| (1..=RECHECKS).map(move |k| (point, seed(generations as u64 + k))))
        .collect();
    let rechecks: Vec<Trial> =
        fresh.into_par_iter().map(|(point, seed)| search.trial(point.clone(), seed)).collect();
    let seeds: Vec<&[Trial]> = rechecks.chunks(RECHECKS as usize).collect();
    let seeds =
        seeds[best_setting(seeds.iter().map(|own| own.iter().map(Trial::loss))).unwrap_or(0)];
    let best = &seeds[best_setting(seeds.iter().map(|trial| [trial.loss()])).unwrap_or(0)];
    let spec = search.spec(&best.point, best.seed)?;
    let choice = Choice::only(problem, "tuned", problem.validate(&spec, washout, context)?);
    let loss = sor_eval::mean(seeds.iter().map(Trial::loss));
    let resumed = trials
        .iter()
        .filter(|trial| search.known.contains_key(&search.key_of(&trial.point, trial.seed)))
        .count();
    Ok(Tuned {
        choice,
        loss,
        spec,
        trials: search.records(&trials, &rechecks),
        provenance,
        resumed,
    })
}

impl Search<'_> {
    fn spec(&self, point: &[f64], seed: u64) -> Result<Spec> {
        self.space.spec(point)?.with(|fields| fields.seed = seed)
    }

    fn key(cells: impl Iterator<Item = Cell>) -> String {
        cells
            .map(|cell| cell.number().map_or_else(|| cell.to_string(), |number| number.to_string()))
            .collect::<Vec<_>>()
            .join(" ")
    }

    fn key_of(&self, point: &[f64], seed: u64) -> String {
        let cells = self.space.template.cells(&self.space.values(point));
        Self::key(cells.into_iter().map(|(_, cell)| cell).chain([Cell::Int(seed as i64)]))
    }

    fn trial(&self, point: Vec<f64>, seed: u64) -> Trial {
        let run = || {
            self.problem
                .validate(&self.spec(&point, seed)?, self.washout, &self.context.silent())
                .map(|trained| trained.loss())
        };
        let loss = match self.known.get(&self.key_of(&point, seed)).copied().map_or_else(run, Ok) {
            Ok(loss) if loss.is_nan() => Err("there is too little data to validate on".into()),
            loss => loss.map_err(|error| error.cause()),
        };
        self.context.advance(1);
        Trial { point, seed, loss }
    }

    fn read(&self, journal: &Journal, provenance: &Provenance) -> Option<HashMap<String, f64>> {
        let (table, found) = Table::open_own(&journal.path, &[Kind::Trials]).ok()?;
        let trials = table.records().ok().filter(|_| found == *provenance)?;
        let entry = |row: usize| {
            let cells = self
                .space
                .template
                .varied()
                .into_iter()
                .chain(["seed"])
                .map(|name| trials.get(row, name).clone());
            Some((Self::key(cells), trials.get(row, "loss").number()?))
        };
        Some((0..trials.rows().len()).filter_map(entry).collect())
    }

    fn records(&self, trials: &[Trial], rechecks: &[Trial]) -> Records {
        let mut records = Records::default();
        let staged = trials
            .iter()
            .map(|trial| ("search", trial))
            .chain(rechecks.iter().map(|trial| ("recheck", trial)));
        let dataset = sor_table::short_name(self.problem.dataset().name());
        for (index, (stage, trial)) in staged.enumerate() {
            let depth = self.space.spec(&trial.point).ok().map(|spec| spec.depth());
            let about = [
                ("trial", index.into()),
                ("stage", stage.into()),
                ("dataset", dataset.as_str().into()),
                ("seed", Cell::Int(trial.seed as i64)),
                ("layer", depth.into()),
            ];
            let outcome = named([
                ("loss", trial.loss.clone().ok().into()),
                ("error", trial.loss.clone().err().into()),
            ]);
            records.push(
                [
                    named(about),
                    self.space.template.cells(&self.space.values(&trial.point)),
                    outcome,
                ]
                .concat(),
            );
        }
        records
    }
}
