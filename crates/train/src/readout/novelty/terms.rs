//! Spreads each window's distance over the rows that it holds.

use super::Usual;
use crate::ring::{Ring, each_count};

/// The terms of one sequence's rows. Each is the mean cube of one distance over the windows that hold
/// the row, and so is known only once the last of those has ended.
#[derive(Clone, Debug)]
pub(crate) struct Terms {
    each: Vec<Term>,
    lookahead: usize,
    /// The rows that have been taken, and those whose terms have been given.
    pub taken: usize,
    pub given: usize,
}

#[derive(Clone, Debug)]
struct Term {
    span: usize,
    washout: usize,
    cubes: Ring,
    /// Their sum for the row that was given last, or NaN if that is not known.
    sum: f64,
}

impl Term {
    /// That of the window which ends at `row`, or 0 if none has.
    #[inline]
    fn cube(&self, row: usize) -> f64 {
        self.cubes.count().checked_sub(row + 1).map_or(0.0, |lag| self.cubes.back(lag))
    }

    /// The mean for `row`, whose cubes add up to `sum`, in a sequence that ends before `end`.
    #[inline]
    fn mean(&self, sum: f64, row: usize, end: usize) -> f64 {
        match end.min(row + self.span).saturating_sub(row.max(self.washout)) {
            0 => f64::NAN,
            windows => sum / windows as f64,
        }
    }
}

impl Terms {
    /// Two for each of `all`.
    pub fn new(all: &[Usual]) -> Self {
        let lookahead = all.iter().map(|own| own.span - 1).max().unwrap_or(0);
        let term = |own: &Usual| Term {
            span: own.span,
            washout: own.washout,
            cubes: Ring::new(lookahead + 1),
            sum: f64::NAN,
        };
        Self {
            each: all.iter().flat_map(|own| [term(own), term(own)]).collect(),
            lookahead,
            taken: 0,
            given: 0,
        }
    }

    pub fn width(&self) -> usize {
        self.each.len()
    }

    /// The rows after a row that its terms wait for.
    pub fn lookahead(&self) -> usize {
        self.lookahead
    }

    /// Starts a new sequence.
    pub fn restart(&mut self) {
        (self.taken, self.given) = (0, 0);
        self.each.iter_mut().for_each(|term| {
            term.cubes.clear();
            term.sum = f64::NAN;
        });
    }

    /// Takes the squared distances of the windows that end at the next row.
    #[inline]
    pub fn push(&mut self, squares: impl Iterator<Item = f64>) {
        for (term, square) in self.each.iter_mut().zip(squares) {
            term.cubes.push(if self.taken < term.washout { 0.0 } else { square * square.sqrt() });
        }
        self.taken += 1;
    }

    /// Writes the terms of the next row, if they are known or the sequence `has_ended`.
    #[inline]
    pub fn pop(&mut self, has_ended: bool, terms: &mut [f64]) -> bool {
        let row = self.given;
        if row + if has_ended { 0 } else { self.lookahead } >= self.taken {
            return false;
        }
        for (term, out) in self.each.iter_mut().zip(terms) {
            let dropped = term.cube(row.saturating_sub(1));
            // What is left after a large value has gone is mostly rounding, so it is summed anew.
            term.sum = match term.sum - dropped {
                left if !row.is_multiple_of(64) && left >= 0.01 * dropped => {
                    left + term.cube(row + term.span - 1)
                }
                _ => (row..row + term.span).map(|end| term.cube(end)).sum(),
            };
            *out = term.mean(term.sum, row, self.taken);
            term.sum = if has_ended { f64::NAN } else { term.sum };
        }
        self.given += 1;
        true
    }

    /// Whether `passes` holds for the least terms that some waiting row can yet have. It must hold for
    /// larger terms wherever it does for smaller ones.
    pub fn is_certain(&self, passes: impl Fn(&[f64]) -> bool) -> bool {
        let mut sums = vec![0.0; self.width()];
        let mut least = sums.clone();
        for (most, term) in least.iter_mut().zip(&self.each) {
            *most = term.mean(
                (self.given..self.taken).map(|end| term.cube(end)).sum(),
                self.given,
                usize::MAX,
            );
        }
        passes(&least)
            && (self.given..self.taken).rev().any(|row| {
                for ((sum, least), term) in sums.iter_mut().zip(&mut least).zip(&self.each) {
                    *sum += term.cube(row) - term.cube(row + term.span);
                    *least = term.mean(*sum, row, usize::MAX);
                }
                passes(&least)
            })
    }

    pub fn each_number(&mut self, visit: &mut dyn FnMut(&mut f64)) {
        [&mut self.taken, &mut self.given].into_iter().for_each(|count| each_count(count, visit));
        self.given = self.given.clamp(self.taken.saturating_sub(self.lookahead), self.taken);
        for term in &mut self.each {
            term.cubes.each_number(visit);
            visit(&mut term.sum);
        }
    }
}
