//! End-to-end tests of the binary, the Makefile and the manual.

mod faults;
mod formats;
mod make;
mod manual;
mod pipeline;
mod public_data;
mod sandbox;
mod search;
mod tasks;
