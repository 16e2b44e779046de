//! Folders as Hive and Spark leave them, and tables of another server. `tests/external` has the rest.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use orthant::limits::COARSEST_FILE_CLOCK;

use crate::harness::{Client, PASSWORD, Server};
use crate::tables::assert_refused;

async fn write(client: &Client, file: &Path, rows: &str) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    let copy = format!(
        "COPY ({rows}) TO '{}' WITH (FORMAT parquet)",
        file.display()
    );
    client.run(&copy).await;
}

fn attach(columns: &str, folder: &Path) -> String {
    format!(
        "CREATE EXTERNAL TABLE e {columns} STORED AS PARQUET LOCATION '{}'",
        folder.display()
    )
}

const TYPES: &str = "SELECT column_name, data_type FROM information_schema.columns
                     WHERE table_name = 'e' ORDER BY ordinal_position";

#[tokio::test]
async fn partitions_are_typed_and_markers_are_not_rows() {
    let server = Server::start();
    let (client, lake) = (server.connect().await, server.allowed());
    for (file, n) in [
        ("Day=2026-01-05/month=01/zip=00501/city=a%2Fb/000000_0", 1),
        (
            "Day=2026-02-01/month=12/zip=10001/city=__HIVE_DEFAULT_PARTITION__/part-00000-x.c000",
            2,
        ),
        ("Day=2026-02-01/_temporary/0/a.parquet", 100),
        (".hive-staging/a.parquet", 100),
    ] {
        write(&client, &lake.join(file), &format!("SELECT {n} AS n")).await;
    }
    for marker in [
        "_SUCCESS",
        "README",
        "Day=2026-01-05_$folder$",
        "Day=2026-01-05/.a.crc",
    ] {
        fs::write(lake.join(marker), "no rows").unwrap();
    }
    fs::write(lake.join("Day=2026-01-05/000001_0"), "").unwrap();
    client.run(&attach("", &lake)).await;
    assert_eq!(
        client.rows(TYPES).await,
        [
            "n|integer",
            "day|date",
            "month|bigint",
            "zip|text",
            "city|text"
        ]
    );
    assert_eq!(
        client.rows("SELECT * FROM e ORDER BY n").await,
        ["1|2026-01-05|1|00501|a/b", "2|2026-02-01|12|10001|NULL"]
    );

    client.run("DROP TABLE e").await;
    client
        .run(&attach(
            "(n bigint) PARTITIONED BY (month text, zip int)",
            &lake,
        ))
        .await;
    assert_eq!(
        client.rows("SELECT * FROM e WHERE zip < 600").await,
        ["1|01|501"]
    );
    client.run("DROP TABLE e").await;
    client.run(&attach("(day date, n int)", &lake)).await;
    assert_eq!(
        client.rows("SELECT * FROM e WHERE n = 2").await,
        ["2026-02-01|2"]
    );

    write(&client, &lake.join("day=soon/a.parquet"), "SELECT 3 AS n").await;
    let error = client.error("SELECT count(*) FROM e").await;
    assert!(error.detail().unwrap().contains("day=soon"), "{error}");
    client.run("DROP TABLE e").await;
    assert_refused(
        &client,
        &[(&attach("PARTITIONED BY (year int)", &lake), "42703")],
    )
    .await;
    for (folder, state) in [
        ("_delta_log", "42809"),
        ("delta_0000001_0000001", "0A000"),
        (".hoodie", "0A000"),
    ] {
        fs::create_dir(lake.join(folder)).unwrap();
        assert_refused(&client, &[(&attach("", &lake), state)]).await;
        fs::remove_dir(lake.join(folder)).unwrap();
    }
}

#[tokio::test]
async fn a_partition_that_is_ruled_out_is_not_opened() {
    let server = Server::start();
    let (client, lake) = (server.connect().await, server.allowed());
    write(
        &client,
        &lake.join("day=2026-01-05/a.parquet"),
        "SELECT 1 AS n",
    )
    .await;
    client.run(&attach("", &lake)).await;
    fs::create_dir(lake.join("day=2025-01-05")).unwrap();
    fs::write(lake.join("day=2025-01-05/a.parquet"), "cut short").unwrap();
    for filter in [
        "day > '2026-01-01'",
        "extract(year FROM day) = 2026 AND n = 1",
    ] {
        assert_eq!(
            client
                .rows(&format!("SELECT n FROM e WHERE {filter}"))
                .await,
            ["1"]
        );
    }
    assert_refused(
        &client,
        &[("SELECT n FROM e WHERE day > '2026-01-01' OR n = 1", "XX001")],
    )
    .await;
}

