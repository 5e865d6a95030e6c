//! Finds the step and the calendar that some times keep.

use std::path::Path;

use super::axis::{MONDAY, MONTH, MonthDay, WEEK};
use super::zone::civil;
use super::{Axis, DAY, Times, Zone};
use crate::{LONGEST_GAP, Result, Rows};

/// Enough pairs of rows to see two weeks of minutes.
const SAMPLED_PAIRS: usize = 1 << 15;
const MINUTE: f64 = 60e6;

/// The times of neighbouring rows of a sequence.
pub(crate) struct Gaps {
    pairs: Vec<(f64, f64)>,
    /// Rows with other values than the one before, at the same time.
    shared: usize,
    zone: Zone,
    are_dated: bool,
}

impl Gaps {
    /// Of the first of `batches`, if they have times.
    pub fn of(batches: &[Rows]) -> Option<Self> {
        let Times { zone, are_dated, .. } = Times::of(&batches.first()?.time.as_ref()?.slice(0, 0));
        let mut gaps = Self { pairs: Vec::new(), shared: 0, zone, are_dated };
        for rows in batches {
            let room = SAMPLED_PAIRS.saturating_sub(gaps.pairs.len()).min(rows.count());
            let times = Times::of(&rows.time.as_ref()?.slice(0, room)).values;
            for row in rows.runs().into_iter().flat_map(|(_, run)| run.start + 1..run.end.min(room))
            {
                if times[row] > times[row - 1] {
                    gaps.pairs.push((times[row - 1], times[row]));
                } else if times[row] == times[row - 1] {
                    gaps.shared += usize::from(rows.inputs.row(row) != rows.inputs.row(row - 1));
                }
            }
        }
        Some(gaps)
    }

    /// Whether many rows share their times, which are then too coarse to place them by.
    fn is_coarse(&self) -> bool {
        self.shared > 0 && 2 * self.shared >= self.pairs.len()
    }

    /// The axis that the times keep to, if they do to any.
    pub fn axis(&self) -> Option<Axis> {
        if self.pairs.is_empty() || self.is_coarse() {
            return None;
        }
        // The shortest gap that is common, since absent rows only ever make gaps longer.
        let mut gaps: Vec<f64> = self.pairs.iter().map(|(from, to)| to - from).collect();
        gaps.sort_unstable_by(f64::total_cmp);
        let short = gaps[gaps.len() / 10];
        let near = gaps.partition_point(|&gap| gap < short)
            ..gaps.partition_point(|&gap| gap < 1.5 * short);
        let step = gaps[(near.start + near.end - 1) / 2];
        let is_weeks = gaps.iter().all(|gap| (gap / DAY).round() % 7.0 == 0.0) && step < 29.0 * DAY;
        let axis = if !self.are_dated {
            Axis::Units(format!("{step:.9e}").parse().unwrap_or(step))
        } else if step >= 27.0 * DAY && !is_weeks && self.keeps_months(step) {
            Axis::Months { count: (step / MONTH).round() as u16, day: self.month_day() }
        } else {
            // A clock change makes a day an hour longer or shorter.
            let step = if step > 0.9 * DAY { (step / 3600e6).round() * 3600e6 } else { step };
            Axis::Clock { step, open: self.calendar(step) }
        };
        // Some days of each week, such as Monday, Wednesday and Friday.
        let open = if self.are_dated && (1.5 * DAY..6.5 * DAY).contains(&step) {
            self.calendar(DAY)
        } else {
            Vec::new()
        };
        let days = (!open.is_empty()).then_some(Axis::Clock { step: DAY, open });
        [Some(axis), days].into_iter().flatten().find(|axis| self.fit(axis))
    }

    /// The axis for data that a model of the axis `earlier` is to run on.
    pub fn axis_like(&self, earlier: &Axis, name: &Path) -> Result<Option<Axis>> {
        let own = self.axis();
        if self.are_dated != earlier.is_dated() || self.is_coarse() {
            return Ok(own);
        }
        let is_other = |own: &&Axis| !(0.85..1.18).contains(&(own.step() / earlier.step()));
        if let Some(own) = own.as_ref().filter(is_other) {
            // A few rows may just happen to have absent ones between all of them.
            if self.pairs.len() >= 4 || own.step() < earlier.step() {
                return Err(earlier.refusal(name, own));
            }
        }
        let closed = self.pairs.iter().filter(|(_, to)| !earlier.is_open(self.zone.wall(*to)));
        let keeps = 20 * closed.count() <= self.pairs.len() && (own.is_some() || self.fit(earlier));
        Ok(if keeps { Some(earlier.clone()) } else { own })
    }

    /// Whether nine in ten gaps are whole steps of `axis`, and it is not mostly empty.
    fn fit(&self, axis: &Axis) -> bool {
        let steps = self.pairs.iter().map(|&(from, to)| axis.steps_between(from, to, &self.zone));
        let whole = steps.clone().filter(|steps| (steps - steps.round().max(1.0)).abs() <= 0.3);
        let filled: f64 = steps.filter(|&steps| steps <= LONGEST_GAP as f64).sum();
        10 * whole.count() >= 9 * self.pairs.len() && filled <= 20.0 * self.pairs.len() as f64
    }

