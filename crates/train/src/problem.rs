//! What is to be learned: a dataset, a task, and what one pass over the data shows.

use std::collections::HashMap;
use std::fmt;

use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};
use sor_table::{Chunk, Dataset, Targets};

use crate::spec::{LayerKind, LayerSpec, ReadoutSpec};
use crate::{Error, Result, Spec, limits};

/// Labels that mean that nothing is happening.
const BACKGROUNDS: [&str; 7] = ["0", "false", "none", "no", "normal", "ok", "background"];

/// What a model's outputs mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "lowercase")]
pub enum Task {
    /// Numbers per step.
    Regress,
    /// A label per step.
    Detect,
    /// A label per sequence.
    Classify,
    /// The targets' next values.
    Forecast {
        /// How many steps ahead.
        horizon: usize,
    },
}

impl Task {
    /// How a dataset for this task reads its targets.
    pub fn reading(self) -> Targets {
        match self {
            Self::Regress => Targets::Numbers,
            Self::Detect | Self::Classify => Targets::Labels,
            Self::Forecast { .. } => Targets::Future,
        }
    }

    /// How many steps past a row its targets lie.
    pub fn horizon(self) -> usize {
        if let Self::Forecast { horizon } = self { horizon } else { 0 }
    }

    pub(crate) fn has_labels(self) -> bool {
        self.reading() == Targets::Labels
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Regress => "regress",
            Self::Detect => "detect",
            Self::Classify => "classify",
            Self::Forecast { .. } => "forecast",
        })
    }
}

/// The mean, deviation and range of a column's known values.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Summary {
    pub mean: f64,
    pub deviation: f64,
    pub least: f64,
    pub greatest: f64,
}

impl Summary {
    /// What to divide by. A constant column, whose deviation is rounding, is not scaled up.
    pub fn scale(&self) -> f64 {
        if self.deviation > 1e-13 * self.mean.abs() { self.deviation } else { 1.0 }
    }
}

/// Sums for the [`Summary`] of each column. They run in row order, whatever the chunks.
#[derive(Clone, Debug)]
pub(crate) struct Moments(Vec<[f64; 6]>);

impl Moments {
    pub fn new(columns: usize) -> Self {
        Self(vec![[0.0, 0.0, 0.0, 0.0, f64::INFINITY, f64::NEG_INFINITY]; columns])
    }

    pub fn add_row(&mut self, row: &[f64]) {
        for ([count, origin, sum, squares, least, greatest], &value) in self.0.iter_mut().zip(row) {
            if !value.is_nan() {
                *origin = if *count == 0.0 { value } else { *origin };
                let offset = value - *origin;
                (*count, *sum, *squares) =
                    (*count + 1.0, *sum + offset, *squares + offset * offset);
                *least = if value < *least { value } else { *least };
                *greatest = if value > *greatest { value } else { *greatest };
            }
        }
    }

    pub fn add(&mut self, rows: ArrayView2<f64>) {
        let values = rows.as_standard_layout();
        let values = values.as_slice().expect("row-major");
        values.chunks_exact(rows.ncols().max(1)).for_each(|row| self.add_row(row));
    }

    pub fn summaries(&self) -> Vec<Summary> {
        let summary = |&[count, origin, sum, squares, least, greatest]: &[f64; 6]| {
            let deviation = (squares / count - (sum / count).powi(2)).max(0.0).sqrt();
            let known = Summary { mean: origin + sum / count, deviation, least, greatest };
            if count > 0.0 { known } else { Summary::default() }
        };
        self.0.iter().map(summary).collect()
    }
}

/// A dataset and a task, surveyed once for any number of models.
#[derive(Debug)]
pub struct Problem<'a> {
    pub(crate) dataset: &'a Dataset,
    pub(crate) task: Task,
    pub(crate) inputs: Vec<Summary>,
    pub(crate) targets: Vec<Summary>,
    /// For `detect` the background comes first.
    pub(crate) classes: Vec<String>,
    /// The first row of each sequence, and then the number of rows.
    pub(crate) starts: Vec<usize>,
    pub(crate) labelled: Labelled,
    events: usize,
    /// Whether one label ever follows another directly.
    labels_meet: bool,
}

/// Where the rows with targets lie: one from each `stride` of them.
#[derive(Debug)]
pub(crate) struct Labelled {
    pub count: usize,
    stride: usize,
    rows: Vec<usize>,
    /// The count at which the next row is taken.
    next: usize,
}

