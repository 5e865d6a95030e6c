//! The ticks of an axis of dates. Times are microseconds since 1970, as the wall clock shows them.

use std::ops::Range;

use chrono::{DateTime, Datelike, NaiveDate};
use sor_series::DAY;

/// At most about `room` round times within `range`.
pub(crate) fn ticks(range: &Range<f64>, room: usize) -> Vec<f64> {
    const SECONDS: [u32; 17] = [
        1, 5, 15, 30, 60, 300, 900, 1800, 3600, 10_800, 21_600, 43_200, 86_400, 172_800, 345_600,
        604_800, 1_209_600,
    ];
    const MONTHS: [i32; 11] = [1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 6000];
    let least = (range.end - range.start) / room.max(2) as f64;
    if let Some(step) =
        SECONDS.map(|seconds| f64::from(seconds) * 1e6).into_iter().find(|step| *step >= least)
    {
        return ((range.start / step).ceil() as i64..=(range.end / step).floor() as i64)
            .map(|tick| tick as f64 * step)
            .collect();
    }
    let step = MONTHS
        .into_iter()
        .find(|&months| f64::from(months) * 30.0 * DAY >= least)
        .unwrap_or(600_000);
    let month = |time: f64| {
        DateTime::from_timestamp_micros(time as i64)
            .map_or(0, |own| own.year() * 12 + own.month0() as i32)
    };
    let first_day = |month: i32| {
        NaiveDate::from_ymd_opt(month.div_euclid(12), month.rem_euclid(12) as u32 + 1, 1)?
            .and_hms_opt(0, 0, 0)
    };
    let days = (month(range.start) / step..=month(range.end) / step)
        .filter_map(|tick| first_day(tick * step));
    days.map(|day| day.and_utc().timestamp_micros() as f64)
        .filter(|tick| range.contains(tick))
        .collect()
}

/// A tick's text, as exact as its axis needs.
pub(crate) fn label(tick: f64, range: &Range<f64>) -> String {
    let format = match (range.end - range.start) / DAY {
        days if days > 400.0 => "%Y-%m",
        _ if tick % DAY == 0.0 => "%Y-%m-%d",
        days if days > 0.02 => "%m-%d %H:%M",
        _ => "%H:%M:%S",
    };
    DateTime::from_timestamp_micros(tick as i64)
        .map_or(String::new(), |time| time.naive_utc().format(format).to_string())
}
