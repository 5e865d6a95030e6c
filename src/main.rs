//! The `sor` binary.

/// Runs allocate and free blocks of megabytes, which the system allocator hands back to the kernel
/// each time, to be faulted in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    sor_cli::run(std::env::args_os())
}
