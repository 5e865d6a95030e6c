//! The command line of `sor`: arguments, progress bars and exit codes. It is glue, and whatever it
//! does a program can do through the other crates.
//!
//! ```
//! use std::process::ExitCode;
//!
//! assert_eq!(sor_cli::run(["sor", "--version"]), ExitCode::SUCCESS);
//! assert_eq!(sor_cli::run(["sor", "train"]), ExitCode::from(2));
//! ```

mod allocator;
mod columns;
mod commands;
mod console;
mod errors;
mod files;
mod learning;
mod stdin;

use std::ffi::OsString;
use std::panic::AssertUnwindSafe;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

pub use crate::allocator::{Allocator, keep_freed_memory};
use crate::console::Console;

/// Self-organized reservoirs and echo state networks for time series.
///
/// DATA is Parquet, delimited text, or a .ts, .tsv or .tsf archive: a file, several, or a folder. An
/// output named *.csv, or -, is written as CSV, and any other as Parquet.
#[derive(Parser)]
#[command(
    name = "sor",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  sor train room.csv --task detect --target occupied -o model.parquet
  sor predict model.parquet today.csv -o predictions.parquet
  sor report predictions.parquet -o report.html"
)]
struct Arguments {
    #[command(subcommand)]
    command: commands::Command,
    /// The most threads to use [default: one for each CPU that the process is allowed]
    #[arg(long, global = true, value_name = "N", help_heading = "Everywhere", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Show no progress and no notes; warnings and errors still show
    #[arg(long, short, global = true, help_heading = "Everywhere")]
    quiet: bool,
}

/// An error in the arguments that clap cannot see on its own.
fn usage(message: impl std::fmt::Display) -> anyhow::Error {
    Arguments::command().error(clap::error::ErrorKind::ArgumentConflict, message).into()
}

/// Runs the program. The code is 0, or 1 for a bad file or a failed run, or 2 for bad usage.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> ExitCode {
    let Err(error) = execute(arguments) else { return ExitCode::SUCCESS };
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        let _ = usage.print();
        return ExitCode::from(usage.exit_code() as u8);
    }
    if errors::is_closed_pipe(&error) {
        return ExitCode::SUCCESS;
    }
    console::tell(format_args!("error: {}", errors::explain(&error)));
    ExitCode::FAILURE
}

fn execute(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> anyhow::Result<()> {
    let arguments = Arguments::try_parse_from(arguments)?;
    let console = Console::new(arguments.quiet)?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads(arguments.threads));
    // Readers turn their libraries' panics on damaged files into errors, which say all there is.
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic.location().is_some_and(|at| {
            ["parquet-", "arrow-", "matfile-", "bytes-"].iter().any(|name| at.file().contains(name))
        }) {
            hook(panic);
        }
    }));
    let run = AssertUnwindSafe(|| {
        pool.stack_size(16 << 20).build()?.install(|| arguments.command.run(&console))
    });
    std::panic::catch_unwind(run).unwrap_or_else(|_| {
        Err(anyhow::anyhow!("sor has a bug, and stopped; no output was changed"))
    })
}

/// The threads to use: at most one for each CPU that is ours. A Slurm job may share its node, and not be bound to its own.
pub fn threads(wanted: Option<u16>) -> usize {
    let count = |name| std::env::var(name).ok()?.parse().ok().filter(|count| *count > 0);
    let allocated = count("SLURM_CPUS_PER_TASK").or_else(|| count("SLURM_CPUS_ON_NODE"));
    let allowed = std::thread::available_parallelism().ok().map(usize::from);
    [wanted.map(usize::from), allocated, allowed].into_iter().flatten().min().unwrap_or(1)
}
