//! From probabilities to labels that do not flicker.
//!
//! A class's evidence is the logarithm of its probability or, beside a background, of its odds over
//! those of its threshold. Each class sums its lead over the class that is being reported, never
//! below zero, and takes over once that sum passes the patience. Strong evidence so acts at once.

use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sor_eval::{Contender, EventScore, Hits, ScoreHistogram, best};

use super::Calibration;
use crate::ring::each_count;
use crate::task::highest;
use crate::{Error, Result};

const PATIENCES: [f64; 9] = [0.0, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0];
/// The F1 of the steps that steadier events may cost.
const AFFORDED: f64 = 0.004;
/// False alarms are counted at thresholds with these log odds, from the highest down.
const ODDS: [f64; 22] = [
    16.0, 11.0, 8.0, 6.0, 5.0, 4.0, 3.0, 2.3, 1.6, 1.0, 0.5, 0.0, -0.5, -1.0, -1.6, -2.3, -3.0,
    -4.0, -5.0, -6.0, -8.0, -11.0,
];

/// When a model raises an alarm, in place of its own choice.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Alarm {
    /// Above this probability, or for anomalies this score.
    Threshold(f64),
    /// As readily as gave this many false alarms in 10,000 held-out rows.
    FalseAlarms(f64),
}

impl Alarm {
    pub(crate) fn check_for_detector(self) -> Result<()> {
        match self {
            Self::Threshold(chance) if !(0.0 < chance && chance < 1.0) => Err(Error::Unable(
                "a detector's threshold is a probability, between 0 and 1".into(),
            )),
            _ => self.check(),
        }
    }

    pub(crate) fn check(self) -> Result<()> {
        match self {
            Self::Threshold(level) if level.is_finite() => Ok(()),
            Self::FalseAlarms(rate) if (0.0..=1e4).contains(&rate) => Ok(()),
            Self::Threshold(_) => Err(Error::Unable("a threshold must be a finite number".into())),
            Self::FalseAlarms(_) => Err(Error::Unable(
                "the false alarms in 10,000 rows must be from 0 to 10,000".into(),
            )),
        }
    }
}

/// The head of a detector or a classifier.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decider {
    /// What makes probabilities of the scores.
    pub calibration: Calibration,
    /// The summed evidence that a change of label needs.
    pub patience: f64,
    /// If class 0 is a background: the log odds above which each class is reported.
    pub thresholds: Option<Vec<f64>>,
    /// The held-out false alarms per 10,000 rows at each of [`ODDS`].
    false_alarms: Vec<f64>,
}

/// Where one series' labels stand.
#[derive(Clone, Debug, Default)]
pub(crate) struct Verdict {
    pub class: usize,
    leads: Vec<f64>,
    evidence: Vec<f64>,
}

/// Held-out rows, in stretches of consecutive ones.
pub(crate) struct Stretches<'a> {
    pub rows: &'a [usize],
    /// Each one's class, and the rows that it stands for.
    pub labels: &'a [(usize, usize)],
}

impl Stretches<'_> {
    pub fn starts_at(&self, slot: usize) -> bool {
        slot == 0 || self.rows[slot] != self.rows[slot - 1] + 1
    }
}

#[inline]
fn log_odds(chance: f64) -> f64 {
    (chance.max(1e-15) / (1.0 - chance).max(1e-15)).ln()
}

impl Verdict {
    pub fn new(classes: usize) -> Self {
        Self { class: 0, leads: vec![0.0; classes], evidence: vec![0.0; classes] }
    }

    pub fn each_number(&mut self, visit: &mut dyn FnMut(&mut f64)) {
        if let Some(last) = self.leads.len().checked_sub(1) {
            each_count(&mut self.class, visit);
            self.class = self.class.min(last);
            self.leads.iter_mut().for_each(visit);
        }
    }
}

impl Decider {
    /// For whole sequences, each of which takes its likeliest class.
    pub(crate) fn of_sequences(outputs: ArrayView2<f64>, labels: &[(usize, usize)]) -> Self {
        Self {
            calibration: Calibration::fit(outputs, labels, false),
            patience: 0.0,
            thresholds: None,
            false_alarms: Vec::new(),
        }
    }

    /// For steps. The thresholds give the best F1, and the patience the truest events.
    pub(crate) fn of_steps(
        outputs: ArrayView2<f64>,
        held: &Stretches,
        has_background: bool,
    ) -> Self {
        let calibration = Calibration::fit(outputs, held.labels, true);
        let mut own = Self {
            calibration,
            patience: 0.0,
            thresholds: has_background.then(Vec::new),
            false_alarms: Vec::new(),
        };
        let mut odds = outputs.to_owned();
        let rows = odds.as_slice_mut().expect("row-major").par_chunks_mut(outputs.ncols());
        rows.with_min_len(1024).for_each(|row| own.weigh(row));
        let threshold = |(class, odds): (usize, ndarray::ArrayView1<f64>)| {
            let mut histogram = ScoreHistogram::default();
            // The histogram is finest around zero, and reaches to about 3.
            odds.iter().zip(held.labels).for_each(|(odds, &(own, times))| {
                histogram.add(1.0 + odds / 40.0, own == class, times)
            });
            histogram.best().map_or(0.0, |(edge, _)| 40.0 * (edge - 1.0))
        };
        own.thresholds =
            has_background.then(|| odds.columns().into_iter().enumerate().map(threshold).collect());
        let tried: Vec<_> = PATIENCES
            .par_iter()
            .map(|&patience| Self { patience, ..own.clone() }.try_on(&odds, held))
            .collect();
        // An event that is reported in pieces is found once, and the other pieces are wrong.
        let loss = |(steps, events): &(Hits, Hits)| match steps.f1() >= tried[0].0.f1() - AFFORDED {
            true => {
                -steps.f1()
                    - Hits {
                        reported: (events.reported.0, events.present.1.min(events.reported.0)),
                        ..*events
                    }
                    .f1()
            }
            false => f64::NAN,
        };
        let contenders =
            tried.iter().enumerate().map(|(rank, own)| Contender { loss: loss(own), rank });
        own.patience = PATIENCES[best(contenders, |_| 0.002).unwrap_or(0)];
        if has_background {
            let rows: usize = held.labels.iter().map(|(_, times)| times).sum();
            let rate = |&threshold: &f64| {
                let (_, events) =
                    Self { thresholds: Some(vec![threshold; odds.ncols()]), ..own.clone() }
                        .try_on(&odds, held);
                1e4 * events.false_alarms() as f64 / rows as f64
            };
            own.false_alarms = ODDS.par_iter().map(rate).collect();
        }
        own
    }

