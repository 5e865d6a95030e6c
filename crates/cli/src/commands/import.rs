use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use sor_series::Reading;
use sor_table::DatasetWriter;

use crate::columns::Columns;
use crate::console::Console;
use crate::files::{Outputs, hashing};

/// Cache a file as a Parquet dataset that remembers its columns' roles
#[derive(Args)]
#[command(after_help = "Example:\n  sor import room.csv --target occupied -o room.parquet")]
pub struct Import {
    /// The files to read
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// The dataset to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    columns: Columns,
}

impl Import {
    pub fn run(self, console: &Console) -> Result<()> {
        let output = Outputs::apart_from(&self.data).claim(&self.output)?;
        let recorded = if output.takes_csv() { &[] } else { &self.data[..] };
        let ((dataset, writer), hashes) = hashing(recorded, || {
            let dataset = self.columns.open(
                &self.columns.places.table(&self.data, None)?,
                Reading::AS_STORED,
                None,
                console,
            )?;
            console.context.begin("importing", dataset.known_rows());
            let mut writer = DatasetWriter::new(output, dataset.roles().clone(), None, Vec::new());
            writer.write_all(&dataset, |rows| console.context.advance(rows))?;
            Ok((dataset, writer))
        })?;
        writer.made_from(hashes).finish()?;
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
