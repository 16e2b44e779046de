//! Slows the guessing of passwords.
//!
//! After a few failures of one user from one address, further tries take turns with a growing
//! pause between them. So opening many connections at once gains nothing.

use std::net::IpAddr;

use parking_lot::Mutex;
use quick_cache::unsync::Cache;
use tokio::time::{Instant, sleep_until};

use crate::limits::{
    FIRST_LOGIN_DELAY, FREE_LOGIN_FAILURES, LOGIN_FAILURE_TIME, LOGIN_TIMEOUT, LONGEST_LOGIN_DELAY,
    REMEMBERED_LOGINS,
};
use crate::types::{Result, SqlState};

/// An address, and a digest of a user's name.
pub type Source = (IpAddr, u64);

pub fn source(peer: IpAddr, user: &str) -> Source {
    (peer, xxhash_rust::xxh3::xxh3_64(user.as_bytes()))
}

/// The failures of each source, and when its last try was due.
pub struct Throttle(Mutex<Cache<Source, (u32, Instant)>>);

impl Throttle {
    pub fn new() -> Self {
        Self(Mutex::new(Cache::new(REMEMBERED_LOGINS)))
    }

    /// Waits until the verdict on a password may be told. It takes as long for a right one.
    pub async fn judge(&self, peer: IpAddr, user: &str, is_right: bool) -> Result<()> {
        let (source, now) = (source(peer, user), Instant::now());
        let due = {
            let mut known = self.0.lock();
            let recent = known
                .get(&source)
                .filter(|(_, last)| now < *last + LOGIN_FAILURE_TIME);
            let (failures, last) = recent.copied().unwrap_or((0, now));
            let due = match failures.checked_sub(FREE_LOGIN_FAILURES) {
                Some(extra) => {
                    last.max(now)
                        + LONGEST_LOGIN_DELAY.min(FIRST_LOGIN_DELAY * (1 << extra.min(16)))
                }
                None => now,
            };
            if due > now + LOGIN_TIMEOUT / 2 {
                return Err(SqlState::TOO_MANY_CONNECTIONS
                    .error(format!("too many failed logins for user \"{user}\""))
                    .hint("Try again in a minute."));
            }
            if !is_right || failures > 0 {
                known.insert(source, (failures + u32::from(!is_right), due));
            }
            due
        };
        if due > now {
            sleep_until(due).await;
        }
        if is_right {
            self.0.lock().remove(&source);
        }
        Ok(())
    }
}
