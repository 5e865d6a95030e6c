//! Runs a network over long series and many sequences, with time in the lanes and on the cores.

mod block;
mod layout;
mod panel;
mod pivots;
mod plan;
mod products;
mod scan;
mod seams;
mod tile;
mod wave;

use std::ops::{Deref, Range};

use ndarray::ArrayView2;
use rayon::prelude::*;

pub use block::Block;
pub(crate) use layout::Layout;
use panel::Panel;
pub use pivots::Pivots;
use plan::Plan;
pub use products::Products;
pub(crate) use tile::Tile;
use wave::{Spares, Visitor, Wave};

use crate::{Network, NodeId, Real, State};

/// A run in progress, which takes its rows a window at a time. `N` borrows or shares the network.
#[derive(Debug)]
pub struct Runner<N, T: Real> {
    network: N,
    plan: Plan,
    state: State<T>,
    carries: Vec<seams::Carry<T>>,
    spares: Spares<T>,
}

impl<N: Deref<Target = Network<T>>, T: Real> Runner<N, T> {
    /// Prepares to show a visitor each of `groups`. A group is shown as soon as its nodes have
    /// run, and their outputs are then dropped, so a deep stack needs little more than a layer.
    pub fn new(network: N, groups: Vec<Vec<NodeId>>) -> Self {
        let (plan, state) = (Plan::new(&network, groups), network.state());
        let carries = state.histories.iter().map(|_| seams::Carry::new()).collect();
        Self { network, plan, state, carries, spares: Spares::new() }
    }

    /// How many rows a window should have, if the data has that many.
    pub fn window_rows(&self) -> usize {
        self.plan.window_rows
    }

    /// How many such windows have a block for each thread.
    pub fn windows_at_once(&self) -> usize {
        let blocks =
            self.plan.window_rows / (self.network.isa.lanes::<T>() * self.plan.lengths.usual);
        rayon::current_num_threads().min(self.plan.widest_wave).div_ceil(blocks)
    }

    /// Trades the run's state for `other`, so that one runner and its memory serve many series. From
    /// the state that it gives up, [`Network::step`] can go on.
    pub fn trade(&mut self, other: &mut State<T>) {
        std::mem::swap(&mut self.state, other);
    }

    /// Runs the next windows: `inputs` has a row per step, `steps` gives each row's place in its
    /// sequence, and `cuts` the first row of each window after the first. The results are those of
    /// one window at a time. Each group's visitor gets its blocks, some at a time and in row order.
    /// Different visitors may run at the same time.
    ///
    /// # Panics
    /// If `inputs` does not match `steps` and the network's input, or `visitors` the groups.
    pub fn run(
        &mut self,
        inputs: ArrayView2<T>,
        (steps, cuts): (&[usize], &[usize]),
        visitors: &mut [impl FnMut(&[Block<T>]) + Send],
    ) {
        assert_eq!(inputs.dim(), (steps.len(), self.network.nodes[0].width));
        assert_eq!(visitors.len(), self.plan.groups.len(), "a visitor for each group");
        let Some(last) = steps.last() else { return };
        self.state.step = last + 1;
        let inputs = inputs.as_standard_layout();
        let inputs = inputs.as_slice().expect("a standard layout");
        let mut visitors: Vec<_> = visitors.iter_mut().map(|each| each as Visitor<T>).collect();
        let (network, plan, spares) = (&*self.network, &self.plan, &self.spares);
        let lanes = network.isa.lanes::<T>();
        let mut blocks: Vec<Vec<_>> = Vec::new();
        for (&first, &end) in [0].iter().chain(cuts).zip(cuts.iter().chain([&steps.len()])) {
            let segments = layout::segments(&steps[first..end], lanes, plan.lengths);
            let placed = |own: &Range<usize>| first + own.start..first + own.end;
            blocks.extend(segments.chunks(lanes).map(|own| own.iter().map(placed).collect()));
        }
        for wave in blocks.chunks(rayon::current_num_threads().min(plan.widest_wave)) {
            let layouts = wave.par_iter().map(|own| Layout::new(own, steps, lanes)).collect();
            let wave = Wave { network, plan, spares, inputs, layouts };
            wave.run(&mut self.state.histories, &mut self.carries, &mut visitors);
        }
    }
}
