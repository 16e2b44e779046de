//! Managed tables, views and `INSERT`.

use orthant::limits::MAX_INLINED_VIEWS;

use crate::harness::{Client, Server};

/// Asserts that each statement fails with its SQLSTATE.
pub async fn assert_refused(client: &Client, cases: &[(&str, &str)]) {
    for (sql, state) in cases {
        let error = client.error(sql).await;
        assert_eq!(error.code().code(), *state, "{sql}: {error}");
    }
}

#[tokio::test]
async fn every_type_is_read_back_as_it_was_written() {
    let server = Server::start();
    let client = server.connect().await;
    client.run("CREATE TABLE t (a bool, b int2, c int, d int8, e real, f float8, g numeric(6,2), h numeric, i text, j varchar(3), k bytea, l date, m time, n timestamp, o timestamptz)").await;
    client.run(r"INSERT INTO t VALUES (true, -1, 2, -9223372036854775808, 1.5, 'NaN', 1.005, 0.125, 'it''s', 'abc', '\x00ff', DATE '2024-02-29', '01:02:03', '2024-01-01 10:00', '2024-01-01 10:00+02')").await;
    client
        .run("CREATE TABLE u AS SELECT * FROM t; INSERT INTO u SELECT * FROM t")
        .await;
    let row = r"t|-1|2|-9223372036854775808|1.5|NaN|1.01|0.125|it's|abc|\x00ff|2024-02-29|01:02:03|2024-01-01 10:00:00|2024-01-01 08:00:00+00";
    assert_eq!(client.rows("SELECT * FROM u").await, [row, row]);
}

#[tokio::test]
async fn insert_fills_the_named_columns_and_casts_as_an_assignment() {
    let server = Server::start();
    let client = server.connect().await;
    client
        .run("CREATE TABLE t (id int NOT NULL, name text, n int)")
        .await;
    client
        .run("INSERT INTO t (n, id) VALUES (10, 1), (DEFAULT, 2)")
        .await;
    client.run("INSERT INTO t VALUES (3, 'short')").await;
    client
        .run("INSERT INTO t VALUES (2 + 2, DEFAULT, 2.5), ('5', 'x', NULL)")
        .await;
    client.run("INSERT INTO t SELECT max(id) + 1 FROM t").await;
    let plain = "INSERT INTO t VALUES ($1, $2, 7)";
    assert_eq!(client.execute(plain, &[&7, &"p"]).await.unwrap(), 1);
    let planned = "INSERT INTO t VALUES ($1, upper($2), $1 + 1)";
    assert_eq!(client.execute(planned, &[&8, &"q"]).await.unwrap(), 1);
    assert_eq!(
        client.rows("SELECT * FROM t ORDER BY id").await,
        [
            "1|NULL|10",
            "2|NULL|NULL",
            "3|short|NULL",
            "4|NULL|3",
            "5|x|NULL",
            "6|NULL|NULL",
            "7|p|7",
            "8|Q|9"
        ]
    );
}

#[tokio::test]
async fn a_refused_statement_changes_nothing() {
    let server = Server::start();
    let client = server.connect().await;
    client
        .run("CREATE TABLE t (id int NOT NULL, s varchar(2)); CREATE VIEW v AS SELECT id FROM t")
        .await;
    let cases = [
        ("CREATE TABLE t (a int)", "42P07"),
        ("CREATE TABLE v (a int)", "42P07"),
        ("CREATE TABLE u (a int, a int)", "42701"),
        ("CREATE TABLE u (a int REFERENCES t)", "0A000"),
        ("CREATE TABLE u (a int CHECK (a > 0))", "0A000"),
        ("CREATE TABLE u (a int) WITH (fillfactor = 50)", "0A000"),
        ("CREATE UNLOGGED TABLE u (a int)", "0A000"),
        ("CREATE TABLE u (a interval)", "0A000"),
        ("CREATE TABLE u AS SELECT 1 / 0 AS a", "22012"),
        ("SELECT * FROM u", "42P01"),
        ("INSERT INTO t VALUES (1), (NULL)", "23502"),
        ("INSERT INTO t (s) SELECT 'a'", "23502"),
        ("INSERT INTO t VALUES (1, 'abc')", "22001"),
        ("INSERT INTO t SELECT 1, 'ab' || 'c'", "22001"),
        ("INSERT INTO t VALUES (2147483648)", "22003"),
        ("INSERT INTO t VALUES ('one')", "22P02"),
        ("INSERT INTO t VALUES (1, 'a', 2)", "42601"),
        ("INSERT INTO t (id, s) VALUES (1)", "42601"),
        ("INSERT INTO t (nope) VALUES (1)", "42703"),
        ("INSERT INTO v VALUES (1)", "42809"),
        ("DELETE FROM v", "42809"),
        ("DROP VIEW t", "42809"),
        ("DROP TABLE u", "42P01"),
    ];
    assert_refused(&client, &cases).await;
    assert_eq!(client.rows("SELECT count(*) FROM t").await, ["0"]);
}

