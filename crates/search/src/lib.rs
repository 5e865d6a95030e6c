//! Choosing among specs: choosing and blending a task's candidates, sweeps, and tuning.
//!
//! Everything here makes [`Spec`](sor_train::Spec)s and has [`sor_train`] score them. Choices are
//! made on training or validation data, and results do not depend on the thread count.
//!
//! ```
//! use ndarray::Array2;
//! use sor_search::{Grid, Shard, Benchmark, sweep};
//! use sor_series::Dataset;
//! use sor_train::{Context, Problem, Task};
//!
//! let wave = |shift: usize| Array2::from_shape_fn((500, 1), |(n, _)| ((n + shift) as f64).sin());
//! let data = Dataset::from_arrays(wave(3), wave(0), Task::Regress.reading())?;
//! let subject = Benchmark { name: "wave".into(), problem: Problem::new(&data, Task::Regress)?, test: None };
//!
//! let table = "[[layer]]\nkind = 'esn'\nunits = 10\nleak = [0.2, 0.5, 1.0]".parse()?;
//! let trials = sweep(&Grid::new("esn", table)?, &[subject], Shard::ALL, &Context::default())?;
//! assert_eq!(trials.rows().len(), 3);
//! assert!(trials.get(2, "train_nrmse").number().is_some_and(|error| error < 0.1));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod blend;
mod budget;
mod choose;
mod grid;
mod screen;
mod shards;
mod space;
mod sweep;
mod template;
mod tune;

pub use budget::Budget;
pub use choose::{Choice, choose, choose_default};
pub use grid::Grid;
pub use shards::{Shard, merge};
pub use space::Space;
pub use sweep::{Benchmark, sweep, sweep_provenance};
pub use tune::{Journal, Tuned, tune, tune_defaults};
