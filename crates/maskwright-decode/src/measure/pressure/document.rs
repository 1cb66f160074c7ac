//! A pressure curve as a report.

use super::{Point, Pressure};
use crate::measure::estimate::{number, percent};
use crate::measure::report::{Axis, Plot, quoted};
use crate::measure::{Document, Estimate, Report};

const ROWS: usize = 11;
const PLOTTED_COMPONENTS: usize = 7;

impl Report for Pressure {
    fn document(&self) -> Document {
        let mut document = Document::new(match self.exact {
            true => "Pressure, exact".to_owned(),
            false => format!("Pressure, estimated from {} outputs", self.samples),
        });
        document.lead(format!(
            "The push, −Λ′(0), is {} nats. The bias of local normalisation, Λ(1) − Λ′(0), is {}.",
            self.push, self.bias
        ));
        let effective = |point: &Point| match self.exact {
            true => percent(point.effective_share),
            false => number(point.effective_share * self.samples as f64),
        };
        document.table(
            ["β", "Λ", "Λ′", "Λ″", "effective samples"],
            self.points.iter().step_by(self.points.len().div_ceil(ROWS)).map(|point| {
                let [pressure, slope, curvature] =
                    [point.pressure, point.slope, point.curvature].map(|each| each.to_string());
                [number(point.beta), pressure, slope, curvature, effective(point)]
            }),
        );
        let mut plot = |title, label, value: fn(&Point) -> Estimate| {
            let points = self.points.iter().map(|point| (point.beta, value(point)));
            document.plot(Plot::new(title, Axis::Linear("β"), label).with("", points));
        };
        plot("Pressure", "Λ", |point| point.pressure);
        plot("Slope: the mean of log W", "Λ′", |point| point.slope);
        plot("Curvature: the variance of log W", "Λ″", |point| point.curvature);
        plot("Effective sample size", "share of the samples", |point| {
            Estimate::exact(point.effective_share)
        });
        if let Some((lower, upper)) = self.log_valid_bounds {
            document.text(format!(
                "For certain, Λ(1) is from {} to {}.",
                number(lower),
                number(upper)
            ));
        }
        if !self.exact {
            document.note(
                "Brackets are 95% bootstrap intervals. The estimate of Λ reads low, and its interval \
                 is too narrow where few samples are effective. Outputs of finite length can show a \
                 peak in Λ″, but cannot prove a phase transition.",
            );
        } else if !self.components.is_empty() {
            self.describe_components(&mut document);
        }
        document
    }
}

impl Pressure {
    fn describe_components(&self, document: &mut Document) {
        document.heading("Pressure for each token of a long output");
        let betas = || self.points.iter().map(|point| point.beta);
        let last = self.points.len() - 1;
        let [first_column, last_column] =
            [0, last].map(|index| format!("at β = {}", self.points[index].beta));
        document.table(
            ["component after", "states", &first_column, &last_column],
            self.components.iter().map(|each| {
                let [first, last] = [0, last].map(|index| each.pressures[index].to_string());
                [quoted(&each.after), each.states.to_string(), first, last]
            }),
        );
        let name = |index: usize| format!("after {}", quoted(&self.components[index].after));
        if self.kinks.is_empty() {
            document.text("One component is the strongest at each of these β, so no kink shows.");
        }
        for kink in &self.kinks {
            document.text(format!(
                "Kink at β = {}: the component {} overtakes the one {}, and the slope jumps from {} to {}.",
                number(kink.beta),
                name(kink.components.1),
                name(kink.components.0),
                number(kink.slopes.0),
                number(kink.slopes.1)
            ));
        }
        let mut plot = Plot::new("Pressure of each component", Axis::Linear("β"), "nats a token");
        for (index, component) in self.components.iter().enumerate().take(PLOTTED_COMPONENTS) {
            plot = plot.with(&name(index), betas().zip(component.pressures.iter().copied()));
        }
        document.plot(plot);
    }
}
