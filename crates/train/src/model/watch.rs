//! An anomaly detector on its way through one series. A row is answered once the windows that hold it
//! have ended, and an alarm is raised as soon as those that have are enough.

use std::collections::VecDeque;
use std::sync::Arc;

use ndarray::Array2;
use rayon::prelude::*;
use sor_reservoir::{Real, Ruler};
use sor_series::Chunk;

use super::session::Answers;
use super::{Member, Model};
use crate::Context;
use crate::readout::novelty::terms::Terms;
use crate::readout::novelty::{self, Usual, farthest, yardstick};
use crate::running::Running;
use crate::task::{Head, Scale};
use crate::transform::Inputs;
use crate::windows::Window;

/// The inputs behind a distance are looked into twice in its span, if it is this far above its usual value.
const BLAMED_FROM: f64 = 0.5;

/// How far each input is to blame for something.
pub(super) type Blame = Vec<f64>;

/// One layer's squared distances at each of some rows, and the blame at a few of them.
#[derive(Default)]
struct Measured {
    distances: Vec<[f64; 2]>,
    blames: VecDeque<(usize, Blame)>,
}

/// The layers and their rulers, whatever the float type of the states.
trait Meter: Send + Sync {
    fn window_rows(&mut self) -> usize;
    fn run(&mut self, window: &Window, model: &Model) -> Vec<Measured>;
    fn step(&mut self, inputs: &Inputs, model: &Model) -> Vec<Measured>;
    fn each_number(&mut self, visit: &mut dyn FnMut(&mut f64));
    fn fork(&self) -> Box<dyn Meter>;
}

#[derive(Clone)]
struct Metering<T: Real>(Running<T>, Arc<[Vec<Ruler<T>>]>);

fn parts(model: &Model) -> (&[Usual], &Scale) {
    let Head::Anomalies(scale) = &model.head else { unreachable!("a checked model") };
    (&model.members[0].readout.usual, scale)
}

/// Which inputs put the layer numbered `index` so far out at `step`, if that is worth knowing.
fn blame<T: Real>(
    model: &Model,
    (index, step): (usize, usize),
    squares: [f64; 2],
    values: impl FnOnce() -> Vec<T>,
) -> Option<Blame> {
    let ((all, scale), inputs) = (parts(model), model.roles.inputs.len());
    let excesses = || [0, 1].map(|kind| scale.excess(2 * index + kind, squares[kind].powf(1.5)));
    let usual = Some(&all[index])
        .filter(|own| step % (own.span / 2) == 0 && own.inputs.is_some() && step >= own.washout)?;
    let (kind, excess) = excesses()
        .into_iter()
        .enumerate()
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .filter(|(_, excess)| *excess > BLAMED_FROM)?;
    let (values, mut blame) =
        (Vec::from_iter(values().into_iter().map(|value| value.wide() as f32)), vec![0.0; inputs]);
    for own in &usual.yardsticks {
        own.features
            .iter()
            .zip(yardstick::shares(own, &values, kind == 1))
            .for_each(|(feature, share)| blame[feature % inputs] += share);
    }
    // What every input adds by chance is no blame.
    let usual = if inputs > 2 {
        *blame.clone().select_nth_unstable_by(inputs / 2, f64::total_cmp).1
    } else {
        0.0
    };
    blame.iter_mut().for_each(|own| *own = (*own - usual).max(0.0));
    let gain = excess.cbrt() / blame.iter().sum::<f64>().max(1e-300);
    Some(blame.into_iter().map(|own| own * gain).collect())
}

impl<T: Real> Meter for Metering<T> {
    fn window_rows(&mut self) -> usize {
        self.0.window_rows()
    }

    fn run(&mut self, window: &Window, model: &Model) -> Vec<Measured> {
        let mut each = Vec::from_iter(
            self.1.iter().enumerate().map(|(index, rulers)| (index, rulers, Measured::default())),
        );
        self.0.run(
            window,
            |_| Vec::new(),
            &mut each,
            |(index, rulers, found), _, _, blocks| {
                let of_block = |block: &sor_reservoir::Block<T>| {
                    let distances = novelty::distances(block, rulers);
                    let values = |row: usize| {
                        let mut values = vec![T::zero(); block.width()];
                        block.read_row(row, &mut values);
                        values
                    };
                    let blames = block.rows().zip(&distances).filter_map(|(row, &own)| {
                        Some((
                            row,
                            blame(model, (*index, window.chunk.step[row]), own, || values(row))?,
                        ))
                    });
                    (blames.collect::<Vec<_>>(), distances)
                };
                for (blames, distances) in blocks.par_iter().map(of_block).collect::<Vec<_>>() {
                    found.distances.extend(distances);
                    found.blames.extend(blames);
                }
            },
        );
        each.into_iter().map(|(.., found)| found).collect()
    }

