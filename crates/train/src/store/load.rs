//! From named arrays to weights, checking each against the spec.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use faer::Mat;
use ndarray::Array2;
use sor_reservoir::{
    Body, Delay, Esn, Filter, Layer, POOLED, Part, Sor, Sparse, Stack, THRESHOLDS,
};
use sor_table::{NamedArray, Provenance, Roles};

use super::part_name;
use crate::encoding::Encoding;
use crate::model::Readout;
use crate::problem::Summary;
use crate::readout::pooling::Pooling;
use crate::spec::{LayerKind, LayerSpec, Layers};
use crate::{Model, Reservoir, Result, Spec, Task, Variant, limits};

/// The arrays of a file that have not been taken yet.
pub(super) struct Arrays<'a> {
    pub path: &'a Path,
    pub by_name: HashMap<(usize, String), NamedArray>,
}

impl Arrays<'_> {
    pub fn fault(&self, cause: impl std::fmt::Display) -> crate::Error {
        sor_table::Error::new(self.path, format_args!("its arrays disagree with its spec: {cause}"))
            .into()
    }

    fn take(&mut self, layer: usize, name: &str, shape: &[usize]) -> Result<Vec<f64>> {
        match self.by_name.remove(&(layer, name.into())) {
            Some(array) if array.shape == shape => Ok(array.values),
            None if shape.contains(&0) => Ok(Vec::new()),
            Some(array) => Err(self.fault(format_args!(
                "`{name}` of layer {layer} has the shape {:?}, and not {shape:?}",
                array.shape
            ))),
            None => Err(self.fault(format_args!("layer {layer} has no array `{name}`"))),
        }
    }

    fn matrix(&mut self, layer: usize, name: &str, shape: [usize; 2]) -> Result<Array2<f64>> {
        Ok(Array2::from_shape_vec(shape, self.take(layer, name, &shape)?).expect("a checked shape"))
    }

    pub fn reservoir(&mut self, spec: Spec, roles: Roles) -> Result<Reservoir> {
        let count = roles.inputs.len();
        let inputs = if spec.per_column { 1 } else { count };
        let widths = limits::check_stack(&spec, inputs).map_err(|cause| self.fault(cause))?;
        if count == 0 {
            return Err(self.fault("it names no inputs"));
        }
        let [mean, deviation, least, greatest] = ["mean", "deviation", "min", "max"]
            .map(|what| self.take(0, &format!("input_{what}"), &[count]));
        let (mean, deviation, least, greatest) = (mean?, deviation?, least?, greatest?);
        let summary = |k: usize| Summary {
            mean: mean[k],
            deviation: deviation[k],
            least: least[k],
            greatest: greatest[k],
        };
        let mut layers = Vec::new();
        for (below, own) in spec.layers().enumerate() {
            let source = own.wiring.source.unwrap_or(below);
            let parts =
                (0..own.wiring.copies).map(|copy| self.part(below + 1, own, copy, widths[source]));
            layers.push(Layer { source, parts: parts.collect::<Result<_>>()? });
        }
        Ok(Reservoir {
            spec,
            roles,
            inputs: (0..count).map(summary).collect(),
            stack: Stack { inputs, layers },
        })
    }

    fn part(&mut self, layer: usize, spec: &LayerSpec, copy: usize, source: usize) -> Result<Part> {
        let name = |name: &str| part_name(name, copy, spec.wiring.copies);
        let view = spec.wiring.view_of(copy);
        let inputs = view.width(source);
        let squash = spec
            .wiring
            .squash
            .then(|| self.matrix(layer, &name("squash"), [inputs, 4]))
            .transpose()?;
        let body = match spec.kind {
            LayerKind::Delay(delay) => {
                Body::Delay(Delay { inputs, lags: delay.lags, degree: delay.degree })
            }
            LayerKind::Sor(sor) => Body::Sor(Sor {
                v_in: self.matrix(layer, &name("v_in"), [sor.units, inputs])?,
                v: self.matrix(layer, &name("v"), [sor.units; 2])?,
                alpha: self.take(layer, &name("alpha"), &[1])?[0],
                beta: sor.beta,
                leak: sor.leak,
            }),
            LayerKind::Esn(esn) => {
                let w_in = self.matrix(layer, &name("w_in"), [esn.units, 1 + inputs])?;
                let w = match self
                    .by_name
                    .get(&(layer, name("w_triplets")))
                    .map(|array| array.values.len() / 3)
                {
                    None => {
                        Sparse::from_dense(self.matrix(layer, &name("w"), [esn.units; 2])?.view())
                    }
                    Some(entries) => {
                        let values = self.take(layer, &name("w_triplets"), &[entries, 3])?;
                        let triplets = values
                            .as_chunks()
                            .0
                            .iter()
                            .map(|&[i, j, w]| (i as usize, j as usize, w));
                        Sparse::from_triplets(esn.units, triplets)
                    }
                };
                let w = w.ok_or_else(|| {
                    self.fault(format_args!(
                        "the triplets of layer {layer} are out of range or out of order"
                    ))
                })?;
                Body::Esn(Esn {
                    w_in,
                    w,
                    leak: self.take(layer, &name("leak"), &[1])?[0],
                    activation: esn.activation,
                })
            }
        };
        Ok(Part { filter: Filter { view, squash }, dilation: spec.wiring.dilation_of(copy), body })
    }

    pub fn model(&mut self, reservoir: Reservoir, provenance: &Provenance) -> Result<Model> {
        let (roles, spec) = (reservoir.roles.clone(), reservoir.spec.readout);
        let task: Task = provenance.setting("task", self.path)?;
        let classes: Vec<String> = provenance.setting("classes", self.path)?;
        let per_column = reservoir.spec.per_column;
        let forecasts = matches!(task, Task::Forecast { .. });
        if roles.targets.is_empty()
            || task.has_labels() == classes.is_empty()
            || spec.layers == Layers::Each
            || forecasts != (task.horizon() > 0)
            || per_column && !forecasts
        {
            return Err(self.fault("its task does not fit its targets, classes or readout"));
        }
        let numeric = if task.has_labels() { 0 } else { roles.targets.len() };
        let encoding = Encoding {
            task,
            fed_back: Encoding::fed_back(task, &roles.targets, &roles.inputs)
                .map_err(|cause| self.fault(cause))?,
            targets: roles.targets.clone(),
            classes,
            numbered_classes: provenance.setting("numbered_classes", self.path)?,
            mean: self.take(0, "target_mean", &[numeric])?,
            scale: self.take(0, "target_scale", &[numeric])?,
            per_column,
            relative: spec.relative,
        };
        encoding.check_size().map_err(|cause| self.fault(cause))?;

        let variant = Variant::all_of(&reservoir.spec)[0];
        let units: usize =
            variant.layers().into_iter().map(|layer| reservoir.stack.width(layer)).sum();
        let features = if task == Task::Classify { units * POOLED } else { units };
        let w_out = self.matrix(0, "w_out", [encoding.outputs(), 1 + features])?;
        let weights =
            Mat::from_fn(features + 1, w_out.nrows(), |j, k| w_out[[k, (j + 1) % (features + 1)]]);
        let mut pooling = || -> Result<Pooling> {
            let thresholds =
                self.take(0, "pool_thresholds", &[units, THRESHOLDS])?.as_chunks().0.to_vec();
            let spread =
                (self.take(0, "pool_mean", &[features])?, self.take(0, "pool_scale", &[features])?);
            Ok(Pooling::with_spread(thresholds, spread))
        };
        let pooling = (task == Task::Classify).then(&mut pooling).transpose()?;
        let inverse =
            spec.forgetting.map(|_| self.matrix(0, "inverse", [features + 1; 2])).transpose()?;
        let count = |applies: bool| if applies { encoding.columns() } else { 0 };
        let readout = Readout {
            spec,
            top: variant.top,
            weights,
            thresholds: self.take(0, "thresholds", &[count(task == Task::Detect)])?,
            intervals: self.take(0, "intervals", &[count(forecasts), 2])?.as_chunks().0.to_vec(),
            pooling,
            inverse: inverse
                .map(|inverse| Mat::from_fn(features + 1, features + 1, |i, j| inverse[[i, j]])),
        };
        Ok(Model { reservoir: Arc::new(reservoir), roles, encoding, readout })
    }
}
