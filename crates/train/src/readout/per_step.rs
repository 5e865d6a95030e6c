//! Readouts with an output at every step: regression, detection and forecasts.

use faer::{Mat, MatRef};
use rayon::prelude::*;
use sor_eval::{Hits, mean};
use sor_reservoir::{Block, Network, NodeId, Real};

use super::folds::{FOLDS, Folds, SKIPPED};
use super::ridge::{Design, Solution};
use super::sums::Sums;
use super::{Fitted, Job, Variant, apply, nrmse};
use crate::encoding::Truth;
use crate::pass::Pass;
use crate::score::Tally;
use crate::{Error, Result, Scores, Task};

pub(super) fn fit<T: Real>(job: &Job, variants: &[Variant]) -> Result<Vec<Result<Fitted>>> {
    let network = Network::<T>::new(&job.reservoir.stack, job.context.isa);
    let needs_outputs = job.encoding.task != Task::Regress || job.spec.average;
    let validates =
        |variant: &Variant| job.always_validate || needs_outputs || variant.ridge.is_none();
    let folds = Folds::new(job.problem, job.washout, variants.iter().any(validates));

    // A head is a set of nodes with sums of its own. Variants that differ in ridge share theirs.
    let mut heads: Vec<Vec<NodeId>> = Vec::new();
    let mut place = |head: Vec<NodeId>| {
        heads.iter().position(|other| *other == head).unwrap_or_else(|| {
            heads.push(head);
            heads.len() - 1
        })
    };
    let places: Vec<Vec<usize>> = variants
        .iter()
        .map(|v| heads_of(job, v, &network).into_iter().map(&mut place).collect())
        .collect();
    let designs = gather(job, &network, &heads, &folds)?;

    let fit = |(variant, places): (&Variant, &Vec<usize>)| {
        let solve =
            |&head: &usize| designs[head].solve(variant.ridge, validates(variant), job.decades());
        let solutions: Vec<_> =
            places.par_iter().map(solve).collect::<Option<_>>().ok_or_else(|| job.overflow())?;
        let nodes = variant.nodes(&network);
        let mut solution =
            average(&network, &nodes, places.iter().map(|&head| &heads[head][..]), solutions);
        if job.spec.relative {
            add_last_values(job, &mut solution);
        }
        let mut fitted = Fitted {
            readout: super::readout(job, variant, solution.ridge, solution.weights.clone()),
            train: Scores(vec![("nrmse", nrmse(&solution.train_nmse))]),
            validation: Scores::default(),
            baseline: Scores::default(),
            loss: nrmse(&solution.validation_nmse),
        };
        if job.spec.forgetting.is_some() {
            fitted.readout.inverse =
                Some(designs[places[0]].inverse(solution.ridge).ok_or_else(|| job.overflow())?);
        }
        if needs_outputs {
            validate(job, (&network, nodes), &folds, &solution, &mut fitted)?;
        } else if validates(variant) {
            fitted.validation =
                Scores(vec![("nrmse", fitted.loss), ("nmse", mean(solution.validation_nmse))]);
            fitted.baseline = Tally::new(job.encoding).baseline();
        }
        if job.spec.average {
            // The sums hold no products between copies, and so no error of their average.
            (fitted.train, fitted.readout.spec.ridge) =
                (Scores(vec![("nrmse", f64::NAN)]), variant.ridge);
        }
        Ok(fitted)
    };
    Ok(variants.par_iter().zip(&places).map(fit).collect())
}

/// All the nodes that `variant` reads or, to average, each copy of its top layer with the rest.
fn heads_of<T: Real>(job: &Job, variant: &Variant, network: &Network<T>) -> Vec<Vec<NodeId>> {
    let (nodes, copies) = (variant.nodes(network), network.parts(variant.top));
    let with_only = |copy| {
        nodes.iter().copied().filter(|node| node == copy || !copies.contains(node)).collect()
    };
    if job.spec.average { copies.iter().map(with_only).collect() } else { vec![nodes] }
}

/// What a pass gathers for one head.
enum Gathered {
    Sums(Vec<Sums>),
    /// With fewer rows than features: each row's features, targets and bucket.
    Rows(Vec<f64>, Vec<f64>, Vec<u8>),
}

fn gather<T: Real>(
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
        let truth = Truth::new(job.encoding, &window.chunk);
        let buckets: Vec<_> =
            (0..count).map(|channel| folds.assign(window, &truth, channel)).collect();
        fitted_rows += buckets.iter().flatten().filter(|&&bucket| bucket != SKIPPED).count();
        run(&mut |channel, head, blocks| match &mut gathered[head] {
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
        block.panels(
            1 + outputs,
            |row| buckets[row] == bucket,
            |panel| {
                panel.column_mut(width).1.fill(1.0);
                for output in 0..outputs {
                    let (rows, wanted) = panel.column_mut(width + 1 + output);
                    truth.fill(rows, channel, output, wanted);
                }
                sums.add_panel(panel);
            },
        );
        (usize::from(bucket), sums)
    };
    for (bucket, sums) in tasks.par_iter().map(sum).collect::<Vec<_>>() {
        totals[bucket].merge(&sums);
    }
}

/// The mean of the heads' readouts, as one readout of `nodes`.
fn average<'a, T: Real>(
    network: &Network<T>,
    nodes: &[NodeId],
    heads: impl Iterator<Item = &'a [NodeId]>,
    mut solutions: Vec<Solution>,
) -> Solution {
    if solutions.len() == 1 {
        return solutions.remove(0);
    }
    let features: Vec<NodeId> =
        nodes.iter().flat_map(|&node| std::iter::repeat_n(node, network.width(node))).collect();
    let blank = Mat::<f64>::zeros(features.len() + 1, solutions[0].weights.ncols());
    let mut means = vec![blank; 1 + solutions[0].fold_weights.len()];
    for (head, solution) in heads.zip(&solutions) {
        let rows = (0..features.len())
            .filter(|&row| head.contains(&features[row]))
            .chain([features.len()]);
        for (mean, own) in
            means.iter_mut().zip([&solution.weights].into_iter().chain(&solution.fold_weights))
        {
            for (row, own) in rows.clone().zip(own.row_iter()) {
                mean.row_mut(row)
                    .iter_mut()
                    .zip(own.iter())
                    .for_each(|(mean, own)| *mean += own / solutions.len() as f64);
            }
        }
    }
    Solution { weights: means.remove(0), fold_weights: means, ..solutions.remove(0) }
}

