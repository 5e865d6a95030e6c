//! Scores numbers against their targets.

use ndarray::ArrayView2;

use crate::{Errors, Metric, Scorer, Scores, Subject, mean};

/// The errors of each numeric target.
#[derive(Clone, Debug)]
pub struct ValueScorer(pub Vec<Errors>);

impl ValueScorer {
    /// Of each row of `outputs`, against that row of `targets`.
    pub fn of(outputs: ArrayView2<f64>, targets: ArrayView2<f64>) -> Self {
        let of = |target: usize| {
            let mut errors = Errors::default();
            errors.extend(
                outputs
                    .column(target)
                    .into_iter()
                    .copied()
                    .zip(targets.column(target).into_iter().copied()),
            );
            errors
        };
        Self((0..targets.ncols()).map(of).collect())
    }

    /// With nothing seen of any of its `targets`.
    pub fn new(targets: usize) -> Self {
        Self(vec![Errors::default(); targets])
    }
}

/// The mean of each figure over `all`.
pub(crate) fn figures<'a>(all: impl Iterator<Item = &'a Errors> + Clone) -> Scores {
    let over = |figure: fn(&Errors) -> f64| mean(all.clone().map(figure));
    let mse = over(Errors::mse);
    Scores(vec![
        (Metric::Nrmse, over(Errors::nrmse)),
        (Metric::Nmse, over(Errors::nmse)),
        (Metric::Mse, mse),
        (Metric::Rmse, mse.sqrt()),
        (Metric::Mae, over(Errors::mae)),
    ])
}

impl Scorer for ValueScorer {
    fn overall(&self) -> Scores {
        let (mut scores, seen) = (figures(self.0.iter()), self.0.iter().filter(|e| e.count() > 0));
        scores.0.push((Metric::Capacity, seen.map(Errors::squared_correlation).sum()));
        scores.0.push((Metric::Rows, self.0.iter().map(Errors::count).max().unwrap_or(0) as f64));
        scores
    }

    fn details(&self) -> Vec<(Subject<'_>, Scores)> {
        let of = |(target, errors)| {
            (Subject { target: Some(target), ..Subject::default() }, figures([errors].into_iter()))
        };
        self.0.iter().enumerate().filter(|(_, errors)| errors.count() > 0).map(of).collect()
    }
}

/// As a [`ValueScorer`], with figures for each series too.
#[derive(Clone, Debug)]
pub struct SeriesScorer {
    /// Of all series together.
    pub all: ValueScorer,
    /// Of each, by its name.
    pub series: Vec<(String, ValueScorer)>,
}

impl Scorer for SeriesScorer {
    fn overall(&self) -> Scores {
        self.all.overall()
    }

    fn details(&self) -> Vec<(Subject<'_>, Scores)> {
        let series =
            self.series.iter().filter(|(_, own)| own.0.iter().any(|errors| errors.count() > 1));
        self.all
            .details()
            .into_iter()
            .chain(series.map(|(name, own)| {
                (Subject { sequence: Some(name), ..Subject::default() }, figures(own.0.iter()))
            }))
            .collect()
    }
}
