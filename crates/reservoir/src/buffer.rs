//! Zeroed storage that starts on a cache line, so that no vector load straddles two.

use std::ops::{Deref, DerefMut};

use crate::Real;

const CACHE_LINE: usize = 64;

#[derive(Debug)]
pub(crate) struct Buffer<T> {
    storage: Vec<T>,
    start: usize,
    len: usize,
}

impl<T: Real> Buffer<T> {
    pub fn zeros(len: usize) -> Self {
        let storage: Vec<T> = bytemuck::zeroed_vec(len + CACHE_LINE / size_of::<T>());
        let start = storage.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<T>();
        Self { storage, start, len }
    }

    /// A buffer of `len` values with any content, in the memory of `spare` if that is enough.
    pub fn recycled(spare: Option<Self>, len: usize) -> Self {
        match spare {
            Some(spare) if len <= spare.capacity() => Self { len, ..spare },
            _ => Self::zeros(len),
        }
    }

    pub fn capacity(&self) -> usize {
        self.storage.len() - self.start
    }
}

impl<T: Real> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        let mut copy = Self::zeros(self.len);
        copy.copy_from_slice(self);
        copy
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];
    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.storage[self.start..self.start + self.len]
    }
}

impl<T> DerefMut for Buffer<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.storage[self.start..self.start + self.len]
    }
}
