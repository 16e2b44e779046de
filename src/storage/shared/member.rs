//! One server among those that share storage: how fresh it is, and what it knows of the others.
//!
//! Each keeps rewriting a record in `servers/`. No time is written down: a reader measures on its
//! own clock how long a record has stayed the same.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Location;
use super::join::join;
use crate::backend::{Device, Shelf};
use crate::catalog::Catalog;
use crate::limits::PIN_LAGS;
use crate::types::{Error, Result, SqlState};

const SERVERS: &str = "servers";

/// What a server says of itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Peer {
    pub host: String,
    pub process: u32,
    pub commit: u64,
    /// The oldest commit that it may still read.
    pub pinned: u64,
    pub lag: Duration,
    /// How long its pin outlasts its silence.
    pub pin_life: Duration,
    /// Whether it is trying to take over.
    pub is_claiming: bool,
    beat: u64,
}

pub struct Member {
    /// Random for each start.
    pub id: u64,
    pub max_lag: Duration,
    pub(in crate::storage) location: Location,
    shelf: Arc<dyn Shelf>,
    database: u64,
    started: Instant,
    /// It has every commit that was made before this many microseconds after the start.
    confirmed: AtomicU64,
    /// Why it has not confirmed that since.
    failure: Mutex<Option<Error>>,
    /// Its last record, until it leaves.
    own: Mutex<Option<Peer>>,
    pub(in crate::storage) pin: Arc<Pin>,
    /// With the moment at which each was first seen as it is.
    others: Mutex<BTreeMap<u64, (Peer, Instant)>>,
    _lock: File,
}

/// Whether the primary has had to keep the files of this server's snapshots.
#[derive(Debug)]
pub(in crate::storage) struct Pin(Mutex<PinState>);

#[derive(Debug)]
struct PinState {
    holds_until: Instant,
    /// Snapshots before this commit were there while it did not hold.
    lapsed_before: Option<u64>,
}

impl Pin {
    pub fn has_lapsed(&self) -> bool {
        let state = self.0.lock();
        state.lapsed_before.is_some() || Instant::now() > state.holds_until
    }
}

impl Peer {
    /// This process, as of the catalog's latest commit.
    pub fn of(catalog: Option<&Catalog>, lag: Duration) -> Self {
        let live = catalog.map(Catalog::live_snapshots).unwrap_or_default();
        Self {
            host: sysinfo::System::host_name().unwrap_or_default(),
            process: std::process::id(),
            commit: catalog.map_or(0, |own| own.snapshot().commit().0),
            pinned: live.iter().map(|own| own.commit().0).min().unwrap_or(0),
            lag,
            ..Self::default()
        }
    }
}

impl Member {
    /// Locks `data` and ties it to the storage at `url`. Only a primary `may_found` a database there.
    pub fn join(
        url: &str,
        data: &Path,
        may_found: bool,
        max_lag: Duration,
        device: Device,
    ) -> Result<Self> {
        let location = Location::parse(url, device)?;
        let (database, lock) = join(data, url, &location, may_found)?;
        let started = Instant::now();
        Ok(Self {
            id: rand::random_range(1..=u64::MAX),
            max_lag,
            shelf: location.shelf(),
            location,
            database,
            started,
            confirmed: AtomicU64::new(0),
            failure: Mutex::default(),
            own: Mutex::new(Some(Peer::default())),
            pin: Arc::new(Pin(Mutex::new(PinState {
                holds_until: started + max_lag * PIN_LAGS,
                lapsed_before: None,
            }))),
            others: Mutex::default(),
            _lock: lock,
        })
    }

    /// Pins everything, and then reads the catalog. So the sweep has either seen the pin, or taken
    /// only files that the catalog no longer names.
    pub fn open_catalog(&self, scratch: &Path, as_primary: bool) -> Result<Catalog> {
        self.announce(None, Some(false))?;
        let claim = as_primary.then_some(|| self.announce(None, Some(true)));
        let ids = (self.database, self.id);
        let opened =
            Catalog::open_shared(self.shelf.clone(), ids, scratch, claim).and_then(|catalog| {
                self.announce(Some(&catalog), Some(false))?;
                self.follow(&catalog).map(|()| catalog)
            });
        opened.inspect_err(|_| self.leave())
    }

    /// The age of the newest moment whose commits it is known to have.
    pub fn lag(&self) -> Duration {
        let confirmed = Duration::from_micros(self.confirmed.load(SeqCst));
        self.started.elapsed().saturating_sub(confirmed)
    }

