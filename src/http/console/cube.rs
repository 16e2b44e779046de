//! One cube: its joins, segments and cuboids, and what can be done to it.

use std::cmp::Reverse;

use itertools::Itertools;
use maud::{Markup, html};
use serde::Deserialize;

use super::cubes::{expansion, fact_bytes, state};
use super::format::{NONE, ago, bytes, count, counted, cube_address, editor_address};
use super::jobs::{is_unfinished, job_list};
use super::lattice::{heat, lattice};
use super::layout::{Page, Reply};
use super::login::Visitor;
use super::parts::{action, address, badge, card, empty, heading, paged, stat, table, toast};
use super::timeline::Timeline;
use crate::http::failure::Failure;
use crate::http::input::{Asked, Fields, Named};
use crate::http::records::{CubeDetail, CubeTable, Cuboid};
use crate::types::unsupported;

/// Rows in one page of its segments, and of its cuboids.
const SEGMENT_ROWS: usize = 5;
const CUBOID_ROWS: usize = 7;

/// The pages of those two lists.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Pages {
    segments: usize,
    cuboids: usize,
}

pub async fn act(
    Visitor(user): Visitor,
    Named((name, action)): Named<(String, String)>,
    fields: Fields,
) -> Reply {
    let mut caller = user.session()?;
    let job = match action.as_str() {
        "build" => caller.build(&name, None, false).await?,
        "optimize" => caller.optimize(&name).await?,
        "merge" => {
            let [from, to] = ["from", "to"].map(|name| fields.get(name));
            let range = Some((from.as_str(), to.as_str())).filter(|range| *range != ("", ""));
            return toast(&caller.merge(&name, range).await?, None);
        }
        "drop" => {
            caller.drop_cube(&name).await?;
            return toast(&format!("dropped cube {name}"), Some("/cubes"));
        }
        _ => return Err(Failure::missing(unsupported("this action")).into()),
    };
    toast(&format!("started job {}", job.job_id), None)
}

pub async fn page(
    Visitor(user): Visitor,
    Named(name): Named<String>,
    Asked(pages): Asked<Pages>,
) -> Reply {
    let mut caller = user.session()?;
    // In this order, a job that shows as ended has its segments shown too.
    let jobs = caller.jobs(&name, "").await?;
    let mut detail = caller.cube(&name).await.map_err(Failure::of_named)?;
    detail
        .cuboids
        .sort_by_key(|cuboid| Reverse((cuboid.hits, cuboid.bytes)));
    let CubeDetail {
        cube,
        statement,
        tables,
        cuboids,
        ..
    } = &detail;
    let (here, timeline) = (
        cube_address(&name),
        Timeline::new(&detail.segments, &detail.missing_ranges),
    );
    let unfinished = jobs.iter().filter(|job| is_unfinished(job));
    let shown = jobs
        .iter()
        .take(1)
        .chain(unfinished.clone().rev().take(2))
        .unique_by(|job| job.job_id)
        .collect_vec();
    let is_busy = unfinished.count() > 0;
    let segments_at = address(
        &here,
        &[("cuboids", &pages.cuboids.to_string())],
        "segments",
    );
    let cuboids_at = address(
        &here,
        &[("segments", &pages.segments.to_string())],
        "cuboids",
    );
    let content = html! {
        a.back href="/cubes" { "Cubes" }
        (heading(html! { (name) " " (state(cube, &timeline)) }, html! { (cube.fact_table) " by " (cube.dimensions) }, html! {
            (action(&format!("{here}/build"), "primary", "Build"))
            @if cube.segments > 1 { button type="button" data-open="#merge" { "Merge…" } }
            (action(&format!("{here}/optimize"), "", "Optimize"))
            button.danger type="button" data-open="#drop" { "Drop…" }
        }))
        dl.stats {
            (stat("Size", bytes(cube.bytes), counted(cube.row_count, "row")))
            (stat("Expansion rate", expansion(cube, tables), match fact_bytes(tables) {
                Some(facts) => format!("of {} of facts", bytes(facts)),
                None => "the facts' size is unknown".into(),
            }))
            (stat("Segments", count(cube.segments), counted(cube.cuboids, "cuboid") + " in each"))
            (stat("Hits", count(cube.hits), "since start or change"))
        }
        div id="work" { @if !shown.is_empty() {
            (card("jobs", if is_busy { "Work in progress" } else { "Latest job" }, html! { a href="/operations/jobs" { "All jobs" } }, job_list(&shown)))
        } }
        (card("segments", "Segments", timeline.legend(), segments(&timeline, statement, pages.segments, &segments_at)))
        (card("cuboids", "Cuboids", counted(cube.cuboids, "cuboid"), html! {
            div.beside[cuboids.len() > 1] {
                @if cuboids.len() > 1 { (lattice(cuboids)) }
                div { (cuboid_list(cuboids, pages.cuboids, &cuboids_at)) }
            }
        }))
        div.pair {
            (card("joins", "Joins", match tables.len() { 1 => "None".into(), all => counted(all as u64 - 1, "lookup") }, html! { ul.joins { (joined(tables, None)) } }))
            (card("definition", "Definition", html! { a href=(editor_address(statement)) { "Open in the editor" } }, html! { pre.sql { (statement) } }))
        }
        (dialogs(&name, &here))
    };
    let page = Page {
        user: &user,
        section: "/cubes",
        title: &name,
        refresh: Some(if is_busy { 1 } else { 15 }),
    };
    page.with(content)
}

