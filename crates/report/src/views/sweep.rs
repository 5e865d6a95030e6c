//! Figures and tables of a sweep's trials.

use sor_eval::{Interval, mean};
use sor_series::{Cell, Records};

use crate::figure::{Axis, Figure, Mark, Panel, Point, color, ramp};
use crate::layout::{FigureSpec, TableSpec};
use crate::trials::{Condition, Filter, Outcome, Trials};
use crate::{Layout, Section, claims};

pub(super) fn sections(trials: &Trials, layout: &Layout) -> Outcome<Vec<Section>> {
    if trials.len() == 0 {
        return Err("there are no trials".into());
    }
    let general = layout.is_general().then(|| general(trials, layout)).transpose()?;
    let layout = general.as_ref().unwrap_or(layout);
    let criterion = layout.choose.as_deref();
    let mut sections = Vec::new();
    for spec in &layout.figures {
        let drawn = figure(trials, spec, criterion)
            .map_err(|cause| format!("figure {:?}: {cause}", spec.name))?;
        sections.push(Section::new(&spec.name, &spec.title, &spec.text).showing(drawn));
    }
    for spec in &layout.tables {
        let listed = table(trials, spec, criterion)
            .map_err(|cause| format!("table {:?}: {cause}", spec.name))?;
        sections.push(Section::new(&spec.name, &spec.title, &spec.text).listing(vec![listed]));
    }
    if !layout.claims.is_empty() {
        let text = "Each quantity is taken for each seed, so the intervals are paired. A claim holds if its whole \
                    interval meets what it needs, and does not hold if none of the interval does.";
        sections.push(Section::new("claims", "Claims", text).listing(vec![claims::table(
            &layout.claims,
            trials,
            criterion,
        )?]));
    }
    if trials.has("error") {
        let reason = |group: &Trials| {
            Ok(vec![("trials", group.len().into()), ("error", group.cell("error", 0)?)])
        };
        let reasons = trials.groups(&["error"])?.iter().map(reason).collect::<Outcome<Vec<_>>>()?;
        let failed = reasons.into_iter().filter(|row| row[1].1 != Cell::Null).take(20).collect();
        sections.push(Section::new("failures", "Failed trials", "").listing(vec![failed]));
    }
    Ok(sections)
}

/// The best of each model on each dataset, and the best at each value of each setting.
fn general(trials: &Trials, layout: &Layout) -> Outcome<Layout> {
    let y = if trials.has("test_nrmse") { "test_nrmse" } else { trials.criterion() };
    let against = |name: &str, x: &str, title: String| -> Outcome<FigureSpec> {
        let log_x = axis_of(trials, x)?.0.log;
        let series = Some(if x == "model" { "dataset" } else { "model" }.into());
        Ok(FigureSpec {
            name: name.into(),
            title,
            x: vec![x.into()],
            y: y.into(),
            series,
            dots: true,
            log_x,
            ..FigureSpec::default()
        })
    };
    let mut figures = vec![against("errors", "model", "Errors at the best setting".into())?];
    for setting in &trials.settings {
        if trials.levels(setting)?.len() > 1 {
            figures.push(against("effect", setting, format!("The best at each {setting}"))?);
        }
    }
    let show = [
        "train_nrmse",
        "validation_nrmse",
        "test_nrmse",
        "test_accuracy",
        "test_f1",
        "test_error_rate",
    ];
    let show = show.into_iter().filter(|name| trials.has(name)).map(String::from).collect();
    let text = "Settings are chosen by mean validation error where there is one, and otherwise by mean training error.".into();
    let tables = vec![TableSpec {
        name: "best".into(),
        title: "The best settings".into(),
        text,
        show,
        ..TableSpec::default()
    }];
    Ok(Layout { figures, tables, ..layout.clone() })
}

/// An axis for the column `name`, and where a value lies on it.
pub(super) fn axis_of(
    trials: &Trials,
    name: &str,
) -> Outcome<(Axis, impl Fn(&Cell) -> f64 + use<>)> {
    let levels = trials.levels(name)?;
    let numbers: Option<Vec<f64>> = levels.iter().map(Cell::number).collect();
    let axis = match numbers.as_deref() {
        Some([least, .., greatest]) => {
            Axis { log: *least > 0.0 && *greatest > 15.0 * least, ..Axis::new(name) }
        }
        Some(_) => Axis::new(name),
        None => {
            Axis { categories: levels.iter().map(Cell::to_string).collect(), ..Axis::default() }
        }
    };
    let place = move |cell: &Cell| {
        cell.number()
            .or_else(|| levels.iter().position(|level| level == cell).map(|k| k as f64))
            .unwrap_or(f64::NAN)
    };
    Ok((axis, place))
}

fn is(name: &str, value: &Cell) -> Filter {
    [(name.to_owned(), Condition::Is(value.clone()))].into()
}

