//! Predicts and scores whole datasets.

use ndarray::{Array2, s};
use rayon::prelude::*;
use sor_eval::Recording;
use sor_reservoir::{Network, Real};
use sor_table::{Chunk, Dataset};

use super::{Live, Model, Predictions};
use crate::encoding::Truth;
use crate::pass::{Pass, Run, Window, Windows};
use crate::readout::apply;
use crate::readout::pooling::Pooled;
use crate::score::Tally;
use crate::{Context, Error, Result, Scores};

/// Rows of predictions that are shown at once, counting each step of a horizon.
const SHOWN_AT_ONCE: usize = 1 << 17;

type Sink<'a> = &'a mut (dyn FnMut(Predictions) -> Result<()> + Send);

impl Model {
    /// Shows `visit` the predictions for `dataset`, a stretch of rows at a time. Returns the model
    /// as it is afterwards, if it is one that goes on learning.
    pub fn predict(
        &self,
        dataset: &Dataset,
        context: &Context,
        mut visit: impl FnMut(Predictions) -> Result<()> + Send,
    ) -> Result<Option<Model>> {
        self.check_inputs(dataset)?;
        context.begin("predicting", dataset.known_rows());
        if self.readout.inverse.is_some() {
            let mut live = Live::new(self, context)?;
            let mut windows = Windows::new(dataset, 1 << 12, self.task().horizon());
            while let Some(window) = windows.next()? {
                let outputs = live.run(&window.chunk.slice(0..window.rows));
                self.show(dataset, &window, outputs, &mut visit)?;
                context.advance(window.rows);
            }
            return Ok(Some(live.into_model()));
        }
        if self.readout.pooling.is_some() {
            with_precision!(self.reservoir.spec, classify(self, dataset, context, &mut visit))?;
        } else {
            with_precision!(self.reservoir.spec, predict(self, dataset, context, &mut visit))?;
        }
        Ok(None)
    }

    /// Answers each row of `dataset` as soon as it arrives, or each sequence once the next begins.
    /// Returns the model as it is afterwards, if it is one that goes on learning.
    pub fn predict_live(
        &self,
        dataset: &Dataset,
        context: &Context,
        mut visit: impl FnMut(Predictions) -> Result<()> + Send,
    ) -> Result<Option<Model>> {
        self.check_inputs(dataset)?;
        if self.readout.pooling.is_none() {
            let mut live = Live::new(self, context)?;
            for chunk in dataset.chunks() {
                let chunk = chunk?;
                let outputs = live.run(&chunk);
                visit(Predictions::new(self, dataset, chunk, outputs)?.without_future())?;
            }
            return Ok(self.readout.inverse.is_some().then(|| live.into_model()));
        }
        let mut sequence: Vec<Chunk> = Vec::new();
        for chunk in dataset.chunks().map(Some).chain([None]) {
            let chunk = chunk.transpose()?;
            if !sequence.is_empty() && chunk.as_ref().is_none_or(|chunk| chunk.step[0] == 0) {
                let whole =
                    Dataset::with_chunks(&std::mem::take(&mut sequence), dataset.roles().clone());
                self.predict(&whole, &context.silent(), &mut visit)?;
            }
            sequence.extend(chunk);
        }
        Ok(None)
    }

    /// The outputs for all of `dataset`, in memory. See [`Predictions::outputs`].
    pub fn outputs(&self, dataset: &Dataset, context: &Context) -> Result<Array2<f64>> {
        let mut values = Vec::with_capacity(
            dataset.known_rows().unwrap_or(0).min(1 << 20) * self.encoding.columns(),
        );
        self.predict(dataset, context, |predictions| {
            values.extend_from_slice(predictions.outputs().as_slice().expect("row-major"));
            Ok(())
        })?;
        let shape = (values.len() / self.encoding.columns(), self.encoding.columns());
        Ok(Array2::from_shape_vec(shape, values).expect("whole rows"))
    }

