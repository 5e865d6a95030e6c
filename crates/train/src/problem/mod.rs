//! What is to be learned: a dataset, a task, and what one pass over the data shows.

mod classes;
mod labelled;
mod summary;
mod task;

use std::collections::HashMap;

use sor_table::Dataset;

use self::classes::{count_labels, is_background, order_classes};
use self::labelled::Labelled;
pub(crate) use self::summary::{Moments, Summary};
pub use self::task::Task;
use crate::spec::{LayerKind, LayerSpec, ReadoutSpec};
use crate::{Error, Result, Spec, limits};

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
        let has_background = problem.classes.iter().any(|class| is_background(class));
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
        let mut labelled = Labelled::new();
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
