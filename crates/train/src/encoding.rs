//! A task's targets as the numbers that a readout should give. This is all that tasks differ in.

use std::ops::Range;
use std::sync::OnceLock;

use sor_reservoir::Isa;
use sor_table::Chunk;

use crate::{Error, Problem, Reservoir, Result, Task, limits};

/// Stands for a row with no label. A label that the model never saw is the number of its classes.
pub(crate) const UNLABELLED: usize = usize::MAX;

/// An output of the readout: its column among the model's outputs, its mean and its scale.
pub(crate) type Place = (usize, f64, f64);

/// How a model's outputs relate to its targets.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Encoding {
    pub task: Task,
    pub targets: Vec<String>,
    /// An output per class, which is 1 for that class and 0 for the rest.
    pub classes: Vec<String>,
    /// Whether the classes came from a column of numbers, and go back into one.
    pub numbered_classes: bool,
    /// A numeric target is `mean + scale * output`.
    pub mean: Vec<f64>,
    pub scale: Vec<f64>,
    /// For a forecast, the input that each target is.
    pub fed_back: Vec<usize>,
    pub per_column: bool,
    pub relative: bool,
}

impl Encoding {
    pub fn new(problem: &Problem, reservoir: &Reservoir) -> Result<Self> {
        let (task, per_column) = (problem.task, reservoir.spec.per_column);
        if (per_column || reservoir.spec.readout.relative) && task.horizon() == 0 {
            return Err(Error::Spec(
                "`per_column` and `readout.relative` are for forecasts alone".into(),
            ));
        }
        let targets = problem.target_names().to_vec();
        let fed_back = Self::fed_back(task, &targets, &reservoir.roles.inputs)
            .map_err(|cause| Error::data(problem.dataset, cause))?;
        let summaries = match task {
            Task::Regress => problem.targets.clone(),
            _ => fed_back.iter().map(|&input| reservoir.inputs[input]).collect(),
        };
        let is_whole = |class: &String| class.parse::<i64>().is_ok_and(|n| n.to_string() == *class);
        let encoding = Self {
            task,
            targets,
            classes: if task.has_labels() { problem.classes.clone() } else { Vec::new() },
            numbered_classes: problem.dataset.has_numeric_target()
                && problem.classes.iter().all(is_whole),
            mean: summaries.iter().map(|target| target.mean).collect(),
            scale: summaries.iter().map(|target| target.scale()).collect(),
            fed_back,
            per_column,
            relative: reservoir.spec.readout.relative,
        };
        encoding.check_size().map_err(|cause| Error::data(problem.dataset, cause))?;
        Ok(encoding)
    }

    pub fn fed_back(
        task: Task,
        targets: &[String],
        inputs: &[String],
    ) -> std::result::Result<Vec<usize>, String> {
        let input = |target| {
            inputs
                .iter()
                .position(|input| input == target)
                .ok_or_else(|| format!("the forecast's target {target:?} is not among the inputs"))
        };
        targets.iter().filter(|_| task.horizon() > 0).map(input).collect()
    }

    pub fn check_size(&self) -> std::result::Result<(), String> {
        let ahead = self.task.horizon().max(1) as f64;
        let sizes = [
            (self.targets_of(0).len(), limits::OUTPUTS),
            (self.mean.len(), limits::OUTPUTS_PER_COLUMN),
        ];
        match sizes
            .map(|(targets, limit)| (ahead * targets as f64, limit))
            .into_iter()
            .find(|(outputs, limit)| *outputs > *limit as f64)
        {
            None => Ok(()),
            Some((outputs, limit)) => {
                let need = limits::would_need(outputs * 8.0 * 4096.0);
                Err(format!(
                    "the targets times the horizon make {outputs} outputs, and the limit is {limit}; {need}"
                ))
            }
        }
    }

    /// The input columns of each run of the stack.
    pub fn channels(&self, reservoir: &Reservoir) -> Vec<Range<usize>> {
        match self.per_column {
            true => self.fed_back.iter().map(|&input| input..input + 1).collect(),
            false => reservoir.channels(),
        }
    }

    /// The numeric targets that a channel's outputs are for.
    pub fn targets_of(&self, channel: usize) -> Range<usize> {
        if self.per_column { channel..channel + 1 } else { 0..self.mean.len() }
    }

