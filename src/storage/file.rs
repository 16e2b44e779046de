//! A table's files, as one statement sees them.

use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use datafusion::common::ScalarValue;
use roaring::RoaringTreemap;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::checksum::Checksums;
use super::damage::Label;
use super::folder::Folder;
use super::footer::Footer;
use super::{OpenFile, RemoteTable, load_footers};
use crate::backend::{Object, changed};
use crate::catalog::{CommitNumber, TableFile};
use crate::types::{Result, SqlState};

/// One version of one file. A table of another database counts as a file that never changes.
#[derive(Debug)]
pub struct DataFile {
    pub path: PathBuf,
    pub bytes: u64,
    /// Stays the same, across restarts too, for as long as the contents do.
    pub version: u64,
    /// A digest of the path that its rows come from, which its later versions share.
    pub origin: u64,
    /// The commit that added a managed file. An external file has none.
    pub commit: Option<CommitNumber>,
    pub(super) place: Place,
    pub(super) is_orc: bool,
    /// What all its rows have in the partition columns, by their stored names.
    pub(super) constants: Vec<(String, ScalarValue)>,
    /// The places of the rows that no longer count.
    pub(super) deleted: RoaringTreemap,
    checksums: OnceLock<Arc<Checksums>>,
    pub(super) footer: OnceLock<Footer>,
}

#[derive(Debug)]
pub(super) enum Place {
    Own(Label),
    /// With how it looked when it was listed, unless it is never written again.
    Local(Option<Stamp>),
    Object(Object),
    Database(Arc<RemoteTable>),
}

/// All the files of a table.
#[derive(Debug)]
pub struct FileList {
    pub files: Vec<Arc<DataFile>>,
    /// A digest of the files' versions.
    pub version: u64,
}

/// What changes when a file or folder does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    bytes: u64,
    inode: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            bytes: metadata.len(),
            inode: metadata.ino(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    /// How far the last change is from `now`, in either direction, since clocks may disagree.
    pub fn age(&self, now: SystemTime) -> Duration {
        let (seconds, nanos) = self.changed;
        let changed = SystemTime::UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanos as u32);
        now.duration_since(changed)
            .unwrap_or_else(|ahead| ahead.duration())
    }
}

impl DataFile {
    /// `contents` is whatever tells this version from the others at `path`.
    pub(super) fn new(path: PathBuf, bytes: u64, place: Place, contents: &[u8]) -> Self {
        let name = path.as_os_str().as_bytes();
        Self {
            version: xxh3_64(&[name, contents].concat()),
            origin: xxh3_64(name),
            path,
            bytes,
            commit: None,
            place,
            is_orc: false,
            constants: Vec::new(),
            deleted: RoaringTreemap::new(),
            checksums: OnceLock::new(),
            footer: OnceLock::new(),
        }
    }

    pub(super) fn managed(folder: &Folder, table: &Arc<str>, record: &TableFile) -> Self {
        let label = folder.label(&record.file, Some(table.clone()));
        Self {
            version: xxh3_64(record.file.0.as_bytes()),
            origin: xxh3_64(record.file.0.as_bytes()),
            commit: Some(record.commit),
            ..Self::new(label.path.clone(), record.bytes, Place::Own(label), &[])
        }
    }

    pub(super) fn external(path: PathBuf, stamp: Stamp) -> Self {
        let Stamp {
            bytes,
            inode,
            modified,
            changed,
        } = stamp;
        let fields = [
            bytes as i64,
            inode as i64,
            modified.0,
            modified.1,
            changed.0,
            changed.1,
        ];
        let contents = fields.map(i64::to_le_bytes);
        Self::new(
            path,
            bytes,
            Place::Local(Some(stamp)),
            contents.as_flattened(),
        )
    }

    /// The table of another database that this stands for.
    pub fn remote_table(&self) -> Option<&Arc<RemoteTable>> {
        match &self.place {
            Place::Database(table) => Some(table),
            _ => None,
        }
    }

    /// Whether reading it waits for the network.
    pub fn is_object(&self) -> bool {
        matches!(
            self.place,
            Place::Object(_)
                | Place::Own(Label {
                    object: Some(_),
                    ..
                })
        )
    }

    /// What all its rows have in a column, if its partition says so.
    pub fn constant(&self, stored: &str) -> Option<&ScalarValue> {
        let mut constants = self.constants.iter();
        constants.find_map(|(name, value)| (name == stored).then_some(value))
    }

    /// Opens the file, unless it is no longer the version that was listed.
    pub fn open(&self) -> Result<OpenFile> {
        let label = || Label {
            path: self.path.clone(),
            object: None,
            own: None,
        };
        let file = match &self.place {
            Place::Own(label) => OpenFile::open(label.clone(), self.checksums.get().cloned())?,
            Place::Local(_) => OpenFile::open(label(), None)?,
            Place::Object(object) => OpenFile::of_object(label(), object.clone()),
            Place::Database(_) => return Err(SqlState::INTERNAL.error("a database is not a file")),
        };
        self.check_unchanged(&file)?;
        if let Some(checksums) = file.checksums() {
            self.checksums.get_or_init(|| checksums.clone());
        }
        Ok(file)
    }

    /// Fails if someone has written to the open file since it was listed.
    pub fn check_unchanged(&self, open: &OpenFile) -> Result<()> {
        match (&self.place, open.file()) {
            (Place::Local(Some(listed)), Some(file)) if *listed != Stamp::of(&file.metadata()?) => {
                Err(changed(&self.path))
            }
            _ => Ok(()),
        }
    }
}

impl FileList {
    pub fn of(files: Vec<Arc<DataFile>>) -> Arc<Self> {
        let mut digest = Xxh3::new();
        files
            .iter()
            .for_each(|file| digest.update(&file.version.to_le_bytes()));
        Arc::new(Self {
            files,
            version: digest.digest(),
        })
    }

    /// The rows in all the files.
    pub fn rows(&self) -> Result<u64> {
        load_footers(&self.files)?;
        self.files.iter().map(|file| file.rows()).sum()
    }

    /// Makes a list that shares unchanged files, and so their footers, with the `previous` one.
    pub(super) fn new(files: Vec<DataFile>, previous: Option<&Arc<Self>>) -> Arc<Self> {
        let old = previous.map_or(&[][..], |list| &list.files);
        let identity = |file: &DataFile| (file.version, file.commit);
        let known: foldhash::HashMap<_, _> = old.iter().map(|f| (identity(f), f)).collect();
        let share = |file: DataFile| match known.get(&identity(&file)) {
            Some(&known) => known.clone(),
            None => Arc::new(file),
        };
        let files: Vec<_> = files.into_iter().map(share).collect();
        match previous {
            Some(list)
                if files
                    .iter()
                    .map(Arc::as_ptr)
                    .eq(old.iter().map(Arc::as_ptr)) =>
            {
                list.clone()
            }
            _ => Self::of(files),
        }
    }
}
