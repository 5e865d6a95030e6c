//! Works out how a column writes its times: the order of its fields, its century and its zone.

use chrono::{DateTime, Datelike};
use sor_series::{DAY, Zone};

use super::DateForm;
use crate::{DateOrder, Spelling};

const YEAR: i64 = 365 * DAY as i64;
/// Cells that must show a constant offset of zero for a column to count as UTC.
const ENOUGH_FOR_UTC: usize = 2000;

/// The ways to read a cell such as 10.11.12, the likeliest first.
pub(super) fn readings(form: &DateForm) -> [DateForm; 4] {
    let with = |order, is_clock| DateForm { order, is_clock, ..form.clone() };
    [
        with(DateOrder::DayFirst, false),
        with(DateOrder::MonthFirst, false),
        with(DateOrder::YearFirst, false),
        with(DateOrder::DayFirst, true),
    ]
}

/// One reading of a column, and the gaps that it puts between the rows.
struct Hypothesis {
    form: DateForm,
    first: Option<i64>,
    last: Option<i64>,
    least: u64,
    greatest: u64,
}

impl Hypothesis {
    fn see(&mut self, time: i64) {
        let first = *self.first.get_or_insert(time);
        let Some(last) = self.last.replace(time) else { return };
        let year = |time| DateTime::from_timestamp_micros(time).map_or(0, |time| time.year());
        // Years of two digits have run over the end of their hundred.
        if (98..=100).contains(&((time - last).abs() / YEAR)) {
            self.form.century = if time < last { year(first) - 100 } else { year(first) - 99 };
            self.form.century += 100 * i32::from(self.form.century < 1850);
        } else if time != last {
            let gap = time.abs_diff(last);
            (self.least, self.greatest) = (self.least.min(gap), self.greatest.max(gap));
        }
    }

    /// A wrong order puts jumps of a month or a year between short steps.
    fn is_even(&self) -> bool {
        self.greatest < (7 * DAY as u64).max(self.least.saturating_mul(4))
    }
}

/// The offsets from UTC that a column shows, on both sides of each change.
#[derive(Default)]
struct Offsets {
    seen: Vec<(i64, i32)>,
    changes: usize,
    cells: usize,
    name: Option<String>,
    is_settled: bool,
}

impl Offsets {
    fn see(&mut self, cell: &str, form: &DateForm) {
        let Some(moment) = form.moment(cell).filter(|_| !self.is_settled) else { return };
        self.cells += 1;
        let (Some(offset), None) = (moment.offset, &moment.zone) else {
            (self.name, self.is_settled) = (moment.zone, true);
            return;
        };
        match &mut self.seen[..] {
            [.., (_, a), last] if *a == offset && last.1 == offset => last.0 = moment.instant(),
            seen => {
                self.changes += usize::from(seen.last().is_some_and(|last| last.1 != offset));
                self.seen.push((moment.instant(), offset));
            }
        }
        let is_utc = offset == 0 && (cell.ends_with(['Z', 'z']) || self.cells >= ENOUGH_FOR_UTC);
        self.is_settled = self.changes >= 2
            || self.changes == 0 && (is_utc || (moment.instant() - self.seen[0].0).abs() > YEAR);
    }

    fn zone(self) -> Option<String> {
        let has_offsets = !self.seen.is_empty();
        self.name.or_else(|| Zone::name_of(&self.seen)).or(has_offsets.then(|| "+00:00".into()))
    }
}

