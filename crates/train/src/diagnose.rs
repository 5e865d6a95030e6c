//! Whether a reservoir is healthy on some data.

use ndarray::aview1;
use sor_reservoir::{Activation, Body, Filter, Layer, Real};
use sor_series::{Cell, Chunk, Dataset, Records};

use crate::running::{Running, nodes_of};
use crate::survey::{Moments, Summary};
use crate::transform::Inputs;
use crate::windows::Windows;
use crate::{Context, Reservoir, Result};

/// The rows, from the start of the data, that are looked at.
const EXAMINED_ROWS: usize = 20_000;
/// A unit is dead if its deviation is below this share of its layer's largest.
const DEAD: f64 = 1e-3;
/// A tanh unit is saturated if it spends nine steps in ten beyond this.
const SATURATED: f64 = 0.99;
/// A layer has forgotten once a run from zero is within this share of its largest state.
const FORGOTTEN: f64 = 1e-3;
/// The longest that forgetting is waited for.
const PATIENCE: usize = 2000;

/// What is counted for one layer.
struct Watch<'a> {
    layer: &'a Layer,
    states: Moments,
    saturated_steps: Vec<usize>,
    /// For an SOR, for each unit: the steps at which it was the best match, and each target's sum.
    wins: Vec<(usize, Vec<f64>)>,
    source: Moments,
    squared_distance: f64,
    forgetting_times: Vec<usize>,
    has_forgotten: bool,
}

/// Measures each layer and unit on the first rows of `dataset`, or on its first column if the
/// reservoir is `per_column`. The result has the columns `layer`, `unit`, `measure`, `target` and
/// `value`, with no unit for a figure of a whole layer.
pub fn diagnose(reservoir: &Reservoir, dataset: &Dataset, context: &Context) -> Result<Records> {
    reservoir.check_inputs(dataset)?;
    with_precision!(reservoir.spec, examine(reservoir, dataset, context))
}

fn examine<T: Real>(
    reservoir: &Reservoir,
    dataset: &Dataset,
    context: &Context,
) -> Result<Records> {
    let mut records = Records::with_columns(&["layer", "unit", "measure", "target", "value"]);
    let Some(window) = Windows::new(dataset, EXAMINED_ROWS, 0).next()? else { return Ok(records) };
    let (chunk, stack) = (&window.chunk, &reservoir.stack);
    let layers: Vec<usize> = (0..=stack.layers.len()).collect();
    let mut starts = vec![0];
    layers.iter().for_each(|&layer| starts.push(starts[layer] + stack.width(layer)));
    let watch = |layer| Watch::new(layer, stack.width(layer.source), chunk.targets.ncols());
    let mut watches: Vec<_> = stack.layers.iter().map(watch).collect();

    // A second run is set back to zero now and then, and watched until it rejoins the first.
    let mut run =
        Running::<T>::new(reservoir, None, context, |network| vec![nodes_of(network, layers)]);
    run.channels = run.channels[..1].into();
    let mut rerun = run.clone();
    let (mut states, mut restates, mut since) = (Vec::new(), Vec::new(), None);
    context.begin("examining", Some(chunk.rows()));
    for (row, &step) in chunk.steps().iter().enumerate() {
        let waited_out = since.is_some_and(|since| row - since >= PATIENCE);
        if step == 0 || waited_out || watches.iter().all(|watch| watch.has_forgotten) {
            for watch in watches
                .iter_mut()
                .filter(|watch| !watch.has_forgotten && since.is_some() && waited_out)
            {
                watch.forgetting_times.push(PATIENCE);
            }
            since = None;
        }
        if since.is_none() && step % 200 == 10 {
            rerun.forget();
            watches.iter_mut().for_each(|watch| watch.has_forgotten = false);
            since = Some(row);
        }
        for (engine, values) in [(&mut run, &mut states), (&mut rerun, &mut restates)] {
            engine.step(&Inputs::teaching(chunk, &[]).from(row));
            values.clear();
            values.extend(engine.values(0).map(T::wide));
        }
        for (layer, watch) in (1..).zip(&mut watches) {
            let of = |layer: usize| starts[layer]..starts[layer + 1];
            watch.see(&states[of(layer)], &states[of(watch.layer.source)], chunk, row);
            if let Some(since) = since {
                watch.compare(&states[of(layer)], &restates[of(layer)], row - since + 1);
            }
        }
        context.advance(1);
    }
    for (layer, watch) in (1usize..).zip(watches) {
        watch.report(chunk.rows(), &dataset.roles().targets, |unit, measure, target, value| {
            let cells =
                [layer.into(), unit.into(), measure.into(), target.into(), Cell::from(value)];
            records.push(["layer", "unit", "measure", "target", "value"].into_iter().zip(cells));
        });
    }
    Ok(records)
}

