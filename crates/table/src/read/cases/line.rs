//! The header and the lines of `.ts`, UCR's `.tsv` and Monash's `.tsf`.

use sor_series::{Axis, DAY, MonthDay, Zone, quoted};

use crate::read::date::DateForm;
use crate::read::number;
use crate::{Decimal, Spelling};

#[derive(Debug)]
pub(super) enum Form {
    /// `,` between steps, `:` between channels, and the label last.
    Ts(Label),
    /// The label, and then the steps of one channel, with tabs between.
    Ucr,
    /// Attributes of these types with `:` after each, and then the steps with `,` between.
    Tsf { attributes: Vec<String>, axis: Option<Axis> },
}

#[derive(Debug)]
pub(super) enum Label {
    None,
    /// One of these, if the header lists any.
    Class(Vec<String>),
    Number,
}

/// What lies between the cells of a UCR line, which a spreadsheet may have saved.
pub(super) fn separator(line: &str) -> char {
    ['\t', ';'].into_iter().find(|mark| line.contains(*mark)).unwrap_or(',')
}

/// One line.
pub(super) struct Case {
    pub line: u64,
    /// Of one length.
    pub channels: Vec<Vec<f64>>,
    /// Its label or, in a file for forecasts, its name.
    pub name: Option<String>,
    start: Option<i64>,
}

fn class(label: &str) -> String {
    number::canonical_label(label).to_lowercase()
}

fn frequency(name: &str) -> Option<Axis> {
    let clock = |seconds: f64| Some(Axis::Clock { step: seconds * 1e6, open: Vec::new() });
    let months = |count| Some(Axis::Months { count, day: MonthDay::Same });
    match name.split_once('_').unwrap_or(("", name)) {
        (_, "yearly") => months(12),
        (_, "quarterly") => months(3),
        (_, "monthly") => months(1),
        (_, "weekly") => clock(7e-6 * DAY),
        (_, "daily") => clock(1e-6 * DAY),
        ("half", "hourly") => clock(1800.0),
        (_, "hourly") => clock(3600.0),
        (_, "minutely") => clock(60.0),
        (count, "minutes") => clock(60.0 * f64::from(count.parse::<u16>().ok()?)),
        (count, "seconds") => clock(f64::from(count.parse::<u16>().ok()?)),
        _ => None,
    }
}

/// A `.ts` line of `(time,value)` pairs, with the values alone.
fn without_times(text: &str) -> String {
    let value = |pair: &'_ str| match pair.split_once(')') {
        Some((pair, rest)) => format!("{}{rest}", pair.rsplit(',').next().unwrap_or_default()),
        None => pair.into(),
    };
    text.split('(').map(value).collect()
}

impl Form {
    /// Takes a line of the header, and says whether it was the last.
    pub fn read_header(&mut self, text: &str) -> bool {
        let text = text.to_lowercase();
        let mut words = text.split_whitespace();
        let (key, value) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        match (self, key, value) {
            (Self::Ts(label), "@classlabel", "true") => {
                *label = Label::Class(words.map(class).collect())
            }
            (Self::Ts(label), "@targetlabel", "true") => *label = Label::Number,
            (Self::Ts(label @ Label::Class(_)), "@classlabel", _) => *label = Label::None,
            (Self::Tsf { attributes, .. }, "@attribute", _) => attributes.push(words.collect()),
            (Self::Tsf { axis, .. }, "@frequency", name) => *axis = frequency(name),
            _ => {}
        }
        key == "@data"
    }

    pub fn has_times(&self) -> bool {
        matches!(self, Self::Tsf { attributes, axis: Some(_) } if attributes.iter().any(|a| a == "date"))
    }

    /// The time of each step of `case`.
    pub fn times(&self, case: &Case) -> Vec<Option<i64>> {
        let (Self::Tsf { axis: Some(axis), .. }, Some(start)) = (self, case.start) else {
            return vec![None; case.channels[0].len()];
        };
        let zone = Zone::default();
        let later =
            axis.after(start as f64, &zone).map(|time| time.is_finite().then_some(time as i64));
        std::iter::once(Some(start)).chain(later).take(case.channels[0].len()).collect()
    }

    pub fn parse(&self, line: u64, text: &str, spelling: &Spelling) -> Result<Case, String> {
        let plain =
            (matches!(self, Self::Ts(_)) && text.starts_with('(')).then(|| without_times(text));
        let text = plain.as_deref().unwrap_or(text);
        let (mut fields, mut name, mut start): (Vec<&str>, _, _) =
            (text.split(':').collect(), None, None);
        match self {
            Self::Ts(Label::None) => drop(fields.pop_if(|last| last.trim().is_empty())),
            Self::Ts(_) if fields.len() < 2 => return Err("has no `:` before a label".into()),
            Self::Ts(_) => name = fields.pop(),
            Self::Ucr => {
                let (label, steps) =
                    text.split_once(separator(text)).ok_or("has no tab after its label")?;
                (fields, name) = (vec![steps], Some(label.trim_matches('"')));
            }
            Self::Tsf { attributes, .. } => {
                if fields.len() != attributes.len() + 1 {
                    return Err(format!(
                        "must have {} attribute(s) before its values",
                        attributes.len()
                    ));
                }
                let of =
                    |kind: &str| attributes.iter().position(|a| a == kind).map(|at| fields[at]);
                let date = |cell| {
                    DateForm::default()
                        .parse(cell)
                        .ok_or(format!("starts at {}, which is no date", quoted(cell)))
                };
                (name, start) = (of("string"), of("date").map(date).transpose()?);
                fields.drain(..attributes.len());
            }
        }
        let name = name.map(str::trim).filter(|name| !number::is_missing(name));
        if let (Self::Ts(Label::Class(classes)), Some(label)) = (self, name)
            && !classes.is_empty()
            && !classes.contains(&class(label))
        {
            return Err(format!(
                "has the label {}, which `@classLabel` does not list",
                quoted(label)
            ));
        }
        let channel = |(channel, field): (usize, &str)| {
            let value = |cell: &str| {
                let missing = || spelling.calls_missing(cell.trim()).then_some(f64::NAN);
                number::parse(
                    cell.trim().trim_matches('"'),
                    Some(spelling.decimal.unwrap_or(if cell.contains(',') {
                        Decimal::Comma
                    } else {
                        Decimal::Point
                    })),
                )
                .or_else(missing)
                .ok_or_else(|| {
                    format!("column \"c{channel}\" holds {}, which is not a number", quoted(cell))
                })
            };
            field
                .split(if matches!(self, Self::Ucr) { separator(text) } else { ',' })
                .map(value)
                .collect()
        };
        let mut channels: Vec<Vec<f64>> =
            (1..).zip(fields).map(channel).collect::<Result<_, String>>()?;
        // The archives of classes pad short sequences with missing values.
        let is_kept = |value: &f64| !value.is_nan() || matches!(self, Self::Tsf { .. });
        let length = channels
            .iter()
            .filter_map(|c| c.iter().rposition(is_kept))
            .max()
            .ok_or("has no values")?;
        channels.iter_mut().for_each(|channel| channel.resize(length + 1, f64::NAN));
        Ok(Case { line, channels, name: name.map(String::from), start })
    }
}
