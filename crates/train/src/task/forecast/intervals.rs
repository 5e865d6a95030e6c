//! A forecaster's head: its quantiles, and the floor at zero. For a level p,
//!
//! ```text
//! quantile = forecast + shape(p) · size(horizon, target) · spread(series, horizon)
//! ```
//!
//! The spread is how far the series has lately moved over such a span. The size is that of the
//! held-out errors in units of their spreads, and the shape is their distribution in units of both.

use ndarray::{Array2, ArrayView1, ArrayView2};
use serde::{Deserialize, Serialize};

use super::Spreads;
use super::candidates::share_a_level;
use crate::Problem;
use crate::encoding::Encoding;
use crate::gauge::Gauged;
use crate::held_out::Futures;

/// The shape is kept at this many levels on each side of the median, evenly spaced in their log odds.
const LEVELS: usize = 28;
const WIDEST_ODDS: f64 = 7.0;
/// A size is drawn toward those of its horizon and its target as if by this many errors.
const PRIOR_ERRORS: f64 = 30.0;
/// That of a horizon is drawn toward the one before, and the first toward 1, as if by this many.
const PRIOR_HORIZON: f64 = 6.0;
/// The held-out errors are compared in this many stretches.
const STRETCHES: usize = 12;

/// How far the outcomes of forecasts may lie from them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Intervals {
    /// What to add to each output for the two ends, whatever the series. Version 0.1 fitted these.
    Fixed(Vec<[f64; 2]>),
    /// In proportion to how each series has moved.
    Scaled(Scaled),
}

/// See [`Intervals::Scaled`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scaled {
    /// The share of outcomes that an interval is to hold.
    pub coverage: f64,
    /// The quantiles of an error of size 1, at levels that are evenly spaced in their log odds.
    pub shape: Vec<f64>,
    /// For each output: the model's size, and that of the last value as a forecast.
    pub sizes: Vec<[f64; 2]>,
    /// What is usual for each target.
    pub targets: Vec<Habits>,
    /// For a model that feeds itself: its errors beyond the horizon.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    beyond: Option<Spreads>,
}

/// What is usual for one target, for a series whose own past says too little.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Habits {
    /// The spread over one step is `spread[0] + spread[1] · |last value|`.
    pub spread: [f64; 2],
    /// The spread of the series that are mostly zero, whose own few values say little.
    pub sparse: f64,
    /// The values after which a series that has never been negative is taken never to be.
    pub patience: usize,
}

fn quantile(values: &mut [f64], level: f64) -> f64 {
    let Some(last) = values.len().checked_sub(1) else { return 0.0 };
    *values.select_nth_unstable_by((level * last as f64).round() as usize, f64::total_cmp).1
}

impl Habits {
    fn new(problem: &Problem, input: usize, is_shared: bool, gauged: ArrayView1<Gauged>) -> Self {
        let of = |ratio: fn(&Gauged) -> f64, level: f64| {
            quantile(
                &mut Vec::from_iter(gauged.iter().map(ratio).filter(|v| *v > 0.0 && v.is_finite())),
                level,
            )
        };
        let spread = match is_shared {
            true => [of(|g| g.spreads[0], 0.5), 0.0],
            false => {
                [of(|g| g.spreads[0], 0.05), of(|g| g.spreads[0] / g.last.abs(), 0.5).min(1.0)]
            }
        };
        let has_negatives = problem.survey.inputs[input].least < 0.0;
        Self {
            spread,
            sparse: of(|g| if g.zeros > 0.5 { g.spreads[0] } else { 0.0 }, 0.5),
            patience: if has_negatives { problem.survey.median_length() / 2 } else { 0 },
        }
    }

    fn floor(&self, gauged: &Gauged) -> f64 {
        if gauged.was_never_negative && gauged.count >= self.patience {
            0.0
        } else {
            f64::NEG_INFINITY
        }
    }

