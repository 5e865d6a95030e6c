//! Consecutive rows of a dataset.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Int64Array, StringArray, UInt64Array};
use ndarray::{ArcArray1, ArcArray2, Array2, s};

/// Consecutive rows of a dataset. Clones and slices share their memory.
#[derive(Clone, Debug)]
pub struct Chunk {
    /// Each row's sequence, as the file names it: `Int64` or `Utf8`.
    pub sequence: ArrayRef,
    /// Each row's place in its sequence, from 0.
    pub step: ArcArray1<usize>,
    /// Each row's time, if the dataset has one.
    pub time: Option<ArrayRef>,
    /// Rows x inputs. NaN only before the first value that a sequence has in that column.
    pub inputs: ArcArray2<f64>,
    /// Rows x numeric targets, with NaN where one is missing.
    pub targets: ArcArray2<f64>,
    /// Each row's label, if the targets are labels.
    pub labels: Option<StringArray>,
}

impl Chunk {
    /// Rows of sequence number `sequence`, from its step `first_step` on.
    pub fn new(
        sequence: i64,
        first_step: usize,
        inputs: Array2<f64>,
        targets: Array2<f64>,
    ) -> Self {
        let rows = inputs.nrows();
        assert_eq!(rows, targets.nrows(), "a row of targets for each row of inputs");
        let row_major = |values: Array2<f64>| match values.is_standard_layout() {
            true => values.into_shared(),
            false => values.as_standard_layout().to_shared(),
        };
        Self {
            sequence: Arc::new(Int64Array::from_value(sequence, rows)),
            step: (first_step..first_step + rows).collect(),
            time: None,
            inputs: row_major(inputs),
            targets: row_major(targets),
            labels: None,
        }
    }

    /// The same rows, with a label each.
    pub fn with_labels<'a>(self, labels: impl IntoIterator<Item = &'a str>) -> Self {
        let labels = StringArray::from_iter_values(labels.into_iter().collect::<Vec<_>>());
        assert_eq!(labels.len(), self.rows(), "a label for each row");
        Self { labels: Some(labels), ..self }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.step.len()
    }

    /// Each row's place in its sequence.
    pub fn steps(&self) -> &[usize] {
        self.step.as_slice().expect("steps are contiguous")
    }

    /// The label of `row`, if it has one.
    pub fn label(&self, row: usize) -> Option<&str> {
        self.labels.as_ref().filter(|labels| labels.is_valid(row)).map(|labels| labels.value(row))
    }

    /// Some of the rows.
    pub fn slice(&self, rows: Range<usize>) -> Self {
        let (start, length) = (rows.start, rows.len());
        Self {
            sequence: self.sequence.slice(start, length),
            step: self.step.clone().slice_move(s![rows.clone()]),
            time: self.time.as_ref().map(|time| time.slice(start, length)),
            inputs: self.inputs.clone().slice_move(s![rows.clone(), ..]),
            targets: self.targets.clone().slice_move(s![rows, ..]),
            labels: self.labels.as_ref().map(|labels| labels.slice(start, length)),
        }
    }

    /// The sequence, step and time of `rows`, with no inputs or targets.
    pub fn places_of(&self, rows: &[usize]) -> Self {
        let indices = UInt64Array::from_iter_values(rows.iter().map(|&row| row as u64));
        let take = |column: &ArrayRef| {
            arrow_select::take::take(column, &indices, None).expect("rows of this chunk")
        };
        let (steps, none) = (self.steps(), ArcArray2::zeros((rows.len(), 0)));
        Self {
            sequence: take(&self.sequence),
            step: rows.iter().map(|&row| steps[row]).collect(),
            time: self.time.as_ref().map(take),
            inputs: none.clone(),
            targets: none,
            labels: None,
        }
    }

    /// The places and inputs alone, in memory of their own, so that a slice can outlive its chunk.
    pub fn compact(&self) -> Self {
        let places = self.places_of(&(0..self.rows()).collect::<Vec<_>>());
        Self { inputs: self.inputs.to_owned().into_shared(), ..places }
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
        Self {
            sequence: arrow(|chunk| Some(&chunk.sequence)).expect("every chunk has sequences"),
            step: chunks.iter().map(Self::steps).collect::<Vec<_>>().concat().into(),
            time: arrow(|chunk| chunk.time.as_deref()),
            inputs: stacked(|chunk| &chunk.inputs),
            targets: stacked(|chunk| &chunk.targets),
            labels: arrow(|chunk| Some(chunk.labels.as_ref()?)).map(|all| all.as_string().clone()),
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        8 * (self.inputs.len() + self.targets.len() + 3 * self.rows())
    }
}