    /// The outputs of the readout: classes, or a channel's targets for each step of the horizon.
    pub fn outputs(&self) -> usize {
        self.classes.len() + self.task.horizon().max(1) * self.targets_of(0).len()
    }

    /// The outputs of the whole model: those of all its channels.
    pub fn columns(&self) -> usize {
        self.classes.len() + self.task.horizon().max(1) * self.mean.len()
    }

    /// The place of each output of `channel`.
    pub fn places(&self, channel: usize) -> Vec<Place> {
        let classes = (0..self.classes.len()).map(|class| (class, 0.0, 1.0));
        let place = move |ahead: usize, k: usize| {
            (ahead * self.mean.len() + k, self.mean[k], self.scale[k])
        };
        let ahead = 0..self.task.horizon().max(1);
        classes
            .chain(ahead.flat_map(|ahead| self.targets_of(channel).map(move |k| place(ahead, k))))
            .collect()
    }

    /// The class of each row. A label that is no class is tried in any letter case, and then as
    /// another word for true or false.
    pub fn codes(&self, chunk: &Chunk) -> Vec<usize> {
        let find = |label: &str| {
            let exact = self.classes.iter().position(|class| class == label);
            let alike = || self.classes.iter().position(|class| class.eq_ignore_ascii_case(label));
            let synonym = || {
                let is_in = |words: &[&str], label: &str| {
                    words.iter().any(|word| word.eq_ignore_ascii_case(label))
                };
                let words = [["0", "false", "no"], ["1", "true", "yes"]]
                    .into_iter()
                    .find(|words| is_in(words, label))?;
                self.classes.iter().position(|class| is_in(&words, class))
            };
            exact.or_else(alike).or_else(synonym).unwrap_or(self.classes.len())
        };
        let mut last = (None, UNLABELLED);
        let code = |row| {
            if chunk.label(row) != last.0 {
                last = (chunk.label(row), chunk.label(row).map_or(UNLABELLED, find));
            }
            last.1
        };
        (0..if self.classes.is_empty() { 0 } else { chunk.rows() }).map(code).collect()
    }

    /// The numeric targets of `chunk`. A forecast of a dataset with none takes them from the inputs.
    pub fn values(&self, chunk: &Chunk) -> ndarray::ArcArray2<f64> {
        match chunk.targets.ncols() {
            0 if !self.fed_back.is_empty() => {
                let value = |(row, k): (usize, usize)| chunk.inputs[[row, self.fed_back[k]]];
                ndarray::ArcArray2::from_shape_fn((chunk.rows(), self.fed_back.len()), value)
            }
            0 => ndarray::ArcArray2::from_elem((chunk.rows(), self.mean.len()), f64::NAN),
            _ => chunk.targets.clone(),
        }
    }
}

/// Whether the row that comes `ahead` rows after `row` is in the same sequence.
#[inline]
pub(crate) fn is_in_sequence(steps: &[usize], row: usize, ahead: usize) -> bool {
    steps.get(row + ahead) == Some(&(steps[row] + ahead))
}

/// The targets of a window's rows.
pub(crate) struct Truth<'a> {
    pub encoding: &'a Encoding,
    pub isa: Isa,
    pub steps: &'a [usize],
    pub codes: Vec<usize>,
    values: ndarray::ArcArray2<f64>,
    inputs: ndarray::ArrayView2<'a, f64>,
    complete: OnceLock<bool>,
}

impl<'a> Truth<'a> {
    pub fn new(encoding: &'a Encoding, chunk: &'a Chunk, isa: Isa) -> Self {
        Self {
            isa,
            encoding,
            steps: chunk.steps(),
            codes: encoding.codes(chunk),
            values: encoding.values(chunk),
            inputs: chunk.inputs.view(),
            complete: OnceLock::new(),
        }
    }

    /// Whether no numeric target is missing.
    fn is_complete(&self) -> bool {
        *self.complete.get_or_init(|| !self.values.sum().is_nan())
    }

    /// Whether every row has the targets to be fitted.
    pub fn is_all_known(&self) -> bool {
        self.encoding.task == Task::Regress && self.is_complete()
    }

    /// How many of the steps that `row` should forecast lie within its sequence.
    fn steps_ahead(&self, row: usize) -> usize {
        let within = |ahead: &usize| is_in_sequence(self.steps, row, *ahead);
        let horizon = self.encoding.task.horizon();
        if within(&horizon) { horizon } else { (1..horizon).take_while(within).count() }
    }

