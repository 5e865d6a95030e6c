//! A model's outputs for some rows, and the columns of a predictions file.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Int64Array, StringArray};
use ndarray::{ArcArray2, Array2, ArrayView2, s};
use sor_table::{Chunk, Dataset, float_columns};

use super::Model;
use crate::encoding::Truth;
use crate::encoding::is_in_sequence;
use crate::score::{Tally, decide};
use crate::{Error, Isa, Result, Task};

/// A model's outputs for consecutive steps, or for whole sequences.
#[derive(Debug)]
pub struct Predictions<'a> {
    model: &'a Model,
    dataset: &'a Dataset,
    /// A row for each row of outputs, and then any that a forecast looks ahead to.
    chunk: Chunk,
    outputs: ArcArray2<f64>,
    /// For a forecast from chosen rows, the rows of `chunk` that the outputs are for.
    origins: Vec<usize>,
    shows_truth: bool,
    /// For a forecast past the end: the times of the steps ahead.
    future: Option<ArrayRef>,
    /// The rows that were read, where those are not the rows that were predicted from.
    seen: Option<Chunk>,
}

impl<'a> Predictions<'a> {
    pub(super) fn new(
        model: &'a Model,
        dataset: &'a Dataset,
        chunk: Chunk,
        outputs: impl Into<ArcArray2<f64>>,
    ) -> Result<Self> {
        let outputs = outputs.into();
        if !outputs.sum().is_finite() {
            return Err(Error::data(
                dataset,
                "the model's outputs overflowed on this data: its dynamics are unstable",
            ));
        }
        let origins = (0..outputs.nrows()).collect();
        Ok(Self {
            model,
            dataset,
            chunk,
            outputs,
            origins,
            shows_truth: true,
            future: None,
            seen: None,
        })
    }

    /// For a forecast of steps that have not been seen.
    pub(super) fn without_future(self) -> Self {
        Self { shows_truth: self.model.task().horizon() == 0, ..self }
    }

    pub(super) fn with_times(self, future: Option<ArrayRef>) -> Self {
        Self { future, ..self }
    }

    pub(super) fn after(self, seen: Chunk) -> Self {
        Self { seen: Some(seen), ..self }
    }

    pub(super) fn with_origins(self, origins: Vec<usize>) -> Self {
        Self { origins, ..self }
    }

    /// The rows that were predicted from. For `classify`, the last row of each sequence.
    pub fn rows(&self) -> Chunk {
        self.chunk.slice(0..self.origins.last().map_or(0, |last| last + 1))
    }

    /// The rows whose inputs led to these predictions, to watch for [`Drift`](super::Drift).
    pub fn seen(&self) -> Chunk {
        self.seen.clone().unwrap_or_else(|| self.rows())
    }

