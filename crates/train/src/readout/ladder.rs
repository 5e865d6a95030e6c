//! The search for a ridge among the halves of decades.

use std::ops::RangeInclusive;

use rayon::prelude::*;

/// A larger ridge is preferred while its validation error is within this share of the least.
const NEAR_TIE: f64 = 0.002;

/// The ridges that may be tried, in halves of decades.
pub(super) struct Ladder {
    all: RangeInclusive<i32>,
    /// Those that are tried first, from the largest down.
    rungs: Vec<i32>,
}

fn ridge(halves: i32) -> f64 {
    10f64.powf(f64::from(halves) / 2.0)
}

impl Ladder {
    /// With a rung at every other decade, from two above `scale` to so many `decades` below it.
    pub fn new(scale: f64, decades: i32) -> Self {
        let [lowest, highest] =
            [-decades, 2].map(|decade| 2 * (scale.log10().round() as i32 + decade));
        Self { all: lowest - 3..=highest + 3, rungs: (lowest..=highest).rev().step_by(4).collect() }
    }

    /// With a rung at every third decade, for an error that is dear.
    pub fn sparse(self) -> Self {
        Self {
            rungs: (self.all.start() + 3..=self.rungs[0] - 2).rev().step_by(6).collect(),
            ..self
        }
    }

    /// The ridge with the least `error`: among the rungs, then by steps of a decade, then of half.
    pub fn choose(&self, error: impl Fn(f64) -> f64 + Sync) -> f64 {
        ridge(self.search(self.rungs.clone(), &[2, 1], error))
    }

    /// As [`Ladder::choose`], with the rungs compared by a `rough` error that costs less.
    pub fn choose_after(
        &self,
        rough: impl Fn(f64) -> f64 + Sync,
        error: impl Fn(f64) -> f64 + Sync,
    ) -> f64 {
        ridge(self.search(vec![self.search(self.rungs.clone(), &[], rough)], &[2, 1], error))
    }

    /// Tries the `first` ridges, and then each of `steps` to both sides of the best, for as long as that helps.
    fn search(&self, first: Vec<i32>, steps: &[i32], error: impl Fn(f64) -> f64 + Sync) -> i32 {
        let (largest, tried) = (first[0], |halves: i32| (halves, error(ridge(halves))));
        let mut all: Vec<(i32, f64)> = first.into_par_iter().map(tried).collect();
        let least = |all: &[(i32, f64)]| {
            all.iter().copied().filter(|own| own.1.is_finite()).min_by(|a, b| a.1.total_cmp(&b.1))
        };
        for step in steps {
            let mut before = f64::INFINITY;
            while let Some((best, error)) =
                least(&all).filter(|own| own.1 * (1.0 + NEAR_TIE) < before)
            {
                let is_new = |halves: &i32| {
                    self.all.contains(halves) && all.iter().all(|own| own.0 != *halves)
                };
                let next = Vec::from_iter([best - step, best + step].into_iter().filter(is_new));
                all.par_extend(next.into_par_iter().map(tried));
                before = error;
            }
        }
        let near = least(&all).map_or(0.0, |(_, error)| error * (1.0 + NEAR_TIE));
        all.iter().filter(|own| own.1 <= near).map(|own| own.0).max().unwrap_or(largest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_half_decade_is_found_even_from_a_wrong_start() {
        for best in -27..=7 {
            let (ladder, error) =
                (Ladder::new(1.0, 12), |own: f64| 1.0 + (own / ridge(best)).ln().abs());
            assert_eq!(ladder.choose(error), ridge(best));
            assert_eq!(ladder.sparse().choose_after(|own| own, error), ridge(best));
        }
    }
}
