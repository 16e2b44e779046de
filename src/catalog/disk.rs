//! The catalog in `sled`.
//!
//! A record is the [`Change`] that would make one thing again: a definition, a table's file, a
//! segment. Its key starts with its owner's oid, so a drop removes a prefix.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};

use super::folder::{
    CATALOG_FOLDER, Mark, check_format, check_has_no_files, damaged, lock, sync_folder,
};
use super::migrations::{DIGEST, STEPS, entry_digest};
use super::{
    Binding, Change, CommitNumber, Device, Image, Oid, Operation, TableFile, TimeRange, sync_path,
};
use crate::limits::{CATALOG_CACHE_BYTES, CATALOG_VALUE_BYTES};
use crate::types::{Error, Result};

pub(super) const FORMAT: &str = "format";
pub(super) const COMMIT: &str = "commit";
pub(super) const NEXT_OID: &str = "next_oid";
pub(super) const RECORDS: &str = "record/";

/// Keys that are set, or removed if they have no value.
pub(super) type Values = BTreeMap<Vec<u8>, Option<Vec<u8>>>;

/// A catalog's entries, in `sled` or in an [`Image`].
pub(super) trait Entries {
    fn value(&self, key: &[u8]) -> Result<Option<Vec<u8>>>;

    fn keys_under(&self, prefix: &[u8]) -> Result<Vec<Vec<u8>>>;
}

impl Entries for sled::Db {
    fn value(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(self.get(key)?.map(|value| value.to_vec()))
    }

    fn keys_under(&self, prefix: &[u8]) -> Result<Vec<Vec<u8>>> {
        let keys = self.scan_prefix(prefix).keys();
        keys.map(|key| Ok(key?.to_vec())).collect()
    }
}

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

/// What a commit does to the entries, their counters and their digest.
pub(super) fn writes(
    db: &dyn Entries,
    number: CommitNumber,
    next_oid: Oid,
    changes: &[&Change],
) -> Result<Values> {
    let mut writes = Writes {
        db,
        commit: number,
        appended: 0,
        values: BTreeMap::new(),
    };
    for &change in changes {
        writes.record(change.clone())?;
    }
    let mut values = writes.values;
    for (key, count) in [(COMMIT, number.0), (NEXT_OID, next_oid.0.into())] {
        values.insert(key.into(), Some(count.to_be_bytes().into()));
    }
    let mut digest = counter(db.value(DIGEST.as_bytes())?)?;
    for (key, new) in &values {
        let of = |value: Option<&[u8]>| value.map_or(0, |value| entry_digest(key, value));
        digest = digest.wrapping_sub(of(db.value(key)?.as_deref()));
        digest = digest.wrapping_add(of(new.as_deref()));
    }
    values.insert(DIGEST.into(), Some(digest.to_be_bytes().into()));
    Ok(values)
}

/// The keys that one commit sets or removes.
struct Writes<'a> {
    db: &'a dyn Entries,
    commit: CommitNumber,
    appended: u32,
    values: Values,
}

