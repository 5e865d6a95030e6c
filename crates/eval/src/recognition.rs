//! Reading discrete events, such as patterns or digits, out of smooth indicator outputs.

use crate::{Event, EventTracker, Hits};

/// How outputs become events: peaks of the largest smoothed output.
#[derive(Clone, Copy, Debug)]
pub struct Decoder {
    /// The steps of a centred moving mean over each output.
    pub smooth: usize,
    /// The least distance between two peaks. A peak may lie half of this outside its true event.
    pub apart: usize,
    /// The least height of a peak.
    pub threshold: f64,
}

/// Outputs and true events, gathered row by row.
#[derive(Clone, Debug, Default)]
pub struct Recording {
    outputs: Vec<f32>,
    classes: usize,
    tracker: EventTracker,
    ended: Vec<Event>,
}

impl Recording {
    /// Takes the next row. A true event is a run of rows whose largest target exceeds ½.
    pub fn push(&mut self, starts_sequence: bool, outputs: &[f64], targets: &[f64]) {
        self.classes = outputs.len();
        self.outputs.extend(outputs.iter().map(|&output| output as f32));
        let on = targets.iter().enumerate().filter(|(_, target)| **target > 0.5);
        let class = on.max_by(|a, b| a.1.total_cmp(b.1)).map_or(0, |(index, _)| index + 1);
        self.ended.extend(self.tracker.push(starts_sequence, class, 1.0));
    }

    fn truth(&self) -> Vec<Event> {
        self.ended.iter().copied().chain(self.tracker.open()).collect()
    }
}

/// How well the decoded events match the true ones.
#[derive(Clone, Copy, Debug)]
pub struct Recognition {
    /// Each true event is matched by at most one peak.
    pub hits: Hits,
    /// The edit distance between the two strings of classes, over the true string's length.
    pub error_rate: f64,
}

impl Decoder {
    /// The decoder with the best F1 on `training`. Widths that are not given are tried at a few
    /// shares of the usual length of an event.
    pub fn fit(training: &Recording, smooth: Option<usize>, apart: Option<usize>) -> Self {
        let truth = training.truth();
        let mut lengths: Vec<usize> =
            truth.iter().map(|event| event.end + 1 - event.start).collect();
        lengths.sort_unstable();
        let usual = lengths.get(lengths.len() / 2).copied().unwrap_or(1);
        let smooths =
            smooth.map_or(vec![(usual / 2) | 1, usual.saturating_sub(2) | 1], |given| vec![given]);
        let aparts = apart.map_or(vec![(3 * usual).div_ceil(4), usual + 1], |given| vec![given]);
        let mut tried = Vec::new();
        for (smooth, apart) in
            smooths.iter().flat_map(|&smooth| aparts.iter().map(move |&apart| (smooth, apart)))
        {
            let peaks = Self { smooth, apart, threshold: 0.0 }.peaks(training);
            for threshold in (0..100).map(|k| f64::from(k) / 100.0) {
                let decoder = Self { smooth, apart, threshold };
                tried.push((decoder.hits(&above(&peaks, threshold), &truth).f1(), decoder));
            }
        }
        tried.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).expect("some were tried").1
    }

    /// Scores the peaks of `recording`.
    pub fn recognize(&self, recording: &Recording) -> Recognition {
        let (peaks, truth) = (above(&self.peaks(recording), self.threshold), recording.truth());
        let string = |events: &[Event]| events.iter().map(|event| event.class).collect::<Vec<_>>();
        let edits = strsim::generic_levenshtein(&string(&peaks), &string(&truth));
        Recognition {
            hits: self.hits(&peaks, &truth),
            error_rate: edits as f64 / truth.len() as f64,
        }
    }

    /// Local maxima, from the highest down, that keep their distance from those already taken.
    fn peaks(&self, recording: &Recording) -> Vec<Event> {
        let rows: Vec<&[f32]> = recording.outputs.chunks(recording.classes.max(1)).collect();
        let largest = |row: usize| {
            let near = &rows[row.saturating_sub(self.smooth / 2)
                ..rows.len().min(row + self.smooth.div_ceil(2))];
            let mean = |class: usize| {
                f64::from(near.iter().map(|row| row[class]).sum::<f32>()) / near.len() as f64
            };
            let each = (0..recording.classes).map(|class| Event {
                start: row,
                end: row,
                class: class + 1,
                score: mean(class),
            });
            each.max_by(|a, b| a.score.total_cmp(&b.score)).expect("a row has outputs")
        };
        let curve: Vec<Event> = (0..rows.len()).map(largest).collect();
        let is_peak =
            |three: &&[Event]| three[1].score > three[0].score && three[1].score >= three[2].score;
        let mut peaks: Vec<Event> =
            curve.windows(3).filter(is_peak).map(|three| three[1]).collect();
        peaks.sort_by(|a, b| b.score.total_cmp(&a.score));
        let mut blocked = vec![false; rows.len()];
        peaks.retain(|peak| {
            let free = !blocked[peak.start];
            if free {
                blocked[(peak.start + 1).saturating_sub(self.apart)
                    ..rows.len().min(peak.start + self.apart)]
                    .fill(true);
            }
            free
        });
        peaks.sort_by_key(|peak| peak.start);
        peaks
    }

    fn hits(&self, peaks: &[Event], truth: &[Event]) -> Hits {
        let slack = self.apart / 2;
        let mut taken = vec![false; truth.len()];
        for peak in peaks {
            let first = truth.partition_point(|event| event.end + slack < peak.start);
            let mut near =
                (first..truth.len()).take_while(|&k| truth[k].start <= peak.start + slack);
            if let Some(k) = near.find(|&k| !taken[k] && truth[k].class == peak.class) {
                taken[k] = true;
            }
        }
        let right = taken.iter().filter(|taken| **taken).count();
        Hits { reported: (peaks.len(), right), present: (truth.len(), right) }
    }
}

fn above(peaks: &[Event], threshold: f64) -> Vec<Event> {
    peaks.iter().filter(|peak| peak.score >= threshold).copied().collect()
}
