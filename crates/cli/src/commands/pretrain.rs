use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use sor_table::Targets;
use sor_train::{Problem, pretrain};

use crate::console::Console;
use crate::data::{Blame, Columns, Outputs, Seed, hashing};

/// Learn a spec's layers from the inputs alone
#[derive(Args)]
#[command(after_help = "\
Example:
  sor pretrain unlabelled.csv --spec model.toml -o reservoir.parquet
  sor train labelled.csv --target y --from reservoir.parquet -o model.parquet")]
pub struct Pretrain {
    /// The data. Its targets are only kept from being inputs
    data: PathBuf,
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
        let output = Outputs::apart_from([&self.data, &self.spec]).claim_weights(&self.output)?;
        let dataset =
            self.columns.open(self.columns.table(&self.data)?, Targets::Unread, None, console)?;
        let (reservoir, inputs) = hashing([&self.data], || {
            let problem = Problem::unlabelled(&dataset)?;
            console.add_findings(&dataset);
            pretrain(&problem, &spec, None, &console.context).blame(&self.spec)
        })?;
        Ok(reservoir.save(output, inputs)?)
    }
}
