#![doc = include_str!("../docs/library.md")]

mod anomalies;
mod estimator;
mod forecaster;
mod labellers;
mod regressor;

pub use anomalies::AnomalyDetector;
pub use estimator::{Estimator, Fitted, Kind};
pub use forecaster::{Forecast, Forecaster};
pub use labellers::{Classifier, Detector};
pub use ndarray;
pub use regressor::{Regressor, SequenceRegressor};
pub use sor_eval::{Metric, Scores};
pub use sor_series::{Cell, Records};
pub use sor_train::{Alarm, Context, Error, Model, Paused, Progress, Result, Session, Spec, spec};

/// The tasks, as types that tell [`Estimator`]s and [`Fitted`] models apart.
pub mod kind {
    pub use crate::anomalies::AnomalyDetection;
    pub use crate::forecaster::Forecasting;
    pub use crate::labellers::{Classification, Detection};
    pub use crate::regressor::{Regression, SequenceRegression};
}
