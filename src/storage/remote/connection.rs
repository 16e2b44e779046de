//! What both kinds of database have in common.

use super::sink::Sink;
use super::{mysql, postgres};
use crate::backend::with_causes;
use crate::catalog::{DatabaseKind, DatabaseSource};
use crate::limits::SOURCE_TIMEOUT;
use crate::types::{Error, PgType, Result, SqlState};

pub(super) struct RemoteColumn {
    pub name: String,
    /// The expression that reads it.
    pub sql: String,
    pub pg_type: Option<PgType>,
    /// Whether it can be compared with any text, and not only with ASCII.
    pub is_unicode: bool,
}

pub(super) enum Connection {
    Postgres(postgres::Session),
    Mysql(mysql_async::Conn),
}

impl Connection {
    /// Logs in, and finds the table's columns.
    pub async fn open(source: &DatabaseSource) -> Result<(Self, Vec<RemoteColumn>)> {
        let open = async {
            Ok(match source.kind {
                DatabaseKind::Postgres => {
                    let session = postgres::Session::open(source).await?;
                    let columns = session.columns(source).await?;
                    (Self::Postgres(session), columns)
                }
                DatabaseKind::Mysql => {
                    let mut connection = mysql::open(source).await?;
                    let columns = mysql::columns(&mut connection, source).await?;
                    (Self::Mysql(connection), columns)
                }
            })
        };
        let opened: Result<_> = tokio::time::timeout(SOURCE_TIMEOUT, open)
            .await
            .unwrap_or_else(|late| Err(failed(late)));
        opened.map_err(|error| {
            error.detail(format!(
                "It is database \"{}\" at {}:{}.",
                source.database, source.host, source.port
            ))
        })
    }

    /// The number of rows that `query` has.
    pub async fn count(&mut self, query: &str) -> Result<u64> {
        let sql = format!("SELECT count(*) FROM ({query}) AS counted");
        match self {
            Self::Postgres(session) => session.number(&sql).await,
            Self::Mysql(connection) => mysql::number(connection, &sql).await,
        }
    }

    pub async fn rows(&mut self, query: &str, sink: &mut Sink) -> Result<()> {
        match self {
            Self::Postgres(session) => session.rows(query, sink).await,
            Self::Mysql(connection) => mysql::rows(connection, query, sink).await,
        }
    }
}

pub(super) fn quote(name: &str, kind: DatabaseKind) -> String {
    match kind {
        DatabaseKind::Postgres => format!("\"{}\"", name.replace('"', "\"\"")),
        DatabaseKind::Mysql => format!("`{}`", name.replace('`', "``")),
    }
}

/// The table's name as its database takes it.
pub(super) fn relation(source: &DatabaseSource) -> String {
    let names = source.schema.iter().chain([&source.table]);
    names
        .map(|name| quote(name, source.kind))
        .collect::<Vec<_>>()
        .join(".")
}

/// The other server's own SQLSTATE is not passed on: a client would take it to be about this one.
pub(super) fn failed(error: impl std::error::Error + 'static) -> Error {
    SqlState::CONNECTION_FAILURE.error(format!(
        "could not read from the other database: {}",
        with_causes(&error)
    ))
}
