//! Runs the sqllogictest files in `tests/scripts`, whose answers `record.py` took from PostgreSQL.
//!
//! The first row of a result is its columns' names and types.

use std::path::Path;

use bytes::Buf;
use itertools::Itertools;
use sqllogictest::{DB, DBOutput, DefaultColumnType, Runner};
use tokio_postgres::types::Type;

use crate::harness::Server;
use crate::raw::{Raw, cells, summary};

struct Session {
    raw: Raw,
    extended: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}: {1}")]
struct Failure(String, String);

impl DB for Session {
    type Error = Failure;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Failure> {
        match self.extended {
            true => self
                .raw
                .parse("", sql, &[])
                .bind("", "", &[], [0, 0])
                .send(b'D', b"P\0")
                .execute("", 0)
                .sync(),
            false => self.raw.query(sql),
        };
        let (mut columns, mut rows, mut failure) = (Vec::new(), Vec::new(), None);
        loop {
            match self
                .raw
                .receive()
                .expect("the server closed the connection")
            {
                (b'T', body) => {
                    columns = described(&body);
                    let header = columns
                        .iter()
                        .map(|(name, of)| format!("{name}:{}", of.name()));
                    rows.push(vec![header.format("|").to_string()]);
                }
                (b'D', body) => {
                    let row = cells(&body).into_iter().zip(&columns);
                    rows.push(vec![
                        row.map(|(value, column)| cell(value, &column.1)).join("|"),
                    ]);
                }
                (b'E', body) => {
                    let state = summary(b'E', &body)[2..7].to_owned();
                    failure = Some(Failure(
                        state,
                        String::from_utf8_lossy(&body).replace('\0', " "),
                    ));
                }
                (b'Z', _) if rows.is_empty() => {
                    return failure.map_or(Ok(DBOutput::StatementComplete(0)), Err);
                }
                (b'Z', _) => {
                    let types = vec![DefaultColumnType::Text];
                    return failure.map_or(Ok(DBOutput::Rows { types, rows }), Err);
                }
                _ => {}
            }
        }
    }

    fn engine_name(&self) -> &str {
        "orthant"
    }

    fn error_sql_state(failure: &Failure) -> Option<String> {
        Some(failure.0.clone())
    }
}

/// The names and types in the body of a RowDescription.
fn described(mut body: &[u8]) -> Vec<(String, Type)> {
    let count = body.get_u16();
    let column = |_| {
        let name = body.split(|byte| *byte == 0).next().unwrap();
        body.advance(name.len() + 7);
        let pg_type = Type::from_oid(body.get_u32()).unwrap();
        body.advance(8);
        (String::from_utf8_lossy(name).into_owned(), pg_type)
    };
    (0..count).map(column).collect()
}

/// A value, without the trailing zeros of a `numeric`: a column here has one scale for all rows.
fn cell(value: &[u8], pg_type: &Type) -> String {
    let text = String::from_utf8_lossy(value);
    match text.as_ref() {
        "" => "(empty)",
        text if pg_type == &Type::NUMERIC && text.contains('.') => {
            text.trim_end_matches('0').trim_end_matches('.')
        }
        text => text,
    }
    .to_owned()
}

/// Runs every script on a server of its own, and reports every record that fails.
fn run_scripts(routing: &str, extended: bool) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/scripts");
    let paths = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let scripts = paths
        .filter(|path| path.extension().is_some_and(|ext| ext == "slt"))
        .collect_vec();
    assert!(!scripts.is_empty());
    let mut failures = Vec::new();
    for script in scripts {
        let server = Server::start();
        let mut runner = Runner::new(|| {
            let raw = Raw::login(&server);
            let mut session = Session { raw, extended };
            let set = session.run(&format!("SET orthant.routing = {routing}"));
            std::future::ready(set.map(|_| session))
        });
        for record in sqllogictest::parse_file(script).unwrap() {
            failures.extend(
                runner
                    .run(record)
                    .err()
                    .map(|error| error.display(false).to_string()),
            );
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn simple_protocol_with_routing() {
    run_scripts("auto", false);
}

#[test]
fn simple_protocol_without_routing() {
    run_scripts("off", false);
}

#[test]
fn extended_protocol_with_routing() {
    run_scripts("auto", true);
}

#[test]
fn extended_protocol_without_routing() {
    run_scripts("off", true);
}
