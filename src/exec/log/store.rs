//! Holds the log within its bounds, and in a file between runs of the server.

use std::collections::VecDeque;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use itertools::Itertools;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Reads, Text};
use crate::limits::{LOGGED_QUERIES, LOGGED_SHAPES, LOGGED_SQL_BYTES, LOGGED_TIME};

const FILE: &str = "query-log.json";

pub struct QueryLog {
    path: PathBuf,
    entries: Mutex<Entries>,
    /// The count of executions that the file was written for.
    saved: Mutex<u64>,
}

/// Times are in microseconds, and moments since 1970.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Entries {
    pub shapes: HashMap<u64, Totals>,
    /// Oldest first.
    pub latest: VecDeque<Execution>,
    count: u64,
    bytes: usize,
}

/// All of one user's executions of a shape that took the same route.
#[derive(Clone, Serialize, Deserialize)]
pub struct Totals {
    pub text: Arc<Text>,
    pub reads: Arc<Reads>,
    pub user: Arc<str>,
    pub calls: u64,
    pub time: u64,
    pub rows: u64,
    pub last_at: i64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Execution {
    pub shape: u64,
    pub started_at: i64,
    pub time: u64,
    pub rows: u64,
}

impl Totals {
    fn bytes(&self) -> usize {
        let example = self
            .text
            .example
            .as_ref()
            .map_or(0, |example| example.sql.len());
        self.text.shape.len() + example + self.reads.reason.as_ref().map_or(0, String::len)
    }
}

impl QueryLog {
    /// No answer depends on the log, so one that cannot be read starts again empty.
    pub fn open(data: &Path) -> Self {
        let path = data.join(FILE);
        let entries = fs::read(&path).and_then(|json| Ok(serde_json::from_slice(&json)?));
        let mut entries: Entries = entries.unwrap_or_else(|error| {
            if error.kind() != ErrorKind::NotFound {
                tracing::warn!(
                    "the query log in {path:?} cannot be read, and starts again: {error}"
                );
            }
            Entries::default()
        });
        // The file has no checksum, so what follows from the shapes is worked out again.
        entries.forget(|_| false);
        Self {
            path,
            saved: Mutex::new(entries.count),
            entries: Mutex::new(entries),
        }
    }

    pub fn record(
        &self,
        text: &Arc<Text>,
        reads: &Arc<Reads>,
        user: &str,
        time: Duration,
        rows: u64,
    ) {
        let (now, time) = (
            chrono::Utc::now().timestamp_micros(),
            time.as_micros() as u64,
        );
        let shape = text.digest ^ reads.digest ^ xxh3_64(user.as_bytes());
        let mut guard = self.entries.lock();
        let entries = &mut *guard;
        let totals = entries.shapes.entry(shape).or_insert_with(|| {
            let new = Totals {
                text: text.clone(),
                reads: reads.clone(),
                user: user.into(),
                calls: 0,
                time: 0,
                rows: 0,
                last_at: now,
            };
            entries.bytes += new.bytes();
            new
        });
        (totals.calls, totals.time) = (totals.calls + 1, totals.time + time);
        (totals.rows, totals.last_at) = (totals.rows + rows, now);
        if entries.latest.len() == LOGGED_QUERIES {
            entries.latest.pop_front();
        }
        entries.latest.push_back(Execution {
            shape,
            started_at: now - time as i64,
            time,
            rows,
        });
        entries.count += 1;
        if entries.shapes.len() > LOGGED_SHAPES || entries.bytes > LOGGED_SQL_BYTES {
            // Those that ran only once go first, so that a flood of them leaves the dashboards' alone.
            let rank = |totals: &Totals| (totals.calls > 1, totals.last_at);
            let ranks = entries.shapes.values().map(rank).sorted().collect_vec();
            entries.forget(|totals| rank(totals) <= ranks[ranks.len() / 4]);
        }
    }

    /// Forgets a user's queries, which a later role of that name is not to see.
    pub fn forget_user(&self, name: &str) {
        let mut entries = self.entries.lock();
        entries.forget(|totals| *totals.user == *name);
        entries.count += 1;
    }

    /// A copy of the log as it stands.
    pub fn entries(&self) -> Entries {
        let mut entries = self.entries.lock().clone();
        let oldest = chrono::Utc::now().timestamp_micros() - LOGGED_TIME.as_micros() as i64;
        entries.forget(|totals| totals.last_at < oldest);
        entries
    }

    /// Replaces the file, if anything has been logged since it was written. It is not synced, so a
    /// loss of power may leave none.
    pub fn save(&self) {
        let mut saved = self.saved.lock();
        if *saved == self.entries.lock().count {
            return;
        }
        let (entries, partial) = (self.entries(), self.path.with_extension("partial"));
        let write = || {
            fs::write(&partial, serde_json::to_vec(&entries)?)?;
            fs::rename(&partial, &self.path)
        };
        if let Err(error) = write() {
            tracing::warn!("could not write the query log to {:?}: {error}", self.path);
        }
        *saved = entries.count;
    }
}

impl Entries {
    fn forget(&mut self, is_gone: impl Fn(&Totals) -> bool) {
        self.shapes.retain(|_, totals| !is_gone(totals));
        self.latest
            .retain(|execution| self.shapes.contains_key(&execution.shape));
        self.bytes = self.shapes.values().map(Totals::bytes).sum();
    }
}
