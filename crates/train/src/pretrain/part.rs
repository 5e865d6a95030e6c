//! Draws one copy of a layer, and lets it learn.

use std::collections::HashMap;

use ndarray::{Array1, Array2, Axis, s};
use rand::RngExt;
use rayon::prelude::*;
use sor_reservoir::random::{self, Stream};
use sor_reservoir::{
    Body, Delay, Esn, Filter, Layer, Learner, Neighborhood, Part, Plasticity, Real, Schedule, Sor,
    Sparse, Statistics, View, topology,
};

use super::signal::Signal;
use crate::spec::{
    EsnLearning, EsnSpec, Init, LayerKind, LayerSpec, SorLearning, SorSpec, Topology,
};
use crate::{Context, Error, Result};

/// Rows from which the scale of a layer's input is estimated.
const SAMPLED_ROWS: usize = 4096;

/// The passes that a layer makes over the data.
pub(super) fn epochs(spec: &LayerSpec) -> usize {
    match spec.kind {
        LayerKind::Esn(esn) if esn.learn != EsnLearning::None => esn.epochs,
        LayerKind::Sor(sor) if sor.learn != SorLearning::None => sor.epochs,
        _ => 0,
    }
}

fn body_needs_data(spec: &LayerSpec) -> bool {
    epochs(spec) > 0
        || matches!(spec.kind, LayerKind::Pool(pool) if pool.statistics == Statistics::All)
        || matches!(spec.kind, LayerKind::Sor(sor) if sor.alpha.is_none() || sor.init == Init::Data)
}

/// Whether a layer depends on its source's values, and not on the seed alone.
pub(super) fn needs_data(spec: &LayerSpec) -> bool {
    spec.wiring.squash || body_needs_data(spec)
}

pub(super) struct Builder<'a, T> {
    pub spec: &'a LayerSpec,
    pub seed: u64,
    pub layer: usize,
    /// The source's width, and its values if the layer needs them.
    pub inputs: usize,
    pub signal: Option<&'a Signal<T>>,
    pub context: &'a Context,
}

