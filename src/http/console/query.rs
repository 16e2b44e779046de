//! The editor, and the browser of tables beside it.

use itertools::Itertools;
use maud::{Markup, html};
use serde::Deserialize;

use super::format::{count, editor_address, encoded, rough};
use super::layout::{Html, Page, Reply};
use super::login::Visitor;
use super::parts::{badge, empty};
use super::schema::{self, Table};
use super::shapes::shapes;
use crate::http::input::Asked;
use crate::sql::quote_ident;

/// Tables that are listed without a search.
const LISTED_TABLES: usize = 200;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    search: String,
    schema: String,
    table: String,
}

pub async fn page(Visitor(user): Visitor) -> Reply {
    let mut caller = user.session()?;
    let tables = schema::tables(&mut caller).await?;
    let recent = shapes(&mut caller, "last_at", 12).await?;
    let recent = recent
        .iter()
        .unique_by(|shape| &shape.shape)
        .take(5)
        .collect_vec();
    let content = html! {
        h1.hidden { "Query" }
        div.workbench {
            div.work {
                form.card.editor id="editor" method="post" action="/query/run" data-send="#result" {
                    div.code {
                        pre aria-hidden="true" {}
                        textarea name="sql" aria-label="SQL" placeholder="SELECT …" required autofocus
                            spellcheck="false" autocapitalize="none" autocomplete="off" {}
                    }
                    footer {
                        button.primary id="run" aria-keyshortcuts="Control+Enter Meta+Enter" { "Run" }
                        button id="cancel" type="button" hidden { "Cancel" }
                        span.note.minor { kbd { "Ctrl" } " " kbd { "Enter" } " runs it all, or what is selected" }
                        label.check { input type="checkbox" name="raw"; "Skip cubes" }
                    }
                }
                section.card id="result" aria-label="Result" {
                    @if recent.is_empty() {
                        (empty("Results appear here", "Each comes with its route: a cube, the raw rows or both, and why.", None))
                    } @else {
                        header { h2 { "Recent queries" } }
                        ul.recent { @for shape in recent { li { (shape.link()) (badge(&shape.route)) } } }
                    }
                }
                p.hidden id="outcome" role="status" {}
            }
            aside.card.browser aria-label="Tables" {
                form action="/query/tables" role="search" data-send="#tables" data-auto {
                    input type="search" name="search" placeholder="Find a table" aria-label="Find a table" autocomplete="off";
                }
                div id="tables" { (table_list(&tables, "")) }
            }
        }
    };
    let page = Page {
        user: &user,
        section: "/query",
        title: "Query",
        refresh: None,
    };
    page.with(content)
}

pub async fn tables(Visitor(user): Visitor, Asked(wanted): Asked<Wanted>) -> Reply {
    let tables = schema::tables(&mut user.session()?).await?;
    Ok(Html(table_list(&tables, &wanted.search.to_lowercase())))
}

fn table_list(tables: &[Table], search: &str) -> Markup {
    let is_found = |table: &&Table| {
        format!("{}.{}", table.schema, table.name)
            .to_lowercase()
            .contains(search)
    };
    let found = tables.iter().filter(is_found).collect_vec();
    let (listed, others) = found.split_at(found.len().min(LISTED_TABLES));
    html! {
        @if found.is_empty() { p.note { "No table has that in its name." } }
        @else if search.is_empty() && found[0].schema == "orthant" { p.note { "There are no tables that you may read yet." } }
        @for schema in listed.chunk_by(|a, b| a.schema == b.schema) {
            h2 { (schema[0].schema) }
            @for table in schema {
                @let address = format!("/query/columns?schema={}&table={}", encoded(&table.schema), encoded(&table.name));
                details id=(address) data-load=(address) data-keep {
                    summary {
                        span.name { (table.name) }
                        span.note { @if table.is_view { "view" } @else if let Some(rows) = table.row_count { (rough(rows)) } }
                    }
                    div {}
                }
            }
        }
        @if !others.is_empty() { p.note { "Search to find the other " (count(others.len() as u64)) "." } }
    }
}

pub async fn columns(Visitor(user): Visitor, Asked(wanted): Asked<Wanted>) -> Reply {
    let columns = schema::columns(&mut user.session()?, &wanted.schema, &wanted.table).await?;
    let table = Table {
        schema: wanted.schema,
        name: wanted.table,
        is_view: false,
        row_count: None,
    }
    .sql();
    Ok(Html(html! {
        @for column in &columns {
            button type="button" data-insert=(quote_ident(&column.name)) title="Insert in the editor" {
                span.name { (column.name) } span.note { (column.type_name) }
            }
        }
        p {
            a href=(editor_address(&format!("SELECT * FROM {table} LIMIT 100"))) { "Select rows" }
            button.link type="button" data-insert=(table) { "Insert name" }
        }
    }))
}
