//! Readouts against plain solutions of their equations, and against published values.

use arrow_array::cast::AsArray;
use arrow_array::types::Float32Type;
use faer::linalg::solvers::Solve;
use ndarray::{Array2, ArrayView2, Axis, concatenate, s};
use rand::RngExt;
use sor_eval::Metric;
use sor_series::{Chunk, Dataset, Reading};
use sor_train::*;

fn noise(rows: usize, columns: usize, name: &str) -> Array2<f64> {
    let mut stream = sor_reservoir::random::stream(3, name);
    Array2::from_shape_simple_fn((rows, columns), || stream.random_range(-0.8..0.8))
}

fn trained(data: &Dataset, task: Task, spec: &str) -> Trained {
    Problem::new(data, task).unwrap().train(&spec.parse().unwrap(), &Context::default()).unwrap()
}

fn arrays(inputs: Array2<f64>, targets: Array2<f64>) -> Dataset {
    Dataset::from_arrays(inputs, targets, Reading::AS_STORED).unwrap()
}

fn chunks(all: &[Chunk]) -> Dataset {
    Dataset::from_chunks(all, Reading::AS_STORED).unwrap()
}

/// The outputs on `test` of a ridge regression with an unpenalized bias.
fn ridge(x: ArrayView2<f64>, y: ArrayView2<f64>, ridge: f64, test: ArrayView2<f64>) -> Array2<f64> {
    let with_bias = |x: ArrayView2<f64>| concatenate![Axis(1), Array2::ones((x.nrows(), 1)), x];
    let (x, n) = (with_bias(x), x.ncols() + 1);
    let (gram, cross) = (x.t().dot(&x), x.t().dot(&y));
    let system =
        faer::Mat::from_fn(n, n, |i, j| gram[[i, j]] + if i == j && i > 0 { ridge } else { 0.0 });
    let weights =
        system.full_piv_lu().solve(faer::Mat::from_fn(n, y.ncols(), |i, k| cross[[i, k]]));
    with_bias(test).dot(&Array2::from_shape_fn((n, y.ncols()), |at| weights[at]))
}

#[track_caller]
fn assert_close(found: ArrayView2<f64>, expected: ArrayView2<f64>, tolerance: f64) {
    let worst = (&found - &expected).abs().into_iter().max_by(f64::total_cmp).unwrap();
    assert!(worst < tolerance, "off by {worst}");
}

const PLAIN: &str = "standardize = false\nprecision = 'f64'\n[readout]\nridge = 0.7\nwashout = 3\n";

#[test]
fn the_readout_solves_equation_7_with_more_rows_or_more_features() {
    for (rows, features) in [(3000, 17), (30, 70)] {
        let (x, y, test) = (
            noise(rows, features, "x") + 2.0,
            noise(rows, 2, "y") * 50.0 + 1000.0,
            noise(40, features, "test"),
        );
        let fit = trained(&arrays(x.clone(), y.clone()), Task::Regress, PLAIN);
        let found = fit
            .model
            .outputs(&arrays(test.clone(), noise(40, 0, "")), &Context::default())
            .unwrap();
        let (x, y) = (x.slice(s![3.., ..]), y.slice(s![3.., ..]));
        assert_close(found.view(), ridge(x, y, 0.7, test.view()).view(), 1e-8);
        let errors =
            (ridge(x, y, 0.7, x) - y).pow2().mean_axis(Axis(0)).unwrap() / y.var_axis(Axis(0), 0.0);
        assert!((fit.train.get(Metric::Nrmse) - errors.sqrt().mean().unwrap()).abs() < 1e-9);
    }
}

#[test]
fn validation_regularizes_noise_and_not_signal() {
    let x = noise(400, 60, "x");
    let of = |y: Array2<f64>| trained(&arrays(x.clone(), y), Task::Regress, "precision = 'f64'");
    let (of_noise, of_signal) = (of(noise(400, 1, "y")), of(x.dot(&noise(60, 1, "w"))));
    let ridge = |fit: &Trained| fit.model.members[0].readout.spec.ridge.unwrap();
    assert!(ridge(&of_noise) > 1e3 && (0.99..1.02).contains(&of_noise.loss()));
    assert!(ridge(&of_signal) < 1e-3 && of_signal.loss() < 1e-6);
}

