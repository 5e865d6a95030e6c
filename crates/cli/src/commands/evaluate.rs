use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use sor_table::{Kind, Provenance, Writer};

use crate::console::Console;
use crate::files::{Outputs, hashes};

/// Score predictions against their targets
#[derive(Args)]
#[command(after_help = "Example:\n  sor evaluate predictions.parquet --json -o metrics.parquet")]
pub struct Evaluate {
    /// What `predict` wrote for data that holds the targets
    predictions: PathBuf,
    /// Print every figure as JSON, in place of the tables
    #[arg(long)]
    json: bool,
    /// For anomalies: the longest margin around each that VUS-PR allows for, in rows
    #[arg(long, value_name = "N", default_value_t = sor_eval::USUAL_WINDOW as u16, value_parser = clap::value_parser!(u16).range(..=5000))]
    window: u16,
    /// Also write every figure to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Evaluate {
    pub fn run(self, console: &Console) -> Result<()> {
        let output = self
            .output
            .as_ref()
            .map(|path| Outputs::apart_from([&self.predictions]).claim(path))
            .transpose()?;
        let metrics = sor_report::evaluate_within(&self.predictions, self.window.into())?;
        if let Some(output) = output {
            let settings = serde_json::json!({ "task": metrics.task });
            Writer::new(
                output,
                Provenance::new(Kind::Metrics, settings, hashes([&self.predictions])?),
            )
            .finish_with(&metrics.records())?;
        }
        match (self.json, self.output.is_some_and(|path| path.as_os_str() == "-")) {
            (true, _) => console.print(format_args!("{:#}\n", metrics.to_json())),
            (false, false) => console.print(metrics),
            (false, true) => Ok(()),
        }
    }
}