#[tokio::test]
async fn a_partition_may_wait_for_its_marker_and_columns_may_be_added() {
    let server = Server::start();
    let (client, lake) = (server.connect().await, server.allowed());
    for day in 1..=2 {
        fs::create_dir_all(lake.join(format!("day={day}/hour=0"))).unwrap();
    }
    fs::write(lake.join("day=1/hour=0/a.csv"), "n\n1\n").unwrap();
    fs::write(lake.join("day=2/hour=0/a.csv"), "n,note\n2,new\n").unwrap();
    for marker in ["_SUCCESS", "day=1/_SUCCESS"] {
        fs::write(lake.join(marker), "").unwrap();
    }
    let create = attach("", &lake).replace("PARQUET", "CSV");
    client
        .run(&format!("{create} WITH (wait_for_success = true)"))
        .await;
    assert_eq!(client.rows("SELECT * FROM e").await, ["1|1|0"]);
    client.run("ALTER TABLE e ADD COLUMN note text").await;
    fs::write(lake.join("day=2/hour=0/_SUCCESS"), "").unwrap();
    assert_eq!(
        client.rows("SELECT * FROM e ORDER BY 1").await,
        ["1|1|0|NULL", "2|2|0|new"]
    );
    fs::remove_file(lake.join("day=1/_SUCCESS")).unwrap();
    assert_eq!(client.rows("SELECT n FROM e").await, ["2"]);
    client
        .run("ALTER TABLE e SET (wait_for_success = false)")
        .await;
    assert_eq!(client.rows("SELECT sum(n) FROM e").await, ["3"]);
    let refused = [
        ("ALTER TABLE e ADD COLUMN x int DEFAULT 1", "0A000"),
        ("ALTER TABLE e SET (access_key_id = 'a')", "22023"),
    ];
    assert_refused(&client, &refused).await;
}

#[tokio::test]
async fn no_column_is_lost_to_a_link_a_spelling_or_a_rollback() {
    let server = Server::start();
    let (client, lake) = (server.connect().await, server.allowed().join("sales"));
    fs::create_dir(&lake).unwrap();
    client.run(&attach("(day int, id int)", &lake)).await;
    write(
        &client,
        &lake.join("day=1/a.parquet"),
        "SELECT 1 AS id, 10 AS a, 20 AS b",
    )
    .await;
    write(
        &client,
        &server.allowed().join("far/a.parquet"),
        r#"SELECT 2 AS "ID""#,
    )
    .await;
    symlink("day=1", lake.join("current")).unwrap();
    symlink("../far", lake.join("day=2")).unwrap();
    assert_eq!(
        client.rows("SELECT * FROM e ORDER BY id").await,
        ["1|1", "2|2"]
    );
    fs::rename(lake.join("day=2"), lake.join("day=3")).unwrap();
    assert_eq!(client.rows("SELECT day FROM e WHERE id = 2").await, ["3"]);
    for (column, sum) in [("a", "10"), ("b", "20")] {
        let sql = format!(
            "BEGIN; ALTER TABLE e ADD COLUMN {column} int; SELECT sum({column}) FROM e; ROLLBACK"
        );
        assert_eq!(client.rows(&sql).await, [sum]);
    }

    write(&client, &lake.join("day=77/a.parquet"), "SELECT 1 AS _col0").await;
    assert!(
        client
            .error("SELECT id FROM e")
            .await
            .message()
            .contains("day=77")
    );
    client
        .run("CREATE ROLE shop; GRANT SELECT ON e TO shop; ALTER TABLE e ENABLE ROW LEVEL SECURITY")
        .await;
    client
        .run("CREATE POLICY own ON e USING (id = 1); SET ROLE shop")
        .await;
    assert_eq!(
        client.error("SELECT id FROM e").await.message(),
        "table \"e\" cannot be read"
    );
}