    /// How well the model does on `dataset`, past the washout.
    pub fn score(&self, dataset: &Dataset, context: &Context) -> Result<Scores> {
        Ok(score_together(&[self], dataset, context)?.remove(0))
    }

    /// The outputs and true events of a regression on indicators, past the washout.
    pub fn record(&self, dataset: &Dataset, context: &Context) -> Result<Recording> {
        if self.task() != crate::Task::Regress {
            return Err(Error::Spec(
                "recognition reads the outputs of a regression on indicators".into(),
            ));
        }
        let mut recording = Recording::default();
        self.predict(dataset, context, |predictions| {
            let (chunk, outputs) = (predictions.rows(), predictions.outputs());
            for (row, &step) in
                chunk.steps().iter().enumerate().filter(|(_, step)| **step >= self.washout())
            {
                recording.push(
                    step == self.washout(),
                    &outputs.row(row).to_vec(),
                    &chunk.targets.row(row).to_vec(),
                );
            }
            Ok(())
        })?;
        Ok(recording)
    }

    pub(super) fn check_inputs(&self, dataset: &Dataset) -> Result<()> {
        let roles = dataset.roles();
        if roles.inputs == self.roles.inputs
            && (roles.targets.is_empty() || roles.targets == self.roles.targets)
        {
            return Ok(());
        }
        Err(Error::data(
            dataset,
            format_args!("has the columns {roles}, where the model has {}", self.roles),
        ))
    }

    fn show(
        &self,
        dataset: &Dataset,
        window: &Window,
        outputs: Array2<f64>,
        visit: Sink,
    ) -> Result<()> {
        let (horizon, outputs) = (self.task().horizon(), outputs.into_shared());
        let size = SHOWN_AT_ONCE.div_ceil(self.encoding.columns().div_ceil(8).max(horizon));
        for first in (0..window.rows).step_by(size) {
            let end = window.rows.min(first + size);
            let chunk = window.chunk.slice(first..window.chunk.rows().min(end + horizon));
            visit(Predictions::new(
                self,
                dataset,
                chunk,
                outputs.clone().slice_move(s![first..end, ..]),
            )?)?;
        }
        Ok(())
    }
}

fn predict<T: Real>(
    model: &Model,
    dataset: &Dataset,
    context: &Context,
    visit: Sink,
) -> Result<()> {
    let (reservoir, encoding) = (&*model.reservoir, &model.encoding);
    let network = Network::<T>::new(&reservoir.stack, context.isa);
    let mut pass = Pass::new(
        reservoir,
        &network,
        vec![model.variant().nodes(&network)],
        encoding.channels(reservoir),
    );
    let width = encoding.columns();
    pass.hold_per_row(width * size_of::<f64>());
    let outputs = |window: &Window, run: Run<T>| {
        let mut all = vec![0.0; window.rows * width];
        run.show(&mut [&mut all], |all, channel, blocks| {
            let places = encoding.places(channel);
            let mut rest = &mut all[blocks[0].rows().start * width..];
            let shares: Vec<_> = blocks
                .iter()
                .filter_map(|block| rest.split_off_mut(..block.rows().len() * width))
                .collect();
            blocks.par_iter().zip(shares).for_each(|(block, share)| {
                let mut outputs = Array2::zeros((block.rows().len(), places.len()));
                block.map(model.readout.weights.as_ref(), |_| true, outputs.view_mut());
                let outputs = outputs.as_slice().expect("row-major").chunks_exact(places.len());
                for (row, outputs) in share.chunks_exact_mut(width).zip(outputs) {
                    for (&(column, mean, scale), output) in places.iter().zip(outputs) {
                        row[column] = mean + scale * output;
                    }
                }
            });
        });
        Ok(Array2::from_shape_vec((window.rows, width), all).expect("whole rows"))
    };
    pass.run_then(dataset, encoding.task.horizon(), context, outputs, |window, outputs| {
        model.show(dataset, window, outputs, visit)
    })
}

