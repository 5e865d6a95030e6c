//! Runs a network over long series and many sequences, with time in the lanes and on the cores.

mod block;
mod layout;
mod seams;
mod tile;

use ndarray::ArrayView2;
use rayon::prelude::*;

pub use block::{Block, Panel};
pub(crate) use layout::Layout;
use layout::Lengths;
pub(crate) use tile::Tile;

use crate::buffer::Buffer;
use crate::kernel::taps::Taps;
use crate::network::Operation;
use crate::simd::Vector;
use crate::{Network, NodeId, Real, State};

/// The states of one block usually take no more than this.
const BLOCK_BYTES: usize = 20 << 20;
/// The states of all blocks that run at once take no more than this, if one block's do not.
const WAVE_BYTES: usize = 1 << 30;
/// The `f64` inputs of a window take no more than this, if two blocks' do not.
const WINDOW_BYTES: usize = 4 << 20;
/// Nor does it have more rows than this, since the caller holds their targets and outputs too.
const WINDOW_ROWS: usize = 100_000;

/// A run in progress, which takes its rows a window at a time.
#[derive(Debug)]
pub struct Runner<'a, T: Real> {
    network: &'a Network<T>,
    groups: Vec<Vec<NodeId>>,
    /// For each node, the node after which nothing needs its outputs.
    last_use: Vec<usize>,
    lengths: Lengths,
    /// The bytes that one step of a block takes at the widest point of the network.
    step_bytes: usize,
    state: State<T>,
    carries: Vec<seams::Carry<T>>,
    spare: Vec<Buffer<T>>,
}

impl<'a, T: Real> Runner<'a, T> {
    /// Prepares to show a visitor each of `groups`. A group is shown as soon as its nodes have
    /// run, and their outputs are then dropped, so a deep stack needs little more than a layer.
    pub fn new(network: &'a Network<T>, groups: Vec<Vec<NodeId>>) -> Self {
        Self::resume(network, groups, network.state())
    }

    /// As [`Runner::new`], going on from `state`.
    pub fn resume(network: &'a Network<T>, groups: Vec<Vec<NodeId>>, state: State<T>) -> Self {
        let nodes = &network.nodes;
        let mut last_use: Vec<usize> = (0..nodes.len()).collect();
        for (index, node) in nodes.iter().enumerate() {
            node.sources.iter().for_each(|&source| last_use[source] = index);
        }
        for group in &groups {
            let shown = group.iter().max().map_or(0, |node| node.0);
            group.iter().for_each(|node| last_use[node.0] = last_use[node.0].max(shown));
        }
        let mut live = vec![0; nodes.len()];
        for (index, node) in nodes.iter().enumerate() {
            live[index..=last_use[index]].iter_mut().for_each(|live| *live += node.width);
        }
        let widest = live.into_iter().fold(1, usize::max);
        let step_bytes = widest * network.isa.lanes::<T>() * size_of::<T>();

        let dilations = nodes.iter().map(|node| match &node.operation {
            Operation::Cell(cell) => cell.dilation,
            _ => 1,
        });
        let longest = (BLOCK_BYTES / step_bytes).clamp(512, 8192);
        let shortest = (128 * dilations.fold(1, usize::max)).min(longest);
        Self {
            network,
            groups,
            last_use,
            lengths: Lengths { shortest, usual: longest.min(1024), longest },
            step_bytes,
            carries: state.histories.iter().cloned().map(seams::Carry::new).collect(),
            state,
            spare: Vec::new(),
        }
    }

    /// How many rows a window should have, if the data has that many.
    pub fn window_rows(&self) -> usize {
        let pair = 2 * self.network.isa.lanes::<T>() * self.lengths.usual;
        let row_bytes = self.network.nodes[0].width.max(1) * size_of::<f64>();
        (pair * ((WINDOW_BYTES / row_bytes).min(WINDOW_ROWS) / pair).max(1))
            .max(2 * self.lengths.longest)
    }

    /// The state after the last row, from which [`Network::step`] can go on.
    pub fn into_state(self) -> State<T> {
        self.state
    }

    /// Runs the next window: `inputs` has a row per step, and `steps` gives each row's place in
    /// its sequence. `visit` gets a group's index and some of its blocks, in row order.
    ///
    /// # Panics
    /// If `inputs` does not match `steps` and the network's input.
    pub fn run(
        &mut self,
        inputs: ArrayView2<T>,
        steps: &[usize],
        mut visit: impl FnMut(usize, &[Block<T>]),
    ) {
        assert_eq!(inputs.dim(), (steps.len(), self.network.nodes[0].width));
        let Some(last) = steps.last() else { return };
        self.state.step = last + 1;
        let inputs = inputs.as_standard_layout();
        let inputs = inputs.as_slice().expect("a standard layout");
        let lanes = self.network.isa.lanes::<T>();
        let segments = layout::segments(steps, lanes, self.lengths);
        let fitting = WAVE_BYTES / (self.step_bytes * self.lengths.usual);
        for wave in segments.chunks(lanes * rayon::current_num_threads().min(fitting).max(1)) {
            let layouts: Vec<_> =
                wave.chunks(lanes).map(|s| Layout::new(s, steps, lanes)).collect();
            self.run_wave(inputs, &layouts, &mut visit);
        }
    }

