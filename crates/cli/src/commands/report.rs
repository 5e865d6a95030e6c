use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use sor_report::Layout;

use crate::console::Console;
use crate::files::Outputs;

/// Draw files as one HTML page, and print its tables
#[derive(Args)]
#[command(after_help = "\
Examples:
  sor report predictions.parquet model.parquet -o report.html --figures figures
  sor report trials.parquet --spec report.toml --only errors -o errors.svg")]
pub struct Report {
    /// Datasets, models, predictions, metrics, trials or diagnostics
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The figures, tables and claims to make of the trials, in TOML
    #[arg(long, value_name = "FILE")]
    spec: Option<PathBuf>,
    /// Make only this figure or table of the spec, or `claims`
    #[arg(long, value_name = "NAME", requires = "spec")]
    only: Option<String>,
    /// Also write each figure as SVG into this folder
    #[arg(long, value_name = "FOLDER")]
    figures: Option<PathBuf>,
    /// The page to write; *.svg takes the first figure, and *.md the tables
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

impl Report {
    pub fn run(self, console: &Console) -> Result<()> {
        let mut layout =
            self.spec.as_ref().map_or(Ok(Layout::default()), |path| Layout::read(path))?;
        if let Some(name) = &self.only {
            layout = layout.only(name)?;
        }
        let mut outputs = Outputs::apart_from(self.files.iter().chain(&self.spec));
        let output = outputs.claim(&self.output)?;
        let report = sor_report::Report::new(&self.files, &layout)?;
        let figures = || {
            report
                .sections
                .iter()
                .filter_map(|section| Some((&section.name, section.figure.as_ref()?)))
        };
        let ending = self.output.extension().unwrap_or_default().to_ascii_lowercase();
        let page = match ending.to_str() {
            Some("svg") => figures()
                .next()
                .with_context(|| format!("{}: these files make no figure", self.output.display()))?
                .1
                .to_svg(),
            Some("md") => report.to_markdown(),
            _ => report.to_html(),
        };
        if let Some(folder) = &self.figures {
            std::fs::create_dir_all(folder)
                .with_context(|| format!("{}: cannot be created", folder.display()))?;
            for (name, figure) in figures() {
                outputs.claim(&folder.join(format!("{name}.svg")))?.commit_with(figure.to_svg())?;
            }
        }
        output.commit_with(page)?;
        if ["svg", "md"].iter().any(|other| ending == *other) || self.output.as_os_str() == "-" {
            Ok(())
        } else {
            console.print(report)
        }
    }
}
