//! Cuts a readout into shares that are fitted apart, and joins their weights again.
//!
//! With `average`, each copy of the top layer is a member with a share of its own. Members that read
//! one stack on one scale add up to a single readout, and are kept as that. Targets that far fewer
//! rows have get shares of their own too, so that they cost the others no rows.

use faer::Mat;
use sor_reservoir::{Network, NodeId, Real};

use super::ridge::Solution;
use super::{Job, Variant};
use crate::encoding::Encoding;
use crate::running::nodes_of;

/// Beyond this many sets of targets, the rarest ones share one.
const MOST_SETS: usize = 6;

/// Some of a channel's targets, read from some nodes.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Share {
    pub nodes: Vec<NodeId>,
    /// Places among the channel's targets, and among its outputs.
    pub targets: Vec<usize>,
    pub outputs: Vec<usize>,
    /// The one channel that it is fitted to, unless it is to all.
    pub channel: Option<usize>,
}

/// The targets of one channel in sets that about the same rows have, the commonest first.
fn target_sets(job: &Job) -> Vec<Vec<usize>> {
    let [of_inputs, of_targets] = &job.problem.survey.coverage;
    let counts: Vec<usize> = match &job.problem.encoding {
        Encoding::Future { .. }
            if job.reservoir.transform.per_column || job.reservoir.transform.local.is_some() =>
        {
            vec![1; job.reservoir.transform.targets_of_run(1)]
        }
        Encoding::Future { inputs, .. } => inputs.iter().map(|&input| of_inputs[input]).collect(),
        Encoding::Novelty | Encoding::Values(_) => of_targets.clone(),
        Encoding::Classes { names, .. } => vec![1; names.len()],
    };
    let mut order: Vec<usize> = (0..counts.len()).collect();
    order.sort_by_key(|&target| std::cmp::Reverse(counts[target]));
    // A sample has no need of sets, and a readout that goes on learning has one inverse for all.
    let most = if job.reservoir.spec.holds_rows() || job.spec.forgetting.is_some() {
        1
    } else {
        MOST_SETS
    };
    let mut sets: Vec<Vec<usize>> = Vec::new();
    for target in order {
        let is_full = sets.len() == most;
        match sets.last_mut().filter(|set| is_full || 10 * counts[target] >= 9 * counts[set[0]]) {
            Some(set) => set.push(target),
            None => sets.push(vec![target]),
        }
    }
    sets.iter_mut().for_each(|set| set.sort_unstable());
    sets
}

impl Share {
    pub fn all_of<T: Real>(job: &Job, variant: &Variant, network: &Network<T>) -> Vec<Self> {
        let (nodes, copies) = (nodes_of(network, variant.layers()), network.parts(variant.top));
        let with_only = |copy| {
            nodes.iter().copied().filter(|node| node == copy || !copies.contains(node)).collect()
        };
        let members: Vec<Vec<NodeId>> = if job.spec.average {
            copies.iter().map(with_only).collect()
        } else {
            vec![nodes.clone()]
        };
        let (sets, steps) = (target_sets(job), job.encoding.aheads().len());
        let width: usize = sets.iter().map(Vec::len).sum();
        let share = |nodes: &Vec<NodeId>, targets: &Vec<usize>| {
            let outputs =
                (0..steps).flat_map(|step| targets.iter().map(move |target| step * width + target));
            Self {
                nodes: nodes.clone(),
                targets: targets.clone(),
                outputs: outputs.collect(),
                channel: None,
            }
        };
        let all = Vec::from_iter(
            sets.iter().flat_map(|targets| members.iter().map(|nodes| share(nodes, targets))),
        );
        match job.reservoir.transform.local.filter(|own| !own.shared) {
            Some(_) => (0..job.encoding.targets() / width)
                .flat_map(|channel| {
                    all.iter().map(move |own| Self { channel: Some(channel), ..own.clone() })
                })
                .collect(),
            None => all,
        }
    }

    /// Its places among the outputs of the whole readout.
    fn places(&self) -> impl Iterator<Item = usize> {
        self.outputs.iter().map(|output| output + self.channel.unwrap_or(0) * self.outputs.len())
    }
}

/// The `solutions` of `shares` as one readout of `nodes`.
pub(super) fn join<T: Real>(
    network: &Network<T>,
    nodes: &[NodeId],
    shares: &[&Share],
    mut solutions: Vec<Solution>,
) -> Solution {
    if solutions.len() == 1 {
        return solutions.remove(0);
    }
    let features: Vec<NodeId> =
        nodes.iter().flat_map(|&node| std::iter::repeat_n(node, network.width(node))).collect();
    let members = shares.iter().filter(|share| share.places().eq(shares[0].places())).count();
    let outputs = shares.iter().map(|share| share.outputs.len()).sum::<usize>() / members;
    let mut joined =
        vec![Mat::<f64>::zeros(features.len() + 1, outputs); 1 + solutions[0].fold_weights.len()];
    let (mut train, mut validation) =
        (vec![Default::default(); outputs], vec![Default::default(); outputs]);
    for (share, solution) in shares.iter().zip(&solutions) {
        let rows = (0..features.len())
            .filter(|&row| share.nodes.contains(&features[row]))
            .chain([features.len()]);
        for (all, own) in
            joined.iter_mut().zip([&solution.weights].into_iter().chain(&solution.fold_weights))
        {
            for (row, own) in rows.clone().zip(own.row_iter()) {
                share
                    .places()
                    .zip(own.iter())
                    .for_each(|(output, own)| all[(row, output)] += own / members as f64);
            }
        }
        // The sums hold no products between copies, and so no error of their average.
        for (all, own) in [(&mut train, &solution.train), (&mut validation, &solution.validation)] {
            share
                .places()
                .zip(own)
                .filter(|_| members == 1)
                .for_each(|(output, own)| all[output] = *own);
        }
    }
    let ridge = solutions[0]
        .ridge
        .filter(|ridge| solutions.iter().all(|other| other.ridge == Some(*ridge)));
    Solution { ridge, weights: joined.remove(0), fold_weights: joined, train, validation }
}
