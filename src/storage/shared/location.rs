//! What the URL of shared storage names.

use std::path::Path;
use std::sync::Arc;

use url::Url;

use crate::backend::{Device, Prefix, SharedFolder, Shelf};
use crate::catalog::FILES_FOLDER;
use crate::storage::folder::Folder;
use crate::types::{Result, SqlState};

#[derive(Clone)]
pub enum Location {
    Folder(SharedFolder),
    Bucket(Prefix),
}

impl Location {
    /// Reads and writes nothing yet.
    pub fn parse(url: &str, device: Device) -> Result<Self> {
        // The URL is not repeated, since a mistaken one may hold a password.
        let invalid = || {
            SqlState::CONFIG_FILE_ERROR
                .error("the URL of the storage is not valid")
                .hint("Write s3://BUCKET/FOLDER or file:///FOLDER. Keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
        };
        let url = Url::parse(url).map_err(|_| invalid())?;
        let extras = [url.password(), url.query(), url.fragment()];
        if !url.username().is_empty() || url.port().is_some() || extras != [None; 3] {
            return Err(invalid());
        }
        match (url.scheme(), url.host_str()) {
            ("s3", Some(bucket)) => Prefix::open(bucket, url.path()).map(Self::Bucket),
            ("file", None) => {
                let path = url.to_file_path().map_err(|()| invalid())?;
                Ok(Self::Folder(SharedFolder { path, device }))
            }
            _ => Err(invalid()),
        }
    }

    pub fn shelf(&self) -> Arc<dyn Shelf> {
        match self {
            Self::Folder(folder) => Arc::new(folder.clone()),
            Self::Bucket(prefix) => Arc::new(prefix.clone()),
        }
    }

    /// The top, if it is on a file system.
    pub fn local(&self) -> Option<&Path> {
        match self {
            Self::Folder(folder) => Some(&folder.path),
            Self::Bucket(_) => None,
        }
    }

    /// Where the data files are.
    pub(in crate::storage) fn files(&self) -> Folder {
        match self {
            Self::Folder(folder) => {
                Folder::new(folder.path.join(FILES_FOLDER), folder.device.clone())
            }
            Self::Bucket(prefix) => Folder::in_bucket(prefix.clone()),
        }
    }
}
