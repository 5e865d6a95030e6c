//! How a search went, and what each setting did to the loss.

use sor_series::Cell;

use super::sweep::axis_of;
use crate::Section;
use crate::figure::{Axis, Figure, INK, Mark, Panel, Point, color};
use crate::trials::{Outcome, Trials};

pub(super) fn sections(trials: &Trials, name: &str) -> Outcome<Vec<Section>> {
    let losses = trials.numbers("loss")?;
    let is_recheck: Vec<bool> =
        (0..trials.len()).map(|row| trials.cell("stage", row) == Ok("recheck".into())).collect();
    let dots = |x: &[f64]| {
        let stage = |recheck: bool| {
            (0..x.len())
                .filter(|&row| is_recheck[row] == recheck)
                .map(|row| (x[row], losses[row]))
                .collect()
        };
        vec![Mark::Dots(stage(false), color(0)), Mark::Dots(stage(true), color(1))]
    };
    let loss = || Axis { log: true, ..Axis::new("validation loss") };
    let legend =
        || vec![("search".to_owned(), color(0)), ("finalists on fresh seeds".into(), color(1))];

    let order = trials.numbers("trial")?;
    let mut least = f64::INFINITY;
    let searched = (0..order.len()).filter(|&row| !is_recheck[row]);
    let so_far = searched.map(|row| {
        least = least.min(losses[row]);
        (order[row], least)
    });
    let marks = [dots(&order), vec![Mark::Line(so_far.collect::<Vec<Point>>(), INK)]].concat();
    let progress = Figure::new(
        vec![Panel { x: Axis::new("trial"), y: loss(), marks, ..Panel::default() }],
        1,
        300,
        legend(),
    );

    let mut effects = Vec::new();
    for setting in trials.settings.iter().filter(|setting| *setting != "layer") {
        let (axis, place) = axis_of(trials, setting)?;
        let x: Vec<f64> = (0..trials.len())
            .map(|row| Ok(place(&trials.cell(setting, row)?)))
            .collect::<Outcome<_>>()?;
        effects.push(Panel { x: axis, y: loss(), marks: dots(&x), ..Panel::default() });
    }
    let finalist = |group: &Trials| {
        let settings = trials
            .settings
            .iter()
            .filter(|name| *name != "layer")
            .map(|name| Ok((name.clone(), group.cell(name, 0)?)));
        settings
            .chain([Ok(("mean loss".into(), Cell::from(sor_eval::mean(group.numbers("loss")?))))])
            .collect::<Outcome<Vec<_>>>()
    };
    let rechecks = trials.groups(&["stage"])?.pop().ok_or("there are no trials")?;
    let finalists =
        rechecks.groups(&trials.settings.iter().map(String::as_str).collect::<Vec<_>>())?;
    Ok(vec![
        Section::new("search", format!("{name}: the search"), "The line is the least loss so far.")
            .showing(progress)
            .listing(vec![finalists.iter().map(finalist).collect::<Outcome<_>>()?]),
        Section::new("effects", format!("{name}: each setting's effect"), "").showing(Figure::new(
            effects,
            3,
            220,
            legend(),
        )),
    ])
}
