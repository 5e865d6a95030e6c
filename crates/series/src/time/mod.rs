//! Time as an axis: reading it, finding its step and calendar, and continuing it.

mod axis;
mod infer;
mod numbers;
mod zone;

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef, Float64Array, StringArray, TimestampMicrosecondArray};
use arrow_schema::DataType;

pub use self::axis::{Axis, MonthDay};
pub(crate) use self::infer::Gaps;
pub use self::numbers::is_unix_time;
pub(crate) use self::numbers::read_times;
pub use self::zone::Zone;

/// A day in microseconds, the unit of all dated times.
pub const DAY: f64 = 86_400e6;

/// A column of times as numbers.
#[derive(Clone, Debug)]
pub struct Times {
    /// Microseconds since 1970, or the column's own numbers. NaN where one is missing.
    pub values: Vec<f64>,
    /// The zone of dated times.
    pub zone: Zone,
    /// Whether they are dates, and not plain numbers.
    pub are_dated: bool,
}

impl Times {
    /// Reads a `Timestamp` column in microseconds, or a `Float64` one.
    pub fn of(column: &dyn Array) -> Self {
        let stamps = column.as_primitive_opt::<TimestampMicrosecondType>();
        let mut values: Vec<f64> = match stamps {
            Some(stamps) => stamps.values().iter().map(|&time| time as f64).collect(),
            None => column.as_primitive::<Float64Type>().values().to_vec(),
        };
        if column.null_count() > 0 {
            (0..values.len()).filter(|&row| column.is_null(row)).for_each(|r| values[r] = f64::NAN);
        }
        let zone = stamps.and_then(|stamps| Zone::named(stamps.timezone()?)).unwrap_or_default();
        Self { values, zone, are_dated: stamps.is_some() }
    }

    /// `values` as a column of `kind`, with null for NaN.
    pub fn to_array(values: impl IntoIterator<Item = f64>, kind: &DataType) -> ArrayRef {
        let known = values.into_iter().map(|time| time.is_finite().then_some(time));
        if *kind == DataType::Float64 {
            return Arc::new(known.collect::<Float64Array>());
        }
        let stamps: TimestampMicrosecondArray = known.map(|time| Some(time? as i64)).collect();
        Arc::new(stamps.with_data_type(kind.clone()))
    }

    /// What the clock on the wall shows at `row`, if the times are dates.
    pub fn wall(&self, row: usize) -> Option<f64> {
        Some(self.zone.wall(self.values[row])).filter(|time| self.are_dated && !time.is_nan())
    }
}

/// Times with a zone as ISO 8601 text, each with its offset from UTC.
pub fn written_times(column: &dyn Array) -> StringArray {
    let micros = DataType::Timestamp(arrow_schema::TimeUnit::Microsecond, None);
    let zone = match column.data_type() {
        DataType::Timestamp(_, Some(name)) => Zone::named(name).unwrap_or_default(),
        _ => Zone::default(),
    };
    let stamps = arrow_cast::cast(column, &micros).expect("times to times");
    Times::of(&stamps).values.into_iter().map(|time| zone.write(time)).collect()
}
