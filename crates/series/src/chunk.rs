//! Consecutive rows of a dataset.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, BooleanArray, Float64Array, Int64Array, StringArray, UInt64Array,
};
use ndarray::{ArcArray1, ArcArray2, Array2, ArrayView2, Axis, s};
use rayon::prelude::*;

use crate::Columns;

/// Consecutive rows of a dataset. Clones and slices share their memory.
#[derive(Clone, Debug)]
pub struct Chunk {
    /// Each row's sequence, as the file names it: `Int64` or `Utf8`.
    pub sequence: ArrayRef,
    /// Each row's place in its sequence, from 0. It starts again after a very long gap.
    pub step: ArcArray1<usize>,
    /// Each row's time, if the dataset has one: a `Timestamp` in microseconds, or a `Float64`.
    pub time: Option<ArrayRef>,
    /// The times as a stream wrote them, to be shown in place of ours.
    pub written_time: Option<ArrayRef>,
    /// Rows x inputs, with NaN where one is missing.
    pub inputs: ArcArray2<f64>,
    /// Rows x numeric targets, with NaN where one is missing.
    pub targets: ArcArray2<f64>,
    /// Each row's label, if the targets are labels.
    pub labels: Option<StringArray>,
    /// Which rows only stand in for ones that the data lacks, if any do.
    pub absent: Option<BooleanArray>,
}

impl Chunk {
    /// Rows of sequence number `sequence`, from its step `first_step` on.
    ///
    /// # Panics
    /// If `inputs` and `targets` differ in rows.
    pub fn new(
        sequence: i64,
        first_step: usize,
        inputs: Array2<f64>,
        targets: Array2<f64>,
    ) -> Self {
        let rows = inputs.nrows();
        assert_eq!(rows, targets.nrows(), "a row of targets for each row of inputs");
        Self {
            sequence: Arc::new(Int64Array::from_value(sequence, rows)),
            step: (first_step..first_step + rows).collect(),
            time: None,
            written_time: None,
            inputs: row_major(inputs),
            targets: row_major(targets),
            labels: None,
            absent: None,
        }
    }

