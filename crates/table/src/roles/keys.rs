//! Finds the columns that tell a table's series apart, where the user has named none.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use sor_series::{Error, LONGEST_GAP, Reading, Result, Setting, Source, Times, quoted, runs_of};

use super::guess::Preview;
use crate::source::Columns;
use crate::{ColumnType, Table};

const SEARCHED_ROWS: usize = 300_000;
const MOST_CANDIDATES: usize = 12;

/// The first rows of the clock, and of the columns that could be keys, with their values numbered.
struct Scan {
    clock: Vec<f64>,
    candidates: Vec<(usize, Vec<u64>)>,
}

impl Scan {
    fn new(table: &Table, clock: Option<&Columns>, columns: &[usize]) -> Result<Self> {
        let mut scan = Self {
            clock: Vec::new(),
            candidates: columns.iter().map(|&c| (c, Vec::new())).collect(),
        };
        let mut numbers = vec![HashMap::new(); columns.len()];
        let wanted: Vec<_> = columns.iter().map(|&column| (column, ColumnType::Key)).collect();
        for batch in table.read(&wanted) {
            let each = batch?.columns.into_iter().zip(&mut numbers).zip(&mut scan.candidates);
            for ((ids, numbers), (_, codes)) in each {
                for (id, run) in runs_of(&ids) {
                    let next = numbers.len() as u64;
                    codes
                        .extend(std::iter::repeat_n(*numbers.entry(id).or_insert(next), run.len()));
                }
            }
            if scan.candidates[0].1.len() >= SEARCHED_ROWS {
                break;
            }
        }
        let rows = scan.candidates[0].1.len();
        scan.candidates.retain(|(_, codes)| codes.iter().any(|&code| code > 0));
        let mut times = clock
            .filter(|_| !scan.candidates.is_empty())
            .into_iter()
            .flat_map(|clock| clock.read(false));
        while scan.clock.len() < rows
            && let Some(some) = times.next()
        {
            scan.clock.extend(some?.time.iter().flat_map(|time| Times::of(time).values));
        }
        scan.clock.truncate(rows);
        Ok(scan)
    }

    /// Each row's series, if `keys` tell them apart.
    fn series(&self, keys: &[usize]) -> Vec<u64> {
        let mut series = vec![0u64; self.candidates[0].1.len()];
        for codes in keys.iter().map(|&key| &self.candidates[key].1) {
            series
                .iter_mut()
                .zip(codes)
                .for_each(|(id, code)| *id = id.wrapping_mul(1_000_003).wrapping_add(*code));
        }
        series
    }

    /// The rows whose time their series has had before.
    fn repeats(&self, series: &[u64]) -> usize {
        let timed = series.iter().zip(&self.clock).filter(|(_, time)| !time.is_nan());
        timed.clone().count()
            - timed.map(|(id, time)| (id, time.to_bits())).collect::<HashSet<_>>().len()
    }

    /// The rows at which the time of their series steps against its usual way.
    fn reversals(&self, series: &[u64]) -> usize {
        let (mut last, mut counts) = (HashMap::new(), [0, 0]);
        for (id, &time) in series.iter().zip(&self.clock) {
            let gap = last.insert(id, time).map_or(0.0, |last| time - last);
            counts = [counts[0] + usize::from(gap < 0.0), counts[1] + usize::from(gap > 0.0)];
        }
        counts[0].min(counts[1])
    }

    /// Whether the clock repeats itself or starts again, and `keys` put an end to that.
    fn is_explained_by(
        &self,
        keys: &[usize],
        are_words: bool,
        (repeats, reversals): (usize, usize),
    ) -> bool {
        let (series, rows) = (self.series(keys), self.clock.len());
        let (count, changes) = (distinct(&series), changes(&series));
        if 10 * repeats > rows {
            // A measurement would tell the rows of one time apart too, but not into a few full series.
            let crowd = rows / (rows - repeats);
            return 20 * self.repeats(&series) <= repeats
                && count <= 20 * (crowd + 1)
                && 2 * count <= rows.max(4)
                && (count <= 2 * (crowd + 1) || changes < 2 * count || are_words);
        }
        reversals > 0 && 20 * self.reversals(&series) <= reversals && changes <= 2 * reversals
    }
}

fn distinct(series: &[u64]) -> usize {
    series.iter().collect::<HashSet<_>>().len()
}

fn changes(series: &[u64]) -> usize {
    series.windows(2).filter(|pair| pair[0] != pair[1]).count()
}

