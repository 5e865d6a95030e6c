//! How fast nearby free runs of a model part, or close in.

use ndarray::Array1;
use rand::RngExt;
use sor_reservoir::random;
use sor_series::Dataset;

use super::{Model, Session};
use crate::encoding::Encoding;
use crate::rollout::LEEWAY;
use crate::spec::Precision;
use crate::transform::Inputs;
use crate::windows::Windows;
use crate::{Context, Error, Result};

/// The steps in which the runs settle, and then the most that are measured.
const TRANSIENT: usize = 1000;
const MOST_STEPS: usize = 20_000;
/// The weights that all the runs may apply between them.
const WORK: usize = 600_000_000;

/// A session, and the row that it is about to take.
#[derive(Clone)]
struct Orbit(Session, Vec<f64>);

impl Orbit {
    fn step(&mut self, fed: &[usize]) {
        let (Self(session, row), step) = (self, 1);
        let inputs = Inputs::row_of(row, &step, &[]);
        session.take(&inputs);
        let outputs = session.read(&inputs);
        fed.iter().zip(outputs).for_each(|(&input, &output)| row[input] = output);
    }

    /// Shows `visit` all that its future depends on, with the row in the inputs' deviations.
    fn each_number(&mut self, visit: &mut dyn FnMut(&mut f64)) {
        self.0.track.engines[0].each_number(visit);
        for (value, seen) in
            self.1.iter_mut().zip(&self.0.model.members[0].reservoir.transform.inputs)
        {
            let mut scaled = *value / seen.scale();
            visit(&mut scaled);
            *value = scaled * seen.scale();
        }
    }

    fn numbers(&mut self) -> Array1<f64> {
        let mut numbers = Vec::new();
        self.each_number(&mut |number| numbers.push(*number));
        numbers.into()
    }
}

impl Model {
    /// Whether it is a forecaster of one step that runs on its own outputs.
    pub fn feeds_itself(&self) -> bool {
        matches!((&self.members[..], &self.encoding), ([only], Encoding::Future { .. }) if only.reservoir.spec.feedback)
    }

    /// The greatest Lyapunov exponents of its free run, per step: as many as it has targets, but from 3
    /// to 10. The run starts where `dataset` does, or else near the mean of the training data. Inputs
    /// that are not forecast stay as they are. `None` if the run ends up on its bounds.
    pub fn lyapunov_spectrum(
        &self,
        dataset: Option<&Dataset>,
        context: &Context,
    ) -> Result<Option<Vec<f64>>> {
        let (Encoding::Future { inputs: fed, .. }, true) = (&self.encoding, self.feeds_itself())
        else {
            return Err(Error::Unable(
                "only a forecaster that feeds itself has a Lyapunov spectrum".into(),
            ));
        };
        let (member, mut stream) = (&self.members[0], random::stream(0, "lyapunov"));
        let (seen, nudge) = (
            &member.reservoir.transform.inputs,
            if member.reservoir.spec.precision == Precision::F64 { 1e-6 } else { 1e-2 },
        );
        let mut orbit = Orbit(
            Session::new(self, context)?,
            seen.iter()
                .map(|own| own.mean + stream.random_range(0.2..0.7) * own.deviation)
                .collect(),
        );
        orbit.0.look_ahead(1);
        if let Some(dataset) = dataset
            && let Some(window) =
                self.check_inputs(dataset).and_then(|()| Windows::new(dataset, 500, 1).next())?
        {
            let last = orbit.0.advance(&window, &[window.rows - 1]).outputs;
            fed.iter().zip(last).for_each(|(&input, output)| orbit.1[input] = output);
        }
        (0..TRANSIENT).for_each(|_| orbit.step(fed));

        // Each neighbour is kept a nudge away, at right angles to those before it.
        let mut neighbours = vec![orbit.clone(); fed.len().clamp(3, 10)];
        let steps = (WORK / (neighbours.len() * member.readout.weights.nrows() * (fed.len() + 8)))
            .clamp(500, MOST_STEPS);
        let (mut sums, mut bounded) = (vec![0.0; neighbours.len()], 0);
        for step in 0..steps + 200 {
            context.check()?;
            for neighbour in &mut neighbours {
                fed.iter().filter(|_| step < 4).for_each(|&input| {
                    neighbour.1[input] +=
                        nudge * stream.random_range(-1.0..1.0) * seen[input].scale()
                });
                neighbour.step(fed);
            }
            orbit.step(fed);
            bounded += usize::from(fed.iter().any(|&input| {
                seen[input].deviation > 0.0 && seen[input].widened(LEEWAY).contains(&orbit.1[input])
            }));
            let (centre, mut directions) = (orbit.numbers(), Vec::<Array1<f64>>::new());
            for (neighbour, sum) in neighbours.iter_mut().zip(&mut sums).filter(|_| step >= 4) {
                let mut offset = neighbour.numbers() - &centre;
                directions
                    .iter()
                    .for_each(|earlier| offset = &offset - offset.dot(earlier) * earlier);
                let length = offset.dot(&offset).sqrt().max(1e-300);
                *sum += if step < 200 { 0.0 } else { (length / nudge).ln() };
                directions.push(offset / length);
                let mut placed = centre
                    .iter()
                    .zip(&directions[directions.len() - 1])
                    .map(|(centre, along)| centre + nudge * along);
                neighbour
                    .each_number(&mut |number| *number = placed.next().expect("as many as it has"));
            }
        }
        // Below this, a neighbour has fallen onto the orbit within the rounding: there is no such direction.
        let exponents = sums.into_iter().map(|sum| sum / steps as f64).filter(|own| *own > -12.0);
        Ok((100 * bounded < steps).then(|| exponents.collect()))
    }
}
