//! What a report shows of some trials, as data: its figures, tables and claims.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use sor_series::{Error, Result};
use sor_table::read_text;

use crate::trials::Filter;

/// A report's spec. With no figure, table or claim, trials get a general view.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Layout {
    #[serde(skip)]
    pub(crate) path: PathBuf,
    pub(crate) title: Option<String>,
    pub(crate) text: String,
    /// The column by which each model's setting is chosen.
    pub(crate) choose: Option<String>,
    #[serde(rename = "figure")]
    pub(crate) figures: Vec<FigureSpec>,
    #[serde(rename = "table")]
    pub(crate) tables: Vec<TableSpec>,
    #[serde(rename = "claim")]
    pub(crate) claims: Vec<Claim>,
}

/// `y` against `x` at the best setting, with a line of means for each value of `series`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct FigureSpec {
    pub name: String,
    pub title: String,
    pub text: String,
    #[serde(rename = "where")]
    pub filter: Filter,
    /// A further filter for each panel.
    pub panels: Vec<Filter>,
    /// One column, or several whose product is taken.
    pub x: Vec<String>,
    pub y: String,
    pub series: Option<String>,
    pub x_label: Option<String>,
    pub y_label: Option<String>,
    pub log_x: bool,
    /// Whether each seed gets a dot.
    pub dots: bool,
}

/// A row per model and dataset: the best setting, and the mean and interval of each of `show`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TableSpec {
    pub name: String,
    pub title: String,
    pub text: String,
    #[serde(rename = "where")]
    pub filter: Filter,
    /// Settings that get a row for each of their values.
    pub by: Vec<String>,
    pub show: Vec<String>,
}

/// A statement that a quantity lies between two bounds. For each seed, the quantity is the sum of
/// `measure` over `of`, less that over `minus`, divided by that over `over`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Claim {
    pub text: String,
    /// The quantity, in words.
    pub quantity: String,
    pub measure: String,
    #[serde(default, rename = "where")]
    pub filter: Filter,
    pub of: Vec<Filter>,
    #[serde(default)]
    pub minus: Vec<Filter>,
    #[serde(default)]
    pub over: Vec<Filter>,
    /// Whether each seed chooses its own best setting, as it must where the measure is a setting.
    #[serde(default)]
    pub choose_per_seed: bool,
    pub above: Option<f64>,
    pub below: Option<f64>,
}

impl Layout {
    /// Reads a TOML file.
    pub fn read(path: &Path) -> Result<Self> {
        let parsed: Self = toml::from_str(&read_text(path)?)
            .map_err(|cause| Error::new(path, cause.to_string().trim_end()))?;
        let names = parsed
            .figures
            .iter()
            .map(|figure| &figure.name)
            .chain(parsed.tables.iter().map(|table| &table.name));
        let is_plain = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
        };
        match names.into_iter().find(|name| !is_plain(name)) {
            Some(name) => Err(Error::new(
                path,
                format_args!(
                    "each figure and table needs a `name` of letters, digits, - and _, not {name:?}"
                ),
            )),
            None => Ok(Self { path: path.into(), ..parsed }),
        }
    }

    /// The layout cut down to the figure or table called `name`, or to the claims for `claims`.
    pub fn only(mut self, name: &str) -> Result<Self> {
        self.figures.retain(|figure| figure.name == name);
        self.tables.retain(|table| table.name == name);
        self.claims.retain(|_| name == "claims");
        if self.is_general() {
            return Err(Error::new(
                &self.path,
                format_args!("has no figure or table called {name:?}"),
            ));
        }
        Ok(self)
    }

    pub(crate) fn is_general(&self) -> bool {
        self.figures.is_empty() && self.tables.is_empty() && self.claims.is_empty()
    }
}
