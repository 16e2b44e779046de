//! What a bundle's folder holds, and its manifest as checked bytes.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use ring::digest::{Digest, SHA256, digest};

use super::place::{Entry, Place};
use crate::catalog::{FileName, Location};
use crate::limits::MAX_MANIFEST_BYTES;
use crate::storage::Store;
use crate::types::{Error, Result, SqlState};

const MANIFEST: &str = "manifest";
const HEADING: &str = "orthant cube bundle ";
const VERSION: u32 = 1;

/// A folder as it was when it was opened.
pub struct Bundle {
    pub(super) place: Place,
    pub(super) entries: BTreeMap<String, Entry>,
    location: String,
}

pub(super) fn name_for(digest: Digest) -> FileName {
    FileName(format!("cube-{}.parquet", hex::encode(digest)).into())
}

pub(super) fn is_data_file(name: &str) -> bool {
    let digest = name.strip_prefix("cube-");
    let digest = digest.and_then(|rest| rest.strip_suffix(".parquet"));
    digest.is_some_and(|digest| hex::decode_to_slice(digest, &mut [0; 32]).is_ok())
}

/// Whether an export writes files of this name, if only on their way to another.
fn is_written(name: &str) -> bool {
    is_data_file(name)
        || name
            .strip_prefix(".tmp")
            .is_some_and(|rest| rest.len() == 6)
}

fn heading(json: &[u8]) -> String {
    let digest = hex::encode(digest(&SHA256, json));
    format!("{HEADING}{VERSION} {digest}\n")
}

impl Bundle {
    /// To write, it makes the folder if need be, and refuses one that holds something else.
    pub fn open(store: &Store, location: &Location, to_write: bool) -> Result<Self> {
        let place = Place::open(&store.allowed, location, to_write)?;
        let bundle = Self {
            entries: place.list()?,
            place,
            location: location.to_string(),
        };
        let is_foreign = |(name, entry): &(&String, &Entry)| match is_written(name) {
            true => entry.bytes.is_none(),
            // The top of a new file system has this.
            false => !bundle.entries.contains_key(MANIFEST) && *name != "lost+found",
        };
        match bundle.entries.iter().find(is_foreign).filter(|_| to_write) {
            Some((name, _)) => Err(bundle.taken(format!("It holds {name:?}."))),
            None => Ok(bundle),
        }
    }

    /// The size of the manifest, if there is one.
    pub fn manifest_bytes(&self) -> Option<u64> {
        Some(self.entries.get(MANIFEST)?.bytes.unwrap_or_default())
    }

    /// The manifest's JSON.
    pub fn manifest(&self) -> Result<Bytes> {
        let Some((entry, bytes)) = self.entries.get(MANIFEST).zip(self.manifest_bytes()) else {
            return Err(SqlState::UNDEFINED_FILE
                .error(format!("\"{}\" is not a whole bundle", self.location))
                .detail("It has no manifest, which an export writes last."));
        };
        check_size(bytes)?;
        let text = self.place.read(MANIFEST, entry, 0..bytes)?;
        let start = memchr::memchr(b'\n', &text).map_or(0, |end| end + 1);
        let line = str::from_utf8(&text[..start]).unwrap_or_default();
        let version = line.strip_prefix(HEADING).and_then(|rest| {
            let (version, _) = rest.split_once(' ')?;
            version.parse::<u32>().ok()
        });
        match version {
            Some(version) if version > VERSION => Err(SqlState::FEATURE_NOT_SUPPORTED
                .error(format!(
                    "the bundle in \"{}\" is of a newer version",
                    self.location
                ))
                .detail(format!(
                    "It has version {version}, and this server reads up to {VERSION}."
                ))
                .hint("Upgrade this server.")),
            _ if line == heading(&text[start..]) => Ok(text.slice(start..)),
            _ => Err(self.damaged("Its manifest does not match its checksum.")),
        }
    }

    /// Replaces the manifest, and then removes the files that are not `kept`. If only that fails,
    /// the bundle is whole, and the inner error says why.
    pub fn publish(&self, json: &[u8], kept: &BTreeSet<&str>) -> Result<Result<()>> {
        let text = [heading(json).as_bytes(), json].concat();
        check_size(text.len() as u64)?;
        (self.place).replace(MANIFEST, self.entries.get(MANIFEST), text.into())?;
        let names = self.entries.keys();
        let mut unused = names.filter(|name| is_written(name) && !kept.contains(name.as_str()));
        Ok(unused.try_for_each(|name| self.place.remove(name)))
    }

    pub fn damaged(&self, why: impl Into<String>) -> Error {
        SqlState::DATA_CORRUPTED
            .error(format!("the bundle in \"{}\" is damaged", self.location))
            .detail(why)
            .hint("Copy it again, or export the cube to an empty folder.")
    }

    /// The refusal to write over what the folder holds.
    pub fn taken(&self, what: String) -> Error {
        SqlState::NOT_IN_PREREQUISITE_STATE
            .error(format!("\"{}\" holds something else", self.location))
            .detail(what)
            .hint("Name a new or empty folder, or that of this cube's last export.")
    }
}

fn check_size(manifest: u64) -> Result<()> {
    match manifest > MAX_MANIFEST_BYTES {
        true => Err(SqlState::LIMIT_EXCEEDED
            .error("the bundle's manifest is too large")
            .detail(format!("The limit is {MAX_MANIFEST_BYTES} bytes."))
            .hint("Merge the cube's segments, and export it again.")),
        false => Ok(()),
    }
}
