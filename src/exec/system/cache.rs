//! The view of what the cache holds.

use super::view::{Definition, Row, Rows::Live};
use crate::exec::Context;
use crate::storage::Held;
use crate::types::Result;

pub const VIEWS: &[Definition] = &[Definition(
    13_119,
    "cache",
    "kind text, table_name text, column_name text, entries int8, bytes int8",
    Live(cache),
)];

/// A role sees the columns of the tables that it owns, and a superuser everything.
fn cache(context: &Context) -> Result<Vec<Row>> {
    let (snapshot, contents) = (&context.snapshot, context.database.cubes.cache.contents());
    let rows = contents.into_iter().filter_map(|(held, (entries, bytes))| {
        let (kind, table, number) = match held {
            Held::Column(table, number) => ("column", snapshot.table_by_oid(table), number),
            Held::Cuboid => ("cuboid", None, 0),
            Held::Result => ("result", None, 0),
            Held::Other => ("other", None, 0),
        };
        let column = table.and_then(|table| table.numbered(number));
        let is_seen = context.actor.is_superuser()
            || table.is_some_and(|table| snapshot.owns(&context.actor, table.oid));
        is_seen.then(|| {
            row![
                kind = kind,
                table_name = table.map(|table| &table.name),
                column_name = column.map(|column| &column.name),
                entries = entries,
                bytes = bytes,
            ]
        })
    });
    Ok(rows.collect())
}
