//! Scores a predictions file.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;
use serde_json::{Map, Value, json};
use sor_eval::{Confusion, Errors, EventScore, Hits, mean};
use sor_table::{Cell, Error, Records, Result, Table, overlapped};

use crate::predictions::Predictions;

/// The figures of merit of some predictions.
#[derive(Clone, Debug)]
pub struct Metrics {
    /// The task that the predictions are for.
    pub task: &'static str,
    /// `metric`, `target`, `horizon` and `value`. A figure over all targets or horizons has none.
    pub records: Records,
    /// For labels: the classes, and the counts by true class and then decided class.
    pub confusion: Option<(Vec<String>, Vec<Vec<usize>>)>,
}

/// Scores the rows of the predictions at `path` that are past the washout and have a target.
pub fn evaluate(path: &Path) -> Result<Metrics> {
    Metrics::of(&Table::open(path, None)?)
}

/// One target at one horizon: its errors, and how many outcomes had an interval and lay within it.
#[derive(Clone, Copy, Default)]
struct Tally {
    errors: Errors,
    bounded: usize,
    covered: usize,
}

impl Tally {
    fn add(
        &mut self,
        rows: Range<usize>,
        (outputs, truth): (&[f64], &[f64]),
        interval: Option<(&[f64], &[f64])>,
    ) {
        self.errors
            .extend(outputs[rows.clone()].iter().copied().zip(truth[rows.clone()].iter().copied()));
        if let Some((lower, upper)) = interval {
            for row in rows.filter(|&row| !truth[row].is_nan() && !lower[row].is_nan()) {
                self.bounded += 1;
                self.covered += usize::from((lower[row]..=upper[row]).contains(&truth[row]));
            }
        }
    }
}

/// The stretches of `rows` rows that are scored and have one horizon.
fn runs(
    rows: usize,
    scored: Option<&[f64]>,
    horizons: Option<&[f64]>,
) -> Vec<(usize, Range<usize>)> {
    let mut runs: Vec<(usize, Range<usize>)> = Vec::new();
    for row in (0..rows).filter(|&row| scored.is_none_or(|scored| scored[row] == 1.0)) {
        let horizon = horizons.map_or(0, |horizons| horizons[row] as usize);
        match runs.last_mut() {
            Some((last, run)) if (*last, run.end) == (horizon, row) => run.end += 1,
            _ => runs.push((horizon, row..row + 1)),
        }
    }
    runs
}

impl Metrics {
    pub(crate) fn of(table: &Table) -> Result<Self> {
        let file = Predictions::new(table)?;
        if !file.targets.iter().any(|target| file.place(target).is_some()) {
            let cause = format_args!(
                "has no column {:?} to compare with; predict on data that holds the target",
                file.targets[0]
            );
            return Err(Error::new(table.path(), cause));
        }
        let mut metrics = Self { task: "regress", records: Records::default(), confusion: None };
        let rows = if file.classes.is_empty() {
            metrics.add_numbers(&file)?
        } else {
            metrics.add_labels(&file)?
        };
        if rows == 0 {
            return Err(Error::new(
                table.path(),
                "has no row past the washout with a known target",
            ));
        }
        metrics.add("rows", None, None, rows as f64);
        Ok(metrics)
    }

    fn add(&mut self, metric: &str, target: Option<&str>, horizon: Option<usize>, value: f64) {
        self.records.push([
            ("metric", metric.into()),
            ("target", target.into()),
            ("horizon", horizon.into()),
            ("value", value.into()),
        ]);
    }

