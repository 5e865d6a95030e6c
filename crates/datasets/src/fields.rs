//! Systems that live on a ring of points.

use std::f64::consts::TAU;

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use rustfft::FftPlanner;
use rustfft::num_complex::Complex64;

use crate::systems::{Fill, runge_kutta};

pub(crate) fn lorenz_96(points: usize, forcing: f64, dt: f64, mut stream: ChaCha8Rng) -> Fill {
    let slope = move |x: &[f64], out: &mut [f64]| {
        let at = |k: usize| x[k % points];
        out.iter_mut()
            .zip(points..)
            .for_each(|(out, k)| *out = (at(k + 1) - at(k - 2)) * at(k - 1) - at(k) + forcing);
    };
    runge_kutta(
        (0..points).map(|_| forcing + stream.random_range(-1.0..1.0)).collect(),
        dt,
        0.01,
        slope,
    )
}

/// In Fourier space the linear terms are solved exactly, and a Runge-Kutta step takes the rest.
pub(crate) fn kuramoto_sivashinsky(
    points: usize,
    length: f64,
    dt: f64,
    mut stream: ChaCha8Rng,
) -> Fill {
    let mut planner = FftPlanner::new();
    let (forward, backward) = (planner.plan_fft_forward(points), planner.plan_fft_inverse(points));
    let wave = move |k: usize| {
        TAU / length * if 2 * k <= points { k as f64 } else { k as f64 - points as f64 }
    };
    let substeps = (dt / 0.0625).ceil();
    let halves = Vec::from_iter(
        (0..points).map(|k| ((wave(k).powi(2) - wave(k).powi(4)) * dt / substeps / 2.0).exp()),
    );
    let gains = Vec::from_iter((0..points).map(|k| {
        Complex64::new(0.0, if 2 * k == points { 0.0 } else { -0.5 * wave(k) * dt / substeps })
    }));
    let mut field = Vec::from_iter((0..points).map(|_| stream.random_range(-0.5..0.5)));
    Box::new(move |input, _| {
        // The mean never changes, and is kept at zero.
        let mut modes = Vec::from_iter(field.iter().map(Complex64::from));
        forward.process(&mut modes);
        modes[0] = Complex64::ZERO;
        let pull = |of: &dyn Fn(usize) -> Complex64| {
            let mut own = Vec::from_iter((0..points).map(of));
            backward.process(&mut own);
            own.iter_mut().for_each(|value| *value = (value.re / points as f64).powi(2).into());
            forward.process(&mut own);
            Vec::from_iter(own.iter().zip(&gains).map(|(value, gain)| value * gain))
        };
        for _ in 0..substeps as usize {
            let a = pull(&|k| modes[k]);
            let b = pull(&|k| halves[k] * (modes[k] + a[k] / 2.0));
            let c = pull(&|k| halves[k] * modes[k] + b[k] / 2.0);
            let d = pull(&|k| halves[k] * (halves[k] * modes[k] + c[k]));
            modes = (0..points)
                .map(|k| {
                    halves[k] * (halves[k] * (modes[k] + a[k] / 6.0) + (b[k] + c[k]) / 3.0)
                        + d[k] / 6.0
                })
                .collect();
        }
        backward.process(&mut modes);
        field = modes.iter().map(|value| value.re / points as f64).collect();
        input.copy_from_slice(&field);
    })
}
