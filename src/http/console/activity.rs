//! Queries, hit rate, latency and memory over time, and the slowest queries.

use chrono::{Offset, TimeZone};
use maud::{Markup, html};
use serde::Deserialize;

use super::chart::{Axis, Chart, Kind};
use super::format::{NONE, bytes, count, duration, percent};
use super::layout::{Page, Reply};
use super::login::Visitor;
use super::parts::{card, empty, heading, stat, tabs};
use super::shapes::{list, shapes};
use crate::http::caller::User;
use crate::http::input::Asked;

/// Each stretch of time that can be shown: its key, its label, its number of steps and their seconds.
const RANGES: [(&str, &str, i64, i64); 3] = [
    ("10m", "10 min", 60, 10),
    ("1h", "1 hour", 60, 60),
    ("24h", "24 hours", 48, 1800),
];

const STEPS: &str = "SELECT floor(extract(epoch FROM started_at) / $1::int8)::int8 AS number,
        sum(cube_queries) AS cube_queries, sum(hybrid_queries) AS hybrid_queries, sum(raw_queries) AS raw_queries,
        sum(cube_ms) AS cube_ms, sum(hybrid_ms) AS hybrid_ms, sum(raw_ms) AS raw_ms,
        max(cache_bytes) AS cache_bytes, max(working_bytes) AS working_bytes
    FROM orthant.history GROUP BY 1";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    range: String,
}

#[derive(Deserialize)]
struct Step {
    number: i64,
    cube_queries: u64,
    hybrid_queries: u64,
    raw_queries: u64,
    cube_ms: f64,
    hybrid_ms: f64,
    raw_ms: f64,
    cache_bytes: u64,
    working_bytes: u64,
}

impl Step {
    fn queries(&self) -> u64 {
        self.cube_queries + self.hybrid_queries + self.raw_queries
    }
}

/// The frame of the three pages of operations. `tab` is the number of this one.
pub fn operations(user: &User, tab: usize, refresh: u32, content: Markup) -> Reply {
    let links = [("", "Activity"), ("/jobs", "Jobs"), ("/streams", "Streams")];
    let links = links.map(|(path, label)| (format!("/operations{path}"), label));
    let page = Page {
        user,
        section: "/operations",
        title: links[tab].1,
        refresh: Some(refresh),
    };
    page.with(html! {
        (heading("Operations", "What the server is doing, as it happens.", html! {}))
        (tabs("tabs", "Operations", &links, tab))
        (content)
    })
}

pub async fn page(Visitor(user): Visitor, Asked(wanted): Asked<Wanted>) -> Reply {
    let range = RANGES
        .iter()
        .position(|range| range.0 == wanted.range)
        .unwrap_or(0);
    let (_, label, length, seconds) = RANGES[range];
    let mut caller = user.session()?;
    let known: Vec<Step> = caller.list(STEPS, &[&seconds.to_string()]).await?;
    let slowest = shapes(&mut caller, "mean_ms", 10).await?;
    let (now, zone) = (chrono::Utc::now(), caller.zone());
    let offset = i64::from(
        zone.offset_from_utc_datetime(&now.naive_utc())
            .fix()
            .local_minus_utc(),
    );
    let numbers = now.timestamp() / seconds - length + 1..=now.timestamp() / seconds;
    let axis = Axis::Times(
        numbers
            .clone()
            .map(|number| (number * seconds + offset) as f64)
            .collect(),
    );
    let steps: Vec<_> = numbers
        .map(|number| known.iter().find(|step| step.number == number))
        .collect();

    let seen = || steps.iter().flatten().copied();
    let (queries, raw) = (
        seen().map(Step::queries).sum(),
        seen().map(|step| step.raw_queries).sum::<u64>(),
    );
    let time: f64 = seen()
        .map(|step| step.cube_ms + step.hybrid_ms + step.raw_ms)
        .sum();
    let ranges = RANGES.map(|(key, label, ..)| (format!("/operations?range={key}"), label));
    let content = html! {
        dl.stats {
            (stat("Queries", count(queries), format!("in {label}")))
            (stat("Hit rate", percent(queries - raw, queries), "read from cubes"))
            (stat("Latency", if queries > 0 { duration(time / queries as f64) } else { NONE.into() }, "mean time"))
            (stat("Cache", bytes(seen().next_back().map_or(0, |step| step.cache_bytes)), "in use"))
        }
        (card("charts", "Over time", html! { span.minor { "Times are in " (zone.name()) } (tabs("switch", "Range", &ranges, range)) }, html! {
            @if queries == 0 { (empty("No queries in this time", "The charts start with the first query on a table, and go back a day or to the server's start.", Some(("/query", "Open the editor")))) }
            @else { div.charts.two { (charts(&axis, &steps)) } }
        }))
        (card("slowest", "Slowest queries", html! { a href="/design" { "See recommendations" } }, html! {
            @if slowest.is_empty() { (empty("No queries yet", "Each query on a table is logged, with its route and the reason for it.", None)) }
            @else { (list("Slowest queries", &slowest)) }
        }))
    };
    operations(&user, 0, 10, content)
}

fn charts(axis: &Axis, steps: &[Option<&Step>]) -> Markup {
    let series = |value: fn(&Step) -> f64| -> Vec<Option<f32>> {
        let values = steps.iter().map(|step| step.map(|step| value(step) as f32));
        values
            .map(|value| value.filter(|value| value.is_finite()))
            .collect()
    };
    const MIB: f64 = 1_048_576.0;
    let all = [
        (
            "Queries",
            Kind::Bars,
            vec![
                ("Cube", 1, series(|step| step.cube_queries as f64)),
                ("Hybrid", 2, series(|step| step.hybrid_queries as f64)),
                ("Raw", 3, series(|step| step.raw_queries as f64)),
            ],
        ),
        (
            "Hit rate",
            Kind::Percentages,
            vec![(
                "Hit rate",
                1,
                series(|step| 100.0 - 100.0 * step.raw_queries as f64 / step.queries() as f64),
            )],
        ),
        (
            "Mean latency, ms",
            Kind::Logarithms,
            vec![
                (
                    "Cube",
                    1,
                    series(|step| step.cube_ms / step.cube_queries as f64),
                ),
                (
                    "Hybrid",
                    2,
                    series(|step| step.hybrid_ms / step.hybrid_queries as f64),
                ),
                (
                    "Raw",
                    3,
                    series(|step| step.raw_ms / step.raw_queries as f64),
                ),
            ],
        ),
        (
            "Memory, MiB",
            Kind::Lines,
            vec![
                ("Cache", 1, series(|step| step.cache_bytes as f64 / MIB)),
                (
                    "Running work",
                    4,
                    series(|step| step.working_bytes as f64 / MIB),
                ),
            ],
        ),
    ];
    html! { @for (title, kind, series) in all { (Chart { title, kind, axis, series, width: 540.0 }.draw()) } }
}
