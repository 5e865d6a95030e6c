//! Answers whole sequences, as their windows come.

use ndarray::{Array1, Array2, aview1};
use rayon::prelude::*;
use sor_reservoir::Real;
use sor_series::{Chunk, Dataset};

use super::session::Answers;
use super::{Member, Model, Predictions};
use crate::encoding::Encoding;
use crate::readout::pooling::{Pooled, Pooler};
use crate::windows::{Window, Windows};
use crate::{Context, Result};

/// A [`Pooler`], whatever the float type of its states.
trait Pool: Send {
    fn windows<'a>(&mut self, dataset: &'a Dataset) -> Windows<'a>;
    fn pool(
        &mut self,
        window: &Window,
        encoding: &Encoding,
        dataset: &Dataset,
    ) -> Result<Vec<Pooled>>;
}

impl<T: Real> Pool for Pooler<T> {
    fn windows<'a>(&mut self, dataset: &'a Dataset) -> Windows<'a> {
        self.windows(dataset)
    }

    fn pool(
        &mut self,
        window: &Window,
        encoding: &Encoding,
        dataset: &Dataset,
    ) -> Result<Vec<Pooled>> {
        self.pool(window, encoding, dataset)
    }
}

/// A model of whole sequences, and what it has seen of the current one.
pub(super) struct Judge {
    model: Model,
    poolers: Vec<Box<dyn Pool>>,
}

impl Judge {
    pub fn new(model: &Model, context: &Context) -> Self {
        fn start<T: Real>(member: &Member, context: &Context) -> Box<dyn Pool> {
            let mut pooler = Pooler::<T>::new(&member.reservoir, &member.variant(), context);
            pooler.thresholds =
                member.readout.pooling.as_ref().expect("a checked model").thresholds.clone();
            Box::new(pooler)
        }
        let start =
            |member: &Member| with_precision!(member.reservoir.spec, start(member, context));
        Self { model: model.clone(), poolers: model.members.iter().map(start).collect() }
    }

    pub fn windows<'a>(&mut self, dataset: &'a Dataset) -> Windows<'a> {
        self.poolers[0].windows(dataset)
    }

    /// The predictions for the sequences that end in `window`, if any do.
    pub fn see(&mut self, window: &Window, dataset: &Dataset) -> Result<Option<Predictions>> {
        let (mut ended, mut outputs) = (Vec::new(), None::<Array2<f64>>);
        for (pooler, Member { weight, readout, .. }) in
            self.poolers.iter_mut().zip(&self.model.members)
        {
            ended = pooler.pool(window, &self.model.encoding, dataset)?;
            let (pooling, weights) =
                (readout.pooling.as_ref().expect("a checked model"), &readout.weights);
            let scores = |sequence: &Pooled| {
                let mut features = Array1::ones(weights.nrows());
                pooling.standardize(
                    &sequence.features,
                    0,
                    features.as_slice_mut().expect("contiguous"),
                );
                (0..weights.ncols())
                    .map(move |class| weight * features.dot(&aview1(weights.col_as_slice(class))))
            };
            let scores = Array2::from_shape_vec(
                (ended.len(), weights.ncols()),
                ended.par_iter().flat_map_iter(scores).collect(),
            );
            let scores = scores.expect("whole rows");
            outputs = Some(outputs.into_iter().fold(scores, |own, earlier| own + earlier));
        }
        let Some(mut outputs) = outputs.filter(|_| !ended.is_empty()) else { return Ok(None) };
        let (head, mut decisions) = (&self.model.head, Vec::new());
        match &self.model.encoding {
            Encoding::Values(all) => outputs
                .indexed_iter_mut()
                .for_each(|((_, k), output)| *output = all[k].mean + all[k].scale * *output),
            _ => decisions.extend(outputs.rows().into_iter().map(|own| {
                head.decide(own.to_slice().expect("row-major"), true, &mut head.verdict())
            })),
        }
        let mut last =
            Chunk::concat(&Vec::from_iter(ended.iter().map(|sequence| sequence.last.clone())));
        last.labels =
            last.labels.map(|_| ended.iter().map(|sequence| sequence.label.as_ref()).collect());
        if last.targets.ncols() > 0 {
            last.targets = Array2::from_shape_fn(last.targets.dim(), |(row, target)| {
                ended[row].targets[target]
            })
            .into();
        }
        let (rows, answers) =
            (Vec::from_iter(0..last.rows()), Answers { outputs, decisions, ..Answers::default() });
        let mut predictions = Predictions::new(&self.model, dataset, (&last, &rows), answers)?;
        predictions.seen = Some(window.chunk.slice(0..window.rows));
        Ok(Some(predictions))
    }
}
