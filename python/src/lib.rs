//! `sor._sor`, the extension module under the Python package. It converts, and computes nothing.
//! Settings cross as JSON, arrays as NumPy's own memory, and frames through Arrow's C stream interface.

mod arrays;
mod data;
mod foreign;
mod generate;
mod learn;
mod model;
mod session;
mod table;
mod work;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: sor_cli::Allocator = sor_cli::Allocator;

/// Runs the command line on `arguments`, and returns its exit code.
#[pyfunction]
fn main(py: Python, arguments: Vec<std::ffi::OsString>) -> u8 {
    let code = py.detach(|| sor_cli::run(arguments));
    (0..=2).find(|&own| code == own.into()).unwrap_or(1)
}

#[pymodule]
mod _sor {
    #[pymodule_export]
    use crate::{
        data::Data, generate::generate, learn::pretrain, learn::scan, learn::sweep, learn::train,
        learn::tune, main, model::Model, model::report, session::Session, table::Table,
        work::set_threads,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(_module: &pyo3::Bound<pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        sor_cli::keep_freed_memory();
        Ok(())
    }
}
