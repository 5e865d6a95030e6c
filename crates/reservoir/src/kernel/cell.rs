//! One step of a frozen reservoir: equations 1 to 3.
//!
//! Both kinds of unit apply a matrix to z = [1; u(n); x(n−1)], pass the result through a function
//! and leak. An SOR scales u and its weights by √α, and x and its weights by √β, so that equation
//! 3's exponent is a single squared distance.

use pulp::Simd;

use super::product::Matrix;
use crate::buffer::Buffer;
use crate::simd::{Vector, vectors, vectors_mut};
use crate::{Activation, Esn, Real, Sor};

/// Added to each bias, so that an undriven state decays to this and not into denormals.
const RESTING_DRIVE: f64 = 1e-17;

#[derive(Clone, Copy, Debug)]
enum Response {
    Tanh,
    Identity,
    Gaussian,
}

/// A reservoir, packed for one vector width.
#[derive(Debug)]
pub(crate) struct Cell<T> {
    matrix: Matrix<T>,
    response: Response,
    input_gain: T,
    state_gain: T,
    leak: f64,
    pub inputs: usize,
    pub units: usize,
    pub dilation: usize,
}

/// Working memory of a step.
#[derive(Clone, Debug)]
pub(crate) struct Scratch<T: Real> {
    z: Buffer<T>,
    drive: Buffer<T>,
    /// With units in the lanes: x(n−1) before a step and x(n) after it, then padding.
    pub x: Buffer<T>,
}

impl<T: Real> Cell<T> {
    pub fn esn(esn: &Esn, dilation: usize, lanes: usize) -> Self {
        let (units, driven) = esn.w_in.dim();
        let row = |unit: usize| {
            let mut row = vec![(0, esn.w_in[[unit, 0]] + RESTING_DRIVE)];
            let inputs = (1..driven).map(|column| (column, esn.w_in[[unit, column]]));
            row.extend(inputs.filter(|&(_, weight)| weight != 0.0));
            row.extend(esn.w.row(unit).map(|(column, weight)| (driven + column, weight)));
            row
        };
        let rows: Vec<_> = (0..units).map(row).collect();
        Self {
            matrix: Matrix::new(&rows, driven + units, false, lanes),
            response: match esn.activation {
                Activation::Tanh => Response::Tanh,
                Activation::Identity => Response::Identity,
            },
            input_gain: T::one(),
            state_gain: T::one(),
            leak: esn.leak,
            inputs: driven - 1,
            units,
            dilation,
        }
    }

    pub fn sor(sor: &Sor, dilation: usize, lanes: usize) -> Self {
        let (units, inputs) = sor.v_in.dim();
        let (input_gain, state_gain) = (T::of(sor.alpha.sqrt()), T::of(sor.beta.sqrt()));
        let row = |unit: usize| {
            let v_in = sor.v_in.row(unit).into_iter().map(|v| v * input_gain.wide());
            let v = sor.v.row(unit).into_iter().map(|v| v * state_gain.wide());
            std::iter::once(1.0).chain(v_in).chain(v).enumerate().collect()
        };
        let rows: Vec<_> = (0..units).map(row).collect();
        Self {
            matrix: Matrix::new(&rows, 1 + inputs + units, true, lanes),
            response: Response::Gaussian,
            input_gain,
            state_gain,
            leak: sor.leak,
            inputs,
            units,
            dilation,
        }
    }

    /// Working memory for `series` series at once.
    pub fn scratch(&self, series: usize) -> Scratch<T> {
        let mut z = Buffer::zeros((1 + self.inputs + self.units) * series);
        z[..series].fill(T::one());
        let padded = self.matrix.padded_rows;
        Scratch { z, drive: Buffer::zeros(padded * series), x: Buffer::zeros(padded) }
    }

    /// Steps one series per lane, from `previous` where `begun` holds and from zero elsewhere.
    #[inline(always)]
    pub fn step_series<S: Simd>(
        &self,
        s: S,
        (u, previous, begun): (&[T], &[T], T::Mask<S>),
        next: &mut [T],
        scratch: &mut Scratch<T>,
    ) {
        let zero = Vector::<S, T>::constant(s, 0.0);
        let (z_u, z_x) = vectors_mut(s, &mut scratch.z)[1..].split_at_mut(self.inputs);
        for (z, &u) in z_u.iter_mut().zip(vectors(s, u)) {
            *z = (Vector::new(s, u) * Vector::splat(s, self.input_gain)).raw();
        }
        let each = z_x.iter_mut().zip(vectors_mut(s, next)).zip(vectors(s, previous));
        for ((z, next), &previous) in each {
            let x = Vector::new(s, previous).when(begun, zero);
            (*next, *z) = (x.raw(), (x * Vector::splat(s, self.state_gain)).raw());
        }
        self.matrix.across_series(s, &scratch.z, &mut scratch.drive);
        self.respond(s, &scratch.drive, next);
    }

    /// Steps `scratch.x`, with units in the lanes.
    #[inline(always)]
    pub fn step_units<S: Simd>(&self, s: S, u: &[T], scratch: &mut Scratch<T>) {
        self.drive_units(s, u, scratch);
        let padded = self.units.next_multiple_of(Vector::<S, T>::LANES);
        self.respond(s, &scratch.drive, &mut scratch.x[..padded]);
    }

    /// Applies the matrix to `u` and `scratch.x`, and returns the result with the state.
    #[inline(always)]
    pub fn drive_units<'a, S: Simd>(
        &self,
        s: S,
        u: &[T],
        scratch: &'a mut Scratch<T>,
    ) -> (&'a [T], &'a mut [T]) {
        let (z_u, z_x) = scratch.z[1..].split_at_mut(self.inputs);
        for (z, &u) in z_u.iter_mut().zip(u) {
            *z = u * self.input_gain;
        }
        for (z, &x) in z_x.iter_mut().zip(scratch.x.iter()) {
            *z = x * self.state_gain;
        }
        self.matrix.across_units(s, &scratch.z, &mut scratch.drive);
        (&scratch.drive, &mut scratch.x)
    }

    /// Equation 2, x ← (1 − γ) x + γ f(drive).
    #[inline(always)]
    fn respond<S: Simd>(&self, s: S, drive: &[T], x: &mut [T]) {
        let leak = Vector::<S, T>::constant(s, self.leak);
        let kept = leak.like(1.0 - self.leak);
        let each = vectors_mut(s, x).iter_mut().zip(vectors(s, drive));
        macro_rules! leak_in {
            (|$drive:ident| $response:expr) => {
                for (x, &drive) in each {
                    let $drive = Vector::<S, T>::new(s, drive);
                    *x = $response.mul_add(leak, Vector::new(s, *x) * kept).raw();
                }
            };
        }
        match self.response {
            Response::Tanh => leak_in!(|sum| sum.tanh()),
            Response::Identity => leak_in!(|sum| sum),
            // States get squared, so the floor is under half of the least exponent.
            Response::Gaussian => {
                leak_in!(|distance| (leak.like(0.0) - distance).exp(T::LEAST_EXPONENT * 0.45))
            }
        }
    }
}