impl<T: Real> Builder<'_, T> {
    fn stream(&self, copy: usize, what: &str) -> Stream {
        random::stream(self.seed, &format!("layer{}/copy{copy}/{what}", self.layer))
    }

    /// Each copy's filter. Copies with the same view and dilation get the same one.
    pub fn filters(&self) -> Result<Vec<Filter>> {
        let wiring = &self.spec.wiring;
        let seen = |copy: usize| match wiring.view_of(copy) {
            View::Value => (View::Value, 0),
            view => (view, wiring.dilation_of(copy)),
        };
        let mut squashes = HashMap::new();
        if let Some(signal) = self.signal.filter(|_| wiring.squash) {
            let firsts: HashMap<_, _> = (0..wiring.copies).rev().map(|c| (seen(c), c)).collect();
            let measure = |(seen, copy)| {
                let sample = signal.sample(SAMPLED_ROWS, seen, &mut self.stream(copy, "squash"))?;
                Ok((seen, squash(&sample)))
            };
            squashes = firsts.into_par_iter().map(measure).collect::<Result<_>>()?;
        }
        let filter =
            |copy| Filter { view: seen(copy).0, squash: squashes.get(&seen(copy)).cloned() };
        Ok((0..wiring.copies).map(filter).collect())
    }

    pub fn part(&self, copy: usize, filter: Filter) -> Result<Part> {
        let dilation = self.spec.wiring.dilation_of(copy);
        let inputs = filter.view.width(self.inputs);
        let mut part =
            Part { filter, dilation, body: Body::Delay(Delay { inputs, lags: 1, degree: 1 }) };
        let source = self.signal.filter(|_| body_needs_data(self.spec));
        // As it stands, the part gives just what its filter shows.
        let filtered = source.filter(|_| part.filter != Filter::default()).map(|source| {
            source.through(&Layer { source: 0, parts: vec![part.clone()] }, self.context.isa)
        });
        let filtered = filtered.transpose()?;
        let seen = filtered.as_ref().or(source);
        part.body = match &self.spec.kind {
            LayerKind::Pool(spec) => Body::Pool(
                spec.pool(inputs, seen.map_or(Ok(Vec::new()), |seen| self.thresholds(copy, seen))?),
            ),
            LayerKind::Delay(delay) => {
                Body::Delay(Delay { inputs, lags: delay.lags, degree: delay.degree })
            }
            LayerKind::Esn(spec) => {
                self.spec
                    .given
                    .check(spec.units, Some(inputs))
                    .map_err(|cause| Error::Spec(format!("layer {}: {cause}", self.layer)))?;
                Body::Esn(self.adapt(self.draw_esn(spec, copy, inputs), spec, dilation, seen)?)
            }
            LayerKind::Sor(spec) => Body::Sor(self.organize(
                self.draw_sor(spec, copy, inputs, seen)?,
                spec,
                dilation,
                seen,
            )?),
        };
        Ok(part)
    }

    /// For each channel, a value from the middle four fifths of its own.
    fn thresholds(&self, copy: usize, signal: &Signal<T>) -> Result<Vec<f64>> {
        let mut stream = self.stream(copy, "thresholds");
        let sample = signal.sample(500, (View::Value, 0), &mut stream)?;
        let of = |values: ndarray::ArrayView1<f64>| {
            let drawn = *values
                .to_vec()
                .select_nth_unstable_by(stream.random_range(50..450), f64::total_cmp)
                .1;
            // Just above a value that occurs, so that rounding does not decide about that value.
            drawn + 1e-5 * drawn.abs()
        };
        Ok(sample.columns().into_iter().map(of).collect())
    }

    fn draw_esn(&self, spec: &EsnSpec, copy: usize, inputs: usize) -> Esn {
        let mut stream = self.stream(copy, "w");
        let key = format!(
            "{:?}",
            (self.seed, self.layer, copy, spec.units, spec.topology, spec.connectivity)
        );
        let drawn = || {
            self.context.matrix(key, || match spec.topology {
                Topology::Sparse => topology::sparse(spec.units, spec.connectivity, &mut stream),
                Topology::Orthogonal => topology::orthogonal(spec.units, &mut stream),
                Topology::Ring => topology::ring(spec.units),
            })
        };
        let mut spreads = self.stream(copy, "spreads");
        let leak = spec.leak / spec.leak_spread.powf(spreads.random());
        let scaling = spec.input_scaling / spec.input_spread.powf(spreads.random());
        let (bias, mut stream) =
            (spec.bias_scaling.unwrap_or(spec.input_scaling), self.stream(copy, "w_in"));
        let mut w_in = topology::input_weights(
            (spec.units, inputs),
            bias,
            scaling,
            spec.input_connectivity,
            &mut stream,
        );
        let given = &self.spec.given;
        given.w_in.iter().for_each(|own| w_in.slice_mut(s![.., 1..]).assign(own));
        given.bias.iter().for_each(|own| w_in.column_mut(0).assign(&own.flatten()));
        let w = match given.w.as_ref().and_then(|own| Sparse::from_dense(own.view())) {
            Some(own) if given.is_rescaled => {
                own.clone().scaled(spec.spectral_radius / own.spectral_radius().max(1e-12))
            }
            Some(own) => own,
            None => drawn().scaled(spec.spectral_radius),
        };
        Esn {
            w_in,
            w,
            leak,
            activation: spec.activation,
            start: given.state.as_ref().map(|own| own.iter().copied().collect()),
        }
    }

    fn adapt(
        &self,
        esn: Esn,
        spec: &EsnSpec,
        dilation: usize,
        signal: Option<&Signal<T>>,
    ) -> Result<Esn> {
        let Some(signal) = signal else { return Ok(esn) };
        let rate = Schedule::geometric(spec.rate_start, spec.rate_end, spec.epochs * signal.rows());
        let mut learner = Plasticity::new(esn, dilation, spec.sigma, rate, self.context.isa);
        signal.replay(spec.epochs, self.context, |inputs, steps| learner.learn(inputs, steps))?;
        Ok(learner.finish())
    }

    fn draw_sor(
        &self,
        spec: &SorSpec,
        copy: usize,
        inputs: usize,
        signal: Option<&Signal<T>>,
    ) -> Result<Sor> {
        let uniform = |columns: usize, what: &str| {
            let mut stream = self.stream(copy, what);
            Array2::from_shape_simple_fn((spec.units, columns), || {
                f64::from(stream.random::<f32>())
            })
        };
        let (v_in, v) = (uniform(inputs, "v_in"), uniform(spec.units, "v"));
        let mut sor =
            Sor { v_in, v, alpha: spec.alpha.unwrap_or(0.0), beta: spec.beta, leak: spec.leak };
        let Some(signal) = signal else { return Ok(sor) };
        let sample =
            |count, what| signal.sample(count, (View::Value, 0), &mut self.stream(copy, what));
        if spec.init == Init::Data {
            sor.v_in = sample(spec.units, "v_in")?;
            sor.v /= (spec.units as f64).sqrt();
        }
        if spec.alpha.is_none() {
            let variance = sample(SAMPLED_ROWS, "alpha")?.var_axis(Axis(0), 0.0).sum();
            sor.alpha = spec.sharpness() / if variance > 1e-24 { variance } else { 1.0 };
        }
        Ok(sor)
    }

    fn organize(
        &self,
        sor: Sor,
        spec: &SorSpec,
        dilation: usize,
        signal: Option<&Signal<T>>,
    ) -> Result<Sor> {
        let Some(signal) = signal.filter(|_| epochs(self.spec) > 0) else { return Ok(sor) };
        let neighborhood = match spec.learn {
            SorLearning::Ng => Neighborhood::NeuralGas,
            _ => Neighborhood::Som { columns: spec.lattice_columns() },
        };
        let steps = spec.epochs * signal.rows();
        let rate = Schedule::geometric(spec.rate_start, spec.rate_end, steps);
        let width = Schedule::geometric(spec.width_start(), spec.width_end, steps);
        let mut learner =
            Learner::new(sor, dilation, neighborhood, (rate, width), self.context.isa);
        signal.replay(spec.epochs, self.context, |inputs, steps| learner.learn(inputs, steps))?;
        Ok(learner.finish())
    }
}

/// For each column: its median and spread, then the mean and deviation of its compressed values.
fn squash(sample: &Array2<f64>) -> Array2<f64> {
    let median = |values: Array1<f64>| {
        *values.to_vec().select_nth_unstable_by(values.len() / 2, f64::total_cmp).1
    };
    // Half the cost of the library's, which cares for the last digits of tiny values.
    let asinh = |v: f64| (v.abs() + (v * v + 1.0).sqrt()).ln().copysign(v);
    let usable = |scale: f64| if scale > 1e-12 { scale } else { 1.0 };
    let of = |values: ndarray::ArrayView1<f64>| {
        let centre = median(values.to_owned());
        let spread = usable(median((&values - centre).abs()) + 0.001 * values.std(0.0));
        let compressed = values.mapv(|value| asinh((value - centre) / spread));
        [centre, spread, compressed.mean().unwrap_or(0.0), usable(compressed.std(0.0))]
    };
    sample.columns().into_iter().map(of).collect::<Vec<_>>().into()
}
