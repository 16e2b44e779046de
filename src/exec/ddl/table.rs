//! `CREATE TABLE [AS]`.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use itertools::Itertools;

use super::keys::add_key;
use super::like;
use crate::catalog::{Change, Column, Oid, OnCommit, Source, Table};
use crate::exec::load::{Target, write_rows};
use crate::exec::{Context, Outcome, Session, query};
use crate::limits::MAX_COLUMNS;
use crate::sql;
use crate::sql::statement::{
    ColumnDef, Contents, CreateTable, Declared, KeyDef, KeyDefKind, Lifetime,
};
use crate::types::{PgType, Result, ResultColumn, SqlState, refuse_clauses, unsupported};

pub(super) async fn create(
    session: &mut Session,
    create: &CreateTable,
    declared: &[Option<PgType>],
    parameters: &[ScalarValue],
) -> Result<Outcome> {
    let (schema, name) = (
        session.schema_for(&create.name, create.temporary)?,
        &create.name.name,
    );
    let done = Outcome::done(match create.contents {
        Contents::Columns(..) => "CREATE TABLE",
        Contents::Query { .. } => "CREATE TABLE AS",
    });
    let context = session.context();
    if create.on_commit.is_some() && context.temporary_schema != Some(schema) {
        return Err(SqlState::INVALID_TABLE_DEFINITION
            .error("ON COMMIT can only be used on temporary tables"));
    }
    if skips_existing(session, schema, name, create.if_not_exists) {
        return Ok(done);
    }
    let on_commit = match create.on_commit {
        None | Some(Lifetime::PreserveRows) => OnCommit::PreserveRows,
        Some(Lifetime::DeleteRows) => OnCommit::DeleteRows,
        Some(Lifetime::Drop) => OnCommit::Drop,
    };
    let mut add = |columns| {
        let table = Table {
            on_commit,
            ..new_table(&context, schema, name, columns)?
        };
        session
            .add_change(Change::CreateTable(table.clone()))
            .map(|()| table)
    };
    match &create.contents {
        Contents::Columns(declared, keys) => {
            let (columns, own_keys) = declare(&context, declared)?;
            let table = add(columns)?;
            // A foreign key may refer to a key of its own table that is declared after it.
            let keys = own_keys.iter().chain(keys);
            for key in keys.sorted_by_key(|key| matches!(key.kind, KeyDefKind::Foreign(..))) {
                add_key(session, table.oid, key)?;
            }
            Ok(done)
        }
        Contents::Query {
            names,
            query,
            with_data,
        } => {
            let planned = query::plan(&context, (**query).clone(), declared)?;
            let table = add(columns_of(&planned.columns, names)?)?;
            if !with_data {
                return Ok(done);
            }
            let rows = query::run(&context, planned, parameters)?;
            let count = write_rows(session, &Target::whole(Arc::new(table)), rows).await?;
            Ok(Outcome::Done(format!("SELECT {count}")))
        }
    }
}

/// The columns of a new table, and the keys that come with them.
fn declare(context: &Context, declared: &[Declared]) -> Result<(Vec<Column>, Vec<KeyDef>)> {
    let (mut columns, mut keys) = (Vec::new(), Vec::new());
    for part in declared {
        match part {
            // Enough for `check_columns` to refuse.
            _ if columns.len() > MAX_COLUMNS => break,
            Declared::Like(source) => like::copy(context, source, &mut columns, &mut keys)?,
            Declared::Column(own) => {
                columns.push(column(context, columns.len() as i16 + 1, own)?);
                keys.extend_from_slice(&own.keys);
            }
        }
    }
    Ok((columns, keys))
}

pub(super) fn column(context: &Context, number: i16, definition: &ColumnDef) -> Result<Column> {
    let mut column = Column {
        not_null: definition.not_null,
        default: definition.default.clone(),
        ..Column::new(
            number,
            definition.name.clone(),
            sql::pg_type(&definition.data_type)?,
        )
    };
    context.settle_default(&mut column)?;
    Ok(column)
}

