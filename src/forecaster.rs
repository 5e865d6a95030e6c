//! The next values of some series.

use ndarray::{Array2, ArrayView2};
use sor_train::{Error, Result, Task};

use crate::estimator::sequence;
use crate::{Estimator, Fitted, Kind};

/// The task of a [`Forecaster`].
#[derive(Clone, Copy, Debug)]
pub struct Forecasting;

impl Kind for Forecasting {
    fn is(task: &Task) -> bool {
        matches!(task, Task::Forecast(_))
    }
}

/// Learns to continue arrays of steps x channels.
pub type Forecaster = Estimator<Forecasting>;

/// What comes after one series. Each array is steps ahead x channels.
#[derive(Clone, Debug, PartialEq)]
pub struct Forecast {
    /// The forecast itself.
    pub mean: Array2<f64>,
    /// The lower ends of its intervals, which hold 90% of outcomes unless the spec says otherwise.
    pub lower: Array2<f64>,
    /// Their upper ends.
    pub upper: Array2<f64>,
    /// An array for each level that was [asked for](Forecaster::quantiles).
    pub quantiles: Vec<Array2<f64>>,
}

impl Forecaster {
    /// For forecasts of `horizon` steps.
    pub fn new(horizon: usize) -> Self {
        Self::of(Task::forecast(horizon))
    }

    /// Takes `steps` as the period, in place of any that the data shows. 1 means none.
    pub fn season(self, steps: usize) -> Self {
        self.with(|own| own.season = Some(steps))
    }

    /// Also gives the quantiles of these `levels`.
    pub fn quantiles(self, levels: &[f64]) -> Self {
        self.with(|own| own.quantiles = levels.into())
    }

    fn with(mut self, change: impl FnOnce(&mut sor_train::Forecasting)) -> Self {
        if let Task::Forecast(own) = &mut self.task {
            change(own);
        }
        self
    }

    /// Learns from one series.
    pub fn fit(&self, series: ArrayView2<f64>) -> Result<Fitted<Forecasting>> {
        self.fit_many(&[series])
    }

    /// Learns one model from several series, which may differ in length and level.
    pub fn fit_many(&self, series: &[ArrayView2<f64>]) -> Result<Fitted<Forecasting>> {
        self.fit_chunks(
            &series
                .iter()
                .enumerate()
                .map(|(index, own)| sequence(index, own.view(), None))
                .collect::<Result<Vec<_>>>()?,
        )
    }
}

impl Fitted<Forecasting> {
    /// Continues `series` from its last row that has a value. It need not be one that was learned from.
    pub fn forecast(&self, series: ArrayView2<f64>) -> Result<Forecast> {
        Ok(self.forecast_many(&[series])?.remove(0))
    }

    /// Continues each of `series`.
    pub fn forecast_many(&self, series: &[ArrayView2<f64>]) -> Result<Vec<Forecast>> {
        let Task::Forecast(task) = &self.model.task else { unreachable!("this kind's task") };
        let (shape, mut all) = ((task.horizon, self.model.roles.targets.len()), Vec::new());
        self.model.forecast(
            &self.dataset(series)?,
            task.horizon,
            &self.context,
            |predictions| {
                let ([lower, upper], mean) =
                    (predictions.interval()?, predictions.outputs().to_owned());
                let quantiles = task
                    .quantiles
                    .iter()
                    .map(|&level| predictions.quantile(level))
                    .collect::<Result<Vec<_>>>()?;
                for row in 0..mean.nrows() {
                    let own = |values: &Array2<f64>| {
                        values
                            .row(row)
                            .to_shape(shape)
                            .expect("a value per step and channel")
                            .into_owned()
                    };
                    all.push(Forecast {
                        mean: own(&mean),
                        lower: own(&lower),
                        upper: own(&upper),
                        quantiles: quantiles.iter().map(own).collect(),
                    });
                }
                Ok(())
            },
        )?;
        if all.len() == series.len() {
            Ok(all)
        } else {
            Err(Error::Unable("a series has no value to forecast from".into()))
        }
    }
}