fn classify<T: Real>(
    model: &Model,
    dataset: &Dataset,
    context: &Context,
    visit: Sink,
) -> Result<()> {
    let network = Network::<T>::new(&model.reservoir.stack, context.isa);
    let nodes = model.variant().nodes(&network);
    let pooling = model.readout.pooling.as_ref().expect("a classifier");
    let weights = &model.readout.weights;
    pooling.run(
        (&model.reservoir, &model.encoding),
        (&network, &nodes),
        dataset,
        context,
        |sequences, seen| {
            let scores = |sequence: &Pooled| {
                let mut features = ndarray::Array1::ones(weights.nrows());
                pooling.standardize(
                    &sequence.features,
                    0,
                    features.as_slice_mut().expect("contiguous"),
                );
                (0..weights.ncols())
                    .map(move |class| features.dot(&ndarray::aview1(weights.col_as_slice(class))))
            };
            let scores: Vec<f64> = sequences.par_iter().flat_map_iter(scores).collect();
            let mut rows = Chunk::concat(
                &sequences.iter().map(|sequence| sequence.last.clone()).collect::<Vec<_>>(),
            );
            rows.labels = rows
                .labels
                .map(|_| sequences.iter().map(|sequence| sequence.label.as_ref()).collect());
            let scores = Array2::from_shape_vec((sequences.len(), weights.ncols()), scores)
                .expect("whole rows");
            visit(Predictions::new(model, dataset, rows, scores)?.after(seen))
        },
    )
}

/// Scores models that [`fit_variants`](crate::fit_variants) made together, in one pass.
pub fn score_together(
    models: &[&Model],
    dataset: &Dataset,
    context: &Context,
) -> Result<Vec<Scores>> {
    let Some(first) = models.first() else { return Ok(Vec::new()) };
    first.check_inputs(dataset)?;
    let mut tallies: Vec<_> = models.iter().map(|model| Tally::new(&model.encoding)).collect();
    let shared =
        models.iter().all(|model| std::sync::Arc::ptr_eq(&model.reservoir, &first.reservoir));
    if shared && first.readout.pooling.is_none() && first.readout.inverse.is_none() {
        with_precision!(
            first.reservoir.spec,
            tally_together(models, dataset, &mut tallies, context)
        )?;
    } else {
        for (model, tally) in models.iter().zip(&mut tallies) {
            model.predict(dataset, context, |predictions| {
                predictions.add_to(tally, context.isa);
                Ok(())
            })?;
        }
    }
    Ok(tallies.iter().map(Tally::scores).collect())
}

fn tally_together<T: Real>(
    models: &[&Model],
    dataset: &Dataset,
    tallies: &mut [Tally],
    context: &Context,
) -> Result<()> {
    let (reservoir, encoding) = (&*models[0].reservoir, &models[0].encoding);
    let network = Network::<T>::new(&reservoir.stack, context.isa);
    let groups = models.iter().map(|model| model.variant().nodes(&network)).collect();
    let mut pass = Pass::new(reservoir, &network, groups, encoding.channels(reservoir));
    pass.hold_per_row(encoding.outputs() * size_of::<f64>());
    let mut scored: Vec<_> = models.iter().zip(tallies).collect();
    pass.run(dataset, encoding.task.horizon(), context, |window, run| {
        let truth = Truth::new(encoding, &window.chunk, context.isa);
        run.show(&mut scored, |(model, tally), channel, blocks| {
            let readout = (&[model.readout.weights.as_ref()][..], &model.readout.thresholds[..]);
            let washout = model.washout();
            let in_washout = |row: usize| usize::from(truth.steps[row] < washout);
            apply::tally(tally, (&truth, channel), blocks, readout, in_washout);
        });
        Ok(())
    })
}
