//! A server's role on shared storage: it follows the log, stays in touch, and takes over.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Deserialize;

use super::Database;
use crate::catalog::CommitNumber;
use crate::limits::{FOLLOW_INTERVAL, HEARTBEAT_INTERVAL, TAKEOVER_PATIENCE};
use crate::storage::Member;
use crate::types::Result;

/// Whether a server takes writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ServerRole {
    #[default]
    Primary,
    Replica,
}

impl ServerRole {
    pub fn name(self) -> &'static str {
        match self {
            Self::Primary => "primary",
            Self::Replica => "replica",
        }
    }
}

/// What the operator chooses for shared storage.
#[derive(Clone)]
pub struct Sharing {
    pub url: String,
    /// At the start.
    pub role: ServerRole,
    pub max_lag: Duration,
    /// How long the primary may be silent before this server takes over by itself.
    pub promote_after: Option<Duration>,
}

pub(super) struct Replication {
    pub member: Arc<Member>,
    /// The era in which jobs were last taken up, if they run.
    jobs_era: Mutex<Option<u64>>,
}

impl Replication {
    pub fn new(member: Arc<Member>) -> Self {
        Self {
            member,
            jobs_era: Mutex::default(),
        }
    }
}

impl Database {
    /// What it is now. A server without shared storage is a primary.
    pub fn role(&self) -> ServerRole {
        match self.catalog.is_primary() {
            true => ServerRole::Primary,
            false => ServerRole::Replica,
        }
    }

    /// It has every commit that is older than this. Zero without shared storage.
    pub fn lag(&self) -> Duration {
        self.member().map_or(Duration::ZERO, Member::lag)
    }

    /// Fails unless it can answer queries within its bound on the lag. It reads a clock and no more.
    pub fn readiness(&self) -> Result<()> {
        self.member().map_or(Ok(()), Member::check_lag)
    }

    /// Makes a replica the primary, which fences the one before. This blocks.
    pub fn promote(&self) -> Result<()> {
        let claim = |is_claiming| {
            let member = self.member();
            member.map_or(Ok(()), |own| {
                own.announce(Some(&self.catalog), Some(is_claiming))
            })
        };
        let promoted = claim(!self.catalog.is_primary()).and_then(|()| self.catalog.promote(None));
        self.align_jobs();
        // If this fails, the next heartbeat says it.
        let _ = claim(false);
        promoted
    }

    pub(super) fn member(&self) -> Option<&Member> {
        self.replication.as_ref().map(|own| &*own.member)
    }

    /// Has jobs run if this is the primary, and only then.
    fn align_jobs(&self) {
        let Some(replication) = &self.replication else {
            return;
        };
        let mut known = replication.jobs_era.lock();
        let (is_primary, snapshot) = (self.catalog.is_primary(), self.snapshot());
        let era = is_primary.then_some(snapshot.era());
        match (std::mem::replace(&mut *known, era) != era, is_primary) {
            (true, true) => self.jobs.take_up(&snapshot),
            (true, false) => self.jobs.suspend(),
            (false, _) => {}
        }
    }
}

/// Starts the threads, which end when the database is dropped.
pub(super) fn start(database: &Arc<Database>) -> Result<()> {
    let Some(sharing) = &database.config.sharing else {
        database.jobs.take_up(&database.snapshot());
        return Ok(());
    };
    database.align_jobs();
    repeat(database, "follow", FOLLOW_INTERVAL, |database, member| {
        // A failure shows in the lag, and in the error for that.
        let _ = member.follow(&database.catalog);
        database.align_jobs();
    })?;
    let (lease, mut last_sign) = (sharing.promote_after, None);
    repeat(
        database,
        "heartbeat",
        HEARTBEAT_INTERVAL,
        move |database, member| {
            if let Err(error) = beat(database, member, lease, &mut last_sign) {
                tracing::debug!("a heartbeat failed: {error}");
                // The primary may be as cut off as this server, and gets a whole lease to come back.
                last_sign = None;
            }
        },
    )
}

fn repeat(
    database: &Arc<Database>,
    name: &str,
    pause: Duration,
    mut turn: impl FnMut(&Database, &Member) + Send + 'static,
) -> Result<()> {
    let weak = Arc::downgrade(database);
    thread::Builder::new().name(name.into()).spawn(move || {
        while let Some(database) = weak.upgrade() {
            database.member().inspect(|member| turn(&database, member));
            drop(database);
            thread::sleep(pause);
        }
    })?;
    Ok(())
}

/// The last commit, and when the primary's record was first seen as it is.
type Sign = (CommitNumber, Option<Instant>);

fn beat(
    database: &Database,
    member: &Member,
    lease: Option<Duration>,
    last_sign: &mut Option<(Sign, Instant)>,
) -> Result<()> {
    let catalog = &database.catalog;
    member.announce(Some(catalog), None)?;
    let began = Instant::now();
    member.survey()?;
    let others = member.others();
    if catalog.is_primary() {
        let mut claims = others.values().filter(|(peer, _)| peer.is_claiming);
        if claims.any(|(_, since)| since.elapsed() < TAKEOVER_PATIENCE) {
            catalog.give_way(HEARTBEAT_INTERVAL);
        }
        return Ok(());
    }
    let commit = database.snapshot().commit();
    let heard = catalog.primary().and_then(|id| Some(others.get(&id)?.1));
    // A record that has gone is no sign of life.
    let is_same =
        |((at, earlier), _): &(Sign, _)| *at == commit && (heard.is_none() || heard == *earlier);
    *last_sign = last_sign.filter(is_same);
    let (_, since) = *last_sign.get_or_insert(((commit, heard), Instant::now()));
    if lease.is_some_and(|lease| began.saturating_duration_since(since) > lease) {
        member.check_lag()?;
        catalog.promote(Some(commit))?;
        database.align_jobs();
        if catalog.is_primary() {
            tracing::warn!("the primary's lease has run out, so this server has taken over");
        }
    }
    Ok(())
}
