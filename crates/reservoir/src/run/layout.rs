//! Which rows go into which lane. The data alone decides, never the thread count.

use std::ops::Range;
use std::sync::OnceLock;

use crate::Real;
use crate::buffer::Buffer;
use crate::network::LAST_COUNTED_STEP;

/// The lengths of a lane's segment, in steps.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lengths {
    /// Shorter segments would spend too much of their time on seams.
    pub shortest: usize,
    pub usual: usize,
    /// Sequences longer than this are cut.
    pub longest: usize,
    /// Whether the cores share out the blocks, so that there should be an even number of them.
    pub paired: bool,
}

/// Some of a block's lanes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lanes(u16);

impl Lanes {
    /// Those among the `count` from `first` on, counted from there.
    #[inline(always)]
    pub fn within(self, first: usize, count: usize) -> Self {
        Self(self.0 >> first & u16::MAX >> (16 - count))
    }

    #[inline(always)]
    pub fn count(self) -> usize {
        self.0.count_ones() as usize
    }

    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..self.count()).scan(self.0, |left, _| {
            let lowest = left.trailing_zeros();
            *left &= *left - 1;
            Some(lowest as usize)
        })
    }
}

/// A block: consecutive segments of a window's rows, one to a lane.
#[derive(Debug)]
pub(crate) struct Layout<T> {
    pub lanes: usize,
    /// Never empty ones, and at most `lanes`.
    pub segments: Vec<Range<usize>>,
    /// The length of the longest segment.
    pub length: usize,
    /// Each row's place in its sequence, by time and then by lane.
    pub steps: Buffer<T>,
    pieces: OnceLock<Vec<(usize, Range<usize>)>>,
}

impl<T: Real> Layout<T> {
    pub fn new(segments: &[Range<usize>], steps: &[usize], lanes: usize) -> Self {
        let length = segments.iter().map(Range::len).max().unwrap_or(0);
        let mut placed = Buffer::zeros(length * lanes);
        for (lane, segment) in segments.iter().enumerate() {
            for (row, &step) in placed.chunks_exact_mut(lanes).zip(&steps[segment.clone()]) {
                row[lane] = T::of(f64::from(step.min(LAST_COUNTED_STEP) as i32));
            }
        }
        Self { lanes, segments: segments.to_vec(), length, steps: placed, pieces: OnceLock::new() }
    }

    pub fn step(&self, t: usize, lane: usize) -> usize {
        self.steps[t * self.lanes + lane].wide() as usize
    }

    /// For each time, the lanes that hold a row which is `wanted`.
    pub fn lanes_where(&self, wanted: impl Fn(usize) -> bool) -> Vec<Lanes> {
        let mut times = vec![Lanes(0); self.length];
        for (lane, segment) in self.segments.iter().enumerate() {
            for (lanes, row) in times.iter_mut().zip(segment.clone()) {
                lanes.0 |= u16::from(wanted(row)) << lane;
            }
        }
        times
    }

    /// Whether `lane` starts in the middle of a sequence.
    pub fn has_seam(&self, lane: usize) -> bool {
        self.step(0, lane) > 0
    }

    pub fn has_seams(&self) -> bool {
        (0..self.segments.len()).any(|lane| self.has_seam(lane))
    }

    /// The lane and times of each stretch of a sequence, in the order that they end.
    pub fn pieces_by_end(&self) -> &[(usize, Range<usize>)] {
        self.pieces.get_or_init(|| self.find_pieces())
    }

    fn find_pieces(&self) -> Vec<(usize, Range<usize>)> {
        let mut pieces = Vec::new();
        for (lane, segment) in self.segments.iter().enumerate() {
            let ends = (1..segment.len()).filter(|&t| self.step(t, lane) == 0);
            let mut start = 0;
            for end in ends.chain([segment.len()]) {
                pieces.push((lane, std::mem::replace(&mut start, end)..end));
            }
        }
        pieces.sort_by_key(|(_, times)| times.end);
        pieces
    }
}

/// Cuts a window into segments: between sequences if they are short, and evenly if not.
pub(crate) fn segments(steps: &[usize], lanes: usize, lengths: Lengths) -> Vec<Range<usize>> {
    let rows = steps.len();
    // An even number of blocks keeps two cores equally busy.
    let blocks = match rows / lanes {
        length if length < 2 * lengths.shortest.min(lengths.usual / 2) => 1,
        length => 2 * ((length + lengths.usual) / (2 * lengths.usual)).max(1),
    };
    let wanted = blocks * lanes;
    let even = rows.div_ceil(wanted).max(lengths.shortest);

    let ends = sequence_ends(steps);
    let longest = ends.windows(2).map(|pair| pair[1] - pair[0]).fold(ends[0], usize::max);
    if longest > lengths.longest.min(4 * even) {
        return (0..rows).step_by(even).map(|start| start..rows.min(start + even)).collect();
    }
    if lengths.paired {
        return pack_into(&ends, longest, wanted);
    }
    // Fewer and longer blocks may leave less of the lanes idle.
    let length = |block: &[Range<usize>]| block.iter().map(Range::len).max().unwrap_or(0);
    let fewest = rows.div_ceil(lanes * lengths.longest).min(blocks);
    let packings = (fewest..=blocks).rev().map(|blocks| pack_into(&ends, longest, blocks * lanes));
    let steps_run = |segments: &Vec<_>| segments.chunks(lanes).map(length).sum::<usize>();
    packings.min_by_key(steps_run).expect("at least one number of blocks")
}

/// The row after each sequence, found from the last one back.
fn sequence_ends(steps: &[usize]) -> Vec<usize> {
    let before = |&end: &usize| end.checked_sub(steps[end - 1] + 1).filter(|&start| start > 0);
    let mut ends: Vec<usize> = std::iter::successors(Some(steps.len()), before).collect();
    ends.reverse();
    ends
}

/// The shortest packing of whole sequences into at most `wanted` segments.
fn pack_into(ends: &[usize], longest: usize, wanted: usize) -> Vec<Range<usize>> {
    let (mut low, mut high) = (longest, longest + ends[ends.len() - 1].div_ceil(wanted));
    while low < high {
        let middle = (low + high) / 2;
        if pack(ends, middle).len() <= wanted {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    pack(ends, low)
}

/// Whole sequences in order, as many to a segment as fit in `capacity`.
fn pack(ends: &[usize], capacity: usize) -> Vec<Range<usize>> {
    let mut segments = Vec::new();
    let mut open = 0..0;
    for &end in ends {
        if end - open.start > capacity {
            segments.push(open.clone());
            open.start = open.end;
        }
        open.end = end;
    }
    segments.push(open);
    segments
}
