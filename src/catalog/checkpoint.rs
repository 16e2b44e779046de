//! The whole catalog on shared storage, from which a server starts to follow the log.
//!
//! Each object there is JSON in a Zstandard frame with a checksum, and says its format first.

use std::io;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Image;
use super::disk::COMMIT;
use super::folder::{check_format, damaged};
use super::log::{LOG, name_of, numbers};
use super::migrations::STEPS;
use crate::backend::Shelf;
use crate::limits::KEPT_LOG_ENTRIES;
use crate::types::Result;

/// Made once, after the first checkpoint. Whoever makes it has founded the database.
const IDENTITY: &str = "identity";

const CHECKPOINTS: &str = "checkpoints";

/// The state after some entry of the log.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Checkpoint {
    pub commit: u64,
    /// A digest of that entry, which the next one repeats.
    pub digest: u64,
    /// The server that wrote it.
    pub primary: u64,
    /// The entries by which servers have taken over.
    pub takeovers: Vec<u64>,
    pub image: Image,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u64,
    body: T,
}

pub(super) fn seal(body: &impl Serialize) -> Result<Bytes> {
    let format = STEPS.len() as u64;
    let json = serde_json::to_vec(&Versioned { format, body }).map_err(io::Error::from)?;
    let mut compressor = zstd::bulk::Compressor::new(1)?;
    compressor.include_checksum(true)?;
    Ok(compressor.compress(&json)?.into())
}

pub(super) fn unseal<T: DeserializeOwned>(key: &str, bytes: &[u8]) -> Result<T> {
    let unreadable = |cause: io::Error| damaged(format!("{key} on the storage: {cause}"));
    let json = zstd::decode_all(bytes).map_err(unreadable)?;
    let sealed: Versioned<&RawValue> =
        serde_json::from_slice(&json).map_err(|cause| unreadable(cause.into()))?;
    check_format(sealed.format)?;
    serde_json::from_str(sealed.body.get()).map_err(|cause| unreadable(cause.into()))
}

/// The random number that tells the database on `shelf` from every other, if it has one.
pub fn identity(shelf: &dyn Shelf) -> Result<Option<u64>> {
    let bytes = shelf.get(IDENTITY)?;
    bytes.map(|bytes| unseal(IDENTITY, &bytes)).transpose()
}

/// Makes `image`, whose files are there already, the database on `shelf`, and returns its identity.
/// Returns none if another server was first. A crash leaves all of it, or no identity.
pub fn found(shelf: &dyn Shelf, image: Image) -> Result<Option<u64>> {
    if !shelf.list(LOG, "")?.is_empty() {
        let lost = || damaged("the storage has a log but no identity");
        return identity(shelf)?.map(|_| None).ok_or_else(lost);
    }
    let database = rand::random();
    let first = Checkpoint {
        commit: image.counter(COMMIT)?,
        digest: database,
        primary: 0,
        takeovers: Vec::new(),
        image,
    };
    let name = checkpoint_name(database, first.commit);
    shelf.put(&format!("{CHECKPOINTS}/{name}"), seal(&first)?)?;
    if shelf.create(IDENTITY, seal(&database)?)? || identity(shelf)? == Some(database) {
        return Ok(Some(database));
    }
    shelf.remove(CHECKPOINTS, &[name]).map(|()| None)
}

impl Checkpoint {
    pub fn newest(shelf: &dyn Shelf, database: u64) -> Result<Self> {
        let mut missed = None;
        loop {
            let newest = stored(shelf, database)?.into_iter().max();
            let commit = newest.filter(|_| newest != missed);
            let commit = commit.ok_or_else(|| damaged("the storage has no checkpoint"))?;
            let key = format!("{CHECKPOINTS}/{}", checkpoint_name(database, commit));
            match shelf.get(&key)? {
                Some(bytes) => return unseal(&key, &bytes),
                // A later one has taken its place.
                None => missed = newest,
            }
        }
    }

    /// Stores this, and then removes what it makes needless. A crash leaves some of that.
    pub fn save(&self, shelf: &dyn Shelf, database: u64) -> Result<()> {
        let name = |commit| checkpoint_name(database, commit);
        shelf.put(&format!("{CHECKPOINTS}/{}", name(self.commit)), seal(self)?)?;
        let older = stored(shelf, database)?.into_iter();
        let older: Vec<_> = older.filter(|&at| at < self.commit).map(name).collect();
        shelf.remove(CHECKPOINTS, &older)?;
        let is_needless = |entry: &u64| {
            entry + KEPT_LOG_ENTRIES < self.commit && self.takeovers.binary_search(entry).is_err()
        };
        let entries = numbers(shelf.list(LOG, "")?).filter(is_needless);
        shelf.remove(LOG, &entries.map(name_of).collect::<Vec<_>>())
    }
}

fn checkpoint_name(database: u64, commit: u64) -> String {
    format!("{database:016x}-{}", name_of(commit))
}

/// The commits that have a checkpoint.
fn stored(shelf: &dyn Shelf, database: u64) -> Result<Vec<u64>> {
    let (names, start) = (shelf.list(CHECKPOINTS, "")?, format!("{database:016x}-"));
    Ok(numbers(names.iter().filter_map(|name| name.strip_prefix(&start))).collect())
}
