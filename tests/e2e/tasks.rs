//! Detecting, classifying and forecasting with no spec, from files and from a stream.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::sandbox::Sandbox;

/// A pump that runs hot for a while, now and then. `order` picks and orders the columns.
fn pump(rows: std::ops::Range<usize>, offset: f64, order: [usize; 4]) -> String {
    let row = |n: usize| {
        let (hot, jitter) = (n % 97 < 12, (n * n % 1009) as f64 / 1009.0);
        let time = format!("2024-03-{:02} {:02}:{:02}", 1 + n / 1440, n / 60 % 24, n % 60);
        [
            time,
            format!("{:.3}", offset + 40.0 + jitter + 3.0 * f64::from(hot)),
            format!("{:.3}", (0.2 * n as f64).sin() + 0.1 * jitter),
            ["ok", "hot"][usize::from(hot)].into(),
        ]
    };
    let lines =
        std::iter::once(["time", "heat", "flow", "state"].map(String::from)).chain(rows.map(row));
    lines.map(|cells| order.map(|column| cells[column].clone()).join(",") + "\n").collect()
}

fn pumps() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("train.csv", pump(0..2000, 0.0, [0, 1, 2, 3]));
    sandbox.write("test.csv", pump(2000..3000, 0.0, [3, 2, 0, 1]));
    sandbox
}

#[test]
fn a_detector_lists_its_events_and_warns_of_drift() {
    let sandbox = pumps();
    let printed = sandbox.run("sor train train.csv --task detect --target STATE -o model.parquet");
    assert!(
        printed.contains("naive")
            && printed.lines().any(|line| line.starts_with("linear") && line.ends_with("chosen")),
        "{printed}"
    );
    sandbox.run("sor predict model.parquet test.csv -o predictions.csv --events events.csv");
    assert_eq!(
        ["f1", "events", "false_alarms", "delay"]
            .map(|name| sandbox.metric("predictions.csv", name)),
        [1.0, 10.0, 0.0, 0.0]
    );
    assert!(sandbox.text("events.csv").lines().nth(1).unwrap().starts_with("0,37,48,hot,"));
    sandbox.write("later.csv", pump(2000..3000, 10.0, [0, 1, 2, 3]));
    sandbox.refuses("sor predict model.parquet later.csv -o p.csv", 0, &["\"heat\" has drifted"]);
}

#[test]
fn true_and_1_are_one_label_and_blanks_are_not_taken_for_missing() {
    let sandbox = pumps();
    sandbox.run(
        "sed 's/hot/True/; s/ok/False/' train.csv > words.csv; sed 's/hot/1/; s/ok/0/' test.csv > numbers.csv
         sor train words.csv --task detect --target state -o model.parquet; sor predict model.parquet numbers.csv -o p.parquet",
    );
    assert_eq!(sandbox.metric("p.parquet", "accuracy"), 1.0);
    sandbox.refuses("sed s/ok// train.csv > blank.csv; sor train blank.csv --task detect --target state -o m.parquet", 1, &["fill the blanks"]);
}

#[test]
fn a_forecast_continues_the_time_and_its_intervals_cover() {
    let sandbox = pumps();
    sandbox.run("sor train train.csv --horizon 6 --target flow -o model.parquet; sor predict model.parquet test.csv -o predictions.parquet");
    assert!(sandbox.metric("predictions.parquet", "nrmse") < 0.07);
    assert!((0.85..0.95).contains(&sandbox.metric("predictions.parquet", "coverage")));
    let future = sandbox.run("sor forecast model.parquet test.csv");
    assert!(future.lines().last().unwrap().starts_with("0,999,2024-03-03T02:05:00,6,"), "{future}");
}

