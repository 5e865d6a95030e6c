//! How unusual each step is, learned without labels.

mod head;

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array};
use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};
use sor_eval::Metric;
use sor_series::{Chunk, Columns, Dataset, Reading, Targets, Wild, float_columns};

pub use self::head::Scale;
use super::detect::says_nothing_happens;
use super::sizes::{Sizes, stack};
use super::{Alarm, Candidate, Head, Judged, Rules, check_no_feedback, check_no_forecast};
use crate::encoding::Encoding;
use crate::held_out::HeldOut;
use crate::spec::{DelaySpec, Fields, LayerKind, LayerSpec, ReadoutSpec, ViewSpec, Wiring};
use crate::{Baseline, Error, Predictions, Problem, Result, Spec, Split, Survey};

/// The rows below which nothing can be learned of what is usual.
const LEAST_ROWS: usize = 48;

/// When an anomaly detector is to raise its alarms.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Watching {
    /// In place of one false alarm in 100,000 rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alarm: Option<Alarm>,
}

/// Whether each row is labelled as an anomaly, as far as it has a label.
pub(crate) fn marks(rows: &Chunk) -> impl Iterator<Item = Option<bool>> {
    let mut last = (None, None);
    (0..rows.rows()).map(move |row| {
        if rows.label(row) != last.0 {
            last = (rows.label(row), rows.label(row).map(|label| !says_nothing_happens(label)));
        }
        last.1
    })
}

impl Rules for Watching {
    fn name(&self) -> &'static str {
        "anomaly"
    }

    fn reading(&self) -> Reading {
        Reading { targets: Targets::Labels, per_sequence: false, wild: Wild::Clipped }
    }

    fn learns_from_targets(&self) -> bool {
        false
    }

    fn metrics(&self) -> &'static [Metric] {
        &[]
    }

    fn test_metrics(&self) -> &'static [Metric] {
        &[Metric::VusPr, Metric::EventRecall, Metric::FalseAlarmRate]
    }

    fn encoding(&self, survey: &Survey) -> Result<Encoding> {
        self.alarm.map_or(Ok(()), Alarm::check)?;
        match survey.rows() {
            LEAST_ROWS.. => Ok(Encoding::Novelty),
            rows => Err(Error::data(
                survey.dataset,
                format_args!(
                    "has {rows} rows, and learning what is usual takes at least {LEAST_ROWS}"
                ),
            )),
        }
    }

    fn split(&self, _: &Survey) -> Split {
        Split::Blocked { folds: 3 }
    }

    fn check(&self, spec: &Spec) -> Result<()> {
        let ReadoutSpec { layers, input, washout, interval, epochs, units, .. } = spec.readout;
        if spec.readout
            != (ReadoutSpec {
                layers,
                input,
                washout,
                interval,
                epochs,
                units,
                ..ReadoutSpec::default()
            })
            || spec.noise > 0.0
        {
            return Err(Error::Spec("an anomaly detector takes no `noise`, and its readout only `layers`, `input`, `washout`, `units` and `epochs`".into()));
        }
        check_no_forecast(spec).and(check_no_feedback(spec))
    }

    /// Windows of about 16, 64 and 256 rows, each as the means of some blocks.
    fn candidates(&self, problem: &Problem) -> Result<Vec<Candidate>> {
        let sizes = Sizes::of(problem);
        let window = |width: usize| {
            let width = width.min(sizes.rows / 4).min(sizes.length / 2).max(2);
            let dilation = width.div_ceil((256 / sizes.inputs).clamp(4, 32));
            let wiring = Wiring {
                source: Some(0),
                dilation,
                view: if dilation > 1 { ViewSpec::Mean } else { ViewSpec::Value },
                ..Wiring::default()
            };
            LayerSpec::wired(
                LayerKind::Delay(DelaySpec { lags: width / dilation, degree: 1 }),
                wiring,
            )
        };
        let mut layers = Vec::from([16, 64, 256].map(window));
        layers.dedup();
        Candidate::all([(
            "windows",
            0,
            Fields {
                readout: ReadoutSpec { input: false, ..ReadoutSpec::default() },
                ..stack(layers)
            },
        )])
    }

    fn draws(&self, _: &Problem) -> f64 {
        0.0
    }

    fn fixed_head(&self) -> Option<Head> {
        None
    }

    fn judge(&self, _: &Problem, _: &ReadoutSpec, _: &HeldOut, _: ArrayView2<f64>) -> Judged {
        unreachable!("with no targets, no outputs are held out to be judged")
    }

    fn baselines(&self, _: &Problem, _: Option<&HeldOut>) -> Vec<Baseline> {
        Vec::new()
    }

    fn accepts(&self, encoding: &Encoding, head: &Head) -> bool {
        matches!((encoding, head), (Encoding::Novelty, Head::Anomalies(_)))
    }

    fn columns(&self, predictions: &Predictions, dataset: &Dataset) -> Result<Columns> {
        let (rows, mut columns) = (predictions.rows(), predictions.places(dataset, 1));
        let alarms =
            Int64Array::from_iter_values(predictions.decisions().iter().map(|&alarm| alarm as i64));
        columns.push(("pred_anomaly".into(), Arc::new(alarms)));
        columns.extend(rows.labels.is_some().then(|| {
            (
                "anomaly".into(),
                Arc::new(Int64Array::from_iter(marks(rows).map(|mark| mark.map(i64::from))))
                    as ArrayRef,
            )
        }));
        columns.push(("score_anomaly".into(), float_columns(predictions.outputs()).remove(0)));
        let threshold = predictions.model().threshold().expect("a checked model");
        columns
            .push(("threshold".into(), Arc::new(Float64Array::from_value(threshold, rows.rows()))));
        Ok(columns)
    }
}
