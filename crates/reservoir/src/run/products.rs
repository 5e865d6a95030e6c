//! The sums of products from which a linear map is fitted.

use faer::MatRef;
use ndarray::{Array2, aview1, s};

use super::{Block, Panel, Pivots};
use crate::{Isa, Real};

/// One in so many features shows the rounding of products in `f32`.
const CHECKED: usize = 16;

/// Sums of products over rows of [features, 1, targets], in `f64`.
#[derive(Clone, Debug)]
pub struct Products {
    /// Every column times the features and the 1, on and below the diagonal.
    pub sums: Array2<f64>,
    /// Each target times itself.
    pub squared_targets: Vec<f64>,
    /// Beside products in `f32`: the exact diagonal for the features that are [checked](Self::checked).
    pub(super) checks: Vec<f64>,
}

impl Products {
    /// From so many features on, all threads work on one set of sums, where a set for each would cost more.
    pub const WIDE: usize = 1024;

    /// Of no rows.
    pub fn new(features: usize, targets: usize) -> Self {
        let sums = Array2::zeros((features + 1 + targets, features + 1));
        Self { sums, squared_targets: vec![0.0; targets], checks: vec![0.0; features / CHECKED] }
    }

    pub(super) fn checked(&self) -> impl Iterator<Item = usize> + use<> {
        (1..).step_by(CHECKED).take(self.checks.len())
    }

    /// Adds the rows of `block` that `wanted` picks. `fill` writes one target for some of them.
    /// With `pivots` the products are taken in `f32`, and the sums have yet to be [restored](Pivots::restore).
    pub fn add_block<T: Real>(
        &mut self,
        block: &Block<T>,
        pivots: Option<&Pivots>,
        wanted: impl Fn(usize) -> bool,
        fill: impl Fn(usize, &[usize], &mut [f64]),
    ) {
        let spare = 1 + self.squared_targets.len();
        let Some(pivots) = pivots else {
            return block.panels::<f64>(spare, wanted, |panel| {
                self.complete(panel, &fill);
                panel.add_products(&mut self.sums);
            });
        };
        block.panels::<f32>(spare, wanted, |panel| {
            self.complete(panel, &fill);
            panel.subtract(pivots);
            self.checked()
                .zip(&mut self.checks)
                .for_each(|(column, sum)| *sum += panel.squares(column));
            panel.add_products(&mut self.sums);
        });
    }

    /// Adds the given `rows` of `features` and `targets`.
    pub fn add_rows(
        &mut self,
        features: MatRef<f64>,
        targets: MatRef<f64>,
        rows: &[usize],
        isa: Isa,
    ) {
        let copy = |from: MatRef<f64>, column: usize, rows: &[usize], values: &mut [f64]| {
            values.iter_mut().zip(rows).for_each(|(value, &row)| *value = from[(row, column)]);
        };
        Panel::<f64>::of_rows(features.ncols() + 1 + targets.ncols(), rows, isa, |panel| {
            let mut values = vec![0.0; panel.rows().len()];
            for column in 0..features.ncols() {
                copy(features, column, panel.rows(), &mut values);
                panel.set_column(column, &values);
            }
            self.complete(panel, |target, rows, values| copy(targets, target, rows, values));
            panel.add_products(&mut self.sums);
        });
    }

    /// Adds the rows of `other`.
    pub fn merge(&mut self, other: &Self) {
        for (i, (mut own, other)) in
            self.sums.rows_mut().into_iter().zip(other.sums.rows()).enumerate()
        {
            let lower = s![..other.len().min(i + 1)];
            own.slice_mut(lower).scaled_add(1.0, &other.slice(lower));
        }
        self.squared_targets.iter_mut().zip(&other.squared_targets).for_each(|(a, b)| *a += b);
        self.checks.iter_mut().zip(&other.checks).for_each(|(a, b)| *a += b);
    }

    /// Gives `panel` its 1 and its targets.
    fn complete<A: Real>(
        &mut self,
        panel: &mut Panel<A>,
        fill: impl Fn(usize, &[usize], &mut [f64]),
    ) {
        let (features, mut values) = (self.sums.ncols() - 1, vec![1.0; panel.rows().len()]);
        panel.set_column(features, &values);
        for (target, sum) in self.squared_targets.iter_mut().enumerate() {
            fill(target, panel.rows(), &mut values);
            *sum += aview1(&values).dot(&aview1(&values));
            panel.set_column(features + 1 + target, &values);
        }
    }
}
