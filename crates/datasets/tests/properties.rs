//! What each generator promises, measured on its output.

use std::collections::HashSet;
use std::f64::consts::TAU;
use std::io::Write;

use ndarray::{Array2, ArrayView1, ArrayView2, Axis, s};
use sor_datasets::*;
use sor_series::Chunk;

const TRAIN: Draw = Draw { seed: 1, split: Split::Train };
const TEST: Draw = Draw { seed: 1, split: Split::Test };

fn all(series: Result<Series>) -> Chunk {
    Chunk::concat(&series.unwrap().collect::<Vec<_>>())
}

/// The mean power near `frequency`, in cycles per step.
fn power(signal: ArrayView1<f64>, frequency: f64) -> f64 {
    let of = |piece: ArrayView1<f64>| {
        let (mut re, mut im) = (0.0, 0.0);
        for (n, value) in piece.iter().enumerate() {
            let windowed = value * (1.0 - (TAU * n as f64 / 128.0).cos());
            re += windowed * (TAU * frequency * n as f64).cos();
            im += windowed * (TAU * frequency * n as f64).sin();
        }
        (re * re + im * im) / (1.5 * 128.0)
    };
    signal.exact_chunks(128).into_iter().map(of).sum::<f64>() / (signal.len() / 128) as f64
}

/// The starts and lengths of the runs above ½.
fn runs(envelope: ArrayView1<f64>) -> Vec<(usize, usize)> {
    let on = |n: usize| envelope.get(n).is_some_and(|value| *value > 0.5);
    let starts = (1..envelope.len() - 40).filter(|&n| on(n) && !on(n - 1));
    starts.map(|start| (start, (start..).take_while(|&n| on(n)).count())).collect()
}

#[test]
fn noise_is_flat_in_its_band_and_absent_above() {
    let rare = Patterns { warp: 0.0, min_gap: 90_000, max_gap: 90_000, ..Patterns::default() };
    let data = all(rare.series(60_000, TRAIN));
    for frequency in [0.02, 0.1, 0.16] {
        assert!((12.0 * power(data.inputs.column(0), frequency) - 1.0).abs() < 0.15);
    }
    for frequency in [0.25, 0.35, 0.48] {
        assert!(12.0 * power(data.inputs.column(0), frequency) < 1e-5);
    }
}

#[test]
fn envelopes_keep_their_length_and_gaps() {
    let data = all(Patterns { warp: 0.0, ..Patterns::default() }.series(50_000, TRAIN));
    let total = data.targets.sum_axis(Axis(1));
    assert!(total.iter().all(|total| (0.0..=1.0 + 1e-12).contains(total)));
    let mut events: Vec<_> = data.targets.columns().into_iter().flat_map(runs).collect();
    events.sort_unstable();
    assert!(events.iter().all(|&(_, length)| length == 20));
    let gaps: HashSet<_> = events.windows(2).map(|pair| pair[1].0 - pair[0].0 - 20).collect();
    assert_eq!(gaps, (4..=44).collect());
    assert!(
        data.targets.columns().into_iter().all(|y| runs(y).len().abs_diff(events.len() / 5) < 45)
    );
}

#[test]
fn warping_shows_the_same_signal_at_the_warped_times() {
    let smooth = Patterns { band: 0.1, ..Patterns::default() };
    let (warped, straight) = (
        all(smooth.series(3000, TRAIN)),
        all(Patterns { warp: 0.0, ..smooth }.series(3010, TRAIN)),
    );
    for n in 0..3000 {
        let time = n as f64 + 3.0 * (0.1 * n as f64).sin();
        let between = |values: ArrayView2<f64>| {
            values[[time as usize, 0]] * (1.0 - time.fract())
                + values[[time as usize + 1, 0]] * time.fract()
        };
        assert!((warped.inputs[[n, 0]] - between(straight.inputs.view())).abs() < 0.01);
        assert!((warped.targets[[n, 0]] - between(straight.targets.view())).abs() < 0.01);
    }
}

