//! Transforms, greedy stacks, readouts, tasks and trained models.
//!
//! There is one kind of [`Model`]: one or more weighted members and a head. A member is a transform,
//! layers and a linear readout, which a [`Spec`] describes. A [`Problem`] is some data and a [`Task`]
//! to learn from it, and a [`Session`] runs a model. Everything streams, and nothing here knows of
//! files or the terminal.
//!
//! ```
//! use ndarray::Array2;
//! use sor_eval::Metric;
//! use sor_series::Dataset;
//! use sor_train::{Context, Problem, Spec, Task};
//!
//! // The target is the square of the input two steps back.
//! let signal = |n: usize| (n as f64 * 0.3).sin() * (n as f64 * 0.047).cos();
//! let inputs = Array2::from_shape_fn((2000, 1), |(n, _)| signal(n + 2));
//! let targets = Array2::from_shape_fn((2000, 1), |(n, _)| signal(n).powi(2));
//! let data = Dataset::from_arrays(inputs, targets, Task::Regress.reading())?;
//!
//! let spec: Spec = "[[layer]]\nkind = 'esn'\nunits = 50".parse()?;
//! let context = Context::default();
//! let model = Problem::new(&data, Task::Regress)?.train(&spec, &context)?.model;
//! assert!(model.score(&data, &context)?.get(Metric::Nrmse) < 0.01);
//! # Ok::<(), sor_train::Error>(())
//! ```

/// Calls a function that is generic over the float type of the states.
macro_rules! with_precision {
    ($spec:expr, $function:ident($($argument:expr),*)) => {
        match $spec.precision {
            $crate::spec::Precision::F32 => $function::<f32>($($argument),*),
            $crate::spec::Precision::F64 => $function::<f64>($($argument),*),
        }
    };
}

mod context;
mod diagnose;
mod encoding;
mod error;
mod gauge;
mod held_out;
mod limits;
mod model;
mod pretrain;
mod problem;
mod readout;
mod reservoir;
mod ring;
mod rollout;
mod running;
mod screening;
mod shrink;
pub mod spec;
mod split;
mod survey;
mod task;
mod trained;
mod transform;
mod windows;

pub use context::{Context, Progress};
pub use diagnose::diagnose;
pub use error::{Error, Result};
pub use model::{Drift, Events, Live, Model, Paused, Predictions, Session, score_together};
pub use problem::Problem;
pub use reservoir::Reservoir;
pub use sor_reservoir::Isa;
pub use spec::Spec;
pub use split::Split;
pub use survey::Survey;
pub use task::{Alarm, Candidate, Detecting, Forecasting, Task, Watching, WeightedErrors};
pub use trained::{Baseline, Trained, Validation};

/// What models are made of, for the crate that stores them.
pub mod parts {
    pub use crate::encoding::{Encoding, Output, Scaling};
    pub use crate::model::{Member, Parts, Readout};
    pub use crate::readout::novelty::Usual;
    pub use crate::readout::pooling::Pooling;
    pub use crate::reservoir::Layers;
    pub use crate::survey::Summary;
    pub use crate::task::{Calibration, Decider, Head, Intervals, Scale};
    pub use crate::transform::{Channel, History, Transform};
}
