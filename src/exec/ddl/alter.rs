//! `ALTER TABLE` and `ALTER VIEW`.
//!
//! Views and files know a column by its number and its stored name, so they need no change. A cube
//! has its statement rewritten, and keeps its segments.

use std::sync::Arc;

use futures::TryStreamExt;

use super::drop::{Removal, check_kind};
use super::external::{add_external_column, set_source_options};
use super::keys::{add_key, check_key_name, is_unique, orphans, unused};
use super::table::{check_columns, column};
use super::{check_distinct, position_of};
use crate::catalog::{Change, KeyKind, Oid, Relation, Source, Table, View};
use crate::exec::access::{Identity, Need, find_role, set_owner};
use crate::exec::modify::{check_new_key, fill_last_column};
use crate::exec::{ADMIN, Context, Routing, Session, cubes, jobs, shipping};
use crate::sql::statement::{Action, Alter, ColumnDef, KeyDef, KeyDefKind, RelationName, quote};
use crate::types::{Error, Result, SqlState, refuse_clauses};

pub(super) async fn alter(session: &mut Session, alter: &Alter) -> Result<()> {
    let RelationName { schema, name } = &alter.name;
    if alter.if_exists && session.context().find(schema.as_deref(), name).is_none() {
        session
            .notifier()
            .notice(format!("relation \"{name}\" does not exist, skipping"));
        return Ok(());
    }
    let needs_lock = |_: &Table| {
        let mut actions = alter.actions.iter();
        actions.any(|action| {
            is_about_rows(action) || matches!(action, Action::AddColumn { .. } | Action::AddKey(_))
        })
    };
    session
        .lock_table(&alter.name, "ALTER TABLE", needs_lock)
        .await?;
    // Rows that a stream added meanwhile would keep such a change from ever committing.
    let context = session.context();
    if let Relation::Table(table) = context.require(&alter.name, Need::Ownership)?
        && needs_lock(table)
    {
        for stream in context.snapshot.streams_into(table.oid) {
            session.lock(stream.oid).await?;
        }
    }
    for action in &alter.actions {
        let context = session.context();
        match context.require(&alter.name, Need::Ownership)? {
            Relation::View(view) => alter_view(session, View::clone(view), action)?,
            table if alter.is_view => drop(check_kind(table, "view")?),
            Relation::Table(table) => alter_table(session, Table::clone(table), action).await?,
        }
    }
    Ok(())
}

fn alter_view(session: &mut Session, mut view: View, action: &Action) -> Result<()> {
    match action {
        Action::Rename(to) => view.name = new_name(&view.name, to)?,
        Action::Owner(to) => return set_owner(session, view.oid, to),
        Action::SetSchema(to) => view.schema = new_schema(session, view.schema, to)?,
        Action::SetOptions(options) => super::view::set_options(&mut view, options)?,
        Action::RenameColumn { name, to } => {
            check_distinct(view.columns.iter().map(|column| &column.name).chain([to]))?;
            let at = position_of(&view.columns, &view.name, name)?;
            view.columns[at].name.clone_from(to);
        }
        _ => return Err(wrong_kind("view", &view.name)),
    }
    session.add_change(Change::CreateView(view), None)
}

fn is_about_rows(action: &Action) -> bool {
    matches!(
        action,
        Action::SetDefault { .. } | Action::SetNotNull { .. }
    )
}

