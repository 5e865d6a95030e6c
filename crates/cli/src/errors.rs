//! The libraries' errors in the words of the command line.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Error, Result, anyhow};
use sor_series::Setting;

/// Names the file that holds a faulty spec or an unfit model.
pub trait Blame<T> {
    fn blame(self, path: &Path) -> Result<T>;
}

impl<T> Blame<T> for sor_train::Result<T> {
    fn blame(self, path: &Path) -> Result<T> {
        self.map_err(|error| match error {
            sor_train::Error::Spec(cause) | sor_train::Error::Unable(cause) => {
                anyhow!("{}: {cause}", path.display())
            }
            other => other.into(),
        })
    }
}

fn of_data(error: &Error) -> Option<&sor_series::Error> {
    match (error.downcast_ref(), error.downcast_ref()) {
        (Some(sor_train::Error::Data(data)), _) | (_, Some(sor_datasets::Error::File(data))) => {
            Some(data)
        }
        _ => error.downcast_ref(),
    }
}

pub fn is_closed_pipe(error: &Error) -> bool {
    of_data(error).is_some_and(sor_series::Error::is_closed_pipe)
        || error
            .downcast_ref::<std::io::Error>()
            .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}

/// The message, with the option that would settle it.
pub fn explain(error: &Error) -> String {
    let Some(setting) = of_data(error).and_then(sor_series::Error::setting) else {
        return format!("{error:#}");
    };
    let option = match setting {
        Setting::Target => "--target",
        Setting::Input => "--input",
        Setting::Known => "--known",
        Setting::Sequence => "--sequence",
        Setting::Time => "--time",
        Setting::Dates => "--dates dmy, mdy or ymd",
        Setting::TimeFormat => "--time-format",
        Setting::Encoding => "--encoding",
        Setting::HeaderLine => "--header-line",
        Setting::Missing => "--missing",
        Setting::Decimal => "--decimal point or comma",
        Setting::Task => "--task",
        Setting::Background => "--background",
        Setting::Horizon => "--horizon",
    };
    format!("{error:#} with {option}")
}
