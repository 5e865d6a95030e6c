//! Learning in an SOR, with units in the lanes: equations 4 to 6.
//!
//! ```text
//! vᵢ ← vᵢ + η(n) h(i, n) ([u(n); x(n)] − vᵢ)      (4)   vᵢ: unit i's rows of v_in and v
//! h(i, n) = exp(−d(i, bmu(n))² / b(n)²)           (5)   SOM; d: Manhattan distance on the lattice
//! h(i, n) = exp(−rank(i, n) / b(n))               (6)   neural gas
//! ```
//!
//! η is the schedule's `rate` and b its `width`. The best matching unit and the ranks go by the
//! leaky x(n), and ties go to the lower index.

use ndarray::Array2;
use pulp::Simd;

use super::product::{GROUP, interleave};
use crate::buffer::Buffer;
use crate::simd::{Vector, vectors, vectors_mut};
use crate::{Isa, Real, Sor};

/// The recurrent weights are pulled to no less than this, which keeps their squares normal.
const LEAST_TARGET: f64 = 1e-15;

/// Who learns beside the best matching unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Neighborhood {
    /// Its neighbours on a lattice that the units fill row by row.
    Som {
        /// Units per row.
        columns: usize,
    },
    /// The next most active units.
    NeuralGas,
}

/// A value that changes by the same factor at every step.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    value: f64,
    factor: f64,
}

impl Schedule {
    /// From `start` at the first of `steps` steps to `end` at the last.
    pub fn geometric(start: f64, end: f64, steps: usize) -> Self {
        Self { value: start, factor: (end / start).powf(1.0 / (steps.max(2) - 1) as f64) }
    }

    #[inline(always)]
    pub(super) fn advance(&mut self) -> f64 {
        let value = self.value;
        self.value *= self.factor;
        value
    }
}

/// An SOR that is learning.
#[derive(Debug)]
pub struct Learner<T> {
    isa: Isa,
    sor: Sor,
    neighborhood: Neighborhood,
    rate: Schedule,
    width: Schedule,
    /// [v_in, v], by group of units and then by column.
    weights: Buffer<T>,
    /// The last `dilation` states, padded, each at its step modulo the dilation.
    states: Vec<Buffer<T>>,
    /// The last step's η h(i), u and x. A later step applies them as it measures distances.
    pull: Buffer<T>,
    input: Vec<T>,
    target: Buffer<T>,
    /// The η h(i) and x of the step before that, which the recurrent weights have yet to follow.
    older_pull: Buffer<T>,
    older_target: Buffer<T>,
    /// What units are ranked by.
    activity: Buffer<T>,
    /// Each unit's index, lattice row and lattice column.
    places: [Buffer<T>; 3],
}

impl<T: Real> Learner<T> {
    /// Starts from the weights of `sor`.
    pub fn new(
        sor: Sor,
        dilation: usize,
        neighborhood: Neighborhood,
        (rate, width): (Schedule, Schedule),
        isa: Isa,
    ) -> Self {
        let (units, inputs) = sor.v_in.dim();
        let row =
            |i| sor.v_in.row(i).into_iter().chain(sor.v.row(i)).copied().enumerate().collect();
        let rows: Vec<_> = (0..units).map(row).collect();
        let group = GROUP * isa.unpaired_lanes::<T>();
        let per_unit = || Buffer::zeros(units.next_multiple_of(group));
        let columns = match neighborhood {
            Neighborhood::Som { columns } => columns,
            Neighborhood::NeuralGas => 1,
        };
        let places = std::array::from_fn(|k| {
            // They end with the last vector that has a unit, and so does the work that goes by them.
            let mut place = Buffer::zeros(units.next_multiple_of(isa.unpaired_lanes::<T>()));
            for (unit, place) in place.iter_mut().enumerate() {
                *place = T::of([unit, unit / columns, unit % columns][k] as f64);
            }
            place
        });
        Self {
            weights: interleave(&rows, inputs + units, group),
            states: vec![per_unit(); dilation],
            pull: per_unit(),
            input: vec![T::zero(); inputs],
            target: per_unit(),
            older_pull: per_unit(),
            older_target: per_unit(),
            activity: per_unit(),
            places,
            isa,
            sor,
            neighborhood,
            rate,
            width,
        }
    }

