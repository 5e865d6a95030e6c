//! The allocator of the binary and of the Python module.

/// Runs allocate and free blocks of megabytes, which the system allocator hands back to the kernel
/// each time, to be faulted in again.
pub use mimalloc::MiMalloc as Allocator;

/// Each window of rows needs the memory that the last one freed, so that is kept for a second
/// and not for mimalloc's 10 ms. Call it before any work starts.
#[allow(unsafe_code, reason = "mimalloc has no safe way to set an option")]
pub fn keep_freed_memory() {
    // The bindings have no name for `mi_option_purge_delay`, which comes just before this one.
    const PURGE_DELAY: i32 = libmimalloc_sys::mi_option_use_numa_nodes - 1;
    // SAFETY: it stores one number, which other threads could only read.
    unsafe { libmimalloc_sys::mi_option_set_default(PURGE_DELAY, 1000) }
}
