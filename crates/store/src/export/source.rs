//! A C file in the making, and what it will cost on a device.

use std::collections::BTreeSet;
use std::fmt::Write;

/// About the bytes of Thumb-2 code that one generated statement takes.
const STATEMENT: usize = 48;

/// Some hand-written C, in the order that a file needs it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Routine {
    Base,
    Clean,
    Scale,
    View,
    Squash,
    Esn,
    Sor,
    Delay,
    Pool,
    Whole,
    Novelty,
    History,
    Gauge,
    Highest,
    Probabilities,
    Decide,
    Quantile,
    Alarm,
}

impl Routine {
    /// Its text, and a bound on the bytes of Thumb-2 code that it compiles to.
    fn code(self) -> (&'static str, usize) {
        match self {
            Self::Base => (include_str!("c/base.c"), 400),
            Self::Clean => (include_str!("c/clean.c"), 400),
            Self::Scale => (include_str!("c/scale.c"), 200),
            Self::View => (include_str!("c/view.c"), 300),
            Self::Squash => (include_str!("c/squash.c"), 200),
            Self::Esn => (include_str!("c/esn.c"), 400),
            Self::Sor => (include_str!("c/sor.c"), 400),
            Self::Delay => (include_str!("c/delay.c"), 250),
            Self::Pool => (include_str!("c/pool.c"), 700),
            Self::Whole => (include_str!("c/whole.c"), 700),
            Self::Novelty => (include_str!("c/novelty.c"), 700),
            Self::History => (include_str!("c/history.c"), 8000),
            Self::Gauge => (include_str!("c/gauge.c"), 700),
            Self::Highest => (include_str!("c/highest.c"), 100),
            Self::Probabilities => (include_str!("c/probabilities.c"), 350),
            Self::Decide => (include_str!("c/decide.c"), 500),
            Self::Quantile => (include_str!("c/quantile.c"), 1900),
            Self::Alarm => (include_str!("c/alarm.c"), 600),
        }
    }
}

/// The type of an array's items.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Item {
    /// `float`, or `double` in a model whose states are `f64`.
    Real,
    Double,
    Index,
}

/// What an exported model takes of a device.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Footprint {
    /// The bytes of its constants and, roughly, of its code. The C library's functions are not counted.
    pub flash: usize,
    /// The bytes of its state, which is also all the room that it works in.
    pub ram: usize,
    /// The multiply-adds of a step.
    pub multiply_adds: usize,
    /// A step's calls of `tanh`, `exp` and the like.
    pub functions: usize,
}

#[derive(Default)]
pub(super) struct Source {
    pub is_double: bool,
    /// Without this, the arrays are only measured.
    pub writes_values: bool,
    pub cost: Footprint,
    /// The parts of the file, in order.
    pub macros: String,
    pub types: String,
    pub fields: String,
    pub declarations: String,
    pub arrays: String,
    pub routines: BTreeSet<Routine>,
    pub functions: String,
}

/// A `double` in C.
pub(super) fn literal(value: f64) -> String {
    match value {
        f64::INFINITY => "INFINITY".into(),
        f64::NEG_INFINITY => "-INFINITY".into(),
        _ if value.is_nan() => "NAN".into(),
        _ => format!("{value:?}"),
    }
}

/// `text` as a string in C, in which nothing can end the string, the line or a comment.
pub(super) fn string(text: &str) -> String {
    let escaped = |byte: u8| match byte {
        b'"' | b'\\' | b'?' | b'*' | ..b' ' | 0x7f.. => format!("\\{byte:03o}"),
        _ => char::from(byte).into(),
    };
    format!("\"{}\"", text.bytes().map(escaped).collect::<String>())
}

impl Source {
    fn describe(&self, item: Item) -> (&'static str, usize) {
        match item {
            Item::Real => ("net_real", if self.is_double { 8 } else { 4 }),
            Item::Double => ("double", 8),
            Item::Index => ("unsigned short", 2),
        }
    }

    /// A `net_real` in C.
    pub fn real(&self, value: f64) -> String {
        let narrow = value as f32;
        match narrow {
            _ if self.is_double => literal(value),
            _ if narrow.is_normal() => format!("{narrow:?}f"),
            _ if narrow.is_finite() => "0".into(),
            _ => literal(narrow.into()),
        }
    }

    pub fn define(&mut self, name: &str, value: impl std::fmt::Display) {
        writeln!(self.macros, "#define NET_{name} {value}").expect("text grows");
    }

    /// Adds a constant array, and returns how to name it. One with no values is a null pointer.
    pub fn array(
        &mut self,
        item: Item,
        name: &str,
        values: impl IntoIterator<Item = f64>,
    ) -> String {
        let ((kind, bytes), values) = (self.describe(item), Vec::from_iter(values));
        self.cost.flash += (bytes * values.len()).next_multiple_of(8);
        if values.is_empty() {
            return "0".into();
        }
        if self.writes_values {
            let text = |&value: &f64| match item {
                Item::Real => self.real(value),
                Item::Double => literal(value),
                Item::Index => value.to_string(),
            };
            let line = |values: &[f64]| Vec::from_iter(values.iter().map(text)).join(", ");
            let lines = Vec::from_iter(
                values
                    .chunks(match kind {
                        "double" => 4,
                        _ => 28 / bytes,
                    })
                    .map(line),
            )
            .join(",\n    ");
            self.arrays += &format!(
                "static const {kind} net_{name}[{}] = {{\n    {lines}\n}};\n",
                values.len()
            );
        }
        format!("net_{name}")
    }

    /// Adds a constant of a routine's `struct`, and returns a pointer to it.
    pub fn settings(&mut self, kind: &str, name: &str, fields: &[(&str, String)]) -> String {
        let each =
            Vec::from_iter(fields.iter().map(|(field, value)| format!(".{field} = {value}")));
        self.functions += &format!(
            "static const net_{kind} net_{name} = {{\n    {}\n}};\n",
            Vec::from_iter(each.chunks(4).map(|line| line.join(", "))).join(",\n    ")
        );
        self.cost.flash += 8 + fields.len() * self.describe(Item::Real).1;
        format!("&net_{name}")
    }

    /// Adds an array to the state. Each is a multiple of 8 bytes, so that the `struct` has no padding.
    pub fn room(&mut self, item: Item, name: &str, count: usize) {
        let (kind, bytes) = self.describe(item);
        let count = count.max(1).next_multiple_of(8 / bytes);
        self.field(&format!("{kind} {name}[{count}]"), count * bytes);
    }

    pub fn field(&mut self, declaration: &str, bytes: usize) {
        self.fields += &format!("    {declaration};\n");
        self.cost.ram += bytes;
    }

    /// Adds a function. Its `lines` are indented by their braces.
    pub fn function(&mut self, head: &str, lines: &[String]) {
        let mut depth = 1;
        self.functions += &format!("\n{head} {{\n");
        for line in lines {
            depth -= usize::from(line.starts_with('}'));
            self.functions += &format!("{}{line}\n", "    ".repeat(depth));
            depth += usize::from(line.ends_with('{'));
        }
        self.functions += "}\n\n";
        self.cost.flash += STATEMENT
            * lines.iter().filter(|line| line.len() > 1 && !line.starts_with("/*")).count();
    }

    /// The text of the routines that are used, whose size it adds to the cost.
    pub fn link(&mut self) -> String {
        self.cost.flash += self.routines.iter().map(|own| own.code().1).sum::<usize>();
        Vec::from_iter(self.routines.iter().map(|own| own.code().0)).join("\n")
    }
}
