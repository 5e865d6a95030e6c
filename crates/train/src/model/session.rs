//! A model with its state. Single rows, whole windows and free runs all advance one of these.

use std::collections::VecDeque;
use std::sync::Arc;

use ndarray::{Array2, Axis, s};
use rayon::prelude::*;
use sor_series::{Chunk, RowCleaner};

use super::engine::{Engine, compile};
use super::online::{Lesson, Online};
use super::watch::{Blame, Watch};
use super::{Member, Model, Parts, Readout};
use crate::encoding::Targets;
use crate::gauge::{self, Gauge, Gauged};
use crate::ring::each_count;
use crate::task::{Head, Verdict};
use crate::transform::Inputs;
use crate::windows::{LEAST_BATCH, Window, shortened};
use crate::{Context, Error, Result};

/// A model and its state, for one series as it arrives. Its memory stays constant.
#[derive(Clone)]
pub struct Session {
    pub(super) model: Model,
    /// For a readout that goes on learning: what it has learned, from whichever series.
    online: Option<Online>,
    pub(super) track: Track,
    cleaner: RowCleaner,
    /// Whether a row needs nothing but its own values to be answered.
    is_plain: bool,
    row: Vec<f64>,
    shares: Vec<f64>,
    outputs: Vec<f64>,
}

/// All that a session remembers of one series.
#[derive(Clone)]
pub(super) struct Track {
    pub engines: Vec<Box<dyn Engine>>,
    /// For a forecast: a gauge of each target, and the inputs that those follow.
    gauges: Option<(Vec<Gauge>, Vec<usize>)>,
    /// Steps that an online readout will learn from once their targets have arrived.
    waiting: VecDeque<Lesson>,
    /// For labels: the one that is being reported.
    verdict: Verdict,
    /// For anomalies, in place of the engines.
    pub watch: Option<Watch>,
    /// The step of the next row.
    pub step: usize,
}

/// A session's answers for some rows of a window.
#[derive(Default)]
pub(super) struct Answers {
    pub outputs: Array2<f64>,
    /// For a forecast: rows x targets.
    pub gauged: Vec<Gauged>,
    /// For labels: the class of each row.
    pub decisions: Vec<usize>,
    /// For anomalies: the rows that are answered, in place of those that were asked for, and the blame at some of them.
    pub late: Option<Chunk>,
    pub blames: Vec<(usize, Blame)>,
}

impl Answers {
    /// Those of some `rows`, in order.
    pub fn pick(&self, rows: &[usize]) -> Self {
        let targets = self.gauged.len() / self.outputs.nrows();
        let blame = |(row, own): &(usize, Blame)| {
            Some((rows.partition_point(|other| other < row), own.clone()))
                .filter(|_| rows.first() <= Some(row) && Some(row) <= rows.last())
        };
        Self {
            outputs: self.outputs.select(Axis(0), rows),
            gauged: rows
                .iter()
                .flat_map(|row| &self.gauged[row * targets..][..targets])
                .copied()
                .collect(),
            decisions: rows.iter().filter_map(|&row| self.decisions.get(row)).copied().collect(),
            blames: self.blames.iter().filter_map(blame).collect(),
            late: None,
        }
    }
}

impl Track {
    pub fn each_number(&mut self, visit: &mut dyn FnMut(&mut f64)) {
        each_count(&mut self.step, visit);
        self.engines.iter_mut().for_each(|engine| engine.each_number(visit));
        self.gauges
            .iter_mut()
            .flat_map(|(gauges, _)| gauges)
            .for_each(|gauge| gauge.each_number(visit));
        self.verdict.each_number(visit);
        self.watch.iter_mut().for_each(|watch| watch.each_number(visit));
    }
}

impl std::fmt::Debug for Session {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Session({} at step {})", self.model.task, self.track.step)
    }
}

impl Session {
    /// The state before a sequence starts. A classifier has no output per step, and is refused.
    pub fn new(model: &Model, context: &Context) -> Result<Self> {
        if model.task.reading().per_sequence {
            return Err(Error::Unable(
                "the model answers whole sequences, and not single steps".into(),
            ));
        }
        let watch = model.lookahead().map(|_| Watch::new(model, context));
        let engines = model
            .members
            .iter()
            .filter(|_| watch.is_none())
            .map(|member| compile(member, &model.encoding, context))
            .collect();
        Ok(Self {
            model: model.clone(),
            online: Online::new(&model.members[0].readout),
            track: Track {
                engines,
                gauges: model.encoding.gauges(),
                waiting: VecDeque::new(),
                watch,
                verdict: model.head.verdict(),
                step: 0,
            },
            cleaner: RowCleaner::new(
                &model.roles.inputs,
                &model.profile.inputs,
                model.task.reading().wild,
            ),
            is_plain: !model.reads_ahead() && !model.reads_dates(),
            row: Vec::new(),
            shares: vec![1.0],
            outputs: vec![0.0; model.encoding.columns()],
        })
    }

