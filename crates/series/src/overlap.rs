//! Reading ahead.

/// Gives `consume` each of `items` in order, while the next is produced on another thread.
pub fn overlapped<T: Send, E: Send>(
    mut items: impl Iterator<Item = T> + Send,
    mut consume: impl FnMut(T) -> Result<(), E> + Send,
) -> Result<(), E> {
    let mut next = items.next();
    while let Some(item) = next {
        let consumed;
        (next, consumed) = rayon::join(|| items.next(), || consume(item));
        consumed?;
    }
    Ok(())
}
