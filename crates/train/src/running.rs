//! A reservoir that is compiled and on its way through some data. Fitting, batch prediction, live
//! use and free running all go through here.

use std::sync::Arc;

use faer::Mat;
use ndarray::aview1;
use rand::RngExt;
use sor_reservoir::{Block, Network, NodeId, Real, Runner, State, random};

use crate::encoding::Encoding;
use crate::transform::{Carry, Channel, Frame, Inputs};
use crate::windows::Window;
use crate::{Context, Reservoir};

const HISTORY_WINDOW: usize = 32_768;

/// The transform and the layers, with a state for each channel.
pub(crate) struct Running<T: Real> {
    pub reservoir: Reservoir,
    pub network: Arc<Network<T>>,
    /// The nodes that are shown, group by group.
    pub groups: Vec<Vec<NodeId>>,
    pub channels: Arc<[Channel]>,
    /// For a forecaster that feeds itself: the inputs that it forecasts.
    pub fed: Option<Arc<[usize]>>,
    states: Vec<(Carry, State<T>)>,
    /// Made for the first window, since single steps need none of its memory.
    runner: Option<Runner<Arc<Network<T>>, T>>,
    drive: Vec<T>,
    /// The features of the last step that was answered, and its outputs.
    features: Vec<f64>,
    outputs: Vec<f64>,
    /// The deviation of the noise that is added to what the layers see of a window.
    pub noise: f64,
}

impl<T: Real> Clone for Running<T> {
    fn clone(&self) -> Self {
        let Self { reservoir, network, groups, channels, states, .. } = self;
        let (reservoir, network, groups) = (reservoir.clone(), network.clone(), groups.clone());
        Self {
            reservoir,
            network,
            groups,
            channels: channels.clone(),
            fed: self.fed.clone(),
            states: states.clone(),
            runner: None,
            drive: Vec::new(),
            features: Vec::new(),
            outputs: Vec::new(),
            noise: 0.0,
        }
    }
}

impl<T: Real> Running<T> {
    /// Before any row. `groups` picks the nodes to show. With an `encoding`, the channels are those
    /// that give its outputs.
    pub fn new(
        reservoir: &Reservoir,
        encoding: Option<&Encoding>,
        context: &Context,
        groups: impl FnOnce(&Network<T>) -> Vec<Vec<NodeId>>,
    ) -> Self {
        let network = Arc::new(Network::new(&reservoir.stack, context.isa));
        let fed = encoding.and_then(|own| own.fed_by(&reservoir.spec)).map(Arc::from);
        let encoding = encoding.map(|own| own.fitted_by(&reservoir.spec));
        let channels: Arc<[Channel]> = reservoir
            .transform
            .channels(encoding.as_ref().zip(Some(&reservoir.spec.readout)))
            .into();
        let states = channels
            .iter()
            .map(|channel| (reservoir.transform.carry(channel), network.state()))
            .collect();
        Self {
            reservoir: reservoir.clone(),
            groups: groups(&network),
            network,
            channels,
            fed,
            states,
            runner: None,
            drive: Vec::new(),
            features: Vec::new(),
            outputs: Vec::new(),
            noise: 0.0,
        }
    }

    fn runner(&mut self) -> &mut Runner<Arc<Network<T>>, T> {
        self.runner.get_or_insert_with(|| Runner::new(self.network.clone(), self.groups.clone()))
    }

    /// How many rows a window should have.
    pub fn window_rows(&mut self) -> usize {
        let (rows, transform) = (self.runner().window_rows(), &self.reservoir.transform);
        // Few of these rows are read, so longer windows would only take more memory.
        let rows = if transform.history.is_some() { rows.min(HISTORY_WINDOW) } else { rows };
        if transform.per_column || transform.local.is_some() {
            crate::windows::shortened(rows, transform.inputs.len() * size_of::<f64>())
        } else {
            rows
        }
    }

    /// How many windows it should be given at once. Channels take turns, noise is drawn and history
    /// is followed window by window, so for those it is one.
    pub fn windows_at_once(&mut self) -> usize {
        let is_plain = self.channels.len() == 1
            && self.noise == 0.0
            && self.fed.is_none()
            && self.reservoir.transform.history.is_none();
        if is_plain { self.runner().windows_at_once() } else { 1 }
    }

    /// Runs `window`, one channel after the other and with its targets as any feedback.
    /// `wanted` gives the rows of a channel, in order,
    /// whose [`Frame`] is needed. `visit` gets one of `groups`, which stand for the groups of nodes,
    /// the channel's number and frame, and some of the group's blocks in order.
    pub fn run<G: Send>(
        &mut self,
        window: &Window,
        mut wanted: impl FnMut(usize) -> Vec<usize>,
        groups: &mut [G],
        visit: impl Fn(&mut G, usize, &Frame, &[Block<T>]) + Sync,
    ) {
        self.runner();
        let (Some(runner), transform, visit) =
            (&mut self.runner, &self.reservoir.transform, &visit)
        else {
            return;
        };
        let walls = transform.walls(&window.chunk);
        let inputs = Inputs::teaching(&window.chunk, &walls);
        for (index, (channel, (carry, state))) in
            self.channels.iter().zip(&mut self.states).enumerate()
        {
            let (mut drive, frame) = transform.window(
                channel,
                carry,
                (&inputs, window.rows),
                || wanted(index),
                self.network.isa(),
            );
            if self.noise > 0.0 {
                let mut stream = random::stream(
                    self.reservoir.spec.seed,
                    &format!("noise/{}/{index}", window.first_row),
                );
                let reach = self.noise * 3f64.sqrt();
                drive
                    .iter_mut()
                    .for_each(|value| *value += T::of(stream.random_range(-reach..=reach)));
            }
            let frame = &frame;
            let visitors = groups
                .iter_mut()
                .map(|group| move |blocks: &[Block<T>]| visit(group, index, frame, blocks));
            runner.trade(state);
            runner.run(
                drive.view(),
                (&inputs.steps[..window.rows], &window.cuts),
                &mut visitors.collect::<Vec<_>>(),
            );
            runner.trade(state);
        }
    }

