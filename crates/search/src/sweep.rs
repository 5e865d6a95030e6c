//! Runs a grid. Trials share their lower layers, and their states and sums, where they can.

use std::collections::HashMap;

use rayon::prelude::*;
use serde_json::json;
use sor_eval::{Decoder, Metric};
use sor_series::{Cell, Dataset, Records};
use sor_table::{Kind, Provenance};
use sor_train::{Context, Problem, Reservoir, Result, Spec, Trained, score_together};

use crate::template::Home;
use crate::{Grid, Shard};

/// Readout keys whose values can all be fitted from one pass.
const SHARING_KEYS: [&str; 3] = ["ridge", "layers", "input"];

/// A dataset that a sweep runs on.
#[derive(Debug)]
pub struct Benchmark<'a> {
    /// What the trials call it.
    pub name: String,
    /// The training data and the task.
    pub problem: Problem<'a>,
    /// The data to score on, if any.
    pub test: Option<&'a Dataset>,
}

type Row = Vec<(String, Cell)>;

/// Points on one dataset that differ only in [`SHARING_KEYS`].
struct Group {
    subject: usize,
    points: Vec<usize>,
}

struct Sweeper<'a> {
    grid: &'a Grid,
    subjects: &'a [Benchmark<'a>],
    context: &'a Context,
    silent: Context,
}

/// The trials of `shard`, in the grid's order. A trial that fails has its reason in `error`.
pub fn sweep(
    grid: &Grid,
    subjects: &[Benchmark],
    shard: Shard,
    context: &Context,
) -> Result<Records> {
    let groups: Vec<Group> = groups(grid, subjects.len())
        .into_iter()
        .skip(shard.index - 1)
        .step_by(shard.count)
        .collect();
    context.begin("sweeping", Some(groups.iter().map(|group| group.points.len()).sum()));
    let run = Sweeper { grid, subjects, context, silent: context.silent() };
    let mut rows = run.descend(&groups.iter().collect::<Vec<_>>(), 0, None);
    rows.sort_by_key(|(trial, _)| *trial);

    let mut columns = vec!["trial", "model", "dataset", "seed", "layer"];
    columns.extend(grid.template.varied());
    columns.extend(["labelled_rows", "fitted_ridge", "train_nrmse", "validation_nrmse", "loss"]);
    let tested = subjects.iter().filter(|subject| subject.test.is_some()).take(1);
    let tests = Vec::from_iter(
        tested
            .flat_map(|subject| subject.problem.task().test_metrics())
            .map(|metric| format!("test_{metric}")),
    );
    columns.extend(tests.iter().map(String::as_str));
    if grid.recognition.is_some() {
        columns.extend([
            "threshold",
            "train_error_rate",
            "test_precision",
            "test_recall",
            "test_f1",
            "test_error_rate",
        ]);
    }
    columns.extend(grid.free_run.map(|_| "test_free_nrmse"));
    columns.push("error");
    let mut trials = Records::with_columns(&columns);
    rows.into_iter().for_each(|(_, row)| trials.push(row));
    context.check().map(|()| trials)
}

/// What a file of these trials says about itself. `inputs` are the hashes of the data.
pub fn sweep_provenance(
    grid: &Grid,
    subjects: &[Benchmark],
    shard: Shard,
    inputs: Vec<String>,
) -> Provenance {
    let lists: serde_json::Map<_, _> =
        grid.template.slots.iter().map(|slot| (slot.name.clone(), json!(slot.options))).collect();
    let datasets = subjects.iter().map(|subject| {
        json!({ "name": subject.name, "task": subject.problem.task(), "roles": subject.problem.dataset().roles() })
    });
    let settings = json!({
        "name": grid.name,
        "spec": (0..grid.points()).find_map(|point| grid.spec(point).ok()),
        "lists": lists,
        "together": grid.together,
        "recognition": grid.recognition,
        "free_run": grid.free_run,
        "datasets": datasets.collect::<Vec<_>>(),
        "varied": grid.template.varied(),
        "shard": shard,
    });
    Provenance::new(Kind::Trials, settings, inputs)
}

