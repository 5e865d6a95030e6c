//! Exported C, held to `sor predict`.

use crate::sandbox::{Sandbox, noise};

/// Reads rows of `time, inputs...`, and prints each decision and its outputs.
const DRIVER: &str = r#"
#include <stdio.h>
#include "net.h"
static net_state state;
static float rows[4000][NET_INPUTS], outputs[NET_OUTPUTS];
static double times[4000];
static void show(int decision, const float *values) {
    printf("%d", decision);
    for (int k = 0; k < NET_OUTPUTS; k++) printf(" %.9g", values[k]);
    puts("");
}
int main(void) {
    int count = 0, decision;
    for (; scanf("%lf", &times[count]) == 1; count++)
        for (int k = 0; k < NET_INPUTS; k++) if (scanf("%f", &rows[count][k]) != 1) return 1;
    for (int n = count; n < 4000; n++) for (int k = 0; k < NET_INPUTS; k++) rows[n][k] = NAN;
    for (int n = 0; n < count; n++) {
        if (n % LENGTH == 0) net_reset(&state);
        state.time = times[n];
        decision = net_step(&state, rows[n], WHOLE && (n + 1) % LENGTH ? 0 : outputs);
        if (!isnan(outputs[0]) && !(WHOLE && (n + 1) % LENGTH)) show(decision, outputs);
#ifdef NET_HORIZON
        static float lower[NET_OUTPUTS], upper[NET_OUTPUTS];
        net_interval(&state, outputs, lower, upper);
        show(0, upper);
#endif
#ifdef NET_LATE
        while ((n + 1) % LENGTH == 0 && (decision = net_finish(&state, outputs)) >= 0) show(decision, outputs);
#endif
    }
    fprintf(stderr, "%d", (int)sizeof state);
}
"#;
const STRICT: &str = "-std=c99 -pedantic -Wall -Wextra -Werror";

#[derive(Clone, Copy, PartialEq, Debug)]
enum Task {
    Regress,
    Detect,
    Classify,
    RegressSequences,
    Forecast,
    Known,
    Anomaly,
}
const TASKS: [Task; 7] = [
    Task::Regress,
    Task::Detect,
    Task::Classify,
    Task::RegressSequences,
    Task::Forecast,
    Task::Known,
    Task::Anomaly,
];

/// Choices that depend on a seed alone.
struct Draws(usize);

impl Draws {
    fn of<T: Copy>(&mut self, options: &[T]) -> T {
        self.0 += 1;
        options[(noise(self.0).abs() * 1e4) as usize % options.len()]
    }

    fn spec(&mut self, task: Task) -> String {
        let (whole, readouts): (&[&str], &[&str]) = match task {
            Task::Regress => (
                &["", "feedback = true", "standardize = false"],
                &["", "loss = 'margin'", "layers = 'top'", "standardize = true"],
            ),
            Task::Detect => (&[""], &["opening = true", "loss = 'margin'", "input = false"]),
            Task::Forecast => (
                &[
                    "",
                    "per_column = true",
                    "feedback = true",
                    "[history]",
                    "[history]\nlog = true\nadjust = true\nstart = 'smooth'",
                    "[history]\nstart = 'season'",
                    "feedback = true\n[local]\nwidth = 1\noverlap = 1\nshared = false",
                ],
                &["", "input = false", "layers = 'top'"],
            ),
            Task::Known => (&["feedback = true", "[history]", "[history]\nadjust = true"], &[""]),
            _ => (&[""], &["", "input = false", "layers = 'top'"]),
        };
        let mut spec = format!("precision = '{}'\n{}\n", self.of(&["f32", "f64"]), self.of(whole));
        for _ in 0..self.of(&[1, 2]) {
            let kind = self.of(&[
                "'esn'\nunits = 7", "'esn'\nunits = 5\ntopology = 'orthogonal'\nleak = 0.8", "'esn'\nunits = 3\nactivation = 'identity'\nspectral_radius = 0.5\nstate = \"1 2 3\\n\"",
                "'sor'\nunits = 6", "'delay'\nlags = 3", "'delay'\nlags = 1\ndegree = 2\nsource = 0", "'pool'\nspans = 1\nsource = 0", "'pool'\nspans = 2\nstatistics = 'trend'", "'pool'\nspans = 1\nstatistics = 'scaled'", "'pool'\nstatistics = 'mean'",
            ]);
            let (view, copies) =
                (self.of(&["value", "difference", "both", "mean", "mixed"]), self.of(&[1, 2]));
            spec += &format!(
                "[[layer]]\nkind = {kind}\nview = '{view}'\ncopies = {copies}\ndilation = {}\nsquash = {}\n",
                self.of(&[1, 3]),
                self.of(&[false, true])
            );
        }
        format!(
            "{spec}[readout]\n{}\n{}\n",
            self.of(readouts),
            if task == Task::Anomaly { "" } else { "ridge = 3.0" }
        )
    }
}

