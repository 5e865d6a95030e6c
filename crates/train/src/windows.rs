//! A pass over a dataset, a window of rows at a time.

use sor_series::{Chunk, Chunks, Dataset};

use crate::{Context, Result};

/// What a caller may hold for the rows of one window.
const HELD_BYTES: usize = 24 << 20;
/// A window with fewer rows would leave most lanes idle, and a model runs it row by row.
pub(crate) const LEAST_BATCH: usize = 256;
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
    /// If it is several windows [at once](Windows::at_once): the first row of each but the first.
    pub cuts: Vec<usize>,
}

impl Window {
    pub fn whole(chunk: Chunk) -> Self {
        Self { rows: chunk.rows(), chunk, first_row: 0, cuts: Vec::new() }
    }

    /// The same rows, with what `chunk` holds for them.
    pub fn with(&self, chunk: Chunk) -> Self {
        Self { chunk, cuts: self.cuts.clone(), ..*self }
    }

    /// Its own rows, but for those that only stand in for absent ones.
    pub fn recorded_rows(&self) -> Vec<usize> {
        let mut rows: Vec<usize> = (0..self.rows).collect();
        if self.chunk.absent.is_some() {
            rows.retain(|&row| !self.chunk.is_absent(row));
        }
        rows
    }

    /// The same rows, in sequences of at most `length` steps.
    pub fn restarted(&self, length: usize) -> Self {
        self.with(Chunk {
            step: self.chunk.step.mapv(|step| step % length).into(),
            ..self.chunk.clone()
        })
    }

    /// The rows of `own`, with `lookahead` of those after them.
    pub fn part(&self, own: std::ops::Range<usize>, lookahead: usize) -> Self {
        let chunk = self.chunk.slice(own.start..self.chunk.rows().min(own.end + lookahead));
        Self { rows: own.len(), first_row: self.first_row + own.start, ..Self::whole(chunk) }
    }
}

/// The `rows` of a window, or fewer for a caller that holds `bytes` for each.
pub(crate) fn shortened(rows: usize, bytes: usize) -> usize {
    rows.min((HELD_BYTES / bytes.max(1)).max(LEAST_WINDOW))
}

/// Cuts a dataset into windows at places that depend on its rows alone, however it is read.
pub(crate) struct Windows<'a> {
    chunks: Chunks<'a>,
    pending: Vec<Chunk>,
    size: usize,
    sequences: usize,
    at_once: usize,
    lookahead: usize,
    first_row: usize,
    /// The row before which the pass ends.
    end: usize,
}

impl<'a> Windows<'a> {
    pub fn new(dataset: &'a Dataset, size: usize, lookahead: usize) -> Self {
        let (chunks, sequences) = (dataset.chunks(), usize::MAX);
        Self {
            chunks,
            pending: Vec::new(),
            size,
            sequences,
            at_once: 1,
            lookahead,
            first_row: 0,
            end: usize::MAX,
        }
    }

    /// Shortens the windows for a caller that holds `bytes` for each of their sequences.
    pub fn holding_per_sequence(self, bytes: usize) -> Self {
        Self { sequences: (HELD_BYTES / 3 / bytes).max(1).next_multiple_of(WHOLE_BLOCKS), ..self }
    }

    /// Gives `count` windows as one, for more threads than one has work for. Each is cut as it would be alone,
    /// and one that may be too short to be run as a batch stays alone.
    pub fn at_once(self, count: usize) -> Self {
        Self { at_once: if self.size / 2 >= LEAST_BATCH { count } else { 1 }, ..self }
    }

    /// Ends the pass before the row `end`.
    pub fn until(self, end: usize) -> Self {
        Self { end, ..self }
    }

    pub fn next(&mut self) -> Result<Option<Window>> {
        if self.first_row >= self.end {
            return Ok(None);
        }
        let mut held: usize = self.pending.iter().map(Chunk::rows).sum();
        while held <= self.at_once * self.size + self.lookahead
            && let Some(chunk) = self.chunks.next().transpose()?
        {
            held += chunk.rows();
            self.pending.push(chunk);
        }
        if held == 0 {
            return Ok(None);
        }
        let all = Chunk::concat(&std::mem::take(&mut self.pending));
        let (mut rows, mut cuts, last) = (0, Vec::new(), held.min(self.end - self.first_row));
        while rows == 0 || cuts.len() + 1 < self.at_once && rows + self.size / 2 <= last {
            cuts.extend((rows > 0).then_some(rows));
            rows = last.min(rows + self.cut(&all.steps()[rows..]));
        }
        self.pending.extend((rows < held).then(|| all.slice(rows..held)));
        let chunk = all.slice(0..held.min(rows + self.lookahead));
        self.first_row += rows;
        Ok(Some(Window { chunk, rows, first_row: self.first_row - rows, cuts }))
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

    /// Gives `each` every window.
    pub fn run(
        self,
        context: &Context,
        each: impl FnMut(&Window) -> Result<()> + Send,
    ) -> Result<()> {
        self.run_then(context, each, |_, ()| Ok(()))
    }

    /// As [`Windows::run`]. `then` gets what `each` made of a window, while `each` is on the next one
    /// and the one after that is read.
    pub fn run_then<R: Send>(
        mut self,
        context: &Context,
        mut each: impl FnMut(&Window) -> Result<R> + Send,
        mut then: impl FnMut(&Window, R) -> Result<()> + Send,
    ) -> Result<()> {
        let mut finish = |last: Option<(Window, R)>| {
            last.map_or(Ok(()), |(window, made)| {
                then(&window, made).map(|()| context.advance(window.rows))
            })
        };
        let (mut next, mut last) = (self.next(), None);
        while let Ok(Some(window)) = next {
            context.check()?;
            let (made, (finished, read)) =
                rayon::join(|| each(&window), || rayon::join(|| finish(last), || self.next()));
            finished?;
            (next, last) = (read, Some((window, made?)));
        }
        finish(last).and(next.map(drop))
    }
}
