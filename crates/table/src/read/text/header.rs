//! Finds the header among the titles, metadata and units above a text file's data.

use std::collections::HashSet;

use super::dialect::{Row, is_remark, is_value};

/// Units that are written without brackets, in lower case and without spaces.
const UNITS: [&str; 50] = [
    "s", "sec", "ms", "us", "min", "h", "hz", "khz", "rpm", "m", "mm", "cm", "km", "ft", "g", "kg",
    "l", "v", "mv", "kv", "a", "ma", "w", "kw", "mw", "wh", "kwh", "mwh", "j", "n", "nm", "pa",
    "hpa", "kpa", "mpa", "bar", "mbar", "psi", "c", "k", "degc", "degf", "deg", "rad", "ppm", "db",
    "volts", "avg", "smp", "utc",
];

fn is_unit(cell: &str) -> bool {
    let plain = cell.to_lowercase().replace([' ', '^', '2', '3', '²', '³'], "");
    cell.starts_with(['(', '[', '°', '%', 'µ'])
        || plain.starts_with("yyyy")
        || plain.split('/').all(|part| UNITS.contains(&part))
}

/// Whether `row` is 0, 1, 2, …, perhaps after a blank: the header of unnamed columns from pandas.
pub(super) fn counts_columns(row: &Row) -> bool {
    let names = row.strip_prefix(&[String::new()]).unwrap_or(row);
    row.len() >= 3 && names.iter().enumerate().all(|(index, name)| *name == index.to_string())
}

/// The index and the `width` names of the header among the rows `above` the data.
pub(super) fn find(above: &[Row], data: &[Row], width: usize) -> Option<(usize, Row)> {
    // R writes a name for each row, and none for that column.
    let first_cells = || data.iter().map(|row| row[0].parse::<u64>().ok());
    let has_row_names = first_cells().all(|number| number.is_some())
        && first_cells().is_sorted_by(|a, b| a < b)
        || data.iter().all(|row| !is_value(&row[0]));
    let unused_last = data.iter().all(|row| row.len() != width || row[width - 1].is_empty());
    let names = |row: &Row| {
        let mut names = row.clone();
        if is_remark(&names[0]) && names.len() > width {
            names.remove(0);
        } else if is_remark(&names[0]) && names[0].len() > 1 {
            names[0] = names[0][1..].trim().into();
        }
        while names.len() > width && names.last().is_some_and(String::is_empty) {
            names.pop();
        }
        if names.len() + 1 == width && unused_last {
            names.push(String::new());
        } else if names.len() + 1 == width && has_row_names {
            names.insert(0, String::new());
        }
        // Some exports put a caption after the last name.
        let fits = names.len() == width;
        if names.len() == width + 1 && width > 1 && !names.iter().any(|name| is_value(name)) {
            names.pop();
        }
        let filled = || names.iter().filter(|name| !name.is_empty());
        let merit = Merit {
            fits,
            is_no_remark: !is_remark(&row[0]),
            is_no_units: 2 * filled().filter(|name| is_unit(name)).count() <= filled().count(),
            words: filled().filter(|name| !is_value(name)).collect::<HashSet<_>>().len(),
            names_a_time: filled()
                .any(|name| ["time", "date"].iter().any(|w| name.to_lowercase().contains(w))),
            filled: filled().count(),
        };
        (names.len() == width).then_some((merit, names))
    };
    let candidates = above.iter().enumerate().filter_map(|(at, row)| Some((at, names(row)?)));
    let (at, (_, mut names)) = candidates.max_by_key(|(_, (merit, _))| *merit)?;
    // Below a header of several rows, pandas gives the name of the index a row of its own.
    if let Some(last) = above[at + 1..].last().filter(|row| row.len() == width && width > 1)
        && last[1..].iter().all(String::is_empty)
        && !is_unit(&last[0])
        && !is_remark(&last[0])
        && at + 2 < above.len()
    {
        names[0].clone_from(&last[0]);
    }
    Some((at, names))
}

/// What makes a row the header, the weightiest first. Of equal ones the lowest is taken.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Merit {
    fits: bool,
    is_no_remark: bool,
    is_no_units: bool,
    words: usize,
    names_a_time: bool,
    filled: usize,
}
