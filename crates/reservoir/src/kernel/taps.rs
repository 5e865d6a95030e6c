//! Steps with no state of their own, which read the last few rows of their source.

use pulp::Simd;

use crate::simd::{Vector, vectors, vectors_mut};
use crate::{Delay, Filter, Real, View};

/// A delay line or a filter.
#[derive(Debug, PartialEq)]
pub(crate) struct Taps {
    inputs: usize,
    dilation: usize,
    kind: Kind,
}

#[derive(Debug, PartialEq)]
enum Kind {
    /// Each product is of two earlier outputs.
    Delay {
        lags: usize,
        products: Vec<(u32, u32)>,
    },
    Filter(Filter),
}

impl Taps {
    pub fn delay(delay: &Delay, dilation: usize) -> Self {
        let products = delay.products();
        Self { inputs: delay.inputs, dilation, kind: Kind::Delay { lags: delay.lags, products } }
    }

    pub fn filter(filter: &Filter, inputs: usize, dilation: usize) -> Self {
        let dilation = if filter.view == View::Value { 0 } else { dilation };
        Self { inputs, dilation, kind: Kind::Filter(filter.clone()) }
    }

    /// How many rows before the current one a step reads.
    pub fn history(&self) -> usize {
        match self.kind {
            Kind::Delay { lags, .. } => (lags - 1) * self.dilation,
            Kind::Filter(_) => self.dilation,
        }
    }

    /// One step per lane. `rows` ends with the current row, whose place in its sequence is `step`.
    #[inline(always)]
    pub fn step<S: Simd, T: Real>(&self, s: S, rows: &[T], step: Vector<S, T>, out: &mut [T]) {
        let (rows, out) = (vectors(s, rows), vectors_mut(s, out));
        let back = |lag: usize| &rows[rows.len() - (lag + 1) * self.inputs..][..self.inputs];
        match &self.kind {
            Kind::Delay { lags, products } => {
                for (tap, out) in out.chunks_exact_mut(self.inputs).take(*lags).enumerate() {
                    let begun = step.ge(step.like((tap * self.dilation) as f64));
                    for (out, &u) in out.iter_mut().zip(back(tap * self.dilation)) {
                        *out = Vector::<S, T>::new(s, u).only(begun).raw();
                    }
                }
                for (index, &(a, b)) in (lags * self.inputs..).zip(products) {
                    let (a, b) = (out[a as usize], out[b as usize]);
                    out[index] = (Vector::<S, T>::new(s, a) * Vector::new(s, b)).raw();
                }
            }
            Kind::Filter(filter) => {
                out[..self.inputs].copy_from_slice(back(0));
                if filter.view == View::Mean {
                    for lag in 1..self.dilation {
                        let begun = step.ge(step.like(lag as f64));
                        for (out, &u) in out.iter_mut().zip(back(lag)) {
                            *out = (Vector::<S, T>::new(s, *out) + Vector::new(s, u).only(begun))
                                .raw();
                        }
                    }
                    let share = step.like(1.0)
                        / (step + step.like(1.0)).min(step.like(self.dilation as f64));
                    for out in out.iter_mut() {
                        *out = (Vector::new(s, *out) * share).raw();
                    }
                } else if filter.view != View::Value {
                    let begun = step.ge(step.like(self.dilation as f64));
                    let first = out.len() - self.inputs;
                    let pairs = back(0).iter().zip(back(self.dilation));
                    for (out, (&now, &then)) in out[first..].iter_mut().zip(pairs) {
                        *out =
                            (Vector::<S, T>::new(s, now) - Vector::new(s, then)).only(begun).raw();
                    }
                }
                if let Some(squash) = &filter.squash {
                    for (channel, out) in out.iter_mut().enumerate() {
                        let centred = Vector::new(s, *out) - step.like(squash[[channel, 0]]);
                        let squashed = (centred / step.like(squash[[channel, 1]])).asinh();
                        let centred = squashed - step.like(squash[[channel, 2]]);
                        *out = (centred / step.like(squash[[channel, 3]])).raw();
                    }
                }
            }
        }
    }
}
