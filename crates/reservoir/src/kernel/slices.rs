//! A sparse product for states that lie side by side in the lanes, where it needs no gathers.

#![allow(unsafe_code, reason = "one unchecked load, whose indices `Slices::new` checks")]

use pulp::Simd;

use crate::Real;
use crate::simd::Vector;

/// Rows that are summed together, enough to hide the latency of a multiply-add.
const ROWS: usize = 8;

/// Columns whose vectors fit in a first-level cache together.
const PANEL: usize = 448;

/// A matrix cut into panels of columns, and each panel into slices of rows of like length.
#[derive(Debug)]
pub(super) struct Slices<T> {
    columns: usize,
    slices: Vec<Slice>,
    entries: Vec<Entries<T>>,
}

#[derive(Debug)]
struct Slice {
    /// Slices with too few rows are filled with a spare row, one past the last.
    rows: [u32; ROWS],
    length: u32,
    /// Whether an earlier panel has begun these rows' sums.
    continues: bool,
}

/// One entry of each row of a slice.
#[derive(Clone, Copy, Debug)]
struct Entries<T> {
    weights: [T; ROWS],
    columns: [u16; ROWS],
}

impl<T: Real> Slices<T> {
    /// The most columns that the indices can name.
    pub const MAX_COLUMNS: usize = 1 << 16;

    /// Packs `rows` of `(column, weight)` entries in column order.
    pub fn new(rows: &[Vec<(usize, f64)>], columns: usize) -> Self {
        assert!((1..=Self::MAX_COLUMNS).contains(&columns));
        assert!(rows.iter().flatten().all(|&(column, _)| column < columns));
        // Panels pay only while each row keeps a good run of entries in each.
        let per_row = rows.iter().map(Vec::len).sum::<usize>() / rows.len();
        let panels = (columns + PANEL / 2).div_euclid(PANEL).min(per_row / 12).max(1);
        let mut packed = Self { columns, slices: Vec::new(), entries: Vec::new() };
        for panel in 0..panels {
            let edge = |row: &[(usize, f64)], panel: usize| {
                row.partition_point(|&(column, _)| column < columns * panel / panels)
            };
            let mut cut: Vec<_> = (0u32..)
                .zip(rows)
                .map(|(index, row)| (index, &row[edge(row, panel)..edge(row, panel + 1)]))
                .collect();
            cut.sort_by_key(|(_, row)| row.len());
            for slice in cut.chunks(ROWS) {
                packed.push(slice, rows.len() as u32, panel > 0);
            }
        }
        packed
    }

    fn push(&mut self, slice: &[(u32, &[(usize, f64)])], spare_row: u32, continues: bool) {
        let length = slice.iter().map(|(_, row)| row.len()).max().unwrap_or(0);
        let start = self.entries.len();
        let blank = Entries { weights: [T::zero(); ROWS], columns: [0; ROWS] };
        self.entries.resize(start + length, blank);
        let mut rows = [spare_row; ROWS];
        for (r, &(index, row)) in slice.iter().enumerate() {
            rows[r] = index;
            for (entries, &(column, weight)) in self.entries[start..].iter_mut().zip(row) {
                entries.weights[r] = T::of(weight);
                entries.columns[r] = column as u16;
            }
        }
        self.slices.push(Slice { rows, length: length as u32, continues });
    }

    /// `out = W z`. `out` needs room for the spare row.
    #[inline(always)]
    pub fn apply<S: Simd>(&self, s: S, z: &[T::Raw<S>], out: &mut [T::Raw<S>]) {
        assert!(z.len() >= self.columns);
        let mut entries = self.entries.as_slice();
        for slice in &self.slices {
            let mut sums = [Vector::<S, T>::constant(s, 0.0); ROWS];
            if slice.continues {
                for (sum, &row) in sums.iter_mut().zip(&slice.rows) {
                    *sum = Vector::new(s, out[row as usize]);
                }
            }
            let own;
            (own, entries) = entries.split_at(slice.length as usize);
            for entry in own {
                for (r, sum) in sums.iter_mut().enumerate() {
                    // SAFETY: `new` checked each column against `self.columns`, and `z` is as long.
                    let z = unsafe { *z.get_unchecked(entry.columns[r] as usize) };
                    *sum = Vector::splat(s, entry.weights[r]).mul_add(Vector::new(s, z), *sum);
                }
            }
            for (sum, &row) in sums.iter().zip(&slice.rows) {
                out[row as usize] = sum.raw();
            }
        }
    }
}
