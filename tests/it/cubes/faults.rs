//! Kinds of wrong answer that rewriting a query invites. Each has a match and a near miss.

use super::{built_shop, shop};
use crate::harness::{Client, Server};

/// Checks each query's route and rows, which are also those of the raw tables.
async fn check(client: &Client, cases: &[(&str, &str, &[&str])]) {
    for (route, sql, rows) in cases {
        assert_eq!(client.routed(route, sql).await, *rows, "{sql}");
    }
}

async fn check_shop(cases: &[(&str, &str, &[&str])]) {
    let (_server, client) = built_shop().await;
    check(&client, cases).await;
}

/// Rows on either side of midnight and of a month's end, in one week, in a cube of `dimension`.
async fn week(dimension: &str) -> (Server, Client) {
    let server = Server::start();
    let client = server.connect().await;
    client.run(&format!(
        "CREATE TABLE e (ts timestamp, n int);
         INSERT INTO e VALUES ('2026-01-30 12:00', 1), ('2026-01-31', 10), ('2026-01-31 00:01', 100), ('2026-02-01', 1000);
         CREATE CUBE c FROM e DIMENSIONS ({dimension}) MEASURES (sum(n))"
    )).await;
    client.run("BUILD CUBE c").await;
    (server, client)
}

#[tokio::test]
async fn a_count_of_nothing_is_zero() {
    check_shop(&[
        (
            "cube",
            "SELECT count(*), count(DISTINCT buyer), sum(qty) FROM sales WHERE channel = 'fax'",
            &["0|0|NULL"],
        ),
        (
            "cube",
            "SELECT count(*) FROM sales WHERE channel = 'fax' GROUP BY day",
            &[],
        ),
        ("raw", "SELECT count(*) FROM sales WHERE qty > 99", &["0"]),
    ])
    .await;
}

#[tokio::test]
async fn a_count_of_rows_is_not_a_count_of_values() {
    check_shop(&[
        (
            "cube",
            "SELECT count(*), count(price), count(channel) FROM sales",
            &["8|6|7"],
        ),
        ("raw", "SELECT count(buyer) FROM sales", &["7"]),
    ])
    .await;
}

#[tokio::test]
async fn a_dimension_is_summed_once_for_each_row() {
    check_shop(&[
        (
            "cube",
            "SELECT sum(store_id), sum(DISTINCT store_id) FROM sales",
            &["23|22"],
        ),
        ("raw", "SELECT sum(DISTINCT qty) FROM sales", &["29"]),
    ])
    .await;
}

#[tokio::test]
async fn distinct_counts_and_ratios_are_not_added() {
    check_shop(&[
        (
            "cube",
            "SELECT count(DISTINCT buyer), avg(qty) FROM sales",
            &["5|3.625"],
        ),
        (
            "cube",
            "SELECT sum(n) FROM (SELECT count(DISTINCT buyer) AS n FROM sales GROUP BY day) t",
            &["7"],
        ),
        ("raw", "SELECT sum(cost / (qty + 1)) FROM sales", &["120"]),
    ])
    .await;
}

#[tokio::test]
async fn weeks_are_not_rolled_into_months() {
    let (_server, client) = week("date_trunc('week', ts)").await;
    check(
        &client,
        &[
            (
                "cube",
                "SELECT extract(week FROM ts), sum(n) FROM e GROUP BY 1",
                &["5|1111"],
            ),
            (
                "raw",
                "SELECT extract(month FROM ts), sum(n) FROM e GROUP BY 1",
                &["1|111", "2|1000"],
            ),
        ],
    )
    .await;
}

#[tokio::test]
async fn an_inclusive_bound_takes_one_instant_of_its_day() {
    let (_server, client) = week("ts::date").await;
    check(
        &client,
        &[
            (
                "cube",
                "SELECT sum(n) FROM e WHERE ts < '2026-01-31'",
                &["1"],
            ),
            (
                "cube",
                "SELECT sum(n) FROM e WHERE date_trunc('day', ts) <= '2026-01-31'",
                &["111"],
            ),
            (
                "hybrid",
                "SELECT sum(n) FROM e WHERE ts <= '2026-01-31'",
                &["11"],
            ),
        ],
    )
    .await;
}

#[tokio::test]
async fn a_hybrid_read_keeps_rows_with_no_time() {
    let (_server, client) = shop().await;
    client
        .run("BUILD CUBE shop SEGMENT FROM '2026-01-01' TO '2027-01-01'")
        .await;
    check(
        &client,
        &[
            (
                "cube",
                "SELECT sum(qty) FROM sales WHERE day >= '2026-01-01'",
                &["21"],
            ),
            ("hybrid", "SELECT sum(qty) FROM sales", &["29"]),
            (
                "hybrid",
                "SELECT sum(qty) FROM sales WHERE day >= '2026-01-01' OR day IS NULL",
                &["29"],
            ),
        ],
    )
    .await;
}

