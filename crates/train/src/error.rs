//! Why a model cannot be made or used.

use std::fmt::Display;

use sor_table::Dataset;

/// Why a model cannot be made or used.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The spec is at fault. The message names the key; the caller knows the file.
    #[error("{0}")]
    Spec(String),
    /// A file is at fault, and the message names it.
    #[error(transparent)]
    File(#[from] sor_table::Error),
}

/// A result with this crate's error.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// The message without the file's path, which results must not hold.
    pub fn cause(&self) -> String {
        match self {
            Self::Spec(cause) => cause.clone(),
            Self::File(error) => error.cause().into(),
        }
    }

    pub(crate) fn data(dataset: &Dataset, cause: impl Display) -> Self {
        sor_table::Error::new(dataset.path(), cause).into()
    }

    pub(crate) fn temporary(cause: std::io::Error) -> Self {
        let cause = format_args!("cannot hold states: {cause}; point TMPDIR at a folder with room");
        sor_table::Error::new(&std::env::temp_dir(), cause).into()
    }
}
