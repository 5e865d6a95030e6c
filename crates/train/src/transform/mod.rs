//! From the data's units to what layers see, and from a readout's outputs back to the data's units.

mod frame;
mod history;
mod memory;
mod season;
mod trend;

use std::ops::Range;

use ndarray::Array2;
use rayon::prelude::*;
use sor_reservoir::{Isa, Real};
use sor_series::{Chunk, Roles, Times};

pub(crate) use self::frame::Frame;
pub use self::history::History;
pub(crate) use self::history::deviation_within;
use self::memory::Memory;
use crate::encoding::{Encoding, Output, Scaling, is_in_sequence};
use crate::spec::{Fields, LocalSpec, Loss, ReadoutSpec};
use crate::survey::Summary;

/// Scaled inputs are held to this, so that their squares fit in an `f32`.
const LARGEST_INPUT: f64 = 1e18;
/// The fewest rows that are worth a thread.
const LEAST_PART: usize = 512;

/// What is done to the inputs before the layers see them. A missing one takes the value before it,
/// or the training mean if its sequence has had none.
#[derive(Clone, Debug, PartialEq)]
pub struct Transform {
    /// Each input in the training data.
    pub inputs: Vec<Summary>,
    /// Whether the inputs are centred and scaled by those summaries.
    pub standardize: bool,
    /// Whether each column runs through the layers alone.
    pub per_column: bool,
    /// If set, each series is scaled by its own past instead, and the readout also reads that past.
    pub history: Option<History>,
    /// Each target in the training data, if the layers also see the last outputs.
    pub feedback: Vec<Summary>,
    /// The inputs whose next values the layers also see.
    pub leads: Vec<usize>,
    /// If set, each part of the ring of columns runs through the layers alone.
    pub local: Option<LocalSpec>,
}

/// One run of the layers: the inputs that it reads, and the outputs that it gives.
#[derive(Clone, Debug)]
pub struct Channel {
    /// In a ring they go round, and so are taken modulo the inputs.
    pub columns: Range<usize>,
    /// The targets that it answers for.
    pub targets: Range<usize>,
    /// Its outputs.
    pub outputs: Vec<Output>,
    /// What each of those stands for.
    pub scalings: Vec<Scaling>,
    /// The first of a readout's outputs that are its own.
    pub first_weight: usize,
    /// Whether its outputs are held to their bounds.
    pub clips: bool,
    /// Where outputs are changes: for each, the place among `columns` of the input that it adds to.
    pub anchors: Option<Vec<usize>>,
}

impl Channel {
    /// Writes some rows of its `own` outputs to their places in rows of all `columns`.
    pub(crate) fn spread(&self, own: &[f64], all: &mut [f64], columns: usize) {
        for (row, own) in all.chunks_exact_mut(columns).zip(own.chunks_exact(self.outputs.len())) {
            self.outputs.iter().zip(own).for_each(|(output, &value)| row[output.column] = value);
        }
    }
}

/// What a transform remembers of one channel's sequence.
#[derive(Clone, Debug)]
pub(crate) enum Carry {
    /// The last known inputs, and then what is fed back or seen ahead.
    Last(Vec<f64>),
    Past(Box<Memory>),
}

/// Some rows of inputs.
pub(crate) struct Inputs<'a> {
    pub values: &'a [f64],
    pub steps: &'a [usize],
    /// Each row's time on the wall clock, where the transform needs it.
    pub walls: &'a [f64],
    pub width: usize,
    /// The targets, where they are fed back in place of the outputs.
    pub targets: &'a [f64],
}

impl<'a> Inputs<'a> {
    pub fn of(chunk: &'a Chunk, walls: &'a [f64]) -> Self {
        let values = chunk.inputs.as_slice().expect("row-major");
        Self { values, steps: chunk.steps(), walls, width: chunk.inputs.ncols(), targets: &[] }
    }

    /// With the targets, if the rows have any.
    pub fn teaching(chunk: &'a Chunk, walls: &'a [f64]) -> Self {
        Self { targets: chunk.targets.as_slice().expect("row-major"), ..Self::of(chunk, walls) }
    }

    /// One row, at `step` of its sequence.
    #[inline]
    pub fn row_of(values: &'a [f64], step: &'a usize, walls: &'a [f64]) -> Self {
        Self { values, steps: std::slice::from_ref(step), walls, width: values.len(), targets: &[] }
    }

