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

    /// Fills a tile that has no history from the row-major `values` of a window.
    pub fn write_block(&mut self, layout: &Layout<T>, values: &[T]) {
        // A stretch at a time, which stays in the cache while each lane in turn writes to it.
        let (width, times) = (self.width, (4096 / self.stride()).max(1));
        for first in (0..layout.length).step_by(times) {
            let stretch = first * self.stride()..layout.length.min(first + times) * self.stride();
            self.values[stretch].fill(T::zero());
            for (lane, rows) in layout.segments.iter().enumerate() {
                let own = &values[rows.start * width..rows.end * width];
                self.write(
                    lane,
                    first,
                    own.chunks(times * width).nth(first / times).unwrap_or(&[]),
                );
            }
        }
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
