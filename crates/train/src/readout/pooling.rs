//! From a sequence of states to one row of features.

use rand::RngExt;
use rayon::prelude::*;
use sor_reservoir::{POOLED, Piece, Real, THRESHOLDS, random};
use sor_series::{Cell, Chunk, Dataset, Setting};

use super::Variant;
use crate::encoding::{Encoding, Targets};
use crate::running::{Running, nodes_of};
use crate::windows::{Window, Windows};
use crate::{Context, Error, Reservoir, Result, Survey};

/// Standardized features are clipped here, so that one odd sequence cannot rule the fit.
const CLIP: f64 = 6.0;

/// What pooling has learned from the training data.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pooling {
    /// For each unit that the readout reads.
    pub thresholds: Vec<[f64; THRESHOLDS]>,
    /// The mean of each of the [`POOLED`] features of each unit.
    pub mean: Vec<f64>,
    /// What each is divided by.
    pub scale: Vec<f64>,
    /// The inverse of `scale`.
    gain: Vec<f64>,
}

/// One sequence.
pub(crate) struct Pooled {
    /// Its last row.
    pub last: Chunk,
    /// Its numbers or an indicator of each class, which are NaN if it lacks them, and its label as the file has it.
    pub targets: Vec<f64>,
    pub label: Option<String>,
    pub features: Vec<f32>,
}

impl Pooling {
    /// From its thresholds, and each feature's mean and scale.
    pub fn new(thresholds: Vec<[f64; THRESHOLDS]>, (mean, scale): (Vec<f64>, Vec<f64>)) -> Self {
        Self { thresholds, mean, gain: scale.iter().map(|scale| scale.recip()).collect(), scale }
    }

    /// Writes `features`, which start at feature number `first`, as the readout sees them.
    pub(crate) fn standardize<T: Real>(&self, features: &[f32], first: usize, out: &mut [T]) {
        let each = out.iter_mut().zip(features).zip(&self.mean[first..]).zip(&self.gain[first..]);
        each.for_each(|(((out, &value), mean), gain)| {
            *out = T::of(((f64::from(value) - mean) * gain).clamp(-CLIP, CLIP))
        });
    }
}

/// Pools sequences as their windows come, in memory that does not grow with their length.
pub(crate) struct Pooler<T: Real> {
    running: Running<T>,
    pub thresholds: Vec<[f64; THRESHOLDS]>,
    /// The sequence that the last window ended in: each node's piece of it, its targets and its label.
    open: Vec<Option<Piece>>,
    targets: Vec<f64>,
    label: Option<String>,
}

impl<T: Real> Pooler<T> {
    /// It needs its thresholds before it can pool.
    pub fn new(reservoir: &Reservoir, variant: &Variant, context: &Context) -> Self {
        let each_alone = |network: &_| {
            nodes_of(network, variant.layers()).into_iter().map(|node| vec![node]).collect()
        };
        let running = Running::new(reservoir, None, context, each_alone);
        Self {
            open: vec![None; running.groups.len()],
            running,
            thresholds: Vec::new(),
            targets: Vec::new(),
            label: None,
        }
    }

    /// Draws a threshold from each quartile of each unit's states, on a few of the sequences.
    pub fn draw_thresholds(
        &mut self,
        survey: &Survey,
        context: &Context,
    ) -> Result<Vec<[f64; THRESHOLDS]>> {
        const SAMPLED_STATES: usize = 16 * THRESHOLDS;
        let (sample, running) = (sample_sequences(survey)?, &mut self.running);
        let (rows, mut stream) = (
            sample.known_rows().expect("rows in memory"),
            random::stream(running.reservoir.spec.seed, "pooling"),
        );
        let pick = |_| {
            (Vec::from_iter((0..SAMPLED_STATES).map(|_| stream.random_range(0..rows))), Vec::new())
        };
        let mut sampled: Vec<_> = running.groups.iter().map(pick).collect();
        Windows::new(&sample, running.window_rows(), 0).run(&context.silent(), |window| {
            running.run(
                window,
                |_| Vec::new(),
                &mut sampled,
                |(picked, states), _, _, blocks| {
                    for block in blocks {
                        let mut values = vec![T::zero(); block.width()];
                        let here =
                            picked.iter().filter_map(|row| row.checked_sub(window.first_row));
                        for row in here.filter(|row| block.rows().contains(row)) {
                            block.read_row(row, &mut values);
                            states.extend(values.iter().map(|value| value.wide()));
                        }
                    }
                },
            );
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
        Ok(sorted.collect::<Vec<_>>().iter().map(draw).collect())
    }

    /// The windows of `dataset` that suit it. Each looks one row ahead, to see where a sequence ends.
    pub fn windows<'a>(&mut self, dataset: &'a Dataset) -> Windows<'a> {
        Windows::new(dataset, self.running.window_rows(), 1)
            .holding_per_sequence(self.thresholds.len() * POOLED * size_of::<f32>())
    }