    /// The rows from `row` on.
    pub fn from(&self, row: usize) -> Self {
        let (values, walls) =
            (&self.values[row * self.width..], self.walls.get(row..).unwrap_or_default());
        let targets = &self.targets[row * (self.targets.len() / self.steps.len())..];
        Self { values, steps: &self.steps[row..], walls, width: self.width, targets }
    }

    #[inline]
    fn row(&self, row: usize) -> &'a [f64] {
        &self.values[row * self.width..][..self.width]
    }

    /// `column` as it is `ahead` steps after `row`, or NaN past the end of the sequence.
    #[inline]
    pub fn later(&self, row: usize, column: usize, ahead: usize) -> f64 {
        if is_in_sequence(self.steps, row, ahead) {
            self.row(row + ahead)[column]
        } else {
            f64::NAN
        }
    }
}

impl Carry {
    pub fn each_number(&mut self, visit: &mut dyn FnMut(&mut f64)) {
        match self {
            Self::Last(values) => values.iter_mut().for_each(visit),
            Self::Past(memory) => memory.each_number(visit),
        }
    }
}

#[inline]
fn scale<T: Real>(value: f64, offset: f64, gain: f64) -> T {
    T::of(((value - offset) * gain).clamp(-LARGEST_INPUT, LARGEST_INPUT))
}

/// Stretches of rows of which all but the first start a sequence, and so need no carry.
fn independent_parts(steps: &[usize]) -> Vec<Range<usize>> {
    let from = |first: usize| {
        first..(first + LEAST_PART..steps.len()).find(|&row| steps[row] == 0).unwrap_or(steps.len())
    };
    std::iter::successors(Some(from(0)), |last| (last.end < steps.len()).then(|| from(last.end)))
        .collect()
}

impl Transform {
    /// The [`leads`](Self::leads) of a model of `spec`. A control may act within its own step.
    pub fn leads(spec: &Fields, roles: &Roles) -> Vec<usize> {
        if spec.feedback { roles.among_inputs(&roles.known) } else { Vec::new() }
    }

    /// The targets of one run of the layers, of so many in `all`.
    pub(crate) fn targets_of_run(&self, all: usize) -> usize {
        if self.per_column { 1 } else { self.local.map_or(all, |own| own.width) }
    }

    /// The values per step that the layers see.
    pub fn width(&self) -> usize {
        match (&self.history, self.per_column) {
            (Some(history), _) => history.drive_width(),
            (None, true) => 1 + self.leads.len(),
            (None, false) => {
                self.local.map_or(self.inputs.len(), |own| own.width + 2 * own.overlap)
                    + self.feedback.len()
                    + self.leads.len()
            }
        }
    }

    /// The sizes of the groups of features that it gives a readout with so many `outputs`.
    pub fn features(&self, outputs: usize) -> Vec<usize> {
        self.history.as_ref().map_or(Vec::new(), |history| history.widths(outputs).into())
    }

    /// The runs that give the outputs of an encoding and a readout, or with none a run for all that it reads.
    pub(crate) fn channels(&self, outputs: Option<(&Encoding, &ReadoutSpec)>) -> Vec<Channel> {
        let (encoding, readout) = outputs.unzip();
        let relative = readout.is_some_and(|own| own.relative);
        let clips = matches!(outputs, Some((Encoding::Values(_), own)) if own.loss == Loss::Margin);
        let count = self.inputs.len();
        let channel = |columns: Range<usize>, targets: Range<usize>| {
            let outputs = encoding.map_or(Vec::new(), |encoding| encoding.outputs(targets.clone()));
            let (plain, each) =
                (Scaling::new(0.0, 1.0), outputs.iter().map(|output| output.target));
            let (scalings, anchors) = match encoding {
                Some(Encoding::Values(all)) => (each.map(|target| all[target]).collect(), None),
                Some(Encoding::Future { inputs, .. }) if self.history.is_none() => {
                    let own = each.map(|target| inputs[target]);
                    let mean = |input: usize| if relative { 0.0 } else { self.inputs[input].mean };
                    let scalings = own
                        .clone()
                        .map(|input| Scaling::new(mean(input), self.inputs[input].scale()));
                    (
                        scalings.collect(),
                        relative.then(|| {
                            own.map(|input| (input + count - columns.start % count) % count)
                                .collect()
                        }),
                    )
                }
                Some(Encoding::Classes { .. }) => {
                    (vec![Scaling { bounds: [0.0, 1.0], ..plain }; outputs.len()], None)
                }
                Some(Encoding::Novelty | Encoding::Future { .. }) | None => {
                    (vec![plain; outputs.len()], None)
                }
            };
            let first_weight =
                if self.local.is_some_and(|own| !own.shared) { targets.start } else { 0 };
            Channel { columns, first_weight, targets, outputs, scalings, clips, anchors }
        };
        let is_own =
            |input: &usize| self.history.as_ref().is_none_or(|history| !history.reads(*input));
        if let Some(LocalSpec { width, overlap, .. }) = self.local {
            return (0..count)
                .step_by(width)
                .map(|first| {
                    channel(
                        count + first - overlap..count + first + width + overlap,
                        first..first + width,
                    )
                })
                .collect();
        }
        match (self.per_column, encoding) {
            (false, _) => {
                vec![channel(0..self.inputs.len(), 0..encoding.map_or(0, Encoding::targets))]
            }
            (true, Some(Encoding::Future { inputs, .. })) => inputs
                .iter()
                .enumerate()
                .map(|(k, &input)| channel(input..input + 1, k..k + 1))
                .collect(),
            (true, _) => (0..self.inputs.len())
                .filter(is_own)
                .map(|input| channel(input..input + 1, 0..0))
                .collect(),
        }
    }

