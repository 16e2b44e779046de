//! Commits a batch: its rows, its rejects and the offsets after it, in one transaction.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, BooleanArray, BooleanBufferBuilder};
use datafusion::arrow::compute::{filter, filter_record_batch};
use itertools::Itertools;
use tokio::task::block_in_place;

use super::batch::Batch;
use super::rejects;
use crate::catalog::{Change, Column, Position, Stream, Table, serialization_failure};
use crate::exec::load::{Target, write_batch};
use crate::exec::modify::repeated_keys;
use crate::exec::{Context, DATABASE, Database, Session};
use crate::limits::STREAM_LOCK_PATIENCE;
use crate::sql::statement::RelationName;
use crate::storage::text::{Faults, MessageColumns, Request, Wanted};
use crate::types::{Privilege, Result, SqlState, unsupported};

/// The table that a stream fills, if the role may fill it so.
pub fn target(context: &Context, table: &RelationName) -> Result<Target> {
    let target = Target::find(context, table, &[], Privilege::Insert)?;
    match context.snapshot.restricts(&context.actor, target.table.oid) {
        true => Err(
            unsupported("a stream into a table whose policies hold for its owner")
                .hint("Use ALTER TABLE ... NO FORCE ROW LEVEL SECURITY."),
        ),
        false => Ok(target),
    }
}

/// Returns the position that it has committed. A crash leaves all of the batch or none.
pub async fn land(
    database: Arc<Database>,
    stream: &Arc<Stream>,
    batch: &Batch,
) -> Result<Position> {
    let mut session = session_of_owner(database, stream)?;
    // The table's lock comes first, as it does for `ALTER TABLE`.
    let is_keyed = session.context().table(stream.table)?.has_enforced_key();
    if is_keyed {
        session.lock(stream.table).await?;
    }
    session.lock(stream.oid).await?;
    let context = session.context();
    let (snapshot, table) = (&context.snapshot, context.table(stream.table)?);
    if !snapshot
        .stream_by_oid(stream.oid)
        .is_some_and(|now| Arc::ptr_eq(now, stream))
        || *snapshot.position(stream.oid) != batch.from
        || table.has_enforced_key() != is_keyed
    {
        return Err(serialization_failure("the stream or its table was altered"));
    }
    let mut position = batch.to.clone();
    if batch.messages.count() > 0 {
        let faults = write_rows(&mut session, table, batch).await?;
        if !faults.is_empty() {
            rejects::write(&mut session, stream.rejects, batch, &faults)?;
        }
        position.rows += (batch.messages.count() - faults.len()) as u64;
        position.rejected += faults.len() as u64;
        position.landed_at = Some(context.now);
    }
    let advance = Change::Advance {
        stream: stream.oid,
        position: position.clone(),
    };
    session.add_change(advance)?;
    session.commit().map(|()| position)
}

/// The owner's own settings could keep it from writing, or change what a message means.
fn session_of_owner(database: Arc<Database>, stream: &Stream) -> Result<Session> {
    let snapshot = database.snapshot();
    let owner = snapshot.role_by_oid(snapshot.access(stream.table).owner);
    let owner = owner.ok_or_else(|| SqlState::UNDEFINED_OBJECT.error("the table has no owner"))?;
    let settings = [
        ("role", "none"),
        ("default_transaction_isolation", "read committed"),
        ("default_transaction_read_only", "off"),
        (
            "lock_timeout",
            &STREAM_LOCK_PATIENCE.as_millis().to_string(),
        ),
        ("timezone", &stream.zone),
    ]
    .map(|(name, value)| (name.to_owned(), value.to_owned()));
    Session::new(database, &owner.name, DATABASE, &settings, 0)
}

/// Adds the rows to the session's transaction, and returns why the other messages gave none.
async fn write_rows(session: &mut Session, table: &Table, batch: &Batch) -> Result<Faults> {
    let context = session.context();
    let target = target(&context, &context.full_name(table))?;
    let (arrays, mut faults) = block_in_place(|| read(&context, &target, batch))?;
    let is_sound = all_but(batch.messages.count(), faults.keys().copied());
    let arrays: Vec<_> = arrays
        .iter()
        .map(|array| filter(array, &is_sound))
        .try_collect()?;
    let mut rows = target.complete(&arrays)?;
    if rows.num_rows() > 0 && table.has_enforced_key() {
        let repeats = repeated_keys(session, &target.table, &rows).await?;
        let is_new = all_but(rows.num_rows(), repeats.iter().map(|(row, _)| *row));
        rows = filter_record_batch(&rows, &is_new)?;
        let numbers = is_sound.values().set_indices().collect_vec();
        faults.extend(
            repeats
                .into_iter()
                .map(|(row, error)| (numbers[row], error)),
        );
    }
    if rows.num_rows() > 0 {
        write_batch(session, table, &rows)?;
    }
    Ok(faults)
}

/// The table's columns, with a value or a default for each message.
fn read(context: &Context, target: &Target, batch: &Batch) -> Result<(Vec<ArrayRef>, Faults)> {
    let wanted = |column: &Column| Wanted::plain(&column.name, column.pg_type);
    let MessageColumns {
        mut arrays,
        absent,
        mut faults,
    } = batch.messages.read(Request {
        columns: target.columns().map(wanted).collect(),
        subject: target.table.name.clone(),
        zone: context.zone,
    })?;
    faults.extend(batch.faults.clone());
    for (place, (array, absent)) in arrays.iter_mut().zip(&absent).enumerate() {
        *array = target.or_default(context, place, array, absent)?;
        let column = target.column(place);
        if column.not_null && array.null_count() > 0 {
            for number in (0..array.len()).filter(|&number| array.is_null(number)) {
                faults
                    .entry(number)
                    .or_insert_with(|| target.null_violation(column));
            }
        }
    }
    Ok((arrays, faults))
}

fn all_but(count: usize, others: impl Iterator<Item = usize>) -> BooleanArray {
    let mut mask = BooleanBufferBuilder::new(count);
    mask.append_n(count, true);
    others.for_each(|at| mask.set_bit(at, false));
    mask.finish().into()
}
