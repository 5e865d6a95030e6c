//! The pass over the training data that gathers what each share of a readout is fitted from.

use faer::MatRef;
use rayon::prelude::*;
use sor_reservoir::{Block, Real};

use super::Job;
use super::apply::pick;
use super::ridge::Design;
use super::sample::{Bucket, Sample};
use super::shares::Share;
use super::sums::Sums;
use crate::encoding::Targets;
use crate::held_out::is_sampled;
use crate::running::Running;
use crate::split::{Folds, SKIPPED};
use crate::transform::Frame;
use crate::windows::{Window, Windows};
use crate::{Error, Result, Survey};

/// The rows of a sample unless the spec says how many, and the most values that it then holds.
const SAMPLED_ROWS: usize = 16_000;
const SAMPLED_VALUES: usize = 1 << 25;

pub(super) enum Gathered {
    Sums(Design),
    Sample(Sample),
}

enum Growing {
    Sums(Vec<Sums>),
    /// With fewer rows than features: each row's features and a 1, its targets and its bucket.
    Few(Vec<f64>, Vec<f64>, Vec<u8>),
    Sample(Vec<Bucket>),
}

/// A window's targets, and the rows of it that are fitted.
struct Fitting<'a> {
    job: &'a Job<'a>,
    folds: &'a Folds,
    window: &'a Window,
    targets: Targets<'a>,
    /// The bucket of each row that is past the washout.
    buckets: Vec<u8>,
    /// The share of each sequence's rows that is sampled, unless all are.
    sampled: Option<&'a [f64]>,
}

impl Fitting<'_> {
    /// The bucket of each row for the channel numbered `channel`, before its targets are looked at.
    fn of_channel(&self, channel: usize) -> Vec<u8> {
        let (mut buckets, survey) = (self.buckets.clone(), &self.job.problem.survey);
        let Some(shares) = self.sampled else { return buckets };
        let mut sequence = survey.sequence_of(self.window.first_row);
        for (row, bucket) in (self.window.first_row..).zip(&mut buckets) {
            sequence += usize::from(survey.starts[sequence + 1] == row);
            if !is_sampled(row + channel * survey.rows(), shares[sequence]) {
                *bucket = SKIPPED;
            }
        }
        buckets
    }

    /// Adds `blocks` to the sums of each bucket. Each is summed on its own, and merged in order.
    fn add_sums<T: Real>(
        &self,
        totals: &mut [Sums],
        share: &Share,
        frame: &Frame,
        blocks: &[Block<T>],
        buckets: &[u8],
    ) {
        let tasks = blocks
            .iter()
            .flat_map(|block| (0..totals.len() as u8).map(move |bucket| (block, bucket)));
        let tasks: Vec<_> =
            tasks.filter(|&(block, bucket)| buckets[block.rows()].contains(&bucket)).collect();
        let sum = |&(block, bucket): &(&Block<T>, u8)| {
            let mut sums = Sums::new(block.width(), share.outputs.len());
            let fill = |output: usize, rows: &[usize], wanted: &mut [f64]| {
                self.fill(frame, share.outputs[output], rows, wanted)
            };
            sums.0.add_block(block, |row| buckets[row] == bucket, fill);
            (usize::from(bucket), sums)
        };
        for (bucket, sums) in tasks.par_iter().map(sum).collect::<Vec<_>>() {
            totals[bucket].0.merge(&sums.0);
        }
    }

    fn fill(&self, frame: &Frame, output: usize, rows: &[usize], wanted: &mut [f64]) {
        self.targets.fill(rows, frame.channel.outputs[output], wanted);
        frame.encode_column(rows, output, wanted);
    }

    fn add_sample<T: Real>(
        &self,
        sample: &mut [Bucket],
        frame: &Frame,
        block: &Block<T>,
        buckets: &[u8],
    ) {
        let rows: Vec<usize> = block.rows().filter(|&row| buckets[row] != SKIPPED).collect();
        let mut targets = Vec::new();
        for (&row, reach) in
            rows.iter().zip(self.folds.reaches(&self.job.problem.survey, self.window, &rows))
        {
            targets.clear();
            targets.extend(
                frame
                    .channel
                    .outputs
                    .iter()
                    .map(|own| self.targets.get(row, own.target, own.ahead)),
            );
            frame.encode(row, &mut targets);
            if targets.iter().any(|target| target.is_finite()) {
                let bucket = &mut sample[usize::from(buckets[row])];
                pick(block, frame, &[row], &mut bucket.features, |value| value as f32);
                bucket.targets.extend(
                    targets
                        .iter()
                        .map(|&target| if target.is_finite() { target as f32 } else { f32::NAN }),
                );
                bucket
                    .reaches
                    .push(frame.channel.outputs.partition_point(|own| own.ahead <= reach));
            }
        }
    }

    fn add<T: Real>(
        &self,
        growing: &mut Growing,
        share: &Share,
        (channel, frame): (usize, &Frame),
        blocks: &[Block<T>],
    ) {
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
            Growing::Sums(totals) => self.add_sums(totals, share, frame, blocks, &buckets),
            Growing::Sample(sample) => {
                blocks.iter().for_each(|block| self.add_sample(sample, frame, block, &buckets))
            }
            Growing::Few(features, targets, kept) => {
                for (block, row) in blocks
                    .iter()
                    .flat_map(|b| b.rows().map(move |row| (b, row)))
                    .filter(|(_, row)| buckets[*row] != SKIPPED)
                {
                    pick(block, frame, &[row], features, |value| value);
                    for &output in &share.outputs {
                        let mut wanted = [0.0];
                        self.fill(frame, output, &[row], &mut wanted);
                        targets.extend(wanted);
                    }
                    kept.push(buckets[row]);
                }
            }
        }
    }
}

