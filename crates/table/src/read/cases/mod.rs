//! The archives' forms, which have a whole sequence on each line.

mod line;

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, StringArray, TimestampMicrosecondArray};
use rayon::prelude::*;
use sor_series::{Error, Origin, Result};

use self::line::{Case, Form, Label};
use super::parquet::convert;
use super::{Batch, Batches, Column, ColumnType, MAX_LINE_BYTES, Wanted, bytes};
use crate::Spelling;

const BATCH_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub(super) struct CaseFile {
    path: Arc<Path>,
    spelling: Arc<Spelling>,
    form: Form,
    channels: usize,
    /// The last line of the header.
    data_line: u64,
}

/// The lines that are neither blank nor comments, with their numbers.
fn lines(
    path: &Arc<Path>,
    spelling: &Spelling,
) -> Result<impl Iterator<Item = Result<(u64, String)>> + use<>> {
    let spelling = Spelling { header_line: None, ..spelling.clone() };
    let (mut reader, path, mut count) =
        (BufReader::new(bytes::open(path, &spelling)?), path.clone(), 0);
    let next = move || {
        let mut bytes = Vec::new();
        match reader.by_ref().take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut bytes) {
            Ok(0) => None,
            Ok(MAX_LINE_BYTES) => {
                Some(vec![Err(Error::at_line(&path, count + 1, bytes::too_long()))])
            }
            Ok(_) => {
                let numbered = |line: &str| {
                    count += 1;
                    Ok((count, line.trim().to_owned()))
                };
                // A `\r` on its own ends a line too.
                let text = String::from_utf8_lossy(&bytes);
                Some(text.trim_end_matches(['\r', '\n']).split('\r').map(numbered).collect())
            }
            Err(cause) => Some(vec![Err(Error::new(&path, cause))]),
        }
    };
    let all = std::iter::from_fn(next).flatten();
    Ok(all.filter(|line| !matches!(line, Ok((_, t)) if t.is_empty() || t.starts_with(['#', '%']))))
}

impl CaseFile {
    /// `None` for a file of another kind.
    pub fn open(path: &Path, spelling: &Arc<Spelling>) -> Result<Option<Self>> {
        let name = bytes::plain_name(path);
        let mut form = match name.rsplit_once('.') {
            Some((_, "ts")) => Form::Ts(Label::Class(Vec::new())),
            Some((_, "tsf")) => Form::Tsf { attributes: Vec::new(), axis: None },
            Some((stem, "tsv")) if stem.ends_with("_train") || stem.ends_with("_test") => Form::Ucr,
            _ => return Ok(None),
        };
        let (path, mut data_line): (Arc<Path>, _) =
            (path.into(), matches!(form, Form::Ucr).then_some(0));
        for line in lines(&path, spelling)? {
            let (number, text) = line?;
            let Some(data_line) = data_line else {
                data_line = form.read_header(&text).then_some(number);
                continue;
            };
            let cells = || text.split(line::separator(&text));
            let numbers = || cells().filter(|cell| cell.trim().parse::<f64>().is_ok()).count();
            let channels = match form.parse(number, &text, spelling) {
                Ok(case) => case.channels.len(),
                // An ordinary table may be named so too, but it has a header.
                Err(_) if matches!(form, Form::Ucr) && 2 * numbers() <= cells().count() => {
                    return Ok(None);
                }
                Err(cause) => return Err(Error::at_line(&path, number, cause)),
            };
            super::check_width(&path, channels)?;
            return Ok(Some(Self { path, spelling: spelling.clone(), form, channels, data_line }));
        }
        Err(Error::new(&path, "has no `@data` line with sequences below it"))
    }

    pub fn is_for_forecasts(&self) -> bool {
        matches!(self.form, Form::Tsf { .. })
    }

