//! `BUILD CUBE`, and the views that show what it made.

use std::time::{Duration, Instant};

use super::{built_shop, shop};
use crate::harness::Server;

const SEGMENTS: &str = "SELECT range_start, range_end, state FROM orthant.segments";

#[tokio::test]
async fn a_plain_build_makes_a_segment_for_each_month_and_for_null() {
    let (_server, mut client) = built_shop().await;
    let months = [
        "NULL|NULL|ready",
        "2026-01-01|2026-02-01|ready",
        "2026-02-01|2026-03-01|ready",
        "2026-04-01|2026-05-01|ready",
    ];
    assert_eq!(client.rows(SEGMENTS).await, months);
    assert!(
        client
            .notices()
            .last()
            .unwrap()
            .starts_with("built 4 segments")
    );
    client.run("BUILD CUBE shop").await;
    assert_eq!(client.notices(), ["cube \"shop\" is up to date"]);
    client.run("BUILD CUBE shop FORCE").await;
    assert!(
        client
            .notices()
            .last()
            .unwrap()
            .starts_with("built 4 segments")
    );
    assert_eq!(client.rows(SEGMENTS).await, months);

    assert_eq!(
        client
            .routed("cube", "SELECT channel, sum(qty) FROM sales GROUP BY 1")
            .await,
        ["NULL|5", "shop|17", "web|7"]
    );
    let used = client
        .rows("SELECT dimensions, row_count, hits, bytes > 0 FROM orthant.cuboids WHERE hits > 0")
        .await;
    assert_eq!(used, ["day, channel, f.store_id, city, region|7|2|t"]);
    assert_eq!(
        client
            .rows("SELECT fact_table, segments, hits FROM orthant.cubes")
            .await,
        ["sales|4|2"]
    );
}

#[tokio::test]
async fn a_partly_built_cube_serves_what_it_has() {
    let (_server, client) = shop().await;
    let all = "SELECT count(*), count(DISTINCT buyer), min(price) FROM sales";
    assert_eq!(client.routed("raw", all).await, ["8|5|1.50"]);
    for _ in 0..2 {
        client
            .run("BUILD CUBE shop SEGMENT FROM '2026-01-01' TO '2026-02-02'")
            .await;
        assert_eq!(client.rows(SEGMENTS).await, ["2026-01-01|2026-02-02|ready"]);
    }
    assert_eq!(client.routed("hybrid", all).await, ["8|5|1.50"]);
    assert!(
        client
            .reason(all)
            .await
            .contains("not built (before 2026-01-01, 2026-02-02 onward)")
    );
    let within = |condition: &str| format!("{all} WHERE day > '2025-12-31' AND {condition}");
    assert_eq!(
        client.routed("cube", &within("day <= '2026-02-01'")).await,
        ["4|3|1.50"]
    );
    assert_eq!(
        client
            .routed("hybrid", &within("day <= '2026-02-02'"))
            .await,
        ["6|4|1.50"]
    );
    assert_eq!(
        client.routed("raw", &within("day >= '2026-02-02'")).await,
        ["3|2|5.25"]
    );

    client.run("BUILD CUBE shop").await;
    assert_eq!(
        client.rows(SEGMENTS).await[1..3],
        ["2026-01-01|2026-02-02|ready", "2026-02-02|2026-03-01|ready"]
    );
    assert_eq!(client.routed("cube", all).await, ["8|5|1.50"]);
}

