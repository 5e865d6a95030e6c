//! Where a series is, under its noise, and where it has been heading.

use crate::ring::{each_count, leak};

/// The leaks of the units that compete to be the level.
const RATES: [f64; 5] = [0.04, 0.1, 0.25, 0.55, 1.0];
/// The steps over which their errors are compared.
const JUDGED: f64 = 60.0;

#[derive(Clone, Debug, Default)]
pub(super) struct Trend {
    count: usize,
    levels: [f64; RATES.len()],
    /// The mean distance from each level to the value that came next.
    errors: [f64; RATES.len()],
    /// The mean value, and the mean product of the distances of step and value from their means.
    mean: f64,
    covariance: f64,
}

impl Trend {
    #[inline]
    pub fn push(&mut self, value: f64) {
        self.count += 1;
        let share = (self.count as f64).recip();
        for ((level, error), rate) in self.levels.iter_mut().zip(&mut self.errors).zip(RATES) {
            if self.count > 1 {
                leak(error, (value - *level).abs(), JUDGED.recip(), self.count - 1);
            }
            *level += rate.max(share) * (value - *level);
        }
        self.mean += share * (value - self.mean);
        self.covariance +=
            share * (0.5 * self.count as f64 * (value - self.mean) - self.covariance);
    }

    /// A mean of the levels, in which those that have erred least weigh most.
    #[inline]
    pub fn level(&self) -> f64 {
        let least = self.errors.iter().fold(f64::INFINITY, |least, error| least.min(*error));
        let power = (self.count as f64).min(JUDGED) as i32;
        let weights =
            self.errors.map(|error| if error > least { (least / error).powi(power) } else { 1.0 });
        weights.iter().zip(self.levels).map(|(weight, level)| weight * level).sum::<f64>()
            / weights.iter().sum::<f64>()
    }

    /// The slope of the line through all the values, drawn toward zero while they are few.
    pub fn slope(&self) -> f64 {
        12.0 * self.covariance / ((self.count as f64).powi(2) + 12.0)
    }

    pub fn each_number(&mut self, visit: &mut dyn FnMut(&mut f64)) {
        each_count(&mut self.count, visit);
        self.levels
            .iter_mut()
            .chain(&mut self.errors)
            .chain([&mut self.mean, &mut self.covariance])
            .for_each(visit);
    }
}
