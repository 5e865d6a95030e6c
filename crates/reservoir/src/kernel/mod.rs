//! The arithmetic. Each kernel is written once over `Vector` and dispatched outside its loop.

pub(crate) mod cell;
pub(crate) mod fading;
pub(crate) mod gram;
pub(crate) mod linear;
mod math;
pub(crate) mod novelty;
pub(crate) mod plasticity;
pub(crate) mod pool;
mod product;
pub(crate) mod self_organize;
mod slices;
pub(crate) mod taps;
