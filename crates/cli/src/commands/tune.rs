use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, value_parser};
use sor_search::{Journal, Space, tune, tune_defaults};
use sor_table::Writer;
use sor_train::Problem;

use crate::columns::Columns;
use crate::console::Console;
use crate::errors::Blame;
use crate::files::{Outputs, hashes};
use crate::learning::{Seed, TaskArguments};

/// Search for the settings with the least validation error
///
/// Beside model.parquet it writes model.spec.toml and model.trials.parquet. Run again after an
/// interruption, it goes on where it stopped.
#[derive(Args)]
#[command(after_help = "\
Examples:
  sor tune laser.txt --task forecast -o model.parquet
  sor tune train.parquet --spec space.toml --trials 400 -o model.parquet")]
pub struct Tune {
    /// The training data
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// A spec with ranges, or one whose usual settings are to be searched [default: those of the best
    /// default candidate]
    #[arg(long, value_name = "FILE")]
    spec: Option<PathBuf>,
    /// How many settings to try, before the best are checked again on fresh seeds
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u32).range(1..=100_000))]
    trials: u32,
    /// The model to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    seed: Seed,
    #[command(flatten)]
    task: TaskArguments,
    #[command(flatten)]
    columns: Columns,
}

impl Tune {
    pub fn run(self, console: &Console) -> Result<()> {
        let space = self
            .spec
            .as_ref()
            .map(|path| Space::new(self.seed.document(path)?).blame(path))
            .transpose()?;
        let mut outputs = Outputs::apart_from(self.data.iter().chain(&self.spec));
        let model = outputs.claim_weights(&self.output)?;
        let spec = outputs.claim(&self.output.with_extension("spec.toml"))?;
        let trials = outputs.claim(&self.output.with_extension("trials.parquet"))?;
        let table = self.columns.places.table(&self.data, None)?;
        let task = self.task.resolve(&table)?;
        let dataset = self.columns.open(&table, task.reading(), None, console)?;
        let problem = Problem::new(&dataset, task)?;
        console.add_findings(&dataset);

        let name = self.output.file_name().unwrap_or_default().display();
        let journal = Journal {
            path: self.output.with_file_name(format!(".{name}.journal")),
            inputs: hashes(&self.data)?,
        };
        let tuned = match &space {
            Some(space) => {
                tune(&problem, space, self.trials as usize, Some(&journal), &console.context)
            }
            None => tune_defaults(
                &problem,
                self.seed.value(),
                self.trials as usize,
                Some(&journal),
                &console.context,
            ),
        };
        let tuned = tuned.blame(self.spec.as_ref().unwrap_or(&self.data[0]))?;
        if tuned.resumed > 0 {
            console.note(format_args!("resumed after {} trials", tuned.resumed));
        }
        let summary = super::train::Account::new(&problem, tuned.choice, &table, console);
        Writer::new(trials, tuned.provenance).finish_with(&tuned.trials)?;
        spec.commit_with(tuned.spec.to_toml())?;
        summary.stored.save(model, journal.inputs)?;
        // A short search never wrote one.
        let _ = std::fs::remove_file(journal.path);
        console.print(summary)
    }
}
