//! Detectors' decisions, first rows, feedback and numbers for whole sequences.

use crate::sandbox::{Sandbox, noise};

/// Bursts of ten steps in noise, from each of `starts`, labelled as `labels` says for calm and for a burst.
fn bursts(rows: usize, starts: &[usize], height: f64, labels: [&str; 2]) -> String {
    let row = |n: usize| {
        let is_on = starts.iter().any(|start| (*start..start + 10).contains(&n));
        format!("{},{}\n", height * f64::from(is_on) + noise(n + rows), labels[usize::from(is_on)])
    };
    format!("x,y\n{}", (0..rows).map(row).collect::<String>())
}

fn with_bursts(height: f64, labels: [&str; 2]) -> Sandbox {
    let (sandbox, starts) = (Sandbox::new(), Vec::from_iter((150..30_000).step_by(131)));
    sandbox.write("train.csv", bursts(20_000, &starts, height, labels));
    sandbox.write("test.csv", bursts(30_000, &starts, height, labels));
    sandbox.run("sor train train.csv --task detect --target y -o m.parquet");
    sandbox
}

#[test]
fn probabilities_hold_on_new_data_and_alarms_follow_their_settings() {
    let sandbox = with_bursts(1.2, ["0", "1"]);
    sandbox.run("sor predict m.parquet test.csv -o p.parquet");
    let (chances, labels) =
        (sandbox.numbers("p.parquet", "prob_1"), sandbox.numbers("p.parquet", "y"));
    for fifth in 0..5 {
        let own = Vec::from_iter(
            chances.iter().zip(&labels).filter(|(chance, _)| (5.0 * **chance) as usize == fifth),
        );
        let gap =
            own.iter().map(|(chance, label)| *chance - *label).sum::<f64>() / own.len() as f64;
        assert!(gap.abs() < 0.1, "{fifth}: {gap} over {} rows", own.len());
    }
    assert!(sandbox.metric("p.parquet", "calibration_error") < 0.02);
    let with = |options: &str, metric: &str| {
        sandbox.run(&format!("sor predict m.parquet test.csv {options} -o q.csv"));
        sandbox.metric("q.csv", metric)
    };
    assert!(with("--threshold 0.1", "recall") > with("--threshold 0.9", "recall") + 0.3);
    for rate in [10.0, 60.0] {
        let found = with(&format!("--false-alarms {rate}"), "false_alarms") / 3.0;
        assert!(0.5 * rate < found && found < 1.6 * rate, "{found} for {rate}");
    }
    sandbox.refuses("sor predict m.parquet test.csv --threshold 2", 1, &["between 0 and 1"]);
}

#[test]
fn the_background_is_the_class_with_most_rows_and_first_rows_are_answered() {
    let sandbox = with_bursts(3.5, ["1", "0"]);
    sandbox.write("day.csv", bursts(96, &[40], 3.5, ["1", "0"]));
    sandbox.run("sor predict m.parquet day.csv -o p.csv --events e.csv");
    let starts = sandbox.numbers("e.csv", "start");
    assert!(matches!(starts[..], [start] if (40.0..44.0).contains(&start)), "{starts:?}");
    assert_eq!(sandbox.numbers("e.csv", "class"), [0.0]);
    sandbox.run("sor train train.csv --task detect --target y --background 0 -o m.parquet && sor predict m.parquet day.csv -o p.csv --events e.csv");
    assert_eq!(sandbox.numbers("e.csv", "class"), [1.0, 1.0]);
    sandbox.refuses(
        "sor train train.csv --task detect --target y --background calm -o m.parquet",
        1,
        &["no label \"calm\"", "--background"],
    );
}