    fn add_numbers(&mut self, file: &Predictions) -> Result<usize> {
        let mut tallies: Vec<BTreeMap<usize, Tally>> = vec![BTreeMap::new(); file.targets.len()];
        overlapped(file.batches(), |batch| {
            let batch = batch?;
            let (scored, horizons) = (
                file.numbers(&batch, "scored"),
                file.numbers(&batch, "horizon").filter(|_| file.is_forecast()),
            );
            let runs = runs(batch.rows(), scored, horizons);
            let add = |(target, tallies): (&String, &mut BTreeMap<usize, Tally>)| {
                let [outputs, truth, lower, upper] = ["pred_", "", "lower_", "upper_"]
                    .map(|p| file.numbers(&batch, &format!("{p}{target}")));
                let (Some(outputs), Some(truth)) = (outputs, truth) else { return Ok(()) };
                for (horizon, rows) in &runs {
                    let mut known = rows.clone().filter(|&row| !truth[row].is_nan());
                    if known.clone().next().is_none() {
                        continue;
                    }
                    let tally = tallies.entry(*horizon).or_default();
                    tally.add(rows.clone(), (outputs, truth), lower.zip(upper));
                    if !tally.errors.mae().is_finite()
                        && let Some(row) =
                            known.find(|&row| !outputs[row].is_finite() || truth[row].is_infinite())
                    {
                        return Err(batch.error(
                            row,
                            format_args!("{target:?} or its prediction is not finite"),
                        ));
                    }
                }
                Ok(())
            };
            let added: Vec<Result<()>> =
                file.targets.par_iter().zip(&mut tallies).map(add).collect();
            added.into_iter().collect::<Result<()>>()
        })?;
        let all: Vec<(&str, usize, &Tally)> = file
            .targets
            .iter()
            .zip(&tallies)
            .flat_map(|(name, own)| own.iter().map(move |(h, t)| (&**name, *h, t)))
            .collect();
        self.add_figures(all.iter().map(|(.., tally)| *tally), None, None);
        for (target, own) in file.targets.iter().zip(&tallies).filter(|(_, own)| !own.is_empty()) {
            self.add_figures(own.values(), Some(target), None);
        }
        if file.is_forecast() {
            self.task = "forecast";
            let mut by_horizon: BTreeMap<usize, Vec<&Tally>> = BTreeMap::new();
            all.iter().for_each(|(_, horizon, tally)| {
                by_horizon.entry(*horizon).or_default().push(tally)
            });
            by_horizon.iter().for_each(|(horizon, own)| {
                self.add_figures(own.iter().copied(), None, Some(*horizon))
            });
            all.iter().for_each(|(target, horizon, tally)| {
                self.add_figures([*tally].into_iter(), Some(target), Some(*horizon))
            });
        } else {
            self.add(
                "capacity",
                None,
                None,
                all.iter().map(|(.., tally)| tally.errors.squared_correlation()).sum(),
            );
        }
        Ok(tallies
            .iter()
            .map(|own| own.values().map(|tally| tally.errors.count()).sum())
            .max()
            .unwrap_or(0))
    }

