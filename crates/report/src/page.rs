//! A report, and its forms: HTML, Markdown and text.

use std::fmt;
use std::path::{Path, PathBuf};

use sor_series::{Records, Result};
use sor_table::Table;

use crate::{Figure, Layout, views};

const STYLE: &str = "\
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 900px; margin: 2em auto; padding: 0 1em; }
h2 { font-size: 1.15em; margin: 2em 0 0.3em; }
p { color: #444; margin: 0.3em 0 0.8em; }
svg { max-width: 100%; height: auto; }
div { overflow-x: auto; }
table { border-collapse: collapse; font-size: 0.85em; margin: 0.8em 0; font-variant-numeric: tabular-nums; }
th, td { text-align: left; vertical-align: top; padding: 0.25em 1em 0.25em 0; border-bottom: 1px solid #ddd; }
th { border-color: #888; }";

/// A titled part of a report.
#[derive(Clone, Debug, Default)]
pub struct Section {
    /// A name that is unique in the report and safe as a file's.
    pub name: String,
    /// Its heading.
    pub title: String,
    /// What it shows, in words.
    pub text: String,
    /// Its figure, if it has one.
    pub figure: Option<Figure>,
    /// Its tables.
    pub tables: Vec<Records>,
}

impl Section {
    pub(crate) fn new(name: &str, title: impl Into<String>, text: &str) -> Self {
        Self { name: name.into(), title: title.into(), text: text.into(), ..Self::default() }
    }

    pub(crate) fn showing(self, figure: Figure) -> Self {
        Self { figure: Some(figure), ..self }
    }

    pub(crate) fn listing(self, tables: Vec<Records>) -> Self {
        Self { tables, ..self }
    }
}

/// Figures and tables of some files.
#[derive(Clone, Debug)]
pub struct Report {
    title: String,
    text: String,
    /// Its parts, in order.
    pub sections: Vec<Section>,
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}

impl Report {
    /// Draws the files at `paths`.
    pub fn new(paths: &[PathBuf], layout: &Layout) -> Result<Self> {
        let mut sections = views::sections(paths, layout)?;
        for index in 0..sections.len() {
            let (earlier, rest) = sections.split_at_mut(index);
            let numbered = (1..).map(|n| {
                if n == 1 { rest[0].name.clone() } else { format!("{}-{n}", rest[0].name) }
            });
            rest[0].name = numbered
                .into_iter()
                .find(|name| earlier.iter().all(|other| other.name != *name))
                .unwrap_or_default();
        }
        Ok(Self {
            title: layout.title.clone().unwrap_or_else(|| "Report".into()),
            text: layout.text.clone(),
            sections,
        })
    }

    /// Draws the anomaly scores at `path` over the `data` that they are of, and lists its most unusual `stretches`.
    pub fn of_scan(path: &Path, data: Table, stretches: Records) -> Result<Self> {
        let name = sor_table::short_name(path);
        let (mut sections, _) =
            views::predictions::sections(&Table::open(path)?, &name, &[(name.clone(), data)])?;
        let listed = Section::new("stretches", format!("{name}: the most unusual stretches"), "")
            .listing(vec![stretches]);
        sections.insert(1.min(sections.len()), listed);
        Ok(Self { title: "Scan".into(), text: String::new(), sections })
    }

    /// One page that needs no other file.
    pub fn to_html(&self) -> String {
        let paragraph = |text: &str| {
            if text.is_empty() { String::new() } else { format!("<p>{}</p>\n", escape(text)) }
        };
        let row = |tag: &str, cells: Vec<String>| {
            format!(
                "<tr>{}</tr>\n",
                cells
                    .iter()
                    .map(|cell| format!("<{tag}>{}</{tag}>", escape(cell)))
                    .collect::<String>()
            )
        };
        let title = escape(&self.title);
        let mut html = format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{title}</title>\n<style>\n{STYLE}\n</style>\n<h1>{title}</h1>\n{}",
            paragraph(&self.text)
        );
        for section in &self.sections {
            html += &format!(
                "<h2 id=\"{}\">{}</h2>\n{}",
                escape(&section.name),
                escape(&section.title),
                paragraph(&section.text)
            );
            html.extend(section.figure.as_ref().map(Figure::to_svg));
            for table in &section.tables {
                let rows = table
                    .texts()
                    .into_iter()
                    .enumerate()
                    .map(|(index, cells)| row(if index == 0 { "th" } else { "td" }, cells));
                html += &format!("<div><table>\n{}</table></div>\n", rows.collect::<String>());
            }
        }
        html + "</html>\n"
    }

    /// The tables alone, as Markdown.
    pub fn to_markdown(&self) -> String {
        let cell = |text: &String| {
            let escaped =
                |c: char| if "\\|`*[]<&".contains(c) { format!("\\{c}") } else { c.to_string() };
            text.chars().map(escaped).collect::<String>()
        };
        let table = |table: &Records| {
            let mut lines: Vec<_> = table
                .texts()
                .iter()
                .map(|cells| {
                    format!("| {} |\n", cells.iter().map(cell).collect::<Vec<_>>().join(" | "))
                })
                .collect();
            lines.insert(1, format!("|{}\n", "---|".repeat(table.texts()[0].len())));
            lines.concat()
        };
        self.sections
            .iter()
            .flat_map(|section| &section.tables)
            .map(table)
            .collect::<Vec<_>>()
            .join("\n")
    }
}

/// The tables alone, under their titles.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for section in self.sections.iter().filter(|section| !section.tables.is_empty()) {
            writeln!(f, "{}", section.title.replace(char::is_control, " "))?;
            section.tables.iter().try_for_each(|table| writeln!(f, "{table}"))?;
        }
        Ok(())
    }
}
