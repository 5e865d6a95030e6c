//! The true and the reported events of a predictions file, and how far each side agrees with the other.

use sor_series::Result;

use crate::predictions::Predictions;

/// The first events that are kept of each side, and the worst.
const FIRST: usize = 400;
const WORST: usize = 6;

/// A run of one class.
#[derive(Clone, Debug)]
pub(super) struct Run {
    pub sequence: String,
    pub steps: std::ops::Range<usize>,
    pub class: usize,
    /// Its steps at which the other side has a label, and another one.
    pub wrong: usize,
    /// The highest score of its class in it, and the step of that.
    pub score: f64,
    pub peak: usize,
}

/// Some of the events of one side.
#[derive(Default)]
pub(super) struct Runs {
    pub first: Vec<Run>,
    /// Of those that the other side mostly has otherwise, the ones with the most such steps.
    pub worst: Vec<Run>,
    /// Those with the highest scores.
    pub highest: Vec<Run>,
    open: Option<Run>,
}

impl Runs {
    fn close(&mut self) {
        let Some(run) = self.open.take() else { return };
        let keep = |kept: &mut Vec<Run>, merit: fn(&Run) -> f64| {
            let place = kept.partition_point(|other| merit(other) >= merit(&run));
            if place < WORST {
                kept.insert(place, run.clone());
                kept.truncate(WORST);
            }
        };
        keep(&mut self.highest, |run| run.score);
        if 2 * run.wrong > run.steps.len() {
            keep(&mut self.worst, |run| run.wrong as f64 + run.score.tanh() / 2.0);
        }
        self.first.extend(Some(run).filter(|_| self.first.len() < FIRST));
    }

    /// The true events of `file` and the reported ones. Labels that have no scores are added to `classes`.
    pub fn of(file: &Predictions, classes: &mut Vec<String>) -> Result<[Self; 2]> {
        let (mut sides, target, mut before) = (<[Self; 2]>::default(), &file.targets[0], 0);
        let (places, least) = (
            [target.clone(), format!("pred_{target}")].map(|name| file.place(&name)),
            usize::from(file.has_background()),
        );
        let scored = if file.classes().is_empty() {
            vec![target.clone(); 2]
        } else {
            file.classes().to_vec()
        };
        for batch in file.batches() {
            let batch = batch?;
            let (steps, scores) = (
                file.numbers(&batch, "step"),
                Vec::from_iter(
                    scored.iter().map(|class| file.numbers(&batch, &format!("score_{class}"))),
                ),
            );
            for (sequence, rows) in file.sequences(&batch) {
                for row in rows {
                    let step = steps.map_or(before + row, |steps| steps[row] as usize);
                    let labels = places.map(|place| file.class(&batch, (place?, row), classes));
                    for (side, own) in sides.iter_mut().enumerate() {
                        if own.open.as_ref().is_some_and(|run| {
                            Some(run.class) != labels[side]
                                || step < run.steps.end
                                || run.sequence != sequence
                        }) {
                            own.close();
                        }
                        let Some(class) = labels[side].filter(|&class| class >= least) else {
                            continue;
                        };
                        let run = own.open.get_or_insert_with(|| Run {
                            sequence: sequence.clone(),
                            steps: step..step,
                            class,
                            wrong: 0,
                            score: f64::MIN,
                            peak: step,
                        });
                        let score =
                            scores.get(class).copied().flatten().map_or(0.0, |own| own[row]);
                        (run.steps.end, run.peak, run.score) = (
                            step + 1,
                            if score > run.score { step } else { run.peak },
                            run.score.max(score),
                        );
                        run.wrong +=
                            usize::from(labels[1 - side].is_some_and(|other| other != class));
                    }
                }
            }
            before += batch.rows();
        }
        sides.iter_mut().for_each(Self::close);
        Ok(sides)
    }
}
