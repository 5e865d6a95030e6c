//! Forecasts as a planner reads them: after their history, on real dates, and the worst series first.

use std::collections::HashMap;

use sor_eval::Metric;
use sor_series::{Reading, Result, Targets, Times, Wild, runs_of};
use sor_table::Table;

use super::excerpts::data_of;
use crate::figure::{Axis, Figure, GREY, INK, Mark, Panel, Point, color, tint};
use crate::predictions::Predictions;
use crate::{Metrics, Section};

const MOST_PANELS: usize = 6;
/// The forecasts of a series that are drawn cover at least this many steps, and so does its history.
const LEAST_SHOWN: usize = 120;

/// One row of a forecast of one target.
#[derive(Clone, Copy)]
struct Row {
    origin: f64,
    horizon: f64,
    /// The time that the file gives, or NaN.
    time: f64,
    /// The outcome, the forecast and the ends of the interval.
    values: [f64; 4],
}

/// What is drawn of one target of one series.
#[derive(Default)]
struct Trace {
    /// The last forecasts that follow one another without overlap.
    forecasts: Vec<Vec<Row>>,
    /// The time of each step that has one, and the values before the forecasts.
    times: HashMap<usize, f64>,
    history: Vec<(usize, f64)>,
}

struct Traces {
    all: Vec<((String, usize), Trace)>,
    is_dated: bool,
}

pub(super) fn sections(
    file: &Predictions,
    metrics: Option<&Metrics>,
    datasets: &[(String, Table)],
) -> Result<Vec<Section>> {
    let draw = |series: Option<Vec<String>>| -> Result<Figure> {
        let mut traces = Traces::read(file, series)?;
        // A file that lacks the targets is some other data.
        datasets.iter().any(|(_, table)| traces.add_history(file, table).is_ok());
        Ok(traces.figure(file))
    };
    let Some(metrics) = metrics else {
        return Ok(vec![
            Section::new(
                "forecasts",
                "forecast",
                "The first series, after their history where its file was given.",
            )
            .showing(draw(None)?),
        ]);
    };
    let mut all = vec![
        Section::new(
            "forecasts",
            "backtest",
            "The last forecasts of the first series, beside what followed.",
        )
        .showing(draw(None)?),
    ];
    all.extend(by_horizon(metrics).map(|figure| {
        Section::new("horizon", "error by horizon", "Over all forecasts and targets.")
            .showing(figure)
    }));
    let worst =
        Vec::from_iter(metrics.worst_series().iter().filter_map(|own| own.sequence.clone()));
    if worst.len() * file.targets.len() > MOST_PANELS {
        all.push(
            Section::new(
                "worst",
                "worst series",
                "Those with the greatest scaled error, the worst first.",
            )
            .showing(draw(Some(worst))?),
        );
    }
    Ok(all)
}

/// The times of `column` as they are drawn.
fn placed(times: &Times, row: usize) -> f64 {
    if times.are_dated { times.wall(row).unwrap_or(f64::NAN) } else { times.values[row] }
}

