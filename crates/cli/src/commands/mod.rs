//! One short file per subcommand.

mod completions;
mod evaluate;
mod export;
mod forecast;
mod generate;
mod import;
mod inspect;
mod merge;
mod predict;
mod pretrain;
mod report;
mod scan;
mod states;
mod sweep;
mod train;
mod tune;

use crate::console::Console;

#[derive(clap::Subcommand)]
pub enum Command {
    Generate(generate::Generate),
    Import(import::Import),
    Pretrain(pretrain::Pretrain),
    Train(train::Train),
    States(states::States),
    Predict(predict::Predict),
    Forecast(forecast::Forecast),
    Scan(scan::Scan),
    Evaluate(evaluate::Evaluate),
    Sweep(sweep::Sweep),
    Merge(merge::Merge),
    Tune(tune::Tune),
    Report(report::Report),
    Inspect(inspect::Inspect),
    Export(export::Export),
    Completions(completions::Completions),
}

impl Command {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        match self {
            Self::Generate(command) => command.run(console),
            Self::Import(command) => command.run(console),
            Self::Pretrain(command) => command.run(console),
            Self::Train(command) => command.run(console),
            Self::States(command) => command.run(console),
            Self::Predict(command) => command.run(console),
            Self::Forecast(command) => command.run(console),
            Self::Scan(command) => command.run(console),
            Self::Evaluate(command) => command.run(console),
            Self::Sweep(command) => command.run(console),
            Self::Merge(command) => command.run(console),
            Self::Tune(command) => command.run(console),
            Self::Report(command) => command.run(console),
            Self::Inspect(command) => command.run(console),
            Self::Export(command) => command.run(console),
            Self::Completions(command) => command.run(console),
        }
    }
}
