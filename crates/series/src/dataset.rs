//! A re-readable source of clean chunks.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ndarray::Array2;

use crate::clean::Cleaner;
use crate::order::{self, Order};
use crate::rows::InMemory;
use crate::sort::Sorted;
use crate::time::{Gaps, read_times};
use crate::{
    Batches, Chunk, Cursor, Error, Findings, Notes, Profile, Reading, Result, Roles, Rows, Source,
    Usual, quoted,
};

/// A dataset of up to this many bytes is decoded once and kept.
const KEPT_BYTES: usize = 32 << 20;

/// Series with named inputs and targets: in order, on their time axis, and clean.
pub struct Dataset {
    name: PathBuf,
    roles: Roles,
    profile: Profile,
    store: Store,
    /// The first rows, or all of them if they are kept. A stream has none.
    head: Option<Chunk>,
    findings: OnceLock<Findings>,
    /// What was decided about how to read it.
    pub notes: Notes,
    /// The group of each sequence, if they have groups.
    pub groups: HashMap<String, String>,
    /// For each target, whether the data has its column.
    pub has_target: Vec<bool>,
    /// Whether labels come from a column of numbers.
    pub has_numeric_labels: bool,
}

enum Store {
    Kept(Box<Chunk>),
    /// Too many rows to keep. The first pass goes on from the rows that opening has read.
    Read {
        source: Box<dyn Source>,
        begun: Mutex<Option<Batches>>,
        cleaner: Box<Cleaner>,
    },
}

/// A source whose times are read, and whose runs of time are perhaps split.
struct Timed {
    source: Box<dyn Source>,
    split: Option<f64>,
}

impl Source for Timed {
    fn read(&self, values: bool) -> Batches {
        let batches = read_times(self.source.read(values), None);
        match self.split {
            Some(sign) => order::split(batches, sign),
            None => batches,
        }
    }

    fn stated_rows(&self) -> Option<usize> {
        self.source.stated_rows()
    }
}

/// The first batches of a pass, and the rest of it if there is more.
struct Opening {
    batches: Vec<Rows>,
    rest: Option<Batches>,
}

impl Opening {
    fn of(source: &dyn Source, roles: &Roles) -> Result<Self> {
        let row_bytes = 8 * (roles.inputs.len() + roles.targets.len() + 3);
        let is_large = source.stated_rows().is_some_and(|rows| rows > KEPT_BYTES / row_bytes);
        let (mut rest, mut batches, mut bytes) = (source.read(true), Vec::new(), 0);
        while bytes <= if is_large { 0 } else { KEPT_BYTES } {
            let Some(rows) = rest.next().transpose()? else {
                return Ok(Self { batches, rest: None });
            };
            bytes += rows.bytes();
            batches.push(rows);
        }
        Ok(Self { batches, rest: Some(rest) })
    }

    fn into_pass(self) -> Batches {
        Box::new(self.batches.into_iter().map(Ok).chain(self.rest.into_iter().flatten()))
    }

    /// The order of all the rows, unless they are dear to read and look like one series.
    fn order(&self, source: &dyn Source) -> Result<Order> {
        let mut order = Order::default();
        self.batches.iter().for_each(|rows| order.see(rows));
        let has_places = self.batches[0].sequence.is_some() || self.batches[0].time.is_some();
        let is_worth = order.sequences() > 1 || source.stated_rows().is_some() && has_places;
        if self.rest.is_some() && is_worth {
            order = Order::default();
            source.read(false).try_for_each(|rows| rows.map(|rows| order.see(&rows)))?;
        }
        Ok(order)
    }
}