    fn add_figures<'t>(
        &mut self,
        tallies: impl Iterator<Item = &'t Tally> + Clone,
        target: Option<&str>,
        horizon: Option<usize>,
    ) {
        let figures = [Errors::nrmse, Errors::nmse, Errors::mse, Errors::mae];
        for (name, figure) in ["nrmse", "nmse", "mse", "mae"].into_iter().zip(figures) {
            self.add(
                name,
                target,
                horizon,
                mean(tallies.clone().map(|tally| figure(&tally.errors))),
            );
        }
        let (bounded, covered) = tallies.fold((0, 0), |(bounded, covered), tally| {
            (bounded + tally.bounded, covered + tally.covered)
        });
        if bounded > 0 {
            self.add("coverage", target, horizon, covered as f64 / bounded as f64);
        }
    }

    fn add_labels(&mut self, file: &Predictions) -> Result<usize> {
        let target = &file.targets[0];
        let (Some(decided), Some(truth)) =
            (file.place(&format!("pred_{target}")), file.place(target))
        else {
            return Ok(0);
        };
        let (mut classes, mut confusion, mut events) =
            (file.classes.clone(), Confusion::default(), EventScore::default());
        // A detector has a row for every step, and a classifier only for the last of each sequence.
        let (mut per_step, mut next_step, mut begins) = (true, 0.0, true);
        for batch in file.batches() {
            let batch = batch?;
            let (scored, steps) = (file.numbers(&batch, "scored"), file.numbers(&batch, "step"));
            for row in 0..batch.rows() {
                let step = steps.map_or(next_step, |steps| steps[row]);
                per_step &= step == 0.0 || step == next_step || next_step == 0.0;
                (next_step, begins) = (step + 1.0, begins || step == 0.0);
                let [truth, decided] =
                    [truth, decided].map(|column| file.class(&batch, (column, row), &mut classes));
                if let (Some(truth), Some(decided), true) =
                    (truth, decided, scored.is_none_or(|scored| scored[row] == 1.0))
                {
                    confusion.add(truth, decided);
                    events.push(std::mem::take(&mut begins), truth, decided);
                }
                if classes.len() > 2000 {
                    return Err(batch.error(row, "there are over 2000 different labels"));
                }
            }
        }
        let per_step = file.stated_task().map_or(per_step, |task| task == "detect");
        self.task = if per_step { "detect" } else { "classify" };
        self.add("accuracy", None, None, confusion.accuracy());
        self.add("balanced_accuracy", None, None, confusion.balanced_accuracy());
        if per_step {
            self.add_hits("", confusion.hits(|class| class > 0), None);
            self.add_hits("event_", events.hits(), None);
            self.add("events", None, None, events.hits().present.0 as f64);
            self.add("false_alarms", None, None, events.hits().false_alarms() as f64);
            self.add("delay", None, None, events.delay());
        }
        let counts = confusion.matrix(classes.len());
        for (index, class) in classes.iter().enumerate() {
            self.add_hits("", confusion.hits(|other| other == index), Some(class));
            for (other, &count) in
                classes.iter().zip(&counts[index]).filter(|(_, count)| **count > 0)
            {
                self.add(&format!("decided_{other}"), Some(class), None, count as f64);
            }
        }
        self.confusion = Some((classes, counts));
        Ok(confusion.count(|_, _| true))
    }

    fn add_hits(&mut self, prefix: &str, hits: Hits, class: Option<&str>) {
        for (name, value) in
            [("precision", hits.precision()), ("recall", hits.recall()), ("f1", hits.f1())]
        {
            self.add(&format!("{prefix}{name}"), class, None, value);
        }
    }

    /// The figure `metric` over all targets and horizons, or NaN.
    pub fn overall(&self, metric: &str) -> f64 {
        let row = self.rows().find(|&(name, target, horizon, _)| {
            *name == metric.into() && (target, horizon) == (&Cell::Null, &Cell::Null)
        });
        row.and_then(|(.., value)| value.number()).unwrap_or(f64::NAN)
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = (&Cell, &Cell, &Cell, &Cell)> {
        let get = |row, name| self.records.get(row, name);
        (0..self.records.rows().len()).map(move |row| {
            (get(row, "metric"), get(row, "target"), get(row, "horizon"), get(row, "value"))
        })
    }

    /// An object with the task, each overall figure by name, and every row under `metrics`.
    pub fn to_json(&self) -> Value {
        let overall = self
            .rows()
            .filter(|(_, target, horizon, _)| (*target, *horizon) == (&Cell::Null, &Cell::Null));
        let mut object: Map<_, _> =
            overall.map(|(metric, .., value)| (metric.to_string(), json!(value))).collect();
        let rows = self.rows().map(|(metric, target, horizon, value)| json!({ "metric": metric, "target": target, "horizon": horizon, "value": value }));
        object.extend([("task".into(), self.task.into()), ("metrics".into(), rows.collect())]);
        object.extend(self.confusion.as_ref().map(|(classes, counts)| {
            ("confusion".into(), json!({ "classes": classes, "counts": counts }))
        }));
        object.into()
    }

    /// The overall figures, then those of each target or class, then any confusion matrix.
    pub fn tables(&self) -> Vec<Records> {
        let (mut overall, mut each) =
            (Records::default(), Vec::<(&Cell, Vec<(String, Cell)>)>::new());
        let kind = if self.confusion.is_some() { "class" } else { "target" };
        for (metric, target, _, value) in
            self.rows().filter(|(.., horizon, _)| **horizon == Cell::Null)
        {
            if *target == Cell::Null {
                overall.push([("metric", metric.clone()), ("value", value.clone())]);
            } else if !metric.to_string().starts_with("decided_") {
                if each.last().is_none_or(|(last, _)| *last != target) {
                    each.push((target, vec![(kind.into(), target.clone())]));
                }
                each.last_mut().expect("pushed above").1.push((metric.to_string(), value.clone()));
            }
        }
        let mut tables = vec![overall];
        tables.extend(
            (2..=MOST_LISTED)
                .contains(&each.len())
                .then(|| each.into_iter().map(|(_, row)| row).collect()),
        );
        if let Some((classes, counts)) =
            self.confusion.as_ref().filter(|(classes, _)| classes.len() <= MOST_LISTED)
        {
            let row = |(class, counts): (&String, &Vec<usize>)| {
                let decided =
                    classes.iter().cloned().zip(counts.iter().map(|&count| Cell::from(count)));
                [("true \\ decided".to_owned(), class.as_str().into())]
                    .into_iter()
                    .chain(decided)
                    .collect::<Vec<_>>()
            };
            tables.push(classes.iter().zip(counts).map(row).collect());
        }
        tables
    }
}

/// Tables for reading leave out longer lists of targets or classes.
const MOST_LISTED: usize = 40;

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.tables().iter().map(Records::to_string).collect::<Vec<_>>().join("\n"))
    }
}
