//! Draws a figure as SVG.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::Color as _;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use sor_series::Cell;

use crate::figure::{Axis, Color, Figure, INK, Mark, Panel, Point};

const WIDTH: u32 = 900;
/// Plotters places everything on whole units, so a pixel is made several units wide.
const ZOOM: u32 = 3;
const LEGEND_LINE: u32 = 22;
/// About how wide a character of text is, in pixels.
const CHARACTER: u32 = 7;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), Box<dyn std::error::Error>>;

fn rgb([red, green, blue]: Color) -> RGBColor {
    RGBColor(red, green, blue)
}

fn font(pixels: u32) -> TextStyle<'static> {
    ("sans-serif", pixels * ZOOM * 5 / 4).into_font().color(&rgb(INK))
}

/// Text that XML can hold, kept short. Plotters escapes the markup characters.
fn plain(text: &str, most: usize) -> String {
    let mut short: String = text
        .chars()
        .take(most)
        .map(|c| if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') { ' ' } else { c })
        .collect();
    short.extend(text.chars().nth(most).map(|_| '…'));
    short
}

impl Figure {
    /// The figure as a document of its own, which needs no font files or scripts.
    pub fn to_svg(&self) -> String {
        let entries = self.legend_places();
        let top = entries.last().map_or(0, |&(_, y)| y + LEGEND_LINE);
        let height = top + self.row_height * self.rows.len() as u32 + 4;
        let mut svg = String::new();
        {
            let root = SVGBackend::with_string(&mut svg, (WIDTH * ZOOM, height * ZOOM))
                .into_drawing_area();
            self.draw(&root, &entries, top).expect("drawing into a string cannot fail");
        }
        let size = |zoom: u32| format!("width=\"{}\" height=\"{}\"", WIDTH * zoom, height * zoom);
        svg.replacen(&size(ZOOM), &size(1), 1)
    }

    /// Where each entry of the legend starts, in pixels.
    fn legend_places(&self) -> Vec<(u32, u32)> {
        let (mut x, mut y) = (60, 4);
        let place = |(name, _): &(String, Color)| {
            let width = 34 + CHARACTER * plain(name, 30).chars().count() as u32;
            if x + width > WIDTH {
                (x, y) = (60, y + LEGEND_LINE);
            }
            x += width;
            (x - width, y)
        };
        self.legend.iter().map(place).collect()
    }

    fn draw(&self, root: &Area, entries: &[(u32, u32)], top: u32) -> Drawn {
        root.fill(&WHITE)?;
        for ((name, color), &(x, y)) in self.legend.iter().zip(entries) {
            let at =
                |right: u32, down: u32| (((x + right) * ZOOM) as i32, ((y + down) * ZOOM) as i32);
            root.draw(&Rectangle::new([at(0, 5), at(11, 16)], rgb(*color).filled()))?;
            root.draw_text(
                &plain(name, 30),
                &font(13).pos(Pos::new(HPos::Left, VPos::Center)),
                at(16, 11),
            )?;
        }
        let columns = self.rows.first().map_or(1, Vec::len);
        for (index, row) in (0..).zip(&self.rows) {
            let weights = row.iter().map(|panel| panel.weight.unwrap_or(1.0));
            let total = weights.clone().sum::<f64>() + (columns - row.len()) as f64;
            let mut left = 0;
            for (panel, weight) in row.iter().zip(weights) {
                let width = (f64::from(WIDTH * ZOOM) * weight / total) as u32;
                draw_panel(
                    &root.clone().shrink(
                        (left, (top + index * self.row_height) * ZOOM),
                        (width, self.row_height * ZOOM),
                    ),
                    panel,
                )?;
                left += width;
            }
        }
        Ok(root.present()?)
    }
}

impl Axis {
    fn place(&self, value: f64) -> f64 {
        if self.log { value.log10() } else { value }
    }

    fn range(&self, values: impl Iterator<Item = f64>, margin: f64) -> Range<f64> {
        if !self.categories.is_empty() {
            return -0.5..self.categories.len() as f64 - 0.5;
        }
        let (low, high) = values
            .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), v| (low.min(v), high.max(v)));
        match high - low {
            span if span > 1e-9 * high.abs() && span > 1e-100 => {
                low - margin * span..high + margin * span
            }
            span if span >= 0.0 => low - 0.5 - 0.01 * low.abs()..high + 0.5 + 0.01 * high.abs(),
            _ => 0.0..1.0,
        }
    }

    /// Where the ticks go, with about `room` of them fitting.
    fn ticks(&self, range: &Range<f64>, room: usize) -> Vec<f64> {
        if !self.categories.is_empty() {
            return (0..self.categories.len())
                .step_by(self.categories.len().div_ceil(3 * room))
                .map(|k| k as f64)
                .collect();
        }
        if self.dated {
            return crate::dates::ticks(range, room * 2 / 3);
        }
        if !self.log {
            return plotters::coord::types::RangedCoordf64::from(range.clone()).key_points(room);
        }
        let within = |mantissas: &[f64]| -> Vec<f64> {
            let all = (range.start.floor() as i32..=range.end as i32)
                .flat_map(|decade| mantissas.iter().map(move |m| f64::from(decade) + m.log10()));
            all.filter(|tick| range.contains(tick)).collect()
        };
        let fitting = [
            &[1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0][..],
            &[1.0, 2.0, 3.0, 5.0, 7.0],
            &[1.0, 2.0, 5.0],
            &[1.0, 3.0],
        ]
        .map(within)
        .into_iter()
        .find(|ticks| ticks.len() <= room);
        fitting.unwrap_or_else(|| {
            within(&[1.0])
                .chunks(within(&[1.0]).len().div_ceil(room).max(1))
                .map(|ticks| ticks[0])
                .collect()
        })
    }

    fn tick_label(&self, at: f64, range: &Range<f64>) -> String {
        match self.categories.get(at as usize) {
            Some(name) => plain(name, 24),
            None if self.dated => crate::dates::label(at, range),
            None if self.log => {
                Cell::from(format!("{:.2e}", 10f64.powf(at)).parse::<f64>().ok()).to_string()
            }
            None => format!("{at:.8e}").parse::<f64>().map_or(String::new(), |at| {
                if (1e-4..1e7).contains(&at.abs()) || at == 0.0 {
                    format!("{}", at + 0.0)
                } else {
                    format!("{at:e}")
                }
            }),
        }
    }
}