impl Dataset {
    /// The rows of `source`, which `name` stands for in messages. `earlier` is the profile of the
    /// data that a model learned from, if this data is for that model.
    pub fn new(
        name: &Path,
        source: Box<dyn Source>,
        roles: Roles,
        reading: Reading,
        earlier: Option<&Profile>,
    ) -> Result<Self> {
        let mut timed = Timed { source, split: None };
        let mut head = Opening::of(&timed, &roles)?;
        if head.batches.is_empty() {
            return Err(Error::new(name, "has no rows"));
        }
        let order = head.order(&timed)?;
        let (remedy, notes) = (order.remedy(name)?, Notes::default());
        if remedy.split.is_some() {
            notes.add("time starts again now and then, so each run of it is a sequence");
            timed.split = remedy.split;
            head = Opening::of(&timed, &roles)?;
        }
        let mut source: Box<dyn Source> = Box::new(timed);
        if remedy.sort {
            notes.add(String::from(match (order.resumes(), order.is_newest_first()) {
                (true, _) => "the sequences take turns, and are read one after the other",
                (false, true) => "the rows are newest first, and are read oldest first",
                (false, false) => "some rows are out of order, and are read in the order of time",
            }));
            source = Box::new(Arc::new(Sorted::new(name, &roles, head.into_pass())?));
            head = Opening::of(&*source, &roles)?;
        }

        let profile = profile(name, &head.batches, earlier)?;
        if let (Some(time), None) = (&roles.time, &profile.axis)
            && head.batches.iter().map(Rows::count).sum::<usize>() > 2 * order.sequences()
        {
            let time = quoted(time);
            notes.add(format!("{time} keeps no regular step, so the rows are taken as even steps"));
        }
        let mut cleaner = Cleaner::new(&roles, &profile, reading);
        cleaner.numbered = order.is_numbered() || remedy.split.is_some();
        let (mut trial, findings) = (cleaner.clone(), OnceLock::new());
        let (first, store) = if head.rest.is_none() {
            let chunks = head.batches.into_iter().map(|rows| trial.clean(rows));
            let all = Chunk::concat(&chunks.collect::<Result<Vec<_>>>()?);
            findings.get_or_init(|| trial.findings);
            (all.clone(), Store::Kept(all.into()))
        } else {
            let first = trial.clean(head.batches[0].clone())?;
            let begun = Mutex::new(Some(head.into_pass()));
            (first, Store::Read { source, begun, cleaner: Box::new(cleaner) })
        };
        Ok(Self { head: Some(first), findings, notes, ..Self::of(name, roles, profile, store) })
    }

    /// Rows that arrive over time and can be read once. They are cleaned by `profile`, and their
    /// sequences may take turns. Those in `cursors` go on from there.
    pub fn stream(
        name: &Path,
        source: Box<dyn Source>,
        roles: Roles,
        reading: Reading,
        (profile, cursors): (&Profile, HashMap<String, Cursor>),
    ) -> Self {
        let mut profile = profile.clone();
        profile.inputs.resize(roles.inputs.len(), Usual::default());
        let mut cleaner = Box::new(Cleaner::new(&roles, &profile, reading));
        (cleaner.is_stream, cleaner.cursors) = (true, cursors);
        let begun = Mutex::new(Some(read_times(source.read(true), Some(profile.axis.as_ref()))));
        Self::of(name, roles, profile, Store::Read { source, begun, cleaner })
    }

    fn of(name: &Path, roles: Roles, profile: Profile, store: Store) -> Self {
        let (head, findings, notes, groups, has_numeric_labels) = Default::default();
        let (name, has_target) = (name.into(), vec![true; roles.targets.len()]);
        Self {
            name,
            roles,
            profile,
            store,
            head,
            findings,
            notes,
            groups,
            has_target,
            has_numeric_labels,
        }
    }

    /// One sequence in memory, with a row per step and columns named `u0…` and `y0…`.
    pub fn from_arrays(
        inputs: Array2<f64>,
        targets: Array2<f64>,
        reading: Reading,
    ) -> Result<Self> {
        if inputs.nrows() != targets.nrows() {
            let cause =
                format!("has {} rows of inputs and {} of targets", inputs.nrows(), targets.nrows());
            return Err(Error::new(Path::new("data"), cause));
        }
        Self::from_chunks(&[Chunk::new(0, 0, inputs, targets)], reading)
    }

    /// Chunks in memory, with columns named `u0…`, `y0…` or `label`, and `time`.
    pub fn from_chunks(chunks: &[Chunk], reading: Reading) -> Result<Self> {
        Self::in_memory(chunks, None, reading, None)
    }

