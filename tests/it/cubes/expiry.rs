//! Expired rows still count, and a query that no cube can answer for them is an error.

use super::{BY_CITY, built_shop, shop};
use crate::harness::{Client, Server};
use crate::tables::assert_refused;
use crate::upkeep::{files_in, flip};

const TOTAL: &str = "SELECT count(*), sum(qty), count(DISTINCT buyer) FROM sales";
const SEALED: &str = "SELECT range_start, range_end FROM orthant.segments WHERE sealed";
const EXPIRE: &str = "ALTER TABLE sales EXPIRE ROWS BEFORE '2026-02-02'";

async fn expired_shop() -> (Server, Client) {
    let (server, client) = built_shop().await;
    client.run(EXPIRE).await;
    (server, client)
}

#[tokio::test]
async fn expired_rows_count_in_covered_queries_and_fail_the_others() {
    let (mut server, client) = shop().await;
    let by_city = client.same_as_raw(BY_CITY).await;
    client.run(EXPIRE).await;
    server.restart();
    let client = server.connect().await;
    assert_eq!(
        client.rows(SEALED).await,
        ["2026-01-01|2026-02-01", "2026-02-01|2026-02-02"]
    );
    assert_eq!(client.rows(TOTAL).await, ["8|29|5"]);
    assert_eq!(
        client
            .rows(&format!(
                "SELECT * FROM ({BY_CITY}) t ORDER BY coalesce(city, 'NULL')"
            ))
            .await,
        by_city
    );

    let error = client
        .error("SELECT buyer, sum(qty) FROM sales GROUP BY 1")
        .await;
    assert_eq!(
        error.message(),
        "the rows of table \"sales\" with day before 2026-02-02 have expired"
    );
    assert!(
        error
            .detail()
            .unwrap()
            .ends_with("buyer is not a dimension of cube shop."),
        "{error:?}"
    );
    for sql in [
        "SELECT * FROM sales",
        "SELECT * FROM sales LIMIT 5",
        "SELECT * FROM sales ORDER BY day LIMIT 1",
        "SELECT * FROM sales WHERE day >= '2026-02-01'",
        "SELECT * FROM sales WHERE day IN ('2026-01-05', '2026-04-10')",
        "SELECT * FROM sales WHERE day > '2026-03-01' OR qty = 1",
        "SELECT (SELECT buyer FROM sales WHERE qty > s.store_id ORDER BY qty LIMIT 1) FROM stores s",
        "SELECT * FROM stores WHERE store_id IN (SELECT qty FROM sales)",
        "CREATE TABLE copy AS SELECT * FROM sales",
        "COPY sales TO STDOUT",
        "SET LOCAL orthant.routing = off; SELECT count(*) FROM sales",
        "DELETE FROM sales WHERE qty = 5",
        "UPDATE sales SET qty = 1 WHERE day > '2026-01-01'",
        "UPDATE sales SET day = '2026-01-01' WHERE day > '2026-03-01'",
    ] {
        assert_refused(&client, &[(sql, "72000")]).await;
    }
    for (condition, rows) in [
        ("WHERE day >= '2026-02-02'", 3),
        (
            "WHERE day IS NULL OR day IN ('2026-02-02', '2026-04-10')",
            4,
        ),
        (
            "WHERE date_trunc('month', day) BETWEEN '2026-03-01' AND now() + interval '100 years'",
            1,
        ),
        ("LIMIT 4", 4),
        ("WHERE false", 0),
    ] {
        assert_eq!(
            client
                .rows(&format!("SELECT * FROM sales {condition}"))
                .await
                .len(),
            rows,
            "{condition}"
        );
    }
    client
        .run("DELETE FROM sales WHERE day >= '2026-02-02' AND qty = 5")
        .await;
    assert_eq!(client.rows(TOTAL).await, ["7|24|5"]);
}

