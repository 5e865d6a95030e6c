//! What layers have learned, and whether they are healthy.

use serde_json::Value;
use sor_series::{Cell, Records, Result};
use sor_table::{Provenance, Table, decode_arrays};

use crate::Section;
use crate::figure::{Axis, Color, Figure, Mark, Panel, color, mix, tint};

const MOST_PANELS: usize = 6;
const MOST_UNITS: usize = 2500;

/// The lattice width of `layer`, if it is a single SOM.
fn lattice(provenance: &Provenance, layer: usize) -> Option<usize> {
    let tables = provenance.settings["spec"]["layer"].as_array()?.iter();
    let mut layers = tables.flat_map(|table| {
        std::iter::repeat_n(table, table["repeat"].as_u64().unwrap_or(1) as usize)
    });
    let own: &Value = layers
        .nth(layer.checked_sub(1)?)
        .filter(|own| own["learn"] == "som" && own["copies"] == 1)?;
    own["lattice_columns"].as_u64().map(|columns| columns.max(1) as usize)
}

fn map(title: String, columns: usize, units: impl Iterator<Item = (Color, String)>) -> Panel {
    let tile = |(unit, (color, text)): (usize, (Color, String))| {
        let (x, y) = ((unit % columns) as f64, -((unit / columns) as f64));
        Mark::Tile((x, y), (x + 0.94, y - 0.94), color, text)
    };
    Panel {
        title,
        x: Axis::hidden(),
        y: Axis::hidden(),
        marks: units.take(MOST_UNITS).enumerate().map(tile).collect(),
        weight: None,
    }
}

/// How a model was chosen, and the input that each unit of its first SOM prefers.
pub(super) fn weights(table: &Table, provenance: &Provenance, name: &str) -> Result<Vec<Section>> {
    let arrays = decode_arrays(
        table.path(),
        std::fs::read(table.path()).map_err(|cause| sor_series::Error::new(table.path(), cause))?,
        &[provenance.kind],
    )?
    .1;
    let describe = |array: &sor_table::NamedArray| {
        let shape = array.shape.iter().map(usize::to_string).collect::<Vec<_>>().join(" x ");
        vec![
            ("member", array.member.into()),
            ("layer", array.layer.into()),
            ("array", array.name.as_str().into()),
            ("shape", Cell::from(shape)),
        ]
    };
    let mut sections =
        match serde_json::from_value::<Records>(provenance.settings["training"].clone()) {
            Ok(comparison) if !comparison.rows().is_empty() => {
                vec![
                    Section::new(
                        "models",
                        format!("{name}: models compared"),
                        "Scores on held-out training data.",
                    )
                    .listing(vec![comparison]),
                ]
            }
            _ => Vec::new(),
        };
    let first = arrays
        .iter()
        .find(|array| array.layer == 1 && array.name == "v_in" && array.shape.len() == 2);
    if let Some((v_in, columns)) = first.zip(lattice(provenance, 1)) {
        let panel = |input: usize| {
            let values = || v_in.values.iter().skip(input).step_by(v_in.shape[1]);
            let (low, high) = values()
                .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &v| {
                    (low.min(v), high.max(v))
                });
            let shade = |value: &f64| match 2.0 * (value - low) / (high - low) - 1.0 {
                side if side < 0.0 => mix([245; 3], color(0), -side),
                side => mix([245; 3], color(1), side),
            };
            let title =
                provenance.settings["roles"]["inputs"][input].as_str().unwrap_or("differences");
            map(title.into(), columns, values().map(|value| (shade(value), String::new())))
        };
        let figure = Figure::new(
            (0..v_in.shape[1].min(MOST_PANELS)).map(panel).collect(),
            3,
            170,
            vec![("low".into(), color(0)), ("high".into(), color(1))],
        );
        let text = "The value of each input that each unit of the first layer prefers. Neighbours on an ordered map prefer similar inputs.";
        sections.push(
            Section::new("weights", format!("{name}: the lattice's input weights"), text)
                .showing(figure),
        );
    }
    if sections.is_empty() {
        sections.push(
            Section::new("arrays", format!("{name}: arrays"), "")
                .listing(vec![arrays.iter().take(40).map(describe).collect()]),
        );
    }
    Ok(sections)
}

