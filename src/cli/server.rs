//! Starts and stops a server in this process.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{Settings, backup_socket};
use crate::exec::{ADMIN, Database};
use crate::types::{Result, SqlState};
use crate::wire::Encryption;
use crate::{http, wire};

/// A database with its listeners.
pub struct Server {
    database: Arc<Database>,
    address: SocketAddr,
    http_address: SocketAddr,
    shutdown: CancellationToken,
    listeners: JoinSet<()>,
}

impl Server {
    /// Opens the database and accepts clients in the background.
    pub async fn start(settings: Settings) -> Result<Self> {
        let settings = settings.resolve()?;
        // Each session holds a descriptor, and the usual soft limit is 1,024.
        rlimit::increase_nofile_limit(u64::MAX)?;
        // A primary on shared storage fences another as it opens, so it must not fail after that.
        let is_shared = settings.database.sharing.is_some();
        let open = || Database::open(settings.database.clone());
        let opened = (!is_shared).then(open).transpose()?;
        let postgres = bind(&settings.listen, "--listen").await?;
        let web = bind(&settings.http, "--http").await?;
        let (address, http_address) = (postgres.local_addr()?, web.local_addr()?);
        let needs_tls = |address: &SocketAddr| {
            !address.ip().to_canonical().is_loopback() && !settings.allows_plaintext
        };
        if let Some(open) = [address, http_address]
            .into_iter()
            .find(needs_tls)
            .filter(|_| settings.tls.is_none())
        {
            return Err(SqlState::CONFIG_FILE_ERROR
                .error(format!("{} is not a loopback address, so it needs TLS", open.ip()))
                .hint("Give --tls-cert and --tls-key, or --allow-plaintext if the network can be trusted."));
        }
        let database = opened.map_or_else(open, Ok)?;
        let encryption = Encryption {
            tls: settings.tls.clone(),
            is_required: needs_tls(&address),
        };
        let shutdown = CancellationToken::new();
        let mut listeners = JoinSet::new();
        listeners.spawn(wire::serve(
            postgres,
            database.clone(),
            encryption,
            shutdown.clone(),
        ));
        listeners.spawn(http::serve(
            web,
            database.clone(),
            settings.tls,
            shutdown.clone(),
        ));
        match backup_socket::listen(database.clone(), shutdown.clone()) {
            Ok(backups) => drop(listeners.spawn(backups)),
            Err(error) => tracing::warn!(
                "backups will need the server stopped, as its socket could not be made: {error}"
            ),
        }
        let version = env!("CARGO_PKG_VERSION");
        tracing::info!(version, %address, %http_address, "server started");
        Ok(Self {
            database,
            address,
            http_address,
            shutdown,
            listeners,
        })
    }

    /// Where PostgreSQL clients connect.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Where the console is.
    pub fn http_address(&self) -> SocketAddr {
        self.http_address
    }

    /// Prints the addresses, serves until SIGINT or SIGTERM, and then stops.
    pub async fn run_until_signal(self) -> Result<()> {
        let stop = stop_signal()?;
        println!("PostgreSQL protocol on {}", self.address);
        println!("HTTP on {}", self.http_address);
        if let Some(file) = self.database.password_file() {
            println!("The password of {ADMIN} is in {}", file.display());
        }
        stop.await;
        self.stop().await
    }

    /// Ends every session, rolling back what it has not committed, and closes the database.
    pub async fn stop(self) -> Result<()> {
        self.shutdown.cancel();
        self.listeners.join_all().await;
        self.database.close();
        tracing::info!("server stopped");
        Ok(())
    }
}

/// Ends at the first SIGINT or SIGTERM from now on.
pub(super) fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

pub(super) async fn bind(address: &str, flag: &str) -> Result<TcpListener> {
    TcpListener::bind(address).await.map_err(|error| {
        SqlState::IO_ERROR
            .error(format!("could not listen on {address}: {error}"))
            .hint(format!("Choose another address with {flag}."))
    })
}
