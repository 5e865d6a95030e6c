//! What a [`History`] remembers of one series, and the features that it makes of that.

use std::f64::consts::TAU;

use super::Inputs;
use super::history::{History, LONGEST_SPAN, warp};
use super::season::Season;
use super::trend::Trend;
use crate::ring::{Ring, each_count, leak};
use crate::spec::Start;

/// The share of the scale that is the whole past's. The rest is the recent past's.
const WHOLE: f64 = 0.1;
/// No feature is larger than this, whatever jumps a series makes.
const LARGEST: f64 = 1e4;

#[derive(Clone, Debug)]
pub(crate) struct Memory {
    /// The series from its first known value on, warped, with its gaps filled.
    values: Ring,
    /// The same without its seasonal pattern, as that was known at each step.
    adjusted: Ring,
    /// The running level of `values`, and a fast and a slow one of `adjusted`.
    levels: [f64; 3],
    /// The mean absolute change of `adjusted` over the recent past, and over all of it.
    changes: [f64; 2],
    changes_seen: usize,
    trend: Trend,
    seasons: Vec<Season>,
    /// Each other input, and its mean so far.
    others: Vec<(Ring, f64)>,
}

/// Nearly the identity up to 1, and growing ever more slowly beyond.
#[inline]
fn squash(value: f64) -> f64 {
    value / (1.0 + 0.25 * value.abs())
}

impl Memory {
    pub fn new(history: &History) -> Self {
        let [short, long] = history.periods();
        let other = |other| (Ring::new(history.past_of(other).max(long)), 0.0);
        Self {
            values: Ring::new(history.lags.max(long)),
            adjusted: Ring::new(short.max(2)),
            levels: [0.0; 3],
            changes: [0.0; 2],
            changes_seen: 0,
            trend: Trend::default(),
            seasons: history.seasons.iter().map(|&period| Season::new(period)).collect(),
            others: history.others.iter().map(other).collect(),
        }
    }

    fn restart(&mut self) {
        self.values.clear();
        self.adjusted.clear();
        (self.levels, self.changes, self.changes_seen, self.trend) = Default::default();
        self.seasons.iter_mut().for_each(Season::restart);
        self.others.iter_mut().for_each(|(values, _)| values.clear());
    }

    /// Takes `row`, whose input `column` is the series.
    pub fn push(&mut self, history: &History, column: usize, inputs: &Inputs, row: usize) {
        if inputs.steps[row] == 0 {
            self.restart();
        }
        for (other, (values, mean)) in history.others.iter().zip(&mut self.others) {
            let value = inputs.row(row)[other.input];
            if !value.is_nan() || values.count() > 0 {
                values.push(if value.is_nan() { values.back(0) } else { value });
                leak(mean, values.back(0), 0.0, values.count());
            }
        }
        let (value, seen) =
            (warp(inputs.row(row)[column], history.knee(column)), self.values.count());
        let is_known = !value.is_nan();
        if !is_known && seen == 0 {
            return;
        }
        // A gap goes on as the profile does.
        let usual = |season: &Season| {
            season.profile[seen % season.period] - season.profile[(seen - 1) % season.period]
        };
        let whole = || self.seasons.iter().rfind(|season| seen > season.period);
        let value = if is_known { value } else { self.values.back(0) + whole().map_or(0.0, usual) };
        let ([short, long], count) = (history.periods(), seen + 1);
        let (fast, before) = ((short.max(3) as f64).recip(), self.values.back(0));
        self.values.push(value);
        leak(&mut self.levels[0], value, fast, count);
        for season in &mut self.seasons {
            season.follow(&self.values, value - self.levels[0]);
            if history.adjust {
                season.measure(&self.values, long);
            }
        }
        // A long pattern changes little in one step, and takes long to make.
        if history.adjust && count % long.div_ceil(6) == 0 {
            let (first, rest) = self.seasons.split_first_mut().expect("a season to adjust for");
            first.settle(None);
            rest.iter_mut().for_each(|season| season.settle(Some(first)));
        }
        let adjusted = value - self.pattern(history, 0);
        self.adjusted.push(adjusted);
        if history.start == Start::Smooth {
            self.trend.push(adjusted);
        }
        leak(&mut self.levels[1], adjusted, fast, count);
        leak(&mut self.levels[2], adjusted, 0.25 / long.max(3) as f64, count);
        if is_known && seen > 0 {
            let change = (adjusted - (before - self.pattern(history, -1))).abs();
            self.changes_seen += 1;
            leak(
                &mut self.changes[0],
                change,
                (history.lags.max(12) as f64).recip(),
                self.changes_seen,
            );
            leak(&mut self.changes[1], change, 0.0, self.changes_seen);
        }
    }

    /// What is taken out of the step that lies `ahead` of the last, or before it.
    #[inline]
    fn pattern(&self, history: &History, ahead: isize) -> f64 {
        let Some(season) = self.seasons.last().filter(|_| history.adjust) else { return 0.0 };
        season.pattern
            [(self.values.count() as isize - 1 + ahead).rem_euclid(season.period as isize) as usize]
    }

    /// The scale, and what to multiply by to be on it. A series that has never moved has neither.
    #[inline]
    fn scale(&self) -> (f64, f64) {
        let scale = (1.0 - WHOLE) * self.changes[0] + WHOLE * self.changes[1];
        if scale > 1e-13 * self.levels[0].abs() + 1e-100 {
            (scale, scale.recip())
        } else {
            (0.0, 0.0)
        }
    }

