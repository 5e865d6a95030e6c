//! One step of a frozen reservoir: equations 1 to 3.
//!
//! Both kinds of unit apply a matrix to z = [1; u(n); x(n−1)], pass the result through a function
//! and leak. An SOR scales u and its weights by √α, and x and its weights by √β, so that equation
//! 3's exponent is a single squared distance.

use pulp::Simd;

use super::product::{Matrix, Sink};
use crate::buffer::Buffer;
use crate::simd::{Vector, vectors, vectors_mut};
use crate::{Activation, Esn, Isa, Real, Sor};

/// Added to each bias, so that an undriven state decays to this and not into denormals.
const RESTING_DRIVE: f64 = 1e-17;

/// The function of a unit. Plain numbers, so that each can have a loop of its own.
type Response = u8;
const TANH: Response = 0;
const IDENTITY: Response = 1;
const GAUSSIAN: Response = 2;
/// With a leak of 1, where the last state needs no second look.
const TANH_ALONE: Response = 3;

/// Evaluates `$body` with `$constant` bound to the value of `$response`.
macro_rules! with_response {
    ($response:expr, |$constant:ident| $body:expr) => {
        with_response!($response, $constant, $body, TANH IDENTITY GAUSSIAN TANH_ALONE)
    };
    ($response:expr, $constant:ident, $body:expr, $($each:ident)*) => {
        match $response {
            $($each => {
                const $constant: Response = $each;
                $body
            })*
            _ => unreachable!("there is no other response"),
        }
    };
}

/// A reservoir, packed for one vector width.
#[derive(Debug)]
pub(crate) struct RecurrentCell<T> {
    matrix: Matrix<T>,
    response: Response,
    input_gain: T,
    state_gain: T,
    leak: f64,
    /// The state before a sequence starts, if that is not zero.
    pub start: Option<Vec<T>>,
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

impl<T: Real> RecurrentCell<T> {
    pub fn esn(esn: &Esn, dilation: usize, isa: Isa) -> Self {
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
            matrix: Matrix::new(&rows, driven, false, isa),
            response: match esn.activation {
                Activation::Tanh if esn.leak == 1.0 => TANH_ALONE,
                Activation::Tanh => TANH,
                Activation::Identity => IDENTITY,
            },
            input_gain: T::one(),
            state_gain: T::one(),
            leak: esn.leak,
            start: esn
                .start
                .as_ref()
                .map(|start| start.iter().map(|&value| T::of(value)).collect()),
            inputs: driven - 1,
            units,
            dilation,
        }
    }

    pub fn sor(sor: &Sor, dilation: usize, isa: Isa) -> Self {
        let (units, inputs) = sor.v_in.dim();
        let (input_gain, state_gain) = (T::of(sor.alpha.sqrt()), T::of(sor.beta.sqrt()));
        let row = |unit: usize| {
            let v_in = sor.v_in.row(unit).into_iter().map(|v| v * input_gain.wide());
            let v = sor.v.row(unit).into_iter().map(|v| v * state_gain.wide());
            std::iter::once(1.0).chain(v_in).chain(v).enumerate().collect()
        };
        let rows: Vec<_> = (0..units).map(row).collect();
        Self {
            matrix: Matrix::new(&rows, 1 + inputs, true, isa),
            response: GAUSSIAN,
            input_gain,
            state_gain,
            leak: sor.leak,
            start: None,
            inputs,
            units,
            dilation,
        }
    }

    /// Whether a step of one series has to go entry by entry.
    pub fn is_sparse(&self) -> bool {
        self.matrix.is_sparse()
    }

    /// Working memory for `series` series at once.
    pub fn scratch(&self, series: usize) -> Scratch<T> {
        let mut z = Buffer::zeros((1 + self.inputs + self.units) * series);
        z[..series].fill(T::one());
        let padded = self.matrix.padded_rows;
        Scratch { z, drive: Buffer::zeros(padded * series), x: Buffer::zeros(padded) }
    }

