//! A session's transaction: when it begins, which snapshot each statement gets, and how it ends.

use super::access::first_access;
use super::prepared::Body;
use super::transaction::{Isolation, Transaction};
use super::{Context, Database, Session, Status, control};
use crate::catalog::{Change, Oid, Table, on_replica};
use crate::storage::Staging;
use crate::types::{Result, SqlState};

impl Session {
    /// Refuses `command` in a read-only transaction. Call this before doing its work.
    pub(crate) fn check_writable(&self, command: &str) -> Result<()> {
        if !self.database.catalog.is_primary() {
            return Err(on_replica(command));
        }
        if self.settings.current().read_only {
            return Err(SqlState::READ_ONLY_TRANSACTION.error(format!(
                "cannot execute {command} in a read-only transaction"
            )));
        }
        Ok(())
    }

    /// As [`Self::check_writable`], for the rows of a table. A temporary one's can always change.
    pub(super) fn check_can_change(&self, table: &Table, command: &str) -> Result<()> {
        match self.temporary_schema == Some(table.schema) && self.database.catalog.is_primary() {
            true => Ok(()),
            false => self.check_writable(command),
        }
    }

    /// Adds a change to the transaction.
    pub(crate) fn add_change(&mut self, change: Change) -> Result<()> {
        self.add_staged(change, None)
    }

    /// The same for one that may have new files in `staging`, which the commit syncs.
    pub(crate) fn add_staged(&mut self, change: Change, staging: Option<Staging>) -> Result<()> {
        let actor = self.actor.clone();
        let (transaction, database) = self.transaction_on_database();
        let access = first_access(&transaction.snapshot, &actor.role, &change);
        transaction.add(&database.catalog, change, staging)?;
        access.map_or(Ok(()), |own| {
            transaction.add(&database.catalog, Change::SetAccess(own), None)
        })
    }

    /// Whether the transaction has anything to commit.
    pub(crate) fn has_changes(&self) -> bool {
        self.transaction.as_ref().is_some_and(|t| t.has_changes())
    }

    /// Moves the transaction's snapshot to the latest commit, with its own changes on top.
    pub(crate) fn refresh(&mut self) -> Result<()> {
        let (transaction, database) = self.transaction_on_database();
        transaction.refresh(&database.catalog)
    }

    /// As [`Self::context`], with all that others have committed to `table`, whatever the isolation.
    pub(super) fn latest_context(&mut self, table: Oid) -> Result<Context> {
        let (transaction, database) = self.transaction_on_database();
        let snapshot = transaction.latest(&database.catalog, table)?;
        Ok(Context {
            snapshot,
            ..self.context()
        })
    }

    /// Makes the rows of earlier inserts visible to the next [`Self::context`].
    pub(super) fn close_writer(&mut self) -> Result<()> {
        let (transaction, database) = self.transaction_on_database();
        transaction.close_writer(&database.catalog)
    }

    pub(super) fn transaction(&mut self) -> &mut Transaction {
        self.transaction_on_database().0
    }

    pub(super) fn transaction_on_database(&mut self) -> (&mut Transaction, &Database) {
        let begin = || Transaction::begin(&self.database.catalog, self.settings.scopes.clone());
        (self.transaction.get_or_insert_with(begin), &self.database)
    }

    /// Ends the transaction. If it cannot commit, it is rolled back.
    pub(super) fn commit(&mut self) -> Result<()> {
        if self.transaction.is_none() {
            self.portals.commit();
            return Ok(());
        }
        let isolation = self.settings.current().isolation;
        let kept = self.check_temporary_kept();
        let committed = kept.and_then(|()| self.apply_on_commit()).and_then(|()| {
            let (transaction, database) = self.transaction_on_database();
            transaction.commit(&database.catalog, isolation)
        });
        if committed.is_ok() {
            self.transaction = None;
            self.settings.end_transaction();
            self.portals.commit();
        } else {
            self.roll_back();
        }
        committed
    }

    /// Commits in the middle of a message. `SET LOCAL` still holds to its end, since it may name the role.
    pub(super) fn commit_so_far(&mut self) -> Result<()> {
        let scopes = self.settings.scopes.clone();
        self.commit()?;
        self.transaction();
        self.settings.scopes = scopes;
        Ok(())
    }

    pub(super) fn roll_back(&mut self) {
        self.portals.roll_back_to(0);
        if let Some(transaction) = self.transaction.take() {
            self.settings.scopes = transaction.settings;
        }
    }

    pub(super) fn check_not_failed(&self) -> Result<()> {
        if self.status() == Status::Failed {
            return Err(SqlState::IN_FAILED_TRANSACTION.error(
                "current transaction is aborted, commands ignored until end of transaction block",
            ));
        }
        Ok(())
    }

    /// Fails once if the server has been fenced, and this session had a temporary schema then. Its
    /// oid may now be another thing's, so this comes after a snapshot is taken and before it is used.
    pub(super) fn check_temporary_kept(&mut self) -> Result<()> {
        let fencings = self.database.catalog.fencings();
        if std::mem::replace(&mut self.fencings, fencings) != fencings
            && self.temporary_schema.take().is_some()
        {
            return Err(SqlState::NOT_IN_PREREQUISITE_STATE
                .error("the session's temporary tables are gone")
                .detail("Another server has taken over as the primary."));
        }
        Ok(())
    }

    /// Gives a statement the snapshot that the isolation level calls for.
    pub(super) fn start_statement(&mut self, body: &Body) -> Result<()> {
        self.apply_assignments()?;
        self.database.store.begin_statement();
        self.settings
            .show_standby(!self.database.catalog.is_primary());
        let statement = match body {
            Body::Statement(statement) => Some(statement),
            _ => None,
        };
        if statement.is_some_and(control::ends_failure) {
            self.transaction();
            return Ok(());
        }
        self.check_not_failed()?;
        let is_new = self.transaction.is_none();
        let follows_commits = self.settings.current().isolation == Isolation::ReadCommitted;
        let is_steady = !follows_commits && !self.settings.current().read_only;
        let (transaction, database) = self.transaction_on_database();
        let needs_snapshot = statement.is_none_or(control::needs_snapshot);
        if needs_snapshot {
            database.readiness()?;
            transaction.steady = is_steady.then(|| database.steady_writers.clone());
            let is_first = !std::mem::replace(&mut transaction.has_read, true);
            if !is_new && (is_first || follows_commits) {
                transaction.refresh(&database.catalog)?;
            }
        }
        if !is_new {
            transaction.follow_rights(&database.catalog)?;
        }
        self.check_temporary_kept()?;
        // A session whose role is no longer its to use can still take another.
        self.identify()
            .or_else(|error| match statement.is_some_and(control::sets_role) {
                true => Ok(()),
                false => Err(error),
            })
    }
}
