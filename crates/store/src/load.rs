//! From named arrays to weights, checking each against the spec.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use faer::Mat;
use ndarray::Array2;
use serde::de::DeserializeOwned;
use sor_reservoir::{
    Body, Delay, Esn, Filter, Layer, Part, Sor, Sparse, Stack, Statistics, THRESHOLDS,
};
use sor_series::{Error, Profile, Result, Roles, Targets};
use sor_table::{Kind, NamedArray, Provenance};
use sor_train::parts::{
    Encoding, Head, History, Layers, Member, Parts, Pooling, Readout, Scaling, Summary, Transform,
    Usual,
};
use sor_train::spec::{LayerKind, LayerSpec};
use sor_train::{Model, Paused, Reservoir, Spec, Task};

use crate::{Content, FIGURES, MemberSettings, PausedSettings, Stored, part_name};

pub(crate) struct Loader<'a> {
    path: &'a Path,
    provenance: &'a Provenance,
    /// The arrays that have not been taken yet, by member, layer and name.
    arrays: HashMap<(usize, usize, String), NamedArray>,
    /// The member whose arrays are being taken.
    member: usize,
}

impl<'a> Loader<'a> {
    pub fn new(
        path: &'a Path,
        provenance: &'a Provenance,
        arrays: Vec<NamedArray>,
    ) -> Result<Self> {
        let mut loader = Self { path, provenance, arrays: HashMap::new(), member: 0 };
        for array in arrays {
            let what =
                format!("array {} of layer {}", sor_series::quoted(&array.name), array.layer);
            // A state may remember that a value was missing.
            if array.name != "state" && !array.values.iter().all(|value| value.is_finite()) {
                return Err(Error::new(
                    path,
                    format_args!("{what} holds a value that is not finite"),
                ));
            }
            if loader
                .arrays
                .insert((array.member, array.layer, array.name.clone()), array)
                .is_some()
            {
                return Err(loader.fault(format_args!("it has the {what} twice")));
            }
        }
        Ok(loader)
    }

    pub fn stored(mut self) -> Result<Stored> {
        let (roles, profile): (Roles, Profile) =
            (self.setting("roles")?, self.optional("profile")?);
        let mut members: Vec<MemberSettings> = self.setting("members")?;
        let paused = self.paused()?;
        let content = match self.provenance.kind {
            Kind::Model => Content::Model(self.model(members, roles, profile)?),
            _ => {
                let own = members.pop().ok_or_else(|| self.fault("it has no layers"))?;
                Content::Reservoir(self.reservoir(own.spec, own.history, roles)?, profile)
            }
        };
        if let Some((_, layer, name)) = self.arrays.keys().min() {
            return Err(self.fault(format_args!(
                "the spec has no place for the array `{name}` of layer {layer}"
            )));
        }
        Ok(Stored {
            content,
            spelling: self.optional("spelling")?,
            comparison: self.optional("training").unwrap_or_default(),
            paused,
        })
    }

    fn fault(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(self.path, format_args!("its arrays disagree with its spec: {cause}"))
    }