#[tokio::test]
async fn if_exists_and_if_not_exists_skip_with_a_notice() {
    let server = Server::start();
    let mut client = server.connect().await;
    client.run("CREATE TABLE t AS SELECT 1 AS a").await;
    client
        .run("CREATE TABLE IF NOT EXISTS t AS SELECT 2 AS a; DROP TABLE IF EXISTS u")
        .await;
    assert_eq!(client.rows("SELECT a FROM t").await, ["1"]);
    assert_eq!(
        client.notices(),
        [
            "relation \"t\" already exists, skipping",
            "table \"u\" does not exist, skipping"
        ]
    );
}

#[tokio::test]
async fn a_view_follows_its_tables_and_holds_them_in_place() {
    let server = Server::start();
    let client = server.connect().await;
    client.run("CREATE TABLE t (a int); CREATE VIEW v (b) AS SELECT a + 1 FROM t; CREATE VIEW w AS SELECT * FROM v").await;
    client.run("INSERT INTO t VALUES (1)").await;
    assert_eq!(client.rows("SELECT w.b FROM w").await, ["2"]);
    client
        .run("CREATE OR REPLACE VIEW v AS SELECT a * 10 AS b FROM t")
        .await;
    assert_eq!(client.rows("SELECT b FROM w").await, ["10"]);
    let cases = [
        ("CREATE VIEW v AS SELECT 1 AS b", "42P07"),
        ("CREATE OR REPLACE VIEW v AS SELECT 'x' AS b", "42P16"),
        ("CREATE OR REPLACE VIEW v AS SELECT b FROM w", "42P17"),
        ("DROP VIEW v", "2BP01"),
    ];
    assert_refused(&client, &cases).await;

    let error = client.error("DROP TABLE t").await;
    assert!(error.message().contains("view \"v\""), "{error}");
    assert!(error.hint().unwrap().contains("CASCADE"), "{error}");
    client
        .run("BEGIN; DROP VIEW v, w; ROLLBACK; DROP TABLE t CASCADE")
        .await;
    assert_refused(&client, &[("SELECT * FROM w", "42P01")]).await;
}

#[tokio::test]
async fn a_prepared_query_is_refused_once_its_result_type_changes() {
    let server = Server::start();
    let client = server.connect().await;
    client.run("CREATE TABLE t AS SELECT 1 AS a").await;
    let statement = client.prepare("SELECT a FROM t").await.unwrap();
    client
        .run("DROP TABLE t; CREATE TABLE t AS SELECT 'text' AS a")
        .await;
    let error = client.query(&statement, &[]).await.unwrap_err();
    assert_eq!(error.code().unwrap().code(), "0A000");
}

#[tokio::test]
async fn views_nest_only_so_far() {
    let server = Server::start();
    let client = server.connect().await;
    let create = |n: usize| format!("CREATE VIEW v{n} AS SELECT a + 1 AS a FROM v{}", n - 1);
    client.run("CREATE VIEW v0 AS SELECT 0 AS a").await;
    for n in 1..=MAX_INLINED_VIEWS {
        client.run(&create(n)).await;
    }
    let deepest = format!("SELECT a FROM v{MAX_INLINED_VIEWS}");
    assert_eq!(client.rows(&deepest).await, [MAX_INLINED_VIEWS.to_string()]);
    assert_refused(&client, &[(&create(MAX_INLINED_VIEWS + 1), "54001")]).await;
}
