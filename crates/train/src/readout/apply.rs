//! Equation 7 on blocks of states, compared with the targets.

use faer::MatRef;
use ndarray::Array2;
use rayon::prelude::*;
use sor_reservoir::{Block, Real};

use crate::encoding::Truth;
use crate::score::Tally;

/// Adds the outputs of `channel` for `blocks` to `tally`. `choice` names the weights for a row, each
/// of which are (features + 1) x outputs with the bias last. Rows with no such weights are left out.
pub(crate) fn tally<T: Real>(
    tally: &mut Tally,
    (truth, channel): (&Truth, usize),
    blocks: &[Block<T>],
    (weights, thresholds): (&[MatRef<f64>], &[f64]),
    choice: impl Fn(usize) -> usize + Sync,
) {
    let outputs = |block: &Block<T>| {
        let mut all = Array2::zeros((block.rows().len(), weights[0].ncols()));
        for (index, &weights) in weights.iter().enumerate() {
            block.map(weights, |row| choice(row) == index, all.view_mut());
        }
        all
    };
    let (targets, places) = (truth.encoding.targets_of(channel), truth.encoding.places(channel));
    for (block, outputs) in blocks.iter().zip(blocks.par_iter().map(outputs).collect::<Vec<_>>()) {
        let rows = (block.rows(), |row| choice(row) < weights.len());
        tally.add_rows((truth, targets.clone(), &places), rows, outputs.view(), thresholds);
    }
}
