//! Faults that other reservoir libraries have had, as properties of every layer kind and task.

use ndarray::{Array2, s};
use proptest::prelude::*;
use rand::RngExt;
use sor_eval::Metric;
use sor_series::{Chunk, Dataset, Reading};
use sor_store::Stored;
use sor_train::*;

const LAYERS: [&str; 9] = [
    "kind = 'pool'\nstatistics = 'scaled'",
    "kind = 'pool'\nstatistics = 'mean'\nspan = 3",
    "kind = 'esn'\nunits = 13",
    "kind = 'esn'\nunits = 5\ncopies = 4\noctaves = 2\nview = 'mixed'\nsquash = true\ntopology = 'orthogonal'",
    "kind = 'esn'\nunits = 9\ntopology = 'ring'\nactivation = 'identity'",
    "kind = 'esn'\nunits = 9\nlearn = 'ip'\ndilation = 2",
    "kind = 'sor'\nunits = 11",
    "kind = 'sor'\nunits = 7\nlearn = 'ng'\nview = 'both'\ndilation = 3",
    "kind = 'delay'\nlags = 2\ndegree = 2\nsource = 0",
];
const WASHOUT: usize = 5;

#[derive(Clone, Debug)]
struct Case {
    layers: Vec<&'static str>,
    task: Task,
    lengths: Vec<usize>,
    seed: u64,
}

fn cases() -> impl Strategy<Value = Case> {
    let layers = prop::collection::vec(prop::sample::select(&LAYERS[..]), 1..3);
    let lengths = prop::collection::vec(prop_oneof![4 => 20usize..90, 1 => 600usize..1500], 6..10);
    (
        layers,
        prop::sample::select(vec![
            Task::Regress,
            Task::detect(),
            Task::Classify,
            Task::forecast(3),
        ]),
        lengths,
        0..1000u64,
    )
        .prop_map(|(layers, task, lengths, seed)| Case { layers, task, lengths, seed })
}

impl Case {
    fn spec(&self) -> Spec {
        let layers: String =
            self.layers.iter().map(|layer| format!("[[layer]]\n{layer}\n")).collect();
        let washout = if self.task == Task::Classify { 0 } else { WASHOUT };
        format!("seed = {}\n{layers}[readout]\nridge = 0.1\nwashout = {washout}", self.seed)
            .parse()
            .unwrap()
    }

    fn sequences(&self) -> Vec<Chunk> {
        let mut stream = sor_reservoir::random::stream(self.seed, "data");
        let sequence = |(k, &length): (usize, &usize)| {
            let x = Array2::from_shape_simple_fn((length, 2), || stream.random_range(-1.0..1.0f64));
            let y = Array2::from_shape_fn(
                (length, usize::from(self.task == Task::Regress)),
                |(n, _)| x[[n.max(1) - 1, 0]].powi(2),
            );
            let is_high =
                |n: usize| if self.task == Task::Classify { k % 2 == 0 } else { x[[n, 1]] > 0.5 };
            let labels: Vec<_> =
                (0..length).map(|n| if is_high(n) { "high" } else { "low" }).collect();
            let chunk = Chunk::new(k as i64, 0, x, y);
            if matches!(self.task, Task::Detect(_) | Task::Classify) {
                chunk.with_labels(labels)
            } else {
                chunk
            }
        };
        self.lengths.iter().enumerate().map(sequence).collect()
    }

    fn train(&self, sequences: &[Chunk]) -> Model {
        Problem::new(&chunks(sequences), self.task.clone())
            .unwrap()
            .train(&self.spec(), &Context::default())
            .unwrap()
            .model
    }
}

fn chunks(all: &[Chunk]) -> Dataset {
    Dataset::from_chunks(all, Reading::AS_STORED).unwrap()
}

fn outputs(model: &Model, sequences: &[Chunk]) -> Array2<f64> {
    model.outputs(&chunks(sequences), &Context::default()).unwrap()
}

fn distance(a: ndarray::ArrayView2<f64>, b: ndarray::ArrayView2<f64>) -> f64 {
    (&a - &b).abs().into_iter().max_by(f64::total_cmp).unwrap()
}

