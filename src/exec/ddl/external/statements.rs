//! `CREATE EXTERNAL TABLE`, `REFRESH TABLE`, and what `ALTER TABLE` does differently for such a table.

use tokio::task::block_in_place;

use super::options::Unread;
use super::{database, files};
use crate::catalog::{Change, Column, DatabaseKind, Refresh, Relation, Source, Table};
use crate::exec::access::Need;
use crate::exec::ddl::table::{check_distinct, column, new_table, skips_existing};
use crate::exec::{Context, Outcome, Session};
use crate::sql::statement::{ColumnDef, CreateExternalTable, RelationName};
use crate::types::{Result, SqlState, refuse_clauses};

pub fn create_external_table(
    session: &mut Session,
    create: &CreateExternalTable,
) -> Result<Outcome> {
    session.check_writable("CREATE EXTERNAL TABLE")?;
    session.context().check_files(false)?;
    let schema = session.schema_for(&create.name, false)?;
    if skips_existing(session, schema, &create.name.name, create.if_not_exists) {
        return Ok(Outcome::done("CREATE TABLE"));
    }
    let (context, notifier) = (session.context(), session.notifier());
    let declare = |all: &[ColumnDef]| {
        all.iter()
            .map(|one| declared(&context, 0, one))
            .collect::<Result<Vec<_>>>()
    };
    let (columns, partitions) = (declare(&create.columns)?, declare(&create.partitions)?);
    let (source, mut columns) = block_in_place(|| match create.format.as_str() {
        "postgres" | "postgresql" => {
            database::attach(&context, &notifier, create, DatabaseKind::Postgres, columns)
        }
        "mysql" | "mariadb" => {
            database::attach(&context, &notifier, create, DatabaseKind::Mysql, columns)
        }
        _ => files::attach(&context, &notifier, create, columns, partitions),
    })?;
    columns
        .iter_mut()
        .zip(1..=i16::MAX)
        .for_each(|(column, number)| column.number = number);
    check_distinct(columns.iter().map(|column| &column.stored))?;
    let mut table = new_table(&context, schema, &create.name.name, columns)?;
    table.source = source;
    session.add_change(Change::CreateTable(table.clone()))?;
    // This reads every text file, so that a bad one fails the statement.
    context
        .database
        .store
        .list(&session.context().snapshot, &table)?;
    Ok(Outcome::done("CREATE TABLE"))
}

pub fn refresh_table(session: &mut Session, name: &RelationName) -> Result<Outcome> {
    let context = session.context();
    match context.require(name, Need::Ownership)? {
        Relation::Table(table) if !matches!(table.source, Source::Managed | Source::Shipped) => {
            let (database, mut table) = (&context.database, Table::clone(table));
            let is_kept =
                matches!(&table.source, Source::Files(own) if own.refresh != Refresh::Always);
            if is_kept && database.config.sharing.is_some() && database.catalog.is_primary() {
                session.check_can_change(&table, "REFRESH TABLE")?;
                table.refreshes += 1;
                session.add_change(Change::CreateTable(table.clone()))?;
            }
            database.store.refresh(&context.snapshot, &table)?;
            Ok(Outcome::done("REFRESH TABLE"))
        }
        _ => Err(SqlState::WRONG_OBJECT_TYPE.error(format!("\"{name}\" is not an external table"))),
    }
}

/// Gives `table` a column that its source has gained.
pub fn add_external_column(
    context: &Context,
    table: &mut Table,
    definition: &ColumnDef,
) -> Result<()> {
    // The table may have been declared without the column so that its owner cannot read that.
    context.check_files(false)?;
    table.last_column += 1;
    let mut added = declared(context, table.last_column, definition)?;
    block_in_place(|| match &mut table.source {
        Source::Files(source) => files::find_column(context, source, &table.columns, &mut added),
        Source::Database(source) => {
            database::find_columns(source, std::slice::from_mut(&mut added))
        }
        Source::Managed | Source::Shipped => Ok(()),
    })?;
    table.columns.push(added);
    check_distinct(table.columns.iter().map(|column| &column.stored))
}

/// Takes up the options that are about the source, and gives back the others.
pub fn set_source_options(
    context: &Context,
    source: &mut Source,
    options: &[(String, String)],
) -> Result<Vec<(String, String)>> {
    let mut options = Unread(options.to_vec());
    match source {
        Source::Files(source) => files::set_options(context, source, &mut options)?,
        Source::Database(source) => database::set_options(context, source, &mut options)?,
        Source::Managed | Source::Shipped => {}
    }
    Ok(options.0)
}

fn declared(context: &Context, number: i16, definition: &ColumnDef) -> Result<Column> {
    refuse_clauses(&[
        (definition.not_null, "NOT NULL in an external table"),
        (definition.default.is_some(), "DEFAULT in an external table"),
        (
            !definition.keys.is_empty(),
            "a constraint on a column of an external table",
        ),
    ])?;
    column(context, number, definition)
}
