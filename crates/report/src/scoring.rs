//! Shows the rows of a predictions file to the scorer that suits them.

use std::ops::Range;

use rayon::prelude::*;
use sor_eval::{
    AnomalyScorer, Errors, ForecastScorer, LabelScorer, Outcome, SeriesScorer, ValidTime,
    ValueScorer,
};
use sor_series::{Error, Result, overlapped};
use sor_table::Batch;

use crate::predictions::Predictions;

const MOST_LABELS: usize = 2000;
/// With more classes than this, no average precision is worked out.
const MOST_RANKED: usize = 100;

fn is_faulty(output: f64, truth: f64) -> bool {
    truth.is_infinite() || truth.is_finite() && !output.is_finite()
}

fn not_finite(batch: &Batch, row: usize, target: &str) -> Error {
    batch.origin.error(row, format_args!("{target:?} or its prediction is not finite"))
}

/// The stretches of `batch` that are past the washout.
fn scored(file: &Predictions, batch: &Batch) -> Vec<Range<usize>> {
    let Some(scored) = file.numbers(batch, "scored") else {
        return Vec::from_iter(Some(0..batch.rows()));
    };
    let runs = scored.chunk_by(|a, b| a == b).scan(0, |end: &mut usize, run| {
        *end += run.len();
        Some(*end - run.len()..*end)
    });
    runs.filter(|run| scored[run.start] == 1.0).collect()
}

pub(crate) fn values(file: &Predictions) -> Result<SeriesScorer> {
    let blank = ValueScorer::new(file.targets.len());
    let mut scorer = SeriesScorer { all: blank.clone(), series: Vec::new() };
    overlapped(file.batches(), |batch| {
        let batch = batch?;
        let runs = scored(file, &batch);
        let columns = Vec::from_iter(file.targets.iter().map(|target| {
            file.numbers(&batch, &format!("pred_{target}")).zip(file.numbers(&batch, target))
        }));
        for (name, rows) in file.sequences(&batch) {
            // While there is one series, its errors are those of all.
            if scorer.series.len() == 1 && rows.start == 0 {
                scorer.series[0].1 = scorer.all.clone();
            }
            if scorer.series.last().is_none_or(|(last, _)| *last != name) {
                scorer.series.push((name, blank.clone()));
            }
            let is_all = scorer.series.len() == 1 && rows.len() == batch.rows();
            let overlaps = runs[runs.partition_point(|run| run.end <= rows.start)..]
                .iter()
                .take_while(|run| run.start < rows.end && !is_all);
            for own in overlaps.map(|run| run.start.max(rows.start)..run.end.min(rows.end)) {
                let each = scorer
                    .series
                    .last_mut()
                    .into_iter()
                    .flat_map(|(_, last)| &mut last.0)
                    .zip(&columns);
                for (errors, (outputs, truth)) in
                    each.filter_map(|(errors, columns)| Some((errors, (*columns)?)))
                {
                    errors.extend(own.clone().map(|row| (outputs[row], truth[row])));
                }
            }
        }
        let add = |(target, errors): (&String, &mut Errors)| {
            let (Some(outputs), Some(truth)) =
                (file.numbers(&batch, &format!("pred_{target}")), file.numbers(&batch, target))
            else {
                return Ok(());
            };
            runs.iter().for_each(|rows| {
                errors.extend(
                    outputs[rows.clone()].iter().copied().zip(truth[rows.clone()].iter().copied()),
                )
            });
            let mut suspects =
                runs.iter().cloned().flatten().take_while(|_| !errors.mae().is_finite());
            let fault = suspects.find(|&row| is_faulty(outputs[row], truth[row]));
            fault.map_or(Ok(()), |row| Err(not_finite(&batch, row, target)))
        };
        file.targets
            .par_iter()
            .zip(&mut scorer.all.0)
            .map(add)
            .collect::<Vec<_>>()
            .into_iter()
            .collect::<Result<()>>()
    })?;
    scorer.series.drain(..usize::from(scorer.series.len() == 1));
    Ok(scorer)
}

pub(crate) fn forecasts(file: &Predictions, levels: &[(f64, String)]) -> Result<ForecastScorer> {
    let (mut scorer, mut quantiles, mut rows_so_far) =
        (ForecastScorer::new(file.targets.len()), Vec::new(), 0);
    overlapped(file.batches(), |batch| {
        let batch = batch?;
        rows_so_far += batch.rows();
        let (scored, horizons) =
            (file.numbers(&batch, "scored"), file.numbers(&batch, "horizon").unwrap_or_default());
        // A forecast has a row for each step up to its own, so this bounds the scorer's memory.
        if let Some(row) = horizons
            .iter()
            .position(|ahead| !(1.0..=rows_so_far.max(100_000) as f64).contains(ahead))
        {
            return Err(batch.origin.error(row, "its horizon is not a number of steps"));
        }
        let of = |target: &String| {
            let column = |prefix: &str| file.numbers(&batch, &format!("{prefix}{target}"));
            (
                ["pred_", "", "scale_", "lower_", "upper_"].map(column),
                Vec::from_iter(
                    levels.iter().filter_map(|(level, prefix)| Some((*level, column(prefix)?))),
                ),
            )
        };
        let columns: Vec<_> = file.targets.iter().map(of).collect();
        for (name, rows) in file.sequences(&batch) {
            scorer.enter(&name);
            for (target, (own, levels)) in columns.iter().enumerate() {
                for row in
                    rows.clone().filter(|&row| scored.is_none_or(|scored| scored[row] == 1.0))
                {
                    let [forecast, truth, scale, lower, upper] =
                        own.map(|column| column.map_or(f64::NAN, |column| column[row]));
                    if is_faulty(forecast, truth) {
                        return Err(not_finite(&batch, row, &file.targets[target]));
                    }
                    quantiles.clear();
                    quantiles.extend(levels.iter().map(|(level, column)| (*level, column[row])));
                    let ahead = horizons.get(row).map_or(1, |ahead| *ahead as usize);
                    scorer.add(
                        target,
                        ahead,
                        Outcome {
                            forecast,
                            truth,
                            scale,
                            interval: [lower, upper],
                            quantiles: &quantiles,
                        },
                    );
                }
            }
        }
        Ok(())
    })?;
    Ok(scorer)
}