/// A scrambled `index`. Evenly spaced samples would fall in step with sequences of equal length.
fn jitter(index: usize) -> usize {
    let mixed = (index as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    ((mixed ^ mixed >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 32) as usize
}

impl Labelled {
    const KEPT: usize = 4096;

    fn add(&mut self, row: usize) {
        if self.count == self.next {
            self.rows.push(row);
            if self.rows.len() == Self::KEPT {
                self.rows = self.rows.chunks(2).map(|pair| pair[jitter(pair[0]) % 2]).collect();
                self.stride *= 2;
            }
            self.next = self.rows.len() * self.stride + jitter(row) % self.stride;
        }
        self.count += 1;
    }

    /// A sample of the rows, in order and evenly spread, and how many rows each stands for.
    pub fn sample(&self) -> (&[usize], usize) {
        (&self.rows, self.stride)
    }
}

impl<'a> Problem<'a> {
    /// Surveys `dataset` for `task`.
    pub fn new(dataset: &'a Dataset, task: Task) -> Result<Self> {
        let targets = &dataset.roles().targets;
        if targets.is_empty() && task.horizon() == 0 {
            return Err(Error::data(
                dataset,
                "has no target; name the column to learn with --target",
            ));
        }
        if task == (Task::Forecast { horizon: 0 }) {
            return Err(Error::Spec("the horizon must be at least 1".into()));
        }
        let problem = Self::survey(dataset, task)?;
        let has_background =
            problem.classes.iter().any(|class| BACKGROUNDS.contains(&&*class.to_lowercase()));
        if task == Task::Detect
            && !has_background
            && !problem.labels_meet
            && (1..problem.rows()).contains(&problem.labelled.count)
        {
            let cause = "has labels only in stretches between blanks; if a blank means no event, fill the blanks with `none`";
            return Err(Error::data(dataset, cause));
        }
        if task.has_labels() && problem.classes.len() < 2 {
            let cause = format_args!(
                "its labels are {:?}, and learning needs at least two classes",
                problem.classes
            );
            return Err(Error::data(dataset, cause));
        }
        if problem.labelled.count == 0 {
            return Err(Error::data(dataset, "has no row in which every target has a value"));
        }
        if task == Task::Classify && problem.sequences() < 2 {
            return Err(Error::data(
                dataset,
                "is one sequence; name the column that tells them apart with --sequence",
            ));
        }
        Ok(problem)
    }

    /// Surveys `dataset` for [`pretrain`](crate::pretrain) alone, which needs no targets.
    pub fn unlabelled(dataset: &'a Dataset) -> Result<Self> {
        Self::survey(dataset, Task::Regress)
    }

    fn survey(dataset: &'a Dataset, task: Task) -> Result<Self> {
        let roles = dataset.roles();
        let (mut inputs, mut targets) =
            (Moments::new(roles.inputs.len()), Moments::new(roles.targets.len()));
        let mut labelled = Labelled { count: 0, stride: 1, rows: Vec::new(), next: 0 };
        let (mut starts, mut rows, mut labels_meet) = (Vec::new(), 0, false);
        let (mut counts, mut last_label) = (HashMap::new(), None);
        for chunk in dataset.chunks() {
            let chunk = chunk?;
            let mut places = || {
                let complete = !chunk.targets.sum().is_nan();
                for (row, &step) in chunk.steps().iter().enumerate() {
                    if step == 0 || rows + row == 0 {
                        starts.push(rows + row);
                    }
                    let known = match task.has_labels() {
                        true => chunk.label(row).is_some(),
                        false => {
                            complete || !chunk.targets.row(row).iter().any(|value| value.is_nan())
                        }
                    };
                    if known {
                        labelled.add(rows + row);
                    }
                }
                inputs.add(chunk.inputs.view());
            };
            rayon::join(&mut places, || targets.add(chunk.targets.view()));
            rows += chunk.rows();
            let meets = |row: usize| {
                chunk.label(row - 1).zip(chunk.label(row)).is_some_and(|(a, b)| a != b)
            };
            labels_meet = labels_meet || chunk.labels.is_some() && (1..chunk.rows()).any(meets);
            count_labels(&chunk, &mut counts, &mut last_label);
            if counts.len() > limits::CLASSES {
                let cause = format_args!(
                    "has over {} different labels; for numbers, use --task regress",
                    limits::CLASSES
                );
                return Err(Error::data(dataset, cause));
            }
        }
        starts.push(rows);
        let inputs = inputs.summaries();
        let targets = if task.horizon() > 0 && roles.targets.is_empty() {
            inputs.clone()
        } else {
            targets.summaries()
        };
        let classes = order_classes(&counts, task);
        let events = classes.iter().skip(1).map(|class| counts[class].runs).sum();
        Ok(Self { dataset, task, inputs, targets, classes, starts, labelled, events, labels_meet })
    }

    /// The data.
    pub fn dataset(&self) -> &'a Dataset {
        self.dataset
    }

    /// The task.
    pub fn task(&self) -> Task {
        self.task
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.starts[self.sequences()]
    }

    /// The number of rows that have all their targets.
    pub fn labelled_rows(&self) -> usize {
        self.labelled.count
    }

    /// For `detect`: the number of runs of a class other than the background.
    pub fn events(&self) -> usize {
        self.events
    }

    /// The number of sequences.
    pub fn sequences(&self) -> usize {
        self.starts.len() - 1
    }

    /// The median length of a sequence.
    pub fn median_length(&self) -> usize {
        let mut lengths: Vec<_> = self.starts.windows(2).map(|pair| pair[1] - pair[0]).collect();
        *lengths.select_nth_unstable(self.sequences() / 2).1
    }

    /// The washout of `spec`: its own, or 100 steps or the span of its delay lines, but less where
    /// the sequences are short.
    pub fn washout(&self, spec: &Spec) -> Result<usize> {
        let readout = &spec.readout;
        if self.task.horizon() == 0 && readout.interval != ReadoutSpec::default().interval {
            return Err(Error::Spec("`readout.interval` is for forecasts alone".into()));
        }
        if self.task == Task::Classify {
            let cause = "a classifier pools whole sequences, so it takes no `readout.washout`, `average` or `forgetting`";
            let per_step =
                readout.washout > Some(0) || readout.average || readout.forgetting.is_some();
            return if per_step { Err(Error::Spec(cause.into())) } else { Ok(0) };
        }
        let span = |layer: &LayerSpec| match layer.kind {
            LayerKind::Delay(delay) => {
                (delay.lags - 1) * layer.wiring.dilation_of(layer.wiring.octaves - 1)
            }
            _ => 0,
        };
        let remembers = spec.layers().any(|layer| !matches!(layer.kind, LayerKind::Delay(_)));
        let usable = self.median_length().saturating_sub(self.task.horizon());
        let settling = if remembers { (usable / 5).min(100) } else { 0 };
        Ok(readout
            .washout
            .unwrap_or(settling.max(spec.layers().map(span).sum::<usize>().min(usable / 2))))
    }

    /// The targets' names. In a forecast with none named, the inputs'.
    pub(crate) fn target_names(&self) -> &[String] {
        let roles = self.dataset.roles();
        if roles.targets.is_empty() { &roles.inputs } else { &roles.targets }
    }
}

#[derive(Default)]
struct Count {
    rows: usize,
    runs: usize,
}

fn count_labels(chunk: &Chunk, counts: &mut HashMap<String, Count>, last: &mut Option<String>) {
    let labels: Vec<&str> = chunk.labels.iter().flatten().flatten().collect();
    for run in labels.chunk_by(|a, b| a == b) {
        let count = counts.entry(run[0].into()).or_default();
        count.rows += run.len();
        count.runs += usize::from(last.replace(run[0].into()).as_deref() != Some(run[0]));
    }
}

/// Numbers by value, then words. For `detect`, the background is moved to the front: a label that
/// says that it is one, or else the commonest.
fn order_classes(counts: &HashMap<String, Count>, task: Task) -> Vec<String> {
    let mut classes: Vec<_> =
        counts.iter().map(|(label, count)| (label.clone(), count.rows)).collect();
    let value = |label: &str| label.parse::<f64>().unwrap_or(f64::INFINITY);
    classes.sort_by(|(a, _), (b, _)| value(a).total_cmp(&value(b)).then(a.cmp(b)));
    let merit = |&index: &usize| {
        (BACKGROUNDS.contains(&&*classes[index].0.to_lowercase()), classes[index].1)
    };
    if let (Task::Detect, Some(background)) = (task, (0..classes.len()).rev().max_by_key(merit)) {
        classes[..=background].rotate_right(1);
    }
    classes.into_iter().map(|(label, _)| label).collect()
}