/// Hourly rows of three inputs with gaps and a logger's code, as CSV and as the driver reads them.
fn data(task: Task, first: usize, length: usize) -> (String, String) {
    let (mut csv, mut plain) = (String::from("sequence,time,a,b,c,y\n"), String::new());
    for n in first..first + 1200 {
        let (sequence, time) = (n / length, 1_700_000_000 / 3600 * 3600 + 3600 * n);
        let wave = |k: usize, n: usize| {
            (5.0 + (n as f64 * std::f64::consts::TAU / [24.0, 9.0, 31.0][k]).sin()
                * (1 + sequence % 2) as f64
                + 0.3 * noise(3 * n + k)) as f32
        };
        let inputs = [0, 1, 2].map(|k| match (n % 97, k) {
            (50, 1) => "NaN".into(),
            (70, 0) => "-9999".into(),
            _ => f64::from(wave(k, n)).to_string(),
        });
        let y = match task {
            Task::Detect => {
                ["high", "none", "none", "up"][((wave(0, n) - 2.7).max(0.0) as usize).min(3)].into()
            }
            Task::Classify | Task::RegressSequences => (sequence % 2).to_string(),
            _ => (wave(0, n.max(2) - 2) * wave(1, n)).min(30.0).to_string(),
        };
        csv += &format!("{sequence},{time},{},{y}\n", inputs.join(","));
        plain += &format!("{time} {}\n", inputs.join(" "));
    }
    (csv, plain)
}

fn check(task: Task, spec: Option<&str>, more: &str) {
    let (sandbox, is_whole) =
        (Sandbox::new(), matches!(task, Task::Classify | Task::RegressSequences));
    let length = if is_whole { 40 } else { 600 };
    let ((train, _), (test, plain)) = (data(task, 0, length), data(task, 1200, length));
    [
        ("train.csv", &*train),
        ("test.csv", &test),
        ("rows", &plain),
        ("main.c", DRIVER),
        ("spec.toml", spec.unwrap_or("")),
    ]
    .iter()
    .for_each(|(name, text)| sandbox.write(name, text));
    let (options, columns): (_, &[&str]) = match task {
        Task::Regress => ("--target y", &["pred_y"]),
        Task::RegressSequences => ("--target y --per-sequence", &["pred_y"]),
        Task::Detect => ("--target y --task detect", &["score_none", "score_high", "score_up"]),
        Task::Classify => ("--target y --task classify", &["score_0", "score_1"]),
        Task::Forecast => ("--horizon 3", &["pred_a", "pred_b", "pred_c"]),
        Task::Known => ("--horizon 3 --target a --known b", &["pred_a"]),
        Task::Anomaly => ("--task anomaly --false-alarms 50", &["score_anomaly"]),
    };
    let stated = sandbox.run(&format!(
        "sor train train.csv --input a,b,c --time time {options} {more} {} -o m.parquet > /dev/null
         sor predict m.parquet test.csv -o p.parquet
         sor export m.parquet -o net.h
         cc {STRICT} -DLENGTH={length} -DWHOLE={} main.c -lm && ./a.out < rows > found 2> size",
        spec.map_or("", |_| "--spec spec.toml"),
        u8::from(is_whole)
    ));
    assert!(stated.contains(&format!("RAM: {} bytes", sandbox.text("size"))), "{stated} {spec:?}");

    let found = Vec::from_iter(
        sandbox
            .text("found")
            .lines()
            .map(|line| Vec::from_iter(line.split(' ').map(|word| word.parse::<f64>().unwrap()))),
    );
    let is_forecast = matches!(task, Task::Forecast | Task::Known);
    for (offset, prefix) in
        [(0, "pred_"), (1, "upper_")].into_iter().take(1 + usize::from(is_forecast))
    {
        let expected = Vec::from_iter(
            columns.iter().map(|name| sandbox.numbers("p.parquet", &name.replace("pred_", prefix))),
        );
        let values = Vec::from_iter(
            found
                .iter()
                .skip(offset)
                .step_by(1 + usize::from(is_forecast))
                .flat_map(|row| &row[1..]),
        );
        assert_eq!(values.len(), columns.len() * expected[0].len(), "{task:?} {spec:?}");
        // The driver's known inputs run on into the next sequence, where those of `predict` end.
        let is_judged = |k: &usize| task != Task::Known || k / 3 % length < length - 3;
        let errors = (0..values.len())
            .filter(is_judged)
            .map(|k| (expected[k % columns.len()][k / columns.len()], values[k]))
            .map(|(a, b)| (a - b).abs() / (1.0 + a.abs()));
        let (mean, worst) = errors.fold((0.0, 0.0f64), |(mean, worst), error| {
            (mean + error / values.len() as f64, worst.max(error))
        });
        assert!(
            mean < 3e-4 && worst < 0.03,
            "{task:?}, {prefix}: off by {mean}, and at worst {worst}, with\n{}",
            spec.unwrap_or("")
        );
    }
    let (table, names) = (
        sandbox.table("p.parquet"),
        Vec::from_iter(columns.iter().filter_map(|name| name.strip_prefix("score_"))),
    );
    if !names.is_empty() {
        let (column, names) = if task == Task::Anomaly {
            ("pred_anomaly", vec!["0", "1"])
        } else {
            ("pred_y", names)
        };
        let wrong = table
            .cells(column)
            .zip(&found)
            .filter(|(cell, row)| cell.to_string() != names[row[0] as usize])
            .count();
        assert!(wrong <= found.len() / 200, "{task:?}: {wrong} other decisions, with {spec:?}");
    }
}