    /// How much the spread grows where a series that is never negative is forecast above its level.
    fn swell(gauged: &Gauged, forecast: f64) -> f64 {
        let (cushion, is_sized) =
            (gauged.spreads[1], gauged.was_never_negative && gauged.spreads[1] > 0.0);
        if is_sized { (forecast.max(0.0) + cushion) / (gauged.level + cushion) } else { 1.0 }
    }

    /// Writes the spread at each step of a horizon, whose places between near and far are `along`.
    fn spreads(&self, gauged: &Gauged, is_settled: bool, along: &[f64], out: &mut Vec<f64>) {
        let usual = self.spread[0] + self.spread[1] * gauged.last.abs().max(0.0);
        let [near, far] = match gauged.spreads {
            [near, far] if (is_settled || gauged.count >= 8) && near > 0.0 => [near, far],
            [near, far] => {
                [near.max(usual), far.max(near.max(usual) * (along.len() as f64).sqrt())]
            }
        };
        let [near, far] =
            [near, far].map(|own| own + (2.0 * gauged.zeros - 1.0).max(0.0) * self.sparse);
        // A short past has shown little of what the series can do.
        let (near, growth) =
            (near * (1.0 + 4.0 / gauged.count.max(1) as f64), (far / near).ln().max(0.0));
        out.clear();
        out.extend(along.iter().map(|along| near * (growth * along).exp()));
    }
}

/// Where each step of a `horizon` lies between the first and the last, by its logarithm.
fn along(horizon: usize) -> Vec<f64> {
    (1..=horizon).map(|ahead| (ahead as f64).ln() / (horizon.max(2) as f64).ln()).collect()
}

/// The mean size of each column of `errors`, which are by horizon and then by target. It leans on
/// its horizon's and its target's where it has few errors.
fn sizes(errors: &Array2<f64>, targets: usize) -> Vec<f64> {
    let sums = |own: ArrayView1<f64>| {
        own.iter().filter(|e| e.is_finite()).fold((0.0, 0.0), |(s, n), e| (s + e.abs(), n + 1.0))
    };
    let sums: Vec<(f64, f64)> = errors.columns().into_iter().map(sums).collect();
    let mean = |own: &mut dyn Iterator<Item = &(f64, f64)>| {
        let (sum, count) = own.fold((0.0, 0.0), |(s, n), (sum, count)| (s + sum, n + count));
        Some(sum / count).filter(|mean| *mean > 0.0)
    };
    let all = mean(&mut sums.iter()).unwrap_or(1.0);
    let of_target: Vec<f64> = (0..targets)
        .map(|k| mean(&mut sums.iter().skip(k).step_by(targets)).unwrap_or(all) / all)
        .collect();
    let (mut sizes, mut of_horizon) = (Vec::new(), 1f64);
    for own in sums.chunks(targets) {
        let count: f64 = own.iter().map(|(_, count)| count).sum();
        of_horizon *= mean(&mut own.iter())
            .map_or(1.0, |mean| (mean / of_horizon).powf(count / (count + PRIOR_HORIZON)));
        let size = |((sum, count), share): (&(f64, f64), &f64)| {
            (sum + PRIOR_ERRORS * of_horizon * share) / (count + PRIOR_ERRORS)
        };
        sizes.extend(own.iter().zip(&of_target).map(size));
    }
    sizes
}

