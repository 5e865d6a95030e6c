//! Shows a model's predictions to the scorer.

use std::ops::Range;

use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;
use sor_eval::{
    AnomalyScorer, Errors, ForecastScorer, LabelScorer, Outcome, Recording, Scorer, Scores,
    USUAL_WINDOW, ValueScorer,
};
use sor_reservoir::{Block, Isa, Real};
use sor_series::{Chunk, Dataset, runs_of};

use super::{Model, Predictions};
use crate::encoding::{Encoding, UNLABELLED, codes};
use crate::running::{Running, nodes_of};
use crate::spec::Loss;
use crate::task::{Verdict, marks};
use crate::windows::{Windows, shortened};
use crate::{Context, Error, Result, Task};

enum Tally {
    Anomalies(AnomalyScorer),
    Values(ValueScorer),
    Labels(LabelScorer, Verdict),
    Forecasts(ForecastScorer),
}

impl Tally {
    fn new(model: &Model) -> Self {
        match (&model.encoding, &model.task) {
            (Encoding::Novelty, _) => Self::Anomalies(AnomalyScorer::new(USUAL_WINDOW)),
            (Encoding::Values(targets), _) => Self::Values(ValueScorer::new(targets.len())),
            (Encoding::Classes { .. }, Task::Detect(_)) => Self::Labels(
                LabelScorer::of_steps(model.head.has_background()),
                model.head.verdict(),
            ),
            (Encoding::Classes { .. }, _) => {
                Self::Labels(LabelScorer::default(), model.head.verdict())
            }
            (Encoding::Future { inputs, .. }, _) => {
                Self::Forecasts(ForecastScorer::new(inputs.len()))
            }
        }
    }

    fn scores(&self) -> Scores {
        match self {
            Self::Anomalies(scorer) => scorer.overall(),
            Self::Values(scorer) => scorer.overall(),
            Self::Labels(scorer, _) => scorer.overall(),
            Self::Forecasts(scorer) => scorer.overall(),
        }
    }

    fn add(&mut self, predictions: &Predictions, isa: Isa) -> Result<()> {
        let (model, rows, outputs) =
            (predictions.model(), predictions.rows(), predictions.outputs());
        if let Self::Anomalies(scorer) = self {
            scorer.alarms.enter("");
            for (row, mark) in marks(rows).enumerate().filter_map(|(row, mark)| Some((row, mark?)))
            {
                scorer.add(
                    outputs[[row, 0]],
                    (mark, predictions.decisions()[row] > 0),
                    rows.step[row] == 0,
                );
            }
        }
        let Self::Forecasts(scorer) = self else {
            self.add_rows(model, rows, outputs, |_| (0.0, 1.0), isa);
            return Ok(());
        };
        let (Some(outcomes), [lower, upper], scales) =
            (predictions.targets(), predictions.interval()?, predictions.scales())
        else {
            return Ok(());
        };
        for (sequence, run) in runs_of(&rows.sequence) {
            scorer.enter(&sequence);
            for at in run
                .filter(|&row| rows.step[row] >= model.washout())
                .flat_map(|row| (0..outputs.ncols()).map(move |k| [row, k]))
            {
                let (horizon, target) = (at[1] / scales.ncols() + 1, at[1] % scales.ncols());
                let (forecast, truth, interval) =
                    (outputs[at], outcomes[at], [lower[at], upper[at]]);
                scorer.add(
                    target,
                    horizon,
                    Outcome {
                        forecast,
                        truth,
                        scale: scales[[at[0], target]],
                        interval,
                        quantiles: &[],
                    },
                );
            }
        }
        Ok(())
    }

    /// Adds the `outputs` for the `rows` that have their targets. `scale` gives a column's mean and
    /// deviation, by which numbers are yet to be multiplied out.
    fn add_rows(
        &mut self,
        model: &Model,
        rows: &Chunk,
        outputs: ArrayView2<f64>,
        scale: impl Fn(usize) -> (f64, f64),
        isa: Isa,
    ) {
        let (width, washout, outputs) =
            (outputs.ncols(), model.washout(), outputs.to_slice().expect("row-major"));
        let of = |rows: &Range<usize>| rows.start * width..rows.end * width;
        match (self, model.classes()) {
            (Self::Values(scorer), _) if rows.targets.ncols() > 0 => {
                let (targets, steps, mut left) =
                    (rows.targets.as_slice().expect("row-major"), rows.steps(), 0..rows.rows());
                // Output by output, so that its sums stay in registers, over rows that stay in the cache.
                while let Some(start) = left.find(|&row| steps[row] >= washout) {
                    let own = start
                        ..start
                            + 1
                            + left
                                .clone()
                                .take(511)
                                .take_while(|&row| steps[row] >= washout)
                                .count();
                    let pairs = (&outputs[of(&own)], &targets[of(&own)]);
                    isa.vectorize(
                        #[inline(always)]
                        || Errors::add_rows(&mut scorer.0, pairs, &scale),
                    );
                    left.start = own.end;
                }
            }
            (Self::Labels(scorer, verdict), Some(classes)) => {
                for (row, code) in codes(classes, rows).into_iter().enumerate() {
                    let scores = &outputs[of(&(row..row + 1))];
                    let decided = model.head.decide(scores, rows.step[row] == 0, verdict);
                    if code != UNLABELLED && rows.step[row] >= washout {
                        scorer.add((code, decided), 1, false);
                        scorer.add_scores(code, scores);
                    }
                }
            }
            (Self::Anomalies(_) | Self::Values(_) | Self::Labels(..) | Self::Forecasts(_), _) => {}
        }
    }
}

