//! Greedy learning without labels: each layer learns from the frozen one below it.

mod part;
mod signal;

use std::collections::HashMap;

use rayon::prelude::*;
use sor_reservoir::{Layer, Real, Stack};

use self::part::Builder;
use self::signal::Signal;
use crate::encoding::Encoding;
use crate::reservoir::Layers;
use crate::spec::{LayerKind, LayerSpec, Wiring};
use crate::survey::Summary;
use crate::transform::{History, Transform};
use crate::{Context, Error, Reservoir, Result, Spec, Survey};

impl Survey<'_> {
    /// Draws the layers of `spec`, and lets those that learn do so from the inputs alone.
    pub fn pretrain(&self, spec: &Spec, context: &Context) -> Result<Reservoir> {
        pretrain(self, None, spec, None, context)
    }
}

/// The transform of `spec` for the surveyed data.
pub(crate) fn transform(
    survey: &Survey,
    encoding: Option<&Encoding>,
    spec: &Spec,
) -> Result<Transform> {
    let history = spec.history.map(|own| {
        let history = encoding.and_then(|encoding| History::new(&own, survey, encoding));
        history.ok_or_else(|| Error::Spec("`[history]` is for training a forecast alone".into()))
    });
    let (mut inputs, history, roles) =
        (survey.inputs.clone(), history.transpose()?, survey.dataset.roles());
    if let (Some(local), Some(Encoding::Future { inputs: fed, .. })) = (spec.local, encoding) {
        if !fed.iter().copied().eq(0..inputs.len()) || !local.fits(inputs.len()) {
            let cause = "`[local]` needs every input as a target, in order, a `width` that divides their number, and no more than all of them in view";
            return Err(Error::Spec(format!("{cause}; there are {}", inputs.len())));
        }
        inputs = if local.shared { vec![Summary::pooled(&inputs); inputs.len()] } else { inputs };
    }
    let feedback = match encoding {
        Some(Encoding::Values(_)) if spec.feedback => survey.targets.clone(),
        None if spec.feedback => {
            return Err(Error::Spec(
                "`feedback` needs targets, so layers cannot learn with it alone".into(),
            ));
        }
        _ => Vec::new(),
    };
    Ok(Transform {
        inputs,
        standardize: spec.standardize,
        per_column: spec.per_column,
        history,
        feedback,
        leads: Transform::leads(spec, roles),
        local: spec.local,
    })
}

/// The bottom layers that `earlier` has in common with `spec` are taken from it.
pub(crate) fn pretrain(
    survey: &Survey,
    encoding: Option<&Encoding>,
    spec: &Spec,
    earlier: Option<&Reservoir>,
    context: &Context,
) -> Result<Reservoir> {
    let transform = transform(survey, encoding, spec)?;
    transform.widths(spec)?;
    let layers = earlier
        .map_or(&[][..], |earlier| &earlier.stack.layers[..common_layers(&earlier.spec, spec)]);
    let stack = Stack { inputs: transform.width(), layers: layers.to_vec() };
    let mut reservoir =
        Layers { spec: spec.clone(), roles: survey.dataset.roles().clone(), transform, stack };
    with_precision!(spec, grow(survey, &mut reservoir, context))?;
    Ok(reservoir.into())
}

/// The rows that the layers of `spec` are measured on. Pools are wide, and a sample gives their scales.
fn rows_seen(spec: &Spec) -> usize {
    let has_pool = spec.expanded().any(|layer| matches!(layer.kind, LayerKind::Pool(_)));
    if has_pool && spec.expanded().all(|layer| part::epochs(layer) == 0) {
        50_000
    } else {
        usize::MAX
    }
}

fn common_layers(a: &Spec, b: &Spec) -> usize {
    let basis = |spec: &Spec| {
        (
            spec.seed,
            spec.standardize,
            spec.precision,
            spec.per_column,
            spec.history,
            spec.feedback,
            spec.local,
            rows_seen(spec),
        )
    };
    let once =
        |layer: &LayerSpec| (layer.kind, Wiring { repeat: 1, ..layer.wiring }, layer.given.clone());
    a.expanded()
        .zip(b.expanded())
        .take_while(|(x, y)| basis(a) == basis(b) && once(x) == once(y))
        .count()
}

fn grow<T: Real>(survey: &Survey, reservoir: &mut Layers, context: &Context) -> Result<()> {
    let spec = reservoir.spec.clone();
    let specs: Vec<&LayerSpec> = spec.expanded().collect();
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
        context.begin(
            "learning",
            Some(epochs * survey.rows() * reservoir.transform.channels(None).len()),
        );
        signals.insert(
            0,
            Signal::<T>::of_inputs(survey, &reservoir.transform, rows_seen(&spec), context)?,
        );
    }
    for (layer, own) in (1..).zip(&specs) {
        context.check()?;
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
