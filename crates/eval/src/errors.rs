//! The errors of one numeric output.

/// Sums over pairs of an output and its target. Every figure is NaN while there are none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Errors {
    count: f64,
    /// The first target. The moments are taken around it, so a large offset costs no precision.
    origin: f64,
    targets: f64,
    squared_targets: f64,
    errors: f64,
    squared_errors: f64,
    absolute_errors: f64,
    products: f64,
}

impl Errors {
    /// Adds a pair, unless the target is missing.
    #[inline]
    pub fn add(&mut self, output: f64, target: f64) {
        self.extend(std::iter::once((output, target)));
    }

    #[inline]
    fn add_known(&mut self, output: f64, target: f64) {
        let (error, target) = (output - target, target - self.origin);
        self.count += 1.0;
        self.targets += target;
        self.squared_targets += target * target;
        self.errors += error;
        self.squared_errors += error * error;
        self.absolute_errors += error.abs();
        self.products += error * target;
    }

    /// Adds each of `pairs`, of an output and its target.
    #[inline]
    pub fn extend(&mut self, pairs: impl Iterator<Item = (f64, f64)>) {
        let mut sums = *self;
        let mut known = pairs.filter(|(_, target)| !target.is_nan());
        if sums.count == 0.0
            && let Some((output, target)) = known.next()
        {
            sums.origin = target;
            sums.add_known(output, target);
        }
        known.for_each(|(output, target)| sums.add_known(output, target));
        *self = sums;
    }

    /// The number of pairs.
    pub fn count(&self) -> usize {
        self.count as usize
    }

    /// The mean squared error.
    pub fn mse(&self) -> f64 {
        self.squared_errors / self.count
    }

    /// The mean absolute error.
    pub fn mae(&self) -> f64 {
        self.absolute_errors / self.count
    }

    /// The mean squared error over the target's variance; NaN if the target is constant.
    pub fn nmse(&self) -> f64 {
        let variance = self.variance();
        if variance > 0.0 { self.mse() / variance } else { f64::NAN }
    }

    /// The root of [`Errors::nmse`].
    pub fn nrmse(&self) -> f64 {
        self.nmse().sqrt()
    }

    /// The squared correlation of output and target. Its sum over delays is the memory capacity.
    pub fn squared_correlation(&self) -> f64 {
        let (n, variance) = (self.count, self.variance());
        let with_error = self.products / n - self.errors * self.targets / (n * n);
        let of_output = variance + 2.0 * with_error + self.mse() - (self.errors / n).powi(2);
        if of_output > 0.0 { (variance + with_error).powi(2) / (variance * of_output) } else { 0.0 }
    }

    fn variance(&self) -> f64 {
        self.squared_targets / self.count - (self.targets / self.count).powi(2)
    }
}

/// The mean of the values that are not NaN.
pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let known = values.into_iter().filter(|value| !value.is_nan());
    let (sum, count) = known.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}
