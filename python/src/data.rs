//! What a caller has passed as data, and the datasets that it becomes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, RecordBatch, RecordBatchReader, StringArray};
use arrow_schema::{Field, Schema, SchemaRef};
use numpy::{PyArray3, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sor_series::{Dataset, Profile, Reading, Roles};
use sor_store::Stored;
use sor_table::{Needs, Selection, Spelling, Table};
use sor_train::{Error, Result};

use crate::arrays::{Arrays, Reader};
use crate::foreign::{Lent, stream};
use crate::work::{parse, to_python};

const NAME: &str = "data";
const ROW: &str = "\0row";

enum Form {
    Arrays { arrays: Arc<Arrays>, are_numbered: bool, groups: Option<Vec<String>> },
    Frame(Frame),
    Files(Vec<PathBuf>),
}

#[derive(Clone)]
struct Frame(SchemaRef, Vec<RecordBatch>);

/// Arrays, a frame or files.
#[pyclass(frozen, module = "sor._sor")]
pub struct Data {
    form: Form,
    selection: Selection,
}

#[derive(FromPyObject)]
enum Column<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    Texts(Vec<Option<String>>),
}

impl Frame {
    fn rows(&self) -> usize {
        self.1.iter().map(RecordBatch::num_rows).sum()
    }

    fn with(self, name: &str, column: ArrayRef) -> Result<Self> {
        Error::check_size("targets", self.rows(), column.len())?;
        // It takes the place of any column of its name.
        let kept = Vec::from_iter(
            (0..self.0.fields().len()).filter(|&own| self.0.field(own).name() != name),
        );
        let fields = kept.iter().map(|&own| self.0.fields()[own].clone()).chain([Field::new(
            name,
            column.data_type().clone(),
            true,
        )
        .into()]);
        let (schema, mut first) = (Arc::new(Schema::new(Vec::from_iter(fields))), 0);
        let extend = |batch: &RecordBatch| {
            first += batch.num_rows();
            RecordBatch::try_new(
                schema.clone(),
                kept.iter()
                    .map(|&own| batch.column(own).clone())
                    .chain([column.slice(first - batch.num_rows(), batch.num_rows())])
                    .collect(),
            )
            .expect("columns of one length")
        };
        Ok(Self(schema.clone(), self.1.iter().map(extend).collect()))
    }

    fn table(self, spelling: &Spelling) -> Result<Table> {
        Ok(Table::of_batches(Path::new(NAME), self.0, self.1, spelling)?)
    }
}

#[pymethods]
impl Data {
    /// Each array is sequences x steps x channels. With `classes`, the targets are their numbers.
    #[staticmethod]
    fn of_arrays(
        inputs: Vec<Bound<PyArray3<f64>>>,
        targets: Vec<Bound<PyArray3<f64>>>,
        classes: Option<Vec<String>>,
        are_numbered: bool,
        groups: Option<Vec<String>>,
    ) -> PyResult<Self> {
        let lend = |all: Vec<_>| all.into_iter().map(Lent::new).collect::<PyResult<Vec<_>>>();
        let arrays = Arrays { inputs: lend(inputs)?, targets: lend(targets)?, classes };
        let [width, outputs] = arrays.widths();
        let fits = |(index, own): (usize, &Lent)| {
            let (sequences, steps, channels) = own.view().dim();
            sequences * steps * channels > 0
                && channels == width
                && (outputs == 0
                    || arrays
                        .targets
                        .get(index)
                        .is_some_and(|other| other.view().dim() == (sequences, steps, outputs)))
        };
        if width == 0 || !arrays.inputs.iter().enumerate().all(fits) {
            return Err(PyValueError::new_err(
                "every sequence must have a step, the same channels, and as many targets as the others",
            ));
        }
        Ok(Self {
            form: Form::Arrays { arrays: arrays.into(), are_numbered, groups },
            selection: Selection::default(),
        })
    }

    /// A `frame` with some columns `added`, and the roles in the JSON `selection`.
    #[staticmethod]
    fn of_frame(
        frame: &Bound<PyAny>,
        added: Vec<(String, Column)>,
        selection: &str,
    ) -> PyResult<Self> {
        let reader = stream(frame)?;
        let schema = reader.schema();
        let batches = frame.py().detach(|| reader.collect::<std::result::Result<_, _>>());
        let mut frame =
            Frame(schema, batches.map_err(|cause| PyValueError::new_err(cause.to_string()))?);
        for (name, column) in added {
            let column: ArrayRef = match column {
                Column::Numbers(own) => Arc::new(Float64Array::from(own.as_array().to_vec())),
                Column::Texts(own) => Arc::new(StringArray::from(own)),
            };
            frame = frame.with(&name, column).map_err(to_python)?;
        }
        Ok(Self { form: Form::Frame(frame), selection: parse(selection).map_err(to_python)? })
    }

