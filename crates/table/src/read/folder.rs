//! The files of a folder, in the order that their writer meant.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use sor_series::{Error, Result};

use super::bytes::plain_name;
use crate::InFile;

const TEXT_ENDINGS: [&str; 6] = [".csv", ".tsv", ".txt", ".dat", ".ts", ".tsf"];
/// Tables that keep old versions of their rows, by the entry that gives them away.
const VERSIONED: [(&str, &str); 3] =
    [("_delta_log", "Delta"), (".hoodie", "Hudi"), ("metadata/version-hint.text", "Iceberg")];

pub(crate) fn is_parquet(path: &Path) -> bool {
    let mut magic = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(4).read_to_end(&mut magic));
    magic == b"PAR1"
        || [".parquet", ".parq", ".pq"].iter().any(|end| plain_name(path).ends_with(end))
}

/// `path` itself, or the data files in and below a folder: Parquet if there is any, else text.
pub(crate) fn files(path: &Path) -> Result<Vec<PathBuf>> {
    let kind = std::fs::metadata(path).in_file(path)?.file_type();
    if kind.is_file() {
        return Ok(vec![path.into()]);
    }
    if !kind.is_dir() {
        return Err(Error::new(path, "is a pipe or device, which cannot be read twice"));
    }
    let all = walk(path)?;
    let of_kind = |is_kind: &dyn Fn(&PathBuf) -> bool| {
        Some(Vec::from_iter(all.iter().filter(|file| is_kind(file)).cloned()))
            .filter(|f| !f.is_empty())
    };
    let is_text = |file: &PathBuf| {
        let name = plain_name(file);
        TEXT_ENDINGS.iter().any(|ending| name.ends_with(ending)) && !name.starts_with("readme")
    };
    let found = of_kind(&|file| is_parquet(file)).or_else(|| of_kind(&is_text));
    found.ok_or_else(|| Error::new(path, "is a folder with no Parquet or text files in it"))
}

/// The files in and below `folder` that `read` leaves out, apart from hidden ones.
pub(super) fn left_out(folder: &Path, read: &[PathBuf]) -> Result<Vec<String>> {
    let read: std::collections::HashSet<_> = read.iter().collect();
    let others = walk(folder)?.into_iter().filter(|file| !read.contains(file));
    Ok(others
        .map(|file| file.strip_prefix(folder).unwrap_or(&file).display().to_string())
        .collect())
}

fn walk(folder: &Path) -> Result<Vec<PathBuf>> {
    if let Some((_, kind)) = VERSIONED.iter().find(|(sign, _)| folder.join(sign).exists()) {
        let cause = format_args!(
            "is a {kind} table, whose files hold old versions of its rows too; export it as plain Parquet"
        );
        return Err(Error::new(folder, cause));
    }
    let mut entries = Vec::new();
    for entry in std::fs::read_dir(folder).in_file(folder)? {
        let entry = entry.in_file(folder)?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if !name.starts_with(['.', '_']) || name.starts_with('_') && name.contains('=') {
            entries.push((name, entry.file_type().in_file(folder)?.is_dir(), entry.path()));
        }
    }
    // Counters of a fixed width may be hexadecimal. Others put `part-2` before `part-10`.
    let stem = |name: &str| name.find('.').unwrap_or(name.len());
    let is_padded = entries.windows(2).all(|pair| stem(&pair[0].0) == stem(&pair[1].0));
    entries.sort_by_cached_key(|(name, ..)| {
        let runs =
            name.as_bytes().chunk_by(|a, b| is_padded || a.is_ascii_digit() == b.is_ascii_digit());
        let digits = |run: &[u8]| if !is_padded && run[0].is_ascii_digit() { run.len() } else { 0 };
        runs.map(|run| (digits(run), run.to_vec())).collect::<Vec<_>>()
    });
    let mut found = Vec::new();
    for (_, is_folder, path) in entries {
        found.extend(if is_folder { walk(&path)? } else { vec![path] });
    }
    Ok(found)
}

/// The columns that a part's folders stand for, as in `store=A/part-0.parquet`.
pub(super) fn partitions(part: &Path) -> Vec<(String, Option<String>)> {
    let pairs =
        part.parent().into_iter().flatten().filter_map(|folder| folder.to_str()?.split_once('='));
    let plain = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let value = |value: &str| (value != "__HIVE_DEFAULT_PARTITION__").then(|| plain(value));
    pairs.map(|(name, own)| (plain(name), value(own))).collect()
}

/// Whether a file is named as the writers of large tables name their parts.
pub(super) fn is_named_as_part(path: &Path) -> bool {
    let name = plain_name(path);
    let stem = name.split('.').next().unwrap_or_default();
    let is_counter = stem.chars().all(|c| c.is_ascii_hexdigit() || "-_".contains(c));
    stem.starts_with("part") && !stem[4..].starts_with(char::is_alphabetic)
        || is_parquet(path)
            && (is_counter || ["data", "chunk", "shard"].iter().any(|s| stem.starts_with(s)))
}
