use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, value_parser};
use serde_json::json;
use sor_report::Report;

use sor_table::{Kind, Output, Provenance, Writer};
use sor_train::{Events, Problem, Task};

use crate::columns::Columns;
use crate::console::Console;
use crate::errors::Blame;
use crate::files::{Outputs, hashes};
use crate::learning::Seed;

/// List the most unusual stretches of data that has no clean part
///
/// Each third of the rows is scored by what is usual in the other two.
#[derive(Args)]
#[command(after_help = "\
Examples:
  sor scan pump.csv -o pump.html
  sor scan pump.csv --top 50 -o stretches.csv --predictions scores.parquet")]
pub struct Scan {
    /// The data
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// How many stretches to list
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u32).range(1..=100_000))]
    top: u32,
    /// The layers to use, in TOML [default: windows of three lengths]
    #[arg(long, value_name = "FILE")]
    spec: Option<PathBuf>,
    /// A page (*.html) that draws them, or any other file to list them in
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also write the score of every row
    #[arg(long, value_name = "FILE")]
    predictions: Option<PathBuf>,
    #[command(flatten)]
    seed: Seed,
    #[command(flatten)]
    columns: Columns,
}

impl Scan {
    pub fn run(self, console: &Console) -> Result<()> {
        let mut outputs = Outputs::apart_from(self.data.iter().chain(&self.spec));
        let output = self.output.as_ref().map(|path| outputs.claim(path)).transpose()?;
        let is_page = self
            .output
            .iter()
            .filter_map(|path| path.extension())
            .any(|own| own.eq_ignore_ascii_case("html") || own.eq_ignore_ascii_case("htm"));
        let scratch = tempfile::tempdir()?;
        let drawn = is_page.then(|| {
            scratch.path().join(format!("{}.parquet", sor_table::short_name(&self.data[0])))
        });
        let kept = [
            self.predictions.as_ref().map(|path| outputs.claim(path)).transpose()?,
            drawn.as_deref().map(Output::create).transpose()?,
        ];

        let (table, context) = (self.columns.places.table(&self.data, None)?, &console.context);
        let dataset = self.columns.open(&table, Task::anomaly().reading(), None, console)?;
        let problem = Problem::for_scan(&dataset, self.top as usize)?;
        console.add_findings(&dataset);
        let spec = self.spec.as_ref().map_or_else(
            || Ok(problem.candidates(self.seed.value())?.remove(0).spec),
            |path| self.seed.spec(path),
        )?;
        let (settings, inputs) = (
            json!({ "spec": spec, "task": problem.task(), "roles": dataset.roles() }),
            hashes(&self.data)?,
        );
        let writer = |output, kind| {
            Writer::new(output, Provenance::new(kind, settings.clone(), inputs.clone()))
        };
        let (mut writers, mut events) = (
            Vec::from_iter(kept.into_iter().flatten().map(|own| writer(own, Kind::Predictions))),
            None,
        );
        let scanned = problem.scan(&spec, context, |predictions| {
            events.get_or_insert(Events::new(predictions.model(), &dataset)?).see(&predictions);
            writers.iter_mut().try_for_each(|own| Ok(own.write(&predictions.columns(&dataset)?)?))
        });
        scanned.blame(self.spec.as_ref().unwrap_or(&self.data[0]))?;
        writers.into_iter().try_for_each(Writer::finish)?;

        let stretches = events.expect("a dataset has rows").highest(self.top as usize);
        match (output, drawn) {
            (Some(output), Some(drawn)) => {
                output.commit_with(Report::of_scan(&drawn, table, stretches.clone())?.to_html())?
            }
            (Some(output), None) => writer(output, Kind::Events).finish_with(&stretches)?,
            (None, _) => {}
        }
        match self.output.iter().chain(&self.predictions).any(|path| path.as_os_str() == "-") {
            true => Ok(()),
            false if stretches.rows().is_empty() => console.print("no stretch stands out\n"),
            false => console.print(stretches),
        }
    }
}
