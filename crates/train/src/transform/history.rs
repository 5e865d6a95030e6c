//! Scales each series by its own past, so that one readout serves series of any size and level.
//!
//! With z the series or its logarithm, and s the running mean of |z(n) − z(n−1)|, the readout gives
//!
//! ```text
//! (z(n+h) − level(n)) / s(n)
//! ```
//!
//! from the recent values on the same scale, a profile of each season, the calendar, the other
//! inputs, and the states of layers that are fed the scaled changes. [`Memory`](super::Memory) does
//! the running, and this is what it needs to know of the training data.

use serde::{Deserialize, Serialize};
use sor_series::{Axis, DAY};

use crate::Survey;
use crate::encoding::Encoding;
use crate::spec::{HistorySpec, Start};

const YEAR: f64 = 365.2425 * DAY;
/// Inputs beyond this many that are neither targets nor known ahead are not read.
const MOST_OTHERS: usize = 32;
/// The most steps of a horizon or a season that one kind of feature spans.
pub(super) const LONGEST_SPAN: usize = 192;

/// The settings of a transform that scales each series by its own past.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// The recent values that the readout reads.
    pub lags: usize,
    /// The periods in steps, shortest first.
    pub seasons: Vec<usize>,
    /// For each input, the size above which it is taken as its logarithm.
    knees: Option<Vec<f64>>,
    /// Whether each series' seasonal pattern is taken out, and added to the forecast.
    pub adjust: bool,
    /// What the forecast starts from.
    pub start: Start,
    /// The calendar's periods in microseconds, each with a number of harmonics.
    pub cycles: Vec<(f64, usize)>,
    /// The inputs that are read beside the series.
    pub others: Vec<Other>,
    /// How far ahead the layers see the inputs that are known.
    pub(super) lead: usize,
}

/// An input that is not forecast.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Other {
    /// Its place among the inputs.
    pub input: usize,
    /// Whether it is known ahead.
    pub is_known: bool,
    /// Its deviation within a sequence.
    pub scale: f64,
}

/// The logarithm for values well above the `knee`, but straight through zero.
#[inline]
pub(super) fn warp(value: f64, knee: Option<f64>) -> f64 {
    knee.map_or(value, |knee| {
        let size = value.abs() / knee;
        (size + (size * size + 1.0).sqrt()).ln().copysign(value)
    })
}

#[inline]
pub(super) fn unwarp(value: f64, knee: Option<f64>) -> f64 {
    knee.map_or(value, |knee| {
        let grown = value.clamp(-200.0, 200.0).exp();
        0.5 * knee * (grown - grown.recip())
    })
}

impl History {
    /// `None` unless the encoding is a forecast's.
    pub(crate) fn new(spec: &HistorySpec, survey: &Survey, encoding: &Encoding) -> Option<Self> {
        let Encoding::Future { inputs, horizon, seasons } = encoding else { return None };
        let (roles, head) = (survey.dataset.roles(), survey.dataset.head());
        let (short, long) = (seasons.first().map_or(1, |m| *m), seasons.last().map_or(1, |m| *m));
        let usual = (2 * short + 1).max(long + short).max(2 * horizon).clamp(8, 2 * LONGEST_SPAN);
        let known = roles.among_inputs(&roles.known);
        let other = |input: usize| {
            let within =
                head.map_or(0.0, |head| deviation_within(head.inputs.column(input), head.steps()));
            let scale = if within > 0.0 { within } else { survey.inputs[input].scale() };
            Other { input, is_known: known.contains(&input), scale }
        };
        let unknown = (0..roles.inputs.len())
            .filter(|input| !inputs.contains(input) && !known.contains(input));
        let knee = |input: usize| {
            let sizes =
                head.iter().flat_map(|head| head.inputs.column(input)).map(|value| value.abs());
            let mut sizes: Vec<f64> = sizes.filter(|&size| size > 0.0).collect();
            // Values that come down to zero would be torn apart by a logarithm all the way.
            let (share, times) = match survey.inputs[input].least {
                least if least > 0.0 => (0.0, 0.25),
                0.0 => (0.1, 1.0),
                _ => (0.5, 1.0),
            };
            let rank = (share * sizes.len() as f64) as usize;
            if sizes.is_empty() {
                1.0
            } else {
                (times * *sizes.select_nth_unstable_by(rank, f64::total_cmp).1).max(1e-100)
            }
        };
        Some(Self {
            lags: spec.lags.unwrap_or(usual.min((survey.median_length() / 2).max(6))),
            seasons: seasons.clone(),
            knees: spec.log.then(|| (0..roles.inputs.len()).map(knee).collect()),
            adjust: spec.adjust && !seasons.is_empty(),
            start: spec.start,
            cycles: if spec.calendar { cycles(survey) } else { Vec::new() },
            others: known.iter().copied().chain(unknown.take(MOST_OTHERS)).map(other).collect(),
            lead: *horizon,
        })
    }

