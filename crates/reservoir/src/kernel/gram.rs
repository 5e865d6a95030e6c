//! The products of a panel's columns with each other, summed in `f64`.

use pulp::Simd;

use crate::Real;
use crate::simd::{Vector, is_paired, vectors, vectors_mut};

/// The most bytes of a panel's column: those on both sides of a tile fit in the first-level cache.
const COLUMN_BYTES: usize = 3072;
/// The groups of columns that stay in the second-level cache while the others stream past them.
const RESIDENT: usize = 25;
/// The rows of wide sums that one thread takes. Every tile size divides it.
pub(crate) const STRIP: usize = 75;
/// The vectors of rows from which [`subtract`] takes at once.
pub(crate) const TOGETHER: usize = 4;

/// The most rows of a panel of `A`.
pub(crate) const fn most_rows<A>() -> usize {
    COLUMN_BYTES / size_of::<A>()
}

/// Where a panel has its values: by group of as many columns as a tile has, then by vector of rows,
/// then by column. A tile so reads two runs of memory, and the next tile goes on with one of them.
#[derive(Clone, Copy)]
pub(crate) struct Packing {
    pub tile: usize,
    pub lanes: usize,
    /// The values of a group.
    pub group: usize,
}

impl Packing {
    /// For values of `A`, in the unpaired vectors of `s`.
    #[inline(always)]
    pub fn of<S: Simd, A: Real>(s: S) -> Self {
        let lanes = Vector::<S, A>::LANES / if is_paired(s) { 2 } else { 1 };
        let tile = if S::REGISTER_COUNT >= 32 { 5 } else { 3 };
        // The spare vectors keep the groups from falling on the same cache sets.
        Self { tile, lanes, group: tile * (most_rows::<A>() + lanes) }
    }

    /// A value's place is that of its row plus that of its column.
    #[inline(always)]
    pub fn row(self, row: usize) -> usize {
        row / self.lanes * self.lanes * self.tile + row % self.lanes
    }

    #[inline(always)]
    pub fn column(self, column: usize) -> usize {
        column / self.tile * self.group + column % self.tile * self.lanes
    }

    /// The place of each column in turn.
    #[inline(always)]
    pub fn columns(self) -> impl Iterator<Item = usize> {
        let (mut group, mut within) = (0, 0);
        std::iter::repeat_with(move || {
            if within == self.tile * self.lanes {
                (group, within) = (group + self.group, 0);
            }
            within += self.lanes;
            group + within - self.lanes
        })
    }
}

/// Adds column i · column j to `sums[(i − top) * width + j]`, for each j ≤ i that `sums` has room for.
/// `top` is a multiple of [`STRIP`]. The panel's `rows` are followed by zeros up to a whole vector.
#[inline(always)]
pub(crate) fn add<S: Simd, A: Real>(
    s: S,
    (panel, rows): (&[A], usize),
    top: usize,
    sums: &mut [f64],
    width: usize,
) {
    match Packing::of::<S, A>(s).tile {
        5 => tiled::<S, A, 5>(s, (panel, rows), top, sums, width),
        _ => tiled::<S, A, 3>(s, (panel, rows), top, sums, width),
    }
}

