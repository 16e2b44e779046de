//! The statements that expire a table's rows and join its files.

use tokio::task::block_in_place;

use super::control::{check_outside_block, wait_for};
use super::expire::models;
use crate::catalog::{Relation, Source, Table, TableTask, Task};
use crate::cube::{Age, ExpiryColumn};
use crate::exec::Session;
use crate::sql::statement::RelationName;
use crate::types::{Privilege, Result, SqlState};

/// `ALTER TABLE ... EXPIRE ROWS BEFORE`.
pub async fn expire_rows(session: &mut Session, table: &Table, before: &str) -> Result<()> {
    check_outside_block(session, "EXPIRE ROWS")?;
    let context = session.context();
    (context.snapshot.cubes_on(table.oid)).try_for_each(|cube| context.check_cube(&cube.tables))?;
    let models = block_in_place(|| models(&context.database, &context.snapshot, table))?;
    let before = ExpiryColumn::of(table, &models)?.parse(before, context.zone, context.now)?;
    wait_for(
        session,
        Task::Table(
            table.oid,
            TableTask::Expire {
                before: Some(before),
            },
        ),
        &table.name,
    )
    .await
}

/// `ALTER TABLE ... SET (...)`.
pub fn set_table_options(
    session: &mut Session,
    table: &mut Table,
    options: &[(String, String)],
) -> Result<()> {
    let context = session.context();
    for (name, value) in options {
        let invalid = |message: String, hint: &str| {
            SqlState::INVALID_PARAMETER_VALUE.error(message).hint(hint)
        };
        table.keep_raw = match name.as_str() {
            "keep_raw" if value.eq_ignore_ascii_case("none") => None,
            "keep_raw" if Age::parse(value).is_some() => {
                ExpiryColumn::of(
                    table,
                    &block_in_place(|| models(&context.database, &context.snapshot, table))?,
                )?;
                Some(value.clone())
            }
            "keep_raw" => {
                let message = format!("invalid value for table option \"{name}\": \"{value}\"");
                return Err(invalid(
                    message,
                    "Use an interval such as '30 days', or 'none'.",
                ));
            }
            _ => {
                return Err(invalid(
                    format!("unknown table option \"{name}\""),
                    "Use keep_raw, or for an external table refresh, wait_for_success or its credentials.",
                ));
            }
        };
    }
    Ok(())
}

pub(super) async fn vacuum(session: &mut Session, names: &[RelationName]) -> Result<()> {
    check_outside_block(session, "VACUUM")?;
    let context = session.context();
    let is_lasting = |table: &Table| context.snapshot.temporary_schema_of(table.oid).is_none();
    let mut tables = Vec::new();
    for name in names {
        match context.require(name, Privilege::Maintain)? {
            Relation::Table(table) if matches!(table.source, Source::Managed) => tables.push(table),
            _ => {
                return Err(
                    SqlState::WRONG_OBJECT_TYPE.error(format!("\"{name}\" is not a managed table"))
                );
            }
        }
    }
    if names.is_empty() {
        let all = context.snapshot.tables();
        tables.extend(all.filter(|table| {
            is_lasting(table)
                && context.allows(Privilege::Maintain, table.oid)
                && context.snapshot.files(table.oid).len() > 1
        }));
    }
    for table in tables {
        wait_for(
            session,
            Task::Table(table.oid, TableTask::Compact { all: true }),
            &table.name,
        )
        .await?;
    }
    Ok(())
}
