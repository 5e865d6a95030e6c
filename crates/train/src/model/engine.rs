//! One member on its way through a sequence, whatever the float type of its states.

use faer::Mat;
use ndarray::{Array2, aview1};
use sor_reservoir::Real;

use super::Member;
use crate::Context;
use crate::encoding::Encoding;
use crate::readout::apply::{Weights, apply};
use crate::running::{Running, nodes_of};
use crate::transform::{Frame, Inputs};
use crate::windows::Window;

pub(super) trait Engine: Send + Sync {
    fn window_rows(&mut self) -> usize;

    /// Runs `window`, and gives the `columns` outputs of each of `rows`.
    fn run(
        &mut self,
        window: &Window,
        rows: &[usize],
        weights: &Mat<f64>,
        columns: usize,
    ) -> Array2<f64>;

    /// Advances by the first row of `inputs`.
    fn step(&mut self, inputs: &Inputs);

    /// After that step: adds `share` times each of its outputs to `outputs`.
    fn read(&mut self, inputs: &Inputs, weights: &Mat<f64>, share: f64, outputs: &mut [f64]);

    /// After that step: the features of the first channel with a 1, and its frame.
    fn features(&mut self, inputs: &Inputs) -> (&[f64], Frame<'_>);

    fn each_number(&mut self, visit: &mut dyn FnMut(&mut f64));
    fn fork(&self) -> Box<dyn Engine>;
}

#[derive(Clone)]
struct Compiled<T: Real> {
    running: Running<T>,
    features: Vec<f64>,
    outputs: Vec<f64>,
}

/// `member` before any row.
pub(super) fn compile(member: &Member, encoding: &Encoding, context: &Context) -> Box<dyn Engine> {
    fn start<T: Real>(member: &Member, encoding: &Encoding, context: &Context) -> Box<dyn Engine> {
        let nodes = |network: &_| vec![nodes_of(network, member.variant().layers())];
        let running = Running::<T>::new(&member.reservoir, Some(encoding), context, nodes);
        Box::new(Compiled { running, features: Vec::new(), outputs: Vec::new() })
    }
    with_precision!(member.reservoir.spec, start(member, encoding, context))
}

/// Writes the `features` of `channel` and a 1, and returns its frame.
#[inline]
fn gather<'a, T: Real>(
    running: &'a Running<T>,
    channel: usize,
    inputs: &Inputs,
    features: &mut Vec<f64>,
) -> Frame<'a> {
    features.clear();
    let (carry, transform) = (running.read(channel, features), &running.reservoir.transform);
    let mut frame = Frame::new(transform, &running.channels[channel]);
    if frame.moves() {
        frame.add(transform, carry, inputs, 0);
        features.extend(frame.features(0).iter().map(|&feature| f64::from(feature)));
    }
    features.push(1.0);
    frame
}

impl<T: Real> Engine for Compiled<T> {
    fn window_rows(&mut self) -> usize {
        self.running.window_rows()
    }

    fn run(
        &mut self,
        window: &Window,
        rows: &[usize],
        weights: &Mat<f64>,
        columns: usize,
    ) -> Array2<f64> {
        apply(
            &mut self.running,
            window,
            rows,
            Weights { each: &[weights.as_ref()], choices: None },
            columns,
        )
    }

    fn step(&mut self, inputs: &Inputs) {
        self.running.step(inputs);
    }

    fn read(&mut self, inputs: &Inputs, weights: &Mat<f64>, share: f64, outputs: &mut [f64]) {
        for channel in 0..self.running.channels.len() {
            let frame = gather(&self.running, channel, inputs, &mut self.features);
            self.outputs.clear();
            self.outputs.extend(
                (0..weights.ncols())
                    .map(|k| aview1(&self.features).dot(&aview1(weights.col_as_slice(k)))),
            );
            frame.decode(0, &mut self.outputs);
            frame
                .channel
                .outputs
                .iter()
                .zip(&self.outputs)
                .for_each(|(own, value)| outputs[own.column] += share * value);
        }
    }

    fn features(&mut self, inputs: &Inputs) -> (&[f64], Frame<'_>) {
        let frame = gather(&self.running, 0, inputs, &mut self.features);
        (&self.features, frame)
    }

    fn each_number(&mut self, visit: &mut dyn FnMut(&mut f64)) {
        self.running.each_number(visit);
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
