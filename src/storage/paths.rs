//! The files outside the data folder that SQL may read and write.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::compression::Compression;
use super::file::Stamp;
use super::{DataFile, NewFile};
use crate::backend::{sync_path, unreadable, unwritable};
use crate::limits::CERTIFICATE_FILE_BYTES;
use crate::types::{Error, Result, SqlState};

/// The only local folders that SQL may name, with their links resolved.
#[derive(Clone, Debug)]
pub struct AllowedPaths {
    folders: Vec<PathBuf>,
    /// The data folder, and any shared storage on a file system.
    own: Vec<PathBuf>,
}

impl AllowedPaths {
    pub(super) fn new<'a>(
        folders: &[PathBuf],
        own: impl Iterator<Item = &'a Path>,
    ) -> Result<Self> {
        let resolve = |folder: &PathBuf| {
            folder.canonicalize().map_err(|error| {
                unreadable(folder, error).hint("Give --allow-path a folder that exists.")
            })
        };
        Ok(Self {
            folders: folders.iter().map(resolve).collect::<Result<_>>()?,
            own: own.map(Path::canonicalize).collect::<io::Result<_>>()?,
        })
    }

    /// Where `path` really leads. A path outside is refused whether or not it exists.
    pub(super) fn resolve(&self, path: &Path) -> Result<PathBuf> {
        self.check(path)?;
        path.canonicalize().map_err(|error| unreadable(path, error))
    }

    /// Whether `real` is the server's own. A folder that is allowed inside the data folder is not.
    pub(super) fn is_private(&self, real: &Path) -> bool {
        self.own.iter().any(|own| {
            let is_opened = |folder: &PathBuf| real.starts_with(folder) && !own.starts_with(folder);
            real.starts_with(own) && !self.folders.iter().any(is_opened)
        })
    }

    /// As [`Self::is_private`] for writing, which no allowed folder opens.
    fn is_own(&self, real: &Path) -> bool {
        self.own.iter().any(|own| real.starts_with(own))
    }

    /// Where the part of `path` that exists leads, if that is allowed.
    pub(super) fn check(&self, path: &Path) -> Result<PathBuf> {
        let nearest = path.ancestors().find_map(|part| part.canonicalize().ok());
        let inside = |real: &PathBuf| self.folders.iter().any(|folder| real.starts_with(folder));
        match nearest.filter(inside) {
            Some(real) if self.is_private(&real) => return Err(in_data_folder(path)),
            Some(real) => return Ok(real),
            None => {}
        }
        let folder = match path.parent() {
            Some(parent) if path.extension().is_some() => parent,
            _ => path,
        };
        Err(SqlState::INSUFFICIENT_PRIVILEGE
            .error(format!("path {path:?} is outside the allowed folders"))
            .detail("A link counts as the place that it leads to.")
            .hint(format!(
                "Start the server with --allow-path {}.",
                folder.display()
            )))
    }

    /// One file to read, as it is now.
    pub fn file(&self, path: &Path) -> Result<Arc<DataFile>> {
        let real = self.resolve(path)?;
        let metadata = fs::metadata(&real).map_err(|error| unreadable(path, error))?;
        match metadata.is_file() {
            true => Ok(Arc::new(DataFile::external(real, Stamp::of(&metadata)))),
            false => Err(not_a_file(path)),
        }
    }

    /// The text of a file such as a certificate. Of a long one, only the start is read.
    pub fn read_small(&self, path: &Path) -> Result<String> {
        let text = io::Read::take(self.file(path)?.open()?.stream(0), CERTIFICATE_FILE_BYTES);
        io::read_to_string(text).map_err(|error| unreadable(path, error))
    }

    /// Makes a folder to write in, and those above it, unless it is there.
    pub(super) fn create_folder(&self, path: &Path) -> Result<()> {
        if self.is_own(&self.check(path)?) {
            return Err(in_data_folder(path));
        }
        let missing = path.ancestors().take_while(|part| !part.exists());
        for part in missing.collect::<Vec<_>>().into_iter().rev() {
            // After a folder that was missing, `..` could lead anywhere.
            if self.is_own(&self.check(part)?) {
                return Err(in_data_folder(path));
            }
            fs::create_dir_all(part).map_err(|error| unwritable(path, error))?;
            sync_path(part.parent().unwrap_or(part))?;
        }
        Ok(())
    }

    /// Starts a file that is to replace whatever is at `path`, compressed as its name says.
    pub fn create(&self, path: &Path) -> Result<NewFile> {
        let nearest = self.check(path)?;
        if self.is_own(&nearest) {
            return Err(in_data_folder(path));
        }
        let failed = |error| unwritable(path, error);
        let real = match (path.symlink_metadata(), path.parent(), path.file_name()) {
            (Ok(_), ..) => path.canonicalize().map_err(failed)?,
            (_, Some(folder), Some(name)) => folder.canonicalize().map_err(failed)?.join(name),
            _ => return Err(not_a_file(path)),
        };
        let old = fs::metadata(&real).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Err(not_a_file(path));
        }
        let file = NewFile::create(real, Compression::of(path).0).map_err(failed)?;
        if let Some(old) = old {
            file.hidden
                .as_file()
                .set_permissions(old.permissions())
                .map_err(failed)?;
        }
        Ok(file)
    }
}

fn in_data_folder(path: &Path) -> Error {
    SqlState::INSUFFICIENT_PRIVILEGE
        .error(format!("path {path:?} is in the server's data folder"))
        .hint("Use another folder that --allow-path names.")
}

fn not_a_file(path: &Path) -> Error {
    SqlState::WRONG_OBJECT_TYPE.error(format!("{path:?} is not a file"))
}
