use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use sor_store::{Footprint, Stored, to_c};
use sor_table::Kind;

use crate::console::Console;
use crate::errors::Blame;
use crate::files::Outputs;
use crate::learning::Alarms;

/// Write a model as one C99 file, for firmware
#[derive(Args)]
#[command(after_help = "Example:\n  sor export model.parquet -o net.h")]
pub struct Export {
    /// The model
    model: PathBuf,
    /// The C file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// What its names start with, so that a program can hold several models
    #[arg(long, value_name = "NAME", default_value = "net")]
    prefix: String,
    #[command(flatten)]
    alarms: Alarms,
}

impl Export {
    pub fn run(self, console: &Console) -> Result<()> {
        let stored = Stored::load(&self.model, &[Kind::Model])?;
        let model = self
            .alarms
            .set(stored.model().expect("only a model was asked for"))
            .blame(&self.model)?;
        let source = to_c(&model, &self.prefix).blame(&self.model)?;
        Outputs::apart_from([&self.model]).claim(&self.output)?.commit_with(source)?;
        if self.output.as_os_str() == "-" { Ok(()) } else { console.print(Footprint::of(&model)) }
    }
}
