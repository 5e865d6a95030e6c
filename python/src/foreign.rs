//! Memory that Python owns. This is all the `unsafe` code of the module.
#![allow(unsafe_code, reason = "NumPy and Arrow hand over raw pointers")]

use arrow_array::ffi_stream::RecordBatchStreamReader;
use ndarray::{ArrayView3, RawArrayView};
use numpy::{PyArray3, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

pub const STREAM: &std::ffi::CStr = c"arrow_array_stream";

/// A NumPy array of any layout, which other threads can read in place.
pub struct Lent {
    view: RawArrayView<f64, ndarray::Ix3>,
    _owner: Py<PyArray3<f64>>,
}

// SAFETY: it is only ever read, and the owner keeps the memory where it is.
unsafe impl Send for Lent {}
unsafe impl Sync for Lent {}

impl Lent {
    pub fn new(array: Bound<PyArray3<f64>>) -> PyResult<Self> {
        if !array.is_aligned() {
            return Err(PyValueError::new_err("the array is not aligned; pass a copy"));
        }
        Ok(Self { view: array.try_readonly()?.as_array().raw_view(), _owner: array.unbind() })
    }

    pub fn view(&self) -> ArrayView3<'_, f64> {
        // SAFETY: NumPy does not resize an array that is referred to. As with its own functions, the
        // caller must not write to it from another thread meanwhile.
        unsafe { self.view.deref_into_view() }
    }
}

/// The batches of anything that has `__arrow_c_stream__`.
pub fn stream(frame: &Bound<PyAny>) -> PyResult<RecordBatchStreamReader> {
    let capsule = frame.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let pointer = capsule.pointer_checked(Some(STREAM))?;
    // SAFETY: a capsule of that name holds a stream, which this moves out and marks as released.
    let reader = unsafe { RecordBatchStreamReader::from_raw(pointer.as_ptr().cast()) };
    reader.map_err(|cause| PyValueError::new_err(cause.to_string()))
}
