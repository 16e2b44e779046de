//! The catalog in `sled`.
//!
//! A record is the [`Change`] that would make one thing again: a definition, a table's file, a
//! segment. Its key starts with its owner's oid, so a drop removes a prefix.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::migrations::STEPS;
use super::{Change, CommitNumber, Oid, Snapshot, TableFile, TimeRange};
use crate::limits::{CATALOG_CACHE_BYTES, CATALOG_VALUE_BYTES};
use crate::types::{Error, Result, SqlState};

const FORMAT: &str = "format";
const COMMIT: &str = "commit";
const NEXT_OID: &str = "next_oid";
const RECORDS: &str = "record/";

pub(super) struct Disk {
    db: sled::Db,
    folder: PathBuf,
    _lock: File,
}

/// Makes a file's bytes, or a folder's list of names, survive a loss of power.
pub fn sync_path(path: &Path) -> std::io::Result<()> {
    File::open(path)?.sync_all()
}

impl Disk {
    /// A crash leaves the catalog in the format of the last migration that finished.
    pub fn open(data: &Path) -> Result<Self> {
        let lock = lock(data)?;
        let folder = data.join("catalog");
        let db = sled::Config::new()
            .path(&folder)
            .cache_capacity(CATALOG_CACHE_BYTES)
            .open()?;
        let disk = Self {
            db,
            folder,
            _lock: lock,
        };
        disk.migrate()?;
        sync_folder(&disk.folder)?;
        sync_path(data)?;
        Ok(disk)
    }

    fn migrate(&self) -> Result<()> {
        let found = self.counter(FORMAT)? as usize;
        if found > STEPS.len() {
            return Err(SqlState::NOT_IN_PREREQUISITE_STATE
                .error("the data folder was written by a newer version of Orthant")
                .detail(format!(
                    "Its catalog has format {found}; this version reads up to format {}.",
                    STEPS.len()
                ))
                .hint("Run the newer version."));
        }
        for (format, step) in (1_u64..).zip(STEPS).skip(found) {
            let mut batch = sled::Batch::default();
            step(&self.db, &mut batch)?;
            batch.insert(FORMAT, &format.to_be_bytes());
            self.apply(batch)?;
        }
        Ok(())
    }

    fn counter(&self, key: &str) -> Result<u64> {
        let Some(value) = self.db.get(key)? else {
            return Ok(0);
        };
        Ok(u64::from_be_bytes((*value).try_into().map_err(damaged)?))
    }

    /// The last commit, and the first oid that it had not given out.
    pub fn read(&self) -> Result<(Snapshot, Oid)> {
        let mut records: BTreeMap<Vec<u8>, Vec<u8>> = BTreeMap::new();
        for entry in self.db.scan_prefix(RECORDS) {
            let (key, piece) = entry?;
            let record = key[..key.len() - size_of::<u32>()].to_vec();
            records.entry(record).or_default().extend_from_slice(&piece);
        }
        let mut snapshot = Snapshot::empty(CommitNumber(self.counter(COMMIT)?));
        for json in records.into_values() {
            snapshot.apply(serde_json::from_slice(&json).map_err(damaged)?);
        }
        let next_oid = self.counter(NEXT_OID)?.try_into().map_err(damaged)?;
        Ok((snapshot, Oid(next_oid)))
    }

    /// Writes a commit as one batch, and syncs it. A crash leaves all of it or none.
    pub fn write(&self, number: CommitNumber, next_oid: Oid, changes: &[&Change]) -> Result<()> {
        let mut writes = Writes {
            db: &self.db,
            commit: number,
            appended: 0,
            values: BTreeMap::new(),
        };
        for &change in changes {
            writes.record(change.clone())?;
        }
        let mut batch = sled::Batch::default();
        for (key, value) in writes.values {
            match value {
                Some(value) => batch.insert(key, value),
                None => batch.remove(key),
            }
        }
        batch.insert(COMMIT, &number.0.to_be_bytes());
        batch.insert(NEXT_OID, &u64::from(next_oid.0).to_be_bytes());
        self.apply(batch)
    }

