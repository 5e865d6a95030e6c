//! Confidence intervals over instances, and what they say of a claim.

use std::fmt;

use statrs::distribution::{ContinuousCDF, StudentsT};

/// A mean with its 95% confidence interval, by Student's t. For a paired comparison, take that of
/// the differences.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// The sample's mean.
    pub mean: f64,
    /// The lower end; NaN for fewer than two values.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

/// What a claim says of a quantity: that it lies between two bounds, either of which may be infinite.
#[derive(Clone, Copy, Debug)]
pub struct Relation {
    /// The quantity is above this.
    pub above: f64,
    /// The quantity is below this.
    pub below: f64,
}

/// What the evidence says of a claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The whole interval agrees with it.
    Holds,
    /// None of the interval agrees with it.
    Fails,
    /// Some of the interval does.
    Unclear,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Holds => "holds",
            Self::Fails => "does not hold",
            Self::Unclear => "unclear",
        })
    }
}

impl Interval {
    /// The interval of the mean of `values`.
    pub fn of(values: &[f64]) -> Self {
        let n = values.len() as f64;
        let mean = values.iter().sum::<f64>() / n;
        let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (n - 1.0);
        let t = StudentsT::new(0.0, 1.0, n - 1.0).map_or(f64::NAN, |t| t.inverse_cdf(0.975));
        let reach = t * (variance / n).sqrt();
        Self { mean, low: mean - reach, high: mean + reach }
    }

    /// Whether the quantity that this interval bounds stands in `relation`.
    pub fn verdict(&self, relation: Relation) -> Verdict {
        if self.low > relation.above && self.high < relation.below {
            Verdict::Holds
        } else if self.high <= relation.above || self.low >= relation.below {
            Verdict::Fails
        } else {
            Verdict::Unclear
        }
    }
}
