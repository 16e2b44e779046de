//! What guards a data folder from outside `sled`: its lock, its format and its last commit.
//!
//! sled takes damage in its log for a torn write, and silently goes back to the state before it.
//! The sweep would then remove the files of every later commit. So the number of the last commit
//! is kept beside the catalog too, and a catalog that is behind it is refused.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::migrations::STEPS;
use crate::backend::{Device, Operation, create_private, sync_path};
use crate::types::{Error, Result, SqlState};

/// The folder of sled's files.
pub const CATALOG_FOLDER: &str = "catalog";

/// The folder of data files. It is made after the catalog, so it never stands alone.
pub const FILES_FOLDER: &str = "files";

/// The file that is locked while a process uses the data folder.
pub const LOCK_FILE: &str = "lock";

/// Where a generated password goes.
pub const PASSWORD_FILE: &str = "admin-password";

/// A number in a file of its own, which is a lower bound: after a crash it may be old or absent.
pub(super) struct Mark(PathBuf);

impl Mark {
    /// Lets a newer format be refused before sled, which writes as it opens, touches the folder.
    pub fn format(data: &Path) -> Self {
        Self(data.join("format"))
    }

    pub fn last_commit(data: &Path) -> Self {
        Self(data.join("last-commit"))
    }

    pub fn read(&self) -> Result<u64> {
        match fs::read(&self.0) {
            Ok(text) => Ok(String::from_utf8_lossy(&text).trim().parse().unwrap_or(0)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(0),
            Err(error) => Err(error.into()),
        }
    }

    /// Overwrites the number in place, once what it says is durable. A failure only weakens the guard.
    pub fn raise(&self, device: &Device, number: u64) {
        let write = || {
            let mut options = OpenOptions::new();
            let file = options.write(true).create(true).open(&self.0)?;
            file.write_all_at(format!("{number:<20}\n").as_bytes(), 0)
        };
        if let Err(error) = device.run(Operation::Write(&self.0), write) {
            tracing::warn!("could not write {:?}: {error}", self.0);
        }
    }

    /// Refuses a catalog whose last commit is `found`, if that is behind the mark.
    pub fn check_reached(&self, found: u64) -> Result<()> {
        let expected = self.read()?;
        if found >= expected {
            return Ok(());
        }
        let cause = format!("it ends at commit {found}, but commit {expected} was made");
        Err(damaged(cause).hint(format!(
            "Restore a backup. To give up the later commits and their files instead, remove {:?}.",
            self.0
        )))
    }
}

pub(super) fn check_format(found: u64) -> Result<()> {
    if found <= STEPS.len() as u64 {
        return Ok(());
    }
    Err(SqlState::NOT_IN_PREREQUISITE_STATE
        .error("the data was written by a newer version of Orthant")
        .detail(format!(
            "Its catalog has format {found}; this version reads up to format {}.",
            STEPS.len()
        ))
        .hint("Run the newer version."))
}

/// Refuses to start a new catalog beside data files, all of which the sweep would remove.
pub(super) fn check_has_no_files(data: &Path) -> Result<()> {
    if !data.join(FILES_FOLDER).try_exists()? {
        return Ok(());
    }
    Err(SqlState::DATA_CORRUPTED
        .error(format!("folder {data:?} has data files but no catalog"))
        .detail("It is a backup, an unfinished restore, or a data folder that lost its catalog.")
        .hint("Use orthant restore to make a new data folder from a backup."))
}

/// Creates the data folder if need be, and takes the lock that lasts until the file is dropped.
pub fn lock(data: &Path) -> Result<File> {
    let unusable = |error: io::Error| {
        SqlState::IO_ERROR
            .error(format!("cannot use data folder {data:?}: {error}"))
            .hint("Name another folder with --data.")
    };
    create_private(data).map_err(unusable)?;
    let file = File::create(data.join(LOCK_FILE)).map_err(unusable)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::Error(error)) => Err(unusable(error)),
        Err(TryLockError::WouldBlock) => Err(SqlState::OBJECT_IN_USE
            .error(format!("data folder {data:?} is in use by another server"))
            .hint("Stop that server, or name another folder with --data.")),
    }
}

/// Syncs a folder and what is in it, apart from files that sled removes meanwhile.
pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        match sync_path(&entry?.path()) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    sync_path(folder)
}

pub(super) fn damaged(cause: impl std::fmt::Display) -> Error {
    SqlState::DATA_CORRUPTED
        .error(format!("the catalog is damaged: {cause}"))
        .hint("Restore a backup.")
}

impl From<sled::Error> for Error {
    fn from(error: sled::Error) -> Self {
        match error {
            sled::Error::Io(error) => error.into(),
            sled::Error::Corruption { .. } => damaged("a part of it does not match its checksum"),
            other => damaged(other),
        }
    }
}
