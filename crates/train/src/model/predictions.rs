//! A model's answers for some rows.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray};
use ndarray::{Array2, ArrayView1, ArrayView2, s};
use rayon::prelude::*;
use sor_series::{Chunk, Columns, Dataset, float_columns};

use super::Model;
use super::session::Answers;
use super::watch::Blame;
use crate::encoding::{Encoding, Targets};
use crate::gauge::Gauged;
use crate::rollout::LEEWAY;
use crate::task::{Head, Intervals};
use crate::{Error, Result};

/// A model's answers for some steps, or for whole sequences.
#[derive(Debug)]
pub struct Predictions {
    model: Model,
    /// The rows that were predicted from.
    rows: Chunk,
    outputs: Array2<f64>,
    /// For a forecast: rows x targets.
    gauged: Vec<Gauged>,
    decisions: Vec<usize>,
    /// For anomalies: how far each input is to blame, at some of the rows.
    pub(super) blames: Vec<(usize, Blame)>,
    pub(super) beside: Beside,
    /// The rows that were read, where those are not the rows that were predicted from.
    pub(super) seen: Option<Chunk>,
}

/// What is known beside the outputs.
#[derive(Debug)]
pub(super) enum Beside {
    /// The targets in the rows themselves, if those have any.
    Rows,
    /// What followed each forecast.
    Outcomes(Array2<f64>),
    /// Nothing but perhaps the time of each step that is forecast.
    Times(Option<ArrayRef>),
}

impl Predictions {
    /// The `answers` for `rows` of `chunk`, with what followed them if they are forecasts.
    pub(super) fn new(
        model: &Model,
        dataset: &Dataset,
        (chunk, rows): (&Chunk, &[usize]),
        answers: Answers,
    ) -> Result<Self> {
        let Answers { mut outputs, gauged, decisions, blames, .. } = answers;
        if !outputs.sum().is_finite() {
            return Err(Error::data(
                dataset,
                "the model's outputs overflowed on this data: its dynamics are unstable",
            ));
        }
        let targets = model.encoding.targets();
        if let Head::Intervals(intervals) = &model.head {
            for (row, gauged) in outputs.rows_mut().into_iter().zip(gauged.chunks(targets)) {
                intervals.floor(gauged, row.into_slice().expect("row-major"));
            }
        }
        let beside = match &model.encoding {
            Encoding::Novelty | Encoding::Values(_) | Encoding::Classes { .. } => Beside::Rows,
            future @ Encoding::Future { .. } => {
                Beside::Outcomes(Targets::new(future, chunk).of_rows(
                    rows,
                    targets,
                    1..outputs.ncols() / targets + 1,
                ))
            }
        };
        let rows = match rows {
            [first, .., last] | [first @ last] if last - first + 1 == rows.len() => {
                chunk.slice(*first..last + 1)
            }
            _ => chunk.pick(rows),
        };
        Ok(Self {
            model: model.clone(),
            rows,
            outputs,
            gauged,
            decisions,
            blames,
            beside,
            seen: None,
        })
    }

    /// As [`Predictions::new`], for the rows that were really answered, if any were.
    pub(super) fn of(
        model: &Model,
        dataset: &Dataset,
        (chunk, rows): (&Chunk, &[usize]),
        mut answers: Answers,
    ) -> Result<Option<Self>> {
        let (late, own);
        let (chunk, rows) = match answers.late.take() {
            Some(chunk) => {
                own = Vec::from_iter((0..chunk.rows()).filter(|&row| !chunk.is_absent(row)));
                (answers, late) =
                    (if chunk.absent.is_some() { answers.pick(&own) } else { answers }, chunk);
                (&late, &own[..])
            }
            None => (chunk, rows),
        };
        (answers.outputs.nrows() > 0)
            .then(|| Self::new(model, dataset, (chunk, rows), answers))
            .transpose()
    }

    /// Some of its `rows`, in order.
    pub(super) fn pick(self, rows: &[usize], dataset: &Dataset) -> Result<Self> {
        let answers = Answers {
            outputs: self.outputs,
            gauged: self.gauged,
            decisions: self.decisions,
            blames: self.blames,
            late: None,
        };
        Self::new(&self.model, dataset, (&self.rows, rows), answers.pick(rows))
    }

    /// The model that made them.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The rows that were predicted from. For whole sequences, the last row of each.
    pub fn rows(&self) -> &Chunk {
        &self.rows
    }

    /// The rows whose inputs led to these predictions, to watch for [`Drift`](super::Drift).
    pub fn seen(&self) -> &Chunk {
        self.seen.as_ref().unwrap_or(&self.rows)
    }

