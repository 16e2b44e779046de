//! Creating, altering and dropping roles, and making them members of each other.

use datafusion::common::ScalarValue;
use itertools::Itertools;
use tokio::task::block_in_place;

use super::find_role;
use super::password::verifier_of;
use crate::catalog::{Change, Oid, Role};
use crate::exec::ddl::kind_and_name;
use crate::exec::settings::{Values, joined_values};
use crate::exec::{Context, Session};
use crate::sql::statement::{RoleChange, RoleName, RoleOption, quote};
use crate::types::{Format, PgType, Result, SqlState, parse_value};

pub(super) fn create(
    session: &mut Session,
    name: &str,
    options: &[RoleOption],
    groups: &[RoleName],
) -> Result<()> {
    let context = session.context();
    context.check_superuser("create a role")?;
    check_name(name)?;
    let mut role = Role::new(context.database.catalog.next_oid(), name);
    apply(&context, &mut role, options)?;
    session.add_change(Change::CreateRole(role))?;
    set_membership(session, true, groups, &[RoleName::Named(name.into())])
}

/// A role may change its own password and settings.
pub(super) fn alter(session: &mut Session, name: &RoleName, change: &RoleChange) -> Result<()> {
    let context = session.context();
    let mut role = Role::clone(context.role(name)?);
    let is_personal = match change {
        RoleChange::Options(options) => matches!(options[..], [RoleOption::Password(_)]),
        RoleChange::Rename(_) => false,
        RoleChange::Set(..) | RoleChange::ResetAll => true,
    };
    if !is_personal || role.oid != context.actor.role.oid {
        context.check_superuser("alter a role")?;
    }
    check_name(&role.name)?;
    match change {
        RoleChange::Options(options) => apply(&context, &mut role, options)?,
        RoleChange::Rename(to) => {
            check_name(to)?;
            remove(session, &role, "renamed")?;
            role.name.clone_from(to);
        }
        RoleChange::Set(name, values) => {
            let text = (!values.is_empty()).then(|| joined_values(name, values));
            let accepted = Values::accept(name, text.as_deref())?;
            role.settings
                .retain(|(own, _)| !own.eq_ignore_ascii_case(name));
            role.settings.extend(text.map(|_| (name.clone(), accepted)));
        }
        RoleChange::ResetAll => role.settings.clear(),
    }
    if role.oid == Oid::ADMIN && !role.attributes.is_superuser {
        return Err(SqlState::FEATURE_NOT_SUPPORTED.error("the first user must stay a superuser"));
    }
    // Starting as a role that it may not become would lock it out.
    if let Some((_, other)) = role
        .settings
        .iter()
        .find(|(name, own)| name == "role" && own != "none")
        && !context
            .snapshot
            .may_become(&role, find_role(&context.snapshot, other)?.oid)
    {
        return Err(super::denied(format!("to set role \"{other}\"")));
    }
    session.add_change(Change::CreateRole(role))
}

pub(super) fn drop(session: &mut Session, name: &str, if_exists: bool) -> Result<()> {
    let context = session.context();
    context.check_superuser("drop a role")?;
    let role = match find_role(&context.snapshot, name) {
        Ok(role) => role,
        Err(missing) => return session.skip_if(if_exists, missing),
    };
    check_name(name)?;
    let uses = context
        .snapshot
        .accesses()
        .filter(|access| access.mentions(role.oid));
    let uses = uses.map(|access| kind_and_name(&context.snapshot, access.object));
    let uses = uses.map(|(kind, name)| format!("{kind} {name}")).join(", ");
    if !uses.is_empty() && role.oid != Oid::ADMIN {
        return Err(SqlState::DEPENDENT_OBJECTS
            .error(format!(
                "role \"{name}\" cannot be dropped because some objects depend on it"
            ))
            .detail(format!(
                "It owns, or has privileges or policies on: {uses}."
            ))
            .hint(format!(
                "First run REASSIGN OWNED BY {0} TO another role, then DROP OWNED BY {0}.",
                quote(name)
            )));
    }
    remove(session, role, "dropped")
}

/// Frees a role's name.
fn remove(session: &mut Session, role: &Role, verb: &str) -> Result<()> {
    if [Oid::ADMIN, session.login, session.actor.role.oid].contains(&role.oid) {
        return Err(SqlState::OBJECT_IN_USE.error(format!(
            "the first user and the session's own roles cannot be {verb}"
        )));
    }
    session.database.log.forget_user(&role.name);
    session.add_change(Change::DropRole(role.name.clone()))
}

pub(super) fn set_membership(
    session: &mut Session,
    is_grant: bool,
    groups: &[RoleName],
    members: &[RoleName],
) -> Result<()> {
    for (group, member) in groups.iter().cartesian_product(members) {
        let context = session.context();
        context.check_superuser(if is_grant {
            "grant a role"
        } else {
            "revoke a role"
        })?;
        let (group, mut member) = (context.role(group)?, Role::clone(context.role(member)?));
        check_name(&member.name)?;
        if is_grant && context.snapshot.is_member(group.oid, member.oid) {
            return Err(SqlState::INVALID_GRANT.error(format!(
                "role \"{}\" is a member of role \"{}\"",
                group.name, member.name
            )));
        }
        member.member_of.retain(|&own| own != group.oid);
        member.member_of.extend(is_grant.then_some(group.oid));
        session.add_change(Change::CreateRole(member))?;
    }
    Ok(())
}

fn apply(context: &Context, role: &mut Role, options: &[RoleOption]) -> Result<()> {
    let attributes = &mut role.attributes;
    for option in options {
        match *option {
            RoleOption::Superuser(is_on) => attributes.is_superuser = is_on,
            RoleOption::Login(is_on) => attributes.can_login = is_on,
            RoleOption::Inherit(is_on) => attributes.is_apart = !is_on,
            RoleOption::BypassPolicies(is_on) => attributes.bypasses_policies = is_on,
            RoleOption::ConnectionLimit(limit) => attributes.connection_limit = limit,
            RoleOption::Password(ref text) => {
                role.verifier = block_in_place(|| text.as_deref().map(verifier_of)).transpose()?;
            }
            RoleOption::ValidUntil(ref text) if text.eq_ignore_ascii_case("infinity") => {
                attributes.valid_until = None;
            }
            RoleOption::ValidUntil(ref text) => {
                let time = parse_value(
                    text.as_bytes(),
                    Format::Text,
                    PgType::Timestamptz,
                    context.zone,
                );
                if let ScalarValue::TimestampMicrosecond(time, _) = time? {
                    attributes.valid_until = time;
                }
            }
        }
    }
    Ok(())
}

fn check_name(name: &str) -> Result<()> {
    match name.starts_with("pg_") || ["public", "none", ""].contains(&name) {
        true => Err(SqlState::RESERVED_NAME.error(format!("role name \"{name}\" is reserved"))),
        false => Ok(()),
    }
}
