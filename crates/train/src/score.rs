//! Compares outputs with targets, for validation and for tests.

use std::ops::Range;

use ndarray::ArrayView2;
use sor_eval::{Confusion, Errors, ScoreHistogram, mean};

use crate::Task;
use crate::encoding::{Encoding, Place, Truth, UNLABELLED};

/// Residuals that are kept for the intervals of a forecast, over all of its outputs.
const KEPT_RESIDUALS: usize = 1 << 21;

/// Named figures of merit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scores(pub Vec<(&'static str, f64)>);

impl Scores {
    /// The figure called `name`, or NaN.
    pub fn get(&self, name: &str) -> f64 {
        self.0.iter().find(|(other, _)| *other == name).map_or(f64::NAN, |(_, value)| *value)
    }
}

/// The class that `scores` point to. With thresholds it is the background, class 0, unless another
/// class passes its own.
pub(crate) fn decide(scores: &[f64], thresholds: &[f64]) -> usize {
    let margin = |class: usize| match thresholds.get(class) {
        Some(_) if class == 0 => 0.0,
        threshold => scores[class] - threshold.unwrap_or(&0.0),
    };
    (0..scores.len()).rev().max_by(|&a, &b| margin(a).total_cmp(&margin(b))).unwrap_or(0)
}

/// Running comparisons of one model's outputs with its targets.
pub(crate) struct Tally {
    task: Task,
    /// For each output of the model.
    errors: Vec<Errors>,
    confusion: Confusion,
    pub validation: Option<Validation>,
}

/// What validation gathers besides, to calibrate a model and to say what a naive one would score.
pub(crate) struct Validation {
    pub histograms: Vec<ScoreHistogram>,
    pub residuals: Vec<Vec<f32>>,
    stride: usize,
    persistence: Vec<Errors>,
}

impl Tally {
    pub fn new(encoding: &Encoding) -> Self {
        let errors = vec![Errors::default(); encoding.columns()];
        Self { task: encoding.task, errors, confusion: Confusion::default(), validation: None }
    }

    /// A tally of held-out outputs for about `rows` rows.
    pub fn validating(encoding: &Encoding, rows: usize) -> Self {
        let columns = |task: bool| if task { encoding.columns() } else { 0 };
        let forecasts = columns(encoding.task.horizon() > 0);
        let validation = Validation {
            histograms: vec![ScoreHistogram::default(); columns(encoding.task == Task::Detect)],
            residuals: vec![Vec::new(); forecasts],
            // An odd stride does not fall into step with days or weeks.
            stride: (rows * forecasts / KEPT_RESIDUALS) | 1,
            persistence: vec![Errors::default(); forecasts],
        };
        Self { validation: Some(validation), ..Self::new(encoding) }
    }

    /// Adds the class scores of one row or sequence.
    pub fn add_label(&mut self, scores: &[f64], code: usize, thresholds: &[f64]) {
        if code == UNLABELLED {
            return;
        }
        self.confusion.add(code, decide(scores, thresholds));
        for (class, (errors, &score)) in self.errors.iter_mut().zip(scores).enumerate() {
            errors.add(score, f64::from(class == code));
        }
        let histograms =
            self.validation.iter_mut().flat_map(|validation| &mut validation.histograms);
        histograms
            .zip(scores)
            .enumerate()
            .for_each(|(class, (h, &score))| h.add(score, class == code));
    }

