//! Short patterns that fade in and out of red noise, all of it warped in time.

use std::collections::VecDeque;
use std::sync::Arc;

use ndarray::{Array2, s};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sor_series::{Chunk, Roles};

use crate::noise::{Filter, RedNoise, low_pass};
use crate::series::{CHUNK_VALUES, rows_to_chunk};
use crate::{Draw, Result, Series, within};

/// The deviation of the Gaussian that smooths an envelope, and how far its tails reach.
const FADE: f64 = 2.0;
const TAIL: usize = 8;

/// The settings of the pattern dataset. The targets are the patterns' envelopes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Patterns {
    /// How many different patterns there are.
    pub patterns: usize,
    /// Input channels.
    pub channels: usize,
    /// Steps that a pattern lasts, before fading and warping.
    pub length: usize,
    /// The fewest steps between two patterns.
    pub min_gap: usize,
    /// The most steps between two patterns.
    pub max_gap: usize,
    /// The share of the frequencies that the noise keeps, from the lowest up.
    pub band: f64,
    /// ω: step n shows the time n + 10 ω sin(n / 10), so the pace varies by ±ω.
    pub warp: f64,
}

impl Default for Patterns {
    fn default() -> Self {
        Self { patterns: 5, channels: 3, length: 20, min_gap: 4, max_gap: 44, band: 0.4, warp: 0.3 }
    }
}

/// What both splits share: the noise's filter, the envelope, and each pattern as time x channels.
struct Shapes {
    filter: Filter,
    envelope: Vec<f64>,
    patterns: Vec<Array2<f64>>,
}

impl Patterns {
    /// One long sequence in which the patterns come in random order.
    pub fn series(self, steps: usize, draw: Draw) -> Result<Series> {
        let shapes = self.shapes(draw)?;
        let mut timetable = Timetable::new(self, draw, "");
        let from = move |step: usize| {
            timetable.go_to(self.time_of(step) as usize, shapes.envelope.len());
            let (shapes, timetable) = (shapes.clone(), timetable.clone());
            move |u: &mut [f64], y: &mut [f64]| {
                let mut signal = Signal::new(self, &shapes, timetable, (draw, ""), step);
                let rows = u.chunks_exact_mut(self.channels).zip(y.chunks_exact_mut(self.patterns));
                rows.for_each(|(u, y)| signal.fill(u, y));
            }
        };
        Series::of_parts(("patterns", self), (steps, draw), (self.channels, self.patterns), from)
    }

    /// Short sequences of unequal lengths, each with one pattern, which is its label.
    pub fn clips(self, sequences: usize, draw: Draw) -> Result<Series> {
        within("sequences", sequences, 1..=1 << 40)?;
        let shapes = self.shapes(draw)?;
        let clip = move |sequence: usize| {
            let prefix = format!("clip{sequence}/");
            let mut timetable = Timetable::new(self, draw, &prefix);
            let (first, pattern) = timetable.upcoming;
            timetable.repeats = false;
            let rows = first + shapes.envelope.len() + timetable.gap();
            let mut signal = Signal::new(self, &shapes, timetable, (draw, &prefix), 0);
            let mut envelopes = vec![0.0; self.patterns];
            let fill = &mut |u: &mut [f64], _: &mut [f64]| signal.fill(u, &mut envelopes);
            let label = format!("p{pattern}");
            rows_to_chunk((sequence, 0), rows, (self.channels, 0), fill)
                .with_labels(vec![&*label; rows])
        };
        let longest = self.length + 2 * (TAIL + self.max_gap);
        let together = CHUNK_VALUES.div_ceil(longest * (self.channels + 3));
        let chunks = (0..sequences).step_by(together).map(move |first| {
            Chunk::concat(
                &(first..sequences.min(first + together))
                    .into_par_iter()
                    .map(&clip)
                    .collect::<Vec<_>>(),
            )
        });
        let targets = vec!["label".into()];
        let roles = Roles { targets, labels_sequences: true, ..Roles::numbered(self.channels, 0) };
        let settings =
            json!({ "name": "clips", "sequences": sequences, "draw": draw, "options": self });
        Ok(Series::new(roles, settings, chunks))
    }

    /// The time before warping that `step` shows.
    fn time_of(self, step: usize) -> f64 {
        let n = step as f64;
        n + 10.0 * self.warp * (0.1 * n).sin()
    }

    fn shapes(self, draw: Draw) -> Result<Arc<Shapes>> {
        within("patterns", self.patterns, 1..=100)?;
        within("channels", self.channels, 1..=1000)?;
        within("length", self.length, 1..=1000)?;
        within("max-gap", self.max_gap, 0..=100_000)?;
        within("min-gap", self.min_gap, 0..=self.max_gap)?;
        within("band", self.band, 0.05..=1.0)?;
        within("warp", self.warp, 0.0..=0.99)?;

        let bell = |offset: isize| (-0.5 * (offset as f64 / FADE).powi(2)).exp();
        let offsets = || -(TAIL as isize)..=TAIL as isize;
        let rectangle = TAIL as isize..(TAIL + self.length) as isize;
        let smoothed = |t: usize| {
            let inside = offsets().filter(|offset| rectangle.contains(&(t as isize + offset)));
            inside.map(bell).sum::<f64>() / offsets().map(bell).sum::<f64>()
        };
        let envelope: Vec<f64> = (0..self.length + 2 * TAIL).map(smoothed).collect();
        let filter = low_pass(self.band);
        let pattern = |index: usize| {
            let mut values = Array2::zeros((envelope.len(), self.channels));
            for channel in 0..self.channels {
                let mut noise =
                    RedNoise::new(filter, draw.common(&format!("pattern{index}/{channel}")), 0);
                values.slice_mut(s![.., channel]).map_inplace(|value| *value = noise.sample());
            }
            values
        };
        Ok(Arc::new(Shapes {
            filter,
            patterns: (0..self.patterns).into_par_iter().map(pattern).collect(),
            envelope,
        }))
    }
}

