//! Changes to the tables after a build never change an answer.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Date32Array, Int32Array, RecordBatch, StringArray};
use datafusion::parquet::arrow::ArrowWriter;

use super::{BY_CITY, built_shop};
use crate::harness::Server;

const STATES: &str = "SELECT state FROM orthant.segments";

#[tokio::test]
async fn new_and_late_rows_are_read_raw_until_the_next_build() {
    let (_server, client) = built_shop().await;
    let sql = "SELECT sum(qty), count(DISTINCT buyer) FROM sales";
    client.run("BEGIN; INSERT INTO sales (day, qty, buyer) VALUES ('2026-01-06', 100, 'u1'), (NULL, 1000, 'new'), ('2026-03-01', 10000, 'new')").await;
    assert_eq!(client.routed("hybrid", sql).await, ["11129|6"]);
    client.run("COMMIT").await;
    assert_eq!(client.routed("hybrid", sql).await, ["11129|6"]);
    assert!(
        client
            .reason(sql)
            .await
            .contains("rows added since the build")
    );
    assert_eq!(
        client
            .routed("cube", &format!("{sql} WHERE day >= '2026-04-01'"))
            .await,
        ["0|1"]
    );
    client.run("BUILD CUBE shop").await;
    assert_eq!(client.routed("cube", sql).await, ["11129|6"]);
}

#[tokio::test]
async fn a_lookup_stales_only_the_segments_that_refer_to_the_new_key() {
    let (_server, client) = built_shop().await;
    client
        .run("INSERT INTO stores VALUES (6, 1, 'Bodo', 'e')")
        .await;
    assert_eq!(client.rows(STATES).await, ["ready"; 4]);
    client.routed("cube", BY_CITY).await;

    // Store 7 dangled in February.
    client
        .run("INSERT INTO stores VALUES (7, 1, 'Tromso', 'e')")
        .await;
    assert_eq!(
        client.rows(STATES).await,
        ["ready", "ready", "stale", "ready"]
    );
    assert!(
        client
            .routed("hybrid", BY_CITY)
            .await
            .contains(&"Tromso|6".into())
    );
    assert!(
        client
            .reason(BY_CITY)
            .await
            .contains("stale (2026-02-01 to 2026-03-01)")
    );
    client
        .routed("cube", "SELECT channel, sum(qty) FROM sales GROUP BY 1")
        .await;
    client.run("BUILD CUBE shop").await;
    assert!(
        client
            .routed("cube", BY_CITY)
            .await
            .contains(&"Tromso|6".into())
    );
}

#[tokio::test]
async fn a_cube_follows_its_external_files() {
    let server = Server::start();
    let client = server.connect().await;
    let write = |name: &str, columns: Vec<(&str, ArrayRef)>| {
        let batch = RecordBatch::try_from_iter(columns).unwrap();
        let file = std::fs::File::create(server.allowed().join(name)).unwrap();
        let mut writer = ArrowWriter::try_new(file, batch.schema(), None).unwrap();
        writer.write(&batch).unwrap();
        writer.close().unwrap();
    };
    let ints = |values: &[i32]| Arc::new(Int32Array::from(values.to_vec())) as ArrayRef;
    let facts = |name: &str, day: i32, m: i32| {
        write(
            name,
            vec![
                ("day", Arc::new(Date32Array::from(vec![day]))),
                ("k", ints(&[1])),
                ("m", ints(&[m])),
            ],
        );
    };
    let lookup = |name: &str, unused: i32| {
        write(
            "l.parquet",
            vec![
                ("id", ints(&[1])),
                ("name", Arc::new(StringArray::from(vec![name]))),
                ("unused", ints(&[unused])),
            ],
        );
    };
    std::fs::create_dir(server.allowed().join("f")).unwrap();
    facts("f/a.parquet", 0, 1);
    facts("f/b.parquet", 40, 10);
    lookup("x", 0);
    for (table, path) in [("f", "f"), ("l", "l.parquet")] {
        let path = server.allowed().join(path);
        client
            .run(&format!(
                "CREATE EXTERNAL TABLE {table} STORED AS PARQUET LOCATION '{}'",
                path.display()
            ))
            .await;
    }
    client.run("CREATE CUBE c FROM f JOIN l ON k = id DIMENSIONS (name) MEASURES (sum(m)) SEGMENT BY day").await;
    client.run("BUILD CUBE c").await;
    let sql = "SELECT name, sum(m) FROM f, l WHERE k = id GROUP BY 1";
    assert_eq!(client.routed("cube", sql).await, ["x|11"]);

    lookup("x", 1);
    assert_eq!(client.routed("cube", sql).await, ["x|11"]);
    facts("f/c.parquet", 1, 100);
    assert_eq!(client.routed("hybrid", sql).await, ["x|111"]);
    facts("f/b.parquet", 40, 20);
    assert_eq!(client.rows(STATES).await, ["ready", "stale"]);
    assert_eq!(client.routed("hybrid", sql).await, ["x|121"]);
    client.run("BUILD CUBE c").await;
    assert_eq!(client.routed("cube", sql).await, ["x|121"]);
    std::fs::remove_file(server.allowed().join("f/a.parquet")).unwrap();
    assert_eq!(client.routed("hybrid", sql).await, ["x|120"]);
    lookup("y", 1);
    assert_eq!(client.routed("raw", sql).await, ["y|120"]);
}

#[tokio::test]
async fn a_cube_follows_renamed_columns_and_tables() {
    let (mut server, client) = built_shop().await;
    client.run("ALTER TABLE sales RENAME qty TO units; ALTER TABLE sales RENAME channel TO qty; ALTER TABLE sales ADD channel int DEFAULT 1; ALTER TABLE sales RENAME TO sold").await;
    server.restart();
    let client = server.connect().await;
    assert_eq!(
        client
            .routed("cube", "SELECT qty, sum(units) FROM sold GROUP BY 1")
            .await,
        ["NULL|5", "shop|17", "web|7"]
    );
    assert_eq!(
        client.routed("raw", "SELECT sum(channel) FROM sold").await,
        ["8"]
    );
    assert_eq!(
        client
            .error("ALTER TABLE sold DROP units")
            .await
            .code()
            .code(),
        "2BP01"
    );
}

#[tokio::test]
async fn truncated_rows_leave_the_cube_too() {
    let (mut server, client) = built_shop().await;
    let total = "SELECT sum(qty) FROM sales";
    client.run("BEGIN; TRUNCATE sales").await;
    assert_eq!(client.same_as_raw(total).await, ["NULL"]);
    client.run("ROLLBACK").await;
    assert_eq!(client.routed("cube", total).await, ["29"]);
    client
        .run("TRUNCATE sales; INSERT INTO sales (day, qty) VALUES ('2026-01-05', 3)")
        .await;
    server.restart();
    let client = server.connect().await;
    assert_eq!(client.same_as_raw(total).await, ["3"]);
    client.run("BUILD CUBE shop").await;
    assert_eq!(client.routed("cube", total).await, ["3"]);
}
