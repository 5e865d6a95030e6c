//! Numbers against their targets: over time, as a cloud, and in the sequences where they err most.

use sor_eval::Metric;
use sor_series::{Cell, Result};

use super::excerpts::{self, Excerpt};
use crate::figure::{Axis, Figure, GREY, INK, Mark, Panel, Point, color};
use crate::predictions::Predictions;
use crate::{Metrics, Section};

const MOST_PANELS: usize = 6;
const MOST_DOTS: usize = 1500;
/// The steps that are drawn of the first sequence, and of the worst ones.
const FIRST_STEPS: usize = 600;
const MOST_STEPS: usize = 20_000;

pub(super) fn sections(file: &Predictions, metrics: Option<&Metrics>) -> Result<Vec<Section>> {
    let targets = &file.targets[..file.targets.len().min(MOST_PANELS)];
    let text = "Predictions that are right lie on the diagonal.";
    let cloud = metrics
        .map(|_| cloud(file, targets))
        .transpose()?
        .map(|figure| Section::new("scatter", "predictions against targets", text).showing(figure));
    let Some(first) =
        file.batches().next().transpose()?.map(|batch| file.sequences(&batch).remove(0).0)
    else {
        return Ok(Vec::new());
    };
    if metrics.is_some() && !crate::scoring::has_every_step(file)? {
        return Ok(Vec::from_iter(cloud));
    }
    let worst = metrics
        .iter()
        .flat_map(|metrics| metrics.worst_series())
        .take(MOST_PANELS)
        .filter_map(|own| {
            let (name, error) = (own.sequence.as_ref()?, Cell::from(own.scores.get(Metric::Rmse)));
            Some(Excerpt::around(format!("sequence {name}, rmse {error}"), name, 0..MOST_STEPS, 0))
        });
    let mut all = Vec::from_iter(
        [Excerpt::around(String::new(), &first, 0..FIRST_STEPS, 0)].into_iter().chain(worst),
    );
    let names = Vec::from_iter(
        targets.iter().flat_map(|target| [target.clone(), format!("pred_{target}")]),
    );
    excerpts::read(file, &mut all, &names, (&[], &mut Vec::new()))?;
    let panel = |excerpt: &Excerpt, target: &String| {
        let marks = [(target.clone(), GREY), (format!("pred_{target}"), color(0))]
            .map(|(name, color)| excerpt.line(excerpt.column(&name), |value| value, color));
        Panel {
            title: excerpt.title.clone(),
            x: Axis::new("step"),
            y: Axis::new(target),
            marks: marks.into(),
            weight: None,
        }
    };
    let legend = || vec![("target".into(), GREY), ("output".into(), color(0))];
    let start = Figure::new(
        targets.iter().map(|target| panel(&all[0], target)).collect(),
        1,
        if targets.len() > 2 { 140 } else { 240 },
        legend(),
    );
    let worst = Figure::new(
        all[1..].iter().map(|excerpt| panel(excerpt, &targets[0])).collect(),
        2,
        190,
        legend(),
    );
    let worst = (all.len() > 1).then(|| {
        Section::new("worst", "worst sequences", "Those with the greatest error, the worst first.")
            .showing(worst)
    });
    Ok([Section::new("outputs", "outputs against targets", "The first steps.").showing(start)]
        .into_iter()
        .chain(cloud)
        .chain(worst)
        .collect())
}

/// Evenly spread rows, however many there are.
fn cloud(file: &Predictions, targets: &[String]) -> Result<Figure> {
    let mut kept: Vec<(Vec<Point>, usize, usize)> = vec![(Vec::new(), 1, 0); targets.len()];
    for batch in file.batches() {
        let batch = batch?;
        for (target, (points, stride, seen)) in targets.iter().zip(&mut kept) {
            let [truth, outputs] = [target.clone(), format!("pred_{target}")]
                .map(|name| file.numbers(&batch, &name).unwrap_or_default());
            for (&truth, &output) in truth.iter().zip(outputs).filter(|(truth, _)| !truth.is_nan())
            {
                points.extend((*seen % *stride == 0).then_some((truth, output)));
                *seen += 1;
                if points.len() == MOST_DOTS {
                    (*points, *stride) = (points.iter().copied().step_by(2).collect(), 2 * *stride);
                }
            }
        }
    }
    let panel = |(target, (points, ..)): (&String, (Vec<Point>, usize, usize))| {
        let ends =
            [f64::min, f64::max].map(|end| points.iter().map(|point| point.0).fold(f64::NAN, end));
        let marks =
            vec![Mark::Dots(points, color(0)), Mark::Line(ends.map(|end| (end, end)).into(), INK)];
        Panel { x: Axis::new(target), y: Axis::new("predicted"), marks, ..Panel::default() }
    };
    Ok(Figure::new(
        targets.iter().zip(kept).map(panel).collect(),
        targets.len().min(3),
        if targets.len() > 2 { 240 } else { 360 },
        Vec::new(),
    ))
}