    fn step(&mut self, inputs: &Inputs, model: &Model) -> Vec<Measured> {
        self.0.step(inputs);
        let of = |(index, rulers): (usize, &Vec<Ruler<T>>)| {
            let values = Vec::from_iter(self.0.values(index));
            let own = farthest(rulers.iter().map(|ruler| ruler.distances(&values)));
            Measured {
                distances: vec![own],
                blames: blame(model, (index, inputs.steps[0]), own, || values)
                    .map(|own| (0, own))
                    .into_iter()
                    .collect(),
            }
        };
        self.1.iter().enumerate().map(of).collect()
    }

    fn each_number(&mut self, visit: &mut dyn FnMut(&mut f64)) {
        self.0.each_number(visit);
    }

    fn fork(&self) -> Box<dyn Meter> {
        Box::new(self.clone())
    }
}

impl Clone for Box<dyn Meter> {
    fn clone(&self) -> Self {
        self.fork()
    }
}

#[derive(Clone)]
pub(super) struct Watch {
    meter: Box<dyn Meter>,
    terms: Terms,
    /// Whether the last row that was scored is an alarm.
    is_alarm: bool,
    /// The blame that windows have found and no alarm has taken yet, by the step that each ends at.
    blames: VecDeque<(usize, Blame)>,
    /// The rows that wait for their scores.
    waiting: Vec<Chunk>,
    /// If alarms are to be raised early: whether one is up, and the rows at which each went up.
    pub raised: Option<(bool, Vec<Chunk>)>,
}

/// The answers for some rows, in order.
#[derive(Default)]
pub(super) struct Scored {
    pub scores: Vec<f64>,
    alarms: Vec<usize>,
    blames: Vec<(usize, Blame)>,
}

impl Watch {
    pub fn new(model: &Model, context: &Context) -> Self {
        fn start<T: Real>(member: &Member, context: &Context) -> Box<dyn Meter> {
            Box::new(Metering::<T>(
                novelty::running(&member.reservoir, &member.readout.usual, context),
                novelty::rulers(&member.readout.usual),
            ))
        }
        let meter =
            with_precision!(model.members[0].reservoir.spec, start(&model.members[0], context));
        Self {
            meter,
            terms: Terms::new(parts(model).0),
            is_alarm: false,
            blames: VecDeque::new(),
            waiting: Vec::new(),
            raised: None,
        }
    }

    pub fn window_rows(&mut self) -> usize {
        self.meter.window_rows()
    }

    /// Scores the rows whose terms are known, or all if the sequence `has_ended`.
    fn give(&mut self, scale: &Scale, has_ended: bool, (terms, scored): (&mut [f64], &mut Scored)) {
        while self.terms.pop(has_ended, terms) {
            let score = scale.score(terms);
            self.is_alarm = scale.is_alarm(score, self.is_alarm && self.terms.given > 1);
            scored.alarms.push(self.is_alarm.into());
            if self.is_alarm {
                scored
                    .blames
                    .extend(self.blames.drain(..).map(|(_, blame)| (scored.scores.len(), blame)));
            }
            while self.blames.pop_front_if(|(step, _)| *step < self.terms.given).is_some() {}
            scored.scores.push(score);
        }
    }

