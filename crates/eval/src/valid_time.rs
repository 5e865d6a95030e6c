//! How long forecasts stay near what happens.

/// A forecast has failed once its error, as a root mean square over the targets in their deviations, passes this.
const TOLERANCE: f64 = 0.4;

/// The mean number of steps before forecasts fail. One that holds to its end counts with its length, and
/// one whose outcomes end before it does is left out.
#[derive(Clone, Debug, Default)]
pub struct ValidTime {
    /// The steps for which the current forecast has held, unless it is over.
    held: Option<usize>,
    steps: usize,
    forecasts: usize,
}

impl ValidTime {
    /// Takes the `errors` of the next step, which is `ahead` of its forecast's origin.
    pub fn add(&mut self, ahead: usize, errors: impl Iterator<Item = f64>) {
        if ahead == 1 {
            self.end();
            self.held = Some(0);
        }
        match crate::mean(errors.map(|error| error * error)).sqrt() {
            error if error.is_nan() => self.held = None,
            error if error > TOLERANCE => self.end(),
            _ => self.held = self.held.map(|_| ahead),
        }
    }

    fn end(&mut self) {
        if let Some(steps) = self.held.take() {
            (self.steps, self.forecasts) = (self.steps + steps, self.forecasts + 1);
        }
    }

    /// The mean over all forecasts.
    pub fn mean(mut self) -> f64 {
        self.end();
        self.steps as f64 / self.forecasts as f64
    }
}
