//! A stack packed for running, and its pure step.

use std::ops::Range;

use rayon::prelude::*;

use crate::buffer::Buffer;
use crate::kernel::cell::{RecurrentCell, Scratch};
use crate::kernel::fading::Fading;
use crate::kernel::taps::Taps;
use crate::simd::Vector;
use crate::{Body, Filter, Isa, Part, Real, Stack};

/// Fewer states than this gain nothing from being moved into the lanes.
const LEAST_TOGETHER: usize = 4;

/// Places in a sequence are held as floats, and level off here, where `f32` stops counting.
pub(crate) const LAST_COUNTED_STEP: usize = 1 << 24;

/// Names the input or one part of a [`Network`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeId(pub(crate) usize);

#[derive(Debug)]
pub(crate) enum Operation<T> {
    Input,
    /// The sources side by side.
    Join,
    Taps(Taps),
    Pool(Fading<T>),
    Recurrent(RecurrentCell<T>),
}

#[derive(Debug)]
pub(crate) struct Node<T> {
    pub operation: Operation<T>,
    pub sources: Vec<usize>,
    pub width: usize,
}

/// A [`Stack`] packed for the float type `T` and one instruction set.
#[derive(Debug)]
pub struct Network<T> {
    pub(crate) isa: Isa,
    /// In an order where each node follows its sources.
    pub(crate) nodes: Vec<Node<T>>,
    parts: Vec<Vec<NodeId>>,
}

/// Everything that a network remembers of a sequence so far.
#[derive(Clone, Debug)]
pub struct State<T: Real> {
    /// The place of the next row in its sequence.
    pub(crate) step: usize,
    /// Per node, oldest row first: a reservoir's last states, the last inputs of taps, or a pool's memory.
    pub(crate) histories: Vec<Vec<T>>,
    outputs: Vec<Vec<T>>,
    scratch: Vec<Option<Scratch<T>>>,
}

impl<T: Real> State<T> {
    /// Starts a new sequence, from x = 0.
    pub fn restart(&mut self) {
        self.step = 0;
    }

    /// Shows `visit` each number that it remembers, to be stored or set.
    pub fn each_number(&mut self, visit: &mut dyn FnMut(&mut f64)) {
        let mut step = self.step as f64;
        visit(&mut step);
        self.step = (step as usize).min(usize::MAX / 2);
        for value in self.histories.iter_mut().flatten() {
            let mut wide = value.wide();
            visit(&mut wide);
            *value = T::of(wide);
        }
    }

    /// What `node` gave at the last [`Network::step`].
    pub fn output(&self, node: NodeId) -> &[T] {
        &self.outputs[node.0]
    }
}

impl<T: Real> Network<T> {
    /// Packs `stack`.
    ///
    /// # Panics
    /// If a layer reads a later one, or has weights that do not fit its source.
    pub fn new(stack: &Stack, isa: Isa) -> Self {
        let input = Node { operation: Operation::Input, sources: Vec::new(), width: stack.inputs };
        let mut network = Self { isa, nodes: vec![input], parts: vec![vec![NodeId(0)]] };
        for layer in &stack.layers {
            let source = match network.parts[layer.source].as_slice() {
                [only] => only.0,
                parts => {
                    let parts = parts.iter().map(|part| part.0).collect();
                    network.push(Operation::Join, parts, stack.width(layer.source))
                }
            };
            let bodies: Vec<_> = layer.parts.par_iter().map(|part| pack(part, isa)).collect();
            // The filters come first, so that the bodies can all run at once.
            let sources: Vec<_> =
                layer.parts.iter().map(|part| network.filtered(source, part)).collect();
            let mut parts = Vec::new();
            for ((part, body), source) in layer.parts.iter().zip(bodies).zip(sources) {
                if let Operation::Recurrent(cell) = &body {
                    assert_eq!(cell.inputs, network.nodes[source].width, "weights for the source");
                }
                parts.push(NodeId(network.push(body, vec![source], part.body.width())));
            }
            network.parts.push(parts);
        }
        network
    }

    fn push(&mut self, operation: Operation<T>, sources: Vec<usize>, width: usize) -> usize {
        self.nodes.push(Node { operation, sources, width });
        self.nodes.len() - 1
    }

    /// The node that gives `part` its view of `source`. Parts with the same view share one.
    fn filtered(&mut self, source: usize, part: &Part) -> usize {
        if part.filter == Filter::default() {
            return source;
        }
        let inputs = self.nodes[source].width;
        let taps = Taps::filter(&part.filter, inputs, part.dilation);
        let same = |node: &Node<T>| {
            node.sources == [source] && matches!(&node.operation, Operation::Taps(t) if *t == taps)
        };
        self.nodes.iter().position(same).unwrap_or_else(|| {
            self.push(Operation::Taps(taps), vec![source], part.filter.view.width(inputs))
        })
    }

    /// The instruction set that it is packed for.
    pub fn isa(&self) -> Isa {
        self.isa
    }

    /// The parts of `layer`, in order. Layer 0 is the input.
    pub fn parts(&self, layer: usize) -> &[NodeId] {
        &self.parts[layer]
    }

    /// How many values `node` gives per step.
    pub fn width(&self, node: NodeId) -> usize {
        self.nodes[node.0].width
    }

    /// The state before a sequence starts.
    pub fn state(&self) -> State<T> {
        let history = |node: &Node<T>| match &node.operation {
            Operation::Recurrent(cell) => cell.dilation * cell.units,
            Operation::Taps(taps) => taps.history() * self.nodes[node.sources[0]].width,
            Operation::Pool(pool) => pool.memory(),
            Operation::Input | Operation::Join => 0,
        };
        let scratch = |node: &Node<T>| match &node.operation {
            Operation::Recurrent(cell) => Some(cell.scratch(1)),
            _ => None,
        };
        State {
            step: 0,
            histories: self.nodes.iter().map(|node| vec![T::zero(); history(node)]).collect(),
            outputs: self.nodes.iter().map(|node| vec![T::zero(); node.width]).collect(),
            scratch: self.nodes.iter().map(scratch).collect(),
        }
    }

