//! What the estimators of all tasks have in common.

use std::marker::PhantomData;

use ndarray::{Array2, ArrayView2};
use sor_search::{Choice, choose_default};
use sor_series::{Chunk, Dataset, Records};
use sor_store::Stored;
use sor_train::{Context, Error, Model, Problem, Result, Session, Spec, Task};

/// A task as a type.
pub trait Kind {
    /// Whether this is `task`.
    fn is(task: &Task) -> bool;
}

/// A task and its settings, ready to be fitted to arrays.
#[derive(Clone)]
pub struct Estimator<K> {
    pub(crate) task: Task,
    spec: Option<Spec>,
    seed: Option<u64>,
    context: Context,
    kind: PhantomData<K>,
}

/// A trained model for the task `K`.
#[derive(Clone)]
pub struct Fitted<K> {
    pub(crate) model: Model,
    comparison: Records,
    pub(crate) context: Context,
    kind: PhantomData<K>,
}

/// The rows of the sequence numbered `index`.
pub(crate) fn sequence(
    index: usize,
    inputs: ArrayView2<f64>,
    targets: Option<ArrayView2<f64>>,
) -> Result<Chunk> {
    let targets = targets.map_or(Array2::zeros((inputs.nrows(), 0)), |own| own.to_owned());
    Error::check_size("rows of targets", inputs.nrows(), targets.nrows())?;
    Ok(Chunk::new(index as i64, 0, inputs.to_owned(), targets))
}

impl<K> Estimator<K> {
    pub(crate) fn of(task: Task) -> Self {
        Self { task, spec: None, seed: None, context: Context::default(), kind: PhantomData }
    }

    /// Fits this one model, in place of the task's candidates.
    pub fn spec(self, spec: Spec) -> Self {
        Self { spec: Some(spec), ..self }
    }

    /// Selects the random draws, in place of the spec's seed or 1.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Reports its progress to `context`, through which another thread can cancel the fit.
    pub fn context(self, context: Context) -> Self {
        Self { context, ..self }
    }

    pub(crate) fn fit_chunks(&self, chunks: &[Chunk]) -> Result<Fitted<K>> {
        let dataset = Dataset::from_chunks(chunks, self.task.reading())?;
        let problem = Problem::new(&dataset, self.task.clone())?;
        let Choice { trained, comparison, .. } = match &self.spec {
            Some(spec) => {
                let spec = spec.with(|fields| fields.seed = self.seed.unwrap_or(fields.seed))?;
                Choice::only(&problem, "this model", problem.train(&spec, &self.context)?)
            }
            None => choose_default(&problem, self.seed.unwrap_or(1), None, &self.context)?,
        };
        Ok(Fitted {
            model: trained.model,
            comparison,
            context: Context::new(self.context.isa, None),
            kind: PhantomData,
        })
    }
}

impl<K: Kind> Fitted<K> {
    /// Reads the bytes of a model's file, whether this library or the command line wrote it.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        let stored = Stored::from_bytes(bytes)?;
        let model = stored.model().filter(|model| K::is(&model.task)).cloned();
        let model =
            model.ok_or_else(|| Error::Unable("the bytes hold no model for this task".into()))?;
        Ok(Self {
            model,
            comparison: stored.comparison,
            context: Context::default(),
            kind: PhantomData,
        })
    }

    /// The bytes of its Parquet file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(Stored { comparison: self.comparison.clone(), ..self.model.clone().into() }
            .to_bytes(Vec::new())?)
    }

    /// The held-out scores of the candidates and of naive models.
    pub fn comparison(&self) -> &Records {
        &self.comparison
    }

    /// Its members, head and columns.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The model with a state of its own, to take a row at a time. A classifier has none.
    pub fn session(&self) -> Result<Session> {
        Session::new(&self.model, &self.context)
    }

    /// `sequences`, cleaned as the training data was.
    pub(crate) fn dataset(&self, sequences: &[ArrayView2<f64>]) -> Result<Dataset> {
        sequences.iter().try_for_each(|own| {
            Error::check_size("columns", self.model.roles.inputs.len(), own.ncols())
        })?;
        if sequences.iter().any(|own| own.nrows() == 0) {
            return Err(Error::Unable("a sequence has no rows".into()));
        }
        let chunks = sequences
            .iter()
            .enumerate()
            .map(|(index, own)| sequence(index, own.view(), None))
            .collect::<Result<Vec<_>>>()?;
        Ok(Dataset::in_memory(
            &chunks,
            Some(&self.model.roles),
            self.model.task.reading(),
            Some(&self.model.profile),
        )?)
    }
}

impl<K> std::fmt::Debug for Estimator<K> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Estimator")
            .field("task", &self.task)
            .field("spec", &self.spec)
            .finish_non_exhaustive()
    }
}

impl<K> std::fmt::Debug for Fitted<K> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Fitted")
            .field("task", &self.model.task)
            .field("roles", &self.model.roles)
            .finish_non_exhaustive()
    }
}