#[inline(always)]
fn tiled<S: Simd, A: Real, const TILE: usize>(
    s: S,
    (panel, rows): (&[A], usize),
    top: usize,
    sums: &mut [f64],
    width: usize,
) {
    let (height, packing) = (top + sums.len() / width, Packing::of::<S, A>(s));
    let group = |first: usize| {
        let values = &panel[packing.column(first)..][..TILE * rows.next_multiple_of(packing.lanes)];
        vectors(s, values).as_chunks::<TILE>().0
    };
    for resident in (0..width).step_by(RESIDENT * TILE) {
        for i in (resident.max(top)..height).step_by(TILE) {
            let sums = &mut sums[(i - top) * width..(height.min(i + TILE) - top) * width];
            for j in (resident..width.min(resident + RESIDENT * TILE).min(i + 1)).step_by(TILE) {
                // With few columns, whole tiles at the edges would be a good part of the work.
                let tile = match height - i {
                    1 => products::<S, A, TILE, 1, false>(s, group(i), group(j)),
                    2 => products::<S, A, TILE, 2, false>(s, group(i), group(j)),
                    _ if i == j => products::<S, A, TILE, TILE, true>(s, group(i), group(i)),
                    _ => products::<S, A, TILE, TILE, false>(s, group(i), group(j)),
                };
                let mut rest = &mut *sums;
                for row in &tile {
                    let Some(sums) = rest.split_off_mut(..width) else { break };
                    match sums[j..].first_chunk_mut::<TILE>() {
                        Some(whole) => add_row(whole, row),
                        None => add_row(&mut sums[j..], row),
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn add_row<A: Real>(sums: &mut [f64], products: &[A]) {
    sums.iter_mut().zip(products).for_each(|(sum, product)| *sum += product.wide());
}

/// The dot products of the first `HEIGHT` columns of `left` with the columns of `right`, held in
/// registers. A `TRIANGLE` leaves out those above its diagonal.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "the indices name registers")]
fn products<S: Simd, A: Real, const TILE: usize, const HEIGHT: usize, const TRIANGLE: bool>(
    s: S,
    left: &[[A::Raw<S>; TILE]],
    right: &[[A::Raw<S>; TILE]],
) -> [[A; TILE]; TILE] {
    let mut sums = [[Vector::<S, A>::constant(s, 0.0); TILE]; HEIGHT];
    for (left, right) in left.iter().zip(right) {
        for b in 0..TILE {
            let right = Vector::new(s, right[b]);
            for a in if TRIANGLE { b } else { 0 }..HEIGHT {
                sums[a][b] = Vector::new(s, left[a]).mul_add(right, sums[a][b]);
            }
        }
    }
    let mut tile = [[A::zero(); TILE]; TILE];
    for a in 0..HEIGHT {
        for b in 0..if TRIANGLE { a + 1 } else { TILE } {
            tile[a][b] = sums[a][b].sum();
        }
    }
    tile
}

/// Takes from each column of a `group` its `weights` times the `pivots`. The weights are by pivot and
/// then by column, and the pivots by [`TOGETHER`] vectors of rows and then by pivot.
#[inline(always)]
pub(crate) fn subtract<S: Simd>(s: S, group: &mut [f32], weights: &[f32], pivots: &[f32]) {
    match Packing::of::<S, f32>(s).tile {
        5 => subtract_tiles::<S, 5>(s, group, weights.as_chunks().0, pivots),
        _ => subtract_tiles::<S, 3>(s, group, weights.as_chunks().0, pivots),
    }
}

#[inline(always)]
fn subtract_tiles<S: Simd, const TILE: usize>(
    s: S,
    group: &mut [f32],
    weights: &[[f32; TILE]],
    pivots: &[f32],
) {
    let tiles = vectors_mut(s, group).as_chunks_mut::<TILE>().0.as_chunks_mut::<TOGETHER>().0;
    let pivots = vectors(s, pivots).as_chunks::<TOGETHER>().0.chunks_exact(weights.len());
    for (tile, pivots) in tiles.iter_mut().zip(pivots) {
        let mut sums = [[Vector::<S, f32>::constant(s, 0.0); TILE]; TOGETHER];
        for (pivot, weights) in pivots.iter().zip(weights) {
            for (sums, &pivot) in sums.iter_mut().zip(pivot) {
                for (sum, &weight) in sums.iter_mut().zip(weights) {
                    *sum = Vector::splat(s, weight).mul_add(Vector::new(s, pivot), *sum);
                }
            }
        }
        for (value, &sum) in tile.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
            *value = (Vector::new(s, *value) - sum).raw();
        }
    }
}
