//! Forecasters that feed themselves, and weights that users bring.

use crate::sandbox::{Sandbox, noise};

fn spectrum(sandbox: &Sandbox, options: &str) -> Vec<f64> {
    let printed = sandbox.run(&format!("sor inspect m.parquet {options}"));
    let line = printed.lines().find_map(|line| line.strip_prefix("Lyapunov spectrum")).unwrap();
    line.split_once(": ").unwrap().1.split(", ").map(|word| word.parse().unwrap()).collect()
}

#[test]
fn lorenz_runs_free_for_long_and_has_its_published_spectrum() {
    let sandbox = Sandbox::new();
    sandbox.run(
        "sor generate lorenz --steps 4000 -o train.parquet; sor generate lorenz --steps 6000 --split test -o test.parquet
         sor train train.parquet --horizon 20 -o m.parquet
         sor forecast m.parquet test.parquet --steps 2000 --every 500 -o p.parquet",
    );
    assert!(sandbox.metric("p.parquet", "valid_time") * 0.02 * 0.906 > 15.0);
    assert!(sandbox.numbers("p.parquet", "pred_u0").iter().all(|x| x.abs() < 22.0));
    assert!(sandbox.metric("p.parquet", "coverage") > 0.75);
    let found = spectrum(&sandbox, "--dt 0.02");
    assert!(found.iter().zip([0.906, 0.0, -14.57]).all(|(a, b)| (a - b).abs() < 0.1), "{found:?}");
}

#[test]
fn a_free_run_follows_its_known_controls() {
    let (sandbox, mut x) = (Sandbox::new(), 0.0f64);
    let rows = Vec::from_iter((0..2200).map(|n| {
        x = 0.8 * x - 0.1 * x.powi(3) + 0.3 * noise(n);
        (x, noise(n))
    }));
    let line = |(n, (x, u)): (usize, &(f64, f64))| {
        if n < 2000 { format!("{x},{u}\n") } else { format!(",{u}\n") }
    };
    sandbox.write(
        "plan.csv",
        format!("x,u\n{}", rows.iter().enumerate().map(line).collect::<String>()),
    );
    sandbox.run("sor train plan.csv --target x --known u --horizon 5 -o m.parquet; sor forecast m.parquet plan.csv --steps 200 -o p.parquet");
    let found = sandbox.numbers("p.parquet", "pred_x");
    assert!(
        found.len() == 200 && found.iter().zip(&rows[2000..]).all(|(a, b)| (a - b.0).abs() < 1e-6)
    );
}

#[test]
fn local_reservoirs_forecast_a_field_with_one_readout_or_many() {
    let sandbox = Sandbox::new();
    sandbox.run("for split in train test; do sor generate lorenz-96 --points 12 --steps 4000 --split $split -o $split.parquet; done");
    for shared in [true, false] {
        sandbox.write("s.toml", format!("feedback = true\n[local]\nwidth = 1\noverlap = 3\nshared = {shared}\n[[layer]]\nkind = 'delay'\nlags = 1\ndegree = 3"));
        sandbox.run("sor train train.parquet --horizon 1 --spec s.toml -o m.parquet; sor forecast m.parquet test.parquet --steps 100 --every 300 -o p.parquet");
        assert!(sandbox.metric("p.parquet", "valid_time") > 15.0, "{shared}");
    }
}

#[test]
fn given_weights_and_a_starting_state_follow_the_equation() {
    let sandbox = Sandbox::new();
    sandbox.write("w.csv", "0,0.5\n-0.5,0\n");
    sandbox.write("w_in.txt", "\"1\"\r,\r\"2\"\r");
    sandbox.write("s.toml", "standardize = false\nprecision = 'f64'\n[[layer]]\nkind = 'esn'\nleak = 1.0\nw = 'w.csv'\nw_in = 'w_in.txt'\nbias = \"0.1 0\\n\"\nstate = \"1 -1\\n\"");
    sandbox.write(
        "u.csv",
        format!("u\n{}", (0..400).map(|n| format!("{}\n", noise(n))).collect::<String>()),
    );
    let printed = sandbox.run("sor pretrain u.csv --spec s.toml -o r.parquet; sor states r.parquet u.csv -o x.parquet; sor inspect r.parquet");
    assert!(printed.contains("spectral radius: 0.5 in layer 1"), "{printed}");
    let mut x = [1.0f64, -1.0];
    for (n, found) in sandbox.numbers("x.parquet", "x1_1").into_iter().enumerate() {
        x = [(0.1 + noise(n) + 0.5 * x[1]).tanh(), (2.0 * noise(n) - 0.5 * x[0]).tanh()];
        assert!((found - x[1]).abs() < 1e-12, "step {n}");
    }
    sandbox.write("w_in.txt", "1 2\n3 4\n");
    sandbox.refuses(
        "sor pretrain u.csv --spec s.toml -o r.parquet",
        1,
        &["`w_in` is 2 x 2, where 2 x 1"],
    );
}

#[test]
fn a_run_that_would_explode_stays_bounded_and_says_so() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "x.csv",
        format!("x\n{}", (0..300).map(|n| format!("{}\n", 1.02f64.powi(n))).collect::<String>()),
    );
    sandbox.write("s.toml", "feedback = true\nprecision = 'f64'");
    let said = sandbox.run("sor train x.csv --horizon 1 --spec s.toml -o m.parquet; sor forecast m.parquet x.csv --steps 5000 -o p.parquet 2>&1");
    assert!(
        said.contains("sits on its bounds")
            && sandbox.numbers("p.parquet", "pred_x").iter().all(|x| *x < 500.0),
        "{said}"
    );
}
