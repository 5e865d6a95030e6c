//! Answers a stream, on which several series may take turns, and can be paused and resumed.

use std::collections::HashMap;

use sor_series::{Chunk, Cursor, Dataset, MOST_DEVICES, Times, runs_of};

use super::predictions::Beside;
use super::sequences::Judge;
use super::session::Track;
use super::{Model, Predictions, Session};
use crate::windows::Window;
use crate::{Context, Error, Result};

/// The rows of an unfinished sequence that wait before they are pooled.
const POOLED_AT_ONCE: usize = 4096;

/// A model and the state of each series on a stream. Its memory stays constant.
pub struct Live(Mode);

enum Mode {
    Steps(Box<Fleet>),
    /// The rows that have not been pooled yet.
    Sequences(Judge, Model, Vec<Chunk>),
}

struct Fleet {
    /// It takes on the track of whichever series has the turn.
    session: Session,
    series: HashMap<String, Series>,
    turns: usize,
    alarms: Vec<Chunk>,
}

struct Series {
    track: Track,
    time: Option<f64>,
    heard: usize,
}

/// Where one series stood, in a form that can be stored.
#[derive(Clone, Debug, PartialEq)]
pub struct Paused {
    /// Its name.
    pub sequence: String,
    /// Its next step and its last time.
    pub cursor: Cursor,
    /// All that the model remembers of it.
    pub state: Vec<f64>,
}

impl Track {
    fn numbers(&self) -> Vec<f64> {
        let mut numbers = Vec::new();
        self.clone().each_number(&mut |number| numbers.push(*number));
        numbers
    }

    fn set(&mut self, numbers: &[f64]) -> Result<()> {
        Error::check_size("numbers of state", self.numbers().len(), numbers.len())?;
        let mut numbers = numbers.iter();
        self.each_number(&mut |number| *number = *numbers.next().expect("as many as it has"));
        Ok(())
    }
}

impl Session {
    /// All that it remembers of its series. With [`Session::model`], that is all there is to store.
    pub fn pause(&self) -> Paused {
        Paused {
            sequence: "0".into(),
            cursor: Cursor::at(self.track.step, None),
            state: self.track.numbers(),
        }
    }

    /// Goes on from where a session of the same model was `paused`.
    pub fn resume(model: &Model, paused: &Paused, context: &Context) -> Result<Self> {
        let mut session = Self::new(model, context)?;
        session.track.set(&paused.state).map(|()| session)
    }
}

impl Live {
    /// Starts with the series that were `paused`, if any.
    pub fn new(model: &Model, paused: &[Paused], context: &Context) -> Result<Self> {
        if model.task.reading().per_sequence {
            return Ok(Self(Mode::Sequences(
                Judge::new(model, context),
                model.clone(),
                Vec::new(),
            )));
        }
        model.check_answers_at_once()?;
        let mut fleet = Fleet {
            session: Session::new(model, context)?,
            series: HashMap::new(),
            turns: 0,
            alarms: Vec::new(),
        };
        fleet
            .session
            .track
            .watch
            .iter_mut()
            .for_each(|watch| watch.raised = Some(Default::default()));
        for Paused { sequence, cursor, state } in paused {
            let mut track = fleet.session.track.clone();
            track.set(state)?;
            fleet.series.insert(sequence.clone(), Series { track, time: cursor.time, heard: 0 });
        }
        Ok(Self(Mode::Steps(Box::new(fleet))))
    }

    /// Takes the next rows of `dataset`, and gives the answers that they complete: one for each row,
    /// or one for a sequence once the next has begun.
    pub fn answer(&mut self, chunk: Chunk, dataset: &Dataset) -> Result<Vec<Predictions>> {
        let runs = runs_of(&chunk.sequence).into_iter().map(|(id, rows)| (id, chunk.slice(rows)));
        match &mut self.0 {
            Mode::Steps(fleet) => {
                runs.filter_map(|(id, rows)| fleet.answer(id, rows, dataset).transpose()).collect()
            }
            Mode::Sequences(judge, model, waiting) => {
                model.check_inputs(dataset)?;
                let mut answers = Vec::new();
                for (id, rows) in runs {
                    let goes_on =
                        waiting.last().is_some_and(|last| runs_of(&last.sequence)[0].0 == id);
                    if !goes_on && rows.step[0] > 0 {
                        dataset.notes.add("rows of a sequence that resumes after another are passed over, since a classifier takes each one whole");
                        continue;
                    }
                    let held: usize = if goes_on && waiting.len() < POOLED_AT_ONCE {
                        0
                    } else {
                        waiting.iter().map(Chunk::rows).sum()
                    };
                    waiting.push(rows.clone());
                    if held > 0 {
                        let window = Window::whole(Chunk::concat(waiting)).part(0..held, 1);
                        answers.extend(judge.see(&window, dataset)?);
                        *waiting = vec![rows];
                    }
                }
                Ok(answers)
            }
        }
    }

