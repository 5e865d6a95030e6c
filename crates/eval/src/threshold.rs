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

    /// Each threshold from the highest down, with the hits of reporting the scores above it.
    pub fn curve(&self) -> Vec<(f64, Hits)> {
        let (present, mut reported) = (self.0.iter().map(|bin| bin[1]).sum(), (0, 0));
        let of_bin = |(index, [wrong, right]): (usize, &[usize; 2])| {
            reported = (reported.0 + wrong + right, reported.1 + right);
            (
                FINE * ((index as f64 / (BINS / 2) as f64 - 1.0) * REACH).sinh(),
                Hits { reported, present: (present, reported.1) },
            )
        };
        self.0.iter().enumerate().rev().map(of_bin).collect()
    }

    /// The mean precision at the scores of the rows that are of the class.
    pub fn average_precision(&self) -> f64 {
        let each = self.curve().into_iter().zip(self.0.iter().rev()).filter(|(_, bin)| bin[1] > 0);
        let terms =
            each.map(|((_, hits), bin)| hits.precision() * bin[1] as f64 / hits.present.0 as f64);
        terms.reduce(|a, b| a + b).unwrap_or(f64::NAN)
    }

    /// The threshold to use and its hits, if any row is of the class. Of the thresholds whose F1 is near
    /// the best, the middle one is the safest on new data.
    pub fn best(&self) -> Option<(f64, Hits)> {
        let mut choices = self.curve();
        let reported = Some(choices[BINS - 1].1.reported).filter(|(_, right)| *right > 0)?;
        let best = choices.iter().map(|(_, hits)| hits.f1()).fold(0.0, f64::max);
        let slack = 0.1 * best.min(1.0 - best);
        // Below the lowest score every threshold is alike, so those do not move the middle.
        let all = choices.iter().position(|(_, hits)| hits.reported == reported).unwrap_or(0);
        choices.truncate(all + 1);
        choices.retain(|(_, hits)| hits.f1() >= best - slack);
        let middle = (choices[0].0 + choices[choices.len() - 1].0) / 2.0;
        let distance = |choice: &(f64, Hits)| (choice.0 - middle).abs();
        choices.into_iter().min_by(|a, b| distance(a).total_cmp(&distance(b)))
    }
}
