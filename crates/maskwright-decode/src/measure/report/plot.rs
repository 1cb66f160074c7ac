//! Estimates against one variable, drawn as SVG with their intervals.

use plotters::prelude::*;

use crate::measure::Estimate;

const SIZE: (u32, u32) = (820, 400);
const LEGEND_WIDTH: u32 = 210;
const FONT: &str = "sans-serif";
/// Okabe and Ito's colours, which stay apart for colour-blind readers.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];

/// The horizontal axis, with its label.
#[derive(Clone, Debug)]
pub enum Axis {
    Linear(&'static str),
    Logarithmic(&'static str),
    /// Position `i` is the `i`th name, and points are not joined.
    Names(Vec<String>),
}

#[derive(Clone, Debug)]
pub struct Plot {
    pub title: String,
    horizontal: Axis,
    vertical: &'static str,
    series: Vec<(String, Vec<(f64, Estimate)>)>,
}

impl Plot {
    pub fn new(title: &str, horizontal: Axis, vertical: &'static str) -> Self {
        Self { title: title.into(), horizontal, vertical, series: Vec::new() }
    }

    /// Adds a series, without the points that have no finite place.
    pub fn with(mut self, name: &str, points: impl IntoIterator<Item = (f64, Estimate)>) -> Self {
        let is_logarithmic = matches!(self.horizontal, Axis::Logarithmic(_));
        let placed =
            points.into_iter().map(|(x, y)| (if is_logarithmic { x.log10() } else { x }, y));
        let mut points: Vec<_> =
            placed.filter(|(x, y)| x.is_finite() && y.value.is_finite()).collect();
        points.sort_by(|left, right| left.0.total_cmp(&right.0));
        self.series.push((name.into(), points));
        self
    }

    /// `None` if there is nothing to draw.
    pub fn to_svg(&self) -> Option<String> {
        let points = || self.series.iter().flat_map(|series| &series.1);
        let horizontal = match &self.horizontal {
            Axis::Names(names) => -0.5..names.len() as f64 - 0.5,
            _ => padded(points().map(|point| point.0))?,
        };
        let vertical = padded(points().flat_map(|(_, y)| [y.low, y.value, y.high]))?;
        let mut svg = String::new();
        self.draw(&mut svg, horizontal, vertical).ok()?;
        Some(svg)
    }

    fn draw(
        &self,
        svg: &mut String,
        horizontal: std::ops::Range<f64>,
        vertical: std::ops::Range<f64>,
    ) -> Result<(), Box<dyn std::error::Error>> {
        let page = SVGBackend::with_string(svg, SIZE).into_drawing_area();
        page.fill(&WHITE)?;
        let has_legend = self.series.len() > 1;
        let (area, legend) =
            page.split_horizontally(SIZE.0 - if has_legend { LEGEND_WIDTH } else { 1 });
        let mut chart = ChartBuilder::on(&area)
            .caption(&self.title, (FONT, 20))
            .margin(14)
            .x_label_area_size(44)
            .y_label_area_size(62)
            .build_cartesian_2d(horizontal, vertical.clone())?;
        let (label, ticks) = match &self.horizontal {
            Axis::Linear(label) | Axis::Logarithmic(label) => (*label, 9),
            Axis::Names(names) => ("", names.len() + 1),
        };
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.08))
            .label_style((FONT, 15))
            .x_labels(ticks)
            .x_label_formatter(&|x| self.tick(*x))
            .y_labels(8)
            .y_label_formatter(&|y| short(*y))
            .x_desc(label)
            .y_desc(self.vertical)
            .draw()?;

        for (index, (name, points)) in self.series.iter().enumerate() {
            let colour = COLOURS[index % COLOURS.len()];
            let mut shift = 0.0;
            if matches!(self.horizontal, Axis::Names(_)) {
                shift = 0.12 * (index as f64 - (self.series.len() - 1) as f64 / 2.0);
            } else {
                let line = points.iter().map(|(x, y)| (*x, y.value));
                chart.draw_series(LineSeries::new(line, colour.stroke_width(2)))?;
            }
            chart.draw_series(points.iter().map(|(x, y)| {
                let (low, high) = (y.low.max(vertical.start), y.high.min(vertical.end));
                ErrorBar::new_vertical(x + shift, low, y.value, high, colour.filled(), 6)
            }))?;
            if has_legend {
                let top = 56 + 24 * index as i32;
                legend.draw(&Circle::new((6, top + 6), 5, colour.filled()))?;
                legend.draw(&Text::new(name.as_str(), (18, top), (FONT, 15)))?;
            }
        }
        Ok(page.present()?)
    }

    fn tick(&self, x: f64) -> String {
        match &self.horizontal {
            Axis::Linear(_) => short(x),
            Axis::Logarithmic(_) if x < -3.0 => format!("{:.0e}", 10_f64.powf(x)),
            Axis::Logarithmic(_) => short(format!("{:.1e}", 10_f64.powf(x)).parse().unwrap_or(0.0)),
            Axis::Names(names) if (x - x.round()).abs() < 1e-6 => {
                names.get(x.round() as usize).cloned().unwrap_or_default()
            }
            Axis::Names(_) => String::new(),
        }
    }
}

/// A tick's number without trailing zeros.
fn short(value: f64) -> String {
    ((value * 1e4).round() / 1e4 + 0.0).to_string()
}

/// A range a little wider than the finite values.
fn padded(values: impl Iterator<Item = f64> + Clone) -> Option<std::ops::Range<f64>> {
    let finite = values.filter(|value| value.is_finite());
    let (least, most) = (finite.clone().reduce(f64::min)?, finite.reduce(f64::max)?);
    let margin = (0.05 * (most - least)).max(0.001 * most.abs().max(1.0));
    Some(least - margin..most + margin)
}