/// A row per layer of a diagnostics table, with a verdict in words.
pub fn health(diagnostics: &Records) -> Records {
    let rows: Vec<usize> = (0..diagnostics.rows().len())
        .filter(|&row| *diagnostics.get(row, "unit") == Cell::Null)
        .collect();
    let layer = |rows: &[usize]| {
        let figures: Vec<_> = rows
            .iter()
            .map(|&row| {
                (diagnostics.get(row, "measure").to_string(), diagnostics.get(row, "value").clone())
            })
            .collect();
        let get = |name: &str| {
            figures
                .iter()
                .find(|(other, _)| other == name)
                .and_then(|(_, value)| value.number())
                .unwrap_or(0.0)
        };
        let faults = [
            (get("dead_units") > 0.1 * get("units"), "many units are dead"),
            (get("saturated_units") > 0.1 * get("units"), "many units are saturated"),
            (get("forgetting_steps").is_infinite(), "it does not forget"),
            (get("quantization_error") > 1.0, "its units lie far from its inputs"),
        ];
        let faults: Vec<_> =
            faults.into_iter().filter_map(|(holds, fault)| holds.then_some(fault)).collect();
        let verdict = if faults.is_empty() { "healthy".into() } else { faults.join("; ") };
        [
            vec![
                ("layer".to_owned(), diagnostics.get(rows[0], "layer").clone()),
                ("verdict".into(), verdict.into()),
            ],
            figures,
        ]
        .concat()
    };
    rows.chunk_by(|&a, &b| diagnostics.get(a, "layer") == diagnostics.get(b, "layer"))
        .map(layer)
        .collect()
}

pub(super) fn diagnostics(records: &Records, provenance: &Provenance, name: &str) -> Vec<Section> {
    let text = "A dead unit hardly varies. Forgetting is the steps until a run from zero joins the true one. \
                The quantization error is the distance from an input to the nearest unit, over the inputs' spread.";
    let mut sections = vec![
        Section::new("health", format!("{name}: health of the layers"), text)
            .listing(vec![health(records)]),
    ];
    let of = |layer: usize, measure: &str| -> Vec<usize> {
        let measure = Cell::from(measure);
        (0..records.rows().len())
            .filter(|&row| {
                *records.get(row, "layer") == layer.into()
                    && *records.get(row, "measure") == measure
            })
            .collect()
    };
    let value = |row: usize| records.get(row, "value").number().unwrap_or(0.0);
    let mut legend = Vec::new();
    let mut panel = |(layer, columns): (usize, usize)| {
        let (wins, targets) = (of(layer, "wins"), of(layer, "target_when_winning"));
        let title = format!("layer {layer}");
        let indicators = targets.iter().all(|&row| (0.0..=1.0).contains(&value(row)));
        if targets.is_empty() || !indicators {
            let most = wins.iter().map(|&row| value(row)).fold(0.0, f64::max);
            return map(
                title,
                columns,
                wins.iter().map(|&row| (mix([240; 3], color(0), value(row) / most), String::new())),
            );
        }
        let units = targets.chunk_by(|&a, &b| records.get(a, "unit") == records.get(b, "unit"));
        legend = units
            .clone()
            .take(1)
            .flatten()
            .take(10)
            .enumerate()
            .map(|(k, &row)| (records.get(row, "target").to_string(), color(k)))
            .collect();
        let shade = |rows: &[usize]| {
            let (k, strength) = rows
                .iter()
                .map(|&row| value(row))
                .enumerate()
                .fold((0, 0.0), |best, next| if next.1 > best.1 { next } else { best });
            (mix([240; 3], tint(color(k), 1.0), strength), String::new())
        };
        map(title, columns, units.map(shade))
    };
    let layers = (1..=sections[0].tables[0].rows().len())
        .filter_map(|layer| Some((layer, lattice(provenance, layer)?)));
    let panels: Vec<_> = layers.take(MOST_PANELS).map(&mut panel).collect();
    if !panels.is_empty() {
        let text = match legend.is_empty() {
            true => "Each unit is shaded by how often it is the best match.",
            false => {
                "Each unit has the colour of the target that is highest when it is the best match, as strongly as that target is on. The layers never saw the targets."
            }
        };
        let columns = if panels.len() == 4 { 2 } else { 3 };
        sections.push(
            Section::new("lattice", format!("{name}: what the lattices learned"), text)
                .showing(Figure::new(panels, columns, 510 / columns as u32, legend)),
        );
    }
    sections
}
