//! Who owns what is new, `OWNER TO`, `REASSIGN OWNED` and `DROP OWNED`.

use itertools::Itertools;

use super::{Need, denied};
use crate::catalog::{Access, Change, Oid, Role, Schema, Snapshot, Table, View};
use crate::exec::ddl::drop_all;
use crate::exec::{Context, Session};
use crate::sql::statement::RoleName;
use crate::types::{Privilege, Result, SqlState, refuse_clauses};

/// The access of what `change` creates, if that needs a record.
pub fn first_access(snapshot: &Snapshot, creator: &Role, change: &Change) -> Option<Access> {
    let (object, schema) = match *change {
        Change::CreateSchema(Schema { oid, .. }) => (oid, None),
        Change::CreateTable(Table { oid, schema, .. })
        | Change::CreateView(View { oid, schema, .. }) => (oid, Some(schema)),
        _ => return None,
    };
    let exists =
        snapshot.schema_by_oid(object).is_some() || snapshot.relation_by_oid(object).is_some();
    let defaults = (creator.default_grants.iter()).filter(|(place, grant)| {
        schema.is_some()
            && (place.is_none() || *place == schema)
            && (grant.role == Oid::PUBLIC || snapshot.role_by_oid(grant.role).is_some())
    });
    let access = Access {
        owner: creator.oid,
        grants: defaults.map(|(_, grant)| *grant).collect(),
        ..Access::initial(object)
    };
    let is_initial = access.owner == Oid::ADMIN && access.grants.is_empty();
    (!exists && !is_initial && snapshot.confines(change).is_none()).then_some(access)
}

/// A view reads with its owner's privileges, so no one can give one to a role that they cannot be.
pub fn set_owner(session: &mut Session, object: Oid, to: &RoleName) -> Result<()> {
    let context = session.context();
    let (snapshot, owner) = (&context.snapshot, context.role(to)?);
    context.check(Need::Ownership, object)?;
    refuse_clauses(&[(
        snapshot.temporary_schema_of(object).is_some(),
        "a new owner for a temporary relation",
    )])?;
    if !snapshot.may_become(&context.actor.role, owner.oid) {
        return Err(SqlState::INSUFFICIENT_PRIVILEGE
            .error(format!("must be able to SET ROLE \"{}\"", owner.name)));
    }
    if let Some(relation) = snapshot
        .relation_by_oid(object)
        .filter(|_| !context.actor.is_superuser())
    {
        context.check_for(
            &snapshot.actor(owner),
            Privilege::Create.into(),
            relation.schema(),
        )?;
    }
    let rejects = snapshot.streams_into(object).map(|stream| stream.rejects);
    for object in std::iter::once(object).chain(rejects) {
        context.check(Need::Ownership, object)?;
        let mut access = snapshot.access(object).into_owned();
        access.owner = owner.oid;
        access.grants.retain(|grant| grant.role != owner.oid);
        session.add_change(Change::SetAccess(access))?;
    }
    Ok(())
}

/// The oids of roles whose objects the session's role may dispose of.
fn disposable(context: &Context, names: &[RoleName]) -> Result<Vec<Oid>> {
    let oid = |name| match context.role(name)?.oid {
        Oid::ADMIN => Err(SqlState::DEPENDENT_OBJECTS
            .error("what the first user owns cannot be reassigned or dropped all at once")),
        oid if context.actor.acts_as(oid) => Ok(oid),
        _ => Err(denied("to dispose of another role's objects")),
    };
    names.iter().map(oid).collect()
}

fn owned(snapshot: &Snapshot, roles: &[Oid]) -> Vec<Oid> {
    let all = snapshot
        .accesses()
        .filter(|access| roles.contains(&access.owner));
    all.map(|access| access.object).collect()
}

pub(super) fn reassign(session: &mut Session, roles: &[RoleName], to: &RoleName) -> Result<()> {
    let context = session.context();
    context.role(to)?;
    let objects = owned(&context.snapshot, &disposable(&context, roles)?);
    objects
        .into_iter()
        .try_for_each(|object| set_owner(session, object, to))
}

/// Drops what the roles own. It takes their privileges away, and them out of policies, on the
/// objects that the session's role owns.
pub(super) fn drop_owned(session: &mut Session, roles: &[RoleName], cascade: bool) -> Result<()> {
    let context = session.context();
    let roles = disposable(&context, roles)?;
    drop_all(session, &owned(&context.snapshot, &roles), cascade)?;
    let snapshot = session.context().snapshot;
    let mentioning = snapshot.accesses().filter(|access| {
        roles.iter().any(|&role| access.mentions(role))
            && snapshot.owns(&context.actor, access.object)
    });
    for mut access in mentioning.cloned().collect_vec() {
        access.grants.retain(|grant| !roles.contains(&grant.role));
        access.policies.retain_mut(|policy| {
            policy.roles.retain(|role| !roles.contains(role));
            !policy.roles.is_empty()
        });
        session.add_change(Change::SetAccess(access))?;
    }
    Ok(())
}