    /// For anomalies: the rows at which an alarm has become certain since the last call, ahead of the scores.
    pub fn alarms(&mut self) -> Vec<Chunk> {
        match &mut self.0 {
            Mode::Steps(fleet) => std::mem::take(&mut fleet.alarms),
            Mode::Sequences(..) => Vec::new(),
        }
    }

    /// At the end of the stream: the answers that are still due.
    pub fn finish(&mut self, dataset: &Dataset) -> Result<Vec<Predictions>> {
        match &mut self.0 {
            Mode::Sequences(judge, _, waiting) if !waiting.is_empty() => {
                let chunk = Chunk::concat(&std::mem::take(waiting));
                judge.see(&Window::whole(chunk), dataset).map(Vec::from_iter)
            }
            Mode::Sequences(..) => Ok(Vec::new()),
            Mode::Steps(fleet) => {
                let (model, mut series) =
                    (&fleet.session.model, Vec::from_iter(fleet.series.values_mut()));
                series.sort_by_key(|own| own.heard);
                let rest = series
                    .into_iter()
                    .filter_map(|own| Some(own.track.watch.as_mut()?.finish(model)));
                rest.filter_map(|answers| {
                    Predictions::of(model, dataset, (&answers.late.clone()?, &[]), answers)
                        .transpose()
                })
                .collect()
            }
        }
    }

    /// The model with whatever it has learned, and where each series stands.
    pub fn pause(&self) -> (Model, Vec<Paused>) {
        match &self.0 {
            Mode::Sequences(_, model, _) => (model.clone(), Vec::new()),
            Mode::Steps(fleet) => {
                let pause = |(id, own): (&String, &Series)| Paused {
                    sequence: id.clone(),
                    cursor: Cursor::at(own.track.step, own.time),
                    state: own.track.numbers(),
                };
                let mut paused: Vec<Paused> = fleet.series.iter().map(pause).collect();
                paused.sort_by(|a, b| a.sequence.cmp(&b.sequence));
                (fleet.session.model(), paused)
            }
        }
    }
}

impl Fleet {
    fn answer(
        &mut self,
        id: String,
        chunk: Chunk,
        dataset: &Dataset,
    ) -> Result<Option<Predictions>> {
        if self.turns == 0 {
            self.session.model.check_inputs(dataset)?;
        }
        self.turns += 1;
        let known = self.series.remove(&id);
        if self.series.len() >= MOST_DEVICES {
            let silent = self
                .series
                .iter()
                .min_by_key(|(id, own)| (own.heard, *id))
                .expect("there are series");
            self.series.remove(&silent.0.clone());
        }
        let mut own = known.unwrap_or_else(|| Series {
            track: self.session.track.clone(),
            time: None,
            heard: 0,
        });
        let window = Window::whole(chunk);
        let rows = window.recorded_rows();
        std::mem::swap(&mut self.session.track, &mut own.track);
        let answers = self.session.advance(&window, &rows);
        std::mem::swap(&mut self.session.track, &mut own.track);
        self.alarms.extend(
            own.track
                .watch
                .iter_mut()
                .flat_map(|watch| &mut watch.raised)
                .flat_map(|(_, rows)| rows.drain(..)),
        );
        let last = window
            .chunk
            .time
            .as_ref()
            .map(|time| Times::of(&time.slice(window.rows - 1, 1)).values[0]);
        self.series.insert(
            id,
            Series {
                time: last.filter(|time| !time.is_nan()).or(own.time),
                heard: self.turns,
                ..own
            },
        );
        let Some(mut predictions) =
            Predictions::of(&self.session.model, dataset, (&window.chunk, &rows), answers)?
        else {
            return Ok(None);
        };
        if let Beside::Outcomes(_) = predictions.beside {
            predictions.beside = Beside::Times(None);
        }
        Ok(Some(predictions))
    }
}
