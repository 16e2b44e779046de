//! One write lock for each table.
//!
//! Whoever replaces a table's files, or adds rows under an enforced key, holds its lock until the
//! commit. Readers and other inserts take none. A stream has a lock too, which it holds for each
//! batch, and by which `ALTER TABLE` keeps it waiting.

use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{Mutex as Queue, OwnedMutexGuard};

use super::Session;
use super::transaction::Isolation;
use crate::catalog::{Oid, Relation, Table};
use crate::sql::statement::RelationName;
use crate::types::{Result, SqlState};

/// The locks of one database. Each is granted in the order of asking.
#[derive(Clone, Default)]
pub struct Locks(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    queues: HashMap<Oid, Weak<Queue<()>>>,
    /// The transaction that holds each lock. Background work waits for no second one, so it can be
    /// part of no deadlock and is left out.
    holders: HashMap<Oid, Owner>,
    waiting: HashMap<Owner, Oid>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Owner(u64);

/// A table's lock, released when dropped.
pub struct Guard {
    locks: Locks,
    table: Oid,
    _turn: OwnedMutexGuard<()>,
}

/// A transaction's locks, in the order that it took them.
pub(super) struct Held {
    owner: Owner,
    pub guards: Vec<Guard>,
}

/// A transaction's place in [`State::waiting`], given up when dropped.
struct Waiting<'a>(&'a Locks, Owner);

impl Locks {
    /// For a background thread that holds no other lock: the lock, if its turn comes in time.
    pub fn lock_within(&self, table: Oid, patience: Duration) -> Option<Guard> {
        let (mut turn, began) = (pin!(self.queue(table).lock_owned()), Instant::now());
        while began.elapsed() < patience {
            match turn.as_mut().now_or_never() {
                Some(turn) => return Some(self.guard(table, turn)),
                None => std::thread::sleep(Duration::from_millis(1)),
            }
        }
        None
    }

    /// Dropping the future ends the wait.
    async fn lock(&self, owner: Owner, table: Oid) -> Result<Guard> {
        let _waiting = self.start_waiting(owner, table)?;
        let turn = self.queue(table).lock_owned().await;
        let mut state = self.0.lock();
        state.waiting.remove(&owner);
        state.holders.insert(table, owner);
        drop(state);
        Ok(self.guard(table, turn))
    }

    /// Only a new wait can close a circle of waits, so none ever exists.
    fn start_waiting(&self, owner: Owner, table: Oid) -> Result<Waiting<'_>> {
        let mut state = self.0.lock();
        let next = |holder: &&Owner| state.holders.get(state.waiting.get(*holder)?);
        if std::iter::successors(state.holders.get(&table), next).any(|holder| *holder == owner) {
            return Err(SqlState::DEADLOCK_DETECTED
                .error("deadlock detected")
                .detail("The table is locked by a transaction that waits for this one.")
                .hint("Run the transaction again. Change tables in the same order everywhere."));
        }
        state.waiting.insert(owner, table);
        Ok(Waiting(self, owner))
    }

    fn queue(&self, table: Oid) -> Arc<Queue<()>> {
        let queues = &mut self.0.lock().queues;
        queues.retain(|_, queue| queue.strong_count() > 0);
        let known = queues.get(&table).and_then(Weak::upgrade);
        let queue = known.unwrap_or_default();
        queues.insert(table, Arc::downgrade(&queue));
        queue
    }

    fn guard(&self, table: Oid, turn: OwnedMutexGuard<()>) -> Guard {
        Guard {
            locks: self.clone(),
            table,
            _turn: turn,
        }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.locks.0.lock().holders.remove(&self.table);
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.0.lock().waiting.remove(&self.1);
    }
}

impl Default for Held {
    fn default() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self {
            owner: Owner(NEXT.fetch_add(1, Ordering::Relaxed)),
            guards: Vec::new(),
        }
    }
}

impl Session {
    /// Locks the named table for `command`, if it `needs` that, until the transaction ends.
    ///
    /// Under `READ COMMITTED` the statement then sees what the last holder committed.
    pub(super) async fn lock_table(
        &mut self,
        name: &RelationName,
        command: &str,
        needs: impl Fn(&Table) -> bool,
    ) -> Result<()> {
        // After a wait, the name may stand for another table.
        loop {
            let table = match self.context().named(name) {
                Some(Relation::Table(table)) if needs(table) => table.clone(),
                _ => return Ok(()),
            };
            self.check_can_change(&table, command)?;
            if !self.lock(table.oid).await? {
                return Ok(());
            }
        }
    }

    /// Locks a table or stream until the transaction ends, and tells whether that is new.
    pub(super) async fn lock(&mut self, object: Oid) -> Result<bool> {
        let patience = self
            .settings
            .current()
            .lock_timeout
            .unwrap_or(Duration::MAX);
        let (transaction, database) = self.transaction_on_database();
        let Held { owner, guards } = &mut transaction.locks;
        if guards.iter().any(|guard| guard.table == object) {
            return Ok(false);
        }
        let guard = tokio::time::timeout(patience, database.locks.lock(*owner, object)).await;
        guards.push(guard.map_err(|_| {
            SqlState::LOCK_NOT_AVAILABLE.error("canceling statement due to lock timeout")
        })??);
        if self.settings.current().isolation == Isolation::ReadCommitted {
            self.refresh()?;
        }
        Ok(true)
    }
}
