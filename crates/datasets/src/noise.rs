//! Red noise: uniform noise in ±0.5 through a low-pass filter.

use std::f64::consts::PI;

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

const TAPS: usize = 97;
const BLOCK: usize = 64;

/// The weights of a low-pass filter.
pub(crate) type Filter = [f64; TAPS];

/// Keeps the lowest share `band` of the frequencies, with a sinc under a Blackman window.
pub(crate) fn low_pass(band: f64) -> Filter {
    std::array::from_fn(|k| {
        let offset = k as f64 - (TAPS / 2) as f64;
        let angle = PI * offset / (TAPS / 2) as f64;
        let window = 0.42 + 0.5 * angle.cos() + 0.08 * (2.0 * angle).cos();
        window * if offset == 0.0 { band } else { (PI * band * offset).sin() / (PI * offset) }
    })
}

/// An endless signal.
pub(crate) struct RedNoise {
    stream: ChaCha8Rng,
    filter: Filter,
    white: [f64; BLOCK + TAPS - 1],
    red: [f64; BLOCK],
    used: usize,
}

impl RedNoise {
    /// The signal of `stream`, from its sample number `first` on.
    pub fn new(filter: Filter, mut stream: ChaCha8Rng, first: usize) -> Self {
        // A sample of white noise takes two of the stream's words.
        stream.set_word_pos(2 * first as u128);
        let white = std::array::from_fn(|_| stream.random::<f64>() - 0.5);
        Self { stream, filter, white, red: [0.0; BLOCK], used: BLOCK }
    }

    pub fn sample(&mut self) -> f64 {
        if self.used == BLOCK {
            self.refill();
        }
        self.used += 1;
        self.red[self.used - 1]
    }

    fn refill(&mut self) {
        for (start, red) in (0..).step_by(16).zip(self.red.as_chunks_mut::<16>().0) {
            let mut sums = [0.0; 16];
            for (tap, white) in self.filter.iter().zip(self.white[start..].array_windows::<16>()) {
                sums.iter_mut().zip(white).for_each(|(sum, white)| *sum += tap * white);
            }
            *red = sums;
        }
        self.white.copy_within(BLOCK.., 0);
        self.white[TAPS - 1..].fill_with(|| self.stream.random::<f64>() - 0.5);
        self.used = 0;
    }
}
