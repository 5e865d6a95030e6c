//! What all generators share: their random streams, and their rows as chunks.

use ndarray::Array2;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sor_series::{Chunk, Roles, overlapped};
use sor_table::{DatasetWriter, Output};

use crate::Result;

/// Values per chunk, which bounds a generator's memory.
pub(crate) const CHUNK_VALUES: usize = 1 << 19;
/// Parts per chunk, and the fewest rows that are worth the start of one.
const PARTS: usize = 16;
const LEAST_PART: usize = 448;

/// Which part of a dataset to draw.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    /// The part to learn from.
    Train,
    /// The part to score on.
    Test,
}

/// One instance and part of a dataset.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Draw {
    /// The instance.
    pub seed: u64,
    /// The part.
    pub split: Split,
}

impl Draw {
    /// The stream `name`, which both splits of an instance share.
    pub(crate) fn common(self, name: &str) -> ChaCha8Rng {
        ChaCha8Rng::from_seed(Sha256::digest(format!("data/{}/{name}", self.seed)).into())
    }

    /// This split's own stream `name`.
    pub(crate) fn stream(self, name: &str) -> ChaCha8Rng {
        self.common(&format!("{:?}/{name}", self.split))
    }
}

/// A generated dataset, as an iterator of chunks.
pub struct Series {
    roles: Roles,
    settings: Value,
    sources: Vec<String>,
    chunks: Box<dyn Iterator<Item = Chunk> + Send>,
}

impl Series {
    pub(crate) fn new(
        roles: Roles,
        settings: Value,
        chunks: impl Iterator<Item = Chunk> + Send + 'static,
    ) -> Self {
        Self { roles, settings, sources: Vec::new(), chunks: Box::new(chunks) }
    }

    /// One sequence of `steps` rows, whose inputs and targets `fill` writes in turn.
    pub(crate) fn of_rows(
        named: (&str, impl Serialize),
        drawn: (usize, Draw),
        widths: (usize, usize),
        mut fill: impl FnMut(&mut [f64], &mut [f64]) + Send + 'static,
    ) -> Result<Self> {
        Self::of_chunks(named, drawn, widths, move |first, rows| {
            rows_to_chunk((0, first), rows, widths, &mut fill)
        })
    }

    /// One sequence of `steps` rows, in parts that are made at the same time. `from` gets each
    /// part's first step in turn, and gives what fills the part's inputs and targets.
    pub(crate) fn of_parts<Fill: FnOnce(&mut [f64], &mut [f64]) + Send>(
        named: (&str, impl Serialize),
        drawn: (usize, Draw),
        (inputs, targets): (usize, usize),
        mut from: impl FnMut(usize) -> Fill + Send + 'static,
    ) -> Result<Self> {
        Self::of_chunks(named, drawn, (inputs, targets), move |first, rows| {
            let size = rows.div_ceil(PARTS).max(LEAST_PART);
            let fills: Vec<_> = (first..first + rows).step_by(size).map(&mut from).collect();
            chunk((0, first), rows, (inputs, targets), |u, y| {
                let parts = u.par_chunks_mut(size * inputs).zip(y.par_chunks_mut(size * targets));
                parts.zip(fills).with_max_len(1).for_each(|((u, y), fill)| fill(u, y));
            })
        })
    }

    /// `make` gets each chunk's first step and its rows.
    fn of_chunks(
        (name, options): (&str, impl Serialize),
        (steps, draw): (usize, Draw),
        (inputs, targets): (usize, usize),
        mut make: impl FnMut(usize, usize) -> Chunk + Send + 'static,
    ) -> Result<Self> {
        crate::within("steps", steps, 1..=1 << 40)?;
        let rows = CHUNK_VALUES / (inputs + targets + 2);
        let chunks =
            (0..steps).step_by(rows).map(move |first| make(first, rows.min(steps - first)));
        let settings = json!({ "name": name, "steps": steps, "draw": draw, "options": options });
        Ok(Self::new(Roles::numbered(inputs, targets), settings, chunks))
    }

    pub(crate) fn made_from(self, hash: String) -> Self {
        Self { sources: vec![hash], ..self }
    }

    /// The same series with targets on its first `rows` rows only, to learn from few labels.
    pub fn labelled(mut self, rows: usize) -> Result<Self> {
        if self.roles.targets.is_empty() {
            return Err(crate::Error::Setting(
                "--labelled is for generators that have targets".into(),
            ));
        }
        self.settings["labelled"] = rows.into();
        let mut left = rows;
        let unlabel = move |mut chunk: Chunk| {
            let kept = left.min(chunk.rows());
            left -= kept;
            chunk.targets.slice_mut(ndarray::s![kept.., ..]).fill(f64::NAN);
            chunk
        };
        Ok(Self { chunks: Box::new(self.chunks.map(unlabel)), ..self })
    }

    /// The columns' names and roles.
    pub fn roles(&self) -> &Roles {
        &self.roles
    }

    /// Writes the rows as a whole file, and tells `advance` the size of each chunk.
    pub fn write(self, output: Output, advance: impl Fn(usize) + Sync) -> Result<()> {
        let mut writer = DatasetWriter::new(output, self.roles, Some(self.settings), self.sources);
        overlapped(self.chunks, |chunk| writer.write(&chunk).map(|()| advance(chunk.rows())))?;
        Ok(writer.finish()?)
    }
}

impl Iterator for Series {
    type Item = Chunk;

    fn next(&mut self) -> Option<Chunk> {
        self.chunks.next()
    }
}

pub(crate) fn rows_to_chunk(
    place: (usize, usize),
    rows: usize,
    (inputs, targets): (usize, usize),
    fill: &mut impl FnMut(&mut [f64], &mut [f64]),
) -> Chunk {
    chunk(place, rows, (inputs, targets), |u, y| {
        for row in 0..rows {
            fill(&mut u[row * inputs..][..inputs], &mut y[row * targets..][..targets]);
        }
    })
}

/// A chunk whose row-major inputs and targets `fill` writes.
fn chunk(
    (sequence, first_step): (usize, usize),
    rows: usize,
    (inputs, targets): (usize, usize),
    fill: impl FnOnce(&mut [f64], &mut [f64]),
) -> Chunk {
    let (mut u, mut y) = (vec![0.0; rows * inputs], vec![0.0; rows * targets]);
    fill(&mut u, &mut y);
    let shaped =
        |values, width| Array2::from_shape_vec((rows, width), values).expect("rows times width");
    Chunk::new(sequence as i64, first_step, shaped(u, inputs), shaped(y, targets))
}
