//! The one rule by which the best of several models is picked, wherever one is.

/// A model in a comparison.
#[derive(Clone, Copy, Debug)]
pub struct Contender {
    /// Lower is better. A model that failed has NaN.
    pub loss: f64,
    /// How complex it is.
    pub rank: usize,
}

/// The index of the best of `contenders`, which come simplest first. The least loss wins, and of
/// equal ones the first; but to replace one of a lower rank, a model must beat it by `margin`,
/// which is given that one's loss.
pub fn best(
    contenders: impl IntoIterator<Item = Contender>,
    margin: impl Fn(f64) -> f64,
) -> Option<usize> {
    let valid = contenders.into_iter().enumerate().filter(|(_, next)| next.loss.is_finite());
    let winner = valid.reduce(|(at, best), (index, next)| {
        let needed = if next.rank > best.rank { margin(best.loss) } else { 0.0 };
        if next.loss < best.loss - needed { (index, next) } else { (at, best) }
    });
    winner.map(|(index, _)| index)
}

/// [`best`] among settings of one rank, each by its mean loss over its seeds. A setting that failed
/// on any seed is out.
pub fn best_setting<L: IntoIterator<Item = f64>>(
    settings: impl IntoIterator<Item = L>,
) -> Option<usize> {
    let contender = |losses: L| {
        let (sum, count) =
            losses.into_iter().fold((0.0, 0.0), |(sum, n), loss| (sum + loss, n + 1.0));
        Contender { loss: sum / count, rank: 0 }
    };
    best(settings.into_iter().map(contender), |_| 0.0)
}

/// The column of a table of trials that settings are chosen by: a held-out error if all `succeeded`
/// trials have one, and otherwise the training error. `filled` counts a column's values.
pub fn criterion(succeeded: usize, filled: impl Fn(&str) -> usize) -> &'static str {
    let is_whole = |name: &&str| filled(name) >= succeeded.max(1);
    ["loss", "validation_nrmse"].into_iter().find(is_whole).unwrap_or("train_nrmse")
}
