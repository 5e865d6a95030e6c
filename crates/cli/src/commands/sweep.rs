use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use sor_search::{Benchmark, Grid, Shard, sweep, sweep_provenance};
use sor_series::{Cell, Dataset};
use sor_table::{Kind, Needs, Table, Writer, short_name};
use sor_train::Problem;

use crate::columns::Columns;
use crate::console::Console;
use crate::errors::Blame;
use crate::files::{Outputs, hashing};
use crate::learning::{Seed, TaskArguments};
use crate::usage;

/// Train a model at every point of a grid, and write a row per trial
#[derive(Args)]
#[command(after_help = "\
Examples:
  sor sweep train.parquet --spec grid.toml --test test.parquet -o trials.parquet
  sor sweep a.csv b.csv --target y --spec grid.toml --shard 2/8 -o part-2.parquet")]
pub struct Sweep {
    /// One or more training datasets
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// A spec in which any value may be a list
    #[arg(long, value_name = "FILE")]
    spec: PathBuf,
    /// Test data: one for all the datasets, or one for each in turn
    #[arg(long, value_name = "DATA", num_args = 1..)]
    test: Vec<PathBuf>,
    /// Run only part I of N; `merge` joins the parts
    #[arg(long, value_name = "I/N", default_value = "1/1")]
    shard: Shard,
    /// Run only the setting with the least mean error in these trials, and score recognition
    #[arg(long, value_name = "TRIALS")]
    best: Option<PathBuf>,
    /// Make a trial of each layer, as `readout.layers = "each"` does
    #[arg(long)]
    each_layer: bool,
    /// The trials to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    seed: Seed,
    #[command(flatten)]
    task: TaskArguments,
    #[command(flatten)]
    columns: Columns,
}

impl Sweep {
    pub fn run(self, console: &Console) -> Result<()> {
        if self.test.len() > 1 && self.test.len() != self.data.len()
            || self.best.is_some() && self.data.len() > 1
        {
            return Err(usage(
                "give one --test for all the datasets or one for each, and one dataset with --best",
            ));
        }
        let mut document = self.seed.document(&self.spec)?;
        if self.each_layer
            && let Some(readout) =
                document.entry("readout").or_insert(toml::Table::new().into()).as_table_mut()
        {
            readout.insert("layers".into(), "each".into());
        }
        let mut grid = Grid::new(&short_name(&self.spec), document).blame(&self.spec)?;
        if let Some(path) = &self.best {
            let trials = Table::open_own(path, &[Kind::Trials])?.0.records()?;
            grid = grid.at_best(&trials, &short_name(&self.data[0])).blame(path)?;
        }
        if grid.needs_test() && self.test.is_empty() {
            return Err(usage("the spec's [free_run] scores on test data; give it with --test"));
        }
        let inputs = || self.data.iter().chain(&self.test);
        let output = Outputs::apart_from(inputs().chain([&self.spec]).chain(&self.best))
            .claim(&self.output)?;

        let mut opened = Vec::new();
        for (index, path) in self.data.iter().enumerate() {
            let table = self.columns.places.table(std::slice::from_ref(path), None)?;
            let task = self.task.resolve(&table)?;
            let train = self.columns.open(&table, task.reading(), None, console)?;
            let test = self.test.get(index).or(self.test.first());
            let open = |path: &PathBuf| -> Result<Dataset> {
                let (places, needs) = (
                    &self.columns.places,
                    Needs {
                        roles: train.roles(),
                        reading: task.reading(),
                        profile: train.profile(),
                    },
                );
                let test = places.table(std::slice::from_ref(path), Some(&table.spelling()))?;
                train
                    .roles()
                    .targets
                    .iter()
                    .try_for_each(|target| test.require(target).map(drop))?;
                let test = test.dataset_for(needs, &places.selection())?;
                // A bad row stops the sweep now, and does not fail each trial later.
                test.chunks().try_for_each(|chunk| chunk.map(drop))?;
                Ok(test)
            };
            let test = test.map(open).transpose()?;
            opened.push((task, train, test));
        }
        let mut subjects: Vec<Benchmark> = Vec::new();
        for (task, train, test) in &opened {
            let name = short_name(train.name());
            let twins = self.data.iter().filter(|path| short_name(path) == name).count();
            let name = if twins > 1 { format!("{name}-{}", subjects.len() + 1) } else { name };
            subjects.push(Benchmark {
                name,
                problem: Problem::new(train, task.clone())?,
                test: test.as_ref(),
            });
            [train].into_iter().chain(test).for_each(|dataset| console.add_findings(dataset));
        }

        let (trials, hashes) =
            hashing(inputs(), || Ok(sweep(&grid, &subjects, self.shard, &console.context)?))?;
        let mut failures = trials.cells("error").filter(|error| **error != Cell::Null);
        if let Some(first) = failures.next() {
            console.warn(format_args!(
                "{} of {} trials failed, the first with: {first}",
                1 + failures.count(),
                trials.rows().len()
            ));
        }
        Ok(Writer::new(output, sweep_provenance(&grid, &subjects, self.shard, hashes))
            .finish_with(&trials)?)
    }
}
