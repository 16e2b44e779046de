//! Which segments go stale when rows are updated or deleted.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::built_shop;
use crate::harness::{Client, Server};

const TOTALS: &str = "SELECT day, city, count(*), sum(qty) FROM sales f JOIN stores s ON f.store_id = s.store_id GROUP BY 1, 2";

/// The starts of a cube's stale segments.
async fn stale(client: &Client, cube: &str) -> Vec<String> {
    client.rows(&format!("SELECT range_start FROM orthant.segments WHERE cube_name = '{cube}' AND state = 'stale' ORDER BY 1")).await
}

#[tokio::test]
async fn only_the_segments_whose_rows_changed_go_stale() {
    let (_server, client) = built_shop().await;
    let (january, february, april) = ("2026-01-01", "2026-02-01", "2026-04-01");
    for (sql, expected) in [
        (
            "UPDATE sales SET qty = 9 WHERE day = '2026-01-31'",
            &[january][..],
        ),
        (
            "UPDATE sales SET qty = qty + 1 WHERE buyer = 'u1'",
            &[january, april],
        ),
        (
            "UPDATE sales SET day = '2026-04-30' WHERE cost = 10",
            &[january, april],
        ),
        (
            "UPDATE sales SET qty = 5 WHERE cost IN (40, 50)",
            &[february],
        ),
        (
            "UPDATE sales SET day = '2026-03-15' WHERE cost = 40",
            &[february],
        ),
        ("UPDATE sales SET qty = 1 WHERE day IS NULL", &["NULL"]),
        (
            "DELETE FROM sales WHERE cost IN (20, 70)",
            &[january, april],
        ),
    ] {
        client.run(sql).await;
        assert_eq!(stale(&client, "shop").await, expected, "{sql}");
        client.routed("hybrid", TOTALS).await;
        client.run("BUILD CUBE shop").await;
        client.routed("cube", TOTALS).await;
    }
}

#[tokio::test]
async fn what_a_cube_does_not_hold_can_change_freely() {
    let (_server, client) = built_shop().await;
    client.run("ALTER TABLE sales ADD COLUMN note text").await;
    for sql in [
        "UPDATE sales SET note = 'seen'",
        "UPDATE sales SET qty = qty, day = day, note = NULL",
        "DELETE FROM sales WHERE qty > 100",
        "INSERT INTO sales (day) VALUES ('2026-01-06'); UPDATE sales SET cost = 0 WHERE cost IS NULL; DELETE FROM sales WHERE cost = 0",
        "BEGIN; DELETE FROM sales; ROLLBACK",
        "UPDATE stores SET manager = 'z' WHERE store_id < 3",
        "INSERT INTO stores VALUES (6, 1, 'Tromsø', 'e')",
        "UPDATE stores SET city = 'Bodø' WHERE store_id = 6",
        "DELETE FROM stores WHERE store_id = 6",
        "TRUNCATE regions",
    ] {
        client.run(sql).await;
        if sql.starts_with("TRUNCATE") {
            client
                .copy_in("COPY regions FROM STDIN", "2\tsouth\n1\tnorth\n")
                .await
                .unwrap();
        }
        assert_eq!(stale(&client, "shop").await, [""; 0], "{sql}");
        client.routed("cube", TOTALS).await;
    }
    let by_manager =
        "SELECT manager, sum(qty) FROM sales f JOIN stores s ON f.store_id = s.store_id GROUP BY 1";
    assert!(
        client
            .routed("cube", by_manager)
            .await
            .contains(&"z|6".into())
    );
    client
        .run("UPDATE stores SET city = 'Milan' WHERE store_id = 3")
        .await;
    assert_eq!(stale(&client, "shop").await, ["2026-02-01"]);
    client.routed("hybrid", TOTALS).await;
}

#[tokio::test]
async fn each_cube_minds_its_own_columns() {
    let (_server, client) = built_shop().await;
    client
        .run("CREATE CUBE costs FROM sales DIMENSIONS (channel) MEASURES (sum(cost))")
        .await;
    client.run("BUILD CUBE costs").await;
    client.run("UPDATE sales SET qty = 0, day = day + 1").await;
    assert_eq!(stale(&client, "costs").await, [""; 0]);
    client
        .routed("cube", "SELECT channel, sum(cost) FROM sales GROUP BY 1")
        .await;
    client
        .run("UPDATE sales SET cost = 0 WHERE cost = 10")
        .await;
    assert_eq!(stale(&client, "costs").await, ["NULL"]);
}