/// A pooled count can gain or lose a step where a state rounds across its threshold.
fn rounding(task: Task) -> f64 {
    if task == Task::Classify { 2e-2 } else { 2e-4 }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 120, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_state_leaks_from_one_sequence_into_the_next(case in cases()) {
        let sequences = case.sequences();
        let model = case.train(&sequences);
        let (together, alone) = (outputs(&model, &sequences), outputs(&model, &sequences[sequences.len() - 1..]));
        prop_assert!(distance(together.slice(s![together.nrows() - alone.nrows().., ..]), alone.view()) < rounding(case.task));
    }

    #[test]
    fn every_sequence_has_its_washout(case in cases()) {
        let case = Case { task: Task::Regress, ..case };
        let (clean, mut spoiled) = (case.sequences(), case.sequences());
        spoiled.iter_mut().for_each(|sequence| sequence.targets.slice_mut(s![..WASHOUT, ..]).fill(77.0));
        prop_assert!(distance(outputs(&case.train(&spoiled), &clean).view(), outputs(&case.train(&clean), &clean).view()) < 1e-7);
    }

    #[test]
    fn threads_and_saving_change_no_bit(case in cases()) {
        let sequences = case.sequences();
        let on = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let model = on(1).install(|| case.train(&sequences));
        prop_assert!(model == on(3).install(|| case.train(&sequences)));

        let loaded = Stored::from_bytes(Stored::from(model.clone()).to_bytes(Vec::new()).unwrap()).unwrap().model().unwrap().clone();
        prop_assert!(on(1).install(|| outputs(&model, &sequences)) == on(3).install(|| outputs(&loaded, &sequences)));
    }

    #[test]
    fn streamed_and_batch_outputs_agree(case in cases().prop_filter("steps", |case| case.task != Task::Classify)) {
        let sequences = case.sequences();
        let model = case.train(&sequences);
        let (mut live, mut streamed) = (Session::new(&model, &Context::default()).unwrap(), Vec::new());
        for sequence in &sequences {
            live.restart();
            sequence.inputs.rows().into_iter().for_each(|row| streamed.extend_from_slice(live.step(&row.to_vec()).unwrap()));
        }
        let batch = outputs(&model, &sequences);
        prop_assert!(distance(Array2::from_shape_vec(batch.dim(), streamed).unwrap().view(), batch.view()) < rounding(case.task));
    }

    #[test]
    fn a_forecast_ignores_what_follows_its_step(case in cases(), cut in 0.1..0.9) {
        let case = Case { task: Task::forecast(3), ..case };
        let model = case.train(&case.sequences());
        let whole = Case { lengths: vec![5000], ..case }.sequences();
        let (cut, mut changed) = ((cut * 5000.0) as usize, whole.clone());
        changed[0].inputs.slice_mut(s![cut.., ..]).mapv_inplace(|x| 3.0 - x);
        let [a, b] = [&whole, &changed].map(|data| outputs(&model, data).slice_move(s![..cut, ..]));
        prop_assert!(distance(a.view(), b.view()) < 1e-5);
    }

    #[test]
    fn one_missing_target_costs_one_row(case in cases()) {
        let case = Case { task: Task::Regress, ..case };
        let (whole, mut gapped) = (case.sequences(), case.sequences());
        gapped[0].targets[[10, 0]] = f64::NAN;
        let gap = (outputs(&case.train(&gapped), &whole) - outputs(&case.train(&whole), &whole)).abs().mean().unwrap();
        prop_assert!(gap > 0.0 && gap < 0.02);
    }

    #[test]
    fn constant_or_repeated_inputs_and_few_rows_give_tame_outputs(case in cases(), repeated: bool, few: bool) {
        let case = Case { lengths: if few { vec![11; 6] } else { case.lengths }, ..case };
        let mut sequences = case.sequences();
        for sequence in &mut sequences {
            sequence.inputs.rows_mut().into_iter().for_each(|mut row| row[0] = if repeated { row[1] } else { 0.1 });
        }
        for ridge in [None, Some(0.0)] {
            let spec = case.spec().with(|fields| fields.readout.ridge = ridge).unwrap();
            let data = chunks(&sequences);
            let fit = Problem::new(&data, case.task.clone()).unwrap().train(&spec, &Context::default()).unwrap();
            prop_assert!(fit.train.get(Metric::Nrmse) < 1.001 && fit.model.members[0].w_out().iter().all(|w| w.is_finite()));
            prop_assert!(ridge.is_some() || few || outputs(&fit.model, &sequences).iter().all(|y| y.abs() < 5.0));
        }
    }
}

/// The whole of a model that a user can see: its outputs, and its intervals.
fn fingerprint(spec: &str) -> String {
    let case = Case { layers: Vec::new(), task: Task::forecast(2), lengths: vec![600], seed: 1 };
    let data = chunks(&case.sequences());
    let model = Problem::new(&data, case.task)
        .unwrap()
        .train(&spec.parse().unwrap(), &Context::default())
        .unwrap()
        .model;
    let mut seen = String::new();
    let note = |predictions: Predictions| {
        seen += &format!("{:?}", predictions.columns(&data)?);
        Ok(())
    };
    model.predict(&data, &Context::default(), note).unwrap();
    seen
}

