//! The layers that the tasks' default candidates are built of. Their sizes follow the data's;
//! nothing else about them does.

use sor_reservoir::Delay;

use crate::Problem;
use crate::spec::{
    DelaySpec, EsnSpec, Fields, LayerKind, LayerSpec, Layers, Loss, PoolSpec, Precision,
    ReadoutSpec, SorSpec, Statistics, Topology, ViewSpec, Wiring,
};

pub(super) fn stack(layers: Vec<LayerSpec>) -> Fields {
    Fields { layers, ..Fields::default() }
}

pub(super) fn on_input(kind: LayerKind, copies: usize) -> LayerSpec {
    LayerSpec::wired(kind, Wiring { source: Some(0), copies, ..Wiring::default() })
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

/// Neighbouring steps say much the same, so of over twice as many rows a readout is fitted to this many.
const ENOUGH_ROWS: usize = 100_000;

impl Sizes {
    /// Has a model answer its washout too, unless it starts from its own outputs, and bounds its rows.
    pub fn finish(self, fields: &mut Fields) {
        fields.readout.opening = !fields.feedback;
        fields.readout.rows =
            fields.readout.rows.or((self.labelled > 2 * ENOUGH_ROWS).then_some(ENOUGH_ROWS));
    }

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

    /// Self-organization goes step by step, so on very many rows it would be most of the time.
    pub fn self_organized(self) -> Option<Vec<LayerSpec>> {
        let epochs = (200_000 / self.rows).clamp(1, 20);
        let layer = |sharpness: f64, beta, leak, repeat| {
            LayerSpec::wired(
                LayerKind::Sor(SorSpec {
                    sharpness: Some(sharpness),
                    beta,
                    leak,
                    epochs,
                    rate_start: 0.03,
                    rate_end: 0.001,
                    ..SorSpec::default()
                }),
                Wiring { repeat, ..Wiring::default() },
            )
        };
        let depth = (self.labelled / 2000).clamp(1, 5);
        (self.rows <= 4 * ENOUGH_ROWS)
            .then(|| vec![layer(4.0, 0.3, 0.7, 1), layer(2.0, 0.4, 0.5, depth)])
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

    /// Running statistics of a bank of tiny reservoirs, which tell what a signal has lately been like.
    /// If they are `relative`, each unit is first set against its own long past, in which recordings differ.
    pub fn pools(self, relative: bool) -> Fields {
        let esn = EsnSpec {
            units: 8,
            leak: 1.0,
            leak_spread: 4.0,
            input_scaling: self.scaling(4.0),
            input_spread: 20.0,
            bias_scaling: Some(0.6),
            topology: Topology::Orthogonal,
            ..EsnSpec::default()
        };
        let octaves = (self.labelled / 10_000).clamp(1, 4);
        let wiring = Wiring {
            copies: 3 * octaves,
            octaves,
            view: ViewSpec::Mixed,
            squash: true,
            ..Wiring::default()
        };
        let pool = |span, spans, statistics| {
            LayerSpec::new(LayerKind::Pool(PoolSpec { span, spans, ratio: 5.0, statistics }))
        };
        let mut layers = vec![LayerSpec::wired(LayerKind::Esn(esn), wiring)];
        layers.extend(relative.then(|| pool(2000.0, 1, Statistics::Scaled)));
        layers.push(pool(8.0, if relative { 2 } else { 3 }, Statistics::All));
        // On standardized features one ridge suits all data, and choosing it did no better.
        let rows = self.labelled.clamp(10, 40_000);
        let read = if relative { Layers::Top } else { Layers::All };
        Fields {
            readout: ReadoutSpec {
                layers: read,
                loss: Loss::Margin,
                standardize: true,
                rows: Some(rows),
                ridge: Some(tidy(0.01 * rows as f64)),
                ..ReadoutSpec::default()
            },
            ..stack(layers)
        }
    }

    /// Units with no memory over slow averages and their drift since the start, as in a machine that wears.
    pub fn wear(self) -> Fields {
        let pool = PoolSpec { span: 5.0, spans: 2, ratio: 4.0, statistics: Statistics::Trend };
        let units = (self.labelled / 20).clamp(30, 600);
        let esn = EsnSpec {
            leak: 1.0,
            spectral_radius: 0.0,
            connectivity: 0.001,
            ..self.sparse(units, 0.5, 1.2)
        };
        let top =
            LayerSpec::wired(LayerKind::Esn(esn), Wiring { squash: true, ..Wiring::default() });
        // Its averages are sound from the first row.
        let readout = ReadoutSpec {
            layers: Layers::Top,
            input: false,
            washout: Some(0),
            loss: Loss::Margin,
            rows: Some(30_000),
            ..ReadoutSpec::default()
        };
        Fields { readout, ..stack(vec![LayerSpec::new(LayerKind::Pool(pool)), top]) }
    }

    /// Slow reservoirs, as for levels and temperatures. One's error varies much with its draw, so several are averaged.
    pub fn slow(self) -> Fields {
        let esn =
            EsnSpec { leak: 0.1, ..self.sparse((self.labelled / 20).clamp(20, 50), 0.5, 0.5) };
        let copies = (80_000 / self.rows).clamp(2, 8);
        Fields {
            readout: ReadoutSpec { average: true, ..ReadoutSpec::default() },
            ..stack(vec![on_input(LayerKind::Esn(esn), copies)])
        }
    }

    /// The recent inputs and the model's own recent `outputs`, with their products where those are few.
    pub fn narx(self, outputs: usize) -> Fields {
        let degree = (1..=3)
            .rfind(|&degree| {
                Delay { inputs: self.inputs + outputs, lags: 1, degree }.width()
                    <= (self.labelled / 200).min(20)
            })
            .unwrap_or(1);
        let layers = [(1, degree), (8, 1)]
            .map(|(lags, degree)| LayerSpec::new(LayerKind::Delay(DelaySpec { lags, degree })));
        let readout = ReadoutSpec { layers: Layers::Top, input: false, ..ReadoutSpec::default() };
        Fields { feedback: true, precision: Precision::F64, readout, ..stack(layers.into()) }
    }
}
