//! Dates and times as people write them, to microseconds since 1970.

mod clock;
mod infer;

use arrow_schema::{DataType, TimeUnit};
use chrono::format::{Parsed, StrftimeItems};
use chrono::{NaiveDate, NaiveTime, Utc, Weekday};
use sor_series::Zone;

pub(super) use self::infer::infer;
use crate::DateOrder;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// Why a cell is refused, for a sentence that goes on to name the option.
pub(super) const UNREADABLE: &str = "is not a time like the others; give their pattern";

/// How one column writes its times.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DateForm {
    pub order: DateOrder,
    /// Whether the cells have an order of day and month that could have been another.
    shows_order: bool,
    /// Whether 10.11.12 is a time of day.
    is_clock: bool,
    /// Years of two digits lie in the hundred from this one on.
    century: i32,
    pattern: Option<String>,
    /// The zone that the cells' offsets or names stand for.
    zone: Option<String>,
}

impl Default for DateForm {
    fn default() -> Self {
        Self {
            order: DateOrder::DayFirst,
            shows_order: false,
            is_clock: false,
            century: 1940,
            pattern: None,
            zone: None,
        }
    }
}

/// One cell.
struct Moment {
    /// What the clock on the wall showed.
    wall: i64,
    /// Seconds ahead of UTC.
    offset: Option<i32>,
    zone: Option<String>,
}

impl Moment {
    fn instant(&self) -> i64 {
        match (self.offset, self.zone.as_deref().and_then(Zone::named)) {
            (None, Some(zone)) => zone.instant(self.wall as f64) as i64,
            (offset, _) => self.wall - i64::from(offset.unwrap_or(0)) * 1_000_000,
        }
    }
}

/// Whether `cell` is a date or a time in some form.
pub(super) fn is_date(cell: &str) -> bool {
    infer::readings(&DateForm::default()).iter().any(|form| form.parse(cell).is_some())
}

impl DateForm {
    /// The type of a column of these times.
    pub fn data_type(&self) -> DataType {
        DataType::Timestamp(TimeUnit::Microsecond, self.zone.as_deref().map(Into::into))
    }

    pub fn has_order(&self) -> bool {
        self.shows_order && !self.is_clock
    }

    /// The instant that a trimmed cell names.
    pub fn parse(&self, cell: &str) -> Option<i64> {
        if self.pattern.is_none()
            && cell.as_bytes().get(4) == Some(&b'-')
            && let Ok(time) = arrow_cast::parse::string_to_datetime(&Utc, cell)
        {
            return Some(time.timestamp_micros());
        }
        self.moment(cell).map(|moment| moment.instant())
    }

    fn moment(&self, cell: &str) -> Option<Moment> {
        if let Some(moment) = self.pattern.as_ref().and_then(|pattern| by_pattern(cell, pattern)) {
            return Some(moment);
        }
        if cell.len() > 80 || !cell.contains(|c: char| c.is_ascii_digit()) {
            return None;
        }
        // A stretch of time stands for its start.
        let stretch =
            cell.split_once(" - ").or(cell.split_once('/').filter(|_| cell.contains('-')));
        if let Some((start, end)) = stretch
            && let (Some(start), Some(_)) = (self.moment(start), self.moment(end))
        {
            return Some(start);
        }
        let (cell, zone) = match cell.trim_end_matches(']').rsplit_once([' ', '[']) {
            Some((rest, name)) if name.contains('/') && name.starts_with(char::is_alphabetic) => {
                (rest, Some(Zone::named(name).map(|_| name.to_owned())?))
            }
            _ => (cell, None),
        };
        // Sat Mar 30 08:00:00 2024 has its year last.
        let cell = match cell.rsplit_once(' ') {
            Some((rest, year))
                if year.len() == 4 && year.starts_with(['1', '2']) && rest.contains(':') =>
            {
                format!("{year} {rest}")
            }
            _ => cell.into(),
        };
        let cell = cell.to_lowercase();
        let (date, time) = if self.is_clock { ("", &*cell) } else { clock::split(&cell) };
        let day = match date.trim() {
            "" => NaiveDate::default(),
            date => self.day(date)?,
        };
        let (since_midnight, offset) = clock::parse(time)?;
        let wall = day.and_time(NaiveTime::MIN).and_utc().timestamp_micros() + since_midnight;
        // Only a length of time may run past the end of a day.
        (date.is_empty() || since_midnight <= sor_series::DAY as i64).then_some(Moment {
            wall,
            offset,
            zone,
        })
    }

