//! The latest snapshot, and the one way to move it forward.

use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};

use arc_swap::ArcSwap;
use parking_lot::Mutex;

use super::conflict::{check_no_rival, serialization_failure};
use super::disk::Disk;
use super::follow::{Shared, Standing};
use super::{Change, CommitNumber, Image, Oid, Snapshot};
use crate::backend::Device;
use crate::types::{Error, Result, SqlState};

const AFTER_FAILED_WRITE: &str = "Repair the disk or free some space, then restart the server.";

/// The catalog of one data folder, which only one process can have open, or of shared storage.
pub struct Catalog {
    pub(super) latest: ArcSwap<Snapshot>,
    pub(super) next_oid: AtomicU32,
    pub(super) writer: Mutex<Writer>,
    live: Mutex<Vec<Weak<Snapshot>>>,
    pub(super) standing: Option<Standing>,
}

pub(super) enum Writer {
    Local {
        disk: Disk,
        /// A commit whose write failed. The next start may find it, so its files must stay.
        in_doubt: Option<Arc<Snapshot>>,
    },
    Shared(Box<Shared>),
}

impl Catalog {
    /// Locks the data folder and reads its catalog, creating or migrating it first if need be.
    pub fn open(data: &Path, device: Device) -> Result<Self> {
        let disk = Disk::open(data, device)?;
        let (image, in_doubt) = (disk.image()?, None);
        Self::of(&image, Writer::Local { disk, in_doubt }, None)
    }

    pub(super) fn of(image: &Image, writer: Writer, standing: Option<Standing>) -> Result<Self> {
        let (snapshot, next_oid) = (Arc::new(image.snapshot()?), image.next_oid()?);
        Ok(Self {
            live: Mutex::new(vec![Arc::downgrade(&snapshot)]),
            latest: ArcSwap::new(snapshot),
            next_oid: AtomicU32::new(next_oid.0),
            writer: Mutex::new(writer),
            standing,
        })
    }

