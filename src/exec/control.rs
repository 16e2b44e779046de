//! `BEGIN`, `COMMIT`, `ROLLBACK` and savepoints.

use datafusion::sql::sqlparser::ast::{self, Statement as Sql};

use super::outcome::refuse_clauses;
use super::{Outcome, Session, Status, settings};
use crate::sql::statement::{Statement, identifier};
use crate::types::{Result, SqlState};

/// Whether a failed transaction accepts this statement.
pub(super) fn ends_failure(statement: &Statement) -> bool {
    matches!(statement, Statement::Standard(sql)
        if matches!(**sql, Sql::Commit { .. } | Sql::Rollback { .. }))
}

/// Whether this statement looks at the catalog, and so fixes a repeatable read's snapshot.
pub(super) fn needs_snapshot(statement: &Statement) -> bool {
    !matches!(statement, Statement::Standard(sql) if matches!(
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
    let settings = session.settings.scopes.clone();
    let (transaction, database) = session.transaction_on_database();
    transaction.savepoint(&database.catalog, identifier(name), settings)?;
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
    session.settings.scopes = transaction.roll_back_to(&database.catalog, &identifier(name))?;
    Ok(Outcome::done("ROLLBACK"))
}

/// `DEALLOCATE name` or `DEALLOCATE ALL`. The connection owns the prepared statements.
pub(super) fn deallocate(name: &ast::Ident) -> Outcome {
    let (name, tag) = match identifier(name) {
        all if all == "all" && name.quote_style.is_none() => (None, "DEALLOCATE ALL"),
        name => (Some(name), "DEALLOCATE"),
    };
    Outcome::Deallocate { name, tag }
}

/// `DISCARD ALL`, with which a pool makes a session as good as new.
pub(super) fn discard_all(session: &mut Session) -> Result<Outcome> {
    if session.status() != Status::Idle || session.has_changes() {
        return Err(
            SqlState::ACTIVE_TRANSACTION.error("DISCARD ALL cannot run inside a transaction block")
        );
    }
    session.settings.reset_all()?;
    Ok(Outcome::Deallocate {
        name: None,
        tag: "DISCARD ALL",
    })
}

fn check_in_block(session: &Session, command: &str) -> Result<()> {
    if session.status() == Status::Idle {
        return Err(SqlState::NO_ACTIVE_TRANSACTION
            .error(format!("{command} can only be used in transaction blocks")));
    }
    Ok(())
}
