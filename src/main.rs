//! The `sor` binary.

/// Runs allocate and free blocks of megabytes, which the system allocator hands back to the kernel
/// each time, to be faulted in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Each window of rows needs the memory that the last one freed, so that is kept for a second
/// and not for mimalloc's 10 ms.
#[allow(unsafe_code, reason = "mimalloc has no safe way to set an option")]
fn keep_freed_memory() {
    // The bindings have no name for `mi_option_purge_delay`, which comes just before this one.
    const PURGE_DELAY: i32 = libmimalloc_sys::mi_option_use_numa_nodes - 1;
    // SAFETY: no other thread is running yet.
    unsafe { libmimalloc_sys::mi_option_set_default(PURGE_DELAY, 1000) }
}

fn main() -> std::process::ExitCode {
    keep_freed_memory();
    sor_cli::run(std::env::args_os())
}
