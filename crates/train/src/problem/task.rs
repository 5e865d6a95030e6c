//! The kinds of thing that a model can learn.

use std::fmt;

use serde::{Deserialize, Serialize};
use sor_table::Targets;

/// What a model's outputs mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "lowercase")]
pub enum Task {
    /// Numbers per step.
    Regress,
    /// A label per step.
    Detect,
    /// A label per sequence.
    Classify,
    /// The targets' next values.
    Forecast {
        /// How many steps ahead.
        horizon: usize,
    },
}

impl Task {
    /// How a dataset for this task reads its targets.
    pub fn reading(self) -> Targets {
        match self {
            Self::Regress => Targets::Numbers,
            Self::Detect | Self::Classify => Targets::Labels,
            Self::Forecast { .. } => Targets::Future,
        }
    }

    /// How many steps past a row its targets lie.
    pub fn horizon(self) -> usize {
        if let Self::Forecast { horizon } = self { horizon } else { 0 }
    }

    pub(crate) fn has_labels(self) -> bool {
        self.reading() == Targets::Labels
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Regress => "regress",
            Self::Detect => "detect",
            Self::Classify => "classify",
            Self::Forecast { .. } => "forecast",
        })
    }
}
