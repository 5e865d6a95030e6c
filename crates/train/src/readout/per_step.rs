//! Readouts with an output at every step: regression, detection and forecasts.

use faer::Mat;
use rayon::prelude::*;
use sor_eval::mean;
use sor_reservoir::{Network, NodeId, Real};

use super::folds::Folds;
use super::gather::gather;
use super::ridge::Solution;
use super::validation::validate;
use super::{Fitted, Job, Variant, nrmse};
use crate::score::Tally;
use crate::{Result, Scores, Task};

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
