//! Each metric against an answer that is published or can be counted by eye.

use sor_eval::*;

#[test]
fn errors_survive_a_large_offset_and_skip_missing_targets() {
    let mut errors = Errors::default();
    for (output, target) in [(2.5, 3.0), (0.0, -0.5), (2.0, 2.0), (8.0, 7.0), (1.0, f64::NAN)] {
        errors.add(output + 1e12, target + 1e12);
    }
    assert_eq!((errors.count(), errors.mse(), errors.mae()), (4, 0.375, 0.5));
    assert!((errors.nmse() - 0.375 / 7.296_875).abs() < 1e-12);
    assert!(
        (errors.squared_correlation() - 31.5625_f64.powi(2) / (29.1875 * 35.1875)).abs() < 1e-12
    );
}

/// Student's data on two soporifics: the paired differences in hours of sleep.
#[test]
fn the_paired_interval_is_students() {
    let interval = Interval::of(&[1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8, 4.6, 1.4]);
    assert!((interval.low - 0.700_114).abs() < 1e-5 && (interval.high - 2.459_886).abs() < 1e-5);
    let above = |above| interval.verdict(Relation { above, below: f64::INFINITY });
    assert_eq!([0.0, 1.0, 3.0].map(above), [Verdict::Holds, Verdict::Unclear, Verdict::Fails]);
    assert_eq!(Interval::of(&[1.0]).verdict(Relation { above: 0.0, below: 2.0 }), Verdict::Unclear);
}

#[test]
fn steps_and_events_are_counted_apart() {
    let truth = "0111002200011|110";
    let found = "0010101200000|100";
    let (mut steps, mut events) = (Confusion::default(), EventScore::default());
    for (truth, found) in truth.split('|').zip(found.split('|')) {
        for (step, (truth, found)) in truth.bytes().zip(found.bytes()).enumerate() {
            let (truth, found) = (usize::from(truth - b'0'), usize::from(found - b'0'));
            steps.add(truth, found, 1);
            events.push(step == 0, (truth, found), 1);
        }
    }
    assert_eq!(steps.hits(|class| class > 0), Hits { reported: (5, 3), present: (9, 3) });
    assert!((steps.balanced_accuracy() - (6.0 / 7.0 + 2.0 / 7.0 + 0.5) / 3.0).abs() < 1e-12);
    assert_eq!(events.hits(), Hits { reported: (5, 3), present: (4, 3) });
    assert_eq!(events.delay(), 2.0 / 3.0);
}

#[test]
fn a_threshold_splits_the_gap_however_small_the_scores() {
    for scale in [1.0, 1e-3] {
        let mut scores = ScoreHistogram::default();
        (0..1000).for_each(|k| scores.add(scale * f64::from(k) / 5000.0, false, 1));
        (0..3).for_each(|_| scores.add(scale * 0.6, true, 1));
        let (threshold, hits) = scores.best().unwrap();
        assert!((threshold / scale - 0.4).abs() < 0.01 && hits.f1() == 1.0);
    }
}

#[test]
fn peaks_are_read_as_a_string() {
    // The true string is 0 1 0 1. The outputs say 0 0 0, and give the last a faint peak.
    let mut recording = Recording::default();
    for row in 0..80usize {
        let (event, bump) = (row / 20, (1.0 - (row % 20).abs_diff(10) as f64 / 5.0).max(0.0));
        let outputs = if event < 3 { [bump, 0.0] } else { [0.0, 0.3 * bump] };
        let targets = if event % 2 == 0 { [bump, 0.0] } else { [0.0, bump] };
        recording.push(row == 0, &outputs, &targets);
    }
    let strict = Decoder { smooth: 3, apart: 9, threshold: 0.5 }.recognize(&recording);
    assert_eq!((strict.hits, strict.error_rate), (Hits { reported: (3, 2), present: (4, 2) }, 0.5));
    assert_eq!(Decoder::fit(&recording, None, None).recognize(&recording).error_rate, 0.25);
}

#[test]
fn whole_rows_add_up_as_their_pairs_do() {
    for width in [1, 3, 8, 11] {
        let value = |n: usize| (n as f64 * 0.37).sin();
        let outputs: Vec<f64> = (0..99 * width).map(value).collect();
        let target = |n: usize| if n.is_multiple_of(13) { f64::NAN } else { 40.0 + value(n * n) };
        let targets: Vec<f64> = (0..99 * width).map(target).collect();
        let scale = |column: usize| (40.0, 1.0 + column as f64);
        let mut found = vec![Errors::default(); width];
        for pairs in outputs.chunks(35 * width).zip(targets.chunks(35 * width)) {
            Errors::add_rows(&mut found, pairs, scale);
        }
        for (column, found) in found.iter().enumerate() {
            let mut expected = Errors::default();
            for n in (column..99 * width).step_by(width) {
                expected.add(40.0 + scale(column).1 * outputs[n], targets[n]);
            }
            assert_eq!(found.count(), expected.count());
            for figure in [Errors::nrmse, Errors::mae, Errors::squared_correlation] {
                assert!((figure(found) - figure(&expected)).abs() < 1e-12);
            }
        }
    }
}

/// The values are those of an implementation of the published definition in NumPy.
#[test]
fn vus_pr_allows_margins_and_needs_no_point_adjustment() {
    for (window, expected) in [(0, 0.4831183), (9, 0.4882258), (60, 0.5804047)] {
        let mut scorer = sor_eval::AnomalyScorer::new(window);
        for n in 0..600 {
            let is_anomaly = [100..130, 150..155, 590..600].iter().any(|rows| rows.contains(&n));
            scorer.add(
                (0.37 * f64::from(n)).sin() + (0.05 * f64::from(n)).cos() + f64::from(is_anomaly),
                (is_anomaly, false),
                n == 0,
            );
        }
        assert!((scorer.vus_pr() - expected).abs() < 1e-6, "{window}: {}", scorer.vus_pr());
    }
}
