//! The spectral radius of a sparse matrix.

use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::matrix_free::LinOp;
use faer::matrix_free::eigen::{PartialEigenParams, partial_eigen, partial_eigen_scratch};
use faer::{Col, Mat, MatMut, MatRef, Par, c64};
use rand::RngExt;
use rayon::prelude::*;

use crate::{Sparse, random};

/// Up to this size, computing every eigenvalue is as quick as iterating for the largest.
const DENSE_UP_TO: usize = 128;

/// The eigenvalues of a random matrix crowd the rim of a disc. Those of this power of it lie
/// further apart, so Arnoldi's iteration needs far fewer restarts.
const POWER: i32 = 8;

impl Sparse {
    /// The largest modulus of an eigenvalue.
    pub fn spectral_radius(&self) -> f64 {
        let core = self.without_dead_ends();
        let iterated = (core.units() > DENSE_UP_TO).then(|| arnoldi(&core)).flatten();
        iterated.unwrap_or_else(|| all_eigenvalues(&core))
    }

    /// Drops, again and again, the units that no unit reads. Each adds only an eigenvalue of zero,
    /// and long chains of them make the others ill-conditioned.
    fn without_dead_ends(&self) -> Sparse {
        let mut readers = vec![0usize; self.units()];
        self.triplets().for_each(|(_, column, _)| readers[column] += 1);
        let mut unread: Vec<usize> = (0..self.units()).filter(|&u| readers[u] == 0).collect();
        while let Some(unit) = unread.pop() {
            for (column, _) in self.row(unit) {
                readers[column] -= 1;
                if readers[column] == 0 {
                    unread.push(column);
                }
            }
        }
        let mut renumbered = vec![0; self.units()];
        let mut kept = 0;
        for (unit, &count) in readers.iter().enumerate() {
            renumbered[unit] = kept;
            kept += usize::from(count > 0);
        }
        let entries = self.triplets().filter(|&(row, ..)| readers[row] > 0);
        let entries = entries.map(|(row, column, v)| (renumbered[row], renumbered[column], v));
        Sparse::from_triplets(kept, entries).expect("renumbering keeps the order")
    }
}

fn all_eigenvalues(matrix: &Sparse) -> f64 {
    if matrix.units() == 0 {
        return 0.0;
    }
    let mut dense = Mat::zeros(matrix.units(), matrix.units());
    matrix.triplets().for_each(|(row, column, value)| dense[(row, column)] = value);
    dense.eigenvalues().map_or(f64::NAN, |values| largest_modulus(&values))
}

fn largest_modulus(values: &[c64]) -> f64 {
    values.iter().map(|value| value.re.hypot(value.im)).fold(0.0, f64::max)
}

fn arnoldi(matrix: &Sparse) -> Option<f64> {
    const WANTED: usize = 4;
    let units = matrix.units();
    // The circular law's radius brings the eigenvalues near 1, where the tolerance is relative.
    let rough = (matrix.triplets().map(|(.., v)| v * v).sum::<f64>() / units as f64).sqrt();
    let power = Power { matrix, gain: rough.recip() };

    let mut stream = random::stream(0, "arnoldi");
    let start = Col::from_fn(units, |_| stream.random_range(-1.0..1.0));
    let params = PartialEigenParams { max_restarts: 200, ..Default::default() };
    let scratch = partial_eigen_scratch(&power, WANTED, Par::Seq, params);
    let mut values = [c64::default(); WANTED];
    let found = partial_eigen(
        Mat::zeros(units, WANTED).as_mut(),
        &mut values,
        &power,
        start.as_ref(),
        1e-7,
        Par::Seq,
        MemStack::new(&mut MemBuffer::new(scratch.and(scratch))),
        params,
    );
    let radius = rough * largest_modulus(&values).powf(f64::from(POWER).recip());
    (found.n_converged_eigen >= WANTED && radius.is_normal()).then_some(radius)
}

/// `(gain * matrix)^POWER`, as an operator.
#[derive(Debug)]
struct Power<'a> {
    matrix: &'a Sparse,
    gain: f64,
}

impl LinOp<f64> for Power<'_> {
    fn apply_scratch(&self, _: usize, _: Par) -> StackReq {
        StackReq::EMPTY
    }

    fn nrows(&self) -> usize {
        self.matrix.units()
    }

    fn ncols(&self) -> usize {
        self.matrix.units()
    }

    fn apply(&self, out: MatMut<f64>, rhs: MatRef<f64>, _: Par, _: &mut MemStack) {
        // Below some 50,000 entries, a task costs more than it saves.
        let rows_per_task = (50_000 * self.nrows()).div_ceil(self.matrix.entries());
        for (out, rhs) in out.col_iter_mut().zip(rhs.col_iter()) {
            let mut x: Vec<f64> = rhs.iter().copied().collect();
            for _ in 0..POWER {
                let rows = (0..self.nrows()).into_par_iter().with_min_len(rows_per_task);
                x = rows.map(|row| self.gain * self.matrix.dot(row, &x)).collect();
            }
            out.iter_mut().zip(x).for_each(|(out, x)| *out = x);
        }
    }

    fn conj_apply(&self, out: MatMut<f64>, rhs: MatRef<f64>, par: Par, stack: &mut MemStack) {
        self.apply(out, rhs, par, stack);
    }
}