    /// Learns from row-major `inputs`. `steps` gives each row's place in its sequence.
    pub fn learn(&mut self, inputs: &[T], steps: &[usize]) {
        dispatch!(unpaired self.isa, |s| {
            for (u, &step) in inputs.chunks_exact(self.sor.v_in.ncols()).zip(steps) {
                self.respond(s, u, step);
                let (rate, width) = (self.rate.advance(), self.width.advance());
                match self.neighborhood {
                    Neighborhood::Som { .. } => self.pull_lattice(s, rate, width),
                    Neighborhood::NeuralGas => self.pull_ranks(s, rate, width),
                }
            }
        });
    }

    /// The reservoir that has been learned.
    pub fn finish(self) -> Sor {
        let (units, inputs) = self.sor.v_in.dim();
        let group = GROUP * self.isa.unpaired_lanes::<T>();
        let weight = |unit: usize, column: usize| {
            let v = self.weights[(unit / group * (inputs + units) + column) * group + unit % group];
            let pulled = |v: T, pull: &[T], target: T| v + pull[unit] * (target - v);
            match column.checked_sub(inputs) {
                None => pulled(v, &self.pull, self.input[column]),
                Some(j) => pulled(
                    pulled(v, &self.older_pull, self.older_target[j]),
                    &self.pull,
                    self.target[j],
                ),
            }
            .wide()
        };
        Sor {
            v_in: Array2::from_shape_fn((units, inputs), |(i, j)| weight(i, j)),
            v: Array2::from_shape_fn((units, units), |(i, j)| weight(i, inputs + j)),
            ..self.sor
        }
    }

    /// Equation 4 for earlier steps, and equations 3 and 2 for this one, in one pass.
    ///
    /// The last step pulled v toward the very state that it is now compared with, which only scales
    /// their distance by 1 − η h. That pull can so wait a step, and the pass over v need not wait
    /// for the search for the last best matching unit.
    #[inline(always)]
    fn respond<S: Simd>(&mut self, s: S, u: &[T], step: usize) {
        let (units, inputs) = self.sor.v_in.dim();
        let dilation = self.states.len();
        let x: &mut [T] = &mut self.states[if dilation == 1 { 0 } else { step % dilation }];
        if step < dilation {
            x.fill(T::zero());
        }
        let alpha = Vector::<S, T>::constant(s, -self.sor.alpha);
        let beta = alpha.like(-self.sor.beta);
        let (target_u, target_x): (&mut [T], &[T]) = (&mut self.input, &self.target);
        let weights = vectors_mut(s, &mut self.weights).as_chunks_mut::<GROUP>().0;
        let pulls = vectors(s, &self.pull).as_chunks::<GROUP>().0;
        let exponents = vectors_mut(s, &mut self.activity).as_chunks_mut::<GROUP>().0;
        let older_pulls = vectors_mut(s, &mut self.older_pull).as_chunks_mut::<GROUP>().0;
        let older_target: &[T] = &self.older_target;
        let groups = weights.chunks_exact_mut(inputs + units).zip(pulls).zip(older_pulls);
        for (((weights, pulls), older_pulls), exponents) in groups.zip(exponents) {
            let (v_in, v) = weights.split_at_mut(inputs);
            let mut to_state = pull_and_measure(s, v, older_pulls, older_target, target_x);
            if dilation == 1 && step > 0 {
                for (distance, &pull) in to_state.iter_mut().zip(pulls) {
                    let left = alpha.like(1.0) - Vector::new(s, pull);
                    *distance = *distance * left * left;
                }
                *older_pulls = *pulls;
            } else {
                to_state = pull_and_measure(s, v, pulls, target_x, x);
                *older_pulls = [alpha.like(0.0).raw(); GROUP];
            }
            let to_input = pull_and_measure(s, v_in, pulls, target_u, u);
            for (k, exponent) in exponents.iter_mut().enumerate() {
                *exponent = to_input[k].mul_add(alpha, to_state[k] * beta).raw();
            }
        }

        let (leak, kept) = (alpha.like(self.sor.leak), alpha.like(1.0 - self.sor.leak));
        let faint = alpha.like((T::LEAST_EXPONENT + 1.0).exp());
        let each = vectors_mut(s, x).iter_mut().zip(vectors_mut(s, &mut self.activity));
        for ((x, activity), &index) in each.zip(vectors(s, &self.places[0])) {
            let exponent = Vector::<S, T>::new(s, *activity);
            let next = exponent.exp(T::LEAST_EXPONENT).mul_add(leak, Vector::new(s, *x) * kept);
            // Units too faint to tell apart are ranked below the rest, by their exponents.
            let ranked = next.when(next.gt(faint), exponent);
            let real = alpha.like(units as f64).gt(Vector::new(s, index));
            (*x, *activity) = (next.raw(), ranked.when(real, alpha.like(f64::NEG_INFINITY)).raw());
        }
        target_u.copy_from_slice(u);
        std::mem::swap(&mut self.target, &mut self.older_target);
        for (target, &x) in vectors_mut(s, &mut self.target).iter_mut().zip(vectors(s, x)) {
            *target = Vector::<S, T>::new(s, x).max(alpha.like(LEAST_TARGET)).raw();
        }
    }