    /// As [`Dataset::from_chunks`], perhaps with the columns' names and with a model's profile.
    pub fn in_memory(
        chunks: &[Chunk],
        roles: Option<&Roles>,
        reading: Reading,
        earlier: Option<&Profile>,
    ) -> Result<Self> {
        let name = Path::new("data");
        let shape = |c: &Chunk| {
            let kinds =
                [Some(&c.sequence), c.time.as_ref()].map(|a| a.map(|a| a.data_type().clone()));
            (c.inputs.ncols(), c.targets.ncols(), c.labels.is_some(), kinds)
        };
        let first = chunks.first().ok_or_else(|| Error::new(name, "has no rows"))?;
        if first.inputs.ncols() == 0 || chunks.iter().any(|other| shape(other) != shape(first)) {
            return Err(Error::new(name, "must have the same columns throughout, and an input"));
        }
        let mut own = Roles::numbered(first.inputs.ncols(), first.targets.ncols());
        own.targets.extend(first.labels.as_ref().map(|_| "label".into()));
        let has_targets = !own.targets.is_empty();
        let mut roles = roles.cloned().unwrap_or(own);
        if roles.inputs.len() != first.inputs.ncols()
            || ![0, roles.targets.len()].contains(&first.targets.ncols())
        {
            let (found, needed) = (first.inputs.ncols(), roles.inputs.len());
            let (targets, wanted) = (first.targets.ncols(), roles.targets.len());
            let cause = format_args!(
                "has {found} input(s) and {targets} target(s), where {needed} and {wanted} are needed"
            );
            return Err(Error::new(name, cause));
        }
        roles.time = first.time.as_ref().map(|_| roles.time.unwrap_or("time".into()));
        let source = Box::new(InMemory(Chunk::concat(chunks)));
        let mut dataset = Self::new(name, source, roles, reading, earlier)?;
        dataset.has_target.fill(has_targets);
        Ok(dataset)
    }

    /// A copy of some `stretches` of its rows, which come in order. Each starts a sequence.
    ///
    /// # Panics
    /// If they hold no row.
    pub fn part(&self, stretches: &[Range<usize>]) -> Result<Self> {
        let (mut kept, mut first) = (Vec::new(), 0);
        for chunk in self.chunks() {
            let chunk = chunk?;
            let here = |own: &Range<usize>| own.start.max(first)..own.end.min(first + chunk.rows());
            let places = stretches
                .iter()
                .flat_map(|own| here(own).map(|row| (row - first, row - own.start)));
            let (rows, steps): (Vec<_>, Vec<_>) =
                places.map(|(row, place)| (row, place.min(chunk.step[row]))).unzip();
            kept.extend(
                (!rows.is_empty()).then(|| Chunk { step: steps.into(), ..chunk.pick(&rows) }),
            );
            first += chunk.rows();
        }
        let rows = Chunk::concat(&kept);
        let own = Self::of(
            &self.name,
            self.roles.clone(),
            self.profile.clone(),
            Store::Kept(rows.clone().into()),
        );
        Ok(Self { head: Some(rows), groups: self.groups.clone(), ..own })
    }

    /// What stands for the dataset in messages: a file's path.
    pub fn name(&self) -> &Path {
        &self.name
    }

    /// The columns' roles.
    pub fn roles(&self) -> &Roles {
        &self.roles
    }

    /// What cleaning has learned of it.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// Its first rows, which are all of them unless they are many. A stream has none yet.
    pub fn head(&self) -> Option<&Chunk> {
        self.head.as_ref()
    }

    /// The number of rows, if it is known without reading them.
    pub fn known_rows(&self) -> Option<usize> {
        match (&self.store, self.findings()) {
            (Store::Kept(all), _) => Some(all.rows()),
            (_, Some(found)) => Some(found.rows + found.absent_rows),
            (Store::Read { source, .. }, None) => source.stated_rows(),
        }
    }

    /// What the first whole pass came across.
    pub fn findings(&self) -> Option<&Findings> {
        self.findings.get()
    }

