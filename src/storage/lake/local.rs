//! Walks a local folder.

use std::collections::VecDeque;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::FileFormat;
use super::folder::Found;
use super::names::{SUCCESS, is_skipped};
use super::watch::Watch;
use crate::backend::unreadable;
use crate::storage::file::Stamp;
use crate::storage::{AllowedPaths, DataFile};
use crate::types::{Result, SqlState};

pub(super) fn walk(
    allowed: &AllowedPaths,
    location: &Path,
    format: FileFormat,
) -> Result<(Found, Watch)> {
    let mut walk = Walk {
        allowed,
        format,
        watch: Watch::new(),
        seen: HashSet::default(),
        found: Found::default(),
        links: VecDeque::from([(location.to_owned(), String::new(), String::new())]),
    };
    while let Some((path, folder, name)) = walk.links.pop_front() {
        walk.visit(&path, None, &folder, &name)?;
    }
    walk.watch.wait_for_tick();
    Ok((walk.found, walk.watch))
}

struct Walk<'a> {
    allowed: &'a AllowedPaths,
    format: FileFormat,
    watch: Watch,
    /// Real paths, each taken once however many links lead to it.
    seen: HashSet<PathBuf>,
    found: Found,
    /// Each with its folder and name. They go last, so that a file has the partition that it lies in.
    links: VecDeque<(PathBuf, String, String)>,
}

impl Walk<'_> {
    /// `known` is where `path` leads, if it is no link. It has `name` in `folder` under the location.
    fn visit(
        &mut self,
        path: &Path,
        known: Option<PathBuf>,
        folder: &str,
        name: &str,
    ) -> Result<()> {
        let (is_link, failed) = (known.is_none(), |error| unreadable(path, error));
        let real = known.map_or_else(|| self.allowed.resolve(path), Ok)?;
        let metadata = match self.watch.add(path, &real, is_link) {
            // It went after its folder was read, and the watch on the folder will show that.
            Err(error) if error.kind() == ErrorKind::NotFound && !is_link => return Ok(()),
            other => other.map_err(failed)?,
        };
        if !metadata.is_file() && !metadata.is_dir() {
            return Err(SqlState::WRONG_OBJECT_TYPE
                .error(format!("{path:?} is neither a file nor a folder")));
        }
        if !self.seen.insert(real.clone()) {
            return Ok(());
        }
        if metadata.is_file() {
            let file = DataFile::external(real, Stamp::of(&metadata));
            self.found.files.push((folder.to_owned(), file));
            return Ok(());
        }
        let folder = if folder.is_empty() {
            name.to_owned()
        } else {
            format!("{folder}/{name}")
        };
        let entries = fs::read_dir(&real).and_then(Iterator::collect);
        let mut entries: Vec<fs::DirEntry> = entries.map_err(failed)?;
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        for entry in entries {
            let (own, kind) = (entry.file_name(), entry.file_type().map_err(failed)?);
            let (child, name) = (path.join(&own), own.to_string_lossy());
            let is_folder = kind.is_dir() || (kind.is_symlink() && child.is_dir());
            if name == SUCCESS {
                self.found.finished.insert(folder.clone());
            } else if !is_skipped(&name, is_folder)?
                && (is_folder || self.format.has_rows(&name))
                && !self.allowed.is_private(&entry.path())
            {
                match kind.is_symlink() {
                    true => self
                        .links
                        .push_back((child, folder.clone(), name.into_owned())),
                    false => self.visit(&child, Some(entry.path()), &folder, &name)?,
                }
            }
        }
        Ok(())
    }
}
