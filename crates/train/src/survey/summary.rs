//! The mean, deviation and range of each column.

use ndarray::ArrayView2;

/// The mean, deviation and range of a column's known values.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Summary {
    /// Their mean.
    pub mean: f64,
    /// Their standard deviation.
    pub deviation: f64,
    /// The least.
    pub least: f64,
    /// The greatest.
    pub greatest: f64,
}

impl Summary {
    /// That of several columns of one length, taken as one.
    pub(crate) fn pooled(all: &[Self]) -> Self {
        let mean = sor_eval::mean(all.iter().map(|own| own.mean));
        let deviation =
            sor_eval::mean(all.iter().map(|own| own.deviation.powi(2) + (own.mean - mean).powi(2)))
                .sqrt();
        all.iter().fold(Self { mean, deviation, ..all[0] }, |sum, own| Self {
            least: sum.least.min(own.least),
            greatest: sum.greatest.max(own.greatest),
            ..sum
        })
    }

    /// Its range, with this `share` of it added on each side.
    #[inline]
    pub fn widened(&self, share: f64) -> [f64; 2] {
        let more = share * (self.greatest - self.least).abs();
        [self.least.min(self.greatest) - more, self.greatest + more]
    }

    /// What to divide by. A constant column, whose deviation is rounding, is not scaled up.
    pub fn scale(&self) -> f64 {
        if self.deviation > 1e-13 * self.mean.abs() { self.deviation } else { 1.0 }
    }
}

/// Sums for the [`Summary`] of each column. They run in row order, whatever the chunks.
#[derive(Clone, Debug)]
pub(crate) struct Moments(Vec<[f64; 6]>);

impl Moments {
    pub fn new(columns: usize) -> Self {
        Self(vec![[0.0, 0.0, 0.0, 0.0, f64::INFINITY, f64::INFINITY]; columns])
    }

    pub fn add_row(&mut self, row: &[f64]) {
        self.0.iter_mut().zip(row).for_each(|(sums, &value)| add(sums, value));
    }

    /// Column by column, so that its sums stay in registers, over rows that stay in the cache.
    pub fn add(&mut self, rows: ArrayView2<f64>) {
        let (values, width) = (rows.as_standard_layout(), rows.ncols().max(1));
        for rows in values.as_slice().expect("row-major").chunks(width * (2048 / width).max(32)) {
            for (column, stored) in self.0.iter_mut().take(width).enumerate() {
                let mut sums = *stored;
                rows.chunks_exact(width).for_each(|row| add(&mut sums, row[column]));
                *stored = sums;
            }
        }
    }

    pub fn counts(&self) -> Vec<usize> {
        self.0.iter().map(|sums| sums[0] as usize).collect()
    }

    pub fn summaries(&self) -> Vec<Summary> {
        let summary = |&[count, origin, sum, squares, least, negated]: &[f64; 6]| {
            let deviation = (squares / count - (sum / count).powi(2)).max(0.0).sqrt();
            let known =
                Summary { mean: origin + sum / count, deviation, least, greatest: -negated };
            if count > 0.0 { known } else { Summary::default() }
        };
        self.0.iter().map(summary).collect()
    }
}

/// The greatest value is held `negated`, so that one vector instruction keeps both ends.
#[inline]
fn add([count, origin, sum, squares, least, negated]: &mut [f64; 6], value: f64) {
    if !value.is_nan() {
        if *count == 0.0 {
            std::hint::cold_path();
            *origin = value;
        }
        let offset = value - *origin;
        (*count, *sum, *squares) = (*count + 1.0, *sum + offset, *squares + offset * offset);
        *least = if value < *least { value } else { *least };
        *negated = if -value < *negated { -value } else { *negated };
    }
}
