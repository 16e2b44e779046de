//! Transactions that change the same table.

use std::time::Duration;

use futures::future::join_all;
use tokio_postgres::NoTls;

use crate::harness::{Client, Server};
use crate::tables::assert_refused;

const ROWS: &str = "SELECT id, n FROM t ORDER BY id";

async fn two_sessions(server: &Server) -> (Client, Client) {
    let first = server.connect().await;
    first
        .run("CREATE TABLE t (id int, n int); INSERT INTO t VALUES (1, 0), (2, 0)")
        .await;
    first
        .run("CREATE TABLE k (id int PRIMARY KEY, n int)")
        .await;
    (first, server.connect().await)
}

/// Asserts that `sql` waits, by letting it time out.
async fn assert_waits(client: &Client, sql: &str) {
    client.run("SET statement_timeout = 50").await;
    assert_refused(client, &[(sql, "57014")]).await;
    client.run("RESET statement_timeout").await;
}

/// Runs `sql` once a statement that was sent before has had a chance to start waiting.
async fn run_later(client: &Client, sql: &str) {
    tokio::time::sleep(Duration::from_millis(50)).await;
    client.run(sql).await;
}

#[tokio::test]
async fn no_update_is_lost_and_none_fails() {
    let server = Server::start();
    let (client, _) = two_sessions(&server).await;
    let count = async || {
        let client = server.connect().await;
        for _ in 0..10 {
            client
                .run("BEGIN; UPDATE t SET n = n + 1 WHERE id = 1")
                .await;
            client
                .run("INSERT INTO t VALUES (3, 0); DELETE FROM t WHERE id = 3; COMMIT")
                .await;
            client
                .run("INSERT INTO k VALUES (1, 1) ON CONFLICT (id) DO UPDATE SET n = k.n + 1")
                .await;
        }
    };
    join_all((0..4).map(|_| count())).await;
    assert_eq!(client.rows(ROWS).await, ["1|40", "2|0"]);
    assert_eq!(client.rows("SELECT * FROM k").await, ["1|40"]);
}

#[tokio::test]
async fn only_those_that_replace_rows_or_check_keys_wait() {
    let server = Server::start();
    let (one, other) = two_sessions(&server).await;
    one.run("BEGIN; UPDATE t SET n = 1; INSERT INTO k VALUES (1)")
        .await;
    for sql in [
        "UPDATE t SET n = 2",
        "DELETE FROM t",
        "TRUNCATE t",
        "ALTER TABLE t ADD COLUMN c int DEFAULT 1",
        "ALTER TABLE t ADD PRIMARY KEY (id)",
        "INSERT INTO k VALUES (2)",
        "COPY k FROM STDIN",
    ] {
        assert_waits(&other, sql).await;
    }
    other.run("INSERT INTO t VALUES (3, 0)").await;
    assert_eq!(other.rows(ROWS).await, ["1|0", "2|0", "3|0"]);
    one.run("COMMIT").await;
    other.run("UPDATE t SET n = n + 10").await;
    assert_eq!(other.rows(ROWS).await, ["1|11", "2|11", "3|10"]);
}

