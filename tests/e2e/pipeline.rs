//! The stages from generated data to a report.

use crate::sandbox::Sandbox;

const STACK: &str = "[[layer]]\nkind = 'sor'\nunits = 21\n[[layer]]\nkind = 'esn'\nunits = 30\n";

#[test]
fn every_output_has_the_same_bytes_for_any_thread_count() {
    let sandbox = Sandbox::new();
    sandbox.write("stack.toml", STACK);
    sandbox.write("grid.toml", STACK.replace("30", "[10, 30]"));
    sandbox.run(
        "for n in 1 3; do mkdir $n; cd $n; s=\"sor --threads $n\"
           $s generate patterns --steps 70000 -o data.parquet
           $s pretrain data.parquet --spec ../stack.toml -o reservoir.parquet
           $s train data.parquet --from reservoir.parquet -o model.parquet
           $s states reservoir.parquet data.parquet -o states.parquet
           $s predict model.parquet data.parquet -o predictions.parquet
           $s evaluate predictions.parquet -o metrics.parquet
           $s sweep data.parquet --spec ../grid.toml -o trials.parquet
           $s inspect model.parquet --data data.parquet -o diagnostics.parquet
           $s report *.parquet -o report.html
           $s generate clips --sequences 400 -o clips.csv
           $s import clips.csv --target label -o clips.parquet
           $s train clips.parquet --task classify -o classifier.parquet
           $s predict classifier.parquet clips.csv -o classes.csv
         cd ..; done
         diff -r 1 3",
    );
}

#[test]
fn pretraining_and_then_fitting_is_training() {
    let sandbox = Sandbox::with_model();
    sandbox.write("stack.toml", STACK);
    sandbox.run(
        "sor pretrain train.parquet --spec stack.toml -o reservoir.parquet
         sor train train.parquet --from reservoir.parquet -o a.parquet
         sor train train.parquet --spec stack.toml -o b.parquet
         cmp <(sor predict a.parquet test.parquet) <(sor predict b.parquet test.parquet)",
    );
}

/// More rows than are kept in memory, in three forms that are read in different sizes.
#[test]
fn results_do_not_depend_on_how_the_data_is_read() {
    let sandbox = Sandbox::with_model();
    sandbox.run(
        "sor generate patterns --patterns 2 --steps 560000 -o long.parquet
         sor import long.parquet -o long.csv
         sor import long.csv --target 'y*' -o again.parquet
         for data in long.parquet 'long.csv --target y*' again.parquet; do
           sor train $data --spec esn.toml -o model.parquet > /dev/null
           sor predict model.parquet ${data%% *} | cksum
         done | uniq | test $(wc -l) = 1",
    );
}

#[test]
fn states_follow_from_the_stored_arrays() {
    let sandbox = Sandbox::with_model();
    sandbox.run("sor states model.parquet test.parquet -o states.parquet; sor predict model.parquet test.parquet -o predictions.parquet");
    let arrays = sor_table::decode_arrays(
        "model".as_ref(),
        sandbox.read("model.parquet"),
        &sor_store::KINDS,
    )
    .unwrap()
    .1;
    let array = |name: &str| &arrays.iter().find(|array| array.name == name).unwrap().values;
    let inputs = ["u0", "u1", "u2"].map(|name| sandbox.numbers("test.parquet", name));
    let (unit, predicted) = (
        sandbox.numbers("states.parquet", "x1_7"),
        sandbox.numbers("predictions.parquet", "pred_y1"),
    );
    let dot = |weights: &[f64], values: &[f64]| {
        weights.iter().zip(values).map(|(w, v)| w * v).sum::<f64>()
    };
    let mut x = vec![0.0; 20];
    for n in 0..3000 {
        let u: Vec<f64> = (0..3)
            .map(|c| (inputs[c][n] - array("input_mean")[c]) / array("input_deviation")[c])
            .collect();
        let drive = |i: usize| {
            dot(&array("w_in")[4 * i..], &[&[1.0], &u[..]].concat())
                + dot(&array("w")[20 * i..], &x)
        };
        x = (0..20).map(|i| 0.5 * x[i] + 0.5 * drive(i).tanh()).collect();
        let y = array("target_mean")[1]
            + array("target_scale")[1]
                * dot(&array("w_out")[24..], &[&[1.0], &x[..], &u[..]].concat());
        assert!((x[7] - unit[n]).abs() < 1e-5 && (y - predicted[n]).abs() < 1e-3, "step {n}");
    }
}

#[test]
fn every_command_has_an_example_and_every_shell_its_completions() {
    let sandbox = Sandbox::new();
    for command in "generate import pretrain train states predict forecast evaluate sweep merge tune report inspect".split(' ') {
        assert!(sandbox.run(&format!("sor {command} --help")).contains(&format!("\n  sor {command} ")));
    }
    for shell in ["bash", "zsh", "fish"] {
        assert!(sandbox.run(&format!("sor completions {shell}")).contains("horizon"));
    }
}

#[test]
fn without_a_terminal_quiet_commands_say_nothing() {
    let sandbox = Sandbox::with_model();
    let output = sandbox.attempt("sor -q pretrain train.parquet --spec esn.toml -o r.parquet; sor predict model.parquet test.parquet -o p.parquet");
    assert_eq!((output.status.code(), output.stdout, output.stderr), (Some(0), vec![], vec![]));
}

#[test]
fn long_files_give_the_same_bytes_on_one_thread_and_on_every_cpu() {
    let sandbox = Sandbox::new();
    let layers =
        "[[layer]]\nkind = 'esn'\nunits = 20\nleak = 0.1\n[[layer]]\nkind = 'pool'\nspans = 1";
    sandbox.write("spec.toml", layers);
    sandbox.run(
        "sor generate patterns --steps 296700 -o long.parquet
         sor generate clips --sequences 4000 -o clips.parquet
         for n in 1 40; do mkdir $n; s=\"sor --threads $n\"
           $s train long.parquet --spec spec.toml -o $n/values.parquet
           $s predict $n/values.parquet long.parquet -o $n/outputs.parquet
           $s train clips.parquet --task detect --spec spec.toml -o $n/labels.parquet
           $s predict $n/labels.parquet clips.parquet -o $n/events.parquet
         done
         diff -r 1 40",
    );
}
