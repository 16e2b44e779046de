//! Bar and line charts. `charts-rs` escapes all text, and the stylesheet replaces its colours.

use charts_rs::{
    AxisScale, AxisType, BarChart, ChartBase, Color, HorizontalBarChart, LineChart, Series, Symbol,
    THEME_LIGHT, YAxisConfig,
};
use itertools::Itertools;
use maud::{Markup, PreEscaped, html};

/// The width of a chart on a phone. A wide one would shrink its text too far.
const NARROW: f32 = 330.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Stacked, if there are several series.
    Bars,
    /// Bars that lie on their side, which leaves room for their names. The first is the lowest.
    Rows,
    Lines,
    Logarithms,
    Percentages,
}

pub enum Axis {
    Labels(Vec<String>),
    /// Seconds since 1970, on the clocks that are shown.
    Times(Vec<f64>),
}

pub struct Chart<'a> {
    pub title: &'a str,
    pub kind: Kind,
    pub axis: &'a Axis,
    /// Each with its name, and the number of its colour in the stylesheet.
    pub series: Vec<(&'a str, u8, Vec<Option<f32>>)>,
    pub width: f32,
}

impl Chart<'_> {
    pub fn draw(&self) -> Markup {
        html! {
            figure.chart {
                figcaption {
                    strong { (self.title) }
                    @if self.series.len() > 1 {
                        @for (name, colour, _) in &self.series { span.key data-colour=(colour) { (name) } }
                    }
                }
                @for (class, width) in [("wide", self.width), ("slim", NARROW)] {
                    div class=(class) role="img" aria-label=(self.title) { (PreEscaped(self.svg(width))) }
                }
            }
        }
    }

    fn svg(&self, width: f32) -> String {
        let series = self.series.iter().map(|(name, _, values)| Series {
            stack: (self.kind == Kind::Bars && self.series.len() > 1).then(|| "all".into()),
            ..Series::new_nullable((*name).into(), values.clone())
        });
        let (series, labels) = (series.collect(), Vec::new());
        let svg = match self.kind {
            Kind::Bars => {
                let mut chart = BarChart::new_with_theme(series, labels, THEME_LIGHT);
                self.arrange(&mut chart.base, &mut chart.y_axis_configs, width);
                chart.svg()
            }
            Kind::Rows => {
                let mut chart = HorizontalBarChart::new_with_theme(series, labels, THEME_LIGHT);
                self.arrange(&mut chart.base, &mut chart.y_axis_configs, width);
                chart.height = 48.0 + 24.0 * chart.x_axis.data.len() as f32;
                chart.svg()
            }
            _ => {
                let mut chart = LineChart::new_with_theme(series, labels, THEME_LIGHT);
                self.arrange(&mut chart.base, &mut chart.y_axis_configs, width);
                chart.svg()
            }
        };
        // The pages allow no inline style, so the stylesheet has the rules for tooltips.
        let mut svg = svg.unwrap_or_default();
        if let Some((start, end)) = svg.find("<style>").zip(svg.find("</style>")) {
            svg.replace_range(start..end + "</style>".len(), "");
        }
        svg
    }

    fn arrange(&self, chart: &mut ChartBase, y_axes: &mut [YAxisConfig], width: f32) {
        (chart.width, chart.height) = (width, if width > 600.0 { 260.0 } else { 200.0 });
        (chart.margin.top, chart.margin.right) = (12.0, 16.0);
        chart.background_color = Color::transparent();
        chart.legend.show = Some(false);
        chart.tooltip.show = true;
        chart.x_axis.font.size = 12.0;
        chart.series.colors = self
            .series
            .iter()
            .map(|(_, colour, _)| (0, 0, *colour).into())
            .collect();
        chart.series.symbol = Some(Symbol::Circle(1.5, None));
        match self.axis {
            Axis::Labels(labels) => chart.x_axis.data.clone_from(labels),
            Axis::Times(times) => {
                chart.x_axis.kind = AxisType::Time;
                chart.x_axis.values.clone_from(times);
            }
        }
        let (ends, steps) = self.round_axis();
        for axis in y_axes {
            (axis.font.size, axis.split_number) = (12.0, steps);
            (axis.min, axis.max) = ends.unzip();
            match self.kind {
                Kind::Logarithms => axis.scale = AxisScale::Log(10.0),
                Kind::Percentages => axis.formatter = Some("{c}%".into()),
                Kind::Bars | Kind::Rows | Kind::Lines => {}
            }
        }
    }

    /// The ends of the axis of values, unless they follow from those, and its number of steps.
    fn round_axis(&self) -> (Option<(f32, f32)>, usize) {
        let at = |at: usize| {
            self.series
                .iter()
                .filter_map(move |(_, _, values)| values[at])
        };
        let places = 0..self.series.first().map_or(0, |(_, _, values)| values.len());
        let values: Vec<f32> = match self.kind {
            Kind::Bars => places.map(|place| at(place).sum()).collect(),
            _ => places.flat_map(at).collect(),
        };
        let values = || values.iter().copied();
        match self.kind {
            Kind::Percentages => (Some((0.0, 100.0)), 4),
            Kind::Logarithms => {
                let powers = values()
                    .filter(|value| *value > 0.0)
                    .map(|value| value.log(10.0));
                let (least, most) = powers.minmax().into_option().unwrap_or_default();
                (None, (most.ceil() - least.floor()).max(1.0) as usize)
            }
            Kind::Bars | Kind::Rows | Kind::Lines => {
                let (least, most) = (values().fold(0.0, f32::min), values().fold(0.0, f32::max));
                // A label has one decimal at most, and counts need none.
                let finest = if values().all(|value| value.fract() == 0.0) {
                    1.0
                } else {
                    0.1
                };
                let wanted = (most / 5.0 - least / 5.0).max(finest);
                let power = 10f32.powf(wanted.log10().floor());
                let mut steps = [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power);
                let step = steps.find(|step| *step >= wanted).unwrap_or(10.0 * power);
                let low = (least / step).floor();
                let high = (most / step).ceil().max(low + 1.0);
                (Some((low * step, high * step)), (high - low) as usize)
            }
        }
    }
}