#[test]
fn random_specs_of_every_task_give_what_predict_does() {
    for seed in 0..63 {
        let task = if seed < 49 { TASKS[seed % 7] } else { Task::Forecast };
        check(task, Some(&Draws(1000 * seed).spec(task)), "");
    }
}

#[test]
fn so_do_the_defaults_with_their_blends() {
    TASKS.into_iter().for_each(|task| check(task, None, ""));
}

#[test]
fn a_budget_is_kept_or_refused() {
    let sandbox = Sandbox::with_model();
    sandbox.run("sor generate clips --sequences 60 -o clips.parquet");
    for options in [
        "train.parquet",
        "train.parquet --task detect",
        "train.parquet --task anomaly",
        "train.parquet --horizon 5",
        "clips.parquet",
    ] {
        let stated = sandbox.run(&format!("sor train {options} --max-size 32kB -o m.parquet > /dev/null; sor export m.parquet -o net.h"));
        let bytes: usize =
            stated.split(' ').filter_map(|word| word.parse::<usize>().ok()).take(2).sum();
        assert!((8000..=32_000).contains(&bytes), "{options}: {stated}");
    }
    sandbox.refuses(
        "sor train train.parquet --max-size 1kB -o m.parquet",
        1,
        &["fits in 1000 bytes"],
    );
    sandbox.refuses(
        "sor train train.parquet --spec esn.toml --max-size 1kB -o m.parquet",
        1,
        &["only 1000"],
    );
}

#[test]
fn names_stay_text_and_a_model_that_learns_is_refused() {
    let (sandbox, name) = (Sandbox::with_model(), "*/ net_é??/\\ @names\"");
    let rows: String = (0..200).map(|n| format!("{},{}\n", noise(n), noise(n + 1))).collect();
    sandbox.write("odd.csv", format!("\"{}\",y\n{rows}", name.replace('"', "\"\"")));
    sandbox.write("main.c", "#include <stdio.h>\n#include \"net.h\"\nint main(void) { const char *names[] = PUMP_INPUT_NAMES; fputs(names[0], stdout); }");
    let printed = sandbox.run(&format!("sor train odd.csv --target y --spec esn.toml -o m.parquet > /dev/null; sor export m.parquet --prefix pump -o net.h > /dev/null; cc {STRICT} main.c -lm; ./a.out"));
    assert_eq!(printed, name);
    sandbox.run("echo -e '[readout]\\nforgetting = 0.99' >> esn.toml; sor train train.parquet --spec esn.toml -o m.parquet");
    sandbox.refuses("sor export m.parquet -o net.h", 1, &["goes on learning"]);
}

#[test]
#[ignore = "needs gcc-arm-none-eabi, libnewlib-arm-none-eabi and qemu-system-arm"]
fn a_detector_runs_on_a_cortex_m4_within_its_stated_size() {
    let sandbox = Sandbox::with_model();
    let stated = sandbox.run("sor train train.parquet --task detect --max-size 32kB -o m.parquet > /dev/null; sor export m.parquet -o net.h");
    let columns = ["u0", "u1", "u2"].map(|name| sandbox.numbers("test.parquet", name));
    sandbox.write(
        "rows.h",
        (0..300)
            .map(|n| format!("{{{}, {}, {}}},\n", columns[0][n], columns[1][n], columns[2][n]))
            .collect::<String>(),
    );
    let printed = sandbox.run(
        "arm='arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 -Os -std=c99'
         $arm -x c -c net.h -o net.o; arm-none-eabi-size net.o | awk 'NR == 2 { print $1 }'
         $arm -I. --specs=rdimon.specs -Wl,--section-start=.vectors=0 $ROOT/tests/cortex_m.c -lm -o firmware
         timeout 60 qemu-system-arm -M mps2-an386 -nographic -semihosting -kernel firmware
         sor predict m.parquet test.parquet -o p.parquet",
    );
    let found = Vec::from_iter(printed.lines().map(|line| line.parse::<f64>().unwrap()));
    let flash: f64 = stated.split(' ').nth(2).unwrap().parse().unwrap();
    assert!((0.75 * flash..=flash).contains(&found[0]), "{} bytes, and stated: {stated}", found[0]);
    assert!(
        found.len() == 301
            && found[1..]
                .iter()
                .zip(sandbox.numbers("p.parquet", "score_y0"))
                .all(|(a, b)| (a - b).abs() < 1e-3)
    );
}
