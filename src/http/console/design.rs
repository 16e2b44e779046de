//! The page on which a cube is put together.

use maud::{Markup, html};

use super::advice::{create_and_build, estimate_form, recommendations_card};
use super::draft::{Draft, Source, USES, can_be};
use super::format::{NONE, editor_address, rough};
use super::layout::{Html, Page, Reply};
use super::login::Visitor;
use super::parts::{card, empty, heading, table};
use super::schema::{self, Table};
use crate::http::caller::Caller;
use crate::http::input::Fields;
use crate::types::{Result, SqlState};

async fn read(caller: &mut Caller, fields: &Fields) -> Result<(Vec<Table>, Draft)> {
    let mut tables = schema::tables(caller).await?;
    tables.retain(|table| !table.is_view);
    let draft = Draft::read(caller, &tables, fields).await?;
    Ok((tables, draft))
}

pub async fn page(Visitor(user): Visitor) -> Reply {
    let (tables, draft) = read(&mut user.session()?, &Fields::default()).await?;
    let content = html! {
        (heading("Design", "Take a recommended cube, or make your own.", html! {}))
        (recommendations_card())
        @if tables.is_empty() {
            (card("own", "Your own cube", "", empty("No tables yet", "A cube is built from a table, so create or load one first.", Some(("/query", "Open the editor")))))
        } @else {
            div.designer id="designer" data-keep { (designer(&tables, &draft)) }
        }
    };
    let page = Page {
        user: &user,
        section: "/design",
        title: "Design",
        refresh: None,
    };
    page.with(content)
}

pub async fn redraw(Visitor(user): Visitor, fields: Fields) -> Reply {
    let (tables, draft) = read(&mut user.session()?, &fields).await?;
    Ok(Html(designer(&tables, &draft)))
}

pub async fn analyze(Visitor(user): Visitor, fields: Fields) -> Reply {
    let mut caller = user.session()?;
    let (_, draft) = read(&mut caller, &fields).await?;
    for source in &draft.sources {
        caller
            .run(&format!("ANALYZE {}", source.table.sql()))
            .await?;
    }
    let (tables, draft) = read(&mut caller, &fields).await?;
    Ok(Html(designer(&tables, &draft)))
}

pub async fn create(Visitor(user): Visitor, fields: Fields) -> Reply {
    let mut caller = user.session()?;
    let (_, draft) = read(&mut caller, &fields).await?;
    let lacking = || SqlState::INVALID_DEFINITION.error("a cube needs a table and a dimension");
    create_and_build(&mut caller, &draft.statement().ok_or_else(lacking)?).await
}

fn designer(tables: &[Table], draft: &Draft) -> Markup {
    let is_counted = draft.sources.iter().all(|source| {
        source
            .columns
            .iter()
            .all(|own| own.distinct(&source.table).is_some())
    });
    html! {
        form id="draft" method="post" action="/design" data-send="#designer" data-auto {
            // Enter in a field presses a form's first button.
            button hidden {}
            (card("tables", "Your own cube", "", table_choices(tables, draft)))
            @if !draft.sources.is_empty() {
                @let count = html! {
                    button formaction="/design/analyze" { @if is_counted { "Count again" } @else { "Count values" } }
                };
                (card("columns", "Dimensions and measures", count, html! {
                    p.notice { "Group and filter by dimensions. The fewer values they have, the smaller the cube. " code { "count(*)" } " is always there, and a sum also gives the average." }
                    (column_choices(draft))
                }))
            }
        }
        div.summary {
            @if let Some((statement, unnamed)) = draft.statement().zip(draft.statement_as("draft")) {
                (card("size", "Estimated size", "", estimate_form(&unnamed)))
                (card("statement", "Statement", html! { a href=(editor_address(&statement)) { "Edit as SQL" } }, html! {
                    pre.sql { (statement) }
                    footer { button.primary form="draft" formaction="/design/create" { "Create and build" } }
                }))
            } @else {
                @let next = if draft.sources.is_empty() { "Choose a fact table" } else { "Tick a dimension" };
                (card("pending", "Estimated size", "", empty(next, "The cube's size and its statement then appear here, and follow each change.", None)))
            }
        }
    }
}

fn options(values: impl Iterator<Item = String>, chosen: &str) -> Markup {
    html! { @for value in values { option value=(value) selected[value == chosen] { (value) } } }
}

fn table_choices(tables: &[Table], draft: &Draft) -> Markup {
    let names = || tables.iter().map(Table::sql);
    let fact = draft.sources.first();
    html! {
        div.fields {
            label.field { "Fact table"
                select name="fact" {
                    option value="" selected[fact.is_none()] { "Choose…" }
                    (options(names(), &fact.map_or_else(String::new, |fact| fact.table.sql())))
                }
            }
            @if let Some(fact) = fact {
                label.field { "Segment by"
                    select name=(fact.field("segment")) {
                        option value="" selected[draft.segment_by.is_empty()] { "Nothing: one segment" }
                        @for column in fact.columns.iter().filter(|column| column.is_time()) {
                            option value=(fact.key(column)) selected[fact.key(column) == draft.segment_by] { (column.name) }
                        }
                    }
                }
                label.field { "Cube name"
                    input name="name" value=(draft.name) placeholder=(draft.usual_name()) autocomplete="off" spellcheck="false";
                }
            }
        }
        @for (at, lookup) in draft.sources.iter().enumerate().skip(1) {
            div.fields {
                label.field { "Lookup table"
                    select name="lookup" { option value="" { "Remove this lookup" } (options(names(), &lookup.table.sql())) }
                }
                label.field { "Joined on"
                    select name=(lookup.field("own")) { (options(lookup.keys(), &lookup.on[1])) }
                }
                label.field { "Equal to"
                    select name=(lookup.field("earlier")) { (options(draft.sources[..at].iter().flat_map(Source::keys), &lookup.on[0])) }
                }
            }
        }
        @if fact.is_some() && tables.len() > 1 {
            div.fields {
                label.field { "Add a lookup table"
                    select name="lookup" { option value="" selected { "Choose…" } (options(names(), "")) }
                }
            }
        }
    }
}

fn column_choices(draft: &Draft) -> Markup {
    let columns = [
        ("grow", "Dimension"),
        ("number", "Values"),
        ("", "Measures"),
    ];
    let rows = html! {
        @for source in &draft.sources {
            @if draft.sources.len() > 1 { tr.group { th colspan="3" scope="colgroup" { (source.alias) } } }
            @for column in &source.columns {
                @let key = source.key(column);
                @let choice = |usage: &str| html! {
                    input type="checkbox" name="pick" value=(format!("{usage} {key}")) checked[draft.has(usage, &key)]
                        disabled[!can_be(column, usage)] aria-label=(format!("{usage} {}.{}", source.alias, column.name));
                };
                tr {
                    td.grow { label.check { (choice(USES[0])) span.name { (column.name) } span.note.minor { (column.type_name) } } }
                    td.number { (column.distinct(&source.table).map_or(NONE.into(), rough)) }
                    td { div.chips {
                        @for usage in USES[1..].iter().filter(|usage| can_be(column, usage)) { label { (choice(usage)) (usage) } }
                    } }
                }
            }
        }
    };
    table("Columns", &columns, rows)
}
