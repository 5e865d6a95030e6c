//! The pass over the training data that gathers each readout's sums.

use faer::MatRef;
use rayon::prelude::*;
use sor_reservoir::{Block, Network, NodeId, Real};

use super::Job;
use super::folds::{Folds, SKIPPED};
use super::ridge::Design;
use super::sums::Sums;
use crate::encoding::Truth;
use crate::pass::Pass;
use crate::{Error, Result};

/// What a pass gathers for one head.
enum Gathered {
    Sums(Vec<Sums>),
    /// With fewer rows than features: each row's features, targets and bucket.
    Rows(Vec<f64>, Vec<f64>, Vec<u8>),
}

pub(super) fn gather<T: Real>(
    job: &Job,
    network: &Network<T>,
    heads: &[Vec<NodeId>],
    folds: &Folds,
) -> Result<Vec<Design>> {
    let (outputs, channels) = (job.encoding.outputs(), job.encoding.channels(job.reservoir));
    let start = |head: &Vec<NodeId>| match head.iter().map(|&node| network.width(node)).sum() {
        width if folds.rows * channels.len() < width && job.spec.forgetting.is_none() => {
            Gathered::Rows(Vec::new(), Vec::new(), Vec::new())
        }
        width => Gathered::Sums((0..folds.buckets()).map(|_| Sums::new(width, outputs)).collect()),
    };
    let mut gathered: Vec<_> = heads.iter().map(start).collect();
    let (count, mut fitted_rows) = (channels.len(), 0);
    job.context.begin("fitting", Some(job.problem.rows()));
    let pass = Pass::new(job.reservoir, network, heads.to_vec(), channels);
    pass.run(job.problem.dataset, job.encoding.task.horizon(), job.context, |window, run| {
        let truth = Truth::new(job.encoding, &window.chunk, job.context.isa);
        let buckets: Vec<_> =
            (0..count).map(|channel| folds.assign(window, &truth, channel)).collect();
        fitted_rows += buckets.iter().flatten().filter(|&&bucket| bucket != SKIPPED).count();
        run.show(&mut gathered, |gathered, channel, blocks| match gathered {
            Gathered::Sums(totals) => {
                add_sums(totals, blocks, (&truth, channel), &buckets[channel])
            }
            Gathered::Rows(features, targets, kept) => {
                for block in blocks {
                    let mut values = vec![T::zero(); block.width()];
                    for row in block.rows().filter(|&row| buckets[channel][row] != SKIPPED) {
                        block.read_row(row, &mut values);
                        features.extend(values.iter().map(|value| value.wide()));
                        for output in 0..outputs {
                            let mut wanted = [0.0];
                            truth.fill(&[row], channel, output, &mut wanted);
                            targets.extend(wanted);
                        }
                        kept.push(buckets[channel][row]);
                    }
                }
            }
        });
        Ok(())
    })?;
    if fitted_rows < 2 {
        let cause = format!(
            "has {fitted_rows} rows with targets past the washout of {} steps",
            job.washout
        );
        let ahead = if job.encoding.task.horizon() > 0 {
            " and a whole horizon before their sequence's end"
        } else {
            ""
        };
        return Err(Error::data(
            job.problem.dataset,
            format_args!("{cause}{ahead}, which is too few to learn from"),
        ));
    }
    let design = |gathered| match gathered {
        Gathered::Sums(buckets) => Design::new(buckets),
        Gathered::Rows(features, targets, buckets) => {
            let [features, targets] = [&features, &targets]
                .map(|v| MatRef::from_row_major_slice(v, buckets.len(), v.len() / buckets.len()));
            Design::dual(features, targets, &buckets, folds.buckets(), job.context.isa)
        }
    };
    Ok(gathered.into_par_iter().map(design).collect())
}

/// Sums each block on its own, and merges the results in order.
fn add_sums<T: Real>(
    totals: &mut [Sums],
    blocks: &[Block<T>],
    (truth, channel): (&Truth, usize),
    buckets: &[u8],
) {
    let (width, outputs) = (totals[0].features(), truth.encoding.outputs());
    let present = |block: &Block<T>, bucket: u8| buckets[block.rows()].contains(&bucket);
    let tasks =
        blocks.iter().flat_map(|block| (0..totals.len() as u8).map(move |bucket| (block, bucket)));
    let tasks: Vec<_> = tasks.filter(|&(block, bucket)| present(block, bucket)).collect();
    let sum = |&(block, bucket): &(&Block<T>, u8)| {
        let mut sums = Sums::new(width, outputs);
        let fill =
            |output, rows: &[usize], wanted: &mut [f64]| truth.fill(rows, channel, output, wanted);
        block.panels(
            1 + outputs,
            |row| buckets[row] == bucket,
            |panel| sums.add_panel(panel, fill),
        );
        (usize::from(bucket), sums)
    };
    for (bucket, sums) in tasks.par_iter().map(sum).collect::<Vec<_>>() {
        totals[bucket].merge(&sums);
    }
}
