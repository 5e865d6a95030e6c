//! Generated time series: patterns in red noise, digit strings and benchmark systems.
//!
//! Every generator works row by row in constant memory, and a shorter series is the start of a
//! longer one with the same settings. This crate knows nothing of models.
//!
//! ```
//! use sor_datasets::{Draw, Patterns, Split};
//!
//! let draw = Draw { seed: 1, split: Split::Train };
//! let series = Patterns { patterns: 2, ..Patterns::default() }.series(1000, draw)?;
//! assert_eq!(series.roles().targets, ["y0", "y1"]);
//! assert_eq!(series.map(|chunk| chunk.rows()).sum::<usize>(), 1000);
//! # Ok::<(), sor_datasets::Error>(())
//! ```

mod digits;
mod fields;
mod glyphs;
mod noise;
mod patterns;
mod series;
mod systems;

pub use digits::Digits;
pub use glyphs::Glyphs;
pub use patterns::Patterns;
pub use series::{Draw, Series, Split};
pub use systems::System;

/// A setting out of range, or a file that cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A setting out of range.
    #[error("{0}")]
    Setting(String),
    /// A file that cannot be read or written.
    #[error(transparent)]
    File(#[from] sor_series::Error),
}

/// A result with this crate's error.
pub type Result<T> = std::result::Result<T, Error>;

fn within<T: PartialOrd + std::fmt::Display>(
    name: &str,
    value: T,
    range: std::ops::RangeInclusive<T>,
) -> Result<()> {
    let (least, most) = (range.start(), range.end());
    let fault =
        || Error::Setting(format!("--{name} is {value}, and must be from {least} to {most}"));
    range.contains(&value).then_some(()).ok_or_else(fault)
}
