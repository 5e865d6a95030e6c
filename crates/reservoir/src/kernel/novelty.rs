//! How far a row z of F features lies from those that were usual, in two ways:
//!
//! ```text
//! ‖A [1; z]‖² / F           Mahalanobis, with A the inverse of the covariance's Cholesky factor
//! minᵢ ‖P z − vᵢ‖² / F      to the nearest unit, with P taking each channel's own mean out of a window
//! ```

use ndarray::Array2;
use pulp::Simd;

use super::product::{interleave, sum_columns};
use crate::Real;
use crate::buffer::Buffer;
use crate::simd::{Vector, vectors, vectors_mut};

/// Rows of a matrix that are summed together.
const ROWS: usize = 6;
/// Features are held to this size, so that the cubes of their distances stay finite.
pub const LARGEST_FEATURE: f64 = 1e3;

/// What is usual for some of a layer's values.
#[derive(Clone, Debug, PartialEq)]
pub struct Yardstick {
    /// The places of its features among those values.
    pub features: Vec<usize>,
    /// If they are a window, with each step's channels side by side: how many channels.
    pub channels: Option<usize>,
    /// A: features x (1 + features), and zero above its diagonal.
    pub whitening: Array2<f64>,
    /// v: units x features.
    pub units: Array2<f64>,
}

/// A [`Yardstick`], packed for the float type `T`.
#[derive(Debug)]
pub struct Ruler<T> {
    features: Vec<usize>,
    channels: Option<usize>,
    whitening: Buffer<T>,
    /// Rows of [−‖v‖² / 2; v], of which the nearest unit's gives the greatest product.
    units: Buffer<T>,
}

impl<T: Real> Ruler<T> {
    /// Packs `yardstick`, which must have a unit.
    pub fn new(Yardstick { features, channels, whitening, units }: &Yardstick) -> Self {
        let rows = Vec::from_iter(
            whitening.rows().into_iter().map(|row| row.iter().copied().enumerate().collect()),
        );
        let unit = |index: usize| {
            let own = units.row(index.min(units.nrows() - 1));
            std::iter::once(-0.5 * own.dot(&own)).chain(own.iter().copied()).enumerate().collect()
        };
        let units = Vec::from_iter((0..units.nrows().next_multiple_of(ROWS)).map(unit));
        let [whitening, units] =
            [rows, units].map(|rows| interleave(&rows, 1 + features.len(), ROWS));
        Self { features: features.clone(), channels: *channels, whitening, units }
    }

    /// Working memory for `lanes` rows at once.
    pub(crate) fn scratch(&self, lanes: usize) -> Buffer<T> {
        Buffer::zeros((1 + self.features.len()) * lanes)
    }

    /// The two distances of one row of `values`.
    pub fn distances(&self, values: &[T]) -> [f64; 2] {
        self.measure(pulp::Scalar, values, &mut self.scratch(1))
            .map(|distance| distance.sum().wide())
    }

    /// The two distances of a row in each lane.
    #[inline(always)]
    pub(crate) fn measure<S: Simd>(
        &self,
        s: S,
        values: &[T],
        scratch: &mut [T],
    ) -> [Vector<S, T>; 2] {
        let (values, z, zero) =
            (vectors(s, values), vectors_mut(s, scratch), Vector::<S, T>::constant(s, 0.0));
        for (z, &feature) in z[1..].iter_mut().zip(&self.features) {
            *z = Vector::new(s, values[feature])
                .min(zero.like(LARGEST_FEATURE))
                .max(zero.like(-LARGEST_FEATURE))
                .raw();
        }
        let mut whitened = zero;
        for (index, slice) in self.whitening.as_chunks::<ROWS>().0.chunks_exact(z.len()).enumerate()
        {
            for sum in sum_columns(s, &slice[..z.len().min(1 + (index + 1) * ROWS)], z, false) {
                whitened = sum.mul_add(sum, whitened);
            }
        }
        let (channels, mut size, mut nearest) =
            (self.channels.unwrap_or(0), zero, zero.like(f64::NEG_INFINITY));
        for channel in 0..channels {
            let mut mean = zero;
            for &value in z[1 + channel..].iter().step_by(channels) {
                mean = Vector::new(s, value)
                    .mul_add(zero.like(channels as f64 / self.features.len() as f64), mean);
            }
            for value in z[1 + channel..].iter_mut().step_by(channels) {
                *value = (Vector::new(s, *value) - mean).raw();
            }
        }
        for &value in &z[1..] {
            size = Vector::new(s, value).mul_add(Vector::new(s, value), size);
        }
        for slice in self.units.as_chunks::<ROWS>().0.chunks_exact(z.len()) {
            for sum in sum_columns(s, slice, z, false) {
                nearest = nearest.max(sum);
            }
        }
        // Under the rounding of its terms, a distance is taken to be that rounding.
        let (share, least) =
            (zero.like((self.features.len() as f64).recip()), size * zero.like(1e-5));
        [whitened * share, (size - nearest - nearest).max(least) * share]
    }
}
