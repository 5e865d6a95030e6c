//! The terminal: results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::sync::Arc;

use anyhow::{Context as _, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sor_series::Dataset;
use sor_train::{Context, Isa, Progress};

pub struct Console {
    quiet: bool,
    bar: Option<ProgressBar>,
    pub context: Context,
}

struct Bar(ProgressBar);

impl Progress for Bar {
    fn begin(&self, stage: &str, total: Option<usize>) {
        let template = if total.is_some() {
            "{msg} {wide_bar} {percent}% {eta}"
        } else {
            "{msg} {human_pos} rows"
        };
        self.0.set_style(ProgressStyle::with_template(template).expect("a valid template"));
        self.0.reset();
        self.0.set_length(total.unwrap_or(0) as u64);
        self.0.set_message(stage.to_owned());
    }

    fn advance(&self, units: usize) {
        self.0.inc(units as u64);
    }
}

/// Writes a line to standard error, where a failure has nowhere to be reported.
pub fn tell(line: impl Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

/// The widest instruction set, or the one that `SOR_SIMD` names.
fn isa() -> Result<Isa> {
    let Ok(wanted) = std::env::var("SOR_SIMD") else { return Ok(Isa::detect()) };
    let names = || Isa::available().into_iter().map(Isa::name).collect::<Vec<_>>().join(", ");
    let found = Isa::available().into_iter().find(|isa| isa.name() == wanted);
    found.with_context(|| format!("SOR_SIMD is {wanted:?}, and this CPU has {}", names()))
}

impl Console {
    pub fn new(quiet: bool) -> Result<Self> {
        let shown = !quiet && std::io::stderr().is_terminal();
        let bar = shown.then(|| ProgressBar::no_length().with_finish(ProgressFinish::AndClear));
        let progress = bar.clone().map(|bar| Arc::new(Bar(bar)) as Arc<dyn Progress>);
        Ok(Self { quiet, bar, context: Context::new(isa()?, progress) })
    }

    fn clear(&self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }

    /// Prints a result.
    pub fn print(&self, result: impl Display) -> Result<()> {
        self.clear();
        Ok(write!(std::io::stdout().lock(), "{result}")?)
    }

    pub fn note(&self, note: impl Display) {
        if !self.quiet {
            self.clear();
            tell(note);
        }
    }

    pub fn warn(&self, warning: impl Display) {
        self.clear();
        tell(format_args!("warning: {warning}"));
    }

    /// Says which columns of `dataset` were taken as what.
    pub fn introduce(&self, dataset: &Dataset) {
        self.note(format_args!("{}: {}", dataset.name().display(), dataset.roles()));
        dataset
            .profile()
            .axis
            .iter()
            .filter(|axis| axis.is_dated())
            .for_each(|axis| self.note(format_args!("{}: step: {axis}", dataset.name().display())));
        self.add_notes(dataset);
    }

    pub fn add_notes(&self, dataset: &Dataset) {
        dataset
            .notes
            .take()
            .iter()
            .for_each(|note| self.note(format_args!("{}: {note}", dataset.name().display())));
    }

    /// Says what the pass over `dataset` came across.
    pub fn add_findings(&self, dataset: &Dataset) {
        self.add_notes(dataset);
        let Some(found) = dataset.findings() else { return };
        found.warnings().for_each(|warning| self.warn(warning));
        let path = dataset.name().display();
        if found.missing_inputs > 0 && !dataset.roles().known.is_empty() {
            self.note(format_args!(
                "{path}: {} value(s) are blank, counting those to be forecast",
                found.missing_inputs
            ));
        } else if found.missing_inputs > 0 {
            self.warn(format_args!(
                "{path}: {} missing input value(s) carry the last value forward",
                found.missing_inputs
            ));
        }
        if found.missing_targets > 0 {
            self.warn(format_args!(
                "{path}: {} of {} rows have a missing target, which is neither fitted nor scored",
                found.missing_targets, found.rows
            ));
        }
    }
}
