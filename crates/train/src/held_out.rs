//! The rows on which all models of a problem are judged: a bounded sample of those held out.

use std::ops::Range;

use ndarray::Array2;

use crate::encoding::{Encoding, Known, Targets};
use crate::gauge::{self, Gauge, Gauged};
use crate::split::Folds;
use crate::survey::scramble;
use crate::windows::{Window, Windows};
use crate::{Problem, Result, Survey};

/// The most outputs that are kept of one model.
const MOST_VALUES: usize = 1 << 21;
/// Forecasts from neighbouring rows say much the same, so fewer of them do.
const MOST_ORIGINS: usize = 8000;

/// Free runs from so many origins, with so many values between them, say enough.
const LEAST_ORIGINS: usize = 24;
const FREE_VALUES: usize = 40_000;
/// Labels are held out in stretches of this many rows, in which events can be followed.
const STRETCH: usize = 1024;
const MOST_LABELS: usize = 400_000;

/// Some held-out rows, in order, and what really came of them.
#[derive(Debug)]
pub(crate) struct HeldOut {
    /// Each one's place in the dataset, and the fold that holds it out.
    pub rows: Vec<usize>,
    pub folds: Vec<u8>,
    pub actual: Actual,
}

#[derive(Debug)]
pub(crate) enum Actual {
    Values(Array2<f64>),
    /// Each row's class, and the number of rows that it stands for.
    Classes(Vec<(usize, usize)>),
    Future(Futures),
}

#[derive(Debug)]
pub(crate) struct Futures {
    /// In the order of a model's outputs, as is the seasonal naive forecast.
    pub values: Array2<f64>,
    pub seasonal: Array2<f64>,
    /// Rows x targets.
    pub gauged: Array2<Gauged>,
    pub sequences: Vec<usize>,
}

/// Whether `row` is in a sample that has a `share` of all rows.
#[inline]
pub(crate) fn is_sampled(row: usize, share: f64) -> bool {
    share >= 1.0 || (scramble(row) as f64) < share * (1u64 << 32) as f64
}

impl HeldOut {
    /// Those of its rows that are among some `rows` of `window`, and the place of the first.
    pub fn within(&self, window: &Window, rows: Range<usize>) -> (usize, Vec<usize>) {
        let [first, end] = [rows.start, rows.end]
            .map(|row| self.rows.partition_point(|&other| other < window.first_row + row));
        (first, self.rows[first..end].iter().map(|row| row - window.first_row).collect())
    }

