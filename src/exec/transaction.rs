//! A snapshot, and the changes that one session has made to it.

use std::sync::Arc;

use tokio::task::block_in_place;

use super::load::TableWriter;
use super::settings::Scopes;
use crate::catalog::{Catalog, Change, CommitNumber, Snapshot};
use crate::storage::Staging;
use crate::types::{Result, SqlState};

/// Where a session stands between statements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Outside `BEGIN`: statements commit when the client's message ends.
    Idle,
    InTransaction,
    /// After an error inside `BEGIN`: only a rollback is accepted.
    Failed,
}

/// Which of other sessions' commits a transaction sees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Isolation {
    /// Each statement sees all that came before it.
    #[default]
    ReadCommitted,
    /// Every statement sees those before the first.
    RepeatableRead,
    /// As `RepeatableRead`, and it may write only if no one else has since.
    Serializable,
}

pub(super) struct Transaction {
    pub status: Status,
    /// Microseconds since 1970.
    pub began: i64,
    /// `base` with `changes` made.
    pub snapshot: Arc<Snapshot>,
    /// Whether a statement has used the snapshot.
    pub has_read: bool,
    /// The settings to go back to on rollback.
    pub settings: Scopes,
    /// Rows of the latest inserts. They stay out of `changes` until something else runs, so that a
    /// batch of small inserts makes one file.
    pub open_writer: Option<Box<TableWriter>>,
    base: Arc<Snapshot>,
    changes: Vec<Change>,
    /// New files, and whether they must outlast a crash.
    staged: Vec<(Staging, bool)>,
    savepoints: Vec<Savepoint>,
}

struct Savepoint {
    name: String,
    changes: usize,
    staged: usize,
    mark: Mark,
}

/// What a session goes back to with a savepoint, besides its changes.
#[derive(Clone)]
pub(super) struct Mark {
    pub settings: Scopes,
    /// How many portals it had made.
    pub portals: u64,
}

impl Transaction {
    pub fn begin(catalog: &Catalog, settings: Scopes) -> Self {
        let base = catalog.snapshot();
        Self {
            status: Status::Idle,
            began: chrono::Utc::now().timestamp_micros(),
            snapshot: base.clone(),
            has_read: false,
            settings,
            open_writer: None,
            base,
            changes: Vec::new(),
            staged: Vec::new(),
            savepoints: Vec::new(),
        }
    }

    /// Whether there is anything to commit.
    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty() || self.open_writer.is_some()
    }

    /// Moves to the latest commit, keeping this transaction's own changes on top.
    pub fn refresh(&mut self, catalog: &Catalog) -> Result<()> {
        let latest = catalog.snapshot();
        if !Arc::ptr_eq(&latest, &self.base) {
            // Its rows were made for the old definitions, and must be checked against the new ones.
            self.close_writer(catalog)?;
            self.snapshot = match self.changes.as_slice() {
                [] => latest.clone(),
                changes => catalog.rebase(&self.base, &latest, changes)?,
            };
            self.base = latest;
        }
        Ok(())
    }

    /// Makes a change, whose new files are in `staging`.
    pub fn add(
        &mut self,
        catalog: &Catalog,
        change: Change,
        staging: Option<Staging>,
    ) -> Result<()> {
        self.snapshot = catalog.preview(&self.snapshot, std::slice::from_ref(&change))?;
        let is_lasting = self.snapshot.confines(&change).is_none();
        self.changes.push(change);
        self.staged
            .extend(staging.map(|staging| (staging, is_lasting)));
        Ok(())
    }

    /// Puts the open writer's rows into the snapshot.
    pub fn close_writer(&mut self, catalog: &Catalog) -> Result<()> {
        if let Some(writer) = self.open_writer.take()
            && let Some((change, staging)) =
                block_in_place(|| writer.finish(CommitNumber::PENDING))?
        {
            self.add(catalog, change, Some(staging))?;
        }
        Ok(())
    }

    /// Syncs the new files, then the record that names them. A crash leaves all or nothing.
    pub fn commit(&mut self, catalog: &Catalog, isolation: Isolation) -> Result<()> {
        self.close_writer(catalog)?;
        if self.changes.is_empty() {
            return Ok(());
        }
        block_in_place(|| {
            let mut lasting = self.staged.iter().filter(|(_, is_lasting)| *is_lasting);
            lasting.try_for_each(|(staging, _)| staging.sync())?;

            let changes = std::mem::take(&mut self.changes);
            catalog.commit_after(&self.base, isolation == Isolation::Serializable, changes)?;
            Ok(())
        })
    }

    pub fn savepoint(&mut self, catalog: &Catalog, name: String, mark: Mark) -> Result<()> {
        self.close_writer(catalog)?;
        self.savepoints.push(Savepoint {
            name,
            changes: self.changes.len(),
            staged: self.staged.len(),
            mark,
        });
        Ok(())
    }

    /// Forgets a savepoint and those after it, keeping what was done since.
    pub fn release(&mut self, name: &str) -> Result<()> {
        self.savepoints.truncate(self.find_savepoint(name)?);
        Ok(())
    }

    /// Undoes what was done since a savepoint, and returns its mark.
    pub fn roll_back_to(&mut self, catalog: &Catalog, name: &str) -> Result<Mark> {
        let index = self.find_savepoint(name)?;
        self.savepoints.truncate(index + 1);
        let savepoint = &self.savepoints[index];
        self.open_writer = None;
        self.changes.truncate(savepoint.changes);
        self.staged.truncate(savepoint.staged);
        self.snapshot = catalog.preview(&self.base, &self.changes)?;
        self.status = Status::InTransaction;
        Ok(savepoint.mark.clone())
    }

    fn find_savepoint(&self, name: &str) -> Result<usize> {
        let index = self.savepoints.iter().rposition(|saved| saved.name == name);
        index.ok_or_else(|| {
            SqlState::INVALID_SAVEPOINT.error(format!("savepoint \"{name}\" does not exist"))
        })
    }
}
