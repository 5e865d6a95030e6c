//! The blocks that run at once, on their way through the nodes of a network.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::plan::{Plan, shown_after};
use super::{Block, Layout, Tile, scan, seams};
use crate::buffer::Buffer;
use crate::kernel::taps::Taps;
use crate::network::Operation;
use crate::simd::Vector;
use crate::{Network, Real};

pub(super) type Visitor<'v, T> = &'v mut (dyn FnMut(&[Block<T>]) + Send);

/// The memory of dropped tiles.
#[derive(Debug)]
pub(super) struct Spares<T>(Mutex<Vec<Buffer<T>>>);

impl<T: Real> Spares<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// A new tile, in the memory of the smallest dropped one that is large enough, and not far larger.
    fn tile(&self, layout: &Layout<T>, width: usize, history: usize) -> Tile<T> {
        let needed = (history + layout.length) * width * layout.lanes;
        let mut spares = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // A narrow tile must leave a wide one its memory, or in time every tile would hold that much.
        let near = (0..spares.len()).filter(|&k| spares[k].capacity() <= 4 * needed);
        let best = near.min_by_key(|&k| spares[k].capacity().wrapping_sub(needed));
        let spare = best.map(|index| spares.swap_remove(index));
        drop(spares);
        Tile::new(layout, width, history, spare)
    }

    fn take(&self, tiles: &mut Vec<Tile<T>>) {
        let mut spares = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        spares.extend(tiles.drain(..).map(|tile| tile.values));
    }
}

pub(super) struct Wave<'a, T> {
    pub network: &'a Network<T>,
    pub plan: &'a Plan,
    pub spares: &'a Spares<T>,
    /// The window's inputs, row by row.
    pub inputs: &'a [T],
    pub layouts: Vec<Layout<T>>,
}

impl<T: Real> Wave<'_, T> {
    /// Runs every node. The cores share out the blocks or, if there is just one, a stage's nodes.
    pub fn run(
        &self,
        histories: &mut [Vec<T>],
        carries: &mut [seams::Carry<T>],
        visitors: &mut [Visitor<T>],
    ) {
        let mut shown: Vec<Vec<_>> = histories.iter().map(|_| Vec::new()).collect();
        for (group, visitor) in self.plan.groups.iter().zip(visitors) {
            shown[shown_after(group)].push((group, visitor));
        }
        let mut nodes: Vec<_> = histories.iter_mut().zip(carries).zip(shown).collect();
        let mut tiles: Vec<Vec<Tile<T>>> = Vec::new();
        for stage in &self.plan.stages {
            let together = if self.layouts.len() == 1 { 1 } else { stage.len() };
            let each = nodes[stage.clone()].par_iter_mut().zip(stage.clone());
            let each = each.with_min_len(together).with_max_len(together);
            let outputs = each.map(|(((history, carry), shown), index)| {
                let mut own = self.run_node(index, &tiles, history, carry);
                for (group, visit) in shown {
                    let block = |(b, layout): (usize, _)| {
                        let tiles = group.iter().map(|node| &tiles.get(node.0).unwrap_or(&own)[b]);
                        Block { isa: self.network.isa, layout, tiles: tiles.collect() }
                    };
                    visit(&self.layouts.iter().enumerate().map(block).collect::<Vec<_>>());
                }
                if self.plan.last_use[index] == index {
                    self.spares.take(&mut own);
                }
                own
            });
            let outputs: Vec<_> = outputs.collect();
            tiles.extend(outputs);
            let uses = tiles.iter_mut().zip(&self.plan.last_use);
            uses.filter(|(_, last)| stage.contains(last)).for_each(|(t, _)| self.spares.take(t));
        }
    }

    fn run_node(
        &self,
        index: usize,
        tiles: &[Vec<Tile<T>>],
        history: &mut Vec<T>,
        carry: &mut seams::Carry<T>,
    ) -> Vec<Tile<T>> {
        let (network, layouts) = (self.network, &self.layouts);
        let node = &network.nodes[index];
        let earlier = match &node.operation {
            Operation::Recurrent(cell) => cell.dilation,
            _ => 0,
        };
        let mut out: Vec<_> = layouts
            .par_iter()
            .map(|layout| self.spares.tile(layout, node.width, earlier))
            .collect();
        match &node.operation {
            Operation::Input => out
                .par_iter_mut()
                .zip(layouts)
                .for_each(|(out, layout)| out.write_block(layout, self.inputs)),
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
                let extend = |(layout, source)| self.with_history(layout, source, taps, history);
                let mut sources: Vec<_> = sources.map(extend).collect();
                out.par_iter_mut().zip(layouts).zip(&sources).for_each(
                    |((out, layout), source)| {
                        dispatch!(network.isa, |s| run_taps(s, taps, layout, source, out));
                    },
                );
                self.spares.take(&mut sources);
            }
            Operation::Recurrent(cell) => seams::run(
                network,
                cell,
                &mut self.jobs(&tiles[node.sources[0]], &mut out),
                history,
                carry,
            ),
            Operation::Pool(pool) => scan::run(
                network.isa,
                pool,
                &mut self.jobs(&tiles[node.sources[0]], &mut out),
                history,
            ),
        }
        out
    }

    fn jobs<'a>(
        &'a self,
        sources: &'a [Tile<T>],
        out: &'a mut [Tile<T>],
    ) -> Vec<seams::BlockRun<'a, T>> {
        let jobs = self.layouts.iter().zip(sources).zip(out);
        jobs.map(|((layout, input), out)| seams::BlockRun { layout, input, out }).collect()
    }

    /// A copy of `source` in which each lane is preceded by the rows that `taps` looks back on.
    fn with_history(
        &self,
        layout: &Layout<T>,
        source: &Tile<T>,
        taps: &Taps,
        history: &mut Vec<T>,
    ) -> Tile<T> {
        let mut extended = self.spares.tile(layout, source.width, taps.history());
        extended.body_mut().copy_from_slice(source.body());
        for lane in 0..layout.segments.len() {
            extended.write(lane, 0, history);
            *history = extended.tail(layout, lane);
        }
        extended
    }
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
