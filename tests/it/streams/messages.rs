//! From messages to rows, rejects and segments.

use super::cluster::producer_config;
use super::{Cluster, STATE, TABLE, streaming};
use crate::harness::Server;

const COUNTS: &str = "SELECT row_count, rejected FROM orthant.streams";

#[tokio::test]
async fn values_and_defaults() {
    let cluster = Cluster::new(1, 1);
    let setup = "SET timezone = 'Europe/Oslo';
        CREATE TABLE events (id int, store_id int NOT NULL DEFAULT 7, note text DEFAULT 'none',
            amount numeric(30,2), at timestamptz, extra json, seen timestamptz DEFAULT now())";
    let (_server, client) = streaming(&cluster, setup).await;
    cluster.send(&[
        r#"{"id":1,"storeId":2,"note":"a\n\u00e9","amount":1234567890123456789012.345,"at":"2026-01-01 12:00","extra":{"k":[1]},"other":0}"#,
        "{\n  \"id\": \"2\",\n  \"note\": null\n}\n",
        r#"{"id":3,"at":"2026-01-01T12:00:00Z"}"#,
    ]);
    let all = "SELECT id, store_id, note, amount, at, extra, seen <= now() FROM events ORDER BY id";
    let rows = [
        "1|2|a\né|1234567890123456789012.35|2026-01-01 12:00:00+01|{\"k\":[1]}|t",
        "2|7|NULL|NULL|NULL|NULL|t",
        "3|7|none|NULL|2026-01-01 13:00:00+01|NULL|t",
    ];
    client.awaits(all, &rows).await;
}

