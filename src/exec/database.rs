//! One open data folder, and what all of its sessions share.

use std::path::PathBuf;
use std::sync::{Arc, Weak};

use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SessionState, TaskContext};

use super::admin::ensure_admin;
use super::jobs::{self, Jobs};
use super::locks::Locks;
use super::log::QueryLog;
use super::login::{Logins, Registry};
use super::metrics::Metrics;
use super::query::PlanCache;
use super::replication::{self, Replication, ServerRole, Sharing};
use super::streams::{self, Streams};
use crate::backend::Device;
use crate::catalog::{Catalog, PASSWORD_FILE, Snapshot};
use crate::cluster::{Cluster, Membership};
use crate::cube::Cubes;
use crate::limits::SWEEP_INTERVAL;
use crate::storage::{Member, Store};
use crate::types::Result;

/// The name of the only database.
pub const DATABASE: &str = "orthant";

/// Where in the data folder statements keep what does not fit in memory.
pub(super) const SPILL_FOLDER: &str = "spill";

/// What the operator chooses.
#[derive(Clone)]
pub struct Config {
    pub data: PathBuf,
    /// The only local folders that SQL may name.
    pub allow_paths: Vec<PathBuf>,
    /// Bytes that statements, builds and the cache may hold, all together.
    pub memory_limit: usize,
    /// The most of those that decoded data may take.
    pub cache_size: usize,
    /// The first user's password, on the first start. Without it, one is generated.
    pub password: Option<String>,
    /// Without it, the data folder holds the database.
    pub sharing: Option<Sharing>,
    /// The scheduler of its workers, and the rows from which work goes to them.
    pub cluster: Option<(Membership, u64)>,
    /// The default, but for a test that makes the disk fail.
    pub device: Device,
}

/// An open data folder.
pub struct Database {
    pub(crate) config: Config,
    pub(crate) catalog: Catalog,
    pub(crate) store: Arc<Store>,
    pub(crate) state: SessionState,
    /// What operators run with. Making one copies every function, so it is made once.
    pub(super) tasks: Arc<TaskContext>,
    pub(super) cubes: Arc<Cubes>,
    pub(super) cluster: Option<Arc<Cluster>>,
    pub(super) plans: PlanCache,
    pub(super) log: QueryLog,
    pub(super) logins: Logins,
    pub(crate) sessions: Registry,
    pub(super) metrics: Metrics,
    pub(crate) locks: Locks,
    /// The catalog's relations for the snapshot that last asked for them.
    pub(super) inventory: parking_lot::Mutex<Option<Arc<super::system::Inventory>>>,
    pub(super) jobs: Arc<Jobs>,
    pub(super) streams: Streams,
    pub(super) replication: Option<Replication>,
    /// Held by each transaction that keeps its snapshot and may write.
    pub(super) steady_writers: Arc<()>,
}

impl Database {
    /// Locks the data folder, creating it if need be, and starts its background work.
    pub fn open(mut config: Config) -> Result<Arc<Self>> {
        let (catalog, store, replication) = open_data(&config)?;
        let (store, password) = (Arc::new(store), config.password.take());
        if catalog.is_primary() {
            // A server that is fenced meanwhile leaves that to the one that has taken over.
            ensure_admin(&catalog, &config.data, password.as_deref()).or_else(|error| {
                if catalog.is_primary() {
                    Err(error)
                } else {
                    Ok(())
                }
            })?;
        }
        let spill = config.data.join(SPILL_FOLDER);
        let cubes = Cubes::new(
            store.clone(),
            config.memory_limit,
            config.cache_size,
            &spill,
        )?;
        // Threads take their starter's priority, so those of cuboid scans must start here.
        rayon::current_num_threads();
        let state = cubes.state.clone();
        let plans = PlanCache::new(&state);
        let join =
            |(membership, rows)| Cluster::join(membership, rows, &plans.ordered, store.clone());
        let cluster = config.cluster.take().map(join);
        let database = Arc::new(Self {
            cubes: Arc::new(cubes),
            cluster,
            plans,
            log: QueryLog::open(&config.data),
            logins: Logins::default(),
            sessions: Registry::default(),
            metrics: Metrics::default(),
            locks: Locks::default(),
            tasks: state.task_ctx(),
            inventory: Default::default(),
            steady_writers: Arc::default(),
            jobs: Arc::default(),
            replication,
            streams: Streams::default(),
            config,
            catalog,
            store,
            state,
        });
        replication::start(&database)?;
        jobs::start(&database)?;
        streams::start(&database)?;
        let weak = Arc::downgrade(&database);
        let sweeper = std::thread::Builder::new().name("sweep".into());
        sweeper.spawn(move || sweep_while_open(&weak))?;
        Ok(database)
    }

    /// Takes `bytes` of the memory limit for `what`, until the result is dropped.
    pub fn reserve(&self, what: &str, bytes: usize) -> Result<MemoryReservation> {
        let memory = MemoryConsumer::new(what).register(self.tasks.memory_pool());
        memory.try_grow(bytes)?;
        Ok(memory)
    }

    /// The file with the first user's password, if that was generated and the file is still there.
    pub fn password_file(&self) -> Option<PathBuf> {
        Some(self.config.data.join(PASSWORD_FILE)).filter(|path| path.exists())
    }

    /// The latest commit.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.catalog.snapshot()
    }

    /// Tidies the folder before a clean stop. Commits are durable without it.
    pub fn close(&self) {
        self.jobs.stop();
        self.streams.stop();
        self.log.save();
        self.sweep();
        self.member().inspect(|member| member.leave());
    }

    /// Removes the files that nothing needs, without waiting for the next turn to.
    pub fn sweep(&self) {
        if let Err(error) = self.catalog.tend_log() {
            tracing::warn!("could not write to the log: {error}");
        }
        if let Err(error) = self.store.sweep(&self.catalog) {
            tracing::warn!("could not remove unused files: {error}");
        }
    }
}

fn open_data(config: &Config) -> Result<(Catalog, Store, Option<Replication>)> {
    let (data, allowed, device) = (&config.data, &config.allow_paths, &config.device);
    let Some(sharing) = &config.sharing else {
        let catalog = Catalog::open(data, device.clone())?;
        return Ok((catalog, Store::open(data, allowed, device.clone())?, None));
    };
    let is_primary = sharing.role == ServerRole::Primary;
    let member = Member::join(
        &sharing.url,
        data,
        is_primary,
        sharing.max_lag,
        device.clone(),
    );
    let member = Arc::new(member?);
    // Whatever may refuse the start comes before the takeover.
    let store = Store::open_shared(&member, data, allowed)?;
    let catalog = member.open_catalog(data, is_primary)?;
    Ok((catalog, store, Some(Replication::new(member))))
}

fn sweep_while_open(database: &Weak<Database>) {
    while let Some(database) = database.upgrade() {
        database.sweep();
        database.log.save();
        database.sample_memory();
        drop(database);
        std::thread::sleep(SWEEP_INTERVAL);
    }
}