/// See [`ValidTime`]. The targets have these `deviations`.
pub(crate) fn valid_time(file: &Predictions, deviations: &[f64]) -> Result<f64> {
    let mut valid = ValidTime::default();
    overlapped(file.batches(), |batch| {
        let batch = batch?;
        let columns = |(target, deviation): (&String, &f64)| {
            Some((
                file.numbers(&batch, &format!("pred_{target}"))?,
                file.numbers(&batch, target)?,
                *deviation,
            ))
        };
        let (columns, horizons) = (
            Vec::from_iter(file.targets.iter().zip(deviations).filter_map(columns)),
            file.numbers(&batch, "horizon").unwrap_or_default(),
        );
        for row in scored(file, &batch).into_iter().flatten() {
            valid.add(
                horizons[row] as usize,
                columns
                    .iter()
                    .map(|(outputs, truth, deviation)| (outputs[row] - truth[row]) / deviation),
            );
        }
        Ok(())
    })?;
    Ok(valid.mean())
}

/// Whether a file with no metadata has a row for every step, and not just for the last of each
/// sequence.
pub(crate) fn has_every_step(file: &Predictions) -> Result<bool> {
    let Some(batch) = file.batches().next().transpose()? else { return Ok(true) };
    let (sequences, steps) =
        (file.sequences(&batch), file.numbers(&batch, "step").unwrap_or_default());
    Ok(sequences.len() < batch.rows()
        || steps.iter().all(|step| *step == 0.0)
        || steps.first() == Some(&0.0))
}

pub(crate) fn anomalies(file: &Predictions, window: usize) -> Result<AnomalyScorer> {
    let (mut scorer, mut classes) = (AnomalyScorer::new(window), vec!["0".to_owned()]);
    for batch in file.batches() {
        let batch = batch?;
        let (scores, steps) = (
            file.numbers(&batch, "score_anomaly").unwrap_or_default(),
            file.numbers(&batch, "step"),
        );
        let places = ["anomaly", "pred_anomaly"].map(|name| file.place(name));
        for (name, rows) in file.sequences(&batch) {
            scorer.alarms.enter(&name);
            for row in rows {
                let [Some(truth), Some(alarm)] =
                    places.map(|place| file.class(&batch, (place?, row), &mut classes))
                else {
                    continue;
                };
                if !scores[row].is_finite() || classes.len() > MOST_LABELS {
                    return Err(batch
                        .origin
                        .error(row, "its score is not finite, or its label is neither 0 nor 1"));
                }
                scorer.add(
                    scores[row],
                    (truth > 0, alarm > 0),
                    steps.is_some_and(|steps| steps[row] == 0.0),
                );
            }
        }
    }
    Ok(scorer)
}

/// Labels that have no scores are added to `classes`.
pub(crate) fn labels(
    file: &Predictions,
    mut scorer: LabelScorer,
    classes: &mut Vec<String>,
) -> Result<LabelScorer> {
    let target = &file.targets[0];
    let (Some(decided), Some(truth)) = (file.place(&format!("pred_{target}")), file.place(target))
    else {
        return Ok(scorer);
    };
    let (mut begins, mut own) = (true, Vec::new());
    for batch in file.batches() {
        let batch = batch?;
        let (scored, steps) = (file.numbers(&batch, "scored"), file.numbers(&batch, "step"));
        let [scores, chances] = ["score", "prob"].map(|prefix| {
            Vec::from_iter(
                file.classes()
                    .iter()
                    .map_while(|class| file.numbers(&batch, &format!("{prefix}_{class}"))),
            )
        });
        for (name, rows) in file.sequences(&batch) {
            scorer.enter(&name);
            for row in rows {
                begins |= steps.is_some_and(|steps| steps[row] == 0.0);
                let [truth, decided] =
                    [truth, decided].map(|column| file.class(&batch, (column, row), classes));
                if let Some(pair) =
                    truth.zip(decided).filter(|_| scored.is_none_or(|scored| scored[row] == 1.0))
                {
                    scorer.add(pair, 1, std::mem::take(&mut begins));
                    own.clear();
                    own.extend(scores.iter().chain(&chances).map(|column| column[row]));
                    scorer.add_probabilities(pair.0, &own[scores.len()..]);
                    if scores.len() <= MOST_RANKED {
                        scorer.rank(pair.0, &own[..scores.len()]);
                    }
                }
                if classes.len() > MOST_LABELS {
                    return Err(batch.origin.error(
                        row,
                        format_args!("there are over {MOST_LABELS} different labels"),
                    ));
                }
            }
        }
    }
    Ok(scorer)
}
