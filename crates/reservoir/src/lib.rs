//! Reservoir layers and the vectorized kernels that run and train them.
//!
//! A [`Stack`] holds the weights of some layers as plain `f64` arrays. [`Network::new`] packs them
//! for one float type and instruction set. A network advances one step at a time on a [`State`]
//! that the caller holds, or over whole series through a [`Runner`], which fills the SIMD lanes
//! and the cores with stretches of time. This crate knows nothing of files or targets.
//!
//! ```
//! use ndarray::Array2;
//! use sor_reservoir::{Activation, Body, Esn, Isa, Layer, Network, Stack, random, topology};
//!
//! let esn = Esn {
//!     w_in: Array2::from_elem((20, 2), 0.5),
//!     w: topology::sparse(20, 0.2, &mut random::stream(1, "w")).scaled(0.9),
//!     leak: 0.3,
//!     activation: Activation::Tanh,
//!     start: None,
//! };
//! let stack = Stack { inputs: 1, layers: vec![Layer::single(0, Body::Esn(esn))] };
//! let network = Network::<f32>::new(&stack, Isa::detect());
//!
//! let mut state = network.state();
//! for n in 0..100 {
//!     network.step(&mut state, &[(n as f32 / 10.0).sin()]);
//! }
//! let x = state.output(network.parts(1)[0]);
//! assert!(x.len() == 20 && x.iter().all(|x| x.abs() < 1.0));
//! ```

#[macro_use]
mod simd;

mod buffer;
mod kernel;
mod layer;
mod network;
pub mod random;
mod run;
mod sparse;
mod spectrum;
pub mod topology;

pub use kernel::novelty::{LARGEST_FEATURE, Ruler, Yardstick};
pub use kernel::plasticity::Plasticity;
pub use kernel::pool::{POOLED, Piece, THRESHOLDS};
pub use kernel::self_organize::{Learner, Neighborhood, Schedule};
pub use layer::{
    Activation, Body, Delay, Esn, Filter, Layer, Part, Pool, Sor, Stack, Statistics, View,
};
pub use network::{Network, NodeId, State};
pub use run::{Block, Pivots, Products, Runner};
pub use simd::{Isa, Real};
pub use sparse::Sparse;
