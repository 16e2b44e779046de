//! Sends each statement on access to the code that runs it.

use super::{grants, ownership, policies, roles};
use crate::exec::{Outcome, Session};
use crate::sql::statement::AccessStatement;
use crate::types::Result;

pub fn run(session: &mut Session, statement: &AccessStatement) -> Result<Outcome> {
    use AccessStatement::*;
    session.check_writable(statement.tag())?;
    match statement {
        CreateRole {
            name,
            options,
            groups,
        } => roles::create(session, name, options, groups),
        AlterRole(name, change) => roles::alter(session, name, change),
        DropRoles { names, if_exists } => names
            .iter()
            .try_for_each(|name| roles::drop(session, name, *if_exists)),
        Membership {
            is_grant,
            groups,
            members,
        } => roles::set_membership(session, *is_grant, groups, members),
        Privileges {
            is_grant,
            privileges,
            on,
            roles,
        } => grants::grant(session, *is_grant, privileges.as_deref(), on, roles),
        ReassignOwned(roles, to) => ownership::reassign(session, roles, to),
        DropOwned { roles, cascade } => ownership::drop_owned(session, roles, *cascade),
        Policy {
            name,
            table,
            statement,
        } => policies::run(session, name, table, statement),
    }?;
    Ok(Outcome::done(statement.tag()))
}