/// The key columns among those that are `is_free`. `clock` reads the time, or else a counter.
pub(super) fn find(
    sample: &Preview,
    clock: Option<&Columns>,
    is_free: impl Fn(usize) -> bool,
) -> Result<Vec<usize>> {
    let table = sample.table;
    let free = || (0..table.columns().len()).filter(|&c| is_free(c) && !sample.name(c).counts());
    let is_named = |c: usize| sample.name(c).is_entity() || sample.name(c).is_key();
    let is_word = |c: usize| is_named(c) || sample.holds(c) == ColumnType::Text;
    let is_crowded = clock
        .and_then(|clock| clock.time)
        .is_some_and(|(time, _)| 10 * sample.distinct(time) < 9 * sample.rows());
    let is_plausible = |&c: &usize| {
        let is_whole = || {
            sample.holds(c) == ColumnType::Number
                && sample.numbers(c).iter().all(|v| v.fract() == 0.0)
        };
        let is_few = || (1..=sample.rows().div_ceil(2)).contains(&sample.distinct(c));
        match (is_named(c), clock) {
            (true, _) => {
                (is_word(c) && sample.holds(c) != ColumnType::Number || is_whole())
                    && (is_few() || is_crowded)
            }
            (false, None) => false,
            (false, Some(_)) if is_crowded => is_word(c) || is_whole() && is_few(),
            (false, Some(_)) => {
                (is_word(c) || is_whole())
                    && (1..=sample.rows() / 20 + 1).contains(&sample.distinct(c))
            }
        }
    };
    let mut columns: Vec<usize> = free().filter(is_plausible).collect();
    columns.sort_by_key(|&c| {
        (!sample.name(c).is_key(), !is_named(c), !is_word(c), sample.distinct(c))
    });
    columns.truncate(MOST_CANDIDATES);
    let by_name = || {
        Vec::from_iter(free().find(|&c| {
            sample.name(c).is_key() && (columns.contains(&c) || sample.holds(c) == ColumnType::Text)
        }))
    };
    if columns.is_empty() {
        return Ok(by_name());
    }
    let scan = Scan::new(table, clock, &columns)?;
    let (all, column) = (0..scan.candidates.len(), |key: &usize| scan.candidates[*key].0);
    if all.is_empty() {
        return Ok(by_name());
    }
    let (one, words) =
        (scan.series(&[]), Vec::from_iter(all.clone().filter(|key| is_word(column(key)))));
    let trouble = (scan.repeats(&one), scan.reversals(&one));
    if 10 * trouble.0 > scan.clock.len() || trouble.1 > 0 {
        let pairs = all.clone().flat_map(|b| (0..b).map(move |a| vec![a, b]));
        let mut choices = all.clone().map(|key| vec![key]).chain(pairs).chain([words.clone()]);
        if let Some(keys) = choices.find(|keys| {
            scan.is_explained_by(keys, keys.iter().all(|key| words.contains(key)), trouble)
        }) {
            let mut keys: Vec<usize> = keys.iter().map(column).collect();
            keys.sort_unstable();
            return Ok(keys);
        }
    }
    // With no clock to go by, things come one after the other or take turns.
    let has_series = |key: &usize| {
        let (series, name) = (&scan.candidates[*key].1, sample.name(column(key)));
        let (count, changes) = (distinct(series), changes(series));
        (name.is_key() || name.is_entity())
            && 3 * count <= series.len()
            && (changes + 1 == count || 2 * changes > series.len())
    };
    let helps = |key: &usize| {
        10 * trouble.0 > scan.clock.len() && 3 * scan.repeats(&scan.series(&[*key])) < 2 * trouble.0
    };
    let named: Vec<usize> = all.filter(has_series).collect();
    match (words.iter().find(|key| helps(key)), &named[..]) {
        (Some(key), _) => {
            let name = quoted(&table.columns()[column(key)].name);
            let cause = format_args!(
                "has several rows at each time, in part for each {name}; name all the columns that tell its series apart"
            );
            Err(Error::new(table.path(), cause).settled_by(Setting::Sequence))
        }
        (None, []) => Ok(by_name()),
        // Of a subject and its recordings, the recordings are the sequences.
        (None, named) => {
            let finest = named.iter().rev().max_by_key(|&&key| distinct(&scan.candidates[key].1));
            let is_enough =
                |key: &&usize| distinct(&scan.candidates[**key].1) == distinct(&scan.series(named));
            Ok(finest
                .filter(is_enough)
                .map_or_else(|| named.iter().map(column).collect(), |key| vec![column(key)]))
        }
    }
}

/// A name for each of the table's files, unless they are parts of one table.
pub(crate) fn separate_files(
    table: &Table,
    columns: &Columns,
    reading: Reading,
) -> Result<Option<Arc<[String]>>> {
    if table.files().len() == 1
        || table.is_in_parts() && (!reading.per_sequence || !columns.keys.is_empty())
    {
        return Ok(None);
    }
    let (mut spans, mut owners) = (HashMap::<Arc<Path>, (f64, f64, usize)>::new(), HashMap::new());
    let mut share_keys = false;
    for rows in
        columns.read(false).take_while(|_| columns.time.is_some() || !columns.keys.is_empty())
    {
        let rows = rows?;
        let file = rows.origin.name();
        for (id, _) in rows.sequence.iter().flat_map(|ids| runs_of(ids)) {
            share_keys |= owners.entry(id).or_insert_with(|| file.clone()) != file;
        }
        for time in
            rows.time.iter().flat_map(|time| Times::of(time).values).filter(|time| !time.is_nan())
        {
            let (first, last, count) = spans.entry(file.clone()).or_insert((time, time, 0));
            (*first, *last, *count) = (first.min(time), last.max(time), *count + 1);
        }
    }
    let mut spans: Vec<_> = spans.into_values().collect();
    spans.sort_by(|a, b| a.0.total_cmp(&b.0));
    // Exports of one series may overlap a little, or leave a few rows out.
    let goes_on = |&[(first, last, rows), (next, ..)]: &[(f64, f64, usize); 2]| {
        let step = (last - first) / (rows as f64 - 1.0).max(1.0);
        next > last - 0.2 * (last - first)
            && (next <= last + LONGEST_GAP as f64 * step || !columns.keys.is_empty() || rows == 1)
    };
    let is_one = match (
        columns.keys.is_empty(),
        spans.len() == table.files().len() && spans.array_windows().all(goes_on),
    ) {
        (true, continues) => continues && !reading.per_sequence,
        (false, continues) => continues || !share_keys,
    };
    if is_one {
        table
            .notes
            .add(format!("its {} files are read as parts of one table", table.files().len()));
        return Ok(None);
    }
    let short: Vec<String> = table.files().map(crate::short_name).collect();
    let are_distinct = short.iter().collect::<HashSet<_>>().len() == short.len();
    let long = || {
        table
            .files()
            .zip(1..)
            .map(|(path, number)| format!("{}-{number}", crate::short_name(path)))
            .collect()
    };
    Ok(Some(if are_distinct { short.into() } else { long() }))
}
