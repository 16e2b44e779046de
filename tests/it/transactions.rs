//! Transactions, and the settings that they scope.

use crate::harness::{Client, Server};
use crate::tables::assert_refused;

const ROWS: &str = "SELECT a FROM t ORDER BY a";

async fn two_sessions(server: &Server) -> (Client, Client) {
    let first = server.connect().await;
    first.run("CREATE TABLE t (a int)").await;
    (first, server.connect().await)
}

#[tokio::test]
async fn changes_are_private_until_they_commit() {
    let server = Server::start();
    let (one, other) = two_sessions(&server).await;
    one.run("BEGIN; INSERT INTO t VALUES (1); CREATE TABLE u (b int)")
        .await;
    other.run("INSERT INTO t VALUES (2)").await;
    assert_eq!(one.rows(ROWS).await, ["1", "2"]);
    assert_eq!(other.rows(ROWS).await, ["2"]);
    assert_refused(&other, &[("SELECT * FROM u", "42P01")]).await;
    one.run("COMMIT; BEGIN; DROP TABLE t; ROLLBACK").await;
    assert_eq!(other.rows(ROWS).await, ["1", "2"]);
}

#[tokio::test]
async fn an_error_undoes_its_message_or_aborts_its_block() {
    let server = Server::start();
    let (client, _) = two_sessions(&server).await;
    client
        .error("INSERT INTO t VALUES (1); COMMIT; INSERT INTO t VALUES (2); SELECT 1 / 0")
        .await;
    client
        .error("BEGIN; INSERT INTO t VALUES (3); SELECT nope")
        .await;
    assert_refused(&client, &[("SELECT 1", "25P02"), ("SAVEPOINT s", "25P02")]).await;
    client.run("COMMIT").await;
    assert_eq!(client.rows(ROWS).await, ["1"]);
}

#[tokio::test]
async fn a_savepoint_keeps_what_came_before_it() {
    let server = Server::start();
    let (client, _) = two_sessions(&server).await;
    assert_refused(&client, &[("SAVEPOINT s", "25P01")]).await;
    client.run("BEGIN; INSERT INTO t VALUES (1); SAVEPOINT s; INSERT INTO t VALUES (2); SAVEPOINT later").await;
    client
        .error("INSERT INTO t VALUES (3); INSERT INTO t VALUES ('x')")
        .await;
    client.run("ROLLBACK TO s; DROP TABLE t").await;
    assert_refused(&client, &[("RELEASE later", "3B001")]).await;
    client
        .run("ROLLBACK TO SAVEPOINT s; INSERT INTO t VALUES (4); RELEASE s; COMMIT")
        .await;
    assert_eq!(client.rows(ROWS).await, ["1", "4"]);
}

#[tokio::test]
async fn stricter_levels_keep_their_first_snapshot() {
    let server = Server::start();
    let (one, other) = two_sessions(&server).await;
    one.run("BEGIN ISOLATION LEVEL REPEATABLE READ").await;
    other.run("INSERT INTO t VALUES (1)").await;
    assert_eq!(one.rows(ROWS).await, ["1"]);
    other.run("INSERT INTO t VALUES (2)").await;
    assert_eq!(one.rows(ROWS).await, ["1"]);
    one.run("INSERT INTO t VALUES (3); COMMIT").await;

    one.run("BEGIN ISOLATION LEVEL SERIALIZABLE; INSERT INTO t SELECT max(a) + 1 FROM t")
        .await;
    other.run("INSERT INTO t VALUES (4)").await;
    assert_refused(&one, &[("COMMIT", "40001")]).await;
    assert_eq!(one.rows(ROWS).await, ["1", "2", "3", "4"]);
}

#[tokio::test]
async fn the_later_of_two_conflicting_transactions_fails() {
    let server = Server::start();
    let (one, other) = two_sessions(&server).await;
    for (first, second) in [
        ("CREATE TABLE u (a int)", "CREATE TABLE u (b int)"),
        ("INSERT INTO u VALUES (1)", "DROP TABLE u"),
        ("DROP TABLE t", "CREATE VIEW v AS SELECT a FROM t"),
    ] {
        one.run(&format!("BEGIN; {first}")).await;
        other.run(second).await;
        assert_refused(&one, &[("COMMIT", "40001")]).await;
    }
}

#[tokio::test]
async fn a_read_only_transaction_writes_nothing() {
    let server = Server::start();
    let (client, _) = two_sessions(&server).await;
    client
        .run("SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY")
        .await;
    let cases = [
        ("INSERT INTO t VALUES (1)", "25006"),
        ("UPDATE t SET a = 1", "25006"),
        ("DELETE FROM t", "25006"),
        ("COPY t FROM STDIN", "25006"),
        ("CREATE TABLE u (a int)", "25006"),
        ("DROP TABLE t", "25006"),
        ("SELECT 1; SET TRANSACTION READ WRITE", "25001"),
    ];
    assert_refused(&client, &cases).await;
    client
        .run("BEGIN READ WRITE; INSERT INTO t VALUES (2); COMMIT")
        .await;
    assert_eq!(client.rows(ROWS).await, ["2"]);
}

#[tokio::test]
async fn a_setting_lasts_as_long_as_its_scope() {
    let server = Server::start();
    let mut config = server.config();
    let client = Client::connect(config.options("-c TimeZone=asia/tokyo"))
        .await
        .unwrap();
    for (sql, zone) in [
        ("", "Asia/Tokyo"),
        ("SET TIME ZONE 'Europe/Paris'", "Europe/Paris"),
        ("BEGIN; SET timezone TO 'UTC'; ROLLBACK", "Europe/Paris"),
        ("BEGIN; SET LOCAL timezone = -5", "Etc/GMT+5"),
        (
            "SAVEPOINT s; SET timezone = 'UTC'; ROLLBACK TO s",
            "Etc/GMT+5",
        ),
        ("COMMIT", "Europe/Paris"),
        ("RESET timezone", "Asia/Tokyo"),
        ("SET timezone = 'UTC'; RESET ALL", "Asia/Tokyo"),
    ] {
        client.run(sql).await;
        assert_eq!(client.rows("SHOW TIME ZONE").await, [zone], "{sql}");
    }
    let noon = "SELECT timestamptz '2024-01-01 12:00+00'";
    assert_eq!(client.rows(noon).await, ["2024-01-01 21:00:00+09"]);
    let cases = [
        ("SET timezone = 'Mars/Olympus'", "22023"),
        ("SET orthant.routing = sometimes", "22023"),
        ("SET orthant.result_cache = sometimes", "22023"),
        ("SET statement_timeout = soon", "22023"),
        ("SET DateStyle = German", "22023"),
        ("SET server_version = '1'", "55P02"),
        ("SET datafusion.runtime.memory_limit = '1T'", "42704"),
    ];
    assert_refused(&client, &cases).await;
}

#[tokio::test]
async fn rows_do_not_miss_a_default_that_is_added_meanwhile() {
    let server = Server::start();
    let (writer, other) = (server.connect().await, server.connect().await);
    other.run("CREATE TABLE t (id int)").await;
    writer.run("BEGIN; INSERT INTO t VALUES (1)").await;
    other.run("ALTER TABLE t ADD n int DEFAULT 6").await;
    assert_eq!(writer.error("SELECT * FROM t").await.code().code(), "40001");
}
