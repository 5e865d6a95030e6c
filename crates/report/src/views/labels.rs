//! Where a detector or a classifier is right, and where it errs.

use sor_eval::LabelScorer;
use sor_series::Result;
use sor_table::Table;

use super::excerpts::{self, Excerpt, Lanes};
use super::runs::{Run, Runs};
use crate::figure::{Axis, Figure, GREY, INK, Mark, Panel, color, tint};
use crate::predictions::Predictions;
use crate::{Metrics, Section};

/// The events that the overview shows, unless they span more steps than these.
const SHOWN_EVENTS: usize = 12;
const SHOWN_STEPS: usize = 30_000;
const MOST_CLASSES: usize = 40;

/// The stretch in which some of the first `events` lie closest together.
fn busiest(events: &[Run]) -> Option<Excerpt> {
    let span = |runs: &&[Run]| runs[runs.len() - 1].steps.end.saturating_sub(runs[0].steps.start);
    let each = (0..events.len()).map(|first| {
        let is_near = |run: &&Run| {
            run.sequence == events[first].sequence
                && run.steps.end.abs_diff(events[first].steps.start) <= SHOWN_STEPS
        };
        &events[first..]
            [..events[first..].iter().take(SHOWN_EVENTS).take_while(is_near).count().max(1)]
    });
    let runs = each.min_by_key(|runs| (SHOWN_EVENTS - runs.len(), span(runs)))?;
    let (start, length) = (runs[0].steps.start, span(&runs).min(SHOWN_STEPS));
    Some(Excerpt::around(
        format!("sequence {}", runs[0].sequence),
        &runs[0].sequence,
        start..start + length,
        (length / 20).max(50),
    ))
}

/// The events of a detector, and whether one of `datasets` gave their inputs.
pub(super) fn events(
    file: &Predictions,
    datasets: &[(String, Table)],
) -> Result<(Vec<Section>, bool)> {
    let mut classes = file.classes().to_vec();
    let [truth, reported] = Runs::of(file, &mut classes)?;
    let close_up = |run: &Run| {
        let (title, length) = (
            format!("{} in sequence {}", classes[run.class], run.sequence),
            run.steps.len().min(SHOWN_STEPS),
        );
        Excerpt::around(
            title,
            &run.sequence,
            run.steps.start..run.steps.start + length,
            (length / 2).max(100),
        )
    };
    let first = file.batches().next().transpose()?.map(|batch| file.sequences(&batch).remove(0).0);
    let overview = busiest(&truth.first)
        .or_else(|| busiest(&reported.first))
        .or(first.map(|own| Excerpt::around(String::new(), &own, 0..3000, 0)));
    let mut all = Vec::from_iter(
        overview.into_iter().chain(truth.worst.iter().chain(&reported.worst).map(close_up)),
    );
    let (target, prefix) = (
        &file.targets[0],
        if file.place(&format!("prob_{}", classes[0])).is_some() { "prob" } else { "score" },
    );
    let least = usize::from(file.has_background());
    let (labels, numbers) = (
        [format!("pred_{target}"), target.clone()],
        Vec::from_iter(classes.iter().take(MOST_CLASSES).map(|class| format!("{prefix}_{class}"))),
    );
    excerpts::read(file, &mut all, &numbers, (&labels, &mut classes))?;
    let has_inputs = excerpts::read_inputs(file, &mut all, datasets).is_some();

    let shade = |class: usize| class.checked_sub(least).map(color);
    let panel = |excerpt: &Excerpt, inputs: usize| {
        let mut lanes = Lanes::new(excerpt);
        labels
            .iter()
            .zip(["reported", "true"])
            .filter(|(name, _)| file.place(name).is_some())
            .for_each(|(name, side)| lanes.bars(side, excerpt.column(name), shade));
        let curves = Vec::from_iter(
            numbers
                .iter()
                .zip(0..)
                .filter_map(|(name, class)| Some((excerpt.column(name), shade(class)?))),
        );
        lanes.curves(if prefix == "prob" { "probability" } else { "score" }, &curves, &[0.0, 1.0]);
        lanes.under_inputs(inputs)
    };
    let legend = Vec::from_iter(
        classes
            .iter()
            .take(MOST_CLASSES)
            .zip(0..)
            .filter_map(|(name, class)| Some((name.clone(), shade(class)?))),
    );
    let figure = |excerpts: &[Excerpt], columns: usize, inputs: usize| {
        let panels = Vec::from_iter(excerpts.iter().map(|excerpt| panel(excerpt, inputs)));
        let height =
            70 + (66 / columns * panels.first().map_or(0, |own| own.y.categories.len())) as u32;
        Figure::new(panels, columns, height, legend.clone())
    };
    let (overview, errors) = all.split_at(1.min(all.len()));
    let (missed, wrong) = errors.split_at(truth.worst.len());
    let text = if has_inputs {
        "A stretch with events."
    } else {
        "A stretch with events. Name the data's file too, to see its inputs."
    };
    let sections = [
        (Section::new("detections", "detections", text), overview, 1, 4),
        (
            Section::new(
                "misses",
                "worst misses",
                "The true events with the most steps that were reported otherwise.",
            ),
            missed,
            2,
            2,
        ),
        (
            Section::new(
                "false-alarms",
                "worst false alarms",
                "The reported events with the most steps that were something else.",
            ),
            wrong,
            2,
            2,
        ),
    ];
    let drawn = sections.into_iter().filter(|(_, excerpts, ..)| !excerpts.is_empty());
    Ok((
        drawn
            .map(|(section, excerpts, columns, inputs)| {
                section.showing(figure(excerpts, columns, inputs))
            })
            .collect(),
        has_inputs,
    ))
}

