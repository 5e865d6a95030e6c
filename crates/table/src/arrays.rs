//! Files with a row per named array: reservoirs and models.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, Int64Array, ListArray, RecordBatch, StringArray};
use arrow_schema::DataType;

use crate::error::{InFile, quoted};
use crate::{Error, Output, Provenance, Result, Table, Writer};

/// An array of a layer, or of the model itself in layer 0.
#[derive(Clone, Debug, PartialEq)]
pub struct NamedArray {
    /// The layer, from 1.
    pub layer: usize,
    /// What the array is.
    pub name: String,
    /// Its length along each axis.
    pub shape: Vec<usize>,
    /// Its values, in row-major order.
    pub values: Vec<f64>,
}

/// Writes `arrays` as a whole Parquet file.
pub fn write_arrays(output: Output, provenance: Provenance, arrays: &[NamedArray]) -> Result<()> {
    if output.takes_csv() {
        return Err(Error::new(
            output.path(),
            "weights cannot be written as CSV; name a .parquet file",
        ));
    }
    let shapes = arrays.iter().map(|array| Some(array.shape.iter().map(|&n| Some(n as i64))));
    let values = arrays.iter().map(|array| Some(array.values.iter().copied().map(Some)));
    let columns: [(&str, ArrayRef); 4] = [
        ("layer", Arc::new(Int64Array::from_iter_values(arrays.iter().map(|a| a.layer as i64)))),
        ("name", Arc::new(StringArray::from_iter_values(arrays.iter().map(|a| &a.name)))),
        ("shape", Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(shapes))),
        ("values", Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(values))),
    ];
    let mut writer = Writer::new(output, provenance);
    writer.write(&columns.map(|(name, column)| (name.to_owned(), column)))?;
    writer.finish()
}

/// The arrays in `table`. Each has as many values as its shape says, all finite.
pub fn read_arrays(table: &Table) -> Result<Vec<NamedArray>> {
    let mut arrays = Vec::new();
    for batch in table.read_whole()? {
        arrays.extend(arrays_in(&batch).in_file(table.path())?);
    }
    Ok(arrays)
}

fn arrays_in(batch: &RecordBatch) -> std::result::Result<Vec<NamedArray>, String> {
    let column = |name: &str, to: DataType| {
        let cast = batch.column_by_name(name).and_then(|column| arrow_cast::cast(column, &to).ok());
        cast.filter(|column| column.null_count() == 0)
            .ok_or(format!("has no whole column `{name}` of type {to}"))
    };
    let (layers, names) = (column("layer", DataType::Int64)?, column("name", DataType::Utf8)?);
    let shapes = column("shape", DataType::new_list(DataType::Int64, true))?;
    let values = column("values", DataType::new_list(DataType::Float64, true))?;
    let array = |row: usize| {
        let (shape, values) =
            (shapes.as_list::<i32>().value(row), values.as_list::<i32>().value(row));
        let array = NamedArray {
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
        if values.null_count() > 0 || !array.values.iter().all(|value| value.is_finite()) {
            return Err(format!("{what} holds a value that is not finite"));
        }
        Ok(array)
    };
    (0..batch.num_rows()).map(array).collect()
}
