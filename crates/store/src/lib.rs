//! Reservoirs and models to and from the bytes of a Parquet file, which has a row per named array;
//! and a model as C.
//!
//! ```
//! use ndarray::Array2;
//! use sor_series::Dataset;
//! use sor_store::Stored;
//! use sor_train::{Context, Problem, Task};
//!
//! let wave = |shift: usize| Array2::from_shape_fn((300, 1), |(n, _)| ((n + shift) as f64).sin());
//! let data = Dataset::from_arrays(wave(3), wave(0), Task::Regress.reading())?;
//! let spec = "[[layer]]\nkind = 'esn'\nunits = 10".parse()?;
//! let model = Problem::new(&data, Task::Regress)?.train(&spec, &Context::default())?.model;
//!
//! let bytes = Stored::from(model.clone()).to_bytes(Vec::new())?;
//! assert_eq!(Stored::from_bytes(bytes)?.model().map(|read| read.members[0].w_out()), Some(model.members[0].w_out()));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod export;
mod load;
mod migrate;
mod save;

use std::path::Path;

use arrow_array::ArrayRef;
use serde::{Deserialize, Serialize};
use sor_series::{Chunk, Cursor, Dataset, Error, Profile, Records, Result, Roles};
use sor_table::{Kind, Output, Spelling, Table, decode_arrays, encode_arrays};
use sor_train::parts::History;
use sor_train::{Context, Model, Paused, Reservoir, Spec};

pub use export::{Footprint, to_c};

/// The kinds of file that hold weights.
pub const KINDS: [Kind; 2] = [Kind::Model, Kind::Reservoir];

/// What is stored of each column that layers read.
const FIGURES: [&str; 4] = ["mean", "deviation", "min", "max"];

/// All that a reservoir's or a model's file holds.
#[derive(Clone, Debug)]
pub struct Stored {
    /// The weights.
    pub content: Content,
    /// What its user said about how the data is written.
    pub spelling: Spelling,
    /// How it was chosen.
    pub comparison: Records,
    /// Where the series of a stream stood when it was saved.
    pub paused: Vec<Paused>,
}

/// Layers, with or without a readout.
#[derive(Clone, Debug)]
pub enum Content {
    /// Layers alone, and what the data that they learned from was like.
    Reservoir(Reservoir, Profile),
    /// A whole model.
    Model(Model),
}

/// What the metadata says of each member.
#[derive(Serialize, Deserialize)]
struct MemberSettings {
    weight: f64,
    spec: Spec,
    history: Option<History>,
}

/// What the metadata says of each paused series. Its numbers are a row of the array `state`.
#[derive(Serialize, Deserialize)]
struct PausedSettings {
    sequence: String,
    cursor: Cursor,
}

impl From<Content> for Stored {
    fn from(content: Content) -> Self {
        Self {
            content,
            spelling: Spelling::default(),
            comparison: Records::default(),
            paused: Vec::new(),
        }
    }
}

impl From<Model> for Stored {
    fn from(model: Model) -> Self {
        Content::Model(model).into()
    }
}

impl Stored {
    /// The bytes of its file. `inputs` are the hashes of the files that it was made from.
    pub fn to_bytes(&self, inputs: Vec<String>) -> Result<Vec<u8>> {
        let (provenance, arrays) = save::describe(self, inputs);
        encode_arrays(&provenance, &arrays)
    }

    /// Reads the bytes of a file of any released version, and checks its arrays against its spec.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        Self::decode(Path::new("model"), bytes)
    }

    /// Writes its file.
    pub fn save(&self, output: Output, inputs: Vec<String>) -> Result<()> {
        output.commit_with(self.to_bytes(inputs)?)
    }

    /// Reads `path`, which must be of one of `kinds`.
    pub fn load(path: &Path, kinds: &[Kind]) -> Result<Self> {
        // A dataset given by mistake is refused before all of it is read.
        Table::open_own(path, kinds)?;
        Self::decode(path, std::fs::read(path).map_err(|cause| Error::new(path, cause))?)
    }

    fn decode(name: &Path, bytes: Vec<u8>) -> Result<Self> {
        let (mut provenance, mut arrays) = decode_arrays(name, bytes, &KINDS)?;
        migrate::to_current(&mut provenance, &mut arrays, name)?;
        load::Loader::new(name, &provenance, arrays)?.stored()
    }

    /// The model, unless it is layers alone.
    pub fn model(&self) -> Option<&Model> {
        match &self.content {
            Content::Model(model) => Some(model),
            Content::Reservoir(..) => None,
        }
    }

    /// The layers: of a model, those of its [main member](Model::main_member).
    pub fn reservoir(&self) -> &Reservoir {
        match &self.content {
            Content::Model(model) => &model.main_member().reservoir,
            Content::Reservoir(reservoir, _) => reservoir,
        }
    }

    /// The [states](Reservoir::states) of those layers.
    pub fn states(
        &self,
        dataset: &Dataset,
        context: &Context,
        visit: impl FnMut(&Chunk, Vec<ArrayRef>) -> sor_train::Result<()> + Send,
    ) -> sor_train::Result<()> {
        match &self.content {
            Content::Model(model) => model.states(dataset, context, visit),
            Content::Reservoir(reservoir, _) => reservoir.states(dataset, context, visit),
        }
    }

    /// The columns that it learned from, and what they were like.
    pub fn columns(&self) -> (&Roles, &Profile) {
        match &self.content {
            Content::Model(model) => (&model.roles, &model.profile),
            Content::Reservoir(reservoir, profile) => (&reservoir.roles, profile),
        }
    }
}

fn part_name(name: &str, copy: usize, copies: usize) -> String {
    if copies == 1 { name.into() } else { format!("{name}.{copy}") }
}
