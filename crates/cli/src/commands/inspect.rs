use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;
use sor_series::{Cell, Dataset, Reading};
use sor_store::{KINDS, Stored};
use sor_table::{Kind, Provenance, Table, Writer};
use sor_train::diagnose;

use crate::columns::Columns;
use crate::console::Console;
use crate::files::{Outputs, hashes};

/// Describe a file, or check a reservoir's health on some data
#[derive(Args)]
#[command(after_help = "\
Examples:
  sor inspect room.csv
  sor inspect model.parquet --data test.parquet -o diagnostics.parquet")]
pub struct Inspect {
    /// Any file that sor reads or writes
    file: PathBuf,
    /// For a model or a reservoir: run its layers on this data, and say whether they are healthy
    #[arg(long)]
    data: Option<PathBuf>,
    /// Write the measurements of each layer and unit, which `report` draws
    #[arg(short, long, value_name = "FILE", requires = "data")]
    output: Option<PathBuf>,
    /// For a forecaster that feeds itself: the time of one step, by which its Lyapunov exponents are divided
    #[arg(long, value_name = "TIME")]
    dt: Option<f64>,
    #[command(flatten)]
    columns: Columns,
}

impl Inspect {
    pub fn run(self, console: &Console) -> Result<()> {
        if let Some(data) = &self.data {
            return self.diagnose(data, console);
        }
        let table = self.columns.places.table(std::slice::from_ref(&self.file), None)?;
        let provenance = table.provenance().cloned();
        if let Some(own) = &provenance {
            console.print(format_args!("{} file, written by sor {}\n", own.kind, own.program))?;
            own.inputs
                .iter()
                .take(8)
                .try_for_each(|hash| console.print(format_args!("made from: sha256 {hash}\n")))?;
        }
        match provenance {
            Some(own) if matches!(own.kind, Kind::Model | Kind::Reservoir) => {
                self.describe_model(&own, console)
            }
            Some(own) if own.kind != Kind::Dataset => {
                let names: Vec<_> = table
                    .columns()
                    .iter()
                    .take(40)
                    .map(|column| column.name.escape_debug().to_string())
                    .collect();
                console.print(format_args!(
                    "{} rows of {} columns: {}\n",
                    table.stated_rows().unwrap_or(0),
                    table.columns().len(),
                    names.join(", ")
                ))?;
                console.print(format_args!("settings: {}\n", own.settings))
            }
            _ => self.describe_data(table, console),
        }
    }

    fn describe_model(&self, provenance: &Provenance, console: &Console) -> Result<()> {
        let stored = Stored::load(&self.file, &[provenance.kind])?;
        let (roles, profile) = stored.columns();
        console.print(format_args!("{roles}\n"))?;
        profile
            .axis
            .iter()
            .filter(|axis| axis.is_dated())
            .try_for_each(|axis| console.print(format_args!("step: {axis}\n")))?;
        let radii = (1..).zip(&stored.reservoir().stack.layers).filter_map(|(number, layer)| {
            Some(format!("{} in layer {number}", Cell::from(layer.spectral_radius()?)))
        });
        Some(Vec::from_iter(radii.take(20))).iter().filter(|all| !all.is_empty()).try_for_each(
            |all| console.print(format_args!("measured spectral radius: {}\n", all.join(", "))),
        )?;
        let Some(model) = stored.model() else {
            return console.print(format_args!("\n{}", stored.reservoir().spec.to_toml()));
        };
        let classes = model.classes().map(|classes| format!(", with the classes {classes:?}"));
        let horizon = model.horizon().map(|horizon| format!(", with a horizon of {horizon}"));
        console.print(format_args!(
            "task: {}{}\n",
            model.task,
            classes.or(horizon).unwrap_or_default()
        ))?;
        if let Some((threshold, rows)) = model.threshold().zip(model.lookahead()) {
            console.print(format_args!(
                "threshold: {}\nlook-ahead: {rows} rows, by which live scores are late\n",
                Cell::from(threshold)
            ))?;
        }
        self.describe_dynamics(&stored, None, console)?;
        if !stored.paused.is_empty() {
            console.print(format_args!("holds the state of {} series\n", stored.paused.len()))?;
        }
        if !stored.comparison.rows().is_empty() {
            console.print(format_args!("\nOn held-out training data:\n{}", stored.comparison))?;
        }
        for (member, number) in model.members.iter().zip(1..) {
            let heading = (model.members.len() > 1)
                .then(|| format!("# Member {number}, with a weight of {:.3}\n", member.weight));
            console.print(format_args!(
                "\n{}{}",
                heading.unwrap_or_default(),
                member.spec().to_toml()
            ))?;
        }
        Ok(())
    }

    fn describe_dynamics(
        &self,
        stored: &Stored,
        dataset: Option<&Dataset>,
        console: &Console,
    ) -> Result<()> {
        let Some(model) = stored.model().filter(|model| model.feeds_itself()) else {
            return Ok(());
        };
        let Some(exponents) = model.lyapunov_spectrum(dataset, &console.context)? else {
            return console
                .print("Lyapunov spectrum: none, since its free run ends up on its bounds\n");
        };
        let (dt, unit) =
            self.dt.filter(|dt| *dt > 0.0).map_or((1.0, "step"), |dt| (dt, "unit of time"));
        let each = Vec::from_iter(exponents.iter().map(|own| Cell::from(own / dt).to_string()));
        console.print(format_args!("Lyapunov spectrum, per {unit}: {}\n", each.join(", ")))
    }

    fn describe_data(&self, table: Table, console: &Console) -> Result<()> {
        let generator = table
            .provenance()
            .map(|own| own.settings["generator"].clone())
            .filter(|settings| !settings.is_null());
        let dataset = table.dataset(&self.columns.selection(), Reading::AS_STORED)?;
        dataset.chunks().try_for_each(|chunk| chunk.map(drop))?;
        let found = dataset.findings().cloned().unwrap_or_default();
        console.print(format_args!(
            "{} rows in {} sequence(s)\n{}\n",
            found.rows,
            found.sequences,
            dataset.roles()
        ))?;
        dataset
            .profile()
            .axis
            .iter()
            .filter(|axis| axis.is_dated())
            .map(|axis| format!("step: {axis}"))
            .chain(dataset.notes.take())
            .try_for_each(|note| console.print(format_args!("{note}\n")))?;
        generator
            .iter()
            .try_for_each(|settings| console.print(format_args!("generator: {settings}\n")))?;
        console.add_findings(&dataset);
        Ok(())
    }

    fn diagnose(&self, data: &PathBuf, console: &Console) -> Result<()> {
        let stored = Stored::load(&self.file, &KINDS)?;
        let reservoir = stored.reservoir();
        let output = self
            .output
            .as_ref()
            .map(|path| Outputs::apart_from([&self.file, data]).claim(path))
            .transpose()?;
        let dataset = self.columns.places.open(
            std::slice::from_ref(data),
            &stored,
            Reading::AS_STORED,
            console,
        )?;
        let diagnostics = diagnose(reservoir, &dataset, &console.context)?;
        if let Some(output) = output {
            let settings = json!({ "spec": reservoir.spec, "roles": dataset.roles() });
            Writer::new(
                output,
                Provenance::new(Kind::Diagnostics, settings, hashes([&self.file, data])?),
            )
            .finish_with(&diagnostics)?;
        }
        self.describe_dynamics(&stored, Some(&dataset), console)?;
        match diagnostics.rows() {
            [] => console.print("the model has no layers\n"),
            _ => console.print(sor_report::health(&diagnostics)),
        }
    }
}
