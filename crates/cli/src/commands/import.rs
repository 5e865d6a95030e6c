use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use sor_table::Targets;

use crate::console::Console;
use crate::data::{Columns, Outputs};

/// Cache a file as a Parquet dataset that remembers its columns' roles
#[derive(Args)]
#[command(after_help = "Example:\n  sor import room.csv --target occupied -o room.parquet")]
pub struct Import {
    /// The file to read
    data: PathBuf,
    /// The dataset to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    columns: Columns,
}

impl Import {
    pub fn run(self, console: &Console) -> Result<()> {
        let output = Outputs::apart_from([&self.data]).claim(&self.output)?;
        let dataset =
            self.columns.open(self.columns.table(&self.data)?, Targets::AsStored, None, console)?;
        console.context.begin("importing", dataset.known_rows());
        dataset.import(output, |rows| console.context.advance(rows))?;
        console.add_findings(&dataset);
        if let Some(found) = dataset.findings() {
            console.note(format_args!(
                "{}: {} rows in {} sequence(s)",
                self.output.display(),
                found.rows,
                found.sequences
            ));
        }
        Ok(())
    }
}
