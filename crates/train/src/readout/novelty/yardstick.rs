//! Fits a Gaussian and some units to a sample of rows, and says which features put a row far from them.

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Accum, Mat, MatRef, Par, Side};
use ndarray::{Array1, Array2, s};
use sor_reservoir::{LARGEST_FEATURE, Yardstick};

/// The rows that the units learn from.
const LEARNED_ROWS: usize = 1024;
/// The share of the mean variance that is added to each, so that no direction is taken for certain.
const RIDGE: f64 = 1e-4;

/// Takes the mean of each of so many `channels` out of a window.
fn centre(window: &mut [f32], channels: Option<usize>, means: &mut Vec<f32>) {
    let Some(channels) = channels else { return };
    let share = channels as f32 / window.len() as f32;
    means.clear();
    means.resize(channels, 0.0);
    window
        .iter()
        .zip((0..channels).cycle())
        .for_each(|(value, channel)| means[channel] += share * value);
    window.iter_mut().zip(means.iter().cycle()).for_each(|(value, mean)| *value -= mean);
}

/// The features of `yardstick` among all the `values` of its layer.
fn features<'a>(yardstick: &'a Yardstick, values: &'a [f32]) -> impl Iterator<Item = f32> + 'a {
    yardstick
        .features
        .iter()
        .map(|&feature| values[feature].clamp(-LARGEST_FEATURE as f32, LARGEST_FEATURE as f32))
}

/// `shape` fitted to `rows`, each of which has all its layer's values. `None` if those are not finite.
pub(super) fn fit(
    shape: &Yardstick,
    rows: &[&[f32]],
    (most_units, epochs): (usize, usize),
) -> Option<Yardstick> {
    let (count, width) = (rows.len(), shape.features.len());
    let (mut values, mut mean) = (Vec::with_capacity(count * width), vec![0.0; width]);
    rows.iter().for_each(|row| values.extend(features(shape, row)));
    values.chunks_exact(width).for_each(|row| {
        mean.iter_mut().zip(row).for_each(|(mean, &value)| *mean += f64::from(value) / count as f64)
    });
    values
        .chunks_exact_mut(width)
        .for_each(|row| row.iter_mut().zip(&mean).for_each(|(value, &mean)| *value -= mean as f32));
    let centred = MatRef::from_column_major_slice(&values, width, count);
    let products = centred * centred.transpose();
    let ridge = RIDGE
        * (products.diagonal().column_vector().sum() as f64 / (count * width) as f64).max(1e-4);
    // The sums are in `f32`, and their rounding can outweigh the ridge.
    let covariance = |times: f64| {
        Mat::from_fn(width, width, |i, j| {
            f64::from(products[(i, j)]) / count as f64 + f64::from(i == j) * times * ridge
        })
    };
    let (factor, mut inverse) = (
        [1.0, 30.0].into_iter().find_map(|times| covariance(times).llt(Side::Lower).ok())?,
        Mat::zeros(width, width),
    );
    invert_lower_triangular(inverse.as_mut(), factor.L(), Par::Seq);
    let bias = &inverse * faer::ColRef::from_slice(&mean);
    let whitening = Array2::from_shape_fn((width, 1 + width), |(i, j)| {
        if j == 0 { -bias[i] } else { inverse[(i, j - 1)] }
    });

    let spread = |wanted: usize| {
        let (mut picked, mut means) = (Mat::zeros(width, wanted), Vec::new());
        for slot in 0..wanted {
            picked
                .col_as_slice_mut(slot)
                .iter_mut()
                .zip(features(shape, rows[(2 * slot + 1) * count / (2 * wanted)]))
                .for_each(|(own, value)| *own = value);
            centre(picked.col_as_slice_mut(slot), shape.channels, &mut means);
        }
        picked
    };
    let (mut units, learned) =
        (spread((count / 4).clamp(1, most_units)), spread(count.min(LEARNED_ROWS)));
    (0..epochs).for_each(|epoch| {
        units = learn(units.as_ref(), &learned, 0.2 * (epochs - 1 - epoch) as f32 / epochs as f32)
    });
    let units =
        Array2::from_shape_fn((units.ncols(), width), |(unit, k)| f64::from(units[(k, unit)]));
    (whitening.sum() + units.sum()).is_finite().then(|| Yardstick {
        whitening,
        units,
        ..shape.clone()
    })
}

/// One pass of batch neural gas over the columns of `rows`: each unit moves to the mean of those that
/// it is nearest to and, with the weight `second`, next nearest.
fn learn(units: MatRef<f32>, rows: &Mat<f32>, second: f32) -> Mat<f32> {
    const TOGETHER: usize = 128;
    let halves = Vec::from_iter(units.col_iter().map(|unit| 0.5 * unit.squared_norm_l2()));
    let (mut sums, mut weights, mut products) =
        (1e-3 * units, vec![1e-3; units.ncols()], Mat::zeros(TOGETHER, units.ncols()));
    for first in (0..rows.ncols()).step_by(TOGETHER) {
        let count = TOGETHER.min(rows.ncols() - first);
        matmul(
            products.subrows_mut(0, count),
            Accum::Replace,
            rows.subcols(first, count).transpose(),
            units,
            1.0,
            Par::Seq,
        );
        for weight in [1.0, second].into_iter().filter(|weight| *weight > 0.0) {
            let (mut best, mut nearest) = ([f32::NEG_INFINITY; TOGETHER], [0u32; TOGETHER]);
            for (unit, half) in (0..).zip(&halves) {
                for ((best, nearest), product) in
                    best.iter_mut().zip(&mut nearest).zip(products.col_as_slice(unit as usize))
                {
                    (*best, *nearest) = if product - half > *best {
                        (product - half, unit)
                    } else {
                        (*best, *nearest)
                    };
                }
            }
            for (slot, unit) in nearest[..count].iter().map(|&unit| unit as usize).enumerate() {
                (weights[unit], products[(slot, unit)]) =
                    (weights[unit] + weight, f32::NEG_INFINITY);
                sums.col_as_slice_mut(unit)
                    .iter_mut()
                    .zip(rows.col_as_slice(first + slot))
                    .for_each(|(sum, value)| *sum += weight * value);
            }
        }
    }
    Mat::from_fn(units.nrows(), units.ncols(), |k, unit| sums[(k, unit)] / weights[unit])
}

/// What each feature of `yardstick` adds to the distance of `values`: the one to the `nearest` unit, or Mahalanobis's.
pub(crate) fn shares(yardstick: &Yardstick, values: &[f32], nearest: bool) -> Array1<f64> {
    let mut z = Vec::from_iter(features(yardstick, values));
    centre(&mut z, yardstick.channels.filter(|_| nearest), &mut Vec::new());
    let z = Array1::from_iter(z.into_iter().map(f64::from));
    if nearest {
        let nearness = Vec::from_iter(
            yardstick.units.rows().into_iter().map(|unit| unit.dot(&z) - 0.5 * unit.dot(&unit)),
        );
        return (z - yardstick.units.row(crate::task::highest(&nearness))).pow2();
    }
    // What the distance would fall by, if that feature alone were put where the others say it should be.
    let matrix = yardstick.whitening.slice(s![.., 1..]);
    let whitened = matrix.dot(&z) + yardstick.whitening.column(0);
    let (mut pull, mut stiffness) = (Array1::<f64>::zeros(z.len()), Array1::<f64>::zeros(z.len()));
    for (row, &own) in matrix.rows().into_iter().zip(&whitened) {
        pull.scaled_add(own, &row);
        stiffness.zip_mut_with(&row, |sum, weight| *sum += weight * weight);
    }
    pull.pow2() / stiffness
}