pub(super) fn gather<T: Real>(
    job: &Job,
    mut running: Running<T>,
    shares: &[Share],
    folds: &Folds,
) -> Result<Vec<Gathered>> {
    let (survey, encoding, channels) =
        (&job.problem.survey, &job.problem.encoding, running.channels.len());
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
    let sampled = most.map(|most| {
        // The rows that lack targets are drawn too, and count for nothing.
        let most = most as f64 * survey.rows() as f64 / survey.labelled_rows() as f64;
        let lengths: Vec<usize> =
            survey.lengths().map(|length| length.saturating_sub(job.washout) * channels).collect();
        Survey::shares(&lengths, most as usize)
    });
    let start = |share: &Share| match groups(share)[0] {
        _ if holds_rows => Growing::Sample(vec![Bucket::default(); folds.buckets]),
        width
            if folds.rows * channels < width
                && survey.labelled_rows() * channels < 4 * width
                && job.spec.forgetting.is_none() =>
        {
            Growing::Few(Vec::new(), Vec::new(), Vec::new())
        }
        width => Growing::Sums(
            (0..folds.buckets).map(|_| Sums::new(width, share.outputs.len())).collect(),
        ),
    };
    let mut growing: Vec<_> = shares.iter().map(|share| (start(share), share)).collect();
    job.context.begin("fitting", Some(survey.rows()));
    Windows::new(survey.dataset, running.window_rows(), encoding.lookahead()).run(
        job.context,
        |window| {
            let mut buckets = folds.assign(survey, window);
            buckets
                .iter_mut()
                .zip(window.chunk.steps())
                .filter(|(_, step)| **step < job.washout)
                .for_each(|(b, _)| *b = SKIPPED);
            let fitting = Fitting {
                job,
                folds,
                window,
                targets: Targets::new(encoding, &window.chunk),
                buckets,
                sampled: sampled.as_deref(),
            };
            let wanted = |channel: usize| {
                (0..)
                    .zip(fitting.of_channel(channel))
                    .filter(|(_, b)| *b != SKIPPED)
                    .map(|(row, _)| row)
                    .collect()
            };
            running.run(
                window,
                wanted,
                &mut growing,
                |(growing, share), channel, frame, blocks| {
                    fitting.add(growing, share, (channel, frame), blocks)
                },
            );
            Ok(())
        },
    )?;
    drop(running);

    let finish = |(growing, share): (Growing, &Share)| match growing {
        Growing::Sums(buckets) => Gathered::Sums(Design::new(buckets)),
        Growing::Sample(buckets) => {
            Gathered::Sample(Sample::new(buckets, &groups(share), share.outputs.len()))
        }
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
    let rows = match &gathered[0] {
        Gathered::Sums(design) => design.rows(),
        Gathered::Sample(sample) => sample.rows(),
    };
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
    Ok(gathered)
}
