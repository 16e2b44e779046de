//! The statements, and what other statements do to a stream.

use super::{Cluster, IDS, STATE, TABLE, pause, streaming};
use crate::harness::Server;

#[tokio::test]
async fn bad_definitions_are_refused() {
    let cluster = Cluster::new(1, 1);
    let (server, mut client) = streaming(&cluster, TABLE).await;
    std::fs::write(server.allowed().join("bad.pem"), "no certificate").unwrap();
    std::fs::write(server.dir().join("outside.pem"), "").unwrap();
    let into = |table: &str, more| format!("CREATE STREAM n INTO {table} {}", cluster.source(more));
    for (code, more) in [
        ("22023", ", group_id = 'g'"),
        ("22023", ", topic = 'again'"),
        ("22023", ", start = 'soon'"),
        ("22023", ", sasl_username = 'a', sasl_password = 'b'"),
        (
            "22023",
            ", sasl_mechanism = 'gssapi', sasl_username = 'a', sasl_password = 'b'",
        ),
        ("22023", ", tls_cert = 'allowed/bad.pem'"),
        ("22023", ", tls = false, tls_ca = 'allowed/bad.pem'"),
        ("22023", ", tls_ca = 'allowed/bad.pem'"),
        ("58P01", ", tls_ca = 'allowed/none.pem'"),
        ("42501", ", tls_ca = 'outside.pem'"),
        (
            "42501",
            ", tls_cert = 'allowed/bad.pem', tls_key = 'allowed/../outside.pem'",
        ),
    ] {
        client.fails(code, &into("events", more)).await;
    }
    let good = into("events", "");
    for (written, bad) in [
        ("'json'", "'avro'"),
        ("'events'", "'^ev.*'"),
        (", topic = 'events'", ""),
        ("brokers = '", "brokers = 'ssl://"),
    ] {
        client.fails("22023", &good.replace(written, bad)).await;
    }
    client
        .run("CREATE VIEW v AS SELECT 1; CREATE TEMP TABLE own (id int)")
        .await;
    client.fails("42809", &into("v", "")).await;
    client.fails("42809", &into("own", "")).await;
    client.fails("42P01", &into("none", "")).await;
    client.run("CREATE TABLE n_rejects (id int)").await;
    client.fails("42P07", &good).await;

    client.fails("42710", &cluster.create("")).await;
    client.fails("42704", "ALTER STREAM n PAUSE").await;
    client.fails("42704", "DROP STREAM n").await;
    let alter = |more| format!("ALTER STREAM s {}", cluster.source(more));
    client.fails("22023", &alter(", start = 'latest'")).await;
    client
        .fails("22023", &alter("").replace("'events'", "'other'"))
        .await;
    client
        .run(&cluster.create("").replace("STREAM", "STREAM IF NOT EXISTS"))
        .await;
    client.run("DROP STREAM IF EXISTS n").await;
    assert_eq!(client.notices().len(), 2);
    client
        .fails("25006", "BEGIN READ ONLY; DROP STREAM s")
        .await;
}

#[tokio::test]
async fn statements_take_effect_when_they_commit() {
    let (cluster, server) = (Cluster::new(1, 1), Server::start());
    let (client, other) = (server.connect().await, server.connect().await);
    client.run(TABLE).await;
    cluster.send_ids(0..5);
    client.run(&format!("BEGIN; {}", cluster.create(""))).await;
    pause(700).await;
    assert_eq!(client.rows(STATE).await, ["starting|NULL"]);
    client.run("ROLLBACK").await;
    assert_eq!(client.rows(IDS).await, ["0|0|NULL"]);
    client.fails("42P01", "SELECT * FROM s_rejects").await;

    client.run(&cluster.create("")).await;
    client.run("BEGIN; ALTER STREAM s PAUSE").await;
    cluster.send_ids(5..10);
    other.awaits_ids(10).await;
    client.run("COMMIT").await;
    cluster.send_ids(10..15);
    other.awaits(STATE, &["paused|5"]).await;

    client.run("ALTER STREAM s RESUME").await;
    client.run("BEGIN; DROP STREAM s").await;
    other.awaits_ids(15).await;
    client.run("COMMIT").await;
    assert!(other.rows(STATE).await.is_empty());
}

#[tokio::test]
async fn a_stream_follows_its_table() {
    let cluster = Cluster::new(1, 1);
    let (mut server, client) = streaming(&cluster, TABLE).await;
    cluster.send_ids(0..5);
    client.awaits_ids(5).await;
    // Messages that come while the table is being altered wait for the commit.
    client
        .run("BEGIN; ALTER TABLE events ADD qty int NOT NULL DEFAULT 1")
        .await;
    cluster.send_ids(5..10);
    pause(700).await;
    client
        .run("ALTER TABLE events ADD PRIMARY KEY (id); COMMIT")
        .await;
    client.awaits("SELECT sum(qty) FROM events", &["10"]).await;

    let alter = "ALTER TABLE events DROP note; ALTER TABLE events RENAME qty TO n;
        ALTER TABLE events RENAME TO renamed; ALTER TABLE s_rejects RENAME TO bad; TRUNCATE renamed";
    client.run(alter).await;
    cluster.send(&[r#"{"id":1,"note":"a","qty":2,"n":3}"#, "bad"]);
    client.awaits("SELECT * FROM renamed", &["1|3"]).await;
    client.awaits("SELECT message FROM bad", &["bad"]).await;
    let names = "SELECT table_name, rejects_table FROM orthant.streams";
    assert_eq!(client.rows(names).await, ["renamed|bad"]);

    for refused in [
        "DROP TABLE renamed",
        "DROP TABLE bad",
        "ALTER TABLE bad DROP reason",
        "ALTER TABLE bad ADD UNIQUE (reason)",
    ] {
        client.fails("2BP01", refused).await;
    }
    client
        .run("DELETE FROM bad; DROP TABLE renamed CASCADE")
        .await;
    server.restart();
    let client = server.connect().await;
    assert!(client.rows(STATE).await.is_empty());
    client.run("DROP TABLE bad").await;
}