    /// The latest commit.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.latest.load_full()
    }

    /// A copy of the stored catalog, and a snapshot that keeps its files. Commits wait meanwhile.
    pub fn image(&self) -> Result<(Image, Arc<Snapshot>)> {
        match &*self.writer.lock() {
            Writer::Local { disk, .. } => Ok((disk.image()?, self.snapshot())),
            Writer::Shared(shared) => Ok((shared.log.state.image.clone(), self.snapshot())),
        }
    }

    /// Every snapshot that someone still holds.
    pub fn live_snapshots(&self) -> Vec<Arc<Snapshot>> {
        self.live.lock().iter().filter_map(Weak::upgrade).collect()
    }

    /// An oid for something new.
    pub fn next_oid(&self) -> Oid {
        self.next_oids(1)
    }

    /// The first of `count` new oids in a row.
    pub fn next_oids(&self, count: u32) -> Oid {
        Oid(self.next_oid.fetch_add(count, Ordering::Relaxed))
    }

    /// What a transaction sees once it has made `changes` to `base`. Nothing is written.
    pub fn preview(&self, base: &Snapshot, changes: &[Change]) -> Result<Arc<Snapshot>> {
        Ok(self.track(changed(base, changes)?.0))
    }

    /// Like [`Self::preview`] on `latest`, for changes that were first made to the older `base`.
    pub fn rebase(
        &self,
        base: &Snapshot,
        latest: &Snapshot,
        changes: &[Change],
    ) -> Result<Arc<Snapshot>> {
        check_no_rival(base, latest, changes)?;
        self.preview(latest, changes).map_err(conflict)
    }

    /// `base` with the roles, grants and policies of `latest`, for a transaction that has made
    /// `changes` to it and is to see no other commit.
    pub fn with_rights(
        &self,
        base: &Snapshot,
        latest: &Snapshot,
        changes: &[Change],
    ) -> Result<Arc<Snapshot>> {
        use Change::{CreateRole, DropRole, SetAccess};
        let own = (changes.iter())
            .filter(|own| matches!(own, CreateRole(_) | DropRole(_) | SetAccess(_)));
        check_no_rival(base, latest, &own.cloned().collect::<Vec<_>>())?;
        let mut next = base.successor();
        (next.rights, next.definitions) = (latest.rights.clone(), super::snapshot::unique());
        // An owner who has dropped something since has not opened it to anyone.
        for (oid, access) in &base.rights.objects {
            if !latest.rights.objects.contains_key(oid) {
                Arc::make_mut(&mut next.rights)
                    .objects
                    .insert(*oid, access.clone());
            }
        }
        // A later grant is not on columns or rows that only the older definition has.
        for oid in base.objects.redefined_in(&latest.objects) {
            let (mut access, before) = (latest.access(oid).into_owned(), base.access(oid));
            access.grants.retain(|grant| before.grants.contains(grant));
            Arc::make_mut(&mut next.rights)
                .objects
                .insert(oid, access.into());
        }
        Ok(self.track(next))
    }

    /// Makes `changes` durable and visible, as one numbered commit. This blocks.
    ///
    /// Their files must have been synced. A crash leaves all of the changes or none. Changes
    /// within temporary schemas are not written, and alone they take no number.
    pub fn commit(&self, changes: Vec<Change>) -> Result<Arc<Snapshot>> {
        self.commit_if(changes, false, |_, _| Ok(()))
    }

    /// Like [`Self::commit_after`], for changes that alter no answer, and so disturb no serializable
    /// transaction.
    pub fn commit_upkeep(&self, base: &Snapshot, changes: Vec<Change>) -> Result<Arc<Snapshot>> {
        self.commit_if(changes, true, |latest, changes| {
            check_no_rival(base, latest, changes)
        })
    }

    /// Like [`Self::commit`], for changes that were worked out from `base`.
    ///
    /// If `exclusive`, any commit since `base` is a conflict.
    pub fn commit_after(
        &self,
        base: &Snapshot,
        exclusive: bool,
        changes: Vec<Change>,
    ) -> Result<Arc<Snapshot>> {
        self.commit_if(changes, false, |latest, changes| {
            if exclusive && latest.written != base.written {
                return Err(serialization_failure("another transaction committed first"));
            }
            check_no_rival(base, latest, changes)
        })
    }

    fn commit_if(
        &self,
        mut changes: Vec<Change>,
        is_upkeep: bool,
        condition: impl FnOnce(&Snapshot, &[Change]) -> Result<()>,
    ) -> Result<Arc<Snapshot>> {
        let mut writer = self.writer.lock();
        match &mut *writer {
            Writer::Local { in_doubt: None, .. } => {}
            Writer::Local { .. } => {
                return Err(SqlState::IO_ERROR
                    .error("the catalog accepts no changes after a failed write")
                    .hint(AFTER_FAILED_WRITE));
            }
            Writer::Shared(shared) => self.check_can_append(shared)?,
        }
        let latest = self.snapshot();
        condition(&latest, &changes)?;
        let number = CommitNumber(latest.commit.0 + 1);
        changes.iter_mut().for_each(|change| change.stamp(number));
        let (mut next, lasting) = changed(&latest, &changes).map_err(conflict)?;
        if !lasting.is_empty() {
            next.commit = number;
            next.written = if is_upkeep { next.written } else { number };
        }
        let next = self.track(next);
        let next_oid = Oid(self.next_oid.load(Ordering::Relaxed));
        match &mut *writer {
            _ if lasting.is_empty() => {}
            Writer::Local { disk, in_doubt } => {
                if let Err(error) = disk.write(number, next_oid, &lasting) {
                    *in_doubt = Some(next);
                    return Err(error
                        .detail("The commit may or may not be there after a restart. Until then no other is accepted.")
                        .hint(AFTER_FAILED_WRITE));
                }
            }
            Writer::Shared(shared) => self.append(shared, &next, next_oid, &lasting)?,
        }
        self.latest.store(next.clone());
        Ok(next)
    }

    pub(super) fn track(&self, snapshot: Snapshot) -> Arc<Snapshot> {
        let snapshot = Arc::new(snapshot);
        let mut live = self.live.lock();
        live.retain(|old| old.strong_count() > 0);
        live.push(Arc::downgrade(&snapshot));
        snapshot
    }
}

/// The snapshot that `changes` lead to, and those of them that outlast their session.
fn changed<'a>(base: &Snapshot, changes: &'a [Change]) -> Result<(Snapshot, Vec<&'a Change>)> {
    let (mut next, mut lasting) = (base.successor(), Vec::new());
    for change in changes {
        next.check(change)?;
        if next.confines(change).is_none() {
            lasting.push(change);
        }
        next.apply(change.clone());
    }
    Ok((next, lasting))
}

fn conflict(cause: Error) -> Error {
    serialization_failure(&cause.message)
}
