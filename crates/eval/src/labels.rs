//! Scores decisions against true labels.

use std::collections::HashMap;

use crate::{
    Confusion, Errors, EventScore, Hits, Metric, ScoreHistogram, Scorer, Scores, Subject, mean,
};

/// Decisions among classes, which are given by their numbers.
#[derive(Clone, Debug, Default)]
pub struct LabelScorer {
    /// The counts of true and decided classes.
    pub confusion: Confusion,
    /// Each class's scores against its indicator.
    errors: Vec<Errors>,
    /// Where there is a label at every step: each series' events.
    events: Option<EventScores>,
    /// Each class's scores, once any have been ranked.
    pub ranks: Vec<ScoreHistogram>,
    /// By tenths of the highest probability: the rows, that probability's sum, and the rows in which it was right.
    reliability: [[f64; 3]; 10],
}

#[derive(Clone, Debug, Default)]
struct EventScores {
    /// The first class whose runs are events.
    first: usize,
    series: Vec<EventScore>,
    numbers: HashMap<String, usize>,
    current: usize,
}

impl LabelScorer {
    /// For a label at every step, where runs of a class are events, unless it is class 0 and that
    /// is a background.
    pub fn of_steps(has_background: bool) -> Self {
        Self {
            events: Some(EventScores {
                first: usize::from(has_background),
                ..EventScores::default()
            }),
            ..Self::default()
        }
    }

    /// The decisions that follow are of the series `name`. Events are counted once one is entered.
    pub fn enter(&mut self, name: &str) {
        let Some(EventScores { series, numbers, current, .. }) = &mut self.events else { return };
        *current = *numbers.entry(name.into()).or_insert(series.len());
        series.resize_with(series.len().max(*current + 1), EventScore::default);
    }

    /// Counts a decision `times` times. `is_first` says that no step leads up to it.
    pub fn add(&mut self, (truth, decided): (usize, usize), times: usize, is_first: bool) {
        self.confusion.add(truth, decided, times);
        if let Some(EventScores { first, series, current, .. }) = &mut self.events
            && let Some(own) = series.get_mut(*current)
        {
            own.push(is_first, (truth + 1 - *first, decided + 1 - *first), times);
        }
    }

    /// Counts the score of each class, for the average precision.
    pub fn rank(&mut self, truth: usize, scores: &[f64]) {
        self.ranks.resize_with(scores.len(), ScoreHistogram::default);
        self.ranks
            .iter_mut()
            .zip(scores)
            .enumerate()
            .for_each(|(class, (own, &score))| own.add(score, class == truth, 1));
    }

    /// Counts the probability of each class, for the calibration error.
    pub fn add_probabilities(&mut self, truth: usize, chances: &[f64]) {
        let Some((class, &chance)) = chances.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1))
        else {
            return;
        };
        let [rows, sum, right] = &mut self.reliability[((10.0 * chance) as usize).min(9)];
        (*rows, *sum, *right) = (*rows + 1.0, *sum + chance, *right + f64::from(class == truth));
    }

    /// For each tenth of the highest probabilities that has some rows: their mean, and the share that were right.
    pub fn reliability(&self) -> Vec<(f64, f64)> {
        self.reliability
            .iter()
            .filter(|[rows, ..]| *rows >= 5.0)
            .map(|[rows, sum, right]| (sum / rows, right / rows))
            .collect()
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
        if let Some(EventScores { series, first, .. }) = &self.events {
            scores.extend(rates(confusion.hits(|class| class >= *first), OF_STEPS));
            if !self.ranks.is_empty() {
                scores.push((
                    Metric::AveragePrecision,
                    mean(self.ranks[*first..].iter().map(ScoreHistogram::average_precision)),
                ));
            }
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
        let (gaps, rows) =
            self.reliability.iter().fold((0.0, 0.0), |(gaps, all), [rows, sum, right]| {
                (gaps + (sum - right).abs(), all + rows)
            });
        scores.extend((rows > 0.0).then_some((Metric::CalibrationError, gaps / rows)));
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
