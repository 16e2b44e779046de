//! `CREATE TABLE ... (LIKE source)`.

use crate::catalog::{Column, Key, KeyKind, Relation};
use crate::exec::Context;
use crate::sql::statement::{KeyDef, KeyDefKind, Like};
use crate::types::{Privilege, Result};

/// Adds what `like` copies to the columns and keys of a new table.
pub(super) fn copy(
    context: &Context,
    like: &Like,
    columns: &mut Vec<Column>,
    keys: &mut Vec<KeyDef>,
) -> Result<()> {
    let source = context.require(&like.source, Privilege::Select)?;
    for old in source.columns() {
        columns.push(Column {
            not_null: old.not_null,
            default: old.default.clone().filter(|_| like.defaults),
            comment: old.comment.clone().filter(|_| like.comments),
            ..Column::new(columns.len() as i16 + 1, old.name.clone(), old.pg_type)
        });
    }
    if let (Relation::Table(table), true) = (source, like.keys) {
        let declared = |key| declaration(key, &table.columns);
        keys.extend(table.keys.iter().filter_map(declared));
    }
    Ok(())
}

/// None for a foreign key, which is never copied.
fn declaration(key: &Key, columns: &[Column]) -> Option<KeyDef> {
    let kind = match key.kind {
        KeyKind::Primary => KeyDefKind::Primary,
        KeyKind::Unique => KeyDefKind::Unique,
        KeyKind::Foreign { .. } => return None,
    };
    let name = |number: &i16| {
        let column = columns.iter().find(|column| column.number == *number)?;
        Some(column.name.clone())
    };
    Some(KeyDef {
        name: None,
        columns: key.columns.iter().map(name).collect::<Option<_>>()?,
        kind,
        enforced: key.enforced,
    })
}
