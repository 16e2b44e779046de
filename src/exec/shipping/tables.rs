//! Finds or makes the tables of an imported cube.
//!
//! A table outlasts each import, with its grants, policies and views. Cubes share one only if their
//! bundles came from the same table, since either may then answer a query on it.

use std::sync::Arc;

use itertools::Itertools;

use crate::catalog::{Change, Column, Oid, Relation, Snapshot, Source, Table};
use crate::cube::ship::{ShippedKey, ShippedTable};
use crate::exec::access::Need;
use crate::exec::ddl::{add_key, create_schema, lasting_schema, new_table};
use crate::exec::{Context, Session};
use crate::sql::statement::{KeyDef, KeyDefKind, RelationName};
use crate::types::{Error, Result, SqlState};

/// The oid for each of `shipped`. `old` are those of the earlier import, whose cube has been dropped.
pub fn place_tables(
    session: &mut Session,
    shipped: &[ShippedTable],
    old: &[Oid],
    schema: Option<&str>,
) -> Result<Vec<Oid>> {
    let (mut oids, mut created) = (Vec::new(), Vec::new());
    for (at, table) in shipped.iter().enumerate() {
        if let Some(first) = shipped[..at]
            .iter()
            .position(|own| own.identity == table.identity)
        {
            oids.push(oids[first]);
            continue;
        }
        let context = session.context();
        let name = RelationName {
            schema: Some(schema.unwrap_or(&table.schema).into()),
            name: table.name.clone(),
        };
        let is_same = |own: &&Arc<Table>| {
            own.identity == table.identity
                && schema.is_none_or(|_| context.full_name(own).schema == name.schema)
        };
        let mut earlier = old
            .iter()
            .filter_map(|&oid| context.snapshot.table_by_oid(oid));
        let found = earlier.find(is_same).map(Relation::Table);
        let record = match found.or_else(|| context.find(name.schema.as_deref(), &name.name)) {
            Some(Relation::Table(own)) if !oids.contains(&own.oid) => {
                adapted(&context, own, table)?
            }
            Some(other) => return Err(clash(other.name(), "Something else has its name.")),
            None => {
                created.push(at);
                fresh(session, &name, table)?
            }
        };
        oids.push(record.oid);
        session.add_change(Change::CreateTable(record))?;
    }
    let keys = (created.iter()).flat_map(|&at| shipped[at].keys.iter().map(move |key| (at, key)));
    for (at, key) in keys.sorted_by_key(|(_, key)| key.target.is_some()) {
        if let Some(key) = definition(&session.context(), key, &oids) {
            add_key(session, oids[at], &key)?;
        }
    }
    Ok(oids)
}

fn clash(name: &str, why: &str) -> Error {
    SqlState::DUPLICATE_TABLE
        .error(format!("relation \"{name}\" already exists"))
        .detail(why)
        .hint("Put the bundle's tables elsewhere, WITH (schema = '...').")
}

fn columns(shipped: &ShippedTable) -> Vec<Column> {
    let numbered = (1..=i16::MAX).zip(&shipped.columns);
    (numbered.map(|(number, (name, pg_type))| Column::new(number, name.clone(), *pg_type)))
        .collect()
}

fn fresh(session: &mut Session, name: &RelationName, shipped: &ShippedTable) -> Result<Table> {
    let schema = name.schema.as_deref().unwrap_or_default();
    if schema.is_empty() {
        return Err(SqlState::INVALID_SCHEMA_NAME.error("a schema's name cannot be empty"));
    }
    if session.context().schema(schema).is_none() {
        create_schema(session, schema, false, None)?;
    }
    lasting_schema(&session.context(), schema)?;
    let schema = session.schema_for(name, false)?;
    Ok(Table {
        source: Source::Shipped,
        identity: shipped.identity,
        ..new_table(&session.context(), schema, &name.name, columns(shipped))?
    })
}

/// `old` with the bundle's columns, and with those others that something still uses.
fn adapted(context: &Context, old: &Table, shipped: &ShippedTable) -> Result<Table> {
    let snapshot = &context.snapshot;
    if old.source != Source::Shipped {
        return Err(clash(&old.name, "It is not an imported table."));
    }
    if old.identity != shipped.identity && snapshot.cubes_reading(old.oid).next().is_some() {
        return Err(clash(&old.name, "It was imported from another table."));
    }
    context.check_schema(old.schema)?;
    context.check(Need::Ownership, old.oid)?;
    let new = new_table(context, old.schema, &old.name, columns(shipped))?.columns;
    let is_in = |all: &[Column], one: &Column| {
        (all.iter()).any(|own| (&own.name, own.pg_type) == (&one.name, one.pg_type))
    };
    let mut table = Table {
        identity: shipped.identity,
        ..old.clone()
    };
    (table.columns).retain(|own| is_in(&new, own) || is_used(snapshot, old, own));
    for mut column in new {
        if is_in(&table.columns, &column) {
            continue;
        }
        if table.column(&column.name).is_some() {
            let why = format!(
                "Its column \"{}\" is in use with another type.",
                column.name
            );
            return Err(clash(&old.name, &why));
        }
        table.last_column = (table.last_column.checked_add(1))
            .ok_or_else(|| clash(&old.name, "It has had too many columns."))?;
        column.number = table.last_column;
        table.columns.push(column);
    }
    Ok(table)
}

/// Whether another cube, a view, a policy or a key has a use for a column.
fn is_used(snapshot: &Snapshot, table: &Table, column: &Column) -> bool {
    let mut declared = snapshot.cubes().flat_map(|cube| {
        let columns = cube.shipment.iter().flat_map(|own| &own.columns);
        cube.tables.iter().zip(columns)
    });
    let mut read = snapshot.views().flat_map(|own| own.columns_read(table.oid));
    let mut policies = snapshot.accesses().flat_map(|access| &access.policies);
    declared.any(|(oid, names)| *oid == table.oid && names.contains(&column.name))
        || read.contains(&column.number)
        || policies.any(|policy| policy.reads(table.oid, Some(column.number)))
        || (table.keys.iter()).any(|key| key.columns.contains(&column.number))
}

/// None for a foreign key whose target does not have the key that it refers to.
fn definition(context: &Context, key: &ShippedKey, oids: &[Oid]) -> Option<KeyDef> {
    let kind = match &key.target {
        Some((at, names)) => {
            let target = context.snapshot.table_by_oid(*oids.get(*at)?)?;
            let number = |name: &String| Some(target.column(name)?.number);
            let numbers: Vec<_> = names.iter().map(number).collect::<Option<_>>()?;
            let mut unique = target.keys.iter().filter(|own| own.target().is_none());
            unique.find(|own| own.columns.iter().sorted().eq(numbers.iter().sorted()))?;
            KeyDefKind::Foreign(context.full_name(target), names.clone())
        }
        None if key.is_primary => KeyDefKind::Primary,
        None => KeyDefKind::Unique,
    };
    (!key.columns.is_empty()).then(|| KeyDef {
        name: Some(key.name.clone()),
        columns: key.columns.clone(),
        kind,
        enforced: false,
    })
}
