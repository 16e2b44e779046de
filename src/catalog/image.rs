//! All of a catalog's entries at one commit, as plain bytes: what a start reads and a backup holds.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::disk::{COMMIT, Disk, FORMAT, NEXT_OID, RECORDS, counter, migrate, open_sled};
use super::folder::{CATALOG_FOLDER, Mark, check_format, damaged, sync_folder};
use super::migrations::{DIGEST, entry_digest};
use super::records::{Entries, Values};
use super::{CommitNumber, Oid, Snapshot};
use crate::backend::{Device, create_private, sync_path};
use crate::types::{Error, Result, SqlState};

/// A copy of a catalog of any format.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(into = "Hex", try_from = "Hex")]
pub struct Image(BTreeMap<Vec<u8>, Vec<u8>>);

type Hex = BTreeMap<String, String>;

impl Image {
    /// Nothing may write meanwhile.
    pub(super) fn of(db: &sled::Db) -> Result<Self> {
        let entries = db
            .iter()
            .map_ok(|(key, value)| (key.to_vec(), value.to_vec()));
        Ok(Self(entries.try_collect()?))
    }

    /// Reads the catalog of a folder that no server has open, and leaves its format as it is.
    /// No server can start on it until the second value is dropped.
    pub fn of_stopped(data: &Path) -> Result<(Self, impl Sized + use<>)> {
        if !data.join(CATALOG_FOLDER).try_exists()? {
            return Err(SqlState::UNDEFINED_FILE
                .error(format!("{data:?} is not a data folder"))
                .hint("Name the server's folder with --data."));
        }
        let disk = Disk::attach(data, Device::default())?;
        Ok((disk.image()?, disk))
    }

    /// This in the latest format. The steps run in a passing folder inside `scratch`.
    pub fn migrated(&self, scratch: &Path) -> Result<Self> {
        let folder = tempfile::tempdir_in(scratch)?;
        let db = self.copy_into(folder.path())?;
        migrate(&db, |batch| Ok(db.apply_batch(batch)?))?;
        Self::of(&db)
    }

    /// What turns this into `later`.
    pub(super) fn difference(&self, later: &Self) -> Values {
        let keys = self.0.keys().chain(later.0.keys());
        keys.filter(|key| self.0.get(*key) != later.0.get(*key))
            .map(|key| (key.clone(), later.0.get(key).cloned()))
            .collect()
    }

    pub(super) fn write(&mut self, values: Values) {
        for (key, value) in values {
            match value {
                Some(value) => self.0.insert(key, value),
                None => self.0.remove(&key),
            };
        }
    }

    fn copy_into(&self, folder: &Path) -> Result<sled::Db> {
        let db = open_sled(folder)?;
        for (key, value) in &self.0 {
            db.insert(key, value.as_slice())?;
        }
        Ok(db)
    }

    pub(super) fn counter(&self, key: &str) -> Result<u64> {
        counter(self.0.get(key.as_bytes()))
    }

    /// The first oid that had not been given out.
    pub(super) fn next_oid(&self) -> Result<Oid> {
        Ok(Oid(self.counter(NEXT_OID)?.try_into().map_err(damaged)?))
    }

    /// Checks the entries, and reads their records.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let format = self.counter(FORMAT)?;
        check_format(format)?;
        let digests = self.0.iter().map(|(key, value)| entry_digest(key, value));
        if format != 1 && digests.fold(0, u64::wrapping_add) != self.counter(DIGEST)? {
            return Err(damaged("its records do not match their checksum"));
        }
        let mut records: BTreeMap<&[u8], Vec<u8>> = BTreeMap::new();
        for (key, piece) in &self.0 {
            if key.starts_with(RECORDS.as_bytes()) {
                let record = &key[..key.len() - size_of::<u32>()];
                records.entry(record).or_default().extend_from_slice(piece);
            }
        }
        let mut snapshot = Snapshot::empty(CommitNumber(self.counter(COMMIT)?));
        for json in records.into_values() {
            snapshot.apply(serde_json::from_slice(&json).map_err(damaged)?);
        }
        Ok(snapshot)
    }

    /// Makes this the catalog of a locked folder that has none. A crash leaves all of it or none.
    pub fn install(&self, data: &Path) -> Result<()> {
        let partial = data.join(CATALOG_FOLDER).with_extension("partial");
        create_private(&partial)?;
        self.copy_into(&partial)?.flush()?;
        sync_folder(&partial)?;
        sync_folder(&partial.join("blobs"))?;
        sync_path(data)?;
        fs::rename(partial, data.join(CATALOG_FOLDER))?;
        sync_path(data)?;
        Mark::format(data).raise(&Device::default(), self.counter(FORMAT)?);
        Mark::last_commit(data).raise(&Device::default(), self.counter(COMMIT)?);
        Ok(())
    }
}

impl Entries for Image {
    fn value(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(self.0.get(key).cloned())
    }

    fn keys_under(&self, prefix: &[u8]) -> Result<Vec<Vec<u8>>> {
        let keys = self.0.range(prefix.to_vec()..).map(|(key, _)| key);
        Ok(keys
            .take_while(|key| key.starts_with(prefix))
            .cloned()
            .collect())
    }
}

impl From<Image> for Hex {
    fn from(image: Image) -> Self {
        let entries = image.0.into_iter();
        entries
            .map(|(key, value)| (hex::encode(key), hex::encode(value)))
            .collect()
    }
}

impl TryFrom<Hex> for Image {
    type Error = Error;

    fn try_from(entries: Hex) -> Result<Self> {
        let decode = |text| hex::decode(text).map_err(damaged);
        let entries = entries
            .into_iter()
            .map(|(key, value)| Ok((decode(key)?, decode(value)?)));
        entries.collect::<Result<_>>().map(Self)
    }
}