#[tokio::test]
async fn late_rows_are_added_to_sealed_segments() {
    let (_server, client) = expired_shop().await;
    client.run("INSERT INTO sales (day, qty, buyer) VALUES ('2026-01-06', 100, 'u1'), ('2020-01-01', 1000, 'new')").await;
    assert_eq!(client.route(TOTAL).await, "hybrid");
    assert_eq!(
        client
            .rows("SELECT sum(qty) FROM sales WHERE day < '2021-01-01'")
            .await,
        ["1000"]
    );
    for step in [
        "SELECT 1",
        "BUILD CUBE shop",
        "BUILD CUBE shop FORCE",
        EXPIRE,
        "VACUUM",
        "ALTER CUBE shop MERGE SEGMENTS",
    ] {
        client.run(step).await;
        assert_eq!(client.rows(TOTAL).await, ["10|1129|6"], "{step}");
    }
    assert_eq!(client.rows(SEALED).await, ["2020-01-01|2026-02-02"]);
    assert_eq!(client.route(TOTAL).await, "cube");
}

#[tokio::test]
async fn a_sealed_segment_keeps_its_lookup_values_but_derives_current_ones() {
    let (_server, client) = expired_shop().await;
    client
        .run("UPDATE stores SET city = 'Moss', manager = 'z' WHERE store_id = 1")
        .await;
    client.run("BUILD CUBE shop").await;
    let of = |column| {
        format!(
            "SELECT {column}, sum(qty) FROM sales JOIN stores USING (store_id) WHERE store_id = 1 GROUP BY 1"
        )
    };
    assert_eq!(client.rows(&of("city")).await, ["Oslo|3"]);
    assert_eq!(client.rows(&of("manager")).await, ["z|3"]);
    assert_eq!(client.rows(&of("city || manager")).await, ["Osloz|3"]);
    client
        .run("INSERT INTO sales (day, store_id, qty) VALUES ('2026-04-11', 1, 100)")
        .await;
    client.run("BUILD CUBE shop").await;
    client
        .run("UPDATE stores SET city = 'Hamar' WHERE store_id = 1")
        .await;
    let both = "SELECT city, sum(qty) FROM sales JOIN stores USING (store_id) WHERE manager = 'z' GROUP BY 1 ORDER BY 1";
    assert_eq!(client.rows(both).await, ["Hamar|100", "Oslo|3"]);
}

#[tokio::test]
async fn the_only_copy_goes_only_by_force() {
    let (_server, client) = expired_shop().await;
    let january = "ALTER CUBE shop DROP SEGMENT FROM '2026-01-01' TO '2026-02-01'";
    for sql in [
        january,
        "DROP CUBE shop",
        "ALTER CUBE shop DROP DIMENSION channel",
        "ALTER CUBE shop DROP MEASURE sum(qty)",
        "DROP TABLE regions CASCADE",
        "ALTER TABLE sales DROP qty CASCADE",
        "ALTER CUBE shop SET (base_cuboid = false)",
        "TRUNCATE sales",
    ] {
        assert_refused(&client, &[(sql, "2BP01")]).await;
    }
    client
        .run("ALTER CUBE shop ADD DIMENSION buyer; ALTER CUBE shop SET (retention = '1 day')")
        .await;
    client.run("BUILD CUBE shop").await;
    assert_eq!(client.rows(TOTAL).await, ["8|29|5"]);
    assert_refused(
        &client,
        &[("SELECT buyer, count(*) FROM sales GROUP BY 1", "72000")],
    )
    .await;

    client.run(&format!("{january} FORCE")).await;
    client.run("BUILD CUBE shop").await;
    assert_refused(&client, &[(TOTAL, "72000")]).await;
    assert_eq!(
        client
            .rows(&format!("{TOTAL} WHERE day >= '2026-02-01'"))
            .await,
        ["4|15|3"]
    );
    client.run("DROP CUBE shop FORCE").await;
    assert_refused(&client, &[(TOTAL, "72000")]).await;
    client.run("TRUNCATE sales").await;
    assert_eq!(client.rows(TOTAL).await, ["0|NULL|0"]);
}

#[tokio::test]
async fn a_later_cube_does_not_pass_for_having_the_expired_rows() {
    let (_server, client) = expired_shop().await;
    let new = "CREATE CUBE later FROM sales DIMENSIONS (buyer, day) MEASURES (sum(qty))";
    let as_lookup = "CREATE CUBE up FROM stores s JOIN sales ON qty = s.store_id DIMENSIONS (day) MEASURES (count(*))";
    assert_refused(&client, &[(new, "72000"), (as_lookup, "72000")]).await;
    client.run(&format!("{new} SEGMENT BY day")).await;
    client.run("BUILD CUBE later").await;
    client
        .run("ALTER TABLE sales EXPIRE ROWS BEFORE '2026-03-01'")
        .await;
    assert_eq!(client.rows(TOTAL).await, ["8|29|5"]);
    assert_eq!(client.rows("SELECT sum(qty) FROM sales").await, ["29"]);
    assert_refused(
        &client,
        &[("SELECT sum(qty) FROM sales WHERE buyer = 'u1'", "72000")],
    )
    .await;
    assert_eq!(
        client
            .rows("SELECT sum(qty) FROM sales WHERE buyer = 'u4' AND day >= '2026-02-02'")
            .await,
        ["6"]
    );
}

