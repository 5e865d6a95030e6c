//! Numbers and labels as people write them.

use std::borrow::Cow;

use sor_series::Setting;

use crate::Decimal;

/// Words that stand for no number, beside those that stand for no value of any kind.
const NO_NUMBER: [&str; 13] = [
    ".",
    "-",
    "--",
    "---",
    "..",
    "none",
    "nil",
    "n.a.",
    "missing",
    "unknown",
    "unavailable",
    "#div/0!",
    "#value!",
];

/// Whether a trimmed cell stands for no value. `none` and `-` are left to numbers, since they make
/// good labels.
pub(super) fn is_missing(cell: &str) -> bool {
    const WORDS: [&str; 10] = ["", "\\N", "nat", "na", "nan", "n/a", "#n/a", "null", "<na>", "?"];
    cell.len() <= 4 && WORDS.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// The value of a cell that is written as programs write numbers, which most are.
#[inline]
pub(super) fn plain(cell: &[u8], decimal: Option<Decimal>) -> Option<f64> {
    fast_float2::parse(cell)
        .ok()
        .filter(|_| decimal != Some(Decimal::Comma) || !cell.contains(&b'.'))
}

/// The value of a trimmed cell: NaN if it is missing, and `None` if it is not a number. With
/// no `decimal` mark given, either will do where the cell itself leaves no doubt.
pub(super) fn parse(cell: &str, decimal: Option<Decimal>) -> Option<f64> {
    if let Some(value) = plain(cell.as_bytes(), decimal) {
        return Some(value);
    }
    if is_missing(cell) || NO_NUMBER.iter().any(|word| cell.eq_ignore_ascii_case(word)) {
        return Some(f64::NAN);
    }
    if let Some(truth) = ["false", "true"].iter().position(|word| cell.eq_ignore_ascii_case(word)) {
        return Some(truth as f64);
    }
    match decimal {
        Some(Decimal::Point) => with_marks(cell, '.', ','),
        Some(Decimal::Comma) => with_marks(cell, ',', '.'),
        None => parse(cell, Some(evidence(cell)?)),
    }
}

/// The decimal mark that `cell` proves, by being a number under only one of them.
pub(super) fn evidence(cell: &str) -> Option<Decimal> {
    match (with_marks(cell, '.', ','), with_marks(cell, ',', '.')) {
        (Some(_), None) => Some(Decimal::Point),
        (None, Some(_)) => Some(Decimal::Comma),
        (Some(a), Some(b)) if a == b && cell.parse::<f64>().is_err() => Some(Decimal::Point),
        _ => None,
    }
}

/// Parses with the decimal mark `mark`, and thousands set apart by `group`, a space or `'`.
fn with_marks(cell: &str, mark: char, group: char) -> Option<f64> {
    let digits = cell.trim_start_matches(['-', '−', '+']);
    let sign = &cell[..cell.len() - digits.len()];
    if !digits.starts_with(|c: char| c.is_ascii_digit() || c == mark) {
        return None;
    }
    let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
    let groups: Vec<_> = whole.split([group, ' ', '\u{a0}', '\u{202f}', '\'']).collect();
    let grouped = (1..=3).contains(&groups[0].len())
        && !whole.starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3);
    if groups.len() > 1 && !grouped {
        return None;
    }
    let point = if fraction.is_empty() { "" } else { "." };
    format!("{sign}{}{point}{fraction}", groups.concat()).replace('−', "-").parse().ok()
}

/// One spelling for a label, so that `1`, `1.0` and `1,0` are one class, as are `TRUE` and `true`.
pub(crate) fn canonical_label(label: &str) -> Cow<'_, str> {
    let label = label.trim();
    if let Some(word) = ["true", "false"].iter().find(|word| label.eq_ignore_ascii_case(word)) {
        return Cow::Borrowed(word);
    }
    if label.contains(['.', ','])
        && let Ok(value) = label.replace(',', ".").parse::<f64>()
        && value.fract() == 0.0
        && value.abs() < 1e15
    {
        return Cow::Owned((value as i64).to_string());
    }
    Cow::Borrowed(label)
}

/// Why `cell` is not taken as a number, and what would settle it.
pub(super) fn why_not(cell: &str) -> (&'static str, Setting) {
    let is_number = |mark| !cell.is_empty() && parse(cell, Some(mark)).is_some();
    match [Decimal::Point, Decimal::Comma].map(is_number) {
        [false, false] => {
            ("is not a number; correct it, or say that it stands for none", Setting::Missing)
        }
        [true, true] => (
            "could have a decimal comma or a thousands separator; give the decimal mark",
            Setting::Decimal,
        ),
        _ => (
            "has another decimal mark than the rest of the file; correct it, or give the mark",
            Setting::Decimal,
        ),
    }
}

/// An identifier as it is written, but for the `.0` that whole numbers gain in a column of floats.
pub(super) fn key(id: &str) -> Option<&str> {
    let whole = id.strip_suffix(".0").filter(|whole| whole.parse::<i64>().is_ok());
    Some(whole.unwrap_or(id)).filter(|id| !id.is_empty())
}
