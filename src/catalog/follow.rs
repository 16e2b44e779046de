//! A catalog on shared storage: it follows the log as a replica, or writes it as the primary.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use parking_lot::{MappedMutexGuard, MutexGuard};

use super::commit::Writer;
use super::folder::damaged;
use super::log::{Draft, Log, News, end_from};
use super::{Catalog, Change, CommitNumber, Oid, Snapshot};
use crate::backend::Shelf;
use crate::limits::{CHECKPOINT_COMMITS, TAKEOVER_PATIENCE};
use crate::types::{Error, Result, SqlState};

pub(super) struct Shared {
    pub log: Log,
    /// A commit whose write failed, and may have arrived. It is tried again until that is known.
    in_doubt: Option<(Draft, Arc<Snapshot>)>,
}

/// What can be asked without waiting for a commit.
pub(super) struct Standing {
    shelf: Arc<dyn Shelf>,
    database: u64,
    scratch: PathBuf,
    is_primary: AtomicBool,
    /// The server that the log names as the primary.
    primary: AtomicU64,
    fencings: AtomicU64,
}

impl Catalog {
    /// Reads the catalog of `database` as the server `server`. If there is a `claim`, that is called
    /// and the server takes over. `scratch` is a folder for migrations.
    pub fn open_shared(
        shelf: Arc<dyn Shelf>,
        (database, server): (u64, u64),
        scratch: &Path,
        claim: Option<impl FnOnce() -> Result<()>>,
    ) -> Result<Self> {
        let (mut log, is_primary) = (Log::open(shelf.clone(), database, server)?, claim.is_some());
        if let Some(claim) = claim {
            // A damaged catalog is refused before the server that has it is fenced.
            log.state.image.snapshot()?;
            claim()?;
            take_over(&mut log, scratch)?;
        } else if log.state.takeovers.is_empty() || !log.has_latest_format()? {
            return Err(SqlState::NOT_IN_PREREQUISITE_STATE
                .error("no primary of this version has run on the storage")
                .hint("Start or upgrade the primary first."));
        }
        log.news = News::Changes(Vec::new());
        let standing = Standing {
            shelf,
            database,
            scratch: scratch.into(),
            is_primary: is_primary.into(),
            primary: log.state.primary.into(),
            fencings: AtomicU64::new(0),
        };
        let (image, in_doubt) = (log.state.image.clone(), None);
        let writer = Writer::Shared(Box::new(Shared { log, in_doubt }));
        Self::of(&image, writer, Some(standing))
    }

    /// Whether it takes commits, as far as it knows.
    pub fn is_primary(&self) -> bool {
        (self.standing.as_ref()).is_none_or(|own| own.is_primary.load(SeqCst))
    }

    /// The server that made the last commit on shared storage.
    pub fn primary(&self) -> Option<u64> {
        Some(self.standing.as_ref()?.primary.load(SeqCst))
    }

    /// How often it has stopped being the primary. Each time, all temporary schemas go.
    pub fn fencings(&self) -> u64 {
        (self.standing.as_ref()).map_or(0, |own| own.fencings.load(SeqCst))
    }

    /// Takes in every commit that was made before the call. A primary that finds another's is fenced.
    pub fn catch_up(&self) -> Result<()> {
        let Some(standing) = &self.standing else {
            return Ok(());
        };
        let end = end_from(&*standing.shelf, self.snapshot().commit.0)?;
        if end > self.snapshot().commit.0
            && let Some(mut shared) = self.shared()
        {
            self.settle(&mut shared)?;
            if end > shared.log.state.commit {
                self.step_down(&mut shared);
            }
            if !self.is_primary() {
                let read = shared.log.read_through(end);
                self.publish(&mut shared.log, false).and(read)?;
            }
        }
        Ok(())
    }

    /// Takes over. With `unmoved`, it gives up if there is any commit after that one.
    pub fn promote(&self, unmoved: Option<CommitNumber>) -> Result<()> {
        let shared = self.shared().filter(|_| !self.is_primary());
        let (Some(mut shared), Some(standing)) = (shared, &self.standing) else {
            return Err(SqlState::NOT_IN_PREREQUISITE_STATE
                .error("recovery is not in progress")
                .detail("This server is the primary."));
        };
        let (log, scratch) = (&mut shared.log, &standing.scratch);
        let taken = match unmoved {
            None => take_over(log, scratch).map(|()| true),
            Some(commit) if commit.0 == log.state.commit => log.take_over(scratch),
            Some(_) => Ok(false),
        };
        let is_taken = matches!(taken, Ok(true));
        self.publish(log, is_taken)?;
        standing.is_primary.store(is_taken, SeqCst);
        taken.map(drop)
    }

    /// Makes no commit for a while, so that another server's takeover finds a free place.
    pub fn give_way(&self, time: Duration) {
        let _writer = self.writer.lock();
        std::thread::sleep(time);
    }

