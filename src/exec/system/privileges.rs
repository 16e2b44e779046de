//! `has_table_privilege` and its kin.

use std::sync::Arc;

use crate::catalog::{Oid, Role};
use crate::exec::access::find_role;
use crate::exec::{Context, DATABASE};
use crate::sql::Guarded;
use crate::types::{Privilege, Reg, Result, SqlState};

/// Whether `role` has any of the privileges in `list` on `object`, unless that is gone.
pub fn has_privilege(
    context: &Context,
    role: &str,
    on: Guarded,
    object: &str,
    list: &str,
) -> Result<Option<bool>> {
    let snapshot = &context.snapshot;
    let find = |text: &str| match text
        .parse()
        .ok()
        .and_then(|oid| snapshot.role_by_oid(Oid(oid)))
    {
        Some(role) => Ok(role.clone()),
        None if text == "public" => Ok(Arc::new(Role::new(Oid::PUBLIC, text))),
        None => find_role(snapshot, text).cloned(),
    };
    let actor = snapshot.actor(&find(role)?);
    let (object, possible) = match on {
        Guarded::Relation => (Oid(Reg::parts(object).0), Privilege::OF_RELATION),
        Guarded::Schema => (Oid(Reg::parts(object).0), Privilege::OF_SCHEMA),
        Guarded::Role => (find(object)?.oid, &[][..]),
        Guarded::Database if object == DATABASE || object.parse() == Ok(Oid::DATABASE.0) => {
            (Oid::DATABASE, Privilege::OF_DATABASE)
        }
        Guarded::Database => return Ok(None),
    };
    let is_built_in = on != Guarded::Database
        && snapshot.relation_by_oid(object).is_none()
        && snapshot.schema_by_oid(object).is_none();
    let mut has_any = false;
    for item in list.split(',').map(|item| item.trim().to_lowercase()) {
        let (word, to_pass_on) = item
            .split_once(" with ")
            .map_or((&*item, false), |(word, _)| (word, true));
        has_any |= match (
            on,
            word,
            Privilege::named(word).filter(|own| possible.contains(own)),
        ) {
            (Guarded::Role, "usage" | "member" | "set", _) if to_pass_on => actor.is_superuser(),
            (Guarded::Role, "usage", _) => actor.acts_as(object),
            (Guarded::Role, "member" | "set", _) => snapshot.may_become(&actor.role, object),
            (.., Some(_)) if to_pass_on => snapshot.owns(&actor, object),
            (.., Some(Privilege::Select | Privilege::Usage)) if is_built_in => true,
            (.., Some(privilege)) => snapshot.allows(&actor, privilege, object),
            _ => {
                return Err(SqlState::INVALID_PARAMETER_VALUE
                    .error(format!("unrecognized privilege type: \"{item}\"")));
            }
        };
    }
    Ok(Some(has_any))
}