    /// Files, and the roles in the JSON `selection`.
    #[staticmethod]
    fn of_files(paths: Vec<PathBuf>, selection: &str) -> PyResult<Self> {
        Ok(Self { form: Form::Files(paths), selection: parse(selection).map_err(to_python)? })
    }
}

impl Data {
    fn table(&self, spelling: &Spelling) -> Result<Table> {
        match &self.form {
            Form::Frame(frame) => frame.clone().table(spelling),
            Form::Files(paths) => Ok(Table::open_all(paths, spelling)?),
            Form::Arrays { .. } => unreachable!("arrays have no columns to find"),
        }
    }

    /// The data to learn from, and how it is written. `earlier` holds the roles of layers that it must fit.
    pub fn to_learn(
        &self,
        reading: Reading,
        earlier: Option<&Roles>,
    ) -> Result<(Dataset, Spelling)> {
        let Form::Arrays { arrays, groups, .. } = &self.form else {
            let (table, mut selection) =
                (self.table(&Spelling::default())?, self.selection.clone());
            earlier.iter().for_each(|roles| selection.inherit(roles, &table));
            return Ok((table.dataset(&selection, reading)?, table.spelling()));
        };
        let [inputs, targets] = arrays.widths();
        let mut roles = Roles {
            group: groups.as_ref().map(|_| "group".into()),
            ..Roles::numbered(inputs, targets)
        };
        if arrays.classes.is_some() {
            roles.targets = vec!["label".into()];
        }
        earlier.iter().for_each(|own| roles.inputs = own.inputs.clone());
        Ok((self.of_roles(roles, reading, None)?, Spelling::default()))
    }

    fn of_roles(
        &self,
        roles: Roles,
        reading: Reading,
        earlier: Option<&Profile>,
    ) -> Result<Dataset> {
        let Form::Arrays { arrays, are_numbered, groups } = &self.form else {
            unreachable!("only arrays are given roles")
        };
        let [inputs, targets] = arrays.widths();
        Error::check_size("channels", roles.inputs.len(), inputs)?;
        if targets > 0 && arrays.classes.is_none() {
            Error::check_size("targets", roles.targets.len(), targets)?;
        }
        let mut dataset = Dataset::new(
            Path::new(NAME),
            Box::new(Reader(arrays.clone())),
            roles,
            reading,
            earlier,
        )?;
        dataset.has_target.fill(targets > 0);
        dataset.has_numeric_labels = *are_numbered;
        dataset.groups.extend(
            groups
                .iter()
                .flatten()
                .zip(0..)
                .map(|(group, sequence): (_, usize)| (sequence.to_string(), group.clone())),
        );
        Ok(dataset)
    }

    /// The data for a model with these `needs` to run on.
    pub fn for_needs(&self, needs: Needs, spelling: &Spelling) -> Result<Dataset> {
        match self.form {
            Form::Arrays { .. } => self.of_roles(
                Roles { time: None, group: None, ..needs.roles.clone() },
                needs.reading,
                Some(needs.profile),
            ),
            Form::Frame(_) | Form::Files(_) => {
                Ok(self.table(spelling)?.dataset_for(needs, &self.selection)?)
            }
        }
    }

    pub fn for_stored(&self, stored: &Stored, reading: Reading) -> Result<Dataset> {
        let (roles, profile) = stored.columns();
        self.for_needs(Needs { roles, reading, profile }, &stored.spelling)
    }

    /// For a frame: the number of the row that each row of its `dataset` came from, or NaN for an absent one.
    /// They differ where it has been put in order.
    pub fn origins(&self, dataset: &Dataset, spelling: &Spelling) -> Result<Option<Vec<f64>>> {
        let Form::Frame(frame) = &self.form else { return Ok(None) };
        let table = frame
            .clone()
            .with(
                ROW,
                Arc::new(Float64Array::from_iter_values((0..frame.rows()).map(|row| row as f64))),
            )?
            .table(spelling)?;
        let roles = Roles {
            inputs: vec![ROW.into()],
            targets: Vec::new(),
            known: Vec::new(),
            ..dataset.roles().clone()
        };
        let profile = Profile { axis: dataset.profile().axis.clone(), ..Profile::default() };
        let none = |name: Option<&String>| name.map_or("none".into(), String::clone);
        let sequence =
            if roles.sequence.is_empty() { vec![none(None)] } else { roles.sequence.clone() };
        let places =
            Selection { sequence, time: Some(none(roles.time.as_ref())), ..Selection::default() };
        let mut origins = Vec::new();
        for chunk in table
            .dataset_for(
                Needs { roles: &roles, reading: Reading::AS_STORED, profile: &profile },
                &places,
            )?
            .chunks()
        {
            origins.extend(chunk?.inputs.iter());
        }
        Ok(Some(origins))
    }
}