fn points(mark: &Mark) -> Vec<Point> {
    match mark {
        Mark::Line(points, _) | Mark::Dots(points, _) | Mark::Knots(points, _) => points.clone(),
        Mark::Band(lower, upper, _) => lower.iter().chain(upper.iter().rev()).copied().collect(),
        Mark::Tile(from, to, ..) => vec![*from, *to],
    }
}

fn draw_panel(area: &Area, panel: &Panel) -> Drawn {
    let placed = |mark: &Mark| -> Vec<Point> {
        points(mark).into_iter().map(|(x, y)| (panel.x.place(x), panel.y.place(y))).collect()
    };
    let finite = |point: &Point| point.0.abs() < 1e100 && point.1.abs() < 1e100;
    let all: Vec<Point> = panel.marks.iter().flat_map(placed).filter(finite).collect();
    let has_dots = panel.marks.iter().any(|mark| matches!(mark, Mark::Dots(..) | Mark::Knots(..)));
    let x = panel.x.range(all.iter().map(|point| point.0), if has_dots { 0.03 } else { 0.0 });
    let y = panel.y.range(all.iter().map(|point| point.1), if panel.y.hidden { 0.0 } else { 0.05 });

    let gutter = |axis: &Axis, ticks: u32| {
        ZOOM * if axis.hidden { 0 } else { ticks + if axis.label.is_empty() { 0 } else { 18 } }
    };
    let names = panel
        .y
        .categories
        .iter()
        .map(|name| 10 + CHARACTER * plain(name, 24).chars().count() as u32)
        .max();
    let left = if panel.y.hidden && !panel.x.hidden {
        64 * ZOOM
    } else {
        gutter(&panel.y, names.unwrap_or(0).max(46))
    };
    let top = ZOOM * if panel.title.is_empty() { 6 } else { 24 };
    let mut chart = ChartBuilder::on(area);
    chart
        .margin_top(top)
        .margin_right(14 * ZOOM)
        .margin_left(left + 4 * ZOOM)
        .margin_bottom(gutter(&panel.x, 20) + 4 * ZOOM);
    let mut chart = chart.build_cartesian_2d(x.clone(), y.clone())?;
    let origin = area.get_base_pixel();
    let spec = chart.as_coord_spec().clone();
    let pixel =
        |point: Point| (spec.translate(&point).0 - origin.0, spec.translate(&point).1 - origin.1);
    draw_axes(area, panel, (&x, &y), pixel)?;

    for mark in &panel.marks {
        let all = placed(mark);
        let known: Vec<Point> = all.iter().copied().filter(finite).collect();
        match mark {
            Mark::Line(_, color) => {
                let stretches =
                    all.split(|point| !finite(point)).filter(|stretch| stretch.len() > 1);
                chart.draw_series(
                    stretches.map(|stretch| {
                        PathElement::new(stretch, rgb(*color).stroke_width(ZOOM + 1))
                    }),
                )?
            }
            Mark::Dots(_, color) => chart.draw_series(
                known
                    .iter()
                    .map(|&at| Circle::new(at, 2 * ZOOM + 1, rgb(*color).mix(0.45).filled())),
            )?,
            Mark::Knots(_, color) => chart.draw_series(
                known.iter().map(|&at| Circle::new(at, 2 * ZOOM + 1, rgb(*color).filled())),
            )?,
            Mark::Band(.., color) => {
                chart.draw_series([Polygon::new(known, rgb(*color).mix(0.22).filled())])?
            }
            Mark::Tile(.., color, text) if known.len() == 2 => {
                chart.draw_series([Rectangle::new([known[0], known[1]], rgb(*color).filled())])?;
                let dark = color.iter().map(|&part| u32::from(part)).sum::<u32>() < 380;
                let style = font(11)
                    .color(if dark { &WHITE } else { &BLACK })
                    .pos(Pos::new(HPos::Center, VPos::Center));
                let centre = ((known[0].0 + known[1].0) / 2.0, (known[0].1 + known[1].1) / 2.0);
                chart.draw_series(
                    (!text.is_empty()).then(|| Text::new(plain(text, 8), centre, style)),
                )?
            }
            Mark::Tile(..) => continue,
        };
    }
    Ok(())
}