#[test]
fn recursive_least_squares_without_forgetting_is_the_batch_fit() {
    let (x, y) = (noise(300, 6, "x"), noise(300, 2, "y"));
    let part = |rows: std::ops::Range<usize>| {
        arrays(x.slice(s![rows.clone(), ..]).to_owned(), y.slice(s![rows, ..]).to_owned())
    };
    let model = trained(
        &part(0..100),
        Task::Regress,
        &(PLAIN.replace("washout = 3", "washout = 0") + "forgetting = 1.0"),
    )
    .model;
    let found = model.outputs(&part(100..300), &Context::default()).unwrap();
    for n in [100, 101, 299] {
        let expected =
            ridge(x.slice(s![..n, ..]), y.slice(s![..n, ..]), 0.7, x.slice(s![n..=n, ..]));
        assert_close(found.slice(s![n - 100..=n - 100, ..]), expected.view(), 1e-10);
    }
}

#[test]
fn forgetting_follows_a_change_and_survives_a_still_input() {
    let mut x = noise(30_000, 2, "x");
    x.slice_mut(s![..20_000, ..]).fill(0.1);
    let (before, after) =
        (noise(500, 2, "before"), arrays(x.clone(), x.dot(&ndarray::array![[-1.0], [3.0]])));
    let model = trained(
        &arrays(before.clone(), before.dot(&ndarray::array![[2.0], [1.0]])),
        Task::Regress,
        "[readout]\nridge = 1e6\nforgetting = 0.95",
    )
    .model;
    let found = model.outputs(&after, &Context::default()).unwrap();
    assert_close(
        found.slice(s![29_000.., ..]),
        x.slice(s![29_000.., ..]).dot(&ndarray::array![[-1.0], [3.0]]).view(),
        1e-4,
    );
}

#[test]
fn a_forecast_continues_an_oscillation_far_past_its_horizon() {
    let wave = |n: usize, column: usize| {
        (0.3 * n as f64 + column as f64).sin() * (1.0 + 9.0 * column as f64) + 5.0
    };
    let data =
        arrays(Array2::from_shape_fn((1500, 2), |(n, c)| wave(n, c)), Array2::zeros((1500, 0)));
    for per_column in [false, true] {
        let spec = format!(
            "precision = 'f64'\nper_column = {per_column}\n[[layer]]\nkind = 'delay'\nlags = 5"
        );
        let model = trained(&data, Task::forecast(3), &spec).model;
        let mut future = Vec::new();
        let keep = |predictions: Predictions| {
            future.extend(predictions.outputs());
            Ok(())
        };
        model.forecast(&data, 50, &Context::default(), keep).unwrap();
        let expected = Array2::from_shape_fn((50, 2), |(n, c)| wave(1500 + n, c));
        assert_close(
            Array2::from_shape_vec((50, 2), future).unwrap().view(),
            expected.view(),
            1e-4,
        );
    }
}

#[test]
fn a_relative_forecast_shrinks_to_the_last_value() {
    let mut walk = noise(800, 2, "walk");
    walk.accumulate_axis_inplace(Axis(0), |before, next| *next += before);
    let data = arrays(walk.clone(), Array2::zeros((800, 0)));
    for per_column in [false, true] {
        let model = trained(
            &data,
            Task::forecast(1),
            &format!("per_column = {per_column}\n[readout]\nrelative = true\nridge = 1e12"),
        )
        .model;
        assert_close(model.outputs(&data, &Context::default()).unwrap().view(), walk.view(), 0.06);
    }
}

#[test]
fn sequences_whose_length_is_a_power_of_two_are_validated() {
    let sequence = |k: i64| {
        let x = noise(32, 1, &k.to_string());
        Chunk::new(k, 0, x.clone(), x.pow2())
    };
    let data = chunks(&(0..4200).map(sequence).collect::<Vec<_>>());
    assert!(
        trained(&data, Task::Regress, "[[layer]]\nkind = 'delay'\nlags = 3\ndegree = 2").loss()
            < 1e-3
    );
}

#[test]
fn folds_hold_every_class_when_the_file_cycles_through_them() {
    let sequence = |k: usize| {
        let x = Array2::from_shape_fn((4, 5), |(_, channel)| f64::from(channel == k % 5))
            + 0.1 * noise(4, 5, &k.to_string());
        Chunk::new(k as i64, 0, x, Array2::zeros((4, 0)))
            .with_labels([["a", "b", "c", "d", "e"][k % 5]; 4])
    };
    let data = chunks(&(0..200).map(sequence).collect::<Vec<_>>());
    assert_eq!(trained(&data, Task::Classify, "").score(Metric::Accuracy), 1.0);
}

