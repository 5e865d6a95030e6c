//! From a sequence of states to one row of features.

use rand::RngExt;
use rayon::prelude::*;
use sor_reservoir::{Network, NodeId, POOLED, Piece, Real, THRESHOLDS, random};
use sor_table::{Chunk, Dataset};

use crate::encoding::{Encoding, UNLABELLED};
use crate::pass::{Pass, Run, Window};
use crate::{Context, Error, Problem, Reservoir, Result};

/// Standardized features are clipped here, so that one odd sequence cannot rule the fit.
const CLIP: f64 = 6.0;

/// What pooling has learned from the training data.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Pooling {
    /// For each unit that the readout reads.
    pub thresholds: Vec<[f64; THRESHOLDS]>,
    /// For each of the [`POOLED`] features of each unit.
    pub mean: Vec<f64>,
    pub scale: Vec<f64>,
    /// The inverse of `scale`.
    gain: Vec<f64>,
}

/// One sequence.
pub(crate) struct Pooled {
    /// Its last row.
    pub last: Chunk,
    /// Its class, and the label as the file has it.
    pub code: usize,
    pub label: Option<String>,
    pub features: Vec<f32>,
}

impl Pooling {
    pub fn with_spread(
        thresholds: Vec<[f64; THRESHOLDS]>,
        (mean, scale): (Vec<f64>, Vec<f64>),
    ) -> Self {
        Self { thresholds, mean, gain: scale.iter().map(|scale| scale.recip()).collect(), scale }
    }

    /// Draws a threshold from each quartile of each unit's states, on a few of the sequences.
    pub fn new<T: Real>(
        problem: &Problem,
        reservoir: &Reservoir,
        (network, nodes): (&Network<T>, &[NodeId]),
        context: &Context,
    ) -> Result<Self> {
        const SAMPLED_STATES: usize = 16 * THRESHOLDS;
        let sample = sample_sequences(problem)?;
        let groups = nodes.iter().map(|&node| vec![node]).collect();
        let mut stream = random::stream(reservoir.spec.seed, "pooling");
        let rows = sample.rows();
        let picked: Vec<Vec<usize>> = nodes
            .iter()
            .map(|_| (0..SAMPLED_STATES).map(|_| stream.random_range(0..rows)).collect())
            .collect();
        let mut sampled: Vec<_> = picked.into_iter().map(|rows| (rows, Vec::new())).collect();
        let pass = Pass::new(reservoir, network, groups, reservoir.channels());
        pass.run(&Dataset::from_chunks(&[sample]), 0, &context.silent(), |window, run| {
            run.show(&mut sampled, |(picked, states), _, blocks| {
                for block in blocks {
                    let mut values = vec![T::zero(); block.width()];
                    let here = picked.iter().filter_map(|row| row.checked_sub(window.first_row));
                    for row in here.filter(|row| block.rows().contains(row)) {
                        block.read_row(row, &mut values);
                        states.extend(values.iter().map(|value| value.wide()));
                    }
                }
            });
            Ok(())
        })?;
        let sorted = sampled.par_iter().flat_map_iter(|(_, states)| {
            let units = states.len() / SAMPLED_STATES;
            (0..units).map(move |unit| {
                let mut own: [f64; SAMPLED_STATES] =
                    std::array::from_fn(|k| states[k * units + unit]);
                own.sort_unstable_by(f64::total_cmp);
                own
            })
        });
        let quartile = SAMPLED_STATES / THRESHOLDS;
        // Just above a state that occurs, so that rounding does not decide about that state.
        let above = |state: f64| state + 1e-5 * state.abs();
        let draw = |own: &[f64; SAMPLED_STATES]| {
            std::array::from_fn(|k| above(own[k * quartile + stream.random_range(0..quartile)]))
        };
        let thresholds = sorted.collect::<Vec<_>>().iter().map(draw).collect();
        Ok(Self { thresholds, ..Self::default() })
    }

    /// Writes `features`, which start at feature number `first`, as the readout sees them.
    pub fn standardize(&self, features: &[f32], first: usize, out: &mut [f64]) {
        let each = out.iter_mut().zip(features).zip(&self.mean[first..]).zip(&self.gain[first..]);
        each.for_each(|(((out, &value), mean), gain)| {
            *out = ((f64::from(value) - mean) * gain).clamp(-CLIP, CLIP)
        });
    }