    /// Starts a new sequence.
    pub fn restart(&mut self) {
        self.track.step = 0;
    }

    /// Takes a value for each input, NaN for a missing one, and returns the outputs as
    /// [`Predictions::outputs`](super::Predictions::outputs) orders them. An anomaly score is that of the
    /// row [`Model::lookahead`] steps back, and NaN until there is one.
    #[inline]
    pub fn step(&mut self, inputs: &[f64]) -> Result<&[f64]> {
        self.step_with(None, inputs)
    }

    /// As [`Session::step`], for a model that reads the calendar. `time` is what the clock on the
    /// wall shows, in seconds since 1970.
    pub fn step_at(&mut self, time: f64, inputs: &[f64]) -> Result<&[f64]> {
        self.step_with(Some(time * 1e6), inputs)
    }

    #[inline]
    fn step_with(&mut self, wall: Option<f64>, inputs: &[f64]) -> Result<&[f64]> {
        Error::check_size("inputs", self.model.roles.inputs.len(), inputs.len())?;
        if !self.is_plain {
            self.model.check_answers_at_once()?;
            wall.ok_or_else(|| {
                Error::Unable("the model reads the calendar, and needs each row's time".into())
            })?;
        }
        let (mut row, step) = (std::mem::take(&mut self.row), self.track.step);
        inputs.clone_into(&mut row);
        self.cleaner.clean(&mut row, step)?;
        let inputs = Inputs::row_of(&row, &step, wall.as_slice());
        if let Some(watch) = &mut self.track.watch {
            // The rows that a new sequence cuts short are for `finish` to answer.
            self.outputs[0] =
                watch.step(&inputs, &self.model).pop().filter(|_| step > 0).unwrap_or(f64::NAN);
            self.track.step = step + 1;
        } else {
            self.take(&inputs);
            self.read(&inputs);
        }
        self.row = row;
        match &self.model.head {
            Head::Intervals(intervals) => intervals.floor(&self.track.gauged(), &mut self.outputs),
            Head::Plain => {}
            head => {
                self.track.verdict.class =
                    head.decide(&self.outputs, step == 0, &mut self.track.verdict)
            }
        }
        Ok(&self.outputs)
    }

    /// The class that is reported at the last step, as an index into [`Model::classes`], or 1 for an alarm.
    pub fn decision(&self) -> Option<usize> {
        (self.model.classes().is_some() || self.track.watch.is_some())
            .then_some(self.track.verdict.class)
    }

    /// For anomalies: whether the rows so far make it certain that one of those that wait is an alarm.
    pub fn is_alarmed(&self) -> bool {
        self.track.watch.as_ref().is_some_and(|watch| watch.is_certain(&self.model))
    }

    /// For anomalies: the scores of the rows that still wait, as if their sequence ended here.
    pub fn finish(&mut self) -> Vec<f64> {
        self.track.watch.as_mut().map_or(Vec::new(), |watch| watch.rest(&self.model).scores)
    }

    /// The probability of each class at the last step, if the model has any.
    pub fn probabilities(&self) -> Option<Vec<f64>> {
        let mut chances = self.outputs.clone();
        self.model.head.calibration().map(|own| own.apply(&mut chances)).map(|()| chances)
    }

    /// For a forecaster: the lower and upper ends of the last step's intervals.
    pub fn interval(&self) -> Option<[Vec<f64>; 2]> {
        let Head::Intervals(intervals) = &self.model.head else { return None };
        let (gauged, mut ends) =
            (self.track.gauged(), [self.outputs.clone(), self.outputs.clone()]);
        for (side, ends) in ends.iter_mut().enumerate() {
            intervals.bound(
                side,
                (&gauged, self.model.is_settled(self.track.step.saturating_sub(1), &gauged)),
                ends,
            );
        }
        Some(ends)
    }

