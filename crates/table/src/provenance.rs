//! What a file says about itself, in Parquet's key-value metadata.

use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use parquet::file::metadata::KeyValue;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{Error, InFile, Result};

/// The version of the file formats that this program writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 2;

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Series, with roles for their columns.
    Dataset,
    /// Layers without a readout.
    Reservoir,
    /// Layers with a readout.
    Model,
    /// The states of units.
    States,
    /// A model's outputs.
    Predictions,
    /// Detected events.
    Events,
    /// Figures of merit.
    Metrics,
    /// The results of a sweep or a search.
    Trials,
    /// Measurements of a reservoir's units and layers.
    Diagnostics,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// A file's kind, settings and origin. It holds no clock time, path or thread count.
#[derive(Clone, Debug, PartialEq)]
pub struct Provenance {
    /// What the file holds.
    pub kind: Kind,
    /// The version of its format.
    pub format: u32,
    /// The version of the program that wrote it.
    pub program: String,
    /// The settings that made it, with every default filled in.
    pub settings: Value,
    /// The SHA-256 of each file that it was made from.
    pub inputs: Vec<String>,
}

impl Provenance {
    /// The provenance of a file that this program is about to write.
    pub fn new(kind: Kind, settings: Value, inputs: Vec<String>) -> Self {
        Self {
            kind,
            format: FORMAT_VERSION,
            program: env!("CARGO_PKG_VERSION").into(),
            settings,
            inputs,
        }
    }

    /// The setting `key` of the file at `path`. An absent key counts as null.
    pub fn setting<T: DeserializeOwned>(&self, key: &str, path: &Path) -> Result<T> {
        T::deserialize(&self.settings[key])
            .map_err(|cause| Error::new(path, format_args!("its `{key}` is not valid: {cause}")))
    }

    /// `found`, if it names one of `kinds`.
    pub(crate) fn expect<'a>(
        found: Option<&'a Self>,
        kinds: &[Kind],
        path: &Path,
    ) -> Result<&'a Self> {
        let wanted = kinds.iter().map(Kind::to_string).collect::<Vec<_>>().join(" or ");
        let cause = match found {
            Some(provenance) if kinds.contains(&provenance.kind) => return Ok(provenance),
            Some(other) => format!("is a {} file, where a {wanted} file is needed", other.kind),
            None => format!("is not a {wanted} file that sor wrote"),
        };
        Err(Error::new(path, cause))
    }

    pub(crate) fn to_pairs(&self) -> Vec<KeyValue> {
        [
            ("sor.kind", self.kind.to_string()),
            ("sor.format_version", FORMAT_VERSION.to_string()),
            ("sor.version", self.program.clone()),
            ("sor.settings", self.settings.to_string()),
            ("sor.inputs", Value::from(self.inputs.clone()).to_string()),
        ]
        .map(|(key, value)| KeyValue::new(key.into(), value))
        .into()
    }

    /// `None` for a file that another program wrote.
    pub(crate) fn from_pairs(pairs: &[KeyValue], path: &Path) -> Result<Option<Self>> {
        let get = |key: &str| pairs.iter().find(|pair| pair.key == key)?.value.as_deref();
        let Some(kind) = get("sor.kind") else { return Ok(None) };
        let version = get("sor.format_version").unwrap_or("none");
        let Ok(format @ 1..=FORMAT_VERSION) = version.parse() else {
            let cause = format_args!(
                "has format version {version}, and this sor reads up to version {FORMAT_VERSION}; \
                 install a newer sor"
            );
            return Err(Error::new(path, cause));
        };
        let parse = || {
            Ok(Some(Self {
                kind: serde_json::from_value(kind.into())?,
                format,
                program: get("sor.version").unwrap_or_default().into(),
                settings: serde_json::from_str(get("sor.settings").unwrap_or_default())?,
                inputs: serde_json::from_str(get("sor.inputs").unwrap_or_default())?,
            }))
        };
        parse().map_err(|cause: serde_json::Error| {
            Error::new(path, format_args!("has damaged metadata: {cause}"))
        })
    }
}

/// What results call a file: its name up to the first dot.
pub fn short_name(path: &Path) -> String {
    path.file_prefix().unwrap_or(path.as_os_str()).to_string_lossy().into()
}

/// The SHA-256 of a file, or of a folder's data files one after the other, in hexadecimal.
pub fn hash_file(path: &Path) -> Result<String> {
    let mut hash = Sha256::new();
    for part in crate::read::files(path)? {
        let mut reader = BufReader::with_capacity(1 << 16, File::open(&part).in_file(&part)?);
        while let bytes @ [_, ..] = reader.fill_buf().in_file(&part)? {
            hash.update(bytes);
            let count = bytes.len();
            reader.consume(count);
        }
    }
    Ok(hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}
