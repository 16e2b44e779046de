//! What builds read, and merging and dropping segments.

use super::{BY_CITY, RANGES, built_shop, shop};
use crate::tables::assert_refused;

const TOTALS: &str = "SELECT channel, count(*), sum(qty), avg(price), max(buyer), count(DISTINCT buyer) FROM sales GROUP BY 1";

#[tokio::test]
async fn a_build_reads_only_the_rows_that_no_segment_holds() {
    let (_server, mut client) = built_shop().await;
    client.run("INSERT INTO sales (day, store_id, qty, buyer) VALUES ('2026-01-06', 3, 100, 'u1'), ('2026-01-07', 8, 1, 'new')").await;
    client.notices();
    client.run("BUILD CUBE shop").await;
    let notices = client.notices();
    assert!(
        notices
            .last()
            .unwrap()
            .starts_with("built 1 segment from 2 fact rows"),
        "{notices:?}"
    );
    assert_eq!(
        client.rows("SELECT parts FROM orthant.segments").await,
        ["1", "2", "1", "1"]
    );
    client.routed("cube", TOTALS).await;

    // The segment now refers to the stores of both builds, and to the one that dangles.
    for change in [
        "UPDATE stores SET city = 'Moss' WHERE store_id = 2",
        "UPDATE stores SET city = 'Pisa' WHERE store_id = 3",
        "INSERT INTO stores VALUES (8, 1, 'Bodo', 'e')",
    ] {
        client.run(change).await;
        assert_eq!(
            client
                .rows("SELECT state FROM orthant.segments WHERE range_start = '2026-01-01'")
                .await,
            ["stale"]
        );
        client.routed("hybrid", BY_CITY).await;
        client.run("BUILD CUBE shop").await;
        client
            .run("INSERT INTO sales (day, store_id) VALUES ('2026-01-08', 1)")
            .await;
        client.run("BUILD CUBE shop").await;
        client.routed("cube", BY_CITY).await;
    }
}

#[tokio::test]
async fn merging_reads_cuboids_and_not_the_table() {
    let (mut server, client) = shop().await;
    let table_files = crate::upkeep::files_in(&server.dir().join("data"));
    client.run("BUILD CUBE shop").await;
    let expected = client.routed("cube", TOTALS).await;
    // Only the footers of the tables' files stay readable.
    let sales = table_files
        .iter()
        .max_by_key(|path| path.metadata().unwrap().len())
        .unwrap();
    let original = std::fs::read(sales).unwrap();
    crate::upkeep::flip(sales, 0.01);
    client
        .run("ALTER CUBE shop MERGE SEGMENTS FROM '2026-01-01' TO '2026-03-01'")
        .await;
    assert_eq!(
        client.rows(RANGES).await,
        [
            "NULL|NULL|1",
            "2026-01-01|2026-03-01|1",
            "2026-04-01|2026-05-01|1"
        ]
    );
    client
        .run("ALTER CUBE shop MERGE SEGMENTS; ALTER CUBE shop MERGE SEGMENTS")
        .await;
    std::fs::write(sales, original).unwrap();

    server.restart();
    let client = server.connect().await;
    assert_eq!(
        client.rows(RANGES).await,
        ["NULL|NULL|1", "2026-01-01|2026-05-01|1"]
    );
    assert_eq!(client.routed("cube", TOTALS).await, expected);
    client
        .run("INSERT INTO stores VALUES (7, 1, 'Tromso', 'e')")
        .await;
    assert!(
        client
            .routed("hybrid", BY_CITY)
            .await
            .contains(&"Tromso|6".into())
    );
}

#[tokio::test]
async fn segments_stay_apart_where_one_would_claim_rows_that_it_lacks() {
    let (_server, mut client) = shop().await;
    client
        .run("BUILD CUBE shop SEGMENT FROM '2026-01-01' TO '2026-02-01'")
        .await;
    client
        .run("BUILD CUBE shop SEGMENT FROM '2026-04-01' TO '2026-05-01'")
        .await;
    client.run("ALTER CUBE shop MERGE SEGMENTS").await;
    assert!(
        client
            .notices()
            .iter()
            .any(|notice| notice.contains("stay apart"))
    );
    client
        .run("INSERT INTO sales (day, qty) VALUES ('2026-01-09', 100)")
        .await;
    client
        .run("BUILD CUBE shop SEGMENT FROM '2026-02-01' TO '2026-03-01'")
        .await;
    client.run("ALTER CUBE shop MERGE SEGMENTS").await;
    assert_eq!(
        client.rows(RANGES).await,
        ["2026-01-01|2026-02-01|1", "2026-02-01|2026-05-01|1"]
    );
    client.routed("hybrid", TOTALS).await;
}

