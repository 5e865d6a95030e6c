//! Smaller versions of a spec, for a device with little memory.

use sor_reservoir::POOLED;

use crate::encoding::Encoding;
use crate::readout::Variant;
use crate::readout::novelty::USUAL_UNITS;
use crate::spec::{Fields, LayerKind, LayerSpec, Precision, ViewSpec};
use crate::{Problem, Result, Spec};

/// What a part's settings and its call take, in numbers.
const PER_PART: usize = 40;

fn lessen(count: &mut usize, least: usize) -> bool {
    let before = *count;
    *count = (before * 7 / 8).max(least.min(before));
    *count < before
}

/// Takes an eighth off the copies of `layer`, or else off its repeats, units or lags. A window that
/// `keeps_span` gets half as many blocks, each twice as long.
fn shrink(LayerSpec { kind, wiring, .. }: &mut LayerSpec, keeps_span: bool) -> bool {
    if lessen(&mut wiring.copies, 1) || lessen(&mut wiring.repeat, 1) {
        wiring.octaves = wiring.octaves.min(wiring.copies);
        return true;
    }
    match kind {
        LayerKind::Esn(esn) => lessen(&mut esn.units, 4),
        LayerKind::Sor(sor) => lessen(&mut sor.units, 4),
        LayerKind::Delay(delay) if keeps_span => {
            let can = delay.lags >= 4;
            if can {
                (delay.lags, wiring.dilation, wiring.view) =
                    (delay.lags / 2, 2 * wiring.dilation, ViewSpec::Mean);
            }
            can
        }
        LayerKind::Delay(delay) => lessen(&mut delay.lags, 1),
        LayerKind::Pool(_) => false,
    }
}

impl Problem<'_> {
    /// Roughly the bytes of the weights and the state of a model of `spec`.
    pub fn estimated_bytes(&self, spec: &Spec) -> Result<usize> {
        let transform = crate::pretrain::transform(&self.survey, Some(&self.encoding), spec)?;
        let (widths, mut numbers) = (transform.widths(spec)?, 0);
        for (below, layer) in spec.expanded().enumerate() {
            let source = widths[layer.wiring.source.unwrap_or(below)];
            for copy in 0..layer.wiring.copies {
                let (own, seen) =
                    (layer.width_of(copy, source), layer.wiring.view_of(copy).width(source));
                let weights = match layer.kind {
                    LayerKind::Esn(esn) => {
                        own * (1 + seen + (1.5 * esn.connectivity * own as f64) as usize)
                    }
                    LayerKind::Sor(_) => own * (own + seen),
                    LayerKind::Delay(_) | LayerKind::Pool(_) => 0,
                };
                numbers += PER_PART + weights + own * (1 + layer.wiring.dilation_of(copy));
            }
        }
        let encoding = self.encoding.fitted_by(spec);
        let outputs = encoding.aheads().len() * transform.targets_of_run(encoding.targets());
        let states: usize = Variant::new(&spec.readout, spec.depth())
            .layers()
            .into_iter()
            .map(|layer| widths[layer])
            .sum();
        numbers += match self.encoding {
            Encoding::Novelty => {
                states * (spec.readout.units.unwrap_or(USUAL_UNITS) + states.min(768) / 6)
            }
            _ if self.task.reading().per_sequence => states * POOLED * (outputs + 4),
            _ => {
                (states + transform.features(outputs).iter().sum::<usize>())
                    * outputs
                    * (1 + usize::from(spec.readout.opening))
            }
        };
        Ok(numbers * if spec.precision == Precision::F64 { 8 } else { 4 })
    }

    /// The largest version of `spec` that is [estimated](Self::estimated_bytes) to fit in `bytes`, if any does.
    pub fn shrunk(&self, spec: &Spec, bytes: usize) -> Result<Option<Spec>> {
        let (mut spec, is_novelty) = (spec.clone(), self.encoding == Encoding::Novelty);
        while self.estimated_bytes(&spec)? > bytes {
            let lags = crate::pretrain::transform(&self.survey, Some(&self.encoding), &spec)?
                .history
                .map(|own| own.lags);
            let step = |fields: &mut Fields| {
                // A second readout for the first steps of a sequence gains least for its size.
                if std::mem::take(&mut fields.readout.opening)
                    || is_novelty && lessen(fields.readout.units.get_or_insert(USUAL_UNITS), 16)
                {
                    return;
                }
                let has_shrunk = fields
                    .layers
                    .iter_mut()
                    .fold(false, |any, layer| shrink(layer, is_novelty) | any);
                fields
                    .history
                    .iter_mut()
                    .zip(lags)
                    .filter(|_| !has_shrunk)
                    .for_each(|(own, lags)| _ = lessen(own.lags.insert(lags), 2));
            };
            match spec.with(step)? {
                same if same == spec => return Ok(None),
                smaller => spec = smaller,
            }
        }
        Ok(Some(spec))
    }
}
