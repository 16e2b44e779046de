//! The views of the query log.

use itertools::Itertools;

use super::cell::{instant, milliseconds};
use super::view::{Definition, Row, Rows::Live};
use crate::exec::log::Totals;
use crate::exec::{Context, Provenance};
use crate::types::Result;

pub const VIEWS: &[Definition] = &[
    Definition(
        13_104,
        "query_log",
        "started_at timestamptz, user_name text, shape text, route text, cube_name text, cuboid text,
        reason text, duration_ms float8, row_count int8",
        Live(executions),
    ),
    Definition(
        13_105,
        "query_shapes",
        "last_at timestamptz, user_name text, shape text, route text, cube_name text, cuboid text,
        reason text, calls int8, total_ms float8, mean_ms float8, row_count int8,
        example text",
        Live(shapes),
    ),
];

/// None for the queries of another role.
fn described(
    context: &Context,
    Totals {
        text, reads, user, ..
    }: &Totals,
    mut row: Row,
) -> Option<Row> {
    if !context.actor.is_superuser() && **user != context.actor.role.name {
        return None;
    }
    let read = Provenance::new(context, reads);
    row.extend(row![
        user_name = **user,
        shape = text.shape,
        route = read.route(),
        cube_name = read.cube_name(),
        cuboid = read.cuboid(),
        reason = read.reason(),
    ]);
    Some(row)
}

fn executions(context: &Context) -> Result<Vec<Row>> {
    let log = context.database.log.entries();
    let rows = log.latest.iter().filter_map(|execution| {
        let row = row![
            started_at = instant(execution.started_at),
            duration_ms = milliseconds(execution.time),
            row_count = execution.rows,
        ];
        described(context, &log.shapes[&execution.shape], row)
    });
    Ok(rows.collect())
}

fn shapes(context: &Context) -> Result<Vec<Row>> {
    let log = context.database.log.entries();
    let rows = log
        .shapes
        .values()
        .sorted_by_key(|totals| totals.last_at)
        .filter_map(|totals| {
            // Roles share a shape's example, so it may hold the literals of any of them.
            let example = (totals.text.example.as_ref()).filter(|_| context.actor.is_superuser());
            let row = row![
                example = example.map(|example| &example.sql),
                last_at = instant(totals.last_at),
                calls = totals.calls,
                total_ms = milliseconds(totals.time),
                mean_ms = milliseconds(totals.time / totals.calls.max(1)),
                row_count = totals.rows,
            ];
            described(context, totals, row)
        });
    Ok(rows.collect())
}
