//! Tells measurements from codes for "no value", and from wild values.

use std::path::Path;

use ndarray::ArrayView2;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::findings::Oddity;
use crate::{Findings, Origin, Result, Wild, quoted};

/// States are `f32`, and readouts sum squares.
pub const LARGEST_VALUE: f64 = 1e30;
const SAMPLED_ROWS: usize = 4096;
/// A value is wild if it lies this many times the usual range beyond that range.
const WILD: f64 = 10.0;
/// With fewer values than this, nobody can say that one of them is wild.
const LEAST_FOR_WILD: usize = 30;

/// The range of a column's values, without codes and without the rarest extremes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usual {
    low: f64,
    high: f64,
    /// How many values showed it.
    values: usize,
}

/// What loggers and archives write for "no value".
#[rustfmt::skip]
pub const CODES: [f64; 37] = [
    999.0, 999.9, 999.99, 7777.0, 8888.0, 9999.0, 9999.9, 9999.99, 99_999.0, 99_999.9, 999_999.0,
    -999.0, -999.9, -999.99, -7777.0, -8888.0, -9999.0, -9999.9, -9999.99, -99_999.0, -99_999.9,
    -999_999.0, -99.0, -99.9, -99.99, -200.0, -32_768.0, -32_767.0, 32_767.0, -3276.8, 3276.7,
    65_535.0, 6553.5, 655.35, -2_147_483_648.0, 2_147_483_647.0, 4_294_967_295.0,
];

fn is_code(value: f64) -> bool {
    // Stored as `f32`, 999.9 is no longer quite that.
    value.abs() >= 99.0 && CODES.iter().any(|code| (value - code).abs() <= 1e-7 * code.abs())
}

impl Usual {
    /// Of each column of `parts`, from rows spread over all of them.
    pub(crate) fn of_columns(parts: &[ArrayView2<f64>]) -> Vec<Self> {
        let rows: usize = parts.iter().map(ArrayView2::nrows).sum();
        // An odd stride does not fall into step with days or weeks.
        let stride = (rows / SAMPLED_ROWS) | 1;
        let of = |column: usize| {
            let each = |part: &ArrayView2<f64>| part.slice(ndarray::s![..;stride, column]).to_vec();
            let mut values: Vec<f64> = parts.iter().flat_map(each).collect();
            values.retain(|&value| value.is_finite() && !is_code(value));
            let Some(last) = values.len().checked_sub(1) else { return Self::default() };
            let trimmed = if values.len() < LEAST_FOR_WILD { 0 } else { 1 + values.len() / 1500 };
            let mut at = |rank: usize| *values.select_nth_unstable_by(rank, f64::total_cmp).1;
            Self { low: at(trimmed), high: at(last - trimmed), values: last + 1 }
        };
        (0..parts.first().map_or(0, ArrayView2::ncols))
            .into_par_iter()
            .with_min_len(8)
            .map(of)
            .collect()
    }

    /// The range that holds both.
    pub(crate) fn or(self, other: Self) -> Self {
        match (self.values, other.values) {
            (0, _) => other,
            (_, 0) => self,
            (a, b) => {
                let (low, high) = (self.low.min(other.low), self.high.max(other.high));
                Self { low, high, values: a.max(b) }
            }
        }
    }

    /// The range widened on each side by `times` its width. A constant column bounds nothing.
    fn widened(self, times: f64) -> [f64; 2] {
        let reach = times * (self.high - self.low);
        let wide = [(self.low - reach).max(-LARGEST_VALUE), (self.high + reach).min(LARGEST_VALUE)];
        if reach > 0.0 { wide } else { [-LARGEST_VALUE, LARGEST_VALUE] }
    }

    /// Within these bounds a value that looks like a code is a measurement all the same.
    fn plain(self) -> [f64; 2] {
        if self.low == self.high && self.values >= LEAST_FOR_WILD {
            return [self.low.min(0.0) * 2.0 - 98.0, self.high.max(0.0) * 2.0 + 998.0];
        }
        let [low, high] = [self.widened(1.0)[0], self.widened(2.0)[1]];
        [if self.low >= 0.0 && self.high > self.low { low.max(-98.0) } else { low }, high]
    }

    /// All that cleaning goes by: the plain values, those that are not wild, and what a wild one
    /// below and above those becomes.
    pub fn ranges(self, wild: Wild) -> [[f64; 2]; 3] {
        let is_judged = self.values >= LEAST_FOR_WILD && wild != Wild::Kept;
        [
            self.plain(),
            if is_judged { self.widened(WILD) } else { [-LARGEST_VALUE, LARGEST_VALUE] },
            if wild == Wild::Clipped { self.widened(2.0) } else { [f64::NAN; 2] },
        ]
    }

    fn is_wild(self, value: f64) -> bool {
        let [low, high] = self.widened(WILD);
        self.values >= LEAST_FOR_WILD && (value < low || value > high)
    }
}

