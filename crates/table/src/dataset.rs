//! A re-readable source of chunks.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ndarray::Array2;

use crate::assemble::{Assembler, Plan};
use crate::{
    Chunk, ColumnType, DatasetWriter, Error, Findings, Kind, Output, Result, Roles, Selection,
    Table, Targets, overlapped,
};

/// A dataset of up to this many bytes is decoded once and kept.
const KEPT_BYTES: usize = 32 << 20;

/// Series with named inputs and targets, in a file or in memory.
#[derive(Debug)]
pub struct Dataset {
    path: PathBuf,
    roles: Roles,
    notes: Vec<String>,
    file: Option<(Table, Plan)>,
    /// Set by the first pass: all the rows, or `None` if they are too many to keep.
    kept: OnceLock<Option<Chunk>>,
    findings: OnceLock<Findings>,
}

impl Dataset {
    /// Opens a file for learning, and works out the roles that `selection` leaves open.
    pub fn open(path: &Path, selection: &Selection, reading: Targets) -> Result<Self> {
        Self::of_table(Table::open(path, selection.dates)?, selection, reading)
    }

    /// As [`Dataset::open`], for a table that is open already.
    pub fn of_table(table: Table, selection: &Selection, reading: Targets) -> Result<Self> {
        let (roles, ignored) = crate::roles::resolve(&table, selection, reading)?;
        let mut dataset = Self::with_roles(table, roles, reading)?;
        dataset
            .notes
            .extend((!ignored.is_empty()).then(|| format!("not used: {}", ignored.join(", "))));
        Ok(dataset)
    }

    /// Finds the columns of `roles` in `table` by name. Only the inputs have to be there.
    pub fn with_roles(table: Table, roles: Roles, reading: Targets) -> Result<Self> {
        if table.provenance().is_some_and(|provenance| provenance.kind != Kind::States) {
            table.expect(&[Kind::Dataset])?;
        }
        let plan = Plan::new(&table, &roles, reading)?;
        let mut notes = Vec::new();
        if let titles @ 1.. = table.title_lines() {
            notes.push(format!("skipped {titles} line(s) above the data"));
        }
        if let (Some(name), None) = (&roles.sequence, plan.sequence)
            && name != "sequence"
        {
            notes.push(format!("there is no column {name:?}, so all rows are one sequence"));
        }
        let roles = Roles { time: plan.time.and(roles.time), ..roles };
        let empty = Self::empty(table.path(), roles);
        if table.is_stream() {
            empty.kept.get_or_init(|| None);
        }
        Ok(Self { notes, file: Some((table, plan)), ..empty })
    }

    fn empty(path: &Path, roles: Roles) -> Self {
        let (kept, findings) = Default::default();
        Self { path: path.into(), roles, notes: Vec::new(), file: None, kept, findings }
    }

    /// One sequence in memory, with a row per step and columns named `u0…` and `y0…`.
    pub fn from_arrays(inputs: Array2<f64>, targets: Array2<f64>) -> Self {
        Self::from_chunks(&[Chunk::new(0, 0, inputs, targets)])
    }

    /// Chunks in memory, with columns named `u0…`, and `y0…` or `label`.
    ///
    /// # Panics
    /// If there are no chunks, or their columns differ.
    pub fn from_chunks(chunks: &[Chunk]) -> Self {
        let all = Chunk::concat(chunks);
        let mut roles = Roles::numbered(all.inputs.ncols(), all.targets.ncols());
        roles.targets.extend(all.labels.as_ref().map(|_| "label".into()));
        Self::with_chunks(&[all], roles)
    }

    /// As [`Dataset::from_chunks`], with the columns named by `roles`.
    pub fn with_chunks(chunks: &[Chunk], roles: Roles) -> Self {
        let dataset = Self::empty(Path::new("data"), roles);
        dataset.kept.get_or_init(|| Some(Chunk::concat(chunks)));
        dataset
    }

    /// The file's path, which stands for the dataset in messages.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The columns' roles.
    pub fn roles(&self) -> &Roles {
        &self.roles
    }

    /// Whether the file has the column of target number `target`.
    pub fn has_target(&self, target: usize) -> bool {
        match &self.file {
            Some((_, plan)) => plan.targets.get(target).is_some_and(Option::is_some),
            None => self
                .chunks()
                .flatten()
                .any(|all| target < all.targets.ncols() || all.labels.is_some()),
        }
    }

    /// Whether the file stores its one target as numbers.
    pub fn has_numeric_target(&self) -> bool {
        self.file.as_ref().is_some_and(|(table, plan)| {
            matches!(plan.targets[..], [Some(only)] if table.columns()[only].holds == ColumnType::Number)
        })
    }

