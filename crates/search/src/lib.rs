//! Choosing among specs: each task's default candidates, grids, and tuning.
//!
//! Everything here makes [`Spec`](sor_train::Spec)s and has [`sor_train`] score them. Choices are
//! made on training or validation data, and results do not depend on the thread count.
//!
//! ```
//! use ndarray::Array2;
//! use sor_search::{Grid, Shard, Subject, sweep};
//! use sor_table::Dataset;
//! use sor_train::{Context, Problem, Task};
//!
//! let wave = |shift: usize| Array2::from_shape_fn((500, 1), |(n, _)| ((n + shift) as f64).sin());
//! let data = Dataset::from_arrays(wave(3), wave(0));
//! let subject = Subject { name: "wave".into(), problem: Problem::new(&data, Task::Regress)?, test: None };
//!
//! let table = "[[layer]]\nkind = 'esn'\nunits = 10\nleak = [0.2, 0.5, 1.0]".parse()?;
//! let trials = sweep(&Grid::new("esn", table)?, &[subject], Shard::ALL, &Context::default());
//! assert_eq!(trials.rows().len(), 3);
//! assert!(trials.get(2, "train_nrmse").number() < Some(0.1));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod candidates;
mod choose;
mod grid;
mod shards;
mod space;
mod sweep;
mod template;
mod tune;

pub use candidates::{Candidate, candidates};
pub use choose::{Choice, choose, comparison};
pub use grid::Grid;
pub use shards::{Shard, merge};
pub use space::Space;
pub use sweep::{Subject, sweep, sweep_provenance};
pub use tune::{Journal, Tuned, tune};
