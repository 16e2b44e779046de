//! Chooses the charts for a result.

use itertools::Itertools;
use maud::{Markup, html};

use super::chart::{Axis, Chart, Kind};
use super::format::{count, shortened};
use super::result::Row;
use crate::http::cells::is_number;
use crate::types::{PgType, ResultColumn};

/// The most charts of one result, and the most bars in each.
const CHARTS: usize = 4;
const BARS: usize = 30;

/// The columns before the first number name the rows, or else the first does. Each later number gets a chart.
pub fn charts(columns: &[ResultColumn], rows: &[Row]) -> Option<Markup> {
    let naming = columns
        .iter()
        .position(|column| is_number(column.pg_type))?
        .max(1);
    let numbers = (naming..columns.len()).filter(|&at| is_number(columns[at].pg_type));
    let numbers = numbers.take(CHARTS).collect_vec();
    if numbers.is_empty() || rows.len() < 2 {
        return None;
    }
    let is_time = matches!(
        columns[0].pg_type,
        PgType::Date | PgType::Timestamp | PgType::Timestamptz
    );
    let is_line = is_time && naming == 1 && rows.len() > 12;
    let mut drawn = rows
        .iter()
        .take(if is_line { rows.len() } else { BARS })
        .collect_vec();
    let kind = match (is_line, is_time) {
        (true, _) => Kind::Lines,
        (_, true) if naming == 1 => Kind::Bars,
        _ => Kind::Rows,
    };
    match kind {
        Kind::Rows => drawn.reverse(),
        _ => drawn.sort_by_key(|row| &row[0]),
    }
    let label = |row: &&Row| {
        let mut names = row[..naming]
            .iter()
            .map(|name| name.as_deref().unwrap_or("NULL"));
        let label = names.join(", ");
        shortened(
            label
                .split(" 00:00:00")
                .next()
                .filter(|_| is_time && naming == 1)
                .unwrap_or(&label),
            22,
        )
    };
    let axis = Axis::Labels(drawn.iter().map(label).collect());
    Some(html! {
        @for &at in &numbers { (chart(&columns[at].name, drawn.iter().map(|row| &row[at]), kind, &axis)) }
        @if drawn.len() < rows.len() { p.note { "The charts show the first " (count(drawn.len() as u64)) " rows." } }
    })
}

fn chart<'a>(
    name: &str,
    texts: impl Iterator<Item = &'a Option<String>>,
    kind: Kind,
    axis: &Axis,
) -> Markup {
    let value = |text: &Option<String>| {
        text.as_ref()?
            .parse()
            .ok()
            .filter(|value: &f64| value.is_finite())
    };
    let values = texts.map(value).collect_vec();
    let most = values
        .iter()
        .flatten()
        .fold(0.0, |most, value| value.abs().max(most));
    // The axis has one decimal at most, and no exponent.
    let (title, unit) = match format!("1e{}", most.log10().floor()).parse::<f64>() {
        Ok(unit) if unit.is_normal() && !(0.4..1e16).contains(&most) => {
            (format!("{name}, in units of {unit:?}"), unit)
        }
        _ => (name.to_owned(), 1.0),
    };
    let values = values
        .iter()
        .map(|value| value.map(|value| (value / unit) as f32));
    let chart = Chart {
        title: &title,
        kind,
        axis,
        series: vec![(name, 1, values.collect())],
        width: 860.0,
    };
    chart.draw()
}
