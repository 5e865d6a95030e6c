//! Works out whether a point or a comma is the decimal mark.

use crate::Decimal;
use crate::read::number;

/// What the numbers of one column show.
#[derive(Clone, Copy, Default)]
struct Seen {
    /// Numbers such as 1.088 and 1,088, whose mark could set thousands apart.
    doubtful: [usize; 2],
    /// Whole numbers with no mark: of one or two digits, of three, and of more.
    whole: [usize; 3],
}

/// What the numbers of a file show.
pub(super) struct Marks {
    proofs: [usize; 2],
    columns: Vec<Seen>,
}

const MARKS: [Decimal; 2] = [Decimal::Point, Decimal::Comma];

impl Marks {
    pub fn new(columns: usize) -> Self {
        Self { proofs: [0; 2], columns: vec![Seen::default(); columns] }
    }

    pub fn see(&mut self, column: usize, cell: &str) {
        let (digits, seen) = (cell.trim_start_matches('-'), &mut self.columns[column]);
        if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
            seen.whole[digits.len().clamp(2, 4) - 2] += 1;
        } else if cell.contains([',', '.']) {
            match number::evidence(cell) {
                Some(mark) => self.proofs[usize::from(mark == Decimal::Comma)] += 1,
                None if number::parse(cell, Some(Decimal::Point))
                    .is_some_and(|value| !value.is_nan()) =>
                {
                    seen.doubtful[usize::from(cell.contains(','))] += 1;
                }
                None => {}
            }
        }
    }

    /// The mark that some cell proves, by being a number under that one alone.
    pub fn proven(&self) -> Option<Decimal> {
        (self.proofs != [0; 2]).then(|| MARKS[usize::from(self.proofs[1] > self.proofs[0])])
    }

    /// Whether any number has `mark` where it could mean either thing.
    pub fn doubts(&self, mark: Decimal) -> bool {
        self.columns.iter().any(|seen| seen.doubtful[usize::from(mark == Decimal::Comma)] > 0)
    }

    /// The decimal mark, if the other one must be setting thousands apart: 1.088 beside 985.
    pub fn by_thousands(&self) -> Option<Decimal> {
        let groups = |mark: usize| {
            self.columns.iter().any(|&Seen { doubtful, whole: [small, hundreds, large] }| {
                doubtful[mark] > 0 && large == 0 && hundreds > 0 && 4 * hundreds >= small
            })
        };
        (0..2).find(|&mark| groups(mark)).map(|mark| MARKS[1 - mark])
    }
}