async fn alter_table(session: &mut Session, mut table: Table, action: &Action) -> Result<()> {
    shipping::check_alterable(&table, action)?;
    if is_about_rows(action) && !matches!(table.source, Source::Managed) {
        return Err(wrong_kind("external table", &table.name));
    }
    let context = session.context();
    match action {
        Action::Rename(to) => table.name = new_name(&table.name, to)?,
        Action::SetSchema(to) => table.schema = new_schema(session, table.schema, to)?,
        Action::Owner(to) => return set_owner(session, table.oid, to),
        Action::RowSecurity(is_on) | Action::ForceRowSecurity(is_on) => {
            let is_temporary = context.temporary_schema == Some(table.schema);
            refuse_clauses(&[(is_temporary, "row security on a temporary table")])?;
            let mut access = context.snapshot.access(table.oid).into_owned();
            match action {
                Action::RowSecurity(_) => access.row_security = *is_on,
                _ => access.binds_owner = *is_on,
            }
            return session.add_change(Change::SetAccess(access), None);
        }
        Action::SetOptions(options) => {
            let others = set_source_options(&context, &mut table.source, options)?;
            jobs::set_table_options(session, &mut table, &others)?;
        }
        Action::ExpireRows(before) => return jobs::expire_rows(session, &table, before).await,
        Action::AddColumn {
            column,
            if_not_exists: true,
        } if table.column(&column.name).is_some() => {
            let message = format!(
                "column \"{}\" of relation \"{}\" already exists, skipping",
                column.name, table.name
            );
            session.notifier().notice(message);
        }
        Action::AddColumn { column, .. } if table.source != Source::Managed => {
            add_external_column(&context, &mut table, column)?;
            change_columns(session, table.clone())?;
            return context
                .database
                .store
                .refresh(&session.context().snapshot, &table);
        }
        Action::AddColumn { column, .. } => return add_column(session, table, column).await,
        Action::DropColumn {
            name,
            if_exists,
            cascade,
        } => {
            return match position_of(&table.columns, &table.name, name) {
                Ok(at) => drop_column(session, table, at, *cascade),
                Err(missing) => skip(session, missing, *if_exists),
            };
        }
        Action::RenameColumn { name, to } => {
            let at = position_of(&table.columns, &table.name, name)?;
            check_distinct(table.columns.iter().map(|column| &column.name).chain([to]))?;
            table.columns[at].name.clone_from(to);
            return change_columns(session, table);
        }
        Action::SetDefault { name, default } => {
            let at = position_of(&table.columns, &table.name, name)?;
            table.columns[at].default.clone_from(default);
            context.settle_default(&mut table.columns[at])?;
        }
        Action::SetNotNull { name, not_null } => {
            let at = position_of(&table.columns, &table.name, name)?;
            if *not_null {
                check_no_nulls(context, &table, name).await?;
            } else if table.keys.iter().any(|key| {
                key.enforced
                    && key.kind == KeyKind::Primary
                    && key.columns.contains(&table.columns[at].number)
            }) {
                return Err(SqlState::INVALID_TABLE_DEFINITION
                    .error(format!("column \"{name}\" is in a primary key")));
            }
            table.columns[at].not_null = *not_null;
        }
        Action::AddKey(key) => return add_checked_key(session, table.oid, key).await,
        Action::DropKey {
            name,
            if_exists,
            cascade,
        } => {
            return match key_position(&table, name) {
                Ok(at) => {
                    table.keys.remove(at);
                    shrink(
                        session,
                        table,
                        &[],
                        &format!("constraint \"{name}\""),
                        *cascade,
                    )
                }
                Err(missing) => skip(session, missing, *if_exists),
            };
        }
        Action::RenameKey { name, to } => {
            let at = key_position(&table, name)?;
            check_key_name(&table, to)?;
            table.keys[at].name.clone_from(to);
        }
    }
    session.add_change(Change::CreateTable(table), None)
}

async fn add_column(session: &mut Session, mut table: Table, definition: &ColumnDef) -> Result<()> {
    table.last_column += 1;
    let mut added = column(&session.context(), table.last_column, definition)?;
    added.stored = unused(&added.name, |name| {
        let stored = table.columns.iter().map(|column| &column.stored);
        stored.chain(&table.retired).any(|taken| taken == name)
    });
    table.columns.push(added);
    change_columns(session, table.clone())?;
    let oid = table.oid;
    if definition.not_null || definition.default.is_some() {
        fill_last_column(session, Arc::new(table)).await?;
    }
    for key in &definition.keys {
        add_checked_key(session, oid, key).await?;
    }
    Ok(())
}

