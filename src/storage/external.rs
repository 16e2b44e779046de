//! Finds an external table's files, and learns when they have changed.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use tokio::task::block_in_place;

use super::copies::Copies;
use super::file::{Stamp, unreadable};
use super::{AllowedPaths, Compression, DataFile, FileList};
use crate::catalog::{Oid, Refresh, TextFormat, TextSource};
use crate::limits::{COARSEST_FILE_CLOCK, FILE_CLOCK_TICK};
use crate::types::{Result, SqlState};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileFormat {
    Parquet,
    Text(TextFormat),
}

impl FileFormat {
    /// How the names of a folder's files end, before any extension of their compression.
    pub fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Parquet => &["parquet", "parq", "pq"],
            Self::Text(TextFormat::Csv) => &["csv", "tsv"],
            Self::Text(TextFormat::Json) => &["json", "jsonl", "ndjson"],
        }
    }
}

/// What is known of every external table's files.
pub(super) struct ExternalTables {
    copies: Copies,
    tables: RwLock<HashMap<Oid, Arc<Followed>>>,
}

#[derive(Default)]
struct Followed {
    latest: RwLock<Option<Arc<Latest>>>,
    /// Held while the location is listed and its text files are converted.
    listing: Mutex<()>,
}

struct Latest {
    listing: Listing,
    /// The listing's files, or their Parquet copies.
    readable: Arc<FileList>,
    checked: Mutex<Instant>,
}

impl Latest {
    fn is_usable(&self, refresh: Refresh) -> bool {
        let now = Instant::now();
        match refresh {
            Refresh::Always => self.listing.is_current(),
            Refresh::Manual => true,
            Refresh::After(time) if now - *self.checked.lock() < time => true,
            Refresh::After(_) => {
                let is_current = self.listing.is_current();
                if is_current {
                    *self.checked.lock() = now;
                }
                is_current
            }
        }
    }
}

impl ExternalTables {
    pub fn open(data: &Path) -> Result<Self> {
        Ok(Self {
            copies: Copies::open(std::path::absolute(data.join("converted"))?)?,
            tables: RwLock::default(),
        })
    }

    /// A table's Parquet files. After a failure, what was known before stays known.
    pub fn list(
        &self,
        allowed: &AllowedPaths,
        table: Oid,
        (location, text): (&Path, Option<&TextSource>),
        refresh: Refresh,
    ) -> Result<Arc<FileList>> {
        let known = self.tables.read().get(&table).cloned();
        let followed =
            known.unwrap_or_else(|| self.tables.write().entry(table).or_default().clone());
        let latest = followed.latest.read().clone();
        if let Some(latest) = latest.filter(|latest| latest.is_usable(refresh)) {
            return Ok(latest.readable.clone());
        }
        block_in_place(|| {
            let _listing = followed.listing.lock();
            let (previous, checked) = (followed.latest.read().clone(), Instant::now());
            let format = text.map_or(FileFormat::Parquet, |text| FileFormat::Text(text.format));
            let old = previous.as_ref().map(|previous| &previous.listing.list);
            let listing = Listing::read(allowed, location, format, old)?;
            let readable = match (text, previous) {
                (None, _) => listing.list.clone(),
                (_, Some(previous)) if previous.listing.list.version == listing.list.version => {
                    previous.readable.clone()
                }
                (Some(text), _) => self.copies.of(table, text, &listing.list)?,
            };
            *followed.latest.write() = Some(Arc::new(Latest {
                listing,
                readable: readable.clone(),
                checked: Mutex::new(checked),
            }));
            Ok(readable)
        })
    }

    /// Forgets the tables that are gone, and removes the copies that are no longer needed.
    pub fn sweep(&self, exists: impl Fn(Oid) -> bool) {
        self.tables.write().retain(|table, _| exists(*table));
        self.copies.sweep(exists);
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
        format: FileFormat,
        previous: Option<&Arc<FileList>>,
    ) -> Result<Self> {
        let now = SystemTime::now();
        let mut walk = Walk {
            allowed,
            format,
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
    format: FileFormat,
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
                let entry = entry.map_err(failed)?;
                let child = path.join(entry.file_name());
                if holds_rows(&child, self.format) && !self.allowed.is_private(&entry.path()) {
                    self.visit(child)?;
                }
            }
        }
        Ok(())
    }
}

/// Writers keep their markers and unfinished work under names that start with `.` or `_`.
fn holds_rows(path: &Path, format: FileFormat) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let (compression, extension) = Compression::of(path);
    let is_readable = format.extensions().contains(&&*extension)
        && (format != FileFormat::Parquet || compression == Compression::None);
    !matches!(name.first(), Some(b'.' | b'_')) && (is_readable || path.is_dir())
}
