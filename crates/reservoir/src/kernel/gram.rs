//! The `f64` products of a panel's columns with each other.

use pulp::Simd;

use crate::simd::{Vector, vectors};

/// Every tile size divides this, and a panel has a multiple of it of columns.
pub(crate) const COLUMN_MULTIPLE: usize = 15;

/// Columns that stay in the second-level cache while the others stream past them.
const RESIDENT: usize = 6 * COLUMN_MULTIPLE;

/// A panel's values, column by column.
#[derive(Clone, Copy)]
pub(crate) struct Columns<'a> {
    pub values: &'a [f64],
    pub stride: usize,
    /// Rows in use, a multiple of the vector width.
    pub rows: usize,
}

/// Adds column i · column j to `sums[i * width + j]`, for each j ≤ i that `sums` has room for.
#[inline(always)]
pub(crate) fn add<S: Simd>(s: S, columns: Columns, sums: &mut [f64], width: usize) {
    if S::REGISTER_COUNT >= 32 {
        tiled::<S, 5>(s, columns, sums, width);
    } else {
        tiled::<S, 3>(s, columns, sums, width);
    }
}

#[inline(always)]
fn tiled<S: Simd, const TILE: usize>(s: S, columns: Columns, sums: &mut [f64], width: usize) {
    let height = sums.len() / width;
    for resident in (0..width).step_by(RESIDENT) {
        for i in (resident..height).step_by(TILE) {
            for j in (resident..width.min(resident + RESIDENT).min(i + 1)).step_by(TILE) {
                let tile = products::<S, TILE>(s, columns, i, j);
                for (i, row) in (i..height).zip(&tile) {
                    let sums = &mut sums[i * width..][j..width];
                    for (sum, product) in sums.iter_mut().zip(row) {
                        *sum += product;
                    }
                }
            }
        }
    }
}

/// The dot products of `TILE` columns from `i` with `TILE` columns from `j`, held in registers.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "the indices name registers")]
fn products<S: Simd, const TILE: usize>(
    s: S,
    columns: Columns,
    i: usize,
    j: usize,
) -> [[f64; TILE]; TILE] {
    let length = columns.rows / S::F64_LANES;
    let mut left: [&[S::f64s]; TILE] = [&[]; TILE];
    let mut right = left;
    for k in 0..TILE {
        left[k] =
            &vectors(s, &columns.values[(i + k) * columns.stride..][..columns.rows])[..length];
        right[k] =
            &vectors(s, &columns.values[(j + k) * columns.stride..][..columns.rows])[..length];
    }
    let mut sums = [[Vector::<S, f64>::constant(s, 0.0); TILE]; TILE];
    for row in 0..length {
        for b in 0..TILE {
            let right = Vector::new(s, right[b][row]);
            for a in 0..TILE {
                sums[a][b] = Vector::new(s, left[a][row]).mul_add(right, sums[a][b]);
            }
        }
    }
    let mut tile = [[0.0; TILE]; TILE];
    for a in 0..TILE {
        for b in 0..TILE {
            tile[a][b] = sums[a][b].sum();
        }
    }
    tile
}
