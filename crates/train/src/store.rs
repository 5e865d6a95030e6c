//! Reservoirs and models as files of named arrays.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use faer::Mat;
use ndarray::{Array2, ArrayView2, aview2};
use serde_json::{Value, json};
use sor_reservoir::{
    Body, Delay, Esn, Filter, Layer, POOLED, Part, Sor, Sparse, Stack, THRESHOLDS,
};
use sor_table::{Kind, NamedArray, Output, Provenance, Roles, Table, read_arrays, write_arrays};

use crate::encoding::Encoding;
use crate::model::Readout;
use crate::problem::Summary;
use crate::readout::pooling::Pooling;
use crate::spec::{LayerKind, LayerSpec, Layers};
use crate::{Model, Reservoir, Result, Spec, Task, Variant, limits};

/// A sparse `w` of more units than this is stored as triplets, if those are smaller.
const DENSE_UP_TO: usize = 512;

/// The content of a reservoir or model file.
#[derive(Clone, Debug)]
pub enum Stored {
    /// Layers alone.
    Reservoir(Box<Reservoir>),
    /// Layers and a readout.
    Model(Box<Model>),
}

impl Stored {
    /// Reads `path`, which must be of one of `kinds`, and checks its arrays against its spec.
    pub fn load(path: &Path, kinds: &[Kind]) -> Result<Self> {
        let (table, provenance) = Table::open_own(path, kinds)?;
        let mut arrays = Arrays { path, by_name: HashMap::new() };
        for array in read_arrays(&table)? {
            if let Some(twin) = arrays.by_name.insert((array.layer, array.name.clone()), array) {
                return Err(arrays.fault(format_args!(
                    "it has the array `{}` of layer {} twice",
                    twin.name, twin.layer
                )));
            }
        }
        let reservoir = arrays
            .reservoir(provenance.setting("spec", path)?, provenance.setting("roles", path)?)?;
        let stored = match provenance.kind {
            Kind::Model => Self::Model(Box::new(arrays.model(reservoir, &provenance)?)),
            _ => Self::Reservoir(Box::new(reservoir)),
        };
        match arrays.by_name.keys().min() {
            Some((layer, name)) => Err(arrays.fault(format_args!(
                "the spec has no place for the array `{name}` of layer {layer}"
            ))),
            None => Ok(stored),
        }
    }

    /// The layers, to fit a new readout on. A model's chosen ridge and washout are not carried over.
    pub fn into_reservoir(self) -> Result<Reservoir> {
        let model = match self {
            Self::Reservoir(reservoir) => return Ok(*reservoir),
            Self::Model(model) => model,
        };
        let spec = model
            .spec()
            .with(|fields| (fields.readout.ridge, fields.readout.washout) = (None, None))?;
        Ok(Reservoir { spec, ..Arc::unwrap_or_clone(model.reservoir) })
    }

    /// The layers.
    pub fn reservoir(&self) -> &Reservoir {
        match self {
            Self::Reservoir(reservoir) => reservoir,
            Self::Model(model) => model.reservoir(),
        }
    }
}

impl Reservoir {
    /// Writes the file. `inputs` are the hashes of the files that it was made from.
    pub fn save(&self, output: Output, inputs: Vec<String>) -> Result<()> {
        let settings = json!({ "spec": self.spec, "roles": self.roles });
        Ok(write_arrays(
            output,
            Provenance::new(Kind::Reservoir, settings, inputs),
            &self.arrays(self.stack.layers.len()),
        )?)
    }

