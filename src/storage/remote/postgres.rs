//! Reads from PostgreSQL, in its binary forms.

use std::pin::pin;

use futures::TryStreamExt;
use tokio_postgres::config::SslMode;
use tokio_postgres::types::{FromSql, Type};
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use tokio_util::task::AbortOnDropHandle;

use super::connection::{RemoteColumn, failed, quote, relation};
use super::sink::Sink;
use crate::catalog::DatabaseSource;
use crate::limits::SOURCE_TIMEOUT;
use crate::types::{Format, PgType, Result};

pub(super) struct Session {
    client: Client,
    is_unicode: bool,
    _connection: AbortOnDropHandle<()>,
}

impl Session {
    pub async fn open(source: &DatabaseSource) -> Result<Self> {
        let mut config = Config::new();
        config
            .host(&source.host)
            .port(source.port)
            .dbname(&source.database)
            .user(&source.user)
            .application_name("orthant")
            .keepalives_idle(SOURCE_TIMEOUT)
            .ssl_mode(if source.tls {
                SslMode::Require
            } else {
                SslMode::Disable
            });
        if let Some(password) = &source.password {
            config.password(&password.0);
        }
        let (client, connection) = config.connect(connector(source)?).await.map_err(failed)?;
        let is_unicode = connection.parameter("server_encoding") == Some("UTF8");
        // The client's requests fail when the connection does.
        let connection = tokio::spawn(async { drop(connection.await) });
        Ok(Self {
            client,
            is_unicode,
            _connection: AbortOnDropHandle::new(connection),
        })
    }

    /// A column of a type that no table here can have, such as `uuid`, is read as its text.
    pub async fn columns(&self, source: &DatabaseSource) -> Result<Vec<RemoteColumn>> {
        let all = format!("SELECT * FROM {}", relation(source));
        let statement = self.client.prepare(&all).await.map_err(failed)?;
        let columns = statement.columns().iter().map(|column| {
            let known = PgType::from_oid(column.type_().oid())
                .filter(|of| of.is_storable() && *of != PgType::Interval);
            let known = known.map(|of| match (of, column.type_modifier()) {
                (PgType::Numeric(..) | PgType::AnyNumeric, typmod) if !fits(typmod) => {
                    PgType::AnyNumeric
                }
                (_, typmod) => of.with_typmod(typmod),
            });
            let name = quote(column.name(), source.kind);
            RemoteColumn {
                name: column.name().to_owned(),
                sql: if known.is_some() {
                    name
                } else {
                    format!("{name}::text")
                },
                pg_type: known.or(Some(PgType::Text)),
                is_unicode: self.is_unicode,
            }
        });
        Ok(columns.collect())
    }

    pub async fn number(&self, query: &str) -> Result<u64> {
        let row = self.client.query_one(query, &[]).await.map_err(failed)?;
        Ok(row.try_get::<_, i64>(0).map_err(failed)? as u64)
    }

    pub async fn rows(&self, query: &str, sink: &mut Sink) -> Result<()> {
        let rows = self
            .client
            .query_raw(query, std::iter::empty::<i32>())
            .await;
        let mut rows = pin!(rows.map_err(failed)?);
        while let Some(row) = rows.try_next().await.map_err(failed)? {
            for column in 0..row.len() {
                let cell: Option<Cell> = row.try_get(column).map_err(failed)?;
                sink.push(column, cell.map(|cell| cell.0), Format::Binary)?;
            }
            sink.end_row().await?;
        }
        Ok(())
    }
}

/// Whether the precision and scale in a `numeric`'s modifier are ones that Orthant has.
fn fits(typmod: i32) -> bool {
    let (precision, scale) = (
        typmod.saturating_sub(4) >> 16,
        typmod.saturating_sub(4) & 0xffff,
    );
    (1..=38).contains(&precision) && scale <= precision
}

fn connector(source: &DatabaseSource) -> Result<MakeRustlsConnect> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match &source.authorities {
        Some(pem) => CertificateDer::pem_slice_iter(pem.as_bytes())
            .flatten()
            .collect(),
        None if source.tls => rustls_native_certs::load_native_certs().certs,
        None => Vec::new(),
    });
    let config = ClientConfig::builder_with_provider(crate::tls::provider());
    let config = config
        .with_safe_default_protocol_versions()
        .map_err(failed)?;
    Ok(MakeRustlsConnect::new(
        config.with_root_certificates(roots).with_no_client_auth(),
    ))
}

struct Cell<'a>(&'a [u8]);

impl<'a> FromSql<'a> for Cell<'a> {
    fn from_sql(
        _: &Type,
        bytes: &'a [u8],
    ) -> Result<Self, Box<dyn std::error::Error + Sync + Send>> {
        Ok(Self(bytes))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}