#[tokio::test]
async fn each_bad_message_is_rejected_with_its_reason() {
    let cluster = Cluster::new(1, 1);
    let long = format!(r#"{{"id":9,"note":"{}"}}"#, "x".repeat(4 << 20));
    let messages: [(Option<&[u8]>, &str); 15] = [
        (Some(br#"{"id":1}"#), ""),
        (
            Some(br#"{"id":2,"note":"cut"#),
            "22P04|the message is not one JSON object",
        ),
        (
            Some(b"[1]"),
            "22P04|the message is not one JSON object. It starts an array.",
        ),
        (
            Some(b"{\"id\":2}\n{\"id\":3}"),
            "22P04|the message is not one JSON object",
        ),
        (Some(b""), "22P04|the message is not one JSON object"),
        (None, "22P04|the message has no value"),
        (
            Some(br#"{"other":1}"#),
            "22P04|the message has no key for any",
        ),
        (Some(br#"{"id":"x"}"#), "22P02|column \"id\": invalid input"),
        (Some(br#"{"id":99999}"#), "22003|column \"id\""),
        (Some(br#"{"id":2,"ID":3}"#), "22P04|an object has two keys"),
        (
            Some(br#"{"note":"a"}"#),
            "23502|null value in column \"id\"",
        ),
        (
            Some(b"{\"id\":2,\"note\":\"\xff\0\"}"),
            "22021|invalid byte",
        ),
        (
            Some(br#"{"id":2,"note":"\u0000"}"#),
            "22021|column \"note\"",
        ),
        (Some(long.as_bytes()), "54000|the message is longer"),
        (Some(br#"{"id":2,"note":"fine"}"#), ""),
    ];
    cluster.send_all(messages.iter().map(|(message, _)| (0, *message)));
    let (_server, client) = streaming(
        &cluster,
        "CREATE TABLE events (id int2 NOT NULL, note text)",
    )
    .await;
    client.awaits(COUNTS, &["2|13"]).await;
    assert_eq!(
        client.rows("SELECT * FROM events ORDER BY id").await,
        ["1|NULL", "2|fine"]
    );
    let rejects = "SELECT kafka_offset, error_code, reason FROM s_rejects ORDER BY 1";
    let bad = (0..)
        .zip(messages)
        .filter(|(_, (_, reason))| !reason.is_empty());
    for (row, (offset, (_, reason))) in itertools::zip_eq(client.rows(rejects).await, bad) {
        assert!(row.starts_with(&format!("{offset}|{reason}")), "{row}");
    }
    let kept = "SELECT message, right(bytes::text, 8) FROM s_rejects
        WHERE kafka_offset IN (2, 5, 11) ORDER BY kafka_offset";
    let binary = "{\"id\":2,\"note\":\"\u{fffd}\u{fffd}\"}|ff00227d";
    assert_eq!(client.rows(kept).await, ["[1]|NULL", "NULL|NULL", binary]);
}

#[tokio::test]
async fn many_bad_messages_leave_the_others_whole_in_little_memory() {
    let (cluster, server) = (
        Cluster::new(1, 3),
        Server::start_with(&["--memory-limit", "64MiB"]),
    );
    cluster.send_each(0..30_000, |id| match id % 5 {
        0 => format!(r#"{{"id":{id},"twice":"x"}}"#),
        1 => format!(r#"{{"twice":{id},"id":"#),
        _ => format!(r#"{{"id":{id},"twice":{}}}"#, 2 * id),
    });
    let client = server.connect().await;
    client.run("CREATE TABLE events (id int, twice int)").await;
    client.run(&cluster.create("")).await;
    client.awaits(COUNTS, &["18000|12000"]).await;
    let rows = "SELECT count(DISTINCT id) FROM events WHERE twice = 2 * id AND id % 5 > 1";
    assert_eq!(client.rows(rows).await, ["18000"]);
    let rejects = "SELECT (kafka_offset * 3 + kafka_partition) % 5, error_code, count(*)
        FROM s_rejects GROUP BY 1, 2 ORDER BY 1";
    assert_eq!(client.rows(rejects).await, ["0|22P02|6000", "1|22P04|6000"]);
}

#[tokio::test]
async fn a_repeated_key_is_rejected() {
    let cluster = Cluster::new(1, 1);
    let setup = "CREATE TABLE events (id int PRIMARY KEY, note text UNIQUE);
        INSERT INTO events VALUES (1, 'old')";
    let (_server, client) = streaming(&cluster, setup).await;
    cluster.send(&[
        "bad",
        r#"{"id":1,"note":"a"}"#,
        r#"{"id":2,"note":"a"}"#,
        r#"{"id":2,"note":"b"}"#,
        r#"{"id":3,"note":"a"}"#,
        r#"{"id":3}"#,
    ]);
    client.awaits(COUNTS, &["2|4"]).await;
    assert_eq!(
        client.rows("SELECT * FROM events ORDER BY id").await,
        ["1|old", "2|a", "3|NULL"]
    );
    let rejects = "SELECT kafka_offset, split_part(reason, '. ', 2) FROM s_rejects
        WHERE error_code = '23505' ORDER BY 1";
    let reasons = [
        "1|Key (id)=(1) already exists.",
        "3|Key (id)=(2) already exists.",
        "4|Key (note)=(a) already exists.",
    ];
    assert_eq!(client.rows(rejects).await, reasons);

    // A transaction that may yet commit the same key keeps the stream waiting.
    client
        .run("BEGIN; INSERT INTO events VALUES (4, 'mine')")
        .await;
    cluster.send(&[r#"{"id":4}"#]);
    client
        .awaits("SELECT error_code FROM orthant.streams", &["55P03"])
        .await;
    client.run("COMMIT").await;
    client.awaits(COUNTS, &["2|5"]).await;
    client.awaits(STATE, &["running|0"]).await;
}

#[tokio::test]
async fn every_compression_is_read() {
    let server = Server::start();
    let client = server.connect().await;
    for codec in ["gzip", "snappy", "lz4", "zstd"] {
        let mut config = producer_config();
        config.set("compression.codec", codec);
        let cluster = Cluster::with(config, 1, 1);
        cluster.send_ids(0..1000);
        client
            .run(&format!("{TABLE}; {}", cluster.create("")))
            .await;
        client.awaits_ids(1000).await;
        client.run("DROP TABLE events CASCADE").await;
    }
}

#[tokio::test]
async fn rows_are_seen_at_once_and_folded_into_segments() {
    let cluster = Cluster::new(1, 1);
    let setup = "CREATE TABLE events (day date, qty int);
        CREATE CUBE c FROM events DIMENSIONS (day) MEASURES (sum(qty)) SEGMENT BY day
            WITH (auto_refresh = 'off');
        INSERT INTO events VALUES ('2026-01-05', 1), ('2026-02-05', 2)";
    let (_server, client) = streaming(&cluster, setup).await;
    client.run("BUILD CUBE c").await;
    client
        .run("ALTER TABLE events EXPIRE ROWS BEFORE '2026-02-01'")
        .await;
    cluster.send(&[
        r#"{"day":"2026-01-06","qty":4}"#,
        r#"{"day":"2026-02-06","qty":8}"#,
        r#"{"day":"2026-03-06","qty":16}"#,
    ]);
    let total = "SELECT sum(qty) FROM events";
    client.awaits(total, &["31"]).await;
    assert_eq!(client.route(total).await, "hybrid");

    client
        .run("ALTER CUBE c SET (auto_refresh = '1 day')")
        .await;
    let refreshes = "SELECT DISTINCT state FROM orthant.jobs WHERE kind = 'refresh'";
    client.awaits(refreshes, &["succeeded"]).await;
    assert_eq!(client.route(total).await, "cube");
    assert_eq!(client.rows(total).await, ["31"]);
}

#[tokio::test]
async fn a_key_rejects_messages_as_old_as_the_expired_rows() {
    let cluster = Cluster::new(1, 1);
    let setup = "CREATE TABLE events (day date, id int PRIMARY KEY);
        CREATE CUBE c FROM events DIMENSIONS (day) MEASURES (count(*)) SEGMENT BY day;
        INSERT INTO events VALUES ('2026-01-05', 1)";
    let (_server, client) = streaming(&cluster, setup).await;
    client
        .run("ALTER TABLE events EXPIRE ROWS BEFORE '2026-02-01'")
        .await;
    cluster.send(&[
        r#"{"day":"2026-01-05","id":1}"#,
        r#"{"day":"2026-01-06","id":2}"#,
        r#"{"day":"2026-02-06","id":2}"#,
    ]);
    client
        .awaits("SELECT error_code FROM s_rejects", &["72000", "72000"])
        .await;
    client.awaits("SELECT count(*) FROM events", &["2"]).await;
}
