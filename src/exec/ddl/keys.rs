//! Declaring and dropping primary, unique and foreign keys.

use itertools::Itertools;

use super::drop::check_kind;
use super::{check_distinct, position_of};
use crate::catalog::{Change, Key, KeyKind, Oid, Snapshot, Source, Table};
use crate::exec::{Context, Session};
use crate::sql::statement::{KeyDef, KeyDefKind, RelationName};
use crate::types::{PgType, Privilege, Result, SqlState};

pub fn add_key(session: &mut Session, table: Oid, definition: &KeyDef) -> Result<()> {
    let context = session.context();
    let mut table = Table::clone(context.table(table)?);
    let (columns, joined) = (
        numbers(&table, &definition.columns)?,
        definition.columns.join("_"),
    );
    let (kind, suffix) = match &definition.kind {
        KeyDefKind::Primary if table.keys.iter().any(|key| key.kind == KeyKind::Primary) => {
            return Err(SqlState::INVALID_TABLE_DEFINITION.error(format!(
                "multiple primary keys for table \"{}\" are not allowed",
                table.name
            )));
        }
        KeyDefKind::Primary => (KeyKind::Primary, "pkey".to_owned()),
        KeyDefKind::Unique => (KeyKind::Unique, format!("{joined}_key")),
        KeyDefKind::Foreign(target, names) => (
            foreign(&context, &table, columns.len(), target, names)?,
            format!("{joined}_fkey"),
        ),
    };
    let name = definition.name.clone().unwrap_or_else(|| {
        let stem = format!("{}_{suffix}", table.name);
        unused(&stem, |name| table.keys.iter().any(|key| key.name == name))
    });
    check_key_name(&table, &name)?;
    if definition.enforced {
        make_enforceable(&mut table, &columns, &kind)?;
    }
    let catalog = &context.database.catalog;
    // The second oid is that of the index which PostgreSQL would make, and which tools look for.
    table.keys.push(Key {
        oid: catalog.next_oids(2),
        name,
        columns,
        kind,
        enforced: definition.enforced,
    });
    session.add_change(Change::CreateTable(table))
}

/// Refuses a key that cannot be enforced, and makes a primary key's columns `NOT NULL`.
fn make_enforceable(table: &mut Table, numbers: &[i16], kind: &KeyKind) -> Result<()> {
    if !matches!(table.source, Source::Managed) {
        return Err(SqlState::WRONG_OBJECT_TYPE
            .error(format!(
                "cannot enforce a key on external table \"{}\"",
                table.name
            ))
            .hint("Add NOT ENFORCED to declare it for tools to see."));
    }
    let columns = table.columns.iter_mut();
    for column in columns.filter(|column| numbers.contains(&column.number)) {
        if column.pg_type == PgType::Json {
            return Err(
                SqlState::UNDEFINED_OBJECT.error("a column of type json cannot be in a key")
            );
        }
        column.not_null |= *kind == KeyKind::Primary;
    }
    Ok(())
}

/// `stem`, with a number after it if it is taken.
pub(super) fn unused(stem: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let (mut name, mut count) = (stem.to_owned(), 0);
    while is_taken(&name) {
        count += 1;
        name = format!("{stem}{count}");
    }
    name
}

pub(super) fn check_key_name(table: &Table, name: &str) -> Result<()> {
    if table.keys.iter().any(|key| key.name == name) {
        return Err(SqlState::DUPLICATE_OBJECT.error(format!(
            "constraint \"{name}\" for relation \"{}\" already exists",
            table.name
        )));
    }
    Ok(())
}

fn numbers(table: &Table, names: &[String]) -> Result<Vec<i16>> {
    check_distinct(names.iter())?;
    let number =
        |name: &String| Ok(table.columns[position_of(&table.columns, &table.name, name)?].number);
    names.iter().map(number).collect()
}

fn foreign(
    context: &Context,
    table: &Table,
    width: usize,
    target: &RelationName,
    names: &[String],
) -> Result<KeyKind> {
    let target = context
        .table(check_kind(context.require(target, Privilege::References)?, "table")?.oid())?;
    let is_temporary = |table: &Table| context.temporary_schema == Some(table.schema);
    if is_temporary(table) != is_temporary(target) {
        return Err(SqlState::INVALID_TABLE_DEFINITION
            .error("a foreign key cannot join a temporary table and a permanent one"));
    }
    let primary = target.keys.iter().find(|key| key.kind == KeyKind::Primary);
    let columns = match primary {
        Some(key) if names.is_empty() => key.columns.clone(),
        None if names.is_empty() => {
            return Err(SqlState::UNDEFINED_OBJECT.error(format!(
                "there is no primary key for referenced table \"{}\"",
                target.name
            )));
        }
        _ => numbers(target, names)?,
    };
    if !is_unique(target, &columns) {
        return Err(SqlState::INVALID_FOREIGN_KEY.error(format!(
            "there is no unique constraint matching given keys for referenced table \"{}\"",
            target.name
        )));
    }
    if columns.len() != width {
        return Err(SqlState::INVALID_FOREIGN_KEY
            .error("number of referencing and referenced columns for foreign key disagree"));
    }
    Ok(KeyKind::Foreign {
        table: target.oid,
        columns,
    })
}

/// Whether a primary or unique key has just these columns.
pub(super) fn is_unique(table: &Table, columns: &[i16]) -> bool {
    let mut keys = table.keys.iter().filter(|key| key.target().is_none());
    keys.any(|key| key.columns.iter().sorted().eq(columns.iter().sorted()))
}

/// The foreign keys whose target, a table and its columns, `is_lost`, each with its own table.
pub(super) fn orphans(
    snapshot: &Snapshot,
    is_lost: impl Fn(Oid, &[i16]) -> bool,
) -> Vec<(&Table, &Key)> {
    let keys = snapshot
        .tables()
        .flat_map(|table| table.keys.iter().map(|key| (&**table, key)));
    keys.filter(|(_, key)| {
        key.target()
            .is_some_and(|(table, columns)| is_lost(table, columns))
    })
    .collect()
}

pub(super) fn remove_key(session: &mut Session, table: Oid, key: Oid) -> Result<()> {
    let mut table = Table::clone(session.context().table(table)?);
    table.keys.retain(|other| other.oid != key);
    session.add_change(Change::CreateTable(table))
}
