//! One node's outputs over a block.

use super::Layout;
use crate::Real;
use crate::buffer::Buffer;

/// Values by time, then by unit, then by lane. The first `history` rows precede the block.
#[derive(Debug)]
pub(crate) struct Tile<T> {
    pub width: usize,
    pub history: usize,
    lanes: usize,
    pub values: Buffer<T>,
}

impl<T: Real> Tile<T> {
    /// A tile whose history is zero, and whose own rows are yet to be written.
    pub fn new(layout: &Layout<T>, width: usize, history: usize, spare: Option<Buffer<T>>) -> Self {
        let lanes = layout.lanes;
        let mut values = Buffer::recycled(spare, (history + layout.length) * width * lanes);
        values[..history * width * lanes].fill(T::zero());
        Self { width, history, lanes, values }
    }

    /// Values per time.
    pub fn stride(&self) -> usize {
        self.width * self.lanes
    }

    /// The block's own rows.
    pub fn body(&self) -> &[T] {
        &self.values[self.history * self.stride()..]
    }

    /// The values of time `t`.
    #[inline(always)]
    pub fn row(&self, t: usize) -> &[T] {
        &self.values[(self.history + t) * self.stride()..][..self.stride()]
    }

    pub fn body_mut(&mut self) -> &mut [T] {
        let start = self.history * self.stride();
        &mut self.values[start..]
    }

    /// Copies one lane into row-major `out`, from row `first` counted with the history.
    pub fn read(&self, lane: usize, first: usize, out: &mut [T]) {
        let values = self.values[first * self.stride()..].chunks_exact(self.lanes);
        out.iter_mut().zip(values).for_each(|(out, values)| *out = values[lane]);
    }

    /// The reverse of `read`.
    pub fn write(&mut self, lane: usize, first: usize, rows: &[T]) {
        let start = first * self.stride();
        let values = self.values[start..].chunks_exact_mut(self.lanes);
        values.zip(rows).for_each(|(values, &value)| values[lane] = value);
    }

    /// The last `history` rows of `lane`, which are the history of the next segment.
    pub fn tail(&self, layout: &Layout<T>, lane: usize) -> Vec<T> {
        let mut tail = vec![T::zero(); self.history * self.width];
        self.read(lane, layout.segments[lane].len(), &mut tail);
        tail
    }

    /// The tail of the whole block.
    pub fn last_tail(&self, layout: &Layout<T>) -> Vec<T> {
        self.tail(layout, layout.segments.len() - 1)
    }
}
