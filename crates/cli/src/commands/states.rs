use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use sor_table::{Kind, Provenance, Targets, Writer};
use sor_train::Stored;

use crate::console::Console;
use crate::data::{Blame, Outputs, Places, hashing};

/// Write the state of every unit at every step
#[derive(Args)]
#[command(after_help = "Example:\n  sor states model.parquet test.parquet -o states.parquet")]
pub struct States {
    /// A model or a reservoir
    model: PathBuf,
    /// The data to run it on
    data: PathBuf,
    /// The states to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    places: Places,
}

impl States {
    pub fn run(self, console: &Console) -> Result<()> {
        let stored = Stored::load(&self.model, &[Kind::Model, Kind::Reservoir])?;
        let reservoir = stored.reservoir();
        let output = Outputs::apart_from([&self.model, &self.data]).claim(&self.output)?;
        let dataset = self.places.open(&self.data, reservoir.roles(), Targets::Unread, console)?;
        let settings = serde_json::json!({ "spec": reservoir.spec(), "roles": dataset.roles() });
        let mut writer = Writer::new(output, Provenance::new(Kind::States, settings, Vec::new()));
        let names = reservoir.state_names();
        let write = |rows: &sor_table::Chunk, states: Vec<_>| {
            let mut columns = rows.places(None);
            columns.extend(names.iter().cloned().zip(states));
            Ok(writer.write(&columns)?)
        };
        let ((), hashes) = hashing([&self.model, &self.data], || {
            reservoir.states(&dataset, &console.context, write).blame(&self.model)
        })?;
        console.add_findings(&dataset);
        Ok(writer.made_from(hashes).finish()?)
    }
}
