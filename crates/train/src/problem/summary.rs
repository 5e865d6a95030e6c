//! The mean, deviation and range of each column.

use ndarray::ArrayView2;

/// The mean, deviation and range of a column's known values.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Summary {
    pub mean: f64,
    pub deviation: f64,
    pub least: f64,
    pub greatest: f64,
}

impl Summary {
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
        Self(vec![[0.0, 0.0, 0.0, 0.0, f64::INFINITY, f64::NEG_INFINITY]; columns])
    }

    pub fn add_row(&mut self, row: &[f64]) {
        for ([count, origin, sum, squares, least, greatest], &value) in self.0.iter_mut().zip(row) {
            if !value.is_nan() {
                *origin = if *count == 0.0 { value } else { *origin };
                let offset = value - *origin;
                (*count, *sum, *squares) =
                    (*count + 1.0, *sum + offset, *squares + offset * offset);
                *least = if value < *least { value } else { *least };
                *greatest = if value > *greatest { value } else { *greatest };
            }
        }
    }

    pub fn add(&mut self, rows: ArrayView2<f64>) {
        let values = rows.as_standard_layout();
        let values = values.as_slice().expect("row-major");
        values.chunks_exact(rows.ncols().max(1)).for_each(|row| self.add_row(row));
    }

    pub fn summaries(&self) -> Vec<Summary> {
        let summary = |&[count, origin, sum, squares, least, greatest]: &[f64; 6]| {
            let deviation = (squares / count - (sum / count).powi(2)).max(0.0).sqrt();
            let known = Summary { mean: origin + sum / count, deviation, least, greatest };
            if count > 0.0 { known } else { Summary::default() }
        };
        self.0.iter().map(summary).collect()
    }
}
