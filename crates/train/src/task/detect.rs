//! A label at every step. Class 0 may be a background, and a run of any other is an event.

use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};
use sor_eval::{LabelScorer, Metric};
use sor_series::{Columns, Dataset, Reading, Setting, Targets, Wild, listed, quoted};

use super::labels::{self, Alarm, Decider, Stretches};
use super::sizes::{Sizes, stack};
use super::{Candidate, Head, Judged, Rules, WeightedErrors, check_no_feedback, check_no_forecast};
use crate::encoding::{Encoding, class_of};
use crate::held_out::HeldOut;
use crate::spec::ReadoutSpec;
use crate::{Baseline, Error, Predictions, Problem, Result, Spec, Split, Survey};

/// Labels that mean that nothing is happening.
const BACKGROUNDS: [&str; 7] = ["0", "false", "none", "no", "normal", "ok", "background"];

/// What a detector is to report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Detecting {
    /// The label that is no event, in place of the one that the labels suggest. Unless it is one of
    /// the labels, `none` means that all are events.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub background: Option<String>,
    /// When an event is reported, in place of the threshold with the best F1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alarm: Option<Alarm>,
}

pub(super) fn says_nothing_happens(label: &str) -> bool {
    BACKGROUNDS.contains(&&*label.to_lowercase())
}

impl Detecting {
    /// The place of the background among `classes`: the one that was named, or one with most of the
    /// rows and twice those of any other, or one whose label says so.
    fn background(&self, survey: &Survey, classes: &[String]) -> Result<Option<usize>> {
        if let Some(label) = &self.background {
            let cause = || {
                format!(
                    "has no label {}, only {}; name one of those, or `none`,",
                    quoted(label),
                    listed(classes)
                )
            };
            let found = class_of(classes, label);
            return (found.is_some() || label.eq_ignore_ascii_case("none"))
                .then_some(found)
                .ok_or_else(|| Error::needs(Setting::Background, survey.dataset, cause()));
        }
        let rows = |class: usize| survey.labels.counts[&classes[class]].rows;
        let all = || 0..classes.len();
        let has_most = |&class: &usize| {
            2 * rows(class) > survey.labelled_rows()
                && all().all(|other| other == class || rows(class) >= 2 * rows(other))
        };
        // Among several numbered classes, 0 is just the first.
        let says_so = |&class: &usize| {
            says_nothing_happens(&classes[class])
                && (classes[class] != "0"
                    || classes.len() == 2
                    || 2 * rows(class) > survey.labelled_rows())
        };
        Ok(all().find(has_most).or_else(|| all().filter(says_so).max_by_key(|&class| rows(class))))
    }

    fn has_background(&self, problem: &Problem) -> bool {
        matches!(self.background(&problem.survey, &problem.survey.labels.in_order()), Ok(Some(_)))
    }
}

