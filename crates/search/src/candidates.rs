//! The few fixed models that are compared when a user gives no spec. Their sizes follow the
//! data's; nothing else about them does.

use sor_train::spec::{
    DelaySpec, EsnSpec, Fields, LayerKind, LayerSpec, ReadoutSpec, SorSpec, Topology, ViewSpec,
    Wiring,
};
use sor_train::{Problem, Result, Spec, Task};

/// A named spec.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// What to call it.
    pub name: &'static str,
    /// Whether it is a linear model. Linear models compete with each other on equal terms.
    pub is_linear: bool,
    /// Its settings.
    pub spec: Spec,
}

/// The candidates for `problem`, the simplest first.
pub fn candidates(problem: &Problem, seed: u64) -> Result<Vec<Candidate>> {
    let sizes = Sizes::of(problem);
    let named = match problem.task() {
        Task::Regress => vec![
            ("linear", stack(vec![sizes.delay(20)])),
            ("faint esn", stack(vec![sizes.faint()])),
            ("esn", stack(vec![sizes.delay(10), sizes.bank()])),
            ("sor", stack(sizes.self_organized())),
        ],
        Task::Detect => vec![
            ("linear", stack(Vec::new())),
            ("gentle esn", stack(vec![sizes.gentle()])),
            ("esn", stack(vec![sizes.bank()])),
            ("sor", stack(sizes.self_organized())),
        ],
        Task::Classify => {
            vec![("linear", stack(Vec::new())), ("esn bank", sizes.classifier(problem.sequences()))]
        }
        Task::Forecast { horizon } => sizes.forecasters(horizon),
    };
    named
        .into_iter()
        .map(|(name, fields)| {
            Ok(Candidate {
                name,
                is_linear: name.starts_with("linear"),
                spec: Spec::new(Fields { seed, ..fields })?,
            })
        })
        .collect()
}

fn stack(tables: Vec<LayerSpec>) -> Fields {
    Fields { tables, ..Fields::default() }
}

fn on_input(kind: LayerKind, copies: usize) -> LayerSpec {
    LayerSpec { kind, wiring: Wiring { source: Some(0), copies, ..Wiring::default() } }
}

/// Two significant digits, so that a stored spec is easy to read.
fn tidy(value: f64) -> f64 {
    format!("{value:.1e}").parse().unwrap_or(value)
}

#[derive(Clone, Copy)]
struct Sizes {
    inputs: usize,
    rows: usize,
    labelled: usize,
    length: usize,
}

impl Sizes {
    fn of(problem: &Problem) -> Self {
        let inputs = problem.dataset().roles().inputs.len();
        Self {
            inputs,
            rows: problem.rows(),
            labelled: problem.labelled_rows(),
            length: problem.median_length(),
        }
    }

    /// An input scaling that drives a unit by `drive`, however many inputs there are.
    fn scaling(self, drive: f64) -> f64 {
        tidy(drive / (self.inputs as f64).sqrt())
    }

    fn delay(self, lags: usize) -> LayerSpec {
        let lags = lags.min(720 / self.inputs).min(self.length / 5).max(1);
        on_input(LayerKind::Delay(DelaySpec { lags, degree: 1 }), 1)
    }