/// Cleans some columns of values.
#[derive(Clone)]
pub(crate) struct Sieve {
    names: Vec<String>,
    usual: Vec<Usual>,
    wild: Wild,
    /// The plain bounds, repeated for some rows so that the check runs on vectors at any width.
    bounds: [Vec<f64>; 2],
}

impl Sieve {
    pub fn new(names: &[String], usual: &[Usual], wild: Wild) -> Self {
        let side = |side: usize| {
            let once: Vec<f64> = usual.iter().map(|usual| usual.plain()[side]).collect();
            once.repeat((256 / usual.len().max(1)).max(1))
        };
        Self { names: names.into(), usual: usual.into(), wild, bounds: [side(0), side(1)] }
    }

    /// Whether no value is missing or needs a second look.
    #[inline]
    pub fn passes(&self, values: &[f64]) -> bool {
        let [lows, highs] = &self.bounds;
        let passes = |values: &[f64]| {
            values.chunks(lows.len().max(1)).all(|values| {
                let each = values.iter().zip(lows).zip(highs);
                each.fold(true, |fine, ((value, low), high)| {
                    fine & (value >= low) & (value <= high)
                })
            })
        };
        let share = 128 * lows.len().max(1);
        if values.len() <= 2 * share {
            passes(values)
        } else {
            values.par_chunks(share).all(passes)
        }
    }

    /// Treats the codes and wild values in `rows` of one sequence. `were_far` lists the columns
    /// whose last value was far out: a wild one that follows is a level of its own, and stays.
    pub fn sift(
        &self,
        values: &mut [f64],
        (rows, origin): (std::ops::Range<usize>, &Origin),
        were_far: &mut Option<Vec<usize>>,
        findings: &mut Findings,
    ) -> Result<()> {
        let (width, [lows, highs]) = (self.usual.len(), &self.bounds);
        for row in rows.clone() {
            let mut are_far = Vec::new();
            for (column, usual) in self.usual.iter().enumerate() {
                let (at, name) = (row * width + column, || quoted(&self.names[column]));
                let value = values[at];
                let is_far = |value: f64| value < lows[column] || value > highs[column];
                if !is_far(value) {
                    continue;
                }
                check_size(value, &self.names[column]).map_err(|cause| origin.error(row, cause))?;
                let far = || {
                    let cause = format!("column {} holds {value}, far from its others", name());
                    origin.error(row, cause)
                };
                if is_code(value) {
                    findings.note(Oddity::Code, far);
                    values[at] = f64::NAN;
                    continue;
                }
                are_far.push(column);
                if usual.is_wild(value) {
                    let is_alone = match were_far {
                        Some(columns) => !columns.contains(&column),
                        None => row + 1 < rows.end && !is_far(values[at + width]),
                    };
                    let [low, high] = usual.widened(2.0);
                    match self.wild {
                        Wild::Missing if is_alone => {
                            findings.note(Oddity::WildDropped, far);
                            values[at] = f64::NAN;
                        }
                        Wild::Clipped if is_alone => {
                            findings.note(Oddity::WildClipped, far);
                            values[at] = value.clamp(low, high);
                        }
                        Wild::Missing | Wild::Clipped | Wild::Kept => {}
                    }
                }
            }
            *were_far = Some(are_far);
        }
        Ok(())
    }
}

/// Cleans one sequence's inputs a row at a time, just as a stream's are.
#[derive(Clone)]
pub struct RowCleaner {
    sieve: std::sync::Arc<Sieve>,
    were_far: Option<Vec<usize>>,
}

impl RowCleaner {
    /// For the inputs `names`, whose `usual` ranges may be unknown.
    pub fn new(names: &[String], usual: &[Usual], wild: Wild) -> Self {
        let usual =
            Vec::from_iter((0..names.len()).map(|c| usual.get(c).copied().unwrap_or_default()));
        Self { sieve: Sieve::new(names, &usual, wild).into(), were_far: None }
    }

    /// Cleans `row`, which is number `step` of its sequence.
    #[inline]
    pub fn clean(&mut self, row: &mut [f64], step: usize) -> Result<()> {
        if self.sieve.passes(row) {
            self.were_far = Some(Vec::new());
            return Ok(());
        }
        self.were_far.take_if(|_| step == 0);
        let origin = Origin::After(Path::new("data").into(), step);
        self.sieve.sift(row, (0..1, &origin), &mut self.were_far, &mut Findings::default())
    }
}

/// Refuses a value of the column `name` that no model can take.
pub(crate) fn check_size(value: f64, name: &str) -> std::result::Result<(), String> {
    if value.is_nan() || value.abs() <= LARGEST_VALUE {
        return Ok(());
    }
    let (name, fault) = (quoted(name), if value.is_finite() { "beyond ±1e30" } else { "infinite" });
    Err(format!("column {name} holds {value:e}, which is {fault}; correct it or leave it empty"))
}
