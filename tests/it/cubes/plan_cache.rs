//! A kept plan gives each execution its own answer.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::{built_shop, shop};

#[tokio::test]
async fn one_shape_serves_other_literals() {
    let (_server, client) = built_shop().await;
    for (channel, days, limit) in [
        ("web", 0, 9),
        ("shop", 20, 9),
        ("none", 0, 9),
        ("web", 30, 1),
        ("web", 0, 2),
    ] {
        let filter = format!("channel = '{channel}' AND day >= DATE '2026-01-01' + {days}");
        for select in [
            "day, sum(qty)",
            "date_trunc('month', day), count(DISTINCT buyer)",
            "day, rank() OVER (ORDER BY sum(qty))",
        ] {
            client.routed("cube", &format!("SELECT {select} FROM sales WHERE {filter} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {limit}")).await;
        }
    }
    let error = client.error("SELECT day, sum(qty) FROM sales WHERE channel = 'web' AND day >= DATE 'soon' + 0 GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 9").await;
    assert_eq!(error.code().code(), "22007");
}

#[tokio::test]
async fn a_prepared_statement_follows_builds_and_inserts() {
    let (_server, client) = shop().await;
    let statement = client
        .prepare("SELECT sum(qty) FROM sales WHERE channel = $1 AND store_id < 9")
        .await
        .unwrap();
    let total = async |channel: Option<&str>| {
        client
            .query_one(&statement, &[&channel])
            .await
            .unwrap()
            .get::<_, Option<i64>>(0)
    };
    let hits = async || client.rows("SELECT hits FROM orthant.cubes").await;
    assert_eq!(total(Some("web")).await, Some(7));
    client.run("BUILD CUBE shop").await;
    assert_eq!(
        [
            total(Some("web")).await,
            total(Some("shop")).await,
            total(None).await
        ],
        [Some(7), Some(17), None]
    );
    assert_eq!(hits().await, ["3"]);
    client
        .run("INSERT INTO sales (store_id, channel, qty) VALUES (1, 'web', 100)")
        .await;
    assert_eq!(total(Some("web")).await, Some(107));
    client.run("DROP CUBE shop").await;
    assert_eq!(total(Some("web")).await, Some(107));
}

#[tokio::test]
async fn a_literal_that_a_cube_depends_on_is_not_shared() {
    let (_server, client) = shop().await;
    client
        .run(
            "CREATE CUBE web FROM sales WHERE channel = 'web' DIMENSIONS (day) MEASURES (sum(qty))",
        )
        .await;
    client.run("BUILD CUBE web").await;
    assert_eq!(
        client
            .routed("cube", "SELECT sum(qty) FROM sales WHERE channel = 'web'")
            .await,
        ["7"]
    );
    assert_eq!(
        client
            .routed("raw", "SELECT sum(qty) FROM sales WHERE channel = 'shop'")
            .await,
        ["17"]
    );
    assert_eq!(
        client.routed("raw", "SELECT sum(qty) FROM sales").await,
        ["29"]
    );
}

#[tokio::test]
async fn required_routing_refuses_only_wholly_raw_reads() {
    let (_server, client) = built_shop().await;
    let uncovered = "SELECT buyer, sum(qty) FROM sales GROUP BY 1";
    client.run(uncovered).await;
    client
        .run("SET orthant.routing = required; INSERT INTO sales (qty) VALUES (1)")
        .await;
    assert!(
        client
            .error(uncovered)
            .await
            .message()
            .contains("buyer is not a dimension")
    );
    assert_eq!(
        client.error("SELECT * FROM sales").await.code().code(),
        "55000"
    );
    assert_eq!(client.rows("SELECT sum(qty) FROM sales").await, ["30"]);
    assert_eq!(client.rows("SELECT count(*) FROM stores").await, ["5"]);
}

#[tokio::test]
async fn kept_raw_and_hybrid_plans_follow_rows_and_literals() {
    let (_server, client) = built_shop().await;
    client.run("SET orthant.result_cache = off").await;
    let mut random = StdRng::seed_from_u64(1);
    let shapes = [
        "SELECT day, qty FROM sales WHERE store_id = # ORDER BY 1, 2",
        "SELECT channel, sum(qty), min(price) FROM sales WHERE store_id <= # GROUP BY 1 ORDER BY 1",
        "SELECT city, sum(qty) FROM sales JOIN stores USING (store_id) WHERE day >= DATE '2026-0#-01' GROUP BY 1 ORDER BY 1",
        "SELECT count(DISTINCT buyer) FROM sales WHERE store_id IN (#, 7)",
        "SELECT day, sum(qty) OVER (ORDER BY day) FROM sales WHERE cost > #0 ORDER BY 1, 2 LIMIT 5",
        "SELECT count(*) FROM sales WHERE 10 / (cost - cost + # - 1) > 2 OR # = 1",
    ];
    for step in 0..160 {
        let n = random.random_range(1..6).to_string();
        let change = match random.random_range(0..24) {
            _ if step == 140 => {
                "INSERT INTO sales (day, store_id, qty) SELECT '2026-03-01', #, 1 FROM generate_series(1, 33000)"
            }
            0..3 => "INSERT INTO sales VALUES ('2026-0#-03', #, 'web', 'u#', #, #0, #, 1)",
            3 => "DELETE FROM sales WHERE qty = #",
            4 => "UPDATE stores SET city = 'c#' WHERE store_id = #",
            5 if step % 2 == 0 => "BUILD CUBE shop",
            _ => "",
        };
        client.run(&change.replace('#', &n)).await;
        let sql = shapes.choose(&mut random).unwrap().replace('#', &n);
        // A new name makes a new shape, which has no plan yet.
        let fresh = client
            .rows(&format!(
                "SET orthant.routing = off; WITH new{step} AS (SELECT 1) {sql}; RESET orthant.routing"
            ))
            .await;
        assert_eq!(client.rows(&sql).await, fresh, "step {step}: {sql}");
        let last = "SELECT route FROM orthant.query_log ORDER BY started_at DESC LIMIT 1";
        assert_eq!(
            client.rows(last).await,
            [client.route(&sql).await],
            "step {step}: {sql}"
        );
    }
}

#[tokio::test]
async fn a_kept_raw_plan_is_refused_where_cubes_are_required() {
    let (_server, client) = built_shop().await;
    client.run("SET orthant.result_cache = off").await;
    let sql = "SELECT day FROM sales WHERE store_id = 3";
    for _ in 0..3 {
        assert_eq!(client.rows(sql).await, ["2026-02-01"]);
    }
    client.run("SET orthant.routing = required").await;
    assert_eq!(client.error(sql).await.code().code(), "55000");
}
