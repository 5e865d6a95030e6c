//! The time column: reading it, checking that it runs on, and continuing it past its end.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef, Float64Array, TimestampMicrosecondArray, new_null_array};
use chrono::{DateTime, Datelike, Days, Months, NaiveDate, TimeDelta, Utc, Weekday};

use crate::{Batch, Error, Result};

/// A gap is large from this many usual steps on.
const LARGE_GAP: f64 = 5.0;
const DAY: i64 = 86_400_000_000;
/// Rows that decide whether numbers spell dates, however large the first batch is.
const SAMPLED_DATES: usize = 8192;

/// The times as numbers, NaN where missing, or `None` for a column of text.
fn numbers(times: &dyn Array) -> Option<Vec<f64>> {
    if let Some(times) = times.as_primitive_opt::<TimestampMicrosecondType>() {
        return Some(times.iter().map(|time| time.map_or(f64::NAN, |time| time as f64)).collect());
    }
    Some(times.as_primitive_opt::<Float64Type>()?.values().to_vec())
}

/// The median of the forward steps.
fn usual_step(times: &[f64]) -> Option<f64> {
    let mut gaps: Vec<f64> =
        times.windows(2).map(|t| t[1] - t[0]).filter(|&gap| gap > 0.0).collect();
    let middle = gaps.len().checked_sub(1)? / 2;
    Some(*gaps.select_nth_unstable_by(middle, f64::total_cmp).1)
}

/// Counts the places where time runs backwards or jumps, and keeps the first of each.
#[derive(Debug, Default)]
pub(crate) struct TimeCheck {
    last: Option<f64>,
    usual: Option<f64>,
    /// Whether numbers are dates such as 20240131 or 202401, as the first rows decide.
    spells_dates: Option<bool>,
    forward: usize,
    backward: (usize, Option<Error>),
    gaps: (usize, Option<Error>),
}

impl TimeCheck {
    /// The times of a batch. `clock` may hold their times of day, or their dates.
    pub fn read(
        &mut self,
        batch: &Batch,
        times: &ArrayRef,
        clock: Option<&dyn Array>,
        steps: &[usize],
    ) -> ArrayRef {
        let mut times = times.clone();
        if let Some(numbers) = times.as_primitive_opt::<Float64Type>() {
            let dates = || numbers.values().iter().map(|&number| spelled_date(number));
            if *self.spells_dates.get_or_insert_with(|| {
                numbers.len() > 2 && dates().take(SAMPLED_DATES).all(|date| date.is_some())
            }) {
                times = Arc::new(dates().collect::<TimestampMicrosecondArray>());
            }
        } else if let (Some(first), Some(second)) =
            (times.as_primitive_opt::<TimestampMicrosecondType>(), clock)
        {
            let joined =
                first.iter().zip(second.as_primitive::<TimestampMicrosecondType>()).map(|pair| {
                    match pair {
                        (Some(a), Some(b))
                            if [(a, b), (b, a)]
                                .iter()
                                .any(|(day, clock)| day % DAY == 0 && (0..DAY).contains(clock)) =>
                        {
                            a.checked_add(b)
                        }
                        (time, _) => time,
                    }
                });
            times = Arc::new(
                joined
                    .collect::<TimestampMicrosecondArray>()
                    .with_data_type(first.data_type().clone()),
            );
        }
        self.check(batch, &times, steps);
        times
    }

    fn check(&mut self, batch: &Batch, times: &dyn Array, steps: &[usize]) {
        let Some(times) = numbers(times) else { return };
        self.usual = self.usual.or_else(|| usual_step(&times[..times.len().min(1000)]));
        for (row, (&time, &step)) in times.iter().zip(steps).enumerate() {
            let gap =
                self.last.replace(time).filter(|_| step > 0).map_or(f64::NAN, |last| time - last);
            let usual_steps = self.usual.map_or(1.0, |usual| gap / usual);
            self.forward += usize::from(gap > 0.0);
            if gap < 0.0 {
                self.backward.0 += 1;
                self.backward.1.get_or_insert_with(|| batch.error(row, "time runs backwards"));
            } else if usual_steps >= LARGE_GAP {
                self.gaps.0 += 1;
                let cause = format_args!("time has a gap of {usual_steps:.0} usual steps");
                self.gaps.1.get_or_insert_with(|| batch.error(row, cause));
            }
        }
    }

