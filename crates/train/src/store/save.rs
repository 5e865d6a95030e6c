//! From weights to named arrays.

use ndarray::{Array2, ArrayView2, aview2};
use serde_json::{Value, json};
use sor_reservoir::{Body, Layer};
use sor_table::{Kind, NamedArray, Output, Provenance, write_arrays};

use super::part_name;
use crate::problem::Summary;
use crate::{Model, Reservoir, Result};

/// A sparse `w` of more units than this is stored as triplets, if those are smaller.
const DENSE_UP_TO: usize = 512;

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