    /// The numeric targets at `rows` themselves, row by row.
    #[inline]
    pub fn rows(&self, rows: Range<usize>) -> &[f64] {
        let width = self.values.ncols();
        &self.values.as_slice().expect("row-major")[rows.start * width..rows.end * width]
    }

    fn at(&self, row: usize) -> &[f64] {
        self.rows(row..row + 1)
    }

    /// The rows that hold the targets of `row`, for each step of the horizon that is there.
    fn rows_for(&self, row: usize) -> Range<usize> {
        match self.encoding.task.horizon() {
            0 => row..row + 1,
            _ => row + 1..row + 1 + self.steps_ahead(row),
        }
    }

    /// Whether `row` has the targets to be fitted. In a forecast each target may lack a quarter of
    /// its horizon, or a few scattered gaps would leave no rows at all.
    #[inline]
    pub fn is_known(&self, row: usize, channel: usize) -> bool {
        if !self.encoding.classes.is_empty() {
            return self.codes[row] < self.encoding.classes.len();
        }
        let rows = self.rows_for(row);
        let gaps = |k: usize| rows.clone().filter(|&row| self.at(row)[k].is_nan()).count();
        rows.len() == self.encoding.task.horizon().max(1)
            && (self.is_complete()
                || self.encoding.targets_of(channel).all(|k| gaps(k) <= rows.len() / 4))
    }

    /// The target that output number `output` of `targets` is for, and how many steps ahead.
    pub fn target_of(&self, targets: &Range<usize>, output: usize) -> (usize, usize) {
        (
            targets.start + output % targets.len(),
            self.encoding.task.horizon().min(1) + output / targets.len(),
        )
    }

    /// Target `k` as it is `ahead` steps after each of `rows`, or NaN past a sequence's end. It
    /// stops at the window's end.
    #[inline]
    pub fn column(
        &self,
        rows: Range<usize>,
        k: usize,
        ahead: usize,
    ) -> impl Iterator<Item = f64> + Clone {
        let later = self.steps.len().min(rows.start + ahead);
        // The test of `is_in_sequence` on paired slices, since its lookups slow a forecast's validation.
        let steps = self.steps[rows].iter().zip(&self.steps[later..]);
        let each = self.rows(later..self.steps.len()).chunks_exact(self.values.ncols()).zip(steps);
        each.map(move |(row, (now, then))| if *then == now + ahead { row[k] } else { f64::NAN })
    }

    /// Writes output number `output` as it should be for each of `rows`, which must be known.
    pub fn fill(&self, rows: &[usize], channel: usize, output: usize, wanted: &mut [f64]) {
        let encoding = self.encoding;
        if !encoding.classes.is_empty() {
            return wanted
                .iter_mut()
                .zip(rows)
                .for_each(|(wanted, &row)| *wanted = f64::from(self.codes[row] == output));
        }
        let (k, ahead) = self.target_of(&encoding.targets_of(channel), output);
        let (values, width) = (&self.rows(ahead..self.steps.len())[k..], self.values.ncols());
        let (mean, gain) = (encoding.mean[k], encoding.scale[k].recip());
        for (wanted, &row) in wanted.iter_mut().zip(rows) {
            let value = values[row * width];
            let value = if value.is_nan() { self.bridge(row, row + ahead, k) } else { value };
            *wanted = (value - mean) * gain;
        }
        for (wanted, &row) in wanted.iter_mut().zip(rows).take_while(|_| encoding.relative) {
            *wanted -= crate::reservoir::scale::<f64>(
                self.inputs[[row, encoding.fed_back[k]]],
                [mean, mean, gain],
            );
        }
    }

    /// Target `k` at `gap`, on a line between its nearest known values in the horizon of `row`.
    #[cold]
    fn bridge(&self, row: usize, gap: usize, k: usize) -> f64 {
        let horizon = self.rows_for(row);
        let known =
            |row: usize| Some((row as f64, self.at(row)[k])).filter(|(_, value)| !value.is_nan());
        match ((horizon.start..gap).rev().find_map(known), (gap..horizon.end).find_map(known)) {
            (Some((from, a)), Some((to, b))) => a + (b - a) * (gap as f64 - from) / (to - from),
            (before, after) => before.or(after).map_or(f64::NAN, |(_, value)| value),
        }
    }
}
