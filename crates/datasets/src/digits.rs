//! Endless strings of handwritten digits, read column by column.

use std::collections::VecDeque;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::glyphs::{Image, SIDE};
use crate::{Draw, Glyphs, Result, Series, Split, within};

/// The settings of the digit strings. Input k is pixel row k, and target k indicates digit k.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Digits {
    /// A digit starts 16 columns after the one before, give or take this many.
    pub jitter: usize,
    /// Columns from a digit's start to its indicator's.
    pub delay: usize,
    /// Columns that an indicator lasts.
    pub duration: usize,
}

impl Default for Digits {
    fn default() -> Self {
        Self { jitter: 3, delay: 8, duration: 8 }
    }
}

impl Digits {
    /// One string. Whatever the seed, the training split draws from the first half of each digit's
    /// images and the test split from the second.
    pub fn series(self, glyphs: &Glyphs, steps: usize, draw: Draw) -> Result<Series> {
        within("jitter", self.jitter, 0..=SIDE - 1)?;
        within("delay", self.delay, 0..=1000)?;
        within("duration", self.duration, 1..=1000)?;
        let mut images: Vec<(usize, Image)> = Vec::new();
        for (digit, all) in glyphs.by_digit.iter().enumerate() {
            let (train, test) = all.split_at(all.len() / 2);
            let own = if draw.split == Split::Train { train } else { test };
            images.extend(own.iter().map(|image| (digit, *image)));
        }
        let mut stream = draw.stream("digits");
        // The age in columns, and the index, of each digit that still shows.
        let mut showing: VecDeque<(usize, usize)> = VecDeque::new();
        let mut until_next = 0;
        let indicator = self.delay..self.delay + self.duration;
        let fill = move |u: &mut [f64], y: &mut [f64]| {
            if until_next == 0 {
                showing.push_back((0, stream.random_range(0..images.len())));
                until_next = stream.random_range(SIDE - self.jitter..=SIDE + self.jitter);
            }
            until_next -= 1;
            for (age, index) in &mut showing {
                let (digit, image) = &images[*index];
                for (u, &ink) in u.iter_mut().zip(image.get(*age).into_iter().flatten()) {
                    *u = u.max(ink.into());
                }
                if indicator.contains(age) {
                    y[*digit] = 1.0;
                }
                *age += 1;
            }
            showing.pop_front_if(|(age, _)| *age >= SIDE.max(indicator.end));
        };
        Ok(Series::of_rows(("digits", self), (steps, draw), (SIDE, 10), fill)?
            .made_from(glyphs.hash.clone()))
    }
}