    /// Takes what has been `measured` at rows with these `steps`. `raise` hears of those at which an alarm goes up.
    fn take(
        &mut self,
        mut measured: Vec<Measured>,
        steps: &[usize],
        scale: &Scale,
        (scored, mut raise): (&mut Scored, impl FnMut(usize)),
    ) {
        let mut terms = vec![0.0; self.terms.width()];
        for (row, &step) in steps.iter().enumerate() {
            if step == 0 {
                self.give(scale, true, (&mut terms, scored));
                self.terms.restart();
                self.blames.clear();
            }
            self.terms.push(measured.iter().flat_map(|own| own.distances[row]));
            self.blames.extend(
                measured
                    .iter_mut()
                    .filter_map(|own| own.blames.pop_front_if(|(at, _)| *at == row))
                    .map(|(_, blame)| (self.terms.taken - 1, blame)),
            );
            if let Some((is_up, _)) = &mut self.raised {
                let is_certain = *is_up && self.is_alarm
                    || self.terms.is_certain(|terms| scale.score(terms) > scale.threshold);
                if !std::mem::replace(is_up, is_certain) && is_certain {
                    raise(row);
                }
            }
            self.give(scale, false, (&mut terms, scored));
        }
    }

    /// Takes one row, and gives the scores that it completes.
    pub fn step(&mut self, inputs: &Inputs, model: &Model) -> Vec<f64> {
        let (measured, mut scored) = (self.meter.step(inputs, model), Scored::default());
        self.take(measured, &inputs.steps[..1], parts(model).1, (&mut scored, |_| ()));
        scored.scores
    }

    /// Takes all of `window`, and answers the rows that it completes, which may be earlier ones.
    pub fn advance(&mut self, window: &Window, model: &Model, is_batch: bool) -> Answers {
        let (all, mut scored, mut raised) =
            (Inputs::of(&window.chunk, &[]), Scored::default(), Vec::new());
        if is_batch {
            let measured = self.meter.run(window, model);
            self.take(
                measured,
                &all.steps[..window.rows],
                parts(model).1,
                (&mut scored, |row| raised.push(row)),
            );
        }
        for row in (0..window.rows).filter(|_| !is_batch) {
            let measured = self.meter.step(&all.from(row), model);
            self.take(
                measured,
                &all.steps[row..=row],
                parts(model).1,
                (&mut scored, |_| raised.push(row)),
            );
        }
        self.raised.iter_mut().for_each(|(_, all)| {
            all.extend(raised.iter().map(|&row| window.chunk.places_of(&[row])))
        });
        self.waiting.push(window.chunk.slice(0..window.rows));
        self.answers(scored)
    }

    /// Answers the rows that are still waiting, as if their sequence ended here.
    pub fn finish(&mut self, model: &Model) -> Answers {
        let scored = self.rest(model);
        self.answers(scored)
    }

    pub fn rest(&mut self, model: &Model) -> Scored {
        let mut scored = Scored::default();
        self.give(parts(model).1, true, (&mut vec![0.0; self.terms.width()], &mut scored));
        scored
    }

    pub fn is_certain(&self, model: &Model) -> bool {
        let scale = parts(model).1;
        self.terms.is_certain(|terms| scale.score(terms) > scale.threshold)
    }

    fn answers(&mut self, Scored { mut scores, mut alarms, blames }: Scored) -> Answers {
        // Rows that were taken before a pause, or one at a time, are not at hand.
        let waiting: usize = self.waiting.iter().map(Chunk::rows).sum();
        let lost = (scores.len() + self.terms.taken - self.terms.given)
            .saturating_sub(waiting)
            .min(scores.len());
        scores.drain(..lost);
        let (mut left, mut due) = (scores.len(), Vec::new());
        while left > 0 {
            let (first, count) = (self.waiting.remove(0), left);
            left = left.saturating_sub(first.rows());
            due.push(first.slice(0..count - left));
            self.waiting
                .splice(0..0, (count < first.rows()).then(|| first.slice(count..first.rows())));
        }
        let decisions = alarms.split_off(lost);
        let (late, blames) = (
            (!due.is_empty()).then(|| Chunk::concat(&due)),
            blames
                .into_iter()
                .filter_map(|(row, own)| Some((row.checked_sub(lost)?, own)))
                .collect(),
        );
        Answers {
            outputs: Array2::from_shape_vec((scores.len(), 1), scores).expect("one column"),
            decisions,
            late,
            blames,
            ..Answers::default()
        }
    }

    pub fn each_number(&mut self, visit: &mut dyn FnMut(&mut f64)) {
        self.meter.each_number(visit);
        self.terms.each_number(visit);
        let mut flag = f64::from(self.is_alarm);
        visit(&mut flag);
        self.is_alarm = flag > 0.0;
    }
}
