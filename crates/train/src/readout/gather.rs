//! The pass over the training data that gathers what each share of a readout is fitted from.

use faer::MatRef;
use rayon::prelude::*;
use sor_reservoir::{Block, Real};

use super::apply::{PICKED_AT_ONCE, pick};
use super::kept::Kept;
use super::ridge::{Design, Solution};
use super::sample::{Bucket, Sample};
use super::shares::Share;
use super::summing::{Narrowing, Summing};
use super::triangles::{Triangle, Triangles};
use super::{Fitted, Job};
use crate::encoding::{Encoding, Known, Targets};
use crate::held_out::{HeldOut, is_sampled};
use crate::running::Running;
use crate::spec::Loss;
use crate::split::{Fold, Folds, SKIPPED};
use crate::transform::{Channel, Frame};
use crate::windows::{Window, Windows};
use crate::{Error, Result, Survey};

/// The rows of a sample unless the spec says how many, and the most values that it then holds.
pub(crate) const SAMPLED_ROWS: usize = 16_000;
const SAMPLED_VALUES: usize = 1 << 25;
/// The rows that a sample has of any class, if the data has that many.
const LEAST_OF_CLASS: f64 = 200.0;

pub(super) enum Gathered {
    Sums(Design),
    Sample(Sample),
    Exact(Triangles),
}

impl Gathered {
    fn rows(&self) -> usize {
        match self {
            Self::Sums(own) => own.rows(),
            Self::Sample(own) => own.rows(),
            Self::Exact(own) => own.rows(),
        }
    }

    /// Whether its products were taken in `f32`, so that a failure to solve may be due to that.
    pub fn is_rounded(&self) -> bool {
        matches!(self, Self::Sums(own) if own.is_rounded())
    }

    /// The size of its features, if one ridge holds for all of them.
    pub fn scale(&self) -> Option<f64> {
        match self {
            Self::Sums(own) => Some(own.scale()),
            Self::Exact(own) => Some(own.scale()),
            Self::Sample(_) => None,
        }
        .filter(|scale| scale.is_finite())
    }

    pub fn solve(&self, job: &Job, ridge: Option<f64>, folds: &[Fold]) -> Option<Solution> {
        match self {
            Self::Sums(own) => own.solve(ridge, folds, job.decades()),
            Self::Sample(own) => own.solve(ridge, folds, job.spec.loss),
            Self::Exact(own) => own.solve(ridge, folds, job.decades()),
        }
    }
}

enum Growing {
    Sums(Summing),
    /// With fewer rows than features: each row's features and a 1, its targets and its bucket.
    Few(Vec<f64>, Vec<f64>, Vec<u8>),
    Sample(Vec<Bucket>),
    Exact(Vec<Triangle>),
}

/// A window's targets, and the rows of it that are fitted.
struct Fitting<'a> {
    job: &'a Job<'a>,
    folds: &'a Folds,
    window: &'a Window,
    targets: Targets<'a>,
    /// The bucket of each row that is past the washout.
    buckets: Vec<u8>,
    sampled: &'a Sampled,
}

/// The share of the rows that is fitted.
enum Sampled {
    All,
    BySequence(Vec<f64>),
    /// A rare class keeps more than its share.
    ByClass(Vec<f64>),
}

impl Sampled {
    /// About `most` rows of all `channels`.
    fn new(job: &Job, most: usize, channels: usize) -> Self {
        let survey = &job.problem.survey;
        if let Encoding::Classes { names, .. } = &job.problem.encoding {
            let share = |class: &String| {
                (most as f64 / survey.labelled_rows() as f64)
                    .max(LEAST_OF_CLASS / survey.labels.counts[class].rows as f64)
            };
            return Self::ByClass(names.iter().map(share).collect());
        }
        // The rows that lack targets are drawn too, and count for nothing.
        let most = most as f64 * survey.rows() as f64 / survey.labelled_rows() as f64;
        let lengths = survey.lengths().map(|length| match job.fitted {
            Fitted::Starts(steps) => length.min(steps),
            _ => length.saturating_sub(job.washout) * channels,
        });
        Self::BySequence(Survey::shares(&Vec::from_iter(lengths), most as usize))
    }
}

