//! A square matrix that stores only its non-zero entries.

use ndarray::{Array2, ArrayView2};

/// A square matrix in compressed rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Sparse {
    starts: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

impl Sparse {
    /// A matrix from `(row, column, value)` entries in row-major order, or `None` if they are out
    /// of order, repeated or out of range.
    pub fn from_triplets(
        units: usize,
        triplets: impl IntoIterator<Item = (usize, usize, f64)>,
    ) -> Option<Self> {
        let mut matrix = Self { starts: vec![0], columns: Vec::new(), values: Vec::new() };
        let mut previous = None;
        for (row, column, value) in triplets {
            if row >= units || column >= units || previous >= Some((row, column)) {
                return None;
            }
            previous = Some((row, column));
            matrix.starts.resize(row + 1, matrix.values.len());
            matrix.columns.push(column as u32);
            matrix.values.push(value);
        }
        matrix.starts.resize(units + 1, matrix.values.len());
        Some(matrix)
    }

    /// The non-zero entries of `dense`, or `None` if one lies outside the leading square.
    pub fn from_dense(dense: ArrayView2<f64>) -> Option<Self> {
        let entries = dense.indexed_iter().filter(|(_, value)| **value != 0.0);
        Self::from_triplets(dense.nrows(), entries.map(|((row, column), &v)| (row, column, v)))
    }

    /// The number of rows, and of columns.
    pub fn units(&self) -> usize {
        self.starts.len() - 1
    }

    /// The number of stored entries.
    pub fn entries(&self) -> usize {
        self.values.len()
    }

    /// The `(column, value)` entries of one row.
    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> + '_ {
        let range = self.starts[row]..self.starts[row + 1];
        let columns = self.columns[range.clone()].iter().map(|&column| column as usize);
        columns.zip(self.values[range].iter().copied())
    }

    /// Every `(row, column, value)` entry, in row-major order.
    pub fn triplets(&self) -> impl Iterator<Item = (usize, usize, f64)> + '_ {
        (0..self.units()).flat_map(|row| self.row(row).map(move |(column, v)| (row, column, v)))
    }

    /// The same matrix with its zeros written out.
    pub fn to_dense(&self) -> Array2<f64> {
        let mut dense = Array2::zeros((self.units(), self.units()));
        self.triplets().for_each(|(row, column, value)| dense[[row, column]] = value);
        dense
    }

    /// This matrix times `factor`.
    pub fn scaled(self, factor: f64) -> Self {
        self.scaled_rows(|_| factor)
    }

    /// This matrix with each row times its own factor.
    pub fn scaled_rows(mut self, factor: impl Fn(usize) -> f64) -> Self {
        for (row, range) in self.starts.windows(2).enumerate() {
            let factor = factor(row);
            self.values[range[0]..range[1]].iter_mut().for_each(|value| *value *= factor);
        }
        self
    }

    /// The dot product of one row with `x`, in four chains so that the additions overlap.
    pub(crate) fn dot(&self, row: usize, x: &[f64]) -> f64 {
        let range = self.starts[row]..self.starts[row + 1];
        let (columns, last_columns) = self.columns[range.clone()].as_chunks::<4>();
        let (values, last_values) = self.values[range].as_chunks::<4>();
        let mut sums = [0.0; 4];
        for (columns, values) in columns.iter().zip(values) {
            for k in 0..4 {
                sums[k] += values[k] * x[columns[k] as usize];
            }
        }
        let rest = last_columns.iter().zip(last_values).map(|(&c, value)| value * x[c as usize]);
        rest.chain(sums).sum()
    }
}