#[test]
fn no_key_is_accepted_and_ignored() {
    let (esn, sor, delay) = ("kind = 'esn'\nlearn = 'ip'", "kind = 'sor'", "kind = 'delay'");
    let changes: [(&str, &[&str]); 6] = [
        (
            "top",
            &[
                "seed = 2",
                "standardize = false",
                "precision = 'f64'",
                "per_column = true",
                "noise = 0.1",
            ],
        ),
        (
            "readout",
            &[
                "layers = 'top'",
                "input = false",
                "washout = 3",
                "ridge = 5.0",
                "average = true",
                "relative = true",
                "interval = 0.5",
                "loss = 'absolute'",
                "rows = 100",
                "standardize = true",
                "forgetting = 0.99",
            ],
        ),
        (
            esn,
            &[
                "units = 9",
                "leak = 0.9",
                "leak_spread = 3",
                "input_scaling = 2",
                "input_spread = 3",
                "bias_scaling = 0",
                "spectral_radius = 0.3",
                "topology = 'ring'",
                "connectivity = 0.5",
                "input_connectivity = 0.5",
                "epochs = 2",
                "rate_start = 0.002",
                "rate_end = 0.002",
                "sigma = 0.4",
                "repeat = 2",
                "source = 0",
                "dilation = 2",
                "octaves = 2",
                "view = 'both'",
                "squash = true",
            ],
        ),
        (
            sor,
            &[
                "units = 9",
                "leak = 0.9",
                "alpha = 0.1",
                "sharpness = 1",
                "beta = 1",
                "learn = 'ng'",
                "learn = 'none'",
                "init = 'uniform'",
                "epochs = 0",
                "lattice_columns = 3",
                "rate_start = 0.5",
                "rate_end = 0.05",
                "width_start = 1",
                "width_end = 1",
                "dilation = 2",
                "view = 'difference'",
            ],
        ),
        ("kind = 'pool'", &["span = 3", "spans = 1", "ratio = 2", "statistics = 'trend'"]),
        (delay, &["lags = 3", "degree = 2", "dilation = 2", "octaves = 2", "squash = true"]),
    ];
    for (place, keys) in changes {
        let spec = |key: &str| {
            let at = |own: &str| if place == own { key } else { "" };
            let (kind, own) =
                if place.starts_with("kind") { (place, key) } else { ("kind = 'esn'", "") };
            format!(
                "{}\n[[layer]]\nkind = 'esn'\nunits = 3\n[[layer]]\n{kind}\ncopies = 2\n{own}\n[readout]\n{}",
                at("top"),
                at("readout")
            )
        };
        let plain = fingerprint(&spec(""));
        keys.iter().for_each(|key| {
            assert!(fingerprint(&spec(key)) != plain, "{key} changed nothing in {place}")
        });
    }
    assert!(
        fingerprint("[[layer]]\nkind = 'esn'")
            != fingerprint("[[layer]]\nkind = 'esn'\nactivation = 'identity'")
    );
}

#[test]
fn bad_specs_name_their_key() {
    for (spec, cause) in [
        ("[[layer]]\nkind = 'esn'\nleak = nan", "layer 1: `leak` is NaN"),
        (
            "[[layer]]\nkind = 'esn'\n[[layer]]\nkind = 'sor'\nspectral_radius = 1.0",
            "layer 2: unknown key `spectral_radius`",
        ),
        ("[[layer]]\nkind = 'esn'\nunits = 'many'", "in `units`"),
        ("[[layer]]\nkind = 'esn'\nleak = [0.1, 0.2]", "only a sweep"),
        ("[[layer]]\nunits = 5", "`kind` is missing"),
        ("[[layer]]\nkind = 'esn'\nsource = 1", "`source` is 1"),
        ("[readout]\nridge = -1.0", "`readout.ridge`"),
        ("[[layer]]\nkind = 'esn'\nunits = 1000000", "8000.0 GB"),
        ("[[layer]]\nkind = 'esn'\nrepeat = 100000", "GB of memory"),
        ("[[layer]]\nkind = 'delay'\nlags = 1000\ndegree = 8", "GB of memory"),
    ] {
        let message = spec.parse::<Spec>().unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn diagnostics_tell_healthy_layers_from_sick_ones() {
    let data = chunks(
        &Case { layers: Vec::new(), task: Task::Regress, lengths: vec![6000], seed: 1 }.sequences(),
    );
    let measure = |layer: &str, name: &str| {
        let reservoir = Survey::new(&data)
            .unwrap()
            .pretrain(&format!("[[layer]]\n{layer}").parse().unwrap(), &Context::default());
        let records = diagnose(&reservoir.unwrap(), &data, &Context::default()).unwrap();
        records
            .get(
                records.cells("measure").position(|measure| *measure == name.into()).unwrap(),
                "value",
            )
            .number()
            .unwrap()
    };
    // With no recurrence a difference shrinks by 1 − leak at each step, and 0.5^10 is about 0.001.
    assert!(
        (8.0..=11.0).contains(&measure("kind = 'esn'\nspectral_radius = 0", "forgetting_steps"))
    );
    assert!(
        measure("kind = 'esn'\nspectral_radius = 5\nleak = 1", "forgetting_steps").is_infinite()
    );
    assert!(
        measure("kind = 'esn'\nbias_scaling = 50", "saturated_units") > 80.0
            && measure("kind = 'esn'", "saturated_units") == 0.0
    );
    assert!(
        measure("kind = 'sor'\nlearn = 'none'\ninit = 'uniform'\nalpha = 1e7", "dead_units") > 40.0
    );
    assert!(
        measure("kind = 'sor'", "quantization_error")
            < 0.3 * measure("kind = 'sor'\nlearn = 'none'\ninit = 'uniform'", "quantization_error")
    );
}
