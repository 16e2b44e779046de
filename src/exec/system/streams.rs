//! The views of streams.

use std::sync::Arc;

use itertools::Itertools;

use super::cell::instant;
use super::view::{Definition, Row, Rows::Live};
use crate::catalog::{Position, Stream};
use crate::exec::Context;
use crate::exec::streams::Status;
use crate::types::{Error, Result};

pub const VIEWS: &[Definition] = &[
    Definition(
        13_120,
        "streams",
        "stream_name text, table_name text, rejects_table text, brokers text, topic text,
        state text, lag int8, row_count int8, rejected int8, landed_at timestamptz,
        checked_at timestamptz, error_code text, error text",
        Live(streams),
    ),
    Definition(
        13_121,
        "stream_partitions",
        "stream_name text, kafka_partition int4, next_offset int8, end_offset int8, lag int8",
        Live(partitions),
    ),
];

/// A position is the snapshot's, so it agrees with the rows that the statement sees.
fn seen(context: &Context) -> impl Iterator<Item = (&Arc<Stream>, &Arc<Position>, Status)> {
    let snapshot = &context.snapshot;
    let is_seen = |stream: &&Arc<Stream>| {
        snapshot.owns(&context.actor, stream.table) || context.reveals(stream.table)
    };
    snapshot.streams().filter(is_seen).map(|stream| {
        let status = context.database.streams.status(stream);
        (stream, snapshot.position(stream.oid), status)
    })
}

fn streams(context: &Context) -> Result<Vec<Row>> {
    let name = |table| {
        context
            .snapshot
            .table_by_oid(table)
            .map(|table| &table.name)
    };
    let rows = seen(context).map(|(stream, position, status)| {
        let error = status.outage.as_ref().or(status.failure.as_ref());
        let state = match error {
            _ if stream.paused => "paused",
            _ if !context.database.catalog.is_primary() => "standby",
            Some(_) => "failing",
            None if status.checked_at.is_none() => "starting",
            None => "running",
        };
        row![
            stream_name = stream.name,
            table_name = name(stream.table),
            rejects_table = name(stream.rejects),
            brokers = stream.options.get("brokers"),
            topic = stream.options.get("topic"),
            state = state,
            lag = status.lag(&position.offsets),
            row_count = position.rows,
            rejected = position.rejected,
            landed_at = position.landed_at.and_then(instant),
            checked_at = status.checked_at.and_then(instant),
            error_code = error.map(|error| error.state.code()),
            error = error.map(in_full),
        ]
    });
    Ok(rows.collect())
}

fn in_full(error: &Error) -> String {
    let more = error.detail.iter().chain(&error.hint).join(" ");
    format!("{error}. {more}").trim_end().to_owned()
}

fn partitions(context: &Context) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (stream, position, status) in seen(context) {
        for &partition in position.offsets.keys().merge(status.ends.keys()).dedup() {
            rows.push(row![
                stream_name = stream.name,
                kafka_partition = partition,
                next_offset = position.offsets.get(&partition).map(i64::to_string),
                end_offset = status.ends.get(&partition).map(i64::to_string),
                lag = status.lag_in(partition, &position.offsets),
            ]);
        }
    }
    Ok(rows)
}
