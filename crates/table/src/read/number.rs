//! Numbers and labels as people write them.

use std::borrow::Cow;

/// The mark between the whole part and the fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Decimal {
    Point,
    Comma,
    /// Either, where the cell itself leaves no doubt.
    Unknown,
}

/// Whether a trimmed cell stands for no value. `none` and `-` are left to numbers, since they make
/// good labels.
pub(super) fn is_missing(cell: &str) -> bool {
    const WORDS: [&str; 8] = ["", "na", "nan", "n/a", "#n/a", "null", "<na>", "?"];
    cell.len() <= 4 && WORDS.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// The value of a cell that is written as programs write numbers, which most are.
#[inline]
pub(super) fn plain(cell: &[u8], decimal: Decimal) -> Option<f64> {
    fast_float2::parse(cell).ok().filter(|_| decimal != Decimal::Comma || !cell.contains(&b'.'))
}

/// The value of a trimmed cell: NaN if it is missing, and `None` if it is not a number.
pub(super) fn parse(cell: &str, decimal: Decimal) -> Option<f64> {
    if let Some(value) = plain(cell.as_bytes(), decimal) {
        return Some(value);
    }
    if is_missing(cell) || cell == "-" || cell.eq_ignore_ascii_case("none") {
        return Some(f64::NAN);
    }
    if let Some(truth) = ["false", "true"].iter().position(|word| cell.eq_ignore_ascii_case(word)) {
        return Some(truth as f64);
    }
    match decimal {
        Decimal::Point => with_marks(cell, '.', ','),
        Decimal::Comma => with_marks(cell, ',', '.'),
        Decimal::Unknown => parse(cell, evidence(cell)?),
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
