//! What one pass over a dataset shows, for any number of models.

mod labelled;
mod summary;

use std::collections::HashMap;

use sor_series::{Chunk, Dataset, Setting, Targets, Times, runs_of};

pub(crate) use self::labelled::{Labelled, scramble};
pub(crate) use self::summary::Moments;
pub use self::summary::Summary;
use crate::{Error, Result, limits};

/// The sizes and ranges of a dataset.
#[derive(Debug)]
pub struct Survey<'a> {
    pub(crate) dataset: &'a Dataset,
    pub(crate) inputs: Vec<Summary>,
    pub(crate) targets: Vec<Summary>,
    /// How many values each input has, and each numeric target.
    pub(crate) coverage: [Vec<usize>; 2],
    /// The first row of each sequence, and then the number of rows.
    pub(crate) starts: Vec<usize>,
    /// The number of each sequence's group, if they have groups.
    pub(crate) groups: Option<Vec<usize>>,
    /// The rows that have some target.
    pub(crate) labelled: Labelled,
    pub(crate) labels: Labels,
}

/// How often each label occurs.
#[derive(Debug, Default)]
pub(crate) struct Labels {
    pub counts: HashMap<String, Count>,
    /// Whether one label ever follows another directly.
    pub meet: bool,
    last: Option<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Count {
    pub rows: usize,
    pub runs: usize,
}

impl Labels {
    fn see(&mut self, chunk: &Chunk) {
        let meets =
            |row: usize| chunk.label(row - 1).zip(chunk.label(row)).is_some_and(|(a, b)| a != b);
        self.meet = self.meet || chunk.labels.is_some() && (1..chunk.rows()).any(meets);
        let labels: Vec<&str> = chunk.labels.iter().flatten().flatten().collect();
        for run in labels.chunk_by(|a, b| a == b) {
            let count = self.counts.entry(run[0].into()).or_default();
            count.rows += run.len();
            count.runs += usize::from(self.last.replace(run[0].into()).as_deref() != Some(run[0]));
        }
    }

    /// Numbers by value, then words.
    pub fn in_order(&self) -> Vec<String> {
        let mut classes: Vec<String> = self.counts.keys().cloned().collect();
        let value = |label: &str| label.parse::<f64>().unwrap_or(f64::INFINITY);
        classes.sort_by(|a, b| value(a).total_cmp(&value(b)).then(a.cmp(b)));
        classes
    }
}

impl<'a> Survey<'a> {
    /// Surveys `dataset` for its layers alone, which need no targets.
    pub fn new(dataset: &'a Dataset) -> Result<Self> {
        Self::of(dataset, Targets::Unread)
    }

    pub(crate) fn of(dataset: &'a Dataset, form: Targets) -> Result<Self> {
        let roles = dataset.roles();
        let (mut inputs, mut targets) =
            (Moments::new(roles.inputs.len()), Moments::new(roles.targets.len()));
        let (mut labelled, mut labels) = (Labelled::new(), Labels::default());
        let (mut starts, mut groups, mut numbers, mut rows) =
            (Vec::new(), Vec::new(), HashMap::new(), 0);
        let forecast = forecast_inputs(dataset);
        for chunk in dataset.chunks() {
            let chunk = chunk?;
            let mut places = || {
                let is_complete = chunk.targets.ncols() > 0 && !chunk.targets.sum().is_nan();
                let times = chunk.time.as_deref().map(Times::of);
                for (row, &step) in chunk.steps().iter().enumerate() {
                    if step == 0 || rows + row == 0 {
                        starts.push(rows + row);
                        if !dataset.groups.is_empty() {
                            let (id, next) =
                                (&runs_of(&chunk.sequence.slice(row, 1))[0].0, numbers.len());
                            groups.push(*numbers.entry(dataset.groups.get(id)).or_insert(next));
                        }
                    }
                    let has_target = match form {
                        Targets::Labels => chunk.label(row).is_some(),
                        Targets::Future => {
                            forecast.iter().any(|&input| !chunk.inputs_at(row)[input].is_nan())
                        }
                        Targets::Numbers => {
                            is_complete || chunk.targets.row(row).iter().any(|v| !v.is_nan())
                        }
                        Targets::AsStored | Targets::Unread => false,
                    };
                    if has_target {
                        labelled.add(rows + row, || times.as_ref().map(|times| times.values[row]));
                    }
                }
                inputs.add(chunk.inputs.view());
            };
            rayon::join(&mut places, || targets.add(chunk.targets.view()));
            rows += chunk.rows();
            labels.see(&chunk);
            if labels.counts.len() > limits::CLASSES {
                let cause = format_args!(
                    "has over {} different labels; if they are numbers, ask for a regression",
                    limits::CLASSES
                );
                return Err(Error::needs(Setting::Task, dataset, cause));
            }
        }
        starts.push(rows);
        let (coverage, groups) =
            ([inputs.counts(), targets.counts()], (!groups.is_empty()).then_some(groups));
        let (inputs, targets) = (inputs.summaries(), targets.summaries());
        Ok(Self { dataset, inputs, targets, coverage, starts, groups, labelled, labels })
    }

    /// The data.
    pub fn dataset(&self) -> &'a Dataset {
        self.dataset
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.starts[self.sequences()]
    }

    /// The number of rows that have a target.
    pub fn labelled_rows(&self) -> usize {
        self.labelled.count
    }

    /// The number of sequences.
    pub fn sequences(&self) -> usize {
        self.starts.len() - 1
    }

    pub(crate) fn lengths(&self) -> impl Iterator<Item = usize> + Clone {
        self.starts.windows(2).map(|pair| pair[1] - pair[0])
    }

    /// The median length of a sequence.
    pub fn median_length(&self) -> usize {
        *self.lengths().collect::<Vec<_>>().select_nth_unstable(self.sequences() / 2).1
    }

    /// The number of the sequence that `row` is in.
    pub(crate) fn sequence_of(&self, row: usize) -> usize {
        self.starts.partition_point(|&start| start <= row) - 1
    }

    /// For each sequence, the share of `lengths` to keep so that about `most` rows are kept in all.
    /// Short sequences keep all theirs and long ones the same number each, so that each counts alike.
    pub(crate) fn shares(lengths: &[usize], most: usize) -> Vec<f64> {
        let mut sorted = lengths.to_vec();
        sorted.sort_unstable();
        let (mut left, mut quota) = (most as f64, f64::INFINITY);
        for (index, &length) in sorted.iter().enumerate() {
            let even = left / (sorted.len() - index) as f64;
            if length as f64 > even {
                quota = even;
                break;
            }
            left -= length as f64;
        }
        lengths.iter().map(|&length| (quota / length as f64).min(1.0)).collect()
    }
}

/// The inputs that a forecast is of: its targets, or with none named every one that is not known ahead.
pub(crate) fn forecast_inputs(dataset: &Dataset) -> Vec<usize> {
    let roles = dataset.roles();
    let free = || {
        (0..roles.inputs.len())
            .filter(|&input| !roles.known.contains(&roles.inputs[input]))
            .collect()
    };
    if roles.targets.is_empty() { free() } else { roles.among_inputs(&roles.targets) }
}
