//! The `sor` binary.

#[global_allocator]
static ALLOCATOR: sor_cli::Allocator = sor_cli::Allocator;

fn main() -> std::process::ExitCode {
    sor_cli::keep_freed_memory();
    sor_cli::run(std::env::args_os())
}
