//! A table's Parquet files, as one statement sees them.

use std::fs::{File, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use datafusion::parquet::basic::Type;
use datafusion::parquet::errors::ParquetError;
use datafusion::parquet::file::metadata::ParquetMetaData;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::OpenFile;
use super::checksum::Checksums;
use super::damage::{Label, Own};
use super::staging::Folder;
use crate::catalog::{CommitNumber, TableFile};
use crate::types::{Error, Result, SqlState};

/// One version of one Parquet file.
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
    /// How an external file looked when it was listed.
    stamp: Option<Stamp>,
    own: Option<Own>,
    checksums: OnceLock<Arc<Checksums>>,
    footer: OnceLock<Arc<ParquetMetaData>>,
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
    pub(super) fn managed(folder: &Folder, table: &Arc<str>, record: &TableFile) -> Self {
        let Label { path, own } = folder.label(&record.file, Some(table.clone()));
        Self {
            path,
            bytes: record.bytes,
            version: xxh3_64(record.file.0.as_bytes()),
            origin: xxh3_64(record.file.0.as_bytes()),
            commit: Some(record.commit),
            stamp: None,
            own,
            checksums: OnceLock::new(),
            footer: OnceLock::new(),
        }
    }

    pub(super) fn external(path: PathBuf, stamp: Stamp) -> Self {
        let mut digest = Xxh3::new();
        digest.update(path.as_os_str().as_bytes());
        digest.update(&stamp.bytes.to_le_bytes());
        digest.update(&stamp.inode.to_le_bytes());
        for (seconds, nanos) in [stamp.modified, stamp.changed] {
            digest.update(&seconds.to_le_bytes());
            digest.update(&nanos.to_le_bytes());
        }
        Self {
            origin: xxh3_64(path.as_os_str().as_bytes()),
            path,
            bytes: stamp.bytes,
            version: digest.digest(),
            commit: None,
            stamp: Some(stamp),
            own: None,
            checksums: OnceLock::new(),
            footer: OnceLock::new(),
        }
    }

    /// Opens the file, unless it is no longer the version that was listed.
    pub fn open(&self) -> Result<OpenFile> {
        let label = Label {
            path: self.path.clone(),
            own: self.own.clone(),
        };
        let file = OpenFile::open(label, self.checksums.get().cloned())?;
        self.check_unchanged(file.file())?;
        if let Some(checksums) = file.checksums() {
            self.checksums.get_or_init(|| checksums.clone());
        }
        Ok(file)
    }

    /// Fails if someone has written to the open file since it was listed.
    pub fn check_unchanged(&self, file: &File) -> Result<()> {
        match self.stamp {
            Some(listed) if listed != Stamp::of(&file.metadata()?) => {
                Err(SqlState::SERIALIZATION_FAILURE
                    .error(format!("file {:?} changed while it was read", self.path))
                    .hint("Run the statement again, after REFRESH TABLE if the table has the option refresh."))
            }
            _ => Ok(()),
        }
    }

    /// The Parquet metadata, which is read once and kept.
    pub fn footer(&self) -> Result<Arc<ParquetMetaData>> {
        if let Some(footer) = self.footer.get() {
            return Ok(footer.clone());
        }
        let footer = without_float_bounds(self.open()?.footer()?)?;
        Ok(self.footer.get_or_init(|| Arc::new(footer)).clone())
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

    /// The rows in all the files, by their footers.
    pub fn rows(&self) -> Result<u64> {
        self.files
            .iter()
            .map(|file| Ok(file.footer()?.file_metadata().num_rows() as u64))
            .sum()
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

/// Parquet's bounds leave out NaN, which is PostgreSQL's greatest float, so pruning would lose it.
fn without_float_bounds(footer: ParquetMetaData) -> Result<ParquetMetaData, ParquetError> {
    let mut footer = footer.into_builder();
    let mut row_groups = footer.take_row_groups();
    for chunk in row_groups.iter_mut().flat_map(|group| group.columns_mut()) {
        if matches!(chunk.column_type(), Type::FLOAT | Type::DOUBLE) {
            let bare = chunk.clone().into_builder().clear_statistics();
            *chunk = bare
                .set_column_index_offset(None)
                .set_column_index_length(None)
                .build()?;
        }
    }
    Ok(footer.set_row_groups(row_groups).build())
}

/// An I/O error that names its file.
pub(super) fn unreadable(path: &Path, cause: std::io::Error) -> Error {
    let mut error = Error::from(cause);
    error.message = format!("could not read {path:?}: {}", error.message);
    error
}