    fn run_wave(
        &mut self,
        inputs: &[T],
        layouts: &[Layout<T>],
        visit: &mut impl FnMut(usize, &[Block<T>]),
    ) {
        let mut tiles: Vec<Vec<Tile<T>>> = Vec::new();
        for index in 0..self.network.nodes.len() {
            let outputs = self.run_node(index, inputs, layouts, &tiles);
            tiles.push(outputs);
            for (number, group) in self.groups.iter().enumerate() {
                if group.iter().max() == Some(&NodeId(index)) {
                    let block = |(b, layout): (usize, _)| {
                        let tiles = group.iter().map(|node| &tiles[node.0][b]);
                        Block { isa: self.network.isa, layout, tiles: tiles.collect() }
                    };
                    visit(number, &layouts.iter().enumerate().map(block).collect::<Vec<_>>());
                }
            }
            for done in (0..=index).filter(|&node| self.last_use[node] == index) {
                self.spare.extend(tiles[done].drain(..).map(|tile| tile.values));
            }
        }
    }

    /// A new tile, in the memory of the smallest dropped one that is large enough.
    fn tile(&mut self, layout: &Layout<T>, width: usize, history: usize) -> Tile<T> {
        let needed = (history + layout.length) * width * layout.lanes;
        let fit = |&index: &usize| self.spare[index].capacity().wrapping_sub(needed);
        let best = (0..self.spare.len()).min_by_key(fit);
        Tile::new(layout, width, history, best.map(|index| self.spare.swap_remove(index)))
    }

    fn run_node(
        &mut self,
        index: usize,
        inputs: &[T],
        layouts: &[Layout<T>],
        tiles: &[Vec<Tile<T>>],
    ) -> Vec<Tile<T>> {
        let network = self.network;
        let node = &network.nodes[index];
        let history = match &node.operation {
            Operation::Cell(cell) => cell.dilation,
            _ => 0,
        };
        let mut out: Vec<_> = layouts.iter().map(|l| self.tile(l, node.width, history)).collect();
        let history = &mut self.state.histories[index];
        match &node.operation {
            Operation::Input => out.par_iter_mut().zip(layouts).for_each(|(out, layout)| {
                out.values.fill(T::zero());
                for (lane, rows) in layout.segments.iter().enumerate() {
                    out.write(lane, 0, &inputs[rows.start * node.width..rows.end * node.width]);
                }
            }),
            Operation::Join => out.par_iter_mut().enumerate().for_each(|(b, out)| {
                let (stride, mut offset) = (out.stride(), 0);
                for part in node.sources.iter().map(|&source| &tiles[source][b]) {
                    let rows = part.body().chunks_exact(part.stride());
                    for (out, row) in out.values.chunks_exact_mut(stride).zip(rows) {
                        out[offset..][..row.len()].copy_from_slice(row);
                    }
                    offset += part.stride();
                }
            }),
            Operation::Taps(taps) => {
                let sources = layouts.iter().zip(&tiles[node.sources[0]]);
                let extend = |(layout, source)| with_history(layout, source, taps, history);
                let sources: Vec<_> = sources.map(extend).collect();
                out.par_iter_mut().zip(layouts).zip(&sources).for_each(
                    |((out, layout), source)| {
                        dispatch!(network.isa, |s| run_taps(s, taps, layout, source, out));
                    },
                );
            }
            Operation::Cell(cell) => {
                let jobs = layouts.iter().zip(&tiles[node.sources[0]]).zip(&mut out);
                let jobs = jobs.map(|((layout, input), out)| seams::Job { layout, input, out });
                let mut jobs: Vec<_> = jobs.collect();
                seams::run(network, cell, &mut jobs, history, &mut self.carries[index]);
            }
        }
        out
    }
}

/// A copy of `source` in which each lane is preceded by the rows that `taps` looks back on.
fn with_history<T: Real>(
    layout: &Layout<T>,
    source: &Tile<T>,
    taps: &Taps,
    history: &mut Vec<T>,
) -> Tile<T> {
    let mut extended = Tile::new(layout, source.width, taps.history(), None);
    extended.body_mut().copy_from_slice(source.body());
    for lane in 0..layout.segments.len() {
        extended.write(lane, 0, history);
        *history = extended.tail(layout, lane);
    }
    extended
}

#[inline(always)]
fn run_taps<S: pulp::Simd, T: Real>(
    s: S,
    taps: &Taps,
    layout: &Layout<T>,
    source: &Tile<T>,
    out: &mut Tile<T>,
) {
    let stride = out.stride();
    for (t, out) in out.values.chunks_exact_mut(stride).enumerate() {
        let rows = &source.values[..(source.history + t + 1) * source.stride()];
        taps.step(s, rows, Vector::load(s, &layout.steps, t), out);
    }
}
