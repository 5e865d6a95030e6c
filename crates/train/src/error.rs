//! Why a model cannot be made or used.

use std::fmt::Display;

use sor_series::{Dataset, Setting};

/// Why a model cannot be made or used.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The spec is at fault. The message names the key; the caller knows the file.
    #[error("{0}")]
    Spec(String),
    /// The data or its file is at fault, and the message names it.
    #[error(transparent)]
    Data(#[from] sor_series::Error),
    /// An argument has the wrong size.
    #[error("{found} {what} were given, where {needed} are needed")]
    Size {
        /// What was counted.
        what: &'static str,
        /// How many there should be.
        needed: usize,
        /// How many there are.
        found: usize,
    },
    /// The model cannot do what it was asked to.
    #[error("{0}")]
    Unable(String),
    /// The work was stopped through its [`Context`](crate::Context).
    #[error("the work was cancelled")]
    Cancelled,
}

/// A result with this crate's error.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// The message without the file's path, which results must not hold.
    pub fn cause(&self) -> String {
        match self {
            Self::Data(error) => error.cause().into(),
            other => other.to_string(),
        }
    }

    pub(crate) fn data(dataset: &Dataset, cause: impl Display) -> Self {
        sor_series::Error::new(dataset.name(), cause).into()
    }

    pub(crate) fn needs(setting: Setting, dataset: &Dataset, cause: impl Display) -> Self {
        sor_series::Error::new(dataset.name(), cause).settled_by(setting).into()
    }

    pub(crate) fn check_level(level: f64) -> Result<()> {
        let cause = "the level of a quantile must lie between 0 and 1";
        if 0.0 < level && level < 1.0 { Ok(()) } else { Err(Self::Unable(cause.into())) }
    }

    /// Fails with [`Error::Size`] unless the count of `what` that was `found` is the one `needed`.
    #[inline]
    pub fn check_size(what: &'static str, needed: usize, found: usize) -> Result<()> {
        if needed == found { Ok(()) } else { Err(Self::Size { what, needed, found }) }
    }
}
