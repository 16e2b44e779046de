//! The few things that a bundle asks of a local folder, or of one on S3.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use bytes::Bytes;
use object_store::path::Path as Key;
use object_store::{ObjectStoreExt, PutMode, UpdateVersion};

use crate::backend::{Bucket, Object, Prefix, Upload, parse_key, unreadable, unwritten, wait};
use crate::catalog::Location;
use crate::storage::AllowedPaths;
use crate::storage::checksum::read_range;
use crate::types::{Error, Result, SqlState};

pub enum Place {
    Local {
        folder: PathBuf,
        allowed: AllowedPaths,
        /// Keeps a second export out.
        _lock: Option<File>,
    },
    S3(Bucket, Key),
}

/// Something in a folder.
#[derive(Clone)]
pub struct Entry {
    /// None for a link or a folder.
    pub bytes: Option<u64>,
    tag: Option<String>,
}

impl Place {
    pub fn open(allowed: &AllowedPaths, location: &Location, to_write: bool) -> Result<Self> {
        let path = match location {
            Location::S3(at) => return Ok(Self::S3(Bucket::open(at)?, parse_key(&at.key)?)),
            Location::Local(path) => path,
        };
        if to_write {
            allowed.create_folder(path)?;
        }
        let folder = allowed.resolve(path)?;
        if !folder.is_dir() {
            return Err(SqlState::WRONG_OBJECT_TYPE.error(format!("{path:?} is not a folder")));
        }
        let lock = to_write.then(|| File::open(&folder)).transpose()?;
        // A file system that has no locks is still written to.
        if let Some(Err(TryLockError::WouldBlock)) = lock.as_ref().map(File::try_lock) {
            return Err(rival(location));
        }
        Ok(Self::Local {
            folder,
            allowed: allowed.clone(),
            _lock: lock,
        })
    }

    pub fn list(&self) -> Result<BTreeMap<String, Entry>> {
        let mut entries = BTreeMap::new();
        match self {
            Self::Local { folder, .. } => {
                for entry in fs::read_dir(folder).map_err(|error| unreadable(folder, error))? {
                    let entry = entry?;
                    let bytes = match entry.metadata() {
                        Err(error) if error.kind() == ErrorKind::NotFound => continue,
                        found => Some(found?).filter(|found| found.is_file()),
                    };
                    let (bytes, tag) = (bytes.map(|file| file.len()), None);
                    let name = entry.file_name().to_string_lossy().into();
                    entries.insert(name, Entry { bytes, tag });
                }
            }
            Self::S3(bucket, folder) => {
                for object in bucket.list(folder)? {
                    let name = &object.location.as_ref()[folder.as_ref().len()..];
                    let (bytes, tag) = (Some(object.size), object.e_tag);
                    entries.insert(name.trim_start_matches('/').into(), Entry { bytes, tag });
                }
                entries.remove("");
            }
        }
        Ok(entries)
    }

    /// Part of a file that was listed as `entry`.
    pub fn read(&self, name: &str, entry: &Entry, range: Range<u64>) -> Result<Bytes> {
        match self {
            _ if range.is_empty() => Ok(Bytes::new()),
            Self::Local { folder, .. } => {
                let (path, mut options) = (folder.join(name), File::options());
                let options = options.read(true);
                let file = (options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)).open(&path);
                file.and_then(|file| read_range(&file, range))
                    .map_err(|error| unreadable(&path, error))
            }
            Self::S3(bucket, folder) => {
                let object = Object {
                    bucket: bucket.clone(),
                    key: folder.clone().join(name),
                    bytes: entry.bytes.unwrap_or_default(),
                    tag: None,
                };
                Ok(object.fetch(vec![range])?.swap_remove(0))
            }
        }
    }

    /// Writes a file that has its name only once it is whole and durable.
    pub fn write(&self, name: &str, mut pieces: impl Iterator<Item = Result<Bytes>>) -> Result<()> {
        match self {
            Self::Local {
                folder, allowed, ..
            } => {
                let mut file = allowed.create(&folder.join(name))?;
                pieces.try_for_each(|piece| Ok::<_, Error>(file.write_all(&piece?)?))?;
                file.publish()
            }
            Self::S3(bucket, folder) => {
                let prefix = Prefix::of(bucket.clone(), folder.clone());
                let mut upload = Upload::new(prefix, name.into());
                pieces.try_for_each(|piece| upload.write(&piece?))?;
                upload.finish()
            }
        }
    }

    /// As [`Self::write`], unless someone else has written the file since it was listed as `old`.
    pub fn replace(&self, name: &str, old: Option<&Entry>, bytes: Bytes) -> Result<()> {
        let Self::S3(bucket, folder) = self else {
            return self.write(name, std::iter::once(Ok(bytes)));
        };
        let mode = old.map_or(PutMode::Create, |old| {
            PutMode::Update(UpdateVersion {
                e_tag: old.tag.clone(),
                version: None,
            })
        });
        let (store, key) = (bucket.store.clone(), folder.clone().join(name));
        let (path, folder) = (bucket.path(&key), bucket.path(folder));
        wait(async move {
            use object_store::Error::{AlreadyExists, Precondition};
            match store.put_opts(&key, bytes.into(), mode.into()).await {
                Err(AlreadyExists { .. } | Precondition { .. }) => Err(rival(folder.display())),
                other => other.map(drop).map_err(|error| unwritten(&path, &error)),
            }
        })
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        match self {
            Self::Local { folder, .. } => Ok(fs::remove_file(folder.join(name))?),
            Self::S3(bucket, folder) => {
                let (store, key) = (bucket.store.clone(), folder.clone().join(name));
                let path = bucket.path(&key);
                wait(async move { (store.delete(&key).await).map_err(|e| unwritten(&path, &e)) })
            }
        }
    }
}

fn rival(location: impl std::fmt::Display) -> Error {
    SqlState::OBJECT_IN_USE
        .error(format!("another export is writing to \"{location}\""))
        .hint("Run the statement again once that has ended.")
}
