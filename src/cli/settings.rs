//! The server's settings. A flag beats its variable, which beats the file, which beats the default.

use std::env;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use serde::Deserialize;

use super::logging::LogFormat;
use crate::exec::ServerRole;
use crate::types::{Result, SqlState};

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

impl Settings {
    /// These, with whatever they leave out taken from the variables that `clap` does not read, and
    /// then from the file.
    pub(super) fn completed(self) -> Result<Self> {
        let file = self.config.as_deref().map(Self::read).transpose()?;
        let file = file.unwrap_or_default();
        let variable = env::var_os("ORTHANT_ALLOW_PATH").unwrap_or_default();
        let from_variable = env::split_paths(&variable).filter(|path| !path.as_os_str().is_empty());
        let mut allow_paths =
            [self.allow_path, from_variable.collect(), file.allow_path].into_iter();
        Ok(Self {
            data: self.data.or(file.data),
            listen: self.listen.or(file.listen),
            http: self.http.or(file.http),
            memory_limit: self.memory_limit.or(file.memory_limit),
            cache_size: self.cache_size.or(file.cache_size),
            tls_cert: self.tls_cert.or(file.tls_cert),
            tls_key: self.tls_key.or(file.tls_key),
            allow_plaintext: self.allow_plaintext.or(file.allow_plaintext),
            log_format: self.log_format.or(file.log_format),
            storage: self.storage.or(file.storage),
            role: self.role.or(file.role),
            max_lag: self.max_lag.or(file.max_lag),
            promote_after: self.promote_after.or(file.promote_after),
            scheduler: self.scheduler.or(file.scheduler),
            cluster_key: self.cluster_key.or(file.cluster_key),
            task_rows: self.task_rows.or(file.task_rows),
            allow_path: allow_paths
                .find(|paths| !paths.is_empty())
                .unwrap_or_default(),
            config: self.config,
            password: self.password.or(env::var("ORTHANT_PASSWORD").ok()),
        })
    }

    /// It is needed before the others. A file that cannot be read is reported with them.
    pub(super) fn chosen_log_format(&self) -> LogFormat {
        let from_file = || Self::read(self.config.as_deref()?).ok()?.log_format;
        self.log_format.or_else(from_file).unwrap_or_default()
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
