//! Lists of logged queries.

use maud::{Markup, html};
use serde::Deserialize;

use super::format::{ago, count, duration, editor_address, shortened};
use super::parts::{badge, table};
use crate::http::caller::Caller;
use crate::types::Result;

/// Bytes of a query's text that a list shows.
const LISTED_BYTES: usize = 300;

/// A row of `orthant.query_shapes`.
#[derive(Deserialize)]
pub struct Shape {
    pub shape: String,
    example: Option<String>,
    pub route: String,
    reason: Option<String>,
    calls: u64,
    mean_ms: f64,
    last_at: Option<String>,
}

/// The first few, by a column in descending order.
pub async fn shapes(caller: &mut Caller, by: &'static str, most: usize) -> Result<Vec<Shape>> {
    let sql = format!("SELECT * FROM orthant.query_shapes ORDER BY {by} DESC LIMIT {most}");
    caller.list(&sql, &[]).await
}

/// A query's text, which opens `sql` in the editor.
pub fn query_link(shape: &str, sql: Option<&str>) -> Markup {
    html! {
        a.shape href=(editor_address(sql.unwrap_or(shape))) title="Open in the editor" {
            code.sql { (shortened(shape, LISTED_BYTES)) }
        }
    }
}

impl Shape {
    pub fn link(&self) -> Markup {
        query_link(&self.shape, self.example.as_deref())
    }
}

pub fn list(label: &str, shapes: &[Shape]) -> Markup {
    let columns = [
        ("grow", "Query"),
        ("", "Route"),
        ("number minor", "Runs"),
        ("number", "Mean time"),
        ("number minor", "Last run"),
    ];
    let rows = html! {
        @for shape in shapes {
            tr {
                td.grow {
                    (shape.link())
                    @if let Some(reason) = &shape.reason { p.reason { (shortened(reason, LISTED_BYTES)) } }
                }
                td { (badge(&shape.route)) }
                td.number.minor { (count(shape.calls)) }
                td.number { (duration(shape.mean_ms)) }
                td.number.minor.note { (ago(shape.last_at.as_deref())) }
            }
        }
    };
    table(label, &columns, rows)
}