#[test]
fn train_and_test_share_the_patterns_and_nothing_else() {
    let unwarped = Patterns { warp: 0.0, ..Patterns::default() };
    let [train, test, other] =
        [TRAIN, TEST, Draw { seed: 2, ..TRAIN }].map(|draw| all(unwarped.series(20_000, draw)));
    let core = |data: &Chunk, pattern: usize| -> Array2<f64> {
        let start = runs(data.targets.column(pattern))[0].0;
        data.inputs.slice(s![start + 8..start + 12, ..]).to_owned()
    };
    for pattern in 0..5 {
        assert!((core(&train, pattern) - core(&test, pattern)).abs().sum() < 1e-9);
        assert!((core(&train, pattern) - core(&other, pattern)).abs().sum() > 0.3);
        assert_ne!(runs(train.targets.column(pattern)), runs(test.targets.column(pattern)));
    }
    let (a, b) = (train.inputs.column(0), test.inputs.column(0));
    assert!(a.dot(&b).abs() / a.dot(&a) < 0.05);
}

#[test]
fn a_short_series_is_the_start_of_a_long_one() {
    let [short, long] = [60_000, 70_001].map(|steps| all(Patterns::default().series(steps, TRAIN)));
    assert_eq!(short.inputs, long.inputs.slice(s![..60_000, ..]));
    assert!(long.steps().iter().copied().eq(0..70_001));
}

#[test]
fn digit_strings_place_whole_images_from_disjoint_halves() {
    // The top row of image i has ink (i + 1) / 64, and the bottom row marks its first column.
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("zip.test.gz");
    let mut file =
        flate2::write::GzEncoder::new(std::fs::File::create(&path).unwrap(), Default::default());
    for image in 0..40 {
        let ink =
            |pixel| if pixel < 16 { f64::from(image + 1) / 64.0 } else { f64::from(pixel == 240) };
        let pixels: Vec<_> = (0..256).map(|pixel| (2.0 * ink(pixel) - 1.0).to_string()).collect();
        writeln!(file, "{}.0000 {}", image % 10, pixels.join(" ")).unwrap();
    }
    file.finish().unwrap();
    let glyphs = Glyphs::read(&path).unwrap();
    for (draw, images) in [(TRAIN, 0..20), (Draw { seed: 9, ..TEST }, 20..40)] {
        let data = all(Digits::default().series(&glyphs, 8000, draw));
        let starts: Vec<_> = (0..7980).filter(|&n| data.inputs[[n, 15]] == 1.0).collect();
        assert_eq!(
            starts.windows(2).map(|pair| pair[1] - pair[0]).collect::<HashSet<_>>(),
            (13..=19).collect()
        );
        let image = |start: usize| (data.inputs[[start + 8, 0]] * 64.0) as usize - 1;
        assert_eq!(
            starts.iter().map(|&start| image(start)).collect::<HashSet<_>>(),
            images.collect()
        );
        for pair in starts.windows(2) {
            let indicator = data.targets.slice(s![pair[0] + 7..pair[0] + 17, image(pair[0]) % 10]);
            assert_eq!(indicator.to_vec(), [0.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.0]);
            let darker = (image(pair[0]).max(image(pair[1])) + 1) as f64 / 64.0;
            assert!(pair[1] - pair[0] >= 16 || data.inputs[[pair[1], 0]] == darker);
        }
    }
}

#[test]
fn narma_and_memory_follow_their_definitions() {
    let data = all(System::Narma.series(500, TRAIN));
    let (u, y) = (data.inputs.column(0), data.targets.column(0));
    for n in 10..500 {
        let next = 0.3 * y[n - 1]
            + 0.05 * y[n - 1] * y.slice(s![n - 10..n]).sum()
            + 1.5 * u[n - 9] * u[n]
            + 0.1;
        assert!((y[n] - next).abs() < 1e-12);
    }
    let data = all(System::Memory { delays: 7 }.series(50, TRAIN));
    assert_eq!(data.targets.slice(s![7.., 6]), data.inputs.slice(s![..43, 0]));
}

#[test]
fn chaotic_systems_have_their_known_moments() {
    let glass = all(System::MackeyGlass { tau: 17 }.series(20_000, TRAIN)).inputs;
    assert!((glass.mean().unwrap() - 0.93).abs() < 0.01 && (glass.std(0.0) - 0.227).abs() < 0.01);
    // On the attractor z′ averages to zero, so the mean of xy is β times that of z.
    let lorenz = all(System::Lorenz { dt: 0.02 }.series(50_000, TRAIN)).inputs;
    let z = lorenz.column(2).mean().unwrap();
    assert!((z - 23.55).abs() < 0.2);
    assert!((lorenz.column(0).dot(&lorenz.column(1)) / 50_000.0 - 8.0 / 3.0 * z).abs() < 0.1);
}
