//! A statement's result as a table, as charts and as a download, with how it was read.

use std::time::Instant;

use axum::http::header::CONTENT_DISPOSITION;
use axum::response::{IntoResponse, Response};
use itertools::Itertools;
use maud::{Markup, html};

use super::format::{counted, cube_address, duration, sentence, shortened};
use super::layout::{Html, Reply, Trouble};
use super::login::Visitor;
use super::parts::{badge, empty};
use super::plot::charts;
use crate::exec::Provenance;
use crate::http::caller::{Answer, Caller};
use crate::http::cells::{Cells, is_number};
use crate::http::input::Fields;
use crate::http::stream::{ResultFormat, respond};
use crate::limits::{SHOWN_BYTES, SHOWN_CELLS, SHOWN_ROWS, SHOWN_VALUE_BYTES};
use crate::types::{Result, ResultColumn, SqlState};

/// Tells a spreadsheet that the file is in UTF-8.
const BYTE_ORDER_MARK: &str = "\u{feff}";

pub type Row = Vec<Option<String>>;

fn settings(fields: &Fields) -> Vec<(String, String)> {
    fields
        .all("raw")
        .take(1)
        .map(|_| ("orthant.routing".into(), "off".into()))
        .collect()
}

pub async fn download(Visitor(user): Visitor, fields: Fields) -> Result<Response, Trouble> {
    let (mut caller, sql) = (user.session_with(&settings(&fields))?, fields.get("sql"));
    if !caller.only_reads(&sql)? {
        let error = SqlState::READ_ONLY_TRANSACTION
            .error("a download runs its statements again, so they may only read");
        return Err(error.hint("Run the query by itself.").into());
    }
    let answer = caller.start(&sql).await?;
    let file = respond(caller, answer, ResultFormat::Csv, BYTE_ORDER_MARK.into()).await?;
    Ok((
        [(CONTENT_DISPOSITION, "attachment; filename=\"result.csv\"")],
        file,
    )
        .into_response())
}

pub async fn run(Visitor(user): Visitor, fields: Fields) -> Reply {
    let (mut caller, sql) = (user.session_with(&settings(&fields))?, fields.get("sql"));
    let began = Instant::now();
    let mut answer = caller.start(&sql).await?;
    let (rows, is_whole) = first_rows(&mut caller, &mut answer).await?;
    caller.commit().await?;
    let time = duration(began.elapsed().as_secs_f64() * 1e3);
    let (columns, command) = (answer.columns(), answer.command());
    let can_repeat = answer.has_rows() && caller.only_reads(&sql).unwrap_or(false);
    let charts = charts(columns, &rows);
    Ok(Html(html! {
        header.outcome {
            p id="summary" {
                @if let Some(read) = answer.provenance() { (badge(read.route())) " " }
                strong { (time) } " "
                span.note {
                    @if !answer.has_rows() { (command) }
                    @else if is_whole { (counted(rows.len() as u64, "row")) }
                    @else { "the first " (counted(rows.len() as u64, "row")) }
                }
            }
            div.actions {
                @if charts.is_some() {
                    fieldset.switch {
                        legend.hidden { "View" }
                        label { input type="radio" name="view" value="table" checked; "Table" }
                        label { input type="radio" name="view" value="chart"; "Chart" }
                    }
                }
                @if can_repeat {
                    form method="post" action="/query/csv" {
                        input type="hidden" name="sql" value=(sql);
                        @if !settings(&fields).is_empty() { input type="hidden" name="raw" value="on"; }
                        button { "Download CSV" }
                    }
                }
            }
        }
        @if let Some(read) = answer.provenance() { (provenance(read, user.role.attributes.is_superuser)) }
        @for notice in caller.notices().iter().tail(5) { p.notice { (sentence(notice)) } }
        @if answer.has_rows() { (grid(columns, &rows)) }
        @if let Some(charts) = charts { div.charts { (charts) } }
    }))
}

/// As many rows as are shown, and whether those are all.
async fn first_rows(caller: &mut Caller, answer: &mut Answer) -> Result<(Vec<Row>, bool)> {
    let most = SHOWN_ROWS.min(SHOWN_CELLS / answer.columns().len().max(1));
    let (mut rows, mut bytes) = (Vec::new(), 0);
    while let Some(batch) = caller.next(answer).await? {
        let cells = Cells::of_batch(&batch, answer.columns(), caller.zone())?;
        for at in 0..batch.num_rows() {
            if rows.len() == most || bytes > SHOWN_BYTES {
                return Ok((rows, false));
            }
            let text = |cells: &Cells| {
                cells
                    .text(at)
                    .map(|text| shortened(&text, SHOWN_VALUE_BYTES))
            };
            let row: Row = cells.iter().map(text).collect();
            bytes += row.iter().flatten().map(String::len).sum::<usize>();
            rows.push(row);
        }
    }
    Ok((rows, true))
}

fn provenance(read: &Provenance, can_get_advice: bool) -> Markup {
    let is_raw = read.route() == "raw";
    html! {
        dl.provenance {
            @if !read.cubes().is_empty() {
                div {
                    dt { @if is_raw { "Closest cube" } @else { "Cube" } }
                    dd { @for name in read.cubes() { a href=(cube_address(name)) { (name) } " " } }
                }
            }
            @if let Some(cuboid) = read.cuboid() { div { dt { "Cuboid" } dd { code { (cuboid) } } } }
            @if let Some(reason) = read.reason() {
                div.why {
                    dt { "Reason" }
                    dd { (reason) " " @if is_raw && can_get_advice { a href="/design" { "See recommendations" } } }
                }
            }
        }
    }
}

fn grid(columns: &[ResultColumn], rows: &[Row]) -> Markup {
    html! {
        div.scroll.grid role="group" aria-label="Rows" tabindex="0" {
            table {
                thead { tr {
                    @for column in columns {
                        th.number[is_number(column.pg_type)] scope="col" { (column.name) small { (column.pg_type.to_string()) } }
                    }
                    td.grow {}
                } }
                tbody { @for row in rows { tr {
                    @for (value, column) in row.iter().zip(columns) {
                        td.number[is_number(column.pg_type)].null[value.is_none()] { (value.as_deref().unwrap_or("NULL")) }
                    }
                    td.grow {}
                } } }
            }
            @if rows.is_empty() { (empty("No rows", "The query ran, and nothing matched it.", None)) }
        }
    }
}
