//! A long forecast beside the truth: as two attractors, or for a field as pictures of space and time.

use sor_series::{Reading, Result, Targets, Wild};
use sor_table::Table;

use super::excerpts::data_of;
use crate::Section;
use crate::figure::{Axis, Figure, INK, Mark, Panel, color, mix};
use crate::predictions::Predictions;

/// A shorter forecast shows no attractor, and no more than so many steps are drawn.
const LEAST_STEPS: usize = 100;
const MOST_STEPS: usize = 5000;
/// From this many targets on they are drawn as a field, in about so many cells along each axis.
const FIELD: usize = 8;
const CELLS: (usize, usize) = (140, 64);

/// Target by target, the values of each step.
type Run = Vec<Vec<f64>>;

/// The first forecast of `file` and what followed, as far as the file has that.
fn first_forecast(file: &Predictions) -> Result<[Run; 2]> {
    let mut runs = [(); 2].map(|()| vec![Vec::new(); file.targets.len()]);
    for batch in file.batches() {
        let (batch, before) = (batch?, runs[0][0].len());
        let horizons = file.numbers(&batch, "horizon").unwrap_or_default();
        let rows = horizons
            .iter()
            .zip(before + 1..=MOST_STEPS)
            .take_while(|(found, wanted)| **found == *wanted as f64)
            .count();
        for (run, prefix) in runs.iter_mut().zip(["pred_", ""]) {
            run.iter_mut().zip(&file.targets).for_each(|(own, target)| {
                own.extend(
                    file.numbers(&batch, &format!("{prefix}{target}"))
                        .map_or(&[][..], |all| &all[..rows]),
                )
            });
        }
        if rows < batch.rows() {
            break;
        }
    }
    Ok(runs)
}

fn history(file: &Predictions, table: &Table, steps: usize) -> Option<Run> {
    let dataset = data_of(
        file,
        table,
        Reading { targets: Targets::Future, per_sequence: false, wild: Wild::Kept },
    )
    .ok()?;
    let (head, inputs) = (dataset.head()?, dataset.roles().among_inputs(&file.targets));
    let rows = head.steps().chunk_by(|_, next| *next != 0).next()?.len();
    (inputs.len() == file.targets.len()).then(|| {
        inputs
            .iter()
            .map(|&input| {
                head.inputs
                    .column(input)
                    .iter()
                    .take(rows)
                    .skip(rows.saturating_sub(steps))
                    .copied()
                    .collect()
            })
            .collect()
    })
}

pub(super) fn section(file: &Predictions, datasets: &[(String, Table)]) -> Result<Option<Section>> {
    let [generated, outcomes] = first_forecast(file)?;
    let steps = generated[0].len();
    let has_outcomes = 2 * outcomes[0].iter().filter(|value| !value.is_nan()).count() > steps;
    let truth = if has_outcomes {
        Some(outcomes)
    } else {
        datasets.iter().find_map(|(_, table)| history(file, table, steps))
    };
    let mut runs = Vec::from_iter(
        truth
            .map(|run| (if has_outcomes { "true" } else { "the data" }, run))
            .into_iter()
            .chain([("generated", generated)]),
    );
    if steps < LEAST_STEPS {
        return Ok(None);
    } else if file.targets.len() < FIELD {
        return Ok(Some(
            Section::new("attractor", "attractor", "The path of the first forecast.")
                .showing(attractors(&runs, &file.targets)),
        ));
    }
    if let [(_, truth), (_, generated)] = &runs[..]
        && has_outcomes
    {
        let gaps = truth
            .iter()
            .zip(generated)
            .map(|(a, b)| a.iter().zip(b).map(|(a, b)| b - a).collect())
            .collect();
        runs.push(("their difference", gaps));
    }
    Ok(Some(
        Section::new("field", "space and time", "The first forecast, with a row for each target.")
            .showing(fields(&runs)),
    ))
}

fn attractors(runs: &[(&str, Run)], names: &[String]) -> Figure {
    // One target is drawn against its own past, where that has just ceased to resemble it.
    let (own, mean) = (&runs[0].1[0], sor_eval::mean(runs[0].1[0].iter().copied()));
    let likeness = |lag: usize| {
        sor_eval::mean(own.iter().zip(&own[lag..]).map(|(a, b)| (a - mean) * (b - mean)))
    };
    let lag = if names.len() > 1 {
        0
    } else {
        (1..own.len() / 4).find(|&lag| likeness(lag) < 0.5 * likeness(0)).unwrap_or(1)
    };
    let path = |run: &Run| {
        Vec::from_iter(run[0].iter().copied().zip(run[names.len() - 1].iter().skip(lag).copied()))
    };
    // Lone points draw nothing, and give both panels the same axes.
    let all = Vec::from_iter(runs.iter().flat_map(|(_, run)| path(run)));
    let corners = [f64::min, f64::max].map(|end| {
        Mark::Line(
            vec![all.iter().fold((f64::NAN, f64::NAN), |a, b| (end(a.0, b.0), end(a.1, b.1)))],
            INK,
        )
    });
    let y = if lag == 0 {
        names[names.len() - 1].clone()
    } else {
        format!("{}, {lag} steps later", names[0])
    };
    let panel = |(title, run): &(&str, Run)| {
        let marks = corners
            .iter()
            .cloned()
            .chain([Mark::Line(path(run), if *title == "generated" { color(0) } else { INK })])
            .collect();
        Panel {
            title: title.to_string(),
            x: Axis::new(&names[0]),
            y: Axis::new(&y),
            marks,
            weight: None,
        }
    };
    Figure::new(runs.iter().map(panel).collect(), 2, 400, Vec::new())
}

fn fields(runs: &[(&str, Run)]) -> Figure {
    let values = || runs[0].1.iter().flatten().copied();
    let (mean, shades) = (sor_eval::mean(values()), 6.0);
    let reach = 2.0 * sor_eval::mean(values().map(|value| (value - mean).powi(2))).sqrt();
    let panel = |((title, run), centre): (&(&str, Run), f64)| {
        let (across, down, mut marks) =
            (run[0].len().div_ceil(CELLS.0).max(1), run.len().div_ceil(CELLS.1), Vec::new());
        for (place, own) in run.iter().enumerate().step_by(down) {
            let levels = Vec::from_iter(own.iter().step_by(across).map(|value| {
                (((value - centre) / reach).clamp(-1.0, 1.0) * shades).round() / shades
            }));
            let mut start = 0;
            for same in levels.chunk_by(|a, b| a == b) {
                let (end, shade) = (
                    start + same.len() * across,
                    mix([255; 3], color(usize::from(same[0] > 0.0)), same[0].abs()),
                );
                marks.push(Mark::Tile(
                    (start as f64, place as f64),
                    (end as f64, (place + down) as f64),
                    shade,
                    String::new(),
                ));
                start = end;
            }
        }
        Panel {
            title: title.to_string(),
            x: Axis::new("steps ahead"),
            y: Axis::new("target"),
            marks,
            weight: None,
        }
    };
    Figure::new(
        runs.iter().zip([mean, mean, 0.0]).map(panel).collect(),
        1,
        240,
        vec![("low".into(), color(0)), ("high".into(), color(1))],
    )
}
