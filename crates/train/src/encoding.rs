//! Targets as the numbers that a readout should give. Each task picks one of these forms.

use std::ops::Range;

use ndarray::{ArcArray2, Array2};
use sor_series::Chunk;

use crate::limits;
use crate::spec::Fields;

/// Stands for a row with no label. A label that the model never saw is the number of its classes.
pub(crate) const UNLABELLED: usize = usize::MAX;

/// How a model's outputs relate to its targets.
#[derive(Clone, Debug, PartialEq)]
pub enum Encoding {
    /// No targets, and one output that says how unusual a step is.
    Novelty,
    /// An output per numeric target.
    Values(Vec<Scaling>),
    /// An output per class, which is 1 for that class and 0 for the rest.
    Classes {
        /// The classes.
        names: Vec<String>,
        /// Whether they came from a column of numbers, and go back into one.
        numbered: bool,
    },
    /// The next values of some inputs: all of them one step ahead, then all two, and so on.
    Future {
        /// Those inputs.
        inputs: Vec<usize>,
        /// How many steps.
        horizon: usize,
        /// The periods of the data in steps, shortest first.
        seasons: Vec<usize>,
    },
}

/// A target is `mean + scale * output`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scaling {
    /// What an output of 0 stands for.
    pub mean: f64,
    /// What an output of 1 adds to that.
    pub scale: f64,
    /// The least and the greatest target, each if the target often rests there, and otherwise infinite.
    pub bounds: [f64; 2],
}

impl Scaling {
    /// With no bounds.
    pub fn new(mean: f64, scale: f64) -> Self {
        Self { mean, scale, bounds: [f64::NEG_INFINITY, f64::INFINITY] }
    }
}

/// One output of a readout.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Output {
    /// Its place among the outputs of the whole model.
    pub column: usize,
    /// The target or class that it is for.
    pub target: usize,
    /// The steps from its row to that target's.
    pub ahead: usize,
}

impl Encoding {
    /// The numeric targets, or the classes.
    pub fn targets(&self) -> usize {
        match self {
            Self::Novelty => 1,
            Self::Values(targets) => targets.len(),
            Self::Classes { names, .. } => names.len(),
            Self::Future { inputs, .. } => inputs.len(),
        }
    }

    /// The steps from a row to each row that holds targets of its own.
    pub(crate) fn aheads(&self) -> Range<usize> {
        match self {
            Self::Novelty | Self::Values(_) | Self::Classes { .. } => 0..1,
            Self::Future { horizon, .. } => 1..horizon + 1,
        }
    }

    /// What the readout of `spec` is fitted to: one step, if it makes the others by feeding itself.
    pub(crate) fn fitted_by(&self, spec: &Fields) -> Self {
        match self.clone() {
            Self::Future { inputs, seasons, .. } if spec.feedback => {
                Self::Future { inputs, horizon: 1, seasons }
            }
            other => other,
        }
    }

    /// The inputs that a forecaster of `spec` feeds itself.
    pub(crate) fn fed_by(&self, spec: &Fields) -> Option<&[usize]> {
        if let (Self::Future { inputs, .. }, true) = (self, spec.feedback) {
            Some(inputs)
        } else {
            None
        }
    }

    /// The rows after a row that its targets reach into.
    pub(crate) fn lookahead(&self) -> usize {
        self.aheads().end - 1
    }

    /// The outputs of the whole model.
    pub fn columns(&self) -> usize {
        self.aheads().len() * self.targets()
    }

    /// The outputs for some of the targets.
    pub(crate) fn outputs(&self, targets: Range<usize>) -> Vec<Output> {
        let of = |(step, ahead): (usize, usize)| {
            targets.clone().map(move |target| Output {
                column: step * self.targets() + target,
                target,
                ahead,
            })
        };
        self.aheads().enumerate().flat_map(of).collect()
    }

    /// Refuses more outputs than a readout, or with `per_column` a whole model, may have.
    pub(crate) fn check_size(&self, per_column: bool) -> Result<(), String> {
        let steps = self.aheads().len() as f64;
        let all = steps * self.targets() as f64;
        let sizes = [
            (if per_column { steps } else { all }, limits::OUTPUTS),
            (all, limits::OUTPUTS_PER_COLUMN),
        ];
        sizes.into_iter().find(|&(outputs, limit)| outputs > limit as f64).map_or(Ok(()), |(outputs, limit)| {
            let need = limits::would_need(outputs * 8.0 * 4096.0);
            Err(format!("the targets times the horizon make {outputs} outputs, and the limit is {limit}; {need}"))
        })
    }
}

/// The place of `label` among `classes`. One that is no class is tried in any letter case, and then as
/// another word for true or false.
pub(crate) fn class_of(classes: &[String], label: &str) -> Option<usize> {
    let exact = classes.iter().position(|class| class == label);
    let alike = || classes.iter().position(|class| class.eq_ignore_ascii_case(label));
    let synonym = || {
        let is_in =
            |words: &[&str], label: &str| words.iter().any(|word| word.eq_ignore_ascii_case(label));
        let words = [["0", "false", "no"], ["1", "true", "yes"]]
            .into_iter()
            .find(|words| is_in(words, label))?;
        classes.iter().position(|class| is_in(&words, class))
    };
    exact.or_else(alike).or_else(synonym)
}

/// The class of each row.
pub(crate) fn codes(classes: &[String], chunk: &Chunk) -> Vec<usize> {
    let find = |label: &str| class_of(classes, label).unwrap_or(classes.len());
    let mut last = (None, UNLABELLED);
    let code = |row| {
        if chunk.label(row) != last.0 {
            last = (chunk.label(row), chunk.label(row).map_or(UNLABELLED, find));
        }
        last.1
    };
    (0..chunk.rows()).map(code).collect()
}