    /// The sequence, the channels, and then the label or the time if there is one.
    pub fn columns(&self) -> Vec<Column> {
        let column = |name: &str, holds| Column { name: name.into(), holds };
        let mut columns = vec![column("sequence", ColumnType::Key)];
        columns.extend((1..=self.channels).map(|c| column(&format!("c{c}"), ColumnType::Number)));
        columns.extend(match &self.form {
            Form::Ts(Label::None) => None,
            Form::Ts(Label::Number) => Some(column("label", ColumnType::Number)),
            Form::Ts(Label::Class(_)) | Form::Ucr => Some(column("label", ColumnType::Text)),
            Form::Tsf { .. } => self.form.has_times().then(|| column("time", ColumnType::Time)),
        });
        columns
    }

    pub fn read(self: &Arc<Self>, wanted: Vec<Wanted>) -> Result<Batches> {
        let (file, data_line, mut sequences) = (self.clone(), self.data_line, 0);
        let mut lines = lines(&self.path, &self.spelling)?
            .skip_while(move |line| matches!(line, Ok((n, _)) if *n <= data_line));
        let mut next = move || {
            let (mut texts, mut bytes) = (Vec::new(), 0);
            while bytes < BATCH_BYTES
                && let Some(line) = lines.next().transpose()?
            {
                bytes += line.1.len();
                texts.push(line);
            }
            let cases: Vec<Result<Case>> =
                texts.par_iter().map(|(n, text)| file.parse(*n, text)).collect();
            let cases = cases.into_iter().collect::<Result<Vec<_>>>()?;
            let origin =
                Origin::Lines(file.path.clone(), per_step(&cases, |_, case| case.line).collect());
            let column = |wanted| file.column(&cases, sequences, wanted, &origin);
            let columns = wanted.iter().map(column).collect::<Result<_>>()?;
            sequences += cases.len();
            Ok((!cases.is_empty()).then(|| Batch::new(columns, origin)))
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())))
    }

    fn parse(&self, line: u64, text: &str) -> Result<Case> {
        let case = self.form.parse(line, text, &self.spelling).and_then(|case| {
            match case.channels.len() {
                found if found == self.channels => Ok(case),
                found => Err(format!(
                    "has {found} channel(s), and the first sequence has {}",
                    self.channels
                )),
            }
        });
        case.map_err(|cause| Error::at_line(&self.path, line, cause))
    }

    fn column(
        &self,
        cases: &[Case],
        before: usize,
        wanted: &Wanted,
        origin: &Origin,
    ) -> Result<ArrayRef> {
        let names = || -> ArrayRef {
            Arc::new(per_step(cases, |_, c| c.name.as_deref()).collect::<StringArray>())
        };
        let values: ArrayRef = match wanted.column {
            0 if self.is_for_forecasts() && cases.iter().all(|case| case.name.is_some()) => names(),
            0 => {
                Arc::new(Int64Array::from_iter_values(per_step(cases, |n, _| (before + n) as i64)))
            }
            channel if channel <= self.channels => {
                let values = cases.iter().flat_map(|case| &case.channels[channel - 1]);
                Arc::new(Float64Array::from(values.copied().collect::<Vec<_>>()))
            }
            _ if self.is_for_forecasts() => Arc::new(
                cases
                    .iter()
                    .flat_map(|case| self.form.times(case))
                    .collect::<TimestampMicrosecondArray>(),
            ),
            _ if wanted.to == ColumnType::Text => return Ok(names()),
            _ => names(),
        };
        convert(&values, &self.columns()[wanted.column].name, wanted, &self.spelling, origin)
    }
}

/// A value of each case, once for each of its steps.
fn per_step<'a, T: Clone>(
    cases: &'a [Case],
    value: impl Fn(usize, &'a Case) -> T,
) -> impl Iterator<Item = T> {
    let repeated = move |(n, case): (usize, &'a Case)| {
        std::iter::repeat_n(value(n, case), case.channels[0].len())
    };
    cases.iter().enumerate().flat_map(repeated)
}