    pub fn check_lag(&self) -> Result<()> {
        let lag = self.lag();
        if lag <= self.max_lag {
            return Ok(());
        }
        let cause = self
            .failure
            .lock()
            .as_ref()
            .map(|error| format!(": {error}"));
        Err(SqlState::NOT_READY
            .error("the server cannot confirm that it is up to date")
            .detail(format!(
                "The limit is {} s, and it has not read the log to its end for {:.1} s{}.",
                self.max_lag.as_secs(),
                lag.as_secs_f64(),
                cause.unwrap_or_default()
            ))
            .hint("Try again, or use another server."))
    }

    /// As [`Catalog::catch_up`], which also resets the lag.
    pub fn follow(&self, catalog: &Catalog) -> Result<()> {
        let began = self.started.elapsed().as_micros() as u64;
        let outcome = catalog.catch_up();
        let earlier = std::mem::replace(&mut *self.failure.lock(), outcome.clone().err());
        match &outcome {
            Ok(()) => drop(self.confirmed.fetch_max(began, SeqCst)),
            Err(error) if earlier.is_none() => tracing::warn!("could not follow the log: {error}"),
            Err(_) => {}
        }
        outcome
    }

    /// Writes its record, which renews its pin and its lease. `is_claiming` stays unless it is given.
    pub fn announce(&self, catalog: Option<&Catalog>, is_claiming: Option<bool>) -> Result<()> {
        let mut own = self.own.lock();
        let Some(own) = own.as_mut() else {
            return Ok(());
        };
        let began = Instant::now();
        *own = Peer {
            pin_life: self.max_lag * PIN_LAGS,
            is_claiming: is_claiming.unwrap_or(own.is_claiming),
            beat: own.beat + 1,
            ..Peer::of(catalog, self.lag())
        };
        let json = serde_json::to_vec(&own).map_err(io::Error::from)?;
        self.shelf
            .put(&format!("{SERVERS}/{}", name_of(self.id)), json.into())?;
        let has_lapsed = Instant::now() > self.pin.0.lock().holds_until;
        let caught_up = catalog
            .filter(|_| has_lapsed)
            .map(|catalog| self.follow(catalog).map(|()| catalog.snapshot().commit().0));
        let (caught_up, mut pin) = (caught_up.transpose()?, self.pin.0.lock());
        pin.lapsed_before = caught_up
            .or(pin.lapsed_before)
            .filter(|&safe| own.pinned < safe);
        pin.holds_until = began + own.pin_life;
        Ok(())
    }

    /// Reads the others' records, and removes those whose pins have lapsed.
    pub fn survey(&self) -> Result<Vec<Peer>> {
        let (began, mut read) = (Instant::now(), BTreeMap::new());
        for name in self.shelf.list(SERVERS, "")? {
            if let Some(id) = u64::from_str_radix(&name, 16)
                .ok()
                .filter(|&id| id != self.id)
                && let Some(json) = self.shelf.get(&format!("{SERVERS}/{name}"))?
            {
                let unreadable = || Peer {
                    pin_life: self.max_lag * PIN_LAGS,
                    ..Peer::default()
                };
                read.insert(
                    id,
                    serde_json::from_slice(&json).unwrap_or_else(|_| unreadable()),
                );
            }
        }
        let (mut others, mut lapsed) = (self.others.lock(), Vec::new());
        let earlier = std::mem::take(&mut *others);
        for (id, peer) in read {
            let same = earlier.get(&id).filter(|(old, _)| old.beat == peer.beat);
            let since = same.map_or_else(Instant::now, |(_, since)| *since);
            match began.saturating_duration_since(since) > peer.pin_life {
                true => lapsed.push(name_of(id)),
                false => drop(others.insert(id, (peer, since))),
            }
        }
        let live = others.values().map(|(peer, _)| peer.clone()).collect();
        drop(others);
        self.shelf.remove(SERVERS, &lapsed).map(|()| live)
    }

    /// What the last survey found, with the moment since which each has said nothing new.
    pub fn others(&self) -> BTreeMap<u64, (Peer, Instant)> {
        self.others.lock().clone()
    }

    /// Gives up its pin, at a clean stop.
    pub fn leave(&self) {
        self.own.lock().take();
        if let Err(error) = self.shelf.remove(SERVERS, &[name_of(self.id)]) {
            tracing::warn!("could not remove this server's record: {error}");
        }
    }
}

fn name_of(server: u64) -> String {
    format!("{server:016x}")
}
