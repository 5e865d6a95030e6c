//! Forecasts of many series from the command line: known inputs, scores and the report.

use crate::library::noise;
use crate::sandbox::Sandbox;

/// Eight shops of very different sizes, whose sales follow the week and rise by half in a promotion.
/// The sales of the last `blank` days are left out.
fn shops(days: usize, blank: usize) -> String {
    let row = |(day, shop): (usize, usize)| {
        let is_promoted = noise(day * 8 + shop) > 0.3;
        let sales = 4f64.powi(shop as i32)
            * (10.0 + (day % 7) as f64 + noise(9999 + day * 8 + shop))
            * if is_promoted { 1.5 } else { 1.0 };
        let (month, first) = [(1, 0), (2, 31), (3, 59), (4, 90), (5, 120), (6, 151)]
            .into_iter()
            .rfind(|(_, first)| day >= *first)
            .unwrap();
        let sales = if day + blank < days { format!("{sales:.2}") } else { String::new() };
        format!(
            "2023-{month:02}-{:02},s{shop},{},{sales}\n",
            day - first + 1,
            u8::from(is_promoted)
        )
    };
    format!(
        "date,shop,promoted,sales\n{}",
        (0..days).flat_map(|day| (0..8).map(move |shop| (day, shop))).map(row).collect::<String>()
    )
}

#[test]
fn known_inputs_are_read_from_the_rows_that_follow() {
    let sandbox = Sandbox::new();
    sandbox.write("plan.csv", shops(167, 7));
    sandbox.write("all.csv", shops(167, 0));
    let printed = sandbox.run(
        "sor train plan.csv --target sales --known promoted --horizon 7 -o m.parquet
         sor forecast m.parquet plan.csv --quantiles 0.1,0.9 -o f.csv; sor import all.csv -o all.parquet",
    );
    assert!(printed.contains("mase") && printed.contains("seasonal naive (7 steps)"), "{printed}");
    let text = sandbox.text("f.csv");
    assert!(
        text.contains("q0.1_sales,q0.9_sales") && text.contains("\ns0,159,2023-06-10T00:00:00,1,"),
        "{text}"
    );
    let all = sandbox.numbers("all.parquet", "sales");
    let errors = all
        .chunks(167)
        .flat_map(|own| &own[160..])
        .zip(sandbox.numbers("f.csv", "pred_sales"))
        .map(|(truth, forecast)| (forecast / truth - 1.0).abs());
    assert!(errors.sum::<f64>() / 56.0 < 0.05);
    sandbox.refuses(
        "grep -v ',s3,.,$' plan.csv > closed.csv; sor forecast m.parquet closed.csv -o f.csv",
        0,
        &["sequence s3"],
    );
    assert_eq!(sandbox.numbers("f.csv", "horizon").len(), 49);
    sandbox.refuses("sor forecast m.parquet all.csv", 1, &["needs 7 rows", "promoted"]);
}

#[test]
fn a_backtest_is_scored_and_drawn_series_by_series() {
    let sandbox = Sandbox::new();
    sandbox.write("all.csv", shops(167, 0));
    sandbox.run(
        "sor train all.csv --target sales --horizon 7 --quantiles 0.5 -o m.parquet; sor forecast m.parquet all.csv --every 7 -o b.parquet
         sor forecast m.parquet all.csv -o f.parquet; sor report b.parquet all.csv -o b.html; sor report f.parquet all.csv -o f.svg",
    );
    // Promotions are not known here, and the spread between the shops explains nothing.
    let [nrmse, mase, loss] =
        ["nrmse", "mase", "quantile_loss"].map(|name| sandbox.metric("b.parquet", name));
    assert!(
        nrmse > 0.6 && (0.4..1.2).contains(&mase) && (loss - mase).abs() < 1e-9,
        "{nrmse}, {mase} and {loss}"
    );
    let (page, figure) = (sandbox.text("b.html"), sandbox.text("f.svg"));
    assert!(
        ["backtest", "error by horizon", "worst series", "s7"]
            .iter()
            .all(|part| page.contains(part))
    );
    assert!(figure.contains("history") && figure.contains("2023-05-01"));
}

#[test]
fn mase_and_the_quantile_loss_follow_their_definitions() {
    let sandbox = Sandbox::new();
    sandbox.write("p.csv", "sequence,step,horizon,pred_y,y,q0.9_y,scale_y\na,0,1,1,2,3,0.5\na,0,2,1,4,3,0.5\nb,0,1,100,90,110,10\n");
    let [mase, loss] = ["mase", "quantile_loss"].map(|name| sandbox.metric("p.csv", name));
    assert!(
        (mase - (4.0 + 1.0) / 2.0).abs() < 1e-12 && (loss - (2.0 + 0.4) / 2.0).abs() < 1e-12,
        "{mase} and {loss}"
    );
}

#[test]
fn a_time_column_named_like_a_score_does_not_change_the_task() {
    let sandbox = Sandbox::new();
    let rows = (0..300).map(|n| {
        format!(
            "2024-01-01 {:02}:{:02},{},{}\n",
            n / 60,
            n % 60,
            noise(n),
            2.0 * noise(n) + 0.01 * noise(n + 999)
        )
    });
    sandbox.write("a.csv", format!("score_date,x,y\n{}", rows.collect::<String>()));
    sandbox.run("sor train a.csv --target y -o m.parquet; for p in p.csv p.parquet; do sor predict m.parquet a.csv -o $p; done");
    assert!(["p.csv", "p.parquet"].iter().all(|name| sandbox.metric(name, "rmse") < 0.01));
}

#[test]
fn a_model_remembers_thousands_and_a_row_with_no_time_is_trained_on() {
    let sandbox = Sandbox::new();
    let row = |n: usize| {
        format!("2024-01-01 {:02}:{:02};{}\n", n / 60, n % 60, ["985", "1.088", "1.012"][n % 3])
    };
    sandbox.write(
        "a.csv",
        format!(
            "time;y\n{}",
            (0..200).map(row).collect::<String>().replace("2024-01-01 03:17", "")
        ),
    );
    sandbox.write("b.csv", "time;y\n2024-01-02 00:00;1.088\n2024-01-02 00:01;1.012\n");
    sandbox.run("sor train a.csv --horizon 1 -o m.parquet; sor forecast m.parquet b.csv -o f.csv");
    assert!((900.0..1200.0).contains(&sandbox.numbers("f.csv", "pred_y")[0]));
}
