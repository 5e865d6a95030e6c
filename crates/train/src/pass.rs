//! One pass of a reservoir over a dataset, a window of rows at a time.

use std::ops::Range;

use ndarray::s;
use sor_reservoir::{Block, Isa, Network, NodeId, Real, Runner};
use sor_table::{Chunk, Dataset};

use crate::{Context, Reservoir, Result};

/// What a caller may hold for the rows of one window.
const HELD_BYTES: usize = 24 << 20;
const LEAST_WINDOW: usize = 128;
/// Sequences of equal length fill whole blocks, of any vector width, if there is a multiple of this.
const WHOLE_BLOCKS: usize = 32;

/// Some rows of a dataset.
pub(crate) struct Window {
    /// The window's own rows, and then those that a forecast looks ahead to.
    pub chunk: Chunk,
    pub rows: usize,
    /// The dataset's rows before this window.
    pub first_row: usize,
}

/// Cuts a dataset into windows at places that depend on its rows alone, however it is read.
pub(crate) struct Windows<'a> {
    chunks: Box<dyn Iterator<Item = sor_table::Result<Chunk>> + Send + 'a>,
    pending: Vec<Chunk>,
    size: usize,
    sequences: usize,
    lookahead: usize,
    first_row: usize,
}

impl<'a> Windows<'a> {
    pub fn new(dataset: &'a Dataset, size: usize, lookahead: usize) -> Self {
        let (chunks, sequences) = (dataset.chunks(), usize::MAX);
        Self { chunks, pending: Vec::new(), size, sequences, lookahead, first_row: 0 }
    }

    pub fn next(&mut self) -> Result<Option<Window>> {
        let mut held: usize = self.pending.iter().map(Chunk::rows).sum();
        while held <= self.size + self.lookahead
            && let Some(chunk) = self.chunks.next().transpose()?
        {
            held += chunk.rows();
            self.pending.push(chunk);
        }
        if held == 0 {
            return Ok(None);
        }
        let all = Chunk::concat(&std::mem::take(&mut self.pending));
        let rows = self.cut(all.steps());
        self.pending.extend((rows < held).then(|| all.slice(rows..held)));
        let chunk = all.slice(0..held.min(rows + self.lookahead));
        self.first_row += rows;
        Ok(Some(Window { chunk, rows, first_row: self.first_row - rows }))
    }

    /// How many of the rows at hand make the next window. It ends between sequences if it can, so
    /// that short ones are never cut.
    fn cut(&self, steps: &[usize]) -> usize {
        let starts = (1..steps.len().min(self.size + 1)).filter(|&row| steps[row] == 0);
        let starts: Vec<usize> = starts.take(self.sequences).collect();
        if starts.len() == self.sequences {
            return starts[self.sequences - 1];
        }
        if steps.len() <= self.size {
            return steps.len();
        }
        let whole = starts.chunks_exact(WHOLE_BLOCKS).last().and_then(<[usize]>::last);
        let ends = whole.into_iter().chain(starts.last());
        ends.copied().find(|&row| row >= self.size / 2).unwrap_or(self.size)
    }
}

/// The layers, about to run on one window.
pub(crate) struct Run<'a, 'p, T: Real> {
    pass: &'a mut Pass<'p, T>,
    window: &'a Window,
}

impl<T: Real> Run<'_, '_, T> {
    /// Runs them. `visit` gets one of `groups`, which stand for the pass's groups of nodes, the
    /// index of a channel, and some of the group's blocks in order.
    pub fn show<G: Send>(
        self,
        groups: &mut [G],
        visit: impl Fn(&mut G, usize, &[Block<T>]) + Sync,
    ) {
        let (chunk, rows, visit) = (&self.window.chunk, self.window.rows, &visit);
        for (channel, (columns, runner)) in self.pass.runners.iter_mut().enumerate() {
            let scaled = self.pass.reservoir.scaled(
                chunk.inputs.slice(s![..rows, ..]),
                columns.clone(),
                self.pass.isa,
            );
            let visitors = groups
                .iter_mut()
                .map(|group| move |blocks: &[Block<T>]| visit(group, channel, blocks));
            runner.run(scaled.view(), &chunk.steps()[..rows], &mut visitors.collect::<Vec<_>>());
        }
    }
}

/// A runner for each channel of a reservoir.
pub(crate) struct Pass<'a, T: Real> {
    reservoir: &'a Reservoir,
    isa: Isa,
    runners: Vec<(Range<usize>, Runner<'a, T>)>,
    window_rows: usize,
    window_sequences: usize,
}

impl<'a, T: Real> Pass<'a, T> {
    pub fn new(
        reservoir: &'a Reservoir,
        network: &'a Network<T>,
        groups: Vec<Vec<NodeId>>,
        channels: Vec<Range<usize>>,
    ) -> Self {
        let runners: Vec<_> =
            channels.into_iter().map(|c| (c, Runner::new(network, groups.clone()))).collect();
        let window_rows = runners[0].1.window_rows();
        let mut pass = Self {
            reservoir,
            isa: network.isa(),
            runners,
            window_rows,
            window_sequences: usize::MAX,
        };
        if reservoir.spec.per_column {
            pass.hold_per_row(4 * reservoir.inputs.len() * size_of::<f64>());
        }
        pass
    }

    /// Shortens the windows for a caller that holds `bytes` for each of their rows.
    pub fn hold_per_row(&mut self, bytes: usize) {
        self.window_rows = self.window_rows.min((HELD_BYTES / bytes.max(1)).max(LEAST_WINDOW));
    }

    /// Shortens the windows for a caller that holds `bytes` for each of their sequences.
    pub fn hold_per_sequence(&mut self, bytes: usize) {
        self.window_sequences = (HELD_BYTES / 3 / bytes).max(1).next_multiple_of(WHOLE_BLOCKS);
    }

    /// Gives `each` every window, with the layers that it must run on it.
    pub fn run(
        self,
        dataset: &Dataset,
        lookahead: usize,
        context: &Context,
        each: impl FnMut(&Window, Run<T>) -> Result<()> + Send,
    ) -> Result<()> {
        self.run_then(dataset, lookahead, context, each, |_, ()| Ok(()))
    }

    /// As [`Pass::run`]. `then` gets what `each` made of a window, while `each` is on the next one
    /// and the one after that is read.
    pub fn run_then<R: Send>(
        mut self,
        dataset: &Dataset,
        lookahead: usize,
        context: &Context,
        mut each: impl FnMut(&Window, Run<T>) -> Result<R> + Send,
        mut then: impl FnMut(&Window, R) -> Result<()> + Send,
    ) -> Result<()> {
        let mut windows = Windows::new(dataset, self.window_rows, lookahead);
        windows.sequences = self.window_sequences;
        let mut finish = |last: Option<(Window, R)>| {
            last.map_or(Ok(()), |(window, made)| {
                then(&window, made).map(|()| context.advance(window.rows))
            })
        };
        let (mut next, mut last) = (windows.next(), None);
        while let Ok(Some(window)) = next {
            let run = || each(&window, Run { pass: &mut self, window: &window });
            let (made, (finished, read)) =
                rayon::join(run, || rayon::join(|| finish(last), || windows.next()));
            finished?;
            (next, last) = (read, Some((window, made?)));
        }
        finish(last).and(next.map(drop))
    }
}
