//! The `f64` products of a panel's columns with each other.

use pulp::Simd;

use crate::simd::{Vector, is_paired, vectors};

/// The most rows of a panel: the columns on both sides of a tile fit in the first-level cache.
pub(crate) const ROWS: usize = 384;

/// Columns that stay in the second-level cache while the others stream past them. Every tile size
/// divides it.
const RESIDENT: usize = 150;
/// The rows of wide sums that one thread takes. Every tile size divides it too.
pub(crate) const STRIP: usize = 75;

/// Where a panel has its values: by group of as many columns as a tile has, then by vector of rows,
/// then by column. A tile so reads two runs of memory, and the next tile goes on with one of them.
#[derive(Clone, Copy)]
pub(crate) struct Packing {
    tile: usize,
    pub lanes: usize,
}

impl Packing {
    /// For the unpaired vectors of `s`.
    #[inline(always)]
    pub fn of<S: Simd>(s: S) -> Self {
        let lanes = if is_paired(s) { S::F64_LANES / 2 } else { S::F64_LANES };
        Self { tile: if S::REGISTER_COUNT >= 32 { 5 } else { 3 }, lanes }
    }

    /// The spare vectors keep the groups from falling on the same cache sets.
    #[inline(always)]
    fn group(self) -> usize {
        self.tile * (ROWS + self.lanes)
    }

    /// The values in a panel of `columns`.
    #[inline(always)]
    pub fn length(self, columns: usize) -> usize {
        columns.div_ceil(self.tile) * self.group()
    }

    /// A value's place is that of its row plus that of its column.
    #[inline(always)]
    pub fn row(self, row: usize) -> usize {
        row / self.lanes * self.lanes * self.tile + row % self.lanes
    }

    #[inline(always)]
    pub fn column(self, column: usize) -> usize {
        column / self.tile * self.group() + column % self.tile * self.lanes
    }

    /// The place of each column in turn.
    #[inline(always)]
    pub fn columns(self) -> impl Iterator<Item = usize> {
        let (mut group, mut within) = (0, 0);
        std::iter::repeat_with(move || {
            if within == self.tile * self.lanes {
                (group, within) = (group + self.group(), 0);
            }
            within += self.lanes;
            group + within - self.lanes
        })
    }
}

/// Adds column i · column j to `sums[(i − top) * width + j]`, for each j ≤ i that `sums` has room for.
/// `top` is a multiple of [`STRIP`]. The panel's `rows` are followed by zeros up to a whole vector.
#[inline(always)]
pub(crate) fn add<S: Simd>(
    s: S,
    (panel, rows): (&[f64], usize),
    top: usize,
    sums: &mut [f64],
    width: usize,
) {
    match Packing::of(s).tile {
        5 => tiled::<S, 5>(s, (panel, rows), top, sums, width),
        _ => tiled::<S, 3>(s, (panel, rows), top, sums, width),
    }
}

#[inline(always)]
fn tiled<S: Simd, const TILE: usize>(
    s: S,
    (panel, rows): (&[f64], usize),
    top: usize,
    sums: &mut [f64],
    width: usize,
) {
    let height = top + sums.len() / width;
    let group = |first: usize| {
        let values =
            &panel[Packing::of(s).column(first)..][..TILE * rows.next_multiple_of(S::F64_LANES)];
        vectors(s, values).as_chunks::<TILE>().0
    };
    for resident in (0..width).step_by(RESIDENT) {
        for i in (resident.max(top)..height).step_by(TILE) {
            let sums = &mut sums[(i - top) * width..(height.min(i + TILE) - top) * width];
            for j in (resident..width.min(resident + RESIDENT).min(i + 1)).step_by(TILE) {
                // With few columns, whole tiles at the edges would be a good part of the work.
                let tile = match height - i {
                    1 => products::<S, TILE, 1, false>(s, group(i), group(j)),
                    2 => products::<S, TILE, 2, false>(s, group(i), group(j)),
                    _ if i == j => products::<S, TILE, TILE, true>(s, group(i), group(i)),
                    _ => products::<S, TILE, TILE, false>(s, group(i), group(j)),
                };
                for (sums, row) in sums.chunks_exact_mut(width).zip(&tile) {
                    for (sum, product) in sums[j..].iter_mut().zip(row) {
                        *sum += product;
                    }
                }
            }
        }
    }
}

/// The dot products of the first `HEIGHT` columns of `left` with the columns of `right`, held in
/// registers. A `TRIANGLE` leaves out those above its diagonal.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "the indices name registers")]
fn products<S: Simd, const TILE: usize, const HEIGHT: usize, const TRIANGLE: bool>(
    s: S,
    left: &[[S::f64s; TILE]],
    right: &[[S::f64s; TILE]],
) -> [[f64; TILE]; TILE] {
    let mut sums = [[Vector::<S, f64>::constant(s, 0.0); TILE]; HEIGHT];
    for (left, right) in left.iter().zip(right) {
        for b in 0..TILE {
            let right = Vector::new(s, right[b]);
            for a in if TRIANGLE { b } else { 0 }..HEIGHT {
                sums[a][b] = Vector::new(s, left[a]).mul_add(right, sums[a][b]);
            }
        }
    }
    let mut tile = [[0.0; TILE]; TILE];
    for a in 0..HEIGHT {
        for b in 0..if TRIANGLE { a + 1 } else { TILE } {
            tile[a][b] = sums[a][b].sum();
        }
    }
    tile
}
