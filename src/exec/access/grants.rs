//! `GRANT` and `REVOKE` of privileges, and `ALTER DEFAULT PRIVILEGES`.

use itertools::{Itertools, iproduct};

use super::{Need, denied};
use crate::catalog::{Change, Grant, Oid, Relation, Role};
use crate::exec::ddl::lasting_schema;
use crate::exec::{Context, DATABASE, Session};
use crate::sql::statement::{RoleName, Securable};
use crate::types::{Privilege, Result, SqlState, refuse_clauses};

/// No `privileges` stands for all.
pub(super) fn grant(
    session: &mut Session,
    is_grant: bool,
    privileges: Option<&[Privilege]>,
    on: &Securable,
    roles: &[RoleName],
) -> Result<()> {
    let context = session.context();
    let (possible, kind) = match on {
        Securable::Schemas(_) => (Privilege::OF_SCHEMA, "schema"),
        Securable::Databases(_) => (Privilege::OF_DATABASE, "database"),
        _ => (Privilege::OF_RELATION, "relation"),
    };
    let privileges = privileges.unwrap_or(possible);
    if let Some(odd) = privileges.iter().find(|own| !possible.contains(own)) {
        return Err(SqlState::INVALID_GRANT
            .error(format!("invalid privilege type {} for {kind}", odd.name())));
    }
    let grants = iproduct!(context.grantees(roles)?, privileges);
    let grants = grants
        .map(|(role, &privilege)| Grant { role, privilege })
        .collect_vec();
    if let Securable::NewRelations(creators, schemas) = on {
        return set_defaults(session, is_grant, &grants, creators, schemas);
    }
    for object in objects(&context, on)?.into_iter().unique() {
        context.check(Need::Ownership, object)?;
        let is_temporary = context.snapshot.temporary_schema_of(object).is_some();
        refuse_clauses(&[(is_temporary, "a privilege on a temporary relation")])?;
        let mut access = context.snapshot.access(object).into_owned();
        if !is_grant && grants.iter().any(|grant| grant.role == access.owner) {
            let message = "an owner keeps every privilege";
            session
                .notifier()
                .warning(SqlState::PRIVILEGE_NOT_REVOKED, message);
        }
        access.grants.retain(|grant| !grants.contains(grant));
        let given = grants
            .iter()
            .filter(|grant| is_grant && grant.role != access.owner);
        access.grants.extend(given.collect_vec());
        session.add_change(Change::SetAccess(access))?;
    }
    Ok(())
}

fn schema_oids(context: &Context, names: &[String]) -> Result<Vec<Oid>> {
    names
        .iter()
        .map(|name| Ok(lasting_schema(context, name)?.oid))
        .collect()
}

/// Those that exist now.
fn objects(context: &Context, on: &Securable) -> Result<Vec<Oid>> {
    match on {
        Securable::Relations(names) => {
            let found = names
                .iter()
                .map(|name| context.require(name, Need::Ownership));
            found.map_ok(Relation::oid).collect()
        }
        Securable::RelationsIn(names) => {
            let schemas = schema_oids(context, names)?.into_iter();
            let all = schemas.flat_map(|schema| context.snapshot.relations_in(schema));
            Ok(all.map(Relation::oid).collect())
        }
        Securable::NewRelations(..) => Ok(Vec::new()),
        Securable::Schemas(names) => schema_oids(context, names),
        Securable::Databases(names) => match names.iter().find(|name| *name != DATABASE) {
            Some(other) => Err(SqlState::INVALID_CATALOG_NAME
                .error(format!("database \"{other}\" does not exist"))),
            None => Ok(vec![Oid::DATABASE]),
        },
    }
}

fn set_defaults(
    session: &mut Session,
    is_grant: bool,
    grants: &[Grant],
    creators: &[RoleName],
    schemas: &[String],
) -> Result<()> {
    let context = session.context();
    let schemas = schema_oids(&context, schemas)?
        .into_iter()
        .map(Some)
        .pad_using(1, |_| None);
    let defaults = iproduct!(schemas, grants.iter().copied()).collect_vec();
    for creator in creators.iter().pad_using(1, |_| &RoleName::Current) {
        let mut role = Role::clone(context.role(creator)?);
        if !context.actor.acts_as(role.oid) || role.is_predefined() {
            return Err(denied("to change default privileges"));
        }
        role.default_grants.retain(|own| !defaults.contains(own));
        role.default_grants
            .extend(defaults.iter().filter(|_| is_grant));
        session.add_change(Change::CreateRole(role))?;
    }
    Ok(())
}