#[tokio::test]
async fn rows_expire_only_where_every_cube_can_hold_them() {
    let (_server, client) = built_shop().await;
    client
        .run("ALTER TABLE sales EXPIRE ROWS BEFORE '2020-01-01'")
        .await;
    assert_eq!(client.rows("SELECT * FROM sales").await.len(), 8);
    client.run("CREATE TABLE bare (day date); CREATE CUBE months FROM sales DIMENSIONS (buyer) MEASURES (count(*)) SEGMENT BY date_trunc('month', day)").await;
    assert_refused(
        &client,
        &[
            (EXPIRE, "22023"),
            ("ALTER TABLE bare EXPIRE ROWS BEFORE '2026-01-01'", "55000"),
            ("ALTER TABLE bare SET (keep_raw = '1 day')", "55000"),
            (
                "ALTER TABLE stores EXPIRE ROWS BEFORE '2026-01-01'",
                "55000",
            ),
            ("ALTER TABLE sales EXPIRE ROWS BEFORE 'soon'", "22007"),
            ("ALTER TABLE sales EXPIRE ROWS BEFORE '3026-01-01'", "22023"),
            ("ALTER TABLE sales SET (keep_raw = 'long')", "22023"),
            (
                "BEGIN; ALTER TABLE sales EXPIRE ROWS BEFORE '2026-02-01'",
                "25001",
            ),
        ],
    )
    .await;
    client.run("ROLLBACK").await;
    client
        .run("ALTER TABLE sales EXPIRE ROWS BEFORE '2026-02-01'")
        .await;
    assert_eq!(
        client
            .rows("SELECT count(*) FROM sales WHERE buyer = 'u1'")
            .await,
        ["3"]
    );
}

#[tokio::test]
async fn a_ragged_edge_among_expired_rows_is_an_error() {
    let server = Server::start();
    let client = server.connect().await;
    client.run("CREATE TABLE t (at timestamp, id int PRIMARY KEY); INSERT INTO t VALUES ('2026-01-01 10:00', 1), ('2026-01-01 20:00', 2), ('2026-01-02 10:00', 3), ('2026-01-02 20:00', 4)").await;
    client
        .run("CREATE CUBE c FROM t DIMENSIONS (at::date) MEASURES (count(*)) SEGMENT BY at")
        .await;
    client
        .run("ALTER TABLE t EXPIRE ROWS BEFORE '2026-01-02'")
        .await;
    assert_eq!(
        client
            .rows("SELECT count(*) FROM t WHERE at < '2026-01-02 12:00'")
            .await,
        ["3"]
    );
    assert_refused(
        &client,
        &[
            (
                "SELECT count(*) FROM t WHERE at > '2026-01-01 12:00'",
                "72000",
            ),
            (
                "INSERT INTO t VALUES ('2026-01-02 10:00', 1) ON CONFLICT DO NOTHING",
                "72000",
            ),
        ],
    )
    .await;
}

