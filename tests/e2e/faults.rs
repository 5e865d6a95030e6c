//! Bad input and bad luck: each gets a clear error, and destroys nothing.

use crate::sandbox::Sandbox;

/// Starts a long write to `out.parquet`, and waits until part of it is on disk.
const WRITING: &str = "$reset sor generate patterns --steps 200000000 -o out.parquet & until test -s .out.parquet.partial; do sleep 0.01; done";

fn with_old_output() -> Sandbox {
    let sandbox = Sandbox::with_model();
    sandbox.write("out.parquet", "old");
    sandbox
}

#[test]
fn bad_files_are_named_and_leave_the_output_alone() {
    let sandbox = with_old_output();
    sandbox.write("leak.toml", "[[layer]]\nkind = 'esn'\nleak = 1.5\n");
    sandbox.write("typo.toml", "[[layer]]\nkind = 'esn'\nunit = 5\n");
    sandbox.write("short.csv", "u0,u1\n1,2\n5,3\n");
    sandbox.write("infinite.csv", "u0,u1,u2\n1,2,3\n1,-inf,3\n");
    sandbox.run("head -c 3000 model.parquet > cut.parquet");
    for (command, causes) in [
        ("train train.parquet --spec leak.toml", ["leak.toml", "`leak` is 1.5"]),
        ("sweep train.parquet --spec typo.toml", ["typo.toml", "unknown key `unit`"]),
        ("train train.parquet --target z", ["train.parquet", "no column \"z\""]),
        ("train short.csv", ["short.csv", "--target"]),
        ("predict model.parquet short.csv", ["short.csv", "no column \"u2\""]),
        ("predict model.parquet infinite.csv", ["infinite.csv, line 3", "infinite"]),
        ("predict cut.parquet test.parquet", ["cut.parquet", "truncated"]),
        (
            "predict test.parquet model.parquet",
            ["test.parquet", "is a dataset file, where a model file is needed"],
        ),
        ("states model.parquet model.parquet", ["model.parquet", "where a dataset file is needed"]),
        ("evaluate model.parquet", ["model.parquet", "where a predictions file is needed"]),
        ("forecast model.parquet test.parquet", ["model.parquet", "cannot forecast"]),
        ("import absent.csv", ["absent.csv", "No such file"]),
    ] {
        sandbox.refuses(&format!("sor {command} -o out.parquet"), 1, &causes);
    }
    for command in [
        "train",
        "train train.parquet --task detect --horizon 2",
        "generate patterns --warp 2",
        "sweep a --spec b --shard 3/2",
    ] {
        sandbox.refuses(&format!("sor {command} -o out.parquet"), 2, &["error"]);
    }
    assert_eq!(
        (sandbox.text("out.parquet"), sandbox.run("ls -A | grep -c partial || true")),
        ("old".into(), "0\n".into())
    );
}

#[test]
fn a_killed_write_leaves_the_old_output_and_the_next_run_cleans_up() {
    let sandbox = with_old_output();
    for signal in ["KILL", "INT", "TERM"] {
        // A background job ignores SIGINT unless it has job control, and so does all that it starts.
        sandbox.run(&format!(
            "set -m; reset=$(env --default-signal echo env --default-signal || true)
             rm -f .out.parquet.partial; {WRITING}; kill -{signal} $!; ! wait $!"
        ));
        assert_eq!(sandbox.text("out.parquet"), "old");
    }
    sandbox.refuses("sor inspect .out.parquet.partial", 1, &["truncated"]);
    sandbox.run("sor generate narma --steps 9 -o out.parquet; test ! -e .out.parquet.partial; sor inspect out.parquet");
}

#[test]
fn a_full_disk_or_an_unwritable_place_is_an_error() {
    let sandbox = with_old_output();
    sandbox.refuses(
        "trap '' XFSZ; ulimit -f 20; sor predict model.parquet test.parquet -o out.parquet",
        1,
        &["out.parquet: cannot be written"],
    );
    sandbox.refuses(
        "sor predict model.parquet test.parquet -o absent/out.parquet",
        1,
        &["absent/out.parquet: cannot be written"],
    );
    if cfg!(target_os = "linux") {
        sandbox.refuses(
            "sor predict model.parquet test.parquet -o /dev/full",
            1,
            &["No space left"],
        );
        sandbox.refuses(
            "sor predict model.parquet test.parquet -o /proc/out.parquet",
            1,
            &["/proc/out.parquet: cannot be written"],
        );
    }
    assert_eq!(sandbox.text("out.parquet"), "old");
}

