//! A split laid over the rows of one dataset.

use sor_series::Times;

use super::Split;
use crate::Survey;
use crate::encoding::is_in_sequence;
use crate::windows::Window;

/// The bucket of a row that is not fitted.
pub(crate) const SKIPPED: u8 = u8::MAX;

/// Sorts rows into buckets, of which each fold holds some out and is fitted on others.
#[derive(Clone, Debug)]
pub(crate) struct Folds {
    rule: Rule,
    pub folds: Vec<Fold>,
    pub buckets: usize,
    /// The steps at the start of each sequence that are not scored.
    pub washout: usize,
    lookahead: usize,
    /// About how many rows there are to fit.
    pub rows: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Fold {
    pub held: Vec<usize>,
    /// The buckets that it is not fitted on, those that it holds out among them.
    pub left_out: Vec<usize>,
    /// The one of those whose rows come before the fold, and have some of their targets within it.
    pub edge: Option<usize>,
}

#[derive(Clone, Debug)]
enum Rule {
    /// The rows that each fold ends before, and the next starts at. The last bucket has the gaps.
    Rows(Vec<(usize, usize)>),
    /// The fold of each sequence.
    Sequences(Vec<u8>),
    /// The times at which folds start. Each stretch has a bucket, and one for its edge.
    Times(Vec<f64>),
}

/// Each example's fold. Each class takes the folds in turn, however the file orders its classes.
pub(crate) fn stratified(codes: &[usize], folds: usize) -> Vec<u8> {
    let mut next: Vec<usize> = (0..=codes.iter().copied().max().unwrap_or(0)).collect();
    let fold = |&code: &usize| {
        next[code] += 1;
        (next[code] % folds) as u8
    };
    codes.iter().map(fold).collect()
}

impl Fold {
    /// `count` folds of a bucket each. One more bucket is seen only by the final fit.
    pub fn each_of(count: usize) -> Vec<Self> {
        (0..count)
            .map(|fold| Self { held: vec![fold], left_out: vec![fold, count], edge: None })
            .collect()
    }
}

impl Folds {
    /// With no `split`, all rows are in one bucket.
    pub fn new(survey: &Survey, split: Option<&Split>, washout: usize, lookahead: usize) -> Self {
        let usable = |reach: usize| -> Vec<(usize, Option<f64>)> {
            let fits = |(row, _): &&(usize, Option<f64>)| {
                let sequence = survey.sequence_of(*row);
                *row >= survey.starts[sequence] + washout
                    && row + reach < survey.starts[sequence + 1]
            };
            survey.labelled.sample.iter().filter(fits).copied().collect()
        };
        let (sample, count) = (usable(lookahead), split.map_or(0, Split::folds));
        let rows = sample.len() * survey.labelled.stride;
        let blocks = |snaps: bool| {
            let at = |share: usize| {
                sample.get(share * sample.len() / (2 * count)).map_or(0, |(row, _)| *row)
            };
            let gap = |fold: usize| {
                let (cut, half) =
                    (at(2 * fold), lookahead.max(50).min(rows / (4 * count)).div_ceil(2));
                let start = survey.starts[survey.sequence_of(cut)];
                if snaps && start > at(2 * fold - 1) {
                    (start, start)
                } else {
                    (cut.saturating_sub(half), cut + half)
                }
            };
            Rule::Rows((1..count).map(gap).collect())
        };
        let rule = match split {
            None | Some(Split::Blocked { .. }) => blocks(false),
            Some(Split::BySequence { .. } | Split::Stratified { .. }) => blocks(true),
            Some(Split::ByGroup { .. }) => Rule::Sequences(by_group(survey, count)),
            Some(Split::Given(folds)) => {
                Rule::Sequences(folds.iter().map(|&fold| fold as u8).collect())
            }
            Some(Split::ByTime { .. }) => {
                // Where few rows have a whole horizon, those that have a part of one count too.
                let all = usable(1);
                let sample = if 2 * sample.len() >= all.len() { &sample } else { &all };
                let mut times: Vec<f64> =
                    sample.iter().map(|&(row, time)| place(survey, row, time)).collect();
                times.sort_unstable_by(f64::total_cmp);
                let cut = |fold: usize| times.get((3 + fold) * times.len() / (3 + count)).copied();
                Rule::Times((0..count).map(|fold| cut(fold).unwrap_or(f64::INFINITY)).collect())
            }
        };
        let buckets = if matches!(rule, Rule::Times(_)) { 2 * count + 1 } else { count + 1 };
        let later = |fold: usize| Fold {
            held: (2 * fold + 2..buckets).take(2).collect(),
            left_out: (2 * fold + 1..buckets).collect(),
            edge: Some(2 * fold + 1),
        };
        let folds = if matches!(rule, Rule::Times(_)) {
            (0..count).map(later).collect()
        } else {
            Fold::each_of(count)
        };
        Self { rule, folds, buckets, washout, lookahead, rows }
    }

    /// The same folds, for a readout whose targets lie `lookahead` rows ahead.
    pub fn reaching(&self, lookahead: usize) -> Self {
        Self { lookahead, ..self.clone() }
    }

