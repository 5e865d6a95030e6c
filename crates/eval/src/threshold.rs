//! Choosing the score above which a class is reported.

use crate::Hits;

const BINS: usize = 4096;
/// Bins widen with the score from about this size on, since a rare class has tiny scores.
const FINE: f64 = 1e-4;
const REACH: f64 = 11.0;

/// One class's scores, counted apart for the rows that are of the class and those that are not.
#[derive(Clone, Debug)]
pub struct ScoreHistogram(Vec<[usize; 2]>);

impl Default for ScoreHistogram {
    fn default() -> Self {
        Self(vec![[0; 2]; BINS])
    }
}

impl ScoreHistogram {
    /// Counts a row `times` times.
    pub fn add(&mut self, score: f64, is_of_class: bool, times: usize) {
        let place = ((score / FINE).asinh() / REACH + 1.0) * (BINS / 2) as f64;
        self.0[(place as usize).min(BINS - 1)][usize::from(is_of_class)] += times;
    }

    /// The threshold to use, and its hits. Of the thresholds whose F1 is near the best, the middle
    /// one is the safest on new data.
    pub fn best(&self) -> (f64, Hits) {
        let present = self.0.iter().map(|bin| bin[1]).sum();
        let mut reported = (0, 0);
        let mut choices = Vec::new();
        for (index, [wrong, right]) in self.0.iter().enumerate().rev() {
            reported = (reported.0 + wrong + right, reported.1 + right);
            let edge = FINE * ((index as f64 / (BINS / 2) as f64 - 1.0) * REACH).sinh();
            choices.push((edge, Hits { reported, present: (present, reported.1) }));
        }
        if present == 0 {
            return (0.5, Hits::default());
        }
        let best = choices.iter().map(|(_, hits)| hits.f1()).fold(0.0, f64::max);
        let slack = 0.1 * best.min(1.0 - best);
        // Below the lowest score every threshold is alike, so those do not move the middle.
        let all = choices.iter().position(|(_, hits)| hits.reported == reported).unwrap_or(0);
        choices.truncate(all + 1);
        choices.retain(|(_, hits)| hits.f1() >= best - slack);
        let middle = (choices[0].0 + choices[choices.len() - 1].0) / 2.0;
        let distance = |choice: &(f64, Hits)| (choice.0 - middle).abs();
        choices
            .into_iter()
            .min_by(|a, b| distance(a).total_cmp(&distance(b)))
            .expect("the best is kept")
    }
}
