//! The classes of a dataset's labels.

use std::collections::HashMap;

use sor_table::Chunk;

use crate::Task;

/// Labels that mean that nothing is happening.
const BACKGROUNDS: [&str; 7] = ["0", "false", "none", "no", "normal", "ok", "background"];

pub(super) fn is_background(label: &str) -> bool {
    BACKGROUNDS.contains(&&*label.to_lowercase())
}

#[derive(Default)]
pub(super) struct Count {
    rows: usize,
    pub runs: usize,
}

pub(super) fn count_labels(
    chunk: &Chunk,
    counts: &mut HashMap<String, Count>,
    last: &mut Option<String>,
) {
    let labels: Vec<&str> = chunk.labels.iter().flatten().flatten().collect();
    for run in labels.chunk_by(|a, b| a == b) {
        let count = counts.entry(run[0].into()).or_default();
        count.rows += run.len();
        count.runs += usize::from(last.replace(run[0].into()).as_deref() != Some(run[0]));
    }
}

/// Numbers by value, then words. For `detect`, the background is moved to the front: a label that
/// says that it is one, or else the commonest.
pub(super) fn order_classes(counts: &HashMap<String, Count>, task: Task) -> Vec<String> {
    let mut classes: Vec<_> =
        counts.iter().map(|(label, count)| (label.clone(), count.rows)).collect();
    let value = |label: &str| label.parse::<f64>().unwrap_or(f64::INFINITY);
    classes.sort_by(|(a, _), (b, _)| value(a).total_cmp(&value(b)).then(a.cmp(b)));
    let merit = |&index: &usize| (is_background(&classes[index].0), classes[index].1);
    if let (Task::Detect, Some(background)) = (task, (0..classes.len()).rev().max_by_key(merit)) {
        classes[..=background].rotate_right(1);
    }
    classes.into_iter().map(|(label, _)| label).collect()
}