/// 1000 rows have cuts at every 200th, with gaps of 25 rows on either side.
#[test]
fn validation_neither_fits_nor_scores_the_gaps_between_folds() {
    let (x, y) = (noise(1000, 30, "x"), noise(1000, 1, "y"));
    let folds = [0..175, 225..375, 425..575, 625..775, 825..1000];
    let error = |held: &std::ops::Range<usize>| {
        let rest: Vec<usize> =
            folds.iter().filter(|fold| *fold != held).cloned().flatten().collect();
        let outputs = ridge(
            x.select(Axis(0), &rest).view(),
            y.select(Axis(0), &rest).view(),
            0.7,
            x.slice(s![held.clone(), ..]),
        );
        (outputs - y.slice(s![held.clone(), ..])).pow2().sum()
    };
    let expected = (folds.iter().map(error).sum::<f64>() / 800.0 / y.var(0.0)).sqrt();
    let (data, spec) =
        (arrays(x.clone(), y.clone()), PLAIN.replace("washout = 3", "").parse().unwrap());
    let found = Problem::new(&data, Task::Regress)
        .unwrap()
        .validate(&spec, None, &Context::default())
        .unwrap()
        .loss();
    assert!((found - expected).abs() < 1e-9, "{found} and {expected}");
}

#[test]
fn a_detector_finds_a_class_that_is_rare_and_lies_in_one_fold() {
    let spiked = |name: &str, at: usize| {
        let labels = Vec::from_iter(
            (0..20_000).map(|n| if (at..at + 4).contains(&n) { "spike" } else { "calm" }),
        );
        let x = noise(20_000, 1, name)
            + Array2::from_shape_fn(
                (20_000, 1),
                |(n, _)| if labels[n] == "spike" { 4.0 } else { 0.0 },
            );
        chunks(&[Chunk::new(0, 0, x, Array2::zeros((20_000, 0))).with_labels(labels)])
    };
    let model = trained(&spiked("x", 9000), Task::detect(), "").model;
    assert_eq!(
        model.score(&spiked("later", 1234), &Context::default()).unwrap().get(Metric::F1),
        1.0
    );
}

/// Leaving one out, and folds with more features or more rows, all separate slow from fast waves.
#[test]
fn classifiers_learn_from_few_and_from_many_sequences() {
    let waves = |count: usize| {
        let wave = |k: usize| {
            let (length, pace) = (20 + k % 13, [0.4, 0.9][k % 2]);
            let x = Array2::from_shape_fn((length, 1), |(n, _)| {
                (pace * n as f64 + (k * count) as f64).sin()
            });
            Chunk::new(k as i64, 0, x, Array2::zeros((length, 0))).with_labels(vec![
                ["slow", "fast"]
                    [k % 2];
                length
            ])
        };
        chunks(&(0..count).map(wave).collect::<Vec<_>>())
    };
    for (count, units) in [(12, 8), (300, 100), (300, 8)] {
        let fit = trained(
            &waves(count),
            Task::Classify,
            &format!("[[layer]]\nkind = 'esn'\nunits = {units}"),
        );
        assert_eq!(
            (
                fit.score(Metric::Accuracy),
                fit.model.score(&waves(51), &Context::default()).unwrap().get(Metric::Accuracy)
            ),
            (1.0, 1.0)
        );
    }
}

/// ReservoirPy's documentation gives about 32 for a tanh reservoir and 96 for a linear ring.
#[test]
fn memory_capacities_agree_with_published_values() {
    let delayed = |name: &str| {
        let u = noise(4200, 1, name);
        arrays(
            u.slice(s![200.., ..]).to_owned(),
            Array2::from_shape_fn((4000, 200), |(n, k)| u[[n + 199 - k, 0]]),
        )
    };
    let capacity = |layer: &str| {
        let of_seed = |seed: u64| {
            let spec = format!(
                "seed = {seed}\nprecision = 'f64'\nstandardize = false\n[[layer]]\nkind = 'esn'\nunits = 100\nleak = 1.0\n\
                 spectral_radius = 0.9\ninput_scaling = 0.1\nbias_scaling = 0.0\n{layer}\n[readout]\ninput = false\nwashout = 200\nridge = 1e-12"
            );
            trained(&delayed("train"), Task::Regress, &spec)
                .model
                .score(&delayed("test"), &Context::default())
                .unwrap()
                .get(Metric::Capacity)
        };
        (1..=3).map(of_seed).sum::<f64>() / 3.0
    };
    let (tanh, ring) =
        (capacity("connectivity = 0.1"), capacity("topology = 'ring'\nactivation = 'identity'"));
    assert!((tanh - 32.0).abs() < 4.0 && (ring - 96.0).abs() < 4.0, "{tanh} and {ring}");
}

