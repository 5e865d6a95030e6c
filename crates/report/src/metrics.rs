//! The figures of merit of a predictions file, as records, JSON and tables.

use std::fmt;
use std::path::Path;

use serde_json::{Map, Value, json};
use sor_eval::{LabelScorer, Metric, Scorer, Scores, USUAL_WINDOW};
use sor_series::{Cell, Error, Records, Result};
use sor_table::Table;

use crate::predictions::{Form, Predictions};
use crate::scoring;

/// The series that tables for reading list, worst first.
const WORST_LISTED: usize = 10;
/// Forecasts of fewer steps get no valid time.
const LEAST_RUN: usize = 20;

/// The figures of merit of some predictions.
#[derive(Clone, Debug)]
pub struct Metrics {
    /// The task that the predictions are for.
    pub task: &'static str,
    /// The figures over everything.
    pub overall: Scores,
    /// For labels: the classes, and the counts by true class and then decided class.
    pub confusion: Option<(Vec<String>, Vec<Vec<usize>>)>,
    pub(crate) details: Vec<Detail>,
    pub(crate) labels: Option<LabelScorer>,
}

/// The figures of one target or class, horizon or series.
#[derive(Clone, Debug, Default)]
pub(crate) struct Detail {
    pub target: Option<String>,
    pub horizon: Option<usize>,
    pub sequence: Option<String>,
    pub scores: Scores,
}

/// Scores the rows of the predictions at `path` that are past the washout and have a target.
pub fn evaluate(path: &Path) -> Result<Metrics> {
    evaluate_within(path, USUAL_WINDOW)
}

/// As [`evaluate`], with margins of up to `window` rows around each anomaly.
pub fn evaluate_within(path: &Path, window: usize) -> Result<Metrics> {
    Metrics::of(&Predictions::new(&Table::open(path)?)?, window)
}

impl Metrics {
    pub(crate) fn of(file: &Predictions, window: usize) -> Result<Self> {
        if !file.targets.iter().any(|target| file.place(target).is_some()) {
            let cause = format_args!(
                "has no column {:?} to compare with; predict on data that holds the target",
                file.targets[0]
            );
            return Err(Error::new(file.table.path(), cause));
        }
        let metrics = match &file.form {
            Form::Anomalies => Self::new("anomaly", &scoring::anomalies(file, window)?, &[]),
            Form::Values => Self::new("regress", &scoring::values(file)?, &file.targets),
            Form::Forecasts(levels) => {
                let mut metrics =
                    Self::new("forecast", &scoring::forecasts(file, levels)?, &file.targets);
                if metrics.details.iter().any(|own| own.horizon >= Some(LEAST_RUN)) {
                    let deviation = |target: &String| {
                        let own =
                            metrics.details.iter().find(|own| own.target.as_ref() == Some(target));
                        own.map_or(f64::NAN, |own| {
                            (own.scores.get(Metric::Mse) / own.scores.get(Metric::Nmse)).sqrt()
                        })
                    };
                    metrics.overall.0.push((
                        Metric::ValidTime,
                        scoring::valid_time(
                            file,
                            &Vec::from_iter(file.targets.iter().map(deviation)),
                        )?,
                    ));
                }
                metrics
            }
            Form::Labels(classes) => {
                let (task, scorer) = if file.is_per_step()? {
                    ("detect", LabelScorer::of_steps(file.has_background()))
                } else {
                    ("classify", LabelScorer::default())
                };
                let mut classes = classes.clone();
                let scorer = scoring::labels(file, scorer, &mut classes)?;
                let (counts, metrics) =
                    (scorer.confusion.matrix(classes.len()), Self::new(task, &scorer, &classes));
                Self { confusion: Some((classes, counts)), labels: Some(scorer), ..metrics }
            }
        };
        if metrics.overall.get(Metric::Rows) == 0.0 {
            return Err(Error::new(
                file.table.path(),
                "has no row past the washout with a known target",
            ));
        }
        Ok(metrics)
    }

