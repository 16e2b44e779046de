//! Keeps each lake table's list of files, and makes it again when it may have changed.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use tokio::task::block_in_place;

use super::FileFormat;
use super::copies::Copies;
use super::delta::DeltaLog;
use super::folder::Site;
use super::watch::Watch;
use crate::backend::NETWORK;
use crate::catalog::{FileSource, Oid, Refresh, StoredAs, Table};
use crate::storage::{AllowedPaths, FileList};
use crate::types::{Error, Result, refuse_clauses};

/// How long an answer serves background work, which begins no statement.
const ANSWER_LIFE: Duration = Duration::from_secs(1);

pub(in crate::storage) struct LakeTables {
    copies: Copies,
    tables: RwLock<HashMap<Oid, Arc<Followed>>>,
    /// The statements that have begun. One asks for a table's files several times.
    statements: AtomicU64,
}

#[derive(Default)]
struct Followed {
    latest: RwLock<Option<Arc<Latest>>>,
    /// Held while the location is listed and its text files are converted. It has the last failure,
    /// so that those who waited for that do not each wait as long again.
    listing: Mutex<Option<(FileSource, Look, Error)>>,
}

struct Latest {
    source: FileSource,
    site: Site,
    listed: Arc<FileList>,
    /// Those files, or their Parquet copies.
    readable: Arc<FileList>,
    sign: Sign,
    /// The last look that found the list current.
    checked: Mutex<Look>,
}

#[derive(Clone, Copy)]
struct Look {
    /// The statements that had begun before it.
    statements: u64,
    /// The [`Table::refreshes`] that had been asked for.
    refreshes: u64,
    began: Instant,
    ended: Instant,
}

impl Look {
    fn serves(self, statement: u64) -> bool {
        self.statements >= statement && self.ended.elapsed() < ANSWER_LIFE
    }
}

/// What shows that the list is still current, short of making it again.
enum Sign {
    None,
    Watch(Watch),
    Log(DeltaLog),
}

impl Latest {
    /// Whether it will do, without a request, for the statements up to this one.
    fn is_usable(&self, table: &Table, refresh: Refresh, statement: u64) -> bool {
        match (refresh, &self.sign) {
            _ if self.checked.lock().refreshes < table.refreshes => false,
            (Refresh::Manual, _) => true,
            (Refresh::After(time), _) if self.checked.lock().began.elapsed() < time => true,
            (Refresh::Always, Sign::Watch(watch)) => watch.is_current(),
            _ => self.checked.lock().serves(statement),
        }
    }

    fn is_current(&self) -> Result<bool> {
        match &self.sign {
            Sign::None => Ok(false),
            Sign::Watch(watch) => Ok(watch.is_current()),
            Sign::Log(log) => log.is_current(),
        }
    }
}

impl LakeTables {
    pub fn open(data: &Path) -> Result<Self> {
        Ok(Self {
            copies: Copies::open(std::path::absolute(data.join("converted"))?)?,
            tables: RwLock::default(),
            statements: AtomicU64::new(0),
        })
    }

    pub fn begin_statement(&self) {
        self.statements.fetch_add(1, Ordering::SeqCst);
    }

    /// A table's files. After a failure, what was known before stays known.
    pub fn list(
        &self,
        allowed: &AllowedPaths,
        table: &Table,
        source: &FileSource,
        refresh: Refresh,
    ) -> Result<Arc<FileList>> {
        let statement = self.statements.load(Ordering::SeqCst);
        let known = self.tables.read().get(&table.oid).cloned();
        let followed =
            known.unwrap_or_else(|| self.tables.write().entry(table.oid).or_default().clone());
        let latest = || {
            followed
                .latest
                .read()
                .clone()
                .filter(|latest| latest.source == *source)
        };
        let usable = || latest().filter(|latest| latest.is_usable(table, refresh, statement));
        if let Some(latest) = usable() {
            return Ok(latest.readable.clone());
        }
        block_in_place(|| {
            let mut failure = followed.listing.lock();
            if let Some(latest) = usable() {
                return Ok(latest.readable.clone());
            }
            if let Some((failed, look, error)) = &*failure
                && failed == source
                && look.serves(statement)
            {
                return Err(error.clone());
            }
            let (statements, began) = (self.statements.load(Ordering::SeqCst), Instant::now());
            let look = || Look {
                statements,
                refreshes: table.refreshes,
                began,
                ended: Instant::now(),
            };
            let find = || match latest() {
                Some(latest) if latest.is_current()? => Ok(latest),
                previous => self
                    .read(allowed, table, source, previous.as_deref(), look())
                    .map(Arc::new),
            };
            let latest = find()
                .inspect_err(|error| *failure = Some((source.clone(), look(), error.clone())))?;
            (*latest.checked.lock(), *failure) = (look(), None);
            let readable = latest.readable.clone();
            let outdated = followed.latest.write().replace(latest);
            // Linux takes some milliseconds to close a queue of notices.
            NETWORK.spawn_blocking(move || drop(outdated));
            Ok(readable)
        })
    }

    fn read(
        &self,
        allowed: &AllowedPaths,
        table: &Table,
        source: &FileSource,
        previous: Option<&Latest>,
        look: Look,
    ) -> Result<Latest> {
        let site = match previous {
            Some(previous) => previous.site.clone(),
            None => Site::open(allowed, &source.location)?,
        };
        let (files, sign) = if source.format == StoredAs::Delta {
            let (log, files) = DeltaLog::read(&site, &table.columns)?;
            (files, Sign::Log(log))
        } else {
            let format = FileFormat::of(&source.format);
            let (mut found, watch) = site.find(format)?;
            refuse_clauses(&[(
                source.waits_for_success && site.is_file(),
                "wait_for_success for one file",
            )])?;
            found.keep_ready(source, format);
            (
                found.into_files(source)?,
                watch.map_or(Sign::None, Sign::Watch),
            )
        };
        let listed = FileList::new(files, previous.map(|previous| &previous.listed));
        let readable = match (&source.format, previous) {
            (_, Some(previous)) if previous.listed.version == listed.version => {
                previous.readable.clone()
            }
            (StoredAs::Text(text), _) => self.copies.of(table.oid, text, &listed)?,
            _ => listed.clone(),
        };
        Ok(Latest {
            source: source.clone(),
            site,
            listed,
            readable,
            sign,
            checked: Mutex::new(look),
        })
    }

    /// Forgets the tables that are gone, and removes the copies that are no longer needed.
    pub fn sweep(&self, exists: impl Fn(Oid) -> bool) {
        self.tables.write().retain(|table, _| exists(*table));
        self.copies.sweep(exists);
    }
}