/// Whether the row that comes `ahead` rows after `row` is in the same sequence.
#[inline]
pub(crate) fn is_in_sequence(steps: &[usize], row: usize, ahead: usize) -> bool {
    steps.get(row + ahead) == Some(&(steps[row] + ahead))
}

/// The targets of a window's rows.
pub(crate) struct Targets<'a> {
    steps: &'a [usize],
    aheads: Range<usize>,
    pub known: Known,
}

pub(crate) enum Known {
    /// Target k is in `columns[k]` of `values`.
    Numbers {
        values: ArcArray2<f64>,
        columns: Vec<usize>,
        is_complete: bool,
    },
    Codes {
        codes: Vec<usize>,
        classes: usize,
    },
}

impl<'a> Targets<'a> {
    pub fn new(encoding: &Encoding, chunk: &'a Chunk) -> Self {
        let numbers = |values: ArcArray2<f64>, columns| Known::Numbers {
            is_complete: !values.sum().is_nan(),
            values,
            columns,
        };
        let known = match encoding {
            Encoding::Novelty => {
                numbers(ArcArray2::from_elem((chunk.rows(), 1), f64::NAN), vec![0])
            }
            Encoding::Values(all) if chunk.targets.ncols() == 0 => {
                numbers(ArcArray2::from_elem((chunk.rows(), 1), f64::NAN), vec![0; all.len()])
            }
            Encoding::Values(all) => numbers(chunk.targets.clone(), (0..all.len()).collect()),
            Encoding::Future { inputs, .. } => numbers(chunk.inputs.clone(), inputs.clone()),
            Encoding::Classes { names, .. } => {
                Known::Codes { codes: codes(names, chunk), classes: names.len() }
            }
        };
        Self { steps: chunk.steps(), aheads: encoding.aheads(), known }
    }

    /// Whether every row can be fitted.
    pub fn are_all_known(&self) -> bool {
        self.aheads.end == 1 && matches!(self.known, Known::Numbers { is_complete: true, .. })
    }

    /// `target` as it is `ahead` steps after `row`: NaN if it is missing or past the sequence's end.
    #[inline]
    pub fn get(&self, row: usize, target: usize, ahead: usize) -> f64 {
        match &self.known {
            Known::Numbers { .. } if ahead > 0 && !is_in_sequence(self.steps, row, ahead) => {
                f64::NAN
            }
            Known::Numbers { values, columns, .. } => values[[row + ahead, columns[target]]],
            Known::Codes { codes, classes } if codes[row] < *classes => {
                f64::from(codes[row] == target)
            }
            Known::Codes { .. } => f64::NAN,
        }
    }

    /// All `targets` of each of `rows`, for each of `aheads` in turn.
    pub fn of_rows(&self, rows: &[usize], targets: usize, aheads: Range<usize>) -> Array2<f64> {
        let mut values = Vec::with_capacity(rows.len() * aheads.len() * targets);
        for &row in rows {
            aheads
                .clone()
                .for_each(|ahead| values.extend((0..targets).map(|k| self.get(row, k, ahead))));
        }
        Array2::from_shape_vec((rows.len(), aheads.len() * targets), values).expect("whole rows")
    }

    /// Whether `row` has any value of `targets`.
    pub fn has_any(&self, row: usize, mut targets: Range<usize>) -> bool {
        targets.any(|k| self.aheads.clone().any(|ahead| !self.get(row, k, ahead).is_nan()))
    }

    /// Whether `row` has all of `targets`. In a forecast each may lack a quarter of its horizon, or
    /// a few scattered gaps would leave no rows at all.
    #[inline]
    pub fn has_all(&self, row: usize, targets: &[usize]) -> bool {
        let gaps = |&k: &usize| {
            self.aheads.clone().filter(|&ahead| self.get(row, k, ahead).is_nan()).count()
        };
        match &self.known {
            Known::Codes { codes, classes } => codes[row] < *classes,
            Known::Numbers { is_complete, .. } => {
                is_in_sequence(self.steps, row, self.aheads.end - 1)
                    && (*is_complete || targets.iter().all(|k| gaps(k) <= self.aheads.len() / 4))
            }
        }
    }

    /// Writes what `output` stands for at each of `rows`, which must [have it](Self::has_all).
    pub fn fill(&self, rows: &[usize], output: Output, wanted: &mut [f64]) {
        let (Output { target, ahead, .. }, each) = (output, wanted.iter_mut().zip(rows));
        match &self.known {
            Known::Codes { codes, .. } => {
                each.for_each(|(wanted, &row)| *wanted = f64::from(codes[row] == target))
            }
            Known::Numbers { values, columns, .. } => {
                let width = values.ncols();
                let values =
                    &values.as_slice().expect("row-major")[ahead * width + columns[target]..];
                for (wanted, &row) in each {
                    let value = values[row * width];
                    *wanted = if value.is_nan() { self.bridge(row, output) } else { value };
                }
            }
        }
    }

    /// A missing target, on a line between its nearest known values in the horizon of `row`.
    #[cold]
    fn bridge(&self, row: usize, Output { target, ahead: gap, .. }: Output) -> f64 {
        let known = |ahead: usize| {
            Some((ahead as f64, self.get(row, target, ahead))).filter(|(_, v)| !v.is_nan())
        };
        match (
            (self.aheads.start..gap).rev().find_map(known),
            (gap..self.aheads.end).find_map(known),
        ) {
            (Some((from, a)), Some((to, b))) => a + (b - a) * (gap as f64 - from) / (to - from),
            (before, after) => before.or(after).map_or(f64::NAN, |(_, value)| value),
        }
    }
}