    /// A row per row, with the targets in their own units or a score per class. A forecast has
    /// all targets for one step ahead, then all for two, and so on.
    pub fn outputs(&self) -> ArrayView2<'_, f64> {
        self.outputs.view()
    }

    /// The true numbers, laid out as the outputs are, if the data has them. NaN is missing.
    pub fn targets(&self) -> Option<ArrayView2<'_, f64>> {
        match &self.beside {
            Beside::Rows => Some(self.rows.targets.view()).filter(|targets| targets.ncols() > 0),
            Beside::Outcomes(outcomes) => Some(outcomes.view()),
            Beside::Times(_) => None,
        }
    }

    /// The class that was decided for each row, as an index into [`Model::classes`].
    pub fn decisions(&self) -> &[usize] {
        &self.decisions
    }

    /// The lower and the upper ends of a forecast's intervals, laid out as the outputs are.
    pub fn interval(&self) -> Result<[Array2<f64>; 2]> {
        let side = |side| self.mapped(|intervals, origin, row| intervals.bound(side, origin, row));
        Ok([side(0)?, side(1)?])
    }

    /// A forecast's quantiles of `level`, laid out as the outputs are.
    pub fn quantile(&self, level: f64) -> Result<Array2<f64>> {
        Error::check_level(level)?;
        self.mapped(|intervals, origin, row| intervals.quantile(level, origin, row))
    }

    fn mapped(
        &self,
        map: impl Fn(&Intervals, (&[Gauged], bool), &mut [f64]) + Sync,
    ) -> Result<Array2<f64>> {
        let Head::Intervals(intervals) = &self.model.head else {
            return Err(Error::Unable("only a forecast has intervals and quantiles".into()));
        };
        let mut values = self.outputs.clone();
        let rows = values.as_slice_mut().expect("row-major").par_chunks_mut(self.outputs.ncols());
        let origins = self.gauged.par_chunks(self.model.encoding.targets()).zip(self.rows.steps());
        rows.zip(origins).with_min_len(64).for_each(|(row, (gauged, &step))| {
            map(intervals, (gauged, self.model.is_settled(step, gauged)), row)
        });
        Ok(values)
    }

    /// What has gone wrong with a free run among them, if anything has.
    pub fn trouble(&self) -> Option<&'static str> {
        let Encoding::Future { inputs, horizon, .. } = &self.model.encoding else { return None };
        let (steps, seen) = (
            self.outputs.ncols() / inputs.len(),
            &self.model.members[0].reservoir.transform.inputs,
        );
        let of_run = |(run, gauged): (ArrayView1<f64>, &[Gauged])| {
            let late = |target: usize| {
                run.slice(s![(steps - steps / 4) * inputs.len() + target..;inputs.len()])
            };
            let is_bounded = |target: usize| {
                let ([low, high], own) = (seen[inputs[target]].widened(LEEWAY), late(target));
                let ends = [f64::min, f64::max].map(|end| own.fold(f64::NAN, |a, b| end(a, *b)));
                low < high
                    && 10
                        * own
                            .iter()
                            .filter(|&value| {
                                ends.contains(value) && (*value <= low || *value >= high)
                            })
                            .count()
                        > own.len().max(10)
            };
            let moving =
                Vec::from_iter((0..inputs.len()).filter(|&target| gauged[target].spreads[0] > 0.0));
            if moving.iter().any(|&target| is_bounded(target)) {
                Some("sits on its bounds, which keep it from blowing up")
            } else {
                (!moving.is_empty()
                    && moving
                        .iter()
                        .all(|&target| late(target).std(0.0) < 0.05 * gauged[target].spreads[0]))
                .then_some("has died down to a constant")
            }
        };
        let is_free = steps >= 20 && (steps > *horizon || self.model.feeds_itself());
        self.outputs
            .rows()
            .into_iter()
            .zip(self.gauged.chunks(inputs.len()))
            .filter(|_| is_free)
            .find_map(of_run)
    }

    /// For a forecast, rows x targets: what MASE divides by.
    pub(crate) fn scales(&self) -> Array2<f64> {
        let scales = self.gauged.iter().map(|gauged| gauged.scale).collect();
        Array2::from_shape_vec((self.outputs.nrows(), self.model.encoding.targets()), scales)
            .expect("whole rows")
    }

    /// The columns of a predictions file. They were made from `dataset`.
    pub fn columns(&self, dataset: &Dataset) -> Result<Columns> {
        self.model.task.rules().columns(self, dataset)
    }

    /// The sequence, step and time of each row, so many `times` over.
    pub(crate) fn places(&self, dataset: &Dataset, times: usize) -> Columns {
        let repeated = || {
            Vec::from_iter((0..self.rows.rows()).flat_map(|row| std::iter::repeat_n(row, times)))
        };
        let mut places =
            if times == 1 { self.rows.clone() } else { self.rows.places_of(&repeated()) };
        if let Beside::Times(Some(future)) = &self.beside {
            (places.time, places.written_time) = (Some(future.clone()), None);
        }
        places.places(dataset.roles().time.as_deref())
    }

    /// Whether each row is past the washout, so many `times` over.
    pub(crate) fn scored(&self, times: usize) -> (String, ArrayRef) {
        let washout = self.model.washout();
        let each =
            self.rows.steps().iter().flat_map(|&step| std::iter::repeat_n(step >= washout, times));
        ("scored".into(), Arc::new(BooleanArray::from(each.collect::<Vec<_>>())))
    }

    /// A column of `values` for each target, named with `prefix`.
    pub(crate) fn named(&self, prefix: &str, values: ArrayView2<f64>) -> Columns {
        self.model
            .roles
            .targets
            .iter()
            .map(|name| format!("{prefix}{name}"))
            .zip(float_columns(values))
            .collect()
    }
}