impl Traces {
    /// The traces of the first of `series`, or of the file's first series.
    fn read(file: &Predictions, series: Option<Vec<String>>) -> Result<Self> {
        let targets = file.targets.len().min(if series.is_some() { 1 } else { MOST_PANELS });
        let of = |name: String| {
            (0..targets).map(move |target| ((name.clone(), target), Trace::default()))
        };
        let is_open = series.is_none();
        let mut traces = Self {
            all: series.into_iter().flatten().flat_map(of).take(MOST_PANELS).collect(),
            is_dated: false,
        };
        for batch in file.batches_with_times() {
            let batch = batch?;
            let times = batch.columns.get(file.columns_read()).map(|column| Times::of(column));
            traces.is_dated = times.as_ref().is_some_and(|times| times.are_dated);
            for (name, rows) in file.sequences(&batch) {
                if is_open
                    && traces.all.len() + targets <= MOST_PANELS
                    && traces.all.iter().all(|((own, _), _)| *own != name)
                {
                    traces.all.extend(of(name.clone()));
                }
                for ((_, target), trace) in
                    traces.all.iter_mut().filter(|((own, _), _)| *own == name)
                {
                    let own = ["", "pred_", "lower_", "upper_"].map(|prefix| {
                        file.numbers(&batch, &format!("{prefix}{}", file.targets[*target]))
                    });
                    let places = ["step", "horizon"].map(|name| file.numbers(&batch, name));
                    for row in rows.clone() {
                        let at =
                            |column: Option<&[f64]>| column.map_or(f64::NAN, |column| column[row]);
                        let time = times.as_ref().map_or(f64::NAN, |times| placed(times, row));
                        trace.add(
                            Row {
                                origin: at(places[0]),
                                horizon: at(places[1]),
                                time,
                                values: own.map(at),
                            },
                            own[0].is_some(),
                        );
                    }
                }
            }
        }
        Ok(traces)
    }

    fn add_history(&mut self, file: &Predictions, table: &Table) -> Result<()> {
        let dataset = data_of(
            file,
            table,
            Reading { targets: Targets::Future, per_sequence: false, wild: Wild::Kept },
        )?;
        let inputs = dataset.roles().among_inputs(&file.targets);
        for chunk in dataset.chunks() {
            let chunk = chunk?;
            let times = chunk
                .time
                .as_deref()
                .map(Times::of)
                .filter(|times| times.are_dated == self.is_dated);
            for (name, rows) in runs_of(&chunk.sequence) {
                for ((_, target), trace) in self
                    .all
                    .iter_mut()
                    .filter(|((own, target), _)| *own == name && *target < inputs.len())
                {
                    let shown = trace.shown();
                    for row in rows.clone().filter(|&row| shown.contains(&chunk.step[row])) {
                        trace.history.push((chunk.step[row], chunk.inputs[[row, inputs[*target]]]));
                        trace.times.extend(
                            times.as_ref().map(|times| (chunk.step[row], placed(times, row))),
                        );
                    }
                }
            }
        }
        Ok(())
    }

    fn figure(&self, file: &Predictions) -> Figure {
        let is_one = self.all.iter().all(|((name, _), _)| *name == self.all[0].0.0);
        let panel = |((name, target), trace): &((String, usize), Trace)| {
            let is_timed = trace.times.values().any(|time| time.is_finite());
            let x = Axis {
                dated: self.is_dated && is_timed,
                ..Axis::new(if is_timed { "" } else { "step" })
            };
            let title = if is_one { String::new() } else { name.clone() };
            Panel {
                title,
                x,
                y: Axis::new(&file.targets[*target]),
                marks: trace.marks(is_timed),
                ..Panel::default()
            }
        };
        let has = |test: fn(&Trace) -> bool| self.all.iter().any(|(_, trace)| test(trace));
        let legend = [
            ("history", GREY, has(|own| !own.history.is_empty())),
            (
                "outcome",
                INK,
                has(|own| own.forecasts.iter().flatten().any(|row| !row.values[0].is_nan())),
            ),
            ("forecast", color(0), true),
            ("interval", tint(color(0), 0.22), true),
        ];
        let legend =
            legend.into_iter().filter(|entry| entry.2).map(|(name, color, _)| (name.into(), color));
        Figure::new(
            self.all.iter().map(panel).collect(),
            1,
            if self.all.len() > 2 { 170 } else { 260 },
            legend.collect(),
        )
    }
}

