//! What one layer gave over the whole training data, for the layers above it to learn from.

use std::ops::Range;

use ndarray::{Array2, ArrayView2};
use rand::RngExt;
use rayon::prelude::*;
use sor_reservoir::random::Stream;
use sor_reservoir::{Block, Isa, Layer, Network, Real, Runner, Stack, View};

use sor_series::Spool;

use crate::held_out::is_sampled;
use crate::transform::{Inputs, Transform};
use crate::windows::{Windows, shortened};
use crate::{Context, Result, Survey};

const LEARNED_AT_ONCE: usize = 1 << 18;
/// The longest stretch of a sample.
const STRETCH: usize = 1024;

pub(super) struct Signal<T> {
    spool: Spool<T>,
    /// The first row of each sequence.
    starts: Vec<usize>,
}

impl<T: Real> Signal<T> {
    /// The scaled inputs, or stretches of them that hold about `most` rows. With `per_column`, each
    /// column's sequences follow the last one's.
    pub fn of_inputs(
        survey: &Survey,
        transform: &Transform,
        most: usize,
        context: &Context,
    ) -> Result<Self> {
        let mut signal = Self { spool: Spool::new(transform.width()), starts: Vec::new() };
        let share = most as f64 / survey.rows() as f64;
        let longest = if share < 1.0 { STRETCH } else { usize::MAX };
        for channel in transform.channels(None) {
            let mut carry = transform.carry(&channel);
            let mut windows = Windows::new(
                survey.dataset,
                shortened(1 << 16, 8 * transform.inputs.len()),
                transform.lookahead(),
            );
            while let Some(window) = windows.next()? {
                let inputs = (&Inputs::teaching(&window.chunk, &[]), window.rows);
                let (drive, _) =
                    transform.window::<T>(&channel, &mut carry, inputs, Vec::new, context.isa);
                let (mut drive, mut row) = (drive.as_slice().expect("row-major"), window.first_row);
                for steps in window.chunk.steps()[..window.rows]
                    .chunk_by(|_, next| *next != 0 && (share >= 1.0 || next % longest != 0))
                {
                    let (own, start) = (
                        drive.split_off(..steps.len() * signal.width()).expect("whole rows"),
                        row.saturating_sub(steps[0] % longest),
                    );
                    if start == 0 || is_sampled(start, share) {
                        signal.starts.extend((start == row).then_some(signal.spool.rows));
                        signal.spool.push(own)?;
                    }
                    row += steps.len();
                }
            }
        }
        Ok(signal)
    }

    /// What `layer` makes of this signal.
    pub fn through(&self, layer: &Layer, isa: Isa) -> Result<Self> {
        let stack =
            Stack { inputs: self.width(), layers: vec![Layer { source: 0, ..layer.clone() }] };
        let network = Network::new(&stack, isa);
        let mut runner = Runner::new(&network, vec![network.parts(1).to_vec()]);
        let mut spool = Spool::new(layer.width());
        for rows in self.spool.stretches(runner.window_rows()) {
            let values = self.spool.read(rows.clone())?;
            let inputs =
                ArrayView2::from_shape((rows.len(), self.width()), &values).expect("whole rows");
            let mut written = Ok(());
            let write = |blocks: &[Block<T>]| {
                for states in blocks.par_iter().map(Block::to_array).collect::<Vec<_>>() {
                    written = written
                        .clone()
                        .and_then(|()| spool.push(states.as_slice().expect("row-major")));
                }
            };
            runner.run(inputs, (&self.steps(rows), &[]), &mut [write]);
            written?;
        }
        Ok(Self { spool, starts: self.starts.clone() })
    }

    pub fn rows(&self) -> usize {
        self.spool.rows
    }

    pub fn width(&self) -> usize {
        self.spool.width
    }

    fn steps(&self, rows: Range<usize>) -> Vec<usize> {
        let mut sequence = self.starts.partition_point(|&start| start <= rows.start) - 1;
        let step = |row| {
            sequence += usize::from(self.starts.get(sequence + 1) == Some(&row));
            row - self.starts[sequence]
        };
        rows.map(step).collect()
    }

    /// Shows `learn` all the rows and their steps, `epochs` times.
    pub fn replay(
        &self,
        epochs: usize,
        context: &Context,
        mut learn: impl FnMut(&[T], &[usize]),
    ) -> Result<()> {
        for _ in 0..epochs {
            for rows in self.spool.stretches(LEARNED_AT_ONCE.div_ceil(self.width())) {
                context.check()?;
                learn(&self.spool.read(rows.clone())?, &self.steps(rows.clone()));
                context.advance(rows.len());
            }
        }
        Ok(())
    }

    /// `count` random rows, as `view` shows them at `dilation`.
    pub fn sample(
        &self,
        count: usize,
        (view, dilation): (View, usize),
        stream: &mut Stream,
    ) -> Result<Array2<f64>> {
        let mut values = Vec::new();
        for _ in 0..count {
            let row = stream.random_range(0..self.rows());
            if view == View::Mean {
                let recent = self
                    .spool
                    .read(row - self.steps(row..row + 1)[0].min(dilation - 1)..row + 1)?;
                values.extend((0..self.width()).map(|column| {
                    sor_eval::mean(
                        recent[column..].iter().step_by(self.width()).map(|value| value.wide()),
                    )
                }));
                continue;
            }
            let now = self.spool.read(row..row + 1)?;
            if view != View::Difference {
                values.extend(now.iter().map(|value| value.wide()));
            }
            if view != View::Value {
                let earlier =
                    if self.steps(row..row + 1)[0] < dilation { row } else { row - dilation };
                let then = self.spool.read(earlier..earlier + 1)?;
                values.extend(
                    now.iter().zip(then.iter()).map(|(now, then)| now.wide() - then.wide()),
                );
            }
        }
        Ok(Array2::from_shape_vec((count, view.width(self.width())), values).expect("whole rows"))
    }
}