    /// The number of rows, if it is known without reading them.
    pub fn known_rows(&self) -> Option<usize> {
        let counted = self.findings.get().map(|findings| findings.rows);
        counted.or_else(|| self.file.as_ref()?.0.stated_rows())
    }

    /// What was noticed on opening the file, as sentences for the user.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// What the first whole pass over the file came across.
    pub fn findings(&self) -> Option<&Findings> {
        self.findings.get()
    }

    /// Checks that the dataset has every target and can be read to its end.
    pub fn check_scorable(&self) -> Result<()> {
        if let Some((table, _)) = &self.file {
            self.roles.targets.iter().try_for_each(|target| table.require(target).map(drop))?;
        }
        self.chunks().try_for_each(|chunk| chunk.map(drop))
    }

    /// A pass over the rows. It ends after the first error.
    pub fn chunks(&self) -> Box<dyn Iterator<Item = Result<Chunk>> + Send + '_> {
        match self.kept.get() {
            Some(Some(all)) => return Box::new(std::iter::once(Ok(all.clone()))),
            Some(None) => return Box::new(self.read(None)),
            None => {}
        }
        let width = self.roles.inputs.len() + self.roles.targets.len() + 3;
        let fits =
            self.known_rows().is_none_or(|rows| rows.saturating_mul(8 * width) <= KEPT_BYTES);
        // One batch saves joining several.
        let (mut rest, mut first, mut bytes) =
            (self.read(self.known_rows().filter(|_| fits)), Vec::new(), 0);
        while fits && bytes <= KEPT_BYTES {
            match rest.next() {
                Some(Ok(chunk)) => {
                    bytes += chunk.bytes();
                    first.push(chunk);
                }
                Some(error) => return Box::new(std::iter::once(error)),
                None => {
                    self.kept.get_or_init(|| Some(Chunk::concat(&first)));
                    return self.chunks();
                }
            }
        }
        self.kept.get_or_init(|| None);
        Box::new(first.into_iter().map(Ok).chain(rest))
    }

    /// Writes the file's rows as a dataset that carries its roles. Missing values stay missing.
    /// `advance` is told the size of each chunk.
    pub fn import(&self, output: Output, advance: impl Fn(usize) + Sync) -> Result<()> {
        let is_recorded = !output.takes_csv();
        let mut writer = DatasetWriter::new(output, self.roles.clone(), None, Vec::new());
        let write =
            |chunk: Result<Chunk>| writer.write(&chunk.inspect(|chunk| advance(chunk.rows()))?);
        let (hashes, written) = rayon::join(
            || {
                self.file
                    .iter()
                    .filter(|_| is_recorded)
                    .map(|_| crate::hash_file(&self.path))
                    .collect::<Result<_>>()
            },
            || match &self.file {
                Some((table, plan)) => {
                    overlapped(self.pass(table, &plan.without_filling(), None), write)
                }
                None => self.chunks().try_for_each(write),
            },
        );
        written?;
        writer.made_from(hashes?).finish()
    }

    fn read(&self, rows: Option<usize>) -> impl Iterator<Item = Result<Chunk>> + Send + '_ {
        let (table, plan) = self.file.as_ref().expect("a dataset that is not kept has a file");
        self.pass(table, plan, rows)
    }

    fn pass<'a>(
        &'a self,
        table: &'a Table,
        plan: &'a Plan,
        rows: Option<usize>,
    ) -> impl Iterator<Item = Result<Chunk>> + Send + 'a {
        // Text has no bound on its size, so only numbers are read many rows at once.
        let wanted = plan.wanted(table);
        let batches = match rows.filter(|_| wanted.iter().all(|(_, to)| *to != ColumnType::Text)) {
            Some(rows) => table.read_rows(wanted, rows.max(1)),
            None => table.read(wanted),
        };
        let mut pass = Some((batches, Assembler::new(table, plan)));
        std::iter::from_fn(move || {
            let (batches, assembler) = pass.as_mut()?;
            let next = match batches.next() {
                Some(batch) => batch.and_then(|batch| assembler.chunk(&batch)).map(Some),
                None => assembler.finish().and_then(|found| {
                    match self.findings.get_or_init(|| found).rows {
                        0 => Err(Error::new(&self.path, "has no rows")),
                        _ => Ok(None),
                    }
                }),
            };
            if !matches!(next, Ok(Some(_))) {
                pass = None;
            }
            next.transpose()
        })
    }
}
