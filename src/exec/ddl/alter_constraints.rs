//! Adds and drops the keys and `NOT NULL`s of a table that may have rows.

use std::sync::Arc;

use futures::TryStreamExt;

use super::drop::Removal;
use super::keys::add_key;
use super::position_of;
use crate::catalog::{Change, Key, KeyKind, Oid, Table};
use crate::exec::access::{Identity, find_role};
use crate::exec::modify::check_new_key;
use crate::exec::{ADMIN, Context, Routing, Session};
use crate::sql::statement::{KeyDef, KeyDefKind, quote};
use crate::types::{Result, SqlState};

pub async fn add_checked_key(session: &mut Session, table: Oid, key: &KeyDef) -> Result<()> {
    let before = session.context();
    add_key(session, table, key)?;
    if !key.enforced {
        return Ok(());
    }
    for name in key
        .columns
        .iter()
        .filter(|_| key.kind == KeyDefKind::Primary)
    {
        check_no_nulls(before.clone(), before.table(table)?, name).await?;
    }
    check_new_key(&session.context(), table).await
}

pub fn key_position(table: &Table, name: &str) -> Result<usize> {
    table
        .keys
        .iter()
        .position(|key| key.name == name)
        .ok_or_else(|| {
            SqlState::UNDEFINED_OBJECT.error(format!(
                "constraint \"{name}\" of relation \"{}\" does not exist",
                table.name
            ))
        })
}

pub fn drop_key(session: &mut Session, mut table: Table, at: usize, cascade: bool) -> Result<()> {
    let what = format!("constraint \"{}\"", table.keys.remove(at).name);
    let snapshot = session.context().snapshot;
    Removal::of(&snapshot, &[]).shrink(session, &mut table, &what, cascade)?;
    session.add_change(Change::CreateTable(table))
}

pub async fn set_not_null(
    context: Context,
    table: &mut Table,
    name: &str,
    not_null: bool,
) -> Result<()> {
    let at = position_of(&table.columns, &table.name, name)?;
    let needs_it = |key: &Key| {
        key.enforced
            && key.kind == KeyKind::Primary
            && key.columns.contains(&table.columns[at].number)
    };
    if not_null {
        check_no_nulls(context, table, name).await?;
    } else if table.keys.iter().any(needs_it) {
        return Err(SqlState::INVALID_TABLE_DEFINITION
            .error(format!("column \"{name}\" is in a primary key")));
    }
    table.columns[at].not_null = not_null;
    Ok(())
}

async fn check_no_nulls(mut context: Context, table: &Table, column: &str) -> Result<()> {
    context.routing = Routing::Off;
    // It must hold of the rows that a policy hides from the owner too.
    context.actor = Arc::new(Identity::new(
        &context.snapshot,
        find_role(&context.snapshot, ADMIN)?,
    ));
    let (from, name) = (context.full_name(table).quoted(), quote(column));
    let mut rows = context.run_query(
        &format!("SELECT 1 FROM {from} WHERE {name} IS NULL LIMIT 1"),
        &[],
        &[],
    )?;
    while let Some(batch) = rows.batches.try_next().await? {
        if batch.num_rows() > 0 {
            return Err(SqlState::NOT_NULL_VIOLATION.error(format!(
                "column \"{column}\" of relation \"{}\" contains null values",
                table.name
            )));
        }
    }
    Ok(())
}