#[test]
fn runs_with_one_output_leave_one_whole_result() {
    Sandbox::new().run(
        "for seed in 1 2 3 4; do sor generate patterns --seed $seed -o $seed.parquet; done
         for seed in 1 2 3 4; do sor generate patterns --seed $seed -o out.parquet & pids=\"$pids $!\"; done
         for pid in $pids; do wait $pid; done
         for seed in 1 2 3 4; do cmp -s $seed.parquet out.parquet && exit 0; done; exit 1",
    );
}

#[test]
fn an_input_is_never_overwritten() {
    let sandbox = Sandbox::with_model();
    let before = sandbox.run("ln -s test.parquet link.parquet; mkdir parts; cp test.parquet parts; cksum *.parquet esn.toml");
    for command in [
        "predict model.parquet test.parquet -o ./link.parquet",
        "predict model.parquet test.parquet -o model.parquet",
        "predict model.parquet parts -o parts/more.parquet",
        "train train.parquet --spec esn.toml -o esn.toml",
        "report model.parquet -o model.parquet",
    ] {
        sandbox.refuses(&format!("sor {command}"), 1, &["would overwrite the input"]);
    }
    assert_eq!(sandbox.run("cksum *.parquet esn.toml"), before);
}

#[test]
fn a_closed_pipe_is_success() {
    let output = Sandbox::with_model().attempt(
        "sor predict model.parquet test.parquet | head -1; sor generate lorenz -o - | head -1",
    );
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

#[test]
fn sizes_past_the_limits_are_refused_under_a_memory_cap() {
    let sandbox = Sandbox::with_model();
    let list = format!("[{}]", vec!["0.5"; 200].join(", "));
    sandbox.write("units.toml", "[[layer]]\nkind = 'sor'\nunits = 500000\n");
    sandbox.write("layers.toml", "[[layer]]\nkind = 'sor'\nrepeat = 1000000\n");
    sandbox.write("features.toml", "[[layer]]\nkind = 'esn'\nunits = 100\ncopies = 600\n");
    sandbox.write(
        "grid.toml",
        format!("[[layer]]\nkind = 'sor'\nleak = {list}\nbeta = {list}\nalpha = {list}\n"),
    );
    sandbox.write("wide.csv", "1,".repeat(3_000_000));
    sandbox.write("line.csv", format!("a,b\n1,2\n{}", "7".repeat(70 << 20)));
    for command in [
        "train train.parquet --spec units.toml",
        "pretrain train.parquet --spec layers.toml",
        "train train.parquet --spec features.toml",
        "sweep train.parquet --spec grid.toml",
        "train train.parquet --horizon 2000000",
        "import wide.csv",
        "import line.csv",
    ] {
        sandbox.refuses(
            &format!("ulimit -v 1500000 || true; sor --threads 2 {command} -o out.parquet"),
            1,
            &["B of memory"],
        );
    }
}

#[test]
fn damage_anywhere_in_a_parquet_file_is_survived() {
    let sandbox = Sandbox::with_model();
    sandbox.run("sor generate patterns --patterns 2 --steps 30 -o small.parquet");
    for (name, command) in [
        ("model.parquet", "predict damaged.parquet small.parquet"),
        ("small.parquet", "predict model.parquet damaged.parquet"),
    ] {
        let whole = sandbox.read(name);
        for place in (0..whole.len()).step_by(whole.len() / 150) {
            let mut damaged = whole.clone();
            damaged[place] ^= 0xa5;
            sandbox.write("damaged.parquet", damaged);
            let output = sandbox.attempt(&format!("sor {command}"));
            let message = String::from_utf8_lossy(&output.stderr);
            assert!(
                matches!(output.status.code(), Some(0 | 1))
                    && !message.contains("panicked")
                    && !message.contains("a bug"),
                "byte {place} of {name}: {message}"
            );
        }
    }
}