impl Fitting<'_> {
    /// The bucket of each row for the channel numbered `channel`, before its targets are looked at.
    fn of_channel(&self, channel: usize) -> Vec<u8> {
        let (mut buckets, survey) = (self.buckets.clone(), &self.job.problem.survey);
        if let Sampled::All = self.sampled {
            return buckets;
        }
        let mut sequence = survey.sequence_of(self.window.first_row);
        for (row, bucket) in (self.window.first_row..).zip(&mut buckets) {
            sequence += usize::from(survey.starts[sequence + 1] == row);
            let share = match (self.sampled, &self.targets.known) {
                (Sampled::ByClass(shares), Known::Codes { codes, .. }) => {
                    shares.get(codes[row - self.window.first_row]).map_or(0.0, |share| *share)
                }
                (Sampled::BySequence(shares), _) => shares[sequence],
                _ => 1.0,
            };
            if !is_sampled(row + channel * survey.rows(), share) {
                *bucket = SKIPPED;
            }
        }
        buckets
    }

    fn fill(&self, frame: &Frame, output: usize, rows: &[usize], wanted: &mut [f64]) {
        self.targets.fill(rows, frame.channel.outputs[output], wanted);
        frame.encode_column(rows, output, wanted);
    }

    /// Adds the rows of `blocks` that have a target to the `sample`, in order.
    fn add_sample<T: Real>(
        &self,
        sample: &mut [Bucket],
        frame: &Frame,
        blocks: &[Block<T>],
        buckets: &[u8],
    ) {
        let rows = Vec::from_iter(
            blocks.iter().flat_map(Block::rows).filter(|&row| buckets[row] != SKIPPED),
        );
        let (reaches, outputs) = (
            self.folds.reaches(&self.job.problem.survey, self.window, &rows),
            &frame.channel.outputs,
        );
        let of_rows = |(rows, reaches): (&[usize], &[usize])| {
            let (mut own, mut targets) = (vec![Bucket::default(); sample.len()], Vec::new());
            for (&row, &reach) in rows.iter().zip(reaches) {
                targets.clear();
                targets
                    .extend(outputs.iter().map(|own| self.targets.get(row, own.target, own.ahead)));
                let sides =
                    targets.iter().enumerate().filter(|_| self.job.spec.loss == Loss::Margin);
                let sides =
                    Vec::from_iter(sides.map(|(output, &target)| frame.side(output, target)));
                frame.encode(row, &mut targets);
                if targets.iter().any(|target| target.is_finite()) {
                    let (bucket, block) = (
                        &mut own[usize::from(buckets[row])],
                        blocks.partition_point(|own| own.rows().end <= row),
                    );
                    pick(&blocks[block], frame, &[row], &mut bucket.features, |value| value as f32);
                    bucket.targets.extend(
                        targets.iter().map(|&target| {
                            if target.is_finite() { target as f32 } else { f32::NAN }
                        }),
                    );
                    bucket.sides.extend(sides);
                    bucket.reaches.push(outputs.partition_point(|own| own.ahead <= reach));
                }
            }
            own
        };
        let parts: Vec<_> = rows
            .par_chunks(PICKED_AT_ONCE)
            .zip(reaches.par_chunks(PICKED_AT_ONCE))
            .map(of_rows)
            .collect();
        sample
            .par_iter_mut()
            .enumerate()
            .for_each(|(index, all)| parts.iter().for_each(|own| all.append(&own[index])));
    }

    fn add<T: Real>(
        &self,
        growing: &mut Growing,
        share: &Share,
        (channel, frame): (usize, &Frame),
        blocks: &[Block<T>],
    ) {
        if share.channel.is_some_and(|own| own != channel) {
            return;
        }
        let mut buckets = self.of_channel(channel);
        if !matches!(growing, Growing::Sample(_)) && !self.targets.are_all_known() {
            let targets: Vec<usize> =
                share.targets.iter().map(|own| frame.channel.targets.start + own).collect();
            for row in blocks.iter().flat_map(Block::rows) {
                if buckets[row] != SKIPPED && !self.targets.has_all(row, &targets) {
                    buckets[row] = SKIPPED;
                }
            }
        }
        match growing {
            Growing::Sums(totals) => totals.add(blocks, &buckets, |output, rows, wanted| {
                self.fill(frame, share.outputs[output], rows, wanted)
            }),
            Growing::Sample(sample) => self.add_sample(sample, frame, blocks, &buckets),
            Growing::Few(features, targets, kept) => {
                self.each_row(share, frame, (blocks, &buckets), |bucket, own, wanted| {
                    features.extend(own);
                    targets.extend(wanted);
                    kept.push(bucket);
                })
            }
            Growing::Exact(all) => {
                self.each_row(share, frame, (blocks, &buckets), |bucket, own, wanted| {
                    all[usize::from(bucket)].push(&own[..own.len() - 1], wanted)
                })
            }
        }
    }

    /// Shows `visit` the bucket of each row that is fitted, its features with a 1, and its targets.
    fn each_row<T: Real>(
        &self,
        share: &Share,
        frame: &Frame,
        (blocks, buckets): (&[Block<T>], &[u8]),
        mut visit: impl FnMut(u8, &[f64], &[f64]),
    ) {
        let (mut features, mut wanted) = (Vec::new(), vec![0.0; share.outputs.len()]);
        for (block, row) in blocks
            .iter()
            .flat_map(|own| own.rows().map(move |row| (own, row)))
            .filter(|(_, row)| buckets[*row] != SKIPPED)
        {
            features.clear();
            pick(block, frame, &[row], &mut features, |value| value);
            share
                .outputs
                .iter()
                .zip(wanted.chunks_mut(1))
                .for_each(|(&output, wanted)| self.fill(frame, output, &[row], wanted));
            visit(buckets[row], &features, &wanted);
        }
    }
}

