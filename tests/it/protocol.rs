//! The simple and extended protocols, COPY and cancellation, message by message.

use std::time::Duration;

use tokio_postgres::NoTls;
use tokio_postgres::types::Type;

use crate::harness::{Server, from_server};
use crate::raw::Raw;

const THREE_ROWS: &str = "SELECT * FROM (VALUES (1), (2), (3)) AS v (n)";
const ENDLESS: &str = "SELECT * FROM generate_series(1, 1000000000000)";

#[test]
fn a_simple_query_is_one_transaction() {
    let server = Server::start();
    let mut raw = Raw::login(&server);
    assert_eq!(raw.query(" ; -- nothing").replies(), "I Z(I)");
    assert_eq!(
        raw.query("CREATE TABLE t (n int); SELECT 1, NULL, ''")
            .replies(),
        "C(CREATE TABLE) T D(1|NULL|) C(SELECT 1) Z(I)"
    );
    assert_eq!(
        raw.query("INSERT INTO t VALUES (1); SELECT missing; SELECT 2")
            .replies(),
        "C(INSERT 0 1) E(42703) Z(I)"
    );
    assert_eq!(raw.query("SELECT * FROM t").replies(), "T C(SELECT 0) Z(I)");
    assert_eq!(raw.query("BEGIN").replies(), "C(BEGIN) Z(T)");
    assert_eq!(raw.query("SELEC").replies(), "E(42601) Z(E)");
    assert_eq!(raw.query("COMMIT").replies(), "C(ROLLBACK) Z(I)");
}

#[test]
fn settings_and_notices_are_reported() {
    let server = Server::start();
    let mut raw = Raw::login(&server);
    assert_eq!(
        raw.query("SET timezone = 'Asia/Tokyo'").replies(),
        "C(SET) S(TimeZone=Asia/Tokyo) Z(I)"
    );
    assert_eq!(
        raw.query("DROP TABLE IF EXISTS t").replies(),
        "N(00000) C(DROP TABLE) Z(I)"
    );
}

#[test]
fn an_error_skips_to_sync_and_undoes_the_pipeline() {
    let server = Server::start();
    let mut raw = Raw::login(&server);
    raw.query("CREATE TABLE t (n int)").replies();
    raw.run("INSERT INTO t VALUES (1)")
        .run("SELECT missing")
        .run("INSERT INTO t VALUES (2)")
        .sync();
    raw.run("SELECT count(*) FROM t").run("").sync();
    assert_eq!(raw.replies(), "1 2 C(INSERT 0 1) E(42703) Z(I)");
    assert_eq!(raw.replies(), "1 2 D(0) C(SELECT 1) 1 2 I Z(I)");
}

#[test]
fn portals_suspend_and_last_until_their_transaction_ends() {
    let server = Server::start();
    let mut raw = Raw::login(&server);
    raw.query("BEGIN").replies();
    raw.parse("s", THREE_ROWS, &[])
        .bind("a", "s", &[], [0, 0])
        .bind("b", "s", &[], [0, 0]);
    assert_eq!(
        raw.execute("a", 2).execute("b", 1).sync().replies(),
        "1 2 2 D(1) D(2) s D(1) s Z(T)"
    );
    assert_eq!(
        raw.execute("a", 2).execute("a", 2).sync().replies(),
        "D(3) C(SELECT 1) C(SELECT 0) Z(T)"
    );
    raw.query("COMMIT; BEGIN").replies();
    assert_eq!(raw.execute("b", 1).sync().replies(), "E(34000) Z(E)");
}

#[test]
fn statements_are_named_described_and_closed() {
    let server = Server::start();
    let mut raw = Raw::login(&server);
    raw.parse("s", "SELECT $1::int + 1", &[]).send(b'H', b"");
    assert_eq!(raw.receive().unwrap().0, b'1');
    assert_eq!(raw.send(b'D', b"Ss\0").sync().replies(), "t T Z(I)");
    assert_eq!(
        raw.parse("s", "SELECT 1", &[]).sync().replies(),
        "E(42P05) Z(I)"
    );
    assert_eq!(
        raw.bind("", "s", &[], [0, 0]).sync().replies(),
        "E(08P01) Z(I)"
    );
    assert_eq!(
        raw.bind("", "s", &[b"41"], [0, 0])
            .execute("", 0)
            .sync()
            .replies(),
        "2 D(42) C(SELECT 1) Z(I)"
    );
    assert_eq!(
        raw.send(b'C', b"Ss\0")
            .bind("", "s", &[b"1"], [0, 0])
            .sync()
            .replies(),
        "3 E(26000) Z(I)"
    );
    assert_eq!(
        raw.parse("", "SELECT 1; SELECT 2", &[]).sync().replies(),
        "E(42601) Z(I)"
    );
}

#[tokio::test]
async fn descriptions_carry_modifiers_and_stay_true() {
    let server = Server::start();
    let client = server.connect().await;
    client
        .run("CREATE TABLE t (price numeric(12,2), code varchar(3))")
        .await;
    let statement = client.prepare("SELECT * FROM t").await.unwrap();
    let described: Vec<_> = statement
        .columns()
        .iter()
        .map(|column| (column.type_().clone(), column.type_modifier()))
        .collect();
    assert_eq!(
        described,
        [(Type::NUMERIC, (12 << 16) + 2 + 4), (Type::VARCHAR, 3 + 4)]
    );

    client
        .run("DROP TABLE t; CREATE TABLE t (price float8, code int)")
        .await;
    let error = from_server(client.query(&statement, &[]).await.unwrap_err());
    assert_eq!(error.code().code(), "0A000");
}

