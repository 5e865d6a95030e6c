//! A sparse product for states that lie side by side in the lanes, where it needs no gathers.

#![allow(unsafe_code, reason = "one unchecked load, whose offsets `Slices::new` checks")]

use std::ops::Range;

use pulp::Simd;

use super::product::{Parts, Sink, sum_columns};
use crate::Real;
use crate::simd::Vector;

/// Rows that are summed together. With two loads to each multiply-add, these hide its latency.
const ROWS: usize = 5;

/// Columns whose vectors fit in a first-level cache together.
const PANEL: usize = 448;

/// Offsets count eighths of a vector, which an address can scale by itself even for 64 bytes.
const EIGHTHS: usize = 8;
const WIDEST_PANEL: usize = (1 << 16) / EIGHTHS;

type Row<'a> = (u32, &'a [(usize, f64)]);

/// A matrix cut into panels of columns, and each panel into slices of rows of like length.
#[derive(Debug)]
pub(super) struct Slices<T> {
    /// The leading columns that most rows have. The first panel's slices hold them densely.
    dense: usize,
    heads: Vec<[T; ROWS]>,
    panels: Vec<(Range<usize>, Vec<Slice>)>,
    entries: Vec<Entries<T>>,
}

#[derive(Debug)]
struct Slice {
    /// A slice with too few rows is filled with a spare row, one past the last.
    rows: [u32; ROWS],
    length: u32,
}

/// One entry of each row of a slice.
#[derive(Clone, Copy, Debug)]
struct Entries<T> {
    weights: [T; ROWS],
    /// From the start of the panel.
    offsets: [u16; ROWS],
}

impl<T: Real> Slices<T> {
    /// Packs `rows` of `(column, weight)` entries in column order. x starts at column `driven`.
    pub fn new(rows: &[Vec<(usize, f64)>], driven: usize) -> Self {
        let mut counts = vec![0; driven + rows.len()];
        rows.iter().flatten().for_each(|&(column, _)| counts[column] += 1);
        let dense =
            1 + counts[1..driven].iter().take_while(|&&count| 2 * count > rows.len()).count();
        let panels_of = |columns: Range<usize>| {
            // Panels pay only while each row keeps a good run of entries in each.
            let per_row = counts[columns.clone()].iter().sum::<usize>() / rows.len();
            let panels = ((columns.len() + PANEL / 2) / PANEL).min(per_row / 12);
            let panels = panels.max(columns.len().div_ceil(WIDEST_PANEL));
            let edge = move |panel: usize| columns.start + columns.len() * panel / panels;
            (0..panels).map(move |panel| edge(panel)..edge(panel + 1))
        };
        let mut packed = Self { dense, heads: Vec::new(), panels: Vec::new(), entries: Vec::new() };
        for columns in panels_of(dense..driven).chain(panels_of(driven..counts.len())) {
            let edge = |row: &[(usize, f64)], at| row.partition_point(|&(column, _)| column < at);
            let mut cut: Vec<Row> = (0u32..)
                .zip(rows)
                .map(|(index, row)| (index, &row[edge(row, columns.start)..edge(row, columns.end)]))
                .collect();
            // The slice that is not full gets the shortest rows.
            cut.sort_by_key(|(_, row)| std::cmp::Reverse(row.len()));
            let mut slices = Vec::new();
            for slice in cut.chunks(ROWS) {
                if packed.panels.is_empty() {
                    packed.push_head(slice, rows);
                }
                slices.push(packed.push(slice, &columns, rows.len() as u32));
            }
            packed.panels.push((columns, slices));
        }
        packed
    }

    fn push_head(&mut self, slice: &[Row], rows: &[Vec<(usize, f64)>]) {
        let start = self.heads.len();
        self.heads.resize(start + self.dense, [T::zero(); ROWS]);
        for (r, &(index, _)) in slice.iter().enumerate() {
            for &(column, weight) in rows[index as usize].iter().take_while(|e| e.0 < self.dense) {
                self.heads[start + column][r] = T::of(weight);
            }
        }
    }

    fn push(&mut self, slice: &[Row], columns: &Range<usize>, spare_row: u32) -> Slice {
        assert!((1..=WIDEST_PANEL).contains(&columns.len()));
        let (start, length) = (self.entries.len(), slice[0].1.len());
        let blank = Entries { weights: [T::zero(); ROWS], offsets: [0; ROWS] };
        self.entries.resize(start + length, blank);
        let mut rows = [spare_row; ROWS];
        for (r, &(index, row)) in slice.iter().enumerate() {
            rows[r] = index;
            for (entries, &(column, weight)) in self.entries[start..].iter_mut().zip(row) {
                assert!(columns.contains(&column));
                entries.weights[r] = T::of(weight);
                entries.offsets[r] = ((column - columns.start) * EIGHTHS) as u16;
            }
        }
        Slice { rows, length: length as u32 }
    }

    /// Gives `out` the rows of W z.
    #[inline(always)]
    pub fn apply<S: Simd>(
        &self,
        s: S,
        (u, x): Parts<T::Raw<S>>,
        out: &mut (impl Sink<S, T> + ?Sized),
    ) {
        let (mut heads, mut entries) = (self.heads.as_slice(), self.entries.as_slice());
        for (panel, (columns, slices)) in self.panels.iter().enumerate() {
            let first = match columns.start.checked_sub(u.len()) {
                None => u[columns.clone()].as_ptr(),
                Some(start) => x[start..start + columns.len()].as_ptr(),
            };
            for slice in slices {
                let mut sums = [Vector::<S, T>::constant(s, 0.0); ROWS];
                if panel == 0 {
                    let own;
                    (own, heads) = heads.split_at(self.dense);
                    sums = sum_columns(s, own, u, false);
                } else {
                    for (sum, &row) in sums.iter_mut().zip(&slice.rows) {
                        *sum = Vector::new(s, out.unfinished()[row as usize]);
                    }
                }
                let own;
                (own, entries) = entries.split_at(slice.length as usize);
                for entry in own {
                    for (r, sum) in sums.iter_mut().enumerate() {
                        // SAFETY: `push` checked that this names one of the panel's `columns`.
                        let z = unsafe { load(first, entry.offsets[r].into()) };
                        *sum = Vector::splat(s, entry.weights[r]).mul_add(Vector::new(s, z), *sum);
                    }
                }
                if panel + 1 == self.panels.len() {
                    for (&sum, &row) in sums.iter().zip(&slice.rows) {
                        out.take(row as usize, sum);
                    }
                } else {
                    for (sum, &row) in sums.iter().zip(&slice.rows) {
                        out.unfinished()[row as usize] = sum.raw();
                    }
                }
            }
        }
    }
}

/// The vector that lies `eighths` of a vector after `first`.
///
/// The compiler would turn a slice's multiplications into one vector shift and slow extractions,
/// so each width scales through the type of its pointer.
#[inline(always)]
unsafe fn load<V: Copy>(first: *const V, eighths: usize) -> V {
    // SAFETY: the caller knows that a vector lies there.
    unsafe {
        *match size_of::<V>() {
            64 => first.cast::<u64>().add(eighths).cast(),
            32 => first.cast::<u32>().add(eighths).cast(),
            16 => first.cast::<u16>().add(eighths).cast(),
            _ => first.add(eighths / EIGHTHS),
        }
    }
}
