//! Tells measurements from identifiers, counters and times, by their names and first values.

use std::collections::HashSet;

use crate::error::quoted;
use crate::{Batch, Cell, ColumnType, Error, Result, Roles, Table};

const SAMPLED_ROWS: usize = 1000;
const TIMES: [&str; 4] = ["time", "timestamp", "date", "datetime"];
const CLOCKS: [&str; 12] = [
    "t", "ts", "epoch", "elapsed", "year", "day", "sec", "secs", "seconds", "ms", "millis",
    "unixtime",
];
/// Places in a cycle, which are worth reading although they count.
const CYCLES: [&str; 8] =
    ["month", "quarter", "week", "weekday", "day", "hour", "minute", "period"];
const INDICES: [&str; 9] =
    ["index", "idx", "row", "rowid", "rownames", "row names", "unnamed 0", "level 0", "subject"];

/// Makes inputs of the numeric columns that measure something, and returns the rest with reasons.
pub(crate) fn inputs_and_time(table: &Table, roles: &mut Roles) -> Result<Vec<String>> {
    let columns = table.columns();
    let readable = |&index: &usize| columns[index].holds != ColumnType::Other;
    // Dates are sampled as text, which needs no order of day and month.
    let as_read = |index: usize| match columns[index].holds {
        ColumnType::Number
            if !is_identifier(&columns[index].name)
                && !roles.is_place_or_target(&columns[index].name) =>
        {
            ColumnType::Number
        }
        _ => ColumnType::Text,
    };
    let wanted: Vec<_> =
        (0..columns.len()).filter(readable).map(|index| (index, as_read(index))).collect();
    let sample = table.sample(wanted.clone(), SAMPLED_ROWS)?;
    let place =
        |index: usize| wanted.binary_search_by_key(&index, |(index, _)| *index).unwrap_or(0);
    let is_alone =
        wanted.iter().filter(|(index, _)| columns[*index].holds == ColumnType::Number).count() == 1;

    roles.time = roles
        .time
        .take()
        .or_else(|| Some(columns.iter().find(|c| c.holds == ColumnType::Time)?.name.clone()));
    let mut ignored = Vec::new();
    for (index, column) in columns.iter().enumerate() {
        let name = &column.name;
        let is_sampled = readable(&index) && wanted[place(index)].1 == ColumnType::Number;
        let values = sample
            .as_ref()
            .filter(|_| is_sampled)
            .map_or(&[][..], |sample| sample.numbers(place(index)));
        let reason = match column.holds {
            // Targets keep their place among the inputs, for a forecast.
            ColumnType::Number if roles.targets.contains(name) => None,
            _ if roles.is_place_or_target(name) => continue,
            ColumnType::Number
                if name.eq_ignore_ascii_case("step")
                    && values.windows(2).all(|v| v[1] == v[0] + 1.0 || v[1] <= 1.0) =>
            {
                continue;
            }
            ColumnType::Number if name == "step" => {
                Some("that name is kept for a row's place in its sequence")
            }
            ColumnType::Number if is_identifier(name) => Some("an index or identifier"),
            ColumnType::Number if is_alone => None,
            ColumnType::Number
                if is_time(name, values) && roles.time.is_none() && is_ordered(values) =>
            {
                roles.time = Some(name.clone());
                continue;
            }
            ColumnType::Number if is_time(name, values) => Some("times"),
            ColumnType::Number => {
                is_counter(name, values, roles.sequence.is_some()).then_some("it counts the rows")
            }
            ColumnType::Text => Some("text"),
            ColumnType::Time => Some("times"),
            ColumnType::Other => Some("no numbers"),
        };
        match reason {
            Some(reason) => ignored.push(format!("{} ({reason})", quoted(name))),
            None => roles.inputs.push(name.clone()),
        }
    }

    if let (Some(sample), Some(time), None) =
        (&sample, roles.time.as_ref().and_then(|name| table.find(name)), &roles.sequence)
    {
        let could_name_series = |&index: &usize| {
            let counts = words(&columns[index].name).iter().any(|word| {
                CYCLES.contains(&&**word) || CLOCKS.contains(&&**word) || word == "sample"
            });
            columns[index].holds != ColumnType::Time && !counts
        };
        let mut others = wanted.iter().map(|(index, _)| *index).filter(could_name_series);
        if let Some(index) = others.find(|&index| interleaves(sample, place(time), place(index))) {
            let name = quoted(&columns[index].name);
            let cause = format_args!(
                "has a row for each {name} at each time; sort it by {name}, and name that column with --sequence"
            );
            return Err(Error::new(table.path(), cause));
        }
    }
    Ok(ignored)
}

