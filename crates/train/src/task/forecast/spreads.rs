//! How far a free run has strayed after many steps, for intervals beyond the horizon.

use serde::{Deserialize, Serialize};

/// The steps of each span over those of the one before.
const GROWTH: f64 = 1.25;
/// The error of two unrelated values, in deviations, that nine in ten of them stay within.
const UNRELATED: f64 = 2.33;

/// The errors that nine in ten steps of the held-out free runs stayed within.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spreads {
    /// In deviations, for spans of steps that grow by [`GROWTH`].
    sizes: Vec<f64>,
    /// Each target's deviation.
    scales: Vec<f64>,
}

fn span_of(ahead: usize) -> usize {
    (ahead as f64).log(GROWTH) as usize
}

impl Spreads {
    /// From the `errors` of some runs, each step by step and target by target, in units of `scales`.
    pub(crate) fn of(errors: &[Vec<f64>], scales: Vec<f64>) -> Self {
        let mut spans: Vec<Vec<f64>> = Vec::new();
        for (ahead, own) in errors.iter().flat_map(|run| (1..).zip(run.chunks(scales.len()))) {
            spans.resize(spans.len().max(span_of(ahead) + 1), Vec::new());
            spans[span_of(ahead)]
                .extend(own.iter().map(|error| error.abs()).filter(|size| !size.is_nan()));
        }
        // A few runs miss the worst starts, and an error never shrinks again.
        let mut size = 0.0f64;
        let of = |mut own: Vec<f64>| {
            let rank = 19 * own.len() / 20;
            size = if own.is_empty() {
                size
            } else {
                size.max(*own.select_nth_unstable_by(rank, f64::total_cmp).1)
            };
            size
        };
        Self { sizes: spans.into_iter().map(of).collect(), scales }
    }

    pub(super) fn fits(&self, targets: usize) -> bool {
        self.scales.len() == targets
    }

    /// The error of `target` at `ahead` steps. Past the longest run it goes on growing, by half as
    /// much again as it has in each step so far, and at least doubles with each span.
    pub(super) fn at(&self, target: usize, ahead: usize) -> f64 {
        let [first, last] = [self.sizes.first(), self.sizes.last()]
            .map(|own| own.map_or(UNRELATED, |size| size.max(1e-16)));
        let beyond = || {
            let share = GROWTH * ahead as f64 / GROWTH.powi(self.sizes.len() as i32 - 1) - 1.0;
            let growth = (last / first)
                .powf(1.5 * share)
                .max((1.0 + (span_of(ahead) - self.sizes.len()) as f64).exp2());
            (last * growth).min(UNRELATED.max(last))
        };
        self.scales[target]
            * self
                .sizes
                .get(span_of(ahead) + 1)
                .or(self.sizes.get(span_of(ahead)))
                .copied()
                .unwrap_or_else(beyond)
    }
}