impl Trace {
    /// A row that has an outcome has the time of its origin, and any other the time that it is for.
    fn add(&mut self, row: Row, has_outcome: bool) {
        let step = row.origin + if has_outcome { 0.0 } else { row.horizon };
        if row.time.is_finite() && (row.horizon == 1.0 || !has_outcome) {
            self.times.insert(step as usize, row.time);
        }
        match self.forecasts.last_mut() {
            Some(last) if last[0].origin == row.origin => last.push(row),
            Some(last)
                if (last[0].origin..last[0].origin + last.len() as f64).contains(&row.origin) => {}
            _ if has_outcome && row.values[0].is_nan() => {}
            _ => self.forecasts.push(vec![row]),
        }
        let [first, .., last] = &self.forecasts[..] else { return };
        if last[0].origin < first[0].origin
            || last[0].origin - first[0].origin > (4 * first.len()).max(2 * LEAST_SHOWN) as f64
        {
            self.forecasts.remove(0);
            let start = self.forecasts[0][0].origin as usize;
            self.times.retain(|step, _| *step >= start);
        }
    }

    /// The steps of the history that go with the forecasts.
    fn shown(&self) -> std::ops::Range<usize> {
        let (Some(first), Some(last)) = (self.forecasts.first(), self.forecasts.last()) else {
            return 0..0;
        };
        let before =
            if self.forecasts.len() > 2 { first.len() } else { (4 * first.len()).max(LEAST_SHOWN) };
        (first[0].origin as usize).saturating_sub(before)..last[0].origin as usize + last.len() + 1
    }

    fn marks(&self, is_timed: bool) -> Vec<Mark> {
        let mut known = Vec::from_iter(
            self.times
                .iter()
                .filter(|(_, time)| time.is_finite())
                .map(|(step, time)| (*step as f64, *time)),
        );
        known.sort_by(|a, b| a.0.total_cmp(&b.0));
        // A step with no time of its own lies on the line through the nearest two that have one.
        let x = |step: f64| match known
            .partition_point(|own| own.0 < step)
            .clamp(1, known.len().max(2) - 1)
        {
            after if is_timed && after < known.len() => {
                let ((from, a), (to, b)) = (known[after - 1], known[after]);
                a + (b - a) * (step - from) / (to - from)
            }
            _ if is_timed => {
                if step == known[0].0 {
                    known[0].1
                } else {
                    f64::NAN
                }
            }
            _ => step,
        };
        let curve = |rows: &[Row], value: usize| -> Vec<Point> {
            rows.iter().map(|row| (x(row.origin + row.horizon), row.values[value])).collect()
        };
        let all = self.forecasts.concat();
        let parts = if self.forecasts.len() > 1 && all.len() < 4 * self.forecasts.len() {
            vec![all.clone()]
        } else {
            self.forecasts.clone()
        };
        let mut marks = Vec::from_iter(
            parts.iter().map(|rows| Mark::Band(curve(rows, 2), curve(rows, 3), color(0))),
        );
        marks.push(Mark::Line(
            self.history.iter().map(|&(step, value)| (x(step as f64), value)).collect(),
            GREY,
        ));
        for rows in &parts {
            let mark = if rows.len() > 1 { Mark::Line } else { Mark::Knots };
            marks.extend([mark(curve(rows, 0), INK), mark(curve(rows, 1), color(0))]);
        }
        marks
    }
}

fn by_horizon(metrics: &Metrics) -> Option<Figure> {
    let panel = |metric: Metric| {
        let each = metrics.details.iter().filter(|own| own.target.is_none());
        let points = Vec::from_iter(
            each.filter_map(|own| Some((own.horizon? as f64, own.scores.get(metric))))
                .filter(|point| point.1.is_finite()),
        );
        (points.len() > 1).then(|| Panel {
            x: Axis::new("horizon"),
            y: Axis::new(metric.name()),
            marks: vec![Mark::Line(points, color(0))],
            ..Panel::default()
        })
    };
    let panels = Vec::from_iter(
        panel(Metric::Mase)
            .or_else(|| panel(Metric::Nrmse))
            .into_iter()
            .chain(panel(Metric::Coverage)),
    );
    (!panels.is_empty()).then(|| Figure::new(panels, 2, 240, Vec::new()))
}
