//! What the columns are for, and how a task wants them read.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};

use crate::listed;

/// The columns' roles, by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Roles {
    /// What a model reads.
    pub inputs: Vec<String>,
    /// What it should give.
    pub targets: Vec<String>,
    /// The inputs whose values are known ahead of time.
    #[serde(default)]
    pub known: Vec<String>,
    /// The columns that together tell sequences apart.
    #[serde(deserialize_with = "any_number")]
    pub sequence: Vec<String>,
    /// The column that is the same for sequences which must be held out together.
    #[serde(default)]
    pub group: Option<String>,
    /// The column of dates or times.
    pub time: Option<String>,
    /// Whether the targets belong to whole sequences, as in a `.ts` file.
    #[serde(default)]
    pub labels_sequences: bool,
}

/// A list, or else one name or none.
fn any_number<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Names {
        List(Vec<String>),
        One(Option<String>),
    }
    Ok(match Names::deserialize(from)? {
        Names::List(names) => names,
        Names::One(name) => Vec::from_iter(name),
    })
}

impl Roles {
    /// Inputs named `u0…` and targets named `y0…`.
    pub fn numbered(inputs: usize, targets: usize) -> Self {
        let names = |letter: char, count| (0..count).map(|n| format!("{letter}{n}")).collect();
        Self { inputs: names('u', inputs), targets: names('y', targets), ..Self::default() }
    }

    /// The place among the inputs of each of `names` that is one.
    pub fn among_inputs(&self, names: &[String]) -> Vec<usize> {
        let places: std::collections::HashMap<_, _> = self.inputs.iter().zip(0..).collect();
        names.iter().filter_map(|name| places.get(name).copied()).collect()
    }
}

impl fmt::Display for Roles {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "inputs: {}", listed(&self.inputs))?;
        let others = [
            ("targets", &self.targets[..]),
            ("known ahead", &self.known),
            ("sequence", &self.sequence),
            ("group", self.group.as_slice()),
            ("time", self.time.as_slice()),
        ];
        let mut filled = others.into_iter().filter(|(_, names)| !names.is_empty());
        filled.try_for_each(|(role, names)| write!(f, "; {role}: {}", listed(names)))
    }
}

/// How data is to be read for some use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reading {
    /// The form of the targets.
    pub targets: Targets,
    /// Whether each sequence is one example, which no gap in time may split or pad.
    pub per_sequence: bool,
    /// What becomes of a lone value far outside all the others.
    pub wild: Wild,
}

impl Reading {
    /// For copying and looking at: every value stays as it is.
    pub const AS_STORED: Self =
        Self { targets: Targets::AsStored, per_sequence: false, wild: Wild::Kept };
    /// For layers alone, which need no targets.
    pub const UNREAD: Self =
        Self { targets: Targets::Unread, per_sequence: false, wild: Wild::Missing };
}

/// The form in which targets are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Targets {
    /// As numbers.
    Numbers,
    /// As one label per row: from one column, or as the name of the column that exceeds ½.
    Labels,
    /// As inputs, whose later values are wanted. With none named, every input is a target.
    Future,
    /// As numbers or as labels, whichever the file holds.
    AsStored,
    /// Not at all. They are only kept from being inputs.
    Unread,
}

/// What becomes of a lone value far outside all the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wild {
    /// It is taken for a fault of the recording.
    Missing,
    /// It is moved in to where it still stands out, since it may be the very event that is sought.
    Clipped,
    /// Nothing.
    Kept,
}