fn figure(trials: &Trials, spec: &FigureSpec, criterion: Option<&str>) -> Outcome<Figure> {
    let apart: Vec<&str> = spec.x.iter().chain(&spec.series).map(String::as_str).collect();
    let best = trials.filter(&spec.filter)?.best(&apart, criterion)?;
    let levels = spec.series.as_ref().map_or(Ok(vec![Cell::Null]), |series| best.levels(series))?;
    let ordered = levels.len() > 2 && levels.iter().all(|level| level.number().is_some());
    let shade =
        |k: usize| if ordered { ramp(k as f64 / (levels.len() - 1) as f64) } else { color(k) };
    let first_x = spec.x.first().ok_or("it needs an `x`")?;

    let panel = |shown: &Trials| {
        let (axis, place) = axis_of(shown, first_x)?;
        let mut marks = Vec::new();
        for (k, level) in levels.iter().enumerate() {
            let Ok(own) = spec
                .series
                .as_ref()
                .map_or(Ok(shown.clone()), |series| shown.filter(&is(series, level)))
            else {
                continue;
            };
            // Side by side within a category, so that the series' dots do not hide each other.
            let dodge = if axis.categories.is_empty() {
                0.0
            } else {
                (k as f64 - (levels.len() - 1) as f64 / 2.0) * 0.5 / levels.len().max(4) as f64
            };
            let (mut dots, mut means): (Vec<Point>, Vec<Point>) = Default::default();
            for group in own.groups(&apart)? {
                let x = dodge
                    + spec
                        .x
                        .iter()
                        .map(|name| Ok(place(&group.cell(name, 0)?)))
                        .product::<Outcome<f64>>()?;
                let values = group.by_seed(&spec.y)?;
                dots.extend(values.values().map(|&value| (x, value)).filter(|_| spec.dots));
                means.push((x, mean(values.into_values())));
            }
            means.sort_by(|a, b| a.0.total_cmp(&b.0));
            marks.push(Mark::Dots(dots, shade(k)));
            if first_x == "model" || axis.categories.len() == 1 {
                let half = 0.22 / (levels.len() as f64).min(4.0);
                marks.extend(
                    means
                        .iter()
                        .map(|&(x, y)| Mark::Line(vec![(x - half, y), (x + half, y)], shade(k))),
                );
            } else {
                marks.push(Mark::Line(means.clone(), shade(k)));
                marks.extend((!spec.dots).then_some(Mark::Knots(means, shade(k))));
            }
        }
        let weight = (!axis.categories.is_empty()).then_some(1.0 + axis.categories.len() as f64);
        let x = Axis { log: spec.log_x, label: spec.x_label.clone().unwrap_or(axis.label), ..axis };
        Ok(Panel {
            title: String::new(),
            x,
            y: Axis::new(spec.y_label.as_ref().unwrap_or(&spec.y)),
            marks,
            weight,
        })
    };
    // A panel whose trials are not among the files is left out.
    let mut shown: Vec<Trials> =
        spec.panels.iter().filter_map(|filter| best.filter(filter).ok()).collect();
    if shown.is_empty() {
        shown.push(best.filter(spec.panels.first().unwrap_or(&Filter::new()))?);
    }
    let panels = shown.iter().map(panel).collect::<Outcome<Vec<_>>>()?;
    let label = |k: usize, level: &Cell| match &spec.series {
        Some(series) if k == 0 && level.number().is_some() => format!("{series} {level}"),
        _ => level.to_string(),
    };
    let legend = levels
        .iter()
        .enumerate()
        .filter(|_| levels.len() > 1)
        .map(|(k, level)| (label(k, level), shade(k)))
        .collect();
    Ok(Figure::new(panels, shown.len(), 380, legend))
}

fn table(trials: &Trials, spec: &TableSpec, criterion: Option<&str>) -> Outcome<Records> {
    let keys: Vec<&str> =
        ["dataset", "model"].into_iter().chain(spec.by.iter().map(String::as_str)).collect();
    let row = |group: &Trials| {
        let best = group.best(&[], criterion)?;
        let mut row = keys
            .iter()
            .map(|key| Ok((key.to_string(), group.cell(key, 0)?)))
            .collect::<Outcome<Vec<_>>>()?;
        let (mut chosen, mut edges) = (Vec::new(), Vec::new());
        for name in &trials.settings {
            let (levels, value) = (group.levels(name)?, best.cell(name, 0)?);
            // A leak ends at 1, a stack starts at layer 1, and nothing goes below 0.
            let natural = value.number().is_none_or(|v| {
                v == 0.0 || v == 1.0 && (name.ends_with("leak") || name == "layer")
            });
            chosen.extend((levels.len() > 1).then(|| format!("{name} {value}")));
            edges.extend(
                (levels.len() > 2
                    && !natural
                    && [levels.first(), levels.last()].contains(&Some(&value)))
                .then_some(name.as_str()),
            );
        }
        row.push(("setting".into(), (!chosen.is_empty()).then(|| chosen.join(", ")).into()));
        for name in &spec.show {
            let interval = Interval::of(&best.by_seed(name)?.into_values().collect::<Vec<_>>());
            let reach = claims::rounded(interval.high - interval.mean, &interval);
            let mean = claims::rounded(interval.mean, &interval);
            row.push((
                name.clone(),
                if reach == Cell::Null { mean } else { format!("{mean} ± {reach}").into() },
            ));
        }
        row.push((
            "on the grid's edge".into(),
            (!edges.is_empty()).then(|| edges.join(", ")).into(),
        ));
        Ok(row)
    };
    trials.filter(&spec.filter)?.groups(&keys)?.iter().map(row).collect()
}
