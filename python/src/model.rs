//! A trained model or reservoir, and all that it can give.

use std::path::{Path, PathBuf};

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::{ArrowPrimitiveType, Float32Type, Float64Type};
use ndarray::{Array2, ArrayD, ShapeBuilder};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayDyn, PyReadonlyArray2};
use pyo3::prelude::*;
use serde_json::json;
use sor_report::{Layout, Report};
use sor_series::{Chunk, Dataset, Reading};
use sor_store::{Content, Footprint, KINDS, Stored};
use sor_table::{DatasetWriter, Kind, Output, Provenance, Writer, decode_arrays};
use sor_train::parts::Encoding;
use sor_train::spec::Precision;
use sor_train::{Drift, Error, Events, Predictions, Result};

use crate::data::Data;
use crate::session::Session;
use crate::table::Table;
use crate::work::{Work, parse, run};

type Origins<'py> = Option<Bound<'py, PyArray1<f64>>>;
type Outputs<'py> = (Bound<'py, PyArray2<f64>>, Bound<'py, PyArray1<usize>>, Origins<'py>);
type Weights<'py> = Vec<(usize, usize, String, Bound<'py, PyArrayDyn<f64>>)>;

/// The contents of a model's or a reservoir's file.
#[pyclass(frozen, module = "sor._sor")]
pub struct Model(pub Stored);

fn scratch() -> Result<tempfile::TempDir> {
    tempfile::tempdir()
        .map_err(|cause| Error::Unable(format!("there is no temporary folder: {cause}")))
}

impl Model {
    fn whole(&self) -> Result<&sor_train::Model> {
        self.0
            .model()
            .ok_or_else(|| Error::Unable("these are layers alone, with no readout".into()))
    }

    fn open(&self, data: &Data) -> Result<Dataset> {
        data.for_stored(&self.0, self.whole()?.task.reading())
    }

    /// Shows `visit` the predictions for `dataset`: with `steps`, those of a forecast, or from `every` so many rows.
    fn predict(
        &self,
        dataset: &Dataset,
        (steps, every): (Option<usize>, Option<usize>),
        work: &Work,
        mut visit: impl FnMut(Predictions) -> Result<()> + Send,
    ) -> Result<()> {
        let (model, mut trouble) = (self.whole()?, None);
        let mut drift = Drift::new(model);
        let see = |predictions: Predictions| {
            drift.see(predictions.seen());
            trouble = trouble.or_else(|| steps.and_then(|_| predictions.trouble()));
            visit(predictions)
        };
        match (steps, every) {
            (Some(steps), Some(every)) => {
                model.backtest(dataset, (steps, every), &work.context, see)?
            }
            (Some(steps), None) => model.forecast(dataset, steps, &work.context, see)?,
            (None, _) => drop(model.predict(dataset, &work.context, see)?),
        }
        work.add_findings(dataset);
        work.warn(
            drift
                .warnings()
                .into_iter()
                .chain(trouble.map(|trouble| format!("a free run {trouble}"))),
        );
        Ok(())
    }

    /// Writes the predictions file that the command line would.
    fn write(
        &self,
        dataset: &Dataset,
        ahead: (Option<usize>, Option<usize>),
        path: &Path,
        work: &Work,
    ) -> Result<()> {
        let settings = json!({ "task": self.whole()?.task, "roles": dataset.roles(), "steps": ahead.0, "every": ahead.1 });
        let mut writer = Writer::new(
            Output::create(path)?,
            Provenance::new(Kind::Predictions, settings, Vec::new()),
        );
        self.predict(dataset, ahead, work, |predictions| {
            Ok(writer.write(&predictions.columns(dataset)?)?)
        })?;
        Ok(writer.finish()?)
    }

    /// Rows x units, column by column.
    fn states_as<T: ArrowPrimitiveType>(
        &self,
        dataset: &Dataset,
        work: &Work,
    ) -> Result<Array2<T::Native>> {
        let rows = dataset.known_rows().filter(|_| dataset.findings().is_some());
        let rows = rows.map_or_else(
            || dataset.chunks().map(|chunk| Ok(chunk?.rows())).sum::<Result<usize>>(),
            Ok,
        )?;
        let (units, mut values, mut first) =
            (self.0.reservoir().state_names().len(), Vec::new(), 0);
        values
            .try_reserve_exact(rows * units)
            .map_err(|_| Error::Unable(format!("{rows} x {units} states do not fit in memory")))?;
        values.resize(rows * units, Default::default());
        let keep = |chunk: &Chunk, columns: Vec<ArrayRef>| {
            values.chunks_exact_mut(rows).zip(columns).for_each(|(all, own)| {
                all[first..][..own.len()].copy_from_slice(own.as_primitive::<T>().values())
            });
            first += chunk.rows();
            Ok(())
        };
        self.0.states(dataset, &work.context, keep)?;
        Ok(Array2::from_shape_vec((rows, units).f(), values).expect("whole columns"))
    }
}