    /// Steps one series per lane, from `previous` or, at the first `steps` of a sequence, from the start.
    #[inline(always)]
    pub fn step_series<S: Simd>(
        &self,
        s: S,
        (u, previous, steps): (&[T], &[T], Vector<S, T>),
        next: &mut [T],
        scratch: &mut Scratch<T>,
    ) {
        let (zero, dilation) = (steps.like(0.0), steps.like(self.dilation as f64));
        let mut begun = steps.ge(dilation);
        let (z_u, z_x) = vectors_mut(s, &mut scratch.z).split_at_mut(1 + self.inputs);
        for (z, &u) in z_u[1..].iter_mut().zip(vectors(s, u)) {
            *z = (Vector::new(s, u) * Vector::splat(s, self.input_gain)).raw();
        }
        let (mut previous, next) = (vectors(s, previous), vectors_mut(s, next));
        let z_x = if self.state_gain.is_one() && (dilation - steps).largest() <= T::zero() {
            previous
        } else if let Some(start) = &self.start {
            for ((z, &x), &start) in z_x.iter_mut().zip(previous).zip(start) {
                *z = Vector::new(s, x).when(begun, Vector::splat(s, start)).raw();
            }
            (previous, begun) = (z_x, zero.ge(zero));
            previous
        } else {
            for (z, &x) in z_x.iter_mut().zip(previous) {
                *z = (Vector::new(s, x).only(begun) * Vector::splat(s, self.state_gain)).raw();
            }
            z_x
        };
        let (previous, unfinished) = (&previous[..next.len()], vectors_mut(s, &mut scratch.drive));
        with_response!(self.response, |RESPONSE| {
            let leak = Leak::<S, T, RESPONSE>::new(s, self.leak);
            let mut step = Step { s, leak, previous, begun, next, unfinished };
            self.matrix.across_series(s, (z_u, z_x), &mut step)
        });
    }

    /// Steps `scratch.x`, with units in the lanes.
    #[inline(always)]
    pub fn step_units<S: Simd>(&self, s: S, u: &[T], scratch: &mut Scratch<T>) {
        let (drive, x) = self.drive_units(s, u, scratch);
        let x = &mut x[..self.units.next_multiple_of(Vector::<S, T>::LANES)];
        with_response!(self.response, |RESPONSE| {
            let leak = Leak::<S, T, RESPONSE>::new(s, self.leak);
            for (x, &drive) in vectors_mut(s, x).iter_mut().zip(vectors(s, drive)) {
                *x = leak.next(Vector::new(s, *x), Vector::new(s, drive)).raw();
            }
        });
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
        self.matrix.across_units(s, (&scratch.z, 1 + self.inputs), &mut scratch.drive);
        (&scratch.drive, &mut scratch.x)
    }
}

/// γ and 1 − γ, for units with the function `RESPONSE`.
struct Leak<S: Simd, T: Real, const RESPONSE: Response>(Vector<S, T>, Vector<S, T>);

impl<S: Simd, T: Real, const RESPONSE: Response> Leak<S, T, RESPONSE> {
    #[inline(always)]
    fn new(s: S, leak: f64) -> Self {
        Self(Vector::constant(s, leak), Vector::constant(s, 1.0 - leak))
    }

    /// Equation 2, (1 − γ) x + γ f(drive).
    #[inline(always)]
    fn next(&self, x: Vector<S, T>, drive: Vector<S, T>) -> Vector<S, T> {
        let response = match RESPONSE {
            TANH_ALONE => return drive.tanh(),
            TANH => drive.tanh(),
            // States get squared, so the floor is under half of the least exponent.
            GAUSSIAN => (drive.like(0.0) - drive).exp(T::LEAST_EXPONENT * 0.45),
            _ => drive,
        };
        response.mul_add(self.0, x * self.1)
    }
}

/// Turns each unit's drive into its next state, with series in the lanes.
struct Step<'a, S: Simd, T: Real, const RESPONSE: Response> {
    s: S,
    leak: Leak<S, T, RESPONSE>,
    previous: &'a [T::Raw<S>],
    begun: T::Mask<S>,
    next: &'a mut [T::Raw<S>],
    unfinished: &'a mut [T::Raw<S>],
}

impl<S: Simd, T: Real, const RESPONSE: Response> Sink<S, T> for Step<'_, S, T, RESPONSE> {
    const DISTANCE: bool = RESPONSE == GAUSSIAN;

    #[inline(always)]
    fn unfinished(&mut self) -> &mut [T::Raw<S>] {
        self.unfinished
    }

    #[inline(always)]
    fn take(&mut self, unit: usize, drive: Vector<S, T>) {
        if let Some(next) = self.next.get_mut(unit) {
            let x = Vector::new(self.s, self.previous[unit]).only(self.begun);
            *next = self.leak.next(x, drive).raw();
        }
    }
}