/// The binary takes no more threads than there are CPUs, so only a pool of our own gives a small machine this many.
#[test]
fn threads_that_take_several_windows_at_once_give_the_same_model_and_outputs() {
    let (u, y) = (noise(296_700, 3, "u"), noise(296_700, 2, "y"));
    let piece = |(id, first): (i64, usize)| {
        let rows = s![first..u.nrows().min(first + 777), ..];
        Chunk::new(id, 0, u.slice(rows).to_owned(), y.slice(rows).to_owned())
    };
    let many = chunks(&Vec::from_iter((0..).zip((0..u.nrows()).step_by(777)).map(piece)));
    let spec = "[[layer]]\nkind = 'esn'\nunits = 20\nleak = 0.1\n[[layer]]\nkind = 'pool'\nspans = 1\n[readout]\naverage = true";
    for data in [many, arrays(u, y)] {
        let [alone, together] = [1, 40].map(|threads| {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
                let trained = trained(&data, Task::Regress, spec);
                (trained.loss(), trained.model.outputs(&data, &Context::default()).unwrap())
            })
        });
        assert!(alone == together, "losses {} and {}", alone.0, together.0);
    }
}

#[test]
fn a_large_reservoir_solves_equation_7_whether_or_not_its_ridge_allows_f32() {
    let (u, context) = (noise(9000, 2, "u"), Context::default());
    let y = Array2::from_shape_fn((9000, 1), |(n, _)| {
        (3.0 * u[[n.max(2) - 2, 0]]).sin() * u[[n.max(5) - 5, 1]]
    });
    let data = arrays(u, y.clone());
    for own in [1e-3, 1e-8] {
        let spec = format!(
            "[[layer]]\nkind = 'esn'\nunits = 310\nleak = 0.3\n[readout]\ninput = false\nwashout = 0\nridge = {own}"
        );
        let (model, mut states) =
            (trained(&data, Task::Regress, &spec).model, Array2::zeros((0, 310)));
        let keep = |rows: &Chunk, columns: Vec<arrow_array::ArrayRef>| {
            let state = |(n, unit): (usize, usize)| {
                f64::from(columns[unit].as_primitive::<Float32Type>().value(n))
            };
            states
                .append(Axis(0), Array2::from_shape_fn((rows.rows(), 310), state).view())
                .unwrap();
            Ok(())
        };
        model.states(&data, &context, keep).unwrap();
        let expected = ridge(states.view(), y.view(), own, states.view());
        assert_close(model.outputs(&data, &context).unwrap().view(), expected.view(), 5e-4);
    }
}

#[test]
fn a_large_reservoir_finds_a_signal_in_the_faint_difference_of_two_inputs() {
    let (common, y) = (noise(9000, 1, "common"), noise(9000, 1, "y"));
    let data = arrays(concatenate![Axis(1), common, &common + &y * 1e-4], y);
    let loss = trained(&data, Task::Regress, "[[layer]]\nkind = 'esn'\nunits = 310").loss();
    assert!(loss < 0.01, "{loss}");
}

/// Noise, however faint, makes the held-out rows run again.
#[test]
fn held_out_rows_that_are_kept_score_as_those_that_run_again() {
    let series = Array2::from_shape_fn((3000, 2), |(n, k)| 9.0 + (0.5 * n as f64 + k as f64).sin())
        + noise(3000, 2, "u");
    let task = Task::forecast(5);
    let data = Dataset::from_arrays(series, noise(3000, 0, ""), task.reading()).unwrap();
    let [kept, again] = ["0.0", "1e-30"].map(|noise| {
        let spec =
            format!("noise = {noise}\n[history]\nlog = true\n[[layer]]\nkind = 'esn'\nunits = 20");
        trained(&data, task.clone(), &spec).loss()
    });
    assert!(kept < 1.0 && (kept - again).abs() < 1e-6, "{kept} and {again}");
}
