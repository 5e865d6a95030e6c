//! NumPy arrays as a source of rows. They are read where they lie, a batch at a time, as a file is.

use std::path::Path;
use std::sync::Arc;

use arrow_array::{Int64Array, StringArray};
use ndarray::{Array2, ArrayView2, Axis, s};
use sor_series::{Batches, Origin, Rows, Source};

use crate::foreign::Lent;

const BATCH_VALUES: usize = 400_000;

/// Each array is sequences x steps x channels, and has a partner among the targets if there are any.
pub struct Arrays {
    pub inputs: Vec<Lent>,
    pub targets: Vec<Lent>,
    /// If the targets are labels: the class that each number stands for.
    pub classes: Option<Vec<String>>,
}

/// Where a pass stands: the array, its sequence, and the step; and the sequences and rows before.
#[derive(Default)]
struct Cursor {
    array: usize,
    sequence: usize,
    step: usize,
    sequences: i64,
    rows: usize,
}

fn append(values: &mut Vec<f64>, part: ArrayView2<f64>) {
    match (part.as_slice(), part.ncols()) {
        (Some(all), _) => values.extend_from_slice(all),
        (None, width) => {
            let first = values.len();
            values.resize(first + part.len(), 0.0);
            ndarray::ArrayViewMut2::from_shape((part.nrows(), width), &mut values[first..])
                .expect("whole rows")
                .assign(&part);
        }
    }
}

impl Arrays {
    /// The channels of the inputs and of the targets.
    pub fn widths(&self) -> [usize; 2] {
        [&self.inputs, &self.targets]
            .map(|all| all.first().map_or(0, |own| own.view().len_of(Axis(2))))
    }

    pub fn rows(&self) -> usize {
        self.inputs
            .iter()
            .map(|own| own.view().dim())
            .map(|(sequences, steps, _)| sequences * steps)
            .sum()
    }

    /// The next `count` rows, or as many as are left.
    fn next(&self, at: &mut Cursor, count: usize, with_values: bool) -> Option<Rows> {
        let (count, widths) = (
            count.min(self.rows() - at.rows),
            self.widths().map(|width| width * usize::from(with_values)),
        );
        let (mut ids, mut values) =
            (Vec::with_capacity(count), widths.map(|width| Vec::with_capacity(count * width)));
        while ids.len() < count {
            let (sequences, steps, _) = self.inputs[at.array].view().dim();
            let end = steps.min(at.step + count - ids.len());
            for (all, values) in [&self.inputs, &self.targets]
                .into_iter()
                .zip(&mut values)
                .filter(|(all, _)| with_values && !all.is_empty())
            {
                append(values, all[at.array].view().slice(s![at.sequence, at.step..end, ..]));
            }
            ids.resize(ids.len() + end - at.step, at.sequences);
            at.step = end % steps;
            if at.step == 0 {
                (at.sequence, at.sequences) = ((at.sequence + 1) % sequences, at.sequences + 1);
                at.array += usize::from(at.sequence == 0);
            }
        }
        let ([inputs, mut targets], origin) =
            (values, Origin::After(Path::new("data").into(), at.rows));
        let named = |classes: &Vec<String>| {
            StringArray::from_iter(
                std::mem::take(&mut targets)
                    .into_iter()
                    .map(|code| classes.get(code as usize).filter(|_| code >= 0.0)),
            )
        };
        let labels = self.classes.as_ref().filter(|_| with_values).map(named);
        let [inputs, targets] = [inputs, targets].map(|own| {
            Array2::from_shape_vec((count, own.len() / count.max(1)), own)
                .expect("whole rows")
                .into_shared()
        });
        at.rows += count;
        (count > 0).then(|| Rows {
            sequence: Some(Arc::new(Int64Array::from(ids))),
            time: None,
            written_time: None,
            inputs,
            targets,
            labels,
            origin,
        })
    }
}

pub struct Reader(pub Arc<Arrays>);

impl Source for Reader {
    fn read(&self, values: bool) -> Batches {
        let (arrays, mut at, width) =
            (self.0.clone(), Cursor::default(), self.0.widths().iter().sum::<usize>());
        // As with a Parquet file, few enough values come in one batch.
        let count = if self.0.rows() * (width + 3) <= 1 << 22 {
            usize::MAX
        } else {
            (BATCH_VALUES / width).clamp(16, 1 << 16)
        };
        Box::new(std::iter::from_fn(move || arrays.next(&mut at, count, values).map(Ok)))
    }

    fn stated_rows(&self) -> Option<usize> {
        Some(self.0.rows())
    }
}
