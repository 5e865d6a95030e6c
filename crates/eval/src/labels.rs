//! Scores decisions against true labels.

use std::collections::HashMap;

use crate::{Confusion, Errors, EventScore, Hits, Metric, Scorer, Scores, Subject, mean};

/// Decisions among classes, which are given by their numbers.
#[derive(Clone, Debug, Default)]
pub struct LabelScorer {
    /// The counts of true and decided classes.
    pub confusion: Confusion,
    /// Each class's scores against its indicator.
    errors: Vec<Errors>,
    /// Where there is a label at every step and class 0 is the background: each series' events.
    events: Option<EventScores>,
}

#[derive(Clone, Debug, Default)]
struct EventScores {
    series: Vec<EventScore>,
    numbers: HashMap<String, usize>,
    current: usize,
}

impl LabelScorer {
    /// For a label at every step, where runs of any class but 0 are events.
    pub fn of_steps() -> Self {
        Self { events: Some(EventScores::default()), ..Self::default() }
    }

    /// The decisions that follow are of the series `name`. Events are counted once one is entered.
    pub fn enter(&mut self, name: &str) {
        let Some(EventScores { series, numbers, current }) = &mut self.events else { return };
        *current = *numbers.entry(name.into()).or_insert(series.len());
        series.resize_with(series.len().max(*current + 1), EventScore::default);
    }

    /// Counts a decision `times` times. `is_first` says that no step leads up to it.
    pub fn add(&mut self, (truth, decided): (usize, usize), times: usize, is_first: bool) {
        self.confusion.add(truth, decided, times);
        let own = self.events.as_mut().and_then(|events| events.series.get_mut(events.current));
        own.into_iter().for_each(|events| events.push(is_first, truth, decided));
    }

    /// Counts the score of each class, for the error against their indicators.
    pub fn add_scores(&mut self, truth: usize, scores: &[f64]) {
        self.errors.resize(scores.len(), Errors::default());
        for (class, (errors, &score)) in self.errors.iter_mut().zip(scores).enumerate() {
            errors.add(score, f64::from(class == truth));
        }
    }
}

fn rates(hits: Hits, [precision, recall, f1]: [Metric; 3]) -> [(Metric, f64); 3] {
    [(precision, hits.precision()), (recall, hits.recall()), (f1, hits.f1())]
}

const OF_STEPS: [Metric; 3] = [Metric::Precision, Metric::Recall, Metric::F1];

impl Scorer for LabelScorer {
    fn overall(&self) -> Scores {
        let confusion = &self.confusion;
        let mut scores = vec![
            (Metric::Accuracy, confusion.accuracy()),
            (Metric::BalancedAccuracy, confusion.balanced_accuracy()),
        ];
        if !self.errors.is_empty() {
            let over = |figure: fn(&Errors) -> f64| mean(self.errors.iter().map(figure));
            scores
                .extend([(Metric::Nrmse, over(Errors::nrmse)), (Metric::Nmse, over(Errors::nmse))]);
        }
        if let Some(EventScores { series, .. }) = &self.events {
            scores.extend(rates(confusion.hits(|class| class > 0), OF_STEPS));
            if let Some(all) = series.iter().cloned().reduce(EventScore::beside) {
                scores.extend(rates(
                    all.hits(),
                    [Metric::EventPrecision, Metric::EventRecall, Metric::EventF1],
                ));
                scores.push((Metric::Events, all.hits().present.0 as f64));
                scores.extend([
                    (Metric::FalseAlarms, all.hits().false_alarms() as f64),
                    (Metric::Delay, all.delay()),
                ]);
            }
        }
        scores.push((Metric::Rows, confusion.count(|_, _| true) as f64));
        Scores(scores)
    }

    fn details(&self) -> Vec<(Subject<'_>, Scores)> {
        let of = |class: usize| {
            let rates = rates(self.confusion.hits(|other| other == class), OF_STEPS);
            (Subject { target: Some(class), ..Subject::default() }, Scores(rates.into()))
        };
        (0..self.confusion.classes()).map(of).collect()
    }
}
