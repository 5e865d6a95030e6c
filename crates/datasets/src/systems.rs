//! The field's benchmark systems.

use std::collections::VecDeque;

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use serde::Serialize;

use crate::fields::{kuramoto_sivashinsky, lorenz_96};
use crate::{Draw, Result, Series, within};

/// Steps that a system runs before its first row, so that it starts on its attractor.
const TRANSIENT: usize = 1000;

/// A benchmark system.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(untagged)]
pub enum System {
    /// NARMA-10. u is uniform in [0, ½], and row n's target is
    /// y(n+1) = 0.3 y(n) + 0.05 y(n) Σᵢ₌₀⁹ y(n−i) + 1.5 u(n−9) u(n) + 0.1,
    /// held to at most 1, above which the recursion can diverge.
    Narma,
    /// Mackey-Glass: x′ = 0.2 x(t−τ) / (1 + x(t−τ)¹⁰) − 0.1 x, in Euler steps of 0.1, with a row
    /// per unit of time.
    MackeyGlass {
        /// τ.
        tau: usize,
    },
    /// Lorenz, with σ = 10, ρ = 28 and β = 8/3, by the Runge-Kutta method.
    Lorenz {
        /// The time between rows.
        dt: f64,
    },
    /// Lorenz-96: xₖ′ = (xₖ₊₁ − xₖ₋₂) xₖ₋₁ − xₖ + F on a ring, by the Runge-Kutta method.
    Lorenz96 {
        /// How many points the ring has.
        points: usize,
        /// F.
        forcing: f64,
        /// The time between rows.
        dt: f64,
    },
    /// Kuramoto-Sivashinsky: uₜ = −u uₓ − uₓₓ − uₓₓₓₓ on a ring, by a spectral method.
    KuramotoSivashinsky {
        /// How many points the ring has.
        points: usize,
        /// Its length L.
        length: f64,
        /// The time between rows.
        dt: f64,
    },
    /// Noise uniform in ±0.8, with target k the input k + 1 steps before: the task that measures
    /// memory capacity.
    Memory {
        /// How many targets there are.
        delays: usize,
    },
}

pub(crate) type Fill = Box<dyn FnMut(&mut [f64], &mut [f64]) + Send>;

impl System {
    /// One sequence of `steps` rows.
    pub fn series(self, steps: usize, draw: Draw) -> Result<Series> {
        let stream = draw.stream("system");
        let (name, widths, mut fill) = match self {
            Self::Narma => ("narma", (1, 1), narma(stream)),
            Self::MackeyGlass { tau } => {
                within("tau", tau, 1..=1000)?;
                ("mackey-glass", (1, 0), mackey_glass(tau, stream))
            }
            Self::Lorenz { dt } => {
                within("dt", dt, 1e-4..=1.0)?;
                ("lorenz", (3, 0), lorenz(dt, stream))
            }
            Self::Lorenz96 { points, forcing, dt } => {
                within("points", points, 4..=10_000)
                    .and(within("forcing", forcing, 0.0..=20.0))
                    .and(within("dt", dt, 1e-3..=1.0))?;
                ("lorenz-96", (points, 0), lorenz_96(points, forcing, dt, stream))
            }
            Self::KuramotoSivashinsky { points, length, dt } => {
                within("length", length, 1.0..=5000.0).and(within("dt", dt, 0.05..=5.0))?;
                // Fewer points miss the short waves that take the energy away, and the solution blows up.
                within("points", points, (length as usize).max(8)..=10_000)?;
                (
                    "kuramoto-sivashinsky",
                    (points, 0),
                    kuramoto_sivashinsky(points, length, dt, stream),
                )
            }
            Self::Memory { delays } => {
                within("delays", delays, 1..=TRANSIENT)?;
                ("memory", (1, delays), memory(delays, stream))
            }
        };
        let (mut u, mut y) = (vec![0.0; widths.0], vec![0.0; widths.1]);
        (0..TRANSIENT).for_each(|_| fill(&mut u, &mut y));
        Series::of_rows((name, self), (steps, draw), widths, fill)
    }
}

/// Makes `value` the first of `newest_first`, and drops the last.
fn shift_in(newest_first: &mut [f64], value: f64) {
    newest_first.rotate_right(1);
    newest_first[0] = value;
}

fn narma(mut stream: ChaCha8Rng) -> Fill {
    let (mut u, mut y) = ([0.0; 10], [0.0; 10]);
    Box::new(move |input, target| {
        shift_in(&mut u, stream.random_range(0.0..0.5));
        let next = 0.3 * y[0] + 0.05 * y[0] * y.iter().sum::<f64>() + 1.5 * u[9] * u[0] + 0.1;
        shift_in(&mut y, next.min(1.0));
        (input[0], target[0]) = (u[0], y[0]);
    })
}

fn mackey_glass(tau: usize, mut stream: ChaCha8Rng) -> Fill {
    let mut past: VecDeque<f64> = (0..10 * tau).map(|_| stream.random_range(1.1..1.3)).collect();
    let mut x = 1.2;
    Box::new(move |input, _| {
        for _ in 0..10 {
            past.push_back(x);
            let delayed = past.pop_front().unwrap_or(x);
            x += 0.1 * (0.2 * delayed / (1.0 + delayed.powi(10)) - 0.1 * x);
        }
        input[0] = x;
    })
}

fn lorenz(dt: f64, mut stream: ChaCha8Rng) -> Fill {
    let slope = |at: &[f64], out: &mut [f64]| {
        let (x, y, z) = (at[0], at[1], at[2]);
        out.copy_from_slice(&[10.0 * (y - x), x * (28.0 - z) - y, x * y - 8.0 / 3.0 * z]);
    };
    runge_kutta(
        [0.0, 0.0, 25.0].map(|centre: f64| centre + stream.random_range(-10.0..10.0)).into(),
        dt,
        0.005,
        slope,
    )
}

/// Follows `slope` from `state`, with a row every `dt` and steps of at most `longest`.
pub(crate) fn runge_kutta(
    mut state: Vec<f64>,
    dt: f64,
    longest: f64,
    slope: impl Fn(&[f64], &mut [f64]) + Send + 'static,
) -> Fill {
    let substeps = (dt / longest).ceil();
    let (h, [mut a, mut b, mut c, mut d, mut moved]) =
        (dt / substeps, [(); 5].map(|()| state.clone()));
    Box::new(move |input, _| {
        for _ in 0..substeps as usize {
            let mut ahead = |along: &[f64], h: f64, out: &mut [f64]| {
                moved
                    .iter_mut()
                    .zip(&state)
                    .zip(along)
                    .for_each(|((moved, from), slope)| *moved = from + h * slope);
                slope(&moved, out);
            };
            slope(&state, &mut a);
            ahead(&a, h / 2.0, &mut b);
            ahead(&b, h / 2.0, &mut c);
            ahead(&c, h, &mut d);
            state
                .iter_mut()
                .enumerate()
                .for_each(|(k, own)| *own += h / 6.0 * (a[k] + 2.0 * (b[k] + c[k]) + d[k]));
        }
        input.copy_from_slice(&state);
    })
}

fn memory(delays: usize, mut stream: ChaCha8Rng) -> Fill {
    let mut past = vec![0.0; delays];
    Box::new(move |input, targets| {
        targets.copy_from_slice(&past);
        input[0] = stream.random_range(-0.8..0.8);
        shift_in(&mut past, input[0]);
    })
}