    /// A row per row, with the targets in their own units or a score per class. A forecast has
    /// all targets for one step ahead, then all for two, and so on.
    pub fn outputs(&self) -> ArrayView2<'_, f64> {
        self.outputs.view()
    }

    /// The class that was decided for each row, as an index into [`Model::classes`].
    pub fn decisions(&self) -> Vec<usize> {
        let scores = self.outputs.as_slice().expect("row-major").chunks_exact(self.outputs.ncols());
        scores.map(|scores| decide(scores, &self.model.readout.thresholds)).collect()
    }

    pub(super) fn add_to(&self, tally: &mut Tally, isa: Isa) {
        let (encoding, truth) =
            (&self.model.encoding, Truth::new(&self.model.encoding, &self.chunk, isa));
        let places: Vec<_> = (0..encoding.columns()).map(|column| (column, 0.0, 1.0)).collect();
        let rows = (0..self.outputs.nrows(), |row: usize| truth.steps[row] >= self.model.washout());
        tally.add_rows(
            (&truth, 0..encoding.mean.len(), &places),
            rows,
            self.outputs(),
            &self.model.readout.thresholds,
        );
    }

    /// The columns of a predictions file.
    pub fn columns(&self) -> Result<Vec<(String, ArrayRef)>> {
        let targets = &self.model.encoding.targets;
        let ahead =
            if self.model.task().horizon() > 0 { self.outputs.ncols() / targets.len() } else { 1 };
        let rows: Vec<usize> =
            self.origins.iter().flat_map(|&row| std::iter::repeat_n(row, ahead)).collect();
        let places = if ahead == 1 && rows.len() == self.rows().rows() {
            self.rows()
        } else {
            self.chunk.places_of(&rows)
        };
        let mut columns = places.places(self.dataset.roles().time.as_deref());
        if let (Some(future), Some((_, time))) = (&self.future, columns.get_mut(2)) {
            *time = future.clone();
        }
        match self.model.task() {
            Task::Detect | Task::Classify => self.add_labels(&mut columns)?,
            Task::Regress => self
                .add_numbers(&mut columns, self.outputs(), || self.model.encoding.values(&places)),
            Task::Forecast { .. } => self.add_forecasts(&mut columns, ahead),
        }
        let scored: Vec<bool> =
            places.steps().iter().map(|&step| step >= self.model.washout()).collect();
        columns.push(("scored".into(), Arc::new(BooleanArray::from(scored))));
        Ok(columns)
    }

    fn named(&self, prefix: &str, values: ArrayView2<f64>) -> Vec<(String, ArrayRef)> {
        self.model
            .encoding
            .targets
            .iter()
            .map(|name| format!("{prefix}{name}"))
            .zip(float_columns(values))
            .collect()
    }

    fn add_numbers(
        &self,
        columns: &mut Vec<(String, ArrayRef)>,
        outputs: ArrayView2<f64>,
        truth: impl FnOnce() -> ArcArray2<f64>,
    ) {
        columns.extend(self.named("pred_", outputs));
        let known = |target: usize| {
            self.shows_truth && (self.model.task().horizon() > 0 || self.dataset.has_target(target))
        };
        if (0..outputs.ncols()).any(known) {
            let truth = self.named("", truth().view()).into_iter().enumerate();
            columns.extend(truth.filter(|(target, _)| known(*target)).map(|(_, column)| column));
        }
    }

    /// The targets at each of the `ahead` steps after each origin, or NaN past a sequence's end.
    pub(super) fn outcomes(&self, ahead: usize) -> ArcArray2<f64> {
        let (values, steps) = (self.model.encoding.values(&self.chunk), self.chunk.steps());
        let mut truth =
            ArcArray2::from_elem((self.origins.len() * ahead, values.ncols()), f64::NAN);
        for (index, &row) in self.origins.iter().enumerate() {
            let known = (1..=ahead).take_while(|&k| is_in_sequence(steps, row, k)).count();
            truth
                .slice_mut(s![index * ahead..index * ahead + known, ..])
                .assign(&values.slice(s![row + 1..row + 1 + known, ..]));
        }
        truth
    }

    fn add_forecasts(&self, columns: &mut Vec<(String, ArrayRef)>, ahead: usize) {
        let (encoding, intervals) = (&self.model.encoding, &self.model.readout.intervals);
        let shape = (self.origins.len() * ahead, encoding.targets.len());
        let horizons = (0..shape.0).map(|row| (row % ahead + 1) as i64);
        columns.push(("horizon".into(), Arc::new(Int64Array::from_iter_values(horizons))));
        let outputs = self.outputs().into_shape_with_order(shape).expect("row-major");
        self.add_numbers(columns, outputs, || self.outcomes(ahead));
        for (side, prefix) in ["lower_", "upper_"].into_iter().enumerate() {
            // Validation saw no errors beyond the horizon, so there is no interval there.
            let offset = |(row, k): (usize, usize)| {
                intervals.get(row % ahead * shape.1 + k).map_or(f64::NAN, |bounds| bounds[side])
            };
            columns.extend(
                self.named(prefix, (Array2::from_shape_fn(shape, offset) + outputs).view()),
            );
        }
    }

    fn add_labels(&self, columns: &mut Vec<(String, ArrayRef)>) -> Result<()> {
        let encoding = &self.model.encoding;
        let name = if let [only] = &encoding.targets[..] { only } else { "label" };
        let decided = self.decisions().into_iter().map(|class| Some(&*encoding.classes[class]));
        columns.push((format!("pred_{name}"), self.label_column(decided)?));
        if self.chunk.labels.is_some() {
            let codes = encoding.codes(&self.chunk);
            let label = |row: usize| {
                encoding.classes.get(codes[row]).map(String::as_str).or(self.chunk.label(row))
            };
            columns.push((name.into(), self.label_column((0..self.outputs.nrows()).map(label))?));
        }
        columns.extend(
            encoding
                .classes
                .iter()
                .map(|class| format!("score_{class}"))
                .zip(float_columns(self.outputs())),
        );
        Ok(())
    }

    fn label_column<'l>(&self, labels: impl Iterator<Item = Option<&'l str>>) -> Result<ArrayRef> {
        if !self.model.encoding.numbered_classes {
            return Ok(Arc::new(labels.collect::<StringArray>()));
        }
        let number = |label: &str| {
            let cause = || {
                format!(
                    "has the label {label:?}, where the model's labels are the numbers {}",
                    self.model.classes().join(", ")
                )
            };
            label.parse::<i64>().map_err(|_| Error::data(self.dataset, cause()))
        };
        Ok(Arc::new(
            labels.map(|label| label.map(number).transpose()).collect::<Result<Int64Array>>()?,
        ))
    }
}
