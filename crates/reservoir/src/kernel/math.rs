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

impl<S: Simd, T: Real> Vector<S, T> {
    /// `(2^k, e^r − 1)` for `self = k ln 2 + r`, with k the nearest whole number.
    #[inline(always)]
    fn split_exp(self) -> (Self, Self) {
        let rounder = self.like(1.5 * (1u64 << T::MANTISSA.0) as f64);
        let k = self.mul_add(self.like(LOG2_E), rounder) - rounder;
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

    /// Through `e^2x − 1`, which keeps the relative precision of small arguments.
    #[inline(always)]
    pub fn tanh(self) -> Self {
        let doubled = (self + self).max(self.like(-40.0)).min(self.like(40.0));
        let (scale, rest) = doubled.split_exp();
        let grown = scale.mul_add(rest, scale - self.like(1.0));
        grown / (grown + self.like(2.0))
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
