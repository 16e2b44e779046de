//! Reads from MySQL and MariaDB, in their text forms.

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Opts, OptsBuilder, SslOpts, Value};

use super::connection::{RemoteColumn, failed, quote, relation};
use super::sink::Sink;
use crate::backend::NETWORK;
use crate::catalog::DatabaseSource;
use crate::limits::SOURCE_TIMEOUT;
use crate::types::{Format, PgType, Result};

/// Instants come in UTC, and the server waits for a reader that is busy with other rows.
const SETTINGS: &str = "SET time_zone = '+00:00', net_write_timeout = 3600, sql_mode = ''";

pub(super) async fn open(source: &DatabaseSource) -> Result<Conn> {
    let tls = source.tls.then(|| match &source.authorities {
        Some(pem) => SslOpts::default()
            .with_root_certs(vec![pem.clone().into_bytes().into()])
            .with_disable_built_in_roots(true),
        None => SslOpts::default(),
    });
    let options = OptsBuilder::default()
        .ip_or_hostname(&source.host)
        .tcp_port(source.port)
        .db_name(Some(&source.database))
        .user(Some(&source.user))
        .pass(source.password.as_ref().map(|password| &password.0))
        .prefer_socket(false)
        .tcp_keepalive(Some(SOURCE_TIMEOUT))
        .ssl_opts(tls)
        .init(vec![SETTINGS]);
    Conn::new(options).await.map_err(failed)
}

pub(super) async fn columns(
    connection: &mut Conn,
    source: &DatabaseSource,
) -> Result<Vec<RemoteColumn>> {
    let show = format!("SHOW FULL COLUMNS FROM {}", relation(source));
    let rows: Vec<mysql_async::Row> = connection.query(show).await.map_err(failed)?;
    let columns = rows.into_iter().map(|row| {
        let text = |at: usize| match row.as_ref(at) {
            Some(Value::Bytes(bytes)) => String::from_utf8_lossy(bytes).into_owned(),
            _ => String::new(),
        };
        let (name, declared) = (text(0), text(1).to_lowercase());
        let (quoted, pg_type) = (quote(&name, source.kind), pg_type(&declared));
        RemoteColumn {
            sql: match pg_type {
                // As text, a single float has only six digits.
                Some(PgType::Float4) => format!("({quoted} + 0e0)"),
                // Otherwise bits come as bytes, and a year compares with 70 as with 1970.
                _ if declared.starts_with("bit") || declared.starts_with("year") => {
                    format!("({quoted} + 0)")
                }
                _ => quoted,
            },
            name,
            pg_type,
            is_unicode: text(2).starts_with("utf8mb4"),
        }
    });
    Ok(columns.collect())
}

/// The type for one such as `decimal(10,2) unsigned`.
fn pg_type(declared: &str) -> Option<PgType> {
    let mut words = declared.split(['(', ',', ')', ' ']);
    Some(match (words.next()?, declared.contains(" unsigned")) {
        ("tinyint" | "year", _) | ("smallint", false) => PgType::Int2,
        ("smallint" | "mediumint", _) | ("int", false) => PgType::Int4,
        ("int", _) | ("bigint", false) => PgType::Int8,
        ("bigint" | "bit", _) => PgType::Numeric(20, 0),
        ("decimal", _) => match (words.next()?.parse().ok()?, words.next()?.parse().ok()?) {
            (precision @ ..=38, scale) => PgType::Numeric(precision, scale),
            _ => PgType::AnyNumeric,
        },
        ("float", _) => PgType::Float4,
        ("double", _) => PgType::Float8,
        ("date", _) => PgType::Date,
        ("time", _) => PgType::Time,
        ("datetime", _) => PgType::Timestamp,
        ("timestamp", _) => PgType::Timestamptz,
        ("json", _) => PgType::Json,
        ("char" | "varchar" | "enum" | "set" | "uuid" | "inet4" | "inet6", _) => PgType::Text,
        (name, _) if name.ends_with("text") => PgType::Text,
        (name, _) if name.ends_with("blob") || name.ends_with("binary") => PgType::Bytea,
        _ => return None,
    })
}

pub(super) async fn number(connection: &mut Conn, query: &str) -> Result<u64> {
    Ok(connection
        .query_first(query)
        .await
        .map_err(failed)?
        .unwrap_or_default())
}

pub(super) async fn rows(connection: &mut Conn, query: &str, sink: &mut Sink) -> Result<()> {
    let mut unfinished = Unfinished(Some((connection.opts().clone(), connection.id())));
    let mut rows = connection.query_iter(query).await.map_err(failed)?;
    while let Some(row) = rows.next().await.map_err(failed)? {
        for column in 0..row.len() {
            let cell = match row.as_ref(column) {
                Some(Value::Bytes(bytes)) => Some(&bytes[..]),
                _ => None,
            };
            sink.push(column, cell, Format::Text)?;
        }
        sink.end_row().await?;
    }
    unfinished.0 = None;
    Ok(())
}

/// Has the server end a connection. The driver would read all of a result that is no longer wanted.
struct Unfinished(Option<(Opts, u32)>);

impl Drop for Unfinished {
    fn drop(&mut self) {
        if let Some((options, connection)) = self.0.take() {
            let kill = async move {
                Conn::new(options)
                    .await?
                    .query_drop(format!("KILL {connection}"))
                    .await
            };
            NETWORK.spawn(async { tokio::time::timeout(SOURCE_TIMEOUT, kill).await.is_ok() });
        }
    }
}