    /// As the primary, settles a commit that is in doubt, and writes a checkpoint if one is due.
    pub fn tend_log(&self) -> Result<()> {
        let (Some(mut shared), Some(standing)) = (self.shared(), &self.standing) else {
            return Ok(());
        };
        self.settle(&mut shared)?;
        let log = &shared.log;
        if self.is_primary() && log.state.commit >= log.saved + CHECKPOINT_COMMITS {
            let state = log.state.clone();
            drop(shared);
            state.save(&*standing.shelf, standing.database)?;
            if let Some(mut shared) = self.shared() {
                shared.log.saved = state.commit;
            }
        }
        Ok(())
    }

    pub(super) fn check_can_append(&self, shared: &mut Shared) -> Result<()> {
        self.settle(shared).map_err(|error| {
            error.detail(
                "This commit was not made. The storage has yet to answer for an earlier one.",
            )
        })?;
        match self.is_primary() {
            true => Ok(()),
            false => Err(on_replica("COMMIT")),
        }
    }

    /// Writes the commit that leads to `next`.
    pub(super) fn append(
        &self,
        shared: &mut Shared,
        next: &Arc<Snapshot>,
        next_oid: Oid,
        changes: &[&Change],
    ) -> Result<()> {
        let draft = shared.log.draft(next_oid, changes)?;
        match shared.log.append(&draft) {
            Ok(true) => Ok(()),
            Ok(false) => {
                self.step_down(shared);
                Err(on_replica("COMMIT")
                    .detail("Another server has taken over. The commit was not made."))
            }
            Err(error) => {
                shared.in_doubt = Some((draft, next.clone()));
                Err(SqlState::OUTCOME_UNKNOWN
                    .error(error.message)
                    .detail("The commit may yet be made. The server tries it again until the storage answers.")
                    .hint("Once another commit has succeeded, look whether this one is there."))
            }
        }
    }

    fn settle(&self, shared: &mut Shared) -> Result<()> {
        let Some((draft, made)) = &shared.in_doubt else {
            return Ok(());
        };
        if shared.log.append(draft)? {
            let mut next = made.successor();
            next.era += 1;
            self.latest.store(self.track(next));
        } else {
            self.step_down(shared);
        }
        shared.in_doubt = None;
        Ok(())
    }

    /// The new primary may give the oids of temporary things to others, so only the image stays.
    fn step_down(&self, shared: &mut Shared) {
        if let Some(own) = &self.standing
            && own.is_primary.swap(false, SeqCst)
        {
            tracing::warn!("another server has taken over, so this one goes on as a replica");
            own.fencings.fetch_add(1, SeqCst);
            shared.log.news = News::Everything;
        }
    }

    /// Makes what has been read the latest snapshot.
    fn publish(&self, log: &mut Log, is_promoted: bool) -> Result<()> {
        let latest = self.snapshot();
        let is_new_era = is_promoted || matches!(log.news, News::Everything);
        let mut next = match std::mem::replace(&mut log.news, News::Everything) {
            News::Changes(commits) => {
                let mut next = latest.successor();
                for json in commits {
                    let changes: Vec<Change> = serde_json::from_str(json.get()).map_err(damaged)?;
                    changes.into_iter().for_each(|change| next.apply(change));
                }
                next
            }
            News::Everything => log.state.image.snapshot()?,
        };
        let commit = CommitNumber(log.state.commit);
        (next.commit, next.written) = (commit, commit);
        next.era = latest.era + u64::from(is_new_era);
        self.next_oid
            .fetch_max(log.state.image.next_oid()?.0, SeqCst);
        if let Some(own) = &self.standing {
            own.primary.store(log.state.primary, SeqCst);
        }
        log.news = News::Changes(Vec::new());
        self.latest.store(self.track(next));
        Ok(())
    }

    fn shared(&self) -> Option<MappedMutexGuard<'_, Shared>> {
        self.standing.as_ref()?;
        let shared = MutexGuard::try_map(self.writer.lock(), |writer| match writer {
            Writer::Shared(shared) => Some(&mut **shared),
            Writer::Local { .. } => None,
        });
        shared.ok()
    }
}

fn take_over(log: &mut Log, scratch: &Path) -> Result<()> {
    let began = Instant::now();
    while began.elapsed() < TAKEOVER_PATIENCE {
        log.read_through(log.end()?)?;
        if log.take_over(scratch)? {
            return Ok(());
        }
    }
    Err(SqlState::OBJECT_IN_USE
        .error("could not take over, as another server keeps committing")
        .hint("Stop that server, or try again."))
}

/// The refusal of a write.
pub fn on_replica(command: &str) -> Error {
    SqlState::READ_ONLY_TRANSACTION
        .error(format!("cannot execute {command} on a replica"))
        .hint("Connect to the primary.")
}
