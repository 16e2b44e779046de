//! The catalog in `sled`.

use std::fs::{self, File};
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};

use super::folder::{
    CATALOG_FOLDER, Mark, check_format, check_has_no_files, damaged, lock, sync_folder,
};
use super::migrations::STEPS;
use super::records::writes;
use super::{Binding, Change, CommitNumber, Image, Oid};
use crate::backend::{Device, Operation, sync_path};
use crate::limits::CATALOG_CACHE_BYTES;
use crate::types::{Error, Result};

pub(super) const FORMAT: &str = "format";
pub(super) const COMMIT: &str = "commit";
pub(super) const NEXT_OID: &str = "next_oid";
pub(super) const RECORDS: &str = "record/";

pub(super) struct Disk {
    db: sled::Db,
    folder: PathBuf,
    device: Device,
    last_commit: Mark,
    _lock: File,
}

impl Disk {
    /// A crash leaves the catalog in the format of the last migration that finished.
    pub fn open(data: &Path, device: Device) -> Result<Self> {
        let disk = Self::attach(data, device)?;
        migrate(&disk.db, |batch| disk.apply(batch))?;
        sync_folder(&disk.folder)?;
        sync_path(data)?;
        Mark::format(data).raise(&disk.device, disk.counter(FORMAT)?);
        disk.last_commit.raise(&disk.device, disk.counter(COMMIT)?);
        Ok(disk)
    }

    /// Locks the folder and opens its catalog, in the format that it has.
    pub fn attach(data: &Path, device: Device) -> Result<Self> {
        let folder = data.join(CATALOG_FOLDER);
        check_format(Mark::format(data).read()?)?;
        Binding::check_absent(data)?;
        if !folder.exists() {
            check_has_no_files(data)?;
        }
        let lock = lock(data)?;
        let disk = Self {
            db: open_sled(&folder)?,
            folder,
            device,
            last_commit: Mark::last_commit(data),
            _lock: lock,
        };
        match disk.counter(FORMAT)? {
            0 => check_has_no_files(data)?,
            format => check_format(format)?,
        }
        disk.last_commit.check_reached(disk.counter(COMMIT)?)?;
        Ok(disk)
    }

    fn counter(&self, key: &str) -> Result<u64> {
        counter(self.db.get(key)?)
    }

    /// Every entry, as of the last commit.
    pub fn image(&self) -> Result<Image> {
        Image::of(&self.db)
    }

    /// Writes a commit as one batch, and syncs it. A crash leaves all of it or none.
    pub fn write(&self, number: CommitNumber, next_oid: Oid, changes: &[&Change]) -> Result<()> {
        let mut batch = sled::Batch::default();
        for (key, value) in writes(&self.db, number, next_oid, changes)? {
            match value {
                Some(value) => batch.insert(key, value),
                None => batch.remove(key),
            }
        }
        self.apply(batch)?;
        self.last_commit.raise(&self.device, number.0);
        Ok(())
    }

    fn apply(&self, mut batch: sled::Batch) -> Result<()> {
        let write = || Ok(self.db.apply_batch(std::mem::take(&mut batch))?);
        self.device.run(Operation::WriteCatalog, write)?;
        Ok(self.device.run(Operation::SyncCatalog, || self.sync())?)
    }

    /// sled's own flush neither empties the drive's cache nor covers the files of large pages.
    fn sync(&self) -> std::io::Result<()> {
        self.db.flush()?;
        let blobs = self.folder.join("blobs");
        if fs::read_dir(&blobs)?.next().is_some() {
            sync_folder(&blobs)?;
        }
        File::open(self.folder.join("db"))?.sync_data()
    }
}

/// Hands `apply` a batch for each format that `db` has yet to reach.
pub(super) fn migrate(db: &sled::Db, apply: impl Fn(sled::Batch) -> Result<()>) -> Result<()> {
    let found = counter(db.get(FORMAT)?)? as usize;
    for (format, step) in (1_u64..).zip(STEPS).skip(found) {
        let mut batch = sled::Batch::default();
        step(db, &mut batch)?;
        batch.insert(FORMAT, &format.to_be_bytes());
        apply(batch)?;
    }
    Ok(())
}

/// sled panics at some kinds of damage.
pub(super) fn open_sled(folder: &Path) -> Result<sled::Db> {
    let open = || {
        sled::Config::new()
            .path(folder)
            .cache_capacity(CATALOG_CACHE_BYTES)
            .open()
    };
    Ok(catch_unwind(open).map_err(|panic| damaged(Error::from_panic(panic)))??)
}

/// The value of a counter, which starts at 0.
pub(super) fn counter(value: Option<impl AsRef<[u8]>>) -> Result<u64> {
    let Some(value) = value else {
        return Ok(0);
    };
    Ok(u64::from_be_bytes(
        value.as_ref().try_into().map_err(damaged)?,
    ))
}
