//! The Makefile as a cache, and its pipelines at a small size.

use crate::sandbox::Sandbox;

fn checkout() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run("cp -r $ROOT/Makefile $ROOT/pipelines .; cp $(command -v sor) program");
    sandbox
}

/// The files that `make` with `arguments` writes through sor's visible recipes.
fn rebuilt(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    let printed = sandbox.run(&format!("make -j3 SOR=./program {arguments}"));
    let mut files: Vec<_> = printed
        .lines()
        .filter_map(|line| Some(line.split_once(" -o data/")?.1.split(' ').next()?.to_owned()))
        .collect();
    files.sort();
    files
}

#[test]
fn the_demonstration_holds_its_claims() {
    let sandbox = checkout();
    let printed = sandbox.run("make -j2 SOR=./program");
    assert_eq!(printed.lines().filter(|line| line.ends_with("  holds")).count(), 3, "{printed}");
    assert!(
        sandbox.text("data/demo/report.html").matches("<svg").count() >= 4
            && sandbox.text("data/demo/figures/lattice.svg").starts_with("<svg")
    );
}

#[test]
fn just_what_is_stale_is_rebuilt() {
    let (sandbox, small) = (checkout(), "DEMO_STEPS=1500 DEMO_SEEDS=1");
    let all = rebuilt(&sandbox, small);
    sandbox.run(&format!("make -q SOR=./program {small}"));

    sandbox.run("sed -i.old 's/units = 50/units = 40/' pipelines/demo/esn.toml");
    assert_eq!(rebuilt(&sandbox, small), ["demo/seed-1/esn.trials.parquet"]);
    assert!(
        rebuilt(&sandbox, "DEMO_STEPS=1500 DEMO_SEEDS='1 2'")
            .iter()
            .all(|file| file.starts_with("demo/seed-2/"))
    );
    let two_seeds = sandbox.read("data/demo/report.html");
    assert!(
        rebuilt(&sandbox, small).is_empty() && sandbox.read("data/demo/report.html") != two_seeds
    );
    assert_eq!(rebuilt(&sandbox, "DEMO_STEPS=1600 DEMO_SEEDS=1"), all);
    assert_eq!(rebuilt(&sandbox, small), all);
    sandbox.run("echo >> program; touch -t 200001010000 program");
    assert_eq!(rebuilt(&sandbox, small), all);
}

#[test]
fn a_job_that_did_not_run_fails_its_target() {
    checkout().refuses(
        "make SOR=./program DEMO_STEPS=1500 DEMO_SEEDS=1 RUN=true",
        2,
        &["trials.parquet"],
    );
}

#[test]
fn the_paper_runs_at_a_small_size_and_resumes_at_a_lost_shard() {
    let sandbox = checkout();
    let glyph = |k: usize| {
        (0..256)
            .map(|pixel| if (pixel * (k % 10 + 3) + k / 10) % 13 < 4 { " 1" } else { " -1" })
            .collect::<String>()
    };
    sandbox.write(
        "glyphs.txt",
        (0..40).map(|k| format!("{}{}\n", k % 10, glyph(k))).collect::<String>(),
    );
    let small = "INSTANCES='1 2' PATTERN_STEPS=600 USPS_STEPS=600 SHARDS=2";
    assert!(
        !rebuilt(&sandbox, &format!("paper-synthetic {small}"))
            .iter()
            .any(|file| file.contains("usps"))
    );
    let paper = format!("paper {small} USPS=glyphs.txt");
    rebuilt(&sandbox, &paper);
    let (report, lost) = (
        sandbox.read("data/paper/report.html"),
        "paper/instance-2/patterns3.som.shard-2-of-2.parquet",
    );
    assert_eq!(sandbox.table("data/paper/trials/usps.esn.parquet").rows().len(), 2 * 512);
    assert!(sandbox.text("data/paper/claims.md").lines().count() > 20);

    sandbox.run(&format!("rm data/{lost}"));
    assert_eq!(
        rebuilt(&sandbox, &paper)
            .into_iter()
            .filter(|file| !file.contains("recognition"))
            .collect::<Vec<_>>(),
        [lost]
    );
    assert!(sandbox.read("data/paper/report.html") == report);
}

#[test]
fn a_failed_download_names_both_ways_out() {
    checkout().refuses(
        "make SOR=./program figure1 usps_urls=file:///absent",
        2,
        &["USPS=", "usps-from-pypi"],
    );
}

#[test]
fn each_tasks_pipeline_runs_and_help_lists_it() {
    let sandbox = checkout();
    let help =
        sandbox.run("make -j2 SOR=./program detect classify forecast > /dev/null; make help");
    for (task, metric, least) in
        [("detect", "f1", 0.8), ("classify", "accuracy", 0.8), ("forecast", "coverage", 0.8)]
    {
        assert!(
            help.contains(&format!("\n  {task} "))
                && sandbox.text(&format!("data/{task}/report.html")).contains("<svg")
        );
        assert!(
            sandbox.metric(&format!("data/{task}/predictions.parquet"), metric) > least,
            "{task}"
        );
    }
}

#[test]
fn every_spec_of_the_long_pipelines_is_valid() {
    checkout().run(
        "sor generate patterns --steps 700 -o small.parquet
         for spec in pipelines/beyond/grids/*.toml; do
             sor sweep small.parquet --test small.parquet --spec $spec $(grep -q free_run $spec && echo --horizon 1) --shard 1/99 -o trials.csv 2> said
             test $(wc -l < trials.csv) -gt 1 && ! grep failed said || exit 1
         done
         make -n SOR=./program beyond > /dev/null",
    );
}

#[test]
fn a_new_part_or_an_older_file_is_noticed_and_one_from_the_future_is_used() {
    let (sandbox, own) =
        (checkout(), "forecast FORECAST_TRAIN=parts FORECAST_TEST=parts FORECAST_OPTIONS=");
    let part = |steps: usize, name: &str| {
        format!(
            "sor generate narma --steps {steps} -o new.parquet; touch -t 200001010000 new.parquet; mv new.parquet parts/a/{name}.parquet"
        )
    };
    sandbox.run(&format!("mkdir -p parts/a; {}", part(200, "part-0")));
    let all = rebuilt(&sandbox, own);
    assert!(all.len() == 3 && rebuilt(&sandbox, own).is_empty());
    for change in [part(210, "part-0"), part(220, "part-1")] {
        sandbox.run(&change);
        assert_eq!(rebuilt(&sandbox, own), all);
    }
    sandbox.run("touch -t 209901010000 parts");
    assert_eq!(rebuilt(&sandbox, &format!("{own} RUN=env")), all);
}
