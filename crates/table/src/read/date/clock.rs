//! The time of day in a cell, and its offset from UTC. Cells come in lower case.

/// Zones by their usual letters, with their minutes ahead of UTC.
const LETTERS: [(&str, i32); 26] = [
    ("z", 0),
    ("utc", 0),
    ("gmt", 0),
    ("wet", 0),
    ("west", 60),
    ("bst", 60),
    ("cet", 60),
    ("cest", 120),
    ("eet", 120),
    ("eest", 180),
    ("msk", 180),
    ("jst", 540),
    ("kst", 540),
    ("aest", 600),
    ("aedt", 660),
    ("nzst", 720),
    ("nzdt", 780),
    ("est", -300),
    ("edt", -240),
    ("cst", -360),
    ("cdt", -300),
    ("mst", -420),
    ("mdt", -360),
    ("pst", -480),
    ("pdt", -420),
    ("hst", -600),
];

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether `text` has numbers with only spaces between them, as the columns of a line do.
pub(super) fn has_loose_numbers(text: &str) -> bool {
    let words = || text.split_whitespace();
    words()
        .zip(words().skip(1))
        .any(|(a, b)| a.ends_with(char::is_numeric) && b.starts_with(char::is_numeric))
}

/// A cell's date, and its time with all that follows.
pub(super) fn split(cell: &str) -> (&str, &str) {
    if cell.contains(" day") {
        return ("", cell);
    }
    // 20240131T0830, whose offset may hold a colon.
    if cell.len() > 9
        && cell.get(..8).is_some_and(is_digits)
        && !cell[9..].get(..3).is_some_and(|t| t.contains(':'))
    {
        return (&cell[..8], cell[8..].trim_start_matches(['t', ' ', '_', '-', ':']));
    }
    if let Some(colon) = cell.find(':') {
        // 31/Jan/2024:08:30:00
        if cell[..colon]
            .rsplit_once('/')
            .is_some_and(|(_, year)| year.len() == 4 && is_digits(year))
        {
            return (&cell[..colon], &cell[colon + 1..]);
        }
        return cell.split_at(cell[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len());
    }
    // 31/01/2024 18.00.00 or 2024-01-31T18, after a date of one word.
    let ends_date = |&(at, c): &(usize, char)| {
        " t_".contains(c) && cell[..at].matches(['/', '-', '.']).count() == 2
    };
    let time = cell.char_indices().find(ends_date).map(|(at, _)| (&cell[..at], &cell[at + 1..]));
    time.filter(|(date, time)| {
        date.ends_with(char::is_numeric) && time.starts_with(char::is_numeric)
    })
    .unwrap_or((cell, ""))
}

/// The microseconds since midnight, and the seconds ahead of UTC if the cell says so.
pub(super) fn parse(time: &str) -> Option<(i64, Option<i32>)> {
    if has_loose_numbers(time) {
        return None;
    }
    let time = time.replace([' ', '\u{202f}'], "").replace("a.m.", "am").replace("p.m.", "pm");
    if time.is_empty() {
        return Some((0, None));
    }
    let (days, time) = match time.split_once("day") {
        Some((days, rest)) => (days.parse::<u16>().ok()?, rest.trim_start_matches(['s', ','])),
        None => (0, &*time),
    };
    // 18-00-00 has dashes that start no offset.
    let dashed = time.matches('-').count() == 2 && !time.contains(':');
    let is_clock = |c: char| c.is_ascii_digit() || ":.,".contains(c) || dashed && c == '-';
    let (digits, rest) = time.split_at(time.find(|c| !is_clock(c)).unwrap_or(time.len()));
    let (half, rest) = match rest.get(..2) {
        Some(half @ ("am" | "pm")) => (Some(half), &rest[2..]),
        _ => (None, rest),
    };
    let mut fields: Vec<&str> = digits.split([':', '.', ',', '-']).collect();
    if !fields.iter().all(|field| is_digits(field)) {
        return None;
    }
    if let 4 | 6 = fields[0].len() {
        let compact = fields.remove(0);
        fields.splice(..0, (0..compact.len()).step_by(2).map(|at| &compact[at..at + 2]));
    } else if digits.matches(':').count() == 1 && fields.len() == 3 {
        // Minutes, seconds and a fraction.
        fields.insert(0, "0");
    }
    let whole = |at: usize| fields.get(at).map_or(Ok(0), |field| field.parse::<u16>()).ok();
    let (hour, minute, second) = (whole(0)?, whole(1)?, whole(2)?);
    let fraction = fields.get(3).map_or(Ok(0.0), |f| format!("0.{f}").parse::<f64>()).ok()?;
    let hour = match half {
        Some(half) => (hour <= 12).then(|| hour % 12 + if half == "pm" { 12 } else { 0 })?,
        None => hour,
    };
    let hours = i64::from(days) * 24 + i64::from(hour);
    let seconds = (hours * 60 + i64::from(minute)) * 60 + i64::from(second);
    let is_valid =
        minute < 60 && second <= 60 && fields.len() <= 4 && (hour <= 24 || digits.contains(':'));
    is_valid.then_some((seconds * 1_000_000 + (fraction * 1e6).round() as i64, offset(rest)?))
}

/// `Some(None)` where the text gives no offset, or letters that several zones share.
fn offset(text: &str) -> Option<Option<i32>> {
    let text = text.replace(['(', ')'], "");
    let Some(sign) = text.find(['+', '-']) else {
        let known = LETTERS.iter().find(|(letters, _)| *letters == text);
        let is_zone = text.is_empty() || text.ends_with('t') && (3..=5).contains(&text.len());
        return known.map(|(_, minutes)| Some(minutes * 60)).or(is_zone.then_some(None));
    };
    let digits = text[sign + 1..].trim_end_matches(char::is_alphabetic).replace(':', "");
    let (hours, minutes) = match (digits.len(), digits.parse::<i32>().ok()?) {
        (1 | 2, hours) => (hours, 0),
        (3 | 4, both) => (both / 100, both % 100),
        _ => return None,
    };
    let seconds = (hours * 60 + minutes) * if text[sign..].starts_with('-') { -60 } else { 60 };
    (hours < 24 && minutes < 60).then_some(Some(seconds))
}
