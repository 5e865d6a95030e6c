//! A sample of the rows that have targets, from which folds are placed.

/// Where the rows with targets lie: one from each `stride` of them.
#[derive(Debug)]
pub(crate) struct Labelled {
    pub count: usize,
    stride: usize,
    rows: Vec<usize>,
    /// The count at which the next row is taken.
    next: usize,
}

/// A scrambled `index`. Evenly spaced samples would fall in step with sequences of equal length.
fn jitter(index: usize) -> usize {
    let mixed = (index as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    ((mixed ^ mixed >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 32) as usize
}

impl Labelled {
    const KEPT: usize = 4096;

    pub(super) fn new() -> Self {
        Self { count: 0, stride: 1, rows: Vec::new(), next: 0 }
    }

    pub(super) fn add(&mut self, row: usize) {
        if self.count == self.next {
            self.rows.push(row);
            if self.rows.len() == Self::KEPT {
                self.rows = self.rows.chunks(2).map(|pair| pair[jitter(pair[0]) % 2]).collect();
                self.stride *= 2;
            }
            self.next = self.rows.len() * self.stride + jitter(row) % self.stride;
        }
        self.count += 1;
    }

    /// A sample of the rows, in order and evenly spread, and how many rows each stands for.
    pub fn sample(&self) -> (&[usize], usize) {
        (&self.rows, self.stride)
    }
}
