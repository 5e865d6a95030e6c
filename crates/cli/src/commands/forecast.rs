use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, value_parser};
use sor_table::{Kind, Provenance, Writer};
use sor_train::{Drift, Model, Predictions};

use crate::console::Console;
use crate::data::{Blame, Outputs, Places, hashing};

/// Forecast past the end of the data
///
/// Beyond the horizon that it was trained for, the model is fed its own forecasts.
#[derive(Args)]
#[command(after_help = "\
Examples:
  sor forecast model.parquet load.csv --steps 48 -o future.csv
  sor forecast model.parquet test.parquet --steps 84 --every 100 -o backtest.parquet")]
pub struct Forecast {
    /// A model for --task forecast
    model: PathBuf,
    /// The data so far. Each of its sequences is continued
    data: PathBuf,
    /// How many steps to forecast [default: the model's horizon]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    steps: Option<u64>,
    /// Forecast from every Nth row instead, beside what followed, for `evaluate` to score
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    every: Option<u64>,
    /// The forecast to write [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    output: PathBuf,
    #[command(flatten)]
    places: Places,
}

impl Forecast {
    pub fn run(self, console: &Console) -> Result<()> {
        let inputs = [&self.model, &self.data];
        let model = Model::load(&self.model)?;
        let output = Outputs::apart_from(inputs).claim(&self.output)?;
        let dataset =
            self.places.open(&self.data, model.roles(), model.task().reading(), console)?;
        let steps = self.steps.map_or(model.task().horizon(), |steps| steps as usize);
        let settings = serde_json::json!({ "spec": model.spec(), "task": model.task(), "roles": dataset.roles(), "steps": steps, "every": self.every });
        let mut writer =
            Writer::new(output, Provenance::new(Kind::Predictions, settings, Vec::new()));
        let mut drift = Drift::new(model.reservoir());
        let write = |predictions: Predictions| {
            drift.see(&predictions.seen());
            Ok(writer.write(&predictions.columns()?)?)
        };
        let forecast = || match self.every {
            Some(every) => {
                model.backtest(&dataset, (steps, every as usize), &console.context, write)
            }
            None => model.forecast(&dataset, steps, &console.context, write),
        };
        let ((), hashes) = hashing(inputs, || forecast().blame(&self.model))?;
        console.add_findings(&dataset);
        drift.warnings().iter().for_each(|warning| console.warn(warning));
        Ok(writer.made_from(hashes).finish()?)
    }
}
