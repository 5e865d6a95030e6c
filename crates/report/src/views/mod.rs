//! The picture that suits each kind of file.

mod anomalies;
mod dataset;
mod dynamics;
mod excerpts;
mod forecasts;
mod labels;
pub(crate) mod predictions;
pub(crate) mod reservoir;
mod runs;
mod search;
mod sweep;
mod values;

use std::path::PathBuf;

use sor_series::{Error, Result};
use sor_table::{Kind, Table};

use crate::trials::Trials;
use crate::{Layout, Section};

/// The sections for `paths`: datasets together, then trials together, then each other file.
pub(crate) fn sections(paths: &[PathBuf], layout: &Layout) -> Result<Vec<Section>> {
    let (mut datasets, mut files, mut varied, mut others) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut predicted = Vec::new();
    for path in paths {
        let table = Table::open(path)?;
        let name = sor_table::short_name(path);
        let has_predictions = table.columns().iter().any(|column| column.name.starts_with("pred_"));
        let provenance = table.provenance().cloned();
        let kind = provenance
            .as_ref()
            .map_or(if has_predictions { Kind::Predictions } else { Kind::Dataset }, |own| {
                own.kind
            });
        match (kind, provenance) {
            (Kind::Predictions, _) => predicted.push((name, table)),
            (Kind::Dataset | Kind::States, _) | (_, None) => datasets.push((name, table)),
            (Kind::Model | Kind::Reservoir, Some(own)) => {
                others.extend(reservoir::weights(&table, &own, &name)?)
            }
            (Kind::Diagnostics, Some(own)) => {
                others.extend(reservoir::diagnostics(&table.records()?, &own, &name))
            }
            (Kind::Metrics | Kind::Events, _) => others.push(
                Section::new(&kind.to_string(), format!("{name}: {kind}"), "")
                    .listing(vec![table.records()?]),
            ),
            (Kind::Trials, Some(own)) => {
                let (records, names): (_, Vec<String>) =
                    (table.records()?, own.setting("varied", path)?);
                if records.column("stage").is_some() {
                    let sections = Trials::new(&[records], names)
                        .and_then(|trials| search::sections(&trials, &name));
                    others.extend(sections.map_err(|cause| Error::new(path, cause))?);
                } else {
                    files.push(records);
                    varied.extend(names);
                }
            }
        }
    }
    let (mut of_predictions, mut is_shown) = (Vec::new(), false);
    for (name, table) in &predicted {
        let (own, shows_data) = predictions::sections(table, name, &datasets)?;
        of_predictions.extend(own);
        is_shown |= shows_data;
    }

    let mut sections = if is_shown { Vec::new() } else { dataset::sections(datasets)? };
    if !files.is_empty() {
        let blamed = if layout.is_general() { &paths[0] } else { &layout.path };
        let drawn = Trials::new(&files, varied).and_then(|trials| sweep::sections(&trials, layout));
        sections.extend(drawn.map_err(|cause| Error::new(blamed, cause))?);
    } else if !layout.is_general() {
        return Err(Error::new(
            &layout.path,
            "draws trials, and none of the files holds a sweep's",
        ));
    }
    sections.extend(of_predictions.into_iter().chain(others));
    Ok(sections)
}
