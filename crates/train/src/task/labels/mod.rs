//! What the tasks with labels have in common.

mod calibration;
mod decider;

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Int64Array, StringArray};
use ndarray::ArrayView2;
use sor_eval::{LabelScorer, Scorer, Scores};
use sor_series::{Columns, Dataset, float_columns};

pub use self::calibration::Calibration;
pub use self::decider::{Alarm, Decider};
pub(crate) use self::decider::{Stretches, Verdict};
use super::{Head, check_target};
use crate::encoding::{Encoding, codes};
use crate::held_out::{Actual, HeldOut};
use crate::{Error, Predictions, Result, Survey};

/// The encoding of the classes `names`, if there are enough of them.
pub(super) fn encoding(survey: &Survey, names: Vec<String>) -> Result<Encoding> {
    check_target(survey)?;
    if names.len() < 2 {
        let cause =
            format_args!("its labels are {names:?}, and learning needs at least two classes");
        return Err(Error::data(survey.dataset, cause));
    }
    let is_whole = |class: &String| class.parse::<i64>().is_ok_and(|n| n.to_string() == *class);
    Ok(Encoding::Classes {
        numbered: survey.dataset.has_numeric_labels && names.iter().all(is_whole),
        names,
    })
}

/// Each held-out row's class, and the rows that it stands for.
pub(super) fn classes(held: &HeldOut) -> &[(usize, usize)] {
    match &held.actual {
        Actual::Classes(classes) => classes,
        Actual::Values(_) | Actual::Future(_) => unreachable!("held out by this task's encoding"),
    }
}

/// The figures of the held-out `outputs` under `head`.
pub(super) fn score(
    mut scorer: LabelScorer,
    head: &Head,
    held: &HeldOut,
    outputs: ArrayView2<f64>,
) -> Scores {
    let (stretches, mut verdict) =
        (Stretches { rows: &held.rows, labels: classes(held) }, head.verdict());
    for (slot, (&(class, times), scores)) in classes(held).iter().zip(outputs.rows()).enumerate() {
        let scores = scores.to_slice().expect("row-major");
        scorer.add(
            (class, head.decide(scores, stretches.starts_at(slot), &mut verdict)),
            times,
            false,
        );
        scorer.add_scores(class, scores);
    }
    scorer.overall()
}

/// Of `among`, the class that most held-out rows have.
pub(super) fn commonest(held: &HeldOut, among: Range<usize>) -> usize {
    let mut counts = vec![0; among.end];
    classes(held).iter().for_each(|&(class, times)| counts[class] += times);
    among.max_by_key(|&class| counts[class]).unwrap_or(0)
}

/// The figures of always deciding on one class.
pub(super) fn score_constant(mut scorer: LabelScorer, decided: usize, held: &HeldOut) -> Scores {
    classes(held).iter().for_each(|&(class, times)| scorer.add((class, decided), times, false));
    let mut scores = scorer.overall();
    scores.0.push((sor_eval::Metric::Nrmse, 1.0));
    scores
}

pub(super) fn columns(predictions: &Predictions, dataset: &Dataset) -> Result<Columns> {
    let (model, rows) = (predictions.model(), predictions.rows());
    let Encoding::Classes { names, numbered } = &model.encoding else {
        unreachable!("a checked model")
    };
    let column = |labels: Vec<Option<&str>>| -> Result<ArrayRef> {
        if !numbered {
            return Ok(Arc::new(StringArray::from(labels)));
        }
        let number = |label: &str| {
            let cause = || {
                format!(
                    "has the label {label:?}, where the model's labels are the numbers {}",
                    names.join(", ")
                )
            };
            label.parse::<i64>().map_err(|_| Error::data(dataset, cause()))
        };
        Ok(Arc::new(
            labels
                .into_iter()
                .map(|label| label.map(number).transpose())
                .collect::<Result<Int64Array>>()?,
        ))
    };
    let name = if let [only] = &model.roles.targets[..] { only } else { "label" };
    let mut columns = predictions.places(dataset, 1);
    columns.push((
        format!("pred_{name}"),
        column(predictions.decisions().iter().map(|&c| Some(&*names[c])).collect())?,
    ));
    if rows.labels.is_some() {
        let label =
            |(row, code): (usize, usize)| names.get(code).map(String::as_str).or(rows.label(row));
        columns.push((
            name.into(),
            column(codes(names, rows).into_iter().enumerate().map(label).collect())?,
        ));
    }
    columns.extend(
        names
            .iter()
            .map(|class| format!("score_{class}"))
            .zip(float_columns(predictions.outputs())),
    );
    columns.push(predictions.scored(1));
    if let Ok(chances) = model.probabilities(predictions.outputs().to_owned()) {
        columns.extend(
            names.iter().map(|class| format!("prob_{class}")).zip(float_columns(chances.view())),
        );
    }
    if model.head.has_background() {
        let flags = Vec::from_iter(predictions.decisions().iter().map(|&class| class > 0));
        columns.push(("in_event".into(), Arc::new(BooleanArray::from(flags))));
    }
    Ok(columns)
}
