//! Numbers that stand for dates, and times of day that stand for none.

use arrow_schema::{DataType, TimeUnit};
use jiff::civil::DateTime;

use super::zone::counted;
use super::{Axis, DAY, Times};
use crate::{Batches, Rows};

/// The rows that decide what a column of numbers means, however large the first batch is.
const SAMPLED_ROWS: usize = 8192;

#[derive(Clone, Copy)]
enum Meaning {
    AsItIs,
    /// Such as 202401, 20240131 or 20240131235900.
    Spelled,
    /// Time since 1970, in units of so many microseconds.
    Unix(f64),
    /// Times of day, which go on into the next day where they start again.
    Clock {
        last: f64,
        days: f64,
    },
}

/// The microseconds per unit, if `number` is a time from 1980 to 2040 in seconds or a finer unit.
fn unix_unit(number: f64) -> Option<f64> {
    [1e6, 1e3, 1.0, 1e-3].into_iter().find(|unit| (3.2e14..2.2e15).contains(&(number * unit)))
}

/// Whether `number` could count seconds, or a finer unit, since 1970.
pub fn is_unix_time(number: f64) -> bool {
    unix_unit(number).is_some()
}

fn spelled(number: f64) -> Option<f64> {
    let digits = (number.fract() == 0.0).then(|| (number as u64).to_string())?;
    let field =
        |at: usize, missing: i8| digits.get(at..at + 2).map_or(Ok(missing), str::parse).ok();
    let year = digits.get(..4)?.parse().ok().filter(|year| (1700..=2200).contains(year))?;
    let [month, day, hour, minute, second] =
        [(4, 1), (6, 1), (8, 0), (10, 0), (12, 0)].map(|(at, missing)| field(at, missing));
    let time = DateTime::new(year, month?, day?, hour?, minute?, second?, 0).ok()?;
    [6, 8, 10, 12, 14].contains(&digits.len()).then(|| counted(time))
}

fn meaning(times: &Times, is_stream: bool) -> Meaning {
    let known = times.values.iter().copied().take(SAMPLED_ROWS).filter(|time| !time.is_nan());
    let known: Vec<f64> = known.collect();
    let Some(&first) = known.first() else { return Meaning::AsItIs };
    if times.are_dated {
        let is_clock = known.iter().all(|time| (0.0..=DAY).contains(time));
        let falls = known.windows(2).filter(|pair| pair[1] < pair[0]).count();
        return match is_clock && 2 * falls < known.len() && !is_stream {
            true => Meaning::Clock { last: first, days: 0.0 },
            false => Meaning::AsItIs,
        };
    }
    // Ten digits are far more often seconds than hours, unless the hours show.
    let could_be_seconds = (1e9..1e10).contains(&first) && known.len() < 30;
    if (known.len() > 2 || is_stream)
        && !could_be_seconds
        && known.iter().all(|&number| spelled(number).is_some())
    {
        return Meaning::Spelled;
    }
    let unit = unix_unit(first).filter(|unit| known.iter().all(|&n| unix_unit(n) == Some(*unit)));
    unit.map_or(Meaning::AsItIs, Meaning::Unix)
}

/// `batches` with dates wherever their times stand for some. A stream's single rows show too little
/// to go by, so it comes with the axis of its model.
pub(crate) fn read_times(batches: Batches, stream: Option<Option<&Axis>>) -> Batches {
    let is_stream = stream.is_some();
    let mut decided =
        stream.filter(|axis| !axis.is_some_and(Axis::is_dated)).map(|_| Meaning::AsItIs);
    Box::new(batches.map(move |rows| {
        let rows = rows?;
        let Some(column) = rows.time.as_ref().filter(|_| !matches!(decided, Some(Meaning::AsItIs)))
        else {
            return Ok(rows);
        };
        let times = Times::of(column);
        let (values, dated) = (times.values.iter().copied(), |zone: Option<&str>| {
            DataType::Timestamp(TimeUnit::Microsecond, zone.map(Into::into))
        });
        let time = match decided.get_or_insert_with(|| meaning(&times, is_stream)) {
            Meaning::AsItIs => return Ok(rows),
            Meaning::Spelled => {
                Times::to_array(values.map(|n| spelled(n).unwrap_or(f64::NAN)), &dated(None))
            }
            Meaning::Unix(unit) => {
                Times::to_array(values.map(|n| (n * *unit).round()), &dated(Some("+00:00")))
            }
            Meaning::Clock { last, days } => {
                let unwrap = |time: f64| {
                    *days += f64::from(time < *last - DAY / 24.0);
                    *last = if time.is_nan() { *last } else { time };
                    time + *days * DAY
                };
                Times::to_array(values.map(unwrap), column.data_type())
            }
        };
        Ok(Rows { time: Some(time), ..rows })
    }))
}