/// Which pattern starts when, before warping.
#[derive(Clone)]
struct Timetable {
    settings: Patterns,
    order: ChaCha8Rng,
    /// The start and pattern of the next envelope, and of those that have begun.
    upcoming: (usize, usize),
    active: VecDeque<(usize, usize)>,
    repeats: bool,
}

impl Timetable {
    fn new(settings: Patterns, draw: Draw, prefix: &str) -> Self {
        let order = draw.stream(&format!("{prefix}order"));
        let mut timetable =
            Self { settings, order, upcoming: (0, 0), active: VecDeque::new(), repeats: true };
        timetable.schedule(0);
        timetable
    }

    fn gap(&mut self) -> usize {
        self.order.random_range(self.settings.min_gap..=self.settings.max_gap)
    }

    fn schedule(&mut self, after: usize) {
        self.upcoming = (after + self.gap(), self.order.random_range(0..self.settings.patterns));
    }

    /// Makes `active` the envelopes of `length` steps that cover the time `now`, which never decreases.
    fn go_to(&mut self, now: usize, length: usize) {
        while self.upcoming.0 <= now {
            self.active.push_back(self.upcoming);
            match self.repeats {
                true => self.schedule(self.upcoming.0 + self.settings.length),
                false => self.upcoming.0 = usize::MAX,
            }
        }
        while self.active.pop_front_if(|(start, _)| now - *start >= length).is_some() {}
    }
}

struct Signal<'a> {
    settings: Patterns,
    shapes: &'a Shapes,
    noise: Vec<RedNoise>,
    timetable: Timetable,
    /// The last four rows before warping, each at its time modulo 4: inputs, then envelopes.
    recent: [Vec<f64>; 4],
    unwarped: usize,
    step: usize,
}

impl<'a> Signal<'a> {
    /// The signal from `step` on, whose time `timetable` has not passed.
    fn new(
        settings: Patterns,
        shapes: &'a Shapes,
        timetable: Timetable,
        (draw, prefix): (Draw, &str),
        step: usize,
    ) -> Self {
        let unwarped = settings.time_of(step) as usize;
        let noise = |channel| {
            RedNoise::new(shapes.filter, draw.stream(&format!("{prefix}noise{channel}")), unwarped)
        };
        Self {
            settings,
            shapes,
            noise: (0..settings.channels).map(noise).collect(),
            timetable,
            recent: std::array::from_fn(|_| vec![0.0; settings.channels + settings.patterns]),
            unwarped,
            step,
        }
    }

    /// The next row before warping: u = (1 − w) noise + w pattern.
    fn extend(&mut self) {
        let now = self.unwarped;
        self.unwarped += 1;
        self.timetable.go_to(now, self.shapes.envelope.len());
        let row = &mut self.recent[now % 4];
        row.fill(0.0);
        let (u, envelopes) = row.split_at_mut(self.settings.channels);
        let mut faded = 1.0;
        for &(start, pattern) in &self.timetable.active {
            let weight = self.shapes.envelope[now - start];
            let values = self.shapes.patterns[pattern].row(now - start);
            u.iter_mut().zip(values).for_each(|(u, value)| *u += weight * value);
            envelopes[pattern] += weight;
            faded -= weight;
        }
        u.iter_mut().zip(&mut self.noise).for_each(|(u, noise)| *u += faded * noise.sample());
    }

    /// The next row, from a cubic through the four rows around its warped time.
    fn fill(&mut self, u: &mut [f64], y: &mut [f64]) {
        let time = self.settings.time_of(self.step);
        self.step += 1;
        let (first, t) = (time as usize, time.fract());
        while self.unwarped < first + 4 {
            self.extend();
        }
        let weights = [
            -t * (t - 1.0) * (t - 2.0) / 6.0,
            (t + 1.0) * (t - 1.0) * (t - 2.0) / 2.0,
            -(t + 1.0) * t * (t - 2.0) / 2.0,
            (t + 1.0) * t * (t - 1.0) / 6.0,
        ];
        let value = |column: usize| {
            (0..4).map(|k| weights[k] * self.recent[(first + k) % 4][column]).sum::<f64>()
        };
        u.iter_mut().enumerate().for_each(|(channel, u)| *u = value(channel));
        y.iter_mut().enumerate().for_each(|(k, y)| *y = value(u.len() + k).clamp(0.0, 1.0));
    }
}
