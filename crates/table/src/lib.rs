//! Files to chunks of series, and back.
//!
//! [`Table`] reads the columns of Parquet, delimited text and `.ts` files. A [`Dataset`] gives
//! those columns roles and is a re-readable source of [`Chunk`]s. A [`Writer`] replaces its output
//! atomically, and records a [`Provenance`] in it. This crate knows nothing of models.
//!
//! ```
//! use sor_table::{Dataset, Selection, Targets};
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("room.csv");
//! std::fs::write(&path, "Room 12\nDate;Heat;Open\n30.01.2024;20,5;0\n31.01.2024;;1\n")?;
//!
//! let selection = Selection { targets: vec!["open".into()], ..Selection::default() };
//! let dataset = Dataset::open(&path, &selection, Targets::Numbers)?;
//! assert_eq!(dataset.roles().time.as_deref(), Some("Date"));
//! let chunk = dataset.chunks().next().unwrap()?;
//! assert_eq!(chunk.inputs.column(0).to_vec(), [20.5, 20.5]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arrays;
mod assemble;
mod chunk;
mod dataset;
mod error;
mod guess;
mod overlap;
mod provenance;
mod read;
mod records;
mod roles;
mod time;
mod write;

pub use arrays::{NamedArray, read_arrays, write_arrays};
pub use assemble::Findings;
pub use chunk::Chunk;
pub use dataset::Dataset;
pub use error::{Error, Result};
pub use overlap::overlapped;
pub use provenance::{FORMAT_VERSION, Kind, Provenance, hash_file, short_name};
pub use read::{
    Batch, Column, ColumnType, DateOrder, MAX_COLUMNS, MAX_LINE_BYTES, Table, read_text,
};
pub use records::{Cell, Records};
pub use roles::{Roles, Selection, Targets};
pub use time::continue_times;
pub use write::{DatasetWriter, Output, Writer, float_columns, unguarded};
