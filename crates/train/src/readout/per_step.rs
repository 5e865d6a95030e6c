//! Readouts with an output at every step.

use ndarray::Array2;
use rayon::prelude::*;
use sor_eval::{Metric, Scorer, Scores, ValueScorer};
use sor_reservoir::Real;

use super::apply::{Weights, apply};
use super::free_runs::FreeRuns;
use super::gather::{Gathered, gather};
use super::ridge::{Solution, choose};
use super::shares::{Share, join};
use super::{Evidence, Fitted, FittedReadout, Job, Variant};
use crate::encoding::Encoding;
use crate::held_out::{Actual, HeldOut};
use crate::problem::Validate;
use crate::running::{Running, nodes_of};
use crate::split::Folds;
use crate::windows::Windows;
use crate::{Error, Result, Split};

/// The held-out rows on which a model that feeds itself is run for each ridge.
const TRIED_ROWS: usize = 6000;

pub(super) fn fit<T: Real>(job: &Job, variants: &[Variant]) -> Result<Vec<Result<FittedReadout>>> {
    let (problem, encoding) = (job.problem, &job.problem.encoding);
    let mut running = Running::<T>::new(job.reservoir, Some(encoding), job.context, |_| Vec::new());
    let (fresh, network) = (running.clone(), running.network.clone());
    // Sums give the held-out errors of one readout, and nothing else.
    let is_compared =
        matches!(job.validate, Validate::Past(_)) || problem.task.rules().fixed_head().is_none();
    let needs_outputs = job.fitted == Fitted::Settled
        && (is_compared
            || job.spec.average
            || job.reservoir.spec.holds_rows()
            || job.reservoir.spec.feedback);
    let validates = |variant: &Variant| {
        !matches!(job.validate, Validate::IfNeeded) || needs_outputs || variant.ridge.is_none()
    };
    let scored_from = if let Validate::Past(common) = job.validate {
        common.max(job.washout)
    } else {
        job.washout
    };
    // An opening has only its ridge to choose.
    let split = variants.iter().any(validates).then_some(if job.fitted == Fitted::Settled {
        &problem.split
    } else {
        &Split::Blocked { folds: 2 }
    });
    let folds = Folds::new(&problem.survey, split, scored_from, encoding.lookahead());

    // Variants that differ in their ridge alone have the same shares.
    let mut shares: Vec<Share> = Vec::new();
    let mut place = |share: Share| {
        shares.iter().position(|other| *other == share).unwrap_or_else(|| {
            shares.push(share);
            shares.len() - 1
        })
    };
    let places: Vec<Vec<usize>> = variants
        .iter()
        .map(|v| Share::all_of(job, v, &network).into_iter().map(&mut place).collect())
        .collect();
    running.groups = shares.iter().map(|share| share.nodes.clone()).collect();
    let gathered = gather(job, running, &shares, &folds.reaching(job.encoding.lookahead()))?;

    let fit = |(variant, places): (&Variant, &Vec<usize>)| {
        job.context.check()?;
        let used = if validates(variant) { &folds.folds[..] } else { &[] };
        let (mut reading, own) =
            (fresh.clone(), Vec::from_iter(places.iter().map(|&share| &shares[share])));
        reading.groups = vec![nodes_of(&network, variant.layers())];
        let solve = |ridge: Option<f64>| {
            let solve = |&share: &usize| gathered[share].solve(job, ridge, used);
            let solutions =
                places.par_iter().map(solve).collect::<Option<_>>().ok_or_else(|| job.overflow());
            solutions.map(|solutions| join(&network, &reading.groups[0], &own, solutions))
        };
        // One step ahead, a ridge can look best under which a run would drift or swing.
        let open = gathered[places[0]]
            .scale()
            .filter(|_| variant.ridge.is_none() && job.reservoir.spec.feedback);
        let held = job
            .reservoir
            .spec
            .feedback
            .then(|| problem.held_out(&folds, job.runs_free()))
            .transpose()?;
        let runs = encoding
            .fed_by(&job.reservoir.spec)
            .zip(held.as_ref())
            .map(|(fed, held)| FreeRuns::new(job, reading.clone(), held, fed));
        let (solution, course) = match (runs.transpose()?.flatten(), open.zip(held)) {
            (Some(runs), _) => {
                let ladder = |scale: f64| {
                    Vec::from_iter(
                        (0..=job.decades())
                            .step_by(2)
                            .map(|decade| Some(10f64.powi(scale.log10().round() as i32 - decade))),
                    )
                };
                let solutions = open
                    .map_or(vec![variant.ridge], ladder)
                    .into_par_iter()
                    .flat_map(solve)
                    .collect();
                runs.choose(solutions)
                    .map(|(solution, course)| (solution, Some(course)))
                    .ok_or_else(|| job.overflow())?
            }
            (None, Some((scale, held))) => {
                let error = |ridge| {
                    solve(Some(ridge))
                        .and_then(|own| error_unforced(job, reading.clone(), &held, &own))
                        .unwrap_or(f64::NAN)
                };
                (solve(Some(choose(scale, job.decades(), error)))?, None)
            }
            (None, None) => (solve(variant.ridge)?, None),
        };
        let mut readout = job.readout(variant, solution.ridge, solution.weights.clone());
        if let (Some(_), Gathered::Sums(design), Some(ridge)) =
            (job.spec.forgetting, &gathered[places[0]], solution.ridge)
        {
            readout.inverse = Some(design.inverse(ridge).ok_or_else(|| job.overflow())?);
        }
        let evidence = if needs_outputs {
            let held = problem.held_out(&folds, job.runs_free())?;
            let outputs = held_out(job, reading.clone(), (&held, held.rows.len()), &solution)?;
            match course {
                Some(course) => Evidence::Runs(held, outputs, course),
                None => Evidence::Outputs(held, outputs),
            }
        } else if solution.validation.iter().any(|errors| errors.count() > 0) {
            Evidence::Scores(ValueScorer(solution.validation).overall())
        } else {
            Evidence::None
        };
        // The errors of changes are measured against the variance of those, and not of the values.
        let train = ValueScorer(solution.train).overall().get(Metric::Nrmse);
        let train = Scores(Vec::from_iter((!job.spec.relative).then_some((Metric::Nrmse, train))));
        Ok(FittedReadout { readout, train, evidence })
    };
    Ok(variants.par_iter().zip(&places).map(fit).collect())
}