#[pymethods]
impl Model {
    /// Reads the bytes of a file.
    #[new]
    fn new(py: Python, bytes: &[u8]) -> PyResult<Self> {
        run(py, |_| Ok(Self(Stored::from_bytes(bytes.into())?)))
    }

    fn __getnewargs__(&self, py: Python) -> PyResult<(Vec<u8>,)> {
        run(py, |_| Ok((self.0.to_bytes(Vec::new())?,)))
    }

    /// Replaces the file at `path`, once the new one is whole.
    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        run(py, |_| Ok(self.0.save(Output::create(&path)?, Vec::new())?))
    }

    /// Its settings, as JSON.
    fn describe(&self) -> String {
        let mut about = json!({ "roles": self.0.columns().0, "spec": self.0.reservoir().spec, "comparison": self.0.comparison.objects() });
        if let Some(model) = self.0.model() {
            (about["task"], about["spec"], about["classes"]) =
                (json!(model.task), json!(model.main_member().spec()), json!(model.classes()));
            (about["threshold"], about["lookahead"], about["washout"]) =
                (json!(model.threshold()), json!(model.lookahead()), json!(model.washout()));
            about["are_numbered"] =
                matches!(model.encoding, Encoding::Classes { numbered: true, .. }).into();
        }
        about.to_string()
    }

    /// The same model, raising its alarms as the JSON `alarm` says.
    fn with_alarm(&self, py: Python, alarm: &str) -> PyResult<Self> {
        run(py, |_| {
            Ok(Self(Stored {
                content: Content::Model(self.whole()?.with_alarm(parse(alarm)?)?),
                ..self.0.clone()
            }))
        })
    }

    /// The outputs, any decisions, and for a frame the row that each is for.
    fn outputs<'py>(&self, py: Python<'py>, data: &Data) -> PyResult<Outputs<'py>> {
        let (outputs, decisions, origins) = run(py, |work| {
            let (dataset, model) = (self.open(data)?, self.whole()?);
            let (columns, per_step) =
                (model.encoding.columns(), !model.task.reading().per_sequence);
            let (mut values, mut decisions) = (
                Vec::with_capacity(
                    dataset.known_rows().filter(|_| per_step).unwrap_or(0) * columns,
                ),
                Vec::new(),
            );
            self.predict(&dataset, (None, None), work, |predictions| {
                values.extend_from_slice(predictions.outputs().as_slice().expect("row-major"));
                decisions.extend_from_slice(predictions.decisions());
                Ok(())
            })?;
            let mut origins =
                if per_step { data.origins(&dataset, &self.0.spelling)? } else { None };
            origins.iter_mut().for_each(|all| all.retain(|row| !row.is_nan()));
            Ok((
                Array2::from_shape_vec((values.len() / columns, columns), values)
                    .expect("whole rows"),
                decisions,
                origins,
            ))
        })?;
        Ok((
            outputs.into_pyarray(py),
            decisions.into_pyarray(py),
            origins.map(|own| own.into_pyarray(py)),
        ))
    }

    /// The probabilities that rows of `scores` stand for.
    fn probabilities<'py>(
        &self,
        py: Python<'py>,
        scores: PyReadonlyArray2<f64>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let scores = scores.as_array().to_owned();
        Ok(run(py, |_| self.whole()?.probabilities(scores))?.into_pyarray(py))
    }

    /// The columns of a predictions file, or with `steps` those of a forecast.
    fn predictions(
        &self,
        py: Python,
        data: &Data,
        steps: Option<usize>,
        every: Option<usize>,
    ) -> PyResult<Table> {
        run(py, |work| {
            let (dataset, mut parts) = (self.open(data)?, Vec::new());
            self.predict(&dataset, (steps, every), work, |predictions| {
                predictions.columns(&dataset).map(|own| parts.push(own))
            })?;
            Table::of(parts)
        })
    }

    /// A row for each event.
    fn events(&self, py: Python, data: &Data) -> PyResult<Table> {
        run(py, |work| {
            let dataset = self.open(data)?;
            let mut events = Events::new(self.whole()?, &dataset)?;
            self.predict(&dataset, (None, None), work, |predictions| {
                events.see(&predictions);
                Ok(())
            })?;
            events.close();
            Table::of(vec![events.take()])
        })
    }

    /// The figures of `sor evaluate`, as JSON.
    fn evaluate(
        &self,
        py: Python,
        data: &Data,
        steps: Option<usize>,
        every: Option<usize>,
    ) -> PyResult<String> {
        run(py, |work| {
            let folder = scratch()?;
            let path = folder.path().join("predictions.parquet");
            self.write(&self.open(data)?, (steps, every), &path, work)?;
            Ok(sor_report::evaluate(&path)
                .map_err(|error| Error::Unable(format!("the data {}", error.cause())))?
                .to_json()
                .to_string())
        })
    }

    /// The page of `sor report`, for the model and any `data` with its predictions.
    fn report(
        &self,
        py: Python,
        data: Option<&Data>,
        steps: Option<usize>,
        every: Option<usize>,
    ) -> PyResult<String> {
        run(py, |work| {
            let folder = scratch()?;
            let paths = ["model", "predictions", "data"]
                .map(|name| folder.path().join(format!("{name}.parquet")));
            self.0.save(Output::create(&paths[0])?, Vec::new())?;
            if let Some(dataset) = data.map(|own| self.open(own)).transpose()? {
                self.write(&dataset, (steps, every), &paths[1], work)?;
                let mut roles = dataset.roles().clone();
                let has_targets = dataset
                    .head()
                    .is_some_and(|own| own.targets.ncols() > 0 || own.labels.is_some());
                roles.targets.retain(|_| has_targets);
                let mut writer =
                    DatasetWriter::new(Output::create(&paths[2])?, roles, None, Vec::new());
                writer.write_all(&dataset, |_| ())?;
                writer.finish()?;
            }
            Ok(Report::new(&paths[..if data.is_some() { 3 } else { 1 }], &Layout::default())?
                .to_html())
        })
    }

    /// Rows x units, and for a frame the row that each is for.
    fn states<'py>(
        &self,
        py: Python<'py>,
        data: &Data,
    ) -> PyResult<(Bound<'py, PyAny>, Origins<'py>)> {
        let dataset = run(py, |_| data.for_stored(&self.0, Reading::UNREAD))?;
        let states = match self.0.reservoir().spec.precision {
            Precision::F32 => run(py, |work| self.states_as::<Float32Type>(&dataset, work))?
                .into_pyarray(py)
                .into_any(),
            Precision::F64 => run(py, |work| self.states_as::<Float64Type>(&dataset, work))?
                .into_pyarray(py)
                .into_any(),
        };
        Ok((
            states,
            run(py, |_| data.origins(&dataset, &self.0.spelling))?.map(|own| own.into_pyarray(py)),
        ))
    }

    /// The names of the columns of the states.
    fn state_names(&self) -> Vec<String> {
        self.0.reservoir().state_names()
    }

    /// The arrays of its file, each with its member, layer and name.
    fn weights<'py>(&self, py: Python<'py>) -> PyResult<Weights<'py>> {
        let arrays = run(py, |_| {
            Ok(decode_arrays(Path::new("model"), self.0.to_bytes(Vec::new())?, &KINDS)?.1)
        })?;
        let shaped = |shape: Vec<usize>, values| {
            ArrayD::from_shape_vec(shape, values).expect("a checked array").into_pyarray(py)
        };
        Ok(arrays
            .into_iter()
            .map(|own| (own.member, own.layer, own.name, shaped(own.shape, own.values)))
            .collect())
    }

    /// The greatest Lyapunov exponents of its free run per step, unless that ends up on its bounds.
    fn lyapunov_spectrum(&self, py: Python, data: Option<&Data>) -> PyResult<Option<Vec<f64>>> {
        run(py, |work| {
            self.whole()?.lyapunov_spectrum(
                data.map(|own| self.open(own)).transpose()?.as_ref(),
                &work.context,
            )
        })
    }

    /// Writes it as C, and returns its flash, RAM and multiply-adds.
    fn export(&self, py: Python, path: PathBuf, prefix: &str) -> PyResult<(usize, usize, usize)> {
        run(py, |_| {
            let (source, cost) =
                (sor_store::to_c(self.whole()?, prefix)?, Footprint::of(self.whole()?));
            Output::create(&path)?.commit_with(source)?;
            Ok((cost.flash, cost.ram, cost.multiply_adds))
        })
    }

    /// A session before its first row.
    fn session(&self, py: Python) -> PyResult<Session> {
        Session::of(py, &self.0)
    }
}

/// The page of `sor report` for some files.
#[pyfunction]
pub fn report(py: Python, paths: Vec<PathBuf>) -> PyResult<String> {
    run(py, |_| Ok(Report::new(&paths, &Layout::default())?.to_html()))
}
