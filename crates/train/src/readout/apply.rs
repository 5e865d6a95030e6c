//! Equation 7 over a window of rows, with its outputs in the targets' units.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use ndarray::{Array2, ArrayViewMut2};
use rayon::prelude::*;
use sor_reservoir::{Block, Real};

use crate::running::Running;
use crate::transform::{Frame, Inputs};
use crate::windows::Window;

/// Rows that are picked out of a block and multiplied together.
pub(super) const PICKED_AT_ONCE: usize = 128;

/// Some readouts of the same features, each (features + 1) x outputs with the bias last.
#[derive(Clone, Copy)]
pub(crate) struct Weights<'a> {
    pub each: &'a [&'a Mat<f64>],
    /// Which is for each of the rows that are wanted. With none, the first is for all.
    pub choices: Option<&'a [u8]>,
}

impl Weights<'_> {
    fn choice(&self, slot: usize) -> usize {
        self.choices.map_or(0, |choices| usize::from(choices[slot]))
    }
}

/// Runs `window`, and gives the `columns` outputs of each of `rows`, which come in order.
pub(crate) fn apply<T: Real>(
    running: &mut Running<T>,
    window: &Window,
    rows: &[usize],
    weights: Weights,
    columns: usize,
) -> Array2<f64> {
    if running.fed.is_some() {
        let roll = |slot: usize, mut fork: Running<T>| {
            let (mut outputs, choice) = (vec![0.0; columns], weights.choice(slot));
            fork.roll(
                &Inputs::of(&window.chunk, &[]).from(rows[slot]),
                weights.each[choice],
                &mut outputs,
            );
            outputs
        };
        return Array2::from_shape_vec(
            (rows.len(), columns),
            running.fork_at(window, rows, roll).concat(),
        )
        .expect("whole rows");
    }
    let mut all = vec![0.0; rows.len() * columns];
    if running.feeds_back() {
        let (inputs, mut slot, mut unwanted) =
            (Inputs::of(&window.chunk, &[]), 0, vec![0.0; columns]);
        for row in 0..window.rows {
            // A row that is not wanted leads up to the next that is, and takes its weights.
            let choice = weights
                .choices
                .and_then(|choices| choices.get(slot).or(choices.last()))
                .map_or(0, |&choice| usize::from(choice));
            let is_wanted = rows.get(slot) == Some(&row);
            running.step(&inputs.from(row));
            running.answer(
                &inputs.from(row),
                weights.each[choice],
                1.0,
                if is_wanted { &mut all[slot * columns..][..columns] } else { &mut unwanted },
            );
            slot += usize::from(is_wanted);
        }
        return Array2::from_shape_vec((rows.len(), columns), all).expect("whole rows");
    }
    running.run(
        window,
        |_| rows.to_vec(),
        &mut [&mut all],
        |all, _, frame, blocks| {
            let slots = |block: &Block<T>| {
                let [first, end] = [block.rows().start, block.rows().end]
                    .map(|row| rows.partition_point(|&other| other < row));
                first..end
            };
            let mut rest = &mut all[slots(&blocks[0]).start * columns..];
            let shares: Vec<_> = blocks
                .iter()
                .filter_map(|block| rest.split_off_mut(..slots(block).len() * columns))
                .collect();
            blocks.par_iter().zip(shares).filter(|(_, share)| !share.is_empty()).for_each(
                |(block, share)| {
                    let weights = Weights {
                        choices: weights.choices.map(|all| &all[slots(block)]),
                        ..weights
                    };
                    let (rows, outputs) = (&rows[slots(block)], &frame.channel.outputs);
                    if outputs.len() == columns {
                        return of_block(block, frame, rows, weights, share);
                    }
                    let mut own = vec![0.0; rows.len() * outputs.len()];
                    of_block(block, frame, rows, weights, &mut own);
                    frame.channel.spread(&own, share, columns);
                },
            );
        },
    );
    Array2::from_shape_vec((rows.len(), columns), all).expect("whole rows")
}

/// Writes a channel's outputs for some `rows` of `block`.
fn of_block<T: Real>(
    block: &Block<T>,
    frame: &Frame,
    rows: &[usize],
    weights: Weights,
    out: &mut [f64],
) {
    let (first, (features, outputs)) = (block.rows().start, weights.each[0].shape());
    let has_states_alone = features == block.width() + 1;
    let is_one = weights.choices.is_none_or(|all| all.iter().all(|&other| other == all[0]));
    if has_states_alone && rows.len() == block.rows().len() && is_one {
        let out = ArrayViewMut2::from_shape((rows.len(), outputs), &mut *out).expect("whole rows");
        block.map(weights.each[weights.choice(0)].as_ref(), |_| true, out);
    } else if has_states_alone && outputs * block.rows().len() <= 60 * rows.len() {
        let (mut chosen, mut all) =
            (vec![usize::MAX; block.rows().len()], Array2::zeros((block.rows().len(), outputs)));
        rows.iter().enumerate().for_each(|(slot, row)| chosen[row - first] = weights.choice(slot));
        for (index, &weights) in weights.each.iter().enumerate() {
            block.map(weights.as_ref(), |row| chosen[row - first] == index, all.view_mut());
        }
        let all = all.as_slice().expect("row-major");
        out.chunks_exact_mut(outputs)
            .zip(rows)
            .for_each(|(out, row)| out.copy_from_slice(&all[(row - first) * outputs..][..outputs]));
    } else {
        multiply(weights, out, |slots, picked| {
            pick(block, frame, &rows[slots], picked, |value| value)
        });
    }
    out.chunks_exact_mut(outputs).zip(rows).for_each(|(out, &row)| frame.decode(row, out));
}

/// Fills the rows of `out`, a few at a time. `features` appends those of some rows.
pub(super) fn multiply(
    weights: Weights,
    out: &mut [f64],
    mut features: impl FnMut(Range<usize>, &mut Vec<f64>),
) {
    let (width, outputs) = weights.each[0].shape();
    let (mut picked, slots) = (Vec::new(), Vec::from_iter(0..out.len() / outputs));
    let alike = slots.chunk_by(|&a, &b| weights.choice(a) == weights.choice(b));
    for slots in alike.flat_map(|own| own.chunks(PICKED_AT_ONCE)) {
        let (first, count) = (slots[0], slots.len());
        picked.clear();
        features(first..first + count, &mut picked);
        let out = MatMut::from_row_major_slice_mut(
            &mut out[first * outputs..][..count * outputs],
            count,
            outputs,
        );
        let picked = MatRef::from_row_major_slice(&picked, count, width);
        matmul(out, Accum::Replace, picked, weights.each[weights.choice(first)], 1.0, Par::Seq);
    }
}

/// Appends the states, the transform's features and a 1 of each of `rows`, as `number` makes them.
pub(super) fn pick<T: Real, N>(
    block: &Block<T>,
    frame: &Frame,
    rows: &[usize],
    out: &mut Vec<N>,
    number: impl Fn(f64) -> N,
) {
    let mut states = vec![T::zero(); block.width()];
    out.reserve(
        rows.first().map_or(0, |&row| rows.len() * (states.len() + frame.features(row).len() + 1)),
    );
    for &row in rows {
        block.read_row(row, &mut states);
        out.extend(states.iter().map(|state| number(state.wide())));
        out.extend(frame.features(row).iter().map(|&feature| number(feature.into())));
        out.push(number(1.0));
    }
}
