//! Counts sessions, and lets a second connection cancel one's statement, given its secret key.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::catalog::{Oid, Role};
use crate::limits::{MAX_SESSIONS, RESERVED_SESSIONS};
use crate::types::{Result, SqlState};

/// What a client must quote to cancel. Both halves are random.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CancelKey {
    pub process: i32,
    pub secret: i32,
}

/// The sessions of one server.
#[derive(Clone, Default)]
pub struct Registry(Arc<Mutex<HashMap<CancelKey, Entry>>>);

/// The role that logged in, and where its cancel requests go.
type Entry = (Oid, mpsc::Sender<()>);

/// A session's place in the registry, given up when dropped.
pub struct Registration {
    pub key: CancelKey,
    pub requests: mpsc::Receiver<()>,
    registry: Registry,
}

impl Registry {
    pub fn register(&self, role: &Role) -> Result<Registration> {
        let (mut sessions, attributes) = (self.0.lock(), role.attributes);
        let reserved = if attributes.is_superuser {
            0
        } else {
            RESERVED_SESSIONS
        };
        if sessions.len() + reserved >= MAX_SESSIONS {
            return Err(SqlState::TOO_MANY_CONNECTIONS.error("too many clients").detail(format!(
                "The limit is {MAX_SESSIONS} sessions, of which {RESERVED_SESSIONS} are kept for superusers."
            )));
        }
        if let Some(limit) = attributes
            .connection_limit
            .filter(|_| !attributes.is_superuser)
            && sessions
                .values()
                .filter(|(own, _)| *own == role.oid)
                .count()
                >= limit as usize
        {
            return Err(SqlState::TOO_MANY_CONNECTIONS
                .error(format!("too many connections for role \"{}\"", role.name))
                .detail(format!("Its CONNECTION LIMIT is {limit}.")));
        }
        let key = CancelKey {
            process: rand::random_range(1..=i32::MAX),
            secret: rand::random(),
        };
        let (sender, requests) = mpsc::channel(1);
        sessions.insert(key, (role.oid, sender));
        Ok(Registration {
            key,
            requests,
            registry: self.clone(),
        })
    }

    pub fn count(&self) -> usize {
        self.0.lock().len()
    }

    /// A wrong key does nothing, and the sender never learns which it was.
    pub fn cancel(&self, key: CancelKey) {
        if let Some((_, session)) = self.0.lock().get(&key) {
            // A full channel already holds a request.
            let _ = session.try_send(());
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.registry.0.lock().remove(&self.key);
    }
}