impl<'a> Watch<'a> {
    fn new(layer: &'a Layer, source: usize, targets: usize) -> Self {
        let width = layer.width();
        let is_sor = matches!(layer.parts[0].body, Body::Sor(_));
        let is_tanh =
            matches!(&layer.parts[0].body, Body::Esn(esn) if esn.activation == Activation::Tanh);
        Self {
            layer,
            states: Moments::new(width),
            saturated_steps: vec![0; if is_tanh { width } else { 0 }],
            wins: vec![(0, vec![0.0; targets]); if is_sor { width } else { 0 }],
            source: Moments::new(source),
            squared_distance: 0.0,
            forgetting_times: Vec::new(),
            has_forgotten: true,
        }
    }

    fn see(&mut self, x: &[f64], u: &[f64], chunk: &Chunk, row: usize) {
        self.states.add_row(x);
        self.saturated_steps
            .iter_mut()
            .zip(x)
            .for_each(|(count, x)| *count += usize::from(x.abs() > SATURATED));
        let part = &self.layer.parts[0];
        let Body::Sor(sor) = &part.body else { return };
        for (x, wins) in x.chunks(sor.v.nrows()).zip(self.wins.chunks_mut(sor.v.nrows())) {
            let (wins, targets) = &mut wins[crate::task::highest(x)];
            *wins += 1;
            targets
                .iter_mut()
                .zip(chunk.targets.row(row))
                .filter(|(_, y)| !y.is_nan())
                .for_each(|(sum, y)| *sum += y);
        }
        if part.filter == Filter::default() {
            self.source.add_row(u);
            let distance = |v: ndarray::ArrayView1<f64>| {
                v.iter().zip(aview1(u)).map(|(v, u)| (v - u).powi(2)).sum::<f64>()
            };
            self.squared_distance +=
                sor.v_in.rows().into_iter().map(distance).fold(f64::INFINITY, f64::min);
        }
    }

    fn compare(&mut self, x: &[f64], from_zero: &[f64], steps: usize) {
        let largest = x.iter().fold(0.0, |largest: f64, x| largest.max(x.abs()));
        if !self.has_forgotten
            && x.iter().zip(from_zero).all(|(a, b)| (a - b).abs() <= FORGOTTEN * largest)
        {
            self.has_forgotten = true;
            self.forgetting_times.push(steps);
        }
    }

    fn report(
        mut self,
        rows: usize,
        targets: &[String],
        mut add: impl FnMut(Option<usize>, &str, Option<&str>, f64),
    ) {
        let units = self.states.summaries();
        let largest = units.iter().map(|unit| unit.deviation).fold(0.0, f64::max);
        let is_dead = |unit: &&Summary| unit.deviation <= (DEAD * largest).max(1e-9);
        add(None, "units", None, units.len() as f64);
        self.layer
            .spectral_radius()
            .into_iter()
            .for_each(|radius| add(None, "spectral_radius", None, radius));
        add(None, "dead_units", None, units.iter().filter(is_dead).count() as f64);
        if !self.saturated_steps.is_empty() {
            add(
                None,
                "saturated_units",
                None,
                self.saturated_steps.iter().filter(|&&steps| 10 * steps >= 9 * rows).count() as f64,
            );
        }
        self.forgetting_times.sort_unstable();
        match self.forgetting_times.get(self.forgetting_times.len() / 2) {
            Some(&steps) if steps < PATIENCE => add(None, "forgetting_steps", None, steps as f64),
            Some(_) => add(None, "forgetting_steps", None, f64::INFINITY),
            None => {}
        }
        let variance: f64 =
            self.source.summaries().iter().map(|input| input.deviation.powi(2)).sum();
        if variance > 0.0 {
            add(
                None,
                "quantization_error",
                None,
                (self.squared_distance / rows as f64 / variance).sqrt(),
            );
        }
        for (unit, summary) in units.iter().enumerate() {
            add(Some(unit), "mean", None, summary.mean);
            add(Some(unit), "deviation", None, summary.deviation);
        }
        for (unit, (wins, sums)) in self.wins.iter().enumerate() {
            add(Some(unit), "wins", None, *wins as f64 / rows as f64);
            for (target, sum) in targets.iter().zip(sums) {
                add(Some(unit), "target_when_winning", Some(target), sum / *wins as f64);
            }
        }
    }
}