impl Writes<'_> {
    fn record(&mut self, change: Change) -> Result<()> {
        let definition = |oid| owner_key(oid) + "definition/";
        match change {
            Change::CreateSchema(ref schema) => self.put(&definition(schema.oid), &change),
            Change::CreateTable(ref table) => self.put(&definition(table.oid), &change),
            Change::CreateView(ref view) => self.put(&definition(view.oid), &change),
            Change::CreateCube(ref cube) => self.put(&definition(cube.oid), &change),
            Change::CreateStream(ref stream) => self.put(&definition(stream.oid), &change),
            Change::Advance { stream, .. } => self.put(&(owner_key(stream) + "position/"), &change),
            Change::CreateRole(ref role) => self.put(&role_key(&role.name), &change),
            Change::DropRole(name) => self.remove(&role_key(&name)),
            Change::SetAccess(ref access) => {
                self.put(&(owner_key(access.object) + "access/"), &change)
            }
            Change::AddFiles { table, files } => files.into_iter().try_for_each(|file| {
                let key = file_key(table, &file);
                self.put(
                    &key,
                    &Change::AddFiles {
                        table,
                        files: vec![file],
                    },
                )
            }),
            Change::RemoveFiles { table, files } => files
                .iter()
                .try_for_each(|file| self.remove(&file_key(table, file))),
            Change::Touch {
                cube,
                ranges,
                since,
                commit,
            } => ranges.into_iter().try_for_each(|range| {
                self.put(
                    &touch_key(cube, range, since),
                    &Change::Touch {
                        cube,
                        ranges: vec![range],
                        since,
                        commit,
                    },
                )
            }),
            Change::Settle { cube, touches } => touches
                .into_iter()
                .try_for_each(|(range, since)| self.remove(&touch_key(cube, range, since))),
            Change::Job { job, forget } => {
                let key = |id: u64| format!("{RECORDS}job/{id:016x}/");
                forget
                    .into_iter()
                    .try_for_each(|id| self.remove(&key(id)))?;
                self.put(
                    &key(job.id),
                    &Change::Job {
                        job,
                        forget: Vec::new(),
                    },
                )
            }
            Change::Drop(oid) => self.remove(&owner_key(oid)),
            Change::Publish {
                cube,
                remove,
                add,
                values,
                replaces_values,
            } => {
                let publish = |add, values| Change::Publish {
                    cube,
                    remove: Vec::new(),
                    add,
                    values,
                    replaces_values: false,
                };
                if replaces_values {
                    self.remove(&(owner_key(cube) + "files/"))?;
                }
                for range in remove {
                    self.remove(&segment_key(cube, range))?;
                }
                for segment in add {
                    let key = segment_key(cube, segment.range);
                    self.put(&key, &publish(vec![segment], Vec::new()))?;
                }
                if !values.is_empty() {
                    self.append(cube, &publish(Vec::new(), values))?;
                }
                Ok(())
            }
        }
    }

    /// Adds a record that is read back after those appended before it.
    fn append(&mut self, owner: Oid, record: &Change) -> Result<()> {
        self.appended += 1;
        let place = format!("files/{:016x}/{:08x}/", self.commit.0, self.appended);
        self.put(&(owner_key(owner) + &place), record)
    }

    fn put(&mut self, key: &str, record: &Change) -> Result<()> {
        self.remove(key)?;
        let json = serde_json::to_vec(record).map_err(std::io::Error::from)?;
        for (index, piece) in (0_u32..).zip(json.chunks(CATALOG_VALUE_BYTES)) {
            let key = [key.as_bytes(), &index.to_be_bytes()].concat();
            self.values.insert(key, Some(piece.to_vec()));
        }
        Ok(())
    }

    fn remove(&mut self, prefix: &str) -> Result<()> {
        self.values
            .range_mut(prefix.as_bytes().to_vec()..)
            .take_while(|(key, _)| key.starts_with(prefix.as_bytes()))
            .for_each(|(_, value)| *value = None);
        for key in self.db.keys_under(prefix.as_bytes())? {
            self.values.insert(key, None);
        }
        Ok(())
    }
}

fn owner_key(oid: Oid) -> String {
    format!("{RECORDS}{:08x}/", oid.0)
}

fn role_key(name: &str) -> String {
    format!("{RECORDS}user/{}/", hex::encode(name))
}

/// A name ends in a count, so shorter ones sort first.
fn file_key(table: Oid, TableFile { file, commit, .. }: &TableFile) -> String {
    format!(
        "{}files/{:016x}/{:02x}{}/",
        owner_key(table),
        commit.0,
        file.0.len(),
        file.0
    )
}

fn touch_key(cube: Oid, TimeRange { start, end }: TimeRange, since: CommitNumber) -> String {
    format!("{}touched/{start}/{end}/since{}/", owner_key(cube), since.0)
}

fn segment_key(cube: Oid, range: TimeRange) -> String {
    format!("{}segment/{}/{}/", owner_key(cube), range.start, range.end)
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
