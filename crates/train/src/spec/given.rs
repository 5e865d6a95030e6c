//! Weights that a user brings, in place of drawn ones.

use std::sync::Arc;

use ndarray::Array2;

/// The keys of an ESN whose value is a matrix: as text, with a line per row. A front end may read it from a file.
pub const MATRIX_KEYS: [&str; 4] = ["w", "w_in", "bias", "state"];

/// An ESN's own arrays. They are stored with the layer, and so are no part of a stored spec.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Given {
    /// W: units x units.
    pub w: Option<Arc<Array2<f64>>>,
    /// Whether that is scaled to the layer's spectral radius.
    pub is_rescaled: bool,
    /// Units x inputs.
    pub w_in: Option<Arc<Array2<f64>>>,
    /// A value for each unit.
    pub bias: Option<Arc<Array2<f64>>>,
    /// The state before a sequence starts: a value for each unit.
    pub state: Option<Arc<Array2<f64>>>,
}

fn matrix(key: &str, value: toml::Value) -> Result<Arc<Array2<f64>>, String> {
    let text = value.as_str().ok_or_else(|| {
        format!("`{key}` must name a file, or be text with a line of numbers for each row")
    })?;
    let number = |word: &str| {
        word.parse().ok().filter(|value: &f64| value.abs() < 1e30).ok_or_else(|| {
            format!("`{key}` holds {}, which is no finite number", sor_series::quoted(word))
        })
    };
    let row = |line: &str| {
        line.split([',', ';', ' ', '\t', '"'])
            .filter(|word| !word.is_empty())
            .map(number)
            .collect::<Result<Vec<f64>, _>>()
    };
    let rows = text
        .split(['\n', '\r'])
        .filter(|line| !line.starts_with('#'))
        .map(row)
        .filter(|row| !row.as_ref().is_ok_and(Vec::is_empty))
        .collect::<Result<Vec<_>, _>>()?;
    match rows.first().map(Vec::len).filter(|&width| rows.iter().all(|row| row.len() == width)) {
        Some(width) => Ok(Arc::new(
            Array2::from_shape_vec((rows.len(), width), rows.concat()).expect("rows of one length"),
        )),
        None => Err(format!("`{key}` must have rows of numbers, all of one length")),
    }
}

impl Given {
    /// Takes its keys out of the `table` of an ESN, and sets `units` there if it can.
    pub(super) fn take(table: &mut toml::Table) -> Result<Self, String> {
        let [w, w_in, bias, state] =
            MATRIX_KEYS.map(|key| table.remove(key).map(|value| matrix(key, value)).transpose());
        let own = Self { w: w?, is_rescaled: false, w_in: w_in?, bias: bias?, state: state? };
        if let Some(units) = own.w.as_ref().or(own.w_in.as_ref()).map(|matrix| matrix.nrows()) {
            table.entry("units").or_insert((units as i64).into());
        }
        Ok(Self { is_rescaled: own.w.is_some() && table.contains_key("spectral_radius"), ..own })
    }

    /// Fails unless each array suits so many `units` and, where that is known, `inputs`.
    pub(crate) fn check(&self, units: usize, inputs: Option<usize>) -> Result<(), String> {
        let width = inputs.or(self.w_in.as_ref().map(|own| own.ncols())).unwrap_or(0);
        let each = [
            (&self.w, (units, units)),
            (&self.w_in, (units, width)),
            (&self.bias, (units, 1)),
            (&self.state, (units, 1)),
        ];
        for (key, (own, (rows, columns))) in MATRIX_KEYS.into_iter().zip(each) {
            if let Some(own) = own.as_ref().filter(|own| {
                own.dim() != (rows, columns)
                    && (columns > 1 || key == "w_in" || own.dim() != (1, rows))
            }) {
                return Err(format!(
                    "`{key}` is {} x {}, where {rows} x {columns} is needed",
                    own.nrows(),
                    own.ncols()
                ));
            }
        }
        Ok(())
    }
}