/// The columns of a table or view that holds a query's result. `names` are for the first ones.
pub(super) fn columns_of(result: &[ResultColumn], names: &[String]) -> Result<Vec<Column>> {
    if names.len() > result.len() {
        return Err(SqlState::SYNTAX_ERROR.error("too many column names were specified"));
    }
    let names = names
        .iter()
        .chain(result[names.len()..].iter().map(|column| &column.name));
    check_distinct(names.clone())?;
    let numbered = (1..=i16::MAX).zip(names).zip(result);
    Ok(numbered
        .map(|((number, name), column)| Column::new(number, name.clone(), column.pg_type))
        .collect())
}

/// Whether `IF NOT EXISTS` leaves nothing to do, in which case the client is told.
pub(super) fn skips_existing(
    session: &mut Session,
    schema: Oid,
    name: &str,
    if_not_exists: bool,
) -> bool {
    let skips = if_not_exists && session.context().snapshot.relation(schema, name).is_some();
    if skips {
        session.skip(format!("relation \"{name}\" already exists"));
    }
    skips
}

/// The record of a managed table.
pub fn new_table(
    context: &Context,
    schema: Oid,
    name: &str,
    columns: Vec<Column>,
) -> Result<Table> {
    let table = Table {
        oid: context.database.catalog.next_oid(),
        schema,
        name: name.to_owned(),
        last_column: columns.len() as i16,
        columns,
        retired: Vec::new(),
        keys: Vec::new(),
        source: Source::Managed,
        on_commit: OnCommit::default(),
        expiry: None,
        keep_raw: None,
        statistics: Default::default(),
        identity: rand::random(),
        refreshes: 0,
        comment: None,
    };
    check_columns(&table)?;
    Ok(table)
}

/// Refuses columns that a table cannot have. Dropped ones count, as in PostgreSQL.
pub(super) fn check_columns(
    Table {
        columns, retired, ..
    }: &Table,
) -> Result<()> {
    refuse_clauses(&[(columns.is_empty(), "a table with no columns")])?;
    if columns.len() + retired.len() > MAX_COLUMNS {
        return Err(SqlState::LIMIT_EXCEEDED
            .error(format!("tables can have at most {MAX_COLUMNS} columns")));
    }
    check_distinct(columns.iter().map(|column| &column.name))?;
    columns
        .iter()
        .try_for_each(|column| check_storable(&column.name, column.pg_type))
}

/// Where a column is among those of `relation`.
pub fn position_of<'a>(
    columns: impl IntoIterator<Item = &'a Column>,
    relation: &str,
    name: &str,
) -> Result<usize> {
    columns
        .into_iter()
        .position(|column| column.name == name)
        .ok_or_else(|| {
            SqlState::UNDEFINED_COLUMN.error(format!(
                "column \"{name}\" of relation \"{relation}\" does not exist"
            ))
        })
}

/// Parquet has no type for PostgreSQL's intervals, nor for a negative scale.
pub fn check_storable(name: &str, pg_type: PgType) -> Result<()> {
    let hint = match pg_type {
        PgType::Interval => "Store a number instead, such as extract(epoch FROM ...).",
        other if !other.is_storable() => "Store it as text.",
        PgType::Numeric(precision, scale) if !(0..=precision as i8).contains(&scale) => {
            "Use a scale between 0 and the precision."
        }
        _ => return Ok(()),
    };
    Err(unsupported(format!("column \"{name}\" of type {pg_type}")).hint(hint))
}

/// Refuses a list that names a column twice.
pub fn check_distinct<'a>(names: impl Iterator<Item = &'a String>) -> Result<()> {
    match names.duplicates().next() {
        Some(name) => {
            Err(SqlState::DUPLICATE_COLUMN
                .error(format!("column \"{name}\" specified more than once")))
        }
        None => Ok(()),
    }
}
