//! `CREATE SCHEMA` and `ALTER SCHEMA`.

use crate::catalog::{Change, Oid, Schema};
use crate::exec::access::{Need, set_owner};
use crate::exec::namespace::unusable_schema;
use crate::exec::system::is_built_in;
use crate::exec::{Context, Session};
use crate::sql::statement::RoleName;
use crate::types::{Privilege, Result, SqlState};

pub fn create(
    session: &mut Session,
    name: &str,
    if_not_exists: bool,
    owner: Option<&RoleName>,
) -> Result<()> {
    let context = session.context();
    context.check(Privilege::Create, Oid::DATABASE)?;
    if if_not_exists && (context.schema(name).is_some() || is_built_in(name)) {
        session.skip(format!("schema \"{name}\" already exists"));
        return Ok(());
    }
    check_name(name)?;
    let schema = Schema {
        oid: context.database.catalog.next_oid(),
        name: name.to_owned(),
        temporary: false,
        comment: None,
    };
    let oid = schema.oid;
    session.add_change(Change::CreateSchema(schema))?;
    owner.map_or(Ok(()), |owner| set_owner(session, oid, owner))
}

pub(super) fn rename(session: &mut Session, name: &str, to: &str) -> Result<()> {
    let mut schema = owned(&session.context(), name)?;
    session.context().check(Privilege::Create, Oid::DATABASE)?;
    check_name(to)?;
    schema.name = to.to_owned();
    session.add_change(Change::CreateSchema(schema))
}

/// The record of a schema that users may change.
pub fn lasting_schema(context: &Context, name: &str) -> Result<Schema> {
    let schema = context.schema(name).filter(|schema| !schema.temporary);
    Ok(Schema::clone(schema.ok_or_else(|| unusable_schema(name))?))
}

/// The same, if the statement's role owns it.
pub(super) fn owned(context: &Context, name: &str) -> Result<Schema> {
    let schema = lasting_schema(context, name)?;
    context.check(Need::Ownership, schema.oid).map(|()| schema)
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
