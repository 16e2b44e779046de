//! The folder of data files, on a disk or in a bucket.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use foldhash::HashSet;
use parking_lot::Mutex;

use super::Ticket;
use super::damage::{Damage, Label, Own};
use super::workers::each_at_once;
use crate::backend::{Device, Prefix, Shelf, Upload, names_in, remove_from};
use crate::catalog::{FILES_FOLDER, FileName};
use crate::types::Result;

pub(super) struct Folder {
    /// In a bucket, only what errors call it.
    path: PathBuf,
    device: Device,
    /// The place in a bucket that has the folder.
    prefix: Option<Arc<Prefix>>,
    pub damage: Arc<Damage>,
    /// Random for each start of the process, so that no name comes back.
    pub run: u64,
    pub created: AtomicU64,
    /// The files and the tickets of every [`super::Staging`] that is alive.
    pub staged: Mutex<HashSet<FileName>>,
    pub tickets: Mutex<HashSet<Ticket>>,
    /// How many times files have stopped being staged.
    pub releases: AtomicU64,
}

/// A new file.
pub(super) enum Output {
    File(File, PathBuf, Device),
    Object(Box<Upload>),
}

impl Folder {
    pub fn new(path: PathBuf, device: Device) -> Self {
        Self {
            path,
            device,
            prefix: None,
            damage: Arc::default(),
            run: rand::random(),
            created: AtomicU64::new(0),
            staged: Mutex::default(),
            tickets: Mutex::default(),
            releases: AtomicU64::new(0),
        }
    }

    pub fn in_bucket(prefix: Prefix) -> Self {
        let named = Self::new(prefix.path(FILES_FOLDER), Device::default());
        Self {
            prefix: Some(Arc::new(prefix)),
            ..named
        }
    }

    /// The label of one of the files, which holds rows of `table` if there is one.
    pub fn label(&self, name: &FileName, table: Option<Arc<str>>) -> Label {
        let object =
            |prefix: &Arc<Prefix>| Arc::new((prefix.bucket.clone(), prefix.key(&key(name))));
        Label {
            path: self.path.join(&*name.0),
            object: self.prefix.as_ref().map(object),
            own: Some(Own {
                name: name.clone(),
                table,
                damage: self.damage.clone(),
            }),
        }
    }

    pub fn create(&self, name: &FileName) -> Result<Output> {
        let path = self.path.join(&*name.0);
        Ok(match &self.prefix {
            Some(prefix) => Output::Object(Box::new(Upload::new(Prefix::clone(prefix), key(name)))),
            None => Output::File(self.device.create(&path)?, path, self.device.clone()),
        })
    }

    /// Makes finished files and their names survive a loss of power. In a bucket they already do.
    pub fn sync(&self, names: &[FileName]) -> Result<()> {
        if self.prefix.is_none() && !names.is_empty() {
            each_at_once(names, |name| {
                Ok(self.device.sync(&self.path.join(&*name.0))?)
            })?;
            self.device.sync(&self.path)?;
        }
        Ok(())
    }

    /// The names of the Parquet files.
    pub fn list(&self) -> Result<HashSet<FileName>> {
        let names = match &self.prefix {
            Some(prefix) => prefix.list(FILES_FOLDER, "")?,
            None => names_in(&self.path)?,
        };
        let names = names.into_iter().filter(|name| name.ends_with(".parquet"));
        Ok(names.map(|name| FileName(name.into())).collect())
    }

    /// A failure comes after the rest are removed.
    pub fn remove<'a>(&self, names: impl IntoIterator<Item = &'a FileName>) -> Result<()> {
        let names: Vec<_> = names.into_iter().map(|name| name.0.to_string()).collect();
        match &self.prefix {
            Some(prefix) => prefix.remove(FILES_FOLDER, &names),
            None => remove_from(&self.path, &names, &self.device),
        }
    }
}

impl Output {
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::File(file, path, device) => device.write(path, file, bytes),
            Self::Object(upload) => upload.write(bytes).map_err(io::Error::other),
        }
    }

    /// After this the file can be read.
    pub fn finish(&mut self) -> Result<()> {
        match self {
            Self::File(..) => Ok(()),
            Self::Object(upload) => upload.finish(),
        }
    }
}

fn key(name: &FileName) -> String {
    format!("{FILES_FOLDER}/{}", name.0)
}