impl Intervals {
    /// The head that the held-out `outputs` call for, and the forecasts that it makes of them.
    pub(super) fn fit(
        problem: &Problem,
        coverage: f64,
        held: &Futures,
        outputs: ArrayView2<f64>,
    ) -> (Self, Array2<f64>) {
        let Encoding::Future { inputs, horizon, .. } = &problem.encoding else {
            unreachable!("this task's encoding")
        };
        let (is_shared, width) = (share_a_level(problem, inputs), inputs.len());
        let habits = inputs
            .iter()
            .zip(held.gauged.columns())
            .map(|(&input, own)| Habits::new(problem, input, is_shared, own));
        let (targets, along, mut spreads): (Vec<Habits>, _, _) =
            (habits.collect(), along(*horizon), Vec::new());
        let (mut forecasts, mut errors, mut naive) =
            (outputs.to_owned(), held.values.clone(), held.values.clone());
        for ((row, target), gauged) in held.gauged.indexed_iter() {
            targets[target].spreads(gauged, true, &along, &mut spreads);
            for (at, spread) in (target..).step_by(width).map(|output| [row, output]).zip(&spreads)
            {
                forecasts[at] = forecasts[at].max(targets[target].floor(gauged));
                let spread = spread * Habits::swell(gauged, forecasts[at]);
                naive[at] = (naive[at] - gauged.last) / spread;
                errors[at] = if naive[at].is_finite() {
                    (errors[at] - forecasts[at]) / spread
                } else {
                    f64::NAN
                };
            }
        }
        // Neighbouring forecasts err alike, and a series has calm and rough times that last for many
        // horizons, so its horizons count as the root of their number.
        let series = held
            .sequences
            .chunk_by(|a, b| a == b)
            .map(|own| (own.len() as f64 / *horizon as f64).max(1.0).sqrt());
        let draws = series.sum::<f64>() * width as f64;
        // Among few draws, one jump must not pass for a habit.
        let largest = (4.0 + draws.sqrt()).min(50.0);
        errors
            .iter_mut()
            .chain(&mut naive)
            .for_each(|error| *error = error.clamp(-largest, largest));
        let (own, naive) = (sizes(&errors, width), sizes(&naive, width));
        let each = errors
            .iter()
            .zip(own.iter().cycle())
            .map(|(error, size)| error / size)
            .filter(|error| error.is_finite());
        let shape = shape(each.step_by((errors.len() >> 16) | 1).collect(), draws);
        let sizes = own.into_iter().zip(naive).map(|(own, naive)| [own, naive.max(own)]).collect();
        (Self::Scaled(Scaled { coverage, shape, sizes, targets, beyond: None }), forecasts)
    }

    pub(crate) fn extend(&mut self, spreads: Spreads) {
        if let Self::Scaled(own) = self {
            own.beyond = Some(spreads);
        }
    }

    pub(super) fn fits(&self, targets: usize, horizon: usize) -> bool {
        match self {
            Self::Fixed(ends) => ends.len() == targets * horizon,
            Self::Scaled(own) => {
                own.beyond.as_ref().is_none_or(|beyond| beyond.fits(targets))
                    && (own.sizes.len(), own.targets.len(), own.shape.len())
                        == (targets * horizon, targets, 2 * LEVELS + 1)
            }
        }
    }

    /// Keeps the `forecasts` from one step, of any number of steps ahead, from going below zero.
    pub(crate) fn floor(&self, gauged: &[Gauged], forecasts: &mut [f64]) {
        let Self::Scaled(scaled) = self else { return };
        for (target, (habits, gauged)) in scaled.targets.iter().zip(gauged).enumerate() {
            let floor = habits.floor(gauged);
            forecasts[target..]
                .iter_mut()
                .step_by(scaled.targets.len())
                .filter(|f| **f < floor)
                .for_each(|f| *f = floor);
        }
    }

    /// Turns the `forecasts` from one step into one `side` of their interval.
    pub(crate) fn bound(&self, side: usize, origin: (&[Gauged], bool), forecasts: &mut [f64]) {
        match self {
            Self::Fixed(ends) => {
                let offsets = ends.iter().map(|ends| ends[side]).chain(std::iter::repeat(f64::NAN));
                forecasts
                    .iter_mut()
                    .zip(offsets)
                    .for_each(|(forecast, offset)| *forecast += offset);
            }
            Self::Scaled(own) => {
                self.quantile(0.5 + own.coverage * (side as f64 - 0.5), origin, forecasts)
            }
        }
    }

