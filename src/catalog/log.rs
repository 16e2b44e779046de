//! The commits on shared storage. Commit N is the object `log/N`, and whoever creates it has made it.
//!
//! That is the only arbiter. A server *takes over* by making the next commit, an empty one. The old
//! primary's next commit then finds its place taken, whatever the clocks say:
//!
//! ```text
//! log/7  A: INSERT      log/8  B takes over      log/9  B: DELETE
//!                       A tries log/8, and is fenced
//! ```
//!
//! Trimming frees places, which a server that has slept could fill again. Three rules make that
//! harmless. A takeover is never trimmed, so an old primary always meets it. The last entries are
//! never trimmed, so a takeover in a freed place sees later ones, and does not count. And each entry
//! has a digest of the one before, so a reader of such a place notices, and takes a checkpoint.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use xxhash_rust::xxh3::xxh3_64;

use super::checkpoint::{Checkpoint, seal, unseal};
use super::disk::FORMAT;
use super::folder::damaged;
use super::migrations::STEPS;
use super::records::{Values, writes};
use super::{Change, CommitNumber, Oid};
use crate::backend::Shelf;
use crate::types::{Result, SqlState};

pub(super) const LOG: &str = "log";

#[derive(Serialize, Deserialize)]
struct Entry {
    /// The digest of the entry before.
    previous: u64,
    server: u64,
    /// What it does to the image, in hexadecimal. Any later format can apply this, and migrate the result.
    writes: BTreeMap<String, Option<String>>,
    /// The same as [`Change`]s, which only a server of its own format reads.
    changes: Box<RawValue>,
}

/// An entry that is to be the next.
pub(super) struct Draft(Entry, Bytes);

/// What has been read, and is not in a snapshot yet.
pub(super) enum News {
    Changes(Vec<Box<RawValue>>),
    /// Only the image tells.
    Everything,
}

/// One server's place in the log.
pub(super) struct Log {
    shelf: Arc<dyn Shelf>,
    database: u64,
    server: u64,
    pub state: Checkpoint,
    pub news: News,
    /// The commit of the newest checkpoint that it knows.
    pub saved: u64,
}

impl Log {
    /// Reads up to the end.
    pub fn open(shelf: Arc<dyn Shelf>, database: u64, server: u64) -> Result<Self> {
        let state = Checkpoint::newest(&*shelf, database)?;
        let mut log = Self {
            saved: state.commit,
            news: News::Everything,
            shelf,
            database,
            server,
            state,
        };
        log.read_through(log.end()?)?;
        Ok(log)
    }

    pub fn has_latest_format(&self) -> Result<bool> {
        Ok(self.state.image.counter(FORMAT)? == STEPS.len() as u64)
    }

    pub fn end(&self) -> Result<u64> {
        match self.state.takeovers.is_empty() {
            true => Ok(last_from(&*self.shelf, 0)?.unwrap_or(self.state.commit)),
            false => end_from(&*self.shelf, self.state.commit),
        }
    }

    /// Reads at least up to the entry `end`, which has been seen to exist.
    pub fn read_through(&mut self, end: u64) -> Result<()> {
        while self.state.commit < end {
            let key = self.next_key();
            if let Some(bytes) = self.shelf.get(&key)? {
                let entry: Entry = unseal(&key, &bytes)?;
                if entry.previous == self.state.digest {
                    self.apply(&entry, &bytes)?;
                    if let News::Changes(all) = &mut self.news {
                        all.push(entry.changes);
                    }
                    continue;
                }
            }
            let newest = Checkpoint::newest(&*self.shelf, self.database)?;
            if newest.commit <= self.state.commit {
                return Err(damaged(format!(
                    "{key} on the storage is missing or out of place"
                )));
            }
            (self.saved, self.state, self.news) = (newest.commit, newest, News::Everything);
        }
        Ok(())
    }

    pub fn draft(&self, next_oid: Oid, changes: &[&Change]) -> Result<Draft> {
        let number = CommitNumber(self.state.commit + 1);
        self.draft_of(
            writes(&self.state.image, number, next_oid, changes)?,
            changes,
        )
    }

    /// Whether the next entry is now `draft`, and not another server's. After an error that is not
    /// known, and the same draft must be tried again.
    pub fn append(&mut self, Draft(entry, bytes): &Draft) -> Result<bool> {
        let key = self.next_key();
        let attempt = || match self.shelf.create(&key, bytes.clone())? {
            true => Ok(true),
            false => match self.shelf.get(&key)? {
                Some(found) => Ok(found == bytes),
                None => Err(SqlState::IO_ERROR.error(format!("{key} is being written"))),
            },
        };
        let is_own = attempt().or_else(|_| attempt())?;
        if is_own {
            self.apply(entry, bytes)?;
        }
        Ok(is_own)
    }

    /// Tries once to take over, in an entry that also migrates the catalog.
    pub fn take_over(&mut self, scratch: &Path) -> Result<bool> {
        let (old, number) = (&self.state.image, CommitNumber(self.state.commit + 1));
        let new = (!self.has_latest_format()?).then(|| old.migrated(scratch));
        let new = new.transpose()?;
        let mut values = new
            .as_ref()
            .map_or_else(Values::new, |new| old.difference(new));
        let new = new.as_ref().unwrap_or(old);
        values.extend(writes(new, number, new.next_oid()?, &[])?);
        let draft = self.draft_of(values, &[])?;
        Ok(self.append(&draft)? && self.end()? == number.0)
    }

    fn draft_of(&self, values: Values, changes: &[&Change]) -> Result<Draft> {
        let encode = |(key, value): (_, Option<_>)| (hex::encode(key), value.map(hex::encode));
        let entry = Entry {
            previous: self.state.digest,
            server: self.server,
            writes: values.into_iter().map(encode).collect(),
            changes: to_raw_value(changes).map_err(io::Error::from)?,
        };
        seal(&entry).map(|bytes| Draft(entry, bytes))
    }

    fn apply(&mut self, entry: &Entry, bytes: &[u8]) -> Result<()> {
        let decode = |(key, value): (&String, &Option<String>)| {
            Ok((
                hex::decode(key)?,
                value.as_ref().map(hex::decode).transpose()?,
            ))
        };
        let values: Result<_, hex::FromHexError> = entry.writes.iter().map(decode).collect();
        let state = &mut self.state;
        state.image.write(values.map_err(damaged)?);
        (state.commit, state.digest) = (state.commit + 1, xxh3_64(bytes));
        if std::mem::replace(&mut state.primary, entry.server) != entry.server {
            state.takeovers.push(state.commit);
        }
        Ok(())
    }

    fn next_key(&self) -> String {
        format!("{LOG}/{}", name_of(self.state.commit + 1))
    }
}

/// The last entry of a log that is known to reach `known`.
pub(super) fn end_from(shelf: &dyn Shelf, known: u64) -> Result<u64> {
    last_from(shelf, known)?.ok_or_else(|| {
        damaged(format!(
            "the log on the storage no longer reaches commit {known}"
        ))
    })
}

fn last_from(shelf: &dyn Shelf, first: u64) -> Result<Option<u64>> {
    Ok(numbers(shelf.list(LOG, &name_of(first.saturating_sub(1)))?).max())
}

/// Names sort as their numbers do.
pub(super) fn name_of(commit: u64) -> String {
    format!("{commit:020}")
}

pub(super) fn numbers(names: impl IntoIterator<Item: AsRef<str>>) -> impl Iterator<Item = u64> {
    (names.into_iter()).filter_map(|name| name.as_ref().parse().ok())
}