    /// Adds `outputs` for those of `rows` that are `wanted`. They are for `targets`, and `places`
    /// gives each one's column, mean and scale.
    pub fn add_rows(
        &mut self,
        (truth, targets, places): (&Truth, Range<usize>, &[Place]),
        (rows, wanted): (Range<usize>, impl Fn(usize) -> bool),
        outputs: ArrayView2<f64>,
        thresholds: &[f64],
    ) {
        let (first, outputs) = (rows.start, outputs.to_slice().expect("row-major"));
        let of = |rows: Range<usize>| {
            &outputs[(rows.start - first) * places.len()..][..rows.len() * places.len()]
        };
        if self.task.has_labels() {
            let wanted = rows.filter(|&row| wanted(row));
            return wanted
                .for_each(|row| self.add_label(of(row..row + 1), truth.codes[row], thresholds));
        }
        // Output by output, so that its sums stay in registers, over rows that stay in the cache.
        let mut left = rows;
        while let Some(start) = left.find(|&row| wanted(row)) {
            let rows =
                start..start + 1 + left.clone().take(511).take_while(|&row| wanted(row)).count();
            left.start = rows.end;
            if self.task == Task::Regress {
                let (pairs, errors) = ((of(rows.clone()), truth.rows(rows)), &mut self.errors);
                let scale = |column: usize| (places[column].1, places[column].2);
                truth.isa.vectorize(
                    #[inline(always)]
                    || Errors::add_rows(errors, pairs, scale),
                );
                continue;
            }
            for (output, &(column, mean, scale)) in places.iter().enumerate() {
                let (k, ahead) = truth.target_of(&targets, output);
                let given = of(rows.clone())
                    .chunks_exact(places.len())
                    .map(|row| mean + scale * row[output]);
                let known = truth.column(rows.clone(), k, ahead);
                let before = self.errors[column].count();
                self.errors[column].extend(given.clone().zip(known.clone()));
                if let Some(held) = self.validation.as_mut().filter(|_| ahead > 0) {
                    let naive = truth.column(rows.clone(), k, 0).zip(known.clone());
                    held.persistence[column].extend(naive.filter(|(last, _)| !last.is_nan()));
                    let residuals = given
                        .zip(known)
                        .map(|(output, target)| (target - output) as f32)
                        .filter(|r| !r.is_nan());
                    let skipped = before.next_multiple_of(held.stride) - before;
                    held.residuals[column].extend(residuals.skip(skipped).step_by(held.stride));
                }
            }
        }
    }

    /// The mean over the outputs of the squared error, as a share of the variance.
    pub fn nmse(&self) -> f64 {
        mean(self.errors.iter().map(Errors::nmse))
    }

    pub fn scores(&self) -> Scores {
        let over_outputs = |figure: fn(&Errors) -> f64| mean(self.errors.iter().map(figure));
        let mut scores = vec![("nrmse", over_outputs(Errors::nrmse))];
        match self.task {
            Task::Regress => {
                scores.push(("nmse", self.nmse()));
                scores
                    .push(("capacity", self.errors.iter().map(Errors::squared_correlation).sum()));
            }
            Task::Forecast { .. } => {
                scores.extend([("nmse", self.nmse()), ("mse", over_outputs(Errors::mse))])
            }
            Task::Classify => scores.push(("accuracy", self.confusion.accuracy())),
            Task::Detect => {
                scores.extend([
                    ("f1", self.confusion.hits(|class| class > 0).f1()),
                    ("accuracy", self.confusion.accuracy()),
                ]);
            }
        }
        Scores(scores)
    }

    /// What a model would score that gives the mean, the last value, or always the same class.
    pub fn baseline(&self) -> Scores {
        let share = |class| {
            self.confusion.count(|truth, _| truth == class) as f64
                / self.confusion.count(|_, _| true) as f64
        };
        Scores(match (self.task, &self.validation) {
            (Task::Forecast { .. }, Some(held)) => {
                let errors = held.persistence.clone();
                return Self {
                    task: self.task,
                    errors,
                    confusion: Confusion::default(),
                    validation: None,
                }
                .scores();
            }
            (Task::Detect, _) => vec![("nrmse", 1.0), ("f1", 0.0), ("recall", 0.0)],
            (Task::Classify, _) => vec![
                ("nrmse", 1.0),
                ("accuracy", (0..self.errors.len()).map(share).fold(0.0, f64::max)),
            ],
            _ => vec![("nrmse", 1.0), ("nmse", 1.0)],
        })
    }
}
