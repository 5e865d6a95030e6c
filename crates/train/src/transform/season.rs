//! One season of one series, as its past shows it so far.

use crate::ring::{Ring, leak};

/// How much of its weight a cycle keeps in the pattern, when the next has come.
const KEPT: f64 = 0.8;
/// The rate at which the profile follows the latest cycles.
const PROFILE_RATE: f64 = 0.2;
/// A pattern is taken out only as far as its variance exceeds this many times its noise.
const CAUTION: f64 = 2.0;

#[derive(Clone, Debug)]
pub(super) struct Season {
    pub period: usize,
    /// By phase: a leaky mean of the series less its running level.
    pub profile: Vec<f64>,
    /// By phase, of the series less its centred mean over a period: the sums of the weights and of
    /// their squares, and the weighted sums of the values and of their squares.
    sums: Vec<[f64; 4]>,
    /// The sum of the last `period` values.
    window: f64,
    /// By phase: what is taken out of the series, with that of any shorter season.
    pub pattern: Vec<f64>,
}

impl Season {
    pub fn new(period: usize) -> Self {
        Self {
            period,
            profile: vec![0.0; period],
            sums: vec![[0.0; 4]; period],
            window: 0.0,
            pattern: vec![0.0; period],
        }
    }

    pub fn restart(&mut self) {
        self.profile.fill(0.0);
        self.pattern.fill(0.0);
        self.sums.fill([0.0; 4]);
        self.window = 0.0;
    }

    /// Takes the last of `values`, which is `offset` above the running level.
    #[inline]
    pub fn follow(&mut self, values: &Ring, offset: f64) {
        let step = values.count() - 1;
        leak(&mut self.profile[step % self.period], offset, PROFILE_RATE, step / self.period + 1);
    }

    /// Takes the last of `values` into the sums, from which the pattern is made.
    #[inline]
    pub fn measure(&mut self, values: &Ring, longest: usize) {
        let (period, count) = (self.period, values.count());
        let dropped = if count > period { values.back(period) } else { 0.0 };
        self.window += values.back(0) - dropped;
        // An even period has its centre between two steps, so both ends count half.
        let ends = if period % 2 == 0 { (dropped - values.back(0)) / 2.0 } else { 0.0 };
        if count >= period | 1 {
            let value = values.back(period / 2) - (self.window + ends) / period as f64;
            // A short season within a long one has more cycles to remember.
            let kept = 1.0 - (1.0 - KEPT) * period as f64 / longest as f64;
            let [weight, squared, sum, squares] = &mut self.sums[(count - 1 - period / 2) % period];
            (*weight, *squared) = (kept * *weight + 1.0, kept * kept * *squared + 1.0);
            (*sum, *squares) = (kept * *sum + value, kept * *squares + value * value);
        }
    }

    /// Makes the pattern: that of the `shorter` season, and as much of the rest as is not noise.
    pub fn settle(&mut self, shorter: Option<&Self>) {
        let below =
            |phase: usize| shorter.map_or(0.0, |season| season.pattern[phase % season.period]);
        let [mut mean, mut squares, mut unexplained, mut freedom, mut shrinkage] = [0.0; 5];
        for (phase, (own, &[weight, squared, sum, summed_squares])) in
            self.pattern.iter_mut().zip(&self.sums).enumerate()
        {
            let inverse = weight.recip();
            *own = sum * inverse - below(phase);
            (mean, squares) = (mean + *own, squares + *own * *own);
            unexplained += summed_squares - sum * sum * inverse;
            freedom += weight - squared * inverse;
            shrinkage += squared * inverse * inverse;
        }
        let period = self.period as f64;
        let (mean, noise) = (mean / period, unexplained.max(0.0) / freedom * shrinkage / period);
        // The noise is itself uncertain while few phases have been seen twice.
        let caution = CAUTION * (1.0 + 4.0 / freedom);
        let share = 1.0 - caution * noise * (period - 1.0) / (squares - period * mean * mean);
        let is_sure = share > 0.0 && share <= 1.0 && freedom > 0.25 * period;
        for (phase, own) in self.pattern.iter_mut().enumerate() {
            *own = below(phase) + if is_sure { share * (*own - mean) } else { 0.0 };
        }
    }

    pub fn each_number(&mut self, visit: &mut dyn FnMut(&mut f64)) {
        let all =
            self.profile.iter_mut().chain(self.sums.iter_mut().flatten()).chain(&mut self.pattern);
        all.chain([&mut self.window]).for_each(visit);
    }
}