/// The error of a model that runs on its own outputs, over the first held-out rows.
fn error_unforced<T: Real>(
    job: &Job,
    running: Running<T>,
    held: &HeldOut,
    solution: &Solution,
) -> Result<f64> {
    let (outputs, Actual::Values(targets)) =
        (held_out(job, running, (held, held.rows.len().min(TRIED_ROWS)), solution)?, &held.actual)
    else {
        unreachable!("only numbers are fed back")
    };
    Ok(ValueScorer::of(outputs.view(), targets.view()).overall().get(Metric::Nmse))
}

/// The outputs for the first `count` held-out rows, each from the weights that never saw it.
fn held_out<T: Real>(
    job: &Job,
    mut running: Running<T>,
    (held, count): (&HeldOut, usize),
    solution: &Solution,
) -> Result<Array2<f64>> {
    let (problem, encoding) = (job.problem, &job.problem.encoding);
    if count == 0 {
        return Err(Error::data(
            problem.dataset(),
            "has too few rows with targets to validate a model on",
        ));
    }
    // A class that lies in one fold alone has no weights without it. Its threshold then has to come
    // from the rows that were fitted.
    let mut weights = solution.fold_weights.clone();
    for fold in weights.iter_mut().filter(|_| matches!(encoding, Encoding::Classes { .. })) {
        for class in 1..fold.ncols() {
            if fold.col(class).norm_max() <= 1e-6 * solution.weights.col(class).norm_max() {
                fold.col_mut(class).copy_from(solution.weights.col(class));
                // The scores still add up to 1.
                let rest = fold.col(0) - solution.weights.col(class);
                fold.col_mut(0).copy_from(rest);
            }
        }
    }
    let (each, mut outputs) = (Vec::from_iter(&weights), Vec::new());
    let context = if count < held.rows.len() { &job.context.silent() } else { job.context };
    context.begin("validating", Some(problem.survey.rows()));
    Windows::new(problem.dataset(), running.window_rows(), encoding.lookahead())
        .at_once(running.windows_at_once())
        .until(held.rows[count - 1] + 1)
        .run(context, |window| {
            let [first, end] = [0, window.rows].map(|row| {
                held.rows[..count].partition_point(|&other| other < window.first_row + row)
            });
            let rows: Vec<usize> =
                held.rows[first..end].iter().map(|row| row - window.first_row).collect();
            let weights = Weights { each: &each, choices: Some(&held.folds[first..end]) };
            outputs.extend(
                apply(&mut running, window, &rows, weights, encoding.columns())
                    .into_raw_vec_and_offset()
                    .0,
            );
            Ok(())
        })?;
    Ok(Array2::from_shape_vec((count, encoding.columns()), outputs).expect("whole rows"))
}
