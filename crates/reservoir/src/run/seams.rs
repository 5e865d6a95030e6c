//! Runs a reservoir on many segments of one series at once.
//!
//! A reservoir forgets, so every segment first runs from zero. Each then runs again from the
//! state where the one before it ended, only until the new states meet the old ones. A reservoir
//! whose states do not meet is run step by step instead, so no result rests on a guessed warm-up.

use pulp::Simd;
use rayon::prelude::*;

use super::{Layout, Tile};
use crate::buffer::Buffer;
use crate::kernel::cell::RecurrentCell;
use crate::simd::{Vector, vectors, vectors_mut};
use crate::{Network, Real};

/// States have met when they differ by this many units in the last place of the largest.
const TOLERANCE: f64 = 8.0;

/// How many segments in a row may fail to meet before a block goes step by step.
const ROUNDS: usize = 4;

/// What one block's run hands to the next, beside the true last states.
#[derive(Debug)]
pub(super) struct Carry<T> {
    /// The last states as run from zero. A block starts from these even where the true ones are
    /// known, so that results do not depend on how many blocks run at once.
    provisional: Vec<T>,
    /// The true last states. A run that starts from others is of another series.
    ended: Vec<T>,
    unforgetting: bool,
}

impl<T> Carry<T> {
    pub fn new() -> Self {
        Self { provisional: Vec::new(), ended: Vec::new(), unforgetting: false }
    }
}

/// One block of one reservoir's run.
pub(super) struct BlockRun<'a, T> {
    pub layout: &'a Layout<T>,
    pub input: &'a Tile<T>,
    pub out: &'a mut Tile<T>,
}

/// Fills each job's tile. `history` holds the states before the first block, and then the last.
pub(super) fn run<T: Real>(
    network: &Network<T>,
    cell: &RecurrentCell<T>,
    jobs: &mut [BlockRun<T>],
    history: &mut Vec<T>,
    carry: &mut Carry<T>,
) {
    let isa = network.isa;
    if carry.ended != *history {
        carry.provisional.clone_from(history);
    }
    let skips = |job: &BlockRun<T>, carry: &Carry<T>| carry.unforgetting && job.layout.has_seams();
    jobs.par_iter_mut()
        .filter(|job| !skips(job, carry))
        .for_each(|job| dispatch!(isa, |s| from_zero(s, cell, job)));

    let tails = jobs.iter().map(|job| job.out.last_tail(job.layout));
    let starts: Vec<_> =
        tails.map(|tail| std::mem::replace(&mut carry.provisional, tail)).collect();
    let settled: Vec<bool> = if carry.unforgetting || !jobs.iter().any(|j| j.layout.has_seams()) {
        jobs.iter().map(|job| !job.layout.has_seams()).collect()
    } else {
        jobs.par_iter_mut()
            .zip(&starts)
            .map(|(job, start)| settle(network, cell, job, start))
            .collect()
    };

    for ((job, start), settled) in jobs.iter_mut().zip(&starts).zip(settled) {
        let done = settled
            && !skips(job, carry)
            && (start == history || settle(network, cell, job, history));
        if !done {
            carry.unforgetting = true;
            step_by_step(network, cell, job, history);
        }
        *history = job.out.last_tail(job.layout);
    }
    carry.ended.clone_from(history);
}

#[inline(always)]
fn from_zero<S: Simd, T: Real>(s: S, cell: &RecurrentCell<T>, job: &mut BlockRun<T>) {
    let mut scratch = cell.scratch(job.layout.lanes);
    let stride = job.out.stride();
    for (t, u) in job.input.body().chunks_exact(job.input.stride()).enumerate() {
        let (past, future) = job.out.values[t * stride..].split_at_mut(cell.dilation * stride);
        let steps = Vector::load(s, &job.layout.steps, t);
        cell.step_series(s, (u, &past[..stride], steps), &mut future[..stride], &mut scratch);
    }
}

/// Mends the seams of a block that `start` precedes, and says whether that succeeded.
fn settle<T: Real>(
    network: &Network<T>,
    cell: &RecurrentCell<T>,
    job: &mut BlockRun<T>,
    start: &[T],
) -> bool {
    let layout = job.layout;
    let mut held = vec![T::zero(); start.len()];
    for round in 0..=ROUNDS {
        // How far each lane may have to run again: not at all if its history is right.
        let mut reach = Buffer::<T>::zeros(layout.lanes);
        for lane in (0..layout.segments.len()).filter(|&lane| layout.has_seam(lane)) {
            let wanted = if lane == 0 { start.to_vec() } else { job.out.tail(layout, lane - 1) };
            job.out.read(lane, 0, &mut held);
            if held != wanted {
                job.out.write(lane, 0, &wanted);
                reach[lane] = T::of(layout.segments[lane].len() as f64);
            }
        }
        if reach.iter().all(|reach| reach.is_zero()) {
            return true;
        }
        if round < ROUNDS {
            dispatch!(network.isa, |s| until_met(s, cell, job, &reach));
        }
    }
    false
}

#[inline(always)]
fn until_met<S: Simd, T: Real>(s: S, cell: &RecurrentCell<T>, job: &mut BlockRun<T>, reach: &[T]) {
    let mut scratch = cell.scratch(job.layout.lanes);
    let stride = job.out.stride();
    let mut next = Buffer::zeros(stride);
    let mut reach = Vector::<S, T>::load(s, reach, 0);
    let (zero, dilation) = (reach.like(0.0), reach.like(cell.dilation as f64));
    let mut agreeing = zero;
    for (t, u) in job.input.body().chunks_exact(job.input.stride()).enumerate() {
        if reach.largest().wide() <= t as f64 {
            break;
        }
        let (past, future) = job.out.values[t * stride..].split_at_mut(cell.dilation * stride);
        let steps = Vector::load(s, &job.layout.steps, t);
        cell.step_series(s, (u, &past[..stride], steps), &mut next, &mut scratch);

        let running = reach.gt(zero.like(t as f64));
        let (mut gap, mut size) = (zero, zero);
        for (stored, &new) in vectors_mut(s, future).iter_mut().zip(vectors(s, &next)) {
            let (old, new) = (Vector::new(s, *stored), Vector::new(s, new));
            (gap, size) = (gap.max((new - old).abs()), size.max(new.abs()));
            *stored = new.when(running, old).raw();
        }
        let met = (size * zero.like(TOLERANCE * T::epsilon().wide())).ge(gap);
        agreeing = (agreeing + zero.like(1.0)).when(met, zero);
        reach = zero.when(agreeing.ge(dilation), reach);
    }
}

fn step_by_step<T: Real>(
    network: &Network<T>,
    cell: &RecurrentCell<T>,
    job: &mut BlockRun<T>,
    start: &[T],
) {
    let mut history = start.to_vec();
    let mut scratch = cell.scratch(1);
    let mut u = vec![T::zero(); cell.inputs];
    for (lane, segment) in job.layout.segments.iter().enumerate() {
        job.out.write(lane, 0, &history);
        for t in 0..segment.len() {
            job.input.read(lane, job.input.history + t, &mut u);
            let step = job.layout.step(t, lane);
            let newest = network.advance(cell, &u, step, &mut history, &mut scratch);
            job.out.write(lane, cell.dilation + t, &history[newest]);
        }
    }
}
