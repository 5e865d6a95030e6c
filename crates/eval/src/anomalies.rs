//! Scores an anomaly score and its alarms against labelled anomalies, with no point adjustment.

use std::ops::Range;

use crate::{LabelScorer, Metric, Scorer, Scores, Subject};

/// The longest margin around an anomaly that VUS-PR allows for, unless it is told another.
pub const USUAL_WINDOW: usize = 100;
const THRESHOLDS: usize = 250;

/// Scores, alarms and labels. It holds four bytes for each row, since thresholds go by rank.
#[derive(Clone, Debug)]
pub struct AnomalyScorer {
    /// The alarms against the labels, with class 1 for an anomaly.
    pub alarms: LabelScorer,
    scores: Vec<f32>,
    anomalies: Vec<Range<usize>>,
    window: usize,
}

impl AnomalyScorer {
    /// With nothing seen. `window` is the longest margin of VUS-PR.
    pub fn new(window: usize) -> Self {
        Self {
            alarms: LabelScorer::of_steps(true),
            scores: Vec::new(),
            anomalies: Vec::new(),
            window,
        }
    }

    /// Takes the next row. `is_first` says that no step leads up to it.
    pub fn add(&mut self, score: f64, (is_anomaly, is_alarm): (bool, bool), is_first: bool) {
        self.alarms.add((is_anomaly.into(), is_alarm.into()), 1, is_first);
        let row = self.scores.len();
        match self.anomalies.last_mut() {
            Some(last) if is_anomaly && last.end == row => last.end += 1,
            _ => self.anomalies.extend(is_anomaly.then_some(row..row + 1)),
        }
        self.scores.push(score as f32);
    }

    /// The volume under the surface of precision against recall (Paparrizos et al. 2022): the mean
    /// average precision over margins from none to the window. A flagged row within the margin of an
    /// anomaly is partly right, and recall is cut by the share of anomalies that no flag touches.
    pub fn vus_pr(&self) -> f64 {
        let (rows, mut sorted) = (self.scores.len(), self.scores.clone());
        if self.anomalies.is_empty() {
            return f64::NAN;
        }
        sorted.sort_unstable_by(|a, b| b.total_cmp(a));
        let cuts =
            Vec::from_iter((0..THRESHOLDS).map(|k| sorted[k * (rows - 1) / (THRESHOLDS - 1)]));
        // The first threshold that flags each row.
        let firsts = Vec::from_iter(
            self.scores
                .iter()
                .map(|score| cuts.partition_point(|cut| cut > score).min(THRESHOLDS - 1) as u8),
        );
        let sums = |each: &mut dyn Iterator<Item = (u8, f64)>| {
            let mut sums = [0.0; THRESHOLDS];
            each.for_each(|(first, worth)| sums[usize::from(first)] += worth);
            (1..THRESHOLDS).for_each(|k| sums[k] += sums[k - 1]);
            sums
        };
        let flagged = sums(&mut firsts.iter().map(|&first| (first, 1.0)));
        let hits =
            sums(&mut self.anomalies.iter().cloned().flatten().map(|row| (firsts[row], 1.0)));
        let mut earliest = Vec::from_iter(
            self.anomalies
                .iter()
                .map(|own| firsts[own.clone()].iter().copied().fold(u8::MAX, u8::min)),
        );
        let (mut margins, mut total) = (std::collections::BTreeMap::<usize, Vec<f64>>::new(), 0.0);
        for length in 0..=self.window {
            let reach = length / 2;
            for (own, earliest) in
                self.anomalies.iter().zip(&mut earliest).filter(|_| length > 0 && length % 2 == 0)
            {
                for row in [own.start.wrapping_sub(reach), own.end - 1 + reach]
                    .into_iter()
                    .filter(|&row| row < rows)
                {
                    *earliest = firsts[row].min(*earliest);
                    let is_normal = self
                        .anomalies
                        .get(self.anomalies.partition_point(|other| other.end <= row))
                        .is_none_or(|next| row < next.start);
                    margins.entry(row).or_default().extend(is_normal.then_some(reach as f64));
                }
            }
            let worth = |distances: &[f64]| {
                distances
                    .iter()
                    .map(|distance| (1.0 - distance / length as f64).sqrt())
                    .sum::<f64>()
                    .min(1.0)
            };
            let partly =
                sums(&mut margins.iter().map(|(&row, distances)| (firsts[row], worth(distances))));
            let each = Vec::from_iter(self.anomalies.iter().zip(&earliest));
            let merged = each.chunk_by(|a, b| a.0.end + 2 * reach > b.0.start);
            let found = sums(
                &mut merged
                    .map(|own| (own.iter().map(|(_, first)| **first).fold(u8::MAX, u8::min), 1.0)),
            );
            let mut last = 0.0;
            for k in 0..THRESHOLDS {
                let right = hits[k] + partly[k];
                let recall = (right / (hits[THRESHOLDS - 1] + partly[k] / 2.0)).min(1.0) * found[k]
                    / found[THRESHOLDS - 1];
                total += (recall - std::mem::replace(&mut last, recall)) * right / flagged[k];
            }
        }
        total / (self.window + 1) as f64
    }
}

impl Scorer for AnomalyScorer {
    fn overall(&self) -> Scores {
        let alarms = self.alarms.overall();
        let kept = [
            Metric::EventRecall,
            Metric::Events,
            Metric::FalseAlarms,
            Metric::Delay,
            Metric::Precision,
            Metric::Recall,
            Metric::Rows,
        ];
        let rate = (
            Metric::FalseAlarmRate,
            1e4 * alarms.get(Metric::FalseAlarms) / alarms.get(Metric::Rows),
        );
        let mut scores = Vec::from_iter(
            [(Metric::VusPr, self.vus_pr())]
                .into_iter()
                .chain(kept.map(|metric| (metric, alarms.get(metric)))),
        );
        scores.insert(4, rate);
        Scores(scores)
    }

    fn details(&self) -> Vec<(Subject<'_>, Scores)> {
        Vec::new()
    }
}