impl Rules for Detecting {
    fn name(&self) -> &'static str {
        "detect"
    }

    fn reading(&self) -> Reading {
        Reading { targets: Targets::Labels, per_sequence: false, wild: Wild::Clipped }
    }

    fn metrics(&self) -> &'static [Metric] {
        &[Metric::F1, Metric::Precision, Metric::Recall, Metric::Accuracy]
    }

    fn test_metrics(&self) -> &'static [Metric] {
        &[Metric::Nrmse, Metric::F1, Metric::Accuracy]
    }

    fn encoding(&self, survey: &Survey) -> Result<Encoding> {
        let mut classes = survey.labels.in_order();
        let is_patchy = !survey.labels.meet && (1..survey.rows()).contains(&survey.labelled_rows());
        if is_patchy
            && self.background.is_none()
            && !classes.iter().any(|class| says_nothing_happens(class))
        {
            let cause = "has labels only in stretches between blanks; if a blank means no event, fill the blanks with `none`, and if it means unknown, say `none`";
            return Err(Error::needs(Setting::Background, survey.dataset, cause));
        }
        labels::encoding(survey, classes.clone())?;
        match self.background(survey, &classes)? {
            Some(background) => classes[..=background].rotate_right(1),
            None if self.alarm.is_some() => {
                let cause = "has only common labels, so none of them is an alarm; name the one that is no event";
                return Err(Error::needs(Setting::Background, survey.dataset, cause));
            }
            None => {}
        }
        self.alarm.map_or(Ok(()), Alarm::check_for_detector)?;
        labels::encoding(survey, classes)
    }

    fn split(&self, survey: &Survey) -> Split {
        Split::by_examples(survey)
    }

    fn check(&self, spec: &Spec) -> Result<()> {
        check_no_forecast(spec).and(check_no_feedback(spec))
    }

    fn candidates(&self, problem: &Problem) -> Result<Vec<Candidate>> {
        let sizes = Sizes::of(problem);
        let mut all = vec![
            ("linear", 0, stack(Vec::new())),
            ("gentle esn", 1, stack(vec![sizes.gentle()])),
            ("esn", 2, stack(vec![sizes.bank()])),
            ("running pools", 2, sizes.pools(false)),
        ];
        all.extend(
            (problem.survey.sequences() >= 5 && sizes.length >= 4000)
                .then(|| ("relative pools", 2, sizes.pools(true))),
        );
        all.iter_mut().for_each(|(.., fields)| sizes.finish(fields));
        Candidate::all(all)
    }

    /// The loss is 1 − F1. It moves by whole events, so a few of them prove little.
    fn margin(&self, problem: &Problem, least: f64) -> f64 {
        (0.3 / self.draws(problem).sqrt()).min(least / 1.5)
    }

    fn draws(&self, problem: &Problem) -> f64 {
        let Encoding::Classes { names, .. } = &problem.encoding else {
            unreachable!("this task's encoding")
        };
        let events = &names[usize::from(self.has_background(problem))..];
        events.iter().map(|class| problem.survey.labels.counts[class].runs).sum::<usize>() as f64
    }

    fn fixed_head(&self) -> Option<Head> {
        None
    }

    fn judge(
        &self,
        problem: &Problem,
        _: &ReadoutSpec,
        held: &HeldOut,
        outputs: ArrayView2<f64>,
    ) -> Judged {
        let (stretches, has_background) = (
            Stretches { rows: &held.rows, labels: labels::classes(held) },
            self.has_background(problem),
        );
        let own = Decider::of_steps(outputs, &stretches, has_background);
        let head =
            Head::Labels(self.alarm.and_then(|alarm| own.with_alarm(alarm).ok()).unwrap_or(own));
        let scores = labels::score(LabelScorer::of_steps(has_background), &head, held, outputs);
        Judged { head, loss: 1.0 - scores.get(Metric::F1), scores }
    }

    fn baselines(&self, problem: &Problem, held: Option<&HeldOut>) -> Vec<Baseline> {
        let (Some(held), has_background) = (held, self.has_background(problem)) else {
            return Vec::new();
        };
        let always = |(name, class): (&str, usize)| {
            let scores = labels::score_constant(LabelScorer::of_steps(has_background), class, held);
            Baseline { name: name.into(), loss: 1.0 - scores.get(Metric::F1), scores }
        };
        let commonest =
            labels::commonest(held, usize::from(has_background)..problem.encoding.targets());
        match has_background {
            true => {
                [("naive (no event)", 0), ("naive (always an event)", commonest)].map(always).into()
            }
            false => vec![always(("naive (commonest class)", commonest))],
        }
    }

    /// These are of the probabilities, so the errors of blended scores are only nearly a blend of them.
    fn weighted_errors(
        &self,
        head: &Head,
        held: &HeldOut,
        outputs: ArrayView2<f64>,
    ) -> Option<WeightedErrors> {
        let (calibration, mut errors, mut chances) =
            (head.calibration()?, Vec::with_capacity(outputs.len()), vec![0.0; outputs.ncols()]);
        for (scores, &(label, times)) in outputs.rows().into_iter().zip(labels::classes(held)) {
            chances.copy_from_slice(scores.to_slice().expect("row-major"));
            calibration.apply(&mut chances);
            let error = |(class, chance): (usize, &f64)| {
                (chance - f64::from(class == label)) as f32 * (times as f32).sqrt()
            };
            errors.extend(chances.iter().enumerate().map(error));
        }
        Some(WeightedErrors { errors, are_squared: true })
    }

    fn accepts(&self, encoding: &Encoding, head: &Head) -> bool {
        match (encoding, head) {
            (Encoding::Classes { names, .. }, Head::Thresholds(own)) => own.len() == names.len(),
            (Encoding::Classes { names, .. }, Head::Labels(own)) => own.fits(names.len()),
            _ => false,
        }
    }

    fn columns(&self, predictions: &Predictions, dataset: &Dataset) -> Result<Columns> {
        labels::columns(predictions, dataset)
    }
}
