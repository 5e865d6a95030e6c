use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;
use sor_series::{Cell, Dataset};
use sor_store::{Content, Stored};
use sor_table::{Kind, Provenance, Writer};
use sor_train::{Drift, Events, Live, Predictions};

use crate::columns::{Places, is_stdin};
use crate::console::{Console, tell};
use crate::errors::Blame;
use crate::files::{Outputs, hashing};
use crate::learning::Alarms;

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
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// The predictions to write [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    output: PathBuf,
    /// For a detector: also list the events in this file
    #[arg(long, value_name = "FILE")]
    events: Option<PathBuf>,
    /// Write the model with its state and whatever it has learned, for a stream to go on from
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    alarms: Alarms,
    #[command(flatten)]
    places: Places,
}

impl Predict {
    pub fn run(self, console: &Console) -> Result<()> {
        let (inputs, is_live) = (
            || [&self.model].into_iter().chain(&self.data),
            self.data.len() == 1 && is_stdin(&self.data),
        );
        let stored = Stored::load(&self.model, &[Kind::Model])?;
        let (model, context) = (
            &self
                .alarms
                .set(stored.model().expect("only a model was asked for"))
                .blame(&self.model)?,
            &console.context,
        );
        let paused = if is_live { &stored.paused[..] } else { &[] };
        let mut live = (is_live || self.save.is_some())
            .then(|| Live::new(model, paused, context))
            .transpose()
            .blame(&self.model)?;
        let mut outputs = Outputs::apart_from(inputs());
        let output = outputs.claim(&self.output)?;
        let listed = self.events.as_ref().map(|path| outputs.claim(path)).transpose()?;
        // A service saves over the model that it started from.
        let mut outputs = if is_live { outputs.allowing(&self.model) } else { outputs };
        let saved = self.save.as_ref().map(|path| outputs.claim_weights(path)).transpose()?;
        let dataset = match is_live {
            true => self.places.open_live(&stored, model.task.reading())?,
            false => self.places.open(&self.data, &stored, model.task.reading(), console)?,
        };

        let settings = json!({ "spec": model.main_member().spec(), "task": model.task, "roles": dataset.roles() });
        let writer =
            |output, kind| Writer::new(output, Provenance::new(kind, settings.clone(), Vec::new()));
        let events = listed.map(|output| {
            Events::new(model, &dataset).map(|events| (events, writer(output, Kind::Events)))
        });
        let (events, predictions) =
            (events.transpose().blame(&self.model)?, Some(writer(output, Kind::Predictions)));
        let is_needed = events.is_some() || saved.is_some();
        let mut sink = Outlet {
            predictions,
            events,
            drift: Drift::new(model),
            dataset: &dataset,
            console,
            is_live,
            is_needed,
            has_rows: false,
        };
        let ((), hashes) = hashing(inputs(), || {
            if !is_live {
                model
                    .predict(&dataset, context, |predictions| sink.take(predictions))
                    .blame(&self.model)?;
            }
            let visit = |predictions| if is_live { sink.take(predictions) } else { Ok(()) };
            live.as_mut()
                .map_or(Ok(()), |live| follow(live, &dataset, console, visit))
                .blame(&self.model)
        })?;
        console.add_findings(&dataset);
        if let Some((output, live)) = saved.zip(live) {
            let (model, paused) = live.pause();
            Stored { content: Content::Model(model), paused, ..stored.clone() }
                .save(output, hashes.clone())?;
        }
        sink.finish(hashes)
    }
}

/// Shows `visit` the answers to the rows of `dataset` as they come, and passes over the bad rows.
fn follow(
    live: &mut Live,
    dataset: &Dataset,
    console: &Console,
    mut visit: impl FnMut(Predictions) -> sor_train::Result<()>,
) -> sor_train::Result<()> {
    let (mut chunks, mut reported) = (dataset.chunks(), 0);
    while let Some(chunk) = chunks.next() {
        match chunk {
            Ok(chunk) => {
                let answers = live.answer(chunk, dataset)?;
                for row in live.alarms().into_iter().filter(|_| dataset.head().is_none()) {
                    let places = row
                        .places(dataset.roles().time.as_deref())
                        .into_iter()
                        .map(|(name, own)| format!("{name} {}", Cell::of(&own, 0)));
                    tell(format_args!(
                        "alarm: {}",
                        Vec::from_iter(places).join(", ").replace(char::is_control, " ")
                    ));
                }
                answers.into_iter().try_for_each(&mut visit)?;
            }
            Err(error) if error.is_of_one_row() => {
                console.warn(format_args!("{error}; the row is passed over"))
            }
            Err(error) => return Err(error.into()),
        }
        console.add_notes(dataset);
        for warning in chunks
            .findings()
            .into_iter()
            .flat_map(|found| found.warnings().skip(reported))
            .collect::<Vec<_>>()
        {
            console.warn(warning);
            reported += 1;
        }
    }
    live.finish(dataset)?.into_iter().try_for_each(visit)
}

/// Where predictions go.
struct Outlet<'a> {
    /// Gone once its reader has.
    predictions: Option<Writer>,
    events: Option<(Events, Writer)>,
    drift: Drift,
    dataset: &'a Dataset,
    console: &'a Console,
    is_live: bool,
    /// Whether the run has other outputs, for which it goes on when the predictions' reader has left.
    is_needed: bool,
    has_rows: bool,
}

impl Outlet<'_> {
    fn take(&mut self, predictions: Predictions) -> sor_train::Result<()> {
        self.drift.see(predictions.seen());
        if self.is_live && self.drift.rows() >= ROWS_BEFORE_JUDGING {
            self.drift.warnings().iter().for_each(|warning| self.console.warn(warning));
        }
        let is_first = !std::mem::replace(&mut self.has_rows, true);
        let write = |writer: &mut Writer, columns: &[_]| {
            writer.write(columns).and_then(|()| if self.is_live { writer.reveal() } else { Ok(()) })
        };
        if let Some((events, writer)) = &mut self.events {
            events.see(&predictions);
            if is_first || events.count() > 0 {
                write(writer, &events.take())?;
            }
        }
        let Some(writer) = &mut self.predictions else { return Ok(()) };
        match write(writer, &predictions.columns(self.dataset)?) {
            Err(error) if error.is_closed_pipe() && self.is_needed => self.predictions = None,
            other => other?,
        }
        Ok(())
    }

    fn finish(mut self, hashes: Vec<String>) -> Result<()> {
        self.drift.warnings().iter().for_each(|warning| self.console.warn(warning));
        if !self.has_rows {
            anyhow::bail!("{}: has no rows", self.dataset.name().display());
        }
        if let Some((mut events, mut writer)) = self.events {
            events.close();
            writer.write(&events.take())?;
            writer.made_from(hashes.clone()).finish()?;
        }
        Ok(self.predictions.map_or(Ok(()), |writer| writer.made_from(hashes).finish())?)
    }
}
