//! Ridge regression on many standardized rows of many features, with one fold held out.
//!
//! So many rows call for a ridge far above the rounding of `f32`, in which the sums and the
//! factorizations take half the time and the memory.

use faer::{Mat, MatRef};
use rayon::prelude::*;

use super::factor::{Factor, add_products};

/// The ridges that are tried, over the number of rows.
const RIDGES: [f32; 4] = [3e-4, 3e-3, 3e-2, 0.3];

/// Sums of products over rows of [features, 1], and of those with the targets.
pub(super) struct NarrowSums {
    gram: Mat<f32>,
    cross: Mat<f32>,
    rows: usize,
}

impl NarrowSums {
    pub fn new(features: usize, targets: usize) -> Self {
        Self {
            gram: Mat::zeros(features + 1, features + 1),
            cross: Mat::zeros(features + 1, targets),
            rows: 0,
        }
    }

    /// Takes some rows as `columns`, each with its 1, and a row of `targets` for each.
    pub fn add(&mut self, columns: MatRef<f32>, targets: MatRef<f32>) {
        add_products(self.gram.as_mut(), columns, 1.0);
        self.cross += columns * targets;
        self.rows += columns.ncols();
    }

    /// (features + 1) x targets, bias last. `None` if the ridge is lost in the rounding.
    pub fn solve(&self, ridge: f32) -> Option<Mat<f32>> {
        let weights = Factor::new(&self.gram, std::iter::repeat_n(ridge, self.gram.nrows() - 1))?
            .solve(self.cross.clone());
        weights.is_all_finite().then_some(weights)
    }

    /// The weights for each ridge that is worth trying, with that ridge. Two are worked on at a time, to bound the memory.
    pub fn ladder(&self) -> Vec<(f32, Mat<f32>)> {
        let solve = |share: &f32| {
            Some(share * self.rows as f32).and_then(|ridge| Some((ridge, self.solve(ridge)?)))
        };
        RIDGES
            .chunks(2)
            .flat_map(|pair| pair.par_iter().filter_map(solve).collect::<Vec<_>>())
            .collect()
    }
}
