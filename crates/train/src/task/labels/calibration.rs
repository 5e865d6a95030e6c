//! From scores to probabilities: p(k) ∝ exp(gain(k) · score(k) + bias(k)), fitted to held-out scores.

use faer::linalg::solvers::Solve;
use faer::{Col, Mat, Side};
use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

/// With more classes than this, they all have one gain and no bias.
const MOST_APART: usize = 32;
/// About so many rows are fitted, the same number of each class.
const FITTED_ROWS: usize = 12_000;
/// The gain where no held-out row can show a better one.
const USUAL_GAIN: f64 = 6.0;

/// What makes probabilities of a row of scores.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    /// What each class's score is multiplied by.
    pub gains: Vec<f64>,
    /// What is added to that.
    pub biases: Vec<f64>,
}

/// The held-out rows, each with its class and its weight.
struct Fit<'a> {
    rows: Vec<(&'a [f64], usize, f64)>,
    /// What is taken from each class's score first, since a rare class's hardly varies around it.
    means: Vec<f64>,
    classes: usize,
    /// Whether each class has a gain and a bias of its own.
    is_apart: bool,
    /// The share of each label that is given to the other classes, so that the gain stays finite.
    doubt: f64,
    /// The usual size of each parameter's term, and the value toward which it is weakly drawn.
    priors: Vec<(f64, f64)>,
}

impl Calibration {
    /// Unless the classes are fitted `apart`, the highest score stays the likeliest class.
    pub(super) fn fit(outputs: ArrayView2<f64>, labels: &[(usize, usize)], apart: bool) -> Self {
        let classes = outputs.ncols();
        let (mut counts, mut totals) = (vec![0usize; classes], vec![0.0; classes]);
        labels.iter().for_each(|&(class, times)| {
            (counts[class], totals[class]) = (counts[class] + 1, totals[class] + times as f64)
        });
        let (mut seen, total) = (vec![0; classes], totals.iter().sum::<f64>());
        let thinned =
            outputs.rows().into_iter().zip(labels).filter_map(|(scores, &(class, times))| {
                let stride = (counts[class] * classes).div_ceil(FITTED_ROWS);
                seen[class] += 1;
                (seen[class] % stride == 0).then(|| {
                    (scores.to_slice().expect("row-major"), class, (times * stride) as f64)
                })
            });
        let (rows, is_apart): (Vec<_>, _) = (thinned.collect(), apart && classes <= MOST_APART);
        let spreads = Vec::from_iter(
            outputs
                .columns()
                .into_iter()
                .map(|own| if labels.len() > 1 { own.std(0.0).max(1e-9) } else { 1.0 }),
        );
        let priors = match is_apart {
            true => spreads
                .iter()
                .map(|&spread| (spread, spread.recip()))
                .chain(totals.iter().map(|own| (1.0, (own + 0.5).ln())))
                .collect(),
            false => vec![(0.05, USUAL_GAIN)],
        };
        let means = outputs
            .columns()
            .into_iter()
            .map(|own| own.mean().filter(|_| is_apart).unwrap_or(0.0))
            .collect();
        let fit = Fit { rows, means, classes, is_apart, doubt: (total + 2.0).recip(), priors };
        let mut found = fit.calibration(&fit.solve());
        // Scores that point away from their classes say nothing.
        found.gains.iter_mut().filter(|_| !is_apart).for_each(|gain| *gain = gain.max(0.01));
        found
    }

    /// Turns a row of `scores` into probabilities.
    #[inline]
    pub fn apply(&self, scores: &mut [f64]) {
        let mut highest = f64::NEG_INFINITY;
        for ((score, gain), bias) in scores.iter_mut().zip(&self.gains).zip(&self.biases) {
            *score = gain * *score + bias;
            highest = highest.max(*score);
        }
        scores.iter_mut().for_each(|score| {
            *score = if *score == highest { 1.0 } else { (*score - highest).exp() }
        });
        let share = scores.iter().sum::<f64>().recip();
        scores.iter_mut().for_each(|score| *score *= share);
    }
}

impl Fit<'_> {
    fn calibration(&self, parameters: &Col<f64>) -> Calibration {
        match self.is_apart {
            true => Calibration {
                gains: (0..self.classes).map(|k| parameters[k]).collect(),
                biases: (0..self.classes)
                    .map(|k| parameters[self.classes + k] - parameters[k] * self.means[k])
                    .collect(),
            },
            false => Calibration {
                gains: vec![parameters[0]; self.classes],
                biases: vec![0.0; self.classes],
            },
        }
    }

    /// The cross-entropy, with its gradient and its Hessian.
    fn measure(&self, parameters: &Col<f64>) -> (f64, Col<f64>, Mat<f64>) {
        let (size, calibration) = (parameters.nrows(), self.calibration(parameters));
        let offset = |k: usize| self.priors[k].0 * (parameters[k] - self.priors[k].1);
        let mut loss = (0..size).map(|k| 0.5 * offset(k).powi(2)).sum::<f64>();
        let mut gradient = Col::from_fn(size, |k| self.priors[k].0 * offset(k));
        let mut hessian =
            Mat::from_fn(size, size, |i, j| if i == j { self.priors[i].0.powi(2) } else { 0.0 });
        let (mut chances, mut expected) =
            (vec![0.0; self.classes], Mat::<f64>::zeros(size, self.rows.len()));
        for (row, &(scores, label, weight)) in self.rows.iter().enumerate() {
            chances.copy_from_slice(scores);
            calibration.apply(&mut chances);
            for (class, (&chance, &score)) in chances.iter().zip(scores).enumerate() {
                let wanted = if class == label {
                    1.0 - self.doubt
                } else {
                    self.doubt / (self.classes - 1) as f64
                };
                loss -= weight * wanted * chance.max(1e-300).ln();
                let terms = if self.is_apart {
                    &[(class, score - self.means[class]), (self.classes + class, 1.0)][..]
                } else {
                    &[(0, score)]
                };
                for &(i, term) in terms {
                    gradient[i] += weight * (chance - wanted) * term;
                    expected[(i, row)] += weight.sqrt() * chance * term;
                    terms
                        .iter()
                        .for_each(|&(j, other)| hessian[(i, j)] += weight * chance * term * other);
                }
            }
        }
        (loss, gradient, hessian - &expected * expected.transpose())
    }

    /// Newton's method, with a step halved until it gains.
    fn solve(&self) -> Col<f64> {
        let mut parameters = Col::from_fn(self.priors.len(), |k| self.priors[k].1);
        let (mut best, mut length) = (self.measure(&parameters), 1.0);
        for _ in 0..60 {
            let Ok(factor) = best.2.llt(Side::Lower) else { break };
            let step = factor.solve(&best.1);
            if step.transpose() * &best.1 < 1e-4 * best.0 {
                break;
            }
            let tried = &parameters - length * step;
            match self.measure(&tried) {
                next if next.0 < best.0 => {
                    (parameters, best, length) = (tried, next, (2.0 * length).min(1.0))
                }
                _ => length /= 4.0,
            }
        }
        parameters
    }
}
