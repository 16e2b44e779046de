//! From a user's name and proof to a role, and from that to a session.

use std::net::IpAddr;
use std::sync::Arc;

use pgwire::api::auth::sasl::scram::SCRAM_ITERATIONS;
use quick_cache::sync::Cache;
use ring::hmac;
use tokio::sync::Semaphore;
use tokio::task::block_in_place;

use super::Registration;
use super::throttle::{Source, Throttle, source};
use crate::catalog::{Role, Verifier};
use crate::exec::access::is_password;
use crate::exec::{Database, Session};
use crate::limits::{MAX_DERIVED_ITERATIONS, PASSWORDS_AT_ONCE, REMEMBERED_LOGINS};
use crate::types::{Result, SqlState};

pub struct Logins {
    throttle: Throttle,
    /// Lasts as long as the process.
    key: hmac::Key,
    /// For each source whose last password was right: its digest, and the role as it was then.
    verified: Cache<Source, (hmac::Tag, Arc<Role>)>,
    derivations: Semaphore,
}

impl Default for Logins {
    fn default() -> Self {
        Self {
            throttle: Throttle::new(),
            key: hmac::Key::new(hmac::HMAC_SHA256, &rand::random::<[u8; 32]>()),
            verified: Cache::new(REMEMBERED_LOGINS),
            derivations: Semaphore::new(PASSWORDS_AT_ONCE),
        }
    }
}

fn has_valid_password(role: &Role) -> bool {
    let is_ahead = |end| chrono::Utc::now().timestamp_micros() < end;
    role.verifier.is_some() && role.attributes.valid_until.is_none_or(is_ahead)
}

impl Database {
    /// The role of this name, and what to check a proof against. An unknown user gets a steady salt
    /// and keys that no password matches, so that a login does not tell which users exist.
    pub fn claimed(&self, user: &str) -> (Option<Arc<Role>>, Verifier) {
        let role = self.snapshot().role(user).cloned();
        let role = role.filter(|role| has_valid_password(role));
        let decoy = Verifier {
            salt: hmac::sign(&self.logins.key, &[b"\0", user.as_bytes()].concat()).as_ref()[..16]
                .into(),
            iterations: SCRAM_ITERATIONS as u32,
            stored_key: rand::random::<[u8; 32]>().into(),
            server_key: Vec::new(),
        };
        let verifier = role.as_ref().and_then(|role| role.verifier.clone());
        (role, verifier.unwrap_or(decoy))
    }

    /// Gives the verdict on a login when its turn has come. `proven` is None for a wrong password.
    pub async fn judge<T>(&self, peer: IpAddr, user: &str, proven: Option<T>) -> Result<T> {
        if proven.is_none() {
            // A name that no role has may be a password in the wrong field.
            let known = self.snapshot().role(user).map(|_| user);
            tracing::warn!(%peer, user = known, "login refused");
            self.metrics.refused_logins.inc();
        }
        let throttle = &self.logins.throttle;
        throttle.judge(peer, user, proven.is_some()).await?;
        proven.ok_or_else(|| {
            SqlState::INVALID_PASSWORD.error(format!(
                "password authentication failed for user \"{user}\""
            ))
        })
    }

    /// The role of a user who has sent the password itself. A repeat costs one digest.
    pub async fn check_password(
        &self,
        peer: IpAddr,
        user: &str,
        password: &str,
    ) -> Result<Arc<Role>> {
        let (logins, source) = (&self.logins, source(peer, user));
        if let Some((digest, role)) = logins.verified.get(&source)
            && hmac::verify(&logins.key, password.as_bytes(), digest.as_ref()).is_ok()
            && let Some(role) = self.resume(&role).filter(|role| role.name == user)
        {
            return Ok(role);
        }
        // Otherwise a guesser could tell a wrong password by the delay, and hang up uncounted.
        logins.verified.remove(&source);
        let (role, verifier) = self.claimed(user);
        let turn = logins.derivations.acquire().await;
        let is_right = verifier.iterations <= MAX_DERIVED_ITERATIONS
            && block_in_place(|| is_password(&verifier, password));
        drop(turn);
        let role = self.judge(peer, user, role.filter(|_| is_right)).await?;
        let digest = hmac::sign(&logins.key, password.as_bytes());
        logins.verified.insert(source, (digest, role.clone()));
        Ok(role)
    }

    /// A role that has logged in before, as it is now, if the password that it showed still holds.
    pub fn resume(&self, earlier: &Role) -> Option<Arc<Role>> {
        let role = self.snapshot().role_by_oid(earlier.oid).cloned();
        role.filter(|role| role.verifier == earlier.verifier && has_valid_password(role))
    }

    /// A session for a role that has shown its password, with its place among the server's.
    pub fn open_session(
        self: &Arc<Self>,
        role: &Arc<Role>,
        database_name: &str,
        options: &[(String, String)],
    ) -> Result<(Session, Registration)> {
        self.admit(role)?;
        let registration = self.sessions.register(role)?;
        let process = registration.key.process;
        let session = Session::new(self.clone(), &role.name, database_name, options, process)?;
        Ok((session, registration))
    }
}