#[test]
fn a_classifier_reads_a_long_table_and_a_stream_alike() {
    let sandbox = Sandbox::new();
    sandbox.run(
        "sor generate clips --patterns 2 --length 60 --sequences 40 -o - | sed 1s/sequence/clip/ > train.csv
         sor generate clips --patterns 2 --length 60 --sequences 200 --split test -o - | sed 1s/sequence/clip/ > test.csv
         sor train train.csv --task classify --sequence clip --target label -o model.parquet
         sor predict model.parquet test.csv -o batch.csv
         sor predict model.parquet - < test.csv > live.csv
         cmp <(cut -d, -f1-4 batch.csv) <(cut -d, -f1-4 live.csv)",
    );
    assert!(
        sandbox.metric("batch.csv", "accuracy") > 0.95
            && sandbox.metric("batch.csv", "rows") == 200.0
    );
}

#[test]
fn each_row_of_a_stream_is_answered_before_the_next_is_sent() {
    let sandbox = Sandbox::with_model();
    let (rows, batch) = (
        sandbox.run("sor import test.parquet -o -"),
        sandbox.run("sor predict model.parquet test.parquet"),
    );
    let mut child = sandbox
        .command("sor predict model.parquet -")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, mut answers) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    let numbers =
        |line: &str| line.split(',').filter_map(|cell| cell.parse().ok()).collect::<Vec<f64>>();
    for (index, (row, expected)) in rows.lines().zip(batch.lines()).enumerate().take(400) {
        writeln!(input, "{row}").unwrap();
        if index > 0 {
            let answer = answers.nth(usize::from(index == 1)).unwrap().unwrap();
            assert!(
                numbers(&answer).iter().zip(numbers(expected)).all(|(a, b)| (a - b).abs() < 1e-3)
                    && numbers(&answer).len() == 6
            );
        }
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn an_online_readout_can_be_saved_and_go_on() {
    let sandbox = Sandbox::with_model();
    sandbox.write(
        "online.toml",
        "[[layer]]\nkind = 'esn'\nunits = 20\n[readout]\nforgetting = 0.9995\n",
    );
    sandbox.run(
        "sor train train.parquet --spec online.toml -o online.parquet
         sor generate patterns --patterns 2 --seed 2 --steps 9000 -o - | sor predict online.parquet - --save later.parquet > /dev/null
         sor generate patterns --patterns 2 --seed 2 --steps 600 --split test -o other.parquet
         for model in online later; do sor predict $model.parquet other.parquet -o $model.csv; done",
    );
    assert!(sandbox.metric("later.csv", "nrmse") < 0.9 * sandbox.metric("online.csv", "nrmse"));
}

#[test]
fn hostile_names_and_labels_stay_text() {
    let sandbox = Sandbox::new();
    let text = pump(0..1500, 0.0, [0, 1, 2, 3])
        .replace("heat", "<script>h</script>")
        .replace("state", "=A1")
        .replace("hot", "\"=cmd|'<b>\"\"x\"");
    sandbox.write("a \"b\" <i>.csv", text);
    sandbox.run(
        "f='a \"b\" <i>'; sor train \"$f.csv\" --task detect --target =A1 -o model.parquet
         sor predict model.parquet \"$f.csv\" -o \"$f-p.csv\" --events events.csv
         sor report \"$f-p.csv\" \"$f.csv\" model.parquet -o report.html --figures figures
         cp \"$f-p.csv\" predictions.csv; cat figures/*.svg > figures.txt",
    );
    for page in ["report.html", "figures.txt"].map(|name| sandbox.text(name)) {
        assert!(
            ["<script", "<b>", "<i>"].iter().all(|tag| !page.contains(tag))
                && page.contains("&lt;b&gt;")
        );
    }
    for sheet in ["predictions.csv", "events.csv"].map(|name| sandbox.text(name)) {
        assert!(
            sheet.contains("'=cmd")
                && !sheet
                    .split([',', '\n'])
                    .any(|cell| cell.trim_start_matches('"').starts_with('='))
        );
    }
    assert_eq!(sandbox.metric("predictions.csv", "f1"), 1.0);
}
