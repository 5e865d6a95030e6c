//! How often each class is taken for each other.

use std::collections::BTreeMap;

use crate::mean;

/// Precision and recall, from counts. A ratio with nothing to count is NaN.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Hits {
    /// How many things were reported, and how many of those were right.
    pub reported: (usize, usize),
    /// How many things were there, and how many of those were found.
    pub present: (usize, usize),
}

impl Hits {
    /// Counts a true and a decided class `times` times. Class 0 is nothing.
    #[inline]
    pub fn add(&mut self, (truth, decided): (usize, usize), times: usize) {
        for (counts, class) in [(&mut self.present, truth), (&mut self.reported, decided)] {
            let times = times * usize::from(class > 0);
            *counts = (counts.0 + times, counts.1 + times * usize::from(truth == decided));
        }
    }

    /// The share of reports that were right.
    pub fn precision(&self) -> f64 {
        self.reported.1 as f64 / self.reported.0 as f64
    }

    /// The share of things present that were found.
    pub fn recall(&self) -> f64 {
        self.present.1 as f64 / self.present.0 as f64
    }

    /// The harmonic mean of precision and recall; 0 if there were only misses.
    pub fn f1(&self) -> f64 {
        match (self.reported.1, self.reported.0 + self.present.0) {
            (0, 1..) => 0.0,
            _ => 2.0 / (self.precision().recip() + self.recall().recip()),
        }
    }

    /// The reports that were wrong.
    pub fn false_alarms(&self) -> usize {
        self.reported.0 - self.reported.1
    }
}

/// Counts of pairs of a true and a decided class.
#[derive(Clone, Debug, Default)]
pub struct Confusion(BTreeMap<(usize, usize), usize>);

impl Confusion {
    /// Counts a decision `times` times.
    pub fn add(&mut self, truth: usize, decided: usize, times: usize) {
        *self.0.entry((truth, decided)).or_default() += times;
    }

    /// The classes up to the last that occurs.
    pub fn classes(&self) -> usize {
        self.0.keys().map(|&(truth, decided)| truth.max(decided) + 1).max().unwrap_or(0)
    }

    /// The decisions whose true and decided class pass `test`.
    pub fn count(&self, test: impl Fn(usize, usize) -> bool) -> usize {
        self.0.iter().filter(|((truth, decided), _)| test(*truth, *decided)).map(|(_, n)| n).sum()
    }

    /// The counts by true class and then by decided class, for the first `classes` classes.
    pub fn matrix(&self, classes: usize) -> Vec<Vec<usize>> {
        let count = |truth, decided| self.0.get(&(truth, decided)).copied().unwrap_or(0);
        (0..classes)
            .map(|truth| (0..classes).map(|decided| count(truth, decided)).collect())
            .collect()
    }

    /// The share of decisions that were right.
    pub fn accuracy(&self) -> f64 {
        self.count(|truth, decided| truth == decided) as f64 / self.count(|_, _| true) as f64
    }

    /// The mean recall of the classes that occur.
    pub fn balanced_accuracy(&self) -> f64 {
        mean((0..self.classes()).map(|class| self.hits(|other| other == class).recall()))
    }

    /// The hits of the classes that pass `counted`, taken together.
    pub fn hits(&self, counted: impl Fn(usize) -> bool) -> Hits {
        let right = self.count(|truth, decided| truth == decided && counted(truth));
        Hits {
            reported: (self.count(|_, decided| counted(decided)), right),
            present: (self.count(|truth, _| counted(truth)), right),
        }
    }
}