    /// The same rows, with a label each.
    pub fn with_labels<'a>(self, labels: impl IntoIterator<Item = &'a str>) -> Self {
        let labels = StringArray::from_iter_values(labels.into_iter().collect::<Vec<_>>());
        assert_eq!(labels.len(), self.rows(), "a label for each row");
        Self { labels: Some(labels), ..self }
    }

    /// The same rows, with a time each: in any unit, or as Unix times.
    pub fn with_times(self, times: &[f64]) -> Self {
        assert_eq!(times.len(), self.rows(), "a time for each row");
        Self { time: Some(Arc::new(Float64Array::from(times.to_vec()))), ..self }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.step.len()
    }

    /// Each row's place in its sequence.
    pub fn steps(&self) -> &[usize] {
        self.step.as_slice().expect("steps are contiguous")
    }

    /// The inputs of `row`.
    #[inline]
    pub fn inputs_at(&self, row: usize) -> &[f64] {
        self.inputs.row(row).to_slice().expect("row-major")
    }

    /// The label of `row`, if it has one.
    pub fn label(&self, row: usize) -> Option<&str> {
        self.labels.as_ref().filter(|labels| labels.is_valid(row)).map(|labels| labels.value(row))
    }

    /// Whether `row` only stands in for one that the data lacks.
    pub fn is_absent(&self, row: usize) -> bool {
        self.absent.as_ref().is_some_and(|absent| absent.value(row))
    }

    /// Some of the rows.
    pub fn slice(&self, rows: Range<usize>) -> Self {
        let (start, length) = (rows.start, rows.len());
        Self {
            sequence: self.sequence.slice(start, length),
            step: self.step.clone().slice_move(s![rows.clone()]),
            time: self.time.as_ref().map(|time| time.slice(start, length)),
            written_time: self.written_time.as_ref().map(|time| time.slice(start, length)),
            inputs: self.inputs.clone().slice_move(s![rows.clone(), ..]),
            targets: self.targets.clone().slice_move(s![rows, ..]),
            labels: self.labels.as_ref().map(|labels| labels.slice(start, length)),
            absent: self.absent.as_ref().map(|absent| absent.slice(start, length)),
        }
    }

    /// The sequence, step and time of `rows`, with no inputs or targets.
    pub fn places_of(&self, rows: &[usize]) -> Self {
        let (steps, none) = (self.steps(), ArcArray2::zeros((rows.len(), 0)));
        Self {
            sequence: take(&self.sequence, rows),
            step: rows.iter().map(|&row| steps[row]).collect(),
            time: self.time.as_ref().map(|time| take(time, rows)),
            written_time: self.written_time.as_ref().map(|time| take(time, rows)),
            inputs: none.clone(),
            targets: none,
            labels: None,
            absent: None,
        }
    }

    /// A copy of `rows`, in memory of its own.
    pub fn pick(&self, rows: &[usize]) -> Self {
        Self {
            inputs: row_major(self.inputs.select(Axis(0), rows)),
            targets: row_major(self.targets.select(Axis(0), rows)),
            labels: self.labels.as_ref().map(|labels| take(labels, rows).as_string().clone()),
            absent: self.absent.as_ref().map(|absent| take(absent, rows).as_boolean().clone()),
            ..self.places_of(rows)
        }
    }

    /// The rows that the data really has.
    pub fn recorded(&self) -> Self {
        match self.absent {
            None => self.clone(),
            Some(_) => self.pick(&Vec::from_iter((0..self.rows()).filter(|&r| !self.is_absent(r)))),
        }
    }

    /// The rows of `chunks`, one after the other.
    ///
    /// # Panics
    /// If there are none, or their columns differ.
    pub fn concat(chunks: &[Self]) -> Self {
        if let [only] = chunks {
            return only.clone();
        }
        let rows = chunks.iter().map(Self::rows).sum();
        let arrow = |column: fn(&Self) -> Option<&dyn Array>| {
            let parts: Vec<_> = chunks.iter().map(column).collect::<Option<_>>()?;
            Some(arrow_select::concat::concat(&parts).expect("columns of one type"))
        };
        let stacked = |values: fn(&Self) -> &ArcArray2<f64>| {
            let parts: Vec<_> =
                chunks.iter().map(|c| values(c).as_slice().expect("row-major")).collect();
            let shape = (rows, values(&chunks[0]).ncols());
            ArcArray2::from_shape_vec(shape, parts.concat()).expect("chunks of one width")
        };
        let absent = || {
            let flags = chunks.iter().flat_map(|c| (0..c.rows()).map(|row| c.is_absent(row)));
            BooleanArray::from(flags.collect::<Vec<_>>())
        };
        Self {
            sequence: arrow(|chunk| Some(&chunk.sequence)).expect("every chunk has sequences"),
            step: chunks.iter().map(Self::steps).collect::<Vec<_>>().concat().into(),
            time: arrow(|chunk| chunk.time.as_deref()),
            written_time: arrow(|chunk| chunk.written_time.as_deref()),
            inputs: stacked(|chunk| &chunk.inputs),
            targets: stacked(|chunk| &chunk.targets),
            labels: arrow(|chunk| Some(chunk.labels.as_ref()?)).map(|all| all.as_string().clone()),
            absent: chunks.iter().any(|chunk| chunk.absent.is_some()).then(absent),
        }
    }

    /// The columns that say where each row is: `sequence`, `step`, and the time as `time_name`.
    pub fn places(&self, time_name: Option<&str>) -> Columns {
        let steps = Int64Array::from_iter_values(self.steps().iter().map(|&step| step as i64));
        let mut columns =
            vec![("sequence".into(), self.sequence.clone()), ("step".into(), Arc::new(steps) as _)];
        let time_name = time_name.map(|name| if name == "step" { "time" } else { name });
        let time = self.written_time.clone().or(self.time.clone());
        columns.extend(time_name.map(String::from).zip(time));
        columns
    }
}

fn row_major(values: Array2<f64>) -> ArcArray2<f64> {
    match values.is_standard_layout() {
        true => values.into_shared(),
        false => values.as_standard_layout().to_shared(),
    }
}

fn take(column: &dyn Array, rows: &[usize]) -> ArrayRef {
    let indices = UInt64Array::from_iter_values(rows.iter().map(|&row| row as u64));
    arrow_select::take::take(column, &indices, None).expect("rows of this chunk")
}

/// Each column of `values` as an Arrow array, with null for NaN.
pub fn float_columns(values: ArrayView2<f64>) -> Vec<ArrayRef> {
    let column = |index: usize| -> ArrayRef {
        let values: Vec<f64> = match values.as_slice() {
            Some(all) => all.chunks_exact(values.ncols()).map(|row| row[index]).collect(),
            None => values.column(index).to_vec(),
        };
        match values.iter().fold(false, |missing, value| missing | value.is_nan()) {
            false => Arc::new(Float64Array::from(values)),
            true => Arc::new(
                values.iter().map(|v| (!v.is_nan()).then_some(*v)).collect::<Float64Array>(),
            ),
        }
    };
    let columns_per_task = (1usize << 14).div_ceil(values.nrows().max(1));
    (0..values.ncols()).into_par_iter().with_min_len(columns_per_task).map(column).collect()
}
