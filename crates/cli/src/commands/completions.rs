use anyhow::Result;
use clap::{Args, CommandFactory};

use crate::console::Console;

/// Print a completion script for a shell
#[derive(Args)]
#[command(
    after_help = "Example:\n  sor completions bash > ~/.local/share/bash-completion/completions/sor"
)]
pub struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self, console: &Console) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut crate::Arguments::command(), "sor", &mut script);
        console.print(String::from_utf8(script)?)
    }
}
