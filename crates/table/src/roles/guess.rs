//! Tells measurements from identifiers, counters and times, by their names and first values.

use std::collections::HashSet;

use sor_series::{Error, Result, Roles, Setting, Targets, is_unix_time, quoted};

use super::names::{Name, date_parts};
use crate::{Batch, ColumnType, Table};

const SAMPLED_ROWS: usize = 1000;

/// The first rows of every column that can be read.
pub(crate) struct Preview<'a> {
    pub table: &'a Table,
    /// Each column's place in the batch, and whether it was read as numbers.
    places: Vec<Option<(usize, bool)>>,
    batch: Option<Batch>,
}

impl<'a> Preview<'a> {
    pub fn new(table: &'a Table, roles: &Roles) -> Result<Self> {
        let as_read = |(index, column): (usize, &crate::Column)| {
            let name = Name::new(&column.name);
            let is_taken = roles
                .targets
                .iter()
                .chain(&roles.sequence)
                .chain(&roles.group)
                .any(|n| *n == column.name);
            match column.holds {
                ColumnType::Other => None,
                ColumnType::Number if !is_taken && !name.is_entity() && !name.is_key() => {
                    Some((index, column.holds))
                }
                // Dates are sampled as text, which needs no order of day and month.
                _ => Some((index, ColumnType::Text)),
            }
        };
        let wanted: Vec<_> = table.columns().iter().enumerate().filter_map(as_read).collect();
        let mut places = vec![None; table.columns().len()];
        for (place, &(index, to)) in wanted.iter().enumerate() {
            places[index] = Some((place, to == ColumnType::Number));
        }
        Ok(Self { table, places, batch: table.peek(&wanted, SAMPLED_ROWS).next().transpose()? })
    }

