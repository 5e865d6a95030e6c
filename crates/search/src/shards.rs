//! Splitting a sweep into parts, and putting them together again.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sor_series::{Error, Records, Result};
use sor_table::{Kind, Provenance, Table};

/// Part `index` of `count`, counted from 1. It is written `2/8`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    pub(crate) index: usize,
    pub(crate) count: usize,
}

impl Shard {
    /// The whole sweep.
    pub const ALL: Self = Self { index: 1, count: 1 };
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let parse = || {
            let (index, count) = text.split_once('/')?;
            Some(Self { index: index.parse().ok()?, count: count.parse().ok()? })
        };
        let valid = parse().filter(|shard| (1..=shard.count).contains(&shard.index));
        valid.ok_or_else(|| "a shard is written I/N, with I from 1 to N".into())
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> std::result::Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        format!("{}/{}", shard.index, shard.count)
    }
}

struct ShardFile<'a> {
    path: &'a Path,
    shard: Shard,
    trials: Records,
}

/// The trials of `paths` as one table. The shards of one sweep give just what the whole sweep
/// would. Several sweeps may be joined, if each is complete.
pub fn merge(paths: &[PathBuf]) -> Result<(Records, Provenance)> {
    let mut sweeps: Vec<(Provenance, Vec<ShardFile>)> = Vec::new();
    for path in paths {
        let (table, mut whole) = Table::open_own(path, &[Kind::Trials])?;
        let shard: Shard = whole.setting("shard", path)?;
        whole.settings["shard"] = json!(Shard::ALL);
        let part = ShardFile { path, shard, trials: table.records()? };
        match sweeps.iter_mut().find(|(other, _)| *other == whole) {
            Some((_, parts)) => parts.push(part),
            None => sweeps.push((whole, vec![part])),
        }
    }
    let mut merged = Records::default();
    for (_, parts) in &sweeps {
        check_complete(parts, sweeps.len() > 1)?;
        let mut rows: Vec<_> = parts
            .iter()
            .flat_map(|part| (0..part.trials.rows().len()).map(move |row| (&part.trials, row)))
            .collect();
        rows.sort_by_key(|(trials, row)| {
            trials.get(*row, "trial").number().map(|trial| trial as u64)
        });
        rows.into_iter().for_each(|(trials, row)| merged.push(trials.named(row)));
    }
    let mut sweeps: Vec<Provenance> =
        sweeps.into_iter().map(|(provenance, _)| provenance).collect();
    if sweeps.len() == 1 {
        return Ok((merged, sweeps.remove(0)));
    }
    let (mut varied, mut inputs): (Vec<&Value>, Vec<String>) = Default::default();
    for name in sweeps.iter().filter_map(|sweep| sweep.settings["varied"].as_array()).flatten() {
        varied.extend((!varied.contains(&name)).then_some(name));
    }
    sweeps.iter().for_each(|sweep| inputs.extend(sweep.inputs.iter().cloned()));
    let each: Vec<_> = sweeps.iter().map(|sweep| &sweep.settings).collect();
    Ok((
        merged,
        Provenance::new(
            Kind::Trials,
            json!({ "sweeps": each, "varied": varied, "shard": Shard::ALL }),
            inputs,
        ),
    ))
}

fn check_complete(parts: &[ShardFile], has_others: bool) -> Result<()> {
    let first = &parts[0];
    for (index, part) in parts.iter().enumerate() {
        let shard = String::from(part.shard);
        if part.shard.count != first.shard.count {
            let cause = format_args!(
                "is shard {shard}, but {} is one of {}",
                first.path.display(),
                first.shard.count
            );
            return Err(Error::new(part.path, cause));
        }
        if let Some(twin) = parts[..index].iter().find(|other| other.shard == part.shard) {
            return Err(Error::new(
                part.path,
                format_args!("repeats shard {shard}, which {} holds", twin.path.display()),
            ));
        }
    }
    let count = first.shard.count;
    let Some(missing) =
        (1..=count).find(|&index| parts.iter().all(|part| part.shard.index != index))
    else {
        return Ok(());
    };
    let others =
        if has_others { "; the other files come from another spec, seed or dataset" } else { "" };
    Err(Error::new(
        first.path,
        format_args!("shard {missing}/{count} of its sweep is missing{others}"),
    ))
}
