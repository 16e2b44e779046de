//! `CREATE`, `ALTER` and `DROP POLICY`.

use std::sync::Arc;

use tokio::task::block_in_place;

use super::Need;
use crate::catalog::{Change, Oid, Policy, Table};
use crate::exec::ddl::check_kind;
use crate::exec::{Context, Session};
use crate::sql::statement::{PolicyDef, PolicyStatement, RelationName};
use crate::types::{Privilege, Result, SqlState, refuse_clauses};

pub(super) fn run(
    session: &mut Session,
    name: &str,
    table: &RelationName,
    statement: &PolicyStatement,
) -> Result<()> {
    let context = session.context();
    let skips = matches!(statement, PolicyStatement::Drop { if_exists: true });
    let found = match context.require(table, Need::Ownership) {
        Err(missing) if missing.state == SqlState::UNDEFINED_TABLE => {
            return session.skip_if(skips, missing);
        }
        found => found?,
    };
    let table = context.table(check_kind(found, "table")?.oid())?;
    let is_temporary = context.temporary_schema == Some(table.schema);
    refuse_clauses(&[(is_temporary, "a policy on a temporary table")])?;
    let mut access = context.snapshot.access(table.oid).into_owned();
    let described = |name: &str| format!("policy \"{name}\" for table \"{}\"", table.name);
    let place = |name: &str| {
        access
            .policies
            .iter()
            .position(|policy| policy.name == name)
    };
    let check_free = |name: &str| match place(name) {
        Some(_) => Err(SqlState::DUPLICATE_OBJECT.error(described(name) + " already exists")),
        None => Ok(()),
    };
    let at = place(name)
        .ok_or_else(|| SqlState::UNDEFINED_OBJECT.error(described(name) + " does not exist"));
    match statement {
        PolicyStatement::Create {
            is_permissive,
            command,
            definition,
        } => {
            check_free(name)?;
            let mut policy = Policy {
                oid: context.database.catalog.next_oid(),
                name: name.to_owned(),
                command: *command,
                is_permissive: *is_permissive,
                roles: vec![Oid::PUBLIC],
                using: None,
                check: None,
            };
            define(&context, table, &mut policy, definition)?;
            access.policies.push(policy);
        }
        PolicyStatement::Alter(definition) => {
            define(&context, table, &mut access.policies[at?], definition)?
        }
        PolicyStatement::Rename(to) => {
            check_free(to)?;
            access.policies[at?].name.clone_from(to);
        }
        PolicyStatement::Drop { .. } => match at {
            Err(missing) if skips => session.skip(missing),
            at => drop(access.policies.remove(at?)),
        },
    }
    session.add_change(Change::SetAccess(access))
}

fn define(
    context: &Context,
    table: &Arc<Table>,
    policy: &mut Policy,
    given: &PolicyDef,
) -> Result<()> {
    let misplaced = match policy.command {
        Some(Privilege::Insert) => given
            .using
            .is_some()
            .then_some("only WITH CHECK is allowed for INSERT"),
        Some(Privilege::Select | Privilege::Delete) => given
            .check
            .is_some()
            .then_some("WITH CHECK cannot be applied to SELECT or DELETE"),
        _ => None,
    };
    if let Some(message) = misplaced {
        return Err(SqlState::SYNTAX_ERROR.error(message));
    }
    if let Some(roles) = &given.roles {
        policy.roles = context.grantees(roles)?;
    }
    for (text, kept) in [
        (&given.using, &mut policy.using),
        (&given.check, &mut policy.check),
    ] {
        if let Some(text) = text {
            *kept = Some(block_in_place(|| context.new_condition(table, text))?);
        }
    }
    Ok(())
}
