//! The grid that a dataset's times lie on.

use std::fmt;
use std::path::Path;

use jiff::ToSpan;
use jiff::civil::{Date, Weekday};
use serde::{Deserialize, Serialize};

use super::zone::{civil, counted};
use super::{DAY, Zone};
use crate::{Cell, Error};

pub(super) const WEEK: f64 = 7.0 * DAY;
pub(super) const MONTH: f64 = 30.436_875 * DAY;
/// The first Monday of 1970, from which weeks are counted.
pub(super) const MONDAY: f64 = 4.0 * DAY;

/// The step between rows, and the times at which there are none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Axis {
    /// Plain numbers, this far apart.
    Units(f64),
    /// A fixed length of time.
    Clock {
        /// That length, in microseconds.
        step: f64,
        /// The stretches of a week in which there are rows, from Monday morning on the wall clock.
        /// Empty if there always are.
        open: Vec<[f64; 2]>,
    },
    /// Whole months.
    Months {
        /// How many.
        count: u16,
        /// The day of the month.
        day: MonthDay,
    },
}

/// The day on which monthly rows fall.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MonthDay {
    /// The last.
    Last,
    /// The first that is not in a weekend.
    FirstWeekday,
    /// The last that is not in a weekend.
    LastWeekday,
    /// That of the row before.
    Same,
}

impl MonthDay {
    /// The day in the month of `date`.
    pub(super) fn near(self, date: Date) -> Date {
        let weekday = |from: Date, by: i8| {
            let is_weekend =
                |day: &Date| matches!(day.weekday(), Weekday::Saturday | Weekday::Sunday);
            from.series(by.days()).find(|day| !is_weekend(day)).unwrap_or(from)
        };
        match self {
            Self::Last => date.last_of_month(),
            Self::FirstWeekday => weekday(date.first_of_month(), 1),
            Self::LastWeekday => weekday(date.last_of_month(), -1),
            Self::Same => date,
        }
    }
}

/// The open time from the first Monday up to `wall`.
fn open_until(open: &[[f64; 2]], wall: f64) -> f64 {
    let (weeks, within) = ((wall - MONDAY).div_euclid(WEEK), (wall - MONDAY).rem_euclid(WEEK));
    open.iter().map(|&[from, to]| weeks * (to - from) + within.clamp(from, to) - from).sum()
}

/// `wall` if that is an open time, and else the time as far into a step of the next open stretch.
fn next_open(open: &[[f64; 2]], step: f64, wall: f64) -> f64 {
    let within = (wall - MONDAY).rem_euclid(WEEK);
    let next =
        open.iter().find(|[_, to]| within < *to).map_or(WEEK + open[0][0], |[from, _]| *from);
    wall + step * ((next - within) / step).ceil().max(0.0)
}

impl Axis {
    /// Whether the times are dates, and not plain numbers.
    pub fn is_dated(&self) -> bool {
        !matches!(self, Self::Units(_))
    }

    /// Whether there are times of the week with no rows.
    pub(crate) fn has_calendar(&self) -> bool {
        matches!(self, Self::Clock { open, .. } if !open.is_empty())
    }

    /// The usual length of a step, in microseconds if the times are dates.
    pub fn step(&self) -> f64 {
        match *self {
            Self::Units(step) | Self::Clock { step, .. } => step,
            Self::Months { count, .. } => f64::from(count) * MONTH,
        }
    }

    /// An axis of the same kind of times, with no calendar.
    pub(crate) fn with_step(&self, step: f64) -> Self {
        if self.is_dated() { Self::Clock { step, open: Vec::new() } } else { Self::Units(step) }
    }

    /// How many steps lie from one time to a later one. It is near a whole number on the grid.
    #[inline]
    pub(crate) fn steps_between(&self, from: f64, to: f64, zone: &Zone) -> f64 {
        match self {
            Self::Clock { step, open } if !open.is_empty() && to - from != *step => {
                (open_until(open, zone.wall(to)) - open_until(open, zone.wall(from))) / step
            }
            _ => (to - from) / self.step(),
        }
    }

    /// Whether the grid has rows at `wall`.
    pub(super) fn is_open(&self, wall: f64) -> bool {
        match self {
            Self::Clock { step, open } if !open.is_empty() => next_open(open, *step, wall) == wall,
            _ => true,
        }
    }

    /// The times that follow `last`. Days and opening hours keep to the clock on the wall.
    pub fn after<'a>(&'a self, last: f64, zone: &'a Zone) -> impl Iterator<Item = f64> + 'a {
        let mut wall = zone.wall(last);
        (1u32..).map(move |k| match self {
            Self::Clock { step, open } if !open.is_empty() => {
                wall = next_open(open, *step, wall + step);
                zone.instant(wall)
            }
            Self::Clock { step, .. } if *step >= DAY => zone.instant(wall + f64::from(k) * step),
            Self::Units(step) | Self::Clock { step, .. } => last + f64::from(k) * step,
            Self::Months { count, day } => {
                let later = || {
                    let months = jiff::Span::new().try_months(i64::from(k) * i64::from(*count));
                    let later = civil(wall)?.checked_add(months.ok()?).ok()?;
                    Some(counted(day.near(later.date()).to_datetime(later.time())))
                };
                later().map_or(f64::NAN, |wall| zone.instant(wall))
            }
        })
    }

    /// The lengths of the calendar's cycles in steps, shortest first: the day and the week, or else
    /// the year.
    pub fn periods(&self) -> Vec<usize> {
        let periods = match self {
            Self::Units(_) => Vec::new(),
            Self::Months { count, .. } => vec![12.0 / f64::from(*count)],
            Self::Clock { step, .. } if *step > DAY => vec![(12.0 * MONTH / step).round()],
            Self::Clock { step, open } if open.is_empty() => vec![DAY / step, WEEK / step],
            Self::Clock { step, open } => {
                let until = |day: u8| open_until(open, MONDAY + f64::from(day) * DAY);
                let days = (0..7).filter(|&day| until(day + 1) > until(day)).count();
                vec![until(7) / step / days as f64, until(7) / step]
            }
        };
        let whole = periods.into_iter().filter(|steps| *steps > 1.5 && steps.fract() < 1e-6);
        whole.map(|steps| steps as usize).collect()
    }

    /// Why a model that learned on this axis does not take the data `name`, which is on `found`.
    pub(crate) fn refusal(&self, name: &Path, found: &Self) -> Error {
        let cause = format_args!(
            "has a row every {found}, and the model learned from a row every {self}; \
             resample the data, or train a model at its step"
        );
        Error::new(name, cause)
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const UNITS: [(f64, &str); 6] = [
            (WEEK, "week"),
            (DAY, "day"),
            (3600e6, "hour"),
            (60e6, "minute"),
            (1e6, "second"),
            (1e3, "millisecond"),
        ];
        let (count, unit) = match *self {
            Self::Units(step) => return Cell::from(step).fmt(f),
            Self::Months { count, .. } if count % 12 == 0 => (f64::from(count / 12), "year"),
            Self::Months { count, .. } => (f64::from(count), "month"),
            Self::Clock { step, .. } => {
                let whole = UNITS.iter().find(|(length, _)| (step / length).fract() == 0.0);
                let (length, unit) = whole.unwrap_or(&UNITS[5]);
                (step / length, *unit)
            }
        };
        match count {
            1.0 => f.write_str(unit)?,
            _ => write!(f, "{} {unit}s", Cell::from(count))?,
        }
        match (self.has_calendar(), self.periods().last()) {
            (true, Some(steps)) => write!(f, ", {steps} times a week"),
            _ => Ok(()),
        }
    }
}
