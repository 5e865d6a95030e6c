//! A spec in which ranges and lists span a space to search.

use serde::Deserialize;
use sor_train::spec::parse;
use sor_train::{Error, Result, Spec};
use toml::{Table, Value, toml};

use crate::template::{Template, layers};

/// `{ min = 0.1, max = 1.0, log = true }`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Range {
    min: f64,
    max: f64,
    #[serde(default)]
    log: bool,
}

#[derive(Clone, Debug)]
enum Dimension {
    Real(Range),
    Integer(Range),
    Choice(Vec<Value>),
}

/// The settings that [`tune`](crate::tune) may vary.
#[derive(Clone, Debug)]
pub struct Space {
    pub(crate) template: Template,
    dimensions: Vec<Dimension>,
}

fn is_open(value: &Value) -> bool {
    value.is_array() || value.is_table()
}

/// The settings that matter most in a layer, with wide ranges.
fn usual_ranges(layer: &Table) -> Table {
    match layer.get("kind").and_then(Value::as_str) {
        Some("esn") => toml! {
            leak = { min = 0.05, max = 1.0, log = true }
            input_scaling = { min = 0.01, max = 5.0, log = true }
            bias_scaling = { min = 0.02, max = 3.0, log = true }
            spectral_radius = { min = 0.0, max = 1.6 }
        },
        Some("sor") => {
            let mut ranges = toml! {
                leak = { min = 0.1, max = 1.0, log = true }
                beta = { min = 0.01, max = 4.0, log = true }
                sharpness = { min = 0.3, max = 20.0, log = true }
            };
            ranges.retain(|key, _| key != "sharpness" || !layer.contains_key("alpha"));
            ranges
        }
        Some("pool") => toml! { span = { min = 2.0, max = 200.0, log = true } },
        // Each further lag multiplies the number of a polynomial's terms.
        _ if layer.get("degree").and_then(Value::as_integer) > Some(1) => Table::new(),
        _ => toml! { lags = { min = 1, max = 64, log = true } },
    }
}

impl Space {
    /// The space of `document`. If it has no range or list, the usual settings that its layers
    /// leave out are searched, or all the usual settings if they leave out none.
    pub fn new(mut document: Table) -> Result<Self> {
        for keeps_given in [true, false] {
            if Template::new(document.clone(), is_open).slots.is_empty() {
                for layer in layers(&mut document) {
                    let ranges = usual_ranges(layer)
                        .into_iter()
                        .filter(|(key, _)| !(keeps_given && layer.contains_key(key)));
                    layer.extend(ranges.collect::<Vec<_>>());
                }
            }
        }
        let template = Template::new(document, is_open);
        if template.slots.is_empty() || template.varied().len() < template.slots.len() {
            return Err(Error::Spec(
                "a search needs a layer or a range, and one `seed` from which it draws its own"
                    .into(),
            ));
        }
        if let Some(key) = template
            .varied()
            .into_iter()
            .find(|key| ["forgetting", "interval", "washout"].contains(key))
        {
            return Err(Error::Spec(format!(
                "validation cannot tell which `{key}` is best; compare its values with a sweep"
            )));
        }
        let dimension = |slot: &crate::template::Slot| {
            dimension(&slot.key, &slot.options)
                .map_err(|cause| Error::Spec(format!("`{}`: {cause}", slot.name)))
        };
        let space = Self {
            dimensions: template.slots.iter().map(dimension).collect::<Result<_>>()?,
            template,
        };
        // Each end of each range must be a valid setting.
        for (dimension, end) in
            (0..space.size()).flat_map(|dimension| [(dimension, 0.0), (dimension, 1.0)])
        {
            let mut point = vec![0.5; space.size()];
            point[dimension] = end;
            space.spec(&point)?;
        }
        Ok(space)
    }

    /// The usual settings of the layers of `spec`, each in a range around its value there.
    pub fn around(spec: &Spec) -> Result<Self> {
        let mut document: Table = spec.to_toml().parse().expect("a spec is TOML");
        for layer in layers(&mut document) {
            for key in usual_ranges(layer).keys() {
                let value = layer
                    .get(key)
                    .and_then(|own| own.as_float().or(own.as_integer().map(|whole| whole as f64)))
                    .unwrap_or(0.0);
                let (min, max, log) = match key.as_str() {
                    _ if value == 0.0 => continue,
                    "spectral_radius" => ((value - 0.4).max(0.0), value + 0.4, false),
                    "leak" => (value / 5.0, (value * 5.0).min(1.0), true),
                    "lags" | "span" => ((value / 3.0).max(1.0), value * 3.0, true),
                    _ => (value / 6.0, value * 6.0, true),
                };
                layer.insert(key.clone(), toml! { min = min max = max log = log }.into());
            }
        }
        Self::new(document)
    }

    pub(crate) fn size(&self) -> usize {
        self.dimensions.len()
    }

    /// The settings at `point`, whose coordinates run from 0 to 1 over each range.
    pub(crate) fn values(&self, point: &[f64]) -> Vec<Value> {
        let along = |Range { min, max, log }, at: f64| {
            if log { min * (max / min).powf(at) } else { min + (max - min) * at }
        };
        let value = |(dimension, at): (&Dimension, &f64)| match (dimension, at.clamp(0.0, 1.0)) {
            (Dimension::Real(range), at) => {
                let rounded: f64 = format!("{:.2e}", along(*range, at)).parse().expect("a number");
                Value::Float(rounded.clamp(range.min, range.max))
            }
            (Dimension::Integer(range), at) => Value::Integer(along(*range, at).round() as i64),
            (Dimension::Choice(options), at) => {
                options[((at * options.len() as f64) as usize).min(options.len() - 1)].clone()
            }
        };
        self.dimensions.iter().zip(point).map(value).collect()
    }

    pub(crate) fn spec(&self, point: &[f64]) -> Result<Spec> {
        self.template.fill(&self.values(point))
    }
}

fn dimension(key: &str, options: &Value) -> std::result::Result<Dimension, String> {
    const COUNTS: [&str; 14] = [
        "rows",
        "units",
        "epochs",
        "lattice_columns",
        "lags",
        "degree",
        "repeat",
        "source",
        "copies",
        "dilation",
        "octaves",
        "spans",
        "width",
        "overlap",
    ];
    if let Value::Array(options) = options {
        return if options.is_empty() {
            Err("the list is empty".into())
        } else {
            Ok(Dimension::Choice(options.clone()))
        };
    }
    let range: Range = parse(options.clone())?;
    if !(range.min < range.max && (range.max - range.min).is_finite())
        || range.log && range.min <= 0.0
    {
        return Err("`min` must be below `max`, and above 0 with `log = true`".into());
    }
    Ok(if COUNTS.contains(&key) { Dimension::Integer(range) } else { Dimension::Real(range) })
}
