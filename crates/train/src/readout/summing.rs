//! Sums that grow block by block: from products in `f32` where the ridge may allow it.

use rayon::prelude::*;
use sor_reservoir::{Block, Pivots, Products, Real};

use super::ridge::Design;
use super::sums::Sums;
use super::{Job, Variant};
use crate::spec::LayerKind;

/// With fewer states or rows, `f32` would save less than its pivots cost.
const LEAST_STATES: usize = 300;
const LEAST_ROWS: usize = 8000;

/// What is known before the pass of a readout whose products may be taken in `f32`.
#[derive(Clone, Copy)]
pub(super) struct Narrowing {
    /// The features after the states.
    inputs: usize,
    rows: usize,
    /// It is infinite if it has yet to be chosen.
    ridge: f64,
}

impl Narrowing {
    /// For readouts of the same features, if those are the states of reservoirs and a few inputs. Delayed or
    /// averaged inputs may hold their signal in a faint difference, which rounding would hide without a trace.
    pub fn of(job: &Job, variants: &[&Variant], features: usize) -> Option<Self> {
        let (spec, variant) = (&job.reservoir.spec, variants.first()?);
        let inputs =
            if variant.layers().contains(&0) { job.reservoir.transform.width() } else { 0 };
        let is_read = |layer: &usize| variant.layers().contains(layer);
        let are_states = (1..)
            .zip(spec.expanded())
            .filter(|(layer, _)| is_read(layer))
            .all(|(_, own)| matches!(own.kind, LayerKind::Esn(_) | LayerKind::Sor(_)));
        let rows = job.problem.survey.labelled_rows().min(job.spec.rows.unwrap_or(usize::MAX));
        let ridge =
            variants.iter().map(|own| own.ridge.unwrap_or(f64::INFINITY)).fold(0.0, f64::max);
        let pays = features >= LEAST_STATES + inputs && rows >= LEAST_ROWS;
        let is_plain = !spec.feedback && job.spec.forgetting.is_none();
        (are_states && inputs <= Pivots::MOST_INPUTS && is_plain && pays).then_some(Self {
            inputs,
            rows,
            ridge,
        })
    }
}

/// The sums of each bucket so far.
pub(super) struct Summing {
    totals: Vec<Sums>,
    narrowing: Option<Narrowing>,
    pivots: Option<Pivots>,
}

impl Summing {
    pub fn new(
        buckets: usize,
        (features, outputs): (usize, usize),
        narrowing: Option<Narrowing>,
    ) -> Self {
        Self {
            totals: (0..buckets).map(|_| Sums::new(features, outputs)).collect(),
            narrowing,
            pivots: None,
        }
    }

    /// Adds the rows of `blocks` to their `buckets`, in order. `fill` writes one output's targets for some rows.
    /// Unless the sums are wide, each block is first summed on its own.
    pub fn add<T: Real>(
        &mut self,
        blocks: &[Block<T>],
        buckets: &[u8],
        fill: impl Fn(usize, &[usize], &mut [f64]) + Sync,
    ) {
        let is_fitted = |row: usize| usize::from(buckets[row]) < self.totals.len();
        if let Some(narrowing) = self.narrowing
            && self.pivots.is_none()
            && let Some(first) = blocks.iter().find(|block| block.rows().any(is_fitted))
        {
            self.pivots = Pivots::new(first, narrowing.inputs, is_fitted)
                .filter(|own| narrowing.ridge > own.hopeless_below(narrowing.rows));
            self.narrowing = self.pivots.as_ref().and(self.narrowing);
        }
        let add = |sums: &mut Sums, block: &Block<T>, bucket: u8| {
            sums.0.add_block(block, self.pivots.as_ref(), |row| buckets[row] == bucket, &fill)
        };
        let having =
            |bucket: u8| blocks.iter().filter(move |block| buckets[block.rows()].contains(&bucket));
        let (features, outputs) =
            (self.totals[0].features(), self.totals[0].0.squared_targets.len());
        if features >= Products::WIDE {
            return self.totals.par_iter_mut().enumerate().for_each(|(bucket, total)| {
                having(bucket as u8).for_each(|block| add(total, block, bucket as u8))
            });
        }
        let tasks = (0..self.totals.len() as u8)
            .flat_map(|bucket| having(bucket).map(move |block| (block, bucket)));
        let sum = |(block, bucket): (&Block<T>, u8)| {
            let mut sums = Sums::new(features, outputs);
            add(&mut sums, block, bucket);
            (usize::from(bucket), sums)
        };
        for (bucket, sums) in Vec::from_iter(tasks).into_par_iter().map(sum).collect::<Vec<_>>() {
            self.totals[bucket].0.merge(&sums.0);
        }
    }

    pub fn finish(mut self) -> Design {
        let Some((pivots, narrowing)) = self.pivots.zip(self.narrowing) else {
            return Design::new(self.totals);
        };
        // With the first guess in it too, a readout is the same whatever others share its pass.
        let least = pivots
            .least_ridge(&Vec::from_iter(self.totals.iter().map(|own| &own.0)))
            .max(pivots.hopeless_below(narrowing.rows));
        self.totals
            .par_iter_mut()
            .filter(|own| own.rows() > 0.0)
            .for_each(|own| pivots.restore(&mut own.0));
        Design::new(self.totals).rounded(least)
    }
}
