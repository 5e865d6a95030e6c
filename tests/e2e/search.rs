//! Sweeps, shards and tuning.

use sor_series::Cell;

use crate::sandbox::Sandbox;

const GRID: &str = "seed = [1, 2]\n[[layer]]\nkind = 'sor'\nunits = 9\n[[layer]]\nkind = 'esn'\nunits = 9\nleak = [0.3, 1, 7]\n\
                    [readout]\nlayers = 'each'\nridge = [1e-3, 1]\n";

#[test]
fn merged_shards_are_the_whole_sweep_and_a_failed_trial_is_a_row() {
    let sandbox = Sandbox::with_model();
    sandbox.write("grid.toml", GRID);
    sandbox.run(
        "s='sor sweep train.parquet --test test.parquet --spec grid.toml'
         $s -o whole.parquet; for i in 1 2 3 4 5 6 7; do $s --shard $i/7 -o $i.parquet; done
         sor merge 7.parquet [1-6].parquet -o merged.parquet; cmp whole.parquet merged.parquet
         $s --seed 3 --shard 2/7 -o other.parquet",
    );
    let trials = sandbox.table("whole.parquet");
    let failed =
        trials.cells("error").filter(|error| error.to_string().contains("`leak` is 7")).count();
    assert_eq!(
        (
            trials.rows().len(),
            failed,
            trials.cells("test_nrmse").filter(|cell| **cell != Cell::Null).count()
        ),
        (20, 4, 16)
    );
    sandbox.refuses("sor merge [1-35-7].parquet -o m.parquet", 1, &["shard 4/7", "missing"]);
    sandbox.refuses(
        "cp 2.parquet twin.parquet; sor merge [1-7].parquet twin.parquet -o m.parquet",
        1,
        &["twin.parquet", "repeats shard 2/7"],
    );
    sandbox.refuses(
        "sor merge [13-7].parquet other.parquet -o m.parquet",
        1,
        &["shard 2/7", "another spec"],
    );
}

#[test]
fn a_trial_scores_what_the_single_commands_do() {
    let sandbox = Sandbox::with_model();
    sandbox.write("grid.toml", GRID);
    sandbox.write(
        "one.toml",
        GRID.replace("[1, 2]", "2")
            .replace("[0.3, 1, 7]", "1")
            .replace("each", "top")
            .replace("[1e-3, 1]", "1"),
    );
    sandbox.run(
        "sor sweep train.parquet --test test.parquet --spec grid.toml -o trials.parquet
         sor train train.parquet --spec one.toml -o one.parquet; sor predict one.parquet test.parquet -o predictions.parquet",
    );
    assert!(
        (sandbox.numbers("trials.parquet", "test_nrmse")[17]
            - sandbox.metric("predictions.parquet", "nrmse"))
        .abs()
            < 1e-6
    );
}

#[test]
fn tuning_beats_its_start_and_resumes_to_the_same_bytes() {
    let sandbox = Sandbox::new();
    sandbox.write("space.toml", "[[layer]]\nkind = 'esn'\nunits = 60\n");
    sandbox.run(
        "sor generate narma --steps 6000 -o narma.parquet; t='sor tune narma.parquet --spec space.toml --trials 200'
         $t -o whole.parquet
         $t --threads 1 -o model.parquet & until test -e .model.parquet.journal; do sleep 0.01; done; kill -9 $!; wait $! || true
         test ! -e model.parquet; $t -o model.parquet 2> log; grep -q resumed log; test ! -e .model.parquet.journal
         for end in parquet trials.parquet spec.toml; do cmp whole.$end model.$end; done
         sor train narma.parquet --spec model.spec.toml -o again.parquet
         cmp <(sor predict again.parquet narma.parquet) <(sor predict model.parquet narma.parquet)
         sor report model.trials.parquet -o report.html; grep -q spectral_radius report.html",
    );
    let losses = sandbox.numbers("model.trials.parquet", "loss");
    assert!(
        losses.len() == 212 && losses[200..].iter().all(|loss| *loss < 0.8 * losses[0]),
        "{losses:?}"
    );
}

#[test]
fn claims_get_the_verdicts_that_the_trials_warrant() {
    let sandbox = Sandbox::with_model();
    sandbox.write(
        "grid.toml",
        "seed = [1, 2, 3, 4]\n[[layer]]\nkind = 'esn'\nunits = [2, 60, 90]\nleak = 0.2\n",
    );
    let claim = |bounds: &str| {
        format!(
            "[[claim]]\ntext = ''\nquantity = ''\nmeasure = 'test_nrmse'\nof = [{{ units = 60 }}]\nover = [{{ units = 2 }}]\n{bounds}\n"
        )
    };
    sandbox.write("report.toml", claim("below = 1") + &claim("above = 1"));
    let printed = sandbox.run(
        "sor sweep train.parquet --test test.parquet --spec grid.toml -o trials.parquet
         sor report trials.parquet --spec report.toml -o claims.md; cat claims.md",
    );
    let verdicts: Vec<_> =
        printed.lines().skip(2).map(|line| line.rsplit('|').nth(1).unwrap().trim()).collect();
    assert_eq!(verdicts, ["holds", "does not hold"]);
    let best = sandbox.run("sor report trials.parquet -o report.html");
    assert!(best.contains("on the grid's edge") && best.contains("units 90"), "{best}");
}

#[test]
fn an_oversized_readout_fails_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("grid.toml", "[[layer]]\nkind = 'delay'\nlags = 9000\n[[layer]]\nkind = 'esn'\nunits = 5\nsource = 0\n[readout]\nlayers = ['all', 'top']\n");
    sandbox.run("sor generate narma --steps 30000 -o d.parquet; sor sweep d.parquet --spec grid.toml -o trials.parquet");
    let errors = sandbox.numbers("trials.parquet", "train_nrmse");
    assert!(errors[0].is_nan() && errors[1] < 1.0, "{errors:?}");
}

#[test]
fn the_best_setting_is_never_chosen_by_two_kinds_of_error() {
    let grid =
        sor_search::Grid::new("g", "[[layer]]\nkind = 'esn'\nunits = [5, 9]".parse().unwrap())
            .unwrap();
    let trial = |units: usize, train: Option<f64>, validation: f64| {
        let about = [("model", "g".into()), ("dataset", "d".into()), ("units", Cell::from(units))];
        [
            about.to_vec(),
            vec![("train_nrmse", train.into()), ("validation_nrmse", validation.into())],
        ]
        .concat()
    };
    let trials = [trial(5, Some(0.1), 0.9), trial(9, None, 0.5)].into_iter().collect();
    assert!(grid.at_best(&trials, "d").unwrap().spec(0).unwrap().to_toml().contains("units = 9"));
}
