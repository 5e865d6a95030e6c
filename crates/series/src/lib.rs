//! Time series in memory: the columns' roles, the time axis, and the cleaning that all data gets.
//!
//! A [`Source`] gives [`Rows`] as they were recorded. A [`Dataset`] puts them in order, lays them on
//! their time axis, takes out what is no measurement, and is then a re-readable source of
//! [`Chunk`]s. A file, an array and a stream all go this one way. This crate knows nothing of file
//! formats or models.
//!
//! ```
//! use ndarray::{Array2, array};
//! use sor_series::{Chunk, Dataset, Reading};
//!
//! let level = array![[5.0], [7.0], [-9999.0], [6.0], [8.0]];
//! let rows = Chunk::new(0, 0, level, Array2::zeros((5, 0))).with_times(&[1.0, 2.0, 3.0, 4.0, 6.0]);
//! let clean = Dataset::from_chunks(&[rows], Reading::UNREAD)?.chunks().next().unwrap()?;
//! assert_eq!(clean.inputs.t().to_string(), "[[5, 7, NaN, 6, NaN, 8]]");
//! # Ok::<(), sor_series::Error>(())
//! ```

mod chunk;
mod clean;
mod dataset;
mod error;
mod findings;
mod order;
mod overlap;
mod records;
mod roles;
mod rows;
mod sort;
mod spool;
mod time;
mod usual;

pub use chunk::{Chunk, float_columns};
pub use clean::{Cursor, LONGEST_GAP, MOST_DEVICES, Profile};
pub use dataset::{Chunks, Dataset};
pub use error::{Error, Result, Setting, listed, quoted};
pub use findings::{Findings, Notes};
pub use overlap::overlapped;
pub use records::{Cell, Records};
pub use roles::{Reading, Roles, Targets, Wild};
pub use rows::{Batches, Origin, Rows, Source, runs_of};
pub use spool::Spool;
pub use time::{Axis, DAY, MonthDay, Times, Zone, is_unix_time, written_times};
pub use usual::{CODES, LARGEST_VALUE, RowCleaner, Usual};

/// Named Arrow columns of one length.
pub type Columns = Vec<(String, arrow_array::ArrayRef)>;