#[test]
fn malformed_messages_are_refused() {
    let server = Server::start();
    let mut raw = Raw::login(&server);
    assert_eq!(
        raw.send(b'Q', b"SELECT '\xff'\0").replies(),
        "E(22021) Z(I)"
    );
    assert_eq!(raw.send(b'Q', b"SELECT 1").replies(), "E(08P01) Z(I)");
    assert_eq!(
        raw.send(b'B', b"\0\0\0\0\0\x01\0\0\0\x09x")
            .sync()
            .replies(),
        "E(08P01) Z(I)"
    );
    assert_eq!(raw.query("SELECT 1").replies(), "T D(1) C(SELECT 1) Z(I)");
    assert_eq!(raw.send(b'?', b"").replies(), "E(08P01)");
    assert_eq!(
        Raw::login(&server).write(b"Q\x7f\0\0\0").replies(),
        "E(08P01)"
    );
}

#[test]
fn a_failed_copy_adds_nothing() {
    let server = Server::start();
    let mut raw = Raw::login(&server);
    raw.query("CREATE TABLE t (n int)").replies();
    let mut copy = |chunks: &[&[u8]], end: u8, reason: &[u8]| {
        raw.query("COPY t FROM STDIN");
        for chunk in chunks {
            raw.send(b'd', chunk);
        }
        raw.send(end, reason).replies()
    };
    assert_eq!(copy(&[b"1\n2", b"0\n"], b'c', b""), "G C(COPY 2) Z(I)");
    assert_eq!(copy(&[b"3\nx\n", b"4\n"], b'c', b""), "G E(22P02) Z(I)");
    assert_eq!(
        copy(&[b"5\n"], b'f', b"changed my mind\0"),
        "G E(57014) Z(I)"
    );
    assert_eq!(
        raw.query("SELECT sum(n) FROM t").replies(),
        "T D(21) C(SELECT 1) Z(I)"
    );
}

#[tokio::test]
async fn a_driver_copies_in_and_reads_back_a_large_result() {
    let server = Server::start();
    let mut client = server.connect().await;
    client
        .run("CREATE TABLE IF NOT EXISTS t (n int); CREATE TABLE IF NOT EXISTS t (n int)")
        .await;
    assert_eq!(client.notices().len(), 1);
    let lines: Vec<_> = (0..50_000).map(|n| n.to_string()).collect();
    assert_eq!(
        client
            .copy_in("COPY t FROM STDIN", lines.join("\n"))
            .await
            .unwrap(),
        50_000
    );
    assert_eq!(client.rows("SELECT n FROM t ORDER BY n").await, lines);
}

/// Sends a cancel request, and waits until the server has dealt with it.
fn cancel(server: &Server, key: &[u8]) {
    assert_eq!(Raw::open(server).packet(80877102, key).replies(), "");
}

#[test]
fn an_endless_result_streams_until_canceled() {
    let server = Server::start();
    let mut raw = Raw::login(&server);
    raw.run(ENDLESS).sync();
    let tags = [(); 3].map(|()| raw.receive().unwrap().0);
    assert_eq!(&tags, b"12D");
    cancel(&server, &raw.cancel_key);
    assert!(raw.replies().ends_with("E(57014) Z(I)"));
}

#[test]
fn cancel_needs_the_right_key_and_a_running_statement() {
    let server = Server::start();
    let mut raw = Raw::login(&server);
    let (key, mut wrong_key) = (raw.cancel_key.clone(), raw.cancel_key.clone());
    wrong_key[7] ^= 1;
    cancel(&server, &key);
    assert_eq!(
        raw.query("CREATE TABLE t (n int)").replies(),
        "C(CREATE TABLE) Z(I)"
    );

    assert_eq!(raw.query("COPY t FROM STDIN").receive().unwrap().0, b'G');
    cancel(&server, &wrong_key);
    assert_eq!(raw.send(b'c', b"").replies(), "C(COPY 0) Z(I)");

    assert_eq!(raw.query("COPY t FROM STDIN").receive().unwrap().0, b'G');
    cancel(&server, &key);
    assert_eq!(raw.replies(), "E(57014) Z(I)");
}

#[test]
fn sql_deallocates_the_protocols_statements() {
    let server = Server::start();
    let mut raw = Raw::login(&server);
    raw.parse("a", "SELECT 1", &[])
        .parse("b", "SELECT 2", &[])
        .sync()
        .replies();
    assert_eq!(
        raw.query("DEALLOCATE a; DEALLOCATE a").replies(),
        "C(DEALLOCATE) E(26000) Z(I)"
    );
    assert_eq!(raw.query("DISCARD ALL").replies(), "C(DISCARD ALL) Z(I)");
    assert_eq!(
        raw.bind("", "b", &[], [0, 0]).sync().replies(),
        "E(26000) Z(I)"
    );
}

#[tokio::test]
async fn cancel_stops_a_statement_that_has_sent_nothing() {
    let server = Server::start();
    let client = server.connect().await;
    let sql = format!("SELECT max(n) FROM ({ENDLESS}) AS series (n)");
    let keep_canceling = async {
        loop {
            tokio::time::sleep(Duration::from_millis(100)).await;
            client.cancel_token().cancel_query(NoTls).await.unwrap();
        }
    };
    let error = tokio::select! {
        error = client.error(&sql) => error,
        () = keep_canceling => unreachable!(),
    };
    assert_eq!(error.code().code(), "57014");
}