    fn arrays(&self, depth: usize) -> Vec<NamedArray> {
        let of_inputs = |name: &str, value: fn(&Summary) -> f64| {
            vector(0, name, self.inputs.iter().map(value).collect())
        };
        let mut arrays = vec![
            of_inputs("input_mean", |input| input.mean),
            of_inputs("input_deviation", |input| input.deviation),
            of_inputs("input_min", |input| input.least),
            of_inputs("input_max", |input| input.greatest),
        ];
        for (layer, Layer { parts, .. }) in (1..=depth).zip(&self.stack.layers) {
            for (copy, part) in parts.iter().enumerate() {
                let name = |name: &str| part_name(name, copy, parts.len());
                arrays.extend(
                    part.filter
                        .squash
                        .as_ref()
                        .map(|squash| matrix(layer, &name("squash"), squash.view())),
                );
                match &part.body {
                    Body::Esn(esn) => {
                        let w = if esn.w.units() > DENSE_UP_TO
                            && 3 * esn.w.entries() < esn.w.units().pow(2)
                        {
                            let triplets: Vec<_> =
                                esn.w.triplets().map(|(i, j, w)| [i as f64, j as f64, w]).collect();
                            matrix(layer, &name("w_triplets"), aview2(&triplets))
                        } else {
                            matrix(layer, &name("w"), esn.w.to_dense().view())
                        };
                        arrays.extend([
                            matrix(layer, &name("w_in"), esn.w_in.view()),
                            w,
                            vector(layer, &name("leak"), vec![esn.leak]),
                        ]);
                    }
                    Body::Sor(sor) => arrays.extend([
                        matrix(layer, &name("v_in"), sor.v_in.view()),
                        matrix(layer, &name("v"), sor.v.view()),
                        vector(layer, &name("alpha"), vec![sor.alpha]),
                    ]),
                    Body::Delay(_) => {}
                }
            }
        }
        arrays
    }
}

impl Model {
    /// Reads a model file.
    pub fn load(path: &Path) -> Result<Self> {
        match Stored::load(path, &[Kind::Model])? {
            Stored::Model(model) => Ok(*model),
            Stored::Reservoir(_) => unreachable!("only models were asked for"),
        }
    }

    /// Writes the file. `inputs` are the hashes of the files that it was made from, and `training`
    /// is any account of how it was chosen.
    pub fn save(&self, output: Output, inputs: Vec<String>, training: Value) -> Result<()> {
        let (encoding, readout) = (&self.encoding, &self.readout);
        let mut arrays = self.reservoir.arrays(readout.top);
        arrays.push(matrix(0, "w_out", self.w_out().view()));
        let mut optional = vec![
            vector(0, "target_mean", encoding.mean.clone()),
            vector(0, "target_scale", encoding.scale.clone()),
            vector(0, "thresholds", readout.thresholds.clone()),
            matrix(0, "intervals", aview2(&readout.intervals)),
        ];
        if let Some(pooling) = &readout.pooling {
            optional.push(matrix(0, "pool_thresholds", aview2(&pooling.thresholds)));
            optional.extend([
                vector(0, "pool_mean", pooling.mean.clone()),
                vector(0, "pool_scale", pooling.scale.clone()),
            ]);
        }
        if let Some(inverse) = &readout.inverse {
            optional.push(matrix(
                0,
                "inverse",
                Array2::from_shape_fn(inverse.shape(), |at| inverse[at]).view(),
            ));
        }
        arrays.extend(optional.into_iter().filter(|array| !array.values.is_empty()));
        let settings = json!({
            "spec": self.spec(),
            "roles": self.roles,
            "task": encoding.task,
            "classes": encoding.classes,
            "numbered_classes": encoding.numbered_classes,
            "training": training,
        });
        Ok(write_arrays(output, Provenance::new(Kind::Model, settings, inputs), &arrays)?)
    }
}

fn part_name(name: &str, copy: usize, copies: usize) -> String {
    if copies == 1 { name.into() } else { format!("{name}.{copy}") }
}

fn vector(layer: usize, name: &str, values: Vec<f64>) -> NamedArray {
    NamedArray { layer, name: name.into(), shape: vec![values.len()], values }
}

fn matrix(layer: usize, name: &str, values: ArrayView2<f64>) -> NamedArray {
    NamedArray {
        layer,
        name: name.into(),
        shape: values.shape().into(),
        values: values.iter().copied().collect(),
    }
}

/// The arrays of a file that have not been taken yet.
struct Arrays<'a> {
    path: &'a Path,
    by_name: HashMap<(usize, String), NamedArray>,
}

impl Arrays<'_> {
    fn fault(&self, cause: impl std::fmt::Display) -> crate::Error {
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

    fn reservoir(&mut self, spec: Spec, roles: Roles) -> Result<Reservoir> {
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

    fn model(&mut self, reservoir: Reservoir, provenance: &Provenance) -> Result<Model> {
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
            Ok(Pooling {
                thresholds,
                mean: self.take(0, "pool_mean", &[features])?,
                scale: self.take(0, "pool_scale", &[features])?,
            })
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
