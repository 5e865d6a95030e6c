//! A model that takes one row at a time.

use std::ops::Range;
use std::sync::Arc;

use ndarray::{Array2, aview1};
use sor_reservoir::{Block, Network, NodeId, Real, Runner, State};
use sor_table::Chunk;

use super::Model;
use super::online::Online;
use crate::encoding::Place;
use crate::{Context, Error, Reservoir, Result};

/// A reservoir's states, whatever their float type.
pub(crate) trait Engine: Send {
    fn restart(&mut self);
    fn step(&mut self, reservoir: &Reservoir, inputs: &[f64]);
    /// Appends what the chosen layers gave for `channel`.
    fn read(&self, channel: usize, values: &mut Vec<f64>);
    /// Advances over all of `chunk` on the fast path, with nothing to read.
    fn skip(&mut self, reservoir: &Reservoir, chunk: &Chunk);
    fn fork(&self) -> Box<dyn Engine>;
}

#[derive(Clone)]
struct States<T: Real> {
    network: Arc<Network<T>>,
    nodes: Vec<NodeId>,
    channels: Vec<Range<usize>>,
    states: Vec<State<T>>,
    scaled: Vec<T>,
}

impl Reservoir {
    /// States at zero for each of `channels`, from which `layers` can be read.
    pub(crate) fn engine(
        &self,
        layers: &[usize],
        channels: Vec<Range<usize>>,
        context: &Context,
    ) -> Box<dyn Engine> {
        fn start<T: Real>(
            reservoir: &Reservoir,
            layers: &[usize],
            channels: Vec<Range<usize>>,
            context: &Context,
        ) -> Box<dyn Engine> {
            let network = Arc::new(Network::<T>::new(&reservoir.stack, context.isa));
            let nodes = layers.iter().flat_map(|&layer| network.parts(layer)).copied().collect();
            Box::new(States {
                states: vec![network.state(); channels.len()],
                network,
                nodes,
                channels,
                scaled: Vec::new(),
            })
        }
        with_precision!(self.spec, start(self, layers, channels, context))
    }
}

impl<T: Real> Engine for States<T> {
    fn restart(&mut self) {
        self.states.iter_mut().for_each(State::restart);
    }

    fn step(&mut self, reservoir: &Reservoir, inputs: &[f64]) {
        for (columns, state) in self.channels.iter().zip(&mut self.states) {
            self.scaled.clear();
            self.scaled.extend(columns.clone().map(|column| {
                crate::reservoir::scale::<T>(inputs[column], reservoir.scaling(column))
            }));
            self.network.step(state, &self.scaled);
        }
    }

    fn read(&self, channel: usize, values: &mut Vec<f64>) {
        for &node in &self.nodes {
            values.extend(self.states[channel].output(node).iter().map(|value| value.wide()));
        }
    }

    fn skip(&mut self, reservoir: &Reservoir, chunk: &Chunk) {
        for (columns, state) in self.channels.iter().zip(&mut self.states) {
            let mut runner = Runner::resume(&self.network, Vec::new(), state.clone());
            runner.run(
                reservoir.scaled(chunk.inputs.view(), columns.clone(), self.network.isa()).view(),
                chunk.steps(),
                &mut [] as &mut [fn(&[Block<T>])],
            );
            *state = runner.into_state();
        }
    }

    fn fork(&self) -> Box<dyn Engine> {
        Box::new(self.clone())
    }
}

/// A model and its state, for one series as it arrives. Its memory stays constant.
pub struct Live<'a> {
    pub(super) model: &'a Model,
    engine: Box<dyn Engine>,
    online: Option<Online>,
    places: Vec<Vec<Place>>,
    features: Vec<f64>,
    outputs: Vec<f64>,
    step: usize,
}