#[tokio::test]
async fn a_wait_can_be_canceled() {
    let server = Server::start();
    let (one, other) = two_sessions(&server).await;
    one.run("BEGIN; DELETE FROM t").await;
    let cancel = async {
        loop {
            other.cancel_token().cancel_query(NoTls).await.unwrap();
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::select! {
        () = assert_refused(&other, &[("DELETE FROM t", "57014")]) => {}
        () = cancel => {}
    }
}

#[tokio::test]
async fn a_lock_ends_with_its_savepoint_its_error_or_its_session() {
    let server = Server::start();
    let (one, other) = two_sessions(&server).await;
    one.run("BEGIN; INSERT INTO k VALUES (1); SAVEPOINT s; DELETE FROM t; ROLLBACK TO s")
        .await;
    other.run("UPDATE t SET n = n + 1").await;
    one.error("DELETE FROM t; SELECT 1 / 0").await;
    other.run("UPDATE t SET n = n + 1").await;
    assert_waits(&other, "INSERT INTO k VALUES (1)").await;
    drop(one);
    other.run("INSERT INTO k VALUES (1)").await;
    assert_eq!(other.rows(ROWS).await, ["1|2", "2|2"]);
}

#[tokio::test]
async fn one_side_of_a_deadlock_fails_and_the_other_goes_on() {
    let server = Server::start();
    let (one, other) = two_sessions(&server).await;
    one.run("BEGIN; UPDATE t SET n = 1").await;
    other.run("BEGIN; DELETE FROM k").await;
    let (a, b) = tokio::join!(
        one.try_rows("DELETE FROM k"),
        other.try_rows("DELETE FROM t")
    );
    let errors: Vec<_> = [a, b].into_iter().filter_map(Result::err).collect();
    assert_eq!(errors.len(), 1);
    assert_eq!(errors[0].code().code(), "40P01");
}

#[tokio::test]
async fn a_waiter_acts_on_what_the_holder_committed() {
    let server = Server::start();
    let (one, other) = two_sessions(&server).await;
    one.run("BEGIN; INSERT INTO k VALUES (1)").await;
    let duplicate = [("INSERT INTO k VALUES (1)", "23505")];
    tokio::join!(
        assert_refused(&other, &duplicate),
        run_later(&one, "COMMIT")
    );

    one.run("BEGIN; DELETE FROM t; ALTER TABLE t RENAME TO old; CREATE TABLE t AS SELECT 7 AS id, 0 AS n").await;
    tokio::join!(other.run("UPDATE t SET n = 5"), run_later(&one, "COMMIT"));
    assert_eq!(other.rows(ROWS).await, ["7|5"]);
}

#[tokio::test]
async fn repeatable_read_fails_rather_than_overlook_a_commit() {
    let server = Server::start();
    let (one, other) = two_sessions(&server).await;
    for (theirs, ours, state) in [
        ("UPDATE t SET n = 1", "UPDATE t SET n = 2", "40001"),
        (
            "INSERT INTO k VALUES (1)",
            "INSERT INTO k VALUES (1)",
            "23505",
        ),
        (
            "INSERT INTO k VALUES (2)",
            "INSERT INTO k VALUES (2) ON CONFLICT DO NOTHING",
            "40001",
        ),
        (
            "INSERT INTO k VALUES (3)",
            "UPDATE k SET id = 3 WHERE id = 1",
            "23505",
        ),
    ] {
        one.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
            .await;
        other.run(theirs).await;
        assert_refused(&one, &[(ours, state)]).await;
        one.run("ROLLBACK").await;
    }
    one.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        .await;
    other.run("INSERT INTO t VALUES (3, 3)").await;
    one.run("UPDATE t SET n = 9; COMMIT").await;
    assert_eq!(one.rows(ROWS).await, ["1|9", "2|9", "3|3"]);
}

#[tokio::test]
async fn a_new_key_and_an_unchecked_insert_do_not_both_commit() {
    let server = Server::start();
    let (one, other) = two_sessions(&server).await;
    for (first, second) in [
        (
            "ALTER TABLE t ADD UNIQUE (id)",
            "INSERT INTO t VALUES (1, 1)",
        ),
        (
            "INSERT INTO t VALUES (1, 1)",
            "ALTER TABLE t ADD UNIQUE (id, n)",
        ),
    ] {
        one.run(&format!("BEGIN; {first}")).await;
        other.run(second).await;
        assert_refused(&one, &[("COMMIT", "40001")]).await;
    }
}

#[tokio::test]
async fn an_old_snapshot_makes_no_write_seem_needless() {
    let server = Server::start();
    let (first, second) = two_sessions(&server).await;
    for (theirs, ours) in [
        ("UPDATE k SET n = 50", "UPDATE k SET n = 1"),
        (
            "DELETE FROM k",
            "INSERT INTO k VALUES (1, 1) ON CONFLICT (id) DO UPDATE SET n = excluded.n",
        ),
        (
            "DELETE FROM k",
            "INSERT INTO k VALUES (1, 1) ON CONFLICT DO NOTHING",
        ),
        ("INSERT INTO k VALUES (7, 7)", "TRUNCATE k"),
    ] {
        first.run("TRUNCATE k; INSERT INTO k VALUES (1, 1)").await;
        first
            .run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT * FROM k")
            .await;
        second.run(theirs).await;
        assert_refused(&first, &[(ours, "40001")]).await;
        first.run("ROLLBACK").await;
    }
}