    /// Equation 5.
    #[inline(always)]
    fn pull_lattice<S: Simd>(&mut self, s: S, rate: f64, width: f64) {
        let winner = self.best_matching_unit(s);
        let [_, rows, columns] = &self.places;
        let (row, column) = (Vector::splat(s, rows[winner]), Vector::splat(s, columns[winner]));
        let steepness = row.like(-1.0 / (width * width));
        let places = vectors(s, rows).iter().zip(vectors(s, columns));
        for (pull, (&r, &c)) in vectors_mut(s, &mut self.pull).iter_mut().zip(places) {
            let distance = (Vector::new(s, r) - row).abs() + (Vector::new(s, c) - column).abs();
            *pull = strength(distance * distance * steepness, rate).raw();
        }
    }

    #[inline(always)]
    fn best_matching_unit<S: Simd>(&self, s: S) -> usize {
        let activity = vectors(s, &self.activity[..self.places[0].len()]);
        let mut best = Vector::<S, T>::constant(s, f64::NEG_INFINITY);
        for &activity in activity {
            best = best.max(Vector::new(s, activity));
        }
        let best = Vector::splat(s, best.largest());
        let count = best.like(self.activity.len() as f64);
        let mut from_end = best.like(1.0);
        for (&activity, &index) in activity.iter().zip(vectors(s, &self.places[0])) {
            let candidate = from_end.max(count - Vector::new(s, index));
            from_end = candidate.when(Vector::new(s, activity).ge(best), from_end);
        }
        self.activity.len() - from_end.largest().wide() as usize
    }

    /// Equation 6. A unit's rank is the count of units ahead of it, so nothing is sorted.
    #[inline(always)]
    fn pull_ranks<S: Simd>(&mut self, s: S, rate: f64, width: f64) {
        let (one, origin) = (Vector::<S, T>::constant(s, 1.0), Vector::origin(s));
        let all = &self.activity[..self.sor.v.nrows()];
        let size = GROUP * Vector::<S, T>::LANES;
        let groups = self.pull.chunks_exact_mut(size).zip(self.activity.chunks_exact(size));
        for (group, (pulls, activity)) in groups.enumerate() {
            let (mut own, mut ranks) = ([one; GROUP], [origin; GROUP]);
            for (k, own) in own.iter_mut().enumerate() {
                *own = Vector::load(s, activity, k);
            }
            let (before, rest) = all.split_at(group * size);
            for &other in before {
                for (rank, &own) in ranks.iter_mut().zip(&own) {
                    *rank = rank.counting(Vector::splat(s, other).ge(own));
                }
            }
            for &other in rest {
                for (rank, &own) in ranks.iter_mut().zip(&own) {
                    *rank = rank.counting(Vector::splat(s, other).gt(own));
                }
            }
            for (k, rank) in ranks.iter().enumerate() {
                (*rank - origin).store(pulls, k);
            }
        }
        let ranks = &mut self.pull[..all.len()];
        break_ties(ranks, all, size);
        let (pulls, padding) = self.pull.split_at_mut(self.places[0].len());
        for pull in vectors_mut(s, pulls) {
            *pull = strength(Vector::new(s, *pull) * one.like(-1.0 / width), rate).raw();
        }
        padding.fill(T::zero());
    }
}

