//! How data is split for validation, so that it imitates the use that a model will get.

mod folds;

pub(crate) use self::folds::{Fold, Folds, SKIPPED, stratified};
use crate::{Error, Result, Survey};

/// The usual number of folds.
pub(crate) const FOLDS: usize = 5;
const MOST_FOLDS: usize = 50;

/// A way to hold data out.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Split {
    /// Each fold is a stretch of time across all series, predicted from the times before it alone.
    /// Series with no times are taken to end together.
    ByTime {
        /// How many stretches. Together they are the last `folds / (folds + 3)` of the data.
        folds: usize,
    },
    /// Stretches of rows with gaps between them, since neighbouring steps are alike.
    Blocked {
        /// How many.
        folds: usize,
    },
    /// Whole sequences, in the file's order. One that is longer than a fold is cut as in `Blocked`.
    BySequence {
        /// How many folds.
        folds: usize,
    },
    /// Whole groups of sequences, by the dataset's group column.
    ByGroup {
        /// How many folds, at most.
        folds: usize,
    },
    /// Whole sequences, with each class spread over the folds. Where there are few sequences, each
    /// is held out alone.
    Stratified {
        /// How many folds.
        folds: usize,
    },
    /// The fold of each sequence, from 0.
    Given(Vec<usize>),
}

impl Split {
    /// Whole groups if there are any, whole sequences if there are enough, and otherwise blocks.
    pub(crate) fn by_examples(survey: &Survey) -> Self {
        match (&survey.groups, survey.sequences()) {
            (Some(_), _) => Self::ByGroup { folds: FOLDS },
            (None, FOLDS..) => Self::BySequence { folds: FOLDS },
            (None, _) => Self::Blocked { folds: FOLDS },
        }
    }

    /// The same kind of split with at `most` so many folds, unless they are given.
    pub(crate) fn at_most(mut self, most: usize) -> Self {
        if let Self::ByTime { folds }
        | Self::Blocked { folds }
        | Self::BySequence { folds }
        | Self::ByGroup { folds }
        | Self::Stratified { folds } = &mut self
        {
            *folds = most.min(*folds);
        }
        self
    }

    pub(crate) fn folds(&self) -> usize {
        match self {
            Self::ByTime { folds }
            | Self::Blocked { folds }
            | Self::BySequence { folds }
            | Self::ByGroup { folds }
            | Self::Stratified { folds } => *folds,
            Self::Given(folds) => folds.iter().max().map_or(0, |last| last.saturating_add(1)),
        }
    }

    pub(crate) fn check(&self, survey: &Survey, per_sequence: bool) -> Result<()> {
        let least = if matches!(self, Self::ByTime { .. }) { 1 } else { 2 };
        let unable = |cause: &str| Err(Error::Unable(cause.into()));
        if !(least..=MOST_FOLDS).contains(&self.folds()) {
            return unable(&format!("this split must have from {least} to {MOST_FOLDS} folds"));
        }
        match self {
            Self::Given(folds) => {
                Error::check_size("folds of sequences", survey.sequences(), folds.len())
            }
            Self::ByGroup { .. } if survey.groups.iter().flatten().all(|&group| group == 0) => {
                Err(Error::data(survey.dataset, "must have two groups or more, to hold any out"))
            }
            Self::Stratified { .. } if !per_sequence => {
                unable("a stratified split needs a label for each sequence")
            }
            Self::ByTime { .. } | Self::Blocked { .. } if per_sequence => {
                unable("a task with a target for each sequence holds out whole sequences")
            }
            _ => Ok(()),
        }
    }
}
