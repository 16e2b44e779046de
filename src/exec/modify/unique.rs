//! Refuses rows that repeat the value of an enforced key. The caller holds the table's lock.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use foldhash::HashSet;
use itertools::Itertools;
use tokio::task::{block_in_place, yield_now};

use super::key_index::{Entry, Sought, TableKey};
use super::row_number::{RowGroup, read_rows};
use crate::catalog::{Oid, Snapshot, Table};
use crate::exec::load::write_batch;
use crate::exec::{Context, Session};
use crate::limits::{KEYED_MEMORY_SHARE, MAX_OPEN_KEYS};
use crate::sql::quote_ident;
use crate::storage::DataFile;
use crate::types::{Error, Result, SqlState, to_text};

/// Adds whole rows to the session's transaction, unless one repeats a key.
pub async fn add_unique(
    session: &mut Session,
    table: &Table,
    keys: &[TableKey],
    rows: &RecordBatch,
) -> Result<()> {
    if keys.is_empty() {
        return write_batch(session, table, rows);
    }
    let context = session.latest_context(table.oid)?;
    let (mut repeats, mut added) = (Vec::new(), Vec::new());
    for (at, key) in keys.iter().enumerate() {
        let (sought, open) = (
            block_in_place(|| key.sought(rows))?,
            &session.transaction().open_keys,
        );
        let unwritten = sought
            .entries
            .iter()
            .filter(|entry| open.contains(&entry.0));
        let mut first = unwritten.map(|entry| entry.1).chain(sought.repeats()).min();
        key.find(
            &context,
            &sought,
            |_| false,
            |row, _| lower(&mut first, row),
        )
        .await?;
        repeats.extend(first.map(|row| (row as usize, at)));
        added.extend(
            sought
                .entries
                .iter()
                .map(|entry| entry.0)
                .take(MAX_OPEN_KEYS),
        );
    }
    if let Some((row, at)) = repeats.into_iter().min() {
        return Err(violation(&context, &keys[at], &rows.slice(row, 1))?);
    }
    write_batch(session, table, rows)?;
    let open = &mut session.transaction().open_keys;
    if open.len() + added.len() >= MAX_OPEN_KEYS {
        return session.close_writer();
    }
    open.extend(added);
    Ok(())
}

/// Checks the files that the transaction has added since `before`, for the keys that have one of
/// the `changed` columns.
pub async fn check_new_files(
    session: &mut Session,
    table: &Arc<Table>,
    before: &Snapshot,
    changed: &[usize],
) -> Result<()> {
    let mut keys = TableKey::all(table)?;
    keys.retain(|key| key.positions.iter().any(|at| changed.contains(at)));
    if keys.is_empty() {
        return Ok(());
    }
    session.close_writer()?;
    let (own, context) = (
        session.context().snapshot,
        session.latest_context(table.oid)?,
    );
    let versions = |snapshot| {
        let list = context.database.store.list(snapshot, table)?;
        Result::<HashSet<u64>>::Ok(list.files.iter().map(|file| file.version).collect())
    };
    let (old, all) = (versions(before)?, versions(&own)?);
    let is_new = |file: &DataFile| all.contains(&file.version) && !old.contains(&file.version);
    for key in &keys {
        if let Some(row) = find_repeat(&context, key, is_new).await? {
            return Err(violation(&context, key, &row)?);
        }
    }
    Ok(())
}

/// Checks the rows of a table against the key that it has just been given.
pub async fn check_new_key(context: &Context, table: Oid) -> Result<()> {
    let Some(key) = TableKey::all(context.table(table)?)?.pop() else {
        return Ok(());
    };
    match find_repeat(context, &key, |_| true).await? {
        None => Ok(()),
        Some(row) => Err(SqlState::UNIQUE_VIOLATION
            .error(format!(
                "could not create unique index \"{}\"",
                key.key.name
            ))
            .detail(format!(
                "{} is duplicated.",
                value_text(context, &key, &row)?
            ))),
    }
}

/// A row of the new files whose value another row has. They are taken as many at a time as memory
/// allows, and compared with each other, with the old files and with the new ones before them.
async fn find_repeat(
    context: &Context,
    key: &TableKey,
    is_new: impl Fn(&DataFile) -> bool,
) -> Result<Option<RecordBatch>> {
    let (list, mut groups) = (
        context.database.store.list(&context.snapshot, &key.table)?,
        Vec::new(),
    );
    for (place, file) in list
        .files
        .iter()
        .enumerate()
        .filter(|(_, file)| is_new(file))
    {
        groups.extend(block_in_place(|| RowGroup::all(file, place))?);
    }
    let most = context.database.config.memory_limit / KEYED_MEMORY_SHARE / size_of::<Entry>();
    let mut groups = groups.iter().peekable();
    while let Some(start) = groups.peek().map(|group| group.rows.start) {
        let mut sought = Sought::default();
        while let Some(group) = groups.next_if(|_| sought.entries.len() <= most) {
            yield_now().await;
            let (index, extents) = (
                key.index(context, group)?,
                key.extents(context, &group.file)?,
            );
            let entries = index
                .0
                .iter()
                .map(|&(digest, row)| (digest, group.rows.start + row));
            sought.entries.extend(entries);
            sought.extents.push(extents.0[group.index].clone());
        }
        block_in_place(|| sought.entries.sort_unstable());
        let mut first = sought.repeats().min();
        let is_skipped = |group: &RowGroup| group.rows.start >= start && is_new(&group.file);
        key.find(context, &sought, is_skipped, |row, _| {
            lower(&mut first, row)
        })
        .await?;
        if let Some(row) = first {
            return read_rows(context, &key.table, &[row]).await.map(Some);
        }
    }
    Ok(None)
}

fn lower(least: &mut Option<i64>, row: i64) {
    *least = Some(least.map_or(row, |known| known.min(row)));
}

pub(super) fn violation(context: &Context, key: &TableKey, row: &RecordBatch) -> Result<Error> {
    let name = &key.key.name;
    Ok(SqlState::UNIQUE_VIOLATION
        .error(format!(
            "duplicate key value violates unique constraint \"{name}\""
        ))
        .detail(format!(
            "{} already exists.",
            value_text(context, key, row)?
        )))
}

/// Such as `Key (a, b)=(1, x)`.
fn value_text(context: &Context, key: &TableKey, row: &RecordBatch) -> Result<String> {
    if !context.reveals(key.table.oid) {
        return Ok("A key".into());
    }
    let positions = key.positions.iter();
    let mut names = positions
        .clone()
        .map(|&at| quote_ident(&key.table.columns[at].name));
    let values = positions.map(|&at| to_text(row.column(at), 0, context.zone));
    let values: Vec<String> = values.flatten_ok().try_collect()?;
    Ok(format!(
        "Key ({})=({})",
        names.join(", "),
        values.join(", ")
    ))
}
