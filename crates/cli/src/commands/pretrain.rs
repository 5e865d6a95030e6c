use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use sor_series::Reading;
use sor_store::{Content, Stored};
use sor_train::Survey;

use crate::columns::Columns;
use crate::console::Console;
use crate::errors::Blame;
use crate::files::{Outputs, hashing};
use crate::learning::Seed;

/// Learn a spec's layers from the inputs alone
#[derive(Args)]
#[command(after_help = "\
Example:
  sor pretrain unlabelled.csv --spec model.toml -o reservoir.parquet
  sor train labelled.csv --target y --from reservoir.parquet -o model.parquet")]
pub struct Pretrain {
    /// The data. Its targets are only kept from being inputs
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// The model's settings, in TOML
    #[arg(long, value_name = "FILE")]
    spec: PathBuf,
    /// The reservoir to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    seed: Seed,
    #[command(flatten)]
    columns: Columns,
}

impl Pretrain {
    pub fn run(self, console: &Console) -> Result<()> {
        let spec = self.seed.spec(&self.spec)?;
        let output = Outputs::apart_from(self.data.iter().chain([&self.spec]))
            .claim_weights(&self.output)?;
        let (stored, inputs) = hashing(&self.data, || {
            let table = self.columns.places.table(&self.data, None)?;
            let dataset = self.columns.open(&table, Reading::UNREAD, None, console)?;
            let survey = Survey::new(&dataset)?;
            console.add_findings(&dataset);
            let reservoir = survey.pretrain(&spec, &console.context).blame(&self.spec)?;
            Ok(Stored {
                spelling: table.spelling(),
                ..Content::Reservoir(reservoir, dataset.profile().clone()).into()
            })
        })?;
        Ok(stored.save(output, inputs)?)
    }
}