    pub(super) fn name(&self, column: usize) -> Name<'a> {
        Name::new(&self.table.columns()[column].name)
    }

    pub fn holds(&self, column: usize) -> ColumnType {
        self.table.columns()[column].holds
    }

    pub fn rows(&self) -> usize {
        self.batch.as_ref().map_or(0, Batch::rows)
    }

    /// The column's cells as text, if it was not read as numbers.
    fn texts(&self, column: usize) -> impl Iterator<Item = &str> {
        let found =
            self.batch.iter().zip(self.places[column]).filter(|(_, (_, is_number))| !is_number);
        found.flat_map(|(batch, (place, _))| batch.texts(place).iter().flatten())
    }

    /// The column's known values, if it holds numbers.
    pub fn numbers(&self, column: usize) -> Vec<f64> {
        match self.batch.as_ref().zip(self.places[column]) {
            Some((batch, (place, true))) => {
                batch.numbers(place).iter().copied().filter(|v| !v.is_nan()).collect()
            }
            _ => self.texts(column).filter_map(|cell| cell.parse().ok()).collect(),
        }
    }

    /// How many different values the column has.
    pub fn distinct(&self, column: usize) -> usize {
        match self.places[column] {
            Some((_, true)) => {
                self.numbers(column).iter().map(|v| v.to_bits()).collect::<HashSet<_>>().len()
            }
            _ => self.texts(column).collect::<HashSet<_>>().len(),
        }
    }

    fn columns(&self) -> std::ops::Range<usize> {
        0..self.places.len()
    }

    /// The column of times: of dates the one that moves most, or else numbers that tick like one.
    pub fn time(&self, is_free: impl Fn(usize) -> bool) -> Result<Option<usize>> {
        let holding =
            |holds| self.columns().filter(move |&c| self.holds(c) == holds).filter(|&c| is_free(c));
        // Beside a date, a time of day moves more and is only half of the time.
        let is_clock = |c: usize| {
            self.texts(c).take(8).all(|cell| {
                cell.len() <= 12 && cell.contains(':') || cell.starts_with("1970-01-01T")
            })
        };
        let is_beside_clock = |c: usize| {
            holding(ColumnType::Time).any(|other| {
                other.abs_diff(c) == 1
                    && (is_clock(other)
                        || self.distinct(c) == 1 && self.texts(other).all(|cell| cell.len() <= 8))
            })
        };
        let merit = |&c: &usize| {
            (
                !is_clock(c),
                is_beside_clock(c) || 2 * self.distinct(c) > self.rows(),
                self.distinct(c) > 1,
            )
        };
        if let Some(time) = holding(ColumnType::Time).rev().max_by_key(merit) {
            return Ok(Some(time));
        }
        let is_written_time = |&c: &usize| {
            self.name(c).is_time() && self.texts(c).any(|cell| cell.contains(char::is_numeric))
        };
        if let Some(column) = holding(ColumnType::Text).find(is_written_time) {
            if self.table.spelling().time_format.is_some()
                || self.texts(column).all(|cell| cell.len() == 8 && cell.parse::<u32>().is_ok())
            {
                return Ok(Some(column));
            }
            let (name, cell) = (
                quoted(self.name(column).text),
                quoted(self.texts(column).next().unwrap_or_default()),
            );
            let cause = format_args!(
                "column {name} holds times such as {cell}, which cannot be read; give their pattern"
            );
            return Err(Error::new(self.table.path(), cause).settled_by(Setting::TimeFormat));
        }
        let is_alone = self.columns().filter(|&c| self.holds(c) == ColumnType::Number).count() == 1;
        let is_year = |&c: &usize| {
            !date_parts(self.table, c).is_empty()
                && self.numbers(c).iter().all(|year| (1700.0..=2200.0).contains(year))
        };
        if let Some(year) = holding(ColumnType::Number).find(is_year) {
            return Ok(Some(year));
        }
        let ticks =
            |&c: &usize| is_time(&self.name(c), &self.numbers(c)) && is_ordered(&self.numbers(c));
        Ok(holding(ColumnType::Number).filter(|_| !is_alone).find(ticks))
    }

    /// A column of whole numbers that mostly rise by one.
    pub fn counter(&self, is_free: impl Fn(usize) -> bool) -> Option<usize> {
        let counts = |&c: &usize| {
            self.holds(c) == ColumnType::Number && is_free(c) && rises_by_one(&self.numbers(c))
        };
        let (restarting, rising): (Vec<_>, Vec<_>) =
            self.columns().filter(counts).partition(|&c| !self.numbers(c).is_sorted());
        restarting.into_iter().chain(rising).next()
    }

    /// Makes inputs of the numeric columns that measure something, and returns the rest with reasons.
    pub fn inputs(&self, roles: &mut Roles, targets: Targets) -> Vec<String> {
        let is_alone = self.columns().filter(|&c| self.holds(c) == ColumnType::Number).count() == 1;
        let has_sequences = !roles.sequence.is_empty() || self.table.files().len() > 1;
        let parts = roles
            .time
            .iter()
            .filter_map(|time| self.table.find(time))
            .flat_map(|time| date_parts(self.table, time));
        let (parts, mut ignored) = (Vec::from_iter(parts), Vec::new());
        for (index, column) in self.table.columns().iter().enumerate() {
            let (name, values) = (self.name(index), self.numbers(index));
            let is_place = roles
                .sequence
                .iter()
                .chain(&roles.time)
                .chain(&roles.group)
                .any(|n| *n == column.name);
            let is_target = roles.targets.contains(&column.name);
            // Gaps in time make our own steps jump.
            let is_step = || {
                name.is(&["step"])
                    && values.windows(2).all(|v| v[1] > v[0] || v[1] <= 1.0)
                    && values.iter().all(|v| v.fract() == 0.0)
            };
            let reason = match column.holds {
                // Targets keep their place among the inputs, for a forecast.
                ColumnType::Number if is_target || roles.known.contains(&column.name) => None,
                _ if is_place || is_target || parts.contains(&index) => continue,
                ColumnType::Number if is_step() => continue,
                ColumnType::Number if column.name == "step" => {
                    Some("that name is kept for a row's place in its sequence")
                }
                ColumnType::Number if name.is_identifier() => Some("an index or identifier"),
                ColumnType::Number if is_alone => None,
                ColumnType::Number if is_time(&name, &values) => Some("times"),
                // What counts within each sequence is the age of a machine, which is no use to forecast.
                ColumnType::Number
                    if has_sequences && rises_by_one(&values) && !name.is_cycle() =>
                {
                    (name.counts() || targets == Targets::Future || values[0] > 1.0)
                        .then_some("it counts the rows")
                }
                ColumnType::Number => counts_rows(&values).then_some("it counts the rows"),
                ColumnType::Text | ColumnType::Key => Some("text"),
                ColumnType::Time => Some("times"),
                ColumnType::Other => Some("no numbers"),
            };
            match reason {
                Some(reason) => ignored.push(format!("{} ({reason})", quoted(&column.name))),
                None => roles.inputs.push(column.name.clone()),
            }
        }
        ignored
    }
}

