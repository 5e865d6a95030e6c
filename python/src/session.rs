//! A model that takes a row at a time. A step is too short to leave the interpreter's lock for.

use numpy::{AllowTypeChange, PyArray1, PyArrayLikeDyn, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sor_store::{Content, Stored};
use sor_train::Error;

use crate::work::{run, to_python};

type Values<'py> = Bound<'py, PyArray1<f64>>;

/// A model and its state, for one series as it arrives. Get one from an estimator's `session()`.
///
/// It pickles with its state and with whatever it has learned.
#[pyclass(module = "sor")]
pub struct Session {
    inner: sor_train::Session,
    stored: Stored,
    row: Vec<f64>,
}

fn read(values: &Bound<PyAny>, row: &mut Vec<f64>) -> PyResult<()> {
    row.clear();
    if let Ok(array) = values.cast::<PyArray1<f64>>() {
        row.extend(array.try_readonly()?.as_array());
    } else if let Ok(numbers) = values
        .cast::<pyo3::types::PyFloat>()
        .map(|own| vec![own.value()])
        .or_else(|_| values.extract())
    {
        *row = numbers;
    } else {
        let any: PyArrayLikeDyn<f64, AllowTypeChange> = values.extract().map_err(|_| {
            PyValueError::new_err("a row must be a number, or a sequence of numbers")
        })?;
        row.extend(any.as_array());
    }
    Ok(())
}

impl Session {
    pub fn of(py: Python, stored: &Stored) -> PyResult<Self> {
        let inner = run(py, |work| {
            let model = stored
                .model()
                .ok_or_else(|| Error::Unable("layers with no readout have no session".into()))?;
            match &stored.paused[..] {
                [only] => sor_train::Session::resume(model, only, &work.context),
                _ => sor_train::Session::new(model, &work.context),
            }
        })?;
        Ok(Self { inner, stored: stored.clone(), row: Vec::new() })
    }

    fn paused(&self) -> Stored {
        Stored {
            content: Content::Model(self.inner.model()),
            paused: vec![self.inner.pause()],
            ..self.stored.clone()
        }
    }
}

#[pymethods]
impl Session {
    /// Go on from the bytes of a file that `save` wrote.
    #[new]
    fn new(py: Python, bytes: &[u8]) -> PyResult<Self> {
        Self::of(py, &run(py, |_| Ok(Stored::from_bytes(bytes.into())?))?)
    }

    fn __getnewargs__(&self, py: Python) -> PyResult<(Vec<u8>,)> {
        run(py, |_| Ok((self.paused().to_bytes(Vec::new())?,)))
    }

    /// Take a value for each input, NaN for a missing one, and return the outputs.
    ///
    /// They are the targets, a score per class in the order of `classes`, or a forecast of all targets
    /// one step ahead, then two, and so on. An anomaly score is that of the row `lookahead_` steps back.
    /// A model that reads the calendar needs the `time` on the wall clock, in seconds since 1970.
    #[pyo3(signature = (row, time=None))]
    fn step<'py>(&mut self, row: &Bound<'py, PyAny>, time: Option<f64>) -> PyResult<Values<'py>> {
        read(row, &mut self.row)?;
        let outputs = match time {
            Some(time) => self.inner.step_at(time, &self.row),
            None => self.inner.step(&self.row),
        };
        Ok(PyArray1::from_slice(row.py(), outputs.map_err(to_python)?))
    }

    /// Tell a readout with `forgetting` what the last step's targets were.
    fn learn(&mut self, targets: &Bound<PyAny>) -> PyResult<()> {
        read(targets, &mut self.row)?;
        self.inner.learn(&self.row).map_err(to_python)
    }

    /// Start a new sequence.
    fn restart(&mut self) {
        self.inner.restart();
    }

    /// For anomalies: return the scores of the rows that still wait, as if the sequence ended here.
    fn finish<'py>(&mut self, py: Python<'py>) -> Values<'py> {
        PyArray1::from_vec(py, self.inner.finish())
    }

    /// Write the model with its state and whatever it has learned. `sor.load(path).session()` goes on from there.
    fn save(&self, py: Python, path: std::path::PathBuf) -> PyResult<()> {
        run(py, |_| Ok(self.paused().save(sor_table::Output::create(&path)?, Vec::new())?))
    }

    /// A detector's classes, in the order of the outputs.
    #[getter]
    fn classes(&self) -> Option<Vec<String>> {
        self.stored.model()?.classes().map(Vec::from)
    }

    /// The place among `classes` of the one that is reported at the last step, or 1 for an alarm.
    #[getter]
    fn decision(&self) -> Option<usize> {
        self.inner.decision()
    }

    /// For anomalies: whether the rows so far make it certain that one of those that wait is an alarm.
    #[getter]
    fn is_alarmed(&self) -> bool {
        self.inner.is_alarmed()
    }

    /// The probability of each class at the last step.
    #[getter]
    fn probabilities<'py>(&self, py: Python<'py>) -> Option<Values<'py>> {
        self.inner.probabilities().map(|own| PyArray1::from_vec(py, own))
    }

    /// The lower and upper ends of the intervals of the last step's forecast.
    #[getter]
    fn interval<'py>(&self, py: Python<'py>) -> Option<(Values<'py>, Values<'py>)> {
        self.inner
            .interval()
            .map(|[lower, upper]| (PyArray1::from_vec(py, lower), PyArray1::from_vec(py, upper)))
    }
}
