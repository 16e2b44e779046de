//! The server's settings. A flag beats its variable, which beats the file, which beats the default.

use std::env;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use serde::Deserialize;
use sysinfo::System;

use super::logging::LogFormat;
use crate::backend::Device;
use crate::cluster::Membership;
use crate::exec::{Config, ServerRole, Sharing};
use crate::limits::{DEFAULT_MAX_LAG_SECONDS, SHARING_SECONDS, TASK_ROWS};
use crate::tls::Tls;
use crate::types::{Result, SqlState};

pub(super) const DEFAULT_LISTEN: &str = "127.0.0.1:5433";
pub(super) const DEFAULT_HTTP: &str = "127.0.0.1:7070";

/// The settings as the user gave them.
#[derive(Clone, Debug, Default, clap::Args, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    /// Folder for the catalog, tables and cubes [default: ./orthant-data]
    #[arg(long, env = "ORTHANT_DATA", value_name = "DIR")]
    pub data: Option<PathBuf>,

    /// Address for PostgreSQL clients; port 0 picks a free one [default: 127.0.0.1:5433]
    #[arg(long, env = "ORTHANT_LISTEN", value_name = "HOST:PORT")]
    pub listen: Option<String>,

    /// Address for the console, the REST API and metrics [default: 127.0.0.1:7070]
    #[arg(long, env = "ORTHANT_HTTP", value_name = "HOST:PORT")]
    pub http: Option<String>,

    /// A folder that SQL may read and write; repeat for more [env: ORTHANT_ALLOW_PATH, separated like PATH]
    #[arg(long, value_name = "DIR")]
    #[serde(alias = "allow_path")]
    pub allow_path: Vec<PathBuf>,

    /// Memory for queries, builds and the cache together, such as 4GiB [default: two thirds of the machine's]
    #[arg(long, env = "ORTHANT_MEMORY_LIMIT", value_name = "SIZE")]
    #[serde(alias = "memory_limit")]
    pub memory_limit: Option<ByteSize>,

    /// The most of that memory which cached data may take [default: half of it]
    #[arg(long, env = "ORTHANT_CACHE_SIZE", value_name = "SIZE")]
    #[serde(alias = "cache_size")]
    pub cache_size: Option<ByteSize>,

    /// A certificate chain in PEM, for TLS on both ports
    #[arg(long, env = "ORTHANT_TLS_CERT", value_name = "FILE")]
    #[serde(alias = "tls_cert")]
    pub tls_cert: Option<PathBuf>,

    /// Its private key in PEM
    #[arg(long, env = "ORTHANT_TLS_KEY", value_name = "FILE")]
    #[serde(alias = "tls_key")]
    pub tls_key: Option<PathBuf>,

    /// Take connections without TLS on an address other than loopback
    #[arg(long, env = "ORTHANT_ALLOW_PLAINTEXT", value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    #[serde(alias = "allow_plaintext")]
    pub allow_plaintext: Option<bool>,

    /// The form of the log on standard error [default: text]
    #[arg(long, env = "ORTHANT_LOG_FORMAT", value_name = "FORMAT")]
    #[serde(alias = "log_format")]
    pub log_format: Option<LogFormat>,

    /// Keep the database on storage that servers share: s3://BUCKET/FOLDER or file:///FOLDER
    #[arg(long, env = "ORTHANT_STORAGE", value_name = "URL")]
    pub storage: Option<String>,

    /// On shared storage: take over as the one server that writes, or follow it [default: primary]
    #[arg(long, env = "ORTHANT_ROLE", value_name = "ROLE")]
    pub role: Option<ServerRole>,

    /// On shared storage: refuse queries that could miss commits older than this [default: 10]
    #[arg(long, env = "ORTHANT_MAX_LAG", value_name = "SECONDS")]
    #[serde(alias = "max_lag")]
    pub max_lag: Option<u64>,

    /// As a replica: take over once the primary has been silent for this long [default: never]
    #[arg(long, env = "ORTHANT_PROMOTE_AFTER", value_name = "SECONDS")]
    #[serde(alias = "promote_after")]
    pub promote_after: Option<u64>,

    /// On shared storage: a scheduler whose workers run large builds and raw queries
    #[arg(long, env = "ORTHANT_SCHEDULER", value_name = "URL")]
    pub scheduler: Option<String>,

    /// A certificate for the name "orthant" and its key, in one PEM file that every member of the cluster holds
    #[arg(long, env = "ORTHANT_CLUSTER_KEY", value_name = "FILE")]
    #[serde(alias = "cluster_key")]
    pub cluster_key: Option<PathBuf>,

    /// Rows from which work goes to workers, and the fewest in a task [default: 50000000]
    #[arg(long, env = "ORTHANT_TASK_ROWS", value_name = "N")]
    #[serde(alias = "task_rows")]
    pub task_rows: Option<NonZeroU64>,

    /// A TOML file with any of these flags as keys
    #[arg(long, env = "ORTHANT_CONFIG", value_name = "FILE")]
    #[serde(skip)]
    pub config: Option<PathBuf>,

    /// The first user's password, if the folder is new. It has no flag, which other users could see.
    #[arg(skip)]
    #[serde(skip)]
    pub password: Option<String>,
}

/// The settings with every gap filled.
pub(super) struct Resolved {
    pub listen: String,
    pub http: String,
    pub tls: Option<Tls>,
    pub allows_plaintext: bool,
    pub database: Config,
}

