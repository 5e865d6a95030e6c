//! Readouts with an output at every step.

use faer::Mat;
use ndarray::Array2;
use rayon::prelude::*;
use sor_eval::{Metric, Scorer, Scores, ValueScorer};
use sor_reservoir::Real;

use super::apply::{Weights, apply};
use super::free_runs::FreeRuns;
use super::gather::{Gathered, gather};
use super::ladder::Ladder;
use super::ridge::Solution;
use super::shares::{Share, join};
use super::summing::Narrowing;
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

/// Fits each of `variants`: from products in `f32` where those turn out to do, and otherwise again.
pub(super) fn fit<T: Real>(job: &Job, variants: &[Variant]) -> Result<Vec<Result<FittedReadout>>> {
    let first = attempt::<T>(job, variants, true)?;
    let left = Vec::from_iter(
        variants.iter().zip(&first).filter(|(_, own)| own.is_none()).map(|(own, _)| *own),
    );
    let mut second = if left.is_empty() { Vec::new() } else { attempt::<T>(job, &left, false)? }
        .into_iter()
        .flatten();
    Ok(first.into_iter().filter_map(|own| own.or_else(|| second.next())).collect())
}

/// `None` for a variant that has failed on products in `f32`, which it takes only if it `may_narrow`.
fn attempt<T: Real>(
    job: &Job,
    variants: &[Variant],
    may_narrow: bool,
) -> Result<Vec<Option<Result<FittedReadout>>>> {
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
    let narrowing = |(index, share): (usize, &Share)| {
        let readers = variants
            .iter()
            .zip(&places)
            .filter(|(_, own)| own.contains(&index))
            .map(|(own, _)| own);
        let features = share.nodes.iter().map(|&node| network.width(node)).sum();
        Narrowing::of(job, &Vec::from_iter(readers), features).filter(|_| may_narrow)
    };
    let narrowings = Vec::from_iter(shares.iter().enumerate().map(narrowing));
    let held = (needs_outputs || job.reservoir.spec.feedback)
        .then(|| problem.held_out(&folds, job.runs_free()))
        .transpose()?;
    // Rows that are fed their targets or noise are not as they will be in use.
    let spec = &job.reservoir.spec;
    let to_keep =
        held.as_deref().filter(|_| spec.holds_rows() && !spec.feedback && spec.noise == 0.0);
    let (gathered, kept) = gather(
        job,
        running,
        (&shares, &narrowings),
        &folds.reaching(job.encoding.lookahead()),
        to_keep.zip(Some(&*fresh.channels)),
    )?;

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
        let runs = encoding
            .fed_by(&job.reservoir.spec)
            .zip(held.as_ref())
            .map(|(fed, held)| FreeRuns::new(job, reading.clone(), held, fed));
        let (solution, course) = match (runs.transpose()?.flatten(), open.zip(held.as_ref())) {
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
                        .and_then(|own| error_unforced(job, reading.clone(), held, &own))
                        .unwrap_or(f64::NAN)
                };
                (solve(Some(Ladder::new(scale, job.decades()).choose(error)))?, None)
            }
            (None, None) => (solve(variant.ridge)?, None),
        };
        let mut readout = job.readout(variant, solution.ridge, solution.weights.clone());
        if let (Some(_), Gathered::Sums(design), Some(ridge)) =
            (job.spec.forgetting, &gathered[places[0]], solution.ridge)
        {
            readout.inverse = Some(design.inverse(ridge).ok_or_else(|| job.overflow())?);
        }
        let evidence = if let Some(held) = held.clone().filter(|_| needs_outputs) {
            let outputs = match &kept {
                Some(kept) => {
                    kept.outputs(&Vec::from_iter(&fold_weights(job, &solution)), encoding.columns())
                }
                None => held_out(job, reading.clone(), (&held, held.rows.len()), &solution)?,
            };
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
    let is_rounded = |places: &[usize]| places.iter().any(|&share| gathered[share].is_rounded());
    Ok(variants
        .par_iter()
        .zip(&places)
        .map(|own| Some(fit(own)).filter(|fit| fit.is_ok() || !is_rounded(own.1)))
        .collect())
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

/// The weights that the rows of each fold are judged by.
fn fold_weights(job: &Job, solution: &Solution) -> Vec<Mat<f64>> {
    // A class that lies in one fold alone has no weights without it. Its threshold then has to come
    // from the rows that were fitted.
    let mut weights = solution.fold_weights.clone();
    for fold in
        weights.iter_mut().filter(|_| matches!(job.problem.encoding, Encoding::Classes { .. }))
    {
        for class in 1..fold.ncols() {
            if fold.col(class).norm_max() <= 1e-6 * solution.weights.col(class).norm_max() {
                fold.col_mut(class).copy_from(solution.weights.col(class));
                // The scores still add up to 1.
                let rest = fold.col(0) - solution.weights.col(class);
                fold.col_mut(0).copy_from(rest);
            }
        }
    }
    weights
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
    let weights = fold_weights(job, solution);
    let (each, mut outputs) = (Vec::from_iter(&weights), Vec::new());
    let context = if count < held.rows.len() { &job.context.silent() } else { job.context };
    context.begin("validating", Some(problem.survey.rows()));
    Windows::new(problem.dataset(), running.window_rows(), encoding.lookahead())
        .at_once(running.windows_at_once())
        .until(held.rows[count - 1] + 1)
        .run(context, |window| {
            let (first, rows) = held.within(window, 0..window.rows);
            let weights =
                Weights { each: &each, choices: Some(&held.folds[first..][..rows.len()]) };
            outputs.extend(
                apply(&mut running, window, &rows, weights, encoding.columns())
                    .into_raw_vec_and_offset()
                    .0,
            );
            Ok(())
        })?;
    Ok(Array2::from_shape_vec((count, encoding.columns()), outputs).expect("whole rows"))
}
