use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use sor_search::{Choice, candidates, choose, comparison};
use sor_table::{Cell, Kind, Records};
use sor_train::{Problem, Stored, Trained, fit, train};

use crate::console::Console;
use crate::data::{Blame, Columns, Outputs, Seed, TaskArguments, hashing};
use crate::usage;

/// Train a model, and say how good it is
///
/// With no spec, a few fixed candidates are compared on held-out parts of the data, and the best is
/// kept.
#[derive(Args)]
#[command(after_help = "\
Examples:
  sor train room.csv --task detect --target occupied -o model.parquet
  sor train load.csv --task forecast --horizon 24 -o model.parquet
  sor train Gestures_TRAIN.ts -o model.parquet
  sor train train.parquet --spec model.toml -o model.parquet")]
pub struct Train {
    /// The training data
    data: PathBuf,
    /// The model's settings, in TOML
    #[arg(long, value_name = "FILE", conflicts_with = "from")]
    spec: Option<PathBuf>,
    /// Keep the layers of this reservoir or model, and fit only the readout that its spec describes
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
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

impl Train {
    pub fn run(self, console: &Console) -> Result<()> {
        if self.from.is_some() && self.seed.is_given() {
            return Err(usage(
                "the layers of --from are already drawn, so --seed would change nothing",
            ));
        }
        let spec = self.spec.as_ref().map(|path| self.seed.spec(path)).transpose()?;
        let stored = self
            .from
            .as_ref()
            .map(|path| Stored::load(path, &[Kind::Reservoir, Kind::Model]))
            .transpose()?;
        let inputs = || [&self.data].into_iter().chain(&self.from);
        let output = Outputs::apart_from(inputs().chain(&self.spec)).claim_weights(&self.output)?;
        let table = self.columns.table(&self.data)?;
        let task = self.task.resolve(&table)?;
        let dataset = self.columns.open(
            table,
            task.reading(),
            stored.as_ref().map(|stored| stored.reservoir().roles()),
            console,
        )?;

        let learn = || -> Result<Choice> {
            let (problem, context) = (Problem::new(&dataset, task)?, &console.context);
            console.add_findings(&dataset);
            let trained = match (&spec, stored) {
                (Some(spec), _) => train(&problem, spec, context),
                (_, Some(stored)) => fit(&problem, stored.into_reservoir()?, context),
                _ => {
                    return choose(&problem, &candidates(&problem, self.seed.value())?, context)
                        .blame(&self.data);
                }
            };
            let trained =
                trained.blame(self.spec.as_ref().or(self.from.as_ref()).unwrap_or(&self.data))?;
            Ok(Choice { comparison: comparison(&[("this model", Ok(&trained))], None), trained })
        };
        let (Choice { trained, comparison }, inputs) = hashing(inputs(), learn)?;
        trained.model.save(output, inputs, serde_json::json!(comparison))?;
        summarize(&trained, &comparison, console)
    }
}

pub fn summarize(trained: &Trained, comparison: &Records, console: &Console) -> Result<()> {
    if !comparison.rows().is_empty() {
        console.print(format_args!("On held-out training data:\n{comparison}"))?;
    }
    if trained.validation.get("nrmse") > trained.baseline.get("nrmse")
        && trained.model.classes().is_empty()
    {
        console.warn("the model does no better than the naive one on held-out data");
    }
    let figures = [
        ("training nrmse", Cell::from(trained.train.get("nrmse"))),
        ("ridge", trained.model.ridge().into()),
        ("washout", trained.model.washout().into()),
    ];
    let known = figures
        .iter()
        .filter(|(_, value)| *value != Cell::Null)
        .map(|(name, value)| format!("{name} {value}"));
    console.print(format_args!("{}\n", known.collect::<Vec<_>>().join(", ")))
}
