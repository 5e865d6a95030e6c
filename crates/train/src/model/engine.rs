//! One member on its way through a sequence, whatever the float type of its states.

use faer::Mat;
use ndarray::Array2;
use sor_reservoir::Real;

use super::Member;
use crate::Context;
use crate::encoding::Encoding;
use crate::readout::apply::{Weights, apply};
use crate::running::{Running, nodes_of};
use crate::transform::{Frame, Inputs};
use crate::windows::Window;

/// The methods of a [`Running`] that a session needs.
pub(super) trait Engine: Send + Sync {
    fn window_rows(&mut self) -> usize;
    fn windows_at_once(&mut self) -> usize;
    /// Runs `window`, and gives the `columns` outputs of each of `rows`.
    fn run(
        &mut self,
        window: &Window,
        rows: &[usize],
        weights: Weights,
        columns: usize,
    ) -> Array2<f64>;
    fn step(&mut self, inputs: &Inputs);
    fn answer(&mut self, inputs: &Inputs, weights: &Mat<f64>, share: f64, outputs: &mut [f64]);
    fn feed(&mut self, outputs: &[f64]);
    fn features(&mut self, inputs: &Inputs) -> (&[f64], Frame<'_>);
    fn each_number(&mut self, visit: &mut dyn FnMut(&mut f64));
    fn fork(&self) -> Box<dyn Engine>;
}

/// `member` before any row.
pub(super) fn compile(member: &Member, encoding: &Encoding, context: &Context) -> Box<dyn Engine> {
    fn start<T: Real>(member: &Member, encoding: &Encoding, context: &Context) -> Box<dyn Engine> {
        let nodes = |network: &_| vec![nodes_of(network, member.variant().layers())];
        Box::new(Running::<T>::new(&member.reservoir, Some(encoding), context, nodes))
    }
    with_precision!(member.reservoir.spec, start(member, encoding, context))
}

impl<T: Real> Engine for Running<T> {
    fn window_rows(&mut self) -> usize {
        self.window_rows()
    }

    fn windows_at_once(&mut self) -> usize {
        self.windows_at_once()
    }

    fn run(
        &mut self,
        window: &Window,
        rows: &[usize],
        weights: Weights,
        columns: usize,
    ) -> Array2<f64> {
        apply(self, window, rows, weights, columns)
    }

    fn step(&mut self, inputs: &Inputs) {
        self.step(inputs);
    }

    fn answer(&mut self, inputs: &Inputs, weights: &Mat<f64>, share: f64, outputs: &mut [f64]) {
        self.answer(inputs, weights, share, outputs);
    }

    fn feed(&mut self, outputs: &[f64]) {
        self.feed(outputs);
    }

    fn features(&mut self, inputs: &Inputs) -> (&[f64], Frame<'_>) {
        self.features(0, inputs)
    }

    fn each_number(&mut self, visit: &mut dyn FnMut(&mut f64)) {
        self.each_number(visit);
    }

    fn fork(&self) -> Box<dyn Engine> {
        Box::new(self.clone())
    }
}

impl Clone for Box<dyn Engine> {
    fn clone(&self) -> Self {
        self.fork()
    }
}

impl Member {
    /// Runs `window` on its `engine`, and gives the `columns` outputs of each of `rows`.
    pub(super) fn run(
        &self,
        engine: &mut dyn Engine,
        window: &Window,
        rows: &[usize],
        columns: usize,
    ) -> Array2<f64> {
        let each = Vec::from_iter([&self.readout.weights].into_iter().chain(&self.readout.opening));
        let (steps, washout) = (window.chunk.steps(), self.washout());
        let choices = (each.len() > 1)
            .then(|| Vec::from_iter(rows.iter().map(|&row| u8::from(steps[row] < washout))));
        engine.run(window, rows, Weights { each: &each, choices: choices.as_deref() }, columns)
    }
}
