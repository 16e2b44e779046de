//! The commands `scheduler` and `worker`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use bytesize::ByteSize;

use super::logging::LogFormat;
use super::resolve::memory_shares;
use super::server::{bind, stop_signal};
use crate::cluster::{self, Membership, WorkerConfig};
use crate::types::Result;

#[derive(clap::Args)]
pub struct Common {
    /// A certificate for the name "orthant" and its key, in one PEM file that every member of the cluster holds
    #[arg(long, env = "ORTHANT_CLUSTER_KEY", value_name = "FILE")]
    cluster_key: Option<PathBuf>,

    /// The form of the log on standard error
    #[arg(
        long,
        env = "ORTHANT_LOG_FORMAT",
        value_name = "FORMAT",
        default_value = "text"
    )]
    pub log_format: LogFormat,
}

#[derive(clap::Args)]
pub struct Scheduler {
    /// Address for servers and workers
    #[arg(
        long,
        env = "ORTHANT_LISTEN",
        value_name = "HOST:PORT",
        default_value = "127.0.0.1:7080"
    )]
    listen: String,

    #[command(flatten)]
    pub common: Common,
}

#[derive(clap::Args)]
pub struct Worker {
    /// The scheduler, such as http://127.0.0.1:7080
    #[arg(long, env = "ORTHANT_SCHEDULER", value_name = "URL")]
    scheduler: String,

    /// The servers' shared storage
    #[arg(long, env = "ORTHANT_STORAGE", value_name = "URL")]
    storage: String,

    /// Address for the other members; on 0.0.0.0 they use this machine's name
    #[arg(
        long,
        env = "ORTHANT_LISTEN",
        value_name = "HOST:PORT",
        default_value = "127.0.0.1:0"
    )]
    listen: String,

    /// Tasks to run at once [default: the machine's cores]
    #[arg(long, env = "ORTHANT_CORES", value_name = "N")]
    cores: Option<NonZeroUsize>,

    /// Memory for tasks and the cache together, such as 4GiB [default: two thirds of the machine's]
    #[arg(long, env = "ORTHANT_MEMORY_LIMIT", value_name = "SIZE")]
    memory_limit: Option<ByteSize>,

    /// The most of that memory which cached data may take [default: half of it]
    #[arg(long, env = "ORTHANT_CACHE_SIZE", value_name = "SIZE")]
    cache_size: Option<ByteSize>,

    #[command(flatten)]
    pub common: Common,
}

async fn until_signal(serving: impl Future<Output = Result<()>>) -> Result<()> {
    let stop = stop_signal()?;
    tokio::select! {
        ended = serving => ended,
        () = stop => Ok(()),
    }
}

impl Scheduler {
    pub async fn run(self) -> Result<()> {
        let listener = bind(&self.listen, "--listen").await?;
        until_signal(cluster::schedule(
            listener,
            self.common.cluster_key.as_deref(),
        ))
        .await
    }
}

impl Worker {
    pub async fn run(self) -> Result<()> {
        rlimit::increase_nofile_limit(u64::MAX)?;
        let (memory_limit, cache_size) = memory_shares(self.memory_limit, self.cache_size)?;
        let scratch = tempfile::Builder::new()
            .prefix("orthant-worker-")
            .tempdir()?;
        let config = WorkerConfig {
            membership: Membership::new(&self.scheduler, self.common.cluster_key.as_deref())?,
            storage: self.storage,
            scratch: scratch.path().into(),
            cores: self
                .cores
                .map_or_else(std::thread::available_parallelism, Ok)?
                .get(),
            memory_limit,
            cache_size,
        };
        until_signal(cluster::work(bind(&self.listen, "--listen").await?, config)).await
    }
}