#[tokio::test]
async fn an_external_file_is_ignored_once_its_rows_are_sealed() {
    let server = Server::start();
    let client = server.connect().await;
    let write = |name: &str, rows: &str| {
        std::fs::write(server.allowed().join(name), format!("day,n\n{rows}")).unwrap()
    };
    write("a.csv", "2026-01-01,1\n");
    write("b.csv", "2026-01-02,10\n2026-02-01,100\n");
    client
        .run(&format!(
            "CREATE EXTERNAL TABLE t STORED AS CSV LOCATION '{}'",
            server.allowed().display()
        ))
        .await;
    client
        .run("CREATE CUBE c FROM t DIMENSIONS (day) MEASURES (sum(n)) SEGMENT BY day")
        .await;
    client
        .run("ALTER TABLE t EXPIRE ROWS BEFORE '2026-02-01'")
        .await;
    std::fs::remove_file(server.allowed().join("a.csv")).unwrap();
    write("b.csv", "2026-01-02,10\n2026-02-01,200\n");
    write("late.csv", "2026-01-03,1000\n");
    for step in ["SELECT 1", "BUILD CUBE c"] {
        client.run(step).await;
        assert_eq!(client.rows("SELECT sum(n) FROM t").await, ["1211"]);
    }
    write("late.csv", "2026-01-03,1000\n");
    assert_eq!(client.rows("SELECT sum(n) FROM t").await, ["1211"]);

    write("late.csv", "2026-01-03,1000\n2026-01-04,5\n");
    client.run("BUILD CUBE c").await;
    let error = client.error("SELECT sum(n) FROM t").await;
    assert!(
        error.detail().unwrap().contains("a file of their own"),
        "{error:?}"
    );
    write("late.csv", "");
    write("later.csv", "2026-01-04,5\n");
    assert_eq!(client.rows("SELECT sum(n) FROM t").await, ["1216"]);
}

#[tokio::test]
async fn expiry_rebuilds_no_segment_of_a_cube_that_answers_as_built() {
    let (_server, client) = built_shop().await;
    let total = "SELECT sum(qty) FROM sales";
    client
        .run("ALTER CUBE shop SET (freshness = 'as_built'); DELETE FROM sales WHERE qty = 6")
        .await;
    assert_refused(&client, &[(EXPIRE, "55000")]).await;
    client
        .run("ALTER TABLE sales EXPIRE ROWS BEFORE '2026-02-01'")
        .await;
    assert_eq!(client.rows(total).await, ["29"]);
    client
        .run("INSERT INTO sales (day, qty) VALUES ('2026-01-09', 100)")
        .await;
    assert_eq!(client.rows(total).await, ["129"]);
}

#[tokio::test]
async fn no_series_of_changes_makes_a_sealed_segment_unreadable() {
    let (server, client) = expired_shop().await;
    let other = server.connect().await;
    client.run("ALTER CUBE shop ADD MEASURE max(qty); INSERT INTO sales (day, qty) VALUES ('2026-01-06', 100)").await;
    for (count, commits) in [(2, true), (12, false)] {
        client.run("BEGIN").await;
        for n in 0..count {
            client
                .run(&format!(
                    "ALTER CUBE shop ADD MEASURE min(qty + {count} * 100 + {n})"
                ))
                .await;
        }
        other.run("BUILD CUBE shop").await;
        assert_eq!(client.try_rows("COMMIT").await.is_ok(), commits);
        assert_eq!(client.rows("SELECT sum(qty) FROM sales").await, ["129"]);
    }

    // A segment that has lost all its rows must not join those of two definitions.
    client
        .run("DELETE FROM sales WHERE day = '2026-02-02'; ALTER CUBE shop ADD MEASURE max(cost)")
        .await;
    client
        .run("ALTER TABLE sales EXPIRE ROWS BEFORE '2026-05-01'")
        .await;
    client.run("ALTER CUBE shop MERGE SEGMENTS").await;
    assert_eq!(
        client
            .rows("SELECT max(cost) FROM sales WHERE day >= '2026-04-01'")
            .await,
        ["70"]
    );
}

#[tokio::test]
async fn damage_is_repaired_before_sealing_and_is_an_error_after() {
    let (mut server, client) = shop().await;
    let data = server.dir().join("data");
    let tables = files_in(&data);
    let damage_cuboids = |kept: &[_]| {
        for file in files_in(&data).iter().filter(|file| !kept.contains(*file)) {
            flip(file, 0.1);
        }
    };
    client.run("BUILD CUBE shop").await;
    damage_cuboids(&tables);
    client
        .run("ALTER TABLE sales EXPIRE ROWS BEFORE '2026-02-01'")
        .await;
    let january = "SELECT sum(qty) FROM sales WHERE day < '2026-02-01'";
    assert_eq!(client.rows(january).await, ["6"]);

    client
        .run("DELETE FROM sales WHERE day IS NULL OR day >= '2026-02-01'")
        .await;
    server.kill();
    damage_cuboids(&tables);
    server.restart();
    let error = server.connect().await.error(january).await;
    assert_eq!(error.code().code(), "XX001");
    assert!(
        error
            .message()
            .contains("of sealed segment 2026-01-01 to 2026-02-01 of cube \"shop\""),
        "{error}"
    );
}
