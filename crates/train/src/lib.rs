//! Greedy stacks, ridge readouts and trained models.
//!
//! There is one kind of [`Model`]: scaling, layers, optional pooling over a sequence, and a linear
//! readout. A [`Spec`] describes it, a [`Problem`] is the data and [`Task`] to learn, [`pretrain`]
//! learns the layers without labels, and [`fit`] adds the readout. [`train`] does both. Everything
//! streams, and nothing here writes to the terminal.
//!
//! ```
//! use ndarray::Array2;
//! use sor_table::Dataset;
//! use sor_train::{Context, Problem, Spec, Task, train};
//!
//! // The target is the square of the input two steps back.
//! let signal = |n: usize| (n as f64 * 0.3).sin() * (n as f64 * 0.047).cos();
//! let inputs = Array2::from_shape_fn((2000, 1), |(n, _)| signal(n + 2));
//! let targets = Array2::from_shape_fn((2000, 1), |(n, _)| signal(n).powi(2));
//! let data = Dataset::from_arrays(inputs, targets);
//!
//! let spec: Spec = "[[layer]]\nkind = 'esn'\nunits = 50".parse()?;
//! let context = Context::default();
//! let model = train(&Problem::new(&data, Task::Regress)?, &spec, &context)?.model;
//! assert!(model.score(&data, &context)?.get("nrmse") < 0.01);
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
mod limits;
mod model;
mod pass;
mod pretrain;
mod problem;
mod readout;
mod reservoir;
mod score;
pub mod spec;
mod spool;
mod store;

pub use context::{Context, Progress};
pub use diagnose::diagnose;
pub use error::{Error, Result};
pub use model::{Drift, Events, Live, Model, Predictions, score_together};
pub use pretrain::pretrain;
pub use problem::{Problem, Task};
pub use readout::{Trained, Variant, check_size, fit, fit_variants};
pub use reservoir::Reservoir;
pub use score::Scores;
pub use sor_reservoir::Isa;
pub use spec::Spec;
pub use store::Stored;

/// Learns the layers of `spec` from the inputs, and then its readout from the targets.
pub fn train(problem: &Problem, spec: &Spec, context: &Context) -> Result<Trained> {
    check_size(problem, spec)?;
    fit(problem, pretrain(problem, spec, None, context)?, context)
}

/// As [`train`], with held-out scores even for a regression whose spec gives the ridge.
pub fn validate(problem: &Problem, spec: &Spec, context: &Context) -> Result<Trained> {
    check_size(problem, spec)?;
    readout::fit_one(problem, pretrain(problem, spec, None, context)?, true, context)
}
