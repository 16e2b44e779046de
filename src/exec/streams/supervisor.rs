//! Keeps a runner for each stream in the catalog, and tells how each is faring.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::runner::Runner;
use crate::catalog::{Offsets, Oid, Stream};
use crate::exec::Database;
use crate::limits::{SCHEDULE_TICK, SHUTDOWN_GRACE, THREAD_STACK_BYTES};
use crate::types::{Error, Result};

#[derive(Default)]
pub struct Streams {
    runners: Mutex<HashMap<Oid, Arc<Runner>>>,
    /// Those of replaced runners too, until they have ended.
    threads: Mutex<Vec<JoinHandle<()>>>,
    is_stopping: AtomicBool,
}

/// What a runner knows that the catalog does not.
#[derive(Clone, Default)]
pub struct Status {
    /// Where the partitions ended when the brokers last answered.
    pub ends: Offsets,
    /// When that was, in microseconds since 1970.
    pub checked_at: Option<i64>,
    /// Why they have not answered since.
    pub outage: Option<Error>,
    /// Why messages do not land.
    pub failure: Option<Error>,
}

impl Status {
    /// How many offsets a stream that is to read `next` has yet to pass in one partition.
    pub fn lag_in(&self, partition: i32, next: &Offsets) -> Option<u64> {
        let end = self.ends.get(&partition).filter(|_| !next.is_empty())?;
        Some((end - next.get(&partition).unwrap_or(&0)).max(0) as u64)
    }

    /// The same in all partitions.
    pub fn lag(&self, next: &Offsets) -> Option<u64> {
        self.checked_at?;
        self.ends
            .keys()
            .map(|&partition| self.lag_in(partition, next))
            .sum()
    }
}

/// Starts the thread, which ends when the database is dropped.
pub fn start(database: &Arc<Database>) -> Result<()> {
    let database = Arc::downgrade(database);
    let supervisor = thread::Builder::new().name("streams".into());
    supervisor.spawn(move || supervise(&database))?;
    Ok(())
}

fn supervise(database: &Weak<Database>) {
    while let Some(database) = database.upgrade().filter(|own| !own.streams.is_stopping()) {
        if let Err(error) = database.streams.reconcile(&database) {
            tracing::warn!("could not start a stream: {error}");
        }
        drop(database);
        thread::sleep(SCHEDULE_TICK);
    }
}

impl Streams {
    /// Nothing is known of a stream until its runner has started.
    pub fn status(&self, stream: &Arc<Stream>) -> Status {
        let runners = self.runners.lock();
        let runner = runners
            .get(&stream.oid)
            .filter(|own| Arc::ptr_eq(&own.stream, stream));
        runner
            .map(|own| own.status.lock().clone())
            .unwrap_or_default()
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::Relaxed)
    }

    /// Waits a while for the runners, so that no library is in use as the process exits.
    pub fn stop(&self) {
        self.is_stopping.store(true, Ordering::Relaxed);
        let began = Instant::now();
        while began.elapsed() < SHUTDOWN_GRACE
            && !self.threads.lock().iter().all(JoinHandle::is_finished)
        {
            thread::sleep(Duration::from_millis(10));
        }
    }

    /// A runner whose record has been replaced sees so, and ends by itself.
    fn reconcile(&self, database: &Arc<Database>) -> Result<()> {
        let (snapshot, mut runners) = (database.snapshot(), self.runners.lock());
        let is_primary = database.catalog.is_primary();
        runners.retain(|&oid, runner| {
            let stream = snapshot.stream_by_oid(oid).filter(|_| is_primary);
            stream.is_some_and(|stream| Arc::ptr_eq(stream, &runner.stream))
        });
        let mut threads = self.threads.lock();
        threads.retain(|thread| !thread.is_finished());
        for stream in snapshot.streams() {
            if !is_primary || runners.contains_key(&stream.oid) {
                continue;
            }
            let runner = Arc::new(Runner {
                database: Arc::downgrade(database),
                stream: stream.clone(),
                status: Mutex::default(),
            });
            let (own, thread) = (runner.clone(), thread::Builder::new().name("stream".into()));
            threads.push(
                thread
                    .stack_size(THREAD_STACK_BYTES)
                    .spawn(move || own.run())?,
            );
            runners.insert(stream.oid, runner);
        }
        Ok(())
    }
}
