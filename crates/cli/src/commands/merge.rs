use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::console::Console;
use crate::files::Outputs;

/// Join the shards of a sweep, or several whole sweeps
#[derive(Args)]
#[command(after_help = "Example:\n  sor merge part-*.parquet -o trials.parquet")]
pub struct Merge {
    /// The shards, in any order. One that is missing or repeated is an error
    #[arg(required = true)]
    parts: Vec<PathBuf>,
    /// The trials to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

impl Merge {
    pub fn run(self, _: &Console) -> Result<()> {
        let output = Outputs::apart_from(&self.parts).claim(&self.output)?;
        let (trials, provenance) = sor_search::merge(&self.parts)?;
        Ok(sor_table::Writer::new(output, provenance).finish_with(&trials)?)
    }
}
