//! Shows the rows of a predictions file to the scorer that suits them.

use std::ops::Range;

use rayon::prelude::*;
use sor_eval::{Errors, ForecastScorer, LabelScorer, Outcome, ValueScorer};
use sor_series::{Error, Result, overlapped};
use sor_table::Batch;

use crate::predictions::Predictions;

const MOST_LABELS: usize = 2000;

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

pub(crate) fn values(file: &Predictions) -> Result<ValueScorer> {
    let mut scorer = ValueScorer::new(file.targets.len());
    overlapped(file.batches(), |batch| {
        let batch = batch?;
        let runs = scored(file, &batch);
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
            .zip(&mut scorer.0)
            .map(add)
            .collect::<Vec<_>>()
            .into_iter()
            .collect::<Result<()>>()
    })?;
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

/// Whether a file with no metadata is a detector's, which has a row for every step. A classifier's
/// has one for the last step of each sequence.
pub(crate) fn has_every_step(file: &Predictions) -> Result<bool> {
    let Some(batch) = file.batches().next().transpose()? else { return Ok(true) };
    let (sequences, steps) =
        (file.sequences(&batch), file.numbers(&batch, "step").unwrap_or_default());
    Ok(sequences.len() < batch.rows()
        || steps.iter().all(|step| *step == 0.0)
        || steps.first() == Some(&0.0))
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
    let mut begins = true;
    for batch in file.batches() {
        let batch = batch?;
        let (scored, steps) = (file.numbers(&batch, "scored"), file.numbers(&batch, "step"));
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
