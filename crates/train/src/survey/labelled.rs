//! A sample of the rows that have targets, from which folds are placed.

/// Where the rows with targets lie: one from each `stride` of them.
#[derive(Debug)]
pub(crate) struct Labelled {
    pub count: usize,
    pub stride: usize,
    /// In order and evenly spread, each with its time if it has one.
    pub sample: Vec<(usize, Option<f64>)>,
    /// The count at which the next row is taken.
    next: usize,
}

/// 32 bits that look random, and depend on `index` alone. Evenly spaced samples would fall in step
/// with seasons, and with sequences of equal length.
#[inline]
pub(crate) fn scramble(index: usize) -> usize {
    let mixed = (index as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    ((mixed ^ mixed >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 32) as usize
}

impl Labelled {
    const KEPT: usize = 4096;

    pub(super) fn new() -> Self {
        Self { count: 0, stride: 1, sample: Vec::new(), next: 0 }
    }

    #[inline]
    pub(super) fn add(&mut self, row: usize, time: impl FnOnce() -> Option<f64>) {
        if self.count == self.next {
            self.sample.push((row, time()));
            if self.sample.len() == Self::KEPT {
                self.sample =
                    self.sample.chunks(2).map(|pair| pair[scramble(pair[0].0) % 2]).collect();
                self.stride *= 2;
            }
            self.next = self.sample.len() * self.stride + scramble(row) % self.stride;
        }
        self.count += 1;
    }
}