    /// The sequences that end in `window`.
    pub fn pool(
        &mut self,
        window: &Window,
        encoding: &Encoding,
        dataset: &Dataset,
    ) -> Result<Vec<Pooled>> {
        let (chunk, steps, mut ended) = (&window.chunk, window.chunk.steps(), Vec::new());
        let is_last = |row: usize| steps.get(row + 1).is_none_or(|&next| next == 0);
        let known = Targets::new(encoding, chunk);
        self.targets.resize(encoding.targets(), f64::NAN);
        for row in 0..window.rows {
            // A label that has been seen has said all that its row can.
            let is_new = chunk.labels.is_none()
                || chunk.label(row).is_some_and(|own| self.label.as_deref() != Some(own));
            for (target, first) in self.targets.iter_mut().enumerate().filter(|_| is_new) {
                let own = known.get(row, target, 0);
                if first.is_nan() {
                    *first = own;
                } else if !own.is_nan() && own != *first {
                    let sequence = Cell::of(&chunk.sequence, row);
                    return Err(match self.label.as_ref().zip(chunk.label(row)) {
                        Some((first, own)) => Error::needs(
                            Setting::Task,
                            dataset,
                            format_args!(
                                "sequence {sequence} has the labels {first:?} and {own:?}; for a label per step, ask for a detector"
                            ),
                        ),
                        None => Error::data(
                            dataset,
                            format_args!(
                                "sequence {sequence} has the targets {first} and {own}, where a number per sequence is to be learned"
                            ),
                        ),
                    });
                }
            }
            self.label = self.label.take().or_else(|| chunk.label(row).map(String::from));
            if is_last(row) {
                let targets =
                    std::mem::replace(&mut self.targets, vec![f64::NAN; encoding.targets()]);
                ended.push(Pooled {
                    last: chunk.slice(row..row + 1),
                    targets,
                    label: self.label.take(),
                    features: vec![0.0; self.thresholds.len() * POOLED],
                });
            }
        }
        // Each node writes its own stretch of each sequence's features.
        let (mut rest, mut rows) = (
            &self.thresholds[..],
            Vec::from_iter(ended.iter_mut().map(|one| &mut one.features[..])),
        );
        let of_node = |(group, open): (&Vec<_>, _)| {
            let thresholds = rest
                .split_off(..self.running.network.width(group[0]))
                .expect("thresholds for each unit");
            let stretches =
                rows.iter_mut().filter_map(|row| row.split_off_mut(..thresholds.len() * POOLED));
            (thresholds, open, stretches.collect::<Vec<_>>().into_iter())
        };
        let mut each: Vec<(_, &mut Option<Piece>, _)> =
            self.running.groups.iter().zip(&mut self.open).map(of_node).collect();
        self.running.run(
            window,
            |_| Vec::new(),
            &mut each,
            |(thresholds, open, stretches), _, _, blocks| {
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
            },
        );
        Ok(ended)
    }
}

/// The starts of some sequences, spread evenly since files are often sorted by class.
fn sample_sequences(survey: &Survey) -> Result<Dataset> {
    const LONGEST: usize = 4096;
    let count = (LONGEST / survey.median_length() / 16).clamp(1, 8) * 16;
    let count = count.min(survey.sequences());
    let rows = |k: usize| {
        let sequence = k * survey.sequences() / count;
        survey.starts[sequence]..survey.starts[sequence + 1].min(survey.starts[sequence] + LONGEST)
    };
    Ok(survey.dataset.part(&Vec::from_iter((0..count).map(rows)))?)
}
