//! The connections within a cluster. With a key they use TLS, and each end proves that it holds it.

use std::path::Path;
use std::sync::Arc;

use ballista_core::config::{
    BALLISTA_CLIENT_IO_RETRIES_TIMES, BALLISTA_CLIENT_IO_RETRY_WAIT_TIME_MS,
    BALLISTA_SCHEDULER_MAX_PARTITIONS_PER_TASK,
};
use ballista_core::extension::{EndpointOverrideFn, SessionConfigExt};
use datafusion::prelude::SessionConfig;
use tokio::net::TcpListener;
use tokio_rustls::rustls::crypto::CryptoProvider;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{
    Certificate, Channel, ClientTlsConfig, Endpoint, Identity, Server, ServerTlsConfig,
};
use url::Url;

use super::failure::unreachable;
use crate::limits::{CLUSTER_SILENCE, CLUSTER_TICK, LOGIN_TIMEOUT, MAX_CLUSTER_MESSAGE_BYTES};
use crate::tls::{Tls, provider};
use crate::types::{Result, SqlState};

/// The name in the certificate, whatever a member's address is.
const MEMBER: &str = "orthant";

#[derive(Clone)]
pub struct Link {
    pem: Option<Arc<[u8]>>,
}

/// How a server or a worker reaches its scheduler.
#[derive(Clone)]
pub struct Membership {
    pub(super) link: Link,
    /// It connects when it is first used, and again after a failure.
    pub(super) scheduler: Channel,
}

impl Membership {
    pub fn new(url: &str, key: Option<&Path>) -> Result<Self> {
        let link = Link::new(key)?;
        let scheme = if key.is_some() { "https" } else { "http" };
        let is_plain =
            |url: &Url| url.scheme() == scheme && url.path() == "/" && url.username().is_empty();
        let parsed = Url::parse(url).ok().filter(is_plain).ok_or_else(|| {
            SqlState::CONFIG_FILE_ERROR
                .error("the URL of the scheduler is not valid")
                .hint("Write http://HOST:PORT, or https://HOST:PORT together with --cluster-key.")
        })?;
        let scheduler = link
            .endpoint(parsed.authority())
            .map_err(unreachable)?
            .connect_lazy();
        Ok(Self { link, scheduler })
    }
}

impl Link {
    pub fn new(key: Option<&Path>) -> Result<Self> {
        // It fails if there is one already.
        let _ = CryptoProvider::install_default(Arc::unwrap_or_clone(provider()));
        let tls = key.map(|key| Tls::load(key, key)).transpose()?;
        Ok(Self {
            pem: tls.map(|tls| tls.chain),
        })
    }

    fn endpoint(&self, authority: &str) -> Result<Endpoint, tonic::transport::Error> {
        let endpoint = match &self.pem {
            None => Endpoint::from_shared(format!("http://{authority}"))?,
            Some(pem) => {
                let tls = ClientTlsConfig::new()
                    .domain_name(MEMBER)
                    .identity(Identity::from_pem(pem, pem));
                Endpoint::from_shared(format!("https://{authority}"))?
                    .tls_config(tls.ca_certificate(Certificate::from_pem(pem)))?
            }
        };
        Ok(endpoint
            .connect_timeout(CLUSTER_SILENCE)
            .http2_keep_alive_interval(CLUSTER_SILENCE / 2)
            .keep_alive_timeout(CLUSTER_SILENCE)
            .http2_adaptive_window(true))
    }

    /// For the connections that Ballista makes by itself.
    pub fn redial(&self) -> EndpointOverrideFn {
        let link = self.clone();
        Arc::new(move |plain| {
            Ok(link.endpoint(plain.uri().authority().ok_or("no address")?.as_str())?)
        })
    }

    /// `base` with Ballista's settings. A task is one partition, so that it takes one core.
    pub fn session(&self, base: &SessionConfig) -> SessionConfig {
        base.clone()
            .upgrade_for_ballista()
            .set_u64(BALLISTA_SCHEDULER_MAX_PARTITIONS_PER_TASK, 1)
            .set_u64(BALLISTA_CLIENT_IO_RETRIES_TIMES, 2)
            .set_u64(
                BALLISTA_CLIENT_IO_RETRY_WAIT_TIME_MS,
                CLUSTER_TICK.as_millis() as u64,
            )
            .with_ballista_grpc_client_max_message_size(MAX_CLUSTER_MESSAGE_BYTES)
            .with_ballista_override_create_grpc_client_endpoint(self.redial())
    }

    /// Refuses a listener that strangers could use, or else gives the future that serves on it.
    pub fn serve(
        &self,
        listener: TcpListener,
        routes: Routes,
    ) -> Result<impl Future<Output = Result<()>> + use<>> {
        let (address, mut server) = (listener.local_addr()?.ip(), Server::builder());
        if let Some(pem) = &self.pem {
            let tls = ServerTlsConfig::new()
                .identity(Identity::from_pem(pem, pem))
                .timeout(LOGIN_TIMEOUT);
            server = server
                .tls_config(tls.client_ca_root(Certificate::from_pem(pem)))
                .map_err(unreachable)?;
        } else if !address.to_canonical().is_loopback() {
            return Err(SqlState::CONFIG_FILE_ERROR
                .error(format!(
                    "{address} is not a loopback address, so it needs a key"
                ))
                .hint("Give every member of the cluster the same --cluster-key."));
        }
        let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
        let serving = server.add_routes(routes).serve_with_incoming(incoming);
        Ok(async { serving.await.map_err(unreachable) })
    }
}