/// Adds a key to a table that may have rows.
async fn add_checked_key(session: &mut Session, table: Oid, key: &KeyDef) -> Result<()> {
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

fn drop_column(session: &mut Session, mut table: Table, at: usize, cascade: bool) -> Result<()> {
    let (snapshot, column) = (session.context().snapshot, table.columns.remove(at));
    table.retired.push(column.stored);
    table
        .keys
        .retain(|key| !key.columns.contains(&column.number));
    let views = snapshot.views().filter(|view| {
        view.columns_read(table.oid)
            .any(|read| read == column.number)
    });
    let mut readers: Vec<Oid> = views.map(|view| view.oid).collect();
    for cube in snapshot.cubes_reading(table.oid) {
        if cubes::follow_columns(&session.context(), cube, &table)?.is_none() {
            readers.push(cube.oid);
        }
    }
    let what = format!("column \"{}\" of table \"{}\"", column.name, table.name);
    shrink(session, table, &readers, &what, cascade)
}

/// Stores a table that has lost `what`, once its `readers` and the foreign keys to it have gone.
fn shrink(
    session: &mut Session,
    mut table: Table,
    readers: &[Oid],
    what: &str,
    cascade: bool,
) -> Result<()> {
    let snapshot = session.context().snapshot;
    let mut removal = Removal::of(&snapshot, readers);
    removal.keys = orphans(&snapshot, |target, columns| {
        target == table.oid && !is_unique(&table, columns)
    });
    let before = snapshot
        .table_by_oid(table.oid)
        .into_iter()
        .flat_map(|old| &old.columns);
    for lost in before.filter(|old| table.columns.iter().all(|kept| kept.number != old.number)) {
        removal.add_policies(|policy| policy.reads(table.oid, Some(lost.number)));
    }
    removal.approve(session, &[], what, cascade)?;
    removal.apply(session)?;
    table
        .keys
        .retain(|key| removal.keys.iter().all(|(_, lost)| lost.oid != key.oid));
    change_columns(session, table)
}

/// Stores a table whose columns have changed, and the cubes that read it.
fn change_columns(session: &mut Session, table: Table) -> Result<()> {
    check_columns(&table)?;
    let (context, mut changes) = (session.context(), Vec::new());
    for cube in context.snapshot.cubes_reading(table.oid) {
        changes.extend(cubes::follow_columns(&context, cube, &table)?.map(Change::CreateCube));
    }
    changes.push(Change::CreateTable(table));
    changes
        .into_iter()
        .try_for_each(|change| session.add_change(change, None))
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

fn new_name(old: &str, new: &str) -> Result<String> {
    match old == new {
        true => Err(SqlState::DUPLICATE_TABLE.error(format!("relation \"{new}\" already exists"))),
        false => Ok(new.to_owned()),
    }
}

fn new_schema(session: &mut Session, old: Oid, name: &str) -> Result<Oid> {
    let place = RelationName {
        schema: Some(name.to_owned()),
        name: String::new(),
    };
    let new = session.schema_for(&place, false)?;
    if session
        .temporary_schema
        .is_some_and(|own| own == old || own == new)
    {
        return Err(SqlState::FEATURE_NOT_SUPPORTED
            .error("cannot move objects into or out of temporary schemas"));
    }
    Ok(new)
}

fn key_position(table: &Table, name: &str) -> Result<usize> {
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

fn skip(session: &Session, missing: Error, if_exists: bool) -> Result<()> {
    if !if_exists {
        return Err(missing);
    }
    session.notifier().notice(format!("{missing}, skipping"));
    Ok(())
}

fn wrong_kind(kind: &str, name: &str) -> Error {
    SqlState::WRONG_OBJECT_TYPE.error(format!("this change cannot be made to {kind} \"{name}\""))
}
