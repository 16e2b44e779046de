//! The files of a folder, local or on S3, that hold a table's rows.

use foldhash::HashSet;
use itertools::Itertools;
use object_store::ObjectMeta;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::names::{SUCCESS, is_skipped};
use super::watch::Watch;
use super::{FileFormat, local, partitions};
use crate::backend::{Bucket, Object, S3Location, parse_key};
use crate::catalog::{FileSource, Location};
use crate::storage::file::Place;
use crate::storage::{AllowedPaths, DataFile};
use crate::types::{Result, SqlState};

/// A location, ready to be asked.
#[derive(Clone)]
pub(super) enum Site {
    Local(AllowedPaths, std::path::PathBuf),
    S3(Bucket, String),
}

impl Site {
    pub fn open(allowed: &AllowedPaths, location: &Location) -> Result<Self> {
        Ok(match location {
            Location::Local(path) => Self::Local(allowed.clone(), path.clone()),
            Location::S3(at @ S3Location { key, .. }) => Self::S3(Bucket::open(at)?, key.clone()),
        })
    }

    pub fn is_file(&self) -> bool {
        match self {
            Self::Local(_, path) => path.is_file(),
            Self::S3(_, key) => names_object(key),
        }
    }

    /// What is there now, and what tells when that changes, if anything can.
    pub fn find(&self, format: FileFormat) -> Result<(Found, Option<Watch>)> {
        match self {
            Self::Local(allowed, path) => {
                local::walk(allowed, path, format).map(|(found, watch)| (found, Some(watch)))
            }
            Self::S3(bucket, key) => Ok((objects(bucket, key, format)?, None)),
        }
    }
}

/// Whether a key on S3 is written as that of one object, and not of a folder.
pub(super) fn names_object(key: &str) -> bool {
    !key.is_empty() && !key.ends_with('/')
}

/// A folder is named by its path under the location.
#[derive(Default)]
pub(super) struct Found {
    /// Each with its folder.
    pub files: Vec<(String, DataFile)>,
    /// The folders that have a `_SUCCESS`.
    pub finished: HashSet<String>,
}

impl Found {
    /// Leaves out the files that do not count yet.
    pub fn keep_ready(&mut self, source: &FileSource, format: FileFormat) {
        // A marker at the top may be from an earlier job, so it says nothing of the partitions.
        let is_finished = |folder: &str| {
            let outer = folder.match_indices('/').map(|(end, _)| &folder[..end]);
            outer
                .chain([folder])
                .any(|folder| self.finished.contains(folder))
        };
        self.files.retain_mut(|(folder, file)| {
            file.is_orc = format == FileFormat::Orc;
            // Hive leaves an empty file for each bucket with no rows.
            (file.bytes > 0 || matches!(format, FileFormat::Text(_)))
                && (!source.waits_for_success || is_finished(folder))
        });
    }

    /// The files, with their partitions' values.
    pub fn into_files(self, source: &FileSource) -> Result<Vec<DataFile>> {
        let mut files = Vec::with_capacity(self.files.len());
        for (folder, together) in &self
            .files
            .into_iter()
            .chunk_by(|(folder, _)| folder.clone())
        {
            let constants = partitions::constants(&folder, &source.partitions)?;
            // A link can give one file another partition, and a table can gain a partition column.
            let names = constants.iter().map(|(name, _)| name).join("/");
            for (_, mut file) in together {
                if !constants.is_empty() {
                    file.version =
                        xxh3_64_with_seed(format!("{folder}/{names}").as_bytes(), file.version);
                }
                file.constants.clone_from(&constants);
                files.push(file);
            }
        }
        Ok(files)
    }
}

fn objects(bucket: &Bucket, location: &str, format: FileFormat) -> Result<Found> {
    let (key, mut found) = (parse_key(location)?, Found::default());
    if names_object(location) {
        let missing =
            || SqlState::UNDEFINED_FILE.error(format!("{:?} does not exist", bucket.path(&key)));
        let object = bucket.find(&key)?.ok_or_else(missing)?;
        found.files.push((String::new(), file(bucket, object)));
        return Ok(found);
    }
    let mut objects = bucket.list(&key)?;
    objects.sort_by(|a, b| a.location.cmp(&b.location));
    objects.dedup_by(|a, b| a.location == b.location);
    'objects: for object in objects {
        let Some(path) = object.location.as_ref().strip_prefix(location) else {
            continue;
        };
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        for part in folder.split('/') {
            if is_skipped(part, true)? {
                continue 'objects;
            }
        }
        if name == SUCCESS {
            found.finished.insert(folder.to_owned());
        } else if object.size > 0 && !is_skipped(name, false)? && format.has_rows(name) {
            found.files.push((folder.to_owned(), file(bucket, object)));
        }
    }
    Ok(found)
}

fn file(bucket: &Bucket, found: ObjectMeta) -> DataFile {
    let ObjectMeta {
        location: key,
        size: bytes,
        e_tag: tag,
        last_modified,
        ..
    } = found;
    let contents = format!(
        "{bytes} {}",
        tag.clone().unwrap_or_else(|| last_modified.to_string())
    );
    let (path, bucket) = (bucket.path(&key), bucket.clone());
    DataFile::new(
        path,
        bytes,
        Place::Object(Object {
            bucket,
            key,
            bytes,
            tag,
        }),
        contents.as_bytes(),
    )
}
