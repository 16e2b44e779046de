//! Finds an external table's files, inside the folders that the operator has allowed.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::file::{Stamp, unreadable};
use super::{DataFile, FileList};
use crate::limits::{COARSEST_FILE_CLOCK, FILE_CLOCK_TICK};
use crate::types::{Result, SqlState};

const EXTENSIONS: [&str; 3] = ["parquet", "parq", "pq"];

/// The only local folders that SQL may name, with their links resolved.
pub(super) struct AllowedPaths(Vec<PathBuf>);

impl AllowedPaths {
    pub fn new(folders: &[PathBuf]) -> Result<Self> {
        let resolve = |folder: &PathBuf| {
            folder.canonicalize().map_err(|error| {
                unreadable(folder, error).hint("Give --allow-path a folder that exists.")
            })
        };
        Ok(Self(folders.iter().map(resolve).collect::<Result<_>>()?))
    }

    /// Where `path` really leads. A path outside is refused whether or not it exists.
    fn resolve(&self, path: &Path) -> Result<PathBuf> {
        let nearest = path.ancestors().find_map(|part| part.canonicalize().ok());
        let inside = |real: PathBuf| self.0.iter().any(|folder| real.starts_with(folder));
        if nearest.is_some_and(inside) {
            return path.canonicalize().map_err(|error| unreadable(path, error));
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
}

/// A location's files, and what to look at to learn whether they are still the same.
pub(super) struct Listing {
    pub list: Arc<FileList>,
    watched: Vec<(PathBuf, Stamp)>,
    /// Whether every stamp was old enough that another change would have to move it.
    settled: bool,
}

impl Listing {
    pub fn read(
        allowed: &AllowedPaths,
        location: &Path,
        previous: Option<&Arc<FileList>>,
    ) -> Result<Self> {
        let now = SystemTime::now();
        let mut walk = Walk {
            allowed,
            watched: Vec::new(),
            found: BTreeMap::new(),
        };
        walk.visit(location.to_owned())?;
        let ages = walk.watched.iter().map(|(_, stamp)| stamp.age(now));
        let youngest = ages.min().unwrap_or(Duration::MAX);
        // A second write in the same tick would keep the version, so read nothing until it is over.
        std::thread::sleep(FILE_CLOCK_TICK.saturating_sub(youngest));
        let files = walk.found.into_iter();
        let files = files.filter_map(|(path, stamp)| Some(DataFile::external(path, stamp?)));
        Ok(Self {
            list: FileList::new(files.collect(), previous),
            watched: walk.watched,
            settled: youngest > COARSEST_FILE_CLOCK,
        })
    }

    /// Costs one `stat` for each file and folder.
    pub fn is_current(&self) -> bool {
        let unchanged = |(path, stamp): &(PathBuf, Stamp)| {
            fs::metadata(path).is_ok_and(|metadata| Stamp::of(&metadata) == *stamp)
        };
        self.settled && self.watched.iter().all(unchanged)
    }
}

struct Walk<'a> {
    allowed: &'a AllowedPaths,
    /// Paths with their links unresolved, so that a link that is pointed elsewhere shows.
    watched: Vec<(PathBuf, Stamp)>,
    /// Real paths, each taken once however many links lead to it. A folder has no stamp here.
    found: BTreeMap<PathBuf, Option<Stamp>>,
}

impl Walk<'_> {
    fn visit(&mut self, path: PathBuf) -> Result<()> {
        let real = self.allowed.resolve(&path)?;
        let failed = |error| unreadable(&path, error);
        let metadata = fs::metadata(&real).map_err(failed)?;
        if !metadata.is_file() && !metadata.is_dir() {
            return Err(SqlState::WRONG_OBJECT_TYPE
                .error(format!("{path:?} is neither a file nor a folder")));
        }
        let stamp = Stamp::of(&metadata);
        self.watched.push((path.clone(), stamp));
        let file = metadata.is_file().then_some(stamp);
        if self.found.insert(real.clone(), file).is_none() && metadata.is_dir() {
            for entry in fs::read_dir(&real).map_err(failed)? {
                let child = path.join(entry.map_err(failed)?.file_name());
                if holds_rows(&child) {
                    self.visit(child)?;
                }
            }
        }
        Ok(())
    }
}

/// Writers keep their markers and unfinished work under names that start with `.` or `_`.
fn holds_rows(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let extension = path.extension().unwrap_or_default();
    let is_parquet = EXTENSIONS.iter().any(|e| extension.eq_ignore_ascii_case(e));
    !matches!(name.first(), Some(b'.' | b'_')) && (is_parquet || path.is_dir())
}