/// Ties within a group of `size` units leave the sum of the ranks short. They are rare, so they
/// are looked for only then.
#[inline(always)]
fn break_ties<T: Real>(ranks: &mut [T], activity: &[T], size: usize) {
    let (chunks, rest) = ranks.as_chunks::<8>();
    let mut sums = [0.0; 8];
    for chunk in chunks {
        for (sum, rank) in sums.iter_mut().zip(chunk) {
            *sum += rank.wide();
        }
    }
    let total = sums.iter().sum::<f64>() + rest.iter().map(|rank| rank.wide()).sum::<f64>();
    if total == (ranks.len() * (ranks.len() - 1) / 2) as f64 {
        return;
    }
    for (ranks, activity) in ranks.chunks_mut(size).zip(activity.chunks(size)) {
        for (unit, rank) in ranks.iter_mut().enumerate() {
            let equal = activity[..unit].iter().filter(|&&other| other == activity[unit]);
            *rank += T::of(equal.count() as f64);
        }
    }
}

/// `rate * exp(exponent)`, or zero where that is too weak to move a weight.
#[inline(always)]
fn strength<S: Simd, T: Real>(exponent: Vector<S, T>, rate: f64) -> Vector<S, T> {
    let cutoff = T::epsilon().wide().ln();
    let pull = exponent.exp(cutoff) * exponent.like(rate);
    pull.only(exponent.gt(exponent.like(cutoff)))
}

/// Moves a group's `weights` toward `target`, and returns their squared distances from `probe`.
///
/// Stores cost the most, and as the neighbourhood narrows, vectors at either end have none to make.
#[inline(always)]
fn pull_and_measure<S: Simd, T: Real>(
    s: S,
    weights: &mut [[T::Raw<S>; GROUP]],
    pulls: &[T::Raw<S>; GROUP],
    target: &[T],
    probe: &[T],
) -> [Vector<S, T>; GROUP] {
    let mut moving = 0;
    for (k, &pull) in pulls.iter().enumerate() {
        moving |=
            usize::from(weights.len() < 16 || Vector::<S, T>::new(s, pull).largest() > T::zero())
                << k;
    }
    match moving {
        0 => pass::<S, T, 0, 0>(s, weights, *pulls, target, probe),
        m if m & 0b1100 == 0 => pass::<S, T, 0, 2>(s, weights, *pulls, target, probe),
        m if m & 0b1001 == 0 => pass::<S, T, 1, 3>(s, weights, *pulls, target, probe),
        m if m & 0b0011 == 0 => pass::<S, T, 2, 4>(s, weights, *pulls, target, probe),
        m if m & 0b1000 == 0 => pass::<S, T, 0, 3>(s, weights, *pulls, target, probe),
        m if m & 0b0001 == 0 => pass::<S, T, 1, 4>(s, weights, *pulls, target, probe),
        _ => pass::<S, T, 0, GROUP>(s, weights, *pulls, target, probe),
    }
}

/// [`pull_and_measure`], where only the vectors `FIRST..END` move.
#[inline(always)]
fn pass<S: Simd, T: Real, const FIRST: usize, const END: usize>(
    s: S,
    weights: &mut [[T::Raw<S>; GROUP]],
    pulls: [T::Raw<S>; GROUP],
    target: &[T],
    probe: &[T],
) -> [Vector<S, T>; GROUP] {
    let mut distances = [Vector::<S, T>::constant(s, 0.0); GROUP];
    for ((column, &target), &probe) in weights.iter_mut().zip(target).zip(probe) {
        for (k, (stored, distance)) in column.iter_mut().zip(&mut distances).enumerate() {
            let mut weight = Vector::new(s, *stored);
            if (FIRST..END).contains(&k) {
                weight =
                    (Vector::splat(s, target) - weight).mul_add(Vector::new(s, pulls[k]), weight);
                *stored = weight.raw();
            }
            let gap = Vector::splat(s, probe) - weight;
            *distance = gap.mul_add(gap, *distance);
        }
    }
    distances
}
