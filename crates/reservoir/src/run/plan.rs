//! The order in which a run takes its nodes, how long it keeps their outputs, and its block sizes.

use std::ops::Range;

use super::layout::Lengths;
use crate::network::{Node, Operation};
use crate::{Network, NodeId, Real};

/// The states of one block usually take no more than this.
const BLOCK_BYTES: usize = 20 << 20;
/// The states of all blocks that run at once take no more than this, if one block's do not.
const WAVE_BYTES: usize = 1 << 30;
/// The `f64` inputs of a window take no more than this, if two blocks' do not.
const WINDOW_BYTES: usize = 4 << 20;
/// Nor does it have more rows than this, since the caller holds their targets and outputs too.
const WINDOW_ROWS: usize = 100_000;
/// So many reservoirs that nothing else reads keep the cores busy on a single block.
const LEAST_BANK: usize = 16;

#[derive(Debug)]
pub(super) struct Plan {
    pub groups: Vec<Vec<NodeId>>,
    /// For each node, the node after which nothing needs its outputs.
    pub last_use: Vec<usize>,
    /// Consecutive nodes that need nothing of each other, to run or to be shown.
    pub stages: Vec<Range<usize>>,
    pub lengths: Lengths,
    pub window_rows: usize,
    /// The most blocks that run at once.
    pub widest_wave: usize,
}

impl Plan {
    pub fn new<T: Real>(network: &Network<T>, groups: Vec<Vec<NodeId>>) -> Self {
        let nodes = &network.nodes;
        let mut needs: Vec<Vec<usize>> = nodes.iter().map(|node| node.sources.clone()).collect();
        for group in &groups {
            let last = shown_after(group);
            needs[last].extend(group.iter().map(|node| node.0).filter(|&node| node < last));
        }
        let mut last_use: Vec<usize> = (0..nodes.len()).collect();
        let mut stages: Vec<Range<usize>> = Vec::new();
        for (index, needs) in needs.iter().enumerate() {
            needs.iter().for_each(|&needed| last_use[needed] = index);
            match stages.last_mut() {
                Some(stage) if needs.iter().all(|&needed| needed < stage.start) => stage.end += 1,
                _ => stages.push(index..index + 1),
            }
        }
        let mut live = vec![0; nodes.len()];
        for (index, node) in nodes.iter().enumerate() {
            live[index..=last_use[index]].iter_mut().for_each(|live| *live += node.width);
        }
        let lanes = network.isa.lanes::<T>();
        let step_bytes = live.into_iter().fold(1, usize::max) * lanes * size_of::<T>();

        let dilation = |(index, node): (usize, &Node<T>)| match &node.operation {
            Operation::Recurrent(cell) => Some((index, cell.dilation)),
            _ => None,
        };
        let cells: Vec<_> = nodes.iter().enumerate().filter_map(dilation).collect();
        let is_bank =
            cells.len() >= LEAST_BANK && cells.iter().all(|&(index, _)| last_use[index] == index);
        let longest = (BLOCK_BYTES / step_bytes).clamp(512, 8192);
        let shortest = (128 * cells.iter().map(|cell| cell.1).fold(1, usize::max)).min(longest);
        let lengths = Lengths { shortest, usual: longest.min(1024), longest, paired: !is_bank };

        let pair = 2 * lanes * lengths.usual;
        let rows = (WINDOW_BYTES / (nodes[0].width.max(1) * size_of::<f64>())).min(WINDOW_ROWS);
        let window_rows = (pair * (rows / pair).max(1)).max(2 * longest);
        let widest_wave =
            if is_bank { 1 } else { (WAVE_BYTES / (step_bytes * lengths.usual)).max(1) };
        Self { groups, last_use, stages, lengths, window_rows, widest_wave }
    }
}

/// The node that completes `group`.
pub(super) fn shown_after(group: &[NodeId]) -> usize {
    group.iter().max().map_or(0, |node| node.0)
}
