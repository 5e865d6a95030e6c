//! What is wrong with some data, and where.

use std::fmt::Display;
use std::io::ErrorKind;
use std::path::Path;

/// Data that cannot be read, used or written.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct Error {
    place: String,
    cause: String,
    setting: Option<Setting>,
    extent: Extent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Extent {
    Row,
    Whole,
    ClosedPipe,
}

/// A choice of the user's that would settle an error. Each front end has its own name for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    /// The columns to learn.
    Target,
    /// The columns to read.
    Input,
    /// The inputs that are known ahead.
    Known,
    /// The columns that tell sequences apart.
    Sequence,
    /// The column of times.
    Time,
    /// The order of day, month and year.
    Dates,
    /// The pattern that times are written in.
    TimeFormat,
    /// The encoding of a text file.
    Encoding,
    /// The line that names the columns.
    HeaderLine,
    /// Words and codes that stand for no value.
    Missing,
    /// The decimal mark.
    Decimal,
    /// What to learn.
    Task,
    /// The label that is no event.
    Background,
    /// How far ahead to forecast.
    Horizon,
}

/// A result whose error names the data.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// An error about the data called `name` as a whole.
    pub fn new(name: &Path, cause: impl Display) -> Self {
        let (place, cause) = (name.display().to_string(), cause.to_string());
        Self { place, cause, setting: None, extent: Extent::Whole }
    }

    /// An error about one line of the text called `name`.
    pub fn at_line(name: &Path, line: u64, cause: impl Display) -> Self {
        Self::of_row(format!("{}, line {line}", name.display()), cause)
    }

    pub(crate) fn of_row(place: String, cause: impl Display) -> Self {
        Self { place, cause: cause.to_string(), setting: None, extent: Extent::Row }
    }

    /// A failure to write `path`.
    pub fn writing(path: &Path, error: &std::io::Error) -> Self {
        let closed = error.kind() == ErrorKind::BrokenPipe;
        let extent = if closed { Extent::ClosedPipe } else { Extent::Whole };
        Self { extent, ..Self::new(path, format_args!("cannot be written: {error}")) }
    }

    /// Says which choice would settle it. The cause must end so that "with …" can follow.
    pub fn settled_by(self, setting: impl Into<Option<Setting>>) -> Self {
        Self { setting: setting.into(), ..self }
    }

    /// What went wrong, without where.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// The choice that would settle it, if there is one.
    pub fn setting(&self) -> Option<Setting> {
        self.setting
    }

    /// Whether one row is at fault, so that a stream can go on without it.
    pub fn is_of_one_row(&self) -> bool {
        self.extent == Extent::Row
    }

    /// Whether the reader of our output has gone away, which is no fault.
    pub fn is_closed_pipe(&self) -> bool {
        self.extent == Extent::ClosedPipe
    }
}

/// A user's text for a message: quoted, escaped and kept short.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(40) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// The first few of `names`, for a message.
pub fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    const SHOWN: usize = 12;
    let names: Vec<_> = names.into_iter().map(|name| name.escape_debug().to_string()).collect();
    match names.len().saturating_sub(SHOWN) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names[..SHOWN].join(", ")),
    }
}