#[test]
fn common_classes_have_no_background_and_do_not_flicker() {
    let sandbox = Sandbox::new();
    let row = |n: usize| {
        format!("{},{}\n", (n / 400 % 3 + 1) as f64 * noise(n), ["sit", "walk", "run"][n / 400 % 3])
    };
    sandbox.write("train.csv", format!("x,y\n{}", (0..24_000).map(row).collect::<String>()));
    sandbox.write("test.csv", format!("x,y\n{}", (24_000..36_000).map(row).collect::<String>()));
    sandbox.run("sor train train.csv --task detect --target y -o m.parquet && sor predict m.parquet test.csv -o p.csv --events e.csv");
    let events = sandbox.numbers("e.csv", "start").len();
    assert!((30..50).contains(&events) && sandbox.metric("p.csv", "events") == 30.0, "{events}");
    assert!(sandbox.metric("p.csv", "accuracy") > 0.85);
    sandbox.refuses("sor predict m.parquet test.csv --threshold 0.5", 1, &["no background"]);
    // The labels of a stream are those of a batch, and go on from a saved state.
    let live = sandbox.run("head -6001 test.csv | sor predict m.parquet - --save m2.parquet | cut -d, -f3
        (head -1 test.csv; tail -n +6002 test.csv) | sor predict m2.parquet - | cut -d, -f3 | tail -n +2");
    let batch = sandbox.run("cut -d, -f3 p.csv");
    assert!(
        live.lines().zip(batch.lines()).filter(|(a, b)| a != b).count() < 20
            && live.lines().count() == 12_001
    );
    assert!(
        sandbox
            .run("sor report p.csv test.csv -o r.html > /dev/null && cat r.html")
            .contains("probability")
    );
}

#[test]
fn a_resonator_is_learned_with_feedback_that_never_reads_new_targets() {
    let (sandbox, mut y) = (Sandbox::new(), [0.0f64; 2]);
    let mut row = |n: usize| {
        y = [1.6 * y[0] - 0.95 * y[1] - 0.02 * y[0].powi(3) + 0.1 * noise(n), y[0]];
        format!("{},{}\n", noise(n), y[0])
    };
    sandbox.write("train.csv", format!("u,y\n{}", (0..6000).map(&mut row).collect::<String>()));
    sandbox.write("test.csv", format!("u,y\n{}", (6000..9000).map(&mut row).collect::<String>()));
    let table = sandbox.run("sor train train.csv --target y -o m.parquet");
    assert!(
        table.lines().any(|line| line.starts_with("feedback") && line.ends_with("chosen")),
        "{table}"
    );
    sandbox.run("cut -d, -f1 test.csv > blind.csv; sor predict m.parquet test.csv -o p.csv; sor predict m.parquet blind.csv -o q.csv; sor states m.parquet blind.csv -o s.csv");
    assert_eq!(sandbox.numbers("p.csv", "pred_y"), sandbox.numbers("q.csv", "pred_y"));
    assert!(sandbox.metric("p.csv", "nrmse") < 0.02);
    // The first layer's second value is the last output, scaled.
    let (fed, outputs) = (sandbox.numbers("s.csv", "x1_1"), sandbox.numbers("p.csv", "pred_y"));
    let slope = |a: usize, b: usize| (fed[a + 1] - fed[b + 1]) / (outputs[a] - outputs[b]);
    assert!((slope(10, 20) / slope(500, 900) - 1.0).abs() < 1e-6);
}

#[test]
fn a_new_machine_has_its_full_life_and_never_more() {
    let sandbox = Sandbox::new();
    let machine = |id: usize| {
        let life = 150 + 37 * id % 150;
        (0..life).map(move |n| {
            format!(
                "{id},{},{}\n",
                5.0 * ((n as f64 - life as f64) / 40.0).exp() + 0.3 * noise(1000 * id + n),
                (life - n).min(125)
            )
        })
    };
    sandbox.write(
        "train.csv",
        format!("sequence,heat,life\n{}", (0..50).flat_map(machine).collect::<String>()),
    );
    sandbox.write(
        "test.csv",
        format!("sequence,heat,life\n{}", (50..58).flat_map(machine).collect::<String>()),
    );
    sandbox.run(
        "sor train train.csv --target life -o m.parquet && sor predict m.parquet test.csv -o p.csv",
    );
    let mut rows =
        sandbox.numbers("p.csv", "step").into_iter().zip(sandbox.numbers("p.csv", "pred_life"));
    assert!(rows.all(|(step, life)| life <= 125.0 && (step >= 10.0 || life > 105.0)));
    assert!(sandbox.run("sor evaluate p.csv").contains("worst series"));
}

#[test]
fn models_of_unrelated_data_are_called_no_better_than_naive() {
    let (sandbox, mut walks) = (Sandbox::new(), [0.0; 3]);
    let row = |n: usize| {
        walks = [0, 1, 2].map(|k| walks[k] + noise(3 * n + k));
        format!("{},{},{},{}\n", walks[0], walks[1], walks[2], usize::from(n % 200 < 50))
    };
    sandbox.write("a.csv", format!("a,b,y,flag\n{}", (0..3000).map(row).collect::<String>()));
    for options in ["--target y --input a,b", "--task detect --target flag --input a,b"] {
        assert!(
            sandbox
                .run(&format!("sor train a.csv {options} -o m.parquet 2>&1"))
                .contains("no better than"),
            "{options}"
        );
    }
}

#[test]
fn sequences_get_numbers_and_one_example_teaches_a_class() {
    let sandbox = Sandbox::new();
    let tone = |id: usize, pace: f64, target: String| {
        (0..80).map(move |n| {
            format!(
                "{id},{},{target}\n",
                (pace * (n + id) as f64).sin() + 0.05 * noise(100 * id + n)
            )
        })
    };
    let pace = |id: usize| 0.2 + (id * 37 % 100) as f64 / 100.0;
    for (name, ids) in [("train", 0..60), ("test", 60..90)] {
        sandbox.write(
            &format!("{name}.csv"),
            format!(
                "sequence,x,y\n{}",
                ids.flat_map(|id| tone(id, pace(id), pace(id).to_string())).collect::<String>()
            ),
        );
    }
    sandbox.run("sor train train.csv --target y --per-sequence -o m.parquet && sor predict m.parquet test.csv -o p.csv && sor report p.csv -o r.html");
    assert!(sandbox.metric("p.csv", "rows") == 30.0 && sandbox.metric("p.csv", "nrmse") < 0.1);
    sandbox.refuses(
        "sor train train.csv --target x --per-sequence -o m.parquet",
        1,
        &["a number per sequence"],
    );
    for (name, ids) in [("train", 0..4), ("test", 4..24)] {
        sandbox.write(
            &format!("{name}.csv"),
            format!(
                "sequence,x,y\n{}",
                ids.flat_map(|id| tone(id, 0.3 * (id % 4 + 1) as f64, format!("c{}", id % 4)))
                    .collect::<String>()
            ),
        );
    }
    sandbox.run("sor train train.csv --task classify --target y -o m.parquet && sor predict m.parquet test.csv -o p.csv");
    assert_eq!(sandbox.metric("p.csv", "accuracy"), 1.0);
}

#[test]
fn tuning_leaves_the_size_of_a_polynomial_alone() {
    let sandbox = Sandbox::new();
    sandbox.run("sor generate lorenz --steps 1000 -o a.parquet");
    let printed = sandbox.run("sor tune a.parquet --horizon 1 --trials 2 -o tuned.parquet");
    let tuned = printed.lines().find(|line| line.contains(", tuned")).unwrap();
    assert!(tuned.contains("esn"), "{printed}");
}

#[test]
fn tuning_keeps_the_default_unless_it_clearly_gains() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.csv",
        format!(
            "x,y\n{}",
            (0..600)
                .map(|n| format!("{},{}\n", noise(n), noise(n).tanh() + noise(n + 9000)))
                .collect::<String>()
        ),
    );
    assert!(
        sandbox
            .run("sor tune a.csv --target y --trials 12 -o tuned.parquet")
            .contains("no gain beyond noise")
    );
    sandbox.run("sor train a.csv --target y -o m.parquet; cmp <(sor predict m.parquet a.csv) <(sor predict tuned.parquet a.csv)");
}
