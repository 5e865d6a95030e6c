//! `exp`, `tanh` and `asinh` on vectors, to within a few units in the last place.

use std::f64::consts::{LN_2, LOG2_E};

use pulp::Simd;

use crate::Real;
use crate::simd::Vector;

/// ln 2 in two parts, the first so short that its product with an exponent is exact.
const LN_2_HIGH: f64 = 0.693_359_375;
const LN_2_LOW: f64 = -2.121_944_400_546_905_8e-4;

const INVERSE_FACTORIALS: [f64; 14] = {
    let mut table = [1.0; 14];
    let mut k = 1;
    while k < table.len() {
        table[k] = table[k - 1] / k as f64;
        k += 1;
    }
    table
};

/// The coefficients of r, r³, r⁵… in tanh r, which follow from tanh′ = 1 − tanh².
const TANH_SERIES: [f64; 9] = {
    let mut table = [0.0; 9];
    table[0] = 1.0;
    let mut k = 1;
    while k < table.len() {
        let mut i = 0;
        while i < k {
            table[k] -= table[i] * table[k - 1 - i] / (2 * k + 1) as f64;
            i += 1;
        }
        k += 1;
    }
    table
};

impl<S: Simd, T: Real> Vector<S, T> {
    /// The whole number nearest to `self * factor`.
    #[inline(always)]
    fn nearest_whole(self, factor: f64) -> Self {
        let rounder = self.like(1.5 * (1u64 << T::MANTISSA.0) as f64);
        self.mul_add(self.like(factor), rounder) - rounder
    }

    /// `(2^k, e^r − 1)` for `self = k ln 2 + r`, with k the nearest whole number.
    #[inline(always)]
    fn split_exp(self) -> (Self, Self) {
        let k = self.nearest_whole(LOG2_E);
        let r = k.mul_add(self.like(-LN_2_LOW), k.mul_add(self.like(-LN_2_HIGH), self));
        // Odd and even terms apart halve the chain of dependent steps, which learning waits for.
        let squared = r * r;
        let (mut odd, mut even) =
            (self.like(INVERSE_FACTORIALS[T::TERMS]), self.like(INVERSE_FACTORIALS[T::TERMS - 1]));
        for term in (1..T::TERMS / 2).rev() {
            odd = odd.mul_add(squared, self.like(INVERSE_FACTORIALS[2 * term + 1]));
            even = even.mul_add(squared, self.like(INVERSE_FACTORIALS[2 * term]));
        }
        (k.power_of_two(), odd.mul_add(r, even).mul_add(squared, r))
    }

    /// `e^max(self, floor)`. The floor keeps results clear of denormals, which are slow.
    #[inline(always)]
    pub fn exp(self, floor: f64) -> Self {
        let (scale, rest) = self.max(self.like(floor)).split_exp();
        scale.mul_add(rest, scale)
    }

    /// By the addition formula, for x = k ln(2) / 2 + r: the first part's tanh is a ratio of
    /// 2^k ∓ 1, and the rest is small. Small arguments keep their relative precision.
    #[inline(always)]
    pub fn tanh(self) -> Self {
        let x = self.max(self.like(-20.0)).min(self.like(20.0));
        let k = x.nearest_whole(2.0 * LOG2_E);
        let r = k.mul_add(self.like(-LN_2 / 2.0), x);
        let squared = r * r;
        let mut series = self.like(TANH_SERIES[T::TANH_TERMS - 1]);
        for term in (1..T::TANH_TERMS - 1).rev() {
            series = series.mul_add(squared, self.like(TANH_SERIES[term]));
        }
        let (rest, power) = (series.mul_add(squared * r, r), k.power_of_two());
        let (less, more) = (power - self.like(1.0), power + self.like(1.0));
        more.mul_add(rest, less) / less.mul_add(rest, more)
    }

    /// `ln(|x| + sqrt(x² + 1))` with the sign of x, for |x| up to 1e9, where it levels off.
    #[inline(always)]
    pub fn asinh(self) -> Self {
        let (zero, one) = (self.like(0.0), self.like(1.0));
        let size = self.abs().min(self.like(1e9));
        let mut rest = size + size.mul_add(size, one).sqrt();
        let mut log = zero;
        for halvings in [16.0, 8.0, 4.0, 2.0, 1.0] {
            let fits = rest.gt(self.like(f64::exp2(halvings - 0.5)));
            rest = (rest * self.like(f64::exp2(-halvings))).when(fits, rest);
            log = (log + self.like(halvings * LN_2)).when(fits, log);
        }
        let t = (rest - one) / (rest + one);
        let mut series = zero;
        for term in (0..T::TERMS - 2).rev() {
            series = series.mul_add(t * t, self.like(2.0 / (2 * term + 1) as f64));
        }
        let log = series.mul_add(t, log);
        log.when(self.ge(zero), zero - log)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn worst_error<T: Real>() -> f64 {
        let error = |step: i32| {
            let x = T::of(f64::from(step.signum()) * 1.0005f64.powi(step.abs()) * 1e-9);
            let found = Vector::splat(pulp::Scalar, x).tanh().largest().wide();
            assert!(found.abs() <= 1.0);
            (found / x.wide().tanh() - 1.0).abs() / T::epsilon().wide()
        };
        (-50_000..50_000).filter(|&step| step != 0).map(error).fold(0.0, f64::max)
    }

    #[test]
    fn tanh_is_precise_from_tiny_arguments_to_saturated_ones() {
        assert!(worst_error::<f32>() < 3.0 && worst_error::<f64>() < 3.0);
    }
}
