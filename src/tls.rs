//! The server's certificate, which both ports use.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use x509_cert::Certificate;
use x509_cert::der::Decode;

use crate::types::{Result, SqlState};

#[derive(Clone)]
pub struct Tls {
    pub acceptor: TlsAcceptor,
    /// The chain in PEM, which a login is bound to.
    pub chain: Arc<[u8]>,
}

impl Tls {
    /// Reads a chain and its key from PEM files, and refuses what no client could trust now.
    pub fn load(chain: &Path, key: &Path) -> Result<Self> {
        Self::read(chain, key).map_err(|cause| {
            SqlState::CONFIG_FILE_ERROR
                .error(format!(
                    "could not use the certificate {chain:?} with the key {key:?}"
                ))
                .detail(cause.to_string())
        })
    }

    fn read(chain: &Path, key: &Path) -> Result<Self, Box<dyn std::error::Error>> {
        let pem = std::fs::read(chain)?;
        let chain: Vec<_> = CertificateDer::pem_slice_iter(&pem).collect::<Result<_, _>>()?;
        let own = Certificate::from_der(chain.first().ok_or("the file has no certificate")?)?;
        let validity = own.tbs_certificate().validity();
        let [from, to] = [validity.not_before, validity.not_after];
        if !(from.to_system_time()..to.to_system_time()).contains(&SystemTime::now()) {
            return Err(format!("it is valid from {from} to {to}").into());
        }
        let config = ServerConfig::builder_with_provider(provider());
        let config = config
            .with_safe_default_protocol_versions()?
            .with_no_client_auth();
        let config = config.with_single_cert(chain, PrivateKeyDer::from_pem_file(key)?)?;
        Ok(Self {
            acceptor: Arc::new(config).into(),
            chain: pem.into(),
        })
    }
}

#[expect(deprecated, reason = "the other provider is a large C build")]
pub fn provider() -> Arc<CryptoProvider> {
    ring::default_provider().into()
}
