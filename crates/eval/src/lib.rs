//! Metrics, event decoding and paired statistics, on plain numbers.
//!
//! The accumulators take a row at a time, so their memory does not grow with the steps. This
//! crate knows nothing of files or models.
//!
//! ```
//! use sor_eval::Errors;
//!
//! let mut errors = Errors::default();
//! for (output, target) in [(0.5, 0.0), (1.5, 2.0)] {
//!     errors.add(output, target);
//! }
//! assert_eq!((errors.mse(), errors.nrmse()), (0.25, 0.5));
//! ```

mod confusion;
mod errors;
mod events;
mod interval;
mod recognition;
mod threshold;

pub use confusion::{Confusion, Hits};
pub use errors::{Errors, mean};
pub use events::{Event, EventScore, EventTracker};
pub use interval::{Interval, Relation, Verdict};
pub use recognition::{Decoder, Recognition, Recording};
pub use threshold::ScoreHistogram;
