//! The ways to make a model, and the searches over specs. Tasks and specs come as JSON.

use pyo3::prelude::*;
use sor_search::{Benchmark, Budget, Choice, Grid, Shard, Space, choose_default, tune_defaults};
use sor_series::{Reading, listed};
use sor_store::{Content, Footprint, Stored};
use sor_table::{Needs, Spelling};
use sor_train::{Error, Events, Problem, Result, Spec, Survey, Task};

use crate::data::Data;
use crate::model::Model;
use crate::table::Table;
use crate::work::{Work, parse, run};

fn spec_of(json: &str) -> Result<Spec> {
    Spec::try_from(parse::<toml::Table>(json)?)
}

fn model_of(problem: &Problem, choice: Choice, spelling: Spelling, work: &Work) -> Model {
    work.add_findings(problem.dataset());
    work.warn(choice.trained.warnings(problem));
    Model(Stored { spelling, comparison: choice.comparison, ..choice.trained.model.into() })
}

/// Fits `spec`, or a readout on `layers`, or else the task's candidates.
#[pyfunction]
pub fn train(
    py: Python,
    data: &Data,
    task: &str,
    spec: Option<&str>,
    layers: Option<&Model>,
    seed: u64,
    max_size: Option<usize>,
) -> PyResult<Model> {
    run(py, |work| {
        let (task, spec): (Task, _) = (parse(task)?, spec.map(spec_of).transpose()?);
        let (dataset, spelling) =
            data.to_learn(task.reading(), layers.map(|own| own.0.columns().0))?;
        let (problem, budget) = (
            Problem::new(&dataset, task)?,
            max_size.map(|bytes| Budget { bytes, size_of: Footprint::bytes_of }),
        );
        let choice = match (layers, spec) {
            (Some(layers), _) => Choice::only(
                &problem,
                "this model",
                problem.fit(layers.0.reservoir(), &work.context)?,
            ),
            (None, Some(spec)) => {
                Choice::only(&problem, "this model", problem.train(&spec, &work.context)?)
            }
            (None, None) => choose_default(&problem, seed, budget, &work.context)?,
        };
        budget.map_or(Ok(()), |budget| budget.check(&choice.trained.model))?;
        Ok(model_of(&problem, choice, spelling, work))
    })
}

/// Learns the layers of `spec` from the inputs alone.
#[pyfunction]
pub fn pretrain(py: Python, data: &Data, spec: &str) -> PyResult<Model> {
    run(py, |work| {
        let (spec, (dataset, spelling)) = (spec_of(spec)?, data.to_learn(Reading::UNREAD, None)?);
        let reservoir = Survey::new(&dataset)?.pretrain(&spec, &work.context)?;
        work.add_findings(&dataset);
        Ok(Model(Stored {
            spelling,
            ..Content::Reservoir(reservoir, dataset.profile().clone()).into()
        }))
    })
}

/// Searches `space`, or around the best default candidate. Returns the model and the trials.
#[pyfunction]
pub fn tune(
    py: Python,
    data: &Data,
    task: &str,
    space: Option<&str>,
    seed: u64,
    trials: usize,
) -> PyResult<(Model, Table)> {
    run(py, |work| {
        let task: Task = parse(task)?;
        let (dataset, spelling) = data.to_learn(task.reading(), None)?;
        let problem = Problem::new(&dataset, task)?;
        let tuned = match space {
            Some(space) => sor_search::tune(
                &problem,
                &Space::new(parse(space)?)?,
                trials,
                None,
                &work.context,
            )?,
            None => tune_defaults(&problem, seed, trials, None, &work.context)?,
        };
        Ok((
            model_of(&problem, tuned.choice, spelling, work),
            Table::of(vec![tuned.trials.columns()])?,
        ))
    })
}

/// A trial for each point of `grid`.
#[pyfunction]
pub fn sweep(
    py: Python,
    data: &Data,
    task: &str,
    grid: &str,
    test: Option<&Data>,
) -> PyResult<Table> {
    run(py, |work| {
        let (task, grid): (Task, _) = (parse(task)?, Grid::new("model", parse(grid)?)?);
        let (dataset, spelling) = data.to_learn(task.reading(), None)?;
        let needs =
            Needs { roles: dataset.roles(), reading: task.reading(), profile: dataset.profile() };
        let test = test.map(|own| own.for_needs(needs, &spelling)).transpose()?;
        if test.as_ref().is_some_and(|own| {
            own.head().is_some_and(|rows| rows.labels.is_none()) && own.has_target.contains(&false)
        }) {
            return Err(Error::Unable(format!(
                "the test data lacks the target {}",
                listed(&dataset.roles().targets)
            )));
        }
        let subject = Benchmark {
            name: "data".into(),
            problem: Problem::new(&dataset, task)?,
            test: test.as_ref(),
        };
        work.add_findings(&dataset);
        Table::of(vec![sor_search::sweep(&grid, &[subject], Shard::ALL, &work.context)?.columns()])
    })
}

/// The `top` most unusual stretches of data that has no clean part.
#[pyfunction]
pub fn scan(py: Python, data: &Data, spec: Option<&str>, seed: u64, top: usize) -> PyResult<Table> {
    run(py, |work| {
        let (dataset, mut events) = (data.to_learn(Task::anomaly().reading(), None)?.0, None);
        let problem = Problem::for_scan(&dataset, top)?;
        let spec = spec.map_or_else(|| Ok(problem.candidates(seed)?.remove(0).spec), spec_of)?;
        problem.scan(&spec, &work.context, |predictions| {
            events.get_or_insert(Events::new(predictions.model(), &dataset)?).see(&predictions);
            Ok(())
        })?;
        work.add_findings(&dataset);
        Table::of(Vec::from_iter(events.map(|own| own.highest(top).columns())))
    })
}
