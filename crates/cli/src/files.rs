//! A command's outputs, and the hashes of its inputs.

use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;
use sor_table::{Output, hash_file};

use crate::console::tell;
use crate::usage;

/// Claims a command's outputs before the work starts. None may be an input, or another output.
pub struct Outputs<'a> {
    inputs: Vec<&'a Path>,
    claimed: Vec<PathBuf>,
}

impl<'a> Outputs<'a> {
    pub fn apart_from(inputs: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        Self { inputs: inputs.into_iter().map(PathBuf::as_path).collect(), claimed: Vec::new() }
    }

    /// Lets a later output replace the input `path`.
    pub fn allowing(mut self, path: &Path) -> Self {
        self.inputs.retain(|input| *input != path);
        self
    }

    pub fn claim(&mut self, path: &Path) -> Result<Output> {
        let place = Output::destination(path);
        if self.claimed.contains(&place) {
            return Err(usage(format_args!("{} is named for two outputs", path.display())));
        }
        self.claimed.push(place);
        let waiting =
            || tell(format_args!("waiting for another run to finish writing {}", path.display()));
        Ok(Output::create_apart_from(path, &self.inputs, &waiting)?)
    }

    /// Claims a file for weights, which only Parquet can hold.
    pub fn claim_weights(&mut self, path: &Path) -> Result<Output> {
        let output = self.claim(path)?;
        if output.takes_csv() {
            return Err(usage("weights cannot be written as CSV; name a .parquet file"));
        }
        Ok(output)
    }
}

/// The SHA-256 of each file but standard input.
pub fn hashes<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<Vec<String>> {
    let files: Vec<_> = paths.into_iter().filter(|path| *path != Path::new("-")).collect();
    Ok(files.into_par_iter().map(|path| hash_file(path)).collect::<sor_series::Result<_>>()?)
}

/// Does `work` while `paths` are hashed, and returns its result with their [`hashes`].
pub fn hashing<'a, T: Send>(
    paths: impl IntoIterator<Item = &'a PathBuf> + Send,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<(T, Vec<String>)> {
    let (hashes, done) = rayon::join(|| hashes(paths), work);
    Ok((done?, hashes?))
}
