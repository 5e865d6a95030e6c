//! Brings the content of an older file up to the current format. No other code knows the old ones.

use std::path::Path;

use serde_json::json;
use sor_series::{Result, Roles};
use sor_table::{NamedArray, Provenance};
use sor_train::Spec;

pub(crate) fn to_current(
    provenance: &mut Provenance,
    arrays: &mut Vec<NamedArray>,
    name: &Path,
) -> Result<()> {
    if provenance.format == 1 { from_version_1(provenance, arrays, name) } else { Ok(()) }
}

/// Version 1 has one member, and a forecaster's intervals have fixed widths.
fn from_version_1(
    provenance: &mut Provenance,
    arrays: &mut Vec<NamedArray>,
    name: &Path,
) -> Result<()> {
    let (spec, roles): (Spec, Roles) =
        (provenance.setting("spec", name)?, provenance.setting("roles", name)?);
    let settings = &mut provenance.settings;
    settings["members"] = json!([{ "weight": 1.0, "spec": spec }]);
    let Some(intervals) = arrays.extract_if(.., |array| array.name == "intervals").next() else {
        return Ok(());
    };
    settings["intervals"] = json!({ "fixed": intervals.values.chunks(2).collect::<Vec<_>>() });
    // These repeated the inputs' own.
    arrays.retain(|array| !["target_mean", "target_scale"].contains(&&*array.name));

    // The last value was added through a weight of 1 on the inputs, which are a readout's last features.
    let (width, own) = if spec.per_column {
        (1, vec![0])
    } else {
        (roles.inputs.len(), roles.among_inputs(&roles.targets))
    };
    for w_out in arrays.iter_mut().filter(|array| spec.readout.relative && array.name == "w_out") {
        let &[_, features] = &w_out.shape[..] else { continue };
        let rows = w_out.values.chunks_mut(features.max(1)).filter(|row| row.len() >= width);
        rows.zip(own.iter().cycle()).for_each(|(row, input)| row[features - width + input] -= 1.0);
    }
    Ok(())
}
