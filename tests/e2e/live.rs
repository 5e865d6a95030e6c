//! Standard input as a service meets it.

use crate::sandbox::Sandbox;

fn with_detector() -> Sandbox {
    let sandbox = Sandbox::with_model();
    sandbox.run(
        "sor train train.parquet --task detect --spec esn.toml -o detector.parquet
         sor import test.parquet -o - | cut -d, -f3-5 > rows.csv; sor predict model.parquet - < rows.csv > whole.csv",
    );
    sandbox
}

#[test]
fn a_bad_row_is_reported_and_passed_over() {
    let sandbox = with_detector();
    sandbox.refuses(
        "sed '50a 1,oops,2\n90a 3' rows.csv | sor predict model.parquet - > p.csv",
        0,
        &["line 51", "line 92"],
    );
    assert_eq!(sandbox.text("p.csv"), sandbox.text("whole.csv"));
}

#[test]
fn devices_that_take_turns_each_have_their_own_state() {
    let sandbox = with_detector();
    sandbox.run(
        "(echo sequence,u0,u1,u2; paste -d '\\n' <(sed '1d; s/^/0,/' rows.csv) <(sed '1d; s/^/b,/' rows.csv | sort)) > turns.csv
         sor predict model.parquet - < turns.csv | grep -v ^b > p.csv",
    );
    let apart = sandbox
        .numbers("p.csv", "pred_y1")
        .into_iter()
        .zip(sandbox.numbers("whole.csv", "pred_y1"))
        .map(|(a, b)| (a - b).abs());
    assert_eq!(apart.filter(|distance| *distance < 1e-4).count(), 3000);
}

#[test]
fn a_signal_finishes_the_outputs_and_a_restart_needs_no_washout() {
    let sandbox = with_detector();
    sandbox.run(
        "mkfifo feed; sor predict model.parquet - -o first.csv --save model.parquet < feed & exec 3> feed
         head -1001 rows.csv >&3; printf 0.5,0. >&3
         for wait in $(seq 3000); do test \"$(cat first.csv | wc -l)\" -eq 1001 && break; sleep 0.01; done
         kill -TERM $!; wait $!
         sed 2,1001d rows.csv | sor predict model.parquet - | sed 1d | cat first.csv - > joined.csv",
    );
    let (joined, whole) =
        (sandbox.numbers("joined.csv", "pred_y1"), sandbox.numbers("whole.csv", "pred_y1"));
    assert!(
        joined.len() == whole.len() && joined.iter().zip(whole).all(|(a, b)| (a - b).abs() < 1e-4)
    );
    assert_eq!(
        sandbox.text("joined.csv").matches("false").count(),
        sandbox.text("whole.csv").matches("false").count()
    );
}

#[test]
fn events_are_written_as_they_end_and_even_when_the_pipe_closes() {
    let sandbox = with_detector();
    sandbox.run(
        "sor predict detector.parquet rows.csv --events all.csv > /dev/null
         mkfifo feed; sor predict detector.parquet - --events live.csv < feed > /dev/null & exec 3> feed; cat rows.csv >&3
         for wait in $(seq 3000); do test \"$(cat live.csv | wc -l)\" -gt 10 && break; sleep 0.01; done
         cp live.csv early.csv; exec 3>&-; wait $!
         echo old > piped.csv; sor predict detector.parquet rows.csv --events piped.csv | head -1",
    );
    assert!(sandbox.text("early.csv").lines().count() > 10);
    assert_eq!(sandbox.numbers("live.csv", "start"), sandbox.numbers("all.csv", "start"));
    assert_eq!(sandbox.text("piped.csv"), sandbox.text("all.csv"));
}