#[tokio::test]
async fn a_failed_build_changes_nothing() {
    let (_server, client) = built_shop().await;
    let before = client
        .rows("SELECT range_start, built_at FROM orthant.segments")
        .await;
    for (from, to) in [("2026-02-01", "2026-02-01"), ("2026-03-01", "2026-02-01")] {
        let error = client
            .error(&format!("BUILD CUBE shop SEGMENT FROM '{from}' TO '{to}'"))
            .await;
        assert!(
            error.code().code() == "22023"
                && error.message().contains("empty")
                && error.hint().is_some()
        );
    }
    client
        .run("BEGIN; INSERT INTO regions VALUES (3, 'east')")
        .await;
    assert_eq!(client.error("BUILD CUBE shop").await.code().code(), "25001");
    client
        .run("ROLLBACK; INSERT INTO stores VALUES (2, 2, 'Naples', 'e')")
        .await;
    let error = client.error("BUILD CUBE shop").await;
    assert_eq!(error.code().code(), "23505");
    assert_eq!(
        error.message(),
        "lookup table \"stores\" has a duplicate key (s.store_id)=(2)"
    );
    assert_eq!(
        client
            .rows("SELECT range_start, built_at FROM orthant.segments")
            .await,
        before
    );
    // The duplicate doubles a January row, as the raw join does.
    assert_eq!(
        client
            .routed(
                "hybrid",
                "SELECT count(*) FROM sales JOIN stores USING (store_id)"
            )
            .await,
        ["7"]
    );
}

#[tokio::test]
async fn a_built_cube_survives_a_crash() {
    let (mut server, client) = built_shop().await;
    let sql = "SELECT channel, count(DISTINCT buyer), avg(price) FROM sales GROUP BY 1";
    let before = client.routed("cube", sql).await;
    server.restart();
    let client = server.connect().await;
    assert_eq!(client.routed("cube", sql).await, before);
    client.run("INSERT INTO sales (day, channel, buyer) VALUES ('2026-06-01', 'web', 'u1'), ('2026-06-01', 'web', 'new')").await;
    let after = client.routed("hybrid", sql).await;
    client.run("BUILD CUBE shop").await;
    assert_eq!(client.routed("cube", sql).await, after);
}

#[tokio::test]
async fn a_dropped_cube_leaves_no_files() {
    let (server, client) = shop().await;
    let files = || {
        std::fs::read_dir(server.dir().join("data/files"))
            .unwrap()
            .count()
    };
    let tables = files();
    client.run("BUILD CUBE shop").await;
    client.routed("cube", "SELECT count(*) FROM sales").await;
    assert!(files() > tables);
    client.run("DROP CUBE shop").await;
    let deadline = Instant::now() + Duration::from_secs(60);
    while files() > tables {
        assert!(
            Instant::now() < deadline,
            "the cube's files are still there"
        );
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

#[tokio::test]
async fn a_build_larger_than_memory_is_written_in_parts() {
    let server = Server::start_with(&["--memory-limit", "24MiB", "--cache-size", "1MiB"]);
    let mut client = server.connect().await;
    client.run("CREATE TABLE t AS SELECT n % 997 AS a, n % 991 AS b, n % 5000 AS u, n FROM generate_series(1, 600000) AS g(n)").await;
    client
        .run("CREATE CUBE k FROM t DIMENSIONS (a, b) MEASURES (sum(n), max(n))")
        .await;
    client.run("BUILD CUBE k").await;
    assert!(
        client
            .notices()
            .iter()
            .filter(|notice| notice.starts_with("deriving"))
            .count()
            > 1
    );
    client
        .routed(
            "cube",
            "SELECT a, sum(n), max(n) FROM t WHERE b < 900 GROUP BY a",
        )
        .await;
    client
        .routed(
            "cube",
            "SELECT b, count(*) FROM t WHERE a IN (3, 500) AND b BETWEEN 7 AND 90 GROUP BY b",
        )
        .await;
}

#[tokio::test]
async fn sums_are_exact_past_64_bits() {
    let server = Server::start();
    let client = server.connect().await;
    client.run("CREATE TABLE t AS SELECT n % 2 AS d, 9223372036854775807 AS big FROM generate_series(1, 5) AS g(n)").await;
    client
        .run("CREATE CUBE k FROM t DIMENSIONS (d) MEASURES (sum(big))")
        .await;
    client.run("BUILD CUBE k").await;
    assert_eq!(
        client.routed("cube", "SELECT sum(big) FROM t").await,
        ["46116860184273879035"]
    );
}
