//! One pass of a reservoir over a dataset, a window of rows at a time.

use std::ops::Range;

use ndarray::s;
use sor_reservoir::{Block, Network, NodeId, Real, Runner};
use sor_table::{Chunk, Dataset};

use crate::{Context, Reservoir, Result};

/// What a caller may hold for the rows of one window.
const HELD_BYTES: usize = 24 << 20;
const LEAST_WINDOW: usize = 128;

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
    lookahead: usize,
    first_row: usize,
}

impl<'a> Windows<'a> {
    pub fn new(dataset: &'a Dataset, size: usize, lookahead: usize) -> Self {
        Self { chunks: dataset.chunks(), pending: Vec::new(), size, lookahead, first_row: 0 }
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
        // A window ends between sequences if it can, so that short ones are never cut.
        let between = || (self.size / 2..=self.size).rev().find(|&row| all.step[row] == 0);
        let rows = if held > self.size { between().unwrap_or(self.size) } else { held };
        self.pending.extend((rows < held).then(|| all.slice(rows..held)));
        let chunk = all.slice(0..held.min(rows + self.lookahead));
        self.first_row += rows;
        Ok(Some(Window { chunk, rows, first_row: self.first_row - rows }))
    }
}

/// Gets the index of a channel, the index of a group of nodes, and some of their blocks in order.
pub(crate) type Visitor<'v, T> = &'v mut dyn FnMut(usize, usize, &[Block<T>]);

/// A runner for each channel of a reservoir.
pub(crate) struct Pass<'a, T: Real> {
    reservoir: &'a Reservoir,
    runners: Vec<(Range<usize>, Runner<'a, T>)>,
    window_rows: usize,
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
        let mut pass = Self { reservoir, window_rows: runners[0].1.window_rows(), runners };
        if reservoir.spec.per_column {
            pass.hold_per_row(4 * reservoir.inputs.len() * size_of::<f64>());
        }
        pass
    }

    /// Shortens the windows for a caller that holds `bytes` for each of their rows.
    pub fn hold_per_row(&mut self, bytes: usize) {
        self.window_rows = self.window_rows.min((HELD_BYTES / bytes.max(1)).max(LEAST_WINDOW));
    }

    /// Gives `each` every window, with a function that it must call once to run the layers on it.
    pub fn run(
        mut self,
        dataset: &Dataset,
        lookahead: usize,
        context: &Context,
        mut each: impl FnMut(&Window, &mut dyn FnMut(Visitor<T>)) -> Result<()> + Send,
    ) -> Result<()> {
        let mut windows = Windows::new(dataset, self.window_rows, lookahead);
        let mut next = windows.next()?;
        while let Some(window) = next {
            let mut run = |visit: Visitor<T>| {
                let inputs = window.chunk.inputs.slice(s![..window.rows, ..]);
                for (channel, (columns, runner)) in self.runners.iter_mut().enumerate() {
                    let scaled = self.reservoir.scaled(inputs, columns.clone());
                    let steps = &window.chunk.steps()[..window.rows];
                    runner.run(scaled.view(), steps, |group, blocks| visit(channel, group, blocks));
                }
            };
            let (done, read) = rayon::join(|| each(&window, &mut run), || windows.next());
            done?;
            context.advance(window.rows);
            next = read?;
        }
        Ok(())
    }
}