    /// A warning for each kind of fault. Rows that are not in time order at all are an error.
    pub fn finish(&self) -> Result<Vec<String>> {
        if let (count @ 3.., Some(first)) = &self.backward
            && 3 * count > self.forward
        {
            let cause = "so do many other rows; sort the rows oldest first, or name the column \
                         that tells sequences apart with --sequence";
            return Err(Error::at(first, cause));
        }
        let warning = |(count, first): &(usize, Option<Error>)| {
            Some(format!(
                "{} ({count} such in all); the rows are taken as even steps",
                first.as_ref()?
            ))
        };
        Ok([&self.backward, &self.gaps].into_iter().filter_map(warning).collect())
    }
}

/// 20240131 or 202401 as a date.
fn spelled_date(number: f64) -> Option<i64> {
    let digits = match number as u32 {
        _ if number.fract() != 0.0 => return None,
        months @ 170_001..=220_012 => months * 100 + 1,
        days @ 17_000_101..=22_001_231 => days,
        _ => return None,
    };
    let date = NaiveDate::from_ymd_opt(digits as i32 / 10_000, digits / 100 % 100, digits % 100)?;
    Some(date.and_hms_opt(0, 0, 0)?.and_utc().timestamp_micros())
}

/// The `count` times after `recent`, at its usual step, and by whole months or weekdays if it goes
/// by those. They are null if the step is unknown, as where many rows share a time.
pub fn continue_times(recent: &dyn Array, count: usize) -> ArrayRef {
    let times = numbers(recent).unwrap_or_default();
    let repeats = times.windows(2).filter(|pair| pair[0] == pair[1]).count();
    let last = times.last().filter(|time| time.is_finite() && 3 * repeats < times.len());
    let (Some(&last), Some(step)) = (last, usual_step(&times)) else {
        return new_null_array(recent.data_type(), count);
    };
    let Some(stamps) = recent.as_primitive_opt::<TimestampMicrosecondType>() else {
        return Arc::new(Float64Array::from_iter_values(
            (1..=count).map(|k| last + k as f64 * step),
        ));
    };
    let past: Vec<_> =
        stamps.iter().flatten().filter_map(DateTime::from_timestamp_micros).collect();
    let Some(&last) = past.last() else { return new_null_array(recent.data_type(), count) };
    let is_weekday = |time: &DateTime<Utc>| time.weekday().number_from_monday() <= 5;
    let skips_weekends = past.iter().all(is_weekday)
        && past
            .windows(2)
            .any(|pair| pair[1].weekday() == Weekday::Mon && pair[0].weekday() == Weekday::Fri);

    let months = (step / (30.44 * DAY as f64)).round() as u32;
    let keeps_its_day = past.iter().all(|time| time.day() == last.day());
    let near_month_ends =
        past.iter().all(|time| u32::from(time.num_days_in_month()) - time.day() <= 3)
            && !(keeps_its_day && last.day() < 31);
    let is_monthly = step >= 27.0 * DAY as f64
        && (keeps_its_day
            || near_month_ends
            || times.windows(2).any(|pair| pair[1] - pair[0] != step));
    let months_later = |k: u32| {
        let later = last.checked_add_months(Months::new(months.checked_mul(k)?))?;
        let mut later =
            if near_month_ends { later.with_day(later.num_days_in_month().into())? } else { later };
        while near_month_ends
            && past.len() > 6
            && past.iter().all(is_weekday)
            && !is_weekday(&later)
        {
            later = later.checked_sub_days(Days::new(1))?;
        }
        Some(later)
    };
    let step = TimeDelta::microseconds(step as i64);
    let future: Box<dyn Iterator<Item = DateTime<Utc>>> = match is_monthly {
        true => Box::new((1..).map_while(months_later)),
        false => {
            let all = std::iter::successors(last.checked_add_signed(step), |time| {
                time.checked_add_signed(step)
            });
            Box::new(all.filter(|time| !skips_weekends || is_weekday(time)))
        }
    };
    let future =
        future.map(|time| Some(time.timestamp_micros())).chain(std::iter::repeat(None)).take(count);
    Arc::new(
        future.collect::<TimestampMicrosecondArray>().with_data_type(recent.data_type().clone()),
    )
}
