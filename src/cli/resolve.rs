//! Checks the settings against one another, and gives a default to each that is left out.

use std::time::Duration;

use bytesize::ByteSize;
use sysinfo::System;

use super::Settings;
use crate::backend::Device;
use crate::cluster::Membership;
use crate::exec::{Config, ServerRole, Sharing};
use crate::limits::{DEFAULT_MAX_LAG_SECONDS, SHARING_SECONDS, TASK_ROWS};
use crate::tls::Tls;
use crate::types::{Result, SqlState};

pub(super) const DEFAULT_LISTEN: &str = "127.0.0.1:5433";
pub(super) const DEFAULT_HTTP: &str = "127.0.0.1:7070";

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
        let all = self.completed()?;
        let (sharing, cluster) = (all.sharing()?, all.cluster()?);
        let (memory_limit, cache_size) = memory_shares(all.memory_limit, all.cache_size)?;
        Ok(Resolved {
            tls: all.tls()?,
            allows_plaintext: all.allow_plaintext == Some(true),
            listen: all.listen.unwrap_or_else(|| DEFAULT_LISTEN.into()),
            http: all.http.unwrap_or_else(|| DEFAULT_HTTP.into()),
            database: Config {
                data: all.data.unwrap_or_else(|| "orthant-data".into()),
                allow_paths: all.allow_path,
                memory_limit,
                cache_size,
                cluster,
                password: all.password,
                sharing,
                device: Device::default(),
            },
        })
    }

    fn tls(&self) -> Result<Option<Tls>> {
        match (&self.tls_cert, &self.tls_key) {
            (Some(chain), Some(key)) => Tls::load(chain, key).map(Some),
            (None, None) => Ok(None),
            _ => Err(SqlState::CONFIG_FILE_ERROR.error("--tls-cert and --tls-key go together")),
        }
    }

    fn sharing(&self) -> Result<Option<Sharing>> {
        let url = self.storage.as_ref();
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
        let max_lag = time("--max-lag", self.max_lag)?;
        let promote_after = time("--promote-after", self.promote_after)?;
        let role = self.role.unwrap_or_default();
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

    fn cluster(&self) -> Result<Option<(Membership, u64)>> {
        let key = self.cluster_key.as_deref();
        let rows = self.task_rows;
        let refusal = match self.scheduler.as_ref() {
            None if key.is_none() && rows.is_none() => return Ok(None),
            None => "--cluster-key and --task-rows need --scheduler",
            Some(_) if self.storage.is_none() => "--scheduler needs --storage",
            Some(url) => {
                return Ok(Some((
                    Membership::new(url, key)?,
                    rows.map_or(TASK_ROWS, u64::from),
                )));
            }
        };
        Err(SqlState::CONFIG_FILE_ERROR.error(refusal))
    }
}

/// The memory limit and the cache's size, with defaults for those not given.
pub(super) fn memory_shares(
    limit: Option<ByteSize>,
    cache: Option<ByteSize>,
) -> Result<(usize, usize)> {
    let limit = match limit {
        Some(size) => size.as_u64(),
        None => machine_memory()? / 3 * 2,
    };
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
