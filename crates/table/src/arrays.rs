//! Files with a row per named array: reservoirs and models.

use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, Int64Array, ListArray, RecordBatch, StringArray};
use arrow_schema::DataType;

use sor_series::{Result, quoted};

use crate::read::read_whole;
use crate::write::ParquetWriter;
use crate::{InFile, Kind, Provenance};

/// An array of a layer, or of the member itself in layer 0.
#[derive(Clone, Debug, PartialEq)]
pub struct NamedArray {
    /// The member of the model, from 0.
    pub member: usize,
    /// The layer, from 1.
    pub layer: usize,
    /// What the array is.
    pub name: String,
    /// Its length along each axis.
    pub shape: Vec<usize>,
    /// Its values, in row-major order.
    pub values: Vec<f64>,
}

/// `arrays` as the bytes of a Parquet file.
pub fn encode_arrays(provenance: &Provenance, arrays: &[NamedArray]) -> Result<Vec<u8>> {
    let shapes = arrays.iter().map(|array| Some(array.shape.iter().map(|&n| Some(n as i64))));
    let values = arrays.iter().map(|array| Some(array.values.iter().copied().map(Some)));
    let columns: [(&str, ArrayRef); 5] = [
        ("member", Arc::new(Int64Array::from_iter_values(arrays.iter().map(|a| a.member as i64)))),
        ("layer", Arc::new(Int64Array::from_iter_values(arrays.iter().map(|a| a.layer as i64)))),
        ("name", Arc::new(StringArray::from_iter_values(arrays.iter().map(|a| &a.name)))),
        ("shape", Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(shapes))),
        ("values", Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(values))),
    ];
    let columns = columns.map(|(name, column)| (name.to_owned(), column));
    let mut writer = ParquetWriter::new(Path::new("weights"), Vec::new(), &columns)?;
    writer.write(&columns)?;
    writer.finish(provenance)
}

/// The arrays in the `bytes` of a file that is called `name`, and is of one of `kinds`. Each has as
/// many values as its shape says.
pub fn decode_arrays(
    name: &Path,
    bytes: Vec<u8>,
    kinds: &[Kind],
) -> Result<(Provenance, Vec<NamedArray>)> {
    let (provenance, batches) = read_whole(name, bytes::Bytes::from(bytes))?;
    let (provenance, mut arrays) =
        (Provenance::expect(provenance.as_ref(), kinds, name)?.clone(), Vec::new());
    for batch in batches {
        arrays.extend(arrays_in(&batch).in_file(name)?);
    }
    Ok((provenance, arrays))
}

fn arrays_in(batch: &RecordBatch) -> std::result::Result<Vec<NamedArray>, String> {
    let column = |name: &str, to: DataType| {
        let cast = batch.column_by_name(name).and_then(|column| arrow_cast::cast(column, &to).ok());
        cast.filter(|column| column.null_count() == 0)
            .ok_or(format!("has no whole column `{name}` of type {to}"))
    };
    let (layers, names) = (column("layer", DataType::Int64)?, column("name", DataType::Utf8)?);
    let members =
        batch.column_by_name("member").map(|_| column("member", DataType::Int64)).transpose()?;
    let shapes = column("shape", DataType::new_list(DataType::Int64, true))?;
    let values = column("values", DataType::new_list(DataType::Float64, true))?;
    let array = |row: usize| {
        let (shape, values) =
            (shapes.as_list::<i32>().value(row), values.as_list::<i32>().value(row));
        let array = NamedArray {
            member: members
                .as_ref()
                .map_or(0, |all| all.as_primitive::<Int64Type>().value(row) as usize),
            layer: layers.as_primitive::<Int64Type>().value(row) as usize,
            name: names.as_string::<i32>().value(row).into(),
            shape: shape.as_primitive::<Int64Type>().values().iter().map(|&n| n as usize).collect(),
            values: values.as_primitive::<Float64Type>().values().to_vec(),
        };
        let what = format!("array {} of layer {}", quoted(&array.name), array.layer);
        let claimed: f64 = array.shape.iter().map(|&length| length as f64).product();
        if claimed != array.values.len() as f64 {
            let (shape, gigabytes, count) = (&array.shape, claimed * 8e-9, array.values.len());
            return Err(format!(
                "{what} claims the shape {shape:?}, which would need {gigabytes:.1} GB of memory, but holds {count} values"
            ));
        }
        if values.null_count() > 0 {
            return Err(format!("{what} holds a value that is not finite"));
        }
        Ok(array)
    };
    (0..batch.num_rows()).map(array).collect()
}