/// What each of `shares` is fitted from. If there is just one, the rows that are `held` are kept too,
/// unless they are too many. They come with the channels of `running`, which outlive it.
pub(super) fn gather<'a, T: Real>(
    job: &Job,
    mut running: Running<T>,
    (shares, narrowings): (&[Share], &[Option<Narrowing>]),
    folds: &Folds,
    held: Option<(&'a HeldOut, &'a [Channel])>,
) -> Result<(Vec<Gathered>, Option<Kept<'a>>)> {
    let (survey, encoding, channels) = (
        &job.problem.survey,
        &job.encoding,
        running.channels.len()
            / shares.iter().filter_map(|own| own.channel).fold(1, |most, own| most.max(own + 1)),
    );
    let (network, holds_rows) = (running.network.clone(), job.reservoir.spec.holds_rows());
    // The sizes of a share's groups of features: the states, and then the transform's own.
    let groups = |share: &Share| {
        let states = share.nodes.iter().map(|&node| network.width(node)).sum();
        Vec::from_iter(
            [states].into_iter().chain(job.reservoir.transform.features(share.outputs.len())),
        )
    };
    let widest = shares
        .iter()
        .map(|share| groups(share).iter().sum::<usize>() + share.outputs.len())
        .fold(1, usize::max);
    let most = job.spec.rows.or(holds_rows.then(|| SAMPLED_ROWS.min(SAMPLED_VALUES / widest)));
    let sampled = most.map_or(Sampled::All, |most| Sampled::new(job, most, channels));
    let start = |share: &Share, narrowing| match groups(share)[0] {
        width if holds_rows => {
            // Room for a usual bucket, since one that grows is copied each time.
            let room = most.unwrap_or(0).min(survey.rows() * channels) * width
                / folds.buckets.saturating_sub(2).max(1);
            Growing::Sample(
                (0..folds.buckets)
                    .map(|_| Bucket { features: Vec::with_capacity(room), ..Bucket::default() })
                    .collect(),
            )
        }
        width
            if folds.rows * channels < width
                && survey.labelled_rows() * channels < 4 * width
                && job.spec.forgetting.is_none()
                && !job.reservoir.spec.is_exact() =>
        {
            Growing::Few(Vec::new(), Vec::new(), Vec::new())
        }
        width if job.reservoir.spec.is_exact() => {
            Growing::Exact(vec![Triangle::new(1 + width + share.outputs.len()); folds.buckets])
        }
        width => {
            Growing::Sums(Summing::new(folds.buckets, (width, share.outputs.len()), narrowing))
        }
    };
    let mut growing: Vec<_> = shares
        .iter()
        .zip(narrowings)
        .map(|(share, &own)| (start(share, own), share, None))
        .collect();
    let held = held.filter(|_| shares.len() == 1);
    growing[0].2 = held.and_then(|(held, _)| Kept::new(held, channels * widest));
    let held = held.filter(|_| growing[0].2.is_some());
    let steps =
        job.washout..if let Fitted::Starts(steps) = job.fitted { steps } else { usize::MAX };
    running.noise = job.reservoir.spec.noise;
    job.context.begin("fitting", Some(survey.rows()));
    Windows::new(survey.dataset, running.window_rows(), encoding.lookahead())
        .at_once(running.windows_at_once())
        .run(job.context, |window| {
            let restarted = if let Fitted::Restarts(steps) = job.fitted {
                Some(window.restarted(steps))
            } else {
                None
            };
            let window = restarted.as_ref().unwrap_or(window);
            let mut buckets = folds.assign(survey, window);
            buckets
                .iter_mut()
                .zip(window.chunk.steps())
                .filter(|(_, step)| !steps.contains(step))
                .for_each(|(b, _)| *b = SKIPPED);
            let fitting = Fitting {
                job,
                folds,
                window,
                targets: Targets::new(encoding, &window.chunk),
                buckets,
                sampled: &sampled,
            };
            let wanted = |channel: usize| {
                let mut buckets = fitting.of_channel(channel);
                held.iter()
                    .flat_map(|(held, _)| held.within(window, 0..window.rows).1)
                    .for_each(|row| buckets[row] = 0);
                (0..).zip(buckets).filter(|(_, b)| *b != SKIPPED).map(|(row, _)| row).collect()
            };
            running.run(
                window,
                wanted,
                &mut growing,
                |(growing, share, kept), channel, frame, blocks| {
                    fitting.add(growing, share, (channel, frame), blocks);
                    if let Some((kept, (_, channels))) = kept.as_mut().zip(held) {
                        kept.add(window, (&channels[channel], frame), blocks);
                    }
                },
            );
            Ok(())
        })?;
    drop(running);
    let kept = growing[0].2.take();

    let finish = |(growing, share, _): (Growing, &Share, _)| match growing {
        Growing::Sums(own) => Gathered::Sums(own.finish()),
        Growing::Exact(buckets) => {
            Gathered::Exact(Triangles::new(buckets, groups(share)[0], &folds.folds))
        }
        Growing::Sample(buckets) => Gathered::Sample(Sample::new(
            buckets,
            &groups(share),
            share.outputs.len(),
            job.spec.standardize,
        )),
        Growing::Few(features, targets, buckets) => {
            let width = groups(share)[0];
            let features =
                MatRef::from_row_major_slice(&features, buckets.len(), width + 1).subcols(0, width);
            let targets =
                MatRef::from_row_major_slice(&targets, buckets.len(), share.outputs.len());
            Gathered::Sums(Design::dual(
                features,
                targets,
                &buckets,
                folds.buckets,
                job.context.isa,
            ))
        }
    };
    let gathered: Vec<Gathered> = growing.into_par_iter().map(finish).collect();
    let rows = gathered[0].rows();
    // A series that never moves has nothing to teach, and is forecast by its level.
    if rows < 2 && (job.reservoir.transform.history.is_none() || survey.rows() < 2) {
        let ahead = if encoding.lookahead() > 0 {
            " and a whole horizon before their sequence's end"
        } else {
            ""
        };
        let cause = format_args!(
            "has {rows} rows with targets past the washout of {} steps{ahead}, which is too few to learn from",
            job.washout
        );
        return Err(Error::data(survey.dataset, cause));
    }
    Ok((gathered, kept))
}
