//! Scores forecasts by target, horizon and series.

use std::collections::HashMap;

use crate::values::figures;
use crate::{Errors, Metric, Scorer, Scores, Subject, mean};

/// One forecast value and what came of it.
#[derive(Clone, Copy, Debug)]
pub struct Outcome<'a> {
    /// The forecast.
    pub forecast: f64,
    /// What happened, or NaN.
    pub truth: f64,
    /// The mean absolute error of the seasonal naive forecast in the series' past, or NaN.
    pub scale: f64,
    /// The ends of the interval, or NaN.
    pub interval: [f64; 2],
    /// Levels, each with its quantile.
    pub quantiles: &'a [(f64, f64)],
}

/// A sum, and how many terms it has.
#[derive(Clone, Copy, Debug, Default)]
struct Mean(f64, f64);

impl Mean {
    #[inline]
    fn add(&mut self, value: f64) {
        if value.is_finite() {
            *self = Self(self.0 + value, self.1 + 1.0);
        }
    }

    fn get(self) -> f64 {
        self.0 / self.1
    }
}

/// The scaled error, whether the interval held, and the scaled quantile loss.
type Means = [Mean; 3];

#[derive(Clone, Debug, Default)]
struct Tally {
    errors: Errors,
    means: Means,
}

/// Forecasts of some targets, one series after the other.
#[derive(Clone, Debug)]
pub struct ForecastScorer {
    targets: usize,
    /// By horizon and then target: the series that are over, and the errors of the current one.
    cells: Vec<(Tally, Errors)>,
    /// Each series' name, and a tally of each of its targets over all horizons.
    series: Vec<(String, Vec<Tally>)>,
    numbers: HashMap<String, usize>,
    current: usize,
}

impl ForecastScorer {
    /// With nothing seen of any of its `targets`.
    pub fn new(targets: usize) -> Self {
        Self { targets, cells: Vec::new(), series: Vec::new(), numbers: HashMap::new(), current: 0 }
    }

    /// The outcomes that follow are of the series `name`. One must be entered before the first.
    pub fn enter(&mut self, name: &str) {
        if self.series.get(self.current).is_some_and(|(current, _)| current == name) {
            return;
        }
        self.cells.iter_mut().for_each(|(done, own)| done.errors.add_apart(&std::mem::take(own)));
        self.current = *self.numbers.entry(name.into()).or_insert(self.series.len());
        if self.current == self.series.len() {
            self.series.push((name.into(), vec![Tally::default(); self.targets]));
        }
    }

    /// Counts an outcome of `target` at `horizon` steps ahead, unless its truth is missing.
    #[inline(always)]
    pub fn add(&mut self, target: usize, horizon: usize, outcome: Outcome) {
        let Outcome { forecast, truth, scale, interval: [lower, upper], quantiles } = outcome;
        if truth.is_nan() {
            return;
        }
        if self.cells.len() < horizon * self.targets {
            self.cells.resize(horizon * self.targets, Default::default());
        }
        let pinball =
            |&(level, q): &(f64, f64)| (level * (truth - q)).max((1.0 - level) * (q - truth));
        let terms = [
            (forecast - truth).abs() / scale,
            if lower.is_nan() { f64::NAN } else { f64::from(lower <= truth && truth <= upper) },
            if quantiles.is_empty() {
                f64::NAN
            } else {
                2.0 * quantiles.iter().map(pinball).sum::<f64>() / quantiles.len() as f64 / scale
            },
        ];
        let (cell, own) = &mut self.cells[(horizon - 1) * self.targets + target];
        let series = &mut self.series[self.current].1[target];
        own.add(forecast, truth);
        series.errors.add(forecast, truth);
        for means in [&mut cell.means, &mut series.means] {
            means.iter_mut().zip(terms).for_each(|(mean, term)| mean.add(term));
        }
    }

    /// The tally of each horizon and target, over all series.
    fn tallies(&self) -> Vec<Tally> {
        let whole = |(done, own): &(Tally, Errors)| {
            let mut whole = done.clone();
            whole.errors.add_apart(own);
            whole
        };
        self.cells.iter().map(whole).collect()
    }
}

/// The figures of `cells`. The scaled ones are means over `series`, so that each counts alike.
fn scores<'a>(
    cells: impl Iterator<Item = &'a Tally> + Clone,
    series: impl Iterator<Item = &'a Tally> + Clone,
) -> Scores {
    let mut scores = figures(cells.clone().map(|tally| &tally.errors));
    let held =
        cells.fold(Mean::default(), |sum, t| Mean(sum.0 + t.means[1].0, sum.1 + t.means[1].1));
    let scaled = |term: usize| mean(series.clone().map(|tally| tally.means[term].get()));
    let more = [
        (Metric::Mase, scaled(0)),
        (Metric::Coverage, held.get()),
        (Metric::QuantileLoss, scaled(2)),
    ];
    scores.0.extend(more.into_iter().filter(|(_, value)| !value.is_nan()));
    scores
}

impl Scorer for ForecastScorer {
    fn overall(&self) -> Scores {
        let tallies = self.tallies();
        let mut overall = scores(tallies.iter(), self.series.iter().flat_map(|(_, own)| own));
        let rows =
            |k: usize| self.series.iter().map(|(_, own)| own[k].errors.count()).sum::<usize>();
        overall.0.push((Metric::Rows, (0..self.targets).map(rows).max().unwrap_or(0) as f64));
        overall
    }

    fn details(&self) -> Vec<(Subject<'_>, Scores)> {
        let (tallies, all, mut details) = (self.tallies(), Subject::default(), Vec::new());
        let horizons = || (1..).map(Some).zip(tallies.chunks(self.targets));
        for target in 0..self.targets {
            let (cells, series) =
                (tallies.iter().skip(target).step_by(self.targets), self.series.iter());
            details.push((
                Subject { target: Some(target), ..all },
                scores(cells, series.map(|(_, own)| &own[target])),
            ));
        }
        details
            .extend(horizons().map(|(horizon, own)| {
                (Subject { horizon, ..all }, scores(own.iter(), own.iter()))
            }));
        for target in 0..self.targets {
            let of = |(horizon, own): (_, &[Tally])| {
                let own = own[target..=target].iter();
                (Subject { target: Some(target), horizon, ..all }, scores(own.clone(), own))
            };
            details.extend(horizons().map(of));
        }
        for (name, own) in self.series.iter().filter(|_| self.series.len() > 1) {
            details.push((Subject { sequence: Some(name), ..all }, scores(own.iter(), own.iter())));
        }
        details.retain(|(_, scores)| !scores.get(Metric::Mae).is_nan());
        details
    }
}
