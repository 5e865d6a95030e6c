//! A bound on the size of the model that is chosen.

use sor_train::{Context, Error, Model, Problem, Result, Spec, Trained};

/// What any model is first taken to need beside its weights.
const OVERHEAD: usize = 3000;

/// The most bytes that a model may take.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// The bound.
    pub bytes: usize,
    /// What a model takes.
    pub size_of: fn(&Model) -> usize,
}

impl Budget {
    /// Fails unless `model` is within it.
    pub fn check(self, model: &Model) -> Result<()> {
        match (self.size_of)(model) {
            size if size <= self.bytes => Ok(()),
            size => Err(Error::Unable(format!(
                "the model takes {size} bytes, and only {} are allowed",
                self.bytes
            ))),
        }
    }

    /// Validates the largest version of `spec` that is within it. Each miss shows how far the estimate is off.
    pub(crate) fn validate(
        self,
        problem: &Problem,
        spec: &Spec,
        washout: Option<usize>,
        context: &Context,
    ) -> Result<Trained> {
        let mut room = self.bytes.saturating_sub(OVERHEAD);
        while let Some(spec) = problem.shrunk(spec, room)? {
            let trained =
                problem.validate(&spec, washout, context)?.with_openings(problem, context)?;
            let (size, estimate) =
                ((self.size_of)(&trained.model), problem.estimated_bytes(&spec)?);
            if size <= self.bytes {
                return Ok(trained);
            }
            room = estimate.saturating_sub(size - self.bytes).max(estimate / 2);
        }
        Err(Error::Unable(format!("no model of this kind fits in {} bytes", self.bytes)))
    }
}