#[tokio::test]
async fn a_late_row_stales_only_a_segment_that_has_consumed_it() {
    let (mut server, client) = built_shop().await;
    let late = "INSERT INTO sales (day, store_id, qty) VALUES ('2026-01-06', 1, 100), ('2026-02-06', 1, 100)";
    client.run(late).await;
    client
        .run("UPDATE sales SET qty = 200 WHERE qty = 100")
        .await;
    server.restart();
    let (client, builder) = (server.connect().await, server.connect().await);
    assert_eq!(stale(&client, "shop").await, [""; 0]);
    client.routed("hybrid", TOTALS).await;

    client
        .run("BEGIN; UPDATE sales SET qty = 300 WHERE qty = 200")
        .await;
    builder
        .run("BUILD CUBE shop SEGMENT FROM '2026-01-01' TO '2026-02-01'")
        .await;
    client.same_as_raw(TOTALS).await;
    client.run("COMMIT").await;
    assert_eq!(stale(&client, "shop").await, ["2026-01-01"]);
    client.routed("hybrid", TOTALS).await;
}

#[tokio::test]
async fn many_times_are_joined_without_reaching_a_segment_between_them() {
    let server = Server::start();
    let (client, builder) = (server.connect().await, server.connect().await);
    client.run("CREATE TABLE e AS SELECT timestamp '2025-01-01' + i * interval '7 hours' AS at, 1 AS n FROM generate_series(0, 1249) i").await;
    client
        .run("CREATE CUBE c FROM e DIMENSIONS (at::date AS day) MEASURES (sum(n)) SEGMENT BY at")
        .await;
    builder
        .run("BUILD CUBE c SEGMENT FROM '2025-03-10' TO '2025-03-12'")
        .await;
    client.run("BEGIN; UPDATE e SET n = 2 WHERE at::date NOT IN ('2025-03-10', '2025-03-11') AND extract(month FROM at) <> 7").await;
    builder.run("BUILD CUBE c").await;
    client.run("COMMIT").await;
    let ready = client
        .rows("SELECT range_start::date FROM orthant.segments WHERE state = 'ready' ORDER BY 1")
        .await;
    assert_eq!(ready, ["2025-03-10", "2025-07-01"]);
    client
        .routed("hybrid", "SELECT at::date, sum(n) FROM e GROUP BY 1")
        .await;
}

#[tokio::test]
async fn random_changes_and_builds_keep_routed_answers_right() {
    let (server, client) = built_shop().await;
    let (builder, mut random) = (server.connect().await, StdRng::seed_from_u64(11));
    for _ in 0..16 {
        let day = format!("date '2026-01-01' + {}", random.random_range(0..120));
        let (n, store) = (random.random_range(0..9), random.random_range(1..8));
        let statements = [
            format!(
                "INSERT INTO sales (day, store_id, qty) VALUES ({day}, {store}, {n}), ({day} + 30, 1, {store})"
            ),
            format!("UPDATE sales SET qty = {n} WHERE store_id = {store}"),
            format!("UPDATE sales SET day = {day} WHERE qty = {n}"),
            format!("UPDATE sales SET store_id = {store} WHERE day > {day} AND qty <= {n}"),
            format!("DELETE FROM sales WHERE day < {day} AND qty = {n}"),
            format!("UPDATE stores SET city = 'c{n}' WHERE store_id = {store}"),
        ];
        client.run("BEGIN").await;
        for _ in 0..2 {
            client.run(statements.choose(&mut random).unwrap()).await;
            if random.random_bool(0.3) {
                builder.run("BUILD CUBE shop").await;
            }
        }
        client.same_as_raw(TOTALS).await;
        client.run("COMMIT").await;
        client.same_as_raw(TOTALS).await;
    }
    client.run("BUILD CUBE shop").await;
    client.routed("cube", TOTALS).await;
}
