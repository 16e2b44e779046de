//! Sends each kind of definition to the code that makes it.

use datafusion::common::ScalarValue;

use super::{alter, comment, schema, table, view};
use crate::exec::access::set_owner;
use crate::exec::{Outcome, Session};
use crate::sql::statement::Definition;
use crate::types::{PgType, Result};

pub async fn define(
    session: &mut Session,
    definition: &Definition,
    declared: &[Option<PgType>],
    parameters: &[ScalarValue],
) -> Result<Outcome> {
    let tag = match definition {
        Definition::CreateSchema { .. } => "CREATE SCHEMA",
        Definition::RenameSchema { .. } | Definition::SchemaOwner { .. } => "ALTER SCHEMA",
        Definition::CreateTable(_) => "CREATE TABLE",
        Definition::CreateView(_) => "CREATE VIEW",
        Definition::Alter(alter) if alter.is_view => "ALTER VIEW",
        Definition::Alter(_) => "ALTER TABLE",
        Definition::Comment(..) => "COMMENT",
    };
    session.check_writable(tag)?;
    match definition {
        Definition::CreateSchema {
            name,
            if_not_exists,
            owner,
        } => schema::create(session, name, *if_not_exists, owner.as_ref())?,
        Definition::SchemaOwner { name, to } => {
            let schema = schema::owned(&session.context(), name)?;
            set_owner(session, schema.oid, to)?;
        }
        Definition::RenameSchema { name, to } => schema::rename(session, name, to)?,
        Definition::CreateTable(create) => {
            return table::create(session, create, declared, parameters).await;
        }
        Definition::CreateView(create) => view::create(session, create)?,
        Definition::Alter(statement) => alter::alter(session, statement).await?,
        Definition::Comment(subject, text) => comment::comment(session, subject, text.clone())?,
    }
    Ok(Outcome::done(tag))
}