    /// They `are_few` for models that run free from each.
    pub fn new(problem: &Problem, folds: &Folds, are_few: bool) -> Result<Self> {
        let (survey, encoding) = (&problem.survey, &problem.encoding);
        let (targets, most) = (encoding.targets(), (MOST_VALUES / encoding.columns()).max(1));
        let windows = || {
            Windows::new(
                survey.dataset,
                ((1 << 20) / survey.inputs.len()).min(1 << 16),
                encoding.lookahead(),
            )
        };
        let held = |window: &Window| {
            let (known, buckets) =
                (Targets::new(encoding, &window.chunk), folds.assign(survey, window));
            let fold = |row: usize| {
                let is_scored =
                    window.chunk.step[row] >= folds.washout && known.has_any(row, 0..targets);
                Some((row, folds.holding(buckets[row]).filter(|_| is_scored)? as u8))
            };
            (0..window.rows).filter_map(fold).collect::<Vec<_>>()
        };
        // Rows are thinned out within each series. Labels go by the rarest class in their stretch, so
        // that a rare one keeps all of its own.
        let (mut counts, mut pass) = (vec![0; survey.sequences().max(targets)], windows());
        let rarity: Vec<usize> = match encoding {
            Encoding::Classes { names, .. } => {
                names.iter().map(|class| survey.labels.counts[class].rows).collect()
            }
            Encoding::Novelty | Encoding::Values(_) | Encoding::Future { .. } => Vec::new(),
        };
        // For each held row: its stratum, and the row whose lot it shares.
        let strata = |window: &Window,
                      known: &Targets,
                      own: &[(usize, u8)]|
         -> Vec<(usize, usize)> {
            let Known::Codes { codes, .. } = &known.known else {
                return own
                    .iter()
                    .map(|(row, _)| window.first_row + row)
                    .map(|row| (survey.sequence_of(row), row))
                    .collect();
            };
            let of_stretch = |rows: &[(usize, u8)]| {
                let rarest =
                    rows.iter().map(|(row, _)| codes[*row]).min_by_key(|&class| rarity[class]);
                std::iter::repeat_n((rarest.unwrap_or(0), window.first_row + rows[0].0), rows.len())
            };
            own.chunk_by(|a, b| a.0 / STRETCH == b.0 / STRETCH).flat_map(of_stretch).collect()
        };
        while let Some(window) = pass.next()? {
            strata(&window, &Targets::new(encoding, &window.chunk), &held(&window))
                .into_iter()
                .for_each(|(stratum, _)| counts[stratum] += 1);
        }
        let most = if rarity.is_empty() { most } else { most.min(MOST_LABELS) };
        let most = if are_few {
            most.min((FREE_VALUES / encoding.columns()).max(LEAST_ORIGINS))
        } else {
            most
        };
        let mut gauges = problem.encoding.gauges();
        let shares =
            Survey::shares(&counts, if gauges.is_some() { most.min(MOST_ORIGINS) } else { most });

        let (mut rows, mut held_in, mut classes, mut pass) =
            (Vec::new(), Vec::new(), Vec::new(), windows());
        let (mut values, mut seasonal, mut gauged) = (Vec::new(), Vec::new(), Vec::new());
        while let Some(window) = pass.next()? {
            let (known, own) = (Targets::new(encoding, &window.chunk), held(&window));
            let share = |stratum: usize| {
                if rarity.is_empty() {
                    shares[stratum]
                } else {
                    shares[stratum].recip().ceil().recip()
                }
            };
            // With another offset than the sample that is fitted, or the two would be the same rows.
            let kept = own
                .iter()
                .zip(strata(&window, &known, &own))
                .filter(|(_, (stratum, lot))| is_sampled(!lot, share(*stratum)));
            let (own, own_folds, times): (Vec<usize>, Vec<u8>, Vec<usize>) = kept
                .map(|(&(row, fold), (stratum, _))| {
                    (row, fold, share(stratum).recip().round() as usize)
                })
                .collect();
            match &known.known {
                Known::Codes { codes, .. } => {
                    classes.extend(own.iter().map(|&row| codes[row]).zip(times))
                }
                Known::Numbers { .. } => {
                    values.extend(known.of_rows(&own, targets, encoding.aheads()))
                }
            }
            if let Some((gauges, inputs)) = &mut gauges {
                gauge::follow(gauges, inputs, (&window.chunk, window.rows), &own, |gauges| {
                    gauged.extend(gauges.iter().map(Gauge::read));
                    encoding.aheads().for_each(|ahead| {
                        seasonal.extend(gauges.iter().map(|g| g.seasonal_naive(ahead)))
                    });
                });
            }
            rows.extend(own.iter().map(|row| window.first_row + row));
            held_in.extend(own_folds);
        }
        let shaped = |values| {
            Array2::from_shape_vec((rows.len(), encoding.columns()), values).expect("whole rows")
        };
        let actual = match encoding {
            Encoding::Novelty | Encoding::Values(_) => Actual::Values(shaped(values)),
            Encoding::Classes { .. } => Actual::Classes(classes),
            Encoding::Future { .. } => Actual::Future(Futures {
                values: shaped(values),
                seasonal: shaped(seasonal),
                gauged: Array2::from_shape_vec((rows.len(), targets), gauged).expect("whole rows"),
                sequences: rows.iter().map(|&row| survey.sequence_of(row)).collect(),
            }),
        };
        Ok(Self { rows, folds: held_in, actual })
    }
}

impl Encoding {
    /// For a forecast: a gauge for each target, and the inputs that those follow.
    pub(crate) fn gauges(&self) -> Option<(Vec<Gauge>, Vec<usize>)> {
        let Self::Future { inputs, horizon, seasons } = self else { return None };
        let gauge = Gauge::new(seasons.first().copied().unwrap_or(1), *horizon);
        Some((vec![gauge; inputs.len()], inputs.clone()))
    }
}
