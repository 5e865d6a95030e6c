//! Equation 7 on a block of states.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use ndarray::Array2;
use sor_reservoir::{Block, Panel, Real};

/// The outputs for each row of `block`. `choice` names the weights for a row, each of which are
/// (features + 1) x outputs with the bias last. Rows with no such weights get zeros.
pub(crate) fn outputs<T: Real>(
    block: &Block<T>,
    weights: &[MatRef<f64>],
    choice: impl Fn(usize) -> usize,
) -> Array2<f64> {
    let (first, width) = (block.rows().start, weights[0].ncols());
    let mut all = vec![0.0; block.rows().len() * width];
    let mut products = Mat::zeros(Panel::MOST_ROWS, width);
    for (index, weights) in weights.iter().enumerate() {
        if !block.rows().any(|row| choice(row) == index) {
            continue;
        }
        let (weights, bias) = weights.split_at_row(block.width());
        block.panels(
            0,
            |row| choice(row) == index,
            |panel| {
                let rows = panel.rows();
                matmul(
                    products.subrows_mut(0, rows.len()),
                    Accum::Replace,
                    panel.matrix(),
                    weights,
                    1.0,
                    Par::Seq,
                );
                for k in 0..width {
                    let bias = bias[(0, k)];
                    for (row, product) in rows.iter().zip(products.col_as_slice(k)) {
                        all[(row - first) * width + k] = product + bias;
                    }
                }
            },
        );
    }
    Array2::from_shape_vec((block.rows().len(), width), all).expect("rows times outputs")
}