/// There are enough files for most to be watched by notices rather than by their stamps.
#[tokio::test]
async fn a_cube_follows_many_files() {
    let server = Server::start();
    let (client, lake) = (server.connect().await, server.allowed().join("sales"));
    let file = |month: u32, part: u32| lake.join(format!("day=2026-{month:02}-01/{part}.parquet"));
    for month in 1..=12 {
        write(&client, &file(month, 0), "SELECT 1 AS n").await;
        fs::copy(file(month, 0), file(month, 1)).unwrap();
    }
    let (other, link) = (
        server.allowed().join("other.parquet"),
        server.allowed().join("link"),
    );
    write(&client, &other, "SELECT 100 AS n").await;
    client.run(&attach("", &lake)).await;
    let cube = "CREATE CUBE c FROM e DIMENSIONS (day) MEASURES (sum(n)) SEGMENT BY day WITH (auto_refresh = 'off')";
    client.run(cube).await;
    client.run("BUILD CUBE c").await;
    tokio::time::sleep(COARSEST_FILE_CLOCK).await;
    let total = "SELECT sum(n) FROM e";
    assert_eq!(client.routed("cube", total).await, ["24"]);

    fs::copy(&other, file(12, 2)).unwrap();
    assert_eq!(client.routed("hybrid", total).await, ["124"]);
    fs::hard_link(file(11, 1), &link).unwrap();
    assert_eq!(client.routed("hybrid", total).await, ["124"]);
    fs::write(&link, fs::read(&other).unwrap()).unwrap();
    assert_eq!(client.routed("hybrid", total).await, ["223"]);
    fs::remove_file(file(10, 0)).unwrap();
    assert_eq!(client.routed("hybrid", total).await, ["222"]);
    let stale = "SELECT range_start FROM orthant.segments WHERE state = 'stale' ORDER BY 1";
    assert_eq!(client.rows(stale).await, ["2026-10-01", "2026-11-01"]);
    client.run("BUILD CUBE c").await;
    assert_eq!(client.routed("cube", total).await, ["222"]);
}

#[tokio::test]
async fn a_cube_over_another_server_answers_as_built() {
    let (server, other) = (Server::start(), Server::start());
    let (client, source) = (server.connect().await, other.connect().await);
    source.run("CREATE TABLE sales AS SELECT DATE '2026-01-30' + n AS day, n FROM generate_series(1, 4) n").await;
    let create = |password: &str| {
        format!(
            "CREATE EXTERNAL TABLE sales STORED AS POSTGRES LOCATION 'postgresql://admin@127.0.0.1:{}/orthant'
             WITH (password = '{password}')",
            other.config().get_ports()[0]
        )
    };
    let error = client.error(&create("not it")).await;
    assert!(
        error.code().code() == "08006" && !format!("{error:?}").contains("not it"),
        "{error}"
    );
    client.run(&create(PASSWORD)).await;
    let cube = "CREATE CUBE c FROM sales DIMENSIONS (day) MEASURES (sum(n)) SEGMENT BY day";
    let error = client.error(cube).await;
    assert!(
        error.detail().unwrap().contains("changes cannot be seen"),
        "{error}"
    );
    client
        .run(&format!(
            "{cube} WITH (freshness = 'as_built', auto_refresh = 'off')"
        ))
        .await;

    let total = "SELECT sum(n), count(*) FROM sales";
    client
        .run("BUILD CUBE c SEGMENT FROM '2026-01-01' TO '2026-02-01'")
        .await;
    assert_eq!(client.routed("hybrid", total).await, ["10|4"]);
    client.run("BUILD CUBE c").await;
    assert_eq!(client.routed("cube", total).await, ["10|4"]);
    source
        .run("INSERT INTO sales VALUES ('2026-02-10', 10), ('2026-05-01', 100)")
        .await;
    assert_eq!(client.rows(total).await, ["10|4"]);
    assert_eq!(client.rows("SELECT max(n) FROM sales").await, ["100"]);
    client.run("BUILD CUBE c").await;
    assert_eq!(client.rows(total).await, ["110|5"]);
    client.run("BUILD CUBE c FORCE").await;
    assert_eq!(client.routed("cube", total).await, ["120|6"]);

    assert_refused(
        &client,
        &[("ALTER CUBE c SET (freshness = 'exact')", "42P17")],
    )
    .await;
    assert_refused(
        &client,
        &[("ALTER TABLE sales EXPIRE ROWS BEFORE '2026-02-01'", "55000")],
    )
    .await;
    drop(other);
    assert_eq!(client.rows(total).await, ["120|6"]);
    assert_refused(&client, &[("SELECT max(n) FROM sales", "08006")]).await;
}