impl<'a> Live<'a> {
    /// The state before a sequence starts. A classifier has no output per step, and is refused.
    pub fn new(model: &'a Model, context: &Context) -> Result<Self> {
        if model.readout.pooling.is_some() {
            return Err(Error::Spec(
                "a classifier answers whole sequences, and not single steps".into(),
            ));
        }
        let channels = model.encoding.channels(&model.reservoir);
        Ok(Self {
            model,
            places: (0..channels.len()).map(|channel| model.encoding.places(channel)).collect(),
            engine: model.reservoir.engine(&model.variant().layers(), channels, context),
            online: Online::new(model),
            features: Vec::new(),
            outputs: vec![0.0; model.encoding.columns()],
            step: 0,
        })
    }

    /// Starts a new sequence.
    pub fn restart(&mut self) {
        self.engine.restart();
        self.online.iter_mut().for_each(Online::restart);
        self.step = 0;
    }

    /// Takes a value for each input, and returns the outputs as
    /// [`Predictions::outputs`](super::Predictions::outputs) orders them.
    pub fn step(&mut self, inputs: &[f64]) -> &[f64] {
        self.engine.step(&self.model.reservoir, inputs);
        self.step += 1;
        let weights =
            self.online.as_ref().map_or(&self.model.readout.weights, |online| &online.weights);
        for (channel, places) in self.places.iter().enumerate() {
            self.features.clear();
            self.engine.read(channel, &mut self.features);
            self.features.push(1.0);
            for (k, &(column, mean, scale)) in places.iter().enumerate() {
                self.outputs[column] =
                    mean + scale * aview1(&self.features).dot(&aview1(weights.col_as_slice(k)));
            }
        }
        &self.outputs
    }

    /// Tells a readout that goes on learning what the last step's targets were: numbers, or an
    /// indicator per class. For a forecast they are that step's own values. NaN means unknown.
    pub fn learn(&mut self, targets: &[f64]) {
        if let Some(online) = &mut self.online {
            let settled = self.step > self.model.washout();
            online.observe(settled.then_some(&self.features), targets, &self.places[0]);
        }
    }

    /// The model, with whatever it has learned since [`Live::new`].
    pub fn into_model(self) -> Model {
        let mut model = self.model.clone();
        if let Some(online) = self.online {
            (model.readout.weights, model.readout.inverse) = (online.weights, Some(online.inverse));
        }
        model
    }

    /// Predicts each row of `chunk`, and learns from it afterwards.
    pub(super) fn run(&mut self, chunk: &Chunk) -> Array2<f64> {
        let encoding = &self.model.encoding;
        let (values, codes, classes) =
            (encoding.values(chunk), encoding.codes(chunk), encoding.classes.len());
        let mut outputs = Array2::zeros((chunk.rows(), encoding.columns()));
        for (row, &step) in chunk.steps().iter().enumerate() {
            if step == 0 {
                self.restart();
            }
            outputs
                .row_mut(row)
                .assign(&aview1(self.step(chunk.inputs.row(row).as_slice().expect("row-major"))));
            if self.online.is_some() {
                let indicator = |class| {
                    if codes[row] < classes { f64::from(codes[row] == class) } else { f64::NAN }
                };
                self.learn(
                    &(0..classes)
                        .map(indicator)
                        .chain(values.row(row).iter().copied())
                        .collect::<Vec<_>>(),
                );
            }
        }
        outputs
    }

    /// As [`Live::run`], where only the last row's outputs matter.
    pub(super) fn catch_up(&mut self, chunk: &Chunk) {
        let skipped =
            if self.online.is_none() && chunk.rows() > 1024 { chunk.rows() - 1 } else { 0 };
        if skipped > 0 {
            self.engine.skip(&self.model.reservoir, &chunk.slice(0..skipped));
            self.step = chunk.step[skipped - 1] + 1;
        }
        self.run(&chunk.slice(skipped..chunk.rows()));
    }

    /// The outputs of the last step.
    pub(super) fn outputs(&self) -> &[f64] {
        &self.outputs
    }
}

impl Clone for Live<'_> {
    fn clone(&self) -> Self {
        let Self { model, engine, online, places, features, outputs, step } = self;
        let (online, places, features, outputs) =
            (online.clone(), places.clone(), features.clone(), outputs.clone());
        Self { model, engine: engine.fork(), online, places, features, outputs, step: *step }
    }
}
