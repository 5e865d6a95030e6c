//! Between instants and the clock on the wall. Both are counted in microseconds since 1970.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};

/// Zones that most data with a clock change is from. Each is tried before its less known twins.
const USUAL: [&str; 11] = [
    "Europe/London",
    "Europe/Paris",
    "Europe/Athens",
    "America/New_York",
    "America/Chicago",
    "America/Denver",
    "America/Los_Angeles",
    "America/Halifax",
    "Australia/Sydney",
    "Australia/Adelaide",
    "Pacific/Auckland",
];

/// A time zone. By default there is none, and times are taken as they are written.
#[derive(Clone, Debug, Default)]
pub struct Zone(Option<TimeZone>);

/// A wall time as a date and a time of day.
pub(super) fn civil(wall: f64) -> Option<DateTime> {
    Some(Offset::UTC.to_datetime(stamp(wall)?))
}

/// The reverse of [`civil`].
pub(super) fn counted(time: DateTime) -> f64 {
    Offset::UTC.to_timestamp(time).map_or(f64::NAN, |stamp| stamp.as_microsecond() as f64)
}

fn stamp(time: f64) -> Option<Timestamp> {
    Timestamp::from_microsecond(time as i64).ok().filter(|_| !time.is_nan())
}

impl Zone {
    /// The zone called like `Europe/Paris` or `+01:00`.
    pub fn named(name: &str) -> Option<Self> {
        jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name).ok().map(|z| Self(Some(z)))
    }

    /// The name of a zone that has each of `offsets`, in seconds, at its instant.
    pub fn name_of(offsets: &[(i64, i32)]) -> Option<String> {
        let &(_, first) = offsets.first()?;
        if offsets.iter().all(|&(_, offset)| offset == first) {
            let (sign, minutes) = (if first < 0 { '-' } else { '+' }, first.abs() / 60);
            return Some(format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60));
        }
        let fits = |name: &String| {
            let has = |zone: &Self, (at, offset): (i64, i32)| {
                zone.wall(at as f64) - at as f64 == f64::from(offset) * 1e6
            };
            Self::named(name).is_some_and(|zone| offsets.iter().all(|&pair| has(&zone, pair)))
        };
        let others = jiff::tz::db().available().map(|name| name.to_string());
        USUAL.map(String::from).into_iter().chain(others).find(fits)
    }

    /// What the clock on the wall shows at `instant`.
    #[inline]
    pub fn wall(&self, instant: f64) -> f64 {
        let offset = |zone: &TimeZone| Some(zone.to_offset(stamp(instant)?).seconds());
        instant + f64::from(self.0.as_ref().and_then(offset).unwrap_or(0)) * 1e6
    }

    /// The first instant at which the clock shows `wall`, or has just skipped it.
    pub fn instant(&self, wall: f64) -> f64 {
        let found = self.0.as_ref().and_then(|zone| zone.to_timestamp(civil(wall)?).ok());
        found.map_or(wall, |stamp| stamp.as_microsecond() as f64)
    }

    pub(super) fn write(&self, instant: f64) -> Option<String> {
        let stamp = stamp(instant)?;
        Some(match self.0.as_ref().map_or(Offset::UTC, |zone| zone.to_offset(stamp)) {
            Offset::UTC => stamp.to_string(),
            offset => stamp.display_with_offset(offset).to_string(),
        })
    }
}
