//! Outputs against targets, in the way that suits the task.

use sor_series::Result;
use sor_table::{Batch, Table};

use super::dataset::along;
use crate::figure::{Axis, Figure, GREY, INK, Mark, Panel, color, tint};
use crate::predictions::{Form, Predictions};
use crate::{Metrics, Section};

const MOST_PANELS: usize = 6;

/// `datasets` may hold the history that forecasts were made from.
pub(super) fn sections(
    table: &Table,
    name: &str,
    datasets: &[(String, Table)],
) -> Result<Vec<Section>> {
    let file = Predictions::new(table)?;
    let metrics = Metrics::of(&file).ok();
    let mut sections = Vec::new();
    let mut add = |id: &str, title: &str, text: &str, figure| {
        sections.push(Section::new(id, format!("{name}: {title}"), text).showing(figure))
    };
    if let Form::Forecasts(_) = file.form {
        for (id, title, text, figure) in
            super::forecasts::figures(&file, metrics.as_ref(), datasets)?
        {
            add(id, title, text, figure);
        }
    } else if file.form == Form::Values {
        add(
            "outputs",
            "outputs against targets",
            "The first steps past the washout.",
            outputs(&file, &start(&file, 500)?),
        );
    } else {
        if file.stated_task().or(metrics.as_ref().map(|metrics| metrics.task)) != Some("classify") {
            let text = "Each class's score over the first steps past the washout, under bars for the true and the reported events.";
            add("detections", "detections", text, detections(&file, &start(&file, 3000)?));
        }
        if let Some((classes, counts)) = metrics
            .as_ref()
            .and_then(|metrics| metrics.confusion.as_ref())
            .filter(|(classes, _)| classes.len() <= 40)
        {
            add(
                "confusion",
                "confusion",
                "Counts, shaded by their share of the true class.",
                confusion(classes, counts),
            );
        }
    }
    sections.extend(metrics.map(|metrics| {
        Section::new("metrics", format!("{name}: metrics"), "").listing(metrics.tables())
    }));
    Ok(sections)
}

/// The first rows past the washout, each as a batch and a row of it.
struct FirstRows {
    batches: Vec<Batch>,
    rows: Vec<(usize, usize)>,
}

fn start(file: &Predictions, count: usize) -> Result<FirstRows> {
    let mut start = FirstRows { batches: Vec::new(), rows: Vec::new() };
    for batch in file.batches() {
        let batch = batch?;
        let scored = (0..batch.rows())
            .filter(|&row| file.numbers(&batch, "scored").is_none_or(|scored| scored[row] == 1.0));
        start
            .rows
            .extend(scored.take(count - start.rows.len()).map(|row| (start.batches.len(), row)));
        start.batches.push(batch);
        if start.rows.len() == count {
            break;
        }
    }
    Ok(start)
}

impl FirstRows {
    /// The column `name`, or NaN if the file has none.
    fn numbers(&self, file: &Predictions, name: &str) -> Vec<f64> {
        let place = file.place(name);
        self.rows
            .iter()
            .map(|&(batch, row)| {
                place.map_or(f64::NAN, |place| self.batches[batch].numbers(place)[row])
            })
            .collect()
    }
}

fn stacked(mut panels: Vec<Panel>, x: &str, legend: Vec<(&str, [u8; 3])>) -> Figure {
    let height = if panels.len() > 2 { 125 } else { 240 };
    if let Some(last) = panels.last_mut() {
        last.x = Axis::new(x);
    }
    Figure::new(
        panels,
        1,
        height,
        legend.into_iter().map(|(name, color)| (name.into(), color)).collect(),
    )
}

fn outputs(file: &Predictions, start: &FirstRows) -> Figure {
    let panel = |target: &String| {
        let line =
            |name: &str, color| Mark::Line(along(start.numbers(file, name).into_iter()), color);
        Panel {
            y: Axis::new(target),
            marks: vec![line(target, GREY), line(&format!("pred_{target}"), color(0))],
            ..Panel::default()
        }
    };
    stacked(
        file.targets.iter().take(MOST_PANELS).map(panel).collect(),
        "steps past the washout",
        vec![("target", GREY), ("output", color(0))],
    )
}

fn detections(file: &Predictions, start: &FirstRows) -> Figure {
    let target = &file.targets[0];
    let mut classes = file.classes().to_vec();
    let [truth, decided] = [target.clone(), format!("pred_{target}")].map(|name| {
        let class = |&(batch, row): &(usize, usize)| {
            file.class(&start.batches[batch], (file.place(&name)?, row), &mut classes)
        };
        start.rows.iter().map(class).collect::<Vec<_>>()
    });
    // Enough steps for some forty events.
    let changes = (1..decided.len())
        .filter(|&row| decided[row] != decided[row - 1] && truth[row] == truth[row - 1]);
    let rows: Vec<usize> = (0..changes.into_iter().nth(60).unwrap_or(decided.len())).collect();
    let panel = |class: usize| {
        let scores =
            &start.numbers(file, &format!("score_{}", file.classes()[class]))[..rows.len()];
        let (low, high) =
            scores.iter().fold((0.0, 0.0), |(low, high): (f64, f64), &s| (low.min(s), high.max(s)));
        let mut marks = vec![Mark::Line(along(scores.iter().copied()), color(0))];
        for (labels, level, shade) in [(&truth, 0.2, INK), (&decided, 0.06, color(1))] {
            let runs = rows
                .chunk_by(|&a, &b| labels[a] == labels[b])
                .filter(|run| labels[run[0]] == Some(class));
            let height = |level: f64| high + level * (high - low);
            marks.extend(runs.map(|run| {
                Mark::Tile(
                    (run[0] as f64, height(level)),
                    ((run[0] + run.len()) as f64, height(level + 0.1)),
                    shade,
                    String::new(),
                )
            }));
        }
        Panel { y: Axis::new(&file.classes()[class]), marks, ..Panel::default() }
    };
    let legend = vec![("true", INK), ("reported", color(1)), ("score", color(0))];
    stacked(
        (1..file.classes().len()).take(MOST_PANELS).map(panel).collect(),
        "steps past the washout",
        legend,
    )
}

fn confusion(classes: &[String], counts: &[Vec<usize>]) -> Figure {
    let mut marks = Vec::new();
    for (truth, row) in counts.iter().enumerate() {
        let (y, total) = ((classes.len() - 1 - truth) as f64, row.iter().sum::<usize>() as f64);
        for (decided, &count) in row.iter().enumerate().filter(|(_, count)| **count > 0) {
            let (x, shade) = (decided as f64, tint(color(0), 0.08 + count as f64 / total));
            marks.push(Mark::Tile(
                (x - 0.48, y - 0.46),
                (x + 0.48, y + 0.46),
                shade,
                count.to_string(),
            ));
        }
    }
    let x = Axis { categories: classes.to_vec(), ..Axis::new("decided") };
    let y = Axis { categories: classes.iter().rev().cloned().collect(), ..Axis::new("true") };
    Figure::new(
        vec![Panel { x, y, marks, ..Panel::default() }],
        1,
        90 + 26 * classes.len() as u32,
        Vec::new(),
    )
}
