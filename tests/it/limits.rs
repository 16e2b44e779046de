//! Large input works, and what is past a limit fails alone. `benches/run --only limits` tries the rest.

use std::time::Duration;

use itertools::Itertools;
use orthant::limits::{
    HEAVY_QUERIES_PER_CORE, INSERT_LOT_BYTES, MAX_PORTALS, MAX_SETTING_BYTES, MAX_SQL_TOKENS,
};

use crate::harness::Server;
use crate::raw::Raw;

#[tokio::test]
async fn a_long_insert_is_one_statement() {
    let server = Server::start();
    let client = server.connect().await;
    client
        .run("CREATE TABLE t (n int PRIMARY KEY, s text DEFAULT 'd')")
        .await;
    let count = INSERT_LOT_BYTES / 5;
    let row = |n: usize| match n % 10_000 {
        0 => format!("({n} + 0, DEFAULT) /* ), ( */"),
        1 => format!(r"({n}, E'\'),(;')"),
        _ => format!("({n}, '),(')"),
    };
    let rows = (0..count).map(row).join(",\n");
    client
        .fails("22P02", &format!("INSERT INTO t VALUES {rows}, ('x', '')"))
        .await;
    client
        .fails("42601", &format!("INSERT INTO t VALUES {rows}, (1 2)"))
        .await;
    let upsert =
        format!("INSERT INTO t VALUES {rows}, (0, '') ON CONFLICT (n) DO UPDATE SET s = ''");
    client.fails("21000", &upsert).await;
    let returned = client
        .rows(&format!(
            "BEGIN; INSERT INTO t (n, s) VALUES {rows} RETURNING n; COMMIT"
        ))
        .await;
    assert_eq!(returned, (0..count).map(|n| n.to_string()).collect_vec());
    let kinds = client
        .rows("SELECT s, count(*) FROM t GROUP BY 1 ORDER BY 1")
        .await;
    assert_eq!(kinds, ["'),(;|3", &format!("),(|{}", count - 6), "d|3"]);
}

#[tokio::test]
async fn a_refusal_names_its_limit_and_the_session_goes_on() {
    let server = Server::start_with(&["--memory-limit", "64MiB"]);
    let client = server.connect().await;
    let long = "1,".repeat(MAX_SQL_TOKENS / 2);
    let cursors = (0..=MAX_PORTALS)
        .map(|at| format!("DECLARE c{at} CURSOR FOR SELECT 1"))
        .join(";");
    for (sql, code, named) in [
        (format!("SELECT 1 IN ({long} 1)"), "54001", "500000"),
        (format!("SELECT '{long} 1'::regclass"), "54001", "500000"),
        (cursors, "54000", "1000 cursors"),
        (
            format!("SET app.a = '{}'", "x".repeat(MAX_SETTING_BYTES)),
            "54000",
            "262144",
        ),
        (
            "SELECT replace(repeat('a', 100000), 'a', repeat('b', 100000))".into(),
            "54000",
            "67108864",
        ),
        (
            "SELECT repeat('a', 100000) || n FROM generate_series(1, 9000) n".into(),
            "54000",
            "268435456",
        ),
        (
            "SELECT count(*) OVER () FROM generate_series(1, 100000000)".into(),
            "53200",
            "a window function",
        ),
    ] {
        let error = client.error(&sql).await;
        assert_eq!(error.code().code(), code, "{error}");
        assert!(format!("{error:?}").contains(named), "{error:?}");
    }
    assert_eq!(
        client
            .rows("SELECT count(*) OVER () FROM generate_series(1, 2)")
            .await,
        ["2", "2"]
    );
}

#[tokio::test]
async fn endless_work_heeds_a_timeout() {
    let server = Server::start();
    let client = server.connect().await;
    client
        .run("CREATE TABLE t AS SELECT generate_series(1, 1000) AS n")
        .await;
    client.run("SET statement_timeout = 100").await;
    // More of them than there are slots, each of which would otherwise keep its own.
    for _ in 0..3 * std::thread::available_parallelism().unwrap().get() {
        client
            .fails(
                "57014",
                "SELECT sum(a.n + b.n + c.n + d.n) FROM t a, t b, t c, t d",
            )
            .await;
    }
    let endless =
        "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT count(*) FROM r";
    client.fails("57014", endless).await;
    client.run("RESET statement_timeout").await;
    assert_eq!(
        client
            .rows("SELECT count(*) FROM t a, t b WHERE a.n < b.n")
            .await,
        ["499500"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_that_stalls_loses_its_locks() {
    let server = Server::start();
    let other = server.connect().await;
    other.run("CREATE TABLE t AS SELECT 1 AS n").await;
    let stalls: [fn(&mut Raw) -> &mut Raw; 4] = [
        |raw| raw.query("SELECT repeat('x', 1000) FROM generate_series(1, 1000000)"),
        |raw| raw.write(b"Q\0\0\x01\0SELECT"),
        |raw| raw.query("SET idle_in_transaction_session_timeout = 100; COPY t FROM STDIN"),
        |raw| {
            raw.query("SET idle_in_transaction_session_timeout = 100; COMMIT")
                .run("UPDATE t SET n = 2")
        },
    ];
    for stall in stalls {
        let mut raw = Raw::login(&server);
        raw.query("SET orthant.client_timeout = 100; BEGIN; UPDATE t SET n = 2")
            .replies();
        stall(&mut raw);
        let update = tokio::time::timeout(
            Duration::from_secs(30),
            other.rows("UPDATE t SET n = 1 RETURNING n"),
        );
        assert_eq!(update.await.unwrap(), ["1"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cursor_that_times_out_gives_up_its_turn() {
    let server = Server::start();
    let client = server.connect().await;
    client
        .run("CREATE TABLE t AS SELECT generate_series(1, 1000) AS n")
        .await;
    let mut idle = Vec::new();
    for _ in 0..HEAVY_QUERIES_PER_CORE * std::thread::available_parallelism().unwrap().get() {
        let other = server.connect().await;
        other.run("BEGIN; DECLARE c CURSOR FOR SELECT sum(a.n + b.n + c.n + d.n) FROM t a, t b, t c, t d").await;
        other.run("SET statement_timeout = 100").await;
        other.fails("57014", "FETCH c").await;
        idle.push(other);
    }
    client.run("SET statement_timeout = '1min'").await;
    let pairs = "SELECT count(*) FROM t a, t b WHERE a.n < b.n";
    assert_eq!(client.rows(pairs).await, ["499500"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_that_is_still_sending_gets_the_refusal() {
    let server = Server::start();
    let mut raw = Raw::login(&server);
    raw.write(b"Q\x7f\0\0\0").write(&vec![b' '; 32 << 20]);
    assert_eq!(raw.replies(), "E(08P01)");
}
