//! Streams, with their lag and their errors.

use maud::html;

use super::activity::operations;
use super::format::{NONE, ago, count, encoded, sentence};
use super::layout::Reply;
use super::login::Visitor;
use super::parts::{action, badge, card, empty, table, toast};
use crate::http::failure::Failure;
use crate::http::input::Named;
use crate::sql::statement::quote;
use crate::types::unsupported;

pub async fn act(Visitor(user): Visitor, Named((name, action)): Named<(String, String)>) -> Reply {
    if !["pause", "resume"].contains(&action.as_str()) {
        return Err(Failure::missing(unsupported("this action")).into());
    }
    user.session()?
        .run(&format!("ALTER STREAM {} {action}", quote(&name)))
        .await?;
    toast(&format!("{action}d stream {name}"), None)
}

pub async fn page(Visitor(user): Visitor) -> Reply {
    let streams = user.session()?.streams().await?;
    let columns = [
        ("grow", "Stream"),
        ("", "State"),
        ("number", "Lag"),
        ("number minor", "Rows"),
        ("number minor", "Rejected"),
        ("number minor", "Last rows"),
        ("unseen", "Action"),
    ];
    let rows = html! {
        @for stream in &streams {
            @let here = format!("/operations/streams/{}", encoded(&stream.stream_name));
            @let change = if stream.state == "paused" { "resume" } else { "pause" };
            tr id=(here) {
                td.grow {
                    strong { (stream.stream_name) }
                    p.note { "From " (stream.topic.as_deref().unwrap_or(NONE)) " into " (stream.table_name.as_deref().unwrap_or(NONE)) }
                    @if let Some(error) = &stream.error { p.reason.failure { (sentence(error)) } }
                }
                td { (badge(&stream.state)) }
                td.number.lag { (stream.lag.map_or(NONE.into(), count)) }
                td.number.minor { (count(stream.row_count)) }
                td.number.minor { (count(stream.rejected)) }
                td.number.minor.note { (ago(stream.landed_at.as_deref())) }
                td.last { (action(&format!("{here}/{change}"), "", &sentence(change))) }
            }
        }
    };
    let content = card(
        "streams",
        "Streams",
        "",
        html! {
            @if streams.is_empty() {
                (empty("No streams", html! { code { "CREATE STREAM" } " loads a Kafka topic into a table, each message once. Its lag and errors then appear here." }, None))
            } @else { (table("Streams", &columns, rows)) }
        },
    );
    operations(&user, 2, 3, content)
}
