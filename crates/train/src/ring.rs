//! The last values of a series.

/// The last values of a series, in a fixed room.
#[derive(Clone, Debug)]
pub(crate) struct Ring {
    values: Vec<f64>,
    count: usize,
}

impl Ring {
    /// One that can look `reach` steps back.
    pub fn new(reach: usize) -> Self {
        Self { values: vec![0.0; (reach + 1).next_power_of_two()], count: 0 }
    }

    /// The values that it has been given.
    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn clear(&mut self) {
        self.count = 0;
    }

    #[inline]
    pub fn push(&mut self, value: f64) {
        let mask = self.values.len() - 1;
        self.values[self.count & mask] = value;
        self.count += 1;
    }

    /// The value `lag` steps before the last. The first stands in for those before it.
    #[inline]
    pub fn back(&self, lag: usize) -> f64 {
        self.values[self.count.saturating_sub(lag + 1) & (self.values.len() - 1)]
    }

    pub fn each_number(&mut self, visit: &mut dyn FnMut(&mut f64)) {
        each_count(&mut self.count, visit);
        self.values.iter_mut().for_each(visit);
    }
}

/// Shows `visit` a count as a number, to be stored or set.
pub(crate) fn each_count(count: &mut usize, visit: &mut dyn FnMut(&mut f64)) {
    let mut number = *count as f64;
    visit(&mut number);
    *count = (number as usize).min(usize::MAX / 2);
}

/// A mean that forgets at `rate`, and is the plain mean for as long as that forgets faster.
#[inline]
pub(crate) fn leak(mean: &mut f64, value: f64, rate: f64, count: usize) {
    let rate = if rate * count as f64 >= 1.0 { rate } else { (count as f64).recip() };
    *mean += rate * (value - *mean);
}
