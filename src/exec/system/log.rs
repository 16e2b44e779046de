//! The views of the query log.

use itertools::Itertools;

use super::view::{Definition, Row, Rows::Live, instant};
use crate::cube::HIDDEN_REASON;
use crate::exec::Context;
use crate::exec::log::Totals;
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
        reason text, calls int8, total_ms float8, mean_ms float8, row_count int8",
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
    let sees_all = context.actor.is_superuser();
    if !sees_all && **user != context.actor.role.name {
        return None;
    }
    let hides = reads.is_guarded && !sees_all;
    row.extend(row![
        user_name = **user,
        shape = text.shape,
        route = reads.route,
        cube_name = (!reads.cubes.is_empty()).then(|| reads.cubes.join(", ")),
        cuboid = reads.cuboid,
        reason = reads
            .reason
            .as_deref()
            .map(|own| if hides { HIDDEN_REASON } else { own }),
    ]);
    Some(row)
}

fn milliseconds(micros: u64) -> String {
    format!("{:.3}", micros as f64 / 1000.0)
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
            let row = row![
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
