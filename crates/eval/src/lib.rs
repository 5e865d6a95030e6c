//! The only scorer: metrics, event decoding, paired statistics and the rule for choosing a model.
//!
//! The accumulators take a row at a time, so their memory does not grow with the steps. This
//! crate knows nothing of files or models.
//!
//! ```
//! use sor_eval::{Metric, Scorer, ValueScorer};
//!
//! let mut scorer = ValueScorer::new(1);
//! for (output, target) in [(0.5, 0.0), (1.5, 2.0)] {
//!     scorer.0[0].add(output, target);
//! }
//! assert_eq!([Metric::Mse, Metric::Nrmse].map(|metric| scorer.overall().get(metric)), [0.25, 0.5]);
//! ```

mod anomalies;
mod choice;
mod confusion;
mod errors;
mod events;
mod forecasts;
mod interval;
mod labels;
mod metric;
mod recognition;
mod threshold;
mod valid_time;
mod values;

pub use anomalies::{AnomalyScorer, USUAL_WINDOW};
pub use choice::{Contender, best, best_setting, criterion};
pub use confusion::{Confusion, Hits};
pub use errors::{Errors, mean};
pub use events::{Event, EventScore, EventTracker};
pub use forecasts::{ForecastScorer, Outcome};
pub use interval::{Interval, Relation, Verdict};
pub use labels::LabelScorer;
pub use metric::{Metric, Scorer, Scores, Subject};
pub use recognition::{Decoder, Recognition, Recording};
pub use threshold::ScoreHistogram;
pub use valid_time::ValidTime;
pub use values::{SeriesScorer, ValueScorer};
