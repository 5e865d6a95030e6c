//! The pass over held-out folds that scores a readout, and sets its thresholds and intervals.

use faer::Mat;
use rayon::prelude::*;
use sor_eval::Hits;
use sor_reservoir::{Network, NodeId, Real};

use super::folds::Folds;
use super::ridge::Solution;
use super::{Fitted, Job, apply};
use crate::encoding::Truth;
use crate::pass::Pass;
use crate::score::Tally;
use crate::{Error, Result, Scores, Task};

/// Predicts each fold with the weights that never saw it, to score and calibrate the readout.
pub(super) fn validate<T: Real>(
    job: &Job,
    (network, nodes): (&Network<T>, Vec<NodeId>),
    folds: &Folds,
    solution: &Solution,
    fitted: &mut Fitted,
) -> Result<()> {
    let mut weights = solution.fold_weights.clone();
    if weights.is_empty() {
        return Err(Error::data(
            job.problem.dataset,
            "has too few rows with targets to validate a model on",
        ));
    }
    // A class that lies in one fold alone has no weights without it. Its threshold then has to
    // come from the rows that were fitted.
    for fold in weights.iter_mut().filter(|_| job.encoding.task == Task::Detect) {
        for class in 0..fold.ncols() {
            if fold.col(class).norm_max() <= 1e-6 * solution.weights.col(class).norm_max() {
                fold.col_mut(class).copy_from(solution.weights.col(class));
            }
        }
    }
    let weights: Vec<_> = weights.iter().map(Mat::as_ref).collect();
    let mut tally = Tally::validating(job.encoding, folds.rows);
    let channels = job.encoding.channels(job.reservoir);
    let count = channels.len();
    job.context.begin("validating", Some(job.problem.rows()));
    let mut pass = Pass::new(job.reservoir, network, vec![nodes], channels);
    pass.hold_per_row(job.encoding.outputs() * size_of::<f64>());
    pass.run(job.problem.dataset, job.encoding.task.horizon(), job.context, |window, run| {
        let truth = Truth::new(job.encoding, &window.chunk, job.context.isa);
        let buckets: Vec<_> =
            (0..count).map(|channel| folds.assign(window, &truth, channel)).collect();
        run.show(&mut [&mut tally], |tally, channel, blocks| {
            let fold = |row: usize| usize::from(buckets[channel][row]);
            apply::tally(tally, (&truth, channel), blocks, (&weights, &[]), fold);
        });
        Ok(())
    })?;
    calibrate(job, tally, fitted);
    Ok(())
}

fn calibrate(job: &Job, mut tally: Tally, fitted: &mut Fitted) {
    (fitted.validation, fitted.baseline) = (tally.scores(), tally.baseline());
    fitted.loss = if job.encoding.task == Task::Regress {
        fitted.validation.get("nrmse")
    } else {
        tally.nmse().sqrt()
    };
    let held = tally.validation.take().expect("a validating tally");
    if job.encoding.task == Task::Detect {
        let (thresholds, hits): (Vec<f64>, Vec<Hits>) =
            held.histograms.iter().map(|scores| scores.best()).unzip();
        let total = |count: fn(&Hits) -> usize| hits[1..].iter().map(count).sum();
        let right = total(|hits| hits.reported.1);
        let events = Hits {
            reported: (total(|hits| hits.reported.0), right),
            present: (total(|hits| hits.present.0), right),
        };
        fitted.validation = Scores(vec![
            ("nrmse", fitted.validation.get("nrmse")),
            ("f1", events.f1()),
            ("precision", events.precision()),
            ("recall", events.recall()),
        ]);

        (fitted.readout.thresholds, fitted.loss) = (thresholds, 1.0 - events.f1());
    }
    let tail = (1.0 - job.spec.interval) / 2.0;
    let bounds = |mut residuals: Vec<f32>| {
        let Some(last) = residuals.len().checked_sub(1) else { return [0.0; 2] };
        let outside = (tail * last as f64) as usize;
        [outside, last - outside]
            .map(|rank| f64::from(*residuals.select_nth_unstable_by(rank, f32::total_cmp).1))
    };
    fitted.readout.intervals = held.residuals.into_par_iter().map(bounds).collect();
}
