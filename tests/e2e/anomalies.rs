//! Anomalies without labels: batch, live and by scanning.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::sandbox::{Sandbox, noise};

/// Three waves in noise. From each of `faults` on, the second is flat for 60 rows.
fn waves(rows: std::ops::Range<usize>, faults: &[usize]) -> String {
    let row = |n: usize| {
        let is_faulty = faults.iter().any(|start| (*start..start + 60).contains(&(n - rows.start)));
        let wave = |k: usize| {
            f64::from(k != 1 || !is_faulty) * (n as f64 / (4 + 3 * k) as f64).sin()
                + 0.1 * noise(3 * n + k)
        };
        format!("{},{},{},{}\n", wave(0), wave(1), wave(2), usize::from(is_faulty))
    };
    format!("a,b,c,fault\n{}", rows.clone().map(row).collect::<String>())
}

fn trained(faults: &[usize], options: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("train.csv", waves(0..6000, faults));
    sandbox.write("test.csv", waves(6000..16_000, &[2000, 7000]));
    sandbox
        .run(&format!("sor train train.csv --task anomaly --target fault {options} -o m.parquet"));
    sandbox.run("sor predict m.parquet test.csv -o p.csv --events e.csv");
    sandbox
}

#[test]
fn faults_are_found_and_blamed_even_if_training_had_one() {
    for faults in [&[][..], &[1000, 3300]] {
        let sandbox = trained(faults, "");
        assert_eq!(
            ["event_recall", "false_alarms"].map(|name| sandbox.metric("p.csv", name)),
            [1.0, 0.0],
            "{faults:?}"
        );
        assert!(sandbox.metric("p.csv", "vus_pr") > 0.9);
        let events = sandbox.text("e.csv");
        assert!(
            events.lines().count() == 3
                && events.lines().skip(1).all(|line| line
                    .split(',')
                    .nth(5)
                    .is_some_and(|first| first.trim_matches('"') == "b")),
            "{events}"
        );
        assert!(
            sandbox
                .run("sor report p.csv test.csv -o r.html > /dev/null && cat r.html")
                .contains("nearest normal")
        );
    }
}

#[test]
fn labels_change_no_score_and_any_layers_can_feed_it() {
    let sandbox = trained(&[], "");
    sandbox.run("cut -d, -f1-3 train.csv > blind.csv; sor train blind.csv --task anomaly -o b.parquet; sor predict b.parquet test.csv -o q.csv");
    assert_eq!(
        sandbox.numbers("p.csv", "score_anomaly"),
        sandbox.numbers("q.csv", "score_anomaly")
    );
    sandbox.write(
        "s.toml",
        "[[layer]]\nkind = 'esn'\nunits = 20\ncopies = 2\n[[layer]]\nkind = 'pool'\nspans = 1",
    );
    sandbox.run("sor train train.csv --task anomaly --target fault --spec s.toml -o s.parquet; sor predict s.parquet test.csv -o q.csv");
    assert!(sandbox.metric("q.csv", "vus_pr") > 0.5);
    sandbox.refuses("sor tune train.csv --task anomaly -o t.parquet", 1, &["no labels"]);
    sandbox.refuses(
        "head -20 train.csv > few.csv; sor train few.csv --task anomaly -o t.parquet",
        1,
        &["at least 48"],
    );
}

#[test]
fn false_alarms_follow_the_rate_that_was_asked_for() {
    let sandbox = Sandbox::new();
    sandbox.write("train.csv", waves(0..30_000, &[]));
    sandbox.write("test.csv", waves(30_000..90_000, &[]));
    sandbox.run("sor train train.csv --task anomaly --target fault -o m.parquet");
    for (options, low, high) in
        [("", 0.0, 0.4), ("--false-alarms 3", 0.5, 6.0), ("--false-alarms 10", 3.0, 20.0)]
    {
        sandbox.run(&format!("sor predict m.parquet test.csv {options} -o p.parquet"));
        let rate = sandbox.metric("p.parquet", "false_alarm_rate");
        assert!((low..=high).contains(&rate), "{options}: {rate}");
    }
}

#[test]
fn a_stream_gets_the_batch_rows_late_and_its_alarm_early() {
    let sandbox = trained(&[], "");
    assert!(sandbox.run("sor inspect m.parquet").contains("look-ahead: 255 rows"));
    sandbox.run("(head -100 test.csv; sleep 0.3; tail -n +101 test.csv) | sor predict m.parquet - -o live.csv");
    let [batch, live] = ["p.csv", "live.csv"].map(|name| sandbox.numbers(name, "score_anomaly"));
    assert!(
        live.len() == batch.len()
            && live.iter().zip(&batch).all(|(a, b)| (a - b).abs() < 0.01 * (1.0 + b.abs()))
    );

    let mut child = sandbox
        .command("exec sor predict m.parquet - -o held.csv")
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let head: String = sandbox.text("test.csv").split_inclusive('\n').take(2061).collect();
    child.stdin.as_mut().unwrap().write_all(head.as_bytes()).unwrap();
    let line = BufReader::new(child.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    let step: usize = line.strip_prefix("alarm: sequence 0, step ").unwrap().parse().unwrap();
    assert!((2000..2040).contains(&step), "{line}");
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_scan_ranks_the_faults_of_a_file_first() {
    let sandbox = Sandbox::new();
    sandbox.write("all.csv", waves(0..9000, &[500, 4470, 8000]));
    sandbox.run("sor scan all.csv --input a,b,c --top 5 -o top.csv --predictions p.parquet; sor scan all.csv --input a,b,c -o page.html");
    let spans = Vec::from_iter(
        sandbox.numbers("top.csv", "start").into_iter().zip(sandbox.numbers("top.csv", "end")),
    );
    assert!(
        [530.0, 4500.0, 8030.0]
            .iter()
            .all(|middle| spans[..3].iter().any(|(start, end)| start < middle && middle < end)),
        "{spans:?}"
    );
    assert_eq!(sandbox.numbers("p.parquet", "step"), Vec::from_iter((0..9000).map(f64::from)));
    assert!(sandbox.text("page.html").contains("most unusual stretches"));
}
