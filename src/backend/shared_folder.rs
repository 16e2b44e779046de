//! Shared storage on a file system.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use tempfile::NamedTempFile;

use super::{Device, Shelf, create_private, unreadable, unwritable};
use crate::types::Result;

#[derive(Clone)]
pub struct SharedFolder {
    pub path: PathBuf,
    pub device: Device,
}

impl SharedFolder {
    /// Syncs `bytes` under a hidden name, has `place` give them their own, and syncs that.
    fn write<T>(
        &self,
        key: &str,
        bytes: &[u8],
        place: impl FnOnce(NamedTempFile, &Path) -> io::Result<T>,
    ) -> Result<T> {
        let path = self.path.join(key);
        let folder = path.parent().unwrap_or(&self.path);
        let write = || {
            // The top is not made again, so that a file system that has gone stays an error.
            if !folder.try_exists()? && fs::metadata(&self.path)?.is_dir() {
                create_private(folder)?;
                self.device.sync(&self.path)?;
            }
            let file = NamedTempFile::new_in(folder)?;
            self.device.write(file.path(), file.as_file(), bytes)?;
            self.device.sync(file.path())?;
            let placed = place(file, &path)?;
            self.device.sync(folder).map(|()| placed)
        };
        write().map_err(|error| unwritable(&path, error))
    }
}

impl Shelf for SharedFolder {
    fn get(&self, key: &str) -> Result<Option<Bytes>> {
        let path = self.path.join(key);
        match fs::read(&path) {
            Ok(bytes) => Ok(Some(bytes.into())),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(unreadable(&path, error)),
        }
    }

    fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.write(key, &bytes, |file, path| {
            Ok(file.persist(path).map(drop)?)
        })
    }

    fn create(&self, key: &str, bytes: Bytes) -> Result<bool> {
        self.write(key, &bytes, |file, path| {
            match fs::hard_link(file.path(), path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
                linked => linked.map(|()| true),
            }
        })
    }

    fn list(&self, folder: &str, after: &str) -> Result<Vec<String>> {
        let path = self.path.join(folder);
        let mut names = match names_in(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound && self.path.exists() => Vec::new(),
            names => names.map_err(|error| unreadable(&path, error))?,
        };
        names.retain(|name| name.as_str() > after && !name.starts_with('.'));
        Ok(names)
    }

    fn remove(&self, folder: &str, names: &[String]) -> Result<()> {
        remove_from(&self.path.join(folder), names, &self.device)
    }
}

pub fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        names.extend(entry?.file_name().into_string());
    }
    Ok(names)
}

/// A failure comes after the rest are removed.
pub fn remove_from(folder: &Path, names: &[String], device: &Device) -> Result<()> {
    let mut outcome = Ok(());
    for name in names {
        match device.remove(&folder.join(name)) {
            Err(error) if error.kind() != ErrorKind::NotFound => outcome = Err(error.into()),
            _ => {}
        }
    }
    outcome
}