/// Turns weights that give each target's change into weights that give its value.
fn add_last_values(job: &Job, solution: &mut Solution) {
    let (encoding, inputs) = (job.encoding, job.reservoir.stack.inputs);
    for weights in solution.fold_weights.iter_mut().chain([&mut solution.weights]) {
        let first_input = weights.nrows() - 1 - inputs;
        for output in 0..weights.ncols() {
            let input = if encoding.per_column {
                0
            } else {
                encoding.fed_back[output % encoding.fed_back.len()]
            };
            weights[(first_input + input, output)] += 1.0;
        }
    }
    // These were measured against the changes' variance, and not the values'.
    solution.train_nmse.clear();
}

/// Predicts each fold with the weights that never saw it, to score and calibrate the readout.
fn validate<T: Real>(
    job: &Job,
    (network, nodes): (&Network<T>, Vec<NodeId>),
    folds: &Folds,
    solution: &Solution,
    fitted: &mut Fitted,
) -> Result<()> {
    let mut weights = solution.fold_weights.clone();
    if weights.is_empty() {
        return Err(Error::data(
            job.problem.dataset,
            "has too few rows with targets to validate a model on",
        ));
    }
    // A class that lies in one fold alone has no weights without it. Its threshold then has to
    // come from the rows that were fitted.
    for fold in weights.iter_mut().filter(|_| job.encoding.task == Task::Detect) {
        for class in 0..fold.ncols() {
            if fold.col(class).norm_max() <= 1e-6 * solution.weights.col(class).norm_max() {
                fold.col_mut(class).copy_from(solution.weights.col(class));
            }
        }
    }
    let weights: Vec<_> = weights.iter().map(Mat::as_ref).collect();
    let mut tally = Tally::validating(job.encoding, folds.rows);
    let channels = job.encoding.channels(job.reservoir);
    let count = channels.len();
    job.context.begin("validating", Some(job.problem.rows()));
    let mut pass = Pass::new(job.reservoir, network, vec![nodes], channels);
    pass.hold_per_row(job.encoding.outputs() * size_of::<f64>());
    pass.run(job.problem.dataset, job.encoding.task.horizon(), job.context, |window, run| {
        let truth = Truth::new(job.encoding, &window.chunk);
        let buckets: Vec<_> =
            (0..count).map(|channel| folds.assign(window, &truth, channel)).collect();
        run(&mut |channel, _, blocks| {
            let fold = |row: usize| usize::from(buckets[channel][row]);
            let outputs: Vec<_> =
                blocks.par_iter().map(|block| apply::outputs(block, &weights, fold)).collect();
            for (block, outputs) in blocks.iter().zip(outputs) {
                let outputs_for =
                    (&truth, job.encoding.targets_of(channel), &job.encoding.places(channel)[..]);
                tally.add_rows(
                    outputs_for,
                    (block.rows(), |row| fold(row) < FOLDS),
                    outputs.view(),
                    &[],
                );
            }
        });
        Ok(())
    })?;
    calibrate(job, tally, fitted);
    Ok(())
}

fn calibrate(job: &Job, mut tally: Tally, fitted: &mut Fitted) {
    (fitted.validation, fitted.baseline) = (tally.scores(), tally.baseline());
    fitted.loss = if job.encoding.task == Task::Regress {
        fitted.validation.get("nrmse")
    } else {
        tally.nmse().sqrt()
    };
    let held = tally.validation.take().expect("a validating tally");
    if job.encoding.task == Task::Detect {
        let (thresholds, hits): (Vec<f64>, Vec<Hits>) =
            held.histograms.iter().map(|scores| scores.best()).unzip();
        let total = |count: fn(&Hits) -> usize| hits[1..].iter().map(count).sum();
        let right = total(|hits| hits.reported.1);
        let events = Hits {
            reported: (total(|hits| hits.reported.0), right),
            present: (total(|hits| hits.present.0), right),
        };
        fitted.validation = Scores(vec![
            ("nrmse", fitted.validation.get("nrmse")),
            ("f1", events.f1()),
            ("precision", events.precision()),
            ("recall", events.recall()),
        ]);

        (fitted.readout.thresholds, fitted.loss) = (thresholds, 1.0 - events.f1());
    }
    let tail = (1.0 - job.spec.interval) / 2.0;
    let bounds = |mut residuals: Vec<f32>| {
        let Some(last) = residuals.len().checked_sub(1) else { return [0.0; 2] };
        let outside = (tail * last as f64) as usize;
        [outside, last - outside]
            .map(|rank| f64::from(*residuals.select_nth_unstable_by(rank, f32::total_cmp).1))
    };
    fitted.readout.intervals = held.residuals.into_par_iter().map(bounds).collect();
}
