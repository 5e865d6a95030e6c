//! A transform and layers: a member of a model without its readout.

use std::collections::BTreeMap;
use std::ops::{Deref, Range};
use std::sync::Arc;

use arrow_array::ArrayRef;
use ndarray::Array2;
use sor_reservoir::{Real, Stack};
use sor_series::{Chunk, Dataset, Roles};

use crate::running::{Running, nodes_of};
use crate::transform::{Channel, Transform};
use crate::windows::{Window, Windows, shortened};
use crate::{Context, Error, Result, Spec, limits};

/// Layers that have been drawn and have learned, with the transform of their inputs. Clones share them.
#[derive(Clone, Debug, PartialEq)]
pub struct Reservoir(Arc<Layers>);

/// What a [`Reservoir`] is made of.
#[derive(Clone, Debug, PartialEq)]
pub struct Layers {
    /// The settings that made it.
    pub spec: Spec,
    /// The columns that it learned from.
    pub roles: Roles,
    /// What is done to the inputs.
    pub transform: Transform,
    /// The layers' weights.
    pub stack: Stack,
}

impl Deref for Reservoir {
    type Target = Layers;

    fn deref(&self) -> &Layers {
        &self.0
    }
}

impl From<Layers> for Reservoir {
    fn from(layers: Layers) -> Self {
        Self(Arc::new(layers))
    }
}

impl Transform {
    /// The width of what it gives and of each layer of `spec` over that, if all are within the limits.
    pub fn widths(&self, spec: &Spec) -> Result<Vec<usize>> {
        limits::check_stack(spec, self.width()).map_err(Error::Spec)
    }
}

impl Reservoir {
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Fails unless `dataset` has the inputs that it reads, and dates if it reads those.
    pub(crate) fn check_inputs(&self, dataset: &Dataset) -> Result<()> {
        if dataset.roles().inputs != self.roles.inputs {
            let (own, found) = (
                sor_series::listed(&self.roles.inputs),
                sor_series::listed(&dataset.roles().inputs),
            );
            return Err(Error::data(
                dataset,
                format_args!("has the inputs {found}, where the model reads {own}"),
            ));
        }
        let is_dated =
            |head: &Chunk| head.time.as_ref().is_some_and(|time| time.data_type().is_temporal());
        if self.transform.reads_dates()
            && !dataset.head().map_or(dataset.roles().time.is_some(), is_dated)
        {
            let cause = "has no dates, and the model reads the calendar; name their column";
            return Err(Error::needs(sor_series::Setting::Time, dataset, cause));
        }
        Ok(())
    }

    /// The names of the states' columns: `x<layer>_<unit>`, after the input's name if `per_column`.
    pub fn state_names(&self) -> Vec<String> {
        let units = (1..=self.stack.layers.len())
            .flat_map(|layer| (0..self.stack.width(layer)).map(move |unit| (layer, unit)));
        let prefix = |channel: Channel| match self.transform.per_column
            || self.transform.local.is_some()
        {
            true => format!(
                "{}_",
                self.roles.inputs
                    [self.transform.local.map_or(channel.columns.start, |_| channel.targets.start)]
            ),
            false => String::new(),
        };
        let named = |prefix: String| {
            units.clone().map(move |(layer, unit)| format!("{prefix}x{layer}_{unit}"))
        };
        self.transform.channels(None).into_iter().map(prefix).flat_map(named).collect()
    }

    /// Runs the layers over `dataset`, and shows `visit` stretches of its rows with their states,
    /// as Arrow columns in the order of [`Reservoir::state_names`].
    pub fn states(
        &self,
        dataset: &Dataset,
        context: &Context,
        visit: impl FnMut(&Chunk, Vec<ArrayRef>) -> Result<()> + Send,
    ) -> Result<()> {
        if !self.transform.feedback.is_empty() {
            return Err(Error::Unable(
                "the layers read the outputs, so they have no states without their readout".into(),
            ));
        }
        self.states_taught(dataset, context, |_| None, visit)
    }

    /// As [`Reservoir::states`], where `teach` gives what is fed back after each row of a window.
    pub(crate) fn states_taught(
        &self,
        dataset: &Dataset,
        context: &Context,
        mut teach: impl FnMut(&Window) -> Option<Array2<f64>> + Send,
        mut visit: impl FnMut(&Chunk, Vec<ArrayRef>) -> Result<()> + Send,
    ) -> Result<()> {
        if self.stack.layers.is_empty() {
            return Err(Error::Unable("the model has no layers, and so no states".into()));
        }
        self.check_inputs(dataset)?;
        context.begin("states", dataset.known_rows());
        with_precision!(self.spec, states(self, dataset, context, &mut teach, &mut visit))
    }
}

fn states<T: Real>(
    reservoir: &Reservoir,
    dataset: &Dataset,
    context: &Context,
    teach: &mut (dyn FnMut(&Window) -> Option<Array2<f64>> + Send),
    visit: &mut (dyn FnMut(&Chunk, Vec<ArrayRef>) -> Result<()> + Send),
) -> Result<()> {
    let layers = 1..=reservoir.stack.layers.len();
    let mut running =
        Running::<T>::new(reservoir, None, context, |network| vec![nodes_of(network, layers)]);
    let rows = shortened(running.window_rows(), reservoir.state_names().len() * size_of::<T>());
    let columns = |window: &Window| {
        let taught = teach(window)
            .map(|targets| window.with(Chunk { targets: targets.into(), ..window.chunk.clone() }));
        let window = taught.as_ref().unwrap_or(window);
        // Every channel's run cuts the window into the same blocks.
        let mut blocks: BTreeMap<usize, (Range<usize>, Vec<_>)> = BTreeMap::new();
        running.run(
            window,
            |_| Vec::new(),
            &mut [&mut blocks],
            |blocks, _, _, wave| {
                for block in wave {
                    let own =
                        blocks.entry(block.rows().start).or_insert((block.rows(), Vec::new()));
                    own.1.extend(block.columns().into_iter().map(arrow_column));
                }
            },
        );
        Ok(blocks.into_values())
    };
    Windows::new(dataset, rows, reservoir.transform.lookahead()).run_then(
        context,
        columns,
        |window, mut blocks| {
            blocks.try_for_each(|(rows, columns)| visit(&window.chunk.slice(rows), columns))
        },
    )
}

fn arrow_column<T: Real>(values: Vec<T>) -> ArrayRef {
    match bytemuck::try_cast_vec::<T, f32>(values) {
        Ok(values) => Arc::new(arrow_array::Float32Array::from(values)),
        Err((_, values)) => {
            Arc::new(arrow_array::Float64Array::from(bytemuck::cast_vec::<T, f64>(values)))
        }
    }
}
