//! Rows that are written once and read many times: in memory up to a budget, then on disk.

use std::borrow::Cow;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use bytemuck::Pod;

use crate::{Error, Result};

const MEMORY_BYTES: usize = 32 << 20;

/// Rows of one width.
pub struct Spool<T> {
    /// Values per row.
    pub width: usize,
    /// The rows so far.
    pub rows: usize,
    memory: Vec<T>,
    file: Option<Mutex<File>>,
}

impl<T: Pod> Spool<T> {
    /// With no rows yet.
    pub fn new(width: usize) -> Self {
        Self { width, rows: 0, memory: Vec::new(), file: None }
    }

    /// Appends whole rows.
    pub fn push(&mut self, values: &[T]) -> Result<()> {
        self.rows += values.len() / self.width;
        if self.file.is_none() && self.rows * self.width * size_of::<T>() <= MEMORY_BYTES {
            self.memory.extend_from_slice(values);
            return Ok(());
        }
        let mut spill = || {
            let file = match self.file.take() {
                Some(file) => file,
                None => Mutex::new(tempfile::tempfile()?),
            };
            let file = self.file.insert(file).get_mut().unwrap_or_else(PoisonError::into_inner);
            file.write_all(bytemuck::cast_slice(&std::mem::take(&mut self.memory)))?;
            file.write_all(bytemuck::cast_slice(values))
        };
        spill().map_err(no_room)
    }

    /// The values of `rows`.
    pub fn read(&self, rows: Range<usize>) -> Result<Cow<'_, [T]>> {
        let values = rows.start * self.width..rows.end * self.width;
        let Some(file) = &self.file else { return Ok(self.memory[values].into()) };
        let mut read: Vec<T> = bytemuck::zeroed_vec(values.len());
        let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start((values.start * size_of::<T>()) as u64))
            .and_then(|_| file.read_exact(bytemuck::cast_slice_mut(&mut read)))
            .map_err(no_room)?;
        Ok(read.into())
    }

    /// All the rows, in stretches of `size`.
    pub fn stretches(&self, size: usize) -> impl Iterator<Item = Range<usize>> + use<T> {
        let rows = self.rows;
        (0..rows).step_by(size).map(move |first| first..rows.min(first + size))
    }
}

fn no_room(cause: std::io::Error) -> Error {
    let cause =
        format_args!("cannot hold working data: {cause}; point TMPDIR at a folder with room");
    Error::new(&std::env::temp_dir(), cause)
}
