//! The first page: what the cubes are doing for the queries, or how to get that far.

use maud::{Markup, html};
use serde::Deserialize;

use super::cubes::{cube_list, with_sources};
use super::format::{NONE, bytes, count, counted, duration, editor_address, figure, percent};
use super::layout::{Page, Reply};
use super::login::Visitor;
use super::parts::{card, heading, meter, stat};
use super::schema;
use super::shapes::{list, query_link, shapes};

const LISTED: usize = 5;

const ROUTES: &str = "SELECT route, count(*) AS queries,
    percentile_cont(0.5) WITHIN GROUP (ORDER BY duration_ms) AS median_ms
    FROM orthant.query_log GROUP BY route";

const SPEEDUPS: &str = "WITH times AS (
        SELECT shape,
            percentile_cont(0.5) WITHIN GROUP (ORDER BY CASE WHEN route = 'raw' THEN duration_ms END) AS raw_ms,
            percentile_cont(0.5) WITHIN GROUP (ORDER BY CASE WHEN route = 'cube' THEN duration_ms END) AS cube_ms
        FROM orthant.query_log GROUP BY shape)
    SELECT shape, raw_ms, cube_ms, max(example) AS example FROM times JOIN orthant.query_shapes USING (shape)
    WHERE raw_ms > 0 AND cube_ms > 0 GROUP BY 1, 2, 3 ORDER BY raw_ms - cube_ms DESC LIMIT 3";

const FIRST_TABLE: &str = "CREATE TABLE sales AS
SELECT DATE '2026-01-01' + (n % 180)::int AS day, n % 47 AS store_id, (n % 1000 / 10.0)::numeric(12,2) AS amount
FROM generate_series(1, 1000000) AS n;

SELECT day, sum(amount) FROM sales GROUP BY day ORDER BY day";

#[derive(Deserialize)]
struct Route {
    route: String,
    queries: u64,
    median_ms: f64,
}

/// A shape that has been run both ways.
#[derive(Deserialize)]
struct Speedup {
    shape: String,
    example: Option<String>,
    raw_ms: f64,
    cube_ms: f64,
}

pub async fn page(Visitor(user): Visitor) -> Reply {
    let mut caller = user.session()?;
    let routes: Vec<Route> = caller.list(ROUTES, &[]).await?;
    let speedups: Vec<Speedup> = caller.list(SPEEDUPS, &[]).await?;
    let recent = shapes(&mut caller, "last_at", LISTED).await?;
    let mut cubes = caller.cubes().await?;
    cubes.sort_by_key(|cube| std::cmp::Reverse(cube.hits));
    let busiest = with_sources(&mut caller, &cubes[..cubes.len().min(LISTED)]).await?;
    let has_tables = cubes.is_empty()
        && schema::tables(&mut caller)
            .await?
            .iter()
            .any(|table| !table.is_view);

    let of = |name: &str| routes.iter().find(|route| route.route == name);
    let median = |name| of(name).map_or(NONE.into(), |route| duration(route.median_ms));
    let all: u64 = routes.iter().map(|route| route.queries).sum();
    let served = all - of("raw").map_or(0, |raw| raw.queries);
    let content = html! {
        (heading("Overview", "What cubes do for your queries.", html! {
            a.button.primary href="/query" { "New query" }
        }))
        dl.stats {
            (stat("Answered by cubes", percent(served, all), match all {
                0 => "no queries yet".into(),
                _ => format!("of the last {}", counted(all, "query")),
            }))
            (stat("From a cube", median("cube"), "median time"))
            (stat("From raw rows", median("raw"), "median time"))
            (stat("Cubes", count(cubes.len() as u64), bytes(cubes.iter().map(|cube| cube.bytes).sum()) + " on disk"))
        }
        @if cubes.is_empty() { (first_steps(has_tables, all > 0)) }
        @if !speedups.is_empty() {
            (card("speedups", "With and without cubes", "Median times of the same query", html! {
                ul.speedups { @for speedup in &speedups { (comparison(speedup)) } }
            }))
        }
        @if !cubes.is_empty() {
            (card("busiest", "Busiest cubes", html! { a href="/cubes" { "All cubes" } }, cube_list(&busiest)))
        }
        @if !recent.is_empty() {
            (card("recent", "Recent queries", html! { a href="/operations" { "Activity" } }, list("Recent queries", &recent)))
        }
    };
    let page = Page {
        user: &user,
        section: "/",
        title: "Overview",
        refresh: Some(15),
    };
    page.with(content)
}

fn comparison(speedup: &Speedup) -> Markup {
    let Speedup {
        raw_ms, cube_ms, ..
    } = *speedup;
    let (longest, shortest) = (raw_ms.max(cube_ms), raw_ms.min(cube_ms));
    html! {
        li {
            (query_link(&speedup.shape, speedup.example.as_deref()))
            div.bars {
                @for (route, label, time) in [("raw", "Raw", raw_ms), ("cube", "Cube", cube_ms)] {
                    span.note { (label) } (meter(time / longest, route)) span.number { (duration(time)) }
                }
            }
            p.factor { strong { (figure(longest / shortest)) "×" } @if cube_ms <= raw_ms { " faster" } @else { " slower" } }
        }
    }
}

fn first_steps(has_tables: bool, has_queries: bool) -> Markup {
    let steps = [
        (
            has_tables,
            "Add a table",
            "Create one, load a file, or point at a lake or another database.",
            editor_address(FIRST_TABLE),
            "Try sample data",
        ),
        (
            has_queries,
            "Run your queries",
            "Use the editor, or any PostgreSQL client. Slow queries are logged with the reason.",
            "/query".into(),
            "Open the editor",
        ),
        (
            false,
            "Build a cube",
            "Take a recommendation or design your own. The same SQL then gets faster.",
            "/design".into(),
            "Design a cube",
        ),
    ];
    card(
        "steps",
        "Three steps to a first cube",
        "",
        html! {
            ol.steps {
                @for (is_done, title, text, address, label) in steps {
                    li.done[is_done] {
                        strong { (title) @if is_done { span.hidden { " (done)" } } }
                        p.note { (text) }
                        a.button href=(address) { (label) }
                    }
                }
            }
        },
    )
}
