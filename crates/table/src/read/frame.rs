//! Arrow batches that a caller holds, such as a data frame's.

use std::path::Path;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use sor_series::{Origin, Result};

use super::parquet::{columns_of, convert};
use super::{Batch, Batches, Column, Size, Wanted};
use crate::Spelling;

#[derive(Debug)]
pub(super) struct Frame {
    pub name: Arc<Path>,
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
    pub spelling: Arc<Spelling>,
}

impl Frame {
    pub fn columns(&self) -> Result<Vec<Column>> {
        columns_of(&self.schema, |wanted, size| Ok(self.read(wanted, size)))
    }

    pub fn rows(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    pub fn read(&self, wanted: Vec<Wanted>, size: Size) -> Batches {
        let (Size::About(rows) | Size::Within(rows)) = size;
        let cut = move |batch: RecordBatch| {
            (0..batch.num_rows())
                .step_by(rows)
                .map(move |first| batch.slice(first, rows.min(batch.num_rows() - first)))
        };
        let (name, spelling, mut before) = (self.name.clone(), self.spelling.clone(), 0);
        Box::new(self.batches.clone().into_iter().flat_map(cut).map(move |batch| {
            let origin = Origin::After(name.clone(), before);
            before += batch.num_rows();
            let column = |own: &Wanted| {
                convert(
                    batch.column(own.column),
                    batch.schema_ref().field(own.column).name(),
                    own,
                    &spelling,
                    &origin,
                )
            };
            Ok(Batch::new(wanted.iter().map(column).collect::<Result<_>>()?, origin))
        }))
    }
}
