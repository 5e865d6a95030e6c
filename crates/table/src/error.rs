//! What went wrong, and in which file.

use std::fmt::Display;
use std::io::ErrorKind;
use std::path::Path;

/// A file that cannot be read or written.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct Error {
    place: String,
    cause: String,
    closed_pipe: bool,
}

/// A result whose error names a file.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// An error about the file at `path` as a whole.
    pub fn new(path: &Path, cause: impl Display) -> Self {
        Self::at(path.display(), cause)
    }

    pub(crate) fn at(place: impl Display, cause: impl Display) -> Self {
        Self { place: place.to_string(), cause: cause.to_string(), closed_pipe: false }
    }

    pub(crate) fn writing(path: &Path, error: &std::io::Error) -> Self {
        let closed_pipe = error.kind() == ErrorKind::BrokenPipe;
        Self { closed_pipe, ..Self::new(path, format_args!("cannot be written: {error}")) }
    }

    /// What went wrong, without where.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// Whether the reader of our output has gone away, which is no fault.
    pub fn is_closed_pipe(&self) -> bool {
        self.closed_pipe
    }
}

/// Names the file in another library's error.
pub(crate) trait InFile<T> {
    fn in_file(self, path: &Path) -> Result<T>;
}

impl<T, E: Display> InFile<T> for std::result::Result<T, E> {
    fn in_file(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::new(path, cause))
    }
}

/// A user's text for a message: quoted, escaped and kept short.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(40) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// The first few of `names`, for a message.
pub(crate) fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    const SHOWN: usize = 12;
    let names: Vec<_> = names.into_iter().map(|name| name.escape_debug().to_string()).collect();
    match names.len().saturating_sub(SHOWN) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names[..SHOWN].join(", ")),
    }
}
