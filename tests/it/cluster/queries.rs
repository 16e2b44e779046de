//! Raw queries on workers give the answers that one process gives.

use itertools::Itertools;
use rand::prelude::*;

use super::{Fleet, alone, load_sales};
use crate::harness::Client;

async fn is_spread(client: &Client, sql: &str) -> bool {
    client
        .rows(&format!("EXPLAIN {sql}"))
        .await
        .concat()
        .contains("ClusterExec")
}

async fn assert_same(spread: &Client, local: &Client, sql: &str) {
    let mut answers = [spread.rows(sql).await, local.rows(sql).await];
    if !sql.contains(" LIMIT ") {
        answers.iter_mut().for_each(|rows| rows.sort());
    }
    assert_eq!(answers[0], answers[1], "{sql}");
}

#[tokio::test]
async fn random_aggregates_equal_those_of_one_process() {
    const KEYS: [&str; 9] = [
        "qty",
        "day",
        "buyer",
        "upper(city)",
        "to_char(day, 'FMMonth YYYY')",
        "date_trunc('week', at)",
        "extract(hour FROM at)",
        "round(price / 30, 1)",
        "f.store_id = ANY (ARRAY[1, qty])",
    ];
    const MEASURES: [&str; 12] = [
        "count(*)",
        "sum(price)",
        "avg(qty)",
        "max(buyer)",
        "min(at - day)",
        "count(DISTINCT buyer)",
        "stddev(price)",
        "sum(qty) FILTER (WHERE buyer ~ '7$')",
        "bool_or(qty > 8)",
        "approx_count_distinct(buyer)",
        "percentile_cont(0.5) WITHIN GROUP (ORDER BY qty)",
        "md5(string_agg(buyer, ',' ORDER BY at))",
    ];
    const FILTERS: [&str; 4] = [
        "true",
        "qty IN (1, 2, 3)",
        "city LIKE '%3'",
        "f.store_id IN (SELECT store_id FROM stores WHERE store_id < 9)",
    ];
    let (fleet, (_server, local)) = (Fleet::start(500), alone().await);
    let spread = fleet.connect().await;
    load_sales(&spread).await;
    for client in [&spread, &local] {
        client.run("SET timezone = 'Asia/Kathmandu'").await;
    }
    let (mut random, mut sent) = (StdRng::seed_from_u64(1), 0);
    for _ in 0..60 {
        let keys = KEYS.choose_multiple(&mut random, 2).join(", ");
        let measures = MEASURES.choose_multiple(&mut random, 2).join(", ");
        let (join, filter) = (
            ["JOIN", "LEFT JOIN"].choose(&mut random).unwrap(),
            FILTERS.choose(&mut random).unwrap(),
        );
        let from =
            format!("FROM sales f {join} stores s ON f.store_id = s.store_id WHERE {filter}");
        let sql = match random.random_range(0..4) {
            0 => format!("SELECT {measures} {from}"),
            1 => format!("SELECT {keys}, {measures} {from} GROUP BY ROLLUP ({keys})"),
            2 => format!(
                "SELECT {keys}, {measures} {from} GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT 7"
            ),
            _ => format!("SELECT {keys}, {measures} {from} GROUP BY 1, 2"),
        };
        assert_same(&spread, &local, &sql).await;
        sent += usize::from(is_spread(&spread, &sql).await);
    }
    assert!(sent >= 50, "{sent}");
}

