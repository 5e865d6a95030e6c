use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;
use serde_json::json;
use sor_table::{Kind, Provenance, Writer};
use sor_train::{Drift, Events, Model, Predictions};

use crate::console::Console;
use crate::data::{Blame, Outputs, Places, hashing};

/// A stream is judged for drift from this many rows on.
const ROWS_BEFORE_JUDGING: usize = 100;

/// Run a model over data
#[derive(Args)]
#[command(after_help = "\
Examples:
  sor predict model.parquet test.parquet -o predictions.parquet
  sor predict model.parquet today.csv -o predictions.csv --events events.csv
  tail -n +1 -f sensor.csv | sor predict model.parquet -")]
pub struct Predict {
    /// The model
    model: PathBuf,
    /// The data, or - to answer each row of standard input as it arrives
    data: PathBuf,
    /// The predictions to write [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    output: PathBuf,
    /// For a detector: also list the events in this file
    #[arg(long, value_name = "FILE")]
    events: Option<PathBuf>,
    /// For a readout that goes on learning: write the model as it is afterwards
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    places: Places,
}

impl Predict {
    pub fn run(self, console: &Console) -> Result<()> {
        let inputs = [&self.model, &self.data];
        let model = Model::load(&self.model)?;
        if self.save.is_some() && model.spec().readout.forgetting.is_none() {
            bail!(
                "{}: learns nothing as it predicts, so there is nothing to save; set `readout.forgetting`",
                self.model.display()
            );
        }
        let mut outputs = Outputs::apart_from(inputs);
        let output = outputs.claim(&self.output)?;
        let saved = self.save.as_ref().map(|path| outputs.claim_weights(path)).transpose()?;
        let listed = self.events.as_ref().map(|path| outputs.claim(path)).transpose()?;
        let mut events =
            listed.as_ref().map(|_| Events::new(&model)).transpose().blame(&self.model)?;
        let dataset =
            self.places.open(&self.data, model.roles(), model.task().reading(), console)?;

        let is_live = self.data == Path::new("-");
        let provenance = Provenance::new(
            Kind::Predictions,
            json!({ "spec": model.spec(), "task": model.task(), "roles": dataset.roles() }),
            Vec::new(),
        );
        let mut writer = Writer::new(output, provenance.clone());
        let mut drift = Drift::new(model.reservoir());
        let write = |predictions: Predictions| {
            drift.see(&predictions.seen());
            if is_live && drift.rows() >= ROWS_BEFORE_JUDGING {
                drift.warnings().iter().for_each(|warning| console.warn(warning));
            }
            events.iter_mut().for_each(|events| events.see(&predictions));
            Ok(writer.write(&predictions.columns()?)?)
        };
        let (learned, hashes) = hashing(inputs, || match is_live {
            true => model.predict_live(&dataset, &console.context, write).blame(&self.model),
            false => model.predict(&dataset, &console.context, write).blame(&self.model),
        })?;
        console.add_findings(&dataset);
        drift.warnings().iter().for_each(|warning| console.warn(warning));

        writer.made_from(hashes.clone()).finish()?;
        if let Some((events, output)) = events.zip(listed) {
            let provenance =
                Provenance { kind: Kind::Events, inputs: hashes.clone(), ..provenance };
            events.finish().write(output, provenance)?;
        }
        learned
            .zip(saved)
            .map_or(Ok(()), |(model, output)| Ok(model.save(output, hashes, json!(null))?))
    }
}
