//! The sizes that are refused before any memory is spent on them.

use crate::spec::{DelaySpec, Fields, LayerKind, ViewSpec};

pub(crate) const UNITS: usize = 16_384;
pub(crate) const COPIES: usize = 4096;
pub(crate) const LAYERS: usize = 1000;
/// The steps that a dilation or a delay line may look back.
pub(crate) const REACH: usize = 1 << 20;
/// The values per step of one layer.
pub(crate) const WIDTH: usize = 1 << 16;
/// The weights of a stack, counted as if dense.
pub(crate) const WEIGHTS: f64 = 3e8;
/// The past values that a stack holds for its dilations and delay lines.
pub(crate) const HISTORY: f64 = 1.6e7;
/// The size of a readout's system of equations: its features, or its rows if those are fewer.
pub(crate) const UNKNOWNS: usize = 8192;
/// Outputs: targets, classes, or targets times the horizon.
pub(crate) const OUTPUTS: usize = 10_000;
/// The same over all columns, where each has a run of its own.
pub(crate) const OUTPUTS_PER_COLUMN: usize = 1_000_000;
/// The steps of a season.
pub(crate) const SEASON: usize = 100_000;
pub(crate) const CLASSES: usize = 1000;

pub(crate) fn would_need(bytes: f64) -> String {
    match bytes / 1e9 {
        gigabytes if gigabytes >= 1.0 => format!("that would need {gigabytes:.1} GB of memory"),
        gigabytes => format!("that would need {:.0} MB of memory", (gigabytes * 1e3).ceil()),
    }
}

/// The width of the input and of each layer, if the stack is within the limits.
pub(crate) fn check_stack(spec: &Fields, inputs: usize) -> Result<Vec<usize>, String> {
    let depth: f64 = spec.layers.iter().map(|table| table.wiring.repeat as f64).sum();
    if depth > LAYERS as f64 {
        let size = |table: &crate::spec::LayerSpec| {
            24.0 * table.wiring.repeat as f64 * (table.width_of(0, 1) as f64).powi(2)
        };
        let need = would_need(spec.layers.iter().map(size).sum());
        return Err(format!(
            "there are {depth} layers, with `repeat`, and the limit is {LAYERS}; {need}"
        ));
    }
    let mut widths = vec![inputs];
    let (mut weights, mut history) = (0.0, 0.0);
    for (below, layer) in spec.expanded().enumerate() {
        let wiring = &layer.wiring;
        let source = widths[wiring.source.unwrap_or(below)];
        let mut width = 0.0;
        for copy in 0..wiring.copies {
            let (own, seen) =
                (layer.width_of(copy, source) as f64, wiring.view_of(copy).width(source) as f64);
            let dilation = wiring.dilation_of(copy) as f64;
            width += own;
            history += if wiring.view == ViewSpec::Value { 0.0 } else { dilation * source as f64 };
            match layer.kind {
                LayerKind::Pool(_) => history += own,
                LayerKind::Delay(DelaySpec { lags, .. }) => {
                    history += dilation * (lags - 1) as f64 * seen
                }
                _ => (weights, history) = (weights + own * (own + seen), history + dilation * own),
            }
        }
        let excess = [
            (width, WIDTH as f64, "values per step", 64.0 * 1024.0),
            (weights, WEIGHTS, "weights up to here", 24.0),
            (history, HISTORY, "past values up to here", 128.0),
        ];
        if let Some((size, limit, what, bytes)) =
            excess.iter().find(|(size, limit, ..)| size > limit)
        {
            return Err(format!(
                "layer {}: there are {size} {what}, and the limit is {limit}; {}",
                below + 1,
                would_need(size * bytes)
            ));
        }
        widths.push(width as usize);
    }
    Ok(widths)
}
