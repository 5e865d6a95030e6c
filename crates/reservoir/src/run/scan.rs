//! Runs a pool on many segments of one series at once.
//!
//! A pool may never forget, but what a segment does to its memory does not depend on that memory.
//! Every segment so runs from a blank first, which gives each one's true start, and then from that.

use pulp::Simd;
use rayon::prelude::*;

use super::seams::BlockRun;
use crate::buffer::Buffer;
use crate::kernel::fading::Fading;
use crate::simd::Vector;
use crate::{Isa, Real};

/// Less of the past than this is as good as none, and stays clear of denormals.
const LEAST_KEPT: f64 = 1e-30;

/// What one segment makes of a blank memory, and the share of the past that each span keeps over it.
struct Effect<T> {
    from_blank: Vec<T>,
    kept: Vec<T>,
}

/// Fills each job's tile. `memory` is that before the first block, and then that after the last.
pub(super) fn run<T: Real>(isa: Isa, pool: &Fading<T>, jobs: &mut [BlockRun<T>], memory: &mut [T]) {
    let mut last = memory[..pool.inputs].to_vec();
    let blanks = |job: &BlockRun<T>| {
        let lanes = job.layout.segments.iter().enumerate().map(|(lane, rows)| {
            let blank = pool.blank(&last);
            job.input.read(lane, job.input.history + rows.len() - 1, &mut last);
            blank
        });
        in_lanes(lanes, pool.memory(), job.layout.lanes)
    };
    let blanks: Vec<_> = jobs.iter().map(blanks).collect();
    let effects = jobs
        .par_iter()
        .zip(blanks)
        .map(|(job, blank)| dispatch!(isa, |s| effects(s, pool, job, blank)));
    let starts = |(job, effects): (&BlockRun<T>, Vec<Effect<T>>)| {
        let lanes = effects.iter().map(|effect| {
            let start = memory.to_vec();
            pool.pass(memory, &effect.from_blank, &effect.kept);
            start
        });
        in_lanes(lanes, pool.memory(), job.layout.lanes)
    };
    let starts: Vec<_> = jobs.iter().zip(effects.collect::<Vec<_>>()).map(starts).collect();
    jobs.par_iter_mut()
        .zip(starts)
        .for_each(|(job, start)| dispatch!(isa, |s| fill(s, pool, job, start)));
}

fn in_lanes<T: Real>(each: impl Iterator<Item = Vec<T>>, width: usize, lanes: usize) -> Buffer<T> {
    let mut all = Buffer::zeros(width * lanes);
    for (lane, own) in each.enumerate() {
        all[lane..].iter_mut().step_by(lanes).zip(own).for_each(|(value, own)| *value = own);
    }
    all
}

#[inline(always)]
fn effects<S: Simd, T: Real>(
    s: S,
    pool: &Fading<T>,
    job: &BlockRun<T>,
    mut memory: Buffer<T>,
) -> Vec<Effect<T>> {
    let (layout, mut effects) = (job.layout, Vec::new());
    let mut kept = Buffer::zeros(pool.spans() * layout.lanes);
    kept.fill(T::one());
    for t in 0..layout.length {
        let step = Vector::load(s, &layout.steps, t);
        pool.step(s, (job.input.row(t), step), &mut memory);
        for span in 0..pool.spans() {
            let left = Vector::load(s, &kept, span) * (step.like(1.0) - pool.rate(span, step));
            left.when(left.gt(step.like(LEAST_KEPT)), step.like(0.0)).store(&mut kept, span);
        }
        for lane in (0..layout.segments.len()).filter(|&lane| layout.segments[lane].len() == t + 1)
        {
            let own = |all: &[T]| all[lane..].iter().step_by(layout.lanes).copied().collect();
            effects.push((lane, Effect { from_blank: own(&memory), kept: own(&kept) }));
        }
    }
    effects.sort_by_key(|(lane, _)| *lane);
    effects.into_iter().map(|(_, effect)| effect).collect()
}

#[inline(always)]
fn fill<S: Simd, T: Real>(s: S, pool: &Fading<T>, job: &mut BlockRun<T>, mut memory: Buffer<T>) {
    let stride = job.out.stride();
    for (t, out) in job.out.values.chunks_exact_mut(stride).enumerate() {
        let step = Vector::load(s, &job.layout.steps, t);
        pool.step(s, (job.input.row(t), step), &mut memory);
        pool.read(s, (&memory, step), out);
    }
}
