//! A small part of a large problem, on which hopeless candidates show themselves cheaply.

use std::ops::Range;

use sor_series::Dataset;

use crate::readout::SAMPLED_ROWS;
use crate::{Candidate, Problem, Result, Survey};

/// The part has this share of the rows with targets, within these bounds, and no more values than this.
const SHARE: usize = 8;
const ROWS: Range<usize> = 4000..50_000;
const MOST_VALUES: usize = 1 << 22;
/// A part with more than a third of the rows would cost what it saves.
const LEAST_SAVING: usize = 3;
const FOLDS: usize = 3;
/// Where there are so many sequences, the part has so many whole ones.
const LEAST_SEQUENCES: usize = 10;

/// The rows of the part: evenly spread sequences or, if those are few, the end of each.
fn stretches(survey: &Survey) -> Vec<Range<usize>> {
    let (labelled, sequences) = (survey.labelled_rows(), survey.sequences());
    let part_of = |whole: usize| {
        (whole * (labelled / SHARE).clamp(ROWS.start, ROWS.end)).div_ceil(labelled).min(whole)
    };
    let rows_of = |sequence: usize| survey.starts[sequence]..survey.starts[sequence + 1];
    if sequences < LEAST_SEQUENCES {
        return (0..sequences)
            .map(rows_of)
            .map(|own| own.end - part_of(own.len())..own.end)
            .collect();
    }
    let count = part_of(sequences).max(LEAST_SEQUENCES);
    (0..count).map(|k| rows_of(k * sequences / count)).collect()
}

impl Problem<'_> {
    /// The data to screen candidates on, unless the problem is too small for that to pay.
    pub fn screening_data(&self) -> Result<Option<Dataset>> {
        if self.task.reading().per_sequence || !self.task.learns_from_targets() {
            return Ok(None);
        }
        let (stretches, roles) = (stretches(&self.survey), self.dataset().roles());
        let rows: usize = stretches.iter().map(Range::len).sum();
        if LEAST_SAVING * rows > self.survey.rows()
            || rows * (roles.inputs.len() + roles.targets.len()) > MOST_VALUES
        {
            return Ok(None);
        }
        Ok(Some(self.dataset().part(&stretches)?))
    }

    /// The same task and split on a part of the data, with its candidates. Those that hold their rows hold fewer.
    pub fn screening<'b>(
        &self,
        part: &'b Dataset,
        seed: u64,
    ) -> Result<(Problem<'b>, Vec<Candidate>)> {
        let problem =
            Problem::new(part, self.task.clone())?.with_split(self.split.clone().at_most(FOLDS))?;
        let mut candidates = problem.candidates(seed)?;
        for Candidate { spec, .. } in candidates.iter_mut().filter(|own| own.spec.holds_rows()) {
            let usual = spec.readout.rows.unwrap_or(SAMPLED_ROWS);
            let rows = (usual / 4).max(ROWS.start).min(usual);
            *spec = spec.with(|fields| {
                fields.readout.rows = Some(rows);
                fields.readout.ridge =
                    fields.readout.ridge.map(|own| own * rows as f64 / usual as f64);
            })?;
        }
        Ok((problem, candidates))
    }
}
