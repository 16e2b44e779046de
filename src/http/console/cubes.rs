//! The list of cubes.

use maud::{Markup, html};
use serde::Deserialize;

use super::format::{NONE, bytes, count, counted, cube_address, percent};
use super::layout::{Page, Reply};
use super::login::Visitor;
use super::parts::{PAGE_ROWS, address, badge, empty, heading, paged, table};
use super::timeline::Timeline;
use crate::http::caller::Caller;
use crate::http::input::Asked;
use crate::http::records::{Cube, CubeTable, MissingRange, Segment};
use crate::types::{Result, array_text};

const ORDERS: [(&str, &str); 3] = [
    ("", "By name"),
    ("hits", "Most read first"),
    ("size", "Largest first"),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    search: String,
    order: String,
    page: usize,
}

/// A cube with what a list shows of it.
pub struct Listed<'a> {
    cube: &'a Cube,
    tables: Vec<CubeTable>,
    segments: Vec<Segment>,
    missing: Vec<MissingRange>,
}

pub async fn with_sources<'a>(caller: &mut Caller, cubes: &'a [Cube]) -> Result<Vec<Listed<'a>>> {
    let names = array_text(cubes.iter().map(|cube| Some(&cube.cube_name)));
    let of =
        |view: &str| format!("SELECT * FROM orthant.{view} WHERE cube_name = ANY ($1::text[])");
    let mut tables: Vec<CubeTable> = caller.list(&of("cube_tables"), &[&names]).await?;
    let mut segments: Vec<Segment> = caller.list(&of("segments"), &[&names]).await?;
    let mut missing: Vec<MissingRange> = caller.list(&of("missing_ranges"), &[&names]).await?;
    let listed = cubes.iter().map(|cube| Listed {
        cube,
        tables: tables
            .extract_if(.., |own| own.cube_name == cube.cube_name)
            .collect(),
        segments: segments
            .extract_if(.., |own| own.cube_name == cube.cube_name)
            .collect(),
        missing: missing
            .extract_if(.., |own| own.cube_name == cube.cube_name)
            .collect(),
    });
    Ok(listed.collect())
}

/// The bytes of a cube's fact table, if they are known.
pub fn fact_bytes(tables: &[CubeTable]) -> Option<u64> {
    tables.iter().find(|table| table.table_number == 0)?.bytes
}

/// A cube's size as a share of its fact table's.
pub fn expansion(cube: &Cube, tables: &[CubeTable]) -> String {
    let facts = fact_bytes(tables).filter(|_| cube.bytes > 0);
    facts.map_or(NONE.into(), |facts| percent(cube.bytes, facts))
}

pub fn state(cube: &Cube, timeline: &Timeline) -> Markup {
    badge(if cube.enabled {
        timeline.state()
    } else {
        "disabled"
    })
}

pub fn cube_list(cubes: &[Listed]) -> Markup {
    let columns = [
        ("grow", "Cube"),
        ("", "State"),
        ("minor", "Segments"),
        ("number", "Size"),
        ("number minor", "Expansion"),
        ("number minor", "Hits"),
    ];
    let rows = html! {
        @for Listed { cube, tables, segments, missing } in cubes {
            @let timeline = Timeline::new(segments, missing);
            tr id=(cube_address(&cube.cube_name)) {
                td.grow {
                    a.title href=(cube_address(&cube.cube_name)) { (cube.cube_name) }
                    p.note.clip { (cube.fact_table) " by " (cube.dimensions) }
                }
                td { (state(cube, &timeline)) }
                td.minor { div.segments { (timeline.strip(false)) span.number { (count(cube.segments)) } } }
                td.number { @if cube.bytes > 0 { (bytes(cube.bytes)) } @else { (NONE) } }
                td.number.minor { (expansion(cube, tables)) }
                td.number.minor { (count(cube.hits)) }
            }
        }
    };
    table("Cubes", &columns, rows)
}

pub async fn page(Visitor(user): Visitor, Asked(wanted): Asked<Wanted>) -> Reply {
    let mut caller = user.session()?;
    let mut cubes = caller.cubes().await?;
    let (all, size) = (cubes.len(), cubes.iter().map(|cube| cube.bytes).sum());
    let search = wanted.search.trim().to_lowercase();
    cubes.retain(|cube| {
        let texts = [&cube.cube_name, &cube.fact_table, &cube.dimensions];
        texts
            .iter()
            .any(|text| text.to_lowercase().contains(&search))
    });
    cubes.sort_by_key(|cube| match wanted.order.as_str() {
        "hits" => u64::MAX - cube.hits,
        "size" => u64::MAX - cube.bytes,
        _ => 0,
    });
    let here = address(
        "/cubes",
        &[("search", &wanted.search), ("order", &wanted.order)],
        "page",
    );
    let (shown, pager) = paged(&cubes, wanted.page, PAGE_ROWS, &here);
    let listed = with_sources(&mut caller, shown).await?;
    let note = match all {
        0 => "Aggregates, worked out ahead.".into(),
        _ => format!("{}, {} on disk.", counted(all as u64, "cube"), bytes(size)),
    };
    let content = html! {
        (heading("Cubes", note, html! { a.button.primary href="/design" { "New cube" } }))
        section.card aria-label="Cubes" {
            @if all == 0 {
                (empty("No cubes yet", "A cube makes queries on a table fast, and never changes their answers. You see those whose tables you may read.", Some(("/design", "Design a cube"))))
            } @else {
                form.filters action="/cubes" role="search" data-auto data-stay {
                    input type="search" name="search" value=(wanted.search) placeholder="Cube, table or dimension" aria-label="Search cubes" autocomplete="off";
                    select name="order" aria-label="Order" {
                        @for (value, label) in ORDERS { option value=(value) selected[value == wanted.order] { (label) } }
                    }
                }
                @if listed.is_empty() { (empty("No cube matches", "Try a part of its name, its table or a dimension.", None)) }
                @else { (cube_list(&listed)) (pager) }
            }
        }
    };
    let page = Page {
        user: &user,
        section: "/cubes",
        title: "Cubes",
        refresh: Some(15),
    };
    page.with(content)
}
