//! The layers that the tasks' default candidates are built of. Their sizes follow the data's;
//! nothing else about them does.

use crate::Problem;
use crate::spec::{DelaySpec, EsnSpec, Fields, LayerKind, LayerSpec, SorSpec, Wiring};

pub(super) fn stack(layers: Vec<LayerSpec>) -> Fields {
    Fields { layers, ..Fields::default() }
}

pub(super) fn on_input(kind: LayerKind, copies: usize) -> LayerSpec {
    LayerSpec { kind, wiring: Wiring { source: Some(0), copies, ..Wiring::default() } }
}

/// Two significant digits, so that a stored spec is easy to read.
fn tidy(value: f64) -> f64 {
    format!("{value:.1e}").parse().unwrap_or(value)
}

#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub inputs: usize,
    pub rows: usize,
    pub labelled: usize,
    pub length: usize,
}

impl Sizes {
    pub fn of(problem: &Problem) -> Self {
        let inputs = problem.dataset().roles().inputs.len();
        Self {
            inputs,
            rows: problem.survey.rows(),
            labelled: problem.survey.labelled_rows(),
            length: problem.survey.median_length(),
        }
    }

    /// An input scaling that drives a unit by `drive`, however many inputs there are.
    pub fn scaling(self, drive: f64) -> f64 {
        tidy(drive / (self.inputs as f64).sqrt())
    }

    pub fn delay(self, lags: usize) -> LayerSpec {
        let lags = lags.min(720 / self.inputs).min(self.length / 5).max(1);
        on_input(LayerKind::Delay(DelaySpec { lags, degree: 1 }), 1)
    }

    /// Reservoirs that span fast to slow and faint to strong, for the readout to choose among.
    pub fn bank(self) -> LayerSpec {
        let esn = EsnSpec {
            units: 50,
            leak: 1.0,
            leak_spread: 10.0,
            input_scaling: self.scaling(2.0),
            input_spread: 20.0,
            bias_scaling: Some(0.8),
            ..EsnSpec::default()
        };
        on_input(LayerKind::Esn(esn), (self.labelled / 400).clamp(2, 12))
    }

    /// Nearly linear and quick to forget, so that it carries over to conditions it has not seen.
    pub fn gentle(self) -> LayerSpec {
        let esn = EsnSpec {
            leak: 0.3,
            input_scaling: self.scaling(0.2),
            bias_scaling: Some(0.2),
            spectral_radius: 0.5,
            ..EsnSpec::default()
        };
        on_input(LayerKind::Esn(esn), 1)
    }

    pub fn self_organized(self) -> Vec<LayerSpec> {
        let epochs = (200_000 / self.rows).clamp(1, 20);
        let layer = |sharpness: f64, beta, leak, repeat| LayerSpec {
            kind: LayerKind::Sor(SorSpec {
                sharpness: Some(sharpness),
                beta,
                leak,
                epochs,
                rate_start: 0.03,
                rate_end: 0.001,
                ..SorSpec::default()
            }),
            wiring: Wiring { repeat, ..Wiring::default() },
        };
        vec![layer(4.0, 0.3, 0.7, 1), layer(2.0, 0.4, 0.5, (self.labelled / 2000).clamp(1, 5))]
    }

    /// Barely driven and near the edge of stability: a long memory of mild nonlinearities.
    pub fn faint(self) -> LayerSpec {
        let units = (self.labelled / 10).clamp(20, 500);
        on_input(
            LayerKind::Esn(EsnSpec {
                leak: 1.0,
                spectral_radius: 1.2,
                ..self.sparse(units, 0.05, 0.8)
            }),
            1,
        )
    }

    pub fn sparse(self, units: usize, drive: f64, bias: f64) -> EsnSpec {
        let (input_scaling, connectivity) = (self.scaling(drive), tidy(10.0 / units as f64));
        EsnSpec {
            units,
            input_scaling,
            bias_scaling: Some(bias),
            connectivity,
            ..EsnSpec::default()
        }
    }

    /// One reservoir, whose other settings are to be searched.
    pub fn one_esn(self) -> toml::Table {
        let units = (self.labelled / 10).clamp(20, 300) as i64;
        toml::toml! {
            [[layer]]
            kind = "esn"
            units = units
            connectivity = 0.1
        }
    }
}
