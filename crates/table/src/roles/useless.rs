//! Inputs that only the rows themselves show to be useless, or to give the answer away.

use std::collections::{HashMap, HashSet};

use ndarray::ArrayView1;
use sor_series::{Chunk, Dataset, Reading, Targets};

/// A code for the label has no more values than this.
const MOST_CODES: usize = 64;

/// The inputs of `dataset` that should be none, with the reasons. Those that the user or the file
/// named, and so were not `guessed`, are kept.
pub(crate) fn useless_inputs(
    dataset: &Dataset,
    reading: Reading,
    guessed: bool,
) -> Vec<(String, &'static str)> {
    let (Some(head), roles) = (dataset.head().filter(|_| guessed), dataset.roles()) else {
        return Vec::new();
    };
    let reason = |(name, values): (&String, ArrayView1<f64>)| {
        let is_wanted = reading.targets == Targets::Future
            && roles.targets.len() < roles.inputs.len()
            && roles.targets.contains(name);
        if is_wanted || roles.known.contains(name) {
            None
        } else if dataset.findings().is_some() && values.iter().all(|value| value.is_nan()) {
            Some("empty")
        } else if numbers_sequences(values, head) {
            Some("it numbers the sequences")
        } else {
            restates_target(values, head).then_some("it gives the target away")
        }
        .map(|reason| (name.clone(), reason))
    };
    roles.inputs.iter().zip(head.inputs.columns()).filter_map(reason).collect()
}

/// Whether it is a whole number that is fixed in each sequence, and only ever rises between them.
fn numbers_sequences(values: ArrayView1<f64>, head: &Chunk) -> bool {
    let (mut last, mut rises) = (f64::NAN, 0);
    for (&value, &step) in values.iter().zip(head.steps()).filter(|(value, _)| !value.is_nan()) {
        if value.fract() != 0.0 || value < last || step > 0 && value > last {
            return false;
        }
        rises += usize::from(value > last);
        last = value;
    }
    // A few settings may happen to be in order, but hardly in steps of one.
    rises >= 5 || rises >= 2 && last - values[0] == rises as f64
}

/// Whether it is a copy of a numeric target, or a code from which the label can be read off.
fn restates_target(values: ArrayView1<f64>, head: &Chunk) -> bool {
    let is_copy = |target: ArrayView1<f64>| {
        let mut pairs = values.iter().zip(target).filter(|(a, b)| !a.is_nan() && !b.is_nan());
        pairs.clone().nth(20).is_some() && pairs.all(|(a, b)| a == b)
    };
    if head.labels.is_none() {
        return head.targets.columns().into_iter().any(is_copy);
    }
    let (mut labels, mut rows) = (HashMap::new(), 0);
    for (row, value) in values.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
        let Some(label) = head.label(row) else { continue };
        if value.fract() != 0.0
            || labels.len() > MOST_CODES
            || *labels.entry(value.to_bits()).or_insert(label) != label
        {
            return false;
        }
        rows += 1;
    }
    // A sensor may tell the classes apart too, but it does not stand still throughout one.
    let codes_of = |label: &str| labels.values().filter(|other| **other == label).count();
    let classes: HashSet<&str> = labels.values().copied().collect();
    classes.len() > 1
        && rows >= 10 * labels.len()
        && classes.iter().any(|class| codes_of(class) == 1)
}