    pub(crate) fn carry(&self, channel: &Channel) -> Carry {
        match &self.history {
            Some(history) => Carry::Past(Box::new(Memory::new(history))),
            None => Carry::Last(
                channel
                    .columns
                    .clone()
                    .map(|column| &self.inputs[column % self.inputs.len()])
                    .chain(&self.feedback)
                    .chain(self.leads.iter().map(|&input| &self.inputs[input]))
                    .map(|input| input.mean)
                    .collect(),
            ),
        }
    }

    /// The rows after a row that the layers see something of.
    pub fn lookahead(&self) -> usize {
        let leads = |history: &&History| history.others.iter().any(|other| other.is_known);
        self.history.as_ref().filter(leads).map_or(self.leads.len().min(1), |history| history.lead)
    }

    /// Whether it reads each row's date.
    pub fn reads_dates(&self) -> bool {
        self.history.as_ref().is_some_and(|history| !history.cycles.is_empty())
    }

    /// See [`Inputs::walls`].
    pub(crate) fn walls(&self, chunk: &Chunk) -> Vec<f64> {
        let times = chunk.time.as_deref().filter(|_| self.reads_dates()).map(Times::of);
        times.map_or(Vec::new(), |times| {
            (0..chunk.rows()).map(|row| times.wall(row).unwrap_or(f64::NAN)).collect()
        })
    }

    /// What is taken from the input `column`, and what the rest is multiplied by.
    #[inline]
    pub fn scaling(&self, column: usize) -> [f64; 2] {
        let input = &self.inputs[column];
        if self.standardize { [input.mean, input.scale().recip()] } else { [0.0, 1.0] }
    }

    /// Takes `row`, and appends what the layers are to see of it.
    #[inline]
    pub(crate) fn step<T: Real>(
        &self,
        channel: &Channel,
        carry: &mut Carry,
        inputs: &Inputs,
        row: usize,
        drive: &mut Vec<T>,
    ) {
        match (carry, &self.history) {
            (Carry::Past(memory), Some(history)) => {
                memory.push(history, channel.columns.start, inputs, row);
                memory.drive(history, inputs, row, |value| drive.push(T::of(value)));
            }
            (Carry::Last(last), _) => {
                for (column, last) in channel.columns.clone().zip(last.iter_mut()) {
                    let column = if column < inputs.width { column } else { column % inputs.width };
                    match inputs.row(row)[column] {
                        value if !value.is_nan() => *last = value,
                        _ if inputs.steps[row] == 0 => *last = self.inputs[column].mean,
                        _ => {}
                    }
                    let [offset, gain] = self.scaling(column);
                    drive.push(scale(*last, offset, gain));
                }
                for (seen, last) in self.feedback.iter().zip(&mut last[channel.columns.len()..]) {
                    *last = if inputs.steps[row] == 0 { seen.mean } else { *last };
                    drive.push(scale(*last, seen.mean, seen.scale().recip()));
                }
                for (&input, last) in self.leads.iter().zip(&mut last[channel.columns.len()..]) {
                    let ([offset, gain], before) = (
                        self.scaling(input),
                        if inputs.steps[row] == 0 { self.inputs[input].mean } else { *last },
                    );
                    *last = [inputs.later(row, input, 1), inputs.row(row)[input]]
                        .into_iter()
                        .find(|value| !value.is_nan())
                        .unwrap_or(before);
                    drive.push(scale(*last, offset, gain));
                }
                if !self.feedback.is_empty() && !inputs.targets.is_empty() {
                    self.feed(last, &inputs.targets[row * self.feedback.len()..]);
                }
            }
            (Carry::Past(_), None) => unreachable!("a carry is made by its transform"),
        }
    }

