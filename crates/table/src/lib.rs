//! Files to series, and back.
//!
//! [`Table`] reads the columns of Parquet, delimited text and the archives' forms, from one file or
//! many. It gives those columns roles and becomes a [`Dataset`](sor_series::Dataset). A [`Writer`]
//! replaces its output atomically, and records a [`Provenance`] in it. This crate knows nothing of
//! models.
//!
//! ```
//! use sor_series::Reading;
//! use sor_table::{Selection, Table};
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("room.csv");
//! std::fs::write(&path, "Room 12\nDate;Heat;Open\n31.01.2024;21;1\n30.01.2024;20,5;0\n")?;
//!
//! let selection = Selection { targets: vec!["open".into()], ..Selection::default() };
//! let dataset = Table::open(&path)?.dataset(&selection, Reading::AS_STORED)?;
//! assert_eq!(dataset.roles().time.as_deref(), Some("Date"));
//! let chunk = dataset.chunks().next().unwrap()?;
//! assert_eq!(chunk.inputs.column(0).to_vec(), [20.5, 21.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arrays;
mod open;
mod provenance;
mod read;
mod roles;
mod source;
mod spelling;
mod write;

use std::fmt::Display;
use std::path::Path;

pub use arrays::{NamedArray, decode_arrays, encode_arrays};
pub use open::Needs;
pub use provenance::{FORMAT_VERSION, Kind, Provenance, hash_file, short_name};
pub use read::{Batch, Column, ColumnType, MAX_COLUMNS, MAX_LINE_BYTES, Table, read_text};
pub use roles::Selection;
use sor_series::{Error, Result};
pub use spelling::{DateOrder, Decimal, Spelling};
pub use write::{DatasetWriter, Output, Writer, unguarded};

/// Names the file in another library's error.
trait InFile<T> {
    fn in_file(self, path: &Path) -> Result<T>;
}

impl<T, E: Display> InFile<T> for std::result::Result<T, E> {
    fn in_file(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::new(path, cause))
    }
}
