//! Intrinsic plasticity: each ESN unit learns a gain a and a bias b that bring its output
//! y = tanh(a z + b) toward a Gaussian of mean 0 and deviation σ, with z its weighted sum.
//!
//! ```text
//! Δb = −η (y / σ²) (2σ² + 1 − y²)
//! Δa = η / a + Δb z
//! ```

use pulp::Simd;

use super::cell::{RecurrentCell, Scratch};
use crate::buffer::Buffer;
use crate::simd::Vector;
use crate::{Esn, Isa, Real, Schedule};

/// The rule divides by the gain, so the gain stays above this.
const LEAST_GAIN: f64 = 1e-3;

/// An ESN that is learning its gains and biases.
#[derive(Debug)]
pub struct Plasticity<T: Real> {
    isa: Isa,
    esn: Esn,
    cell: RecurrentCell<T>,
    scratch: Scratch<T>,
    /// The last `dilation` states, each at its step modulo the dilation.
    states: Vec<Buffer<T>>,
    gain: Buffer<T>,
    bias: Buffer<T>,
    sigma: f64,
    rate: Schedule,
}

impl<T: Real> Plasticity<T> {
    /// Starts from gain 1 and bias 0.
    pub fn new(esn: Esn, dilation: usize, sigma: f64, rate: Schedule, isa: Isa) -> Self {
        let cell = RecurrentCell::esn(&esn, dilation, isa);
        let scratch = cell.scratch(1);
        let (bias, mut gain) = (scratch.x.clone(), scratch.x.clone());
        gain.fill(T::one());
        let states = vec![bias.clone(); dilation];
        Self { isa, esn, cell, scratch, states, gain, bias, sigma, rate }
    }

    /// Learns from row-major `inputs`. `steps` gives each row's place in its sequence.
    pub fn learn(&mut self, inputs: &[T], steps: &[usize]) {
        dispatch!(unpaired self.isa, |s| {
            for (u, &step) in inputs.chunks_exact(self.cell.inputs).zip(steps) {
                let slot = step % self.states.len();
                std::mem::swap(&mut self.scratch.x, &mut self.states[slot]);
                if step < self.states.len() {
                    self.scratch.x.fill(T::zero());
                }
                self.step(s, u);
                std::mem::swap(&mut self.scratch.x, &mut self.states[slot]);
            }
        });
    }

    #[inline(always)]
    fn step<S: Simd>(&mut self, s: S, u: &[T]) {
        let rate = Vector::<S, T>::constant(s, self.rate.advance());
        let variance = self.sigma * self.sigma;
        let (drive, x) = self.cell.drive_units(s, u, &mut self.scratch);
        for k in 0..self.cell.units.div_ceil(Vector::<S, T>::LANES) {
            let z = Vector::load(s, drive, k);
            let (gain, bias) = (Vector::load(s, &self.gain, k), Vector::load(s, &self.bias, k));
            let y = gain.mul_add(z, bias).tanh();
            let shift = rate * y * y.like(-1.0 / variance) * (y.like(2.0 * variance + 1.0) - y * y);
            (bias + shift).store(&mut self.bias, k);
            shift.mul_add(z, gain + rate / gain).max(y.like(LEAST_GAIN)).store(&mut self.gain, k);
            let kept = Vector::load(s, x, k) * y.like(1.0 - self.esn.leak);
            y.mul_add(y.like(self.esn.leak), kept).store(x, k);
        }
    }

    /// An ordinary ESN, with the gains and biases folded into its weights.
    pub fn finish(self) -> Esn {
        let mut esn = self.esn;
        for (unit, mut row) in esn.w_in.rows_mut().into_iter().enumerate() {
            row *= self.gain[unit].wide();
            row[0] += self.bias[unit].wide();
        }
        Esn { w: esn.w.scaled_rows(|unit| self.gain[unit].wide()), ..esn }
    }
}
