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
                row[lane] = T::of(step.min(LAST_COUNTED_STEP) as f64);
            }
        }
        Self { lanes, segments: segments.to_vec(), length, steps: placed, pieces: OnceLock::new() }
    }

    pub fn step(&self, t: usize, lane: usize) -> usize {
        self.steps[t * self.lanes + lane].wide() as usize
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

    let mut ends: Vec<usize> = (1..rows).filter(|&row| steps[row] == 0).collect();
    ends.push(rows);
    let longest = ends.windows(2).map(|pair| pair[1] - pair[0]).fold(ends[0], usize::max);
    if longest > lengths.longest.min(4 * even) {
        return (0..rows).step_by(even).map(|start| start..rows.min(start + even)).collect();
    }
    let (mut low, mut high) = (longest, longest + rows.div_ceil(wanted));
    while low < high {
        let middle = (low + high) / 2;
        if pack(&ends, middle).len() <= wanted {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    pack(&ends, low)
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
