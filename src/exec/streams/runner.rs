//! The thread that reads one stream, for as long as the stream's record stays the same.

use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Weak};
use std::thread;

use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};

use super::batch::{Batch, sizes};
use super::kafka::Client;
use super::land::land;
use super::options::Source;
use super::supervisor::Status;
use crate::catalog::{Column, Offsets, Stream};
use crate::exec::Database;
use crate::limits::{JOB_ATTEMPTS, STREAM_LOOK_INTERVAL, STREAM_RETRY_DELAY};
use crate::types::{Error, PgType, Result, SqlState};

pub struct Runner {
    pub database: Weak<Database>,
    pub stream: Arc<Stream>,
    pub status: Mutex<Status>,
}

impl Runner {
    /// After any error it starts again, with a new client, from the offsets in the catalog.
    pub fn run(&self) {
        crate::priority::step_back();
        while self.current().is_ok() {
            let ended = catch_unwind(AssertUnwindSafe(|| self.follow()));
            let Err(error) = ended.map_err(Error::from_panic).flatten();
            if self.current().is_ok() {
                self.report(error, |status| &mut status.failure);
                thread::sleep(STREAM_RETRY_DELAY);
            }
        }
    }

    /// The database, unless this runner is to end.
    fn current(&self) -> Result<Arc<Database>> {
        let is_current = |database: &Arc<Database>| {
            let latest = database.snapshot().stream_by_oid(self.stream.oid).cloned();
            !database.streams.is_stopping()
                && database.catalog.is_primary()
                && latest.is_some_and(|own| Arc::ptr_eq(&own, &self.stream))
        };
        let database = self.database.upgrade().filter(is_current);
        database.ok_or_else(|| SqlState::QUERY_CANCELED.error("the stream has been stopped"))
    }

    fn follow(&self) -> Result<Infallible> {
        let (database, stream) = (self.current()?, &self.stream);
        let (_, prefetch) = sizes(&database);
        let client = Client::new(
            Source::of(&stream.options, &database.store.allowed)?,
            prefetch,
        )?;
        if stream.paused {
            drop(database);
            self.status.lock().failure = None;
            return self.looking(&client, || self.rest(&client));
        }
        let _prefetched = database.reserve("a stream", prefetch)?;
        let position = database.snapshot().position(stream.oid).clone();
        let mut batch = Batch::new(&database, position)?;
        drop(database);
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .enable_time()
            .build()?;
        let starts = match client.bounds() {
            Ok(bounds) => {
                self.saw(Ok(bounds[1].clone()));
                let last = self.status.lock().failure.as_ref().map(|error| error.state);
                let fitted = batch.fit(stream, &bounds, last == Some(SqlState::SNAPSHOT_TOO_OLD));
                if fitted.is_err() && !batch.to.cuts.is_empty() && batch.has_news() {
                    self.commit(&runtime, &mut batch)?;
                }
                fitted?;
                let [starts, _] = bounds;
                starts
            }
            Err(error) if batch.needs_bounds(stream) => return Err(error),
            // The partitions of the brokers that are up can still be read.
            Err(error) => {
                self.saw(Err(error));
                Offsets::new()
            }
        };
        client.assign(&batch.to.offsets, &starts)?;
        self.looking(&client, || self.read(&runtime, &client, batch))
    }

    /// Does `work` while another thread keeps asking where the partitions end.
    fn looking<T>(&self, client: &Client, work: impl FnOnce() -> Result<T>) -> Result<T> {
        thread::scope(|scope| {
            let (_working, ended) = channel::<()>();
            let look = move || {
                while ended.recv_timeout(STREAM_LOOK_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    self.saw(client.ends());
                }
            };
            thread::Builder::new()
                .name("stream-lag".into())
                .spawn_scoped(scope, look)?;
            work()
        })
    }

    /// A client that reads nothing must still be relieved of its errors.
    fn rest(&self, client: &Client) -> Result<Infallible> {
        loop {
            self.current()?;
            client.poll(STREAM_LOOK_INTERVAL, |_, _, _| {})?;
        }
    }

    fn read(&self, runtime: &Runtime, client: &Client, mut batch: Batch) -> Result<Infallible> {
        loop {
            let table = self
                .current()?
                .snapshot()
                .table_by_oid(self.stream.table)
                .cloned();
            let new = batch.adopt(&self.status.lock().ends);
            if !new.is_empty() {
                client.assign(&new, &new)?;
            }
            let gathered = batch.gather(
                client,
                table.map_or(0, |own| own.columns.iter().map(cell_bytes).sum()),
            );
            let has_messages = batch.messages.count() > 0;
            if batch.has_news() {
                self.commit(runtime, &mut batch)?;
            }
            gathered?;
            // A failure that is to come again stays in view meanwhile.
            let mut status = self.status.lock();
            if has_messages || status.lag(&batch.to.offsets).is_none_or(|lag| lag == 0) {
                status.failure = None;
            }
        }
    }

    fn commit(&self, runtime: &Runtime, batch: &mut Batch) -> Result<()> {
        let mut conflicts = 0;
        loop {
            match runtime.block_on(land(self.current()?, &self.stream, batch)) {
                Ok(position) => {
                    batch.clear(position);
                    return Ok(());
                }
                Err(Error { state, .. }) if state == SqlState::LOCK_NOT_AVAILABLE => {
                    let waiting = state.error("the stream is waiting for its table's lock");
                    self.report(waiting, |status| &mut status.failure);
                }
                Err(error)
                    if error.state == SqlState::SERIALIZATION_FAILURE
                        && conflicts < JOB_ATTEMPTS =>
                {
                    conflicts += 1;
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn saw(&self, ends: Result<Offsets>) {
        match ends {
            Ok(ends) => {
                let mut status = self.status.lock();
                (status.ends, status.outage) = (ends, None);
                status.checked_at = Some(chrono::Utc::now().timestamp_micros());
            }
            Err(error) => self.report(error, |status| &mut status.outage),
        }
    }

    /// Puts an error in view, and in the log unless it repeats the last.
    fn report(&self, error: Error, slot: impl Fn(&mut Status) -> &mut Option<Error>) {
        let last = slot(&mut self.status.lock()).replace(error.clone());
        if last.is_none_or(|last| last.state != error.state) {
            let detail = error.detail.as_deref().unwrap_or_default();
            tracing::warn!("stream \"{}\": {error}. {detail}", self.stream.name);
        }
    }
}

/// The most that a column takes for a row, beyond the text of its message.
fn cell_bytes(column: &Column) -> usize {
    match column.pg_type {
        PgType::Bpchar(Some(length)) => 16 + length as usize,
        PgType::AnyNumeric => 32,
        _ => 16,
    }
}
