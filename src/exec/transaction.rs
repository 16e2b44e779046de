//! A snapshot, and the changes that one session has made to it.

use std::sync::Arc;

use foldhash::HashSet;
use tokio::task::block_in_place;

use super::load::TableWriter;
use super::locks::Held;
use super::modify::Digest;
use super::settings::Scopes;
use crate::catalog::{
    Catalog, Change, CommitNumber, Oid, Snapshot, TableFile, serialization_failure,
};
use crate::limits::MAX_SAVEPOINTS;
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
    /// Its share of the database's `steady_writers`, if it is one.
    pub steady: Option<Arc<()>>,
    /// The settings to go back to on rollback.
    pub settings: Scopes,
    /// Rows of the latest inserts. They stay out of `changes` until something else runs, so that a
    /// batch of small inserts makes one file.
    pub open_writer: Option<Box<TableWriter>>,
    /// The values that those rows have of their table's enforced keys.
    pub open_keys: HashSet<Digest>,
    pub locks: Held,
    base: Arc<Snapshot>,
    changes: Vec<Change>,
    /// For each change: its new files, and whether they must outlast a crash.
    staged: Vec<Option<(Staging, bool)>>,
    savepoints: Vec<Savepoint>,
}

struct Savepoint {
    name: String,
    changes: usize,
    locks: usize,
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
            steady: None,
            settings,
            open_writer: None,
            open_keys: HashSet::default(),
            locks: Held::default(),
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

    /// Whether it has created or altered the cube of this name.
    pub fn defines_cube(&self, name: &str) -> bool {
        let defines =
            |change: &Change| matches!(change, Change::CreateCube(cube) if cube.name == name);
        self.changes.iter().any(defines)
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

    /// Takes the latest roles, grants and policies, so that no snapshot outlasts a `REVOKE`.
    pub fn follow_rights(&mut self, catalog: &Catalog) -> Result<()> {
        let latest = catalog.snapshot();
        if latest.rights_version() != self.base.rights_version() {
            let base = catalog.with_rights(&self.base, &latest, &self.changes)?;
            self.snapshot = catalog.preview(&base, &self.changes)?;
            self.base = base;
        }
        Ok(())
    }

    /// Whether `latest` has commits to a table's rows that this transaction does not see.
    pub fn is_behind(&self, latest: &Snapshot, table: Oid) -> bool {
        !Arc::ptr_eq(self.base.shared_files(table), latest.shared_files(table))
    }

    /// Refuses to act on these files of a table, if a commit that it does not see has replaced one.
    pub fn check_unreplaced<'a>(
        &self,
        catalog: &Catalog,
        table: Oid,
        mut files: impl Iterator<Item = &'a TableFile>,
    ) -> Result<()> {
        let latest = catalog.snapshot();
        if !self.is_behind(&latest, table) {
            return Ok(());
        }
        let is_replaced = |TableFile { file: name, .. }: &TableFile| {
            let has =
                |snapshot: &Snapshot| snapshot.files(table).iter().any(|file| file.file == *name);
            has(&self.base) && !has(&latest)
        };
        match files.any(is_replaced) {
            true => Err(serialization_failure(
                "rows in the same file of the table were updated or deleted",
            )),
            false => Ok(()),
        }
    }

    /// A snapshot with the latest rows of `table`, and this transaction's changes on top.
    pub fn latest(&self, catalog: &Catalog, table: Oid) -> Result<Arc<Snapshot>> {
        let latest = catalog.snapshot();
        match self.is_behind(&latest, table) {
            true => catalog.rebase(&self.base, &latest, &self.changes),
            false => Ok(self.snapshot.clone()),
        }
    }

    /// Makes a change, whose new files are in `staging`.
    pub fn add(
        &mut self,
        catalog: &Catalog,
        change: Change,
        staging: Option<Staging>,
    ) -> Result<()> {
        self.snapshot = catalog.preview(&self.snapshot, std::slice::from_ref(&change))?;
        if let Some(at) = self.undone_by(&change) {
            self.changes.remove(at);
            self.staged.remove(at);
            return Ok(());
        }
        let is_lasting = self.snapshot.confines(&change).is_none();
        self.changes.push(change);
        self.staged
            .push(staging.map(|staging| (staging, is_lasting)));
        Ok(())
    }

    /// The change since the last savepoint that added the file which `change` removes. Forgetting
    /// both keeps a run of updates from holding, and syncing, every copy of a file.
    fn undone_by(&self, change: &Change) -> Option<usize> {
        let Change::RemoveFiles { files: gone, .. } = change else {
            return None;
        };
        let saved = self.savepoints.last().map_or(0, |saved| saved.changes);
        (saved..self.changes.len()).rfind(|&at| {
            matches!(&self.changes[at], Change::AddFiles { files, .. }
                if files.iter().map(|new| &new.file).eq(gone.iter().map(|old| &old.file)))
        })
    }

    /// Follows an error inside `BEGIN`. What was locked since the last savepoint cannot commit now.
    pub fn fail(&mut self) {
        self.status = Status::Failed;
        let saved = self.savepoints.last().map_or(0, |saved| saved.locks);
        self.locks.guards.truncate(saved);
    }

    /// Puts the open writer's rows into the snapshot.
    pub fn close_writer(&mut self, catalog: &Catalog) -> Result<()> {
        self.open_keys.clear();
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
            let mut lasting = self
                .staged
                .iter()
                .flatten()
                .filter(|(_, is_lasting)| *is_lasting);
            lasting.try_for_each(|(staging, _)| staging.sync())?;

            let changes = std::mem::take(&mut self.changes);
            catalog.commit_after(&self.base, isolation == Isolation::Serializable, changes)?;
            Ok(())
        })
    }

    pub fn savepoint(&mut self, catalog: &Catalog, name: String, mark: Mark) -> Result<()> {
        if self.savepoints.len() >= MAX_SAVEPOINTS {
            return Err(SqlState::LIMIT_EXCEEDED.error(format!(
                "a transaction can have at most {MAX_SAVEPOINTS} savepoints"
            )));
        }
        self.close_writer(catalog)?;
        self.savepoints.push(Savepoint {
            name,
            changes: self.changes.len(),
            locks: self.locks.guards.len(),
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
        self.staged.truncate(savepoint.changes);
        self.open_keys.clear();
        self.locks.guards.truncate(savepoint.locks);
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