    /// Gives what the layers are to see of `row`, which has just been taken.
    #[inline]
    pub fn drive(&self, history: &History, inputs: &Inputs, row: usize, mut give: impl FnMut(f64)) {
        let (now, gain) = (self.adjusted.back(0), 0.5 * self.scale().1);
        let earlier = [
            self.adjusted.back(1),
            self.adjusted.back(history.periods()[0].max(2)),
            self.levels[1],
        ];
        earlier.into_iter().for_each(|earlier| give(squash((now - earlier) * gain)));
        give(squash(0.5 * (now - self.levels[2]) * gain));
        if history.adjust {
            give(squash(self.pattern(history, 0) * gain));
        }
        for (other, (values, mean)) in history.others.iter().zip(&self.others) {
            let scaled = |value: f64| {
                if values.count() > 0 && !value.is_nan() {
                    squash(0.5 * (value - mean) / other.scale)
                } else {
                    0.0
                }
            };
            give(scaled(values.back(0)));
            if other.is_known {
                give(scaled(inputs.later(row, other.input, history.lead)));
            }
        }
    }

    /// Appends the level of each step of the `horizon`, and the features that the series itself
    /// gives. Returns the scale. A series with no value yet stays at the `usual` one.
    pub fn read_own(
        &self,
        history: &History,
        (horizon, usual): (usize, f64),
        levels: &mut Vec<f64>,
        features: &mut Vec<f32>,
    ) -> f64 {
        let ((scale, gain), [short, long], count) =
            (self.scale(), history.periods(), self.values.count());
        // Until there is a season to start from, there is nothing to learn or to add.
        let scale = if history.start == Start::Season && count < short { 0.0 } else { scale };
        let mut give = |value: f64| features.push((value * gain).clamp(-LARGEST, LARGEST) as f32);
        // With its season still in it, the last value says more of the phase than of the level.
        let level = match count {
            0 => usual,
            _ if history.start == Start::Smooth && (history.adjust || short == 1) => {
                self.trend.level()
            }
            _ if history.adjust || short == 1 => self.values.back(0) - self.pattern(history, 0),
            _ => self.levels[0],
        };
        levels.extend((1..=horizon).map(|ahead| match history.start {
            Start::Season if count >= short => {
                self.values.back(ahead.next_multiple_of(short) - ahead)
            }
            Start::Level | Start::Smooth | Start::Season => {
                level + self.pattern(history, ahead as isize)
            }
        }));
        // Before its start, a series is taken to have repeated its first season.
        let pattern = self
            .seasons
            .last()
            .filter(|_| history.adjust)
            .map_or(&[0.0][..], |season| &season.pattern);
        let mut phase = count % pattern.len();
        for lag in 0..history.lags {
            phase = phase.checked_sub(1).unwrap_or(pattern.len() - 1);
            let lag = if lag < count || count < short {
                lag
            } else {
                lag - (lag + 1 - count).next_multiple_of(short)
            };
            give(self.values.back(lag) - pattern[phase] - level);
        }
        self.levels[1..].iter().for_each(|mean| give(mean - level));
        if history.start == Start::Smooth {
            give(horizon.min(history.lags) as f64 * self.trend.slope());
        }
        for season in &self.seasons {
            for ahead in 0..horizon.min(season.period).min(LONGEST_SPAN) {
                let phase = (count + ahead) % season.period;
                give(season.profile[phase] - season.pattern[phase]);
            }
        }
        if history.adjust {
            (0..=horizon.min(long).min(LONGEST_SPAN))
                .for_each(|ahead| give(0.3 * self.pattern(history, ahead as isize)));
        }
        scale
    }

    /// Appends the features of the other inputs and of the calendar.
    pub fn read_others(
        &self,
        history: &History,
        horizon: usize,
        (inputs, row): (&Inputs, usize),
        features: &mut Vec<f32>,
    ) {
        for (other, (values, mean)) in history.others.iter().zip(&self.others) {
            let gain = if values.count() > 0 { other.scale.recip() } else { 0.0 };
            let mut give =
                |value: f64| features.push(((value - mean) * gain).clamp(-LARGEST, LARGEST) as f32);
            (0..history.past_of(other)).for_each(|lag| give(values.back(lag)));
            if other.is_known {
                let mut last = values.back(0);
                for later in (1..=horizon).map(|ahead| inputs.later(row, other.input, ahead)) {
                    last = if later.is_nan() { last } else { later };
                    give(last);
                }
                (1..=history.seasonal_span(horizon))
                    .for_each(|ahead| give(values.back(history.periods()[1] - ahead)));
            }
        }
        let wall = inputs.walls.get(row).filter(|wall| !wall.is_nan());
        for &(period, harmonics) in &history.cycles {
            let (sin, cos) =
                wall.map_or((0.0, 0.0), |wall| (TAU * (wall / period).fract()).sin_cos());
            let mut wave = (sin, cos);
            for _ in 0..harmonics {
                features.extend([wave.0 as f32, wave.1 as f32]);
                wave = (wave.0 * cos + wave.1 * sin, wave.1 * cos - wave.0 * sin);
            }
        }
    }

    pub fn each_number(&mut self, visit: &mut dyn FnMut(&mut f64)) {
        self.values.each_number(visit);
        self.adjusted.each_number(visit);
        self.trend.each_number(visit);
        each_count(&mut self.changes_seen, visit);
        self.seasons.iter_mut().for_each(|season| season.each_number(visit));
        for (values, mean) in &mut self.others {
            values.each_number(visit);
            visit(mean);
        }
        self.levels.iter_mut().chain(&mut self.changes).for_each(visit);
    }
}
