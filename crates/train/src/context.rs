//! What surrounds a computation and does not change its result.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use sor_reservoir::{Isa, Sparse};

use crate::{Error, Result};

/// Entries of drawn matrices that are kept for later models.
const KEPT_ENTRIES: usize = 1 << 21;

/// Hears how far a long computation has come.
pub trait Progress: Send + Sync {
    /// A stage begins, of `total` units of work if that is known.
    fn begin(&self, stage: &str, total: Option<usize>);
    /// Some units of the stage are done.
    fn advance(&self, units: usize);
}

/// The instruction set, a listener, a way to stop, and matrices that several models share. Clones share them too.
#[derive(Clone, Default)]
pub struct Context {
    /// The instruction set of the kernels.
    pub isa: Isa,
    progress: Option<Arc<dyn Progress>>,
    cancelled: Arc<AtomicBool>,
    matrices: Arc<Mutex<HashMap<String, Sparse>>>,
}

impl Context {
    /// A context that reports to `progress`.
    pub fn new(isa: Isa, progress: Option<Arc<dyn Progress>>) -> Self {
        Self { isa, progress, ..Self::default() }
    }

    /// The same context with no listener, for the many small jobs inside a large one.
    pub fn silent(&self) -> Self {
        Self { progress: None, ..self.clone() }
    }

    /// Stops all work under this context and its clones, from any thread. It soon fails with
    /// [`Error::Cancelled`].
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// Fails if the work has been cancelled.
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// See [`Progress::begin`].
    pub fn begin(&self, stage: &str, total: Option<usize>) {
        self.progress.iter().for_each(|progress| progress.begin(stage, total));
    }

    /// See [`Progress::advance`].
    pub fn advance(&self, units: usize) {
        self.progress.iter().for_each(|progress| progress.advance(units));
    }

    /// The matrix that `key` determines. A grid would otherwise find its radius at every point.
    pub(crate) fn matrix(&self, key: String, draw: impl FnOnce() -> Sparse) -> Sparse {
        let kept = || self.matrices.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(matrix) = kept().get(&key) {
            return matrix.clone();
        }
        let matrix = draw();
        let mut kept = kept();
        if kept.values().map(Sparse::entries).sum::<usize>() > KEPT_ENTRIES {
            kept.clear();
        }
        kept.insert(key, matrix.clone());
        matrix
    }
}