    /// sled's own flush neither empties the drive's cache nor covers the files of large pages.
    fn apply(&self, batch: sled::Batch) -> Result<()> {
        self.db.apply_batch(batch)?;
        self.db.flush()?;
        let blobs = self.folder.join("blobs");
        if fs::read_dir(&blobs)?.next().is_some() {
            sync_folder(&blobs)?;
        }
        Ok(File::open(self.folder.join("db"))?.sync_data()?)
    }
}

/// The keys that one commit sets or removes.
struct Writes<'a> {
    db: &'a sled::Db,
    commit: CommitNumber,
    appended: u32,
    values: BTreeMap<Vec<u8>, Option<Vec<u8>>>,
}

impl Writes<'_> {
    fn record(&mut self, change: Change) -> Result<()> {
        let definition = |oid| owner_key(oid) + "definition/";
        match change {
            Change::CreateSchema(ref schema) => self.put(&definition(schema.oid), &change),
            Change::CreateTable(ref table) => self.put(&definition(table.oid), &change),
            Change::CreateView(ref view) => self.put(&definition(view.oid), &change),
            Change::CreateCube(ref cube) => self.put(&definition(cube.oid), &change),
            Change::CreateUser(ref user) => {
                let key = format!("{RECORDS}user/{}/", hex::encode(&user.name));
                self.put(&key, &change)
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
                commit,
            } => ranges.into_iter().try_for_each(|range| {
                let key = format!("{}touched/{}/{}/", owner_key(cube), range.start, range.end);
                self.put(
                    &key,
                    &Change::Touch {
                        cube,
                        ranges: vec![range],
                        commit,
                    },
                )
            }),
            Change::Drop(oid) => self.remove(&owner_key(oid)),
            Change::Publish {
                cube,
                remove,
                add,
                values,
            } => {
                let publish = |add, values| Change::Publish {
                    cube,
                    remove: Vec::new(),
                    add,
                    values,
                };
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
        for key in self.db.scan_prefix(prefix).keys() {
            self.values.insert(key?.to_vec(), None);
        }
        Ok(())
    }
}

fn owner_key(oid: Oid) -> String {
    format!("{RECORDS}{:08x}/", oid.0)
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

fn segment_key(cube: Oid, range: TimeRange) -> String {
    format!("{}segment/{}/{}/", owner_key(cube), range.start, range.end)
}

/// Creates the data folder, for its owner alone, and takes the lock that lasts until exit.
fn lock(data: &Path) -> Result<File> {
    let unusable = |error: std::io::Error| {
        SqlState::IO_ERROR
            .error(format!("cannot use data folder {data:?}: {error}"))
            .hint("Name another folder with --data.")
    };
    let mut folder = fs::DirBuilder::new();
    let folder = folder.recursive(true).mode(0o700);
    folder.create(data).map_err(unusable)?;
    let file = File::create(data.join("lock")).map_err(unusable)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::Error(error)) => Err(unusable(error)),
        Err(TryLockError::WouldBlock) => Err(SqlState::OBJECT_IN_USE
            .error(format!("data folder {data:?} is in use by another server"))
            .hint("Stop that server, or name another folder with --data.")),
    }
}

/// Syncs a folder and what is in it, apart from files that sled removes meanwhile.
fn sync_folder(folder: &Path) -> std::io::Result<()> {
    for entry in fs::read_dir(folder)? {
        match sync_path(&entry?.path()) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    sync_path(folder)
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    SqlState::DATA_CORRUPTED.error(format!("the catalog is damaged: {cause}"))
}

impl From<sled::Error> for Error {
    fn from(error: sled::Error) -> Self {
        match error {
            sled::Error::Io(error) => error.into(),
            other => damaged(other),
        }
    }
}
