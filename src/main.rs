//! The `sor` binary.
fn main() {}
