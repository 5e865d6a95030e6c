//! A forecaster of one step that runs on its own outputs.

use std::ops::Range;

use faer::Mat;
use rayon::prelude::*;
use sor_reservoir::Real;

use crate::running::Running;
use crate::transform::Inputs;
use crate::windows::Window;

/// A free run is held to the training range, with this share of it added on each side.
pub(crate) const LEEWAY: f64 = 0.25;
/// So many rows between two origins are run as a window, and not one by one.
const LEAST_WINDOW: usize = 512;

impl<T: Real> Running<T> {
    /// Takes the `rows` of `window`, without answering them.
    pub fn pass(&mut self, window: &Window, rows: Range<usize>) {
        let (inputs, stepped) = (
            Inputs::of(&window.chunk, &[]),
            if rows.len() >= LEAST_WINDOW { rows.end - 1 } else { rows.start },
        );
        if stepped > rows.start {
            let mut none = vec![(); self.groups.len()];
            self.run(
                &window.part(rows.start..stepped, 1),
                |_| Vec::new(),
                &mut none,
                |(), _, _, _| (),
            );
        }
        (stepped..rows.end).for_each(|row| self.step(&inputs.from(row)));
    }

    /// Takes all of `window`, and gives `each` a copy of itself as it was after each of `rows`.
    pub fn fork_at<R: Send>(
        &mut self,
        window: &Window,
        rows: &[usize],
        each: impl Fn(usize, Self) -> R + Sync,
    ) -> Vec<R> {
        let (mut made, mut first) = (Vec::new(), 0);
        for some in rows.chunks(64) {
            let mut fork = |&row: &usize| {
                self.pass(window, std::mem::replace(&mut first, row + 1)..row + 1);
                self.clone()
            };
            let (before, forks) = (made.len(), Vec::from_iter(some.iter().map(&mut fork)));
            made.par_extend(
                forks.into_par_iter().enumerate().map(|(slot, fork)| each(before + slot, fork)),
            );
        }
        self.pass(window, first..window.rows);
        made
    }

    /// After the first row of `inputs`: fills `outputs` with step after step of the targets, each fed
    /// back in turn. The later rows of `inputs` give only the inputs that are known ahead.
    pub fn roll(&mut self, inputs: &Inputs, weights: &Mat<f64>, outputs: &mut [f64]) {
        let (fed, reservoir) =
            (self.fed.clone().expect("a model that feeds itself"), self.reservoir.clone());
        let (transform, mut rows) = (&reservoir.transform, vec![f64::NAN; 2 * inputs.width]);
        for (ahead, outputs) in (1..).zip(outputs.chunks_exact_mut(fed.len())) {
            outputs.fill(0.0);
            self.read(inputs, weights, 1.0, outputs);
            for (&input, output) in fed.iter().zip(outputs) {
                let [low, high] = transform.free_range(input);
                *output = output.max(low).min(high);
                rows[input] = *output;
            }
            for (later, row) in (ahead..).zip(rows.chunks_exact_mut(inputs.width)) {
                transform
                    .leads
                    .iter()
                    .for_each(|&input| row[input] = inputs.later(0, input, later));
            }
            self.step(&Inputs { values: &rows, steps: &[1, 2], ..*inputs });
        }
    }
}
