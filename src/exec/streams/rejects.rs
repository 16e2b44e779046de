//! The table of a stream's messages that gave no row.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, BinaryArray, Int32Array, Int64Array, StringArray, TimestampMicrosecondArray,
};

use super::batch::Batch;
use crate::catalog::{Access, Change, Column, Oid, Relation, Source, Table};
use crate::exec::Session;
use crate::exec::ddl::new_table;
use crate::exec::load::{Target, write_batch};
use crate::limits::REJECT_REASON_BYTES;
use crate::storage::text::Faults;
use crate::types::{Error, PgType, Privilege, Result, SqlState};

const COLUMNS: [(&str, PgType); 7] = [
    ("rejected_at", PgType::Timestamptz),
    ("kafka_partition", PgType::Int4),
    ("kafka_offset", PgType::Int8),
    ("error_code", PgType::Text),
    ("reason", PgType::Text),
    ("message", PgType::Text),
    ("bytes", PgType::Bytea),
];

/// Makes the table for a new stream into `table`, or takes the one that a dropped stream left.
pub fn provide(session: &mut Session, stream: &str, table: &Table) -> Result<Oid> {
    let (context, name) = (session.context(), format!("{stream}_rejects"));
    let owner_of = |oid| context.snapshot.access(oid).owner;
    let columns: Vec<_> = ((1..).zip(COLUMNS))
        .map(|(number, (name, pg_type))| Column::new(number, name.into(), pg_type))
        .collect();
    match context.snapshot.relation(table.schema, &name) {
        None => {}
        Some(Relation::Table(old))
            if old.columns == columns
                && old.oid != table.oid
                && matches!(old.source, Source::Managed)
                && !old.has_enforced_key()
                && owner_of(old.oid) == owner_of(table.oid) =>
        {
            return Ok(old.oid);
        }
        Some(_) => {
            return Err(SqlState::DUPLICATE_TABLE
                .error(format!("relation \"{name}\" already exists"))
                .detail("The stream needs that name for its table of rejects.")
                .hint("Rename it, or give the stream another name."));
        }
    }
    context.check(Privilege::Create, table.schema)?;
    let rejects = new_table(&context, table.schema, &name, columns)?;
    // Default privileges would open the messages to roles that the table's policies hide them from.
    let access = Access {
        owner: owner_of(table.oid),
        ..Access::initial(rejects.oid)
    };
    let oid = rejects.oid;
    session.add_change(Change::CreateTable(rejects))?;
    session.add_change(Change::SetAccess(access))?;
    Ok(oid)
}

/// Adds a row to the session's transaction for each of a batch's messages that has a fault.
pub fn write(session: &mut Session, rejects: Oid, batch: &Batch, faults: &Faults) -> Result<()> {
    let context = session.context();
    context.check(Privilege::Insert, rejects)?;
    let origins = || faults.keys().map(|&number| batch.origins[number]);
    let messages = || faults.keys().map(|&number| batch.messages.get(number));
    let times = TimestampMicrosecondArray::from_value(context.now, faults.len());
    let texts = messages().map(|bytes| (!bytes.is_empty()).then(|| as_text(bytes)));
    let others = messages().map(|bytes| (as_text(bytes).as_bytes() != bytes).then_some(bytes));
    let arrays: [ArrayRef; COLUMNS.len()] = [
        Arc::new(times.with_timezone_utc()),
        Arc::new(Int32Array::from_iter_values(
            origins().map(|origin| origin.0),
        )),
        Arc::new(Int64Array::from_iter_values(
            origins().map(|origin| origin.1),
        )),
        Arc::new(StringArray::from_iter_values(
            faults.values().map(|fault| fault.state.code()),
        )),
        Arc::new(StringArray::from_iter_values(faults.values().map(reason))),
        Arc::new(StringArray::from_iter(texts)),
        Arc::new(BinaryArray::from_iter(others)),
    ];
    let target = Target::whole(context.table(rejects)?.clone());
    write_batch(session, &target.table, &target.complete(&arrays)?)
}

/// With U+FFFD for what `text` cannot hold.
fn as_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace('\0', "\u{fffd}")
}

fn reason(
    Error {
        message, detail, ..
    }: &Error,
) -> String {
    let whole = match detail {
        Some(detail) => format!("{message}. {detail}"),
        None => message.clone(),
    };
    as_text(&whole.as_bytes()[..whole.floor_char_boundary(REJECT_REASON_BYTES)])
}