    fn day(&self, date: &str) -> Option<NaiveDate> {
        let date =
            date.strip_suffix('t').filter(|rest| rest.ends_with(char::is_numeric)).unwrap_or(date);
        if !date.contains(char::is_alphabetic) && clock::has_loose_numbers(date) {
            return None;
        }
        let abbreviates = |word: &str, name: &&str| word.len() >= 3 && name.starts_with(word);
        let (mut named_month, mut part, mut numbers) = (None, None, Vec::new());
        let runs = date.as_bytes().chunk_by(|a, b| {
            (a.is_ascii_digit(), a.is_ascii_alphabetic())
                == (b.is_ascii_digit(), b.is_ascii_alphabetic())
        });
        for word in runs.map(|run| std::str::from_utf8(run).unwrap_or("?")) {
            if let Ok(number) = word.parse::<u32>() {
                numbers.push((number, word.len()));
            } else if let Some(month) = MONTHS.iter().position(|name| abbreviates(word, name)) {
                named_month = Some(month as u32 + 1);
            } else if ["q", "w", "m"].contains(&word) {
                part = Some((word, numbers.len()));
            } else if !(word.chars().all(|c| " /-.,'@".contains(c))
                || ["st", "nd", "rd", "th", "at"].contains(&word)
                || WEEKDAYS.iter().any(|name| abbreviates(word, name)))
            {
                return None;
            }
        }
        let year = |(year, digits): (u32, usize)| match digits {
            2 => Some(self.century + (year as i32 - self.century).rem_euclid(100)),
            4 => Some(year as i32),
            _ => None,
        };
        if let Some((letter, at)) = part {
            let (year, count, day) = match (at, numbers.as_slice()) {
                (1, &[full @ (_, 4), (count, _)]) | (0, &[(count, _), full @ (_, 4)]) => {
                    (year(full)?, count, 1)
                }
                (1, &[(count, 1), short]) | (0, &[(count, 1), short]) if letter == "q" => {
                    (year(short)?, count, 1)
                }
                (1, &[full @ (_, 4), (count, _), (day @ 1..=7, 1)]) if letter == "w" => {
                    (year(full)?, count, day)
                }
                _ => return None,
            };
            return match letter {
                "w" => {
                    NaiveDate::from_isoywd_opt(year, count, Weekday::try_from(day as u8 - 1).ok()?)
                }
                "q" => NaiveDate::from_ymd_opt(year, count.checked_mul(3)?.checked_sub(2)?, 1),
                _ => NaiveDate::from_ymd_opt(year, count, 1),
            };
        }
        let (written, month, day) = match (named_month, numbers.as_slice(), self.order) {
            (Some(month), &[year], _) => (year, month, 1),
            (Some(month), &[year @ (_, 4), (day, _)], _)
            | (Some(month), &[(day, _), year @ (_, 4)], _)
            | (Some(month), &[year, (day, _)], DateOrder::YearFirst)
            | (Some(month), &[(day, _), year], _) => (year, month, day),
            (None, &[(digits, 8)], _) => ((digits / 10_000, 4), digits / 100 % 100, digits % 100),
            (None, &[year @ (_, 4), (month, _)] | &[(month, _), year @ (_, 4)], _) => {
                (year, month, 1)
            }
            (None, &[year @ (_, 4), (month, _), (day, _)], _)
            | (None, &[year, (month, _), (day, 2)], DateOrder::YearFirst)
            | (None, &[(day, _), (month, _), year], DateOrder::DayFirst)
            | (None, &[(month, _), (day, _), year], DateOrder::MonthFirst) => (year, month, day),
            _ => return None,
        };
        NaiveDate::from_ymd_opt(year(written)?, month, day)
    }
}

/// A cell in a user's pattern. Whatever the pattern leaves out takes its first value.
fn by_pattern(cell: &str, pattern: &str) -> Option<Moment> {
    let mut parsed = Parsed::new();
    chrono::format::parse(&mut parsed, cell, StrftimeItems::new(pattern)).ok()?;
    let offset = parsed.offset();
    if parsed.timestamp().is_none() {
        // A field that the cell has already set refuses another value.
        if parsed.to_naive_date().is_err() {
            let _ = (parsed.set_month(1), parsed.set_day(1));
        }
        if parsed.to_naive_date().is_err() {
            let _ = parsed.set_year(1970);
        }
        if parsed.hour_mod_12().is_none() {
            parsed.set_hour(0).ok()?;
        }
        let _ = parsed.set_minute(0);
    }
    let wall = parsed.to_naive_datetime_with_offset(offset.unwrap_or(0)).ok()?;
    Some(Moment { wall: wall.and_utc().timestamp_micros(), offset, zone: None })
}