    /// Tells a readout that goes on learning what the last step's targets were: numbers, or an
    /// indicator per class. For a forecast they are that step's own values. NaN means unknown.
    pub fn learn(&mut self, targets: &[f64]) -> Result<()> {
        Error::check_size("targets", self.model.encoding.targets(), targets.len())?;
        let Some(online) = self.online.as_mut().filter(|_| self.track.step > 0) else {
            return Ok(());
        };
        // A readout that goes on learning has no features but its states, so it needs no row for them.
        let (features, frame) = self.track.engines[0].features(&Inputs::row_of(&[], &0, &[]));
        let is_settled = self.track.step > self.model.washout();
        online.observe(
            &mut self.track.waiting,
            Lesson::new(is_settled.then_some(features), &frame, targets),
            &self.model.encoding,
        );
        self.track.engines[0].feed(targets);
        Ok(())
    }

    /// The model, with whatever it has learned since [`Session::new`].
    pub fn model(&self) -> Model {
        let Some(online) = &self.online else { return self.model.clone() };
        let mut parts = Parts::clone(&self.model);
        let (weights, inverse) = (online.weights.clone(), Some(online.inverse.clone()));
        parts.members[0].readout = Arc::new(Readout {
            weights,
            inverse,
            pooling: None,
            opening: None,
            usual: Vec::new(),
            ..*parts.members[0].readout
        });
        Model::of(parts)
    }

    /// Has a model that feeds itself give `steps` steps, whatever its horizon.
    pub(super) fn look_ahead(&mut self, steps: usize) {
        self.outputs.resize(steps * self.model.encoding.targets(), 0.0);
    }

    /// Advances by the first row of `inputs`, which is clean.
    #[inline]
    pub(super) fn take(&mut self, inputs: &Inputs) {
        let (track, step) = (&mut self.track, inputs.steps[0]);
        if step == 0 {
            track.waiting.clear();
        }
        track.engines.iter_mut().for_each(|engine| engine.step(inputs));
        if let Some((gauges, columns)) = &mut track.gauges {
            gauge::push(gauges, columns, step, inputs.values);
        }
        track.step = step + 1;
    }

    /// The blended outputs of the row that has just been taken.
    #[inline]
    pub(super) fn read(&mut self, inputs: &Inputs) -> &[f64] {
        self.outputs.fill(0.0);
        if self.model.members.len() > 1 {
            self.model.shares_at(inputs.steps[0], &self.track.gauged(), &mut self.shares);
        }
        for ((engine, member), &share) in
            self.track.engines.iter_mut().zip(&self.model.members).zip(&self.shares)
        {
            if share > 0.0 || member.feeds_back() {
                let weights = self
                    .online
                    .as_ref()
                    .map_or(member.weights_at(inputs.steps[0]), |online| &online.weights);
                engine.answer(inputs, weights, share, &mut self.outputs);
            }
        }
        &self.outputs
    }

    /// The rows of a window that suit it, for a caller that holds `values` for each of them.
    pub(super) fn window_rows(&mut self, values: usize) -> usize {
        let rows = self
            .track
            .engines
            .iter_mut()
            .map(|engine| engine.window_rows())
            .chain(self.track.watch.as_mut().map(Watch::window_rows))
            .min();
        shortened(rows.expect("a model has members"), values * size_of::<f64>())
    }

    pub(super) fn windows_at_once(&mut self) -> usize {
        let each = self.track.engines.iter_mut().map(|engine| engine.windows_at_once());
        each.min().filter(|_| self.online.is_none() && self.track.watch.is_none()).unwrap_or(1)
    }

    /// Takes all of `window`, and answers `rows` of it, which come in order.
    pub(super) fn advance(&mut self, window: &Window, rows: &[usize]) -> Answers {
        if let Some(watch) = &mut self.track.watch {
            self.track.step = window.chunk.step[window.rows - 1] + 1;
            return watch.advance(window, &self.model, window.rows >= LEAST_BATCH);
        }
        let mut answers = self.run(window, rows);
        if self.model.classes().is_some() {
            let (steps, scores) = (
                window.chunk.steps(),
                answers.outputs.as_slice().expect("row-major").chunks_exact(self.outputs.len()),
            );
            answers.decisions = scores
                .zip(rows)
                .map(|(scores, &row)| {
                    self.model.head.decide(scores, steps[row] == 0, &mut self.track.verdict)
                })
                .collect();
        }
        answers
    }