impl Model {
    /// How well the model does on `dataset`, past the washout.
    pub fn score(&self, dataset: &Dataset, context: &Context) -> Result<Scores> {
        Ok(score_together(&[self], dataset, context)?.remove(0))
    }

    /// The outputs and true events of a regression on indicators, past the washout.
    pub fn record(&self, dataset: &Dataset, context: &Context) -> Result<Recording> {
        if !matches!(self.encoding, Encoding::Values(_)) {
            return Err(Error::Unable(
                "recognition reads the outputs of a regression on indicators".into(),
            ));
        }
        let (mut recording, washout) = (Recording::default(), self.washout());
        self.predict(dataset, context, |predictions| {
            let (chunk, outputs) = (predictions.rows(), predictions.outputs());
            for (row, &step) in
                chunk.steps().iter().enumerate().filter(|(_, step)| **step >= washout)
            {
                recording.push(
                    step == washout,
                    &outputs.row(row).to_vec(),
                    &chunk.targets.row(row).to_vec(),
                );
            }
            Ok(())
        })?;
        Ok(recording)
    }
}

/// Scores models on `dataset`. Those that were fitted together share one pass, where they can.
pub fn score_together(
    models: &[&Model],
    dataset: &Dataset,
    context: &Context,
) -> Result<Vec<Scores>> {
    let Some(first) = models.first().map(|model| &model.members[0].reservoir) else {
        return Ok(Vec::new());
    };
    let mut tallies: Vec<_> = models.iter().map(|model| Tally::new(model)).collect();
    let can_share = |model: &&Model| {
        let is_plain = model.encoding.lookahead() == 0
            && model.task.learns_from_targets()
            && !model.learns()
            && !model.task.reading().per_sequence;
        is_plain
            && model.encoding == models[0].encoding
            && matches!(&model.members[..], [only] if only.reservoir.is(first) && !only.feeds_back() && only.readout.spec.loss != Loss::Margin)
    };
    if models.iter().all(can_share) {
        models[0].check_inputs(dataset)?;
        with_precision!(first.spec, in_one_pass(models, dataset, &mut tallies, context))?;
    } else {
        for (model, tally) in models.iter().zip(&mut tallies) {
            model.predict(dataset, context, |predictions| tally.add(&predictions, context.isa))?;
        }
    }
    Ok(tallies.iter().map(Tally::scores).collect())
}

fn in_one_pass<T: Real>(
    models: &[&Model],
    dataset: &Dataset,
    tallies: &mut [Tally],
    context: &Context,
) -> Result<()> {
    let (reservoir, encoding) = (&models[0].members[0].reservoir, &models[0].encoding);
    let groups = |network: &_| {
        models.iter().map(|model| nodes_of(network, model.members[0].variant().layers())).collect()
    };
    let mut running = Running::<T>::new(reservoir, Some(encoding), context, groups);
    let rows = shortened(running.window_rows(), encoding.columns() * size_of::<f64>());
    let mut scored: Vec<_> = models.iter().zip(tallies).collect();
    Windows::new(dataset, rows, 0).run(context, |window| {
        running.run(
            window,
            |_| Vec::new(),
            &mut scored,
            |(model, tally), _, frame, blocks| {
                let outputs = |block: &Block<T>| {
                    let mut outputs = Array2::zeros((block.rows().len(), encoding.columns()));
                    block.map(
                        model.members[0].readout.weights.as_ref(),
                        |_| true,
                        outputs.view_mut(),
                    );
                    outputs
                };
                for (block, outputs) in
                    blocks.iter().zip(blocks.par_iter().map(outputs).collect::<Vec<_>>())
                {
                    tally.add_rows(
                        model,
                        &window.chunk.slice(block.rows()),
                        outputs.view(),
                        |k| frame.scaling(k),
                        context.isa,
                    );
                }
            },
        );
        Ok(())
    })
}
