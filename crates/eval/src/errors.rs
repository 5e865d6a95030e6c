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
    /// Of `count` pairs whose errors and targets are known only by their mean square and variance.
    pub fn of_moments(count: f64, mse: f64, variance: f64) -> Self {
        let (squared_errors, squared_targets) = (count * mse, count * variance);
        let [errors, absolute_errors, products] = [f64::NAN; 3];
        Self {
            count,
            squared_errors,
            squared_targets,
            errors,
            absolute_errors,
            products,
            ..Self::default()
        }
    }

    /// Adds the pairs of another series, each target taken from that series' own mean. How far the
    /// series lie apart so never counts as variance. These sums must take pairs in no other way.
    pub(crate) fn add_apart(&mut self, other: &Self) {
        if other.count > 0.0 {
            let (variation, error) = (other.count * other.variance().max(0.0), other.errors);
            self.add_terms([
                other.count,
                0.0,
                variation,
                error,
                other.squared_errors,
                other.absolute_errors,
                f64::NAN,
            ]);
        }
    }

    /// Adds a pair, unless the target is missing.
    #[inline]
    pub fn add(&mut self, output: f64, target: f64) {
        self.extend(std::iter::once((output, target)));
    }

    #[inline]
    fn add_terms(&mut self, terms: [f64; 7]) {
        self.count += terms[0];
        self.targets += terms[1];
        self.squared_targets += terms[2];
        self.errors += terms[3];
        self.squared_errors += terms[4];
        self.absolute_errors += terms[5];
        self.products += terms[6];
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
            sums.add_terms(terms(output, target, sums.origin));
        }
        known.for_each(|(output, target)| sums.add_terms(terms(output, target, sums.origin)));
        *self = sums;
    }

    /// Adds row-major `outputs` and `targets`, which have a column for each of `errors`. `scale`
    /// gives a column's mean and deviation, by which its outputs are to be multiplied out.
    #[inline(always)]
    pub fn add_rows(
        errors: &mut [Self],
        (outputs, targets): (&[f64], &[f64]),
        scale: impl Fn(usize) -> (f64, f64),
    ) {
        const LANES: usize = 8;
        let width = errors.len();
        let is_begun = errors.iter().all(|errors| errors.count > 0.0);
        let whole = if is_begun { outputs.len() / (LANES * width) * (LANES * width) } else { 0 };
        // In each `LANES` rows, the same places are of the same columns, so each keeps its lane.
        for first in (0..whole.min(LANES * width)).step_by(LANES) {
            let [mut means, mut deviations, mut origins] = [[0.0; LANES]; 3];
            for lane in 0..LANES {
                let column = (first + lane) % width;
                ((means[lane], deviations[lane]), origins[lane]) =
                    (scale(column), errors[column].origin);
            }
            let mut sums = [[0.0; LANES]; 7];
            let [outputs, targets] =
                [outputs, targets].map(|all| all[first..whole].as_chunks::<LANES>().0);
            for (outputs, targets) in outputs.iter().zip(targets).step_by(width) {
                for lane in 0..LANES {
                    let output = means[lane] + deviations[lane] * outputs[lane];
                    let terms = terms(output, targets[lane], origins[lane]);
                    // A branch here may be compiled to masked stores, which are slow on some CPUs.
                    let known = if targets[lane].is_nan() { 0 } else { u64::MAX };
                    for (sums, term) in sums.iter_mut().zip(terms) {
                        sums[lane] += f64::from_bits(term.to_bits() & known);
                    }
                }
            }
            for lane in 0..LANES {
                errors[(first + lane) % width].add_terms(sums.map(|sums| sums[lane]));
            }
        }
        for (column, errors) in errors.iter_mut().enumerate() {
            let (mean, deviation) = scale(column);
            let rest =
                outputs[whole..].chunks_exact(width).zip(targets[whole..].chunks_exact(width));
            errors.extend(
                rest.map(|(outputs, targets)| {
                    (mean + deviation * outputs[column], targets[column])
                }),
            );
        }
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

    /// The targets' variance.
    pub fn variance(&self) -> f64 {
        self.squared_targets / self.count - (self.targets / self.count).powi(2)
    }
}

/// What one pair adds to each of the sums, in their order.
#[inline(always)]
fn terms(output: f64, target: f64, origin: f64) -> [f64; 7] {
    let (error, target) = (output - target, target - origin);
    [1.0, target, target * target, error, error * error, error.abs(), error * target]
}

/// The mean of the values that are not NaN.
pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let known = values.into_iter().filter(|value| !value.is_nan());
    let (sum, count) = known.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}
