//! Results as columns, for a data frame or for NumPy.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, RecordBatch, RecordBatchIterator};
use arrow_schema::DataType;
use numpy::PyArray1;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};
use sor_series::{Cell, Columns};
use sor_train::{Error, Result};

/// Named columns of one length.
#[pyclass(frozen, module = "sor._sor")]
pub struct Table(RecordBatch);

impl Table {
    /// The rows of all `parts`, which have the same columns.
    pub fn of(parts: Vec<Columns>) -> Result<Self> {
        let batch = |columns: Columns| {
            RecordBatch::try_from_iter_with_nullable(
                columns.into_iter().map(|(name, own)| (name, own, true)),
            )
        };
        let joined =
            parts.into_iter().map(batch).collect::<std::result::Result<Vec<_>, _>>().and_then(
                |all| {
                    arrow_select::concat::concat_batches(
                        &all.first()
                            .map_or(Arc::new(arrow_schema::Schema::empty()), RecordBatch::schema),
                        &all,
                    )
                },
            );
        joined.map(Self).map_err(|cause| Error::Unable(cause.to_string()))
    }
}

#[pymethods]
impl Table {
    /// The columns, through Arrow's C stream interface.
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The interface lets a producer keep to its own types.
        drop(requested_schema);
        let stream = FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(
            [Ok(self.0.clone())],
            self.0.schema(),
        )));
        PyCapsule::new_with_value(py, stream, crate::foreign::STREAM)
    }

    /// The columns as arrays, and those of text or times as lists.
    fn to_dict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let columns = PyDict::new(py);
        for (field, own) in self.0.schema_ref().fields().iter().zip(self.0.columns()) {
            let cells = || (0..own.len()).map(|row| Cell::of(own, row));
            let values = match (own.data_type(), own.null_count()) {
                (DataType::Int64, 0) => {
                    PyArray1::from_slice(py, own.as_primitive::<Int64Type>().values()).into_any()
                }
                (DataType::Float64, 0) => {
                    PyArray1::from_slice(py, own.as_primitive::<Float64Type>().values()).into_any()
                }
                (DataType::Boolean, 0) => {
                    PyArray1::from_iter(py, own.as_boolean().values()).into_any()
                }
                (other, _) if other.is_numeric() => {
                    PyArray1::from_iter(py, cells().map(|cell| cell.number().unwrap_or(f64::NAN)))
                        .into_any()
                }
                _ => Vec::from_iter(
                    cells().map(|cell| (cell != Cell::Null).then(|| cell.to_string())),
                )
                .into_bound_py_any(py)?,
            };
            if columns.contains(field.name())? {
                return Err(PyValueError::new_err(format!(
                    "two results are named {:?}; rename that column",
                    field.name()
                )));
            }
            columns.set_item(field.name(), values)?;
        }
        Ok(columns)
    }
}