fn dialogs(name: &str, here: &str) -> Markup {
    html! {
        dialog id="merge" aria-labelledby="merge-title" data-keep {
            h2 id="merge-title" { "Merge segments" }
            p { "Those in the range become one, which is faster to read but is built again whole if a row in it changes. Leave the range empty to merge them all." }
            form id="merger" method="post" action=(format!("{here}/merge")) data-send {
                label.field { "From" input name="from" placeholder="YYYY-MM-DD" autocomplete="off"; }
                label.field { "Up to" input name="to" placeholder="YYYY-MM-DD" autocomplete="off"; }
            }
            div.actions {
                form method="dialog" { button { "Close" } }
                button.primary form="merger" { "Merge" }
            }
        }
        dialog id="drop" aria-labelledby="drop-title" data-keep {
            h2 id="drop-title" { "Drop cube " (name) "?" }
            p { "Its segments are deleted, and its queries go back to the raw rows. Its tables stay as they are." }
            div.actions {
                form method="dialog" { button autofocus { "Keep it" } }
                (action(&format!("{here}/drop"), "danger primary", "Drop cube"))
            }
        }
    }
}

/// The tables that are joined to `parent`, each with those that are joined to it.
fn joined(tables: &[CubeTable], parent: Option<usize>) -> Markup {
    html! {
        @for table in tables.iter().filter(|table| table.joined_to == parent) {
            li {
                div.node.fact[parent.is_none()] {
                    strong { (table.table_name) }
                    @if table.alias != table.table_name { " " span.note { (table.alias) } }
                    small {
                        @match &table.join_type { Some(kind) => { (kind) " join" }, None => "facts" }
                        @if let Some(size) = table.bytes { " · " (bytes(size)) }
                    }
                    @if let Some(condition) = &table.join_condition { code { (condition) } }
                }
                @if tables.iter().any(|other| other.joined_to == Some(table.table_number)) {
                    ul { (joined(tables, Some(table.table_number))) }
                }
            }
        }
    }
}

/// The list has those that need attention first, and then the latest.
fn segments(timeline: &Timeline, statement: &str, page: usize, address: &str) -> Markup {
    if timeline.spans.is_empty() {
        return empty(
            "No segments",
            "The fact table has no rows to build them from yet.",
            None,
        );
    }
    let is_segmented = statement.contains("\nSEGMENT BY ");
    let spans = timeline
        .spans
        .iter()
        .rev()
        .sorted_by_key(|span| span.urgency())
        .collect_vec();
    let (shown, pager) = paged(&spans, page, SEGMENT_ROWS, address);
    let columns = [
        ("grow", "Range"),
        ("", "State"),
        ("number minor", "Rows"),
        ("number minor", "Size"),
        ("number minor", "Built"),
    ];
    let rows = html! {
        @for span in shown {
            tr {
                td.grow { @if is_segmented { (span.range_text()) } @else { "All rows" } }
                td { (badge(span.state)) }
                td.number.minor { (span.segment.map_or(NONE.into(), |segment| count(segment.row_count))) }
                td.number.minor { (span.segment.map_or(NONE.into(), |segment| bytes(segment.bytes))) }
                td.number.minor.note { (ago(span.segment.and_then(|segment| segment.built_at.as_deref()))) }
            }
        }
    };
    html! {
        div.timeline {
            (timeline.strip(true))
            (timeline.axis())
            @if spans[0].urgency() < 3 { p.note { "Rows that are missing, stale or behind are read raw until the next build." } }
        }
        (table("Segments", &columns, rows))
        (pager)
    }
}

fn cuboid_list(cuboids: &[Cuboid], page: usize, address: &str) -> Markup {
    let most_hits = cuboids.first().map_or(0, |cuboid| cuboid.hits);
    let (shown, pager) = paged(cuboids, page, CUBOID_ROWS, address);
    let columns = [
        ("grow", "Dimensions"),
        ("number minor", "Rows"),
        ("number", "Size"),
        ("number", "Hits"),
    ];
    let rows = html! {
        @for cuboid in shown {
            tr {
                td.grow { span.key data-heat=(heat(cuboid, most_hits)) { (cuboid.dimensions) } }
                td.number.minor { (count(cuboid.row_count)) }
                td.number { (bytes(cuboid.bytes)) }
                td.number { (count(cuboid.hits)) }
            }
        }
    };
    html! { (table("Cuboids", &columns, rows)) (pager) }
}
