//! The start of a dataset: its inputs, and its targets below them.

use sor_series::{Chunk, Dataset, Reading, Result};
use sor_table::{Selection, Table};

use crate::Section;
use crate::figure::{Axis, Color, Figure, GREY, INK, Mark, Panel, color, mix, tint};

/// More inputs than this are drawn as an image, with a row each.
const MOST_LINES: usize = 8;

pub(super) fn sections(tables: Vec<(String, Table)>) -> Result<Vec<Section>> {
    let mut sections = Vec::new();
    let mut tables = tables.into_iter().peekable();
    while tables.peek().is_some() {
        let mut figure = Figure { rows: vec![Vec::new(); 2], row_height: 190, ..Figure::default() };
        for (name, table) in tables.by_ref().take(2) {
            let dataset = table.dataset(&Selection::default(), Reading::AS_STORED)?;
            let Some(chunk) = dataset.chunks().next().transpose()? else { continue };
            let shown = if chunk.inputs.ncols() > MOST_LINES { 130 } else { 300 };
            let chunk = chunk.slice(0..chunk.rows().min(shown));
            let (names, targets) = target_curves(&dataset, &chunk);
            let marks = targets
                .iter()
                .enumerate()
                .map(|(k, values)| Mark::Line(along(values.iter().copied()), color(k)));
            figure.rows[0].push(Panel { title: name, ..inputs(&chunk, &targets) });
            figure.rows[1].push(Panel {
                x: Axis::new("step"),
                y: Axis::new("targets"),
                marks: marks.collect(),
                ..Panel::default()
            });
            if names.len() > figure.legend.len() {
                figure.legend =
                    names.into_iter().enumerate().map(|(k, name)| (name, color(k))).collect();
            }
        }
        figure.rows.truncate(if figure.legend.is_empty() { 1 } else { 2 });
        let text =
            "The first steps. Where a target marks a stretch, the inputs there take its colour.";
        sections.push(Section::new("data", "The data", text).showing(figure));
    }
    Ok(sections)
}

fn along(values: impl Iterator<Item = f64>) -> Vec<(f64, f64)> {
    values.enumerate().map(|(step, value)| (step as f64, value)).collect()
}

/// The first ten numeric targets, or an indicator of each of the first ten labels.
fn target_curves(dataset: &Dataset, chunk: &Chunk) -> (Vec<String>, Vec<Vec<f64>>) {
    let mut labels: Vec<&str> = (0..chunk.rows()).filter_map(|row| chunk.label(row)).collect();
    labels.sort_unstable();
    labels.dedup();
    let indicator = |label: &str| {
        (
            label.to_owned(),
            (0..chunk.rows()).map(|row| f64::from(chunk.label(row) == Some(label))).collect(),
        )
    };
    let numeric = dataset
        .roles()
        .targets
        .iter()
        .cloned()
        .zip(chunk.targets.columns().into_iter().map(|column| column.to_vec()));
    numeric.chain(labels.into_iter().map(indicator)).take(10).unzip()
}

fn inputs(chunk: &Chunk, targets: &[Vec<f64>]) -> Panel {
    let indicate =
        targets.iter().flatten().all(|value| value.is_nan() || (0.0..=1.0).contains(value))
            && targets.iter().flatten().filter(|value| **value < 0.01).count() * 3
                > targets.len() * chunk.rows();
    let marked =
        |row: usize| targets.iter().position(|target| indicate && target[row] > 0.5).map(color);
    let mut marks = Vec::new();
    let channels = chunk.inputs.ncols().min(64);
    for (channel, values) in chunk.inputs.columns().into_iter().take(channels).enumerate() {
        let (low, high) = values
            .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &v| (low.min(v), high.max(v)));
        let (top, share) =
            (
                -(channel as f64),
                |row: usize| if high > low { (values[row] - low) / (high - low) } else { 0.0 },
            );
        let rows: Vec<usize> = (0..chunk.rows()).collect();
        if channels > MOST_LINES {
            let shade = |row: usize| -> Color {
                mix(marked(row).map_or([255; 3], |own| tint(own, 0.3)), INK, share(row))
            };
            let runs = rows.chunk_by(|&a, &b| shade(a) == shade(b));
            marks.extend(runs.map(|run| {
                Mark::Tile(
                    (run[0] as f64, top),
                    ((run[0] + run.len()) as f64, top - 1.0),
                    shade(run[0]),
                    String::new(),
                )
            }));
        } else {
            let point = |row: usize| (row as f64, top + 0.9 * share(row));
            let stretch = |run: &[usize]| {
                (run[0]..chunk.rows().min(run[0] + run.len() + 1)).map(point).collect()
            };
            let unmarked = if indicate { GREY } else { INK };
            marks.extend(
                rows.chunk_by(|&a, &b| marked(a) == marked(b))
                    .map(|run| Mark::Line(stretch(run), marked(run[0]).unwrap_or(unmarked))),
            );
        }
    }
    Panel { y: Axis::hidden(), marks, ..Panel::default() }
}
