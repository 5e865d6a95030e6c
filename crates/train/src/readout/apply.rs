//! Equation 7 on a block of states.

use faer::MatRef;
use ndarray::Array2;
use sor_reservoir::{Block, Real};

/// The outputs for each row of `block`. `choice` names the weights for a row, each of which are
/// (features + 1) x outputs with the bias last. Rows with no such weights get zeros.
pub(crate) fn outputs<T: Real>(
    block: &Block<T>,
    weights: &[MatRef<f64>],
    choice: impl Fn(usize) -> usize,
) -> Array2<f64> {
    let (first, width) = (block.rows().start, weights[0].ncols());
    let mut all = vec![0.0; block.rows().len() * width];
    for (index, weights) in weights.iter().enumerate() {
        block.map(
            *weights,
            |row| choice(row) == index,
            |row, output, value| all[(row - first) * width + output] = value,
        );
    }
    Array2::from_shape_vec((block.rows().len(), width), all).expect("rows times outputs")
}
