//! What a readout's outputs mean at each row.

use super::history::{unwarp, warp};
use super::{Carry, Channel, Inputs, Transform};

/// The link between the outputs of one channel and its targets, for some rows:
///
/// ```text
/// target = unwarp(mean + level(row) + scale · gain(row) · output)
/// ```
///
/// A frame that does not move has no level, no gain and no warp, and serves every row.
pub(crate) struct Frame<'a> {
    pub channel: &'a Channel,
    moves: bool,
    knee: Option<f64>,
    /// The rows that it has been made for, in order.
    rows: Vec<usize>,
    levels: Vec<f64>,
    gains: Vec<f64>,
    /// What the transform itself gives the readout, row by row.
    features: Vec<f32>,
}

impl<'a> Frame<'a> {
    #[inline]
    pub fn new(transform: &Transform, channel: &'a Channel) -> Self {
        let (rows, levels, gains, features) = Default::default();
        let knee =
            transform.history.as_ref().and_then(|history| history.knee(channel.columns.start));
        let moves = transform.history.is_some() || channel.anchors.is_some();
        Self { channel, moves, knee, rows, levels, gains, features }
    }

    pub fn moves(&self) -> bool {
        self.moves
    }

    /// Extends it to `row`, which `carry` has just taken.
    pub fn add(&mut self, transform: &Transform, carry: &Carry, inputs: &Inputs, row: usize) {
        self.rows.push(row);
        self.gains.push(match (carry, &transform.history) {
            (Carry::Past(memory), Some(history)) => {
                let (horizon, usual) =
                    (self.channel.outputs.len(), transform.inputs[self.channel.columns.start].mean);
                let gain = memory.read_own(
                    history,
                    (horizon, warp(usual, self.knee)),
                    &mut self.levels,
                    &mut self.features,
                );
                memory.read_others(history, horizon, (inputs, row), &mut self.features);
                gain
            }
            (Carry::Last(last), _) => {
                self.levels
                    .extend(self.channel.anchors.iter().flatten().map(|&anchor| last[anchor]));
                1.0
            }
            (Carry::Past(_), None) => unreachable!("a carry is made by its transform"),
        });
    }

    /// Makes room for so many more `rows`.
    pub fn reserve(&mut self, transform: &Transform, rows: usize) {
        let outputs = self.channel.outputs.len();
        self.levels.reserve(rows * outputs);
        self.features.reserve(rows * transform.features(outputs).iter().sum::<usize>());
    }

    /// Extends it by the rows of `next`, which come later.
    pub fn append(&mut self, next: Self) {
        self.rows.extend(next.rows);
        self.levels.extend(next.levels);
        self.gains.extend(next.gains);
        self.features.extend(next.features);
    }

    /// What decodes the outputs of some `rows`, which it counts from 0. `channel` is its own.
    pub fn of_rows<'b>(&self, channel: &'b Channel, rows: &[usize]) -> Frame<'b> {
        let (slots, width) =
            (rows.iter().filter(|_| self.moves).map(|&row| self.slot(row)), channel.outputs.len());
        let levels =
            slots.clone().flat_map(|slot| &self.levels[slot * width..][..width]).copied().collect();
        let (gains, rows) =
            (slots.map(|slot| self.gains[slot]).collect(), Vec::from_iter(0..rows.len()));
        Frame {
            channel,
            moves: self.moves,
            knee: self.knee,
            rows,
            levels,
            gains,
            features: Vec::new(),
        }
    }

    fn slot(&self, row: usize) -> usize {
        self.rows.binary_search(&row).expect("a row that was wanted")
    }

    /// The transform's own features at `row`.
    #[inline]
    pub fn features(&self, row: usize) -> &[f32] {
        let width = self.features.len().checked_div(self.rows.len()).unwrap_or(0);
        if width == 0 { &[] } else { &self.features[self.slot(row) * width..][..width] }
    }

    /// Turns the `outputs` of `row` into targets.
    #[inline]
    pub fn decode(&self, row: usize, outputs: &mut [f64]) {
        let each = outputs.iter_mut().zip(&self.channel.scalings);
        if self.channel.clips {
            return each.for_each(|(output, own)| {
                *output = (own.mean + own.scale * *output).max(own.bounds[0]).min(own.bounds[1])
            });
        }
        if !self.moves {
            return each.for_each(|(output, own)| *output = own.mean + own.scale * *output);
        }
        let slot = self.slot(row);
        for ((output, own), level) in each.zip(&self.levels[slot * self.channel.outputs.len()..]) {
            *output = unwarp(own.mean + level + own.scale * self.gains[slot] * *output, self.knee);
        }
    }

    /// Turns the `targets` of `row` into outputs. They are not finite if the row has no scale.
    pub fn encode(&self, row: usize, targets: &mut [f64]) {
        let slot = if self.moves { self.slot(row) } else { 0 };
        targets
            .iter_mut()
            .enumerate()
            .for_each(|(output, target)| *target = self.encoded(slot, output, *target));
    }

    /// Turns the `targets` of some `rows` for one `output` into its values.
    pub fn encode_column(&self, rows: &[usize], output: usize, targets: &mut [f64]) {
        if self.moves {
            return targets.iter_mut().zip(rows).for_each(|(target, &row)| {
                *target = self.encoded(self.slot(row), output, *target)
            });
        }
        let (mean, gain) =
            (self.channel.scalings[output].mean, self.channel.scalings[output].scale.recip());
        targets.iter_mut().for_each(|target| *target = (*target - mean) * gain);
    }

    #[inline]
    fn encoded(&self, slot: usize, output: usize, target: f64) -> f64 {
        let own = self.channel.scalings[output];
        let level = self.levels.get(slot * self.channel.outputs.len() + output).unwrap_or(&0.0);
        (warp(target, self.knee) - own.mean - level)
            / (own.scale * self.gains.get(slot).unwrap_or(&1.0))
    }

    /// 1 if `target` lies on the upper bound of `output`, −1 if on the lower, and otherwise 0.
    pub fn side(&self, output: usize, target: f64) -> f32 {
        let [low, high] = self.channel.scalings[output].bounds;
        f32::from(target >= high) - f32::from(target <= low)
    }

    /// The mean and the scale of `output`.
    pub fn scaling(&self, output: usize) -> (f64, f64) {
        (self.channel.scalings[output].mean, self.channel.scalings[output].scale)
    }
}