#[tokio::test]
async fn a_dropped_segment_is_read_raw() {
    let (_server, client) = built_shop().await;
    assert_refused(
        &client,
        &[(
            "ALTER CUBE shop DROP SEGMENT FROM '2026-01-15' TO '2026-03-01'",
            "22023",
        )],
    )
    .await;
    client
        .run("ALTER CUBE shop DROP SEGMENT FROM '2026-01-01' TO '2026-03-01'")
        .await;
    assert_eq!(
        client.rows(RANGES).await,
        ["NULL|NULL|1", "2026-04-01|2026-05-01|1"]
    );
    client.routed("hybrid", TOTALS).await;
    client.run("BUILD CUBE shop").await;
    client.routed("cube", TOTALS).await;
}

#[tokio::test]
async fn as_built_answers_from_its_segments_until_it_is_built_again() {
    let (_server, client) = shop().await;
    let total = "SELECT sum(qty) FROM sales";
    client
        .run("ALTER CUBE shop SET (freshness = 'as_built')")
        .await;
    client.run("BUILD CUBE shop").await;
    client.run("DELETE FROM sales WHERE qty = 8; INSERT INTO sales (day, qty) VALUES ('2026-01-09', 100), ('2031-01-01', 1000)").await;
    assert_eq!(
        (client.rows(total).await, client.route(total).await),
        (vec!["29".into()], "cube".into())
    );
    client.run("ALTER CUBE shop MERGE SEGMENTS").await;
    assert_eq!(client.rows(total).await, ["29"]);
    assert_eq!(
        client.rows("SELECT state FROM orthant.segments").await,
        ["stale", "ready"]
    );

    client
        .run("CREATE CUBE exact FROM sales DIMENSIONS (day, buyer) MEASURES (sum(qty))")
        .await;
    client.run("BUILD CUBE exact").await;
    assert_eq!(client.routed("cube", total).await, ["1121"]);
    client.run("DROP CUBE exact").await;
    client.run("BUILD CUBE shop").await;
    assert_eq!(client.routed("cube", total).await, ["1121"]);
}

#[tokio::test]
async fn compaction_stales_nothing_and_changes_no_route() {
    let (_server, mut client) = built_shop().await;
    let february = "SELECT sum(qty) FROM sales WHERE day >= '2026-02-01' AND day < '2026-03-01'";
    for day in ["2026-01-02", "2026-04-02", "2026-01-03"] {
        client
            .run(&format!("INSERT INTO sales (day, qty) VALUES ('{day}', 1)"))
            .await;
    }
    client
        .run("INSERT INTO stores VALUES (20, 1, 'x', 'x')")
        .await;
    client.run("VACUUM").await;
    assert!(
        client
            .notices()
            .iter()
            .any(|notice| notice.starts_with("joined 3 files into 1"))
    );
    assert_eq!(
        client
            .rows("SELECT DISTINCT state FROM orthant.segments")
            .await,
        ["ready"]
    );
    assert_eq!(client.routed("cube", february).await, ["15"]);
    client.routed("hybrid", BY_CITY).await;
    client.run("BUILD CUBE shop").await;
    client.routed("cube", BY_CITY).await;
    assert_refused(
        &client,
        &[
            ("BEGIN; VACUUM sales", "25001"),
            ("ROLLBACK; VACUUM nothing", "42P01"),
        ],
    )
    .await;
}

#[tokio::test]
async fn a_damaged_cuboid_falls_back_to_raw_and_is_built_again() {
    for sql in [
        TOTALS,
        "SELECT sum(n) FROM (SELECT city, count(DISTINCT buyer) AS n FROM sales JOIN stores USING (store_id) GROUP BY 1) t",
    ] {
        let (mut server, client) = shop().await;
        let data = server.dir().join("data");
        let table_files = crate::upkeep::files_in(&data);
        client.run("BUILD CUBE shop").await;
        let expected = client.routed("cube", sql).await;
        server.restart();
        for file in crate::upkeep::files_in(&data)
            .iter()
            .filter(|file| !table_files.contains(file))
        {
            crate::upkeep::flip(file, 0.1);
        }
        let client = server.connect().await;
        assert_eq!(client.rows(sql).await.len(), expected.len());
        // Each read may find more of the damage.
        for _ in 0..600 {
            assert_eq!(client.same_as_raw(sql).await, expected);
            if client.route(sql).await == "cube" {
                break;
            }
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
        assert_eq!(client.routed("cube", sql).await, expected);
        client
            .run("INSERT INTO sales (day, store_id, buyer) VALUES ('2026-01-09', 1, 'u2')")
            .await;
        client.same_as_raw(sql).await;
        client.run("BUILD CUBE shop").await;
        client.routed("cube", sql).await;
    }
}