    fn setting<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        self.provenance.setting(key, self.path)
    }

    fn optional<T: DeserializeOwned + Default>(&self, key: &str) -> Result<T> {
        Ok(self.setting::<Option<T>>(key)?.unwrap_or_default())
    }

    fn size(&self, layer: usize, name: &str) -> Option<usize> {
        self.arrays.get(&(self.member, layer, name.into())).map(|array| array.values.len())
    }

    fn take(&mut self, layer: usize, name: &str, shape: &[usize]) -> Result<Vec<f64>> {
        match self.arrays.remove(&(self.member, layer, name.into())) {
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

    fn summaries(&mut self, of: &str, count: usize) -> Result<Vec<Summary>> {
        let [mean, deviation, least, greatest] =
            FIGURES.map(|what| self.take(0, &format!("{of}_{what}"), &[count]));
        let (mean, deviation, least, greatest) = (mean?, deviation?, least?, greatest?);
        Ok((0..count)
            .map(|k| Summary {
                mean: mean[k],
                deviation: deviation[k],
                least: least[k],
                greatest: greatest[k],
            })
            .collect())
    }

    fn reservoir(
        &mut self,
        spec: Spec,
        history: Option<History>,
        roles: Roles,
    ) -> Result<Reservoir> {
        let count = roles.inputs.len();
        if count == 0
            || spec.local.is_some_and(|own| !own.fits(count) || roles.targets != roles.inputs)
            || history.as_ref().map(|own| own.is_valid(count)) != spec.history.map(|_| true)
        {
            return Err(self.fault("its inputs do not fit its transform"));
        }
        let (inputs, feedback) = (
            self.summaries("input", count)?,
            self.summaries(
                "feedback",
                self.size(0, "feedback_mean").map_or(0, |_| roles.targets.len()),
            )?,
        );
        let transform = Transform {
            inputs,
            standardize: spec.standardize,
            per_column: spec.per_column,
            history,
            feedback,
            leads: Transform::leads(&spec, &roles),
            local: spec.local,
        };
        let widths = transform.widths(&spec).map_err(|cause| self.fault(cause))?;
        let mut layers = Vec::new();
        for (below, own) in spec.expanded().enumerate() {
            let source = own.wiring.source.unwrap_or(below);
            let parts =
                (0..own.wiring.copies).map(|copy| self.part(below + 1, own, copy, widths[source]));
            layers.push(Layer { source, parts: parts.collect::<Result<_>>()? });
        }
        Ok(Layers { spec, roles, stack: Stack { inputs: transform.width(), layers }, transform }
            .into())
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
            LayerKind::Pool(pool) => {
                let count = if pool.statistics == Statistics::All { inputs } else { 0 };
                Body::Pool(pool.pool(inputs, self.take(layer, &name("thresholds"), &[count])?))
            }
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
                let w = match self.size(layer, &name("w_triplets")).map(|values| values / 3) {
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
                    start: self
                        .size(layer, &name("start"))
                        .map(|_| self.take(layer, &name("start"), &[esn.units]))
                        .transpose()?,
                })
            }
        };
        Ok(Part { filter: Filter { view, squash }, dilation: spec.wiring.dilation_of(copy), body })
    }

    fn model(
        &mut self,
        each: Vec<MemberSettings>,
        roles: Roles,
        profile: Profile,
    ) -> Result<Model> {
        let task: Task = self.setting("task")?;
        let encoding = self.encoding(&task, &roles)?;
        let head = match (self.size(0, "thresholds"), self.setting("intervals")?) {
            (Some(classes), _) => Head::Thresholds(self.take(0, "thresholds", &[classes])?),
            (None, Some(intervals)) => Head::Intervals(intervals),
            (None, None) if encoding == Encoding::Novelty => {
                Head::Anomalies(self.setting("scale")?)
            }
            (None, None) => self.setting::<Option<_>>("decider")?.map_or(Head::Plain, Head::Labels),
        };
        let mut members = Vec::new();
        for MemberSettings { weight, spec, history } in each {
            self.member = members.len();
            let reservoir = self.reservoir(spec, history, roles.clone())?;
            members.push(Member {
                weight,
                readout: Arc::new(self.readout(&reservoir, &task, &encoding)?),
                reservoir,
            });
        }
        Model::new(Parts { roles, profile, task, encoding, members, head })
            .map_err(|cause| self.fault(cause))
    }

    fn encoding(&mut self, task: &Task, roles: &Roles) -> Result<Encoding> {
        Ok(match task {
            Task::Anomaly(_) => Encoding::Novelty,
            Task::Forecast(own) => Encoding::Future {
                inputs: roles.among_inputs(&roles.targets),
                horizon: own.horizon.min(u32::MAX as usize),
                seasons: self.optional("seasons")?,
            },
            _ if task.reading().targets == Targets::Labels => Encoding::Classes {
                names: self.setting("classes")?,
                numbered: self.setting("numbered_classes")?,
            },
            _ => {
                let [mean, scale] = ["target_mean", "target_scale"]
                    .map(|name| self.take(0, name, &[roles.targets.len()]));
                let mut all = Vec::from_iter(
                    mean?.into_iter().zip(scale?).map(|(mean, scale)| Scaling::new(mean, scale)),
                );
                for (own, [low, high]) in
                    all.iter_mut().zip(self.optional::<Vec<[Option<f64>; 2]>>("bounds")?)
                {
                    own.bounds = [low.unwrap_or(own.bounds[0]), high.unwrap_or(own.bounds[1])];
                }
                Encoding::Values(all)
            }
        })
    }

    fn readout(
        &mut self,
        reservoir: &Reservoir,
        task: &Task,
        encoding: &Encoding,
    ) -> Result<Readout> {
        let ([units, features, outputs], spec) =
            (reservoir.readout_shape(task, encoding), reservoir.spec.readout);
        if *encoding == Encoding::Novelty {
            return Ok(Readout {
                spec,
                top: reservoir.spec.depth(),
                weights: Mat::new(),
                opening: None,
                usual: self.usual(reservoir)?,
                pooling: None,
                inverse: None,
            });
        }
        let has_opening = spec.opening && self.size(0, "w_opening").is_some();
        let mut read = |name: &str| {
            let stored = self.matrix(0, name, [outputs, 1 + features]);
            stored.map(|own| {
                Mat::from_fn(features + 1, outputs, |j, k| own[[k, (j + 1) % (features + 1)]])
            })
        };
        let (weights, opening) =
            (read("w_out")?, has_opening.then(|| read("w_opening")).transpose()?);
        let pooling = || -> Result<Pooling> {
            let thresholds =
                self.take(0, "pool_thresholds", &[units, THRESHOLDS])?.as_chunks().0.to_vec();
            Ok(Pooling::new(
                thresholds,
                (self.take(0, "pool_mean", &[features])?, self.take(0, "pool_scale", &[features])?),
            ))
        };
        let pooling = task.reading().per_sequence.then(pooling).transpose()?;
        let inverse =
            spec.forgetting.map(|_| self.matrix(0, "inverse", [features + 1; 2])).transpose()?;
        let inverse =
            inverse.map(|inverse| Mat::from_fn(features + 1, features + 1, |i, j| inverse[[i, j]]));
        Ok(Readout {
            spec,
            top: reservoir.spec.depth(),
            weights,
            opening,
            usual: Vec::new(),
            pooling,
            inverse,
        })
    }

    fn usual(&mut self, reservoir: &Reservoir) -> Result<Vec<Usual>> {
        let mut all = Usual::unfitted(reservoir);
        for Usual { layer, yardsticks, .. } in &mut all {
            let groups = yardsticks.len();
            for (group, own) in yardsticks.iter_mut().enumerate() {
                let ([whitening, units], width) = (
                    ["whitening", "units"].map(|name| part_name(name, group, groups)),
                    own.features.len(),
                );
                own.whitening = self.matrix(*layer, &whitening, [width, 1 + width])?;
                own.units = self.matrix(
                    *layer,
                    &units,
                    [(self.size(*layer, &units).unwrap_or(0) / width).max(1), width],
                )?;
            }
        }
        Ok(all)
    }

    fn paused(&mut self) -> Result<Vec<Paused>> {
        let each: Vec<PausedSettings> = self.optional("paused")?;
        let width = self.size(0, "state").unwrap_or(0) / each.len().max(1);
        let states = self.matrix(0, "state", [each.len(), width])?;
        Ok(each
            .into_iter()
            .zip(states.rows())
            .map(|(own, state)| Paused {
                sequence: own.sequence,
                cursor: own.cursor,
                state: state.to_vec(),
            })
            .collect())
    }
}