#[tokio::test]
async fn a_hybrid_read_counts_no_row_twice() {
    let (_server, client) = shop().await;
    client
        .run("BUILD CUBE shop SEGMENT FROM '2026-01-01' TO '2026-02-01'")
        .await;
    client
        .run("INSERT INTO sales (day, buyer, qty) VALUES ('2026-01-31', 'u1', 100)")
        .await;
    check(
        &client,
        &[
            (
                "cube",
                "SELECT sum(qty) FROM sales WHERE day < '2026-01-31'",
                &["3"],
            ),
            (
                "hybrid",
                "SELECT sum(qty), count(DISTINCT buyer) FROM sales WHERE day <= '2026-02-01'",
                &["110|3"],
            ),
        ],
    )
    .await;
}

#[tokio::test]
async fn each_subquery_has_its_own_coverage() {
    let (_server, client) = shop().await;
    client
        .run("BUILD CUBE shop SEGMENT FROM '2026-01-01' TO '2026-02-01'")
        .await;
    let pair = |other| {
        format!(
            "SELECT (SELECT sum(qty) FROM sales WHERE day < '2026-02-01'), (SELECT sum(qty) FROM sales WHERE {other})"
        )
    };
    check(
        &client,
        &[
            ("cube,cube", &pair("day < '2026-01-06'"), &["6|3"]),
            ("cube,hybrid", &pair("day < '2026-02-02'"), &["6|10"]),
            ("cube,raw", &pair("cost > 50"), &["6|14"]),
        ],
    )
    .await;
}

#[tokio::test]
async fn an_inner_join_drops_dangling_keys() {
    check_shop(&[
        (
            "cube",
            "SELECT count(*) FROM sales JOIN stores USING (store_id)",
            &["6"],
        ),
        (
            "cube",
            "SELECT count(*) FROM sales LEFT JOIN stores USING (store_id)",
            &["8"],
        ),
        (
            "raw",
            "SELECT count(*) FROM sales f JOIN stores s ON f.qty = s.store_id",
            &["5"],
        ),
    ])
    .await;
}

#[tokio::test]
async fn on_is_not_where() {
    let left =
        "SELECT count(*), count(city) FROM sales f LEFT JOIN stores s ON f.store_id = s.store_id";
    check_shop(&[
        ("cube", &format!("{left} WHERE city = 'Oslo'"), &["2|2"]),
        ("cube", &format!("{left} AND city = 'Oslo'"), &["8|2"]),
        ("raw", &format!("{left} AND qty = 1"), &["8|1"]),
    ])
    .await;
}

#[tokio::test]
async fn null_fails_a_filter_that_every_value_passes() {
    check_shop(&[
        (
            "cube",
            "SELECT count(*) FROM sales WHERE channel <> 'fax'",
            &["7"],
        ),
        (
            "cube",
            "SELECT count(*) FROM sales WHERE store_id > 0",
            &["7"],
        ),
        (
            "cube",
            "SELECT count(*) FROM sales WHERE channel IS DISTINCT FROM 'fax'",
            &["8"],
        ),
    ])
    .await;
}

#[tokio::test]
async fn an_excluded_value_raises_no_error() {
    let (_server, client) = built_shop().await;
    let by_share = |filter| {
        format!("SELECT 6 / (store_id - 3), count(*) FROM sales WHERE {filter} GROUP BY 1")
    };
    check(
        &client,
        &[("cube", &by_share("store_id < 3"), &["-3|2", "-6|1"])],
    )
    .await;
    assert_eq!(client.route(&by_share("store_id < 4")).await, "cube");
    assert_eq!(
        client.error(&by_share("store_id < 4")).await.code().code(),
        "22012"
    );
}

#[tokio::test]
async fn a_query_for_rows_gets_rows() {
    check_shop(&[
        (
            "cube",
            "SELECT DISTINCT channel FROM sales WHERE store_id = 1",
            &["web"],
        ),
        (
            "raw",
            "SELECT channel FROM sales WHERE store_id = 1",
            &["web", "web"],
        ),
        (
            "raw",
            "SELECT count(*) OVER () FROM sales WHERE store_id = 1",
            &["2", "2"],
        ),
    ])
    .await;
}

#[tokio::test]
async fn what_a_cube_cannot_do_falls_back() {
    let (_server, client) = shop().await;
    let total = "SELECT sum(qty) FROM sales";
    check(&client, &[("raw", total, &["29"])]).await;
    client.run("BUILD CUBE shop").await;
    check(
        &client,
        &[
            ("cube", total, &["29"]),
            (
                "raw",
                "SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY qty) FROM sales",
                &["3"],
            ),
            (
                "raw",
                "SELECT sum(cost * 100000000) FROM sales WHERE store_id = 0",
                &["NULL"],
            ),
        ],
    )
    .await;
}