    /// A pass over the rows. It ends at the first error, but a stream goes on past a faulty row.
    pub fn chunks(&self) -> Chunks<'_> {
        let state = match &self.store {
            Store::Kept(all) => Pass::Kept(all.clone()),
            Store::Read { source, begun, cleaner } => {
                let begun = begun.lock().unwrap_or_else(PoisonError::into_inner).take();
                let batches = begun.unwrap_or_else(|| source.read(true));
                Pass::Reading { batches, cleaner: cleaner.clone(), seen: HashSet::new() }
            }
        };
        Chunks { dataset: self, state }
    }
}

impl std::fmt::Debug for Dataset {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Dataset({}: {})", self.name.display(), self.roles)
    }
}

fn profile(name: &Path, head: &[Rows], earlier: Option<&Profile>) -> Result<Profile> {
    let usual = |values: fn(&Rows) -> ndarray::ArrayView2<f64>, earlier: Option<&Vec<Usual>>| {
        let mut own = Usual::of_columns(&head.iter().map(values).collect::<Vec<_>>());
        own.iter_mut().zip(earlier.into_iter().flatten()).for_each(|(a, b)| *a = a.or(*b));
        own
    };
    let (inputs, targets) = rayon::join(
        || usual(|rows| rows.inputs.view(), earlier.map(|earlier| &earlier.inputs)),
        || usual(|rows| rows.targets.view(), earlier.map(|earlier| &earlier.targets)),
    );
    let axis = match (Gaps::of(head), earlier.and_then(|earlier| earlier.axis.as_ref())) {
        (None, _) => None,
        (Some(gaps), None) => gaps.axis(),
        (Some(gaps), Some(earlier)) => gaps.axis_like(earlier, name)?,
    };
    Ok(Profile { axis, inputs, targets })
}

/// One pass over a [`Dataset`].
pub struct Chunks<'a> {
    dataset: &'a Dataset,
    state: Pass,
}

enum Pass {
    Kept(Box<Chunk>),
    Reading { batches: Batches, cleaner: Box<Cleaner>, seen: HashSet<String> },
    Over,
}

impl Chunks<'_> {
    /// What the pass has come across so far.
    pub fn findings(&self) -> Option<&Findings> {
        match &self.state {
            Pass::Reading { cleaner, .. } => Some(&cleaner.findings),
            Pass::Kept(_) | Pass::Over => self.dataset.findings(),
        }
    }
}

impl Iterator for Chunks<'_> {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Result<Chunk>> {
        let (mut batches, mut cleaner, mut seen) =
            match std::mem::replace(&mut self.state, Pass::Over) {
                Pass::Kept(all) => return Some(Ok(*all)),
                Pass::Reading { batches, cleaner, seen } => (batches, cleaner, seen),
                Pass::Over => return None,
            };
        let next = loop {
            let Some(rows) = batches.next() else {
                self.dataset.findings.get_or_init(|| cleaner.findings);
                return None;
            };
            let chunk = rows.and_then(|rows| {
                if !cleaner.is_stream {
                    check_together(&rows, &cleaner, &mut seen)?;
                }
                cleaner.clean(rows)
            });
            if !chunk.as_ref().is_ok_and(|chunk| chunk.rows() == 0) {
                break chunk;
            }
        };
        if next.as_ref().err().is_none_or(|error| cleaner.is_stream && error.is_of_one_row()) {
            self.state = Pass::Reading { batches, cleaner, seen };
        }
        Some(next)
    }
}

/// A text file whose first sequence is too long to hold is not searched ahead for its order.
fn check_together(rows: &Rows, cleaner: &Cleaner, seen: &mut HashSet<String>) -> Result<()> {
    for (id, run) in rows.runs() {
        let goes_on = run.start == 0 && cleaner.cursors.contains_key(&id);
        if !goes_on && !seen.insert(id.clone()) {
            let id = quoted(&id);
            let cause =
                format_args!("sequence {id} resumes after another; sort the rows by sequence");
            return Err(rows.origin.error(run.start, cause));
        }
    }
    Ok(())
}