    /// The fold of whole sequences, by the row that each starts at.
    pub fn of_sequence(&self, survey: &Survey, sequence: usize) -> u8 {
        match &self.rule {
            Rule::Sequences(folds) => folds[sequence],
            Rule::Rows(gaps) => {
                gaps.partition_point(|&(end, _)| end <= survey.starts[sequence]) as u8
            }
            Rule::Times(_) => unreachable!("a split by time is refused for whole sequences"),
        }
    }

    /// The bucket of each of a window's rows.
    pub fn assign(&self, survey: &Survey, window: &Window) -> Vec<u8> {
        let (steps, last) = (window.chunk.steps(), self.buckets as u8 - 1);
        let mut buckets = vec![0; window.rows];
        let within = |row: usize| row.saturating_sub(window.first_row).min(window.rows);
        match &self.rule {
            Rule::Rows(gaps) => {
                for (fold, &(end, next)) in (1..).zip(gaps) {
                    buckets[within(end)..within(next)].fill(last);
                    buckets[within(next)..].fill(fold);
                }
            }
            Rule::Sequences(folds) => {
                let first = survey.sequence_of(window.first_row);
                for (own, &fold) in
                    survey.starts[first..].windows(2).zip(&folds[first..]).take(window.rows)
                {
                    buckets[within(own[0])..within(own[1])].fill(fold);
                }
            }
            Rule::Times(_) => {
                let stretches = self.stretches(survey, window);
                for (row, bucket) in buckets.iter_mut().enumerate() {
                    let reach = self.reach(steps, &stretches, row);
                    let is_edge = reach < self.lookahead && is_in_sequence(steps, row, reach + 1);
                    *bucket = 2 * stretches[row] + u8::from(is_edge);
                }
                return buckets;
            }
        }
        // Models with a shorter washout may fit these rows, but all are judged on the same ones.
        buckets
            .iter_mut()
            .zip(steps)
            .filter(|(_, step)| **step < self.washout)
            .for_each(|(b, _)| *b = last);
        buckets
    }

    /// For each of `rows`, the steps of its horizon that lie before the next fold.
    pub fn reaches(&self, survey: &Survey, window: &Window, rows: &[usize]) -> Vec<usize> {
        let stretches = self.stretches(survey, window);
        rows.iter().map(|&row| self.reach(window.chunk.steps(), &stretches, row)).collect()
    }

    fn reach(&self, steps: &[usize], stretches: &[u8], row: usize) -> usize {
        let is_near = |ahead: &usize| {
            is_in_sequence(steps, row, *ahead) && stretches[row + ahead] == stretches[row]
        };
        if is_near(&self.lookahead) {
            self.lookahead
        } else {
            (1..self.lookahead).take_while(is_near).count()
        }
    }

    /// The stretch of time that each row of a window lies in, those that it looks ahead to included.
    fn stretches(&self, survey: &Survey, window: &Window) -> Vec<u8> {
        let Rule::Times(cuts) = &self.rule else { return vec![0; window.chunk.rows()] };
        let times = window.chunk.time.as_deref().map(Times::of);
        let stretch = |row: usize| {
            let at = place(
                survey,
                window.first_row + row,
                times.as_ref().map(|times| times.values[row]),
            );
            cuts.iter().filter(|&&cut| at >= cut).count() as u8
        };
        // A row with no time stays in the stretch of the one before it.
        let mut last = 0;
        let onward = |(row, &step): (usize, &usize)| {
            last = stretch(row).max(if step > 0 { last } else { 0 });
            last
        };
        window.chunk.steps().iter().enumerate().map(onward).collect()
    }

    /// The fold that holds out `bucket`, if one does.
    pub fn holding(&self, bucket: u8) -> Option<usize> {
        self.folds.iter().position(|fold| fold.held.contains(&usize::from(bucket)))
    }
}

/// A row's time, or with none its place before the end of its sequence.
fn place(survey: &Survey, row: usize, time: Option<f64>) -> f64 {
    match time {
        Some(time) if time.is_nan() => f64::NEG_INFINITY,
        Some(time) => time,
        None => row as f64 - survey.starts[survey.sequence_of(row) + 1] as f64,
    }
}

/// The fold of each sequence. The largest groups go first, each to the fold that has fewest rows.
fn by_group(survey: &Survey, count: usize) -> Vec<u8> {
    let groups = survey.groups.as_ref().expect("a checked split");
    let mut sizes = vec![0; groups.iter().max().map_or(0, |last| last + 1)];
    groups.iter().zip(survey.lengths()).for_each(|(&group, length)| sizes[group] += length);
    let mut order: Vec<usize> = (0..sizes.len()).collect();
    order.sort_by_key(|&group| std::cmp::Reverse(sizes[group]));
    let (mut filled, mut folds) = (vec![0; count], vec![0; sizes.len()]);
    for group in order {
        let fold = (0..count).min_by_key(|&fold| filled[fold]).expect("there are folds");
        (filled[fold], folds[group]) = (filled[fold] + sizes[group], fold as u8);
    }
    groups.iter().map(|&group| folds[group]).collect()
}