impl Roles {
    fn is_place_or_target(&self, name: &String) -> bool {
        self.targets.iter().chain(&self.sequence).chain(&self.time).any(|other| other == name)
    }
}

/// Whether the same few values of `column` come once each at every time.
fn interleaves(sample: &Batch, time: usize, column: usize) -> bool {
    let cells =
        |column: usize| (0..sample.rows()).map(move |row| Cell::of(&sample.columns[column], row));
    let times: Vec<Cell> = cells(time).collect();
    let groups: Vec<usize> = times.chunk_by(|a, b| a == b).map(<[_]>::len).collect();
    if groups.len() < 3 || 3 * groups.len() > 2 * times.len() {
        return false;
    }
    let values: Vec<String> = cells(column).map(|cell| format!("{cell:?}")).collect();
    let distinct = |values: &[String]| values.iter().collect::<HashSet<_>>().len();
    let mut rest = &values[..];
    Some(&distinct(&values)) == groups.iter().max()
        && groups.iter().all(|&size| rest.split_off(..size).map(distinct) == Some(size))
}

fn words(name: &str) -> Vec<String> {
    name.split(|c: char| !c.is_alphanumeric())
        .filter(|w| !w.is_empty())
        .map(str::to_lowercase)
        .collect()
}

fn is_identifier(name: &str) -> bool {
    let words = words(name);
    let stem = name.strip_suffix("ID").or(name.strip_suffix("Id"));
    stem.is_some_and(|stem| stem.ends_with(char::is_lowercase))
        || ["", "#"].contains(&name.trim())
        || words.iter().any(|word| word == "id" || word == "uuid")
        || name.starts_with("__index_level_")
        || INDICES.contains(&&*words.join(" "))
}

/// Whether nine in ten of the gaps between neighbouring values pass `test`.
fn mostly(values: &[f64], test: impl Fn(f64) -> bool) -> bool {
    let passing = values.windows(2).filter(|pair| test(pair[1] - pair[0])).count();
    values.len() > 1 && 10 * passing >= 9 * (values.len() - 1)
}

/// Newest first counts too, so that such a file is refused for it and not learned backwards.
fn is_ordered(values: &[f64]) -> bool {
    mostly(values, |gap| gap >= 0.0) || mostly(values, |gap| gap <= 0.0)
}

fn is_time(name: &str, values: &[f64]) -> bool {
    let words = words(name);
    let hints = words.iter().any(|word| TIMES.contains(&&**word) || CLOCKS.contains(&&**word));
    let runs =
        (values.is_sorted() || values.iter().rev().is_sorted()) && values.first() != values.last();
    // `T` is as often a temperature, and a day of the month starts again.
    let may_restart = name != "T" && !words.iter().any(|word| CYCLES.contains(&&**word));
    let ticks = mostly(values, |gap| gap > 0.0) && (runs || may_restart)
        || runs && name != "T" && mostly(values, |gap| gap < 0.0);
    let since_1970 = values.len() > 4 && values.iter().all(|&value| value > 1e9);
    matches!(&words[..], [word] if TIMES.contains(&&**word) || word == "year" && runs)
        || hints && ticks
        || since_1970 && runs
}

/// Values that always change by the same amount, or whole numbers that mostly rise by one. Those
/// may start again only with a sequence.
fn is_counter(name: &str, values: &[f64], has_sequences: bool) -> bool {
    let [first, second, _, _, _, ..] = *values else { return false };
    let even = |pair: &[f64]| {
        (pair[1] - pair[0] - (second - first)).abs() <= 1e-6 * (second - first).abs()
    };
    let may_restart = has_sequences && !words(name).iter().any(|word| CYCLES.contains(&&**word));
    let whole = values.iter().all(|value| value.fract() == 0.0);
    second != first && values.windows(2).all(even)
        || whole && mostly(values, |gap| gap == 1.0) && (may_restart || values.is_sorted())
}