    /// Advances every channel by the first row of `inputs`.
    #[inline]
    pub fn step(&mut self, inputs: &Inputs) {
        self.drive.clear();
        for (channel, (carry, state)) in self.channels.iter().zip(&mut self.states) {
            if inputs.steps[0] == 0 {
                state.restart();
            }
            self.reservoir.transform.step(channel, carry, inputs, 0, &mut self.drive);
        }
        match &mut self.states[..] {
            [(_, only)] => self.network.step(only, &self.drive),
            all => self.network.step_each(
                &mut Vec::from_iter(all.iter_mut().map(|(_, state)| state)),
                &self.drive,
            ),
        }
    }

    /// Sets the layers' states to zero, and leaves the transform's be.
    pub fn forget(&mut self) {
        self.states.iter_mut().for_each(|(_, state)| state.restart());
    }

    /// After a step: what the nodes of a `group` gave for the first channel.
    pub fn values(&self, group: usize) -> impl Iterator<Item = T> {
        self.groups[group].iter().flat_map(|&node| self.states[0].1.output(node)).copied()
    }

    /// After a step: the features of `channel` with a 1, and its frame.
    #[inline]
    pub fn features(&mut self, channel: usize, inputs: &Inputs) -> (&[f64], Frame<'_>) {
        let mut features = std::mem::take(&mut self.features);
        let frame = Self::gather(
            (&self.reservoir, &self.channels[channel]),
            &self.groups[0],
            &self.states[channel],
            inputs,
            &mut features,
        );
        self.features = features;
        (&self.features, frame)
    }

    #[inline]
    fn gather<'a>(
        (reservoir, channel): (&Reservoir, &'a Channel),
        nodes: &[NodeId],
        (carry, state): &(Carry, State<T>),
        inputs: &Inputs,
        features: &mut Vec<f64>,
    ) -> Frame<'a> {
        features.clear();
        nodes
            .iter()
            .for_each(|&node| features.extend(state.output(node).iter().map(|value| value.wide())));
        let mut frame = Frame::new(&reservoir.transform, channel);
        if frame.moves() {
            frame.add(&reservoir.transform, carry, inputs, 0);
            features.extend(frame.features(0).iter().map(|&feature| f64::from(feature)));
        }
        features.push(1.0);
        frame
    }

    /// After a step: adds `share` times what `weights` make of it to `outputs`, and feeds that back if
    /// the transform asks for it.
    #[inline]
    pub fn answer(&mut self, inputs: &Inputs, weights: &Mat<f64>, share: f64, outputs: &mut [f64]) {
        if self.fed.is_none() {
            return self.read(inputs, weights, share, outputs);
        }
        let mut own = vec![0.0; outputs.len()];
        self.clone().roll(inputs, weights, &mut own);
        outputs.iter_mut().zip(own).for_each(|(output, own)| *output += share * own);
    }

    /// As [`Running::answer`], with no more steps than the readout itself gives.
    #[inline]
    pub fn read(&mut self, inputs: &Inputs, weights: &Mat<f64>, share: f64, outputs: &mut [f64]) {
        for (channel, own) in self.channels.iter().zip(&self.states) {
            let frame = Self::gather(
                (&self.reservoir, channel),
                &self.groups[0],
                own,
                inputs,
                &mut self.features,
            );
            self.outputs.clear();
            self.outputs.extend(
                (channel.first_weight..channel.first_weight + channel.outputs.len())
                    .map(|k| aview1(&self.features).dot(&aview1(weights.col_as_slice(k)))),
            );
            frame.decode(0, &mut self.outputs);
            channel
                .outputs
                .iter()
                .zip(&self.outputs)
                .for_each(|(own, value)| outputs[own.column] += share * value);
        }
        if self.feeds_back() {
            let outputs = std::mem::take(&mut self.outputs);
            self.feed(&outputs);
            self.outputs = outputs;
        }
    }

    /// Whether the layers see the last outputs, so that every step has to be answered.
    #[inline]
    pub fn feeds_back(&self) -> bool {
        !self.reservoir.transform.feedback.is_empty()
    }

    /// Has the next step see those of `outputs` that are known, if the layers see any.
    #[inline]
    pub fn feed(&mut self, outputs: &[f64]) {
        if self.feeds_back()
            && let (Carry::Last(last), _) = &mut self.states[0]
        {
            self.reservoir.transform.feed(last, outputs);
        }
    }

    /// Shows `visit` each number that it remembers, to be stored or set.
    pub fn each_number(&mut self, visit: &mut dyn FnMut(&mut f64)) {
        for (carry, state) in &mut self.states {
            carry.each_number(visit);
            state.each_number(visit);
        }
    }
}

/// The nodes of `layers`, side by side. Layer 0 is the input.
pub(crate) fn nodes_of<T: Real>(
    network: &Network<T>,
    layers: impl IntoIterator<Item = usize>,
) -> Vec<NodeId> {
    layers.into_iter().flat_map(|layer| network.parts(layer)).copied().collect()
}
