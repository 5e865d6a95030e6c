//! The range of every setting. NaN lies in none.

use std::fmt::Debug;
use std::ops::RangeInclusive;

use sor_reservoir::Activation;

use super::{EsnLearning, EsnSpec, Fields, LayerKind, LayerSpec, Layers, SorSpec};
use crate::limits;

type Checked = Result<(), String>;

/// Scales beyond this overflow `f32` states.
const HUGE: f64 = 1e12;

fn within<T: PartialOrd + Debug>(
    key: &str,
    value: impl Into<Option<T>>,
    range: RangeInclusive<T>,
) -> Checked {
    match value.into() {
        Some(value) if !range.contains(&value) => Err(format!(
            "`{key}` is {value:?}, and must be from {:?} to {:?}",
            range.start(),
            range.end()
        )),
        _ => Ok(()),
    }
}

fn positive(key: &str, value: impl Into<Option<f64>>, most: f64) -> Checked {
    match value.into() {
        Some(value) if !(value > 1.0 / HUGE && value <= most) => {
            Err(format!("`{key}` is {value:?}, and must be above 0 and at most {most:?}"))
        }
        _ => Ok(()),
    }
}

pub(super) fn fields(fields: &Fields) -> Checked {
    within("seed", fields.seed, 0..=i64::MAX as u64)?;
    let mut below = 0usize;
    for (number, table) in (1..).zip(&fields.layers) {
        layer(table, below).map_err(|cause| format!("layer {number}: {cause}"))?;
        below = below.saturating_add(table.wiring.repeat);
    }
    limits::check_stack(fields, 1)?;

    let readout = &fields.readout;
    within("noise", fields.noise, 0.0..=HUGE)?;
    within("readout.units", readout.units, 1..=1024)?;
    within("readout.epochs", readout.epochs, 0..=1000)?;
    within("local.width", fields.local.map(|own| own.width), 1..=limits::WIDTH)?;
    within("local.overlap", fields.local.map(|own| own.overlap), 0..=limits::WIDTH)?;
    within("readout.ridge", readout.ridge, 0.0..=1e30)?;
    within("readout.washout", readout.washout, 0..=1 << 40)?;
    within("readout.interval", readout.interval, 0.01..=0.999)?;
    within("readout.forgetting", readout.forgetting, 0.5..=1.0)?;
    within("readout.rows", readout.rows, 10..=1 << 40)?;
    within("history.lags", fields.history.and_then(|history| history.lags), 1..=limits::UNKNOWNS)?;
    let conflicts = [
        (
            fields.local.is_some()
                && (!fields.feedback || fields.per_column || fields.holds_rows()),
            "`[local]` needs `feedback` and the squared loss, and no `per_column` or `readout.standardize`",
        ),
        (
            fields.feedback && (fields.history.is_some() || readout.opening),
            "`feedback` cannot be used with `[history]` or `readout.opening`",
        ),
        (
            readout.forgetting.is_some() && readout.opening,
            "`readout.forgetting` cannot be used with `opening`",
        ),
        (
            fields.holds_rows() && (readout.average || readout.forgetting.is_some()),
            "`readout.average` and `forgetting` need the squared loss, and no `[history]` or `readout.standardize`",
        ),
        (
            fields.history.is_some() && (readout.relative || !fields.standardize),
            "`[history]` has a scale and a level of its own, so it takes no `relative` or `standardize`",
        ),
        (
            below == 0 && !readout.input && fields.history.is_none(),
            "there is no `[[layer]]`, and `readout.input` is false, so nothing is read",
        ),
        (
            below == 0 && readout.layers == Layers::Each,
            "`readout.layers = \"each\"` needs a `[[layer]]`",
        ),
        (
            fields.per_column && !fields.standardize,
            "`per_column` needs `standardize`, to give the columns one scale",
        ),
        (
            readout.relative && !(readout.input && fields.standardize),
            "`readout.relative` needs `readout.input` and `standardize`",
        ),
        (
            readout.forgetting.is_some() && readout.average,
            "`readout.forgetting` cannot be used with `average`",
        ),
        (
            readout.forgetting.is_some() && fields.per_column,
            "`readout.forgetting` cannot be used with `per_column`",
        ),
    ];
    conflicts.iter().find(|(holds, _)| *holds).map_or(Ok(()), |(_, cause)| Err(cause.to_string()))
}

fn layer(LayerSpec { kind, wiring, given }: &LayerSpec, below: usize) -> Checked {
    within("repeat", wiring.repeat, 1..=usize::MAX)?;
    within("source", wiring.source, 0..=below)?;
    within("copies", wiring.copies, 1..=limits::COPIES)?;
    within("dilation", wiring.dilation, 1..=limits::REACH)?;
    within("octaves", wiring.octaves, 1..=wiring.copies.min(20))?;
    match kind {
        LayerKind::Esn(spec) => esn(spec).and_then(|()| given.check(spec.units, None)),
        LayerKind::Sor(spec) => sor(spec),
        LayerKind::Pool(pool) => {
            within("span", pool.span, 1.0..=HUGE)?;
            within("spans", pool.spans, 1..=16)?;
            within("ratio", pool.ratio, 1.0..=1e3)
        }
        LayerKind::Delay(delay) => {
            within("lags", delay.lags, 1..=limits::REACH)?;
            within("degree", delay.degree, 1..=8)
        }
    }
}

fn units(units: usize) -> Checked {
    within("units", units, 1..=limits::UNITS).map_err(|cause| match units {
        0 => cause,
        _ => format!("{cause}; {}", limits::would_need(8.0 * (units as f64).powi(2))),
    })
}

fn esn(esn: &EsnSpec) -> Checked {
    units(esn.units)?;
    positive("leak", esn.leak, 1.0)?;
    within("leak_spread", esn.leak_spread, 1.0..=1e6)?;
    within("input_scaling", esn.input_scaling, 0.0..=HUGE)?;
    within("input_spread", esn.input_spread, 1.0..=1e6)?;
    within("bias_scaling", esn.bias_scaling, 0.0..=HUGE)?;
    within("spectral_radius", esn.spectral_radius, 0.0..=HUGE)?;
    positive("connectivity", esn.connectivity, 1.0)?;
    positive("input_connectivity", esn.input_connectivity, 1.0)?;
    within("epochs", esn.epochs, 0..=1_000_000)?;
    positive("rate_start", esn.rate_start, 1.0)?;
    positive("rate_end", esn.rate_end, 1.0)?;
    within("sigma", esn.sigma, 0.001..=1.0)?;
    if esn.learn == EsnLearning::Ip && esn.activation != Activation::Tanh {
        return Err("`learn = \"ip\"` needs `activation = \"tanh\"`".into());
    }
    Ok(())
}

fn sor(sor: &SorSpec) -> Checked {
    units(sor.units)?;
    positive("leak", sor.leak, 1.0)?;
    within("alpha", sor.alpha, 0.0..=HUGE)?;
    within("sharpness", sor.sharpness, 0.0..=HUGE)?;
    within("beta", sor.beta, 0.0..=HUGE)?;
    within("epochs", sor.epochs, 0..=1_000_000)?;
    within("lattice_columns", sor.lattice_columns, 1..=limits::UNITS)?;
    positive("rate_start", sor.rate_start, 1.0)?;
    positive("rate_end", sor.rate_end, 1.0)?;
    positive("width_start", sor.width_start, HUGE)?;
    positive("width_end", sor.width_end, HUGE)?;
    if sor.alpha.is_some() && sor.sharpness.is_some() {
        return Err("`alpha` and `sharpness` set the same thing; give one of them".into());
    }
    Ok(())
}
