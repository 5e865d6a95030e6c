//! From weights to named arrays.

use ndarray::{Array2, ArrayView2, aview2};
use serde_json::{Value, json};
use sor_reservoir::{Body, Layer};
use sor_table::{Kind, NamedArray, Provenance};
use sor_train::parts::{Encoding, Head, Member, Summary};
use sor_train::{Model, Reservoir, Spec};

use crate::{Content, FIGURES, MemberSettings, PausedSettings, Stored, part_name};

/// A sparse `w` of more units than this is stored as triplets, if those are smaller.
const DENSE_UP_TO: usize = 512;

/// The metadata and the arrays of the file of `stored`.
pub(crate) fn describe(stored: &Stored, inputs: Vec<String>) -> (Provenance, Vec<NamedArray>) {
    let (roles, profile) = stored.columns();
    let mut settings = json!({ "roles": roles, "profile": profile, "spelling": stored.spelling });
    let about = |weight: f64, spec: Spec, own: &Reservoir| MemberSettings {
        weight,
        spec,
        history: own.transform.history.clone(),
    };
    let (kind, mut arrays) = match &stored.content {
        Content::Reservoir(own, _) => {
            (settings["spec"], settings["members"]) =
                (json!(own.spec), json!([about(1.0, own.spec.clone(), own)]));
            (Kind::Reservoir, layers(own, own.stack.layers.len()))
        }
        Content::Model(model) => {
            settings["spec"] = json!(model.main_member().spec());
            settings["members"] = model
                .members
                .iter()
                .map(|own| json!(about(own.weight, own.spec(), &own.reservoir)))
                .collect();
            (settings["task"], settings["training"]) =
                (json!(model.task), json!(stored.comparison));
            let each = model.members.iter().zip(0..).flat_map(|(own, member)| {
                of_member(own).map(move |array| NamedArray { member, ..array })
            });
            (Kind::Model, each.chain(meaning(model, &mut settings)).collect())
        }
    };
    if let [first, ..] = &stored.paused[..] {
        let each = stored.paused.iter().map(|own| {
            json!(PausedSettings { sequence: own.sequence.clone(), cursor: own.cursor.clone() })
        });
        settings["paused"] = each.collect();
        let values = stored.paused.iter().flat_map(|own| own.state.iter().copied()).collect();
        arrays.push(NamedArray {
            shape: vec![stored.paused.len(), first.state.len()],
            ..vector(0, "state", values)
        });
    }
    (Provenance::new(kind, settings, inputs), arrays)
}

fn layers(reservoir: &Reservoir, depth: usize) -> Vec<NamedArray> {
    let (transform, mut arrays) = (&reservoir.transform, Vec::new());
    for (of, all) in [("input", &transform.inputs), ("feedback", &transform.feedback)]
        .into_iter()
        .filter(|(_, all)| !all.is_empty())
    {
        let figure =
            |own: &Summary, k: usize| [own.mean, own.deviation, own.least, own.greatest][k];
        arrays.extend(FIGURES.iter().zip(0..).map(|(name, k)| {
            vector(0, &format!("{of}_{name}"), all.iter().map(|own| figure(own, k)).collect())
        }));
    }
    for (layer, Layer { parts, .. }) in (1..=depth).zip(&reservoir.stack.layers) {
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
                    arrays.extend(
                        esn.start.clone().map(|start| vector(layer, &name("start"), start)),
                    );
                }
                Body::Sor(sor) => arrays.extend([
                    matrix(layer, &name("v_in"), sor.v_in.view()),
                    matrix(layer, &name("v"), sor.v.view()),
                    vector(layer, &name("alpha"), vec![sor.alpha]),
                ]),
                Body::Pool(pool) if !pool.thresholds.is_empty() => {
                    arrays.push(vector(layer, &name("thresholds"), pool.thresholds.clone()))
                }
                Body::Delay(_) | Body::Pool(_) => {}
            }
        }
    }
    arrays
}

fn of_member(member: &Member) -> impl Iterator<Item = NamedArray> + use<> {
    let (readout, mut arrays) = (&member.readout, layers(&member.reservoir, member.readout.top));
    for usual in &readout.usual {
        for (group, own) in usual.yardsticks.iter().enumerate() {
            let name = |name: &str| part_name(name, group, usual.yardsticks.len());
            arrays.extend([
                matrix(usual.layer, &name("whitening"), own.whitening.view()),
                matrix(usual.layer, &name("units"), own.units.view()),
            ]);
        }
    }
    arrays.extend(readout.usual.is_empty().then(|| matrix(0, "w_out", member.w_out().view())));
    arrays.extend(member.w_opening().map(|weights| matrix(0, "w_opening", weights.view())));
    if let Some(pooling) = &readout.pooling {
        arrays.push(matrix(0, "pool_thresholds", aview2(&pooling.thresholds)));
        arrays.extend([
            vector(0, "pool_mean", pooling.mean.clone()),
            vector(0, "pool_scale", pooling.scale.clone()),
        ]);
    }
    if let Some(inverse) = &readout.inverse {
        arrays.push(matrix(
            0,
            "inverse",
            Array2::from_shape_fn(inverse.shape(), |at| inverse[at]).view(),
        ));
    }
    arrays.into_iter()
}

/// The model's encoding and head: what is not among the arrays goes into `settings`.
fn meaning(model: &Model, settings: &mut Value) -> Vec<NamedArray> {
    let mut arrays = Vec::new();
    match &model.encoding {
        Encoding::Novelty => {}
        Encoding::Values(all) => {
            arrays.push(vector(0, "target_mean", all.iter().map(|target| target.mean).collect()));
            arrays.push(vector(0, "target_scale", all.iter().map(|target| target.scale).collect()));
            settings["bounds"] = all.iter().map(|target| json!(target.bounds)).collect();
        }
        Encoding::Classes { names, numbered } => {
            (settings["classes"], settings["numbered_classes"]) = (json!(names), json!(numbered))
        }
        Encoding::Future { seasons, .. } => settings["seasons"] = json!(seasons),
    }
    match &model.head {
        Head::Plain => {}
        Head::Anomalies(scale) => settings["scale"] = json!(scale),
        Head::Labels(decider) => settings["decider"] = json!(decider),
        Head::Thresholds(thresholds) => arrays.push(vector(0, "thresholds", thresholds.clone())),
        Head::Intervals(intervals) => settings["intervals"] = json!(intervals),
    }
    arrays
}

fn vector(layer: usize, name: &str, values: Vec<f64>) -> NamedArray {
    NamedArray { member: 0, layer, name: name.into(), shape: vec![values.len()], values }
}

fn matrix(layer: usize, name: &str, values: ArrayView2<f64>) -> NamedArray {
    NamedArray {
        member: 0,
        layer,
        name: name.into(),
        shape: values.shape().into(),
        values: values.iter().copied().collect(),
    }
}
