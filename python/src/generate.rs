//! The generators, as arrays.

use std::path::PathBuf;

use ndarray::Array2;
use numpy::{IntoPyArray, PyArray2};
use pyo3::prelude::*;
use serde::Deserialize;
use sor_datasets::{Digits, Draw, Glyphs, Patterns, Series, Split, System};
use sor_series::{Chunk, runs_of};
use sor_train::Error;

use crate::work::{parse, run};

/// The inputs, the targets, and for several sequences the rows and the label of each.
type Generated<'py> =
    (Bound<'py, PyArray2<f64>>, Bound<'py, PyArray2<f64>>, Vec<(usize, Option<String>)>);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Generator {
    Patterns(Patterns),
    Clips(Patterns),
    Digits(Digits, PathBuf),
    Narma {},
    MackeyGlass { tau: usize },
    Lorenz { dt: f64 },
    Lorenz96 { points: usize, forcing: f64, dt: f64 },
    KuramotoSivashinsky { points: usize, length: f64, dt: f64 },
    Memory { delays: usize },
}

impl Generator {
    fn series(self, count: usize, draw: Draw) -> sor_datasets::Result<Series> {
        match self {
            Self::Patterns(own) => return own.series(count, draw),
            Self::Clips(own) => return own.clips(count, draw),
            Self::Digits(own, path) => return own.series(&Glyphs::read(&path)?, count, draw),
            Self::Narma {} => System::Narma,
            Self::MackeyGlass { tau } => System::MackeyGlass { tau },
            Self::Lorenz { dt } => System::Lorenz { dt },
            Self::Lorenz96 { points, forcing, dt } => System::Lorenz96 { points, forcing, dt },
            Self::KuramotoSivashinsky { points, length, dt } => {
                System::KuramotoSivashinsky { points, length, dt }
            }
            Self::Memory { delays } => System::Memory { delays },
        }
        .series(count, draw)
    }
}

/// `count` steps or sequences of the JSON `generator`.
#[pyfunction]
pub fn generate<'py>(
    py: Python<'py>,
    generator: &str,
    count: usize,
    seed: u64,
    is_test: bool,
) -> PyResult<Generated<'py>> {
    let (inputs, targets, sequences): (Array2<f64>, Array2<f64>, _) = run(py, |work| {
        let series = parse::<Generator>(generator)?
            .series(count, Draw { seed, split: if is_test { Split::Test } else { Split::Train } });
        let series = series
            .map_err(|error| Error::Unable(error.to_string().trim_start_matches("--").into()))?;
        let all = Chunk::concat(
            &series
                .map(|chunk| work.context.check().map(|()| chunk))
                .collect::<Result<Vec<_>, _>>()?,
        );
        let sequences = runs_of(&all.sequence)
            .into_iter()
            .map(|(_, rows)| (rows.len(), all.label(rows.start).map(String::from)))
            .collect();
        Ok((all.inputs.into_owned(), all.targets.into_owned(), sequences))
    })?;
    Ok((inputs.into_pyarray(py), targets.into_pyarray(py), sequences))
}
