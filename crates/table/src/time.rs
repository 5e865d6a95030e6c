//! The time column: checking that it runs on, and continuing it past its end.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef, Float64Array, TimestampMicrosecondArray, new_null_array};
use chrono::{DateTime, Datelike, Days, Months};

use crate::{Batch, Error, Result};

/// A gap is large from this many usual steps on.
const LARGE_GAP: f64 = 5.0;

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
    forward: usize,
    backward: (usize, Option<Error>),
    gaps: (usize, Option<Error>),
}

impl TimeCheck {
    pub fn see(&mut self, batch: &Batch, times: &dyn Array, steps: &[usize]) {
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

/// The `count` times after `recent`, at its usual step: whole months if it keeps to one day of the
/// month, or to month ends. They are null if the step is unknown.
pub fn continue_times(recent: &dyn Array, count: usize) -> ArrayRef {
    let times = numbers(recent).unwrap_or_default();
    let (Some(&last), Some(step)) =
        (times.last().filter(|time| time.is_finite()), usual_step(&times))
    else {
        return new_null_array(recent.data_type(), count);
    };
    let Some(stamps) = recent.as_primitive_opt::<TimestampMicrosecondType>() else {
        return Arc::new(Float64Array::from_iter_values(
            (1..=count).map(|k| last + k as f64 * step),
        ));
    };
    let last = stamps.value(stamps.len() - 1);
    let months = (step / (30.44 * 86_400e6)).round() as u32;
    // A month's end is the day before its next month's first.
    let shift = [0, 1].map(Days::new).into_iter().find(|&shift| {
        let day =
            |time| Some(DateTime::from_timestamp_micros(time)?.checked_add_days(shift)?.day());
        months > 0 && stamps.iter().flatten().all(|time| day(time) == day(last))
    });
    let future = (1..=count).map(|k| match shift {
        Some(shift) => {
            let start = DateTime::from_timestamp_micros(last)?.checked_add_days(shift)?;
            let later = start.checked_add_months(Months::new(months.checked_mul(k as u32)?))?;
            Some(later.checked_sub_days(shift)?.timestamp_micros())
        }
        None => last.checked_add((step as i64).checked_mul(k as i64)?),
    });
    Arc::new(future.collect::<TimestampMicrosecondArray>())
}