    /// The hits of the steps and of the events.
    fn try_on(&self, odds: &Array2<f64>, held: &Stretches) -> (Hits, Hits) {
        let (mut verdict, shift) =
            (Verdict::new(odds.ncols()), usize::from(self.thresholds.is_none()));
        let (mut steps, mut events) = (Hits::default(), EventScore::default());
        let rows = odds.as_slice().expect("row-major").chunks_exact(odds.ncols());
        for (slot, (odds, &(truth, times))) in rows.zip(held.labels).enumerate() {
            let is_first = held.starts_at(slot);
            let pair = (
                truth + shift,
                self.follow(odds, is_first, (&mut verdict.class, &mut verdict.leads)) + shift,
            );
            steps.add(pair, times);
            events.push(is_first, pair, times);
        }
        (steps, events.hits())
    }

    /// Turns `scores` into log odds or, with no background, into log probabilities.
    #[inline]
    fn weigh(&self, scores: &mut [f64]) {
        let Calibration { gains, biases } = &self.calibration;
        match (&self.thresholds, &mut *scores) {
            (None, _) => scores
                .iter_mut()
                .zip(gains)
                .zip(biases)
                .for_each(|((score, gain), bias)| *score = gain * *score + bias),
            (Some(_), [none, event]) => {
                *event = gains[1] * *event + biases[1] - gains[0] * *none - biases[0]
            }
            (Some(_), _) => {
                self.calibration.apply(scores);
                scores[1..].iter_mut().for_each(|chance| *chance = log_odds(*chance));
            }
        }
    }

    #[inline]
    fn follow(
        &self,
        odds: &[f64],
        is_first: bool,
        (class, leads): (&mut usize, &mut [f64]),
    ) -> usize {
        let evidence = |class: usize| match &self.thresholds {
            Some(_) if class == 0 => 0.0,
            Some(thresholds) => odds[class] - thresholds[class],
            None => odds[class],
        };
        if is_first {
            leads.fill(0.0);
            *class = if self.thresholds.is_some() { 0 } else { highest(odds) };
        }
        let (reported, mut most) = (evidence(*class), 0.0f64);
        for (other, lead) in leads.iter_mut().enumerate() {
            *lead = (*lead + evidence(other) - reported).max(0.0);
            most = most.max(*lead);
        }
        if most > self.patience {
            *class = highest(leads);
            leads.fill(0.0);
        }
        *class
    }

    /// Takes the next row of a series, and gives its class.
    #[inline]
    pub(crate) fn decide(&self, scores: &[f64], is_first: bool, verdict: &mut Verdict) -> usize {
        verdict.evidence.copy_from_slice(scores);
        self.weigh(&mut verdict.evidence);
        self.follow(&verdict.evidence, is_first, (&mut verdict.class, &mut verdict.leads))
    }

    /// The same head, with one threshold for all events.
    pub(crate) fn with_alarm(&self, alarm: Alarm) -> Result<Self> {
        let cause =
            "the model has no background class, and so raises no alarms; name one when training";
        let classes =
            self.thresholds.as_ref().map(Vec::len).ok_or_else(|| Error::Unable(cause.into()))?;
        alarm.check_for_detector()?;
        let odds = match alarm {
            Alarm::Threshold(chance) => log_odds(chance),
            Alarm::FalseAlarms(rate) => self.odds_for(rate),
        };
        Ok(Self { thresholds: Some(vec![odds; classes]), ..self.clone() })
    }

    /// The lowest threshold that keeps to `rate`. Below the one with the most false alarms, they only
    /// grow fewer by running together.
    fn odds_for(&self, rate: f64) -> f64 {
        let rates = &self.false_alarms[..=highest(&self.false_alarms)];
        match rates.iter().position(|own| *own > rate) {
            Some(0) => ODDS[0],
            Some(over) => {
                ODDS[over - 1]
                    + (ODDS[over] - ODDS[over - 1]) * (rate - rates[over - 1])
                        / (rates[over] - rates[over - 1])
            }
            None => ODDS[rates.len() - 1].min(0.0),
        }
    }

    pub(crate) fn fits(&self, classes: usize) -> bool {
        let has_curve =
            |own: &Vec<f64>| own.len() == classes && self.false_alarms.len() == ODDS.len();
        [self.calibration.gains.len(), self.calibration.biases.len()] == [classes; 2]
            && self.thresholds.as_ref().is_none_or(has_curve)
    }
}
