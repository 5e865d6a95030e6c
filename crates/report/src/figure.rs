//! A figure as plain data.

/// Red, green and blue.
pub(crate) type Color = [u8; 3];

pub(crate) const INK: Color = [40, 40, 40];
pub(crate) const GREY: Color = [150, 150, 150];

/// Okabe and Ito's colours, which colour-blind readers can tell apart, and some more.
const PALETTE: [Color; 12] = [
    [0, 114, 178],
    [213, 94, 0],
    [0, 158, 115],
    [204, 121, 167],
    [230, 159, 0],
    [86, 180, 233],
    [110, 70, 160],
    [140, 86, 75],
    [160, 160, 0],
    [90, 90, 90],
    [170, 20, 60],
    [130, 210, 120],
];

pub(crate) fn color(index: usize) -> Color {
    PALETTE[index % PALETTE.len()]
}

pub(crate) fn mix(from: Color, to: Color, share: f64) -> Color {
    let share = if share.is_nan() { 0.0 } else { share.clamp(0.0, 1.0) };
    [0, 1, 2].map(|k| (f64::from(from[k]) * (1.0 - share) + f64::from(to[k]) * share).round() as u8)
}

/// From white at 0 to `color` at 1.
pub(crate) fn tint(color: Color, share: f64) -> Color {
    mix([255; 3], color, share)
}

/// From blue at 0 through green and amber to red at 1, for series that have an order.
pub(crate) fn ramp(share: f64) -> Color {
    const STOPS: [Color; 5] =
        [[40, 50, 160], [0, 150, 200], [0, 158, 90], [235, 160, 0], [200, 30, 30]];
    let at = share.clamp(0.0, 1.0) * 4.0;
    let stop = (at as usize).min(3);
    mix(STOPS[stop], STOPS[stop + 1], at - stop as f64)
}

pub(crate) type Point = (f64, f64);

/// Something drawn in a panel. A point that is not finite is left out, and breaks a line.
#[derive(Clone, Debug)]
pub(crate) enum Mark {
    Line(Vec<Point>, Color),
    Dots(Vec<Point>, Color),
    /// Solid dots, for means.
    Knots(Vec<Point>, Color),
    /// The area between a lower and an upper line.
    Band(Vec<Point>, Vec<Point>, Color),
    /// A box between two corners, with text in it.
    Tile(Point, Point, Color, String),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Axis {
    pub label: String,
    pub log: bool,
    /// Whether the values are times on the wall clock, in microseconds since 1970.
    pub dated: bool,
    /// Names for the positions 0, 1, 2 and so on.
    pub categories: Vec<String>,
    pub hidden: bool,
}

impl Axis {
    pub fn new(label: impl Into<String>) -> Self {
        Self { label: label.into(), ..Self::default() }
    }

    pub fn hidden() -> Self {
        Self { hidden: true, ..Self::default() }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Panel {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    pub marks: Vec<Mark>,
    /// Its share of its row's width, if not an even one.
    pub weight: Option<f64>,
}

/// Rows of panels under a legend.
#[derive(Clone, Debug, Default)]
pub struct Figure {
    pub(crate) legend: Vec<(String, Color)>,
    pub(crate) rows: Vec<Vec<Panel>>,
    /// The height of each row, in pixels.
    pub(crate) row_height: u32,
}

impl Figure {
    /// `panels` in rows of `columns`.
    pub(crate) fn new(
        panels: Vec<Panel>,
        columns: usize,
        row_height: u32,
        legend: Vec<(String, Color)>,
    ) -> Self {
        Self {
            legend,
            rows: panels.chunks(columns.max(1)).map(<[_]>::to_vec).collect(),
            row_height,
        }
    }
}