/// Whether nine in ten of the gaps between neighbouring values pass `test`.
fn mostly(values: &[f64], test: impl Fn(f64) -> bool) -> bool {
    let passing = values.windows(2).filter(|pair| test(pair[1] - pair[0])).count();
    values.len() > 1 && 10 * passing >= 9 * (values.len() - 1)
}

/// Short series stacked on each other step back more often.
fn is_ordered(values: &[f64]) -> bool {
    let share =
        |sign: f64| values.windows(2).filter(|pair| sign * (pair[1] - pair[0]) >= 0.0).count();
    values.len() > 1 && 4 * share(1.0).max(share(-1.0)) >= 3 * (values.len() - 1)
}

fn is_time(name: &Name, values: &[f64]) -> bool {
    let runs =
        (values.is_sorted() || values.iter().rev().is_sorted()) && values.first() != values.last();
    // `T` is as often a temperature, and a day of the month starts again.
    let may_restart = name.text != "T" && !name.is_cycle();
    let ticks = mostly(values, |gap| gap > 0.0) && (runs || may_restart)
        || runs && name.text != "T" && mostly(values, |gap| gap < 0.0);
    // A meter rises too, but not by even steps.
    let is_even = || {
        let mut gaps: Vec<f64> =
            values.windows(2).map(|pair| pair[1] - pair[0]).filter(|gap| *gap != 0.0).collect();
        let middle = gaps.len() / 2;
        let usual = *gaps.select_nth_unstable_by(middle, f64::total_cmp).1;
        4 * gaps.iter().filter(|gap| (*gap / usual - 1.0).abs() < 0.02).count() >= 3 * gaps.len()
    };
    let since_1970 = values.len() > 4 && values.iter().all(|&value| is_unix_time(value));
    let is_month = |value: &f64| {
        (170_001.0..220_013.0).contains(value) && (1.0..=12.0).contains(&(value % 100.0))
    };
    name.is_time()
        || name.is(&["year"])
            && (runs
                || [1.0, -1.0].iter().any(|sign| mostly(values, |gap| sign * gap >= 0.0))
                    && values.first() != values.last())
        || name.is_cycle() && !values.is_empty() && values.iter().all(is_month)
        || name.hints_at_time() && (ticks || since_1970)
        || since_1970 && runs && is_even()
}

fn rises_by_one(values: &[f64]) -> bool {
    values.len() >= 5
        && values.iter().all(|value| value.fract() == 0.0)
        && mostly(values, |gap| gap == 1.0)
}

/// Values that always change by the same amount, or whole numbers that rise, mostly by one.
fn counts_rows(values: &[f64]) -> bool {
    let [first, second, _, _, _, ..] = *values else { return false };
    let even = |pair: &[f64]| {
        (pair[1] - pair[0] - (second - first)).abs() <= 1e-6 * (second - first).abs()
    };
    second != first && values.windows(2).all(even) || rises_by_one(values) && values.is_sorted()
}
