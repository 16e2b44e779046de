//! `BEGIN`, `COMMIT`, `ROLLBACK`, savepoints and `DISCARD`.

use datafusion::sql::sqlparser::ast::{self, DiscardObject, Statement as Sql};

use super::transaction::Mark;
use super::{Outcome, Session, Status, settings};
use crate::sql::statement::{Command, Statement, identifier};
use crate::types::{Result, SqlState, refuse_clauses};

/// Whether a failed transaction accepts this statement.
pub(super) fn ends_failure(statement: &Statement) -> bool {
    matches!(statement, Statement::Standard(sql)
        if matches!(**sql, Sql::Commit { .. } | Sql::Rollback { .. }))
}

/// Whether this statement can change the session's role, and does nothing that needs a privilege.
pub(super) fn sets_role(statement: &Statement) -> bool {
    matches!(statement, Statement::Standard(sql)
        if matches!(**sql, Sql::Set(_) | Sql::Reset(_) | Sql::Discard { .. }))
}

/// Whether this statement looks at the catalog, and so fixes a repeatable read's snapshot.
pub(super) fn needs_snapshot(statement: &Statement) -> bool {
    use Command::{Close, Deallocate, Fetch};
    !matches!(
        statement,
        Statement::Command(Fetch { .. } | Close(_) | Deallocate(_))
    ) && !matches!(statement, Statement::Standard(sql) if matches!(
        **sql,
        Sql::StartTransaction { .. }
            | Sql::Commit { .. }
            | Sql::Rollback { .. }
            | Sql::Savepoint { .. }
            | Sql::ReleaseSavepoint { .. }
            | Sql::Set(_)
            | Sql::Reset(_)
            | Sql::ShowVariable { .. }
    ))
}

/// Statements earlier in the same message become part of the block.
pub(super) fn begin(
    session: &mut Session,
    modes: &[ast::TransactionMode],
    tag: &str,
) -> Result<Outcome> {
    if session.status() != Status::Idle {
        let message = "there is already a transaction in progress";
        let notifier = session.notifier();
        notifier.warning(SqlState::ACTIVE_TRANSACTION, message);
    }
    settings::set_modes(session, modes, false)?;
    session.transaction().status = Status::InTransaction;
    Ok(Outcome::done(tag))
}

/// `COMMIT` if `keep`, or else `ROLLBACK`. A failed transaction is rolled back by either.
pub(super) fn end(session: &mut Session, keep: bool, chain: bool) -> Result<Outcome> {
    refuse_clauses(&[(chain, "AND CHAIN")])?;
    if session.status() == Status::Idle {
        let message = "there is no transaction in progress";
        let notifier = session.notifier();
        notifier.warning(SqlState::NO_ACTIVE_TRANSACTION, message);
    }
    if keep && session.status() != Status::Failed {
        session.commit()?;
        Ok(Outcome::done("COMMIT"))
    } else {
        session.roll_back();
        Ok(Outcome::done("ROLLBACK"))
    }
}

pub(super) fn savepoint(session: &mut Session, name: &ast::Ident) -> Result<Outcome> {
    check_in_block(session, "SAVEPOINT")?;
    let mark = Mark {
        settings: session.settings.scopes.clone(),
        portals: session.portals.made,
    };
    let (transaction, database) = session.transaction_on_database();
    transaction.savepoint(&database.catalog, identifier(name), mark)?;
    Ok(Outcome::done("SAVEPOINT"))
}

pub(super) fn release(session: &mut Session, name: &ast::Ident) -> Result<Outcome> {
    check_in_block(session, "RELEASE SAVEPOINT")?;
    session.transaction().release(&identifier(name))?;
    Ok(Outcome::done("RELEASE"))
}

pub(super) fn roll_back_to(session: &mut Session, name: &ast::Ident) -> Result<Outcome> {
    check_in_block(session, "ROLLBACK TO SAVEPOINT")?;
    let (transaction, database) = session.transaction_on_database();
    let mark = transaction.roll_back_to(&database.catalog, &identifier(name))?;
    session.settings.scopes = mark.settings;
    session.portals.roll_back_to(mark.portals);
    Ok(Outcome::done("ROLLBACK"))
}

/// `DISCARD`, with which a pool makes a session as good as new.
pub(super) fn discard(session: &mut Session, what: DiscardObject) -> Result<Outcome> {
    match what {
        DiscardObject::ALL if session.is_in_block() || session.has_changes() => {
            return Err(SqlState::ACTIVE_TRANSACTION
                .error("DISCARD ALL cannot run inside a transaction block"));
        }
        DiscardObject::ALL => {
            session.portals.close_all();
            session.deallocate(None)?;
            session.settings.reset_all(false)?;
            session.drop_temporary()?;
        }
        DiscardObject::TEMP => session.drop_temporary()?,
        // A session has no sequences, and no plans of its own.
        DiscardObject::PLANS | DiscardObject::SEQUENCES => {}
    }
    Ok(Outcome::Done(format!("DISCARD {what}")))
}

fn check_in_block(session: &Session, command: &str) -> Result<()> {
    if session.status() == Status::Idle {
        return Err(SqlState::NO_ACTIVE_TRANSACTION
            .error(format!("{command} can only be used in transaction blocks")));
    }
    Ok(())
}
