//! `COPY ... TO STDOUT`, and stopping a statement that is under way.

use futures::TryStreamExt;

use crate::harness::{Client, Server};

const ROWS: &str = r#"
    CREATE TABLE t (id int, note text, price numeric(6,2), day date);
    INSERT INTO t VALUES (1, E'a\tb\n"c",\\', 1.5, '2026-01-31'), (2, '', NULL, NULL), (3, NULL, -0.25, '1999-12-31')"#;

async fn export(client: &Client, sql: &str) -> Vec<u8> {
    let pieces: Vec<_> = client
        .copy_out(sql)
        .await
        .unwrap()
        .try_collect()
        .await
        .unwrap();
    pieces.concat()
}

#[tokio::test]
async fn every_format_loads_back_as_it_was() {
    let server = Server::start();
    let client = server.connect().await;
    client.run(ROWS).await;
    let all = "SELECT * FROM t ORDER BY id";
    let rows = client.rows(all).await;
    for options in [
        "FORMAT text",
        "FORMAT csv, HEADER",
        "FORMAT csv, DELIMITER ';', NULL 'NA'",
        "FORMAT binary",
    ] {
        let data = export(&client, &format!("COPY t TO STDOUT ({options})")).await;
        client.run("TRUNCATE t").await;
        client
            .copy_in(&format!("COPY t FROM STDIN ({options})"), data)
            .await
            .unwrap();
        assert_eq!(client.rows(all).await, rows, "{options}");
    }
    let csv = export(
        &client,
        "COPY (SELECT id, note FROM t ORDER BY id) TO STDOUT CSV HEADER",
    )
    .await;
    assert_eq!(csv, b"id,note\n1,\"a\tb\n\"\"c\"\",\\\"\n2,\"\"\n3,\n");
}

#[tokio::test]
async fn a_timeout_stops_work_in_flight() {
    let server = Server::start();
    let client = server.connect().await;
    client.run("SET statement_timeout = '300ms'").await;
    for endless in [
        "SELECT max(n % 7) FROM generate_series(1, 1000000000000) n",
        "SELECT max((SELECT m FROM generate_series(1, 9) m WHERE m < n LIMIT 1)) FROM generate_series(1, 1000000000) n",
        "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT count(*) FROM r",
    ] {
        assert_eq!(
            client.error(endless).await.code().code(),
            "57014",
            "{endless}"
        );
    }
}