    /// Advances `state` by one row of input.
    ///
    /// # Panics
    /// If `u` is not as wide as the input, or `state` belongs to another network.
    pub fn step(&self, state: &mut State<T>, u: &[T]) {
        (0..self.nodes.len()).for_each(|index| self.step_node(index, state, u));
        state.step += 1;
    }

    /// Advances each of `states` by its own row of `inputs`. A sparse reservoir takes them side by side in the lanes.
    ///
    /// # Panics
    /// As [`Network::step`].
    pub fn step_each(&self, states: &mut [&mut State<T>], inputs: &[T]) {
        let (lanes, width) = (self.isa.lanes::<T>(), self.nodes[0].width);
        assert_eq!(inputs.len(), states.len() * width);
        for (states, inputs) in states.chunks_mut(lanes).zip(inputs.chunks(lanes * width)) {
            for (index, node) in self.nodes.iter().enumerate() {
                match &node.operation {
                    Operation::Recurrent(cell)
                        if states.len() >= LEAST_TOGETHER && cell.is_sparse() =>
                    {
                        self.advance_together(cell, index, states)
                    }
                    _ => states
                        .iter_mut()
                        .zip(inputs.chunks(width))
                        .for_each(|(state, u)| self.step_node(index, state, u)),
                }
            }
            states.iter_mut().for_each(|state| state.step += 1);
        }
    }

    #[inline]
    fn step_node(&self, index: usize, state: &mut State<T>, u: &[T]) {
        let (node, step) = (
            &self.nodes[index],
            Vector::constant(pulp::Scalar, state.step.min(LAST_COUNTED_STEP) as f64),
        );
        let (earlier, out) = state.outputs.split_at_mut(index);
        let (out, history) = (&mut out[0], &mut state.histories[index]);
        match &node.operation {
            Operation::Input => out.copy_from_slice(u),
            Operation::Join => {
                out.clear();
                node.sources.iter().for_each(|&source| out.extend(&earlier[source]));
            }
            Operation::Taps(taps) => {
                let u = &earlier[node.sources[0]];
                history.extend(u);
                taps.step(pulp::Scalar, history, step, out);
                history.drain(..u.len());
            }
            Operation::Pool(pool) => {
                pool.step(pulp::Scalar, (&earlier[node.sources[0]], step), history);
                pool.read(pulp::Scalar, (history, step), out);
            }
            Operation::Recurrent(cell) => {
                let scratch = state.scratch[index].as_mut().expect("a state of this network");
                let u = &earlier[node.sources[0]];
                let newest = self.advance(cell, u, state.step, history, scratch);
                out.copy_from_slice(&history[newest]);
            }
        }
    }

    fn advance_together(
        &self,
        cell: &RecurrentCell<T>,
        index: usize,
        states: &mut [&mut State<T>],
    ) {
        let (lanes, source) = (self.isa.lanes::<T>(), self.nodes[index].sources[0]);
        let [mut u, mut previous, mut next, mut steps] =
            [cell.inputs, cell.units, cell.units, 1].map(|width| Buffer::<T>::zeros(width * lanes));
        for (lane, state) in states.iter().enumerate() {
            for (all, own) in
                [(&mut u, &state.outputs[source]), (&mut previous, &state.histories[index])]
            {
                all.chunks_exact_mut(lanes).zip(own).for_each(|(all, own)| all[lane] = *own);
            }
            steps[lane] = T::of(state.step.min(LAST_COUNTED_STEP) as f64);
        }
        let mut scratch = cell.scratch(lanes);
        dispatch!(self.isa, |s| cell.step_series(
            s,
            (&u, &previous, Vector::load(s, &steps, 0)),
            &mut next,
            &mut scratch
        ));
        for (lane, state) in states.iter_mut().enumerate() {
            let (out, history) = (&mut state.outputs[index], &mut state.histories[index]);
            out.iter_mut().zip(next.chunks_exact(lanes)).for_each(|(own, all)| *own = all[lane]);
            history.drain(..cell.units);
            history.extend_from_slice(out);
        }
    }

    /// Steps one reservoir on its own, and returns where in `history` the new state lies.
    pub(crate) fn advance(
        &self,
        cell: &RecurrentCell<T>,
        u: &[T],
        step: usize,
        history: &mut [T],
        scratch: &mut Scratch<T>,
    ) -> Range<usize> {
        if step < cell.dilation {
            scratch.x.fill(T::zero());
            cell.start.iter().for_each(|start| scratch.x[..cell.units].copy_from_slice(start));
        } else {
            scratch.x[..cell.units].copy_from_slice(&history[..cell.units]);
        }
        dispatch!(unpaired self.isa, |s| cell.step_units(s, u, scratch));
        let newest = history.len() - cell.units..history.len();
        history.copy_within(cell.units.., 0);
        history[newest.clone()].copy_from_slice(&scratch.x[..cell.units]);
        newest
    }
}

fn pack<T: Real>(part: &Part, isa: Isa) -> Operation<T> {
    match &part.body {
        Body::Esn(esn) => Operation::Recurrent(RecurrentCell::esn(esn, part.dilation, isa)),
        Body::Sor(sor) => Operation::Recurrent(RecurrentCell::sor(sor, part.dilation, isa)),
        Body::Delay(delay) => Operation::Taps(Taps::delay(delay, part.dilation)),
        Body::Pool(pool) => Operation::Pool(Fading::new(pool)),
    }
}
