//! The file that ties a data folder to one database on shared storage.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::backend::sync_path;
use crate::types::{Result, SqlState};

const FILE: &str = "storage";

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Binding {
    /// Where the database was at the last start.
    pub url: String,
    /// Its [`super::identity`].
    pub database: u64,
}

impl Binding {
    pub fn read(data: &Path) -> Result<Option<Self>> {
        let path = data.join(FILE);
        let damaged = |_| SqlState::DATA_CORRUPTED.error(format!("file {path:?} is damaged"));
        match fs::read(&path) {
            Ok(json) => serde_json::from_slice(&json).map_err(damaged),
            Err(error) => match error.kind() {
                ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::IsADirectory => {
                    Ok(None)
                }
                _ => Err(error.into()),
            },
        }
    }

    /// A crash leaves the old one or the new one.
    pub fn write(&self, data: &Path) -> io::Result<()> {
        let file = NamedTempFile::new_in(data)?;
        serde_json::to_writer(&file, self)?;
        file.as_file().sync_all()?;
        file.persist(data.join(FILE))?;
        sync_path(data)
    }

    /// Refuses to take a folder for a database by itself, if it is tied to shared storage.
    pub(super) fn check_absent(data: &Path) -> Result<()> {
        Self::read(data)?.map_or(Ok(()), |Self { url, .. }| {
            Err(SqlState::NOT_IN_PREREQUISITE_STATE
                .error(format!("data folder {data:?} belongs to shared storage"))
                .hint(format!("Start the server with --storage {url}.")))
        })
    }
}
