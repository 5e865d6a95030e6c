//! Regroups rows by sequence and then by time, in bounded memory.
//!
//! Rows become records of numbers, which are sorted a stretch at a time and then merged.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow_array::{Array, StringArray};
use arrow_schema::DataType;
use ndarray::{ArrayView2, s};
use rayon::prelude::*;

use crate::usual::check_size;
use crate::{Batches, Origin, Result, Roles, Rows, Source, Spool, Times};

/// The values that are sorted at once, and that a merge holds of all stretches together.
const SORTED_VALUES: usize = 1 << 22;
const BATCH_VALUES: usize = 400_000;

/// A record starts with these, and goes on with its inputs and targets.
const SEQUENCE: usize = 0;
/// The time, or else that of the row before, so that a row without one keeps its place.
const RANK: usize = 1;
const TIME: usize = 2;
const LABEL: usize = 3;
const VALUES: usize = 4;

/// Numbers texts in the order that they first appear.
#[derive(Default)]
struct Names {
    numbers: HashMap<String, usize>,
    names: Vec<String>,
}

impl Names {
    fn number(&mut self, name: &str) -> f64 {
        if let Some(&number) = self.numbers.get(name) {
            return number as f64;
        }
        self.numbers.insert(name.into(), self.names.len());
        self.names.push(name.into());
        (self.names.len() - 1) as f64
    }
}

/// Rows in order.
pub(crate) struct Sorted {
    name: Arc<Path>,
    records: Spool<f64>,
    sequences: Vec<String>,
    labels: Option<Vec<String>>,
    time: Option<DataType>,
    inputs: usize,
}

/// Integers in the order of a record's sequence and time.
fn key(record: &[f64]) -> (u64, i64) {
    let bits = record[RANK].to_bits() as i64;
    (record[SEQUENCE] as u64, if bits < 0 { bits ^ i64::MAX } else { bits })
}

impl Sorted {
    pub fn new(name: &Path, roles: &Roles, mut batches: Batches) -> Result<Self> {
        let first = batches.next().expect("rows that were found out of order")?;
        let (inputs, has_labels) = (first.inputs.ncols(), first.labels.is_some());
        let width = VALUES + inputs + first.targets.ncols();
        let time = first.time.as_ref().map(|time| time.data_type().clone());
        let (mut sequences, mut labels) = (Names::default(), Names::default());
        let (mut runs, mut stretches, mut pending) = (Spool::new(width), Vec::new(), Vec::new());
        let mut rank = f64::MIN;
        let mut batches = std::iter::once(Ok(first)).chain(batches).peekable();
        while let Some(rows) = batches.next().transpose()? {
            let times = rows.time.as_deref().map(Times::of);
            for (id, run) in rows.runs() {
                let sequence = sequences.number(&id);
                for row in run {
                    let time = times.as_ref().map_or(f64::NAN, |times| times.values[row]);
                    rank = if time.is_nan() { rank } else { time };
                    let label = rows.labels.as_ref().filter(|all| all.is_valid(row));
                    let label = label.map_or(-1.0, |all| labels.number(all.value(row)));
                    pending.extend([sequence, rank, time, label]);
                    let values = rows.inputs.row(row).into_iter().chain(rows.targets.row(row));
                    for (&value, name) in values.zip(roles.inputs.iter().chain(&roles.targets)) {
                        check_size(value, name).map_err(|cause| rows.origin.error(row, cause))?;
                        pending.push(value);
                    }
                }
            }
            if pending.len() >= SORTED_VALUES || batches.peek().is_none() {
                let mut records: Vec<&[f64]> = pending.chunks_exact(width).collect();
                records.par_sort_by_key(|record| key(record));
                stretches.push(runs.rows..runs.rows + records.len());
                records.chunks(4096).try_for_each(|some| runs.push(&some.concat()))?;
                pending.clear();
            }
        }
        Ok(Self {
            name: Path::new(&format!("{}, in order", name.display())).into(),
            records: if stretches.len() == 1 { runs } else { merge(&runs, stretches)? },
            sequences: sequences.names,
            labels: has_labels.then_some(labels.names),
            time,
            inputs,
        })
    }

    fn rows(&self, rows: Range<usize>) -> Result<Rows> {
        let values = self.records.read(rows.clone())?;
        let records =
            ArrayView2::from_shape((rows.len(), self.records.width), &values).expect("whole rows");
        let named = |names: &[String], field: usize| -> StringArray {
            let name = |&number: &f64| (number >= 0.0).then(|| &names[number as usize]);
            records.column(field).iter().map(name).collect()
        };
        let part = |columns: Range<usize>| {
            records.slice(s![.., columns]).as_standard_layout().into_owned().into_shared()
        };
        let times = |kind| Times::to_array(records.column(TIME).iter().copied(), kind);
        Ok(Rows {
            sequence: Some(Arc::new(named(&self.sequences, SEQUENCE))),
            time: self.time.as_ref().map(times),
            written_time: None,
            inputs: part(VALUES..VALUES + self.inputs),
            targets: part(VALUES + self.inputs..records.ncols()),
            labels: self.labels.as_ref().map(|labels| named(labels, LABEL)),
            origin: Origin::After(self.name.clone(), rows.start),
        })
    }
}

/// The sorted `stretches` of `runs` as one. Equal records keep their order.
fn merge(runs: &Spool<f64>, mut stretches: Vec<Range<usize>>) -> Result<Spool<f64>> {
    let (width, held) = (runs.width, (SORTED_VALUES / runs.width / stretches.len()).max(1));
    let mut buffers = vec![(Vec::new(), 0); stretches.len()];
    let (mut merged, mut out, mut heap) = (Spool::new(width), Vec::new(), BinaryHeap::new());
    let mut advancing: Vec<usize> = (0..stretches.len()).collect();
    loop {
        for index in advancing.drain(..) {
            let ((values, at), left) = (&mut buffers[index], &mut stretches[index]);
            if *at == values.len() {
                let end = left.end.min(left.start + held);
                (*values, *at) = (runs.read(left.start..end)?.into_owned(), 0);
                left.start = end;
            }
            heap.extend((*at < values.len()).then(|| Reverse((key(&values[*at..]), index))));
        }
        let Some(Reverse((_, index))) = heap.pop() else { break };
        let (values, at) = &mut buffers[index];
        out.extend_from_slice(&values[*at..*at + width]);
        *at += width;
        advancing.push(index);
        if out.len() >= BATCH_VALUES {
            merged.push(&std::mem::take(&mut out))?;
        }
    }
    merged.push(&out).map(|()| merged)
}

impl Source for Arc<Sorted> {
    fn read(&self, _: bool) -> Batches {
        let (sorted, size) = (self.clone(), (BATCH_VALUES / self.records.width).max(16));
        Box::new(self.records.stretches(size).map(move |rows| sorted.rows(rows)))
    }

    fn stated_rows(&self) -> Option<usize> {
        Some(self.records.rows)
    }
}
