//! Shows on a small part of a large problem which candidates are too far behind to be fitted to all of it.

use sor_train::{Candidate, Context, Problem, Result, Trained};

use crate::Budget;
use crate::choose::{common_washout, validate_each};

/// The share of the best loss that a candidate may make up on all the data, beyond luck.
const CATCHING_UP: f64 = 0.15;
/// Slow reservoirs err for a while after their washout, which would weigh far more in a short
/// part than in the whole. So up to this many steps are not scored.
const SETTLED: usize = 400;

/// How the candidates did on the part. The default has shown nothing.
#[derive(Default)]
pub(crate) struct Screening {
    losses: Vec<(String, f64)>,
    /// The share of a loss that another may be behind it by, and what may come on top of that.
    share: f64,
    margin: f64,
}

impl Screening {
    /// Of the problem's own `candidates`, which were made with `seed`.
    pub fn new(
        problem: &Problem,
        (candidates, seed): (&[Candidate], u64),
        budget: Option<Budget>,
        context: &Context,
    ) -> Result<Self> {
        // Candidates of one rank are alike, and are there to be blended.
        let are_alike = candidates.iter().all(|own| own.rank == candidates[0].rank);
        let Some(data) = (if are_alike { None } else { problem.screening_data()? }) else {
            return Ok(Self::default());
        };
        let screened = problem.screening(&data, seed).and_then(|(part, mut small)| {
            small.retain(|own| candidates.iter().any(|other| other.name == own.name));
            let settled = (part.survey.median_length() / 10).min(SETTLED);
            let common = common_washout(&part, &small).map(|own| own.max(settled));
            let results =
                validate_each(&part, (&small, common), budget, ("screening models", context))?;
            let losses = small.into_iter().zip(&results).filter_map(|(own, result)| {
                Some((own.name, result.as_ref().map(Trained::loss).ok()?))
            });
            // All are judged on the same rows, so much of the luck is shared.
            let own = Self {
                losses: losses.collect(),
                share: CATCHING_UP + part.noise() / 2.0,
                margin: 0.0,
            };
            Ok(Self { margin: part.margin(own.least()), ..own })
        });
        // A part may lack what the task needs, such as a second class.
        screened.or_else(|_| context.check().map(|()| Self::default()))
    }

    /// The best loss, or NaN.
    pub fn least(&self) -> f64 {
        self.losses.iter().map(|(_, loss)| *loss).fold(f64::NAN, f64::min)
    }

    /// Whether `candidate` did far worse than `loss`.
    pub fn is_behind(&self, candidate: &Candidate, loss: f64) -> bool {
        self.losses.iter().any(|(name, own)| {
            *name == candidate.name && *own > loss * (1.0 + self.share) + self.margin
        })
    }
}
