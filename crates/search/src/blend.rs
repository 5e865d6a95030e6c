//! The weights of a blend, found by adding one vote at a time to whichever model helps most.

use rayon::prelude::*;
use sor_eval::{Contender, best};
use sor_train::{Problem, Result, Trained, WeightedErrors};

/// The votes that are given out.
const VOTES: usize = 8;
/// A loss within this share of the least is nearly as good.
const NEAR: f64 = 0.02;

/// Each result's share. All goes to the `winner` unless the task's models can be blended.
pub(crate) fn weights(
    problem: &Problem,
    results: &[Result<Trained>],
    winner: usize,
    is_admitted: impl Fn(usize) -> bool + Sync,
) -> Vec<f64> {
    let errors = |(model, result): (usize, &Result<Trained>)| {
        result.as_ref().ok().filter(|_| is_admitted(model))?.weighted_errors(problem)
    };
    let errors: Vec<Option<WeightedErrors>> = results.par_iter().enumerate().map(errors).collect();
    let are_squared = errors.iter().flatten().any(|own| own.are_squared);
    let errors = Vec::from_iter(errors.into_iter().map(|own| Some(own?.errors)));
    let mut votes = vec![0.0; results.len()];
    let Some(own) = &errors[winner] else {
        votes[winner] = 1.0;
        return votes;
    };
    // Held-out data is too short to rank models that are nearly as good, so each of those has a vote.
    let (near, mut sum) =
        (size(own.iter().copied(), are_squared) * (1.0 + NEAR), vec![0.0; own.len()]);
    let is_near = |&model: &usize| {
        errors[model].as_ref().is_some_and(|own| size(own.iter().copied(), are_squared) <= near)
    };
    let mut due: Vec<usize> = (0..results.len()).filter(is_near).collect();
    for _ in 0..due.len().max(VOTES) {
        let with = |own: &Option<Vec<f32>>| {
            own.as_ref()
                .map_or(f64::NAN, |own| size(own.iter().zip(&sum).map(|(a, b)| a + b), are_squared))
        };
        let next = due
            .pop()
            .or_else(|| {
                best(errors.iter().map(|own| Contender { loss: with(own), rank: 0 }), |_| 0.0)
            })
            .unwrap_or(winner);
        sum.iter_mut().zip(errors[next].iter().flatten()).for_each(|(sum, error)| *sum += error);
        votes[next] += 1.0;
    }
    let total: f64 = votes.iter().sum();
    votes.into_iter().map(|own| own / total).collect()
}

fn size(errors: impl Iterator<Item = f32>, are_squared: bool) -> f64 {
    if are_squared {
        return errors.map(|error| f64::from(error).powi(2)).sum::<f64>().sqrt();
    }
    errors.map(|error| f64::from(error.abs())).sum()
}
