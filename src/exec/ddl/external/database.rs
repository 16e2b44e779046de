//! Attaches a table of PostgreSQL or MySQL.

use std::net::IpAddr;

use itertools::Itertools;
use percent_encoding::percent_decode_str;
use url::Url;

use super::columns::warn_left_out;
use super::options::Unread;
use crate::backend::Secret;
use crate::catalog::{Column, DatabaseKind, DatabaseSource, Source};
use crate::exec::load::local_path;
use crate::exec::{Context, Notifier};
use crate::sql::statement::CreateExternalTable;
use crate::storage::text::find_name;
use crate::storage::{RemoteTable, holds};
use crate::types::{Result, SqlState, refuse_clauses};

pub(super) fn attach(
    context: &Context,
    notifier: &Notifier,
    create: &CreateExternalTable,
    kind: DatabaseKind,
    mut columns: Vec<Column>,
) -> Result<(Source, Vec<Column>)> {
    refuse_clauses(&[(
        !create.partitions.is_empty(),
        "PARTITIONED BY for a database",
    )])?;
    let (mut options, mut source) = (
        Unread(create.options.clone()),
        located(&create.location, kind)?,
    );
    source.schema = options.take("schema");
    source.table = options
        .take("table")
        .unwrap_or_else(|| create.name.name.clone());
    set_options(context, &mut source, &mut options)?;
    options.finish("a database")?;
    if columns.is_empty() {
        for (name, pg_type) in RemoteTable::new(source.clone()).columns()? {
            match pg_type {
                Some(pg_type) => columns.push(Column::new(0, name, pg_type)),
                None => warn_left_out(notifier, &name, "a type that Orthant lacks"),
            }
        }
    } else {
        find_columns(&source, &mut columns)?;
    }
    Ok((Source::Database(Box::new(source)), columns))
}

/// No error quotes the location, which may have a password in it.
fn located(location: &str, kind: DatabaseKind) -> Result<DatabaseSource> {
    let (schemes, port) = match kind {
        DatabaseKind::Postgres => (["postgresql", "postgres"], 5432),
        DatabaseKind::Mysql => (["mysql", "mariadb"], 3306),
    };
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let source = Url::parse(location).ok().and_then(|url| {
        let (host, database) = (
            url.host_str()?.trim_matches(['[', ']']),
            url.path().strip_prefix('/')?,
        );
        let is_whole = !url.username().is_empty()
            && !database.is_empty()
            && url.query().is_none()
            && url.fragment().is_none();
        let is_loopback = host == "localhost"
            || host
                .parse()
                .is_ok_and(|address: IpAddr| address.is_loopback());
        (is_whole && schemes.contains(&url.scheme())).then(|| DatabaseSource {
            kind,
            host: host.to_owned(),
            port: url.port().unwrap_or(port),
            database: decoded(database),
            user: decoded(url.username()),
            password: url.password().map(decoded).map(Secret),
            tls: !is_loopback,
            authorities: None,
            schema: None,
            table: String::new(),
        })
    });
    source.ok_or_else(|| {
        SqlState::INVALID_PARAMETER_VALUE
            .error("the location is not the address of a database")
            .hint(format!(
                "Write '{}://user@host:{port}/database', and give the rest in WITH (...).",
                schemes[0]
            ))
    })
}

/// The options that can be changed later.
pub(super) fn set_options(
    context: &Context,
    source: &mut DatabaseSource,
    options: &mut Unread,
) -> Result<()> {
    let (password, tls, authorities) = (
        options.take("password"),
        options.flag("tls")?,
        options.take("tls_ca"),
    );
    if password.is_some() || tls.is_some() || authorities.is_some() {
        context.check_files(false)?;
    }
    if let Some(password) = password {
        source.password = Some(Secret(password));
    }
    if let Some(path) = &authorities {
        refuse_clauses(&[(tls == Some(false), "tls_ca without TLS")])?;
        source.authorities = Some(
            context
                .database
                .store
                .allowed
                .read_small(&local_path(path)?)?,
        );
    }
    source.tls = tls.unwrap_or(source.tls || authorities.is_some());
    Ok(())
}

/// Notes what the other database calls each of `columns`.
pub(super) fn find_columns(source: &DatabaseSource, columns: &mut [Column]) -> Result<()> {
    let found = RemoteTable::new(source.clone()).columns()?;
    let names = found.iter().map(|(name, _)| name).collect_vec();
    for column in columns {
        let missing = || {
            SqlState::UNDEFINED_COLUMN.error(format!(
                "the other database's table has no column \"{}\"",
                column.name
            ))
        };
        let (name, pg_type) = &found[find_name(&column.name, &names)?.ok_or_else(missing)?];
        if !pg_type.is_some_and(|found| holds(column.pg_type, found)) {
            return Err(SqlState::DATATYPE_MISMATCH
                .error(format!(
                    "{} cannot hold every value of the other database's column \"{name}\"",
                    column.pg_type
                ))
                .hint("Use a wider type, or declare no columns."));
        }
        column.stored.clone_from(name);
    }
    Ok(())
}
