//! Result tables, figures and reports. This crate draws tables, and knows nothing of models.
//!
//! [`evaluate`] scores a predictions file. [`Report::new`] draws any of the program's files, in
//! the way that suits its kind or that a [`Layout`] asks for.
//!
//! ```
//! use sor_report::{Layout, Report, evaluate};
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("predictions.csv");
//! std::fs::write(&path, "sequence,step,pred_y,y\n0,0,0.5,0\n0,1,1.5,2\n")?;
//!
//! assert_eq!(evaluate(&path)?.overall.get(sor_eval::Metric::Nrmse), 0.5);
//! assert!(Report::new(&[path], &Layout::default())?.to_html().contains("<svg"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod claims;
mod dates;
mod draw;
mod figure;
mod layout;
mod metrics;
mod page;
mod predictions;
mod scoring;
mod trials;
mod views;

pub use figure::Figure;
pub use layout::Layout;
pub use metrics::{Metrics, evaluate, evaluate_within};
pub use page::{Report, Section};
pub use views::reservoir::health;
