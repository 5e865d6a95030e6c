//! The library as a Rust user meets it, and the validation under it.

use sor::ndarray::{Array2, s};
use sor::{Context, Error, Forecaster, Metric, Spec};
use sor_series::{Chunk, Dataset};
use sor_train::{Problem, Task};

/// Evenly spread on ±0.5, and with no pattern that a model could find.
pub fn noise(n: usize) -> f64 {
    let mix = |z: u64, shift: u32, factor: u64| (z ^ (z >> shift)).wrapping_mul(factor);
    let z = mix(
        mix((n as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15), 30, 0xbf58_476d_1ce4_e5b9),
        27,
        0x94d0_49bb_1331_11eb,
    );
    (z >> 11) as f64 / (1u64 << 53) as f64 - 0.5
}

fn wave(rows: usize, columns: usize) -> Array2<f64> {
    Array2::from_shape_fn((rows, columns), |(n, c)| {
        10.0 + (0.3 * n as f64 + c as f64).sin() + 0.1 * noise(n * columns + c)
    })
}

#[test]
fn series_that_share_their_noise_do_not_validate_each_other() {
    let store = |k: usize, days: std::ops::Range<usize>| {
        let sales = Array2::from_shape_fn((days.len(), 1), |(n, _)| {
            50.0 + 10.0 * noise(days.start + n) + 0.1 * noise(1000 * (k + 1) + days.start + n)
        });
        Chunk::new(k as i64, 0, sales, Array2::zeros((days.len(), 0)))
    };
    let (task, context) = (Task::forecast(1), Context::default());
    let [early, late] = [0..200, 200..500].map(|days| {
        Dataset::from_chunks(
            &Vec::from_iter((0..20).map(|k| store(k, days.clone()))),
            task.reading(),
        )
        .unwrap()
    });
    let problem = Problem::new(&early, task).unwrap();
    let trained =
        sor_search::choose(&problem, &problem.candidates(1).unwrap(), &context).unwrap().trained;
    let (claimed, later) = (
        trained.score(Metric::Nrmse),
        trained.model.score(&late, &context).unwrap().get(Metric::Nrmse),
    );
    assert!(claimed > 0.9 && (claimed - later).abs() < 0.15, "{claimed} and {later}");
    let (mut held, mut all) = (0, 0);
    let count = |predictions: sor_train::Predictions| {
        let ([lower, upper], outcomes) = (predictions.interval()?, predictions.targets().unwrap());
        held +=
            outcomes.indexed_iter().filter(|(at, y)| (lower[*at]..=upper[*at]).contains(y)).count();
        all += outcomes.len();
        Ok(())
    };
    trained.model.predict(&late, &context, count).unwrap();
    assert!(held as f64 > 0.8 * all as f64, "{held} of {all}");
}

#[test]
fn a_column_that_starts_late_takes_no_data_from_the_others() {
    let (whole, mut late) = (wave(1000, 2), wave(1000, 2));
    late.slice_mut(s![..960, 1]).fill(f64::NAN);
    let error = |y: &Array2<f64>| {
        let ahead = Forecaster::new(10).fit(y.view()).unwrap().forecast(y.view()).unwrap().mean;
        (0..10)
            .map(|k| (ahead[[k, 0]] - 10.0 - (0.3 * (1000 + k) as f64).sin()).abs())
            .fold(0.0, f64::max)
    };
    assert!(error(&whole) < 0.05 && error(&late) < 0.05, "{} and {}", error(&whole), error(&late));
}

#[test]
fn arrays_are_cleaned_as_files_are() {
    let (sandbox, mut y) = (crate::sandbox::Sandbox::new(), wave(400, 1));
    y[[397, 0]] = f64::NAN;
    sandbox.write(
        "y.csv",
        y.iter().fold("u0\n".to_owned(), |text, value| text + &format!("{value}\n")),
    );
    sandbox
        .run("sor train y.csv --horizon 4 -o m.parquet; sor forecast m.parquet y.csv -o f.parquet");
    let model = Forecaster::new(4).fit(y.view()).unwrap();
    assert_eq!(
        model.forecast(y.view()).unwrap().mean.column(0).to_vec(),
        sandbox.numbers("f.parquet", "pred_u0")
    );
    y[[399, 0]] = f64::INFINITY;
    assert!(matches!(
        (model.forecast(y.view()), Forecaster::new(4).fit(y.view())),
        (Err(Error::Data(_)), Err(Error::Data(_)))
    ));
}

#[test]
fn arguments_of_the_wrong_size_are_errors() {
    let (y, context) = (wave(300, 2), Context::default());
    let fitted = Forecaster::new(2)
        .spec("[[layer]]\nkind = 'esn'\nunits = 9".parse().unwrap())
        .fit(y.view())
        .unwrap();
    assert!(matches!(
        fitted.session().unwrap().step(&[1.0]),
        Err(Error::Size { needed: 2, found: 1, .. })
    ));
    assert!(matches!(fitted.forecast(wave(300, 3).view()), Err(Error::Size { .. })));
    assert!(matches!(
        sor::Regressor::new().fit(y.view(), wave(299, 1).view()),
        Err(Error::Size { .. })
    ));
    let [right, narrow] = [y, wave(300, 1)].map(|y| {
        Dataset::from_arrays(y, Array2::zeros((300, 0)), Task::forecast(2).reading()).unwrap()
    });
    let model = fitted.model();
    for (data, sizes) in [(&right, (0, 1)), (&right, (2, 0)), (&narrow, (2, 1))] {
        assert!(model.backtest(data, sizes, &context, |_| Ok(())).is_err());
    }
    assert!(model.main_member().reservoir.states(&narrow, &context, |_, _| Ok(())).is_err());
}