#[tokio::test]
async fn only_what_shares_of_the_rows_can_answer_is_sent() {
    let (fleet, (_server, local)) = (Fleet::start(500), alone().await);
    let spread = fleet.connect().await;
    load_sales(&spread).await;
    let cases = [
        (
            true,
            "SELECT at, buyer FROM sales WHERE qty > 2 ORDER BY price DESC, at LIMIT 5 OFFSET 2",
        ),
        (true, "SELECT DISTINCT buyer FROM sales"),
        (
            true,
            "SELECT count(*) FROM sales f WHERE NOT EXISTS (SELECT FROM stores s WHERE s.store_id = f.store_id)",
        ),
        (
            true,
            "SELECT qty, rank() OVER (ORDER BY sum(price)) FROM sales GROUP BY 1",
        ),
        (
            true,
            "SELECT city FROM stores WHERE store_id > (SELECT avg(store_id) FROM sales)",
        ),
        (true, "SELECT sum(qty) FROM sales WHERE buyer = 'buyer 1x'"),
        (
            true,
            "SELECT qty, day, count(*) FROM sales GROUP BY CUBE (qty, day)",
        ),
        (
            true,
            "SELECT qty, max(n) FROM (SELECT qty, day, count(*) AS n FROM sales GROUP BY 1, 2) AS days GROUP BY ROLLUP (qty)",
        ),
        (
            true,
            "SELECT (SELECT sum(qty) FROM sales WHERE qty < 5), (SELECT sum(qty) FROM sales WHERE qty > 5)",
        ),
        // A store with no sale would be counted by every task.
        (
            false,
            "SELECT count(*) FROM stores s LEFT JOIN sales f ON f.store_id = s.store_id + 20",
        ),
        (
            false,
            "SELECT count(*) FROM stores s FULL JOIN sales f ON f.store_id = s.store_id + 20",
        ),
        (false, "SELECT count(*) FROM sales WHERE random() < 2"),
        (
            false,
            "SELECT sum(qty) FROM (SELECT qty FROM sales LIMIT 6000) AS some",
        ),
        (false, "SELECT max(city) FROM stores"),
    ];
    for (is_sent, sql) in cases {
        assert_same(&spread, &local, sql).await;
        assert_eq!(is_spread(&spread, sql).await, is_sent, "{sql}");
    }
    for sql in [
        "SELECT sum(1 / qty) FROM sales",
        "SELECT sum(qty * 9e35) FROM sales GROUP BY day IS NULL",
    ] {
        let errors = [spread.error(sql).await, local.error(sql).await];
        assert_eq!(
            (errors[0].code(), errors[0].message()),
            (errors[1].code(), errors[1].message())
        );
        assert!(is_spread(&spread, sql).await);
    }

    let total = "SELECT sum(qty) FROM sales";
    for change in [
        "INSERT INTO sales (qty) VALUES (1000)",
        "UPDATE sales SET qty = 50 WHERE qty = 1",
    ] {
        for client in [&spread, &local] {
            client.run(&format!("BEGIN; {change}")).await;
        }
        assert_same(&spread, &local, total).await;
        for client in [&spread, &local] {
            client.run("COMMIT").await;
        }
        assert_same(&spread, &local, total).await;
    }
    spread
        .run("CREATE TEMPORARY TABLE own AS SELECT * FROM sales")
        .await;
    assert_eq!(
        spread.rows("SELECT sum(qty) FROM own").await,
        local.rows(total).await
    );
}

#[tokio::test]
async fn a_policy_holds_on_workers() {
    let fleet = Fleet::start(500);
    let client = fleet.connect().await;
    load_sales(&client).await;
    let expected = client
        .rows("SELECT sum(qty / (store_id - 3)) FROM sales WHERE store_id = 4")
        .await;
    let rules = "CREATE ROLE clerk; GRANT SELECT ON sales TO clerk; ALTER TABLE sales ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON sales USING (store_id = current_setting('app.store')::int); SET ROLE clerk; SET app.store = 4";
    client.run(rules).await;
    let sql = "SELECT sum(qty / (store_id - 3)) FROM sales WHERE 1 / (store_id - 3) > 0";
    assert_eq!(client.rows(sql).await, expected);
    assert!(is_spread(&client, sql).await);
}

#[tokio::test]
async fn queries_run_in_the_server_once_the_cluster_is_gone() {
    let mut fleet = Fleet::start(500);
    let client = fleet.connect().await;
    load_sales(&client).await;
    let sql = "SELECT qty, sum(price) FROM sales GROUP BY 1 ORDER BY 1";
    let expected = client.rows(sql).await;
    assert!(is_spread(&client, sql).await);
    fleet.scheduler = None;
    assert_eq!(client.rows(sql).await, expected);
    while is_spread(&client, sql).await {
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
    assert_eq!(client.rows(sql).await, expected);
}