    fn dates(&self) -> impl Iterator<Item = jiff::civil::Date> + Clone {
        let times = self.pairs.iter().flat_map(|&(from, to)| [from, to]);
        times.filter_map(|time| Some(civil(self.zone.wall(time))?.date()))
    }

    /// Whether long steps follow the months, and are not just so many days each.
    fn keeps_months(&self, step: f64) -> bool {
        let day = self.dates().next().map(|date| date.day());
        let is_near = (step / MONTH - (step / MONTH).round()).abs() < 0.15 && step < 6e4 * MONTH;
        is_near
            && (self.pairs.iter().any(|(from, to)| ((to - from) % step).abs() > DAY / 2.0)
                || self.dates().all(|date| Some(date.day()) == day)
                || self.month_day() != MonthDay::Same)
    }

    fn month_day(&self) -> MonthDay {
        let first = self.dates().next().map(|date| date.day());
        let is_fixed = self.dates().all(|date| Some(date.day()) == first && date.day() < 28);
        let hits = |day: &MonthDay| self.dates().filter(|&date| day.near(date) == date).count();
        // Holidays move a few.
        let holds = |day: &MonthDay| !is_fixed && 10 * hits(day) >= 8 * self.dates().count();
        let rules = [MonthDay::FirstWeekday, MonthDay::LastWeekday, MonthDay::Last];
        rules.into_iter().filter(holds).max_by_key(hits).unwrap_or(MonthDay::Same)
    }

    /// The stretches of the week that have rows. A time of day, a day of the week or one slot of
    /// the week is closed if it is passed over again and again, and all but never has a row.
    fn calendar(&self, step: f64) -> Vec<[f64; 2]> {
        let slot = step.max(MINUTE);
        let has_gaps = self.pairs.iter().any(|(from, to)| to - from > 1.5 * slot);
        if !has_gaps || DAY % slot != 0.0 {
            return Vec::new();
        }
        let (daily, weekly) = ((DAY / slot) as usize, (WEEK / slot) as usize);
        let place = |time: f64| ((self.zone.wall(time) - MONDAY) / slot).floor() as i64;
        let within = |place: i64| place.rem_euclid(weekly as i64) as usize;
        let mut counts = vec![Count::default(); weekly];
        counts[within(place(self.pairs[0].0))].seen += 1;
        for (from, to) in self.pairs.iter().map(|&(from, to)| (place(from), place(to))) {
            counts[within(to)].seen += usize::from(to > from);
            // One long outage is no evidence of a habit, and nor is a hop over whole weeks.
            if to - from <= weekly as i64 {
                (from + 1..to).for_each(|passed| counts[within(passed)].passed += 1);
            }
        }
        let all = Count::sum(counts.iter());
        // Among sparse rows, a slot may stay empty by chance for much longer.
        let open_ones = Count::sum(counts.iter().filter(|count| count.seen > 0));
        let chance = (open_ones.passed as f64 / (open_ones.passed + all.seen) as f64).max(1e-9);
        let closed = |count: Count, least: usize| {
            count.passed >= least.max(20 * count.seen) && chance.powi(count.passed as i32) < 1e-3
        };
        let hours: Vec<bool> = (0..daily)
            .map(|at| closed(Count::sum(counts[at..].iter().step_by(daily)), 2))
            .collect();
        let days: Vec<Count> = counts.chunks(daily).map(|day| Count::sum(day.iter())).collect();
        let no_weekend = days[5].seen + days[6].seen == 0
            && (closed(days[6], 1)
                || hours.contains(&true) && days[..5].iter().all(|d| d.seen > 0));
        let is_open = |at: &usize| {
            let (day, hour) = (at / daily, at % daily);
            let is_closed = hours[hour] && 20 * counts[*at].seen <= counts[*at].passed
                || day >= 5 && no_weekend
                || closed(days[day], 2 * daily)
                || closed(counts[*at], 4);
            !is_closed
        };
        let open: Vec<usize> = (0..weekly).filter(is_open).collect();
        let stretch = |run: &[usize]| [run[0], run[0] + run.len()].map(|at| at as f64 * slot);
        let stretches = open.chunk_by(|a, b| a + 1 == *b).map(stretch);
        stretches.filter(|_| open.len() < weekly).collect()
    }
}

/// How often a slot of the week had a row, and how often it lay in a gap.
#[derive(Clone, Copy, Default)]
struct Count {
    seen: usize,
    passed: usize,
}

impl Count {
    fn sum<'a>(counts: impl Iterator<Item = &'a Self>) -> Self {
        counts.fold(Self::default(), |sum, count| Self {
            seen: sum.seen + count.seen,
            passed: sum.passed + count.passed,
        })
    }
}