    /// What each output is held to before it is fed back: its training range, and half of that on each side.
    #[inline]
    pub fn fed_ranges(&self) -> impl Iterator<Item = [f64; 2]> {
        self.feedback.iter().map(|seen| seen.widened(0.5))
    }

    /// What `input` is held to in a free run.
    #[inline]
    pub fn free_range(&self, input: usize) -> [f64; 2] {
        self.inputs[input].widened(crate::rollout::LEEWAY)
    }

    /// Has the next step see `outputs`.
    #[inline]
    pub(crate) fn feed(&self, last: &mut [f64], outputs: &[f64]) {
        for (([low, high], last), output) in
            self.fed_ranges().zip(&mut last[self.inputs.len()..]).zip(outputs)
        {
            *last = if output.is_nan() { *last } else { output.clamp(low, high) };
        }
    }

    /// Takes the first `rows` of `inputs`. Returns what the layers are to see of them, and the frame
    /// of those that are `wanted`.
    pub(crate) fn window<'c, T: Real>(
        &self,
        channel: &'c Channel,
        carry: &mut Carry,
        (inputs, rows): (&Inputs, usize),
        wanted: impl FnOnce() -> Vec<usize>,
        isa: Isa,
    ) -> (Array2<T>, Frame<'c>) {
        let (mut frame, mut drive) = (Frame::new(self, channel), Vec::new());
        let is_plain =
            !frame.moves() && channel.columns == (0..inputs.width) && self.width() == inputs.width;
        if is_plain && let Some(scaled) = self.scale_all(&inputs.values[..rows * inputs.width], isa)
        {
            self.step(channel, carry, inputs, rows - 1, &mut drive);
            drive = scaled;
        } else {
            let wanted = if frame.moves() { wanted() } else { Vec::new() };
            let follow = |rows: Range<usize>| {
                let (mut carry, mut frame) = (carry.clone(), Frame::new(self, channel));
                let mut drive = Vec::<T>::with_capacity(rows.len() * self.width());
                let mut wanted = &wanted[wanted.partition_point(|&row| row < rows.start)..];
                frame.reserve(self, wanted.partition_point(|&row| row < rows.end));
                for row in rows {
                    self.step(channel, &mut carry, inputs, row, &mut drive);
                    if wanted.first() == Some(&row) {
                        frame.add(self, &carry, inputs, row);
                        wanted = &wanted[1..];
                    }
                }
                (carry, frame, drive)
            };
            frame.reserve(self, wanted.len());
            for part in independent_parts(&inputs.steps[..rows])
                .into_par_iter()
                .map(follow)
                .collect::<Vec<_>>()
            {
                *carry = part.0;
                frame.append(part.1);
                drive.extend(part.2);
            }
        }
        (Array2::from_shape_vec((rows, self.width()), drive).expect("whole rows"), frame)
    }

    /// [`Transform::step`] for whole rows at once, unless a value is missing.
    fn scale_all<T: Real>(&self, values: &[f64], isa: Isa) -> Option<Vec<T>> {
        // The constants are repeated for some rows, so that the loop runs on vectors at any width.
        let [offsets, gains] = [0, 1].map(|constant| {
            let once: Vec<_> =
                (0..self.inputs.len()).map(|column| self.scaling(column)[constant]).collect();
            once.repeat(if self.inputs.len() < 256 { 64 } else { 1 })
        });
        let (mut scaled, mut is_complete) = (vec![T::zero(); values.len()], true);
        isa.vectorize(
            #[inline(always)]
            || {
                for (scaled, values) in
                    scaled.chunks_mut(gains.len()).zip(values.chunks(gains.len()))
                {
                    for (((scaled, &value), &offset), &gain) in
                        scaled.iter_mut().zip(values).zip(&offsets).zip(&gains)
                    {
                        *scaled = scale(value, offset, gain);
                    }
                    is_complete &= values.iter().fold(true, |fine, value| fine & !value.is_nan());
                }
            },
        );
        is_complete.then_some(scaled)
    }
}
