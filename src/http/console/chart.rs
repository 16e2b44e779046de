//! Bar and line charts. `charts-rs` escapes all text, and the stylesheet replaces its colours.

use charts_rs::{
    AxisLabelOverflow, AxisScale, AxisType, BarChart, ChartBase, Color, LineChart, Series, Symbol,
    THEME_LIGHT, YAxisConfig,
};
use maud::{Markup, PreEscaped, html};

/// The width of a chart on a phone. A wide one would shrink its text too far.
const NARROW: f32 = 330.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Stacked, if there are several series.
    Bars,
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
        let svg = if self.kind == Kind::Bars {
            let mut chart = BarChart::new_with_theme(series.collect(), Vec::new(), THEME_LIGHT);
            self.arrange(&mut chart.base, &mut chart.y_axis_configs, width);
            chart.svg()
        } else {
            let mut chart = LineChart::new_with_theme(series.collect(), Vec::new(), THEME_LIGHT);
            self.arrange(&mut chart.base, &mut chart.y_axis_configs, width);
            chart.svg()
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
            Axis::Labels(labels) => {
                chart.x_axis.data.clone_from(labels);
                if self.kind == Kind::Bars {
                    chart.x_axis.label_overflow = AxisLabelOverflow::Rotate;
                }
            }
            Axis::Times(times) => {
                chart.x_axis.kind = AxisType::Time;
                chart.x_axis.values.clone_from(times);
            }
        }
        for axis in y_axes {
            (axis.font.size, axis.split_number) = (12.0, 4);
            match self.kind {
                Kind::Logarithms => axis.scale = AxisScale::Log(10.0),
                Kind::Percentages => {
                    (axis.max, axis.formatter) = (Some(100.0), Some("{c}%".into()))
                }
                Kind::Bars | Kind::Lines => {}
            }
        }
    }
}