/// What other thresholds would give, whether the probabilities hold, and the confusion matrix.
pub(super) fn decisions(metrics: &Metrics, has_background: bool) -> Vec<Section> {
    let (Some((classes, counts)), Some(scorer)) = (&metrics.confusion, &metrics.labels) else {
        return Vec::new();
    };
    let panels = Vec::from_iter(
        has_background.then(|| precision_and_recall(scorer)).into_iter().chain(reliability(scorer)),
    );
    let legend = classes
        .iter()
        .skip(1)
        .take(10)
        .zip(0..)
        .filter(|_| has_background)
        .map(|(name, class)| (name.clone(), color(class)));
    let text = "A dot on a curve of precision and recall marks what the model reported. Probabilities hold where their dots lie on the diagonal.";
    let trade = (!panels.is_empty()).then(|| {
        Section::new("decisions", "decisions", text).showing(Figure::new(
            panels,
            2,
            320,
            legend.collect(),
        ))
    });
    let text = "Counts, shaded by their share of the true class.";
    trade
        .into_iter()
        .chain((classes.len() <= MOST_CLASSES).then(|| {
            Section::new("confusion", "confusion", text).showing(confusion(classes, counts))
        }))
        .collect()
}

fn unit_square(x: &str, y: &str) -> Panel {
    Panel {
        x: Axis::new(x),
        y: Axis::new(y),
        marks: vec![Mark::Line(vec![(0.0, 0.0)], GREY), Mark::Line(vec![(1.0, 1.0)], GREY)],
        ..Panel::default()
    }
}

fn precision_and_recall(scorer: &LabelScorer) -> Panel {
    let mut panel = unit_square("recall", "precision");
    for (class, ranks) in scorer.ranks.iter().enumerate().skip(1).take(10) {
        let mut curve = Vec::from_iter(
            ranks
                .curve()
                .into_iter()
                .map(|(_, hits)| (hits.recall(), hits.precision()))
                .filter(|point| point.0 > 0.0),
        );
        curve.dedup_by(|next, last| (next.0 - last.0).abs() + (next.1 - last.1).abs() < 0.003);
        let chosen = scorer.confusion.hits(|other| other == class);
        panel.marks.extend([
            Mark::Line(curve, color(class - 1)),
            Mark::Knots(vec![(chosen.recall(), chosen.precision())], INK),
        ]);
    }
    panel
}

fn reliability(scorer: &LabelScorer) -> Option<Panel> {
    let (mut panel, points) = (
        unit_square("probability of the likeliest class", "share that is right"),
        scorer.reliability(),
    );
    panel
        .marks
        .extend([Mark::Line(vec![(0.0, 0.0), (1.0, 1.0)], GREY), Mark::Knots(points.clone(), INK)]);
    (!points.is_empty()).then_some(panel)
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
    // Names that would run into each other along the bottom are numbered.
    let do_fit = classes.iter().all(|name| (name.chars().count() + 1) * classes.len() <= 100);
    let across = classes
        .iter()
        .zip(1..)
        .map(|(name, number)| if do_fit { name.clone() } else { format!("({number})") });
    let down =
        classes.iter().enumerate().rev().map(|(class, name)| {
            if do_fit { name.clone() } else { format!("({}) {name}", class + 1) }
        });
    let (x, y) = (
        Axis { categories: across.collect(), ..Axis::new("decided") },
        Axis { categories: down.collect(), ..Axis::new("true") },
    );
    Figure::new(
        vec![Panel { x, y, marks, ..Panel::default() }],
        1,
        90 + 26 * classes.len() as u32,
        Vec::new(),
    )
}
