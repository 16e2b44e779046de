//! What Orthant works out for the design page: recommendations, and a draft's size. Both take a while,
//! so the page asks for them once it is shown.

use maud::{Markup, html};
use serde::Deserialize;

use super::format::{bytes, counted, cube_address, duration, editor_address, rough};
use super::layout::{Html, Reply};
use super::login::Visitor;
use super::parts::{card, empty, toast};
use crate::http::caller::Caller;
use crate::http::input::Fields;
use crate::http::records::Recommendation;
use crate::types::SqlState;

const RECOMMENDATIONS: usize = 10;

/// A row of `EXPLAIN CREATE CUBE`.
#[derive(Deserialize)]
struct Estimate {
    dimensions: String,
    row_count: u64,
    bytes: u64,
    costly_dimensions: Option<String>,
}

pub fn recommendations_card() -> Markup {
    card(
        "advisor",
        "Recommended for your queries",
        "From the query log",
        html! {
            form method="post" action="/design/advice" data-send="#advice" data-eager="once" {}
            div id="advice" aria-live="polite" data-keep { p.waiting { "Reading the query log…" } }
        },
    )
}

pub async fn recommendations(Visitor(user): Visitor) -> Reply {
    let all: Vec<Recommendation> = match user.session()?.list("RECOMMEND CUBES", &[]).await {
        Err(error) if error.state == SqlState::INSUFFICIENT_PRIVILEGE => {
            let why = "They come from every role's queries, which only a superuser may read.";
            return Ok(Html(empty("Recommendations are for superusers", why, None)));
        }
        other => other?,
    };
    Ok(Html(html! {
        @if all.is_empty() {
            (empty("Nothing to recommend", "No logged query would gain from a new or altered cube. Run your slow ones, and look again.", None))
        }
        @for advice in all.iter().take(RECOMMENDATIONS) {
            article.advice {
                pre.sql { (advice.ddl) }
                div {
                    p { strong { "Saves " (duration(advice.seconds_saved * 1e3)) } }
                    p.note { "over " (counted(advice.queries, "logged query")) ", for about " (bytes(advice.estimated_bytes)) }
                    form.actions method="post" action="/design/accept" data-send {
                        input type="hidden" name="sql" value=(advice.ddl);
                        button.primary { "Accept and build" }
                        a.button href=(editor_address(&advice.ddl)) { "Edit" }
                    }
                }
            }
        }
    }))
}

pub async fn accept(Visitor(user): Visitor, fields: Fields) -> Reply {
    create_and_build(&mut user.session()?, &fields.get("sql")).await
}

pub async fn create_and_build(caller: &mut Caller, sql: &str) -> Reply {
    let name = caller.define(sql).await?;
    caller.build(&name, None, false).await?;
    toast(
        &format!("started to build {name}"),
        Some(&cube_address(&name)),
    )
}

/// The script sends it whenever the statement has changed.
pub fn estimate_form(statement: &str) -> Markup {
    html! {
        form id="estimator" method="post" action="/design/estimate" data-send="#estimate" data-eager=(statement) {
            input type="hidden" name="sql" value=(statement);
        }
        div id="estimate" aria-live="polite" data-keep { p.waiting { "Sampling the table…" } }
    }
}

pub async fn estimate(Visitor(user): Visitor, fields: Fields) -> Reply {
    let sql = fields.get("sql");
    let sql = format!(
        "EXPLAIN CREATE CUBE {}",
        sql.trim_start_matches("CREATE CUBE")
    );
    let cuboids: Vec<Estimate> = user.session()?.list(&sql, &[]).await?;
    let size: u64 = cuboids.iter().map(|cuboid| cuboid.bytes).sum();
    let rows: u64 = cuboids.iter().map(|cuboid| cuboid.row_count).sum();
    let before = fields
        .get("before")
        .parse::<u64>()
        .ok()
        .filter(|before| *before != size);
    Ok(Html(html! {
        input type="hidden" form="estimator" name="before" value=(size);
        p.size {
            strong { (bytes(size)) } " "
            @if let Some(before) = before {
                @let (change, sign) = if size > before { ("grown", "+") } else { ("shrunk", "−") };
                span.badge data-state=(change) { (sign) (bytes(size.abs_diff(before))) }
            }
        }
        p.note { "About " (rough(rows as f64)) " rows in " (counted(cuboids.len() as u64, "cuboid")) "." }
        @if let Some(Estimate { dimensions, costly_dimensions: Some(costly), .. }) = cuboids.first().filter(|_| cuboids.len() > 1) {
            p.note { "The largest is " code { (dimensions) } ". These multiply its rows most: " code { (costly) } "." }
        }
    }))
}
