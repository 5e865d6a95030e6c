//! Random weight matrices. Each recurrent one has a spectral radius of exactly 1.

use faer::Mat;
use ndarray::Array2;
use rand::RngExt;
use rand::seq::index;
use rand_distr::StandardNormal;

use crate::Sparse;
use crate::random::Stream;

/// Uniform weights on a share `connectivity` of the entries.
///
/// Every row has the same number of entries, give or take one, and at least one. The graph so
/// always has a cycle, and the radius before scaling is never zero.
pub fn sparse(units: usize, connectivity: f64, stream: &mut Stream) -> Sparse {
    let mut triplets = Vec::new();
    for row in 0..units {
        for column in connections(row, units, connectivity, stream) {
            triplets.push((row, column, stream.random_range(-1.0..1.0)));
        }
    }
    let matrix = Sparse::from_triplets(units, triplets).expect("rows are drawn in order");
    let radius = matrix.spectral_radius();
    matrix.scaled(radius.recip())
}

/// One cycle: each unit reads the one before it.
pub fn ring(units: usize) -> Sparse {
    Sparse::from_triplets(units, (0..units).map(|row| (row, (row + units - 1) % units, 1.0)))
        .expect("one entry per row")
}

/// A dense matrix drawn uniformly from the orthogonal ones.
pub fn orthogonal(units: usize, stream: &mut Stream) -> Sparse {
    let qr = Mat::<f64>::from_fn(units, units, |_, _| stream.sample(StandardNormal)).qr();
    let (q, r) = (qr.compute_Q(), qr.R());
    let dense = Array2::from_shape_fn((units, units), |(i, j)| q[(i, j)] * r[(j, j)].signum());
    Sparse::from_dense(dense.view()).expect("a square matrix")
}

/// Input weights, `units` x (1 + `inputs`): a bias uniform in ±`bias`, then weights uniform in
/// ±`scaling`, with each input reaching a share `connectivity` of the units.
pub fn input_weights(
    (units, inputs): (usize, usize),
    bias: f64,
    scaling: f64,
    connectivity: f64,
    stream: &mut Stream,
) -> Array2<f64> {
    let mut weights = Array2::zeros((units, 1 + inputs));
    for mut row in weights.rows_mut() {
        row[0] = bias * stream.random_range(-1.0..1.0);
    }
    let connected = ((connectivity * units as f64).round() as usize).clamp(1, units);
    for column in 0..inputs {
        for unit in index::sample(stream, units, connected) {
            weights[[unit, 1 + column]] = scaling * stream.random_range(-1.0..1.0);
        }
    }
    weights
}

/// The sorted columns that `row` reads.
fn connections(row: usize, units: usize, connectivity: f64, stream: &mut Stream) -> Vec<usize> {
    let before = |row: usize| (connectivity * (row * units) as f64).round() as usize;
    let count = (before(row + 1) - before(row)).clamp(1, units);
    let mut columns = index::sample(stream, units, count).into_vec();
    columns.sort_unstable();
    columns
}
