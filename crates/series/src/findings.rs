//! What cleaning came across. Nothing that is read is changed or left out without a word here.

use std::sync::{Arc, Mutex, PoisonError};

use crate::Error;

/// Sentences for the user about how some data was read. Clones share them, so that a reader can
/// add one at the end of a file.
#[derive(Clone, Debug, Default)]
pub struct Notes(Arc<Mutex<(Vec<String>, usize)>>);

impl Notes {
    /// Adds `note`, unless it is there already.
    pub fn add(&self, note: impl Into<String>) {
        let (note, notes) =
            (note.into(), &mut self.0.lock().unwrap_or_else(PoisonError::into_inner).0);
        notes.extend((!notes.contains(&note)).then_some(note));
    }

    /// Those that have been added since the last call.
    pub fn take(&self) -> Vec<String> {
        let (notes, taken) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        notes[std::mem::replace(taken, notes.len())..].to_vec()
    }
}

/// What a pass over a dataset came across.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// Rows that were read and kept.
    pub rows: usize,
    /// Sequences in all.
    pub sequences: usize,
    /// Input cells with no value.
    pub missing_inputs: usize,
    /// Rows that lack a target.
    pub missing_targets: usize,
    /// Rows that the time axis has and the data lacks.
    pub absent_rows: usize,
    /// For each oddity, how often it came up, and where it first did.
    oddities: Vec<(Oddity, usize, Error)>,
}

/// Something in the data that gets a treatment of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Oddity {
    Code,
    WildDropped,
    WildClipped,
    RepeatedTime,
    EarlierTime,
    NoTime,
    Gap,
    LongGap,
    OffGrid,
    Forgotten,
}

impl Oddity {
    fn treatment(self) -> &'static str {
        match self {
            Self::Code => "such codes are taken as missing",
            Self::WildDropped => "such values are taken as missing",
            Self::WildClipped => "such values are moved nearer",
            Self::RepeatedTime => "only the first row of each time is kept",
            Self::EarlierTime | Self::LongGap => "the state starts again there",
            Self::NoTime | Self::OffGrid => "such a row is taken as the next step",
            Self::Gap => "absent rows count as missing values",
            Self::Forgotten => "the one that has been silent for longest is forgotten",
        }
    }
}

impl Findings {
    pub(crate) fn note(&mut self, oddity: Oddity, first: impl FnOnce() -> Error) {
        match self.oddities.iter_mut().find(|(other, ..)| *other == oddity) {
            Some((_, count, _)) => *count += 1,
            None => self.oddities.push((oddity, 1, first())),
        }
    }

    /// A sentence for each kind of oddity, in the order that they first came up.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.oddities.iter().map(|(oddity, count, first)| {
            format!("{first} ({count} such in all); {}", oddity.treatment())
        })
    }
}
