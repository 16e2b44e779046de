//! `ALTER CUBE` keeps the segments, which serve whatever they have.

use super::{BY_CITY, built_shop};
use crate::tables::assert_refused;

const COMPLETE: &str = "SELECT complete FROM orthant.segments";

#[tokio::test]
async fn old_segments_serve_while_an_addition_is_filled_in() {
    let (mut server, client) = built_shop().await;
    let (by_buyer, most) = (
        "SELECT buyer, sum(qty) FROM sales GROUP BY 1",
        "SELECT channel, max(cost) FROM sales GROUP BY 1",
    );
    client
        .run("ALTER CUBE shop ADD DIMENSION buyer; ALTER CUBE shop ADD MEASURE max(cost)")
        .await;
    server.restart();
    let client = server.connect().await;
    assert_eq!(client.rows(COMPLETE).await, ["f"; 4]);
    client.routed("cube", BY_CITY).await;
    client.routed("raw", by_buyer).await;
    assert!(
        client
            .reason(most)
            .await
            .contains("built before ALTER CUBE")
    );

    client
        .run("BUILD CUBE shop SEGMENT FROM '2026-02-01' TO '2026-03-01'")
        .await;
    assert_eq!(client.rows(COMPLETE).await, ["f", "f", "t", "f"]);
    client.routed("cube", BY_CITY).await;
    client.routed("hybrid", by_buyer).await;
    client
        .routed(
            "cube",
            "SELECT max(cost) FROM sales WHERE day BETWEEN '2026-02-01' AND '2026-02-20'",
        )
        .await;
    client.run("BUILD CUBE shop").await;
    client.routed("cube", by_buyer).await;
    client.routed("cube", most).await;
}

#[tokio::test]
async fn an_addition_draws_no_query_away_from_the_segments_that_answer_it() {
    let (_server, client) = built_shop().await;
    client.run("ALTER CUBE shop ADD DIMENSION upper(channel); ALTER CUBE shop ADD MEASURE sum(cost - qty); ALTER CUBE shop ADD DIMENSION manager").await;
    client
        .routed(
            "cube",
            "SELECT upper(channel), sum(cost - qty) FROM sales GROUP BY 1",
        )
        .await;
    // The segments used no manager, so a new one leaves them fresh.
    client
        .run("INSERT INTO stores VALUES (6, 1, 'Bodo', 'e'); UPDATE stores SET manager = 'z'")
        .await;
    client.routed("cube", BY_CITY).await;
}

#[tokio::test]
async fn what_is_dropped_is_rolled_up_and_never_taken_for_something_new() {
    let (_server, client) = built_shop().await;
    let by_channel = "SELECT channel, sum(cost) FROM sales WHERE store_id < 4 GROUP BY 1";
    client.routed("cube", by_channel).await;
    client
        .run("ALTER CUBE shop DROP DIMENSION day; ALTER CUBE shop DROP MEASURE SUM(f.qty)")
        .await;
    client.routed("cube", by_channel).await;
    client
        .routed("raw", "SELECT day, sum(cost) FROM sales GROUP BY 1")
        .await;
    client.routed("raw", "SELECT sum(qty) FROM sales").await;
    client.run("ALTER CUBE shop MERGE SEGMENTS").await;
    client.routed("cube", by_channel).await;

    client.run("ALTER CUBE shop ADD DIMENSION day + 1 AS day; ALTER CUBE shop ADD MEASURE sum(qty * 2) AS measure1").await;
    let both = "SELECT day + 1, sum(qty * 2) FROM sales GROUP BY 1";
    client.routed("raw", both).await;
    client.run("BUILD CUBE shop").await;
    client.routed("cube", both).await;
    client
        .run("ALTER CUBE shop DROP MEASURE measure1; ALTER CUBE shop DROP DIMENSION day")
        .await;
    client.routed("cube", by_channel).await;
}

#[tokio::test]
async fn a_cube_can_be_renamed_disabled_and_rolled_back() {
    let (mut server, client) = built_shop().await;
    client
        .run("BEGIN; ALTER CUBE shop DROP DIMENSION city; ROLLBACK")
        .await;
    client.run("ALTER CUBE shop RENAME TO store; ALTER CUBE store DISABLE; ALTER CUBE store SET (segment_grain = 'year')").await;
    server.restart();
    let client = server.connect().await;
    assert_eq!(
        client
            .rows("SELECT cube_name, enabled FROM orthant.cubes")
            .await,
        ["store|f"]
    );
    client.routed("raw", BY_CITY).await;
    assert!(
        client
            .reason(BY_CITY)
            .await
            .ends_with("ALTER CUBE store ENABLE")
    );
    client.run("ALTER CUBE store ENABLE").await;
    client.routed("cube", BY_CITY).await;
    assert_eq!(client.rows(COMPLETE).await, ["t"; 4]);
    assert!(client.rows("SHOW CREATE CUBE store").await[0].contains("segment_grain = 'year'"));
    client
        .run("CREATE CUBE shop FROM sales DIMENSIONS (day) MEASURES (count(*))")
        .await;
    assert_refused(
        &client,
        &[
            ("ALTER CUBE store RENAME TO shop", "42710"),
            ("ALTER CUBE store DROP DIMENSION buyer", "42704"),
            ("ALTER CUBE store DROP DIMENSION f.store_id", "42P17"),
            ("ALTER CUBE store DROP MEASURE max(qty)", "42704"),
            ("ALTER CUBE store SET (auto_refresh = 'often')", "22023"),
            ("ALTER CUBE store SET (retention = '-1 day')", "22023"),
            ("ALTER CUBE shop SET (retention = '1 day')", "42P17"),
            ("ALTER CUBE shop DROP DIMENSION day", "42P17"),
            (
                "ALTER CUBE shop MERGE SEGMENTS FROM '2026-01-01' TO '2026-02-01'",
                "55000",
            ),
        ],
    )
    .await;
}

#[tokio::test]
async fn a_new_time_zone_discards_the_segments_that_it_would_move() {
    let (_server, client) = built_shop().await;
    client.run("CREATE TABLE t AS SELECT timestamptz '2026-01-31 23:00+00' AS at; CREATE CUBE c FROM t DIMENSIONS (at::date) MEASURES (count(*)) SEGMENT BY at::date WITH (auto_refresh = 'off')").await;
    client.run("BUILD CUBE c").await;
    client
        .run("ALTER CUBE c SET (time_zone = 'Asia/Tokyo'); SET TimeZone = 'Asia/Tokyo'")
        .await;
    let sql = "SELECT at::date, count(*) FROM t WHERE at::date >= '2026-02-01' GROUP BY 1";
    assert_eq!(client.routed("raw", sql).await, ["2026-02-01|1"]);
    client.run("BUILD CUBE c").await;
    assert_eq!(client.routed("cube", sql).await, ["2026-02-01|1"]);
}

#[tokio::test]
async fn a_dropped_column_takes_only_the_cubes_that_read_it() {
    let (_server, client) = built_shop().await;
    client
        .run(
            "ALTER TABLE sales ADD note text;
             CREATE CUBE notes FROM sales DIMENSIONS (note) MEASURES (count(*))",
        )
        .await;
    let refusal = client.error("ALTER TABLE sales DROP note").await;
    assert!(refusal.message().contains("cube \"notes\" depends"));
    client.run("ALTER TABLE sales DROP note CASCADE").await;
    let cubes = client.rows("SELECT cube_name FROM orthant.cubes").await;
    assert_eq!(cubes, ["shop"]);
    let total = client.routed("cube", "SELECT sum(qty) FROM sales").await;
    assert_eq!(total, ["29"]);
}