    fn run(&mut self, window: &Window, rows: &[usize]) -> Answers {
        let (chunk, columns) = (&window.chunk, self.outputs.len());
        let mut answers = Answers { outputs: Array2::zeros((0, columns)), ..Answers::default() };
        if self.online.is_some() || window.rows < LEAST_BATCH && !self.model.feeds_itself() {
            let walls = self.model.walls(chunk);
            let (all, mut wanted) = (Inputs::of(chunk, &walls), rows.iter().peekable());
            let targets = self.online.is_some().then(|| Targets::new(&self.model.encoding, chunk));
            for row in 0..window.rows {
                self.take(&all.from(row));
                if wanted.next_if_eq(&&row).is_some() {
                    answers
                        .outputs
                        .push_row(self.read(&all.from(row)).into())
                        .expect("a whole row");
                    answers.gauged.extend(self.track.gauged());
                } else if self.model.members.iter().any(Member::feeds_back) {
                    self.read(&all.from(row));
                }
                if let Some(targets) = &targets {
                    let own = Vec::from_iter(
                        (0..self.model.encoding.targets())
                            .map(|target| targets.get(row, target, 0)),
                    );
                    self.learn(&own).expect("a value for each target");
                }
            }
            return answers;
        }
        if let Some((gauges, inputs)) = &mut self.track.gauges {
            gauge::follow(gauges, inputs, (chunk, window.rows), rows, |gauges| {
                answers.gauged.extend(gauges.iter().map(Gauge::read))
            });
        }
        answers.outputs = self.blend(window, rows, &answers.gauged);
        self.track.step = chunk.step[window.rows - 1] + 1;
        answers
    }

    /// Runs each member over `window`, and reads it at those of `rows` where it has a share.
    fn blend(&mut self, window: &Window, rows: &[usize], gauged: &[Gauged]) -> Array2<f64> {
        let (model, columns) = (&self.model, self.outputs.len());
        if let ([engine], [member]) = (&mut self.track.engines[..], &model.members[..]) {
            return member.run(&mut **engine, window, rows, columns);
        }
        let (members, width) = (model.members.len(), gauged.len() / rows.len().max(1));
        let mut shares = Vec::with_capacity(rows.len() * members);
        for (slot, &row) in rows.iter().enumerate() {
            model.shares_at(
                window.chunk.step[row],
                &gauged[slot * width..][..width],
                &mut self.shares,
            );
            shares.extend_from_slice(&self.shares);
        }
        let run = |(index, (engine, member)): (usize, (&mut Box<dyn Engine>, &Member))| {
            let share = |(slot, &row): (usize, &usize)| {
                let share = shares[slot * members + index];
                (share > 0.0).then_some((row, (slot, share)))
            };
            let (own_rows, slots): (Vec<usize>, Vec<(usize, f64)>) =
                rows.iter().enumerate().filter_map(share).unzip();
            (slots, member.run(&mut **engine, window, &own_rows, columns))
        };
        let (each, mut outputs) = (
            self.track.engines.par_iter_mut().zip(&model.members),
            Array2::zeros((rows.len(), columns)),
        );
        for (slots, own) in each.enumerate().map(run).collect::<Vec<_>>() {
            slots.iter().zip(own.rows()).for_each(|(&(slot, share), own)| {
                outputs.slice_mut(s![slot, ..]).scaled_add(share, &own)
            });
        }
        outputs
    }
}

impl Track {
    pub fn gauged(&self) -> Vec<Gauged> {
        self.gauges.iter().flat_map(|(gauges, _)| gauges).map(Gauge::read).collect()
    }
}

impl Model {
    /// Each row's time on the wall clock, if any member reads it.
    pub(super) fn walls(&self, chunk: &Chunk) -> Vec<f64> {
        let dated = self
            .members
            .iter()
            .map(|member| &member.reservoir.transform)
            .find(|own| own.reads_dates());
        dated.map_or(Vec::new(), |transform| transform.walls(chunk))
    }

    fn reads_dates(&self) -> bool {
        self.members.iter().any(|member| member.reservoir.transform.reads_dates())
    }

    /// Whether any member reads the rows after the one that it answers.
    #[inline]
    pub(super) fn reads_ahead(&self) -> bool {
        self.members.iter().any(|member| member.reservoir.transform.lookahead() > 0)
    }

    #[inline]
    pub(super) fn check_answers_at_once(&self) -> Result<()> {
        let cause = "the model reads the known inputs of the rows ahead, so it cannot answer a row as it arrives; give it those rows to forecast from";
        if self.reads_ahead() { Err(Error::Unable(cause.into())) } else { Ok(()) }
    }
}
