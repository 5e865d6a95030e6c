//! A spec in which lists span a grid.

use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};
use sor_eval::{best_setting, criterion};
use sor_series::{Cell, Records};
use sor_train::spec::parse;
use sor_train::{Error, Result, Spec};
use toml::{Table, Value};

use crate::template::{Slot, Template, cell};

const MOST_POINTS: usize = 1_000_000;

/// The `[recognition]` table, which has each trial's outputs decoded to events and scored.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Decoding {
    pub smooth: Option<usize>,
    pub apart: Option<usize>,
}

/// The `[free_run]` table, which has each trial's forecasts scored after it has fed itself.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FreeRun {
    pub steps: NonZeroUsize,
    pub every: NonZeroUsize,
}

/// The keys that a grid has and a spec has not.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Extras {
    name: Option<String>,
    together: Vec<String>,
    recognition: Option<Decoding>,
    free_run: Option<FreeRun>,
}

/// The points of a sweep. The first list varies slowest.
#[derive(Clone, Debug)]
pub struct Grid {
    pub(crate) name: String,
    pub(crate) template: Template,
    pub(crate) recognition: Option<Decoding>,
    pub(crate) free_run: Option<FreeRun>,
    pub(crate) together: Vec<String>,
    /// The slots of each axis, which vary in step.
    axes: Vec<Vec<usize>>,
}

fn options(slot: &Slot) -> &[Value] {
    slot.options.as_array().expect("only lists are opened")
}

impl Grid {
    /// The grid of `document`, called `name` unless it names itself. A point that is not a valid
    /// spec becomes a failed trial, but a grid with no valid point is an error.
    pub fn new(name: &str, mut document: Table) -> Result<Self> {
        let extras = ["name", "together", "recognition", "free_run"]
            .into_iter()
            .filter_map(|key| Some((key.to_owned(), document.remove(key)?)));
        let Extras { name: own, together, recognition, free_run } =
            parse(extras.collect::<Table>().into()).map_err(Error::Spec)?;
        let template = Template::new(document, Value::is_array);
        let in_step = |name: &String| {
            let cause = || {
                Error::Spec(format!(
                    "`together` names `{name}`, and the lists are {:?}",
                    template.varied()
                ))
            };
            template.slots.iter().position(|slot| slot.name == *name).ok_or_else(cause)
        };
        let in_step: Vec<usize> = together.iter().map(in_step).collect::<Result<_>>()?;
        let axis = |slot: usize| match in_step.iter().min() {
            Some(first) if in_step.contains(&slot) => (slot == *first).then(|| in_step.clone()),
            _ => Some(vec![slot]),
        };
        let axes = (0..template.slots.len()).filter_map(axis).collect();
        let grid = Self {
            name: own.unwrap_or_else(|| name.into()),
            template,
            recognition,
            free_run,
            together,
            axes,
        };
        grid.check().map(|()| grid)
    }

    fn check(&self) -> Result<()> {
        let fault = |cause: String| Err(Error::Spec(cause));
        for axis in &self.axes {
            let slots = axis.iter().map(|&slot| &self.template.slots[slot]);
            if let Some(slot) = slots.clone().find(|slot| options(slot).is_empty()) {
                return fault(format!("`{}` is an empty list", slot.name));
            }
            if slots.clone().any(|slot| options(slot).len() != self.length(axis)) {
                return fault("the lists that `together` names differ in length".into());
            }
        }
        let mut widths =
            self.recognition.iter().flat_map(|given| [given.smooth, given.apart]).flatten();
        if widths.any(|width| !(1..=10_000).contains(&width)) {
            return fault("`recognition.smooth` and `apart` must be from 1 to 10000".into());
        }
        let points: f64 = self.axes.iter().map(|axis| self.length(axis) as f64).product();
        if points > MOST_POINTS as f64 {
            let gigabytes = points * 2e-6;
            return fault(format!(
                "the grid has {points} points, and the limit is {MOST_POINTS}; their trials would need {gigabytes:.1} GB of memory"
            ));
        }
        match (0..self.points()).any(|point| self.spec(point).is_ok()) {
            true => Ok(()),
            false => self.spec(0).map(drop),
        }
    }

    fn length(&self, axis: &[usize]) -> usize {
        options(&self.template.slots[axis[0]]).len()
    }

    /// Whether its trials are pointless without test data.
    pub fn needs_test(&self) -> bool {
        self.free_run.is_some()
    }

    /// The number of points.
    pub fn points(&self) -> usize {
        self.axes.iter().map(|axis| self.length(axis)).product()
    }

    /// For each slot, the place in its list at `point`.
    pub(crate) fn indices(&self, mut point: usize) -> Vec<usize> {
        let mut indices = vec![0; self.template.slots.len()];
        for axis in self.axes.iter().rev() {
            axis.iter().for_each(|&slot| indices[slot] = point % self.length(axis));
            point /= self.length(axis);
        }
        indices
    }

    pub(crate) fn values(&self, point: usize) -> Vec<Value> {
        self.template
            .slots
            .iter()
            .zip(self.indices(point))
            .map(|(slot, index)| options(slot)[index].clone())
            .collect()
    }

    /// The spec at `point`.
    pub fn spec(&self, point: usize) -> Result<Spec> {
        self.template.fill(&self.values(point))
    }

    /// The grid with each list but the seeds cut down to the setting that has the least mean
    /// error in `trials`, among those of this grid on `dataset`: the held-out error if they all have
    /// one, and otherwise the training error. It has its outputs decoded to events.
    pub fn at_best(mut self, trials: &Records, dataset: &str) -> Result<Self> {
        let varied = self.template.varied();
        let own = |&row: &usize| {
            *trials.get(row, "model") == self.name.as_str().into()
                && *trials.get(row, "dataset") == dataset.into()
        };
        let rows: Vec<usize> = (0..trials.rows().len()).filter(own).collect();
        let filled =
            |name: &str| rows.iter().filter(|&&row| *trials.get(row, name) != Cell::Null).count();
        let column = criterion(rows.len() - filled("error"), filled);
        let setting = |&row: &usize| {
            format!(
                "{:?}",
                Vec::from_iter(varied.iter().chain(&["layer"]).map(|name| trials.get(row, name)))
            )
        };
        let settings = crate::sweep::partition(rows.iter().copied(), setting);
        let errors = |rows: &Vec<usize>| {
            Vec::from_iter(
                rows.iter().map(|&row| trials.get(row, column).number().unwrap_or(f64::NAN)),
            )
        };
        let lacking = || {
            Error::Spec(format!(
                "the trials hold no point of the grid `{}` on the dataset `{dataset}`",
                self.name
            ))
        };
        let best = settings[best_setting(settings.iter().map(errors)).ok_or_else(lacking)?][0];
        for slot in self.template.slots.iter_mut().filter(|slot| slot.name != "seed") {
            let found = trials.get(best, &slot.name);
            let is_best = |value: &&Value| {
                cell(value) == *found
                    || found.number().is_some() && cell(value).number() == found.number()
            };
            slot.options =
                vec![options(slot).iter().find(is_best).ok_or_else(lacking)?.clone()].into();
        }
        self.recognition = self.recognition.or(Some(Decoding::default()));
        Ok(self)
    }
}
