//! `CREATE TABLE [AS]`.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::helpers::stmt_create_table::CreateTableBuilder;
use datafusion::sql::sqlparser::ast::{self, ColumnOption};
use itertools::Itertools;

use crate::catalog::{Change, Column, Source, Table};
use crate::exec::load::{Target, write_rows};
use crate::exec::outcome::{not_supported, refuse_clauses};
use crate::exec::{Outcome, Session, query};
use crate::limits::MAX_COLUMNS;
use crate::sql;
use crate::sql::statement::{identifier, relation_name};
use crate::types::{PgType, Result, ResultColumn, SqlState};

pub async fn create_table(
    session: &mut Session,
    create: &ast::CreateTable,
    declared: &[Option<PgType>],
    parameters: &[ScalarValue],
) -> Result<Outcome> {
    session.check_writable("CREATE TABLE")?;
    check_clauses(create)?;
    let name = relation_name(&create.name)?;
    if skips_existing(session, &name, create.if_not_exists) {
        return Ok(Outcome::done("CREATE TABLE"));
    }
    let Some(query) = &create.query else {
        let columns = create.columns.iter().map(column).try_collect()?;
        add_table(session, name, columns, Source::Managed)?;
        return Ok(Outcome::done("CREATE TABLE"));
    };
    let context = session.context();
    let planned = query::plan(&context, (**query).clone(), declared)?;
    let columns = columns_of(&planned.columns);
    let table = add_table(session, name, columns, Source::Managed)?;
    let rows = query::run(&context, planned, parameters)?;
    let count = write_rows(session, &Target::whole(Arc::new(table)), rows).await?;
    Ok(Outcome::Done(format!("SELECT {count}")))
}

fn check_clauses(create: &ast::CreateTable) -> Result<()> {
    let has_both = create.query.is_some() && !create.columns.is_empty();
    let plain = CreateTableBuilder::new(create.name.clone())
        .if_not_exists(create.if_not_exists)
        .columns(create.columns.clone())
        .query(create.query.clone())
        .build();
    refuse_clauses(&[
        (create.temporary, "a temporary table"),
        (create.or_replace, "CREATE OR REPLACE TABLE"),
        (!create.constraints.is_empty(), "a table constraint"),
        (create.partition_by.is_some(), "PARTITION BY"),
        (has_both, "a column list in CREATE TABLE AS"),
        (
            *create != plain,
            "CREATE TABLE with more than columns or a query",
        ),
    ])
}

fn column(definition: &ast::ColumnDef) -> Result<Column> {
    let mut not_null = false;
    for option in &definition.options {
        match &option.option {
            ColumnOption::NotNull => not_null = true,
            ColumnOption::Null => {}
            other => {
                return Err(not_supported(format!("{other} on a column"))
                    .hint("Leave it out. NOT NULL is the only constraint that Orthant enforces."));
            }
        }
    }
    Ok(Column {
        name: identifier(&definition.name),
        pg_type: sql::pg_type(&definition.data_type)?,
        not_null,
    })
}

/// The columns of a table or view that holds a query's result.
pub(super) fn columns_of(result: &[ResultColumn]) -> Vec<Column> {
    let column = |column: &ResultColumn| Column {
        name: column.name.clone(),
        pg_type: column.pg_type,
        not_null: false,
    };
    result.iter().map(column).collect()
}

/// Whether `IF NOT EXISTS` leaves nothing to do, in which case the client is told.
pub(super) fn skips_existing(session: &mut Session, name: &str, if_not_exists: bool) -> bool {
    let skips = if_not_exists && session.context().snapshot.relation(name).is_some();
    if skips {
        let message = format!("relation \"{name}\" already exists, skipping");
        session.notifier().notice(message);
    }
    skips
}

pub(super) fn add_table(
    session: &mut Session,
    name: String,
    columns: Vec<Column>,
    source: Source,
) -> Result<Table> {
    refuse_clauses(&[(columns.is_empty(), "a table with no columns")])?;
    if columns.len() > MAX_COLUMNS {
        return Err(SqlState::LIMIT_EXCEEDED
            .error(format!("tables can have at most {MAX_COLUMNS} columns")));
    }
    check_distinct(columns.iter().map(|column| &column.name))?;
    columns.iter().try_for_each(check_storable)?;
    let table = Table {
        oid: session.database.catalog.next_oid(),
        name,
        columns,
        source,
    };
    session.add_change(Change::CreateTable(table.clone()), None)?;
    Ok(table)
}

/// Parquet has no type for PostgreSQL's intervals, nor for a negative scale.
fn check_storable(column: &Column) -> Result<()> {
    let Column { name, pg_type, .. } = column;
    let hint = match *pg_type {
        PgType::Interval => "Store a number instead, such as extract(epoch FROM ...).",
        PgType::Numeric(precision, scale) if !(0..=precision as i8).contains(&scale) => {
            "Use a scale between 0 and the precision."
        }
        _ => return Ok(()),
    };
    Err(not_supported(format!("column \"{name}\" of type {pg_type}")).hint(hint))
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