    /// Shows `visit` the sequences of `dataset`, some at a time, with the rows just read.
    pub fn run<T: Real>(
        &self,
        (reservoir, encoding): (&Reservoir, &Encoding),
        (network, nodes): (&Network<T>, &[NodeId]),
        dataset: &Dataset,
        context: &Context,
        mut visit: impl FnMut(Vec<Pooled>, Chunk) -> Result<()> + Send,
    ) -> Result<()> {
        let mut rest = &self.thresholds[..];
        let thresholds: Vec<_> =
            nodes.iter().filter_map(|&node| rest.split_off(..network.width(node))).collect();
        let mut pass = Pass::new(
            reservoir,
            network,
            nodes.iter().map(|&node| vec![node]).collect(),
            reservoir.channels(),
        );
        let width = self.thresholds.len() * POOLED;
        pass.hold_per_sequence(width * size_of::<f32>());
        // The sequence that the last window ended in: each node's piece of it, and its label.
        let mut open: Vec<Option<Piece>> = vec![None; nodes.len()];
        let mut label: Option<(usize, String)> = None;
        let pool = |window: &Window, run: Run<T>| {
            let (chunk, steps) = (&window.chunk, window.chunk.steps());
            let is_last = |row: usize| steps.get(row + 1).is_none_or(|&next| next == 0);
            let mut ended = Vec::new();
            for (row, &code) in encoding.codes(chunk)[..window.rows].iter().enumerate() {
                if let Some(own) = chunk.label(row) {
                    let (first, name) = label.get_or_insert_with(|| (code, own.into()));
                    if *first != code {
                        let sequence = sor_table::Cell::of(&chunk.sequence, row);
                        let cause = format_args!(
                            "sequence {sequence} has the labels {name:?} and {own:?}; for a label per step, use --task detect"
                        );
                        return Err(Error::data(dataset, cause));
                    }
                }
                if is_last(row) {
                    let (code, label) =
                        label.take().map_or((UNLABELLED, None), |(code, name)| (code, Some(name)));
                    ended.push(Pooled {
                        last: chunk.slice(row..row + 1),
                        code,
                        label,
                        features: vec![0.0; width],
                    });
                }
            }
            // Each node writes its own stretch of each sequence's features.
            let mut rows: Vec<_> = ended.iter_mut().map(|one| &mut one.features[..]).collect();
            let stretches = thresholds.iter().map(|own| {
                let stretch =
                    rows.iter_mut().filter_map(|row| row.split_off_mut(..own.len() * POOLED));
                stretch.collect::<Vec<_>>().into_iter()
            });
            let mut each: Vec<_> = thresholds.iter().zip(&mut open).zip(stretches).collect();
            run.show(&mut each, |((thresholds, open), stretches), _, blocks| {
                let found: Vec<_> = blocks.par_iter().map(|block| block.pool(thresholds)).collect();
                for piece in found.into_iter().flatten() {
                    let ends = is_last(piece.first_row + piece.rows - 1);
                    match &mut **open {
                        Some(begun) => begun.merge(&piece),
                        none => *none = Some(piece),
                    }
                    if let Some(whole) = open.take_if(|_| ends) {
                        whole.write_features(stretches.next().expect("a sequence that ends here"));
                    }
                }
            });
            Ok(ended)
        };
        pass.run_then(dataset, 1, context, pool, |window, ended| {
            if ended.is_empty() { Ok(()) } else { visit(ended, window.chunk.slice(0..window.rows)) }
        })
    }
}

/// The starts of some sequences, spread evenly since files are often sorted by class.
fn sample_sequences(problem: &Problem) -> Result<Chunk> {
    const LONGEST: usize = 4096;
    let count = (LONGEST / problem.median_length() / 16).clamp(1, 8) * 16;
    let count = count.min(problem.sequences());
    let rows = |k: usize| {
        let sequence = k * problem.sequences() / count;
        problem.starts[sequence]
            ..problem.starts[sequence + 1].min(problem.starts[sequence] + LONGEST)
    };
    let (mut kept, mut first) = (Vec::new(), 0);
    for chunk in problem.dataset.chunks() {
        let chunk = chunk?;
        let overlaps = (0..count)
            .map(rows)
            .map(|rows| rows.start.max(first)..rows.end.min(first + chunk.rows()));
        kept.extend(
            overlaps
                .filter(|rows| !rows.is_empty())
                .map(|rows| chunk.slice(rows.start - first..rows.end - first).compact()),
        );
        first += chunk.rows();
    }
    Ok(Chunk::concat(&kept))
}
