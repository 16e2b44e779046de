//! Adds, renames and drops a table's columns.
//!
//! Views and files know a column by its number and its stored name, so they need no change. A cube
//! has its statement rewritten, and keeps its segments.

use std::sync::Arc;

use super::alter_constraints::add_checked_key;
use super::drop::Removal;
use super::external::add_external_column;
use super::keys::unused;
use super::table::{check_columns, check_distinct, column, position_of};
use crate::catalog::{Change, Column, Cube, Oid, Source, Table};
use crate::exec::modify::fill_last_column;
use crate::exec::{Context, Session, cubes};
use crate::sql::statement::ColumnDef;
use crate::types::Result;

pub async fn add_column(
    session: &mut Session,
    mut table: Table,
    definition: &ColumnDef,
    if_not_exists: bool,
) -> Result<()> {
    let name = &definition.name;
    if if_not_exists && table.column(name).is_some() {
        session.skip(format!(
            "column \"{name}\" of relation \"{}\" already exists",
            table.name
        ));
        return Ok(());
    }
    let context = session.context();
    if table.source != Source::Managed {
        add_external_column(&context, &mut table, definition)?;
        change_columns(session, table.clone())?;
        return context
            .database
            .store
            .refresh(&session.context().snapshot, &table);
    }
    table.last_column += 1;
    let mut added = column(&context, table.last_column, definition)?;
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

pub fn rename_column(
    columns: &mut [Column],
    relation: &str,
    name: &str,
    to: &String,
) -> Result<()> {
    let at = position_of(&*columns, relation, name)?;
    check_distinct(columns.iter().map(|column| &column.name).chain([to]))?;
    columns[at].name.clone_from(to);
    Ok(())
}

pub fn drop_column(
    session: &mut Session,
    mut table: Table,
    at: usize,
    cascade: bool,
) -> Result<()> {
    let (
        context,
        Column {
            name,
            number,
            stored,
            ..
        },
    ) = (session.context(), table.columns.remove(at));
    table.retired.push(stored);
    table.keys.retain(|key| !key.columns.contains(&number));
    let (kept, lost) = follow_cubes(&context, &table)?;
    let views = context
        .snapshot
        .views()
        .filter(|view| view.columns_read(table.oid).any(|read| read == number));
    let readers: Vec<Oid> = views.map(|view| view.oid).chain(lost).collect();
    let mut removal = Removal::of(&context.snapshot, &readers);
    removal.add_policies(|policy| policy.reads(table.oid, Some(number)));
    let what = format!("column \"{name}\" of table \"{}\"", table.name);
    removal.shrink(session, &mut table, &what, cascade)?;
    store(session, table, kept)
}

/// Stores a table that has gained a column or renamed one.
pub fn change_columns(session: &mut Session, table: Table) -> Result<()> {
    let (cubes, _) = follow_cubes(&session.context(), &table)?;
    store(session, table, cubes)
}

/// The new records of the cubes that read `altered`, and the oids of those that need a lost column.
fn follow_cubes(context: &Context, altered: &Table) -> Result<(Vec<Cube>, Vec<Oid>)> {
    let (mut kept, mut lost) = (Vec::new(), Vec::new());
    for cube in context.snapshot.cubes_reading(altered.oid) {
        match cubes::follow_columns(context, cube, altered)? {
            Some(record) => kept.push(record),
            None => lost.push(cube.oid),
        }
    }
    Ok((kept, lost))
}

fn store(session: &mut Session, table: Table, cubes: Vec<Cube>) -> Result<()> {
    check_columns(&table)?;
    let cubes = cubes.into_iter().map(Change::CreateCube);
    cubes
        .chain([Change::CreateTable(table)])
        .try_for_each(|change| session.add_change(change))
}
