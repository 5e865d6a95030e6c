//! Dates and times as people write them, to microseconds since 1970.

use chrono::{NaiveDate, NaiveTime, TimeDelta, Utc};

/// Which comes first in a date such as 01/02/2024.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// 1 February.
    DayFirst,
    /// 2 January.
    MonthFirst,
}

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

pub(super) fn parse(cell: &str, order: DateOrder) -> Option<i64> {
    if cell.as_bytes().get(4) == Some(&b'-')
        && let Ok(time) = arrow_cast::parse::string_to_datetime(&Utc, cell)
    {
        return Some(time.timestamp_micros());
    }
    if cell.len() > 60 {
        return None;
    }
    let cell = cell.to_lowercase();
    let (date, clock) = match cell.find(':') {
        Some(colon) => {
            cell.split_at(cell[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len())
        }
        None => (cell.as_str(), ""),
    };
    let day = match (date, clock) {
        ("", "") => return None,
        ("", _) => NaiveDate::default(),
        _ => parse_day(date, order)?,
    };
    let (clock, offset) = parse_clock(clock)?;
    Some((day.and_time(clock) - offset).and_utc().timestamp_micros())
}

pub(super) fn is_date(cell: &str) -> bool {
    parse(cell, DateOrder::DayFirst).or_else(|| parse(cell, DateOrder::MonthFirst)).is_some()
}

fn parse_day(date: &str, order: DateOrder) -> Option<NaiveDate> {
    let abbreviates = |word: &str, name: &&str| word.len() >= 3 && name.starts_with(word);
    let mut named_month = None;
    let mut numbers = Vec::new();
    for word in date.split([' ', '/', '-', '.', ',']).filter(|word| !word.is_empty()) {
        let digits = word.trim_end_matches(char::is_alphabetic);
        if let Some(month) = MONTHS.iter().position(|name| abbreviates(word, name)) {
            named_month = Some(month as u32 + 1);
        } else if ["", "t", "st", "nd", "rd", "th"].contains(&&word[digits.len()..]) {
            numbers.push((digits.parse::<u32>().ok()?, digits.len()));
        } else if !WEEKDAYS.iter().any(|name| abbreviates(word, name)) {
            return None;
        }
    }
    let day_first = order == DateOrder::DayFirst || date.contains('.');
    let ((year, digits), month, day) = match (named_month, numbers.as_slice()) {
        (Some(month), &[year @ (_, 4)]) => (year, month, 1),
        (Some(month), &[year @ (_, 4), (day, _)] | &[(day, _), year]) => (year, month, day),
        (None, &[year @ (_, 4), (month, _)] | &[(month, _), year @ (_, 4)]) => (year, month, 1),
        (None, &[year @ (_, 4), (month, _), (day, _)]) => (year, month, day),
        (None, &[(day, _), (month, _), year]) if day_first => (year, month, day),
        (None, &[(month, _), (day, _), year]) => (year, month, day),
        _ => return None,
    };
    let year = match digits {
        2 if year < 69 => 2000 + year,
        2 => 1900 + year,
        4 => year,
        _ => return None,
    };
    NaiveDate::from_ymd_opt(year as i32, month, day)
}

/// The time of day, and its offset from UTC.
fn parse_clock(clock: &str) -> Option<(NaiveTime, TimeDelta)> {
    if clock.is_empty() {
        return Some(Default::default());
    }
    let clock = clock.replace([' ', '\u{202f}'], "").replace(',', ".");
    let clock = clock.trim_end_matches('z').trim_end_matches("utc").trim_end_matches("gmt");
    let (clock, offset) = clock.split_at(clock.find(['+', '-']).unwrap_or(clock.len()));
    let offset = match offset {
        "" => 0,
        offset => offset.parse::<chrono::FixedOffset>().ok()?.local_minus_utc(),
    };
    let formats = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p"];
    let time = formats.iter().find_map(|format| NaiveTime::parse_from_str(clock, format).ok())?;
    Some((time, TimeDelta::seconds(offset.into())))
}

/// The order that a column's `cells` prove, or else the only one under which they are evenly
/// spaced. Where both read the same, either. Otherwise the first cell that could be read two ways.
pub(super) fn infer_order(cells: impl Iterator<Item = String>) -> Result<DateOrder, String> {
    const ORDERS: [DateOrder; 2] = [DateOrder::DayFirst, DateOrder::MonthFirst];
    let mut ambiguous = None;
    let mut spacings = [Spacing::default(); 2];
    for cell in cells {
        match ORDERS.map(|order| parse(&cell, order)) {
            [Some(_), None] => return Ok(DateOrder::DayFirst),
            [None, Some(_)] => return Ok(DateOrder::MonthFirst),
            [Some(a), Some(b)] => {
                spacings[0].see(a);
                spacings[1].see(b);
                // Such cells have no order to find, so the rest of the file need not be read.
                let spelled_out = cell.chars().take(4).all(|c| c.is_ascii_digit())
                    || cell.contains('.') && !cell.contains('/')
                    || cell.chars().take(6).any(|c| c.is_alphabetic() || c == ':');
                if a != b {
                    ambiguous.get_or_insert(cell);
                } else if spelled_out {
                    break;
                }
            }
            [None, None] => {}
        }
    }
    match (ambiguous, spacings.map(Spacing::is_even)) {
        (None, _) | (_, [true, false]) => Ok(DateOrder::DayFirst),
        (_, [false, true]) => Ok(DateOrder::MonthFirst),
        (Some(cell), _) => Err(cell),
    }
}

#[derive(Clone, Copy, Default)]
struct Spacing {
    last: Option<i64>,
    least: Option<u64>,
    greatest: u64,
}

impl Spacing {
    fn see(&mut self, time: i64) {
        if let Some(gap @ 1..) = self.last.replace(time).map(|last| time.abs_diff(last)) {
            self.least = Some(self.least.map_or(gap, |least| least.min(gap)));
            self.greatest = self.greatest.max(gap);
        }
    }

    /// A swap of day and month puts jumps of a month or a year between short steps.
    fn is_even(self) -> bool {
        const WEEK: u64 = 7 * 86_400_000_000;
        self.greatest < WEEK.max(self.least.unwrap_or(0).saturating_mul(4))
    }
}