impl Settings {
    pub(super) fn resolve(self) -> Result<Resolved> {
        let file = self
            .config
            .as_deref()
            .map(Self::read)
            .transpose()?
            .unwrap_or_default();
        let sharing = self.sharing(&file)?;
        let cluster = self.cluster(&file)?;
        let variable = env::var_os("ORTHANT_ALLOW_PATH").unwrap_or_default();
        let from_variable = env::split_paths(&variable).filter(|path| !path.as_os_str().is_empty());
        let allow_paths = [self.allow_path, from_variable.collect(), file.allow_path];
        let (memory_limit, cache_size) = memory_shares(
            self.memory_limit.or(file.memory_limit),
            self.cache_size.or(file.cache_size),
        )?;
        Ok(Resolved {
            tls: match (
                self.tls_cert.or(file.tls_cert),
                self.tls_key.or(file.tls_key),
            ) {
                (Some(chain), Some(key)) => Some(Tls::load(&chain, &key)?),
                (None, None) => None,
                _ => {
                    return Err(
                        SqlState::CONFIG_FILE_ERROR.error("--tls-cert and --tls-key go together")
                    );
                }
            },
            allows_plaintext: self.allow_plaintext.or(file.allow_plaintext) == Some(true),
            listen: self
                .listen
                .or(file.listen)
                .unwrap_or_else(|| DEFAULT_LISTEN.into()),
            http: self
                .http
                .or(file.http)
                .unwrap_or_else(|| DEFAULT_HTTP.into()),
            database: Config {
                data: self
                    .data
                    .or(file.data)
                    .unwrap_or_else(|| "orthant-data".into()),
                allow_paths: allow_paths
                    .into_iter()
                    .find(|paths| !paths.is_empty())
                    .unwrap_or_default(),
                memory_limit,
                cache_size,
                cluster,
                password: self.password.or(env::var("ORTHANT_PASSWORD").ok()),
                sharing,
                device: Device::default(),
            },
        })
    }

    /// It is needed before the others. A file that cannot be read is reported with them.
    pub(super) fn chosen_log_format(&self) -> LogFormat {
        let from_file = || Self::read(self.config.as_deref()?).ok()?.log_format;
        self.log_format.or_else(from_file).unwrap_or_default()
    }

    fn sharing(&self, file: &Self) -> Result<Option<Sharing>> {
        let url = self.storage.as_ref().or(file.storage.as_ref());
        let unshared = |flag| SqlState::CONFIG_FILE_ERROR.error(format!("{flag} needs --storage"));
        let time = |flag, seconds: Option<u64>| match seconds {
            Some(_) if url.is_none() => Err(unshared(flag)),
            Some(seconds) if !SHARING_SECONDS.contains(&seconds) => {
                let (least, most) = SHARING_SECONDS.into_inner();
                Err(SqlState::CONFIG_FILE_ERROR
                    .error(format!("{flag} must be from {least} to {most} seconds")))
            }
            _ => Ok(seconds.map(Duration::from_secs)),
        };
        let max_lag = time("--max-lag", self.max_lag.or(file.max_lag))?;
        let promote_after = time("--promote-after", self.promote_after.or(file.promote_after))?;
        let role = self.role.or(file.role).unwrap_or_default();
        if url.is_none() && role == ServerRole::Replica {
            return Err(unshared("--role replica"));
        }
        Ok(url.map(|url| Sharing {
            url: url.clone(),
            role,
            max_lag: max_lag.unwrap_or(Duration::from_secs(DEFAULT_MAX_LAG_SECONDS)),
            promote_after,
        }))
    }

    fn cluster(&self, file: &Self) -> Result<Option<(Membership, u64)>> {
        let key = self.cluster_key.as_deref().or(file.cluster_key.as_deref());
        let rows = self.task_rows.or(file.task_rows);
        let refusal = match self.scheduler.as_ref().or(file.scheduler.as_ref()) {
            None if key.is_none() && rows.is_none() => return Ok(None),
            None => "--cluster-key and --task-rows need --scheduler",
            Some(_) if self.storage.is_none() && file.storage.is_none() => {
                "--scheduler needs --storage"
            }
            Some(url) => {
                return Ok(Some((
                    Membership::new(url, key)?,
                    rows.map_or(TASK_ROWS, u64::from),
                )));
            }
        };
        Err(SqlState::CONFIG_FILE_ERROR.error(refusal))
    }

    fn read(path: &Path) -> Result<Self> {
        let failed = |cause: String| {
            SqlState::CONFIG_FILE_ERROR
                .error(format!("could not read settings from {}", path.display()))
                .detail(cause)
        };
        let text = std::fs::read_to_string(path).map_err(|error| failed(error.to_string()))?;
        toml::from_str(&text).map_err(|error| failed(error.to_string()))
    }
}

/// The memory limit and the cache's size, with defaults for those not given.
pub(super) fn memory_shares(
    limit: Option<ByteSize>,
    cache: Option<ByteSize>,
) -> Result<(usize, usize)> {
    let limit = limit.map_or(machine_memory()? / 3 * 2, |size| size.as_u64());
    Ok((
        limit as usize,
        cache.map_or(limit / 2, |size| size.as_u64()) as usize,
    ))
}

/// The machine's memory, or the container's if that is less.
fn machine_memory() -> Result<u64> {
    let mut system = System::new().map_err(|error| {
        SqlState::IO_ERROR.error(format!("could not find the size of memory: {error}"))
    })?;
    system.refresh_memory();
    let container = system
        .cgroup_limits()
        .map_or(u64::MAX, |limits| limits.total_memory);
    Ok(system.total_memory().min(container))
}