    fn new(task: &'static str, scorer: &dyn Scorer, names: &[String]) -> Self {
        let details = scorer.details().into_iter().map(|(subject, scores)| Detail {
            target: subject.target.map(|target| names[target].clone()),
            horizon: subject.horizon,
            sequence: subject.sequence.map(String::from),
            scores,
        });
        Self {
            task,
            overall: scorer.overall(),
            confusion: None,
            details: details.collect(),
            labels: None,
        }
    }

    /// `metric`, `target`, `horizon`, `value` and `sequence`. A figure over all of a kind names none.
    pub fn records(&self) -> Records {
        let mut records = Records::default();
        let mut add = |of: &Detail, metric: &str, value: f64| {
            let (target, sequence) = (of.target.as_deref().into(), of.sequence.as_deref().into());
            records.push([
                ("metric", metric.into()),
                ("target", target),
                ("horizon", of.horizon.into()),
                ("value", value.into()),
                ("sequence", sequence),
            ]);
        };
        for detail in [&Detail { scores: self.overall.clone(), ..Detail::default() }]
            .into_iter()
            .chain(&self.details)
        {
            detail.scores.0.iter().for_each(|(metric, value)| add(detail, metric.name(), *value));
        }
        for (classes, counts) in self.confusion.iter() {
            for (class, counts) in classes.iter().zip(counts) {
                let of = Detail { target: Some(class.clone()), ..Detail::default() };
                classes.iter().zip(counts).filter(|(_, count)| **count > 0).for_each(
                    |(other, &count)| add(&of, &format!("decided_{other}"), count as f64),
                );
            }
        }
        records
    }

    /// The series, with the greatest scaled error first.
    pub(crate) fn worst_series(&self) -> Vec<&Detail> {
        let mut series =
            Vec::from_iter(self.details.iter().filter(|detail| detail.sequence.is_some()));
        let metric =
            if self.overall.get(Metric::Mase).is_nan() { Metric::Mae } else { Metric::Mase };
        series.sort_by(|a, b| {
            b.scores.get(metric).max(0.0).total_cmp(&a.scores.get(metric).max(0.0))
        });
        series
    }

    /// An object with the task, each overall figure by name, and every row under `metrics`.
    pub fn to_json(&self) -> Value {
        let mut object: Map<_, _> = self
            .overall
            .0
            .iter()
            .map(|(metric, value)| (metric.to_string(), json!(value)))
            .collect();
        object.extend([
            ("task".into(), self.task.into()),
            ("metrics".into(), json!(self.records().objects())),
        ]);
        object.extend(self.confusion.as_ref().map(|(classes, counts)| {
            ("confusion".into(), json!({ "classes": classes, "counts": counts }))
        }));
        object.into()
    }

    /// The overall figures, then those of each target or class and of the worst series, then any confusion matrix.
    pub fn tables(&self) -> Vec<Records> {
        let row = |kind: &'static str, name: &Option<String>, scores: &Scores| {
            let figures =
                scores.0.iter().map(|(metric, value)| (metric.name(), Cell::from(*value)));
            Vec::from_iter([(kind, name.as_deref().into())].into_iter().chain(figures))
        };
        let overall = self.overall.0.iter().map(|(metric, value)| {
            vec![("metric", metric.name().into()), ("value", Cell::from(*value))]
        });
        let kind = if self.confusion.is_some() { "class" } else { "target" };
        let each = self.details.iter().filter(|own| own.target.is_some() && own.horizon.is_none());
        let mut tables = vec![overall.collect()];
        tables.extend(
            (2..=MOST_LISTED)
                .contains(&each.clone().count())
                .then(|| each.map(|own| row(kind, &own.target, &own.scores)).collect()),
        );
        let worst: Records = self
            .worst_series()
            .iter()
            .take(WORST_LISTED)
            .map(|own| row("worst series", &own.sequence, &own.scores))
            .collect();
        tables.extend(Some(worst).filter(|worst| !worst.rows().is_empty()));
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
