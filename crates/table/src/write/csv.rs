//! Columns as CSV that a spreadsheet will not run.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::ArrowError;

/// Appends `text`, behind a `'` if it would start a formula, and quoted if it needs to be.
fn push_text(line: &mut String, text: &str) {
    let guard = if is_formula(text) { "'" } else { "" };
    if text.contains([',', ';', '"', '\n', '\r', '\t']) {
        line.extend(["\"", guard, &text.replace('"', "\"\""), "\""]);
    } else {
        line.extend([guard, text]);
    }
}

/// `text` without the `'` that keeps it from being a formula in a CSV file of ours.
pub fn unguarded(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(text)
}

fn is_formula(text: &str) -> bool {
    text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r'])
        && text.parse::<f64>().is_err()
}

pub(super) fn header<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let mut line = String::new();
    for name in names {
        push_text(&mut line, name);
        line.push(',');
    }
    line.pop();
    line + "\n"
}

pub(super) fn rows(
    columns: &[&ArrayRef],
    rows: std::ops::Range<usize>,
) -> Result<String, ArrowError> {
    let options = FormatOptions::default();
    let formatters = columns.iter().map(|column| ArrayFormatter::try_new(column, &options));
    let formatters = formatters.collect::<Result<Vec<_>, _>>()?;
    let mut lines = String::new();
    for row in rows {
        for (column, formatter) in columns.iter().zip(&formatters) {
            match column.as_string_opt::<i32>() {
                Some(texts) if texts.is_valid(row) => push_text(&mut lines, texts.value(row)),
                _ => formatter.value(row).write(&mut lines)?,
            }
            lines.push(',');
        }
        lines.pop();
        lines.push('\n');
    }
    Ok(lines)
}
