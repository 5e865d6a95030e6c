//! Events: runs of steps with the same class. Class 0 is the background, and makes none.

use crate::Hits;

/// A run of steps with one class.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event {
    /// Its first row, counted over all sequences.
    pub start: usize,
    /// Its last row.
    pub end: usize,
    /// Its class.
    pub class: usize,
    /// The highest score within it.
    pub score: f64,
}

/// Turns a class per step into events.
#[derive(Clone, Debug, Default)]
pub struct EventTracker {
    rows: usize,
    open: Option<Event>,
}

impl EventTracker {
    /// Takes the next row, and returns the event that ended just before it.
    #[inline]
    pub fn push(&mut self, starts_sequence: bool, class: usize, score: f64) -> Option<Event> {
        let row = self.rows;
        self.rows += 1;
        let ended = self.open.take_if(|open| starts_sequence || open.class != class);
        if class != 0 {
            let open = self.open.get_or_insert(Event { start: row, end: row, class, score });
            (open.end, open.score) = (row, open.score.max(score));
        }
        ended
    }

    /// The event that includes the last row.
    pub fn open(&self) -> Option<Event> {
        self.open
    }
}

/// Compares decided events with true ones. An event counts as matched if it shares a step with an
/// event of its class on the other side.
#[derive(Clone, Debug, Default)]
pub struct EventScore {
    /// The true side, then the decided one: the tracker, and whether its open event has a match.
    sides: [(EventTracker, bool); 2],
    hits: Hits,
    delays: usize,
}

impl EventScore {
    /// Takes the next row's true and decided class. Its events count `times` times.
    #[inline]
    pub fn push(&mut self, starts_sequence: bool, (truth, decided): (usize, usize), times: usize) {
        let counts = [&mut self.hits.present, &mut self.hits.reported];
        for (side, (class, counts)) in [truth, decided].into_iter().zip(counts).enumerate() {
            let (tracker, matched) = &mut self.sides[side];
            tracker.push(starts_sequence, class, 0.0);
            let Some(event) = tracker.open() else { continue };
            if event.start == event.end {
                (counts.0, *matched) = (counts.0 + times, false);
            }
            if truth == decided && !std::mem::replace(matched, true) {
                counts.1 = counts.0.min(counts.1 + times);
                self.delays += if side == 0 { times * (event.end - event.start) } else { 0 };
            }
        }
    }

    /// The counts of two series together.
    pub(crate) fn beside(mut self, other: Self) -> Self {
        let sum = |a: (usize, usize), b: (usize, usize)| (a.0 + b.0, a.1 + b.1);
        self.hits.reported = sum(self.hits.reported, other.hits.reported);
        self.hits.present = sum(self.hits.present, other.hits.present);
        Self { delays: self.delays + other.delays, ..self }
    }

    /// The events so far.
    pub fn hits(&self) -> Hits {
        self.hits
    }

    /// The mean number of steps from the start of a true event to its detection.
    pub fn delay(&self) -> f64 {
        self.delays as f64 / self.hits.present.1 as f64
    }
}