    /// Whether it fits data of so many `inputs`, and is within the limits.
    pub fn is_valid(&self, inputs: usize) -> bool {
        let is_span = |steps: &usize| (1..=crate::limits::REACH).contains(steps);
        [self.lags, self.lead].iter().chain(&self.seasons).all(is_span)
            && self.seasons.len() <= 2
            && self.seasons.is_sorted()
            && (!self.adjust || !self.seasons.is_empty())
            && self.knees.as_ref().is_none_or(|knees| knees.len() == inputs)
            && self.cycles.iter().all(|&(_, harmonics)| harmonics <= 100)
            && self.others.iter().all(|other| other.input < inputs)
    }

    /// The size above which `input` is taken as its logarithm, if it is.
    pub fn knee(&self, input: usize) -> Option<f64> {
        self.knees.as_ref().map(|knees| knees[input])
    }

    /// Whether `input` is read beside the series that is forecast.
    pub(crate) fn reads(&self, input: usize) -> bool {
        self.others.iter().any(|other| other.input == input)
    }

    /// The shortest and the longest season, which are 1 if there is none.
    #[inline]
    pub fn periods(&self) -> [usize; 2] {
        [self.seasons.first(), self.seasons.last()].map(|season| season.map_or(1, |steps| *steps))
    }

    pub(super) fn drive_width(&self) -> usize {
        4 + usize::from(self.adjust)
            + self.others.iter().map(|other| 1 + usize::from(other.is_known)).sum::<usize>()
    }

    /// The past values of another input that are read. A leading one tells of a whole horizon.
    pub fn past_of(&self, other: &Other) -> usize {
        let wanted =
            if other.is_known { self.periods()[0] } else { self.periods()[0].max(self.lead) };
        wanted.max(2).min(self.lags).min((2 * LONGEST_SPAN / self.others.len()).max(2))
    }

    /// The steps of the horizon at which a known input is compared with its last long season.
    pub fn seasonal_span(&self, horizon: usize) -> usize {
        let has_room =
            self.others.iter().filter(|other| other.is_known).count() * horizon <= 2 * LONGEST_SPAN;
        if has_room && !self.seasons.is_empty() { horizon.min(self.periods()[1]) } else { 0 }
    }

    /// The number of features from the series itself, from the other inputs, and from the calendar.
    pub(super) fn widths(&self, horizon: usize) -> [usize; 3] {
        let span = |season: &usize| horizon.min(*season).min(LONGEST_SPAN);
        let pattern = if self.adjust { 1 + span(&self.periods()[1]) } else { 0 };
        let future =
            |other: &Other| if other.is_known { horizon + self.seasonal_span(horizon) } else { 0 };
        [
            self.lags
                + 2
                + usize::from(self.start == Start::Smooth)
                + self.seasons.iter().map(span).sum::<usize>()
                + pattern,
            self.others.iter().map(|other| self.past_of(other) + future(other)).sum(),
            self.cycles.iter().map(|(_, harmonics)| 2 * harmonics).sum(),
        ]
    }
}

/// The day, the week and the year, as far as the steps resolve them and the data spans them twice.
fn cycles(survey: &Survey) -> Vec<(f64, usize)> {
    let Some(Axis::Clock { step, .. }) = survey.dataset.profile().axis else { return Vec::new() };
    let times = || survey.labelled.sample.iter().filter_map(|(_, time)| *time);
    let span = times().fold(f64::MIN, f64::max) - times().fold(f64::MAX, f64::min);
    // Daily rows show the holidays, which are sharp.
    let yearly = if step == DAY {
        26
    } else if step > DAY {
        4
    } else {
        2
    };
    let resolved = [(DAY, 4), (7.0 * DAY, 7), (YEAR, yearly)]
        .map(|(period, most)| (period, ((period / step / 2.0) as usize).min(most)));
    resolved
        .into_iter()
        .filter(|&(period, harmonics)| harmonics > 0 && span > 1.9 * period)
        .collect()
}

/// The root mean square distance of `values` from the means of their own sequences.
pub(crate) fn deviation_within(values: ndarray::ArrayView1<f64>, steps: &[usize]) -> f64 {
    let (mut mean, mut own, mut squares, mut count) = (0.0, 0.0, 0.0, 0.0);
    for (&value, &step) in values.iter().zip(steps) {
        (mean, own) = if step == 0 { (0.0, 0.0) } else { (mean, own) };
        if !value.is_nan() {
            let offset = value - mean;
            (own, count) = (own + 1.0, count + 1.0);
            mean += offset / own;
            squares += offset * (value - mean);
        }
    }
    if count > 0.0 { (squares / count).sqrt() } else { 0.0 }
}
