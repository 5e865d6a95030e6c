use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, value_parser};
use sor_store::Stored;
use sor_table::{Kind, Provenance, Writer};
use sor_train::{Drift, Predictions};

use crate::columns::Places;
use crate::console::Console;
use crate::errors::Blame;
use crate::files::{Outputs, hashing};
use crate::learning::Quantiles;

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
    #[arg(required = true)]
    data: Vec<PathBuf>,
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
    quantiles: Quantiles,
    #[command(flatten)]
    places: Places,
}

impl Forecast {
    pub fn run(self, console: &Console) -> Result<()> {
        let inputs = || [&self.model].into_iter().chain(&self.data);
        let stored = Stored::load(&self.model, &[Kind::Model])?;
        let model = stored.model().expect("only a model was asked for");
        let model = match &self.quantiles.levels()[..] {
            [] => model.clone(),
            levels => model.with_quantiles(levels).blame(&self.model)?,
        };
        let output = Outputs::apart_from(inputs()).claim(&self.output)?;
        let dataset = self.places.open(&self.data, &stored, model.task.reading(), console)?;
        let horizon = model.horizon().unwrap_or(usize::MAX);
        let steps = self.steps.map_or(horizon, |steps| steps as usize);
        let held = Vec::from_iter(
            model.other_inputs().into_iter().filter(|(_, is_read)| *is_read).map(|(name, _)| name),
        );
        if steps > horizon && !held.is_empty() && model.roles.known.is_empty() {
            console.warn(format_args!(
                "beyond its horizon the model has no forecast of {}, and holds their last values",
                sor_series::listed(held)
            ));
        }
        let settings = serde_json::json!({ "spec": model.main_member().spec(), "task": model.task, "roles": dataset.roles(), "steps": steps, "every": self.every });
        let mut writer =
            Writer::new(output, Provenance::new(Kind::Predictions, settings, Vec::new()));
        let (mut drift, mut trouble) = (Drift::new(&model), None);
        let write = |predictions: Predictions| {
            drift.see(predictions.seen());
            trouble = trouble.or_else(|| predictions.trouble());
            Ok(writer.write(&predictions.columns(&dataset)?)?)
        };
        let forecast = || match self.every {
            Some(every) => {
                model.backtest(&dataset, (steps, every as usize), &console.context, write)
            }
            None => model.forecast(&dataset, steps, &console.context, write),
        };
        let ((), hashes) = hashing(inputs(), || forecast().blame(&self.model))?;
        console.add_findings(&dataset);
        drift.warnings().iter().for_each(|warning| console.warn(warning));
        trouble.iter().for_each(|trouble| {
            console.warn(format_args!("a free run {trouble}, so its later steps say nothing"))
        });
        Ok(writer.made_from(hashes).finish()?)
    }
}
