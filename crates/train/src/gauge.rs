//! What a series' own past says about the size of its forecast errors, whatever the model.

use crate::ring::{Ring, each_count, leak};

/// The share of a spread that is the whole past's. The rest is the recent past's.
const WHOLE: f64 = 0.2;

/// Follows one target of one sequence.
#[derive(Clone, Debug)]
pub(crate) struct Gauge {
    season: usize,
    /// One step, one season, and the whole seasons that cover the horizon.
    lags: [usize; 3],
    values: Ring,
    /// For each lag: the mean absolute change over the recent past and over all of it.
    changes: [[f64; 2]; 3],
    /// For each lag, the changes that those means are of.
    counts: [usize; 3],
    least: f64,
    /// The share of the values that were zero.
    zeros: f64,
    /// The steps since the last value that was known.
    stale: usize,
    /// The mean value over the recent past.
    level: f64,
}

/// A gauge's reading at one step.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Gauged {
    /// The values seen so far.
    pub count: usize,
    pub last: f64,
    /// The mean of the values that the spreads mostly come from.
    pub level: f64,
    /// The share of those that were zero.
    pub zeros: f64,
    /// The mean absolute error of the seasonal naive forecast so far, which MASE divides by.
    pub scale: f64,
    /// The usual change over one step or season, whichever is less, and over the horizon.
    pub spreads: [f64; 2],
    pub was_never_negative: bool,
}

impl Gauge {
    pub fn new(season: usize, horizon: usize) -> Self {
        let lags = [1, season, horizon.next_multiple_of(season)];
        Self {
            season,
            lags,
            values: Ring::new(lags[2]),
            changes: [[0.0; 2]; 3],
            counts: [0; 3],
            least: 0.0,
            zeros: 0.0,
            stale: 0,
            level: 0.0,
        }
    }

    pub fn restart(&mut self) {
        self.values.clear();
        (self.changes, self.counts, self.least, self.level, self.zeros, self.stale) =
            Default::default();
    }

    #[inline]
    pub fn push(&mut self, value: f64) {
        let seen = self.values.count();
        if value.is_nan() {
            if seen > 0 {
                self.values.push(self.seasonal_naive(1));
                self.stale += 1;
            }
            return;
        }
        self.values.push(value);
        (self.least, self.stale) = (self.least.min(value), 0);
        let rate = (self.lags[2].max(self.season).max(8) as f64 * 2.0).recip();
        let known = self.counts[0] + 1 + usize::from(seen > 0);
        leak(&mut self.level, value, rate, known);
        leak(&mut self.zeros, f64::from(value == 0.0), rate, known);
        for ((lag, [recent, whole]), count) in
            self.lags.iter().zip(&mut self.changes).zip(&mut self.counts)
        {
            if seen >= *lag {
                let change = (value - self.values.back(*lag)).abs();
                *count += 1;
                leak(recent, change, rate, *count);
                leak(whole, change, 0.0, *count);
            }
        }
    }

    /// The value a whole number of seasons before the step that is `ahead`, or else the last.
    pub fn seasonal_naive(&self, ahead: usize) -> f64 {
        let has_season = self.values.count() >= self.season;
        self.values.back(if has_season { ahead.next_multiple_of(self.season) - ahead } else { 0 })
    }

    pub fn read(&self) -> Gauged {
        let spread =
            |lag: usize| (1.0 - WHOLE) * self.changes[lag][0] + WHOLE * self.changes[lag][1];
        let [has_season, has_horizon] = [1, 2].map(|lag| self.counts[lag] >= 6);
        let near = if has_season { spread(0).min(spread(1)) } else { spread(0) };
        // Until a series shows how far it moves in a horizon, it is taken for a random walk.
        let far =
            if has_horizon { spread(2).max(near) } else { near * (self.lags[2] as f64).sqrt() };
        Gauged {
            count: self.values.count(),
            last: if self.values.count() > 0 { self.values.back(0) } else { f64::NAN },
            scale: self.changes[usize::from(self.counts[1] > 0)][1],
            level: self.level,
            zeros: self.zeros,
            spreads: [near, far].map(|spread| {
                (spread * spread + far * far * self.stale as f64 / self.lags[2] as f64).sqrt()
            }),
            was_never_negative: self.least >= 0.0,
        }
    }

    pub fn each_number(&mut self, visit: &mut dyn FnMut(&mut f64)) {
        self.values.each_number(visit);
        self.counts.iter_mut().chain([&mut self.stale]).for_each(|count| each_count(count, visit));
        self.changes
            .iter_mut()
            .flatten()
            .chain([&mut self.least, &mut self.level, &mut self.zeros])
            .for_each(visit);
    }
}

/// Gives a gauge for each of `columns` its value among the `inputs` of `step`.
#[inline]
pub(crate) fn push(gauges: &mut [Gauge], columns: &[usize], step: usize, inputs: &[f64]) {
    for (gauge, &column) in gauges.iter_mut().zip(columns) {
        if step == 0 {
            gauge.restart();
        }
        gauge.push(inputs[column]);
    }
}

/// Advances a gauge for each of `columns` over the first `rows` of `chunk`, and shows them to
/// `visit` after each row that is `wanted`. Those come in order.
pub(crate) fn follow(
    gauges: &mut [Gauge],
    columns: &[usize],
    (chunk, rows): (&sor_series::Chunk, usize),
    wanted: &[usize],
    mut visit: impl FnMut(&[Gauge]),
) {
    let mut wanted = wanted.iter().peekable();
    let inputs = chunk.inputs.as_slice().expect("row-major").chunks_exact(chunk.inputs.ncols());
    for (row, (inputs, &step)) in inputs.zip(chunk.steps()).take(rows).enumerate() {
        push(gauges, columns, step, inputs);
        if wanted.next_if_eq(&&row).is_some() {
            visit(gauges);
        }
    }
}