    /// Turns the `forecasts` from one step into their quantiles of `level`. Beyond the horizon
    /// there are none, unless the model feeds itself.
    /// Before the model has settled, it is not trusted to
    /// beat the last value.
    pub(crate) fn quantile(
        &self,
        level: f64,
        (gauged, is_settled): (&[Gauged], bool),
        forecasts: &mut [f64],
    ) {
        let Self::Scaled(own) = self else { return forecasts.fill(f64::NAN) };
        let place =
            ((level / (1.0 - level)).ln() / WIDEST_ODDS + 1.0).clamp(0.0, 2.0) * LEVELS as f64;
        let below = (place as usize).min(2 * LEVELS - 1);
        let shape =
            own.shape[below] + (place - below as f64) * (own.shape[below + 1] - own.shape[below]);
        let (width, mut spreads) = (own.targets.len(), Vec::new());
        let along = along(own.sizes.len() / width);
        for (target, (habits, gauged)) in own.targets.iter().zip(gauged).enumerate() {
            habits.spreads(gauged, is_settled, &along, &mut spreads);
            for (ahead, forecast) in forecasts[target..].iter_mut().step_by(width).enumerate() {
                // The logistic distribution holds nine tenths within the log odds of 0.95.
                let beyond = own.beyond.as_ref().map_or(f64::NAN, |own| {
                    *forecast
                        + own.at(target, ahead + 1) * (level / (1.0 - level)).ln() / 19f64.ln()
                });
                *forecast = spreads.get(ahead).map_or(
                    if beyond < habits.floor(gauged) { 0.0 } else { beyond },
                    |spread| {
                        let size = own.sizes[ahead * width + target][usize::from(!is_settled)];
                        // A series that is often zero may well be so again, unless it is forecast to be high.
                        let is_zero = gauged.was_never_negative
                            && level < gauged.zeros.min(0.5)
                            && *forecast <= gauged.level;
                        let quantile =
                            *forecast + shape * size * spread * Habits::swell(gauged, *forecast);
                        if is_zero { 0.0 } else { quantile.max(habits.floor(gauged)) }
                    },
                );
            }
        }
    }
}

/// The quantiles of `errors` around their median. With few independent `draws` their skew is not
/// believed. They are widened as far as some stretches of the errors are rougher than others, since
/// the future may be such a stretch.
fn shape(mut errors: Vec<f64>, draws: f64) -> Vec<f64> {
    let mut stretches = sor_eval::Errors::default();
    let size = |own: &[f64]| sor_eval::mean(own.iter().map(|error| error.abs()));
    let whole = size(&errors);
    errors
        .chunks(errors.len().div_ceil(STRETCHES).max(1))
        .for_each(|own| stretches.add(size(own), whole));
    let widening = 1.0 + 1.2 * ((stretches.mse().sqrt() / whole).min(0.7) - 0.1).max(0.0);
    errors.sort_unstable_by(f64::total_cmp);
    let at = |index: usize| {
        let odds = (index as f64 / LEVELS as f64 - 1.0) * WIDEST_ODDS;
        let rank = (errors.len().saturating_sub(1) as f64 / (1.0 + (-odds).exp())).round() as usize;
        // A few errors show nothing of the tails, for which the logistic distribution stands in.
        let share = 8.0 / (8.0 + errors.len() as f64);
        share * odds * 0.72 + (1.0 - share) * errors.get(rank).unwrap_or(&0.0)
    };
    let trust = draws / (draws + 20.0);
    let quantile = |index: usize| {
        let (own, mirrored) = (at(index), -at(2 * LEVELS - index));
        let even = if index > LEVELS { own.max(mirrored) } else { own.min(mirrored) };
        if index == LEVELS {
            0.0
        } else {
            widening * (trust * (own - at(LEVELS)) + (1.0 - trust) * even)
        }
    };
    (0..=2 * LEVELS).map(quantile).collect()
}
