//! Scaling and layers: a model without its readout.

use std::collections::BTreeMap;
use std::ops::Range;

use ndarray::{Array2, ArrayView2};
use sor_reservoir::{Isa, Network, NodeId, Real, Stack};
use sor_table::{Chunk, Dataset, Roles};

use crate::pass::{Pass, Run, Window};
use crate::problem::Summary;
use crate::{Context, Result, Spec};

/// Scaled inputs are held to this, so that their squares fit in an `f32`.
const LARGEST_INPUT: f64 = 1e18;

/// An input as the stack sees it. A value that is still missing counts as the mean.
#[inline]
pub(crate) fn scale<T: Real>(value: f64, [mean, offset, gain]: [f64; 3]) -> T {
    let known = if value.is_nan() { mean } else { value };
    T::of(((known - offset) * gain).clamp(-LARGEST_INPUT, LARGEST_INPUT))
}

/// Layers that have been drawn and have learned, with the scaling of their inputs.
#[derive(Clone, Debug, PartialEq)]
pub struct Reservoir {
    pub(crate) spec: Spec,
    pub(crate) roles: Roles,
    pub(crate) inputs: Vec<Summary>,
    pub(crate) stack: Stack,
}

impl Reservoir {
    /// The settings that made it.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// The columns that it learned from.
    pub fn roles(&self) -> &Roles {
        &self.roles
    }

    /// The layers' weights.
    pub fn stack(&self) -> &Stack {
        &self.stack
    }

    /// The input columns of each run of the stack: all in one run, or each in its own.
    pub(crate) fn channels(&self) -> Vec<Range<usize>> {
        let width = self.stack.inputs;
        (0..self.inputs.len()).step_by(width).map(|first| first..first + width).collect()
    }

    /// The constants of [`scale`] for input number `column`.
    pub(crate) fn scaling(&self, column: usize) -> [f64; 3] {
        let input = self.inputs[column];
        if self.spec.standardize {
            [input.mean, input.mean, input.scale().recip()]
        } else {
            [input.mean, 0.0, 1.0]
        }
    }

    /// The `columns` of `inputs` as the stack sees them.
    pub(crate) fn scaled<T: Real>(
        &self,
        inputs: ArrayView2<f64>,
        columns: Range<usize>,
        isa: Isa,
    ) -> Array2<T> {
        let all = inputs.to_slice().expect("row-major");
        let picked: Vec<f64>;
        let values = if columns.len() == inputs.ncols() {
            all
        } else {
            picked = all
                .chunks_exact(inputs.ncols())
                .flat_map(|row| &row[columns.clone()])
                .copied()
                .collect();
            &picked
        };
        // The constants are repeated for some rows, so that the loop runs on vectors at any width.
        let repeated = |constant: usize| -> Vec<f64> {
            let once: Vec<_> =
                columns.clone().map(|column| self.scaling(column)[constant]).collect();
            once.repeat(if columns.len() < 256 { 64 } else { 1 })
        };
        let [means, offsets, gains] = [0, 1, 2].map(repeated);
        let mut scaled = vec![T::zero(); values.len()];
        isa.vectorize(
            #[inline(always)]
            || {
                for (scaled, values) in
                    scaled.chunks_mut(means.len()).zip(values.chunks(means.len()))
                {
                    let each = scaled.iter_mut().zip(values).zip(&means).zip(&offsets).zip(&gains);
                    for ((((scaled, &value), &mean), &offset), &gain) in each {
                        *scaled = scale(value, [mean, offset, gain]);
                    }
                }
            },
        );
        Array2::from_shape_vec((inputs.nrows(), columns.len()), scaled).expect("rows times columns")
    }

    /// The names of the states' columns: `x<layer>_<unit>`, after the input's name if `per_column`.
    pub fn state_names(&self) -> Vec<String> {
        let units = (1..=self.stack.layers.len())
            .flat_map(|layer| (0..self.stack.width(layer)).map(move |unit| (layer, unit)));
        let prefix = |columns: Range<usize>| match self.spec.per_column {
            true => format!("{}_", self.roles.inputs[columns.start]),
            false => String::new(),
        };
        let named = |prefix: String| {
            units.clone().map(move |(layer, unit)| format!("{prefix}x{layer}_{unit}"))
        };
        self.channels().into_iter().map(prefix).flat_map(named).collect()
    }

    /// Runs the layers over `dataset`, and shows `visit` stretches of its rows with their states,
    /// as Arrow columns in the order of [`Reservoir::state_names`].
    pub fn states(
        &self,
        dataset: &Dataset,
        context: &Context,
        mut visit: impl FnMut(&Chunk, Vec<arrow_array::ArrayRef>) -> Result<()> + Send,
    ) -> Result<()> {
        if self.stack.layers.is_empty() {
            return Err(crate::Error::Spec("the model has no layers, and so no states".into()));
        }
        context.begin("states", dataset.known_rows());
        with_precision!(self.spec, states(self, dataset, context, &mut visit))
    }
}

fn states<T: Real>(
    reservoir: &Reservoir,
    dataset: &Dataset,
    context: &Context,
    visit: &mut (dyn FnMut(&Chunk, Vec<arrow_array::ArrayRef>) -> Result<()> + Send),
) -> Result<()> {
    let network = Network::<T>::new(&reservoir.stack, context.isa);
    let nodes: Vec<NodeId> = (1..=reservoir.stack.layers.len())
        .flat_map(|layer| network.parts(layer))
        .copied()
        .collect();
    let mut pass = Pass::new(reservoir, &network, vec![nodes], reservoir.channels());
    pass.hold_per_row(reservoir.state_names().len() * size_of::<T>());
    let columns = |_: &Window, run: Run<T>| {
        // Every channel's run cuts the window into the same blocks.
        let mut blocks: BTreeMap<usize, (Range<usize>, Vec<_>)> = BTreeMap::new();
        run.show(&mut [&mut blocks], |blocks, _, wave| {
            for block in wave {
                let own = blocks.entry(block.rows().start).or_insert((block.rows(), Vec::new()));
                own.1.extend(block.columns().into_iter().map(arrow_column));
            }
        });
        Ok(blocks.into_values())
    };
    pass.run_then(dataset, 0, context, columns, |window, mut blocks| {
        blocks.try_for_each(|(rows, columns)| visit(&window.chunk.slice(rows), columns))
    })
}

fn arrow_column<T: Real>(values: Vec<T>) -> arrow_array::ArrayRef {
    match bytemuck::try_cast_vec::<T, f32>(values) {
        Ok(values) => std::sync::Arc::new(arrow_array::Float32Array::from(values)),
        Err((_, values)) => std::sync::Arc::new(arrow_array::Float64Array::from(
            bytemuck::cast_vec::<T, f64>(values),
        )),
    }
}
