//! What a user can say about how a file is written, where the file leaves it open.

use serde::{Deserialize, Serialize};

/// How a file is written. Whatever is left out is worked out from the file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spelling {
    /// What 01/02/2024 means.
    pub dates: Option<DateOrder>,
    /// The order to take where the file allows several: that of a model's training data.
    pub usual_dates: Option<DateOrder>,
    /// The pattern of the times, such as `%d %b %Y %H.%M`.
    pub time_format: Option<String>,
    /// The encoding of text that is not UTF-8, such as `windows-1252`.
    pub encoding: Option<String>,
    /// The line that names the columns, from 1, or 0 if there is none.
    pub header_line: Option<usize>,
    /// More words and numbers that stand for no value.
    pub missing: Vec<String>,
    /// The decimal mark.
    pub decimal: Option<Decimal>,
    /// The mark to take where the file allows both: that of a model's training data.
    pub usual_decimal: Option<Decimal>,
}

impl Spelling {
    /// This, with whatever it leaves out taken from `earlier`.
    pub fn or(self, earlier: Self) -> Self {
        Self {
            dates: self.dates.or(earlier.dates),
            usual_dates: self.usual_dates.or(earlier.usual_dates),
            time_format: self.time_format.or(earlier.time_format),
            encoding: self.encoding.or(earlier.encoding),
            header_line: self.header_line.or(earlier.header_line),
            missing: if self.missing.is_empty() { earlier.missing } else { self.missing },
            decimal: self.decimal.or(earlier.decimal),
            usual_decimal: self.usual_decimal.or(earlier.usual_decimal),
        }
    }

    pub(crate) fn calls_missing(&self, cell: &str) -> bool {
        self.missing.iter().any(|word| word.eq_ignore_ascii_case(cell))
    }
}

/// Which comes first in a date such as 01/02/03.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DateOrder {
    /// 1 February 2003.
    DayFirst,
    /// 2 January 2003.
    MonthFirst,
    /// 3 February 2001.
    YearFirst,
}

/// The mark between the whole part of a number and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}
