//! `ALTER TABLE` and `ALTER VIEW`.

use super::alter_columns::{add_column, change_columns, drop_column, rename_column};
use super::alter_constraints::{add_checked_key, drop_key, key_position, set_not_null};
use super::drop::check_kind;
use super::external::set_source_options;
use super::keys::check_key_name;
use super::position_of;
use crate::catalog::{Change, Oid, Relation, Source, Table, View};
use crate::exec::access::{Need, set_owner};
use crate::exec::{Session, jobs, shipping};
use crate::sql::statement::{Action, Alter, RelationName};
use crate::types::{Error, Result, SqlState, refuse_clauses};

pub(super) async fn alter(session: &mut Session, alter: &Alter) -> Result<()> {
    if alter.if_exists && session.context().named(&alter.name).is_none() {
        session.skip(format!("relation \"{}\" does not exist", alter.name.name));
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
            rename_column(&mut view.columns, &view.name, name, to)?
        }
        _ => return Err(wrong_kind("view", &view.name)),
    }
    session.add_change(Change::CreateView(view))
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
            return session.add_change(Change::SetAccess(access));
        }
        Action::SetOptions(options) => {
            let others = set_source_options(&context, &mut table.source, options)?;
            jobs::set_table_options(session, &mut table, &others)?;
        }
        Action::ExpireRows(before) => return jobs::expire_rows(session, &table, before).await,
        Action::AddColumn {
            column,
            if_not_exists,
        } => return add_column(session, table, column, *if_not_exists).await,
        Action::DropColumn {
            name,
            if_exists,
            cascade,
        } => {
            return match position_of(&table.columns, &table.name, name) {
                Ok(at) => drop_column(session, table, at, *cascade),
                Err(missing) => session.skip_if(*if_exists, missing),
            };
        }
        Action::RenameColumn { name, to } => {
            rename_column(&mut table.columns, &table.name, name, to)?;
            return change_columns(session, table);
        }
        Action::SetDefault { name, default } => {
            let at = position_of(&table.columns, &table.name, name)?;
            table.columns[at].default.clone_from(default);
            context.settle_default(&mut table.columns[at])?;
        }
        Action::SetNotNull { name, not_null } => {
            set_not_null(context, &mut table, name, *not_null).await?
        }
        Action::AddKey(key) => return add_checked_key(session, table.oid, key).await,
        Action::DropKey {
            name,
            if_exists,
            cascade,
        } => {
            return match key_position(&table, name) {
                Ok(at) => drop_key(session, table, at, *cascade),
                Err(missing) => session.skip_if(*if_exists, missing),
            };
        }
        Action::RenameKey { name, to } => {
            let at = key_position(&table, name)?;
            check_key_name(&table, to)?;
            table.keys[at].name.clone_from(to);
        }
    }
    session.add_change(Change::CreateTable(table))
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

fn wrong_kind(kind: &str, name: &str) -> Error {
    SqlState::WRONG_OBJECT_TYPE.error(format!("this change cannot be made to {kind} \"{name}\""))
}
