//! `CREATE SCHEMA` and `ALTER SCHEMA`.

use crate::catalog::{Change, Schema};
use crate::exec::namespace::unusable_schema;
use crate::exec::system::is_built_in;
use crate::exec::{Context, Session};
use crate::types::{Result, SqlState};

pub(super) fn create(session: &mut Session, name: &str, if_not_exists: bool) -> Result<()> {
    let context = session.context();
    if if_not_exists && (context.schema(name).is_some() || is_built_in(name)) {
        session
            .notifier()
            .notice(format!("schema \"{name}\" already exists, skipping"));
        return Ok(());
    }
    check_name(name)?;
    let schema = Schema {
        oid: context.database.catalog.next_oid(),
        name: name.to_owned(),
        temporary: false,
        comment: None,
    };
    session.add_change(Change::CreateSchema(schema), None)
}

pub(super) fn rename(session: &mut Session, name: &str, to: &str) -> Result<()> {
    let mut schema = lasting(&session.context(), name)?;
    check_name(to)?;
    schema.name = to.to_owned();
    session.add_change(Change::CreateSchema(schema), None)
}

/// The record of a schema that users may change.
pub(super) fn lasting(context: &Context, name: &str) -> Result<Schema> {
    let schema = context.schema(name).filter(|schema| !schema.temporary);
    Ok(Schema::clone(schema.ok_or_else(|| unusable_schema(name))?))
}

fn check_name(name: &str) -> Result<()> {
    if name.starts_with("pg_") {
        return Err(SqlState::RESERVED_NAME
            .error(format!("unacceptable schema name \"{name}\""))
            .detail("The prefix \"pg_\" is reserved for system schemas."));
    }
    if is_built_in(name) {
        return Err(SqlState::DUPLICATE_SCHEMA.error(format!("schema \"{name}\" already exists")));
    }
    Ok(())
}
