//! Greedy learning without labels: each layer learns from the frozen one below it.

mod part;
mod signal;

use std::collections::HashMap;

use rayon::prelude::*;
use sor_reservoir::{Layer, Real, Stack};

use self::part::Builder;
use self::signal::Signal;
use crate::spec::{LayerSpec, Wiring};
use crate::{Context, Error, Problem, Reservoir, Result, Spec, limits};

/// Draws the layers of `spec`, and lets those that learn do so from the inputs of `problem`.
///
/// If `earlier` was made from the same problem, the bottom layers that it has in common with
/// `spec` are taken from it.
pub fn pretrain(
    problem: &Problem,
    spec: &Spec,
    earlier: Option<&Reservoir>,
    context: &Context,
) -> Result<Reservoir> {
    let inputs = if spec.per_column { 1 } else { problem.inputs.len() };
    limits::check_stack(spec, inputs).map_err(Error::Spec)?;
    let layers = earlier
        .map_or(&[][..], |earlier| &earlier.stack.layers[..common_layers(&earlier.spec, spec)]);
    let mut reservoir = Reservoir {
        spec: spec.clone(),
        roles: problem.dataset.roles().clone(),
        inputs: problem.inputs.clone(),
        stack: Stack { inputs, layers: layers.to_vec() },
    };
    with_precision!(spec, grow(problem, &mut reservoir, context))?;
    Ok(reservoir)
}

fn common_layers(a: &Spec, b: &Spec) -> usize {
    let basis = |spec: &Spec| (spec.seed, spec.standardize, spec.precision, spec.per_column);
    let once = |layer: &LayerSpec| (layer.kind, Wiring { repeat: 1, ..layer.wiring });
    a.layers()
        .zip(b.layers())
        .take_while(|(x, y)| basis(a) == basis(b) && once(x) == once(y))
        .count()
}

fn grow<T: Real>(problem: &Problem, reservoir: &mut Reservoir, context: &Context) -> Result<()> {
    let spec = reservoir.spec.clone();
    let specs: Vec<&LayerSpec> = spec.layers().collect();
    let source = |layer: usize| specs[layer - 1].wiring.source.unwrap_or(layer - 1);
    let built = reservoir.stack.layers.len();

    // The last layer that needs each one's states, to learn from them or to pass them on.
    let mut needed_until = vec![0; specs.len() + 1];
    for layer in (1..=specs.len()).rev() {
        if needed_until[layer] > 0 || layer > built && part::needs_data(specs[layer - 1]) {
            needed_until[source(layer)] = needed_until[source(layer)].max(layer);
        }
    }
    let mut signals = HashMap::new();
    if needed_until[0] > 0 {
        let epochs: usize =
            specs[built..].iter().map(|spec| part::epochs(spec) * spec.wiring.copies).sum();
        context.begin("learning", Some(epochs * problem.rows() * reservoir.channels().len()));
        signals.insert(0, Signal::<T>::of_inputs(problem, reservoir, context.isa)?);
    }
    for (layer, own) in (1..).zip(&specs) {
        let signal = signals.get(&source(layer));
        if layer > built {
            let inputs = reservoir.stack.width(source(layer));
            let builder = Builder { spec: own, seed: spec.seed, layer, inputs, signal, context };
            let filters = builder.filters()?;
            let parts = filters
                .into_par_iter()
                .enumerate()
                .map(|(copy, filter)| builder.part(copy, filter));
            reservoir
                .stack
                .layers
                .push(Layer { source: source(layer), parts: parts.collect::<Result<_>>()? });
        }
        if let Some(signal) = signal.filter(|_| needed_until[layer] > 0) {
            let states = signal.through(&reservoir.stack.layers[layer - 1], context.isa)?;
            signals.insert(layer, states);
        }
        signals.retain(|&below, _| needed_until[below] > layer);
    }
    Ok(())
}
