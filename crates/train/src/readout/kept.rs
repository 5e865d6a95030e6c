//! The features of the held-out rows, kept from the pass that fits so that they need none of their own.

use faer::Mat;
use ndarray::Array2;
use rayon::prelude::*;
use sor_reservoir::{Block, Real};

use super::apply::{PICKED_AT_ONCE, Weights, multiply, pick};
use crate::held_out::HeldOut;
use crate::transform::{Channel, Frame};
use crate::windows::Window;

/// The most features that are kept.
const MOST_VALUES: usize = 1 << 23;

pub(super) struct Kept<'a> {
    held: &'a HeldOut,
    parts: Vec<Part<'a>>,
}

/// Consecutive held-out rows of one channel.
struct Part<'a> {
    first: usize,
    /// Row by row, each with a 1.
    features: Vec<f32>,
    /// With the rows counted from 0.
    frame: Frame<'a>,
}

impl<'a> Kept<'a> {
    /// `None` if it is too much to keep so many `features` for each row.
    pub fn new(held: &'a HeldOut, features: usize) -> Option<Self> {
        (1..=MOST_VALUES)
            .contains(&(held.rows.len() * features))
            .then_some(Self { held, parts: Vec::new() })
    }

    /// Keeps the held-out rows that `blocks` have of `window`, for which `frame` was made.
    pub fn add<T: Real>(
        &mut self,
        window: &Window,
        (channel, frame): (&'a Channel, &Frame),
        blocks: &[Block<T>],
    ) {
        let of_block = |block: &Block<T>| {
            let (first, rows) = self.held.within(window, block.rows());
            let part = |(index, rows): (usize, &[usize])| {
                let mut features = Vec::new();
                pick(block, frame, rows, &mut features, |value| value as f32);
                Part {
                    first: first + index * PICKED_AT_ONCE,
                    features,
                    frame: frame.of_rows(channel, rows),
                }
            };
            rows.par_chunks(PICKED_AT_ONCE).enumerate().map(part).collect::<Vec<_>>()
        };
        let parts: Vec<_> = blocks.par_iter().flat_map_iter(of_block).collect();
        self.parts.extend(parts);
    }

    /// The `columns` outputs of each row, from the weights of its fold.
    pub fn outputs(&self, each: &[&Mat<f64>], columns: usize) -> Array2<f64> {
        let (width, outputs) = each[0].shape();
        let of_part = |part: &Part| {
            let (mut own, choices) =
                (vec![0.0; part.features.len() / width * outputs], &self.held.folds[part.first..]);
            multiply(Weights { each, choices: Some(choices) }, &mut own, |slots, picked| {
                picked.extend(
                    part.features[slots.start * width..slots.end * width]
                        .iter()
                        .map(|&value| f64::from(value)),
                )
            });
            own.chunks_exact_mut(outputs)
                .enumerate()
                .for_each(|(row, own)| part.frame.decode(row, own));
            own
        };
        let mut all = Array2::zeros((self.held.rows.len(), columns));
        for (part, own) in
            self.parts.iter().zip(self.parts.par_iter().map(of_part).collect::<Vec<_>>())
        {
            part.frame.channel.spread(
                &own,
                &mut all.as_slice_mut().expect("row-major")[part.first * columns..],
                columns,
            );
        }
        all
    }
}