#[test]
fn a_changed_spec_has_the_defaults_that_its_text_would() {
    let parsed =
        |units: usize| format!("[[layer]]\nkind = 'sor'\nunits = {units}").parse::<Spec>().unwrap();
    let grow = |fields: &mut sor::spec::Fields| {
        let sor::spec::LayerKind::Sor(sor) = &mut fields.layers[0].kind else {
            panic!("another kind")
        };
        sor.units = 400;
    };
    assert_eq!(parsed(20).with(grow).unwrap().to_toml(), parsed(400).to_toml());
}

#[test]
fn a_paused_session_goes_on_as_if_it_had_never_stopped() {
    let y = wave(500, 1);
    let fitted = Forecaster::new(3).fit(y.view()).unwrap();
    let mut first = fitted.session().unwrap();
    assert!(y.iter().all(|value| first.step(&[*value]).is_ok()));
    let read =
        sor::Fitted::<sor::kind::Forecasting>::from_bytes(fitted.to_bytes().unwrap()).unwrap();
    let mut second =
        sor::Session::resume(read.model(), &first.pause(), &Context::default()).unwrap();
    assert_eq!(first.step(&[10.2]).unwrap(), second.step(&[10.2]).unwrap());
}

#[test]
fn a_forecaster_serves_new_series_of_any_size_and_keeps_counts_from_going_negative() {
    let series = |k: usize, rows: usize| {
        let size = 10f64.powi(k as i32 % 7 - 2);
        Array2::from_shape_fn((rows, 1), |(n, _)| {
            size * (20.0 + 0.1 * n as f64 + [3.0, 0.0, -4.0, 1.0][n % 4] + noise(500 * k + n))
        })
    };
    let all = Vec::from_iter((0..40).map(|k| series(k, 34 + k).slice_move(s![k % 4.., ..])));
    let model = Forecaster::new(4)
        .season(4)
        .quantiles(&[0.1, 0.9])
        .fit_many(&Vec::from_iter(all.iter().map(|y| y.view())))
        .unwrap();
    let width = |rows: usize| {
        let y = series(99, 44) * 1e9;
        let ahead = model.forecast(y.slice(s![40 - rows..40, ..])).unwrap();
        assert!(
            (&ahead.mean / &y.slice(s![40.., ..]) - 1.0).iter().all(|error| error.abs() < 0.08)
        );
        assert!(
            ahead.lower[[0, 0]] < ahead.quantiles[0][[0, 0]]
                && ahead.quantiles[1][[0, 0]] < ahead.upper[[0, 0]]
        );
        (ahead.upper - ahead.lower).sum()
    };
    assert!(width(10) > 1.1 * width(40));

    let counts =
        Array2::from_shape_fn((600, 3), |(n, c)| (10.0 * noise(3 * n + c) - 3.0).max(0.0).ceil());
    let ahead = Forecaster::new(6).fit(counts.view()).unwrap().forecast(counts.view()).unwrap();
    assert!(
        ahead.lower.iter().chain(&ahead.mean).all(|value| (0.0..0.5).contains(value))
            && ahead.upper.iter().all(|value| *value > 0.9)
    );
}

#[test]
fn a_series_far_from_the_training_range_is_forecast_from_its_own_past() {
    let y = wave(1000, 1);
    let model = Forecaster::new(3).fit(y.view()).unwrap();
    let [own, halved] =
        [1.0, 0.5].map(|size| model.forecast((&y * size).view()).unwrap().mean / size);
    assert!((own - halved).iter().all(|distance| distance.abs() < 0.2));
}

#[test]
fn three_clean_weeks_are_enough_to_repeat_the_week() {
    let day = |n: usize| [10.0, 12.0, 11.0, 13.0, 20.0, 30.0, 25.0][n % 7];
    let y = Array2::from_shape_fn((21, 1), |(n, _)| day(n) + noise(n));
    let ahead =
        Forecaster::new(7).season(7).fit(y.view()).unwrap().forecast(y.view()).unwrap().mean;
    assert!((0..7).all(|n| (ahead[[n, 0]] - day(n)).abs() < 1.5), "{ahead}");
}

/// The default choice and the one among all candidates, for a target of the last two inputs.
fn screened_and_whole(size: fn(usize) -> f64) -> [sor_search::Choice; 2] {
    let u = |n: usize| size(n) * noise(n);
    let target =
        |n: usize| u(n) + 4.0 * (3.0 * u(n) * u(n.max(1) - 1)).sin() + 1e-4 * noise(n + 99_999);
    let [inputs, targets] = [&u as &dyn Fn(usize) -> f64, &target]
        .map(|own| Array2::from_shape_fn((13_000, 1), |(n, _)| own(n)));
    let (data, context) = (
        Dataset::from_arrays(inputs, targets, Task::Regress.reading()).unwrap(),
        Context::default(),
    );
    let problem = Problem::new(&data, Task::Regress).unwrap();
    let whole = sor_search::choose(&problem, &problem.candidates(1).unwrap(), &context);
    [sor_search::choose_default(&problem, 1, None, &context).unwrap(), whole.unwrap()]
}

#[test]
fn hopeless_candidates_are_left_out_at_no_loss() {
    let [screened, whole] = screened_and_whole(|_| 2.0);
    assert!(screened.losses[0].is_nan() && whole.losses[0] > 0.5, "{:?}", screened.losses);
    assert!(screened.trained.loss() < 1.02 * whole.trained.loss());
}

#[test]
fn an_end_that_is_not_like_the_rest_leaves_out_no_winner() {
    let [screened, whole] = screened_and_whole(|n| if n < 8900 { 2.0 } else { 0.0001 });
    assert!(
        screened.trained.loss() < 1.02 * whole.trained.loss(),
        "{:?} and {:?}",
        screened.losses,
        whole.losses
    );
}
