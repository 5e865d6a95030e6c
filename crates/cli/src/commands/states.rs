use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use sor_series::{Chunk, Reading};
use sor_store::{KINDS, Stored};
use sor_table::{Kind, Provenance, Writer};

use crate::columns::Places;
use crate::console::Console;
use crate::errors::Blame;
use crate::files::{Outputs, hashing};

/// Write the state of every unit at every step
#[derive(Args)]
#[command(after_help = "Example:\n  sor states model.parquet test.parquet -o states.parquet")]
pub struct States {
    /// A model or a reservoir
    model: PathBuf,
    /// The data to run it on
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// The states to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    places: Places,
}

impl States {
    pub fn run(self, console: &Console) -> Result<()> {
        let stored = Stored::load(&self.model, &KINDS)?;
        let reservoir = stored.reservoir();
        let inputs = || [&self.model].into_iter().chain(&self.data);
        let output = Outputs::apart_from(inputs()).claim(&self.output)?;
        let dataset = self.places.open(&self.data, &stored, Reading::UNREAD, console)?;
        let settings = serde_json::json!({ "spec": reservoir.spec, "roles": dataset.roles() });
        let mut writer = Writer::new(output, Provenance::new(Kind::States, settings, Vec::new()));
        let names = reservoir.state_names();
        let write = |rows: &Chunk, states: Vec<_>| {
            let mut columns = rows.places(None);
            columns.extend(names.iter().cloned().zip(states));
            Ok(writer.write(&columns)?)
        };
        let ((), hashes) = hashing(inputs(), || {
            stored.states(&dataset, &console.context, write).blame(&self.model)
        })?;
        console.add_findings(&dataset);
        Ok(writer.made_from(hashes).finish()?)
    }
}