/// The form that a column's `cells` prove, or else the only one under which they are evenly spaced.
/// If that leaves several, the error is the first cell that they read differently.
pub(crate) fn infer(
    cells: impl Iterator<Item = String>,
    spelling: &Spelling,
) -> Result<DateForm, String> {
    let plain = DateForm { pattern: spelling.time_format.clone(), ..DateForm::default() };
    let allowed = |form: &DateForm| form.is_clock || spelling.dates.is_none_or(|o| o == form.order);
    let start = |form| Hypothesis { form, first: None, last: None, least: u64::MAX, greatest: 0 };
    let mut open: Vec<Hypothesis> =
        readings(&plain).into_iter().filter(allowed).map(start).collect();
    let mut shows_order = false;
    let (mut ambiguous, mut offsets, mut last) = (None, Offsets::default(), String::new());
    for cell in cells {
        // Of many cells that end alike, a few show all that there is to know of the zone.
        let is_alike =
            |count: usize| cell.len() == last.len() && cell.get(..count) == last.get(..count);
        if cell == last || open.len() == 1 && is_alike(10) && cell.get(19..) == last.get(19..) {
            offsets.cells += 1;
            continue;
        }
        let fixed =
            |reading: &Hypothesis| DateForm { century: plain.century, ..reading.form.clone() };
        let times: Vec<Option<i64>> =
            open.iter().map(|reading| fixed(reading).parse(&cell)).collect();
        // A cell that is no time at all gets its error when it is read.
        let Some(time) = times.iter().flatten().next() else { continue };
        let agree = times.iter().flatten().all(|other| other == time);
        ambiguous = ambiguous.or_else(|| (!agree).then(|| cell.clone()));
        let mut each = times.iter();
        open.retain_mut(|reading| {
            each.next().and_then(|time| *time).map(|t| reading.see(t)).is_some()
        });
        offsets.see(&cell, &open[0].form);
        let mut numbers = cell.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty());
        let has_year = numbers.clone().take(3).any(|run| run.len() >= 4);
        let has_no_order = numbers.next().is_some_and(|run| run.len() >= 4)
            || cell.chars().take(6).any(|c| c == ':')
            || has_year && cell.chars().take(6).any(char::is_alphabetic);
        shows_order |= !has_no_order;
        if has_no_order || plain.pattern.is_some() {
            open.truncate(1);
        }
        if open.len() == 1
            && offsets.is_settled
            && (has_year || has_no_order || open[0].form.is_clock)
        {
            break;
        }
        last = cell;
    }
    let form = settle(open, ambiguous, spelling)?;
    Ok(DateForm { zone: offsets.zone(), shows_order, ..form })
}

fn settle(
    mut open: Vec<Hypothesis>,
    ambiguous: Option<String>,
    spelling: &Spelling,
) -> Result<DateForm, String> {
    let Some(cell) = ambiguous.filter(|_| open.len() > 1) else {
        return Ok(open.swap_remove(0).form);
    };
    let date = cell.split(' ').next().unwrap_or_default();
    let is_dotted = date.contains('.') && !date.contains('/');
    // A month that is named reads alike in either order.
    if cell.chars().take(6).any(char::is_alphabetic) && spelling.dates.is_none() {
        open.retain(|reading| reading.form.order != DateOrder::MonthFirst);
    }
    // A time of day and a leading year are rare, and so need more than to be possible.
    let finest = open.iter().filter(|r| r.form.order != DateOrder::YearFirst && !r.form.is_clock);
    let finest = finest.map(|reading| reading.least).min();
    open.retain(|reading| match (finest, reading.form.order) {
        (None, _) => !reading.form.is_clock,
        (Some(finest), DateOrder::YearFirst) => {
            reading.least <= finest && reading.is_even() && reading.greatest > 0
        }
        (Some(_), _) => !reading.form.is_clock,
    });
    let even: Vec<&Hypothesis> = open.iter().filter(|reading| reading.is_even()).collect();
    let with = |order| open.iter().find(|reading| Some(reading.form.order) == order);
    let only = match (&open[..], &even[..]) {
        ([only], _) | (_, &[only]) => Some(only),
        _ => None,
    };
    let dotted = with(is_dotted.then_some(DateOrder::DayFirst));
    let found = with(spelling.usual_dates).or(dotted.filter(|r| r.is_even())).or(only).or(dotted);
    found.map(|reading| reading.form.clone()).ok_or(cell)
}