fn draw_axes(
    area: &Area,
    panel: &Panel,
    (x, y): (&Range<f64>, &Range<f64>),
    pixel: impl Fn(Point) -> (i32, i32),
) -> Drawn {
    let zoom = ZOOM as i32;
    let ((left, bottom), (right, top)) = (pixel((x.start, y.start)), pixel((x.end, y.end)));
    let text = |text: &str, size, (across, down), at| match text {
        "" => Ok(()),
        text => area.draw_text(&plain(text, 70), &font(size).pos(Pos::new(across, down)), at),
    };
    let rule = |from, to, shade| {
        area.draw(&PathElement::new([from, to], RGBColor(shade, shade, shade).stroke_width(ZOOM)))
    };
    text(&panel.title, 13, (HPos::Left, VPos::Center), (left, top - 11 * zoom))?;
    if !panel.x.hidden {
        for tick in panel.x.ticks(x, ((right - left) / zoom / 60).max(3) as usize) {
            let at = pixel((tick, y.start)).0;
            rule((at, bottom), (at, bottom + 4 * zoom), 150)?;
            text(
                &panel.x.tick_label(tick, x),
                11,
                (HPos::Center, VPos::Center),
                (at, bottom + 13 * zoom),
            )?;
        }
        rule((left, bottom), (right, bottom), 150)?;
        text(
            &panel.x.label,
            12,
            (HPos::Center, VPos::Center),
            ((left + right) / 2, bottom + 30 * zoom),
        )?;
    }
    if !panel.y.hidden {
        for tick in panel.y.ticks(y, ((bottom - top) / zoom / 22).clamp(4, 9) as usize) {
            let at = pixel((x.start, tick)).1;
            rule((left, at), (right, at), 232)?;
            text(
                &panel.y.tick_label(tick, y),
                11,
                (HPos::Right, VPos::Center),
                (left - 5 * zoom, at),
            )?;
        }
        let upright =
            font(12).transform(FontTransform::Rotate270).pos(Pos::new(HPos::Center, VPos::Center));
        area.draw_text(&plain(&panel.y.label, 40), &upright, (12 * zoom, (top + bottom) / 2))?;
    }
    Ok(())
}
