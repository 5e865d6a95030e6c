//! Runs work off the interpreter's lock, where Ctrl-C can stop it, and words its errors for Python.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pyo3::exceptions::{PyRuntimeError, PyUserWarning, PyValueError};
use pyo3::prelude::*;
use rayon::ThreadPool;
use sor_series::{Dataset, Setting};
use sor_train::{Context, Error, Result};

/// The threads, and the process that they are in. It is locked only under the interpreter's lock, and so
/// never at a fork.
static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);

/// What a piece of work is given.
#[derive(Default)]
pub struct Work {
    pub context: Context,
    warnings: Mutex<Vec<String>>,
}

impl Work {
    pub fn warn(&self, warnings: impl IntoIterator<Item = String>) {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).extend(warnings);
    }

    /// Warns of what the pass over `dataset` came across.
    pub fn add_findings(&self, dataset: &Dataset) {
        self.warn(dataset.findings().iter().flat_map(|found| found.warnings()));
    }
}

pub fn to_python(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    let Some(setting) = (if let Error::Data(data) = &error { data.setting() } else { None }) else {
        return PyValueError::new_err(error.to_string());
    };
    let way = match setting {
        Setting::Target => "`y`",
        Setting::Input => "`inputs=`",
        Setting::Known => "`known=`",
        Setting::Sequence => "`sequence=`",
        Setting::Time => "`time=`",
        Setting::Task => "`sor.Detector`",
        Setting::Background => "`background=`",
        Setting::Horizon => "`horizon=`",
        Setting::Dates
        | Setting::TimeFormat
        | Setting::Encoding
        | Setting::HeaderLine
        | Setting::Missing
        | Setting::Decimal => "a frame whose columns have their proper types",
    };
    PyValueError::new_err(format!("{error} with {way}"))
}

/// Reads settings that Python has written as JSON.
pub fn parse<T: serde::de::DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|cause| {
        Error::Spec(cause.to_string().split(" at line ").next().unwrap_or_default().into())
    })
}

/// The threads of this process: those it has, unless it is `resized`.
fn pool(resized: Option<Option<u16>>) -> PyResult<Arc<ThreadPool>> {
    let (mut kept, process) =
        (POOL.lock().unwrap_or_else(PoisonError::into_inner), std::process::id());
    // A child of a fork has none of its parent's threads, and must not wait for them.
    let inherited = kept
        .take_if(|(owner, _)| *owner != process)
        .map(|(_, pool)| std::mem::ManuallyDrop::new(pool).current_num_threads() as u16);
    if let Some((_, pool)) = kept.as_ref().filter(|_| resized.is_none()) {
        return Ok(pool.clone());
    }
    let builder = rayon::ThreadPoolBuilder::new()
        .num_threads(sor_cli::threads(resized.unwrap_or(inherited)))
        .stack_size(16 << 20);
    let pool = builder.build().map_err(|cause| PyRuntimeError::new_err(cause.to_string()))?;
    Ok(kept.insert((process, Arc::new(pool))).1.clone())
}

/// Use at most `count` threads, or with None one for each CPU. Results do not depend on it.
#[pyfunction]
pub fn set_threads(count: Option<i64>) -> PyResult<()> {
    match count {
        Some(..1) => Err(PyValueError::new_err("the count of threads must be at least 1")),
        _ => pool(Some(count.map(|count| count.min(1024) as u16))).map(drop),
    }
}

pub fn run<R: Send>(py: Python, work: impl FnOnce(&Work) -> Result<R> + Send) -> PyResult<R> {
    let (pool, shared) = (pool(None)?, &Work::default());
    let done = py.detach(|| {
        pool.in_place_scope(|scope| {
            let (sender, receiver) = channel();
            scope
                .spawn(move |_| drop(sender.send(catch_unwind(AssertUnwindSafe(|| work(shared))))));
            loop {
                match receiver.recv_timeout(Duration::from_millis(50)) {
                    Ok(Ok(done)) => return done.map_err(to_python),
                    Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())
                        .inspect_err(|_| shared.context.cancel())?,
                    _ => return Err(PyRuntimeError::new_err("sor has a bug, and stopped")),
                }
            }
        })
    })?;
    for warning in
        std::mem::take(&mut *shared.warnings.lock().unwrap_or_else(PoisonError::into_inner))
    {
        PyErr::warn(
            py,
            &py.get_type::<PyUserWarning>(),
            &std::ffi::CString::new(warning.replace('\0', " "))?,
            1,
        )?;
    }
    Ok(done)
}
