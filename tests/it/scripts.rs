//! Runs the sqllogictest files in `tests/scripts`, whose answers `record.py` took from PostgreSQL.
//!
//! The first row of a result is its columns' names and types.

use std::ops::Deref;
use std::path::Path;

use bytes::Buf;
use datafusion::sql::sqlparser::dialect::PostgreSqlDialect;
use datafusion::sql::sqlparser::keywords::Keyword::{GROUP, LIMIT, ORDER, SELECT, WHERE};
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};
use itertools::Itertools;
use sqllogictest::{DB, DBOutput, DefaultColumnType, Runner};
use tokio_postgres::types::Type;

use crate::harness::{Process, Server};
use crate::raw::{Raw, cells, summary};

struct Session {
    raw: Raw,
    extended: bool,
    /// Whether each query is first run with other literals, whose plans are then in the cache.
    warm: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}: {1}")]
struct Failure(String, String);

impl DB for Session {
    type Error = Failure;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Failure> {
        let changes_rows = ["INSERT ", "UPDATE ", "DELETE "]
            .iter()
            .any(|word| sql.contains(word));
        if self.warm
            && !changes_rows
            && ["SELECT", "select", "WITH"]
                .iter()
                .any(|word| sql.starts_with(word))
        {
            for other in [true, false].map(|all| with_other_literals(sql, all)) {
                // Another literal may well be an error.
                let _ = self.answer(&other);
            }
        }
        self.answer(sql)
    }

    fn engine_name(&self) -> &str {
        "orthant"
    }

    fn error_sql_state(failure: &Failure) -> Option<String> {
        Some(failure.0.clone())
    }
}

impl Session {
    fn answer(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Failure> {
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
}

/// `sql` with a change to `all` of its literals, or else to those in its `WHERE` clauses.
fn with_other_literals(sql: &str, all: bool) -> String {
    let tokens = Tokenizer::new(&PostgreSqlDialect {}, sql)
        .with_unescape(false)
        .tokenize();
    let mut in_where = false;
    let change = |mut token: Token| {
        match &mut token {
            Token::Word(word) if word.keyword == WHERE => in_where = true,
            Token::Word(word) if [GROUP, ORDER, LIMIT, SELECT].contains(&word.keyword) => {
                in_where = false
            }
            Token::Number(text, _) | Token::SingleQuotedString(text) if all || in_where => {
                match text.bytes().take_while(u8::is_ascii_digit).count() {
                    0 => text.push('x'),
                    end => text.replace_range(
                        end - 1..end,
                        if text[..end].ends_with('1') { "2" } else { "1" },
                    ),
                }
            }
            _ => {}
        }
        token
    };
    tokens.into_iter().flatten().map(change).join("")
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
fn run_scripts(routing: &str, extended: bool, warm: bool) {
    run_scripts_on(Server::start, routing, extended, warm);
}

fn run_scripts_on<S: Deref<Target = Process>>(
    start: impl Fn() -> S,
    routing: &str,
    extended: bool,
    warm: bool,
) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/scripts");
    let paths = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let scripts = paths
        .filter(|path| path.extension().is_some_and(|ext| ext == "slt"))
        .collect_vec();
    assert!(!scripts.is_empty());
    let (mut failures, mut hits) = (Vec::new(), 0);
    for script in scripts {
        let server = start();
        let mut runner = Runner::new(|| {
            let raw = Raw::login(&server);
            let mut session = Session {
                raw,
                extended,
                warm,
            };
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
        let mut session = Session {
            raw: Raw::login(&server),
            extended,
            warm,
        };
        let Ok(DBOutput::Rows { rows, .. }) =
            session.answer("SELECT coalesce(sum(hits), 0) FROM orthant.cubes")
        else {
            panic!("the hits cannot be read");
        };
        hits += rows[1][0].parse::<u32>().unwrap();
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(
        if routing == "off" {
            hits == 0
        } else {
            hits >= 25
        },
        "{hits} reads of cuboids"
    );
}

#[test]
fn simple_protocol_with_routing() {
    run_scripts("auto", false, false);
}

#[test]
fn simple_protocol_without_routing() {
    run_scripts("off", false, false);
}

#[test]
fn extended_protocol_with_routing() {
    run_scripts("auto", true, false);
}

#[test]
fn extended_protocol_without_routing() {
    run_scripts("off", true, false);
}

#[test]
fn simple_protocol_after_other_literals() {
    run_scripts("auto", false, true);
}

#[test]
fn extended_protocol_after_other_literals() {
    run_scripts("auto", true, true);
}

#[cfg(feature = "cluster")]
#[test]
fn on_a_cluster_without_routing() {
    run_scripts_on(|| crate::cluster::Fleet::start(1), "off", false, false);
}