/// `items` by `key`, in the order that each key first appears.
pub(crate) fn partition<T, K: std::hash::Hash + Eq>(
    items: impl Iterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let (mut places, mut parts) = (HashMap::new(), Vec::new());
    for item in items {
        let place = *places.entry(key(&item)).or_insert(parts.len());
        parts.resize_with(parts.len().max(place + 1), Vec::new);
        parts[place].push(item);
    }
    parts
}

/// The places in their lists of those slots of `point` that pass `counts`.
fn key(grid: &Grid, point: usize, counts: impl Fn(Home, &str) -> bool) -> Vec<usize> {
    let slots = grid.template.slots.iter().zip(grid.indices(point));
    slots.filter(|(slot, _)| counts(slot.place, &slot.key)).map(|(_, index)| index).collect()
}

fn groups(grid: &Grid, subjects: usize) -> Vec<Group> {
    let separates = |place, key: &str| place != Home::Readout || !SHARING_KEYS.contains(&key);
    let parts = partition(0..grid.points(), |&point| key(grid, point, separates));
    (0..subjects)
        .flat_map(|subject| {
            parts.iter().map(move |points| Group { subject, points: points.clone() })
        })
        .collect()
}

impl Sweeper<'_> {
    /// Runs `groups`, which agree on their first `table` layer tables. `earlier` holds those layers.
    fn descend(
        &self,
        groups: &[&Group],
        table: usize,
        earlier: Option<&Reservoir>,
    ) -> Vec<(usize, Row)> {
        let so_far = |group: &&Group| {
            (group.subject, key(self.grid, group.points[0], |place, _| place <= Home::Layer(table)))
        };
        let run = |family: Vec<&Group>| {
            let spec = self
                .grid
                .spec(family[0].points[0])
                .ok()
                .filter(|spec| family.len() > 1 && table < spec.layers.len());
            let lower =
                spec.and_then(|spec| spec.with(|fields| fields.layers.truncate(table + 1)).ok());
            match lower.and_then(|lower| {
                self.subjects[family[0].subject]
                    .problem
                    .pretrain(&lower, earlier, &self.silent)
                    .ok()
            }) {
                Some(lower) => self.descend(&family, table + 1, Some(&lower)),
                None => {
                    family.par_iter().flat_map_iter(|group| self.group(group, earlier)).collect()
                }
            }
        };
        partition(groups.iter().copied(), so_far)
            .into_par_iter()
            .with_max_len(1)
            .flat_map_iter(run)
            .collect()
    }

    fn group(&self, group: &Group, earlier: Option<&Reservoir>) -> Vec<(usize, Row)> {
        let subject = &self.subjects[group.subject];
        let specs: Vec<Result<Spec>> =
            group.points.iter().map(|&point| self.grid.spec(point)).collect();
        let valid: Vec<&Spec> = specs.iter().flatten().collect();
        let count = valid.iter().map(|spec| spec.tops().count()).sum();
        let mut outcomes = self
            .outcomes(subject, &valid, earlier)
            .unwrap_or_else(|error| vec![Err(error); count])
            .into_iter();

        let mut rows = Vec::new();
        for (&point, spec) in group.points.iter().zip(&specs) {
            let trial = group.subject * self.grid.points() + point;
            let seed = spec.as_ref().map_or_else(
                |_| {
                    self.grid
                        .template
                        .document
                        .get("seed")
                        .and_then(|seed| seed.as_integer())
                        .unwrap_or(1)
                },
                |spec| spec.seed as i64,
            );
            let mut about = named([
                ("trial", trial.into()),
                ("model", self.grid.name.as_str().into()),
                ("dataset", subject.name.as_str().into()),
                ("seed", Cell::Int(seed)),
            ]);
            about.extend(self.grid.template.cells(&self.grid.values(point)));
            let results: Vec<(Option<usize>, Result<Row>)> = match spec {
                Ok(spec) => spec.tops().map(Some).zip(&mut outcomes).collect(),
                Err(error) => vec![(None, Err(error.clone()))],
            };
            for (layer, result) in results {
                let figures =
                    result.unwrap_or_else(|error| named([("error", error.cause().into())]));
                rows.push((
                    trial,
                    [about.clone(), named([("layer", layer.into())]), figures].concat(),
                ));
            }
        }
        self.context.advance(group.points.len());
        rows
    }

    fn outcomes(
        &self,
        subject: &Benchmark,
        specs: &[&Spec],
        earlier: Option<&Reservoir>,
    ) -> Result<Vec<Result<Row>>> {
        let (problem, checks) = (
            &subject.problem,
            Vec::from_iter(specs.iter().map(|spec| subject.problem.check(spec))),
        );
        let Some(first) = checks.iter().position(Result::is_ok) else {
            return Ok(specs
                .iter()
                .zip(checks)
                .flat_map(|(spec, check)| {
                    spec.tops().map(move |_| check.clone().map(|()| Row::new()))
                })
                .collect());
        };
        let trained = problem.fit_together(
            &problem.pretrain(specs[first], earlier, &self.silent)?,
            specs,
            &self.silent,
        )?;
        let models: Vec<_> = trained.iter().flatten().map(|trained| &trained.model).collect();
        let scores =
            subject.test.map(|test| score_together(&models, test, &self.silent)).transpose()?;
        let mut scores = scores.into_iter().flatten();
        let row = |trained: &Result<Trained>| {
            let trained = trained.as_ref().map_err(Clone::clone)?;
            let mut row = named([
                ("labelled_rows", subject.problem.survey.labelled_rows().into()),
                ("fitted_ridge", trained.model.members[0].readout.spec.ridge.into()),
                ("train_nrmse", trained.train.get(Metric::Nrmse).into()),
                ("validation_nrmse", trained.score(Metric::Nrmse).into()),
                ("loss", trained.loss().into()),
            ]);
            if let Some(scores) = scores.next() {
                row.extend(
                    problem
                        .task()
                        .test_metrics()
                        .iter()
                        .map(|&metric| (format!("test_{metric}"), scores.get(metric).into())),
                );
            }
            row.extend(self.recognition(subject, trained)?);
            if let Some((free, test)) = self.grid.free_run.zip(subject.test) {
                let error = trained.model.free_run_error(
                    test,
                    (free.steps.get(), free.every.get()),
                    &self.silent,
                )?;
                row.extend(named([("test_free_nrmse", error.into())]));
            }
            Ok(row)
        };
        Ok(trained.iter().map(row).collect())
    }

    fn recognition(&self, subject: &Benchmark, trained: &Trained) -> Result<Row> {
        let Some(settings) = self.grid.recognition else { return Ok(Vec::new()) };

        let training = trained.model.record(subject.problem.dataset(), &self.silent)?;
        let decoder = Decoder::fit(&training, settings.smooth, settings.apart);
        let mut row = named([
            ("threshold", decoder.threshold.into()),
            ("train_error_rate", decoder.recognize(&training).error_rate.into()),
        ]);
        if let Some(test) = subject.test {
            let found = decoder.recognize(&trained.model.record(test, &self.silent)?);
            let figures = [
                ("test_precision", found.hits.precision()),
                ("test_recall", found.hits.recall()),
                ("test_f1", found.hits.f1()),
                ("test_error_rate", found.error_rate),
            ];
            row.extend(named(figures.map(|(name, value)| (name, value.into()))));
        }
        Ok(row)
    }
}

pub(crate) fn named<const N: usize>(cells: [(&str, Cell); N]) -> Row {
    cells.map(|(name, cell)| (name.to_owned(), cell)).into()
}