    /// Reservoirs that span fast to slow and faint to strong, for the readout to choose among.
    fn bank(self) -> LayerSpec {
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
    fn gentle(self) -> LayerSpec {
        let esn = EsnSpec {
            leak: 0.3,
            input_scaling: self.scaling(0.2),
            bias_scaling: Some(0.2),
            spectral_radius: 0.5,
            ..EsnSpec::default()
        };
        on_input(LayerKind::Esn(esn), 1)
    }

    fn self_organized(self) -> Vec<LayerSpec> {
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
    fn faint(self) -> LayerSpec {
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

    fn sparse(self, units: usize, drive: f64, bias: f64) -> EsnSpec {
        let (input_scaling, connectivity) = (self.scaling(drive), tidy(10.0 / units as f64));
        EsnSpec {
            units,
            input_scaling,
            bias_scaling: Some(bias),
            connectivity,
            ..EsnSpec::default()
        }
    }

    /// Many small reservoirs over all time scales. Most see a compressed input, which brings out
    /// its shape; the rest see it as it is, which keeps its level.
    fn classifier(self, sequences: usize) -> Fields {
        // With many sequences the readout's own cost sets the size.
        let quarter = if sequences <= 3000 { 32 } else { 8 };
        let octaves = ((self.length / 8).max(1).ilog2() as usize + 1).min(quarter).min(9);
        let small = EsnSpec {
            units: 16,
            leak: 1.0,
            spectral_radius: 0.95,
            topology: Topology::Orthogonal,
            ..EsnSpec::default()
        };
        let bank = |esn, copies, view, squash| LayerSpec {
            kind: LayerKind::Esn(esn),
            wiring: Wiring { source: Some(0), copies, octaves, view, squash, ..Wiring::default() },
        };
        let shape = EsnSpec {
            input_scaling: self.scaling(5.0),
            input_spread: 30.0,
            bias_scaling: Some(0.4),
            ..small
        };
        let level = EsnSpec {
            input_scaling: self.scaling(2.0),
            input_spread: 10.0,
            bias_scaling: Some(0.5),
            leak_spread: 5.0,
            ..small
        };
        let banks = vec![
            bank(shape, 3 * quarter, ViewSpec::Mixed, true),
            bank(level, quarter, ViewSpec::Both, false),
        ];
        Fields { readout: ReadoutSpec { input: false, ..ReadoutSpec::default() }, ..stack(banks) }
    }

    fn forecasters(self, horizon: usize) -> Vec<(&'static str, Fields)> {
        let alone = Self { inputs: 1, ..self };
        let short = (2 * horizon).max(24);
        let long = (3 * horizon).max(336).min(self.length / 8).max(short);
        let per_column = |tables| Fields { per_column: true, ..stack(tables) };
        let mut changes = alone.delay(short);
        changes.wiring.view = ViewSpec::Difference;
        let relative = ReadoutSpec { relative: true, ..ReadoutSpec::default() };
        let mut all = vec![
            ("linear on changes", Fields { readout: relative, ..per_column(vec![changes]) }),
            ("linear", per_column(vec![alone.delay(short)])),
        ];
        if alone.delay(long) != alone.delay(short) {
            all.push(("linear, long", per_column(vec![alone.delay(long)])));
        }
        if self.inputs > 1 {
            all.push((
                "linear, all columns",
                stack(vec![self.delay(short.min(256 / self.inputs))]),
            ));
        }
        let small = (self.labelled / 20).clamp(20, 100);
        let beside_lags = on_input(LayerKind::Esn(alone.sparse(small, 0.7, 0.3)), 1);
        all.push(("lags and esn", per_column(vec![alone.delay(long), beside_lags])));

        // One reservoir's error varies much with its draw, so several are averaged. Each solves
        // for every output, and many outputs or rows leave time for fewer of them.
        let copies = (600 / (horizon * self.inputs)).min(400_000 / self.rows).clamp(1, 8);
        let averaged = |esn| Fields {
            readout: ReadoutSpec { average: true, ..ReadoutSpec::default() },
            ..stack(vec![on_input(LayerKind::Esn(esn), copies)])
        };
        let large = (self.labelled / 10).clamp(20, 500);
        all.push((
            "slow esn",
            averaged(EsnSpec {
                leak: 0.15,
                spectral_radius: 0.8,
                ..self.sparse(small.min(60), 1.5, 1.0)
            }),
        ));
        all.push((
            "esn",
            averaged(EsnSpec { leak: 0.8, spectral_radius: 1.1, ..self.sparse(large, 0.3, 0.6) }),
        ));
        all.push((
            "sor",
            stack([self.self_organized(), vec![self.delay(short.min(48 / self.inputs))]].concat()),
        ));
        all
    }
}
