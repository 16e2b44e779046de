//! Cuboids of many blocks, and cubes whose values or lookups do not fit in memory.

use crate::harness::{Client, Server};

async fn tight() -> (Server, Client) {
    let server = Server::start_with(&["--memory-limit", "16MiB", "--cache-size", "2MiB"]);
    let client = server.connect().await;
    (server, client)
}

async fn parts(client: &Client) -> u32 {
    client.rows("SELECT sum(parts) FROM orthant.segments").await[0]
        .parse()
        .unwrap()
}

#[tokio::test]
async fn filters_skip_only_the_blocks_that_have_none_of_their_rows() {
    let mut server = Server::start();
    let client = server.connect().await;
    client.run("CREATE TABLE t AS SELECT nullif(n % 7, 3) AS a, repeat('x', 70) || nullif(n % 211, 5) AS b,
        CASE n % 101 WHEN 0 THEN 'NaN' ELSE (n % 101)::float8 END AS c, DATE '2026-01-01' + n % 3 AS d, n
        FROM generate_series(1, 280000) AS g(n)").await;
    client
        .run(
            "CREATE CUBE k FROM t DIMENSIONS (a, b, c, d) MEASURES (sum(n), min(n))
        AGGREGATION GROUP (INCLUDES (a, b, c, d) JOINT (a, b, c, d))",
        )
        .await;
    client.run("BUILD CUBE k").await;
    server.restart();
    let client = server.connect().await;
    let long = |end: &str| format!("'{}{end}'", "x".repeat(70));
    for filter in [
        "a = 0".into(),
        "a = 6 AND d > '2026-01-01'".into(),
        "a IS NULL".into(),
        "a IN (1, 5) AND b IS NULL".into(),
        "a <> 2 AND c > 100".into(),
        "a % 4 = 1 AND c < 2".into(),
        format!("b = {}", long("99")),
        format!("a >= 4 AND b BETWEEN {} AND {}", long("10"), long("2")),
        "a = 3".into(),
    ] {
        client
            .routed(
                "cube",
                &format!("SELECT d, sum(n), min(n), count(*) FROM t WHERE {filter} GROUP BY d"),
            )
            .await;
    }
    assert_eq!(
        client.routed("cube", "SELECT count(*) FROM t").await,
        ["280000"]
    );
    assert_eq!(
        client
            .routed(
                "cube",
                "SELECT count(*), sum(n) FROM t WHERE a = 1 AND c = 0"
            )
            .await,
        ["0|NULL"]
    );
}

#[tokio::test]
async fn a_dimension_may_have_more_values_than_fit_in_memory() {
    let (_server, client) = tight().await;
    client.run("CREATE TABLE t AS SELECT n::int8 * 7919 % 250007 * 1000003 AS v, n FROM generate_series(1, 300000) AS g(n)").await;
    client
        .run("CREATE CUBE k FROM t DIMENSIONS (v) MEASURES (sum(n)) WITH (auto_merge = false)")
        .await;
    client.run("BUILD CUBE k").await;
    assert!(parts(&client).await > 1);
    client
        .routed(
            "cube",
            "SELECT sum(n), count(*) FROM t WHERE v BETWEEN 1000003 AND 9000000000",
        )
        .await;
    client
        .routed(
            "cube",
            "SELECT v, sum(n) FROM t WHERE v < 50000000 GROUP BY v",
        )
        .await;
}

#[tokio::test]
async fn a_distinct_count_may_have_more_values_than_fit_in_memory() {
    let (mut server, client) = tight().await;
    let rows = |from: u32, to: u32| {
        format!(
            "SELECT n % 3 AS d, 'user ' || n::int8 * 7919 % 200003 AS u FROM generate_series({from}, {to}) AS g(n)"
        )
    };
    client
        .run(&format!("CREATE TABLE t AS {}", rows(1, 180_000)))
        .await;
    client.run("CREATE CUBE k FROM t DIMENSIONS (d) MEASURES (count(DISTINCT u)) WITH (auto_merge = false)").await;
    client.run("BUILD CUBE k").await;
    assert!(parts(&client).await > 1);
    let sql = "SELECT count(DISTINCT u) FROM t";
    assert_eq!(
        (client.route(sql).await, client.rows(sql).await),
        ("cube".into(), vec!["180000".into()])
    );

    client
        .run(&format!("INSERT INTO t {}", rows(170_000, 230_000)))
        .await;
    assert_eq!(client.route(sql).await, "raw");
    assert!(
        client
            .reason(sql)
            .await
            .contains("too many distinct values")
    );
    server.restart();
    let client = server.connect().await;
    client.run("BUILD CUBE k").await;
    assert_eq!(
        (client.route(sql).await, client.rows(sql).await),
        ("cube".into(), vec!["200003".into()])
    );
    assert_eq!(
        client
            .rows("SELECT count(DISTINCT u) FROM t WHERE d = 1")
            .await,
        ["76667"]
    );
}

#[tokio::test]
async fn a_lookup_may_be_larger_than_memory() {
    let (_server, client) = tight().await;
    client.run("CREATE TABLE l AS SELECT n AS id, n % 50 AS zone, 'city ' || n % 97 AS city FROM generate_series(1, 100000) AS g(n)").await;
    client
        .run(
            "CREATE TABLE z AS SELECT n AS zone, n % 3 AS belt FROM generate_series(1, 60) AS g(n)",
        )
        .await;
    client.run("CREATE TABLE t AS SELECT nullif(n * 37 % 110000, 74) AS id, DATE '2026-01-01' + n % 40 AS day, n FROM generate_series(1, 3000) AS g(n)").await;
    client.run("CREATE CUBE k FROM t JOIN l ON t.id = l.id JOIN z ON l.zone = z.zone DIMENSIONS (city, belt)
        MEASURES (sum(n), count(DISTINCT n % 1000)) SEGMENT BY day WITH (auto_merge = false, auto_refresh = 'off')").await;
    client.run("BUILD CUBE k").await;
    assert!(parts(&client).await > 2);
    let queries = [
        "SELECT count(*), sum(n), count(DISTINCT n % 1000) FROM t",
        "SELECT city, sum(n) FROM t LEFT JOIN l ON t.id = l.id GROUP BY 1",
        "SELECT belt, count(DISTINCT n % 1000) FROM t JOIN l ON t.id = l.id JOIN z ON l.zone = z.zone GROUP BY 1",
    ];
    for sql in queries {
        client.routed("cube", sql).await;
    }
    client
        .run("UPDATE l SET city = 'unused' WHERE id = 2")
        .await;
    client.routed("cube", queries[1]).await;
    for id in [37, 111, 148] {
        client
            .run(&format!("UPDATE l SET city = 'moved' WHERE id = {id}"))
            .await;
        client.routed("hybrid", queries[1]).await;
        client.run("BUILD CUBE k").await;
    }
    client.routed("cube", queries[2]).await;
}

#[tokio::test]
async fn sums_in_an_array_follow_new_values_unmatched_keys_nulls_and_overflow() {
    let (_server, client) = tight().await;
    client.run("CREATE TABLE l AS SELECT n AS id, 'zone ' || (9 - n) % 4 AS zone FROM generate_series(0, 9) AS g(n)").await;
    client.run("CREATE TABLE t AS SELECT DATE '2026-01-01' + n / 1500 AS day, CASE WHEN n > 60000 THEN n % 12 ELSE n % 10 END AS id,
        CASE WHEN n < 90000 OR n % 5 > 0 THEN n END AS a, -n AS b, n % 2 AS c, n % 3 AS d,
        CASE WHEN n BETWEEN 100000 AND 120000 THEN 9000000000000000000 ELSE 1 END AS big
        FROM generate_series(1, 150000) AS g(n)").await;
    client
        .run(
            "CREATE CUBE k FROM t JOIN l ON t.id = l.id DIMENSIONS (zone, day, c)
        MEASURES (sum(a), sum(b), sum(c), sum(d), sum(big)) AGGREGATION GROUP (INCLUDES (zone, day))
        AGGREGATION GROUP (INCLUDES (c)) SEGMENT BY day WITH (base_cuboid = false)",
        )
        .await;
    client.run("BUILD CUBE k").await;
    let sums = "count(*), count(a), sum(a), sum(b), sum(c), sum(d), sum(big)";
    for rest in [
        "LEFT JOIN l USING (id) GROUP BY zone, day",
        "JOIN l USING (id) GROUP BY c",
    ] {
        client
            .routed("cube", &format!("SELECT {sums} FROM t {rest}"))
            .await;
    }
}

#[tokio::test]
async fn blocks_of_dimensions_with_like_names_are_kept_apart() {
    let server = Server::start();
    let client = server.connect().await;
    client.run("CREATE TABLE t AS SELECT n % 599 AS id2, n % 401 AS id3 FROM generate_series(1, 220000) AS g(n)").await;
    client.run("CREATE CUBE k FROM t DIMENSIONS (id2, id3) MEASURES (count(*)) AGGREGATION GROUP (INCLUDES (id2, id3) JOINT (id2, id3))").await;
    client.run("BUILD CUBE k").await;
    client
        .routed(
            "cube",
            "SELECT id2, count(*) FROM t WHERE id3 < 7 GROUP BY 1",
        )
        .await;
}
